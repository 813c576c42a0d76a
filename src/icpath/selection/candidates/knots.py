"""Where ramps may start and end, as the scan takes it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.directions import CLOSED
from icpath.binning.marginals import Marginals
from icpath.binning.profiles import Extremes


class Knots(NamedTuple):
    """Arrays are by feature, and then by knot. Every knot is one of its feature's cuts.

    Attributes
    ----------
    after : ndarray
        The bin below each knot.
    costs : ndarray
        A ramp must gain the sum of its two knots', in log-likelihood.
    signs : ndarray
        What a rise from each knot to the next may be.
    bends : ndarray
        By feature: +1 for a convex one, -1 for a concave one.
    centres : ndarray
        By bin: the middle of its values.
    """

    counts: Array
    after: Array
    values: Floats
    costs: Floats
    signs: Array
    bends: Array
    centres: Floats

    @classmethod
    def of(
        cls,
        marginals: Marginals,
        chosen: Mapping[int, tuple[Array, Floats]],
        steps: Array,
        bends: Array,
        ranges: Extremes,
    ) -> "Knots":
        """`chosen` holds some features' knots, by the bins below them, with their costs. `steps` are as in `Cuts`."""
        shape = len(marginals.features), max(1, *(len(after) for after, _ in chosen.values()))
        with np.errstate(invalid="ignore"):
            centres = (ranges.least / 2 + ranges.greatest / 2)[:, : marginals.width]
        centres = np.where(np.isfinite(centres), centres, 0.0)  # an empty bin, or one that lies beyond all knots
        counts, places = np.zeros(shape[0], dtype=np.int64), np.zeros(shape, dtype=np.int64)
        found = cls(counts, places, np.zeros(shape), np.zeros(shape), np.zeros(shape, dtype=np.int8), bends, centres)
        for place, (after, costs) in chosen.items():
            counts[place] = count = len(after)
            found.after[place, :count], found.costs[place, :count] = after, costs
            found.values[place, :count] = np.array(marginals.features[place].cuts)[after]
            first, last = steps[place, after[:-1]], steps[place, after[1:] - 1]
            found.signs[place, : len(first)] = np.where(first == last, first, CLOSED)
        return found

    def sign_and_cost(self, place: int, start: float, end: float) -> tuple[int, float]:
        """What the coefficient of a ramp that the scan found may be, and what it must gain."""
        count = self.counts[place]
        low, high = self.values[place, :count].searchsorted(sorted([start, end])).tolist()
        sign = int(self.signs[place, low])
        if self.bends[place]:  # a convex feature's ramp falls from the first knot, or rises to the last
            sign = int(self.bends[place]) * ((low > 0) - (high + 1 < int(count)))
        return -sign if start > end and abs(sign) == 1 else sign, self.costs[place, low] + self.costs[place, high]
