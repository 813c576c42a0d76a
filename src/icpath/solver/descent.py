"""The descent: choose a pathway, ask how far it may go, search along it, and take the step."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from icpath.arrays import Array, Floats
from icpath.solver.progress import Progress
from icpath.solver.region import Region
from icpath.solver.rows import Position, Rows


@dataclass(frozen=True)
class Problem:
    """What to minimise: the summed loss plus ``sum(ridge * coef**2) / 2``, within a region."""

    rows: Rows
    region: Region
    least_gain: float
    ridge: float | Floats = 0.0  # one for all columns, or one for each
    fit_intercept: bool = True
    max_step: float | None = None
    constant: float = 0.0  # a part of the objective that the coefficients do not change

    def ridges(self, columns: Array) -> Floats:
        return self.ridge[columns] if isinstance(self.ridge, np.ndarray) else np.full(len(columns), self.ridge)

    def objective(self, position: Position) -> float:
        return position.loss + float(position.coef @ (self.ridge * position.coef)) / 2 + self.constant

    def slope(self, position: Position) -> tuple[Floats, float]:
        slope, intercept_slope = position.slope()
        return slope + self.ridge * position.coef, intercept_slope if self.fit_intercept else 0.0


@dataclass(frozen=True)
class Pathway:
    """A direction in which to move the coefficients, and the intercept with them.

    Attributes
    ----------
    direction : ndarray
    shift : float
        The intercept's part.
    exchange : bool
        One column takes another's place, so only the far end is within the budget.
    slack : float
        The share of the line's gain that its search may leave for later steps.
    """

    direction: Floats
    shift: float = 0.0
    exchange: bool = False
    slack: float = 1e-12


class Order(Protocol):
    def pathways(self, position: Position) -> Iterator[Pathway]:
        """The pathways to try from here. The iterator is dropped as soon as one is taken."""

    def is_optimal(self, position: Position) -> bool:
        """Asked when no pathway helped."""


def descend(problem: Problem, position: Position, order: Order, progress: Progress) -> tuple[Position, str]:
    """Step until nothing gains enough. Returns where that was, and why the descent stopped."""
    objective = problem.objective(position)
    if not progress.steps:
        progress.record(objective, position.coef, position.intercept)
    while (reason := progress.stop_reason()) is None:
        for pathway in order.pathways(position):
            moved = follow(problem, position, pathway, how_far(problem, position, pathway))
            if moved is not None and objective - problem.objective(moved) >= problem.least_gain:
                position, objective = moved, problem.objective(moved)
                progress.record(objective, position.coef, position.intercept)
                break
            if reason := progress.interruption():
                return position, reason
        else:
            return position, progress.interruption() or ("converged" if order.is_optimal(position) else "stalled")
    return position, reason


def how_far(problem: Problem, position: Position, pathway: Pathway) -> float:
    """The smallest of the constraints' answers and the step limit."""
    region = problem.region
    if pathway.exchange:
        return float(region.allows(region.land(position.coef, pathway.direction), position.coef))
    limit = region.max_step(position.coef, pathway.direction)
    if problem.max_step is not None:
        speed = max(abs(pathway.shift), float(np.abs(pathway.direction * problem.rows.sizes).max(initial=0)))
        limit = min(limit, problem.max_step / speed if speed else math.inf)
    return limit


def follow(problem: Problem, position: Position, pathway: Pathway, limit: float) -> Position | None:
    """The best position along a pathway, or None if that is where it starts."""
    if limit <= 0:
        return None
    line = position.line(pathway.direction, pathway.shift)
    slope = float(position.coef @ (problem.ridge * pathway.direction))
    curvature = float(pathway.direction @ (problem.ridge * pathway.direction))

    def change(step: float) -> tuple[float, float, float]:
        loss, first, second = line.at(step)
        return (
            loss - position.loss + step * (slope + step * curvature / 2),
            first + slope + step * curvature,
            second + curvature,
        )

    if pathway.exchange:
        step = 1.0
    elif problem.rows.loss.has_kink:
        step = line.kink(limit, slope, curvature)
    else:
        step = search_line(change, limit, pathway.slack, problem.least_gain / 100)
    if not 0 < step < math.inf:
        return None
    coef = problem.region.land(position.coef, step * pathway.direction)
    return line.position(step, coef, position.intercept + step * pathway.shift)


def search_line(
    change: Callable[[float], tuple[float, float, float]], limit: float, slack: float, negligible: float
) -> float:
    """Where in [0, limit] a smooth convex function is least: Newton's method, kept in a bracket.

    `change` gives the function's rise since 0, its slope and its curvature.
    """
    low, high, step = 0.0, math.inf, min(1.0, limit)
    for _ in range(200):
        rise, slope, curvature = change(step)
        if slope <= 0:
            low = step
        else:
            high = step
        # By convexity no point of the bracket is lower than this one by more than slope * width.
        left = min(
            slope * slope / (2 * curvature) if curvature > 0 else math.inf, abs(slope) * (min(high, limit) - low)
        )
        if slope == 0 or low >= limit or left <= negligible + slack * max(-rise, 0):
            return step
        guess = step - slope / curvature if curvature > 0 else math.nan
        if high == math.inf:
            step = min(guess if guess > low else 2 * step, limit, 1e6 * step)
        elif low < guess < high and (rise <= 0 or guess < step / 2):
            step = guess
        else:
            step = high / 8 if low == 0 else math.sqrt(low * high) if high > 4 * low else (low + high) / 2
    return low
