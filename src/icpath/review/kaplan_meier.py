"""Rows' times at risk, and what they say by themselves: Kaplan and Meier's curve."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.review.estimates import Z_95, ratio, wilson


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """A row is at risk after its `entry`, up to its `time`. `copies` are the observations that it stands for."""

    time: Floats
    is_event: Array
    entry: Floats
    weight: Floats
    copies: Floats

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
        """The share of those at risk that has the event, at each of `times`."""
        events = self._of_events(self.weight)
        shares = events / np.maximum(self.at_risk(self.times), events)
        return np.where(shares > 1 - 1e-9, 1.0, shares)

    def events_by(self, times: Floats) -> Floats:
        """In observations."""
        return np.asarray(np.r_[0.0, self._of_events(self.copies).cumsum()][self.times.searchsorted(times, "right")])

    def survival(self, times: Floats) -> Floats:
        """NaN past the follow-up, unless all have had the event. NaN too if rows enter once the curve has reached 0."""
        found = np.r_[1.0, np.cumprod(1 - self.hazards)][self.times.searchsorted(times, "right")]
        last, end = self.time.max(initial=-np.inf), self.times[self.hazards == 1].min(initial=np.inf)
        return np.where(np.where(found > 0, times <= last, end >= last), found, np.nan)

    def interval(self, times: Floats) -> tuple[Floats, Floats]:
        """Greenwood's 95% interval, on the scale of log(-log).

        Where the curve is at 1 or 0 it is Wilson's, for Peto's count: those at risk over the survival so far.
        """
        survival, squares, hazards = self.survival(times), self.weight**2 / self.copies, self.hazards
        own, everyone = self._of_events(squares), self.at_risk(self.times, squares)
        with np.errstate(all="ignore"):
            steps = (own + (everyone - own) * (hazards / (1 - hazards)) ** 2) / self.at_risk(self.times) ** 2
            error = np.sqrt(np.r_[0.0, steps.cumsum()][self.times.searchsorted(times, "right")]) / -np.log(survival)
            low, high = survival ** np.exp(Z_95 * error), survival ** np.exp(-Z_95 * error)
        counts = self._worth_at_risk(times)
        if (is_last := hazards == 1).any():
            place = is_last.argmax()
            at_zero = self._worth_at_risk(self.times[[place]]) / np.prod(1 - hazards[:place])
            counts = np.where(survival == 0, at_zero, counts)
        at_end, (least, most) = (survival == 0) | (survival == 1), wilson(survival, counts)
        return np.where(at_end, least, low), np.where(at_end, most, high)

    def _worth_at_risk(self, times: Floats) -> Floats:
        """By Kish's formula."""
        weight, squares = (self.present(times, each) for each in (self.weight, self.weight**2 / self.copies))
        return np.nan_to_num(ratio(weight**2, squares))

    def take(self, rows: Any) -> "KaplanMeier":
        return KaplanMeier(*(each[rows] for each in (self.time, self.is_event, self.entry, self.weight, self.copies)))
