"""The descent: choose a pathway, ask how far it may go, search along it, and take the step."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from icpath.arrays import Array, Floats
from icpath.solver.matrices.rows import Position, Rows
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Region

# A proposal is taken whole, after one pass over the rows, if its gain is within this share of its promise.
_PROMISE_KEPT = 0.3


@dataclass(frozen=True)
class Problem:
    """What to minimise within a region: the summed loss, ``sum(ridge * coef**2) / 2``, and any costs.

    Attributes
    ----------
    ridge : float or ndarray
        One for all columns, or one for each.
    costs : ndarray, optional
        What each column adds to the objective while its coefficient is not zero.
    constant : float
        A part of the objective that the coefficients do not change.
    numbers : ndarray, optional
        Each column's place in the record of steps, where the columns change from step to step.
    """

    rows: Rows
    region: Region
    least_gain: float
    ridge: float | Floats = 0.0
    fit_intercept: bool = True
    max_step: float | None = None
    costs: Floats | None = None
    constant: float = 0.0
    numbers: Array | None = None

    def ridges(self, columns: Array) -> Floats:
        return self.ridge[columns] if isinstance(self.ridge, np.ndarray) else np.full(len(columns), self.ridge)

    def objective(self, position: Position) -> float:
        coef = position.coef
        costs = 0.0 if self.costs is None else float(self.costs.dot(coef != 0))
        return position.loss + float(coef.dot(self.ridge * coef)) / 2 + costs + self.constant

    def gradient(self, position: Position) -> tuple[Floats, float]:
        by_column, by_intercept = position.gradient()
        return by_column + self.ridge * position.coef, by_intercept if self.fit_intercept else 0.0


class Pathway(NamedTuple):
    """A direction in which to move the coefficients, and the intercept with them.

    Attributes
    ----------
    direction : ndarray
    shift : float
        The intercept's part.
    exchange : bool
        One column takes another's place, so only the far end is allowed.
    slack : float
        The share of the line's gain that its search may leave for later steps.
    promised : float, optional
        The gain expected at the far end, which is then tried in place of a search along the line.
    """

    direction: Floats
    shift: float = 0.0
    exchange: bool = False
    slack: float = 1e-12
    promised: float | None = None


class Order(Protocol):
    def pathways(self, position: Any) -> Iterator[Pathway]:
        """The pathways to try from this `Position`. The iterator is dropped as soon as one is taken."""

    def is_optimal(self, position: Any) -> bool:
        """Asked when no pathway helped."""


def descend(problem: Problem, position: Position, order: Order, progress: Progress) -> tuple[Position, str]:
    """Step until nothing gains enough. Returns where that was, and why the descent stopped."""
    if not progress.steps:
        progress.record(problem.objective(position), position, problem.numbers)
    while (reason := progress.stop_reason()) is None:
        for pathway in order.pathways(position):
            if end := take_step(problem, position, pathway, progress):
                position = end
                break
            if reason := progress.interruption():
                return position, reason
        else:
            return position, progress.interruption() or ("converged" if order.is_optimal(position) else "stalled")
    return position, reason


def take_step(problem: Problem, start: Position, pathway: Pathway, progress: Progress) -> Position | None:
    """Move along a pathway, and record the step. None if it is refused: it gains too little, or breaks its promise."""
    limit, promised = how_far(problem, start, pathway), pathway.promised
    if limit <= 0:
        return None
    is_whole = pathway.exchange or (promised is not None and limit >= 1)
    end: Position | None
    if is_whole:
        end = problem.rows.place(problem.region.land(start.coef, pathway.direction), start.intercept + pathway.shift)
    else:
        end = follow(problem, start, pathway, limit)
    if end is None:
        return None
    before, after = problem.objective(start), problem.objective(end)
    gain = before - after
    is_misjudged = is_whole and promised is not None and abs(gain - promised) > _PROMISE_KEPT * promised
    if is_misjudged or not gain >= problem.least_gain:
        return None
    progress.record(after, end, problem.numbers)
    return end


def how_far(problem: Problem, position: Position, pathway: Pathway) -> float:
    """The smallest of the constraints' answers and the step limit."""
    region, limit = problem.region, math.inf
    if problem.max_step is not None:
        speed = max(abs(pathway.shift), float(np.abs(pathway.direction * problem.rows.sizes).max(initial=0)))
        limit = problem.max_step / speed if speed else math.inf
    if pathway.exchange:
        return float(limit >= 1 and region.allows(region.land(position.coef, pathway.direction), position.coef))
    return min(limit, region.max_step(position.coef, pathway.direction))


def follow(problem: Problem, position: Position, pathway: Pathway, limit: float) -> Position | None:
    """The best position along a pathway. None if that is where it starts."""
    line = position.line(pathway.direction, pathway.shift)
    derivative = float(position.coef @ (problem.ridge * pathway.direction))
    curvature = float(pathway.direction @ (problem.ridge * pathway.direction))

    def change(step: float) -> tuple[float, float, float]:
        loss, first, second = line.at(step)
        return (
            loss - position.loss + step * (derivative + step * curvature / 2),
            first + derivative + step * curvature,
            second + curvature,
        )

    if problem.rows.loss.has_kink:
        step = line.kink(limit, derivative, curvature)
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

    `change` gives the function's rise since 0, its derivative and its curvature.
    """
    low, high, step = 0.0, math.inf, min(1.0, limit)
    for _ in range(200):
        rise, derivative, curvature = change(step)
        if derivative <= 0:
            low = step
        else:
            high = step
        # By convexity no point of the bracket is lower than this one by more than derivative * width.
        left = min(
            derivative * derivative / (2 * curvature) if curvature > 0 else math.inf,
            abs(derivative) * (min(high, limit) - low),
        )
        if derivative == 0 or low >= limit or left <= negligible + slack * max(-rise, 0):
            return step
        guess = step - derivative / curvature if curvature > 0 else math.nan
        if high == math.inf:
            step = min(guess if guess > low else 2 * step, limit, 1e6 * step)
        elif low < guess < high and (rise <= 0 or guess < step / 2):
            step = guess
        elif low == 0:
            step = high / 8
        else:
            step = math.sqrt(low * high) if high > 4 * low else (low + high) / 2
    return low
