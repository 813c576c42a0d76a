"""The least point of a convex quadratic within limits. This is what shapes a Newton pathway.

Every function takes ``gradient @ x + x @ gram @ x / 2``, with `gram` positive definite and scaled to
about 1 on its diagonal.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from icpath import _kernels
from icpath.arrays import Array, Floats

_SHIFTS = (0.0, *10.0 ** np.arange(-12, 3, 2))  # of the diagonal, since rounding can make a singular matrix indefinite


def _factor(gram: Floats) -> Floats:
    """The lower Cholesky factor; its upper triangle holds leftovers."""
    for shift in _SHIFTS:
        factor, failed = lapack.dpotrf(gram + shift * np.eye(len(gram)) if shift else gram, lower=1, clean=0)
        if not failed:
            return np.asarray(factor)
    raise FloatingPointError("The loss's curvature is not finite. Rescale very large columns or targets.")


def _newton(gram: Floats, gradient: Floats, free: Array) -> Floats:
    step = np.zeros(len(gradient))
    (places,) = free.nonzero()
    if len(places):
        block = gram if len(places) == len(gradient) else gram.take(places, 0).take(places, 1)
        step[places] = lapack.dpotrs(_factor(block), -gradient[places], lower=1)[0]
    return step


def least_in_box(gram: Floats, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """By Newton steps on the coordinates that are off their bounds, bent at those that they meet."""
    x: Floats = np.minimum(np.maximum(0.0, lower), upper)
    gradient_at_x = gradient + gram @ x if x.any() else gradient
    settled = None
    for _ in range(3 * len(x) + 10):
        low, high = x <= lower, x >= upper
        free = ~((low & (gradient_at_x >= 0)) | (high & (gradient_at_x <= 0)))
        if settled is not None and not (free & ~settled).any():
            break
        step = _newton(gram, gradient_at_x, free)
        reach = _kernels.box_step(x, step, lower, upper)
        while not reach:
            outward = (low & (step < 0)) | (high & (step > 0))
            if not outward.any():
                break
            free &= ~outward
            step = _newton(gram, gradient_at_x, free)
            reach = _kernels.box_step(x, step, lower, upper)
        if reach >= 1 and free.all():  # no bound is in the way
            return np.minimum(np.maximum(x + step, lower), upper)
        if reach >= 1 and settled is not None and (free == settled).all():
            break
        settled = free if reach >= 1 else None
        best, best_change, best_pull = x, 0.0, None
        bent = [length for length in (1.0, 0.5, 0.2, 0.05, 0.01) if length > reach]
        for length in [*bent, min(1.0, reach * (1 + 1e-12))]:
            trial = np.minimum(np.maximum(x + length * step, lower), upper)
            pull = gram @ (trial - x)
            change = float((trial - x) @ (gradient_at_x + pull / 2))
            if change < best_change:
                best, best_change, best_pull = trial, change, pull
            elif best_pull is not None:
                break
        if best_pull is None:
            break
        x, gradient_at_x = best, gradient_at_x + best_pull
    return x


def least_in_cone(gram: Floats, gradient: Floats, edges: Floats) -> Floats:
    """Among the sums of the columns of `edges` with weights of 0 or more."""
    from scipy.optimize import nnls

    factor = np.tril(_factor(gram))
    edges = edges / np.linalg.norm(edges, axis=0)
    aim = -solve_triangular(factor, gradient, lower=True, check_finite=False)
    return np.asarray(edges @ nnls(factor.T @ edges, aim, maxiter=50 * edges.shape[1] + 100)[0])


def least_in_polyhedron(
    gram: Floats, gradient: Floats, lower: Floats, upper: Floats, normals: Floats, limits: Floats
) -> tuple[Floats, Floats] | None:
    """The least point with ``normals @ x <= limits`` as well, and those rows' multipliers. None if none is allowed.

    No more rows can matter than there are coefficients. So of very many, only those are taken in that are broken.
    """
    if not len(limits):
        return least_in_box(gram, gradient, lower, upper), limits
    count, multipliers = len(gradient), np.zeros(len(limits))
    is_taken, lengths = np.full(len(limits), len(limits) <= 8 * count), np.linalg.norm(normals, axis=1)
    while found := _least_within(gram, gradient, lower, upper, normals[is_taken], limits[is_taken]):
        x, multipliers[is_taken] = found
        beyond = np.where(is_taken, 0.0, normals @ x - limits)
        (broken,) = np.nonzero(beyond > 1e-14 * lengths * np.abs(x).max())
        if not len(broken):
            return x, multipliers
        broken = broken[np.argsort(-beyond[broken] / lengths[broken])]
        is_taken[broken[:: len(broken) // (2 * count) + 1]] = True  # the worst, and a spread of the others
    return None


def _least_within(
    gram: Floats, gradient: Floats, lower: Floats, upper: Floats, normals: Floats, limits: Floats
) -> tuple[Floats, Floats] | None:
    """In the metric of `gram` this is the nearest point of a polyhedron.

    Its dual is a non-negative least-squares problem (Lawson and Hanson, Solving Least Squares Problems, chapter 23).
    """
    from scipy.optimize import nnls

    identity, has_lower, has_upper = np.eye(len(gradient)), np.isfinite(lower), np.isfinite(upper)
    inequalities = np.vstack([normals, -identity[has_lower], identity[has_upper]])
    heights = np.r_[limits, -lower[has_lower], upper[has_upper]]
    factor = _factor(gram)
    centre = lapack.dpotrs(factor, -gradient, lower=1)[0]
    turned = solve_triangular(factor, inequalities.T, lower=True, check_finite=False)
    lengths = np.maximum(np.linalg.norm(turned, axis=0), 1e-300)
    beyond = (inequalities @ centre - heights) / lengths
    unit = beyond.max(initial=0)
    if unit <= 0:
        return centre, np.zeros(len(limits))
    # Inequalities that pin a coefficient between them leave no room for rounding, so each gives a little.
    system = np.vstack([turned / lengths, np.maximum(beyond / unit, -1e8) - 1e-12])
    dual, residual = nnls(system, np.r_[np.zeros(len(gradient)), 1.0], maxiter=50 * len(heights) + 100)
    if residual < 1e-7:
        return None
    multipliers = dual / lengths * (unit / residual**2)
    x = lapack.dpotrs(factor, -gradient - inequalities.T @ multipliers, lower=1)[0]

    # Land exactly on those that bind: the bounds by assignment, the rest by the least change.
    met = multipliers > 0
    rows, at_lower, at_upper = met[: len(limits)], has_lower.copy(), has_upper.copy()
    at_lower[has_lower], at_upper[has_upper] = np.split(met[len(limits) :], [has_lower.sum()])
    for _ in range(20):
        x = np.where(at_lower, lower, np.where(at_upper, upper, x))
        free = ~(at_lower | at_upper)
        movable = rows & normals[:, free].any(axis=1)
        if movable.any():
            block = normals[movable][:, free]
            norms = np.linalg.norm(block, axis=1)
            for _ in range(2):
                x[free] -= np.linalg.lstsq(block / norms[:, None], (normals[movable] @ x - limits[movable]) / norms)[0]
        over = (normals @ x > limits) & ~rows
        if not (over.any() or (x < lower).any() or (x > upper).any()):
            break
        rows, at_lower, at_upper = rows | over, at_lower | (x < lower), at_upper | (x > upper)
    return np.clip(x, lower, upper), multipliers[: len(limits)]
