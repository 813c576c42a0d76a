"""Kaplan-Meier curves by risk group, with the numbers at risk."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from icpath.arrays import Floats
from icpath.model.conditions import number_text
from icpath.model.survival import has_competing
from icpath.model.table.risks import group_names
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.survival import Times
from icpath.review.results import Figure, Section, for_reading
from icpath.review.statistics.estimates import dense_ranks
from icpath.review.statistics.grouping import Grouping
from icpath.review.statistics.kaplan_meier import KaplanMeier
from icpath.selection.assembly import bands_of

_THIRDS = {1: ["all"], 2: ["low", "high"], 3: ["low", "intermediate", "high"]}
_MOST_STEPS = 5  # between the round times


def risk_curves(outcomes: Outcomes) -> dict[str, KaplanMeier]:
    """A bedside score's own groups, or else thirds of the score, from the least risk up. Equal scores share one."""
    assert isinstance(outcomes, Times)
    points = outcomes.model.points
    if points and points.groups:
        groups = Grouping(np.searchsorted(points.groups, outcomes.scores), list(group_names(outcomes.model)))
    else:
        cuts = bands_of(outcomes.scores, outcomes.weight, 3).cuts
        groups = Grouping(np.searchsorted(cuts, outcomes.scores), _THIRDS[len(cuts) + 1])
    filled = {name: rows for name, rows in zip(groups.names, groups.members(), strict=True) if len(rows)}
    effects = outcomes.design_effects(len(outcomes.horizons) - 1, dense_ranks(groups.codes))
    return {
        name: replace(outcomes.curve.take(rows), design_effect=effect)
        for (name, rows), effect in zip(filled.items(), effects.tolist(), strict=True)
    }


def round_times(outcomes: Outcomes) -> Floats:
    """A few at even steps through the follow-up."""
    assert isinstance(outcomes, Times)
    first, last = max(float(outcomes.entry.min()), 0.0), float(outcomes.time.max())
    least = (last - first or 1.0) / (_MOST_STEPS + 1)
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(each * unit for each in (1, 2, 2.5, 5, 10) if each * unit > least)
    return np.array([float(f"{step * each:.12g}") for each in range(math.ceil(first / step), int(last / step) + 1)])


def curve_section(outcomes: Outcomes) -> Section:
    """At round times, and at the horizons."""
    assert isinstance(outcomes, Times)
    times, tables = np.union1d(round_times(outcomes), outcomes.horizons), []
    for name, curve in risk_curves(outcomes).items():
        columns = {"time": times, "at_risk": curve.present(times, curve.copies), "events": curve.events_by(times)}
        columns |= {"survival": curve.survival(times)} | dict(zip(("low", "high"), curve.interval(times), strict=True))
        tables.append(pl.DataFrame({"group": name} | columns, nan_to_null=True))
    table, points = pl.concat(tables), outcomes.model.points
    counts = table.with_columns(pl.col("at_risk", "events").round().cast(pl.Int64))
    name, estimate = "survival", "Survival is Kaplan and Meier's"
    if has_competing(outcomes.model):
        name, estimate = "cumulative incidence", "The cumulative incidence is Aalen and Johansen's"
        turned = counts.with_columns(survival=1 - pl.col("survival"), low=1 - pl.col("high"), high=1 - pl.col("low"))
        counts = turned.rename({"survival": name})
    rows = for_reading(counts, {name})
    rows = [row | {"time": Figure(number_text(time))} for row, time in zip(rows, table["time"], strict=True)]
    note = (
        f"The groups are {'those of the model' if points and points.groups else 'thirds of the score on these rows'}. "
        f"Events are those up to each time. {estimate}, with a 95% interval, and is blank where the "
        "rows do not show it."
    )
    if len(outcomes.model.baselines) > 1:
        note += " Strata are pooled."
    return Section(f"{name.capitalize()} by risk group", rows, note, table=table)
