"""Sums over the rows that are at risk at each event time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from icpath.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class RiskSets:
    """`stays` and `starts` are as in `Cox`. Values by row or by cell may have several columns."""

    stays: Array
    starts: Array

    @cached_property
    def exits(self) -> Array:
        return self.stays[:, 0].astype(np.intp) >> 1

    @cached_property
    def events(self) -> Floats:
        return (self.stays[:, 0] & 1).astype(float)

    def _by_cell(self, cells: Array, values: Floats) -> Floats:
        if values.ndim == 1:
            return np.bincount(cells, values, self.starts[-1]).astype(float)
        rows = len(cells)
        return np.asarray(csc_array((np.ones(rows), cells, np.arange(rows + 1)), (self.starts[-1], rows)) @ values)

    def at_risk(self, values: Floats) -> Floats:
        """For each cell, the sum over the rows that are at risk in it."""
        leaving = self._by_cell(self.exits, values) - self._by_cell(self.stays[:, 1], values)
        return np.asarray(leaving[::-1].cumsum(axis=0)[::-1])

    def of_events(self, values: Floats) -> Floats:
        """For each cell, the sum over the rows that have their event in it."""
        return self._by_cell(self.exits, (values.T * self.events).T)

    def over_stays(self, by_cell: Floats) -> Floats:
        """For each row, the sum over the cells in which it is at risk."""
        reached = by_cell.cumsum(axis=0)
        return np.asarray(reached[self.exits] - reached[self.stays[:, 1]])

    def hazards(self, weight: Floats) -> tuple[Floats, Floats]:
        """For each cell: the weight at risk, and the share of it that has the event, kept a hair below 1."""
        events = self.of_events(weight)
        at_risk = np.maximum(self.at_risk(weight), np.maximum(events, 1e-300))
        return at_risk, np.minimum(events / at_risk, 1 - 1e-12)

    def masses(self, weight: Floats) -> Floats:
        """For each row, the drop that a unit of its weight makes in its stratum's Kaplan-Meier curve."""
        at_risk, hazards = self.hazards(weight)
        before = np.r_[0.0, np.log1p(-hazards).cumsum()[:-1]]
        survival = np.exp(before - np.repeat(before[self.starts[:-1]], np.diff(self.starts)))
        return np.asarray(np.where(hazards > 0, survival / at_risk, 0.0)[self.exits] * self.events)
