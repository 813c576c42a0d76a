"""A whole search: where it starts, which order it takes, and its restarts."""

import math
import numbers
from dataclasses import replace

import numpy as np

from icpath.arrays import Floats
from icpath.errors import InputError
from icpath.losses.base import Loss
from icpath.solver.constraints import Interval
from icpath.solver.descent import Order, Pathway, Problem, descend, follow
from icpath.solver.matrices.rows import Position
from icpath.solver.orders.columns import OneColumn
from icpath.solver.orders.exchanges import Exchanges
from icpath.solver.orders.newton import Newton, convex_order, rounded_off
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Region
from icpath.solver.settings import ICP
from icpath.solver.solution import Solution

_MOST_PLANNED = 500  # columns; with more, only the gradient says which bounds bind


def least_gain(solver: ICP, null_loss: float, total_weight: float) -> float:
    """The least gain in the summed objective. `null_loss` is that of the intercept alone."""
    if solver.min_gain is not None:
        return solver.min_gain * total_weight
    return max((1e-13 if solver.order == "newton" else 1e-6) * null_loss, 1e-300)


def first_intercept(start: object, loss: Loss, mean: float) -> float | None:
    """The intercept that `start` asks for, given the mean target; None if it leaves that open."""
    if isinstance(start, numbers.Real):
        return float(start)
    if not isinstance(start, str) or start == "auto":
        return None
    if not loss.classifies or loss.has_baseline:
        raise InputError(f"start={start!r} needs two classes; with the {loss.name} loss use 'auto' or a number.")
    if start == "log_odds":
        return math.log(mean / (1 - mean))
    return math.log(mean) if start == "log_probability" else (2 * mean - 1) * (loss.parameter or 1.0)


def with_best_intercept(problem: Problem, position: Position) -> Position:
    gradient = position.gradient()[1]
    pathway = Pathway(np.zeros(len(position.coef)), -math.copysign(1.0, gradient), slack=0.0)
    return follow(problem, position, pathway, math.inf) or position


def choose_order(problem: Problem, progress: Progress, rng: np.random.Generator) -> Order:
    def gain_left(position: Position) -> float:
        return math.inf if problem.rows.loss.has_kink or problem.region.budgets else Newton(problem).plan(position)[1]

    if progress.solver.order != "newton":
        return OneColumn(problem, progress.solver, rng, gain_left)
    return Exchanges(problem, progress) if problem.region.budgets else convex_order(problem, progress)


def run(problem: Problem, start: Position, progress: Progress, rng: np.random.Generator) -> Solution:
    """Descend from `start` and from each restart, and keep the best."""
    best = None
    for attempt in range(progress.solver.n_restarts + 1):
        position = _random_start(problem, start, rng) if attempt else start
        record = progress.again(problem.rows.total_weight)
        position, reason = descend(problem, position, choose_order(problem, record, rng), record)
        if best is None or problem.objective(position) < problem.objective(best[0]) - 10 * problem.least_gain:
            best = position, reason, record
        progress.called_off = record.called_off
        if progress.interruption():
            break
    assert best is not None
    position, reason, record = best
    return record.solution(progress.interruption() or reason, binding(problem, position), problem.least_gain)


def _random_start(problem: Problem, start: Position, rng: np.random.Generator) -> Position:
    """Walk from the start along random columns, as far as the constraints allow."""
    rows, region = problem.rows, problem.region
    reach = rows.loss.typical_change(start.loss / rows.total_weight)
    coef, columns = start.coef, rng.permutation(len(start.coef))[:20]
    for column, draw in zip(columns, rng.normal(size=len(columns)) * reach / math.sqrt(len(columns) or 1), strict=True):
        direction = np.zeros(len(coef))
        direction[column] = draw / (rows.sizes[column] or math.inf)
        if region.max_step(coef, direction) <= 0:
            direction = -direction
        coef = region.land(coef, min(1.0, region.max_step(coef, direction) / 2) * direction)
    position = rows.place(coef, start.intercept)
    return with_best_intercept(problem, position) if problem.fit_intercept else position


def binding(problem: Problem, position: Position) -> tuple[str, ...]:
    """The names of the constraints that hold a result back."""
    rows = problem.rows
    if not problem.region.constraints:
        return ()
    problem, position = rounded_off(problem, position, 0.01 * position.loss / rows.total_weight)
    downhill: Floats = -problem.gradient(position)[0]
    scale = position.loss / (rows.loss.typical_change(position.loss / rows.total_weight) or 1.0)
    downhill[np.abs(downhill) <= 1e-6 * scale * rows.sizes] = 0
    return problem.region.binding(position.coef, downhill, _without_bounds(problem, position))


def _without_bounds(problem: Problem, position: Position) -> Floats:
    """The way that the other constraints alone would push: even into a bound that the gradient leads away from."""
    region, coef = problem.region, position.coef
    if region.is_box or len(coef) > _MOST_PLANNED or not ((coef <= region.lower) | (coef >= region.upper)).any():
        return np.zeros(len(coef))
    others = Region(len(coef), [each for each in region.constraints if not isinstance(each, Interval)])
    way = Newton(replace(problem, region=others)).plan(position)[0].direction
    sizes = problem.rows.sizes
    return np.where(np.abs(way) * sizes > 1e-6 * np.abs(coef * sizes).max(), way, 0.0)
