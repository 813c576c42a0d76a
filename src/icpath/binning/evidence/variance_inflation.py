"""How much less the rows of one customer say than as many independent rows would."""

import numpy as np

from icpath.arrays import Floats
from icpath.binning.binned import Binned, Task
from icpath.binning.marginals import Marginals
from icpath.binning.rows.partitions import GROUP_CELLS
from icpath.model.packing import PackedScore


def _has_groups(part: Binned) -> int:
    return int(part.groups is not None)


def _contrast_sums(part: Binned, task: Task, null: PackedScore, contrasts: Floats) -> tuple[Floats, Floats]:
    """For each contrast: its gradient and curvature by cell of groups, and the squared gradients.

    A contrast has a value for each bin. They come in sets, of one for each feature.
    """
    assert part.groups is not None
    cells, (gradients, curvatures) = part.groups % GROUP_CELLS, part.derivatives(task, null)[0].T
    squared_gradients = part.squared_gradients(task, null)
    by_cell, squares = np.empty((2, len(contrasts), GROUP_CELLS)), np.empty(len(contrasts))
    for place, own in enumerate(contrasts):
        values = own.take(part.bins[place % len(part.bins)])
        by_cell[0, place] = np.bincount(cells, gradients * values, GROUP_CELLS)
        values *= values
        by_cell[1, place] = np.bincount(cells, curvatures * values, GROUP_CELLS)
        squares[place] = squared_gradients @ values
    return by_cell, squares


def variance_inflation(marginals: Marginals, task: Task, null: PackedScore) -> Floats:
    """By feature: the variance of its effect over that which independent rows would give, and at least 1.

    This is the cluster sandwich. It is near the size of a group for a feature that, like the outcome, stays the same
    within groups, and near 1 for one that does not. The effect is a trend or a hump, whichever is inflated more.
    """
    if not marginals.parts.total(_has_groups):
        return np.ones(len(marginals.features))
    shares = marginals.totals[..., 0] / marginals.total_weight
    ranks = shares.cumsum(axis=1) - shares / 2 - 0.5
    humps = np.round(ranks**2 - (shares * ranks**2).sum(axis=1, keepdims=True), 12)
    (gradients, curvatures), squares = marginals.parts.total(_contrast_sums, task, null, np.vstack([ranks, humps]))
    # Each cell's part of a real effect is taken out. That flatters a cell by as much as it is of the whole.
    leverages = curvatures / np.maximum(curvatures.sum(axis=1, keepdims=True), 1e-300)
    residuals = (gradients - leverages * gradients.sum(axis=1, keepdims=True)) / np.maximum(1 - leverages, 1e-9)
    inflation = (residuals**2).sum(axis=1) / np.maximum(squares, 1e-300)
    return np.asarray(inflation.reshape(2, -1).max(axis=0, initial=1))
