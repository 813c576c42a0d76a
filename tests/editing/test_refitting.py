import cvxpy as cp
import numpy as np
import polars as pl
import pytest
import samples
import worlds
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from oracle import optimum, row_losses
from reading import around, cuts_of, follows

import icpath
from icpath import (
    AddCut,
    ConstraintError,
    DataWarning,
    DropFeature,
    ICPRuleClassifier,
    ICPRuleRegressor,
    InputError,
    MoveCut,
    Pin,
    refit,
)


def line(model, text):
    (found,) = model.table().filter(pl.col("line") == text).to_dicts()
    return found


@pytest.mark.parametrize(
    "kind", ["binary", "pairs", "classes", "regression", "tariff", "scorecard", "empty", *samples.RAMP_KINDS]
)
def test_a_refit_on_the_training_rows_changes_nothing(kind):
    model, frame = samples.model(kind), samples.rows_for(kind)
    near = 1e-4 if kind in samples.RAMP_KINDS else 1e-5  # on a ramp, a fit knows each value to 1/255 of its bin
    assert_allclose(refit(model, frame).score(frame), model.score(frame), rtol=1e-5, atol=near)


@pytest.mark.parametrize("kind", [kind for kind in samples.KINDS if "awkward" not in kind])
def test_a_refit_on_new_rows_keeps_the_cuts_and_records_itself(kind, tmp_path):
    model, frame = samples.model(kind), samples.applicants(1200, seed=5)
    again = refit(model, frame, reason="new year")
    assert {rule.conditions for rule in again.rules} <= {rule.conditions for rule in model.rules}
    assert again.intercept != model.intercept or kind == "hinge"
    assert "Refitted all values on 1,200 rows. Reason: new year" in str(again)
    again.save(tmp_path / "model.json")
    assert icpath.load(tmp_path / "model.json") == again


def test_a_pin_holds_and_the_rest_is_optimal_around_it():
    frame = samples.rows_for("").select("age", "income", "owner", "amount")
    model = ICPRuleRegressor(max_rules=5, ridge=0).fit(frame, "amount").model_
    pinned = refit(model, frame, changes=[Pin("owner", True, -20, reason="policy")])
    assert line(pinned, "owner in {true}")["score"] == pytest.approx(-20)
    assert [(change.description, change.reason) for change in pinned.changes] == [
        ("Pinned owner in {true} at -20.", "policy")
    ]
    assert not model.changes
    y, signs, ones = frame["amount"].to_numpy(), np.sign([rule.coef for rule in model.rules]), np.ones(frame.height)
    place = [rule.features for rule in model.rules].index(("owner",))
    best = optimum(
        "squared_error",
        model.rule_matrix(frame) * 1.0,
        y,
        ones,
        0 * y,
        np.ones(5),
        lambda c: [cp.multiply(signs, c) >= 0, c[place] == -20],
    )
    assert row_losses("squared_error", y, pinned.score(frame)).mean() == pytest.approx(best, rel=1e-6)
    assert line(refit(pinned, samples.applicants(seed=2)), "owner in {true}")["score"] == pytest.approx(-20)


def test_overrides_on_a_scorecard_stay_whole_points():
    model = samples.model("overridden")
    assert "branch" not in model.features and 22.25 in cuts_of(model, "age")
    assert line(model, "arrears in {0} (special)")["points"] == -30
    assert [change.reason for change in model.changes if "branch" in change.description] == ["not <allowed>"]


def test_cuts_move_on_numbers_and_dates():
    model, frame = samples.model("binary"), samples.rows_for("")
    day = max(str(each).split()[2] for rule in model.rules for each in rule.conditions if each.is_date)
    moved = refit(
        model, frame, changes=[MoveCut("age", cuts_of(model, "age")[0], 31), MoveCut("opened", day, "2021-07-31")]
    )
    assert line(moved, "age <= 31")["share"] == pytest.approx((frame["age"] <= 31).mean())
    assert "2021-07-31" in str(moved).partition("Override")[0]


def test_missing_values_that_training_never_met_can_be_given_a_line():
    pinned = refit(samples.model("binary"), samples.rows_for(""), changes=[Pin("age", None, 0.5)], max_rules=15)
    row = samples.hard_rows("binary")[0]
    assert pinned.contributions(row | {"age": None})["age"][0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (Pin("income", 1e9, 3.0), ConstraintError, "direction 'decreasing' of 'income'"),
        (Pin("owner", True, 1.0), ConstraintError, "base rate of owner in {true}.* and the pin of owner"),
        (AddCut("age", 60), ConstraintError, "would point against the direction"),
        (MoveCut("age", 1, 2), InputError, "has no cut at 1"),
        (DropFeature("incme"), InputError, "Did you mean 'income'"),
        (Pin("job", "astronaut", 1), InputError, "no level 'astronaut'"),
    ],
)
def test_an_override_that_cannot_stand_is_refused_by_name(change, error, message):
    with pytest.raises(error, match=message):
        refit(samples.model("binary"), samples.rows_for(""), changes=[change])


