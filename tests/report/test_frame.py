"""What every document has: its origin, its samples side by side, and a chart of each feature."""

import datetime as dt
import functools
import xml.etree.ElementTree as ET

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

import icpath
from icpath import InputError, write_report
from icpath.editing.labelled import LabelledRows
from icpath.report.drawing.one_way import one_way
from icpath.report.evidence import GivenRows, ReportOptions, evidence_on
from icpath.review.outcomes.kinds import outcomes_of
from icpath.rule_model import unwrap


def loans(seed, rows=1500, year=2020, strength=1.0):
    rng = np.random.default_rng(seed)
    cards, smoker = rng.integers(0, 6, rows), rng.integers(0, 2, rows)
    opened = np.datetime64(f"{year}-01-01") + np.arange(rows) % 365
    bad = rng.random(rows) < expit(-1 + strength * (0.5 * (cards - 2.5) + (smoker - 0.5)))
    return pl.DataFrame({"cards": cards, "smoker": smoker, "opened": opened, "bad": bad.astype(int)})


@functools.cache
def model():
    return icpath.ICPRuleClassifier().fit(loans(0).drop("opened"), "bad").model_


def table_in(page, selector):
    rows = page.eval_on_selector_all(f"{selector} tr", "rows => rows.map(row => [...row.cells].map(c => c.innerText))")
    return {first: others for first, *others in rows}


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    path, test = tmp_path_factory.mktemp("report") / "report.html", loans(1)
    samples = {"test": (test.drop("bad"), test["bad"]), "out of time": loans(2, 1000, 2021)}
    about = {"author": "<b>Risk</b>", "purpose": "To price cards.", "Reference": 7}
    write_report(model(), loans(0), path=path, samples=samples, about=about, kind="clinical")
    opened = browser.new_page()
    opened.goto(path.as_uri())
    return opened


def test_it_opens_with_its_purpose_and_origin(page):
    origin = table_in(page, "#origin + table")
    assert page.inner_text("#purpose") == "To price cards." and "purpose" not in origin
    assert (origin["author"], origin["Reference"], origin["outcome"]) == (["<b>Risk</b>"], ["7"], ["bad = 1"])
    assert abs(dt.date.fromisoformat(origin["date"][0]) - dt.date.today()).days <= 1


def test_the_samples_stand_side_by_side(page):
    table = table_in(page, "#samples")
    assert table[""] == ["development", "test", "out of time"]
    assert table["range of opened"][1:] == ["2020-01-01 to 2020-12-30", "2021-01-01 to 2021-12-31"]
    areas = [f"{roc_auc_score(each['bad'], model().score(each)):.3f}" for each in (loans(0), loans(1), loans(2, 1000))]
    assert areas in [[cell.split(" ")[0] for cell in cells] for cells in table.values()]
    assert page.locator("#training").count() == 0


def test_a_flag_reads_as_yes_and_no_and_has_each_samples_rate(page):
    rates = [each.filter(smoker=1)["bad"].mean() for each in (loans(0), loans(1), loans(2, 1000))]
    assert table_in(page, "section.wide")["smoker: yes"][2::2] == [f"{rate:.1%}" for rate in rates]
    assert not [text for text in page.locator("td").all_inner_texts() if text in ("smoker > 0", "smoker <= 0")]


def test_each_chart_can_be_saved_as_svg(page):
    assert page.locator("a[download]").count() == page.locator("img").count() > 2
    with page.expect_download() as saving:
        page.locator("section.wide a[download]").first.click()
    assert saving.value.suggested_filename.endswith(".svg")
    assert ET.parse(saving.value.path()).getroot().tag == "{http://www.w3.org/2000/svg}svg"


def test_no_table_is_wider_than_a4(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": round(182 / 25.4 * 96), "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.emulate_media(media="screen")


def test_a_features_chart_has_the_rates_of_its_rows():
    rows, additive, axes = loans(1), unwrap(model()), Figure().subplots()
    data = LabelledRows.of(additive, rows, None, None)
    one_way(outcomes_of(data), data.batch.table, additive.parts[0], additive.feature("cards"), False, axes)
    rows = rows.with_columns(risk=expit(model().score(rows)))
    events, counts, risks = rows.group_by("cards").agg(pl.sum("bad"), pl.len(), pl.mean("risk")).sort("cards")[:, 1:]
    drawn = {line.get_label(): line.get_ydata()[:6] for line in axes.lines}
    assert_allclose(drawn["observed, with 95% interval"], events / counts)
    assert_allclose(drawn["fitted"], risks)
    ends = np.array(axes.collections[-1].get_segments()[:6])[:, :, 1].T
    assert_allclose(ends, proportion_confint(events.to_numpy(), counts.to_numpy(), method="wilson"), atol=1e-4)
    bars = axes.patches[0].get_data().values[:6]
    assert_allclose(bars / bars.sum(), counts / len(rows))


@pytest.mark.parametrize(("strength", "expected"), [(1.0, []), (0.4, ["later"])])
def test_a_sample_on_which_the_model_does_worse_is_a_finding(strength, expected):
    others = {"test": GivenRows(loans(1)), "later": GivenRows(loans(2, strength=strength))}
    evidence = evidence_on(unwrap(model()), GivenRows(loans(0)), others, ReportOptions())
    assert [text.split(":")[0] for text in evidence.findings if "less well than in development" in text] == expected
    assert bool(evidence.findings) == bool(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": {"test": loans(1).drop("cards")}}, "In the sample 'test'.*lacks: 'cards'"),
        ({"samples": {"development": loans(1)}}, "another name"),
        ({"samples": [loans(1)]}, "samples must be a mapping"),
        ({"samples": dict.fromkeys("abcd", loans(1))}, "room for 3 samples"),
        ({"kind": "tariff"}, "Choose 'scorecard' or 'clinical'"),
    ],
)
def test_what_cannot_be_reported_is_refused(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_report(model(), loans(0), path=tmp_path / "report.html", **options)


def test_the_command_names_its_files_and_never_writes_over_a_sample(tmp_path, command):
    model().save("model.json")
    loans(0).write_csv("train.csv")
    loans(1).write_csv("a=b.csv")
    words = ["report", "model.json", "train.csv", "--sample", "test=a=b.csv", "--about", "author=Risk team", "-o"]
    command(*words, "a=b.csv", fails="a=b.csv")
    command(*words, "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "train.csv; a=b.csv (test)" in text and "Risk team" in text
