"""Tariffs on public claims data, by five folds, and a simulated column of many levels.

Deviance explained is one minus the pooled held-out deviance over that of the training folds' constant
rate, so a figure below zero is worse than a constant. Each deviance is of rates, weighted by exposure.
"""

import warnings
from functools import partial

import further
import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressorCV
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error, mean_tweedie_deviance
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from suites import DataSet, load, print_table, run_parts

from icpath import DataWarning, ICPRuleClassifier, ICPRuleRegressor

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}  # of the variance; 1.5 is icpath's default for Tweedie
OURS = {"steps": {}, "slopes": {"slopes": True}}
INNER_FOLDS = KFold(5, shuffle=True, random_state=0)


def portfolios(given):
    if given.data:
        (australian,) = load(given.data, name="aus_auto_claims")
        X = australian.X
        yield further.Portfolio(australian.name, X.drop(columns="Exposure"), australian.y, X["Exposure"].to_numpy())
    else:
        print("There is no data folder, so only the portfolios that come inside packages are used.")
    yield from further.claims()


def deviance_explained(data, predictor, loss, seed):
    """`predictor(X, y, X_test)` gives the test rows' expected totals. X has a column "exposure"."""
    deviances = np.zeros(2)
    for X, y, X_test, y_test in data.folds(seed):
        exposure = X_test["exposure"].to_numpy()
        constant = np.full(len(y_test), y.sum() / X["exposure"].sum())
        deviances += [
            exposure.sum() * mean_tweedie_deviance(y_test / exposure, rate, sample_weight=exposure, power=POWERS[loss])
            for rate in (predictor(X, y, X_test) / exposure, constant)
        ]
    return float(1 - deviances[0] / deviances[1])


def by_icpath(X, y, X_test, **options):
    return ICPRuleRegressor(exposure="exposure", **options).fit(X, y).predict(X_test)


def our_figures(data, loss, seed):
    return {
        name: deviance_explained(data, partial(by_icpath, loss=loss, **options), loss, seed)
        for name, options in OURS.items()
    }


def spline_basis(X, knots):
    """Cubic B-splines for each numeric column, and a 0/1 column for each level of the others.

    A column with five values or fewer counts as levels. Knots are quantiles, of which ties leave fewer.
    """
    factors = X.columns.drop("exposure")
    smooth = [name for name in factors if X[name].dtype != "category" and X[name].nunique() > 5]
    places = {name: np.unique(X[name].quantile(np.linspace(0, 1, knots)))[:, None] for name in smooth}
    return make_column_transformer(
        *((SplineTransformer(knots=places[name]), [name]) for name in smooth),
        (OneHotEncoder(handle_unknown="ignore"), factors.drop(smooth)),
        sparse_threshold=0,
    ).fit(X)


def by_glum(X, y, X_test):
    """A Poisson GLM whose knots, and kind and size of penalty, are chosen within the training rows."""
    fits, exposure = [], X["exposure"].to_numpy(float)
    for knots in (3, 5, 8):
        basis = spline_basis(X, knots)
        glm = GeneralizedLinearRegressorCV(
            family="poisson", l1_ratio=[0, 0.5], alphas=np.geomspace(1, 1e-5, 16), cv=INNER_FOLDS
        ).fit(basis.transform(X), y / exposure, sample_weight=exposure)
        fits.append((glm.deviance_path_.mean(axis=0).min(), basis, glm))
    _, basis, glm = min(fits, key=lambda fit: fit[0])
    return glm.predict(basis.transform(X_test)) * X_test["exposure"].to_numpy()


def frequency(given):
    """Claim counts, beside a tuned GLM with splines."""
    rows = []
    for portfolio in portfolios(given):
        data = DataSet(portfolio.name, portfolio.X.assign(exposure=portfolio.exposure), portfolio.counts)
        peer = deviance_explained(data, by_glum, "poisson", given.seed)
        ours = our_figures(data, "poisson", given.seed)
        rows.append(
            {"set": data.name, "rows": f"{len(data.y):,}", "claims": f"{data.y.sum():,}", "glum": peer}
            | ours
            | {f"{name} over glum": figure / peer for name, figure in ours.items()}
        )
    print_table(rows, dict.fromkeys(["glum", *OURS], ".3%") | {f"{name} over glum": ".3f" for name in OURS})


def amounts(given):
    """Severity, whose exposure is the count of claims, and pure premium."""
    rows = []
    for name, X, counts, exposure, totals in further.claims():
        if totals is None:
            continue
        paid = (counts > 0) & (totals > 0)
        for model, loss, data in (
            ("severity", "gamma", DataSet(name, X.assign(exposure=counts)[paid], totals[paid])),
            ("pure premium", "tweedie", DataSet(name, X.assign(exposure=exposure), totals)),
        ):
            rows.append({"set": name, "model": model, "rows": f"{len(data.y):,}"} | our_figures(data, loss, given.seed))
    print_table(rows, dict.fromkeys(OURS, ".3%"))


