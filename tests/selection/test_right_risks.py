"""Risks against a known truth: calibration, shrinkage, dependent rows, and knots. benchmarks/truth.py has more."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy

import icpath
from icpath import ICPRuleClassifier, ICPRuleRegressor, ICPRuleSurvival

FLAG_SHARES, FLAG_EFFECTS = [0.3, 0.15, 0.1, 0.4, 0.08, 0.2], np.array([0.9, 1.1, 1.2, 0.6, 1.4, 0.7])


def patients(rng, rows):
    X = (rng.random((rows, 6)) < FLAG_SHARES).astype(float)
    risks = expit(X @ FLAG_EFFECTS - 2.6)
    return X, rng.random(rows) < risks, risks


def test_a_score_on_flags_gives_the_true_risks():
    X_fresh, _, truth = patients(np.random.default_rng(1000), 5000)
    risks, losses = [], []
    for rng in map(np.random.default_rng, range(100)):
        fitted = ICPRuleClassifier().fit(*patients(rng, 600)[:2])
        risks.append(fitted.predict_proba([[0.0] * 6, [1, 1, 1, 0, 1, 0]])[:, 1])
        given_risk = fitted.predict_proba(X_fresh)[:, 1]
        losses.append(np.mean(xlogy(truth, truth / given_risk) + xlogy(1 - truth, (1 - truth) / (1 - given_risk))))
    none, four = np.median(risks, axis=0)
    assert none == pytest.approx(0.069, abs=0.015) and four == pytest.approx(0.88, abs=0.05)
    assert np.mean(losses) < 0.008  # an unshrunk fit of the true form is about 0.006 above the truth


@pytest.mark.parametrize(("count", "seeds"), [(300, 60), (600, 60), (30_000, 15)])
def test_a_bedside_score_on_flags_has_intervals_that_hold_the_truth(count, seeds):
    X_fresh, _, truth = patients(np.random.default_rng(1000), 3000)
    held = []
    for rng in map(np.random.default_rng, range(seeds)):
        X, y, _ = patients(rng, count)
        card = icpath.bedside_score(ICPRuleClassifier().fit(X, y).model_, X, y)
        rows = pl.DataFrame({"total": card.points(X_fresh), "truth": truth}).join(card.risk_table(), on="total")
        held.append(rows.select(pl.col("truth").mean().over("total").is_between("low", "high").mean()).item())
    assert 0.88 <= np.mean(held) < 1


def world(kind, rng, rows):
    x = rng.normal(size=(rows, 4))
    if kind == "flags":
        x = (x > 0.7).astype(float)
        return {f"x{at}": x[:, at] for at in range(4)}, x @ [1.5, 1.1, 0.9, 0.6] - 1
    if kind == "levels":
        codes = rng.integers(0, 6, (3, rows))
        return {f"x{at}": own.astype(str) for at, own in enumerate(codes)}, 0.7 * np.sin(2.4 * codes).sum(axis=0)
    columns = {f"x{at}": x[:, at] for at in range(4)}
    return columns, x @ [0.7, 0.5, 0.3, 0] if kind == "smooth" else (x > [0.3, -0.5, 1, 0]) @ [1.2, -1, 1, 0]


def fitted_scores(loss, X, scores, rng):
    if loss == "log_loss":
        return ICPRuleClassifier().fit(X, rng.random(len(scores)) < expit(scores)).model_
    if loss == "cox":
        times, ends = rng.exponential(np.exp(-scores)), rng.exponential(1, len(scores))
        return ICPRuleSurvival().fit(X, (np.minimum(times, ends), times <= ends)).model_
    y = rng.poisson(np.exp(scores)) if loss == "poisson" else rng.gamma(1, np.exp(scores))
    return ICPRuleRegressor(loss=loss).fit(X, y).model_


@pytest.mark.filterwarnings("ignore:Values far outside")
@pytest.mark.parametrize("kind", ["flags", "levels", "smooth", "steps"])
@pytest.mark.parametrize(
    ("loss", "strength"), [("log_loss", 0.7), ("log_loss", 2), ("poisson", 0.4), ("gamma", 0.5), ("cox", 1)]
)
def test_the_calibration_slope_is_near_one(kind, loss, strength):
    """The slope is that of a regression of fresh rows' true means on their scores."""
    X_fresh, truth = world(kind, np.random.default_rng(1000), 2000)
    family = sm.families.Binomial() if loss == "log_loss" else sm.families.Poisson()
    slopes = []
    for rng in map(np.random.default_rng, range(25)):
        X, scores = world(kind, rng, 700)
        found = fitted_scores(loss, X, strength * scores, rng).score(X_fresh)
        slopes.append(sm.GLM(family.link.inverse(strength * truth), sm.add_constant(found), family).fit().params[-1])
    assert 0.85 <= np.median(slopes) <= 1.15


def test_a_refit_keeps_the_ridges_that_the_fit_estimated():
    X, y, _ = patients(np.random.default_rng(0), 600)
    model = ICPRuleClassifier().fit(X, y).model_
    assert_allclose(icpath.refit(model, X, y).score(X), model.score(X), atol=1e-4)


def people(rng, effect=0.0, count=200, each=4):
    """Ten columns and an outcome that never change within a person."""
    X = rng.normal(size=(count, 10))
    frame = pl.DataFrame(X).with_columns(id=np.arange(count), y=effect * X[:, 0] + rng.logistic(size=count) > 0)
    return frame[np.repeat(np.arange(count), each)]


def test_repeated_rows_of_noise_seldom_get_a_rule():
    frames = [people(np.random.default_rng(seed)) for seed in range(100)]
    assert np.mean([ICPRuleClassifier().fit(frame, "y").n_rules_ > 0 for frame in frames]) <= 0.15
    assert ICPRuleClassifier(groups=None).fit(frames[0].drop("id"), "y").n_rules_ > 10


