"""The clinical document: what it says, and what it makes a finding of."""

import html
import re

import numpy as np
import polars as pl
import pytest
import samples
import survival_samples
from scipy.special import expit

import icpath
from icpath.report.evidence import GivenRows, ReportOptions
from icpath.report.page import report_of
from icpath.rule_model import unwrap

DEVELOPMENT = 4000


def cohort(seed, rows=DEVELOPMENT, slope=1.0, level=0.0):
    rng = np.random.default_rng(seed)
    age, urea, smoker = rng.normal(60, 12, rows).round(), rng.lognormal(2, 0.4, rows).round(1), rng.random(rows) < 0.3
    score = slope * (1.6 * (age > 55) + 1.6 * (age > 70) + 0.8 * (urea > 9) + 0.8 * smoker - 2) - 0.5 + level
    return pl.DataFrame({"age": age, "urea": urea, "smoker": smoker, "died": (rng.random(rows) < expit(score)) * 1})


@pytest.fixture(scope="module")
def model():
    return icpath.ICPRuleClassifier(max_rules=4).fit(cohort(0), "died").model_


@pytest.fixture
def page(tmp_path):
    def write(model, rows, kind="clinical", **options):
        icpath.write_report(model, rows, path=tmp_path / "report.html", kind=kind, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def text_of(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", page)).split())


def findings(page):
    found = re.search(r'(?s)id="findings".*?</ul>', page)
    return html.unescape(found[0]) if found else ""


def test_a_narrower_case_mix_is_described_and_is_no_fault(model, page):
    others = {"other": cohort(1, 12000).filter(pl.col("age").is_between(56, 70))}
    clinical, as_scorecard = (page(model, cohort(0), kind, samples=others) for kind in ("clinical", "scorecard"))
    assert "shifted" in findings(as_scorecard) and "less well than in development" in findings(as_scorecard)
    assert not findings(clinical) and "Case mix" in clinical and "PSI" not in text_of(clinical)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (cohort(1, level=0.6), "calibration is off in the large"),
        (cohort(1, slope=0.4), "less well than in development"),
        (cohort(1).with_columns(pl.col("urea") / 2.8), "urea lies outside the range"),
        (cohort(1).with_columns(pl.col("urea") * 2.8), "urea lies outside the range"),
        (cohort(1).with_columns(pl.col("age") * 12), "age has unseen values"),
    ],
)
@pytest.mark.filterwarnings("ignore:Values far outside")
def test_a_real_fault_in_another_cohort_is_still_found(model, page, rows, words):
    assert words in findings(page(model, cohort(0), samples={"other": rows}))


def test_a_small_development_sample_is_a_finding(page):
    rows = cohort(0, 200)
    assert "By Riley's criteria" in findings(page(icpath.ICPRuleClassifier().fit(rows, "died").model_, rows))


@pytest.mark.filterwarnings("ignore:Values that training never met")
def test_participants_are_described_in_a_clinicians_words(model, page):
    first, other = (
        cohort(0),
        cohort(1, 500).with_columns(urea=pl.when(pl.col("age") > 45).then("urea"), smoker=pl.col("age") > 60),
    )
    text = text_of(page(model, first, samples={"other": other}, cutoff=0, by="smoker", against=model))
    quartiles = [np.quantile(rows["urea"].drop_nulls(), [0.5, 0.25, 0.75]) for rows in (first, other)]
    assert "urea " + " ".join("{:.3g} ({:.3g} to {:.3g})".format(*each) for each in quartiles) in text
    assert f"value missing 0 (0.0%) {other['urea'].null_count()} ({other['urea'].null_count() / 500:.1%})" in text
    before, now = first["smoker"].mean(), other["smoker"].mean()
    difference = (now - before) / np.sqrt((before * (1 - before) + now * (1 - now)) / 2)
    assert (
        f"smoker yes {first['smoker'].sum():,} ({before:.1%}) {other['smoker'].sum()} ({now:.1%}) {difference:+.2f}"
        in text
    )
    assert "accept" not in text.lower()
    counts = len(first.filter(smoker=0)), first.filter(smoker=0)[unwrap(model).target.name].sum()
    assert "smoker: no 0 {:,} {:,} reference reference".format(*counts) in text.replace("+", "")


@pytest.mark.parametrize("kind", survival_samples.KINDS)
def test_each_model_with_a_baseline_has_a_decision_curve(kind, page):
    model, rows = survival_samples.model(kind), survival_samples.patients()
    text = text_of(page(model, rows, samples={"test": rows[:300]}))
    assert (
        "Decision curve" in text and "accept" not in text.lower() and not re.search(r"\bnan\b|\bNone\b(?! was)", text)
    )
    assert ("do not cover a model of ordered outcomes" in text) == bool(model.classes)


def test_a_cohort_from_an_unknown_stratum_has_no_calibration(page):
    text = text_of(
        page(survival_samples.model("strata"), survival_samples.patients(300, 1).with_columns(centre=pl.lit("new")))
    )
    assert "Calibration Not assessed The model has no risk" in text and "strata that training never met" in text


@pytest.mark.parametrize("kind", ["awkward", "scorecard", "empty", "ramps", "linear"])
def test_odd_models_and_a_sample_without_events(kind, page):
    model, rows = samples.model(kind), samples.rows_for(kind)
    name, event = unwrap(model).target.name, unwrap(model).pos_label
    text = text_of(page(model, rows, samples={"none": rows.filter(rows[name] != event)}))
    assert "Too few events" in text and not re.search(r"\bnan\b", text)


def test_the_sample_size_is_in_the_record_and_the_limits_are_in_words(model):
    contents = report_of(model, GivenRows(cohort(0)), {}, ReportOptions(kind="clinical"), None)
    (riley,) = (each for each in contents.as_record()["sections"] if each["chapter"] == "Sample size")
    *by_criterion, needed, is_met = (list(row.values())[-1] for row in riley["rows"])
    assert needed == max(by_criterion) < DEVELOPMENT and is_met is True
    assert "Its constraints were: no more rules than 4." in contents.as_html()


def test_all_that_is_found_of_one_feature_makes_one_finding(model):
    found = icpath.audit(model, cohort(1).with_columns(age=125 - pl.col("age")))
    (finding,) = (each for each in found.findings if " age " in each)
    assert "has reversed" in finding and "against its base rate" in finding and finding.count("Check that") == 1
