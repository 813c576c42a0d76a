"""Tests that an effect is the same at all times, or at all thresholds.

Both start from a free fit of all the lines, and let every line's effect vary at once, so that one line's fault is not
laid on another. An estimate's value is how far the effect varies. It is NaN if the rows say too little of the line.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from icpath.arrays import Floats
from icpath.review.statistics.cox_moments import CoxMoments
from icpath.review.statistics.estimates import Estimate, dense_ranks

# An effect that rests on fewer than about ten events is too far from normal for a test at these small p-values.
_FEWEST_EVENTS = 10


class Drifts(NamedTuple):
    """`global_p_value` is that of the test that no effect varies, or NaN if none is made."""

    by_contrast: list[Estimate]
    global_p_value: float = math.nan


def _solved(information: Floats, contrasts: Floats) -> Floats:
    """The inverse of the information times each column. NaN for a contrast of which it says nothing."""
    found = np.linalg.pinv(information, 1e-9, hermitian=True) @ contrasts
    is_known = np.abs(information @ found - contrasts).max(axis=0) <= 1e-4 * np.abs(contrasts).max(axis=0)
    return np.where(is_known, found, np.nan)


def _events_behind(variances: Floats, influences: Floats) -> Floats:
    """By column, Kish's count of the events that make up an estimate's variance, given each row's expected part."""
    squares = influences**2
    return (variances @ squares) ** 2 / np.maximum(variances @ squares**2, 1e-300)


def drifts_in_time(moments: CoxMoments, times: Floats, copies: Floats, contrasts: Floats) -> Drifts:
    """Grambsch and Therneau's score test against a trend in the rank of the event's time, with exact information.

    The value is the trend's change from the earlier half of the events to the later. The variance is the model's, or
    the rows' own if that is greater. `times` are those of the cells.
    """
    places = dense_ranks(times)
    weight = moments.sets.weight * moments.sets.events
    shares = np.bincount(places, moments.sets.of_events(weight)) / weight.sum()
    trend = (2 * shares.cumsum() - shares - 1)[places]
    plain, raised, squared = map(moments.information, (1.0, 1 + trend, trend**2))  # no factor may be negative
    mixed = raised - plain
    taken = np.linalg.pinv(plain, 1e-9, hermitian=True) @ mixed
    directions = _solved(squared - mixed @ taken, contrasts)
    pulls = moments.residuals(trend) @ directions - moments.residuals() @ (taken @ directions)

    by_model, by_rows = contrasts.T @ directions * (weight**2 / copies).sum() / weight.sum(), pulls.T / copies @ pulls
    values, variances = pulls.sum(axis=0), np.maximum(by_model.diagonal(), by_rows.diagonal())
    influences = moments.matrix @ directions * (weight / copies)[:, None]
    is_tested = (_events_behind(copies * moments.sets.events, influences) >= _FEWEST_EVENTS) & (variances > 0)
    found = [
        Estimate(abs(value), math.sqrt(variance), float(chdtrc(1, value**2 / variance))) if is_own else Estimate()
        for value, variance, is_own in zip(values, variances, is_tested, strict=True)
    ]
    if not is_tested.any():
        return Drifts(found)
    tested = np.ix_(is_tested, is_tested)
    return Drifts(found, max(_p_of_all(values[is_tested], each[tested]) for each in (by_model, by_rows)))


def _p_of_all(values: Floats, covariance: Floats) -> float:
    """Wald's test that all are 0. Lines that share a term count once."""
    errors = np.sqrt(covariance.diagonal())
    sizes, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    is_free = sizes > 1e-8
    return float(chdtrc(is_free.sum(), (values / errors @ axes[:, is_free]) ** 2 @ (1 / sizes[is_free])))


def drifts_across_thresholds(
    matrix: Floats, reached: Floats, chances: Floats, weight: Floats, copies: Floats, contrasts: Floats
) -> Drifts:
    """Brant's test, from one Newton step of a logistic regression at each threshold.

    `reached` and `chances` are by rising threshold and row. The value is the widest gap between two thresholds.
    """
    directions = [_solved(matrix.T * (weight * own * (1 - own)) @ matrix, contrasts) for own in chances]
    found = []
    for place in range(contrasts.shape[1]):
        influences = np.array([matrix @ each[:, place] for each in directions]) * (weight / copies)
        both = zip(copies * chances * (1 - chances), influences, strict=True)
        kept = [at for at, own in enumerate(itertools.starmap(_events_behind, both)) if own >= _FEWEST_EVENTS]
        if len(kept) < 2:
            found.append(Estimate())
            continue
        influences, own = influences[kept], chances[kept]
        values = (influences * (reached[kept] - own)) @ copies
        upper = np.triu(influences * (1 - own) * copies @ (influences * own).T)
        covariance, steps = upper + np.triu(upper, 1).T, np.diff(np.eye(len(kept)), axis=0)
        statistic = steps @ values @ np.linalg.pinv(steps @ covariance @ steps.T) @ (steps @ values)
        widest = np.eye(len(kept))[values.argmax()] - np.eye(len(kept))[values.argmin()]
        error = math.sqrt(max(widest @ covariance @ widest, 0.0))
        found.append(Estimate(float(np.ptp(values)), error, float(chdtrc(len(kept) - 1, statistic))))
    return Drifts(found)
