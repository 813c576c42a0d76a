"""The optimizer on its own: best subsets against exhaustive search, and time against glum."""

import itertools
import warnings
from functools import partial

import numpy as np
from glum import GeneralizedLinearRegressor
from scipy import sparse
from suites import in_turn, load, one_hot, print_table, run_parts

from icpath import ICPLinearClassifier, ICPLinearRegressor, MaxColumns, MaxGroups, Signs, solve


def subsets(given):
    rows = []
    for loss, grouped, signed in itertools.product(("squared_error", "log_loss"), (False, True), (False, True)):
        hits = 0
        for seed in range(50):
            rng = np.random.default_rng(seed)
            shared, limit = rng.choice([0, 0.5, 0.9]), int(rng.integers(2, 5))
            X = shared * rng.normal(size=(150, 1)) + np.sqrt(1 - shared**2) * rng.normal(size=(150, 12))
            y = X @ rng.normal(size=12) + rng.logistic(size=150)
            fit = partial(solve, y=y > 0 if loss == "log_loss" else y, loss=loss)
            groups, signs = np.sort(np.r_[0:7, rng.integers(0, 7, 5)]) if grouped else np.arange(12), [Signs()] * signed
            found = fit(X, constraints=[*signs, MaxGroups(limit, groups) if grouped else MaxColumns(limit)]).objective
            best = min(
                fit(X[:, np.isin(groups, chosen)], constraints=signs).objective
                for chosen in itertools.combinations(set(groups), limit)
            )
            hits += found <= best * (1 + 1e-7)
        rows.append(
            {
                "loss": loss,
                "budget": "groups" if grouped else "columns",
                "signs": "yes" if signed else "no",
                "best found, of 50": hits,
            }
        )
    print_table(rows)


def glum(given):
    (adult,) = load(given.data, name="adult")
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(200_000, 200)) + 0.5 * rng.normal(size=(200_000, 1))
    dense_y = (dense @ rng.normal(size=200) / 8 + rng.logistic(size=len(dense)) > 0).astype(float)
    encoded = one_hot(adult.X).to_numpy()
    problems = {
        f"one-hot {adult.name}": (encoded, adult.y),
        "the same, sparse": (sparse.csr_matrix(encoded), adult.y),
        "200,000 x 200": (dense, dense_y),
    }
    rows = []
    for (name, (X, y)), family in itertools.product(problems.items(), ("binomial", "normal")):
        signs = np.sign(X.T @ (y - y.mean()))
        ours = ICPLinearClassifier() if family == "binomial" else ICPLinearRegressor()
        bounds = {"lower_bounds": np.where(signs > 0, 0, -np.inf), "upper_bounds": np.where(signs < 0, 0, np.inf)}
        theirs = GeneralizedLinearRegressor(family=family, alpha=0, solver="irls-cd", **bounds)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            seconds = in_turn([partial(each.fit, X, y) for each in (ours, theirs)], 5)
        scores = [X @ np.ravel(each.coef_) + each.intercept_ for each in (ours, theirs)]
        losses = [np.mean(np.logaddexp(0, s) - y * s if family == "binomial" else (y - s) ** 2) for s in scores]
        times = {"icpath s": seconds[0], "glum s": seconds[1], "ratio": seconds[0] / seconds[1]}
        rows.append(
            {
                "matrix": name,
                "loss": "log" if family == "binomial" else "squared",
                **times,
                "our loss over glum's, less 1": float(losses[0] / losses[1] - 1),
            }
        )
    print_table(rows, {"icpath s": ".2f", "glum s": ".2f", "ratio": ".2f", "our loss over glum's, less 1": ".0e"})


if __name__ == "__main__":
    run_parts(__doc__, [subsets, glum])
