"""Fences against gross outliers, for the losses that a far-off target does not move.

Such a loss has the same optimum when targets beyond all predictions are drawn in to a fence. But everything that is
scaled by the loss or by covariances, such as the stopping rule and the automatic signs, is then not swamped.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.losses.base import Loss, weighted_quantile

_FIRST_REACH, _WIDENING = 10.0, 30.0  # in lengths of the middle four fifths of the targets


class Fences(NamedTuple):
    low: float = -np.inf
    high: float = np.inf

    def clip(self, target: Array) -> Array:
        return target if self == Fences() else np.clip(target, self.low, self.high)

    def hold(self, least: float, greatest: float) -> bool:
        """Whether predictions in this range stay well inside."""
        margin = (self.high - self.low) / 8
        return self == Fences() or self.low + margin <= least <= greatest <= self.high - margin


def widening_fences(
    loss: Loss, values: Floats, weights: Floats | None, least: float, greatest: float
) -> Iterator[Fences]:
    """Ever wider ones, of which the last leave every target as it is."""
    if loss.is_robust:
        low, high = (weighted_quantile(values, weights, share) for share in (0.1, 0.9))
        first, third = (weighted_quantile(values, weights, share) for share in (0.25, 0.75))
        if 0 < _WIDENING * (third - first) < high - low:  # more than a tenth are outliers
            low, high = first, third
        if low == high and (values != low).any():  # most targets are equal, so the others give the scale
            others = np.where(values == low, 0, 1 if weights is None else weights + 1e-300)
            spread = weighted_quantile(np.abs(values - low), others, 0.5)
            low, high = low - spread, high + spread
        reach = _FIRST_REACH * (high - low)
        while reach and (least < low - reach or greatest > high + reach):
            yield Fences(low - reach, high + reach)
            reach *= _WIDENING
    yield Fences()
