"""Risks against a known truth: the calibration slope, and the loss above the truth's, on fresh rows.

A slope above 1 means that the predictions are too close together, and one below 1 that they are too far apart. Both
figures are taken against each fresh row's true mean, so the fresh rows add no noise of their own. The peer is a GLM on
the numbers and the levels as they are, whose ridge is chosen by cross-validation.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, softmax, xlogy
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from suites import print_table, run_parts

import icpath
from icpath import ICPRuleClassifier, ICPRuleRegressor, ICPRuleSurvival

FRESH_ROWS = 5000
STRENGTHS = {"strong": 1.0, "weak": 0.5}
SEEDS_BY_ROWS = {300: 200, 1500: 60, 8000: 10, 50_000: 4}
PEER_SEEDS_BY_ROWS = {300: 12, 1500: 6, 8000: 2, 50_000: 1}  # tuning the peer is slow
LEAST_EVENTS = 100
FLAG_SHARES, FLAG_EFFECTS = np.array([0.3, 0.15, 0.1, 0.4, 0.08, 0.2]), np.array([0.9, 1.1, 1.2, 0.6, 1.4, 0.7])


# A world gives, for each of its columns, the values and what they add to the score.
def flags(rng, rows):
    on = rng.random((len(FLAG_SHARES), rows)) < FLAG_SHARES[:, None]
    return list(zip(on, on * FLAG_EFFECTS[:, None], strict=True))


def levels(rng, rows):
    found = []
    for count, spread in ((3, 0.7), (5, 0.6), (12, 0.6), (4, 0.3)):
        sizes = 1 / np.sqrt(np.arange(1, count + 1))
        codes, effects = rng.choice(count, rows, p=sizes / sizes.sum()), np.sin(2.4 * np.arange(count) + count)
        column = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(count)])
        found.append((column, spread * effects[codes] / effects.std()))
    return found


def smooth(rng, rows):
    x = (rng.normal(size=(5, rows)) + 0.5 * rng.normal(size=rows)) / np.hypot(1, 0.5)  # correlated by 0.2
    effects = 0.6 * x[0], 0.7 * np.tanh(x[1]), 0.6 * np.maximum(x[2], 0), 0.3 * x[3], 0.15 * x[4]
    return list(zip([*x[:3], np.exp(x[3]), x[4]], effects, strict=True))


def steps(rng, rows):
    x = rng.uniform(0, 100, (4, rows))
    effects = 1.3 * (x[0] > 37), -1.0 * (x[1] > 72), 0.7 * (x[2] > 25) + 0.8 * (x[2] > 85), 0.6 * (x[3] > 50)
    return list(zip(x, effects, strict=True))


def mixture(rng, rows):
    noise = [(column, np.zeros(rows)) for column in rng.normal(size=(8, rows))]
    real = flags(rng, rows)[:3] + levels(rng, rows)[1:2] + smooth(rng, rows)[::3] + steps(rng, rows)[1:2]
    return real + noise


WORLDS = (flags, levels, smooth, steps, mixture)


def population(world, strength, rng, rows):
    """The columns, and what each adds to the score, about its mean."""
    columns, effects = zip(*world(rng, rows), strict=True)
    effects = strength * np.array(effects, dtype=float).T
    return pd.DataFrame({f"x{place}": column for place, column in enumerate(columns)}), effects - effects.mean(axis=0)


class Sample(NamedTuple):
    """`scores` are the true ones. `exposure` multiplies each row's mean; only a survival sample's is not 1."""

    scores: np.ndarray
    y: np.ndarray
    exposure: np.ndarray
    events: float


def draw_binary(effects, rng):
    scores = effects.sum(axis=1) - 0.6
    y = rng.random(len(scores)) < expit(scores)
    return Sample(scores, y, np.ones(len(y)), y.sum())


def draw_counts(effects, rng):
    scores = 0.6 * effects.sum(axis=1) - 0.8
    y = rng.poisson(np.exp(scores))
    return Sample(scores, y, np.ones(len(y)), y.sum())


def draw_amounts(effects, rng):
    scores = 0.4 * effects.sum(axis=1) + 7
    return Sample(scores, rng.gamma(1.5, np.exp(scores) / 1.5), np.ones(len(scores)), len(scores))


def draw_times(effects, rng):
    scores = 0.7 * effects.sum(axis=1)
    times, ends = rng.exponential(np.exp(-scores)), rng.uniform(0, 1.6, len(scores))
    return Sample(scores, times <= ends, np.minimum(times, ends), (times <= ends).sum())


def draw_classes(effects, rng):
    """Every column raises the last of three classes, and every other column lowers the first."""
    scores = np.c_[-effects[:, ::2].sum(axis=1), np.full(len(effects), 0.2), effects.sum(axis=1)]
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return Sample(scores, y, np.ones(len(y)), len(y) - np.bincount(y).max())


def log_chances(model, X):
    return np.log(model.predict_proba(X))


def log_odds(model, X):
    return np.diff(log_chances(model, X))[:, 0]


def log_means(model, X):
    return np.log(model.predict(X))


def binary_loss(truth, scores):
    """By row: the expected loss above the truth's, and its slope and curvature by the score."""
    true, chance = expit(truth), expit(scores)
    above = xlogy(true, true / chance) + xlogy(1 - true, (1 - true) / (1 - chance))
    return above, chance - true, chance * (1 - chance)


