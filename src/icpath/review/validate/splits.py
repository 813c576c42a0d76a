"""Whether a procedure carries over to later periods, and to other sites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.errors import InputError, counted
from icpath.model.conditions import level_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.metrics import discrimination
from icpath.review.results import Section, frame_of
from icpath.review.statistics.grouping import NO_ORDER, Grouping, periods_in
from icpath.review.tables.calibration import means_note, summary_row, summary_rows
from icpath.review.verdicts.calibration_checks import level_check, slope_check, unchecked
from icpath.review.verdicts.checks import Check
from icpath.tables.columns import Column

_MOST_SITES = 100
_LEAST_EARLIER = 1 / 3  # of the rows, or a period would test a far smaller model than the user's


@dataclass(frozen=True, eq=False)
class Splits:
    """For each named period or site, the rows to fit on and the rows to test on."""

    unit: str
    how: str
    rows: dict[str, tuple[Array, Array]]


def by_time(column: Column, every: str | None) -> Splits:
    if not (periods := periods_in(column, every)).has_order:
        raise InputError(f"{column.name!r} cannot be the time. {NO_ORDER}")
    rows = {
        name: (np.flatnonzero(periods.codes < place), own)
        for place, (name, own) in enumerate(zip(periods.names, periods.members(), strict=True))
        if len(own) and place > periods.codes.min()
    }
    if not rows:
        raise InputError(f"Validation by time needs two periods or more, but {column.name!r} has one.")
    late = {name: both for name, both in rows.items() if len(both[0]) >= _LEAST_EARLIER * len(periods.codes)}
    return Splits("period", "all earlier ones", late or dict([rows.popitem()]))


def levels_of(column: Column, what: str) -> Grouping:
    levels = column.as_levels()
    if (missing := levels.missing()).any():
        raise InputError(
            f"The {what} {column.name!r} is missing in {counted(missing.sum(), 'row')}. Fill or drop those."
        )
    present, codes = np.unique(levels.codes, return_inverse=True)
    if len(present) < 2:
        raise InputError(f"Validation by {what} needs two or more, but {column.name!r} has one.")
    # In the order of their values, which is the same for every frame library.
    order = sorted(range(len(present)), key=lambda place: levels.levels[present[place]])
    return Grouping(np.argsort(order)[codes], [level_text(levels.levels[present[place]]) for place in order])


def by_site(column: Column) -> Splits:
    sites = levels_of(column, "site")
    if len(sites.names) > _MOST_SITES:
        raise InputError(
            f"{column.name!r} has {len(sites.names):,} sites, but at most {_MOST_SITES} are left out in turn. "
            "Pass it as groups instead."
        )
    both = ((np.flatnonzero(sites.codes != place), own) for place, own in enumerate(sites.members()))
    return Splits("site", "all the others", dict(zip(sites.names, both, strict=True)))


def split_table(splits: Splits, found: Sequence[Outcomes | str]) -> pl.DataFrame | None:
    rows = [
        {splits.unit: name, "fitted_on": len(fitted)} | summary_row(each, discrimination(each))
        for (name, (fitted, _)), each in zip(splits.rows.items(), found, strict=True)
        if isinstance(each, Outcomes)
    ]
    return frame_of(rows) if rows else None


def split_checks(splits: Splits, found: Sequence[Outcomes | str]) -> list[Check]:
    named = dict(zip(splits.rows, found, strict=True))
    tested = {name: each for name, each in named.items() if isinstance(each, Outcomes)}
    checks = [Check.skipped(f"{splits.unit} {name}", each) for name, each in named.items() if isinstance(each, str)]
    if flat := [name for name, each in tested.items() if not each.events()[0]]:
        checks.append(Check.skipped(f"discrimination in {', '.join(flat)}", "Only one class or outcome occurs."))
    for name, each in tested.items():
        checks += [replace(own, name=f"{own.name}, in {splits.unit} {name}") for own in unchecked(each)]
    cases = [
        replace(
            case,
            period=f"{splits.unit} {name}",
            fault=f"The model does not carry over from a fit on {splits.how}. {case.fault}",
            advice=f"Expect as much in a new {splits.unit}. {case.advice}",
            topic=check.name + case.topic,
        )
        for name, each in tested.items()
        for check in (level_check(each, len(tested)), slope_check(each, len(tested)))
        for case in check.cases
    ]
    if cases:
        has_level = any(each.calibration(0) is not None for each in tested.values())
        reason = "" if has_level else "Only the slope could be checked."
        checks.insert(0, Check(f"calibration by {splits.unit}", cases, reason=reason))
    return checks


def split_section(splits: Splits, outcomes: Outcomes, table: pl.DataFrame) -> Section:
    note = f"Each {splits.unit} is scored by a whole new fit on {splits.how}. Brackets hold 95% intervals."
    return Section(f"By {splits.unit}", summary_rows(outcomes, table), note + means_note(outcomes))
