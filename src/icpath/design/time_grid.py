"""The event times of each stratum as numbered cells, which is all that Cox's loss needs to know of time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.design.events import choose_events, event_flags
from icpath.errors import InputError, listed
from icpath.losses.cox import Cox
from icpath.model.records import Baseline, Timing
from icpath.tables.columns import Level
from icpath.tables.follow_up import FollowUp, rows_text

MOST_STRATA = 10_000
STREAM_DIGITS = 4  # so that whole days are exact for 27 years, and each power of ten has 9,000 cells at most
# Where a stratum has more event times, terms are chosen with runs of them taken as ties. Sums by cell then stay in the
# processor's cache, which on a million rows halves the time of a fit. The values are fitted on the exact times.
_PLANNING_CELLS = 2048
_MOST_STEPS, _FEWEST_STEPS = 20_000, 50  # that a model keeps of all its baselines, and of any one that has so many


def rounded_up(times: Floats, digits: int) -> Floats:
    """To so many significant digits, or for 0 not at all."""
    if not digits:
        return times
    powers = np.clip(digits - 1 - np.floor(np.log10(np.where(times > 0, times, 1))), -22, 22)
    up, down = 10.0 ** np.maximum(powers, 0), 10.0 ** np.maximum(-powers, 0)  # both exact
    return np.asarray(np.ceil(times * up / down * (1 - 1e-12)) * down / up)


def _distinct(values: Floats) -> Floats:
    """In order. NumPy's own hashes them first, which takes longer than sorting."""
    values = np.sort(values)
    return np.asarray(values[np.r_[values[1:] != values[:-1], True][: len(values)]])


def by_stratum(outcome: FollowUp) -> Iterator[tuple[Level | None, Array | slice]]:
    """Each stratum that occurs, and its rows."""
    if outcome.strata is None:
        yield None, slice(None)
        return
    counts = np.bincount(outcome.strata.codes, minlength=len(outcome.strata.levels))
    _check_strata(outcome.strata.name, int(np.count_nonzero(counts)))
    order, ends = np.argsort(outcome.strata.codes, kind="stable"), counts.cumsum()
    for code in np.flatnonzero(counts).tolist():
        yield outcome.strata.levels[code], order[ends[code] - counts[code] : ends[code]]


def _check_strata(name: str | None, count: int) -> None:
    if count > MOST_STRATA:
        raise InputError(f"{name!r} makes more than {MOST_STRATA:,} strata. Give each stratum more rows.")


