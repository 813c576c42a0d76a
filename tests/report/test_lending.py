"""The credit modeller's document, and the guide's recipe for rejects."""

import html
import re

import numpy as np
import polars as pl
import pytest
import samples
import worlds
from manual import ROOT, blocks
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import icpath

DEVELOPMENT = worlds.borrowers(8000, 0).with_columns(month=np.arange(8000) % 2 + 1)
TEST = worlds.borrowers(3000, 1).with_columns(pl.col("a") + 0.3, month=np.arange(3000) % 2 + 3)


def written(path, model, rows, **options):
    icpath.write_report(model, rows, path=path / "page.html", **options)
    return re.sub(r'(src|href)="data:[^"]*"', "", (path / "page.html").read_text(encoding="utf-8"))


def table_under(page, heading):
    body = re.search(rf"(?s)<h3>{heading}.*?<tbody>(.*?)</tbody>", page)[1]
    rows = (re.findall(r"<td[^>]*>(.*?)</td>", row) for row in re.findall(r"(?s)<tr.*?</tr>", body))
    return {html.unescape(first): others for first, *others in rows}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    options = {"samples": {"test": TEST}, "cutoff": 530, "grades": [0.001, 0.2], "time": "month"}
    return written(tmp_path_factory.mktemp("card"), worlds.model("card"), DEVELOPMENT, **options)


def test_each_sample_has_a_lenders_figures(page):
    found, card = table_under(page, "The samples"), worlds.model("card")
    for column, rows in enumerate((DEVELOPMENT, TEST)):
        y, points = rows["y"].to_numpy(), card.points(rows)
        assert (found["goods"][column], found["bads"][column]) == (f"{(1 - y).sum():,}", f"{y.sum():,}")
        assert found["Gini"][column].startswith(f"{2 * roc_auc_score(y, -points) - 1:.3f} (")
        assert found["KS"][column].startswith(f"{ks_2samp(points[y == 1], points[y == 0]).statistic:.3f} (")
    assert found["PSI"] == ["", f"{icpath.monitor(card, TEST).periods['psi'].item():.3f}"]
    assert not re.search(
        r"(?i)net benefit|decision curve|\b[PN]PV\b|max_rules=| --\w", page.partition("What was checked</h2>")[0]
    )


def test_the_card_has_weights_of_evidence_and_each_characteristic_its_information_value(page):
    def shares(rows):
        counts = np.bincount(2 * (rows["b"] > 0.5).to_numpy() + rows["y"].to_numpy()).reshape(2, 2)
        return (counts / counts.sum(axis=0)).T

    goods, bads = shares(DEVELOPMENT)
    assert table_under(page, "Add the points")["b > 0.5"][5] == f"{np.log(goods / bads)[1]:.3f}"
    values = [(goods - bads) @ np.log(goods / bads) for goods, bads in map(shares, (DEVELOPMENT, TEST))]
    assert table_under(page, "In the model")["b"][:2] == [f"{value:.3f}" for value in values]
    assert table_under(page, "Rejected")["noise"][-1] == "no more effect than chance explains"


def test_cutoffs_grades_and_periods_are_of_the_right_rows(page):
    y, is_approved = TEST["y"].to_numpy(), worlds.model("card").points(TEST) >= 530
    expected = is_approved, y[is_approved], y[~is_approved], ~is_approved[y == 1], ~is_approved[y == 0]
    assert table_under(page, "What each cut-off")["530 (chosen)"][1:] == [f"{each.mean():.1%}" for each in expected]
    is_risky = worlds.model("card").predict_proba(TEST)[:, 1] > 0.2
    grades = table_under(page, "Master scale")
    assert [grades[grade][4] for grade in "13"] == ["0", f"{y[is_risky].sum():,}"]
    rates = pl.concat([DEVELOPMENT, TEST]).filter(pl.col("b") > 0.5).group_by("month").agg(pl.mean("y")).sort("month")
    assert table_under(page, "Each line&#39;s bad rate")["b > 0.5"][1:] == [f"{rate:.1%}" for rate in rates["y"]]


