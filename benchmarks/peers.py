"""Other libraries on the suites. Each function fits one, and returns its test scores and its size."""

import sys
from functools import partial

import numpy as np
from sklearn import ensemble, linear_model, metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from suites import DataSet, one_hot


def _scores(model, X, binary):
    return model.predict_proba(X)[:, 1] if binary else model.predict(X)


def lightgbm(X, y, X_test, binary, **options):
    import lightgbm

    kind = lightgbm.LGBMClassifier if binary else lightgbm.LGBMRegressor
    X, X_test = (each.set_axis(range(each.shape[1]), axis=1) for each in (X, X_test))
    model = kind(verbose=-1, **options).fit(X, y)
    return _scores(model, X_test, binary), model.feature_importances_.sum()


def forest(X, y, X_test, binary):
    model = (ensemble.RandomForestClassifier if binary else ensemble.RandomForestRegressor)(
        n_jobs=-1, random_state=0
    ).fit(X, y)
    return _scores(model, X_test, binary), sum(tree.tree_.node_count // 2 for tree in model.estimators_)


def linear(X, y, X_test, binary):
    model = make_pipeline(
        StandardScaler(), linear_model.LogisticRegression(max_iter=2000) if binary else linear_model.Ridge()
    )
    return _scores(model.fit(X, y), X_test, binary), X.shape[1]


def ebm(X, y, X_test, binary):
    from interpret import glassbox

    kind = glassbox.ExplainableBoostingClassifier if binary else glassbox.ExplainableBoostingRegressor
    model = kind(interactions=0, outer_bags=2).fit(X, y)
    return _scores(model, X_test, binary), sum(np.count_nonzero(np.diff(each[1:-1])) + 1 for each in model.term_scores_)


def optbinning(X, y, X_test, binary):
    from optbinning import BinningProcess, Scorecard

    X, X_test = (each.astype(dict.fromkeys(each.select_dtypes("category"), object)) for each in (X, X_test))
    model = Scorecard(BinningProcess(list(X)), linear_model.LogisticRegression(max_iter=2000))
    table = model.fit(X, y, metric_missing="empirical").table("detailed")
    return _scores(model, X_test, binary), np.count_nonzero(table["Count"])


def _thresholds(X, X_test):
    """0/1 columns at up to 64 quantiles of each column."""
    cuts = [np.unique(np.quantile(column, np.arange(1, 65) / 65, method="lower")) for column in X.T]
    cuts = [own[own < column.max()] for own, column in zip(cuts, X.T, strict=True)]
    return (
        np.hstack([column[:, None] <= own for column, own in zip(each.T, cuts, strict=True)]).astype(float)
        for each in (X, X_test)
    )


def fastsparsegams(X, y, X_test, binary, size):
    import fastsparsegams

    X, X_test = _thresholds(X.to_numpy(), X_test.to_numpy())
    loss, target = ("Exponential", 2.0 * y - 1) if binary else ("SquaredError", y.astype(float))
    path = fastsparsegams.fit(X, target, loss=loss, penalty="L0", algorithm="CDPSI", max_support_size=size)
    coef = path.coeff(include_intercept=True).toarray()
    used = np.count_nonzero(coef[1:], axis=0)
    chosen = np.where(used <= size, used, -1).argmax()
    return coef[0, chosen] + X_test @ coef[1:, chosen], used[chosen]


def fastriskscore(X, y, X_test, binary, size):
    from imodels import FastRiskScoreClassifier

    return _scores(FastRiskScoreClassifier(k=size, n_thresholds=99).fit(X, y), X_test, binary), size


# Each peer's function, whether it needs one-hot columns, and whether it also does regression.
PEERS = {
    "lightgbm": (lightgbm, False, True),
    "lightgbm_stumps": (partial(lightgbm, num_leaves=2), False, True),
    "rf": (forest, True, True),
    "linear": (linear, True, True),
    "ebm": (ebm, False, True),
    "optbinning": (optbinning, False, False),
    **{f"fastsparsegams_{size}": (partial(fastsparsegams, size=size), True, True) for size in (10, 20)},
    **{f"fastriskscore_{size}": (partial(fastriskscore, size=size), True, False) for size in (10, 20)},
}


def results(sets, binary, seed):
    """Rows as peers.csv has them, for the peers that are installed."""
    metric = metrics.roc_auc_score if binary else metrics.r2_score
    for name, (fit, encoded, regresses) in PEERS.items():
        try:
            for data in sets if binary or regresses else ():
                folds = DataSet(data.name, one_hot(data.X) if encoded else data.X, data.y).folds(seed)
                found = [(fit(X, y, X_test, binary), y_test) for X, y, X_test, y_test in folds]
                score, size = np.mean([(metric(y, scores), size) for (scores, size), y in found], axis=0)
                yield {"dataset": data.name, "model": name, "score": score, "size": size}
        except ImportError as error:
            print(f"{name} is not run again: {error}", file=sys.stderr)
