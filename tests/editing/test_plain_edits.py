"""An edit does what it says, and whatever else it changed is in its record."""

import datetime as dt
import functools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reading import cuts_of

import icpath
from icpath import (
    AddCut,
    AddFeature,
    ConstraintError,
    Favour,
    ICPRuleClassifier,
    ICPRuleRegressor,
    InputError,
    MaxStep,
    MinShare,
    MoveCut,
    Pin,
    Regroup,
    RemoveCut,
    SetCuts,
    refit,
)


def outcomes(rng, log_odds):
    return (log_odds + rng.logistic(size=len(log_odds)) > 0).astype(int)


def score_at(model, **values):
    """What one feature adds at a value, as the table shows it."""
    row = dict.fromkeys(model.features) | values
    return model.contributions(row, on_unseen="ignore")[next(iter(values))][0]


def said(after, before):
    return " ".join(change.description for change in after.changes[len(before.changes) :])


@functools.cache
def ages():
    rng = np.random.default_rng(0)
    age, flag = rng.integers(18, 86, 8000), rng.random(8000) < 0.04
    y = outcomes(rng, -2 + 0.6 * (age > 60) + 1.5 * (age > 78) + 1.2 * flag)
    return pl.DataFrame({"age": age, "flag": flag, "y": y})


@functools.cache
def one_cut():
    return ICPRuleClassifier(candidates={"age": [80]}).fit(ages().drop("flag"), "y").model_


def imported_card():
    table = pl.DataFrame({"feature": ["age", "age"], "range": ["<= 80 *", "> 80"], "points": [40, 0]})
    return icpath.import_table(table, ages(), "y", pos_label=1)


@pytest.mark.parametrize("model", [one_cut, imported_card])
@pytest.mark.parametrize("edit", [MoveCut("age", 80, 75), AddCut("age", 60), SetCuts("age", [60, 80])])
def test_a_new_cut_leaves_missing_values_where_they_were(model, edit):
    before, missing = model(), {"age": [None]}
    frozen = refit(before, ages(), changes=[edit], freeze=True)
    assert score_at(frozen, age=None) == pytest.approx(score_at(before, age=None))
    free = refit(before, ages(), changes=[edit])
    young, old, lacking = free.score(pl.DataFrame({"age": [30, 85, *missing["age"]]}), on_unseen="ignore")
    assert young <= lacking < young + (old - young) / 4


@functools.cache
def with_riding_missing():
    rng = np.random.default_rng(1)
    x = np.where(rng.random(9000) < 0.15, np.nan, rng.integers(0, 30, 9000))
    rows = pl.DataFrame({"x": x, "y": outcomes(rng, -2 + 1.2 * ~(x > 9))})
    model = ICPRuleClassifier().fit(rows, "y").model_
    assert [term.text for term in model.terms] == ["x <= 9 or missing"]
    return icpath.scorecard(model, rows), rows


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("edit", [MaxStep("x", 20), Pin("x", 0, -20)])
def test_a_limit_on_a_band_does_not_take_missing_values_along(edit, freeze):
    card, rows = with_riding_missing()
    edited = refit(card, rows, changes=[edit], freeze=freeze)
    points = dict(edited.table().select("line", "points").rows())
    assert points["x <= 9"] == -20 and points["x is missing"] <= -26
    assert "Added the rule x is missing" in said(edited, card)


def test_a_feature_that_a_least_share_or_a_merge_removes_is_said_to_have_left():
    model = ICPRuleClassifier().fit(ages(), "y").model_
    for before, edit, name in [
        (model, MinShare(rows=0.05), "flag"),
        (model, Regroup("flag", [[True, False]]), "flag"),
        (one_cut(), RemoveCut("age", 80), "age"),
    ]:
        after = refit(before, ages(), changes=[edit])
        assert name not in after.features and f"{name} has left the model" in said(after, before)


def test_a_pin_at_zero_keeps_the_cut_and_its_value_returns_when_it_is_unpinned():
    pinned = refit(one_cut(), ages(), changes=[Pin("age", 85, 0)])
    assert np.ptp(pinned.score(ages())) == 0 and cuts_of(pinned, "age") == [80]
    assert_allclose(refit(pinned, ages(), changes=[Pin("age", 85, None)]).score(ages()), one_cut().score(ages()), 1e-4)


@functools.cache
def sloped(closed="right", knots=(30, 50)):
    rng = np.random.default_rng(2)
    age = rng.integers(18, 93, 6000)
    rows = pl.DataFrame({"age": age, "claims": rng.poisson(np.exp(0.5 - 0.03 * age + 0.7 * (age > 70)))})
    model = ICPRuleRegressor(loss="poisson", directions="free", closed=closed).fit(rows, "claims").model_
    return refit(model, rows, changes=[SetCuts("age", list(knots), slopes=True)]), rows


def test_a_ramp_whose_knot_is_removed_goes_on_to_the_end_of_the_values():
    model, rows = sloped()
    edited = refit(model, rows, changes=[RemoveCut("age", 30)])
    assert cuts_of(edited, "age") == [18, 50] and "by from age 18 to 50" in said(edited, model).replace(
        "age <= 18; ", ""
    )
    gone = refit(edited, rows, changes=[RemoveCut("age", 18)])
    assert not gone.features and "age has left the model" in said(gone, edited)


