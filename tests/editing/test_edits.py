import datetime as dt
import json

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose, assert_array_equal
from oracle import optimum, row_losses
from reading import cuts_of, follows

import icpath
from icpath import (
    AddCut,
    AddFeature,
    ConstraintError,
    DropFeature,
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
    SetDirection,
    refit,
)

ROWS = samples.rows_for("")


def lines(model, name, column="score"):
    table = model.table().filter(pl.col("feature") == name)
    return dict(zip(table["line"], table[column], strict=True))


def curve(model, frame, name, values, how="score"):
    rows = frame.head(25).drop(name).join(pl.DataFrame({name: values}), how="cross", maintain_order="left_right")
    return getattr(model, how)(rows, on_unseen="ignore").reshape(25, -1)


def lending(seed=0, rows=6000):
    """The risk is least in middle age, and rises again for the old, above all for those who rent."""
    rng = np.random.default_rng(seed)
    age, rents, debt = rng.integers(18, 85, rows), rng.random(rows) < 0.5, rng.random(rows).round(2)
    risk = 1.2 * (age < 28) - 0.7 * ((age > 40) & (age < 62)) + (age >= 62) * (0.3 + 1.5 * rents) + 2 * (debt > 0.6)
    return pl.DataFrame({"age": age, "rents": rents, "debt": debt, "bad": risk - 2 + rng.logistic(size=rows) > 0})


def least_squares(frame, columns, conditions):
    y, ones = frame["amount"].to_numpy(), np.ones(frame.height)
    return optimum("squared_error", np.column_stack(columns) * 1.0, y, ones, 0 * y, np.ones(len(columns)), conditions)


def mean_loss(model, frame):
    return row_losses("squared_error", frame["amount"].to_numpy(), model.score(frame)).mean()


def test_a_list_of_cuts_and_groups_gives_the_least_squares_fit_of_just_those_lines():
    model = ICPRuleRegressor(ridge=0, directions="free").fit(ROWS.select("age", "job", "amount"), "amount").model_
    groups = [["cook", "clerk"], ["nurse", None], ["driver", "pilot", "(other)"]]
    edited = refit(model, ROWS, changes=[SetCuts("age", [25, 45, 65]), Regroup("job", groups)])
    age, job = ROWS["age"].to_numpy(), ROWS["job"].fill_null("nurse").to_numpy()
    columns = [age > 25, age > 45, age > 65, job == "nurse", np.isin(job, ["cook", "clerk"])]
    assert mean_loss(edited, ROWS) == pytest.approx(least_squares(ROWS, columns, lambda c: []), rel=1e-7)
    assert list(lines(edited, "age")) == ["age <= 25", "25 < age <= 45", "45 < age <= 65", "age > 65", "age is missing"]
    assert lines(edited, "job")["job is missing"] == lines(edited, "job")["job in {nurse}"]


def test_limits_on_lines_give_the_best_fit_that_keeps_them():
    model = ICPRuleRegressor(ridge=0, directions="free").fit(ROWS.select("age", "amount"), "amount").model_
    changes = [SetCuts("age", [29, 45, 61, 70]), Favour("age", 62), MaxStep("age", 60)]
    age = ROWS["age"].to_numpy()

    def conditions(c):
        bands = [0, *(cp.sum(c[: count + 1]) for count in range(4))]
        return [cp.abs(c) <= 60, *(old <= young for old in bands[3:] for young in bands[:3])]

    best = least_squares(ROWS, [age > cut for cut in (29, 45, 61, 70)], conditions)
    assert mean_loss(refit(model, ROWS, changes=changes), ROWS) == pytest.approx(best, rel=1e-7)
    assert best > 1.001 * mean_loss(refit(model, ROWS, changes=changes[:1]), ROWS)


