"""The best values of a model's own terms on some rows, within its constraints."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows
from icpath.editing.values.constraints import Held, model_constraints
from icpath.errors import warn
from icpath.model.scores import Score
from icpath.solver.constraints import Constraint
from icpath.solver.descent import Problem, descend
from icpath.solver.matrices.matrix_rows import MatrixRows
from icpath.solver.matrices.storage import DenseMatrix
from icpath.solver.orders.newton import convex_order
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Region
from icpath.solver.runs import least_gain
from icpath.solver.settings import ICP


def best_values(
    data: LabelledRows,
    part: Score,
    constraints: Sequence[Constraint] | None,
    held: Held | None = None,
    unshifted: Collection[str] = (),
) -> tuple[Floats, float]:
    """One score's best coefficients and intercept. The last two arguments are as for `model_constraints`."""
    marginals, matrix, intercept = data.all_marginals[part.index], data.matrices[part.index], part.intercept
    level = held.level if held and data.model.limits.has_intercept else None
    is_shiftless = data.loss.has_baseline  # so that it makes no difference from where the terms count
    if held and level and not is_shiftless:
        # Each term counts from where the table does, and the intercept is then the table's own, which stays.
        factors, intercept = level[0], level[1] + held.shift
        if factors.any():
            columns = [part.term_values(term, data.rows.table) for term in part.terms]
            matrix = DenseMatrix(np.array(columns).T - factors, None)
    offset = data.batch.offset
    if held and held.beside is not None:
        offset = held.beside if offset is None else offset + held.beside
    rows = MatrixRows(matrix, *data.binned.response(marginals.task), offset, marginals.task.loss)
    limits = model_constraints(data, part, constraints, refitting=True, held=held, unshifted=unshifted)
    region = Region(len(part.terms), limits)
    null = rows.place(np.zeros(len(part.terms)), marginals.null_intercept)
    enough = least_gain(ICP(), data.loss.explainable(null.loss), marginals.total_weight)
    problem = Problem(
        rows, region, enough, data.ridges(part), is_shiftless or (data.model.limits.has_intercept and not level)
    )
    start = part.coef
    if not region.allows(start, null.coef):
        start = region.feasible_start(null.coef if region.custom and not held else start)
        if problem.fit_intercept:  # it keeps the mean score, which a column far from zero, such as a date, would wreck
            intercept += float(matrix.transpose_times(data.fit_weight) @ (part.coef - start)) / marginals.total_weight
    progress = Progress(ICP())
    position, reason = descend(problem, rows.place(start, intercept), convex_order(problem, progress), progress)
    if reason != "converged":
        warn(f"The refit stopped early ({reason}). Its values keep every constraint, but may not be the best.")
    if level:
        return position.coef, level[1] - float(level[0] @ position.coef)
    if is_shiftless:
        return position.coef, 0.0
    has_bands = any(feature.band_ridges for feature in data.model.features)
    is_loaded = data.batch.cap is not None and data.batch.cap.passed > 0
    if marginals.task.loss.link.multiplies and (has_bands or is_loaded):
        target, weight = data.binned.response(marginals.task)  # the total is kept, as by `banding.balanced`
        means = np.exp(rows.place(position.coef, position.intercept).scores)
        balance = np.average(target, weights=weight) / np.average(means, weights=weight)
        return position.coef, position.intercept + math.log(balance)
    return position.coef, position.intercept
