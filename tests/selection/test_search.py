"""What the search finds."""

import itertools
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import OPTIONS, draw_target, optimum, row_losses
from reading import cuts_of
from samples import FEATURES, applicants, random_table

import icpath
from icpath import ICP, DataWarning, ICPRuleClassifier, ICPRuleRegressor, InputError, MaxGroups


def test_planted_rules_are_found_among_many_features():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 80), dtype=np.float32)
    planted = {3: 0.2, 17: 0.5, 40: 0.7, 79: 0.9}
    y = sum(1.5 * (X[:, place] > cut) for place, cut in planted.items()) + rng.logistic(size=len(X)) > 2.5
    rules = ICPRuleClassifier(max_rules=4).fit(X, y).model_.rules
    assert {int(rule.features[0][1:]): round(rule.conditions[0].threshold, 2) for rule in rules} == planted
    assert_allclose([abs(rule.coef) for rule in rules], 1.5, atol=0.15)


@pytest.mark.parametrize("loss", OPTIONS)
def test_coefficients_are_the_optimum_for_their_rules(loss):
    X, signal, rng = random_table(4)
    X = X.fill_nan(None).fill_null(strategy="min")  # a few missing values would get a neutral line, which is no rule
    y, weight, offset = (
        draw_target(loss, signal, rng),
        rng.uniform(0.5, 2, len(signal)),
        rng.normal(size=len(signal)) / 5,
    )
    kind = ICPRuleClassifier if loss in ("log_loss", "hinge") else ICPRuleRegressor
    X = X.with_columns(shift=offset)
    model = kind(loss=loss, max_rules=6, ridge=2.0, offset="shift", **OPTIONS[loss]).fit(X, y, weight).model_
    coef = np.array([rule.coef for rule in model.rules])
    best = optimum(
        loss,
        model.rule_matrix(X) * 1.0,
        y,
        weight,
        offset,
        np.ones(len(coef)),
        lambda c: [np.diag(np.sign(coef)) @ c >= 0],
        2.0,
    )
    assert (weight @ row_losses(loss, y, model.score(X)) + coef @ coef) / weight.sum() == pytest.approx(
        best, rel=1e-3 if loss in ("hinge", "quantile", "absolute_error") else 1e-6
    )


def test_one_rule_is_the_best_of_all_stumps():
    rng = np.random.default_rng(1)
    X, y = rng.integers(0, 30, (200, 5)), rng.normal(size=200)
    model = ICPRuleRegressor(max_rules=1, ridge=0, rule_cost=0, min_support=1, false_discovery=None).fit(X, y).model_
    sides = (X[:, place] <= cut for place in range(5) for cut in range(29))
    assert np.var(y - model.score(X)) * 200 == pytest.approx(
        min(np.var(y[low]) * low.sum() + np.var(y[~low]) * (~low).sum() for low in sides)
    )


def test_max_features_takes_the_best_set_and_not_the_first_met():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 4000))
    y = a + b + rng.normal(size=4000) * 0.05
    X = pl.DataFrame({"blurred_sum": a + b + rng.normal(size=4000) * 0.25, "a": a, "b": b})
    assert ICPRuleRegressor(max_rules=1).fit(X, y).model_.features == ("blurred_sum",)
    fitted = ICPRuleRegressor(max_features=2).fit(X, y)
    assert fitted.model_.features == ("a", "b") and "max_features" in fitted.solution_.binding
    grouped = ICPRuleRegressor(constraints=[MaxGroups(1, {"a": "parts", "b": "parts"})]).fit(X, y)
    assert grouped.model_.features == ("a", "b")


def test_a_pair_rule_finds_an_interaction():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"a": rng.integers(0, 10, 3000), "b": rng.choice(list("pqr"), 3000)})
    y = 5.0 * ((X["a"] > 6) & (X["b"] == "q")).to_numpy() + rng.normal(size=3000)
    rules = ICPRuleRegressor(max_conditions=2, max_rules=3).fit(X, y).model_.rules
    strongest = max(rules, key=lambda rule: rule.coef)
    assert strongest.text == "a > 6 and b in {q}" and strongest.coef == pytest.approx(5, abs=0.3)


