"""The promises that hold for every rule fit."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import OPTIONS, SMOOTH, draw_target
from reading import around, condition_holds, cuts_of, follows, score_by_table
from samples import random_table

import icpath
from icpath import ICP, Bounds, ICPRuleClassifier, ICPRuleRegressor, OrderByStrength

seeds, losses = st.integers(0, 10**6), st.sampled_from(list(OPTIONS))
shapes = st.sampled_from(["increasing", "decreasing", "monotone", "peak", "valley"])
SPECIAL = {"c": [-1]}


def problem(seed, loss):
    X, signal, rng = random_table(seed)
    return X, draw_target(loss, signal, rng), rng.integers(0, 4, len(signal))


def estimator(loss, **options):
    kind = ICPRuleClassifier if loss in ("log_loss", "hinge") else ICPRuleRegressor
    return kind(loss=loss, special_values=SPECIAL, **OPTIONS[loss], **options)


def sweep(model, X, name):
    """For some rows, the score as one feature runs through its ordinary values."""
    values = [value for value in around([*cuts_of(model, name), 1e9, -1e9]) if value not in SPECIAL.get(name, ())]
    rows = X.head(40).drop(name).join(pl.DataFrame({name: values}), how="cross", maintain_order="left_right")
    return rows, len(values)


@given(seeds, losses, st.integers(0, 12), st.sampled_from([None, 1, 2]), st.sampled_from([1, 2]), st.booleans())
def test_signs_match_base_rates_and_budgets_hold_at_every_size(seed, loss, size, max_features, max_conditions, slopes):
    X, y, weight = problem(seed, loss)
    options = {"max_rules": size, "max_features": max_features, "max_conditions": max_conditions, "slopes": slopes}
    fitted = estimator(loss, **options).fit(X, y, weight)
    assert fitted.n_rules_ <= size
    for most, model in enumerate(fitted.path_):
        assert len(model.terms) <= most and len(model.features) <= (max_features or 4)
        for term, values in zip(model.terms, model.term_matrix(X, on_unseen="ignore").T, strict=True):
            assert len(term.conditions) + len(getattr(term, "spans", ())) <= max_conditions
            assert term.coef * np.cov(values, y, fweights=weight)[0, 1] > 0


@given(seeds, st.sampled_from(SMOOTH), st.sampled_from(["newton", "slopes", "swap", "steepest"]))
def test_the_objective_falls_by_the_least_gain_at_every_step(seed, loss, way):
    X, y, weight = problem(seed, loss)
    solver = ICP(order="newton" if way == "slopes" else way, min_gain=1e-3)
    found = estimator(loss, max_rules=8, solver=solver, slopes=way == "slopes").fit(X, y, weight).solution_
    objectives = np.array([step.objective for step in found.path])
    assert (-np.diff(objectives) >= found.min_gain * (1 - 1e-9)).all()
    assert found.n_iter <= objectives[0] / found.min_gain


@pytest.mark.filterwarnings("ignore:Values far outside")
@given(seeds, losses, shapes, shapes, st.sampled_from([1, 2]), st.booleans())
def test_shapes_hold_for_the_whole_model(seed, loss, first, second, max_conditions, slopes):
    X, y, _ = problem(seed, loss)
    directions = {"a": first, "c": second, "b": "free"}
    options = {"directions": directions, "max_conditions": max_conditions, "slopes": slopes}
    model = estimator(loss, rule_cost=0.1, **options).fit(X, y).model_
    for name in "ac":
        rows, count = sweep(model, X, name)
        assert all(follows(directions[name], curve) for curve in model.score(rows).reshape(-1, count))


@given(seeds, losses, st.sampled_from(["convex", "concave"]), st.sampled_from([1, 2]))
def test_a_bend_holds_over_the_training_values(seed, loss, direction, max_conditions):
    X, y, _ = problem(seed, loss)
    model = estimator(loss, directions={"a": direction}, max_conditions=max_conditions, rule_cost=0.1).fit(X, y).model_
    values = pl.DataFrame({"a": np.linspace(X["a"].min(), X["a"].max(), 50)})
    rows = X.head(20).drop("a").join(values, how="cross", maintain_order="left_right")
    assert all(follows(direction, curve) for curve in model.score(rows).reshape(-1, 50))


@pytest.mark.filterwarnings("ignore:Values far outside")
@pytest.mark.filterwarnings("ignore:The data runs against the direction")
@given(seeds, st.sampled_from(["increasing", "decreasing"]), st.sampled_from([1, 2]), st.booleans())
def test_with_several_classes_a_direction_holds_for_the_chance_of_pos_label(seed, direction, max_conditions, slopes):
    X, signal, rng = random_table(seed)
    y = np.digitize(signal + rng.normal(size=len(signal)), [-0.7, 0.7])
    model = (
        ICPRuleClassifier(
            directions={"a": direction}, pos_label=1, max_conditions=max_conditions, max_features=3, slopes=slopes
        )
        .fit(X, y)
        .model_
    )
    rows, count = sweep(model, X, "a")
    chances = model.predict_proba(rows)
    assert_allclose(chances.sum(axis=1), 1)
    assert len(model.features) <= 3
    assert all(follows(direction, curve) for curve in chances[:, 1].round(13).reshape(-1, count))


@given(seeds, losses)
def test_rules_table_and_file_score_alike_at_every_threshold(tmp_path, seed, loss):
    X, y, _ = problem(seed, loss)
    model = estimator(loss).fit(X, y).model_
    rows = X.head(30).to_dicts()
    rows += [
        rows[place % 30] | {name: value}
        for name in "abc"
        for place, value in enumerate([*around(cuts_of(model, name)), None])
    ]
    frame = pl.DataFrame(rows, schema=X.schema)
    scores = model.score(frame, on_unseen="ignore")
    model.save(tmp_path / "model.json")
    assert_array_equal(icpath.load(tmp_path / "model.json").score(frame, on_unseen="ignore"), scores)
    assert_array_equal([score_by_table(model, row, SPECIAL) for row in rows], scores)
    by_hand = [
        [
            all(condition_holds(each, row[each.feature], SPECIAL.get(each.feature, ())) for each in rule.conditions)
            for rule in model.rules
        ]
        for row in rows
    ]
    assert_array_equal(model.rule_matrix(frame, on_unseen="ignore"), by_hand)
    fired = model.fired(frame, on_unseen="ignore")  # which ends with any neutral lines
    assert [[rule in own for rule in model.rules] for own in fired] == by_hand
    assert_array_equal([model.intercept + sum(rule.coef for rule in own) for own in fired], scores)


@given(seeds, losses)
def test_with_slopes_terms_table_and_file_score_alike(tmp_path, seed, loss):
    X, y, _ = problem(seed, loss)
    estimator(loss, slopes=True).fit(X, y).model_.save(tmp_path / "model.json")
    model, rows = icpath.load(tmp_path / "model.json"), X.head(60)
    scores = model.score(rows)
    assert_allclose(model.intercept + model.term_matrix(rows) @ [term.coef for term in model.terms], scores, atol=1e-9)
    assert_allclose([score_by_table(model, row, SPECIAL) for row in rows.to_dicts()], scores, atol=1e-9)


@given(seeds)
def test_each_threshold_has_training_values_on_both_sides(seed):
    X, y, _ = problem(seed, "squared_error")
    model = estimator("squared_error", max_conditions=2).fit(X, y).model_
    for name in "abc":
        for cut in cuts_of(model, name):
            assert X[name].min() <= cut < X[name].max()


@given(seeds, st.sampled_from(SMOOTH), st.sampled_from([1, 2]), st.booleans())
def test_integer_weights_are_copies_at_any_thread_count(seed, loss, max_conditions, slopes):
    X, y, weight = problem(seed, loss)
    copies = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(y)), weight))
    weighted = estimator(loss, max_conditions=max_conditions, slopes=slopes, n_jobs=1).fit(X, y, weight).model_
    repeated = estimator(loss, max_conditions=max_conditions, slopes=slopes, n_jobs=2).fit(X[copies], y[copies]).model_
    assert [term.text for term in weighted.terms] == [term.text for term in repeated.terms]
    assert_allclose(weighted.score(X[copies]), repeated.score(X[copies]), atol=1e-6)


@given(seeds, st.sampled_from(["log_loss", "squared_error"]))
def test_pair_rules_hold_no_redundant_condition(seed, loss):
    X, y, _ = problem(seed, loss)
    rows = X.to_dicts()
    for rule in estimator(loss, max_conditions=2).fit(X, y).model_.rules:
        if len(rule.conditions) == 2:
            first, second = (
                np.array([condition_holds(each, row[each.feature], SPECIAL.get(each.feature, ())) for row in rows])
                for each in rule.conditions
            )
            assert (first & ~second).any() and (second & ~first).any() and (first & second).any()


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ({"max_l1": 1.5}, lambda coef, _: np.abs(coef).sum() <= 1.5 + 1e-9),
        ({"max_l2": 0.6}, lambda coef, _: np.linalg.norm(coef) <= 0.6 + 1e-9),
        ({"constraints": [Bounds(-0.2, 0.3)]}, lambda coef, _: coef.min() >= -0.2 and coef.max() <= 0.3),
        (
            {"constraints": [OrderByStrength()]},
            lambda coef, strength: (np.diff(np.abs(coef)[np.argsort(strength)]) >= -1e-9).all(),
        ),
    ],
)
@given(seed=seeds, loss=st.sampled_from(["log_loss", "squared_error", "hinge"]), slopes=st.booleans())
def test_limits_on_coefficients_hold(options, holds, seed, loss, slopes):
    X, y, _ = problem(seed, loss)
    model = estimator(loss, max_rules=5, slopes=slopes, **options).fit(X, y).model_
    columns = model.term_matrix(X).T
    columns[[term in model.rules for term in model.terms]] = model.rule_matrix(X).T  # as stated, on neutral lines too
    strength = [abs(np.corrcoef(column, y)[0, 1]) for column in columns]
    assert not model.terms or holds(np.array([term.coef for term in model.terms]), strength)
