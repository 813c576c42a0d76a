"""Bedside scores beside imodels' FastRiskScoreClassifier, which needs numba, and beside exhaustive search."""

import sys
from pathlib import Path

import further
import numpy as np
import peers
from sklearn.metrics import log_loss, roc_auc_score
from suites import DataSet, load, one_hot, print_table, run_parts

from icpath import ICPRuleClassifier, bedside_score


def bedside(X, y, X_test, size):
    return bedside_score(ICPRuleClassifier(max_rules=size).fit(X, y).model_, X, y).predict_proba(X_test)[:, 1]


def peer(X, y, X_test, size):
    return peers.fastriskscore(X, y, X_test, True, size)[0]


def held_out(fit, sets, size, seeds):
    """The mean AUC and log loss."""
    folds = (fold for data in sets for seed in range(seeds) for fold in data.folds(seed))
    risks = ((y_test, fit(X, y, X_test, size)) for X, y, X_test, y_test in folds)
    return np.mean([(roc_auc_score(*each), log_loss(*each)) for each in risks], axis=0).tolist()


def accuracy(given):
    rows = []
    for name, sets in (("suite", load(given.data, suite="binary")), ("further", further.load("binary"))):
        sets = list(sets)
        encoded = [DataSet(data.name, one_hot(data.X), data.y) for data in sets]
        for size in (3, 5, 10):
            ours, theirs = held_out(bedside, sets, size, given.seeds), held_out(peer, encoded, size, given.seeds)
            figures = {"AUC": ours[0], "peer's AUC": theirs[0], "log loss": ours[1], "peer's log loss": theirs[1]}
            rows.append({"sets": name, "rules": size} | figures)
    print_table(rows, dict.fromkeys(figures, ".4f"))


def exhaustive(given):
    """The share of tiny tables on which some score of three lines has a greater log-likelihood."""
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
    from exhaustive import shortfall

    rows = []
    for most in (3, 5):
        found = np.array([shortfall(seed, most) for seed in range(1000, 1000 + given.tables)])
        shares = {f"by over {margin}": float(np.mean(found > margin)) for margin in (0.001, 0.1, 1)}
        rows.append({"max_points": most} | shares)
    print_table(rows, dict.fromkeys(shares, ".1%"))


if __name__ == "__main__":
    run_parts(
        __doc__,
        [accuracy, exhaustive],
        seeds={"type": int, "default": 4, "help": "how many times the five folds are drawn"},
        tables={"type": int, "default": 300, "help": "how many tiny tables"},
    )
