"""The optimizer on a bare matrix."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from icpath.arrays import Floats
from icpath.errors import InputError, check_number, listed
from icpath.losses.base import Loss
from icpath.losses.choice import check_linear, choose_loss
from icpath.solver.constraints import Constraint, checked_constraints
from icpath.solver.declared import ColumnEvidence, ColumnMap, resolve
from icpath.solver.descent import Problem
from icpath.solver.fences import widening_fences
from icpath.solver.matrices.coded import CodedMatrix
from icpath.solver.matrices.matrix_rows import MatrixRows
from icpath.solver.matrices.rows import Position
from icpath.solver.matrices.storage import DenseMatrix, SparseMatrix, as_matrix
from icpath.solver.progress import watch
from icpath.solver.region.joined import Region
from icpath.solver.runs import first_intercept, least_gain, run, with_best_intercept
from icpath.solver.settings import ICP, checked_solver, generator
from icpath.solver.solution import Solution
from icpath.solver.targets import checked_weights, finite_vector
from icpath.threads import limit_threads, serial_blas

StoredMatrix = DenseMatrix | SparseMatrix | CodedMatrix


def solve(
    X: Any,
    y: ArrayLike,
    *,
    loss: str = "squared_error",
    constraints: Iterable[Constraint] = (),
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    fit_intercept: bool = True,
    ridge: float = 0.0,
    margin: float | None = None,
    quantile: float | None = None,
    delta: float | None = None,
    power: float | None = None,
    solver: ICP | None = None,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Solution:
    """Lower a loss of ``intercept + X @ coef + offset`` without ever leaving the constraints.

    Parameters
    ----------
    X : array or SciPy sparse matrix of shape (rows, columns)
        float64, float32, int8, uint8 and bool are used as they are; other types are converted.
    y : array of shape (rows,)
        For "log_loss" and "hinge", 0 and 1, or -1 and 1.
    loss : str, default="squared_error"
        "log_loss", "hinge", "squared_error", "absolute_error", "quantile", "huber", "poisson",
        "gamma" or "tweedie". The last three have a log link.
    constraints : iterable of Constraint
        There are none by default. ``Signs()`` gives the article's.
    sample_weight, offset : array of shape (rows,), optional
    fit_intercept : bool, default=True
        The intercept is never constrained or penalised.
    ridge : float, default=0
        Adds ``ridge * sum(coef**2) / 2`` to the summed loss.
    margin, quantile, delta, power : float, optional
        Of the hinge (1), quantile (0.5), Huber (1.345 robust standard deviations of `y`) and
        Tweedie (1.5) loss.
    solver : ICP, optional
        How to search.
    random_state : int, Generator or None, default=0
        For the random orders and the restarts.
    n_jobs : int, optional
        Threads. The default is ``OMP_NUM_THREADS`` if that is set, and otherwise all cores.

    Returns
    -------
    Solution

    Raises
    ------
    ConstraintError
        If the constraints cannot hold together.
    """
    named = choose_loss(loss, margin=margin, quantile=quantile, delta=delta, power=power)
    check_linear(named)
    with limit_threads(n_jobs):
        weight = checked_weights(sample_weight)
        matrix = as_matrix(X, weight)
        layout = ColumnMap.plain(range(matrix.shape[1]))
        return solve_matrix(
            matrix, layout, y, weight, offset, named, constraints, fit_intercept, ridge, solver, random_state
        )[0]


def solve_matrix(
    matrix: StoredMatrix,
    layout: ColumnMap,
    y: ArrayLike,
    weight: Floats | None,
    offset: ArrayLike | None,
    loss: Loss,
    constraints: Iterable[Constraint],
    fit_intercept: bool,
    ridge: float,
    solver: ICP | None,
    random_state: Any,
) -> tuple[Solution, Region]:
    """`solve`, which also returns the constraints in their final form."""
    solver, ridge = checked_solver(solver), check_number("ridge", ridge, least=0)
    n_rows, constraints = matrix.shape[0], checked_constraints(constraints)
    target = _checked_target(finite_vector("y", y, n_rows), weight, loss)
    shift = None if offset is None else finite_vector("offset", offset, n_rows)
    rows = MatrixRows(matrix, target, weight, shift, loss.scaled_to(target, weight))
    for fences in widening_fences(loss, target, weight, target.min(), target.max()):
        fenced = replace(rows, target=fences.clip(target), known={})
        with serial_blas, watch(solver) as progress:
            level = _level(fenced)
            region = Region(matrix.shape[1], resolve(constraints, _evidence(matrix, fenced, level, layout)))
            null = fenced.place(np.zeros(matrix.shape[1]), level if fit_intercept else 0.0)
            enough = least_gain(solver, null.loss, rows.total_weight)
            problem = Problem(fenced, region, enough, ridge, fit_intercept, solver.max_step)
            start = _start(problem, null, solver.start, np.average(fenced.target, weights=weight))
            solution = run(problem, start, progress, generator(random_state))
        if fenced.target is target:
            break
        end = rows.place(solution.coef, solution.intercept)
        if fences.hold(end.scores.min(), end.scores.max()):
            # What lies beyond the fences adds a constant to the objective.
            beyond = (end.loss - fenced.place(solution.coef, solution.intercept).loss) / rows.total_weight
            path = tuple(replace(step, objective=step.objective + beyond) for step in solution.path)
            return replace(solution, objective=solution.objective + beyond, path=path), region
    return solution, region


def _level(rows: MatrixRows) -> float:
    """The intercept at which, without terms, the expected targets add up to the real ones."""
    if rows.offset is None:
        return rows.loss.score_of_mean(float(np.average(rows.target, weights=rows.weight)))
    return rows.loss.of_means.best_constant(rows.target, rows.weight_or_ones, rows.offset)


def _start(problem: Problem, null: Position, start: Any, mean: float) -> Position:
    """The allowed position that the option `start` asks for. `null` is that of the intercept alone."""
    intercept = first_intercept(start, problem.rows.loss, mean)
    if intercept is not None and not problem.fit_intercept:
        raise InputError(f"start={start!r} sets the intercept, but fit_intercept is False.")
    if np.shape(start) not in ((), null.coef.shape):
        raise InputError(f"start must hold one coefficient for each of the {len(null.coef)} columns.")
    coef = problem.region.feasible_start(finite_vector("start", start) if np.ndim(start) else null.coef)
    if intercept is not None:
        return problem.rows.place(coef, intercept)
    position = problem.rows.place(coef, null.intercept)
    return with_best_intercept(problem, position) if problem.fit_intercept and coef.any() else position


def _checked_target(target: Floats, weight: Floats | None, loss: Loss) -> Floats:
    counted = target if weight is None else target[weight > 0]
    if not loss.classifies:
        loss.check_range(target.min(), counted.max())
        return target
    values = set(np.unique(target).tolist())
    if not (values <= {0, 1} or values <= {-1, 1}):
        raise InputError(
            f"The {loss.name} loss needs a target of 0 and 1, or -1 and 1, but it holds {listed(sorted(values))}."
        )
    if counted.min() == counted.max():
        raise InputError(f"The {loss.name} loss needs two classes, but the target has only one class.")
    return (target > 0).astype(float)


def _evidence(matrix: StoredMatrix, rows: MatrixRows, intercept: float, layout: ColumnMap) -> ColumnEvidence:
    weight = rows.weight_or_ones
    excess = rows.target - (0 if rows.offset is None else rows.loss.of_means.link.inverse(rows.offset + intercept))
    excess = excess - np.average(excess, weights=weight)
    covariances = matrix.transpose_times(weight * excess)
    covariances[np.abs(covariances) <= 1e-14 * matrix.sizes * (weight @ np.abs(excess))] = 0

    def strengths() -> Floats:
        spread = np.sqrt(matrix.variances(weight) * (weight @ excess**2))
        return np.asarray(np.abs(covariances) / np.where(matrix.constant | (spread == 0), np.inf, spread))

    return ColumnEvidence(np.where(matrix.constant, np.nan, np.sign(covariances)), strengths, layout)
