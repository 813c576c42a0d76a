"""The dispersion of counts that were summed into the cells of a cross-table.

About a constant, such cells scatter mostly because of real effects, which would then be taken for over-dispersion.
"""

import math

import numpy as np

from icpath.binning.binned import Binned, Task

_MOST_CELLS = 20_000  # with more, effects stand out even against their own scatter
_PRIOR_CELLS = 2.0  # that scatter as Poisson counts do. They decide for a table with nothing left over to measure.
_SWEEPS = 8


def cell_dispersion(part: Binned, task: Task) -> float | None:
    """Pearson's estimate about a fit of every level of every feature. None if the rows are not such cells."""
    rates, weight = part.response(task)
    weight = np.ones(len(rates)) if weight is None else weight
    counts = rates * weight
    cells = float(np.count_nonzero(weight) if part.copies is None else part.copies @ (weight > 0))
    if cells > _MOST_CELLS or counts.sum() < 2 * cells or not np.allclose(counts, np.rint(counts), rtol=1e-9):
        return None
    levels = [np.count_nonzero(np.bincount(bins)) for bins in part.bins]
    spare = cells - 1 - sum(levels) + len(levels)
    if spare < cells / 2 and math.prod(map(float, levels)) > 2 * cells:
        return None
    expected = weight.copy() if part.offset is None else weight * np.exp(part.offset)
    for _ in range(_SWEEPS):  # iterative proportional fitting
        for bins in part.bins:
            expected *= (np.bincount(bins, counts) / np.maximum(np.bincount(bins, expected), 1e-300))[bins]
    pearson = float(((counts - expected) ** 2 / np.maximum(expected, 1e-300)).sum())
    freedom = max(spare, 0) + _PRIOR_CELLS
    margin = 1 + math.sqrt(2 * max(spare, 0)) / freedom  # one standard error, since the estimate is taken as known
    return max(1.0, margin * (pearson + _PRIOR_CELLS) / freedom)
