"""Histograms of the loss's slope, kept so that none is summed twice at one position."""

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Task, slope_histograms
from icpath.binning.marginals import Marginals
from icpath.model.packing import PackedScore


class SlopeSums:
    """Slope and curvature by feature and bin, at the last score that was asked for."""

    def __init__(self, marginals: Marginals, task: Task) -> None:
        self._marginals, self._task = marginals, task
        self._score: PackedScore | None = None
        self._sums, self._is_summed = np.zeros(marginals.totals.shape), np.zeros(len(marginals.features), dtype=bool)

    def at(self, score: PackedScore, features: Array) -> Floats:
        """For the features at these rising places. The result holds until the next call."""
        if self._score is score:
            fresh = features[~self._is_summed[features]]
        else:
            self._score, self._is_summed[:], fresh = score, False, features
        if len(fresh) == len(self._sums):
            self._is_summed[:], self._sums = True, self._summed(score, fresh)
        elif len(fresh):
            self._is_summed[fresh], self._sums[fresh] = True, self._summed(score, fresh)
        return self._sums if len(features) == len(self._sums) else self._sums.take(features, 0)

    def _summed(self, score: PackedScore, features: Array) -> Floats:
        marginals = self._marginals
        if not len(score.coef):
            return marginals.null_slopes(self._task, score.intercept).take(features, 0)
        found: Floats = marginals.parts.total(slope_histograms, self._task, score, features, marginals.width, [None])[0]
        return found
