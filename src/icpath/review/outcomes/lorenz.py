"""The ordered Lorenz curve of Frees, Meyers and Cummings (2011), and its Gini index."""

import math

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.review.outcomes.base import Outcomes
from icpath.review.statistics.estimates import dense_ranks

_MOST_POINTS = 200  # more cannot be seen in a plot


def lorenz_curve(ranks: Array, base: Floats, outcome: Floats) -> tuple[Floats, Floats]:
    """The shares of the base and of the outcome among the rows up to each rank."""
    bases, outcomes = (np.append(0.0, np.bincount(ranks, each).cumsum()) for each in (base, outcome))
    return bases / (bases[-1] or math.nan), outcomes / (outcomes[-1] or math.nan)


def gini(bases: Floats, outcomes: Floats) -> float:
    """Twice the area between the curve and the diagonal."""
    return 1 - 2 * float(np.trapezoid(outcomes, bases))


def relativity_ranks(predicted: Floats, base: Floats) -> Array:
    """Each row's place by prediction over base. Those that differ only by rounding tie."""
    return dense_ranks(np.log(predicted / base).round(9))


def lorenz_table(outcomes: Outcomes, base: Floats) -> pl.DataFrame:
    """The curve's corners, thinned evenly if they are very many. `base` is the exposure, or another tariff's price."""
    ranks = relativity_ranks(outcomes.expected(0), base)
    bases, totals = lorenz_curve(ranks, outcomes.weight * base, outcomes.weight * outcomes.target)
    kept = np.unique(np.linspace(0, len(bases) - 1, _MOST_POINTS + 1).round().astype(int))
    return pl.DataFrame({"share_of_base": bases[kept], "share_of_outcome": totals[kept]}, nan_to_null=True)