@pytest.mark.parametrize("freeze", [False, True])
def test_knots_that_are_set_to_what_they_are_leave_a_step_alone(freeze):
    model, rows = sloped()
    model = refit(model, rows, changes=[AddCut("age", 70)])
    for cuts in ([30, 50], [30, 50, 70]):
        again = refit(model, rows, changes=[SetCuts("age", cuts)], freeze=freeze)
        assert_allclose(again.score(rows), model.score(rows), atol=1e-6)
    assert "age > 70" in said(refit(model, rows, changes=[SetCuts("age", [30, 60])]), model)


@pytest.mark.parametrize("edit", [MoveCut("age", 50, 200), SetCuts("age", [30, 93]), SetCuts("age", [0, 50])])
def test_a_knot_outside_the_values_is_refused(edit):
    model, rows = sloped()
    with pytest.raises(ConstraintError, match="No row has 'age' at or beyond"):
        refit(model, rows, changes=[edit])


def test_an_edit_raises_the_budgets_that_it_needs_unless_one_is_named():
    model = ICPRuleClassifier(max_rules=1, max_features=1).fit(ages(), "y").model_
    edited = refit(model, ages(), changes=[AddFeature("flag")], reason="why")
    assert [change.description for change in edited.changes] == [
        "Raised max_rules from 1 to 2, as the edits need.",
        "Raised max_features from 1 to 2, as the edits need.",
        "Added flag.",
    ]
    assert icpath.audit(edited, ages()).constraints["holds"].all()
    with pytest.raises(ConstraintError, match="break max_rules=1, with 2 rules"):
        refit(model, ages(), changes=[AddFeature("flag")], max_rules=1)


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("closed", ["left", "right"])
def test_pins_that_come_to_collide_are_both_named(closed, freeze):
    model, rows = sloped(closed, (31, 36, 53))
    model = refit(model, rows, changes=[Pin("age", 50, 0.6), Pin("age", 52, 0.55)], freeze=freeze)
    with pytest.raises(ConstraintError, match=r"the pin of .* at x 0\.6 and the pin of .* at x 0\.55"):
        refit(model, rows, changes=[MoveCut("age", 53, 49)], freeze=freeze)


def test_a_linear_column_far_from_zero_survives_a_refit():
    rows = ages().with_columns(pl.col("age") + 1e9)
    model = icpath.ICPLinearClassifier().fit(rows, "y").model_
    assert_allclose(refit(model, rows).score(rows), model.score(rows), atol=1e-4)


def test_special_codes_can_be_merged_and_stay_so():
    rng = np.random.default_rng(3)
    x = rng.choice([0, 1, 2, 3, 98, 99], 6000)
    rows = pl.DataFrame({"x": x, "y": outcomes(rng, -2 + 0.8 * (x == 3) + 1.0 * (x == 98) + 2.0 * (x == 99))})
    model = ICPRuleClassifier(special_values=[98, 99]).fit(rows, "y").model_
    low, high = score_at(model, x=98), score_at(model, x=99)
    merged = refit(model, rows, changes=[Regroup("x", [[98, 99]])])
    for each in (merged, refit(merged, rows[:4000]), icpath.scorecard(merged, rows)):
        assert low < score_at(each, x=98) == score_at(each, x=99) < high
    with pytest.raises(InputError, match="only special codes and missing values can be grouped"):
        refit(model, rows, changes=[Regroup("x", [[3, 99]])])


@pytest.mark.parametrize("base", [None, {"age": 30}])
def test_the_reference_line_can_be_pinned(base):
    before = one_cut().presented(base=base)
    pinned = refit(before, ages(), changes=[Pin("age", 30, 0.25)])
    assert score_at(pinned, age=30) == pytest.approx(0.25)
    assert score_at(pinned, age=85) == pytest.approx(score_at(before, age=85))
    assert ("is no longer the base" in said(pinned, before)) == bool(base)


def test_a_duration_is_cut_at_a_timedelta(tmp_path):
    rows = ages().select("y", stay=pl.duration(hours="age"))
    model = ICPRuleClassifier().fit(rows, "y").model_
    edited = refit(model, rows, changes=[SetCuts("stay", [dt.timedelta(hours=60), np.timedelta64(78, "h")])])
    assert cuts_of(edited, "stay") == [60 * 3600, 78 * 3600]
    icpath.export_model(edited, "edits", path=tmp_path / "edits.json")
    assert refit(model, rows, changes=tmp_path / "edits.json") == edited


def test_a_cut_that_is_not_there_is_not_guessed_at():
    with pytest.raises(InputError, match="'age' has no cut at 80.5. Its cuts are: 80"):
        refit(one_cut(), ages(), changes=[MoveCut("age", 80.5, 70)])