@pytest.mark.parametrize("options", [{}, {"slopes": True}, {"max_conditions": 2}])
def test_repeated_rows_are_shrunk_about_as_the_people_themselves_are(options):
    ratios, sizes = [], []
    for seed in range(15):
        once, repeated = (people(np.random.default_rng(seed), effect=1, each=each) for each in (1, 6))
        models = [ICPRuleClassifier(**options).fit(each, "y").model_ for each in (once.drop("id"), repeated)]
        ratios.append(models[1].score(once).std() / models[0].score(once).std())
        sizes.append([len(model.terms) for model in models])
    assert np.median(ratios) == pytest.approx(1, abs=0.1)
    assert np.mean(sizes, axis=0)[1] <= 1.3 * np.mean(sizes, axis=0)[0]


def test_a_column_that_changes_within_a_person_keeps_its_evidence():
    found = []
    for rng in map(np.random.default_rng, range(20)):
        person = np.repeat(np.arange(150), 8)
        X = {"customer_id": person, "dose": rng.normal(size=1200), "height": rng.normal(size=150)[person]}
        y = 0.15 * X["dose"] + rng.normal(size=150)[person] + rng.normal(size=1200) / 2
        found.append(ICPRuleRegressor().fit(X, y).model_.features)
    assert sum("dose" in each for each in found) >= 17 and sum("height" in each for each in found) <= 14


def test_the_postcodes_of_repeated_people_are_no_evidence():
    found = []
    for rng in map(np.random.default_rng, range(30)):
        person = np.repeat(np.arange(1500), 4)
        X = {"customer_id": person, "postcode": np.char.add("P", rng.integers(0, 300, 1500).astype(str))[person]}
        found.append(ICPRuleClassifier().fit(X, (rng.random(1500) < 0.3)[person]).n_rules_ > 0)
    assert np.mean(found) <= 0.15


@pytest.mark.parametrize("seed", range(10))
def test_a_ramp_ends_within_the_data_and_on_enough_rows(seed):
    rng = np.random.default_rng(seed)
    age = np.minimum(18 + rng.exponential(3.5, 4000).astype(int), 47)
    age[0] = 48
    claims = rng.poisson(0.2 * np.exp(-0.1 * (age - 18)))
    model = ICPRuleRegressor(loss="poisson", slopes=True).fit({"age": age}, claims).model_
    knots = [knot for term in model.terms for span in getattr(term, "spans", ()) for knot in (span.start, span.end)]
    assert knots and all(min((age <= knot).sum(), (age >= knot).sum()) >= 0.3 * np.sqrt(4000) for knot in knots)
    assert model.table().filter(pl.col("line") != "age is missing")["share"].min() > 0


@given(st.integers(0, 10**6), st.sampled_from([1, 2]), st.booleans())
def test_the_order_of_the_columns_changes_nothing(seed, max_conditions, slopes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1200, 6)).round(1)
    y = X[:, 0] * (X[:, 1] > 0) + X[:, 2] * X[:, 3] / 2 + X[:, 2] + X[:, 4] / 3 + rng.normal(size=1200)
    frame = pl.DataFrame(X).with_columns(copy=X[:, 2], kind=rng.choice(list("abc"), 1200))
    estimator = ICPRuleRegressor(max_conditions=max_conditions, slopes=slopes)
    model = estimator.fit(frame, y).model_
    turned = estimator.fit(frame[:, ::-1], y).model_
    assert turned.features == model.features[::-1]
    assert_allclose(turned.score(frame), model.score(frame), atol=1e-9)
    assert_allclose(estimator.fit(X, y).predict(X), estimator.fit(X[:, ::-1], y).predict(X[:, ::-1]), atol=1e-6)


def test_noise_whose_size_is_fixed_by_the_group_seldom_gets_a_rule():
    def has_rule(rng):
        group = np.repeat(np.arange(60), 30)
        x = rng.uniform(size=60)[group] * rng.choice([-1, 1], len(group))
        frame = pl.DataFrame({"g": group, "x": x, "y": rng.normal(size=60)[group] + rng.normal(size=len(group))})
        return ICPRuleRegressor(groups="g").fit(frame, "y").n_rules_ > 0

    assert np.mean([has_rule(np.random.default_rng(seed)) for seed in range(60)]) <= 0.15


def test_a_useless_column_of_many_levels_seldom_gets_a_price():
    def is_used(rng):
        X = pl.DataFrame({"real": rng.normal(size=1500), "zone": rng.integers(0, 50, 1500)})
        y = rng.gamma(2, np.exp(0.3 * X["real"].to_numpy()))
        return "zone" in ICPRuleRegressor(loss="gamma", categorical_features=["zone"]).fit(X, y).model_.features

    assert np.mean([is_used(np.random.default_rng(seed)) for seed in range(60)]) <= 0.25


@pytest.mark.parametrize("loss", ["log_loss", "poisson"])
def test_the_smaller_models_have_the_right_level(loss):
    rng = np.random.default_rng(0)
    X = (rng.random((6000, 5)) < 0.2) * 1.0
    scores = X @ [2.8, 1.2, 0.8, 0.6, 0.5] - 2.8
    if loss == "poisson":
        y = rng.poisson(np.exp(scores))
        means = [model.predict(X).mean() for model in ICPRuleRegressor(loss=loss).fit(X, y).path_]
    else:
        y = rng.random(6000) < expit(scores)
        means = [model.predict_proba(X)[:, 1].mean() for model in ICPRuleClassifier().fit(X, y).path_]
    assert_allclose(means, y.mean(), rtol=0.02)
