"""The article's orders, which move one column at a time. The intercept counts as a column."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from icpath.arrays import Floats
from icpath.solver.descent import Pathway, Problem
from icpath.solver.matrices.rows import Position

DEFAULT_SWAP_DISTANCE = (1, 16)


class ColumnOrder:
    """Tries each column downhill. Subclasses say in which order.

    `gain_left` tells how far the optimum lies below a position, which single columns cannot see.
    """

    def __init__(self, problem: Problem, gain_left: Callable[[Position], float] = lambda _: math.inf) -> None:
        self.problem, self._gain_left = problem, gain_left
        sizes = np.append(problem.rows.sizes, 1.0)
        self._units = 1 / np.where(sizes > 0, sizes, np.inf)
        self.count = len(sizes)

    def columns(self, steepness: Floats) -> Iterable[int]:
        raise NotImplementedError

    def pathways(self, position: Position) -> Iterator[Pathway]:
        gradient = np.append(*self.problem.gradient(position)) * self._units
        region, coef = self.problem.region, position.coef
        gradient[:-1][np.where(gradient[:-1] > 0, coef <= region.lower, coef >= region.upper)] = 0
        steepness = np.abs(gradient)
        steepness[steepness <= 1e-12 * steepness.max()] = 0
        for column in self.columns(steepness):
            if steepness[column]:
                direction = np.zeros(self.count)
                direction[column] = -np.sign(gradient[column]) * self._units[column]
                yield Pathway(direction[:-1], direction[-1])

    def is_optimal(self, position: Position) -> bool:
        least_gain = self.problem.least_gain
        return self.problem.objective(position) <= least_gain or self._gain_left(position) <= 10 * least_gain


class Steepest(ColumnOrder):
    def columns(self, steepness: Floats) -> Iterable[int]:
        shares = np.round(steepness / (steepness.max() or 1), 9)  # near-ties go by column
        return np.argsort(-shares, kind="stable")[: np.count_nonzero(steepness) + 1].tolist()  # type: ignore[no-any-return]


class Random(ColumnOrder):
    def __init__(self, problem: Problem, gain_left: Callable[[Position], float], rng: np.random.Generator) -> None:
        super().__init__(problem, gain_left)
        self._rng = rng

    def columns(self, steepness: Floats) -> Iterable[int]:
        return map(int, self._rng.permutation(self.count))


class Cyclic(ColumnOrder):
    _place = -1

    def columns(self, steepness: Floats) -> Iterator[int]:
        for _ in range(self.count):
            self._place = (self._place + 1) % self.count
            yield self._place


class SwapAhead(ColumnOrder):
    """Cycles through shuffled columns, and swaps one that helps ahead so that it returns sooner."""

    def __init__(
        self,
        problem: Problem,
        gain_left: Callable[[Position], float],
        rng: np.random.Generator,
        distance: tuple[int, int] | None,
    ) -> None:
        super().__init__(problem, gain_left)
        self._rng, self._distance = rng, distance or DEFAULT_SWAP_DISTANCE
        self._queue: list[int] = rng.permutation(self.count).tolist()
        self._place = -1

    def columns(self, steepness: Floats) -> Iterator[int]:
        queue, here = self._queue, self._place
        if here >= 0:  # being asked again means that the column here helped
            least, greatest = (min(distance, self.count - 1) for distance in self._distance)
            there = (here + int(self._rng.integers(least, greatest + 1))) % self.count
            queue[here], queue[there] = queue[there], queue[here]
        for _ in range(self.count):
            self._place = (self._place + 1) % self.count
            yield queue[self._place]