@dataclass(frozen=True, eq=False)
class TimeProfile:
    """The distinct times of each stratum, by each value of the event's column. Those of several parts add up.

    `timing` does not yet say which values are events. `sudden` names, by value, rows that leave as they enter.
    """

    name: str
    timing: Timing
    weights: Mapping[Level, float]
    times: Mapping[tuple[Level | None, Level], Floats]
    sudden: Mapping[Level, str]

    @classmethod
    def of(cls, outcome: FollowUp, weight: Floats | None, digits: int) -> "TimeProfile":
        event, times = outcome.event, rounded_up(outcome.time.values, digits)
        totals = np.bincount(event.codes, weight, len(event.levels))
        met = {code: event.levels[code] for code in np.flatnonzero(totals).tolist()}
        found = {
            (stratum, level): own
            for stratum, rows in by_stratum(outcome)
            for code, level in met.items()
            if len(own := _distinct(times[rows][event.codes[rows] == code]))
        }
        entry, strata = (each.name if each else None for each in (outcome.entry, outcome.strata))
        is_changed = bool(digits and (times != outcome.time.values).any())
        timing = Timing(event.name, (), (), entry, strata, outcome.time.is_duration, digits * is_changed)
        sudden = {}
        for code, level in met.items() if outcome.entry else ():
            if (rows := (outcome.at_risk == 0) & (event.codes == code)).any():
                sudden[level] = rows_text(rows, None if digits else 0)
        return cls(outcome.name, timing, {level: float(totals[code]) for code, level in met.items()}, found, sudden)

    def __add__(self, other: "TimeProfile") -> "TimeProfile":
        weights, none = Counter(self.weights), np.zeros(0)
        weights.update(other.weights)
        times = {key: _distinct(np.r_[self.times.get(key, none), own]) for key, own in other.times.items()}
        timing = replace(self.timing, digits=max(self.timing.digits, other.timing.digits))
        return TimeProfile(self.name, timing, weights, {**self.times, **times}, {**other.sudden, **self.sudden})

    def read(self, pos_label: Level | None, censored: Sequence[Level] | None) -> Timing:
        """With the values that are the event."""
        if len({isinstance(level, str) for level in self.weights}) > 1:
            raise InputError(f"The event {self.timing.event!r} holds different types in different parts of the data.")
        levels = sorted(self.weights)
        events = choose_events(self.timing.event, levels, pos_label)
        return replace(self.timing, events=events, censored=tuple(each for each in levels if each not in events))

    def grid(self, timing: Timing, events: Sequence[Level]) -> "TimeGrid":
        """`events` are the values of these rows that are the event."""
        if sudden := [self.sudden[level] for level in events if level in self.sudden]:
            raise InputError(
                f"The event comes at the very entry in {sudden[0]}. Such a row is never at risk: enter it sooner."
            )
        lasts: dict[Level | None, float] = {}
        for (stratum, _), own in self.times.items():
            lasts[stratum] = max(lasts.get(stratum, 0.0), float(own[-1]))
        _check_strata(timing.strata, len(lasts))
        strata = sorted(lasts, key=lambda each: (isinstance(each, str), each))
        pieces = ([self.times[each, level] for level in events if (each, level) in self.times] for each in strata)
        times = [own[0] if len(own) == 1 else _distinct(np.concatenate([np.zeros(0), *own])) for own in pieces]
        weight = sum(self.weights.get(level, 0.0) for level in events)
        return TimeGrid(timing, tuple(strata), times, [lasts[each] for each in strata], weight)


