"""Rows' times at risk, and what they say by themselves: Kaplan and Meier's curve, or Aalen and Johansen's."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.losses.risk_sets import ALL_BUT_ROUNDING, COMPETING, EVENT, risk_intervals_of
from icpath.review.statistics.estimates import Z_95, ratio, wilson
from icpath.review.statistics.risk_sets import RiskSets


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """A row is at risk after its `entry`, up to its `time`. `copies` are the observations that it stands for.

    With competing events, survival is 1 less the event's cumulative incidence, and hazards are of its subdistribution.
    """

    time: Floats
    is_event: Array
    entry: Floats
    weight: Floats
    copies: Floats
    is_competing: Array
    design_effect: float = 1.0  # how many times any dependence among the rows multiplies the curve's variance

    @cached_property
    def _grid(self) -> Floats:
        """The time of each cell: one before all others, and then those of the events of any kind."""
        return np.union1d(-np.inf, self.time[self.is_event | self.is_competing])

    def _cells(self, times: Floats) -> Array:
        return self._grid.searchsorted(times, "right") - 1

    def _sets_on(self, grid: Floats) -> RiskSets:
        exits, entries = (grid.searchsorted(each, "right") - 1 for each in (self.time, self.entry))
        endings = EVENT * self.is_event + COMPETING * self.is_competing
        return RiskSets.of(risk_intervals_of(exits, endings, entries), np.array([0, len(grid)]), self.weight)

    @cached_property
    def _sets(self) -> RiskSets:
        return self._sets_on(self._grid)

    def sets_at(self, times: Floats) -> tuple[RiskSets, Array]:
        """Risk sets that also have a cell for each of these times, and those cells."""
        grid = np.union1d(self._grid, times)
        return self._sets_on(grid), grid.searchsorted(times)

    def present(self, times: Floats, values: Floats) -> Array:
        """At some rising times, the sum over the rows at risk. Those that enter at that very time count."""
        entering = np.bincount(times.searchsorted(self.entry), values, len(times) + 1)
        leaving = np.bincount(times.searchsorted(self.time, "right"), values, len(times) + 1)
        return (entering - leaving).cumsum()[:-1].clip(0.0)

    def _hazards_among(self, is_in: Array | bool) -> Floats:
        """By cell, the share of the risk set that has the event."""
        shares = replace(self._sets, weight=self.weight * is_in).hazards()[1]
        return np.where(shares > ALL_BUT_ROUNDING, 1.0, shares)

    @cached_property
    def _hazards(self) -> Floats:
        return self._hazards_among(True)

    @cached_property
    def _survivals(self) -> Floats:
        return np.asarray(np.cumprod(1 - self._hazards))

    @property
    def times(self) -> Floats:
        """Those of the events."""
        return self._grid[self._hazards > 0]

    def tie_factors(self, times: Floats, horizon: float) -> Floats:
        """-log(1 - share) / share, for the share that has the next event by a horizon: tied events add more than their
        share to the cumulative hazard. Where all have it, half an event is taken to remain.
        """
        counted = (self._hazards > 0) & (self._grid <= horizon)
        shares, events = self._hazards[counted], self._sets.of_events(self.copies)[counted]
        shares = np.where(shares < 1, shares, 1 - 0.5 / np.maximum(events, 1))
        return np.append(-np.log1p(-shares) / shares, 1.0)[self._grid[counted].searchsorted(times)]

    def event_steps(self, horizon: float) -> Floats:
        """By row, what each unit of its weight adds to the cumulative hazard by a horizon."""
        steps = self.tie_factors(self._grid, horizon) / self._sets.hazards()[0]
        return np.where(self.is_event & (self.time <= horizon), steps[self._sets.exits], 0.0)

    def events_by(self, times: Floats) -> Floats:
        """In observations."""
        return self._sets.of_events(self.copies).cumsum()[self._cells(times)]

    def last_time(self, is_in: Array | bool) -> float:
        """Rows that are left out count as 0, below which there is no time."""
        return float((self.time * is_in).max(initial=-np.inf))

    def survival(self, times: Floats, is_in: Array | bool = True) -> Floats:
        """Of all the rows, or of some. To mark those costs less than to `take` them, if they are many.

        NaN past the follow-up, unless all have had the event. NaN too if rows enter once the curve has reached 0.
        """
        hazards = self._hazards if is_in is True else self._hazards_among(is_in)
        found = np.cumprod(1 - hazards)[self._cells(times)]
        last, end = self.last_time(is_in), self._grid[hazards == 1].min(initial=np.inf)
        return np.where(np.where(found > 0, times <= last, end >= last), found, np.nan)

    def interval(self, times: Floats) -> tuple[Floats, Floats]:
        """Greenwood's 95% interval at some rising times, on the scale of log(-log).

        Where the curve is at 1 or 0 it is Wilson's, for Peto's count: those at risk over the survival so far.
        """
        survival = self.survival(times)
        with np.errstate(all="ignore"):
            error = np.sqrt(self._variances()[self._cells(times)]) / (survival * -np.log(survival))
            ends = survival ** np.exp([Z_95 * error, -Z_95 * error])
        if not np.isin(survival, (0, 1)).any():
            return ends[0], ends[1]
        counts = self._effective_at_risk(times)
        if (survival == 0).any():
            last = self._survivals.argmin()
            counts[survival == 0] = self._effective_at_risk(self._grid[[last]]) / self._survivals[last - 1]
        low, high = np.where((survival == 0) | (survival == 1), wilson(survival, counts), ends)
        return low, high

    @property
    def _squares(self) -> Floats:
        return self.design_effect * self.weight**2 / self.copies

    def _variances(self) -> Floats:
        """By cell and by the delta method, which without competing events gives Greenwood's formula.

        At each time a row has the event, has a competing one, or goes on. Its influence on a later value of the curve
        is then ``direct + carried * value``, so the sum of the squares needs three running sums.
        """

        def by_ending(values: Floats) -> Floats:
            events, competing = self._sets.of_events(values), self._sets.of_competing(values)
            return np.array([events, competing, np.maximum(self._sets.observed(values) - events - competing, 0)])

        weights, sizes, survival = by_ending(self.weight), by_ending(self._squares), self._survivals
        at_risk = np.maximum(weights.sum(axis=0), 1e-300)
        event_share, ended_share = weights[:2].cumsum(axis=0) / at_risk
        has_ending = ended_share > 0
        goes_on = has_ending & (ended_share < ALL_BUT_ROUNDING)
        free_before = np.r_[1.0, np.cumprod(1 - ended_share * goes_on)][:-1] * has_ending
        carried = (np.array([[1], [1], [0]]) - ended_share) * goes_on / np.where(goes_on, weights[2], 1)
        direct = free_before * (np.array([[1], [0], [0]]) - event_share) / at_risk - survival * carried
        plain, mixed, squared = (sizes * [direct**2, direct * carried, carried**2]).sum(axis=1).cumsum(axis=1)
        return np.asarray(np.maximum(plain + 2 * mixed * survival + squared * survival**2, 0))

    def _effective_at_risk(self, times: Floats) -> Floats:
        """By Kish's formula."""
        weight, squares = (self.present(times, each) for each in (self.weight, self._squares))
        return np.nan_to_num(ratio(weight**2, squares))

    def take(self, rows: Any) -> "KaplanMeier":
        return KaplanMeier(*(getattr(self, each.name)[rows] for each in fields(self) if each.name != "design_effect"))