@pytest.mark.parametrize("cut", range(3))
def test_with_the_rest_frozen_a_merged_band_gets_its_own_best_value_and_no_other_row_moves(cut):
    frame, cuts = ROWS.select("age", "owner", "amount"), [29, 45, 61]
    model = ICPRuleRegressor(ridge=0, directions="free").fit(frame, "amount").model_
    model, later = refit(model, frame, changes=[SetCuts("age", cuts)]), samples.applicants(seed=3)
    later = later.with_columns(pl.col("amount") + 40)
    merged = refit(model, later, changes=[RemoveCut("age", cuts[cut])], freeze=True)
    inside = np.isin(np.searchsorted(cuts, later["age"]), [cut, cut + 1])
    assert_allclose(merged.score(later)[~inside], model.score(later)[~inside], atol=1e-7)
    level = (later["amount"].to_numpy() - model.score(later)).mean()  # which is off by 40, and must stay so
    assert (later["amount"].to_numpy() - merged.score(later))[inside].mean() == pytest.approx(level, abs=1e-3)
    assert merged.changes[-1].loss_before == pytest.approx(np.var(later["amount"].to_numpy() - model.score(later)) / 2)
    assert merged.table()["score"][0] == pytest.approx(model.table()["score"][0])


@pytest.mark.parametrize("kind", ["scorecard", "card_presented"])
@pytest.mark.parametrize(
    "change",
    [Regroup("job", [["cook", "clerk"]]), Pin("owner", False, 5), Pin("age", 20, -9), RemoveCut("grade", "good")],
)
def test_a_frozen_card_keeps_the_points_of_every_row_on_no_changed_line(kind, change):
    card, later = samples.model(kind), samples.applicants(seed=3)
    edited = refit(card, later, changes=[change], freeze=True, max_rules=20)
    is_changed = {
        "job": pl.col("job").is_in(["cook", "clerk"]).fill_null(False),
        "owner": ~pl.col("owner"),
        "age": pl.col("age") <= 30,
        "grade": pl.col("grade") != "low",
    }[change.feature]
    others = later.filter(~is_changed)
    assert_array_equal(edited.points(others), card.points(others))
    assert (edited.points(later) != card.points(later)).any()


def test_a_freeze_keeps_a_recalibration_and_the_line_of_a_code_without_rows():
    frame = ROWS.select("age", "income", "status")
    model = ICPRuleClassifier(special_values={"age": [-9]}, pos_label="good").fit(frame, "status").model_
    model = icpath.recalibrate(model, event_rate=0.2)
    edited = refit(model, samples.applicants(seed=3), changes=[AddCut("income", 51_234)], freeze=True)
    row = {"age": -9, "income": 10_000.0}
    assert edited.score(row) == pytest.approx(model.score(row))


@pytest.mark.parametrize("pairs", [1, 2])
@pytest.mark.parametrize("slopes", [False, True])
def test_the_old_never_score_below_the_young_through_refits_and_rounding(pairs, slopes):
    frame, ages = lending(), np.arange(18, 85)
    model = ICPRuleClassifier(max_conditions=pairs, slopes=slopes, directions={"age": "free"}).fit(frame, "bad").model_

    def is_fair(scores):
        return (scores[:, ages >= 62].max(axis=1) <= scores[:, ages < 62].min(axis=1) + 1e-9).all()

    assert not is_fair(curve(model, frame, "age", ages))
    fair = refit(model, frame, changes=[Favour("age", 62, reason="Regulation B")])
    card = icpath.scorecard(fair, frame, pdo=3)
    for each in (fair, refit(fair, lending(1)), icpath.bedside_score(fair, frame, max_points=3)):
        assert is_fair(curve(each, frame, "age", ages))
    for each in (card, refit(card, lending(2), changes=[DropFeature("debt")])):
        assert is_fair(-curve(each, frame, "age", ages, "points"))
    assert not is_fair(curve(refit(fair, frame, changes=[Favour("age"), SetCuts("age", [30, 61])]), frame, "age", ages))


def test_a_pin_that_would_overtake_a_favoured_range_is_refused_by_both_names():
    frame = lending()
    card = icpath.scorecard(ICPRuleClassifier(directions="free").fit(frame, "bad").model_, frame)
    card = refit(card, frame, changes=[SetCuts("age", [27, 40, 61]), Favour("age", 62), Pin("age", 70, 5)])
    with pytest.raises(ConstraintError, match="pin of age <= 27 at 9 points and the rule that age from 62 up never"):
        refit(card, frame, changes=[Pin("age", 20, 9)])
    assert (
        lines(refit(card, frame, changes=[Pin("age", 70, None), Pin("age", 20, 9)]), "age", "points")["age > 61"] >= 9
    )