def test_larger_models_on_the_path_fit_better():
    frame = applicants()
    fitted = ICPRuleRegressor().fit(frame.select(FEATURES), frame["amount"])
    errors = [np.mean((model.predict(frame) - frame["amount"].to_numpy()) ** 2) for model in fitted.path_]
    assert len(errors) == fitted.n_rules_ + 1 and fitted.path_[-1] is fitted.model_
    assert all(after <= before * 1.001 for before, after in itertools.pairwise(errors))


def test_auto_takes_the_smallest_size_that_is_about_as_good_as_the_best():
    frame = applicants()
    fitted = ICPRuleClassifier(max_rules="auto").fit(frame.select(FEATURES), frame["status"])
    gaps = fitted.cv_losses_.T - fitted.cv_losses_[:, fitted.cv_losses_.mean(axis=0).argmin()]
    size = np.flatnonzero(gaps.mean(axis=1) <= gaps.std(axis=1, ddof=1) / 5**0.5 / 4)[0]
    assert (
        size > 5
        and fitted.model_.rules
        == ICPRuleClassifier(max_rules=size).fit(frame.select(FEATURES), frame["status"]).model_.rules
    )


@pytest.mark.filterwarnings("ignore:On held-out rows no model")
def test_pure_noise_usually_gives_no_rule_and_the_empty_model_works(tmp_path):
    models = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(500, 6)), rng.random(500) < 0.3
        models.append(ICPRuleClassifier(max_rules="auto").fit(X, y).model_)
    empty = [model for model in models if not model.rules]
    assert len(empty) >= 8
    empty[-1].save(tmp_path / "empty.json")
    assert "every row gets the same score" in str(empty[-1])
    assert_allclose(icpath.load(tmp_path / "empty.json").predict_proba(X)[:, 1], 0.3, atol=0.06)


def test_a_tariff_has_rates_per_unit_of_exposure():
    rng = np.random.default_rng(0)
    young = rng.random(20_000) < 0.3
    years = np.where(young, 0.1, 1.0)  # the young have fewer claims, but more for each year
    X = pl.DataFrame({"young": young, "years": years, "log_years": np.log(years)})
    y = rng.poisson(years * np.where(young, 0.6, 0.2))
    model = ICPRuleRegressor(loss="poisson", exposure="years").fit(X.drop("log_years"), y).model_
    assert_allclose(model.predict({"young": [True, False], "years": [1, 2]}), [0.6, 0.4], rtol=0.1)
    assert "multiplier" in str(model) and model.table()["multiplier"].max() == pytest.approx(3, rel=0.1)
    by_offset = ICPRuleRegressor(loss="poisson", offset="log_years", ridge=0).fit(X.drop("years"), y)
    by_exposure = ICPRuleRegressor(loss="poisson", exposure="years", ridge=0).fit(X.drop("log_years"), y)
    assert_allclose(by_offset.model_.score(X), by_exposure.model_.score(X), rtol=1e-6)


def test_class_weight_is_a_sampling_weight_by_class():
    X, signal, rng = random_table(0)
    y = signal + rng.logistic(size=len(signal)) > 1.5
    by_class = ICPRuleClassifier(class_weight={True: 3}).fit(X, y)
    assert_allclose(
        by_class.predict_proba(X), ICPRuleClassifier(weight_kind="sampling").fit(X, y, 1 + 2 * y).predict_proba(X)
    )
    balanced = ICPRuleClassifier(class_weight="balanced", max_rules=0).fit(X, y)
    assert_allclose(balanced.predict_proba(X), 0.5)


def test_the_articles_recipe_fits():
    frame = applicants()
    recipe = ICPRuleClassifier(
        loss="hinge", candidates="boosting", max_rules=None, solver=ICP(order="swap", max_step=0.5)
    )
    default = ICPRuleClassifier().fit(frame.select(FEATURES), frame["status"])
    assert (
        recipe.fit(frame.select(FEATURES), frame["status"]).score(frame.select(FEATURES), frame["status"])
        > default.score(frame.select(FEATURES), frame["status"]) - 0.05
    )
    assert not hasattr(recipe, "predict_proba")


def test_own_cut_points_are_the_only_thresholds():
    frame = applicants()
    model = (
        ICPRuleRegressor(candidates={"age": [25, 30.25], "opened": ["2021-09-01"]})
        .fit(frame.select(FEATURES), frame["amount"])
        .model_
    )
    assert cuts_of(model, "age") == [25, 30.25]
    assert "opened > 2021-09-01" in str(model)


