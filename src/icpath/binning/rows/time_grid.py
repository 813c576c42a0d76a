"""The times of each stratum's events, of any kind, as numbered cells: all that Cox's loss needs to know of time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.rows.events import endings_of_levels, row_endings, with_values_read
from icpath.errors import InputError, listed, unknown
from icpath.losses.cox import CellHazards, Cox
from icpath.losses.grouped_times import FEWEST_TIES
from icpath.losses.risk_sets import (
    CENSORED,
    COMPETING,
    EVENT,
    Lingering,
    endings_of,
    exits_of,
    risk_intervals_of,
    sums_before,
)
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


def by_stratum(outcome: FollowUp) -> Iterator[tuple[Level | None, Array | slice]]:
    """Each stratum that occurs, and its rows."""
    if outcome.strata is None:
        yield None, slice(None)
        return
    counts = np.bincount(outcome.strata.codes, minlength=len(outcome.strata.levels))
    _check_strata(outcome.strata.name, int(np.count_nonzero(counts)))
    rows = np.split(np.argsort(outcome.strata.codes, kind="stable"), counts.cumsum())
    for code in np.flatnonzero(counts):
        yield outcome.strata.levels[code], rows[code]


def _check_strata(name: str | None, count: int) -> None:
    if count > MOST_STRATA:
        raise InputError(f"{name!r} makes more than {MOST_STRATA:,} strata. Give each stratum more rows.")


@dataclass(frozen=True, eq=False)
class TimeProfile:
    """The distinct times of each stratum, by each value of the event's column. Those of several parts add up.

    `timing` does not yet say which values are events. `sudden` names, by value, rows that leave as they enter.
    `known` also has the values that a resample lacks.
    """

    name: str
    timing: Timing
    weights: Mapping[Level, float]
    times: Mapping[tuple[Level | None, Level], Floats]
    sudden: Mapping[Level, str]
    known: frozenset[Level]

    @classmethod
    def of(cls, outcome: FollowUp, weight: Floats | None, digits: int) -> "TimeProfile":
        event, times = outcome.event, rounded_up(outcome.time.values, digits)
        totals = np.bincount(event.codes, weight, len(event.levels))
        met = {code: event.levels[code] for code in np.flatnonzero(totals).tolist()}
        found: dict[tuple[Level | None, Level], Floats] = {}
        for stratum, rows in by_stratum(outcome):
            own, codes = times[rows], event.codes[rows]
            found |= {(stratum, level): np.unique(own[codes == code]) for code, level in met.items() if code in codes}
        entry, strata = (each.name if each else None for each in (outcome.entry, outcome.strata))
        digits_kept = digits if (times != outcome.time.values).any() else 0
        timing = Timing(event.name, (), (), entry, strata, outcome.time.is_duration, digits_kept)
        if outcome.start is not None:
            timing = replace(timing, entry=outcome.start, from_dates=True)
        sudden = {}
        for code, level in met.items() if outcome.entry else ():
            is_sudden = (outcome.at_risk == 0) & (event.codes == code)
            if is_sudden.any():
                sudden[level] = rows_text(is_sudden, None if digits else 0)
        weights = {level: float(totals[code]) for code, level in met.items()}
        return cls(outcome.name, timing, weights, found, sudden, frozenset(event.levels))

    def __add__(self, other: "TimeProfile") -> "TimeProfile":
        weights, none = Counter(self.weights), np.zeros(0)
        weights.update(other.weights)
        times = {key: np.unique(np.r_[self.times.get(key, none), own]) for key, own in other.times.items()}
        timing = replace(self.timing, digits=max(self.timing.digits, other.timing.digits))
        sudden = {**other.sudden, **self.sudden}
        return TimeProfile(self.name, timing, weights, {**self.times, **times}, sudden, self.known | other.known)

    def read(self, pos_label: Level | None, censored: Sequence[Level] | None) -> Timing:
        """With what each value of the event's column means."""
        if len({isinstance(level, str) for level in self.weights}) > 1:
            raise InputError(f"The event {self.timing.event!r} holds different types in different parts of the data.")
        levels = sorted(self.weights)
        for level in censored or ():
            if level not in self.known:
                raise unknown(f"Among the values of {self.timing.event!r}, censored", level, levels)
        return with_values_read(self.timing, levels, pos_label, censored)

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
        competing = [level for level in timing.competing if level in self.weights]
        ending = [*events, *competing]
        pieces = ([self.times[each, level] for level in ending if (each, level) in self.times] for each in strata)
        times = [np.unique(np.concatenate([np.zeros(0), *own])) for own in pieces]
        weight = sum(self.weights.get(level, 0.0) for level in events)
        return TimeGrid(timing, tuple(strata), times, [lasts[each] for each in strata], weight, bool(competing))


