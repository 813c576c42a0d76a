"""Each check finds a planted fault of its kind, at any scale of sampling weights, and sound rows raise few alarms.

ICPATH_RUNS=100 makes each simulation as long as the manual's figures need.
"""

import functools
import os

import numpy as np
import polars as pl
import pytest
import worlds

import icpath
from icpath.review.audit import auditing

RUNS = int(os.environ.get("ICPATH_RUNS", 3))
SCALES = 1e-9, 1.0, 1e12
ROWS = 6000
LATE = pl.col("month") == 5
pytestmark = pytest.mark.filterwarnings("ignore::icpath.DataWarning")


@pytest.fixture(autouse=True)
def without_the_price(monkeypatch):
    monkeypatch.setattr(auditing, "price_of_constraints", lambda *_: None)


def people(seed, rows=ROWS, **change):
    months = np.arange(rows) * 6 // rows
    return worlds.borrowers(rows, seed, **change).with_columns(month=months, side=np.arange(rows) % 2)


def late(frame, **columns):
    return frame.with_columns(pl.when(LATE).then(new).otherwise(name).alias(name) for name, new in columns.items())


def with_late_people(seed, **change):
    return pl.concat([people(seed).filter(~LATE), people(seed + 1000, 3 * ROWS, **change).filter(LATE)])