def poisson_loss(truth, scores):
    true, mean = np.exp(truth), np.exp(scores)
    return true * (truth - scores - 1) + mean, mean - true, mean


def gamma_loss(truth, scores):
    ratio = np.exp(truth - scores)
    return ratio - 1 - (truth - scores), 1 - ratio, ratio


def against_truth(loss, fresh, scores, *, has_level):
    """The loss above the truth's, and the slope. Cox's scores have no level, so they get the best one."""
    if not has_level:
        scores = scores + np.log(fresh.exposure @ np.exp(fresh.scores) / (fresh.exposure @ np.exp(scores)))
    above = float(np.mean(fresh.exposure * loss(fresh.scores, scores)[0]))
    if np.ptp(scores) < 1e-9:
        return above, np.nan
    columns, coef = np.c_[np.ones(len(scores)), scores - scores.mean()], np.array([scores.mean(), 1.0])
    for _ in range(6):  # Newton's method
        _, slopes, curvatures = fresh.exposure * loss(fresh.scores, columns @ coef)
        coef -= np.linalg.solve(columns.T * curvatures @ columns, slopes @ columns)
    return above, float(coef[1])


def classes_against_truth(fresh, logs):
    """The slope is one factor on all the classes' scores, beside a level for each."""
    true = softmax(fresh.scores, axis=1)
    above = float(np.mean((true * (log_softmax(fresh.scores, axis=1) - logs)).sum(axis=1)))
    if np.ptp(logs, axis=0).max() < 1e-9:
        return above, np.nan
    levels = np.broadcast_to(np.eye(3)[:, 1:], (*logs.shape, 2))
    columns, coef = np.concatenate([logs[..., None], levels], axis=2), np.array([1.0, 0, 0])
    for _ in range(6):
        chances = softmax(columns @ coef, axis=1)
        centred = (columns - np.einsum("ik,ikj->ij", chances, columns)[:, None]).reshape(-1, 3)
        coef -= np.linalg.solve(centred.T * chances.ravel() @ centred, (chances - true).ravel() @ centred)
    return above, float(coef[0])


class Family(NamedTuple):
    draw: Callable
    estimator: Callable
    peer: Callable
    scores: Callable
    loss: Callable | None

    def fit(self, X, sample):
        y = (sample.exposure, sample.y) if self.estimator is ICPRuleSurvival else sample.y
        return self.estimator().fit(X, y).model_

    def judge(self, model, X, fresh):
        scores = self.scores(model, X)
        if self.loss is None:
            return classes_against_truth(fresh, scores)
        return against_truth(self.loss, fresh, scores, has_level=self.estimator is not ICPRuleSurvival)


FAMILIES = {
    "binary": Family(draw_binary, ICPRuleClassifier, LogisticRegression, log_odds, binary_loss),
    "poisson": Family(draw_counts, lambda: ICPRuleRegressor(loss="poisson"), PoissonRegressor, log_means, poisson_loss),
    "gamma": Family(draw_amounts, lambda: ICPRuleRegressor(loss="gamma"), GammaRegressor, log_means, gamma_loss),
    "survival": Family(draw_times, ICPRuleSurvival, PoissonRegressor, log_means, poisson_loss),
    "classes": Family(draw_classes, ICPRuleClassifier, LogisticRegression, log_chances, None),
}


def trial(family, world, strength, rows, seed):
    """Training rows, and fresh ones."""
    rng = np.random.default_rng(seed)
    X, effects = population(world, strength, rng, rows + FRESH_ROWS)
    return X[:rows], family.draw(effects[:rows], rng), X[rows:], family.draw(effects[rows:], rng)


