"""A first guess at how hard each feature's terms should be shrunk, from what the feature shows by itself.

A ridge is a normal prior on a coefficient. The search runs under these; `shrinkage` then estimates them afresh.
"""

import math
from collections.abc import Sequence

import numpy as np

from icpath.binning.evidence.by_bin import Evidence
from icpath.losses.base import Loss
from icpath.selection import defaults
from icpath.selection.candidates.cuts import Shrinkage
from icpath.selection.screen.screening import Screen


def first_guess(evidence: Evidence, screen: Screen, loss: Loss, sloped: Sequence[int]) -> Shrinkage:
    """Each feature's prior ridge, and how fast it falls as a rule's base-rate difference grows.

    A flag, a clear step, a band of levels or a ramp can carry its whole base-rate difference in one term.
    Any other feature shares that among its steps, each of which is then expected to be smaller.
    """
    marginals, sums = evidence.marginals, evidence.sums
    ridge = defaults.RIDGE * evidence.design_effect * loss.ridge_unit(sums, marginals.total_weight)
    decay = 1 / max(loss.rate_unit(marginals.mean, sums, marginals.total_weight), 1e-300)
    is_whole = screen.is_strict | [bool(feature.band_ridges) for feature in marginals.features]
    is_whole[list(sloped)] = True
    steps = np.where(is_whole, 1, np.maximum(screen.grids - 1, 1))
    # A pair is taken to be like one step of a weak, smooth feature.
    steps, inflation = np.append(steps, defaults.COARSEST_GRID), evidence.inflation_with_pairs
    return Shrinkage(ridge * inflation, decay / np.sqrt(steps))


def for_search(prior: Shrinkage, screen: Screen, size: float) -> Shrinkage:
    """The prior under which single rules are chosen: weaker where each rule must be significant by itself.

    The ridge of a clear step must not be worth sharing with a near copy of it.
    Base rates understate a step that all but separates two classes, whose size grows as the logarithm of the rows.
    """
    factors = np.where(screen.is_strict, max(math.log(size), 1), 1)
    return Shrinkage(prior.ridges[:-1], prior.decays[:-1] * factors)