def patients(seed, later=1.0, rows=3000):
    """The effect of `a` is 1, but `later` after the time 0.3, or past the first threshold."""
    rng = np.random.default_rng(seed)
    a, b, site = rng.integers(0, 2, (3, rows))
    hazard, early = rng.exponential(size=rows) * np.exp(0.5 - 0.7 * b), 0.3 * np.exp(a)
    event = np.where(hazard < early, hazard * np.exp(-a), 0.3 + (hazard - early) * np.exp(-later * a))
    time, noisy = np.minimum(event, rng.uniform(0, 3, rows)), 0.7 * b + rng.logistic(size=rows)
    stage = (noisy + a > -0.5) + np.digitize(noisy + later * a, [0.7, 1.8])
    columns = {"a": a, "b": b, "site": site, "time": time, "event": event == time, "stage": stage}
    return pl.DataFrame(columns).with_columns(month=np.arange(rows) * 6 // rows)


@functools.cache
def model(kind):
    if kind == "survival":
        rows = patients(0, rows=10_000).drop("stage", "month")
        return icpath.ICPRuleSurvival(strata="site").fit(rows, ("time", "event")).model_
    if kind == "ordinal":
        return icpath.ICPRuleClassifier(loss="ordinal").fit(patients(0, rows=10_000)["a", "b", "stage"], "stage").model_
    if kind == "declared":
        return icpath.ICPRuleClassifier(directions={"b": "decreasing"}).fit(worlds.borrowers(8000, 0), "y").model_
    return worlds.model(kind)


def audit(rows, weight, kind="risk", **options):
    return icpath.audit(model(kind), rows, sample_weight=weight, **options)


def monitor(rows, weight, kind="risk"):
    return icpath.monitor(model(kind), rows, sample_weight=weight, time="month")


def validate(rows, weight, site=None, **options):
    if "ridge" in options:
        options["ridge"] *= weight.mean()
    estimator = icpath.ICPRuleClassifier(**options)
    rows = rows if site else rows.drop("month", "side")
    return icpath.validate(
        estimator, rows, "y", sample_weight=weight, site=site, n_resamples=0 if site else 20, n_jobs=1
    )


def with_noise(rows, seed):
    return rows.hstack(pl.DataFrame(np.random.default_rng(seed + 2000).normal(size=(rows.height, 30))))


def shuffled(rows, seed):
    return rows.with_columns(pl.col("y").shuffle(seed))


def with_side(seed, **change):
    return pl.concat([people(seed).filter(side=0), people(seed + 1000, **change).filter(side=1)])


by_side = functools.partial(audit, by="side", cutoff=-1.0, grades=[0.1, 0.2, 0.3])
of_survival = functools.partial(audit, kind="survival")
unshrunk = functools.partial(validate, ridge=0.1, rule_cost=0, false_discovery=None, max_rules=30)
swapped_jobs = pl.col("job").replace({"cook": "nurse", "nurse": "cook"})
every_tenth = pl.int_range(pl.len()) % 10 == 0

# The review, the check that should speak, and the rows for a seed.
FAULTS = {
    "few events": (audit, "enough events", lambda seed: people(seed, 80)),
    "a level off by 0.5": (audit, "calibration in the large", lambda seed: people(seed, shift=0.5)),
    "a slope of 0.6": (audit, "calibration slope", lambda seed: people(seed, slope=0.6)),
    "a slope of 1.6": (audit, "calibration slope", lambda seed: people(seed, slope=1.6)),
    "a band off by 0.9": (audit, "calibration by band", lambda seed: people(seed, bend=0.9, shift=-0.1)),
    "a group off by 0.6": (
        by_side,
        "calibration by group",
        lambda seed: pl.concat(
            [people(seed, shift=-0.6).filter(side=0), people(seed + 1000, shift=0.6).filter(side=1)]
        ),
    ),
    "a group that is not ranked": (
        by_side,
        "calibration slope by group",
        lambda seed: pl.concat([people(seed).filter(side=0), shuffled(people(seed).filter(side=1), seed)]),
    ),
    "rows copied": (validate, "rows are no copies", lambda seed: pl.concat([people(seed, 300)] * 3)),
    "times in another unit": (
        of_survival,
        "calibration in the large",
        lambda seed: patients(seed).with_columns(pl.col("time") / 12),
    ),
    "an exposure in months": (
        functools.partial(monitor, kind="tariff"),
        "exposure",
        lambda seed: late(
            worlds.policies(ROWS, seed).with_columns(month=people(0)["month"]), years=12 * pl.col("years")
        ),
    ),
    "unequal acceptance": (
        by_side,
        "acceptance by group",
        lambda seed: people(seed).with_columns(side=pl.col("b") > 0.5),
    ),
    "a line reversed": (audit, "direction of each line", lambda seed: people(seed).with_columns(b=1 - pl.col("b"))),
    "a base rate reversed": (
        audit,
        "signs against base rates",
        lambda seed: people(seed).with_columns(b=1 - pl.col("b")),
    ),
    "a direction contradicted": (
        functools.partial(audit, kind="declared"),
        "declared directions",
        lambda seed: people(seed).with_columns(b=1 - pl.col("b")),
    ),
    "a term unused": (audit, "every term is in use", lambda seed: people(seed).with_columns(pl.col("a") / 100)),
    "no skill": (audit, "better than a constant", lambda seed: shuffled(people(seed, 2 * ROWS), seed)),
    "a leak": (
        audit,
        "no leak of the outcome",
        lambda seed: people(seed).with_columns(a=4 * pl.col("y") + pl.col("a")),
    ),
    "hazards that converge": (of_survival, "proportional hazards", lambda seed: patients(seed, 0.0)),
    "odds that converge": (
        functools.partial(audit, kind="ordinal"),
        "proportional odds",
        lambda seed: patients(seed, 0.0),
    ),
    "an unknown stratum": (of_survival, "known strata", lambda seed: late(patients(seed), site=7)),
    "an empty month": (monitor, "volume", lambda seed: people(seed).filter(pl.col("month") != 2)),
    "a shifted score": (monitor, "stability of the score", lambda seed: late(people(seed), a=pl.col("a") + 0.7)),
    "a shifted feature": (monitor, "stability of each feature", lambda seed: late(people(seed), b=pl.col("b") + 0.6)),
    "a move within a line": (
        monitor,
        "stability of each feature",
        lambda seed: late(people(seed), b=pl.when(pl.col("b") < 0).then(pl.col("b") - 1).otherwise("b")),
    ),
    "a move between levels of a line": (
        monitor,
        "stability of each feature",
        lambda seed: late(people(seed), job=pl.col("job").replace("nurse", "pilot")),
    ),
    "more missing": (monitor, "missing values", lambda seed: late(people(seed), b=pl.when(~every_tenth).then("b"))),
    "a new level": (
        monitor,
        "values that training never met",
        lambda seed: late(people(seed), job=pl.when(every_tenth).then(pl.lit("spy")).otherwise("job")),
    ),
    "a new stratum": (
        functools.partial(monitor, kind="survival"),
        "values that training never met",
        lambda seed: late(patients(seed), site=7),
    ),
    "a fall in AUC": (monitor, "discrimination", lambda seed: with_late_people(seed, slope=0.3)),
    "a line reversed in one month": (
        monitor,
        "order of the lines",
        lambda seed: people(seed).with_columns(b=pl.when(month=2).then(1 - pl.col("b")).otherwise("b")),
    ),
    "levels swapped from a month on": (
        monitor,
        "order of the lines",
        lambda seed: people(seed).with_columns(job=pl.when(pl.col("month") >= 3).then(swapped_jobs).otherwise("job")),
    ),
    "a grade off by 0.9": (
        functools.partial(audit, grades=[0.1, 0.2, 0.3]),
        "calibration by grade",
        lambda seed: people(seed, bend=0.9, shift=-0.1),
    ),
    "a month's level": (monitor, "calibration in the large", lambda seed: with_late_people(seed, shift=0.5)),
    "a month's slope": (monitor, "calibration slope", lambda seed: with_late_people(seed, slope=0.4)),
    "overfitting": (unshrunk, "overfitting", lambda seed: with_noise(people(seed, 400), seed)),
    "a heavy ridge": (functools.partial(validate, ridge=100), "too much shrinkage", lambda seed: people(seed, 1000)),
    "a search of noise": (validate, "better than a constant", lambda seed: shuffled(people(seed, 500), seed)),
    "a site that differs": (
        functools.partial(validate, site="side"),
        "calibration by site",
        lambda seed: with_side(seed, shift=0.7),
    ),
}
SOUND = {
    "audit": (by_side, people),
    "audit of few rows": (by_side, lambda seed: people(seed, 400)),
    "audit of a tariff": (functools.partial(audit, kind="tariff"), lambda seed: worlds.policies(ROWS, seed)),
    "audit of survival": (of_survival, patients),
    "audit of ordered classes": (functools.partial(audit, kind="ordinal"), patients),
    "monitor": (monitor, people),
    "monitor of few rows": (monitor, lambda seed: people(seed, 240)),
    "monitor of survival": (functools.partial(monitor, kind="survival"), patients),
    "validate": (validate, lambda seed: people(seed, 1000)),
}


def reviews(review, rows_of):
    for seed in range(1, RUNS + 1):
        rows = rows_of(seed)
        weight = np.random.default_rng(seed + 3000).lognormal(0, 0.3, rows.height)
        yield review(rows, weight * SCALES[seed % len(SCALES)])


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault, record_property):
    review, check, rows_of = FAULTS[fault]
    found = sum(check in each.checks.filter(result="finding")["check"] for each in reviews(review, rows_of))
    record_property("found", found)
    assert found >= 0.95 * RUNS