def by_peer(family, X, sample, X_fresh, fresh):
    """For survival it is told that the baseline hazard is constant."""
    matrix = pd.get_dummies(pd.concat([X, X_fresh])).to_numpy(float)
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    ridges, train = len(X) ** np.linspace(0, 1, 6), matrix[: len(X)]
    if family.peer is LogisticRegression:
        search = GridSearchCV(family.peer(), {"C": 1 / ridges}, scoring="neg_log_loss", cv=4).fit(train, sample.y)
    else:
        search = GridSearchCV(family.peer(), {"alpha": ridges / len(X)}, cv=4)
        search.fit(train, sample.y / sample.exposure, sample_weight=sample.exposure)
    return family.judge(search, matrix[len(X) :], fresh)


def cell(family, world, strength, rows, seeds, with_peer):
    """The median slope of the models that have a rule, and the mean loss of all, in thousandths."""
    ours, theirs, events = [], [], []
    for seed in seeds:
        X, sample, X_fresh, fresh = trial(family, world, strength, rows, seed)
        ours.append(family.judge(family.fit(X, sample), X_fresh, fresh))
        events.append(sample.events)
        if with_peer and len(theirs) < PEER_SEEDS_BY_ROWS[rows]:
            theirs.append(by_peer(family, X, sample, X_fresh, fresh))
    found = {"events": int(np.median(events))}
    for prefix, figures in (("", ours), ("GLM ", theirs))[: 1 + with_peer]:
        losses, slopes = np.array(figures).T
        found |= {f"{prefix}slope": float(np.nanmedian(slopes)), f"{prefix}loss": 1000 * float(losses.mean())}
    if with_peer:  # on the same samples
        found["loss over GLM"] = float(np.sum(ours[: len(theirs)], axis=0)[0] / np.sum(theirs, axis=0)[0])
    return found


def worlds(given):
    rows = []
    for name, world, word, count in itertools.product(FAMILIES, WORLDS, STRENGTHS, SEEDS_BY_ROWS):
        seeds = range(given.seed, given.seed + SEEDS_BY_ROWS[count])
        figures = cell(FAMILIES[name], world, STRENGTHS[word], count, seeds, not given.alone)
        rows.append({"outcome": name, "world": world.__name__, "effects": word, "rows": count} | figures)
    print_table(rows, {"slope": ".2f", "GLM slope": ".2f", "loss": ".2f", "GLM loss": ".2f", "loss over GLM": ".2f"})
    table = pd.DataFrame(rows).query(f"events >= {LEAST_EVENTS}")
    for key in ("outcome", "world", "rows"):
        print_table([{key: name} | summary(own) for name, own in table.groupby(key, sort=False)], SUMMARY_FORMATS)


SUMMARY_FORMATS = dict.fromkeys(["least slope", "greatest slope", "loss", "GLM loss", "loss over GLM"], ".2f")


def summary(table):
    """Losses are geometric means."""
    found = {"cells": len(table), "least slope": table["slope"].min(), "greatest slope": table["slope"].max()}
    found["within 0.15 of 1"] = int(table["slope"].between(0.85, 1.15).sum())
    found["loss"] = float(np.exp(np.log(table["loss"]).mean()))
    if "GLM loss" in table:
        found["loss over GLM"] = float(np.exp(np.log(table["loss over GLM"]).mean()))
    return found


def clinical(given):
    """Six flags and a risk of 7% without any: the model, and how often its bedside table's intervals hold the truth."""
    rows, binary = [], FAMILIES["binary"]
    for count in (300, 600, 1500):
        figures = []
        for rng in map(np.random.default_rng, range(given.seed, given.seed + 100)):
            columns, effects = zip(*flags(rng, count + FRESH_ROWS), strict=True)
            X, scores = pd.DataFrame(np.array(columns).T).add_prefix("x"), np.sum(effects, axis=0) - 2.6
            y = rng.random(count) < expit(scores[:count])
            model = ICPRuleClassifier().fit(X[:count], y).model_
            card = icpath.bedside_score(model, X[:count], y)
            table = card.risk_table().to_pandas().set_index("total").loc[card.points(X[count:])]
            true_risks = pd.Series(expit(scores[count:]), table.index).groupby(level=0).transform("mean")
            fresh = Sample(scores[count:], None, np.ones(FRESH_ROWS), 0)
            figures.append((*binary.judge(model, X[count:], fresh), true_risks.between(table.low, table.high).mean()))
        losses, slopes, held = np.array(figures).T
        rows.append({"rows": count, "slope": np.nanmedian(slopes), "loss": 1000 * losses.mean(), "held": held.mean()})
    print_table(rows, {"slope": ".2f", "loss": ".1f", "held": ".0%"})


if __name__ == "__main__":
    run_parts(
        __doc__,
        [worlds, clinical],
        seed={"type": int, "default": 0, "help": "the first one"},
        alone={"action": "store_true", "help": "without the peer, which takes most of the time"},
    )
