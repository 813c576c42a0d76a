"""Cox's partial likelihood, or with competing events Fine and Gray's. Ties are Efron's, or else `grouped_times`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.losses.base import BaselineLoss, Loss, LossSums
from icpath.losses.compiled import Poisson
from icpath.losses.grouped_times import best_hazards, grouped_cells, share_borne
from icpath.losses.links import LOG
from icpath.losses.risk_sets import (
    CENSORED,
    Lingering,
    endings_of,
    exits_of,
    risk_intervals_of,
    sums_at_risk,
    sums_before,
)


@dataclass(eq=False)
class CellHazards:
    """The best baseline for some scores. Every array is by cell, and a row's risk is its weight times exp(score).

    Attributes
    ----------
    sums : ndarray
        The risk that leaves less that which enters, and the events' risk, weight and count.
    counts : ndarray
        How many events there are, which may be a fraction.
    table : ndarray
        The cumulative hazard, what the cell's events are spared of it, and each event's part of the loss.
    lingering : ndarray
        The risk of the rows that have had a competing event. It is empty if there are none.
    later : ndarray or None
        The hazard that a row goes on to bear after a competing event in the cell.
    grouped : ndarray or None
        The hazard of a cell that stands for an interval, and otherwise 0.
    """

    starts: Array
    sums: Floats
    counts: Floats
    table: Floats
    lingering: Floats
    later: Floats | None = None
    grouped: Floats | None = None

    @cached_property
    def ties(self) -> Floats:
        """The counts, rounded up as the kernel does."""
        return np.asarray(np.ceil(self.counts * (1 - 1e-12)))

    @property
    def cumulative(self) -> Floats:
        return self.table[:, 0]

    @property
    def steps(self) -> Floats:
        steps = np.diff(self.cumulative, prepend=0.0)
        steps[self.starts[:-1]] = 0
        return steps

    @cached_property
    def at_risk(self) -> Floats:
        risks = sums_at_risk(self.sums[:, 0], self.starts)
        return np.maximum(risks + self.lingering if len(self.lingering) else risks, self.sums[:, 1])

    @property
    def variances(self) -> Floats:
        """Of each step, if the scores were exact. This is Greenwood's formula, but finite where all have the event."""
        cells, variances = np.flatnonzero(self.ties), np.zeros(len(self.ties))
        last_set = self.at_risk[cells] - self.sums[cells, 1] * (1 - 1 / self.ties[cells])
        variances[cells] = self.sums[cells, 2] / self.at_risk[cells] / last_set
        return variances

    def group(self, cells: Array, event_sums: Callable[[Floats], Floats]) -> None:
        """Put the hazards of grouped times in the place of Efron's. `event_sums` is the kernel's, over all rows."""
        steps, grouped = self.steps, np.zeros(len(self.ties))
        borne, event_risk, event_weight = share_borne(self.ties[cells]), self.sums[cells, 1], self.sums[cells, 2]
        surviving = self.at_risk[cells] - event_risk + borne * event_risk

        def sums_at(hazards: Floats) -> Floats:
            grouped[cells] = hazards
            return np.asarray(event_sums(grouped.copy())[cells])

        if_equal = np.log1p(event_risk / surviving) * event_weight / event_risk  # were the events' risks all the same
        steps[cells] = grouped[cells] = hazards = best_hazards(if_equal, surviving, sums_at)
        self.table[:, 0] = sums_before(steps, self.starts) + steps
        self.table[cells, 1] = hazards * (1 - borne)
        self.table[cells, 2] = hazards * surviving / event_weight
        self.grouped = grouped


