"""Whether the many levels of a column differ, and each one's effect shrunk by its credibility.

Effects are taken to be drawn about a collective mean with one variance, which is estimated by moments (Bühlmann and
Straub, 1970). That asks nothing of the target's distribution, so one large claim in a thin level does not pass for an
effect.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from icpath.arrays import Floats
from icpath.selection import defaults
from icpath.selection.levels.level_sums import LevelSums

_PASSES = 3  # of reweighting the variance's estimate; it hardly moves after the second
_TINY = 1e-300
_OUTLIER_LEVEL = defaults.SIGNIFICANCE / 2  # of the two tests of a column, that for a level which stands out


def _agreement(sums: LevelSums) -> tuple[Floats, Floats]:
    """Over each level's pairs of observations: the products of their gradients, and of their curvatures.

    Without an effect the first has the mean 0, whatever the dispersion. With one, it is the second times the
    effect's square.
    """
    return sums.gradient**2 - sums.squared_gradient, np.maximum(sums.curvature**2 - sums.squared_curvature, 0)


def _squared_z(sums: LevelSums, least_weight: float) -> Floats:
    """Of the levels that have enough rows for a line to themselves, and otherwise 0.

    A gradient's variance is as expected or as observed, whichever is more.
    """
    expected = sums.curvature * (sums.squared_gradient.sum() / max(sums.curvature.sum(), _TINY))
    variances = np.maximum(np.maximum(expected, sums.squared_gradient), _TINY)
    return np.asarray(sums.gradient**2 / variances * (sums.weight >= least_weight))


def p_value(sums: LevelSums, least_weight: float) -> float:
    """The lesser of two tests' p-values, doubled: that levels differ, and that one of them stands out.

    Neither looks at which levels came out high, so the search for bands cannot make them pass.
    """
    if not (sums.curvature.any() and sums.squared_gradient.any()):
        return 1.0
    (products, expected), squared_z = _agreement(sums), _squared_z(sums, least_weight)
    dispersion = sums.squared_gradient.sum() / sums.curvature.sum()
    weights = 1 / (sums.curvature + sums.curvature[sums.curvature > 0].mean()) / dispersion
    variances = weights**2 * np.maximum(sums.squared_gradient**2 - sums.fourth_power_gradient, dispersion**2 * expected)
    differ = 1.0
    if (total := variances.sum()) > 1e-9:  # a chi-squared of the same variance and skew stands for the sum
        freedom = total**3 / (variances**1.5).sum() ** 2
        differ = chdtrc(freedom, max(freedom + weights @ products * np.sqrt(freedom / total), 0))
    stands_out = chdtrc(1, squared_z.max()) * max(np.count_nonzero(squared_z), 1)
    return float(min(1.0, 2 * differ, 2 * stands_out))


class Effects(NamedTuple):
    """By level, as Newton steps from the pilot's scores: its own, and the credible one. Then the collective's."""

    own: Floats
    credible: Floats
    collective: float
    dispersion: float


def effects(sums: LevelSums, least_weight: float) -> Effects:
    curvature = np.maximum(sums.curvature, 1e-100)
    own, sizes = -sums.gradient / curvature, 1 / (curvature + curvature.mean())
    # A level counts for at most twice the average one, so that the largest is not taken for the collective.
    collective = float(np.average(own, weights=sizes * curvature))
    sums = sums._replace(
        gradient=sums.gradient + collective * curvature,
        squared_gradient=np.maximum(
            sums.squared_gradient
            + 2 * collective * sums.gradient_times_curvature
            + collective**2 * sums.squared_curvature,
            0,
        ),
    )
    (products, expected), squared_z = _agreement(sums), _squared_z(sums, least_weight)
    overall = max(float(sums.squared_gradient.sum() / curvature.sum()), _TINY)
    within = (sums.squared_gradient - sums.gradient**2 * sums.squared_curvature / curvature**2).sum()
    freedom = (expected / curvature).sum()
    dispersion = float(np.clip(within / freedom, 1e-6 * overall, overall)) if freedom > 0 else overall

    # One level far from the rest must not make all the others look credible.
    clear = float(chdtri(1, _OUTLIER_LEVEL / len(products)))
    products = np.minimum(products, clear * np.maximum(overall * curvature, sums.squared_gradient))
    least, variance = _OUTLIER_LEVEL * dispersion / float(curvature.mean()), 0.0
    for _ in range(_PASSES):
        weights = 1 / (curvature * (1 + variance * curvature / dispersion)) ** 2
        variance = max(float(weights @ products) / max(float(weights @ expected), _TINY), least)
    if (stands_out := squared_z > clear).any():  # they got the column past the screen, so the others need a test
        others = LevelSums(*(each[~stands_out] for each in sums))
        variance = variance if p_value(others, least_weight) < _OUTLIER_LEVEL else least

    # A level whose rows scatter more than they should gets the geometric mean of its own dispersion and the usual.
    scatter = sums.squared_gradient / (
        dispersion * np.maximum(curvature, -sums.gradient) + variance * sums.squared_curvature
    )
    credibility = variance * curvature / (variance * curvature + dispersion * np.sqrt(np.maximum(scatter, 1)))
    credibility = np.maximum(credibility, np.where(stands_out, 1 - 1 / np.maximum(squared_z, 1), 0))
    return Effects(own, collective + credibility * (own - collective), collective, dispersion)
