"""The variance of sums over rows, where the rows of one group are not independent."""

import numpy as np

from icpath.arrays import Array, Floats


def group_places(groups: Array) -> Array:
    """Each row's group, numbered from 0."""
    return np.unique(groups, return_inverse=True)[1]


def group_scatter(pulls: Floats, groups: Array) -> Floats:
    """The covariance of the sums of some columns, which add up to zero: the middle of Liang and Zeger's sandwich.

    It is NaN for one group.
    """
    places = group_places(groups)
    sums = np.column_stack([np.bincount(places, column) for column in pulls.T])
    return np.asarray(sums.T @ sums * (1.0 if len(sums) > 1 else np.nan))


def _squared_sums(values: Floats, groups: Array, bands: Array) -> tuple[Floats, Array]:
    """For each band, the sum of the squares of its groups' sums, and how many groups it has."""
    count = int(bands.max()) + 1
    cells, places = np.unique(group_places(groups) * count + bands, return_inverse=True)
    return np.bincount(cells % count, np.bincount(places, values) ** 2).astype(float), np.bincount(cells % count)


def group_sizes(weight: Floats, copies: Floats, groups: Array, bands: Array) -> Floats:
    """For each band, the observations in an observation's own group: the design effect if they are all alike."""
    squares = np.bincount(bands, weight**2 / copies)
    return np.maximum(_squared_sums(weight, groups, bands)[0] / np.maximum(squares, 1e-300), 1)


def design_effects(pulls: Floats, weight: Floats, copies: Floats, groups: Array, bands: Array) -> Floats:
    """For each band, how many times the variance of its sum of `pulls` exceeds that of independent rows.

    Few groups measure that poorly. So it is raised by Student's t, though not past their size, and is at least what
    the correlation within groups in all the bands implies.
    """
    from scipy.special import ndtri, stdtrit

    together, count = _squared_sums(pulls, groups, bands)
    apart, sizes = np.bincount(bands, pulls**2 / copies), group_sizes(weight, copies, groups, bands)
    with np.errstate(all="ignore"):
        measured = together / apart
        raised = measured * count / (count - 1) * (stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2
        correlation = (together - apart)[count > 1].sum() / (apart * (sizes - 1))[count > 1].sum()
    pooled = 1 + np.nan_to_num(correlation).clip(0, 1) * (sizes - 1)
    return np.asarray(np.maximum(np.fmin(raised, np.fmax(measured, sizes)), pooled))


def design_effect(pulls: Floats, weight: Floats, copies: Floats, groups: Array | None) -> float:
    """That of the sum over all the rows."""
    if groups is None or not len(groups):
        return 1.0
    return float(design_effects(pulls, weight, copies, groups, np.zeros(len(groups), dtype=np.intp))[0])
