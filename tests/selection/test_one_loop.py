"""The rule search takes each move by the descent's own step, so the descent's rules hold for it."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from samples import random_table

from icpath import ICP, Bounds, ICPRuleClassifier, ICPRuleRegressor

seeds = st.integers(0, 2**32 - 1)


def problem(seed):
    X, signal, rng = random_table(seed, 600)
    noisy = signal + rng.logistic(size=600)
    return (ICPRuleClassifier, X, noisy > 0) if seed % 2 else (ICPRuleRegressor, X, noisy)


@given(seeds, st.sampled_from([1e9, 1.001]), st.sampled_from(["max_l1", "max_l2", "bounds", "max_features"]))
def test_a_limit_that_does_not_bind_changes_nothing(seed, slack, limit):
    estimator, X, y = problem(seed)
    free = estimator(max_rules=8).fit(X, y).model_
    sizes = np.abs([rule.coef for rule in free.rules])
    options = {
        "max_l1": {"max_l1": slack * sizes.sum()},
        "max_l2": {"max_l2": slack * np.linalg.norm(sizes)},
        "bounds": {"constraints": [Bounds(-slack * sizes.max(initial=0), slack * sizes.max(initial=0))]},
        "max_features": {"max_features": len(free.features)},
    }[limit]
    held = estimator(max_rules=8, **options).fit(X, y).model_
    assert [rule.text for rule in held.rules] == [rule.text for rule in free.rules]
    assert held.score(X) == pytest.approx(free.score(X), abs=1e-5)


@given(seeds, st.sampled_from([0.05, 0.3]), st.sampled_from([{}, {"max_l1": 3}, {"max_features": 2}]))
def test_no_step_passes_the_step_limit_and_the_callback_hears_of_each(seed, limit, options):
    estimator, X, y = problem(seed)
    heard = []
    path = estimator(max_rules=5, solver=ICP(max_step=limit, callback=heard.append), **options).fit(X, y).solution_.path
    assert [step.number for step in heard] == list(range(1, len(path)))
    for before, after in itertools.pairwise(path):
        assert np.abs(after.coef - before.coef).max(initial=0) <= limit * (1 + 1e-9)
        assert after.objective <= before.objective


@pytest.mark.parametrize("include", [None, ["x1"]])
def test_a_tiny_step_limit_reaches_the_same_rules(include):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = (X[:, 0] > 0) + rng.normal(size=2000)
    slow = ICPRuleRegressor(solver=ICP(max_step=0.01), include=include).fit(X, y)
    assert slow.predict(X) == pytest.approx(ICPRuleRegressor(include=include).fit(X, y).predict(X), abs=1e-5)
    assert (
        slow.solution_.converged
        and np.abs(np.diff([step.coef for step in slow.solution_.path], axis=0)).max() <= 0.01 + 1e-12
    )


def strong_and_useless():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    return X, X[:, :3] @ [3, 1, 0.5] + rng.logistic(size=2000) > 2


@pytest.mark.parametrize("limit", [{"max_l1": 1e6}, {"solver": ICP(max_step=0.3)}])
def test_the_smaller_models_are_those_of_a_fit_without_the_limit(limit):
    X, y = strong_and_useless()
    free, held = (ICPRuleClassifier(**options).fit(X, y).path_ for options in ({}, limit))
    assert len(free) > 5
    for expected, model in zip(free, held, strict=True):
        assert model.score(X) == pytest.approx(expected.score(X), abs=1e-5)


@pytest.mark.parametrize("limit", [{"max_l1": 1e6}, {"max_features": 4}, {"max_features": 2}])
def test_an_included_feature_keeps_its_line_under_a_limit(limit):
    X, y = strong_and_useless()
    X = np.c_[X, np.zeros(len(X))]  # so that a budget of four features is one
    options = {"include": ["x3"], "directions": "free", "rule_cost": 8} | limit
    assert "x3" in ICPRuleClassifier(**options).fit(X, y).model_.features


def test_a_step_limit_does_not_change_the_choice_of_features():
    X, y = strong_and_useless()
    fast, slow = (ICPRuleClassifier(max_features=2, solver=ICP(max_step=step)).fit(X, y) for step in (None, 0.2))
    assert slow.model_.features == ("x0", "x1")
    assert slow.decision_function(X) == pytest.approx(fast.decision_function(X), abs=1e-5)


@pytest.mark.parametrize("limit", [{}, {"max_l1": 4}, {"max_features": 2}])
@pytest.mark.parametrize("reason", ["max_iter", "time_limit", "callback"])
def test_a_search_that_is_cut_short_says_why_and_keeps_its_limits(limit, reason):
    stop = {"max_iter": 2, "time_limit": 1e-9, "callback": lambda step: step.number == 2}[reason]
    fitted = ICPRuleClassifier(solver=ICP(**{reason: stop}), **limit).fit(*strong_and_useless())
    assert fitted.solution_.stop_reason == reason
    assert fitted.solution_.n_iter == (0 if reason == "time_limit" else 2)
    assert sum(abs(rule.coef) for rule in fitted.model_.rules) <= limit.get("max_l1", np.inf)
    assert len(fitted.model_.features) <= limit.get("max_features", 4)
