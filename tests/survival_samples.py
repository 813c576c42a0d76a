"""Simulated follow-up and grades, and models of them."""

import functools

import numpy as np
import polars as pl

import icpath
from icpath.model.table.presenting import with_horizons
from icpath.review.audit.auditing import audit_rows
from icpath.review.outcomes.inputs import labelled_rows
from icpath.rule_model import unwrap

STAGES = ["none", "mild", "severe", "critical"]
FEATURES = ["age", "marker", "drug", "smoker"]


@functools.cache
def patients(rows=1500, seed=0, *, whole_days=True):
    """Times to death with late entry and a baseline for each centre, and a stage that follows the same score."""
    rng = np.random.default_rng(seed)
    centre = rng.integers(0, 3, rows)
    age, marker = rng.integers(30, 70, rows) + 6 * centre, rng.lognormal(0, 0.7, rows).round(2)
    marker[rng.random(rows) < 0.1] = np.nan
    drug, smoker = rng.choice(["a", "b", "c", "d"], rows), rng.random(rows) < 0.2 + 0.25 * centre
    score = 0.03 * (age - 55) + 0.9 * (marker > 1.5) + 0.5 * np.isnan(marker) - 0.7 * (drug == "b") + 0.6 * smoker
    entry = np.where(rng.random(rows) < 0.5, 0, rng.integers(0, 20, rows) + 0.5)
    death = entry + rng.exponential(40 * (1 + centre) * np.exp(-score))
    time = np.minimum(death, entry + rng.uniform(1, 120, rows))
    return pl.DataFrame(
        {
            "age": age,
            "marker": pl.Series(marker, nan_to_null=True),
            "drug": drug,
            "smoker": smoker,
            "centre": np.array(["north", "south", "west"])[centre],
            "entry": entry,
            "time": np.ceil(time) if whole_days else time,
            "status": np.where(death == time, "dead", "alive"),
            "stage": pl.Series(STAGES).gather(np.digitize(1.5 * score + rng.logistic(size=rows), [-0.5, 1, 2.5])),
        }
    ).cast({"stage": pl.Enum(STAGES)})


def fitted(frame=None, sample_weight=None, **options):
    """A survival estimator, on the columns that its options call for."""
    frame = patients() if frame is None else frame
    named = [options.get(each) for each in ("entry", "strata")] + [sample_weight] * isinstance(sample_weight, str)
    chosen = frame.select(*FEATURES, *filter(None, named), "time", "status")
    return icpath.ICPRuleSurvival(**options).fit(chosen, ("time", "status"), sample_weight)


def efrons_baseline(scores, time, event, entry=-1.0):
    """The event times and the cumulative hazard at each, by the definition."""
    times, risks, steps = np.unique(time[event]), np.exp(scores), []
    for at in times:
        dying, at_risk = event & (time == at), (entry < at) & (at <= time)
        gone = np.arange(dying.sum()) / dying.sum()
        steps.append(np.sum(1 / (risks[at_risk].sum() - gone * risks[dying].sum())))
    return times, np.cumsum(steps)


def graded(frame=None, sample_weight=None, **options):
    frame = (patients() if frame is None else frame).select(*FEATURES, "stage")
    return icpath.ICPRuleClassifier(loss="ordinal", **options).fit(frame, "stage", sample_weight)


def audited(found, frame, sample_weight=None, horizons=None):
    """As by `audit`, but without the ten fits that price the constraints."""
    data = labelled_rows(with_horizons(unwrap(found), horizons), frame, None, sample_weight)
    return audit_rows(data, None, (), None, priced=False)


_MAKERS = {
    "survival": lambda: fitted(max_rules=8).model_,
    "strata": lambda: fitted(max_rules=8, entry="entry", strata="centre", slopes=True, max_conditions=2).model_,
    "survival_points": lambda: icpath.bedside_score(model("survival"), patients(), horizons=[30, 90]),
    "strata_points": lambda: icpath.bedside_score(model("strata"), patients(), horizons=[30, 90], max_rules=10),
    "ordinal": lambda: graded(max_rules=8).model_,
    "ordinal_points": lambda: icpath.bedside_score(model("ordinal"), patients()),
}
KINDS = list(_MAKERS)


@functools.cache
def model(kind):
    return _MAKERS[kind]()
