"""Tiny tables, and their best score of three lines by brute force."""

import itertools

import numpy as np
from scipy.special import expit

from icpath import ICPRuleClassifier, bedside_score

LEAST_ROWS = 10


def tiny_table(seed):
    """150 rows of four correlated features, each with five values."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(150, 4)) + 0.6 * rng.normal(size=(150, 1))
    return (1.2 * hidden).round().clip(-2, 2), (rng.random(150) < expit(hidden @ rng.normal(0, 0.7, 4))).astype(int)


def least_loss(X, y, most):
    """Over every three cuts, each with the sign of its base rate, and all points that keep each feature in 0..most."""
    rules = [(at, column > cut) for at, column in enumerate(X.T) for cut in np.unique(column)[:-1]]
    rules = [(at, holds) for at, holds in rules if LEAST_ROWS <= holds.sum() <= len(y) - LEAST_ROWS]
    triples = np.array(list(itertools.combinations(range(len(rules)), 3)))
    features = np.array([at for at, _ in rules])[triples]
    risky = np.array([holds if y[holds].mean() > y.mean() else ~holds for _, holds in rules])[triples]
    patterns = np.array(list(itertools.product([0, 1], repeat=3)))
    in_cell = (np.array([4, 2, 1]) @ risky)[:, None] == np.arange(8)[:, None]
    counts, events, best = in_cell.sum(axis=2), in_cell @ y, np.inf
    for points in (each for each in itertools.product(range(most + 1), repeat=3) if np.gcd.reduce(each) == 1):
        lines = np.array([(features == at) * points @ patterns.T for at in range(X.shape[1])])
        spans = lines.max(axis=2, where=counts > 0, initial=0) - lines.min(axis=2, where=counts > 0, initial=3 * most)
        is_allowed = (spans <= most).all(axis=0)
        best = min(best, logistic_losses(patterns @ points, counts[is_allowed], events[is_allowed]).min(initial=np.inf))
    return best


def logistic_losses(totals, counts, events):
    """Of a logistic regression on the total, for each row of `counts` and `events`."""
    columns, scores = np.c_[np.ones(len(totals)), totals], np.zeros(counts.shape)
    for _ in range(8):
        chances = expit(scores)
        information = (counts * chances * (1 - chances))[:, None] * columns.T @ columns + 1e-9 * np.eye(2)
        scores += np.linalg.solve(information, ((events - counts * chances) @ columns)[..., None])[..., 0] @ columns.T
    return (counts * np.logaddexp(0, scores) - events * scores).sum(axis=1)


def shortfall(seed, most):
    """The log-likelihood by which brute force beats icpath, when that too seeks nothing but the least loss."""
    X, y = tiny_table(seed)
    options = {"ridge": 0, "rule_cost": 0, "false_discovery": None, "min_support": LEAST_ROWS}
    score = bedside_score(ICPRuleClassifier(max_rules=3, **options).fit(X, y).model_, X, y, max_points=most)
    return -np.log(score.predict_proba(X)[np.arange(len(y)), y]).sum() - least_loss(X, y, most)
