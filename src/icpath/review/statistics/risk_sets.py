"""Sums over the rows that are at risk at each event time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from icpath.arrays import Array, Floats
from icpath.losses.risk_sets import COMPETING, EVENT, Lingering, endings_of, exits_of, sums_at_risk, sums_before


@dataclass(frozen=True, eq=False)
class RiskSets:
    """`risk_intervals` and `starts` are as in `Cox`. Values by row or by cell may have several columns.
    Each row's values count times any `factors`, which spares a copy of a matrix.

    A row stays at risk after a competing event, by a share that depends on every row's `weight`.

    The other fields unpack the intervals once, for any weights. `entries` is None if no row enters late.
    """

    risk_intervals: Array
    starts: Array
    weight: Floats
    exits: Array
    entries: Array | None
    events: Array
    competing: Array

    @classmethod
    def of(cls, risk_intervals: Array, starts: Array, weight: Floats) -> "RiskSets":
        exits, entries = exits_of(risk_intervals).astype(np.intp), risk_intervals[:, 1].astype(np.intp)
        is_first = np.isin(np.arange(starts[-1]), starts)
        late = None if is_first[entries].all() else entries
        endings = endings_of(risk_intervals)
        return cls(risk_intervals, starts, weight, exits, late, endings == EVENT, endings == COMPETING)

    @cached_property
    def lingering(self) -> Lingering | None:
        return Lingering.among(self.risk_intervals, self.weight, self.starts) if self.competing.any() else None

    def _by_cell(self, cells: Array, values: Floats, factors: Floats | float) -> Floats:
        if values.ndim == 1:
            return np.bincount(cells, values * factors, self.starts[-1]).astype(float)
        rows = len(cells)
        sums = csc_array((np.ones(rows) * factors, cells, np.arange(rows + 1)), (self.starts[-1], rows))
        return np.asarray(sums @ values)

    def observed(self, values: Floats, factors: Floats | float = 1.0) -> Floats:
        """For each cell but a stratum's first, the sum over the rows that have entered and not yet left."""
        leaving = self._by_cell(self.exits, values, factors)
        if self.entries is not None:
            leaving -= self._by_cell(self.entries, values, factors)
        return sums_at_risk(leaving, self.starts)

    def at_risk(self, values: Floats, factors: Floats | float = 1.0) -> Floats:
        """The same, with those that linger."""
        sums = self.observed(values, factors)
        if self.lingering:
            sums += self.lingering.at_risk(self.of_competing(values, factors))
        return sums

    def of_events(self, values: Floats, factors: Floats | float = 1.0) -> Floats:
        """For each cell, the sum over the rows that have their event in it."""
        return self._by_cell(self.exits, values, factors * self.events)

    def of_competing(self, values: Floats, factors: Floats | float = 1.0) -> Floats:
        return self._by_cell(self.exits, values, factors * self.competing)

    def over_intervals(self, by_cell: Floats) -> Floats:
        """For each row, the sum over the cells in which it is at risk."""
        reached = sums_before(by_cell, self.starts) + by_cell
        sums = np.asarray(reached.take(self.exits, axis=0))
        if self.entries is not None:
            sums -= reached.take(self.entries, axis=0)
        if self.lingering:
            sums[self.competing] += self.lingering.borne(by_cell)[self.exits[self.competing]]
        return sums

    def hazards(self) -> tuple[Floats, Floats]:
        """For each cell: the weight at risk, and the share of it that has the event, kept a hair below 1."""
        events = self.of_events(self.weight)
        at_risk = np.maximum(self.at_risk(self.weight), np.maximum(events, 1e-300))
        return at_risk, np.minimum(events / at_risk, 1 - 1e-12)

    def masses(self) -> Floats:
        """For each row, what a unit of its weight adds to its stratum's cumulative incidence of its kind of event."""
        at_risk, hazards = self.hazards()
        survival = np.exp(sums_before(np.log1p(-hazards), self.starts))
        has_ended = (self.events | self.competing) & (self.weight > 0)
        return np.where(has_ended, (survival / at_risk)[self.exits], 0.0)
