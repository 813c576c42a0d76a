"""A target of times to an event, some of them cut short."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError, counted, listed
from icpath.tables.columns import Column, Levels, Numbers

_SECONDS_A_DAY = 86400.0
_ROWS_NAMED = 5
_MOST_STATES = 20


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Each row is at risk after its `entry`, or from the start, up to its `time`. `event` says how it left.

    It has a column's `name`, `take` and `missing`. Durations are in days. If it was given as two dates, `time` is the
    days between them, `start` names the first, and no row enters late.
    """

    time: Numbers
    event: Levels
    entry: Numbers | None = None
    strata: Levels | None = None
    start: str | None = None

    @property
    def name(self) -> str:
        return self.time.name

    def take(self, rows: Any) -> "FollowUp":
        entry, strata = self.entry and self.entry.take(rows), self.strata and self.strata.take(rows)
        return FollowUp(self.time.take(rows), self.event.take(rows), entry, strata, self.start)

    def missing(self) -> Array:
        return self.event.missing()

    @property
    def at_risk(self) -> Floats:
        """For how long."""
        return self.time.values if self.entry is None else self.time.values - self.entry.values

    @classmethod
    def checked(
        cls,
        time: Column,
        event: Column,
        entry: Column | None,
        strata: Column | None,
        first_row: int | None = 0,
        *,
        may_wait: bool = False,
    ) -> "FollowUp":
        """`first_row` is how many rows come before these, or None if that is not known.

        With `may_wait`, a row with neither a time nor an event passes, as one whose outcome is `missing`.
        """

        def refuse(faulty: Array, fault: str, cure: str) -> None:
            if may_wait:
                faulty = faulty & ~(time.missing() & event.missing())
            if faulty.any():
                raise InputError(f"{fault} in {rows_text(faulty, first_row)}. {cure}")

        lengths = {len(each.missing()) for each in (time, event, entry, strata) if each is not None}
        if len(lengths) > 1:
            raise InputError(f"X and y have inconsistent numbers of samples: {listed(sorted(lengths))}.")
        first_date = None
        if entry and _is_date(entry):
            if not (_is_date(time) or time.missing().all()):
                raise InputError(f"The entry {entry.name!r} holds dates, so the time {time.name!r} must too.")
            ends, starts = _seconds(time), _seconds(entry)
            refuse(time.missing(), f"The end date {time.name!r} is missing", "Give the date of the last contact.")
            refuse(entry.missing(), f"The start date {entry.name!r} is missing", "Drop those rows, or fill it in.")
            refuse(ends < starts, f"The end date {time.name!r} is before the start {entry.name!r}", "Check both.")
            time, first_date = Numbers(time.name, ends - starts, is_duration=True), entry.name
            entry = None
        times = {role: _times(each, role) for role, each in (("time", time), ("entry", entry)) if each}
        for role, own in times.items():
            refuse(own.missing(), f"The {role} {own.name!r} is missing", "Drop those rows, or fill it in.")
            refuse(own.values < 0, f"The {role} {own.name!r} is negative", "Check the dates that it came from.")
            refuse(np.isinf(own.values), f"The {role} {own.name!r} is infinite", "Give the time of the last contact.")
        end, start = times["time"], times.get("entry")
        if start:
            if end.is_duration != start.is_duration:
                raise InputError(f"Of {time.name!r} and {start.name!r}, only one holds durations. Give both one unit.")
            late = start.values > end.values
            refuse(late, f"The entry {start.name!r} comes after the exit {time.name!r}", "Both count from one origin.")
        refuse(event.missing(), f"The event {event.name!r} is missing", "Drop those rows, or say how they ended.")
        states = event.as_levels()
        if np.count_nonzero(np.bincount(states.codes + 1, minlength=1)[1:]) > _MOST_STATES:
            raise InputError(
                f"The event {event.name!r} has more than {_MOST_STATES} values. Give the time first, then the event."
            )
        if isinstance(strata, Numbers) and (strata.is_date or strata.is_duration):
            raise InputError(f"The strata {strata.name!r} hold dates or durations. Make them text or numbers.")
        if strata is not None:
            refuse(strata.missing(), f"The stratum {strata.name!r} is missing", "Give those rows a stratum.")
        return cls(end, states, start, strata.as_levels() if strata else None, first_date)


def rows_text(chosen: Array, first_row: int | None = 0) -> str:
    """Such as "2 rows: 3, 17", counting from 1."""
    places = np.flatnonzero(chosen) + 1 + (first_row or 0)
    named = ", ".join(map(str, places[:_ROWS_NAMED]))
    if len(places) > _ROWS_NAMED:
        named += ", ..."
    where = " of one partition" if first_row is None else ""
    return f"row {named}{where}" if len(places) == 1 else f"{counted(len(places), 'row')}{where}: {named}"


def _is_date(column: Column) -> bool:
    return isinstance(column, Numbers) and column.is_date


def _seconds(dates: Column) -> Floats:
    """A column that is empty throughout may be of any type."""
    return dates.values.astype(float) if isinstance(dates, Numbers) else np.full(len(dates.codes), np.nan)


def _times(column: Column, role: str) -> Numbers:
    if isinstance(column, Levels):
        if not column.missing().all() and isinstance(column.levels[0], str | bool):
            advice = " Give the time first, and then the event." if role == "time" else ""
            raise InputError(
                f"The {role} {column.name!r} must hold numbers or dates, not {listed(column.levels, 3)}.{advice}"
            )
        numbers = [np.nan if isinstance(each, str) else each for each in column.levels]
        return Numbers(column.name, column.recoded(numbers, np.nan, float))
    if column.is_date:
        raise InputError(
            f"The time {column.name!r} holds dates. Name the dates on which follow-up starts as entry (--entry)."
        )
    values = np.asarray(column.values, dtype=float)
    return replace(column, values=values / _SECONDS_A_DAY if column.is_duration else values)


Outcome = Column | FollowUp