def test_a_largest_step_holds_in_points_and_after_a_new_slope():
    frame = lending()
    model = refit(ICPRuleClassifier().fit(frame, "bad").model_, frame, changes=[MaxStep(None, 0.5)])
    card = icpath.scorecard(model, frame).presented(layout="non-negative")
    assert np.abs(np.diff(list(lines(card, "debt", "points").values()))).max() == int(0.5 * 20 / np.log(2))
    steeper = icpath.recalibrate(card, frame, slope=True)
    assert lines(steeper, "debt", "points") == lines(card, "debt", "points")
    assert not [each for each in icpath.audit(steeper, frame).findings if "step of" in each]


def test_thin_lines_are_merged_on_these_rows_and_on_later_ones():
    model = refit(samples.model("pairs"), ROWS, changes=[MinShare(rows=0.15, events=0.1)])
    later = samples.applicants(seed=4).filter((pl.col("age") > 26) | (pl.col("branch") == 3))
    for each, frame in ((model, ROWS), (refit(model, later), later)):
        table = each.table().filter(
            ~pl.col("line").str.contains("missing$|special"), pl.col("evidence").ne_missing("no data")
        )
        events = table["share"] * table["rate"] / (frame["status"] == "good").mean()
        assert table["share"].min() >= 0.15 and events.min() >= 0.1
    assert "since a line was too thin" in str(model).replace("\n ", "")
    with pytest.raises(ConstraintError, match="age <= 20 breaks the rule of at least 15% of the rows and 10% of"):
        refit(model, ROWS, changes=[SetCuts("age", [20, 50])])


@pytest.mark.parametrize("name", ["age", "income", "job", "grade", "opened", "arrears", "branch"])
@pytest.mark.parametrize("kind", ["binary", "tariff", "linear"])
def test_a_feature_that_is_dropped_and_added_again_wins_back_its_fit(kind, name):
    model = samples.model(kind)
    if name not in model.features:
        model = refit(model, ROWS, changes=[AddFeature(name)], max_rules=30)
    dropped, added = refit(model, ROWS, changes=[DropFeature(name), AddFeature(name)], max_rules=30).changes[
        len(model.changes) + 1 :
    ][:2]
    assert (dropped.description, added.description[:5]) == (f"Dropped {name}.", "Added")
    assert added.loss_before == dropped.loss_after
    assert added.loss_before - added.loss_after >= 0.8 * (dropped.loss_after - dropped.loss_before) > 0


def test_the_cost_of_an_edit_is_its_own_and_not_that_of_the_new_rows():
    model, later = samples.model("regression"), samples.applicants(seed=3).with_columns(pl.col("amount") + 500)
    edited = refit(model, later, changes=[DropFeature("owner", reason="policy"), DropFeature("grade")], reason="review")
    first, second = edited.changes[:2]
    assert (first.reason, second.reason) == ("policy", "review")
    assert first.loss_before == pytest.approx(mean_loss(refit(model, later), later))
    assert first.loss_after == pytest.approx(mean_loss(refit(model, later, changes=[DropFeature("owner")]), later))
    assert second.loss_after == pytest.approx(mean_loss(edited, later))
    assert f"Reason: policy (mean loss from {first.loss_before:.5g} to" in str(edited)


def test_a_cut_on_a_new_column_brings_it_in_with_its_codes_and_missing_values():
    model = refit(samples.model("binary"), ROWS, changes=[DropFeature("arrears"), DropFeature("income")])
    edited = refit(model, ROWS, changes=[AddCut("arrears", 1), AddCut("income", 25_000)], max_rules=20)
    assert list(lines(edited, "income")) == ["income <= 25000", "income > 25000", "income is missing"]
    arrears, income = lines(edited, "arrears"), lines(edited, "income")
    assert arrears["arrears in {0} (special)"] - arrears["arrears <= 1"] > 0.5
    assert income["income is missing"] - income["income > 25000"] > 0.5
    with pytest.raises(ConstraintError, match="direction 'decreasing' of 'income'"):
        refit(model, ROWS.with_columns(-pl.col("income")), changes=[AddCut("income", -25_000)], max_rules=20)


@pytest.mark.parametrize("direction", ["decreasing", "monotone", "peak", "valley", "convex"])
def test_a_new_direction_holds_on_a_new_list_of_cuts(direction):
    frame, ages = lending(), np.arange(20, 81)
    model = ICPRuleClassifier().fit(frame, "bad").model_
    edited = refit(model, frame, changes=[SetDirection("age", direction), SetCuts("age", range(20, 81, 10))])
    assert follows(direction, curve(edited, frame, "age", ages)[0].round(10))
    assert cuts_of(refit(edited, lending(1)), "age") == list(range(20, 81, 10))
    if direction in ("valley", "convex"):
        assert curve(edited, frame, "age", [20, 50, 80])[0].argmin() == 1


