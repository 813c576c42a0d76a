"""The level and the slope at which one score fits some rows best. Points, scales and recalibration all use this."""

import math
from typing import Any, NamedTuple

import numpy as np

from icpath.arrays import Floats
from icpath.solver.declared import Bounds
from icpath.solver.descent import search_line
from icpath.solver.linear import solve

_MOST_STEPS = 50  # only scores that part the classes entirely take more than ten


class LevelAndSlope(NamedTuple):
    """`objective` is the mean loss that they give, with any ridge."""

    level: float
    slope: float
    objective: float


def level_and_slope(
    loss: Any,
    target: Floats,
    weight: Floats | None,
    scores: Floats,
    offset: Floats | None = None,
    *,
    ridge: float = 0.0,
    slopes: tuple[float, float] = (-math.inf, math.inf),
) -> LevelAndSlope:
    """Of ``offset + level + slope * scores``, with the slope in this range.

    A baseline takes the level's place. The slope is then at least 0, and is best near 1, where the search starts.
    """
    if not loss.has_baseline:
        bounds = [Bounds(*slopes)]
        found = solve(
            scores[:, None], target, loss=loss, sample_weight=weight, offset=offset, ridge=ridge, constraints=bounds
        )
        return LevelAndSlope(found.intercept, float(found.coef[0]), found.objective)
    start, objectives = np.zeros(len(scores)) if offset is None else offset, {0.0: math.inf}

    def derivatives(slope: float) -> tuple[float, float, float]:
        value, gradient, curvature = loss.along(target, weight, start, scores, slope)
        objectives[slope] = (value + ridge * slope**2 / 2) / (len(scores) if weight is None else weight.sum())
        return 0.0, gradient + ridge * slope, curvature + ridge

    slope = search_line(derivatives, slopes[1], 0.0, 1e-9)
    return LevelAndSlope(0.0, slope, objectives[slope])


def levels_and_slopes(
    loss: Any, target: Floats, weights: Floats, scores: Floats, ridges: Floats, greatest: Floats
) -> list[LevelAndSlope]:
    """The same for each row of `weights` at once, with a slope from 0 to its `greatest`. It needs a smooth loss.

    Newton's steps start from 0, where the log loss curves most, so they fall short and need no line search.
    """
    levels, slopes = np.zeros((2, len(weights)))
    targets, powers = np.tile(target, len(weights)), np.vander(scores, 3, increasing=True)
    for _ in range(_MOST_STEPS):
        fitted = levels[:, None] + slopes[:, None] * scores
        by_row = loss.derivatives(targets, weights.ravel(), fitted.ravel())[0]
        gradients, curvatures = (by_row.T.reshape(2, *weights.shape) @ powers).transpose(0, 2, 1)
        total = np.maximum(curvatures[0], 1e-300)
        means = curvatures[1] / total
        gradient = gradients[1] - means * gradients[0] + ridges * slopes
        curvature = np.maximum(curvatures[2] - means * curvatures[1] + ridges, 1e-12 * total)
        steps = np.clip(-gradient / curvature, -slopes, greatest - slopes)
        levels, slopes = levels - gradients[0] / total - means * steps, slopes + steps
        if (steps**2 * curvature + gradients[0] ** 2 / total < 1e-12 * weights.sum(axis=1)).all():
            break
    found = []
    for own, level, slope, ridge in zip(weights, levels.tolist(), slopes.tolist(), ridges.tolist(), strict=True):
        value = loss.derivatives(target, own, level + slope * scores)[1].loss + ridge * slope**2 / 2
        found.append(LevelAndSlope(level, slope, value / own.sum()))
    return found


def best_level(loss: Any, target: Floats, weight: Floats | None, scores: Floats) -> float:
    """What is best added to all the scores."""
    return 0.0 if loss.has_baseline else level_and_slope(loss, target, weight, np.zeros(len(scores)), scores).level
