"""Rows' times at risk, and what they say by themselves: Kaplan and Meier's curve, or Aalen and Johansen's."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.losses.risk_sets import ALL_BUT_ROUNDING, Lingering
from icpath.review.statistics.estimates import Z_95, ratio, wilson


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
    def _orders(self) -> list[tuple[Array, Floats]]:
        return [(order := np.argsort(each), each[order]) for each in (self.time, self.entry)]

    def at_risk(self, times: Floats, values: Floats | None = None) -> Floats:
        """The weight at risk at each of some times, or the sum of other values."""
        values = self.weight if values is None else values
        staying, waiting = (
            np.r_[values[order][::-1].cumsum()[::-1], 0.0][keys.searchsorted(times)] for order, keys in self._orders
        )
        return np.asarray(np.where(staying - waiting > 1e-12 * staying, staying - waiting, 0.0))

    def present(self, times: Floats, values: Floats) -> Floats:
        """As `at_risk`, but with the rows that enter at that very time, so that there are some at the start."""
        order, entries = self._orders[1]
        entered = np.r_[0.0, values[order].cumsum()]
        entering = entered[entries.searchsorted(times, "right")] - entered[entries.searchsorted(times)]
        return np.asarray(self.at_risk(times, values) + entering)

    def lingering(self, times: Floats) -> tuple[Floats, Floats]:
        """`Lingering`'s K at some times, and each row's 1 / K at its competing event, or else 0."""
        has_ended = self.is_event | self.is_competing
        grid = np.union1d(times, self.time[has_ended])
        cells = grid.searchsorted(self.time[has_ended])
        ended = np.bincount(cells, self.weight[has_ended], len(grid)).astype(float)
        lingering, inverses = (
            Lingering.of(self.at_risk(grid), ended, np.array([0, len(grid)])),
            np.zeros(len(self.time)),
        )
        inverses[has_ended] = lingering.inverses[cells]
        return lingering.observed[grid.searchsorted(times)], inverses * self.is_competing

    def risk_set(self, times: Floats) -> Floats:
        """The weight at risk, and that which lingers after competing events."""
        if not self.is_competing.any():
            return self.at_risk(times)
        (observed, inverses), (order, exits) = self.lingering(times), self._orders[0]
        gone = np.r_[0.0, (self.weight * inverses)[order].cumsum()][exits.searchsorted(times)]
        return np.asarray(self.at_risk(times) + observed * gone)

    @cached_property
    def _events(self) -> tuple[Floats, Array]:
        times, places = np.unique(self.time[self.is_event], return_inverse=True)
        return times, places

    @property
    def times(self) -> Floats:
        """Those of the events."""
        return self._events[0]

    def _of_events(self, values: Floats) -> Floats:
        return np.bincount(self._events[1], values[self.is_event], len(self.times)).astype(float)

    @cached_property
    def hazards(self) -> Floats:
        """The share of the risk set that has the event, at each of `times`."""
        events = self._of_events(self.weight)
        shares = events / np.maximum(self.risk_set(self.times), events)
        return np.where(shares > ALL_BUT_ROUNDING, 1.0, shares)

    def tie_factors(self, times: Floats, horizon: float) -> Floats:
        """-log(1 - share) / share, for the share that has the next event by a horizon: tied events add more than their
        share to the cumulative hazard. Where all have it, half an event is taken to remain.
        """
        shares = np.where(self.hazards < 1, self.hazards, 1 - 0.5 / np.maximum(self._of_events(self.copies), 1))
        is_counted = (self.times <= horizon) & (shares > 0)
        factors = np.divide(-np.log1p(-shares), shares, out=np.ones(len(shares)), where=is_counted)
        return np.asarray(np.r_[factors, 1.0][self.times.searchsorted(times)])

    def events_by(self, times: Floats) -> Floats:
        """In observations."""
        return np.asarray(np.r_[0.0, self._of_events(self.copies).cumsum()][self.times.searchsorted(times, "right")])

    def _product(self, times: Floats) -> Floats:
        return np.asarray(np.r_[1.0, np.cumprod(1 - self.hazards)][self.times.searchsorted(times, "right")])

    def survival(self, times: Floats) -> Floats:
        """NaN past the follow-up, unless all have had the event. NaN too if rows enter once the curve has reached 0."""
        found = self._product(times)
        last, end = self.time.max(initial=-np.inf), self.times[self.hazards == 1].min(initial=np.inf)
        return np.where(np.where(found > 0, times <= last, end >= last), found, np.nan)

    def interval(self, times: Floats) -> tuple[Floats, Floats]:
        """Greenwood's 95% interval, on the scale of log(-log).

        Where the curve is at 1 or 0 it is Wilson's, for Peto's count: those at risk over the survival so far.
        """
        survival, hazards = self.survival(times), self.hazards
        with np.errstate(all="ignore"):
            error = np.sqrt(self._variances(times, survival)) / (survival * -np.log(survival))
            low, high = survival ** np.exp(Z_95 * error), survival ** np.exp(-Z_95 * error)
        counts = self._worth_at_risk(times)
        if (is_last := hazards == 1).any():
            place = is_last.argmax()
            at_zero = self._worth_at_risk(self.times[[place]]) / np.prod(1 - hazards[:place])
            counts = np.where(survival == 0, at_zero, counts)
        at_end, (least, most) = (survival == 0) | (survival == 1), wilson(survival, counts)
        return np.where(at_end, least, low), np.where(at_end, most, high)

    @property
    def _squares(self) -> Floats:
        return self.design_effect * self.weight**2 / self.copies

    def _variances(self, times: Floats, survival: Floats) -> Floats:
        """By the delta method, which without competing events gives Greenwood's formula.

        At each time a row has the event, has a competing one, or goes on. Its influence on a later value of the curve
        is then ``direct + carried * value``, so the sum of the squares needs three running sums.
        """
        ends = np.unique(self.time[self.is_event | self.is_competing])
        cells, squares = ends.searchsorted(self.time), self._squares

        def by_ending(values: Floats) -> Floats:
            own = [np.bincount(cells[rows], values[rows], len(ends)) for rows in (self.is_event, self.is_competing)]
            return np.array([*own, np.maximum(self.at_risk(ends, values) - own[0] - own[1], 0)])

        weights = by_ending(self.weight)
        at_risk = np.maximum(weights.sum(axis=0), 1e-300)
        event_share, ended_share = weights[0] / at_risk, (weights[0] + weights[1]) / at_risk
        goes_on = ended_share < ALL_BUT_ROUNDING
        free_before = np.r_[1.0, np.cumprod(1 - ended_share * goes_on)][:-1]
        carried = (np.array([[1], [1], [0]]) - ended_share) * goes_on / np.where(goes_on, weights[2], 1)
        direct = free_before * (np.array([[1], [0], [0]]) - event_share) / at_risk - self._product(ends) * carried
        places, sizes = ends.searchsorted(times, "right"), by_ending(squares)
        plain, mixed, squared = (
            np.r_[0.0, (sizes * each).sum(axis=0).cumsum()][places]
            for each in (direct**2, direct * carried, carried**2)
        )
        return np.asarray(np.maximum(plain + 2 * mixed * survival + squared * survival**2, 0))

    def _worth_at_risk(self, times: Floats) -> Floats:
        """By Kish's formula."""
        weight, squares = (self.present(times, each) for each in (self.weight, self._squares))
        return np.nan_to_num(ratio(weight**2, squares))

    def take(self, rows: Any) -> "KaplanMeier":
        return KaplanMeier(*(getattr(self, each.name)[rows] for each in fields(self) if each.name != "design_effect"))
