"""Cox's partial likelihood, with Efron's handling of tied times."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.losses.base import BaselineLoss, Loss, LossSums
from icpath.losses.compiled import Poisson
from icpath.losses.links import LOG


@dataclass(frozen=True)
class Cox(BaselineLoss):
    """Its target has two whole numbers for each row, which `design.time_grid` makes: the cells of exit and entry.

    Attributes
    ----------
    starts : ndarray
        Each stratum's first cell, and then the number of cells.
    events : float
        Their total weight.
    weights_are_copies : bool
        Whether a row of weight 2 is two tied events. Otherwise it is one, as in R's survival package.
    rough : Cox or None
        A copy with fewer cells, under which terms are chosen. Its `cells` hold its own for each of the exact ones.
    """

    name, link, is_for_times = "cox", LOG, True

    starts: Array = field(default_factory=lambda: np.arange(2), compare=False, repr=False)
    events: float = field(default=np.inf, repr=False)
    weights_are_copies: bool = field(default=False, repr=False)
    hazards: Floats | None = field(default=None, compare=False, repr=False)
    rough: "Cox | None" = field(default=None, compare=False, repr=False)
    is_rough: bool = field(default=False, repr=False)
    cells: Array | None = field(default=None, compare=False, repr=False)

    @property
    def for_planning(self) -> "Cox":
        return self.rough or self

    def own_stays(self, stays: Array) -> Array:
        """From those in the exact cells. A row stays at risk for its own event."""
        if self.cells is None:
            return stays
        exits, events, found = self.cells[stays[:, 0] >> 1], stays[:, 0] & 1, np.empty_like(stays)
        found[:, 0], found[:, 1] = 2 * exits + events, np.minimum(self.cells[stays[:, 1]], exits - events)
        return found

    def baseline_sums(self, target: Array, weight: Array | None, scores: Array) -> Floats:
        """By cell: the risk that leaves less that which enters, and the events' risk, weight and count."""
        sums = np.empty((self.starts[-1], 4))
        _kernels.risk_sums(target, weight, scores, sums)
        return sums

    def settled(self, total: Callable[[Self], Floats], last: Self | None = None) -> Self:
        hazards = np.empty((self.starts[-1], 3))
        _kernels.hazards(total(self), self.starts, self.weights_are_copies, hazards)
        return replace(self, hazards=hazards)

    @property
    def is_settled(self) -> bool:
        return self.hazards is not None

    def given_baseline(self, target: Array, weight: Array | None, scores: Array) -> tuple[Floats, LossSums]:
        assert self.hazards is not None
        by_row = np.empty((len(scores), 2))
        return by_row, LossSums(*_kernels.cox_derivatives(target, weight, scores, self.hazards, by_row))

    @property
    def for_groups(self) -> Loss:
        return Poisson()

    def explainable(self, loss: float) -> float:
        """Most of the loss is the logarithm of each risk set's size, which no term changes."""
        return min(loss, self.events)

    def predicted(self, target_name: str) -> str:
        return "the hazard, relative to the baseline"
