"""Estimates with their uncertainty, and the plain tests that several checks share."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, xlogy

from icpath.arrays import Array, Floats

Z_95 = 1.959963984540054  # standard errors on either side of a 95% interval


@dataclass(frozen=True)
class Estimate:
    """`p_value` is against the value that a faultless model has. NaN means that the rows cannot tell."""

    value: float = math.nan
    error: float = math.nan
    p_value: float = math.nan

    @classmethod
    def within(cls, value: float, low: float, high: float) -> "Estimate":
        """From its 95% interval."""
        return cls(value, (high - low) / (2 * Z_95))

    @property
    def low(self) -> float:
        return self.value - Z_95 * self.error

    @property
    def high(self) -> float:
        return self.value + Z_95 * self.error


def ratio(above: Array, below: Array) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below != 0))


def dense_ranks(values: Array) -> Array:
    """Each value's place among the distinct ones, from 0."""
    return np.unique(values, return_inverse=True)[1]


def effective_sample_size(weight: Floats, copies: Floats) -> float:
    """How many observations of equal weight some rows are worth, by Kish's formula."""
    return float(weight.sum() ** 2 / (weight**2 / copies).sum()) if len(weight) else 0.0


def wilson(share: Floats, count: Floats) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a share of so many observations."""
    centre, reach = count * share + Z_95**2 / 2, Z_95 * np.sqrt(count * share * (1 - share).clip(0) + Z_95**2 / 4)
    return ((centre - reach) / (count + Z_95**2)).clip(0), ((centre + reach) / (count + Z_95**2)).clip(max=1)


def p_same_shares(first: Floats, second: Floats) -> float:
    """The G-test that two sets of counts by band come from one population."""
    table = np.array([first, second])[:, first + second > 0]
    if table.shape[1] < 2 or not table.sum(axis=1).all():
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(chdtrc(table.shape[1] - 1, max(2 * xlogy(table, table / expected).sum(), 0.0)))


def p_higher(share: float, count: float, other: float, other_count: float) -> float:
    """The one-sided pooled z-test that the first of two shares is the higher."""
    pooled = (share * count + other * other_count) / (count + other_count)
    variance = pooled * (1 - pooled) * (1 / count + 1 / other_count)
    return float(ndtr((other - share) / math.sqrt(variance))) if variance > 0 else 1.0