def test_a_favoured_range_holds_over_many_cuts():
    cuts = list(range(19, 85))
    edits = [SetCuts("age", cuts), Favour("age", 62), MaxStep("age", 0.2)]
    model = ICPRuleClassifier(directions="free").fit(ages().drop("flag"), "y").model_
    scores = refit(model, ages(), changes=edits).score({"age": list(range(18, 86))})
    assert scores[44:].max() <= scores[:44].min() + 1e-8 and np.abs(np.diff(scores)).max() <= 0.2 + 1e-8


def test_a_feature_that_an_edit_drops_is_not_said_to_be_left_out_by_its_sign():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 6000)
    rows = pl.DataFrame({"age": age, "y": rng.logistic(size=6000) + 2.5 * (age > 40) - 1.5 * (age > 75) > 1})
    rows = rows.with_columns(other=rows["y"].to_numpy() ^ (rng.random(6000) < 0.3))
    model = ICPRuleClassifier(directions={"age": "increasing"}).fit(rows, "y").model_
    assert "A sign forbids a clear step of 'age'" in str(model)
    assert "Left out" not in str(refit(model, rows, changes=[icpath.DropFeature("age")]))


def rising(missing=0.0):
    """A risk that rises from 30 to 60. Any missing values have a far higher one."""
    rng = np.random.default_rng(1)
    age, is_missing = rng.integers(18, 90, 8000).astype(float), rng.random(8000) < missing
    odds = np.where(is_missing, 2.5, -2.5 + 0.04 * (age.clip(30, 60) - 30))
    return pl.DataFrame({"age": np.where(is_missing, np.nan, age), "y": rng.logistic(size=8000) < odds})


def with_one_ramp(rows):
    model = ICPRuleClassifier(slopes=True).fit(rows, "y").model_
    return refit(model, rows, changes=[SetCuts("age", [30, 60], slopes=True)])


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize(("base", "pinned", "other"), [(59, 80, 20), (31, 20, 80)])
def test_a_pin_near_a_base_on_a_slope_is_no_lever(base, pinned, other, freeze):
    before = with_one_ramp(rising()).presented(base={"age": base})
    wanted = score_at(before, age=pinned) * 3
    after = refit(before, rising(), changes=[Pin("age", pinned, wanted)], freeze=freeze)
    assert score_at(after, age=pinned) == pytest.approx(wanted)
    assert score_at(after, age=other) == pytest.approx(score_at(before, age=other))
    assert "is no longer the base" in said(after, before)


def test_a_frozen_pin_leaves_the_far_end_of_a_slope_that_holds_the_base():
    before = with_one_ramp(rising()).presented(base={"age": 59})
    after = refit(before, rising(), changes=[Pin("age", 20, -2)], freeze=True)
    assert (score_at(after, age=20), score_at(after, age=80)) == pytest.approx((-2, score_at(before, age=80)))


def test_risky_missing_values_do_not_flatten_a_slope_that_is_laid_out():
    model = with_one_ramp(rising(missing=0.3))
    assert score_at(model, age=80) - score_at(model, age=20) == pytest.approx(1.2, abs=0.25)
    assert score_at(model, age=None) - score_at(model, age=20) == pytest.approx(5, abs=0.4)


@pytest.mark.parametrize("freeze", [False, True])
def test_missing_values_keep_their_line_when_the_last_cut_goes(freeze):
    rows = rising(missing=0.3)
    before = ICPRuleClassifier(directions="increasing").fit(rows, "y").model_
    after = refit(before, rows, changes=[icpath.MinShare("age", rows=0.45)], freeze=freeze)
    assert not cuts_of(after, "age") and score_at(after, age=None) - score_at(after, age=50) > 3.5
    assert "neutral line" not in said(after, before)


def test_a_step_at_the_very_start_of_a_slope_goes_without_the_slope():
    rows = rising().filter(pl.col("age") >= 30).with_columns(y=pl.col("y") & (pl.col("age") > 30))
    model = refit(with_one_ramp(rows), rows, changes=[icpath.AddCut("age", 30)])
    for freeze in (False, True):
        after = refit(model, rows, changes=[icpath.RemoveCut("age", 30)], freeze=freeze)
        assert score_at(after, age=30.001) == pytest.approx(score_at(after, age=30), abs=1e-3)
        assert score_at(after, age=60) > score_at(after, age=30) + 0.5


def test_a_pin_on_missing_values_moves_the_levels_that_they_were_grouped_with():
    rng = np.random.default_rng(0)
    job = rng.choice(np.array(["clerk", "cook", "nurse", None]), 4000)
    rows = pl.DataFrame(
        {"job": job.tolist(), "y": rng.logistic(size=4000) < 1.0 * (job == "cook") - 1.0 * (job == "nurse")}
    )
    model = ICPRuleClassifier(directions="free").fit(rows, "y").model_
    grouped = refit(model, rows, changes=[icpath.Regroup("job", [["nurse", None], ["clerk"], ["cook"]])])
    pinned = refit(grouped, rows, changes=[Pin("job", None, -2)], freeze=True)
    assert (score_at(pinned, job="nurse"), score_at(pinned, job=None)) == pytest.approx((-2, -2))