@dataclass(frozen=True, eq=False)
class TimeGrid:
    """`times` are each stratum's, of the events and of any competing ones. `events` is the former's total weight."""

    timing: Timing
    strata: tuple[Level | None, ...]
    times: Sequence[Floats]
    lasts: Sequence[float]
    events: float
    has_competing: bool

    @classmethod
    def of(cls, outcome: FollowUp, weight: Floats | None, timing: Timing) -> "TimeGrid":
        """Of rows in memory, whose events are read as a model's were."""
        endings = zip(outcome.event.levels, endings_of_levels(outcome.event, timing), strict=True)
        events = [level for level, ending in endings if ending == EVENT]
        return TimeProfile.of(outcome, weight, 0).grid(replace(timing, digits=0), events)

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *(len(own) + 1 for own in self.times)], dtype=np.int64)

    @property
    def is_coarse(self) -> bool:
        """Whether so many events share each time that it stands for the interval which it ends."""
        return self.events >= FEWEST_TIES * sum(map(len, self.times))

    def check_events(self) -> None:
        if self.events:
            return
        timing = self.timing
        meaning = "censored, or a competing event" if timing.competing else "censored"
        raise InputError(
            f"There are no events: in every row {timing.event!r} is {listed([*timing.censored, *timing.competing])}, "
            f"which means {meaning}. If that is the event, say so with pos_label (--positive)."
        )

    def loss(self, weights_are_copies: bool) -> Cox:
        exact = Cox(None, self.starts, self.events, weights_are_copies, self.has_competing)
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

    def risk_intervals(self, outcome: FollowUp) -> Array:
        """Each row's, as `losses.risk_sets` describes them."""
        endings, places = row_endings(outcome, self.timing), {each: at for at, each in enumerate(self.strata)}
        found = np.empty((len(endings), 2), dtype=np.int32)
        for stratum, rows in by_stratum(outcome):
            if stratum not in places:
                raise InputError(f"Column {self.timing.strata!r} changed between two readings of the data.")
            times, start = self.times[places[stratum]], self.starts[places[stratum]]
            exits = self._cells(times, outcome.time.values[rows])
            entries = np.zeros(1, dtype=np.int32)
            if outcome.entry:  # rounding must leave a row at risk for its own event
                latest = exits - (endings[rows] != CENSORED)
                entries = np.minimum(self._cells(times, outcome.entry.values[rows]), latest)
            found[rows] = risk_intervals_of(start + exits, endings[rows], start + entries)
        return found

    def _cells(self, times: Floats, values: Floats) -> Array:
        values = rounded_up(values, self.timing.digits)
        order, cells = np.argsort(values), np.empty(len(values), dtype=np.int32)
        cells[order] = times.searchsorted(values[order], side="right")  # in order, the search stays in the cache
        return cells

    def baselines(self, hazards: CellHazards, mean_scores: Floats | None = None) -> tuple[Baseline, ...]:
        """What a model keeps of a settled loss. With `mean_scores`, by cell, it can also give intervals."""
        columns = [hazards.cumulative]
        if mean_scores is not None:
            variances = hazards.variances
            columns += [sums_before(variances, self.starts) + variances, mean_scores]
        found, steps = [], np.count_nonzero(hazards.ties) + len(self.strata)
        for stratum, times, last, start in zip(self.strata, self.times, self.lasts, self.starts.tolist(), strict=False):
            places = np.flatnonzero(hazards.ties[start + 1 : start + 1 + len(times)])
            most = max(_FEWEST_STEPS, len(places) * _MOST_STEPS // int(steps))
            kept = places[_spaced(len(places), most, hazards.cumulative[start + 1 + places])]
            cumulative, *further = (tuple(each[start + 1 + kept].tolist()) for each in columns)
            found.append(Baseline(stratum, tuple(times[kept].tolist()), cumulative, last, *further))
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


@dataclass(frozen=True, eq=False)
class Pairs:
    """Risk intervals, sorted once for the `concordance` of many scores or weights.

    `after_competing` holds those in which rows linger after a competing event, to the end of their stratum.
    """

    risk_intervals: Array
    by_exit: Array
    by_entry: Array
    starts: Array | None = None
    after_competing: "Pairs | None" = None

    @classmethod
    def of(cls, risk_intervals: Array, starts: Array | None = None) -> "Pairs":
        """Competing events need the strata's `starts`."""
        by_exit, by_entry = (
            np.argsort(-keys.astype(np.int64)) for keys in (risk_intervals[:, 0] ^ EVENT, risk_intervals[:, 1])
        )
        exits, is_competing = exits_of(risk_intervals), endings_of(risk_intervals) == COMPETING
        if starts is None or not is_competing.any():
            return cls(risk_intervals, by_exit, by_entry)
        ends = starts[starts.searchsorted(exits, side="right")] - 1
        later = np.where(is_competing[:, None], risk_intervals_of(ends, np.array(CENSORED), exits), risk_intervals)
        return cls(risk_intervals, by_exit, by_entry, starts, cls.of(later))

    def concordance(self, ranks: Array, weight: Floats, event_weight: Floats | None = None) -> float:
        """Harrell's C: of the pairs in which one row has its event while the other stays at risk, the share in which
        the first has the higher score. Tied scores count half. It is NaN if there is no such pair.

        Rows are compared within their stratum. One that has had a competing event counts with its `Lingering` weight.
        `ranks` are the scores' places among the distinct ones. `event_weight` replaces the first row's weight.
        """
        firsts = weight if event_weight is None else event_weight
        counts = self._counts(ranks, weight, firsts)
        if self.after_competing and self.starts is not None:
            lingering, exits = Lingering.among(self.risk_intervals, weight, self.starts), exits_of(self.risk_intervals)
            seconds = weight * lingering.inverses[exits] * (endings_of(self.risk_intervals) == COMPETING)
            counts += self.after_competing._counts(ranks, seconds, firsts * lingering.observed[exits])
        pairs, agreeing = counts.tolist()
        return agreeing / pairs if pairs > 1e-9 * weight.max(initial=0) ** 2 else np.nan

    def _counts(self, ranks: Array, seconds: Floats, firsts: Floats) -> Floats:
        ranks = ranks.astype(np.int64, copy=False)
        return np.array(
            _kernels.concordant_pairs(self.risk_intervals, seconds, firsts, ranks, self.by_exit, self.by_entry)
        )