@pytest.mark.parametrize(
    "job",
    [
        lambda model, rows, **given: icpath.recalibrate(model, rows, **given).intercept,
        lambda model, rows, **given: icpath.recalibrate(model, rows, event_rate=0.1, **given).intercept,
        lambda model, rows, **given: str(icpath.audit(model, rows, **given)),
        lambda model, rows, **given: str(icpath.monitor(model, rows.drop("y"), **given)),
        lambda model, rows, **given: str(icpath.compare(model, model, rows, **given)),
        lambda model, rows, **given: str(icpath.validate(model, rows, n_resamples=3, n_jobs=1, **given)),
    ],
)
@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
def test_the_column_of_weights_is_found_by_its_name(job):
    rows = worlds.borrowers(1500, 0).with_columns(weight=10.0 - 9 * pl.col("y").cast(pl.Int8))
    model = ICPRuleClassifier(max_rules=4).fit(rows, "y", "weight").model_
    assert job(model, rows) == job(model, rows, sample_weight="weight")
    assert job(model, rows) != job(model, rows, sample_weight=np.ones(1500))


def test_forgotten_weights_and_constraints_are_not_passed_over():
    class Anything(icpath.Constraint):
        def max_step(self, coef, direction):
            return np.inf

    frame = samples.rows_for("").select("age", "years", "status")
    model = ICPRuleClassifier(constraints=[Anything()]).fit(frame, "status", "years").model_
    with pytest.raises(ConstraintError, match="fitted under 'Anything'"):
        refit(model, frame, sample_weight="years")
    with pytest.warns(DataWarning, match="fitted with weights"):
        refit(model, frame.drop("years"), constraints=[Anything()])
    given, found = (refit(model, frame, sample_weight=each, constraints=[Anything()]) for each in ("years", None))
    assert found.terms == given.terms


@given(
    st.integers(0, 10**6),
    st.sampled_from(["increasing", "decreasing", "monotone", "peak", "valley"]),
    st.floats(-2, 2),
    st.floats(-2, 2),
    st.booleans(),
)
def test_any_override_keeps_the_constraints_or_is_refused(tmp_path, seed, direction, at, value, in_points):
    X, signal, rng = samples.random_table(seed, 500)
    y = signal + rng.logistic(size=500) > 0
    model = (
        ICPRuleClassifier(max_rules=8, directions={"a": direction}, max_l1=6, max_conditions=1 + seed % 2)
        .fit(X, y)
        .model_
    )
    model, value = (icpath.scorecard(model, X, y), round(20 * value)) if in_points else (model, value)
    cuts = cuts_of(model, "a")
    for change in [
        Pin("a", at, value),
        Pin("a", None, value),
        AddCut("a", at),
        MoveCut("a", cuts[0] if cuts else 0, at),
        DropFeature("c"),
    ]:
        try:
            changed = refit(model, X, y, changes=[change], max_rules=9)
        except InputError:
            continue
        values = around([*cuts_of(changed, "a"), 9, -9])
        rows = X.head(30).drop("a").join(pl.DataFrame({"a": values}), how="cross", maintain_order="left_right")
        assert all(follows(direction, curve) for curve in changed.score(rows).reshape(30, -1))
        assert sum(abs(rule.coef) for rule in changed.rules) <= 6 + 1e-9
        for rule, holds in zip(changed.rules, changed.rule_matrix(X).T, strict=True):
            assert rule.features == ("a",) or rule.coef * (y[holds].mean() - y[~holds].mean()) > 0
        changed.save(tmp_path / "model.json")
        assert icpath.load(tmp_path / "model.json") == changed


def test_a_tariff_is_pinned_at_a_multiplier():
    pinned = refit(samples.model("tariff"), samples.rows_for(""), changes=[Pin("owner", True, 0.8)])
    assert line(pinned, "owner in {true}")["multiplier"] == pytest.approx(0.8)
    assert pinned.changes[0].description == "Pinned owner in {true} at x 0.8."


def test_an_ordered_category_is_cut_after_a_level():
    frame = samples.rows_for("").select("grade", "amount")
    model = ICPRuleRegressor(max_rules=1, directions="decreasing").fit(frame, "amount").model_
    assert refit(model, frame, changes=[AddCut("grade", "good")], max_rules=2).table()["line"][-2] == "grade in {top}"
    with pytest.raises(InputError, match="already has a cut after fair"):
        refit(model, frame, changes=[AddCut("grade", "fair")], max_rules=2)
    with pytest.raises(ConstraintError, match="would point against the direction 'decreasing'"):
        refit(
            model,
            frame.with_columns(pl.col("amount") + 99 * (pl.col("grade") == "top")),
            changes=[AddCut("grade", "good")],
            max_rules=2,
        )


@pytest.mark.parametrize(
    "name", ["refit", "scorecard", "bedside_score", "audit", "compare", "export_model", "plot_roc", "plot_feature"]
)
def test_an_estimator_in_the_place_of_its_model_is_pointed_out(name):
    estimators = [ICPRuleClassifier()] * (2 if name == "compare" else 1)
    with pytest.raises(InputError, match="not ICPRuleClassifier. Pass an estimator's model_"):
        getattr(icpath, name)(*estimators, samples.rows_for(""))