def test_a_knot_that_is_added_and_removed_leaves_the_slope_as_it_was():
    frame = samples.rows_for("ramps").select("opened", "status")
    model = refit(ICPRuleClassifier(slopes=True, max_rules=1).fit(frame, "status").model_, frame, max_rules=2)
    bent = refit(model, frame, changes=[AddCut("opened", dt.date(2021, 3, 1), knot=True)])
    assert len(cuts_of(bent, "opened")) == 3 and len(bent.rules) == 0
    straight = refit(bent, frame, changes=[RemoveCut("opened", "2021-03-01")])
    assert_allclose(straight.score(frame), model.score(frame), atol=1e-5)


def test_a_rare_level_and_a_new_one_can_be_grouped():
    later = ROWS.with_columns(pl.col("job").replace({"pilot": "astronaut"}))
    edited = refit(
        samples.model("binary"), later, changes=[Regroup("job", [["cook", "astronaut", "spy"]])], max_rules=20
    )
    assert np.ptp(curve(edited, ROWS, "job", ["cook", "astronaut", "spy"]), axis=1).max() == 0
    assert "job in {astronaut, cook, spy}" in lines(edited, "job")


def test_splitting_off_a_level_that_differs_gains_fit_and_restating_a_group_changes_nothing():
    model = samples.model("binary")
    change = refit(model, ROWS, changes=[Regroup("job", [["driver"]])], max_rules=20).changes[1]
    assert change.loss_after < change.loss_before
    same = refit(model, ROWS, changes=[Regroup("job", [["cook", "driver", "nurse"]])])
    assert_allclose(same.score(ROWS), model.score(ROWS), atol=1e-4)


def test_a_feature_that_comes_back_has_what_was_declared_of_it():
    frame = lending()
    model = ICPRuleClassifier(candidates={"debt": [0.25, 0.55]}).fit(frame, "bad").model_
    gone = refit(model, frame, changes=[SetDirection("age", "increasing"), Favour("age", 62), DropFeature("debt")])
    assert gone.features == ("rents",)
    with pytest.raises(ConstraintError, match="its direction 'increasing'"):
        refit(gone, frame, changes=[SetCuts("age", [25, 60])])
    assert set(cuts_of(refit(gone, frame, changes=[AddFeature("debt")]), "debt")) <= {0.25, 0.55}
    as_text = ROWS.with_columns(pl.col("grade").cast(pl.String))
    back = refit(samples.model("binary"), as_text, changes=[DropFeature("grade"), AddCut("grade", "fair")])
    assert list(lines(back, "grade")) == ["grade in {low, fair}", "grade in {good, top}", "grade in {(other), missing}"]


def test_the_bad_end_of_a_favoured_range_stays_the_same_on_a_card(tmp_path):
    frame = lending()
    model = ICPRuleClassifier(directions="free").fit(frame, "bad").model_
    icpath.export_model(
        refit(model, frame, changes=[Favour("age", 62, adverse="high")]), "edits", path=tmp_path / "e.json"
    )
    points = curve(
        refit(icpath.scorecard(model, frame), frame, changes=tmp_path / "e.json"), frame, "age", [20, 50, 70], "points"
    )
    assert points[0, 0] < points[0, 1] <= points[0, 2]


def test_a_favoured_range_binds_a_band_across_its_end_and_values_between_whole_numbers():
    table = pl.DataFrame({"feature": ["grade"] * 3, "bin": ["low, fair", "good", "top"], "points": [50, 20, 0]})
    card = icpath.import_table(table, ROWS, "status", pos_label="good", directions={"grade": "increasing"})
    scores = curve(refit(card, ROWS, changes=[Favour("grade", "fair")]), ROWS, "grade", ["low", "good", "top"])[0]
    assert scores[1:].max() <= scores[0]
    with pytest.raises(InputError, match="cannot be cut after 'low'"):
        refit(card, ROWS, changes=[AddCut("grade", "low")])

    frame = lending()
    model = ICPRuleClassifier(directions="free").fit(frame, "bad").model_
    model = refit(model, frame, changes=[SetCuts("age", [27, 61, 61.9]), Favour("age", 62)])
    is_moved = pl.col("age").is_between(58, 61) & ~pl.col("bad")
    later = frame.with_columns(age=pl.when(is_moved).then(61.5).otherwise("age"))
    scores = curve(refit(model, later), later, "age", [61.5, 62.0])[0]
    assert scores[1] <= scores[0] + 1e-9