def test_thousands_of_levels_neither_overfit_nor_fill_the_page():
    rng = np.random.default_rng(0)
    levels = np.r_[rng.integers(0, 3, 10_000), rng.integers(3, 3000, 10_000)]
    y = rng.random(20_000) < np.where(levels == 1, 0.6, 0.3)
    model = ICPRuleClassifier().fit({"shop": [f"s{level}" for level in levels]}, y).model_
    assert len(str(model)) < 900 and "(other)" in str(model)
    assert np.ptp(model.score({"shop": [f"s{level}" for level in set(levels[10_000:])]})) == 0


def _large_fit(n_jobs=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70_000, 12))
    return (
        ICPRuleClassifier(max_conditions=2, n_jobs=n_jobs)
        .fit(X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X)) > 0)
        .model_
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_model_is_identical_at_any_thread_count_in_threads_and_after_a_fork():
    expected = _large_fit(1)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(_large_fit, [2, 3, None])) == [expected] * 3
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(
            target=lambda: os._exit(_large_fit(2) != expected), daemon=True
        )
        child.start()
        child.join(60)
        assert child.exitcode == 0


def test_omp_num_threads_is_respected():
    code = "from icpath import _kernels; print(_kernels.thread_count())"
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "1"}).strip() == b"1"
    )


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.arange(300), None),
        ([f"{day % 28 + 1:02}/{day % 12 + 1:02}/2020" for day in range(300)], "'extra' holds dates as text"),
        (
            [str(value % 40) if value else "n.k." for value in range(300)],
            "'extra' is text that looks like numbers but for 'n.k.'",
        ),
        (np.r_[np.inf, np.arange(299) % 7], "infinite values in 'extra'"),
    ],
)
def test_suspicious_columns_are_named(column, message):
    X, signal, _ = random_table(0)
    name = "extra" if message else "customer_id"
    with pytest.warns(DataWarning, match=message or "'customer_id' looks like an identifier"):
        ICPRuleRegressor().fit(X.with_columns(pl.Series(name, column)), signal)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"y": [1] * 300}, "only one class"),
        ({}, {"y": [None, *[0, 1] * 149, 1]}, "missing .* in 1 of 300 rows"),
        ({}, {"sample_weight": [-1] + [1] * 299}, "negative in 1 of its rows"),
        ({"directions": {"aa": 1}}, {}, "'aa' is not known. Did you mean 'a'"),
        ({"directions": {"a": "rising"}}, {}, "direction 'rising' is not known"),
        ({"directions": {"d": "increasing"}}, {}, "levels have no order"),
        ({"pos_label": "yes"}, {}, "pos_label 'yes' is not known"),
        ({"max_conditions": 3}, {}, "must be 1 or 2"),
        ({"max_rules": -1}, {}, "max_rules must be a whole number"),
        ({"margin": 2}, {}, "margin applies only to loss='hinge'"),
        ({"special_values": {"a": ["x"]}}, {}, "special values must be numbers"),
        ({"directions": "increasing"}, {"y": np.arange(300) % 3}, "needs pos_label"),
        ({"constraints": [icpath.Bounds(1, 2)]}, {}, "cannot hold together"),
    ],
)
def test_bad_input_is_refused_by_name(options, arguments, message):
    X, signal, _ = random_table(0)
    with pytest.raises(InputError, match=message):
        ICPRuleClassifier(**options).fit(**{"X": X, "y": signal > 0} | arguments)


def test_boosting_opens_the_cut_beside_a_thin_level_and_the_objective_is_the_loss():
    rng = np.random.default_rng(0)
    level = np.array(["low"] * 2000 + ["rare"] * 6 + ["high"] * 1500)
    X = pl.DataFrame({"level": level, "x": rng.normal(size=len(level))})
    y = 3.0 * (level == "high") + (level == "rare") + 0.3 * X["x"].to_numpy() + rng.normal(size=len(level))
    fitted = ICPRuleRegressor(loss="absolute_error", candidates="boosting", ridge=0, rule_cost=0).fit(X, y)
    low, high = fitted.predict(pl.DataFrame({"level": ["low", "high"], "x": 0.0}))
    assert high - low == pytest.approx(3, abs=0.2)
    assert fitted.solution_.objective == pytest.approx(np.abs(y - fitted.predict(X)).mean(), rel=0.01)
