"""A set of columns within the budgets on which linear constraints can hold, found as an integer program."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.solver.constraints import Inequalities
from icpath.solver.limits import Budget


def few_columns(
    lower: Floats, upper: Floats, inequalities: Sequence[Inequalities], budgets: Sequence[Budget]
) -> Array | None:
    """The variables are the coefficients, and a 0/1 switch for each group of the first budget."""
    from scipy import optimize, sparse

    count, matrix = len(lower), sparse.vstack([inequality.matrix for inequality in inequalities], format="csr")
    limits, codes = np.concatenate([inequality.limits for inequality in inequalities]), budgets[0]._codes(count)
    groups = int(codes.max()) + 1
    # A switch needs a finite reach. This one is far beyond what any one coefficient needs to meet a limit.
    sizes = np.abs(np.r_[lower, upper, limits / np.abs(matrix.data).min(initial=1.0), 1.0])
    reach = 100 * sizes[np.isfinite(sizes)].max()
    switches = sparse.csr_array((np.full(count, -reach), (np.arange(count), codes)), shape=(count, groups))
    identity = sparse.eye_array(count)
    blocks: Any = [[matrix, None], [identity, switches], [-identity, switches], [None, np.ones((1, groups))]]
    system: Any = sparse.block_array(blocks)
    is_switch = np.r_[np.zeros(count), np.ones(groups)]
    found = optimize.milp(
        np.zeros(count + groups),
        constraints=optimize.LinearConstraint(system, -np.inf, np.r_[limits, np.zeros(2 * count), budgets[0].limit]),
        integrality=is_switch,
        bounds=optimize.Bounds(np.r_[lower, np.zeros(groups)], np.r_[upper, np.ones(groups)]),
    ).x
    return None if found is None else np.flatnonzero(found[count:][codes] > 0.5)
