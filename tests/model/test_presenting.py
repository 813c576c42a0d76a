"""Base levels change the table, and no score."""

import numpy as np
import pytest
import samples
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from reading import score_by_table
from scipy.special import logit

import icpath
from icpath import ConstraintError, InputError, Pin


def line_of(model, start):
    (line,) = (each for each in model.table().to_dicts() if each["line"].startswith(start))
    return line


@pytest.mark.parametrize("kind", [kind for kind in samples.KINDS if kind != "bedside"])
def test_scores_stay_and_contributions_still_add_up(kind, tmp_path):
    model, rows = samples.model(kind), samples.rows_for(kind).head(200)
    model.presented(base="largest").save(tmp_path / "model.json")
    shown, label = icpath.load(tmp_path / "model.json"), model.classes[0] if len(model.classes) > 2 else None
    assert_array_equal(shown.score(rows), model.score(rows))
    scores = model.score(rows).reshape(rows.height, -1)[:, 0]
    assert_allclose(shown.contributions(rows, label=label).sum_horizontal(), scores, atol=1e-9)
    assert shown.reasons(rows, label=label).equals(model.reasons(rows, label=label))


@pytest.mark.parametrize("kind", ["binary", "tariff", "scorecard"])
def test_the_largest_line_of_each_feature_is_zero_and_the_table_gives_the_score(kind):
    shown, rows = samples.model(kind).presented(base="largest"), samples.rows_for(kind).head(100)
    for (name,), own in shown.table().drop_nulls("feature").group_by("feature"):
        assert own.filter(own["score"] == 0)["share"].max() >= 0.97 * own["share"].max(), name
    by_hand = [score_by_table(shown, row, {"arrears": [-1, 0]}, ["monk", "spy"]) for row in rows.to_dicts()]
    assert_allclose(by_hand, shown.score(rows) - (np.log(rows["years"].to_numpy()) if kind == "tariff" else 0))


def test_a_base_on_a_slope_is_a_value():
    shown, rows = samples.model("ramps").presented(base={"age": 40}), samples.rows_for("ramps")
    assert "The base is at age = 40." in str(shown)
    assert_allclose(shown.contributions(rows.filter(age=40))["age"], 0, atol=1e-12)


def test_a_base_and_a_pin_hold_together_through_refits():
    rows = samples.rows_for("")
    shown = samples.model("tariff").presented(base={"job": "cook", "income": None})
    pinned = icpath.refit(shown, rows, changes=[Pin("income", 1e6, 0.5)])
    for model in (pinned, icpath.refit(pinned, rows.head(1500))):
        assert line_of(model, "income is missing")["multiplier"] == 1
        assert line_of(model, "income >")["multiplier"] == pytest.approx(0.5)
    moved = icpath.refit(pinned.presented(base={"income": 0}), rows.head(1500))
    ratio = line_of(moved, "income >")["multiplier"] / line_of(moved, "income is missing")["multiplier"]
    assert ratio == pytest.approx(0.5)


def test_a_bedside_score_keeps_its_limit_under_any_base():
    rows = samples.rows_for("")
    for start in (samples.model("binary"), samples.model("binary").presented(base={"arrears": 0, "grade": "low"})):
        score = icpath.bedside_score(start, rows, max_points=2)
        assert score.table()["points"][1:].abs().max() <= 2
    score = icpath.bedside_score(samples.model("binary").presented(base={"arrears": 0}), rows, max_points=2)
    with pytest.raises(ConstraintError, match="max_points=2"):
        score.presented(base={"income": None})


@pytest.mark.parametrize(
    ("kind", "base", "cause"),
    [
        ("tariff", {"job": "judge"}, "no level 'judge'"),
        ("tariff", {"age": None}, "met no such value"),
        ("tariff", {"aeg": 3}, "aeg"),
        ("tariff", "smallest", "must be 'largest'"),
        ("linear", {"age": 40}, "per unit"),
    ],
)
def test_a_base_that_is_no_line_is_refused(kind, base, cause):
    with pytest.raises(InputError, match=cause):
        samples.model(kind).presented(base=base)