@pytest.mark.parametrize("world", SOUND)
def test_an_unchanged_population_seldom_has_a_finding_and_nothing_passes_past_its_threshold(world, record_property):
    found = list(reviews(*SOUND[world]))
    record_property("alarms", alarms := sum(bool(each.findings) for each in found))
    assert alarms <= 0.1 * RUNS
    passed = pl.concat(each.tested for each in found).filter(result="passed")
    is_outside = (pl.col("value") < pl.col("lower")) | (pl.col("value") > pl.col("upper"))
    assert passed.height and passed.filter(is_outside).is_empty()


@pytest.mark.parametrize("review", [by_side, monitor])
@pytest.mark.parametrize("weights", [np.ones(900), np.arange(900) % 3 + 1.5])
def test_the_scale_of_sampling_weights_changes_no_figure_of_a_verdict(review, weights):
    rows = late(people(1, 900), a=pl.col("a") + 1)

    def p_values(found):
        return found.tested["p_value"].drop_nulls().sort().to_list()

    first, *others = (review(rows, weights * scale) for scale in (1 / weights.sum(), 1e-30, 1000, 1e15))
    for each in others:
        assert each.findings == first.findings and each.checks["result"].equals(first.checks["result"])
        assert p_values(each) == pytest.approx(p_values(first), rel=1e-3, abs=1e-6)