LEVELS, ROWS = 2000, 50_000
GROUP_EFFECTS = (-0.6, -0.3, 0.0, 0.3, 0.6)
# For each loss: the mean of a score, a draw about that mean, the deviance up to a factor, and a GLM with a ridge.
# A yes or no tells little, so its score is doubled: else a fit without the column would be within 2% of the GLM.
EXACT = {"tol": 1e-7, "max_iter": 2000}
FAMILIES = {
    "poisson": (
        lambda score: np.exp(score - 1.5),
        np.random.Generator.poisson,
        mean_poisson_deviance,
        lambda ridge: PoissonRegressor(alpha=ridge / ROWS, **EXACT),
    ),
    "log_loss": (
        lambda score: expit(2 * score - 1),
        lambda rng, mean: rng.binomial(1, mean),
        log_loss,
        lambda ridge: LogisticRegression(C=1 / ridge, **EXACT),
    ),
    "squared_error": (lambda score: score, np.random.Generator.normal, mean_squared_error, partial(Ridge, **EXACT)),
}


def simulated(loss, seed, rows, effects=GROUP_EFFECTS):
    """Features, target and true mean. Sizes of levels are log-normal, and a level's name says nothing of its group."""
    rng = np.random.default_rng(seed)
    sizes, effect = rng.lognormal(size=LEVELS), rng.choice(effects, LEVELS)
    level, use = rng.choice(LEVELS, rows, p=sizes / sizes.sum()), rng.integers(3, size=rows)
    X = pd.DataFrame(
        {
            "postcode": pd.Categorical.from_codes(level, [f"P{code:04}" for code in range(LEVELS)]),
            "age": rng.integers(18, 81, rows),
            "value": rng.normal(size=rows),
            "use": pd.Categorical.from_codes(use, ["private", "commuting", "business"]),
        }
    )
    mean_of, draw, _, _ = FAMILIES[loss]
    mean = mean_of(effect[level] - 0.01 * (X["age"].to_numpy() - 50) + 0.2 * X["value"].to_numpy() + 0.2 * use)
    return X, draw(rng, mean), mean


def fitted(loss, X, y):
    estimator = ICPRuleClassifier if loss == "log_loss" else ICPRuleRegressor
    return estimator(loss=loss, slopes=True).fit(X, y)


def expected(estimator, X):
    return estimator.predict_proba(X)[:, 1] if hasattr(estimator, "predict_proba") else estimator.predict(X)


def levels(given):
    """Held-out deviance over that of a ridge GLM on all levels.

    The GLM knows the other columns' true form, and gets the ridge that is best on the held-out rows. The true mean and
    a fit without the column show how much there is to win and to lose.
    """
    warnings.simplefilter("ignore", DataWarning)  # a few held-out rows have a level that training never met
    rows = []
    for loss, (_, _, deviance, glm) in FAMILIES.items():
        X, y, mean = simulated(loss, given.seed, 2 * ROWS)
        train, test, others = slice(ROWS), slice(ROWS, None), X.drop(columns="postcode")
        columns = [OneHotEncoder().fit_transform(X[["postcode", "use"]]), np.c_[(X["age"] - 50) / 18, X["value"]]]
        matrix = sparse.hstack(columns, format="csr")
        peer = min(
            deviance(y[test], expected(glm(ridge).fit(matrix[train], y[train]), matrix[test]))
            for ridge in np.geomspace(1, 16, 9)
        )
        predictions = {
            "icpath": expected(fitted(loss, X[train], y[train]), X[test]),
            "without the column": expected(fitted(loss, others[train], y[train]), others[test]),
            "true mean": mean[test],
        }
        idle = (simulated(loss, seed, ROWS, effects=[0.0])[:2] for seed in range(100))
        rows.append(
            {"loss": loss}
            | {name: float(deviance(y[test], each) / peer) for name, each in predictions.items()}
            | {
                "a line on no effect": float(
                    np.mean(["postcode" in fitted(loss, *each).model_.features for each in idle])
                )
            }
        )
    print_table(rows, dict.fromkeys(predictions, ".4f") | {"a line on no effect": ".0%"})


if __name__ == "__main__":
    run_parts(
        __doc__,
        [frequency, amounts, levels],
        seed={"type": int, "default": 0, "help": "of the folds, and of the simulated rows"},
    )