@dataclass(frozen=True)
class Cox(BaselineLoss):
    """Its target is each row's risk interval, as `risk_sets` describes it and `binning.rows.time_grid` makes it.

    Attributes
    ----------
    starts : ndarray
        Each stratum's first cell, and then the number of cells.
    events : float
        Their total weight.
    weights_are_copies : bool
        Whether a row of weight 2 is two tied events, and one of 2.5 three. Otherwise it is one, as in R.
    has_competing : bool
        Whether any risk interval ends in a competing event.
    trial : ndarray or None
        While the baseline is being settled, the hazards of the grouped cells at which their events' sums are wanted.
    rough : Cox or None
        A copy with fewer cells, under which terms are chosen. Its `cells` hold its own for each of the exact ones.
    """

    name, link, is_for_times = "cox", LOG, True

    starts: Array = field(default_factory=lambda: np.arange(2), compare=False, repr=False)
    events: float = field(default=np.inf, repr=False)
    weights_are_copies: bool = field(default=False, repr=False)
    has_competing: bool = field(default=False, repr=False)
    hazards: CellHazards | None = field(default=None, compare=False, repr=False)
    trial: Floats | None = field(default=None, compare=False, repr=False)
    rough: "Cox | None" = field(default=None, compare=False, repr=False)
    is_rough: bool = field(default=False, repr=False)
    cells: Array | None = field(default=None, compare=False, repr=False)

    @property
    def for_planning(self) -> "Cox":
        return self.rough or self

    def own_intervals(self, risk_intervals: Array) -> Array:
        """From those in the exact cells. A row stays at risk for its own event."""
        if self.cells is None:
            return risk_intervals
        exits, endings = self.cells[exits_of(risk_intervals)], endings_of(risk_intervals)
        entries = np.minimum(self.cells[risk_intervals[:, 1]], exits - (endings != CENSORED))
        return risk_intervals_of(exits, endings, entries)

    def baseline_sums(self, target: Array, weight: Array | None, scores: Array) -> Floats:
        """By cell: `CellHazards.sums`, and any of the kernel's `competing_sums`. For a trial, `grouped_sums`."""
        if self.trial is not None:
            sums = np.empty((self.starts[-1], 2))
            _kernels.grouped_sums(target, weight, scores, self.trial, sums)
            return sums
        sums = np.empty((self.starts[-1], 4))
        _kernels.risk_sums(target, weight, scores, sums)
        if not self.has_competing:
            return sums
        competing = np.empty((self.starts[-1], 3))
        _kernels.competing_sums(target, weight, scores, competing)
        return np.hstack([sums, competing])

    def settled(self, total: Callable[[Self], Floats], last: Self | None = None) -> Self:
        sums, lingering, lingering_risk = total(self), None, np.zeros(0)
        event_weight, counts = sums[:, 2], sums[:, 2 if self.weights_are_copies else 3]
        if self.has_competing:
            leaving_weight, competing_weight, competing_risk = sums[:, 4:].T
            at_risk = sums_at_risk(leaving_weight, self.starts)
            lingering = Lingering.of(at_risk, event_weight + competing_weight, self.starts)
            sums, lingering_risk = np.ascontiguousarray(sums[:, :4]), lingering.at_risk(competing_risk)
        hazards = CellHazards(self.starts, sums, counts, np.empty((len(sums), 3)), lingering_risk)
        _kernels.hazards(sums, self.starts, self.weights_are_copies, lingering_risk, hazards.table)
        cells = grouped_cells(counts, event_weight, self.starts)
        if len(cells):
            hazards.group(cells, lambda trial: total(replace(self, trial=trial)))
        if lingering:
            hazards.later = lingering.borne(hazards.steps)
        return replace(self, hazards=hazards)

    def hazards_on(self, risk_intervals: Array, weight: Array | None, scores: Array) -> CellHazards:
        """For all the rows at once."""
        hazards = self.settled_on(risk_intervals, weight, scores).hazards
        assert hazards is not None
        return hazards

    def mean_scores(self, risk_intervals: Array, weight: Array | None, scores: Array) -> Floats:
        """By cell, how fast the cumulative hazard's logarithm falls as all the scores are scaled up.

        That is the mean score of those at risk, averaged over the hazard so far.
        """
        step = 1e-4
        below, above = (
            self.hazards_on(risk_intervals, weight, scores * (1 + each)).cumulative for each in (-step, step)
        )
        return np.asarray(np.log(np.divide(below, above, out=np.ones(len(above)), where=above > 0)) / (2 * step))

    def derivatives(self, target: Array, weight: Array | None, scores: Array) -> tuple[Floats, LossSums]:
        hazards, by_row = self.hazards or self.hazards_on(target, weight, scores), np.empty((len(scores), 2))
        sums = _kernels.cox_derivatives(target, weight, scores, hazards.table, hazards.later, hazards.grouped, by_row)
        return by_row, LossSums(*sums)

    @property
    def for_groups(self) -> Loss:
        return Poisson()

    def explainable(self, loss: float) -> float:
        """Most of the loss is the logarithm of each risk set's size, which no term changes."""
        return min(loss, self.events)

    def predicted(self, target_name: str) -> str:
        return "the hazard, relative to the baseline"