@dataclass(frozen=True, eq=False)
class TimeGrid:
    """Each stratum has a cell before its first event time, and then one for each. `events` is their total weight."""

    timing: Timing
    strata: tuple[Level | None, ...]
    times: Sequence[Floats]
    lasts: Sequence[float]
    events: float

    @classmethod
    def of(cls, outcome: FollowUp, weight: Floats | None, timing: Timing) -> "TimeGrid":
        """Of rows in memory, whose events are read as a model's were."""
        codes = np.flatnonzero(np.bincount(outcome.event.codes[event_flags(outcome.event, timing)]))
        events = [outcome.event.levels[code] for code in codes]
        return TimeProfile.of(outcome, weight, 0).grid(replace(timing, digits=0), events)

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *(len(own) + 1 for own in self.times)], dtype=np.int64)

    def check_events(self) -> None:
        if not self.events:
            raise InputError(
                f"There are no events: in every row {self.timing.event!r} is {listed(self.timing.censored)}, "
                "which means censored. If that is the event, say so with pos_label (--positive)."
            )

    def loss(self, weights_are_copies: bool) -> Cox:
        exact = Cox(None, self.starts, self.events, weights_are_copies)
        if self.rough is self:
            return exact
        pieces = zip(self.times, self.rough.times, self.rough.starts, strict=False)
        cells = np.concatenate([start + np.r_[0, ends.searchsorted(own) + 1] for own, ends, start in pieces])
        return replace(
            exact, rough=replace(exact, starts=self.rough.starts, cells=cells.astype(np.int32), is_rough=True)
        )

    @cached_property
    def rough(self) -> "TimeGrid":
        """With only the last of each run of event times, if there are very many."""
        if all(len(own) <= 4 * _PLANNING_CELLS for own in self.times):
            return self
        return replace(self, times=[own[_run_ends(len(own))] for own in self.times])

    def stays(self, outcome: FollowUp) -> Array:
        """For each row, twice its cell of exit and 1 more for an event, and the cell after which it is at risk."""
        is_event, places = event_flags(outcome.event, self.timing), {each: at for at, each in enumerate(self.strata)}
        found = np.empty((len(is_event), 2), dtype=np.int32)
        for stratum, rows in by_stratum(outcome):
            if stratum not in places:
                raise InputError(f"Column {self.timing.strata!r} changed between two readings of the data.")
            times, start = self.times[places[stratum]], self.starts[places[stratum]]
            exits = self._cells(times, outcome.time.values[rows])
            entries = 0
            if outcome.entry:  # rounding must leave a row at risk for its own event
                entries = np.minimum(self._cells(times, outcome.entry.values[rows]), exits - is_event[rows])
            found[rows, 0], found[rows, 1] = 2 * (start + exits) + is_event[rows], start + entries
        return found

    def _cells(self, times: Floats, values: Floats) -> Array:
        values = rounded_up(values, self.timing.digits)
        order, cells = np.argsort(values), np.empty(len(values), dtype=np.int32)
        cells[order] = times.searchsorted(values[order], side="right")  # in order, the search stays in the cache
        return cells

    def at_risk(self, sums: Floats) -> Floats:
        """For each cell, the risk of all who are at risk in it, from `Cox.baseline_sums`."""
        pieces = np.split(sums[:, 0], self.starts[1:-1])
        return np.concatenate([own[::-1].cumsum()[::-1] for own in pieces])

    def baselines(self, sums: Floats, score_sums: Floats | None = None) -> tuple[Baseline, ...]:
        """Breslow's estimate. `score_sums`, the same sums with each weight times its score, allow intervals."""
        risks = np.maximum(self.at_risk(sums), np.maximum(sums[:, 1], 1e-300))
        steps = [sums[:, 2] / risks]
        if score_sums is not None:
            steps += [steps[0] / risks, steps[0] * self.at_risk(score_sums) / risks]
        found, cells = [], int(self.starts[-1])
        for stratum, times, last, start in zip(self.strata, self.times, self.lasts, self.starts.tolist(), strict=False):
            hazards, *further = (each[start + 1 : start + 1 + len(times)].cumsum() for each in steps)
            kept = _spaced(len(times), max(_FEWEST_STEPS, len(times) * _MOST_STEPS // cells), hazards)
            if further:
                further[1] = further[1] / np.maximum(hazards, 1e-300)
            own_times, own, *rest = (tuple(each[kept].tolist()) for each in (times, hazards, *further))
            found.append(Baseline(stratum, own_times, own, last, *rest))
        return tuple(found)


def _run_ends(count: int) -> Array:
    """Runs grow shorter towards the end, where few are left at risk."""
    if count <= _PLANNING_CELLS:
        return np.arange(count)
    left = np.r_[np.linspace(1, count, _PLANNING_CELLS // 2), np.geomspace(1, count, _PLANNING_CELLS // 2)]
    return np.unique(count - left.astype(int))


def _spaced(count: int, most: int, hazards: Floats) -> Array:
    """All places, or some that are spread half evenly and half by the hazard, so that no step grows large."""
    if count <= most:
        return np.arange(count)
    progress = np.arange(1, count + 1) / count + hazards / hazards[-1]
    return np.unique(np.minimum(progress.searchsorted(np.linspace(0, 2, most)), count - 1))


def concordance(stays: Array, scores: Floats, weight: Floats, event_weight: Floats | None = None) -> float:
    """Harrell's C: of the pairs in which one row has its event while the other stays at risk, the share in which the
    first has the higher score. Tied scores count half. `event_weight` takes the place of the first row's weight.

    Rows are compared within their stratum. It is NaN if there is no such pair.
    """
    return Pairs.of(stays).concordance(np.unique(scores, return_inverse=True)[1], weight, event_weight)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Stays, sorted once for the `concordance` of many scores or weights."""

    stays: Array
    by_exit: Array
    by_entry: Array

    @classmethod
    def of(cls, stays: Array) -> "Pairs":
        return cls(stays, *(np.argsort(-keys.astype(np.int64)) for keys in (stays[:, 0] ^ 1, stays[:, 1])))

    def concordance(self, ranks: Array, weight: Floats, event_weight: Floats | None = None) -> float:
        """`ranks` are the scores' places among the distinct ones."""
        firsts = weight if event_weight is None else event_weight
        pairs, agreeing = _kernels.concordant_pairs(
            self.stays, weight, firsts, ranks.astype(np.int64, copy=False), self.by_exit, self.by_entry
        )
        return agreeing / pairs if pairs > 1e-9 * weight.max(initial=0) ** 2 else np.nan
