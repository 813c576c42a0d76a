"""Simulations with a known truth, and with nothing to find."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from icpath import ConstraintError, ICPRuleClassifier, ICPRuleRegressor

NOISE = {
    "binary": ("log_loss", lambda rng, n: rng.random(n) < 0.1),
    "poisson": ("poisson", lambda rng, n: rng.poisson(0.3, n)),
    "over-dispersed": ("poisson", lambda rng, n: rng.poisson(rng.gamma(0.1, 20, n))),
    "gamma": ("gamma", lambda rng, n: rng.gamma(0.7, 100, n)),
    "heavy-tailed costs": ("gamma", lambda rng, n: rng.lognormal(0, 2, n)),
    "heavy-tailed errors": ("squared_error", lambda rng, n: rng.lognormal(0, 2, n)),
    "median": ("absolute_error", lambda rng, n: rng.standard_cauchy(n)),
}


def fit(loss, X, y, weight=None, **options):
    return (ICPRuleClassifier if loss == "log_loss" else ICPRuleRegressor)(loss=loss, **options).fit(X, y, weight)


@pytest.mark.parametrize("shape", [(400, 60), (3000, 10)])
@pytest.mark.parametrize("kind", NOISE)
def test_pure_noise_seldom_gets_a_rule(kind, shape):
    loss, draw = NOISE[kind]
    rngs = map(np.random.default_rng, range(80))
    assert np.mean([fit(loss, rng.normal(size=shape), draw(rng, shape[0])).n_rules_ > 0 for rng in rngs]) <= 0.15


@pytest.mark.parametrize("options", [{"weight_kind": "sampling"}, {"class_weight": "balanced"}])
def test_weights_that_are_not_copies_make_no_evidence(options):
    found = []
    for rng in map(np.random.default_rng, range(60)):
        X, y = rng.normal(size=(1500, 8)), rng.random(1500) < 0.1
        found.append(
            fit("log_loss", X, y, np.where(y, 1, 10) if "weight_kind" in options else None, **options).n_rules_
        )
    assert np.count_nonzero(found) <= 9


def test_an_empty_model_says_why_and_the_screen_can_be_lifted():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(20_000, 50)), rng.random(20_000) < 0.1
    fitted = fit("log_loss", X, y)
    assert "No feature passed the screen" in str(fitted.model_) and fitted.predict_proba(X[:1])[0, 1] == pytest.approx(
        y.mean()
    )
    assert set(fitted.screening_["result"]) == {"left out, with no more effect than chance explains"}
    assert fit("log_loss", X, y, false_discovery=None).n_rules_ == 20


def beside_noise(real, noise, seed, effect=0.25, rows=1500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, real + noise))
    return fit("log_loss", X, effect * X[:, :real].sum(axis=1) + rng.logistic(size=rows) > 1, max_rules=None)


def test_the_screen_admits_all_that_benjamini_and_hochberg_do():
    for seed in range(10):
        table = beside_noise(5, 30, seed).screening_
        is_found = stats.false_discovery_control(table["p_value"]) <= 0.1
        assert is_found.any() and not table.filter(is_found)["result"].str.contains("chance").any()


def test_the_screen_asks_less_of_a_feature_where_most_are_real():
    def admitted_of_the_doubtful(real, noise):
        table = pl.concat(beside_noise(real, noise, seed, effect=0.15).screening_ for seed in range(20))
        doubtful = table.filter(pl.col("p_value").is_between(0.15, 0.4))
        assert doubtful.height >= 20
        return 1 - doubtful["result"].str.contains("chance").mean()

    assert admitted_of_the_doubtful(12, 0) > 0.8 and admitted_of_the_doubtful(3, 40) < 0.05


@pytest.mark.parametrize(("real", "effect"), [(2, 0.8), (5, 0.5), (10, 0.3)])
def test_beside_fifty_noise_columns_at_most_a_tenth_of_the_rules_are_on_them(real, effect):
    rules = [rule for seed in range(20) for rule in beside_noise(real, 50, seed, effect).model_.rules]
    assert np.mean([int(rule.features[0][1:]) >= real for rule in rules]) <= 0.1


def planted(kind, rng, rows=5000):
    X = rng.random((rows, 12))
    a, b = X[:, 0], X[:, 1]
    if kind == "suppressor":  # x0 tells nothing by itself, but it is the noise in x1
        signal, X[:, 0] = 1.5 * rng.normal(size=rows), rng.normal(size=rows)
        X[:, 1] = signal / 1.5 + X[:, 0]
    else:
        signal = {
            "spike": 3 * (abs(a - 0.48) < 0.01),
            "tail": 3 * (a > 0.99),
            "interaction": 1.2 * ((a > 0.5) ^ (b > 0.5)),
        }[kind]
    return X, signal - 2 + rng.logistic(size=rows) > 0


@pytest.mark.parametrize("kind", ["spike", "tail", "interaction", "suppressor"])
def test_what_the_screen_cannot_see_gets_in_by_the_second_way(kind):
    options = {"max_conditions": 2 if kind == "interaction" else 1, "max_rules": 8}
    fits = (fit("log_loss", *planted(kind, np.random.default_rng(seed)), **options) for seed in range(100))
    assert sum("x0" in each.model_.features for each in fits) >= 95


@pytest.mark.parametrize("loss", ["log_loss", "poisson", "squared_error"])
def test_one_true_step_seldom_gets_a_further_cut(loss):
    counts = []
    for rng in map(np.random.default_rng, range(40)):
        x = rng.random((4000, 1))
        signal = 1.2 * (x[:, 0] > 0.37) - 1
        y = {"log_loss": signal + rng.logistic(size=4000) > 0, "poisson": rng.poisson(np.exp(signal))}
        counts.append(fit(loss, x, y.get(loss, signal + rng.normal(size=4000))).n_rules_)
    assert min(counts) == 1 and np.mean(np.array(counts) > 1) <= 0.15


@pytest.mark.parametrize("options", [{}, {"max_rules": 2}, {"max_features": 2}])
def test_an_included_feature_has_a_line(options):
    for rng in map(np.random.default_rng, range(10)):
        X = rng.normal(size=(1000, 6))
        model = fit("log_loss", X, X[:, :3].sum(axis=1) + rng.logistic(size=1000) > 0, include=["x5"], **options).model_
        assert "x5" in model.features and len(model.rules) <= options.get("max_rules", 20)
        assert len(model.features) <= options.get("max_features", 6)


def test_an_included_feature_that_cannot_have_a_line_is_an_error():
    x = np.repeat([0.0, 1.0], 200)
    y = 0.5 * x + np.tile([-1, 1], 200)
    with pytest.raises(ConstraintError, match="include asks for a line on 'x'"):
        fit("squared_error", {"x": x}, y, include=["x"], directions="decreasing")
    with pytest.raises(ConstraintError, match="include, with 1 feature, and max_rules=0"):
        fit("squared_error", {"x": x}, y, include=["x"], max_rules=0)
