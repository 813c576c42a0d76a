"""The article's orders, which move one column at a time. The intercept counts as a column."""

from collections.abc import Callable, Iterator

import numpy as np

from icpath.arrays import Floats
from icpath.solver.descent import Pathway, Problem
from icpath.solver.matrices.rows import Position
from icpath.solver.settings import ICP

DEFAULT_SWAP_DISTANCE = (1, 16)


class Steepest:
    """Tries each column downhill, the steepest first. The other orders fall back on it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        sizes = np.append(problem.rows.sizes, 1.0)
        self._units = 1 / np.where(sizes > 0, sizes, np.inf)

    def columns(self, steepness: Floats) -> Iterator[int]:
        shares = np.round(steepness / (steepness.max() or 1), 9)  # near-ties go by column
        yield from np.argsort(-shares, kind="stable")

    def pathways(self, position: Position) -> Iterator[Pathway]:
        gradient = np.append(*self.problem.gradient(position)) * self._units
        gradient[:-1][self.problem.region.is_held(position.coef, gradient[:-1])] = 0
        steepness = np.abs(gradient)
        steepness[steepness <= 1e-12 * steepness.max()] = 0
        for column in self.columns(steepness):
            if steepness[column]:
                direction = np.zeros(len(gradient))
                direction[column] = -np.sign(gradient[column]) * self._units[column]
                yield Pathway(direction[:-1], direction[-1])


class OneColumn(Steepest):
    """Tries them in the order that `solver` names.

    `gain_left` tells how far the optimum lies below a position, which single columns cannot see.
    """

    def __init__(
        self, problem: Problem, solver: ICP, rng: np.random.Generator, gain_left: Callable[[Position], float]
    ) -> None:
        super().__init__(problem)
        self._solver, self._rng, self._gain_left = solver, rng, gain_left
        self._cycle, self._place = np.arange(len(self._units)), -1
        if solver.order == "swap":
            rng.shuffle(self._cycle)

    def columns(self, steepness: Floats) -> Iterator[int]:
        order, cycle, here, count = self._solver.order, self._cycle, self._place, len(steepness)
        if order == "steepest":
            yield from super().columns(steepness)
        elif order == "random":
            yield from self._rng.permutation(count)
        else:
            # Being asked again means that the column here helped. It is swapped ahead, so that it returns sooner.
            if order == "swap" and here >= 0:
                least, greatest = (min(each, count - 1) for each in self._solver.swap_distance or DEFAULT_SWAP_DISTANCE)
                there = (here + self._rng.integers(least, greatest + 1)) % count
                cycle[here], cycle[there] = cycle[there], cycle[here]
            for _ in range(count):
                self._place = (self._place + 1) % count
                yield cycle[self._place]

    def is_optimal(self, position: Position) -> bool:
        least_gain = self.problem.least_gain
        return self.problem.objective(position) <= least_gain or self._gain_left(position) <= 10 * least_gain