def test_a_dropped_characteristic_is_among_the_rejected(tmp_path):
    card = icpath.refit(worlds.model("card"), DEVELOPMENT, changes=[icpath.DropFeature("job")])
    assert "dropped" in table_under(written(tmp_path, card, TEST), "Rejected")["job"][-1]


@pytest.mark.parametrize(("label", "has_points", "word"), [("bad", False, "bads"), ("good", True, "events")])
def test_only_what_is_bad_is_called_so(label, has_points, word, tmp_path):
    rows = TEST.with_columns(pl.col("y").replace_strict({0: "good", 1: "bad"}))
    model = icpath.ICPRuleClassifier(max_rules=1, pos_label=label).fit(rows, "y").model_
    page = written(tmp_path, icpath.scorecard(model, rows) if has_points else model, rows)
    assert table_under(page, "The samples")[word] == [f"{(rows['y'] == label).sum():,}"]


def test_a_sample_without_bads_has_no_gini(tmp_path):
    rows = samples.rows_for("binary")
    page = written(tmp_path, samples.model("binary"), rows, samples={"clean": rows.filter(status="good")})
    found = table_under(page, "The samples")
    assert found["bads"][1] == "0" and found["Gini"][0] and not found["Gini"][1] and "nan" not in page.lower().split()


def test_the_guides_weights_restore_the_bad_rate_of_all_applicants():
    rng = np.random.default_rng(0)
    a, bureau = rng.normal(size=(2, 30_000))
    is_bad = rng.random(30_000) < expit(-2 + 0.8 * a + 0.7 * bureau)
    is_booked = rng.random(30_000) < expit(0.8 - 0.8 * a - 1.2 * bureau)
    applicants = pl.DataFrame({"a": a, "bureau": bureau, "outcome": is_bad, "booked": is_booked})
    guide = (ROOT / "docs/guides/scorecard.md").read_text(encoding="utf-8")
    (recipe,) = (code[code.index("policy = ") :] for _, code in blocks(guide) if "policy = " in code)
    # The new card may not use the bureau's score, on which the old decisions rested.
    classifier = icpath.ICPRuleClassifier(candidates={"bureau": []})
    unweighted = classifier.fit(applicants.filter("booked").drop("booked"), "outcome").model_.predict_proba(applicants)
    exec(recipe, {"icpath": icpath, "applicants": applicants, "classifier": classifier})
    assert classifier.model_.predict_proba(applicants)[:, 1].mean() == pytest.approx(is_bad.mean(), abs=0.01)
    assert unweighted[:, 1].mean() < is_bad.mean() - 0.025


def test_the_cut_off_is_judged_on_each_sample(page):
    found, card = table_under(page, "The samples"), worlds.model("card")
    approved = [rows.filter(card.points(rows) >= 530) for rows in (DEVELOPMENT, TEST)]
    assert found["approval rate at 530"] == [f"{len(approved[0]) / 8000:.1%}", f"{len(approved[1]) / 3000:.1%}"]
    assert found["bad rate of the approved"] == [f"{rows['y'].mean():.1%}" for rows in approved]


def test_a_pure_class_and_a_reward_for_missing_values_are_pointed_out(tmp_path, page):
    a, y = DEVELOPMENT["a"], DEVELOPMENT["y"]
    rows = pl.DataFrame({"a": a}).with_columns(y=pl.when(a > 1.9).then(1).otherwise(y))
    rows = rows.with_columns(a=pl.when((pl.col("y") == 0) & (pl.int_range(8000) % 8 == 0)).then(None).otherwise("a"))
    model = icpath.refit(
        icpath.ICPRuleClassifier().fit(rows, "y").model_, rows, changes=[icpath.SetCuts("a", [0, 1.9])]
    )
    text = html.unescape(written(tmp_path, icpath.scorecard(model, rows), rows))
    assert "a > 1.9 has no goods." in text and "a is missing has no bads and scores better than every known" in text
    assert "Classes to justify" not in page
