"""Refits, overrides and points of models that have ramps."""

import json
import re

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
import samples
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from oracle import optimum, row_losses
from reading import cuts_of, follows
from sklearn.metrics import log_loss

import icpath
from icpath import AddCut, ConstraintError, DropFeature, InputError, MoveCut, Pin, refit, scorecard
from icpath.rule_model import unwrap

DIRECTIONS = st.sampled_from(["auto", "increasing", "peak", "valley", "convex", "concave"])


def assert_constraints_hold(model, X, y, direction, folder):
    """The shape of "a" beside any other values, the other terms' signs, and that the model can be saved."""
    if direction != "auto" and (cuts := cuts_of(model, "a")):
        ends = np.array(unwrap(model).feature("a").cuts)[[0, -1]] if "con" in direction else [cuts[0] - 1, cuts[-1] + 1]
        along = pl.DataFrame({"a": np.linspace(*ends, 200)})
        rows = X.head(20).drop("a").join(along, how="cross", maintain_order="left_right")
        assert all(follows(direction, curve) for curve in model.score(rows).reshape(20, -1).round(11))
    for term, values in zip(model.terms, model.term_matrix(X).T, strict=True):
        # An added cut stays at 0 where its sign would be wrong.
        if term.coef and values.any() and (direction == "auto" or term.features != ("a",)):
            assert term.coef * np.cov(values, y)[0, 1] > 0
    model.save(folder / "model.json")
    assert icpath.load(folder / "model.json") == model


def added_at(model, name, value):
    return model.contributions(samples.hard_rows("ramps")[0] | {name: value}, on_unseen="ignore")[name][0]


@given(st.integers(0, 10**6), DIRECTIONS, st.floats(-2, 2), st.floats(-2, 2))
def test_any_override_keeps_the_constraints_or_is_refused(tmp_path, seed, direction, at, value):
    model, X, y = samples.random_ramps(seed, direction, max_l1=12)
    cuts = cuts_of(model, "a") or [0]
    for change in [
        Pin("a", at, value),
        Pin("a", None, value),
        AddCut("a", at),
        MoveCut("a", cuts[seed % len(cuts)], at),
        DropFeature("b"),
    ]:
        try:
            changed = refit(model, X, y, changes=[change], max_rules=9)
        except InputError:
            continue
        assert_constraints_hold(changed, X, y, direction, tmp_path)
        assert sum(abs(term.coef) for term in changed.terms) <= 12 + 1e-9
        if isinstance(change, Pin):
            own = [term.coef * (term.features == ("a",)) for term in changed.terms]
            shift = icpath.rule_model.unwrap(changed).shape("a").shift  # if the reference line was pinned
            row = X.row(0, named=True) | {"a": change.at}
            assert changed.term_matrix(row, on_unseen="ignore")[0] @ own - shift == pytest.approx(value, abs=1e-6)


def test_a_moved_knot_and_a_pin_on_a_slope_leave_the_rest_optimal():
    frame = samples.rows_for("").select("income", "owner", amount=pl.col("amount") + 5 * pl.col("age"), age="age")
    model = icpath.ICPRuleRegressor(max_rules=4, ridge=0, slopes=["age"]).fit(frame, "amount").model_
    ((place, span),) = [(at, term.spans[0]) for at, term in enumerate(model.terms) if term not in model.rules]
    changed = refit(model, frame, changes=[MoveCut("age", span.end, 70.5), Pin("age", 60, 100)])
    assert [change.description for change in changed.changes] == [
        f"Moved the knot of age from {span.end:g} to 70.5.",
        "Pinned age = 60 at 100.",
    ]
    columns, y = model.term_matrix(frame), frame["amount"].to_numpy()
    columns[:, place] = np.interp(frame["age"], [span.start, 70.5], [0, 1])
    at_60 = columns[np.argmax(frame["age"] == 60)] * [term.features == ("age",) for term in model.terms]
    signs = np.sign([term.coef for term in model.terms])
    best = optimum(
        "squared_error",
        columns,
        y,
        np.ones(len(y)),
        0 * y,
        np.ones(4),
        lambda coef: [cp.multiply(signs, coef) >= 0, at_60 @ coef == 100],
    )
    assert row_losses("squared_error", y, changed.score(frame)).mean() == pytest.approx(best, rel=1e-6)