@pytest.mark.parametrize("layout", ["non-negative", "spread"])
def test_a_layout_holds_through_refits_and_pins_and_keeps_the_totals(layout):
    card, rows = samples.model("scorecard"), samples.rows_for("")
    shown = card.presented(layout=layout)
    assert_array_equal(shown.points(rows), card.points(rows))
    asked = line_of(shown, "income is missing")["points"] + 3
    pinned = icpath.refit(shown, rows, changes=[Pin("income", None, asked)], max_rules=20)
    for model in (shown, pinned, icpath.refit(pinned, rows.tail(1200))):
        table = model.table()
        assert table["points"].min() >= 0
        if layout == "spread":
            assert table["points"][0] == 0
        else:
            assert table.filter(table["feature"] != "income").group_by("feature").min()["points"].max() == 0
        assert model is shown or line_of(model, "income is missing")["points"] == asked
        by_lines = (model.contributions(rows).drop("intercept").sum_horizontal() / (-np.log(2) / 20)).round()
        assert_array_equal(by_lines + table["points"][0], model.points(rows))
    assert shown.presented(layout="plain").table().equals(card.table())


def test_a_non_negative_bedside_score_counts_from_zero_within_its_limit():
    rows = samples.rows_for("")
    score = icpath.bedside_score(samples.model("binary").presented(layout="non-negative"), rows, max_points=4)
    assert score.table()["points"].min() == 0 and score.table()["points"].max() == 4
    table = score.risk_table()
    assert table["total"][0] == 0
    assert_allclose(table["risk"].gather(score.points(rows)), score.predict_proba(rows)[:, 0])


def test_a_line_per_unit_cannot_be_shown_as_non_negative():
    with pytest.raises(ConstraintError, match="can go below 0"):
        samples.model("linear").presented(layout="non-negative")


def test_the_intervals_of_a_bedside_score_are_those_of_a_regression_on_its_total_plus_one_scatter():
    score, rows = samples.model("bedside"), samples.rows_for("")
    peer = sm.Logit((rows["status"] == "good").to_numpy(), sm.add_constant(score.score(rows)))
    table, covariance = score.risk_table(), np.linalg.inv(-peer.hessian(np.array([0.0, 1.0])))
    columns = sm.add_constant(logit(table["risk"].to_numpy()))
    errors = (logit(table["high"].to_numpy()) - logit(table["low"].to_numpy())) / (2 * 1.959964)
    scatter = errors**2 - np.diag(columns @ covariance @ columns.T)
    assert_allclose(scatter, scatter[0], rtol=1e-3)
    # The simulations of test_right_risks.py judge its size. Here it is within that of one parameter for each rule.
    assert 0 < scatter[0] < len(score.rules) * covariance[0, 0]


def test_labels_and_codes_reach_the_table_and_the_reasons(command):
    rows = samples.rows_for("").head(300)
    samples.model("scorecard").save("card.json")
    command(
        *("present", "card.json", "-o", "worded.json", "--labels", "income=Income: a=b", "--codes", "income=R1"),
        *("--codes", "income:missing=R2", "--labels", "job:cook=Kitchen staff"),
    )
    worded = icpath.load("worded.json")
    assert (line_of(worded, "income is missing")["code"], line_of(worded, "income <=")["code"]) == ("R2", "R1")
    assert line_of(worded, "income is missing")["label"] == "Income: a=b" and "Kitchen staff" in str(worded)
    found = worded.reasons(rows, n=1).with_columns(rows["income"]).drop_nulls("reason_1").to_dicts()
    expected = [
        row["reason_1"] if row["reason_1"] != "income" else "R2" if row["income"] is None else "R1" for row in found
    ]
    assert [row["reason_1_code"] for row in found] == expected and {"R1", "R2"} <= set(expected)
