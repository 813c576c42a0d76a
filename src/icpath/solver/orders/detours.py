"""A way round a user's constraint that cannot be planned for, because it only says how far.

The constraint is asked about many simple directions. If it is convex, any sum of those that it
allows is allowed too, so the best sum under the loss's quadratic model follows its boundary.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from icpath.arrays import Floats
from icpath.solver.region.joined import Quadratic, Region
from icpath.solver.region.quadratic import least_in_cone

_MOST_COLUMNS = 60
_MOST_TRADING = 12
_REACHES = (1e-1, 1e-3, 1e-6)  # of a direction that counts as allowed, as shares of the blocked pathway


def detours(region: Region, quadratic: Quadratic, coef: Floats, blocked: Floats) -> Iterator[Floats]:
    """Changes in the quadratic's units, the boldest first. `blocked` is the one that was refused."""
    columns = np.argsort(-np.abs(blocked), kind="stable")[:_MOST_COLUMNS]
    singles = np.eye(len(blocked))[columns]
    pairs = itertools.combinations(singles[:_MOST_TRADING] * quadratic.scale, 2)
    trades = [one * first + other * second for first, second in pairs for one in (1, -1) for other in (1, -1)]
    singles = np.vstack([singles, -singles])
    for reach in _REACHES:

        def allowed(x: Floats, length: float = reach * float(np.linalg.norm(blocked))) -> bool:
            return bool(x.any() and region.max_step(coef, quadratic.change(x, coef)) * np.linalg.norm(x) >= length)

        is_open = np.array(list(map(allowed, singles)))
        edges = [*singles[is_open], *filter(allowed, trades)]
        inward = singles[is_open].sum(axis=0)
        if inward.any():
            edges += [edge for refused in singles[~is_open] for edge in _along(refused, inward, allowed)]
        if edges:
            best = least_in_cone(quadratic.gram, quadratic.gradient, np.array(edges).T)
            yield best + 1e-10 * np.linalg.norm(best) * inward  # a hair inside, against rounding


def _along(refused: Floats, inward: Floats, allowed: Callable[[Floats], bool]) -> list[Floats]:
    """Turn a refused direction inward until it is allowed: both ways along the boundary there."""
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (low, middle) if allowed((1 - middle) * refused + middle * inward) else (middle, high)
    return [x for x in ((1 - high) * refused + high * inward, (low - 1) * refused - low * inward) if allowed(x)]