def test_a_convex_feature_gains_a_knot_and_no_step():
    changed = refit(samples.model("ramps"), samples.rows_for("ramps"), changes=[AddCut("age", 27)], max_rules=13)
    before, at, after = (added_at(changed, "age", age) for age in (26, 27, 28))
    assert before - 2 * at + after > 1e-4 and added_at(changed, "age", 27 + 1e-9) == pytest.approx(at)


def test_an_override_that_cannot_stand_is_refused_by_name():
    model = samples.model("ramps")
    first, second = cuts_of(model, "age")[:2]
    for change, error, message in [
        (MoveCut("age", first, 99), InputError, f"ramp from age {first:g} to .* must not meet or cross"),
        (AddCut("age", 5), InputError, f"'age' is convex from {first:g} to .*, so a new knot must lie between"),
        (AddCut("age", second), InputError, f"already has a knot at {second:g}"),
        (Pin("age", 20, -5.0), ConstraintError, "direction 'convex' of 'age' and the pin of age = 20"),
    ]:
        with pytest.raises(error, match=message):
            refit(model, samples.rows_for("ramps"), changes=[change], max_rules=13)


def test_a_refit_gives_missing_values_the_new_mean_and_counts_the_bands_afresh():
    frame = samples.with_smooth_targets(samples.applicants(1500, seed=3)).filter(pl.col("age") < 60)
    again = refit(samples.model("ramps"), frame)
    assert added_at(again, "opened", None) == pytest.approx(again.contributions(frame)["opened"].mean())
    bands = unwrap(again).feature("age").bands
    assert len(bands.shares) == 10
    assert_allclose(np.cumsum(bands.shares)[:-1], [(frame["age"] <= cut).mean() for cut in bands.cuts])


@given(st.integers(0, 10**6), DIRECTIONS, st.sampled_from([3, None]), st.sampled_from([None, 4, 15]))
def test_points_are_steps_that_keep_signs_shapes_and_the_budget(tmp_path, seed, direction, max_points, max_rules):
    model, X, y = samples.random_ramps(seed, direction, max_l1=12)
    options = {"max_rules": None if model.terms == model.rules else max_rules}
    whole = (
        icpath.bedside_score(model, X, y, max_points=max_points, **options)
        if max_points
        else scorecard(model, X, y, **options)
    )
    assert whole.terms == whole.rules and len(whole.rules) <= (options["max_rules"] or 8)
    assert sum(abs(term.coef) for term in whole.terms) <= 12 + 1e-9
    assert_constraints_hold(whole, X, y, {"convex": "valley", "concave": "peak"}.get(direction, direction), tmp_path)


def test_the_cost_of_bands_is_told_truly_and_falls_with_more_rules(command):
    model, frame = samples.model("ramps"), samples.rows_for("ramps")
    tight, loose = scorecard(model, frame), scorecard(model, frame, max_rules=30)
    before, *after = (log_loss(frame["status"], each.predict_proba(frame)) for each in (model, tight, loose))
    told = re.search(r"ramps into bands, which moved the log loss from (\S+) to (\S+)\.", tight.changes[0].description)
    assert list(map(float, told.groups())) == pytest.approx([before, after[0]], abs=3e-4)
    assert after[1] < before + 0.003 < after[0]
    assert "age is now a valley" in str(tight) and all(cut.is_integer() for cut in cuts_of(tight, "age"))
    model.save("model.json")
    frame.write_parquet("rows.parquet")
    printed = json.loads(command("scorecard", "model.json", "rows.parquet", "--max-rules", 30, "--json").out)
    assert [each["description"] for each in printed["changes"]] == [each.description for each in loose.changes]


def test_a_pin_on_a_slope_holds_in_points():
    frame = samples.rows_for("ramps")
    card = scorecard(refit(samples.model("ramps"), frame, changes=[Pin("age", 30, -1.0)]), frame)
    assert added_at(card, "age", 30) == pytest.approx(-1.0, abs=np.log(2) / 40)