@pytest.mark.parametrize("values", [[0, 1, 2], ["a", "b", "c"]])
def test_two_thin_lines_of_high_risk_join_each_other_and_not_the_rest(values):
    events = np.r_[np.arange(4850) < 300, np.arange(75) < 30, np.ones(75)].astype(int)
    frame = pl.DataFrame({"x": np.repeat(values, [4850, 75, 75]), "y": events})
    model = ICPRuleClassifier().fit(frame, "y").model_
    assert len(set(model.score({"x": values}))) == 3
    low, middle, high = refit(model, frame, changes=[MinShare("x", rows=0.02)]).score({"x": values})
    assert low + 2 < middle == high


def test_the_lines_of_an_added_feature_may_be_merged_later():
    model = refit(samples.model("binary"), ROWS, changes=[DropFeature("opened"), AddFeature("opened")], max_rules=20)
    assert (
        min(lines(refit(model, ROWS, changes=[MinShare("opened", rows=0.4)]), "opened", "share").values(), default=1)
        >= 0.4
    )


def test_a_limit_on_steps_says_that_it_leaves_slopes_alone():
    with pytest.warns(icpath.DataWarning, match="does not bind the slopes of 'age'"):
        refit(samples.model("linear"), ROWS, changes=[MaxStep("age", 0.001)])


def test_new_knots_under_a_freeze_fit_as_well_as_without():
    frame = samples.rows_for("ramps")
    costs = [
        refit(
            samples.model("ramps"),
            frame,
            changes=[SetCuts("income", [10_000, 25_000, 40_000])],
            freeze=each,
            max_rules=20,
        )
        .changes[1]
        .loss_after
        for each in (False, True)
    ]
    assert costs[1] < costs[0] + 1e-3


def test_the_record_follows_a_pin_through_a_split_and_a_new_scale(tmp_path):
    card = refit(samples.model("scorecard"), ROWS, changes=[Pin("age", 20, -30)], max_rules=20)
    assert refit(card, ROWS, changes=[SetCuts("age", [22, 30])]).changes[-1].description == (
        "The pin of age <= 30 now holds age <= 22."
    )
    assert "age <= 30 at -60 points" in icpath.scorecard(card, ROWS, pdo=40).changes[-1].description
    icpath.export_model(card, "edits", path=tmp_path / "edits.json")
    for other in (icpath.scorecard(card, ROWS, pdo=40), card.presented(layout="non-negative")):
        with pytest.raises(InputError, match="values in points of which 20 double the odds, but"):
            refit(other, ROWS, changes=tmp_path / "edits.json")


def test_a_pinned_level_can_be_joined_by_one_of_the_reference_line():
    card = refit(
        samples.model("scorecard"), ROWS, changes=[Regroup("job", [["clerk"]]), Pin("job", "clerk", 12)], max_rules=20
    )
    assert (
        lines(refit(card, ROWS, changes=[Regroup("job", [["clerk", "driver"]])]), "job", "points")[
            "job in {clerk, driver}"
        ]
        == 12
    )


def test_an_ordered_category_has_its_cut_moved():
    model = ICPRuleRegressor(max_rules=1).fit(ROWS.select("grade", "amount"), "amount").model_
    assert "grade in {low}" in lines(refit(model, ROWS, changes=[MoveCut("grade", "fair", "low")]), "grade")


def test_a_label_stays_with_its_line_or_its_loss_is_recorded():
    model = samples.model("binary").presented(labels={("age", 20): "Young", ("job", "cook"): "Trades"})
    edited = refit(model, ROWS, changes=[MoveCut("age", 30, 27), Regroup("job", [["clerk"]])], max_rules=20)
    assert set(edited.table()["label"]) == {None, "Trades"}
    assert edited.changes[-1].description == "The line age <= 30 is gone, and with it its label 'Young'."


