"""The least point of a quadratic within a box, when its matrix is only ever applied to vectors."""

from typing import Any

import numpy as np

from icpath.arrays import Floats

_ROUGH_SHARE = 1e-4  # a rough search ends when a round adds less than this to the gain
_ROUGH_ROUNDS, _PROVING_ROUNDS = 500, 3000
DOUBT = 0.01  # of the gain, which a proof may leave open


def least_by_products(
    gram: Any, gradient: Floats, lower: Floats, upper: Floats, least_curvature: float, *, prove: bool
) -> tuple[Floats, float]:
    """By L-BFGS-B: the point, and the most that any other could gain on it.

    Nearly equal columns can hide a large gain behind a tiny gradient, so slow progress proves nothing. What does is
    `least_curvature`, below which the matrix has none in any direction. With `prove`, the search goes on until that
    leaves little room.
    """
    from scipy.optimize import Bounds, minimize

    # L-BFGS-B's tolerance is a share of the gain or of 1, whichever is more. In these units the two are alike.
    unit = float(np.abs(np.clip(-gradient, lower, upper)).max())
    if unit == 0:
        return np.zeros(len(gradient)), 0.0
    box = Bounds(lower / unit, upper / unit)
    floors: list[float] = []  # each point that is tried gives a value that none goes below

    def value_and_gradient(x: Floats) -> tuple[float, Floats]:
        pull = gram @ x
        value, gradient_at_x = float(x @ (gradient / unit + pull / 2)), gradient / unit + pull
        further = np.clip(-gradient_at_x / least_curvature, box.lb - x, box.ub - x)
        floors.append(value + float(further @ (gradient_at_x + least_curvature * further / 2)))
        return value, gradient_at_x

    def stop_if_proven(intermediate_result: Any) -> None:
        if intermediate_result.fun - max(floors) <= -DOUBT * intermediate_result.fun:
            raise StopIteration

    share, rounds = (0.0, _PROVING_ROUNDS) if prove else (_ROUGH_SHARE, _ROUGH_ROUNDS)
    found = minimize(
        value_and_gradient,
        np.zeros(len(gradient)),
        jac=True,
        method="L-BFGS-B",
        bounds=box,
        callback=stop_if_proven,
        options={"ftol": share, "gtol": 0, "maxiter": rounds, "maxcor": 20},
    )
    x = np.select([found.x <= box.lb, found.x >= box.ub], [lower, upper], found.x * unit)
    return x, max(float(found.fun) - max(floors), 0.0) * unit**2
