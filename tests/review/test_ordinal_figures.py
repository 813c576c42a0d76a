"""The figures of an ordinal model's audit, against their definitions and statsmodels."""

import functools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from scipy.stats import chi2, somersd
from sklearn.metrics import log_loss
from statsmodels.discrete.discrete_model import Logit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from survival_samples import STAGES, audited, graded, patients

WEIGHTS = {
    "copies": np.random.default_rng(0).integers(1, 4, 500),
    "sampling": np.random.default_rng(0).uniform(0.3, 3, 500),
}
ROWS = patients(500, 1).fill_null(1).with_columns(**WEIGHTS)
unweighted = pytest.mark.parametrize("weight", [None, "copies"])


@functools.cache
def case(weight):
    """A model whose lines are its terms, its audit, and the rows with any copies, and their classes from 0."""
    model = graded(patients().fill_null(1), max_rules=3, weight_kind=weight or "auto").model_
    rows = ROWS[np.repeat(np.arange(500), ROWS["copies"])] if weight == "copies" else ROWS
    return model, audited(model, ROWS, weight), rows, rows["stage"].to_physical().to_numpy().astype(int)


@unweighted
def test_the_metrics_are_those_of_scipy_and_scikit_learn(weight):
    model, audit, rows, stages = case(weight)
    chances, concordance = model.predict_proba(rows), (somersd(stages, model.score(rows)).statistic + 1) / 2
    assert_allclose(
        audit.quality["value"], [concordance, log_loss(stages, chances), np.mean(chances.argmax(axis=1) == stages)]
    )
    shares = np.bincount(stages) / len(stages)
    assert_allclose(audit.quality["baseline"], [0.5, -shares @ np.log(shares), shares.max()], atol=1e-7)


@unweighted
def test_odds_ratios_have_the_intervals_of_statsmodels(weight):
    model, audit, rows, stages = case(weight)
    best = OrderedModel(stages, model.term_matrix(rows), distr="logit").fit(method="newton", disp=False)
    assert_allclose(
        audit.effects["refitted", "low", "high"], np.exp(np.c_[best.params, best.conf_int()][:3]), rtol=1e-4
    )


def test_with_sampling_weights_the_errors_are_a_sandwich():
    model, audit, rows, stages = case("sampling")

    class Weighted(OrderedModel):
        def loglikeobs(self, params):
            return WEIGHTS["sampling"] * super().loglikeobs(params)

    problem = Weighted(stages, model.term_matrix(rows), distr="logit")
    best = problem.fit(method="newton", disp=False).params
    errors = np.linalg.norm(problem.score_obs(best) @ np.linalg.inv(problem.hessian(best)), axis=0)
    assert_allclose(audit.effects["refitted", "high"], np.exp(np.c_[best, best + 1.959964 * errors][:3]), rtol=1e-4)


@unweighted
def test_each_threshold_is_judged_as_two_classes(weight):
    model, audit, rows, stages = case(weight)
    ones = np.ones(rows.height)
    for place, name in enumerate(STAGES[1:], 1):
        reached, scores = stages >= place, logit(model.predict_proba(rows)[:, place:].sum(axis=1))
        level, slope, lines = (
            Logit(reached, np.column_stack([ones, *further]), offset=offset).fit(disp=False)
            for further, offset in (([], scores), ([scores], None), ([model.term_matrix(rows)], None))
        )
        found = audit.calibration.filter(at_least=name)["value", "low", "high"]
        assert_allclose(found, [np.c_[each.params, each.conf_int()][-1] for each in (level, slope)], atol=1e-5)
        found = audit.proportions.filter(where=f"for at least {name}")["effect", "low", "high"]
        assert_allclose(found, np.exp(np.c_[lines.params, lines.conf_int()][1:]), rtol=1e-5)
        bands = audit.bands.filter(at_least=name)
        assert (bands["share"] * bands["observed"]).sum() == pytest.approx(reached.mean())


def test_the_test_of_proportional_odds_is_near_brants_own():
    """His starts from a whole fit at each threshold, and ours from one step towards it."""
    model, rows = case(None)[0], patients(3000, 2).fill_null(1)
    matrix, stages = np.c_[np.ones(3000), model.term_matrix(rows)], rows["stage"].to_physical().to_numpy()
    fits = [Logit(stages >= place, matrix).fit(disp=False) for place in (1, 2, 3)]
    covariance = np.zeros((3, 3, 4))
    for i, j in zip(*np.triu_indices(3), strict=True):
        middle = matrix.T * (fits[j].predict() * (1 - fits[i].predict())) @ matrix
        covariance[i, j] = covariance[j, i] = np.diag(fits[i].cov_params() @ middle @ fits[j].cov_params())
    steps = np.diff(np.eye(3), axis=0)
    gaps = steps @ [each.params for each in fits]
    expected = [gaps[:, at] @ np.linalg.solve(steps @ covariance[..., at] @ steps.T, gaps[:, at]) for at in (1, 2, 3)]
    assert_allclose(chi2.isf(audited(model, rows).proportions["p_value"].gather_every(3), 2), expected, rtol=0.1)


def test_mean_ranks_count_from_one_as_in_the_models_table():
    model, audit, rows, stages = case(None)
    expected = [[1 + stages[holds == side].mean() for side in (1, 0)] for holds in model.term_matrix(rows).T]
    assert_allclose(audit.rules.select(pl.col("rate", "rate_elsewhere")), expected)