def test_non_negative_points_stay_so_beside_a_pin():
    card = samples.model("scorecard").presented(layout="non-negative")
    edited = refit(card, ROWS, changes=[Pin("grade", "good", 2)])
    assert lines(edited, "grade", "points")["grade in {fair, good}"] == 2 and edited.table()["points"][1:].min() == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (AddFeature("age"), "already in the model"),
        (AddFeature("status"), "is the model's target"),
        (AddFeature("yeras"), "Did you mean 'years'"),
        (Regroup("job", [["cook"], ["cook", "clerk"]]), "list 'cook' more than once"),
        (Regroup("job", ["cook", "clerk"]), "must be lists of levels"),
        (Regroup("job", [["cok", "clerk"]]), "Did you mean 'cook'"),
        (Regroup("grade", [["low", "top"]]), "must be a run of these levels"),
        (Regroup("age", [[20, 21]]), "Remove a cut instead"),
        (RemoveCut("job", "cook"), "Regroup its levels"),
        (RemoveCut("age", 70), "has no cut at 70. Its cuts are: 30"),
        (SetCuts("age", 30), "must be a list"),
        (SetCuts("income", [50, 0, 100, 0]), "name one twice"),
        (SetCuts("age", range(1000)), "has room for 253 cuts"),
        (SetDirection("job", "increasing"), "its levels have no order"),
        (SetDirection("age", "increasing"), "every line of 'age' would point against its direction 'increasing'"),
        (Favour("age", 70, 60), "from a lower ordinary value to a higher"),
        (Favour("age"), "Give the lower or the upper end"),
        (MaxStep("job", 1), "have no order"),
        (MaxStep("age", -1), "above 0"),
        (MaxStep("age", None), "none can be lifted"),
        (MinShare(rows=5), "such as 0.05 for 5%"),
        (Pin("age", 20, float("nan")), "must be a finite number"),
        (Pin("age", 20, None), "has no pin to take away"),
        ("age", "cannot be read"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(change, message):
    with pytest.raises(InputError, match=message):
        refit(samples.model("binary"), ROWS, changes=change)


def test_a_file_of_edits_is_replayed_on_a_new_fit_of_new_rows(tmp_path):
    path, ages = tmp_path / "edits.json", np.arange(18, 85)
    path.write_text(
        json.dumps(
            [
                {"edit": "SetCuts", "feature": "age", "cuts": [27, 40, 61], "reason": "Policy"},
                {"edit": "Favour", "feature": "age", "lower": 62},
                {
                    "edit": "Refit",
                    "changes": [{"edit": "Pin", "feature": "debt", "at": 0.9, "value": 1.5}],
                    "scale": "scores",
                },
            ]
        )
    )
    frame = lending(7)
    model = ICPRuleClassifier(directions={"age": "free"}).fit(frame, "bad").model_
    assert lines(refit(model, frame, changes=path), "debt")["debt > 0.6"] == pytest.approx(1.5)
    card = refit(icpath.scorecard(model, frame), frame, changes=str(path))
    points = curve(card, frame, "age", ages, "points")[0]
    assert lines(card, "debt", "points")["debt > 0.6"] == round(-1.5 * 20 / np.log(2))
    assert points[ages >= 62].min() == points.max() and cuts_of(card, "age") == [27, 40, 61]
    with pytest.raises(InputError, match="values in scores, but this model has bedside points"):
        refit(icpath.bedside_score(model, frame), frame, changes=path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[{", "not a list of edits"),
        ('{"edit": "Pin"}', "Expected `array`"),
        ("[]", "holds 0 edits"),
        ('[{"edit": "Dropfeature"}]', "item 1.*Did you mean 'DropFeature'"),
        ('[{"edit": "DropFeature", "feature": "age", "reson": ""}]', "Did you mean 'reason'"),
        ('[{"edit": "AddCut", "feature": "age"}]', "AddCut lacks 'at'"),
        ('[{"edit": "AddCut", "feature": ["age"], "at": 1}]', "names its feature by text"),
        ('[{"edit": "Refit", "freeze": "no"}]', "Expected `bool`"),
    ],
)
def test_a_wrong_file_of_edits_is_refused(text, message, tmp_path):
    (tmp_path / "edits.json").write_text(text)
    with pytest.raises(InputError, match=message):
        refit(samples.model("binary"), ROWS, changes=tmp_path / "edits.json")
