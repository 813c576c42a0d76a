"""Populations whose truth is known, and a model of each."""

import functools

import numpy as np
import polars as pl

import icpath


def borrowers(rows, seed, shift=0.0, slope=1.0, bend=0.0):
    """`shift` and `slope` change the true log-odds, and `bend` raises them in the middle alone."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, rows))
    job = rng.choice(["cook", "nurse", "pilot"], rows)
    signal = 1.2 * (a > 0) + 0.8 * (a > 1) - 0.9 * (b > 0.5) + 0.8 * (job == "cook") - 0.7
    risk = -1.1 + shift + slope * signal + bend * (np.abs(signal) < 0.15)
    return pl.DataFrame({"a": a, "b": b, "noise": noise, "job": job, "y": (risk + rng.logistic(size=rows) > 0) * 1})


def policies(rows, seed):
    rng = np.random.default_rng(seed)
    age, years, city, garage = rng.integers(18, 80, rows), rng.uniform(0.2, 1, rows), *(rng.random((2, rows)) < 0.4)
    claims = rng.poisson(years * 0.3 * (1 + (age < 30)) * (1 + 0.6 * city) * (1 - 0.5 * garage))
    return pl.DataFrame({"age": age, "city": city, "garage": garage, "years": years, "claims": claims})


@functools.cache
def model(kind="risk"):
    """The tariff knows nothing of garages."""
    if kind == "tariff":
        estimator = icpath.ICPRuleRegressor(loss="poisson", exposure="years", max_rules=2)
        return estimator.fit(policies(8000, 0).drop("garage"), "claims").model_
    rows = borrowers(8000, 0)
    if kind == "risk":
        return icpath.ICPRuleClassifier(max_rules=4, candidates={"a": [0, 1]}).fit(rows, "y").model_
    return {"card": icpath.scorecard, "bedside": icpath.bedside_score}[kind](model(), rows)
