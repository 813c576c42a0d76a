"""The default order for a convex problem: pathways that span many columns."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.solver.descent import Order, Pathway, Problem, descend
from icpath.solver.matrices.matrix_rows import MOST_GRAM_COLUMNS, MatrixRows
from icpath.solver.matrices.rows import Curvature, Position, TooManyProducts
from icpath.solver.orders.columns import Steepest
from icpath.solver.orders.detours import detours
from icpath.solver.orders.products import DOUBT, least_by_products
from icpath.solver.orders.secants import Secants
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Quadratic

# Detours can zigzag for ever. The search stalls once so many have gained less than this share.
_CRAWL, _MOST_CRAWLS = 1e-5, 20
# Of the mean loss. A copy's optimum misses the true loss's by about its width times the share of rows on the kink.
_FINEST_WIDTH = 1e-5
_CLOSE_ENOUGH = 1e-6  # of the loss: that miss, on so many rows that few of them are on the kink


def convex_order(problem: Problem, progress: Progress) -> Order:
    return Smoothing(problem, progress) if problem.rows.loss.has_kink else Newton(problem, try_products=True)


def rounded_off(problem: Problem, position: Position, width: float) -> tuple[Problem, Position]:
    """Both under a copy of the loss in which any kink is rounded off over this width."""
    if not problem.rows.loss.has_kink:
        return problem, position
    rows = problem.rows.under(problem.rows.loss.smoothed(width))
    return replace(problem, rows=rows), rows.place(position.coef, position.intercept)


class Newton:
    """Heads for the allowed point at which the loss's quadratic model is least."""

    def __init__(self, problem: Problem, *, try_products: bool = False) -> None:
        self.problem = problem
        # Damping keeps rounding errors from moving coefficients that the data does not determine.
        self._damping = 1e-12 if np.count_nonzero(problem.ridge) else 1e-5
        self._effort = 40.0
        self._promised = math.inf
        self._blocked: tuple[Quadratic, Floats, Floats] | None = None  # the last plan, should it be refused
        self._last_detour, self._crawls = math.inf, 0
        self._secants = Secants() if problem.rows.loss.has_baseline else None
        # On many columns that are little correlated, products with vectors are cheaper than a Gram matrix.
        self._try_products = try_products and problem.region.is_box and not (problem.region.custom or self._secants)
        self._doubt = 0.0  # what the last plan may have missed, if it was made by products
        self._proves = False  # whether such plans go on until they leave little doubt

    def pathways(self, position: Position) -> Iterator[Pathway]:
        is_rough = not self._proves
        pathway, promised = self.plan(position)
        if promised > self._promised / 4:  # a sampled curvature, or a rough plan, may be what holds progress back
            self._effort *= 1.5
            self._proves = True
        self._promised = promised
        if promised >= self.problem.least_gain:
            yield pathway
        if is_rough and self._doubt > DOUBT * promised:  # a rough plan never has the last word
            self._proves = True
            yield from self.pathways(position)
        elif not self.is_optimal(position):
            yield from self._detours(position)

    def is_optimal(self, position: Position) -> bool:
        rounding = 1e-9 if self.problem.region.is_box else 1e-6
        enough = 10 * self.problem.least_gain + rounding * self.problem.objective(position)
        return self._promised + self._doubt <= enough

    def _detours(self, position: Position) -> Iterator[Pathway]:
        """Ways round a constraint that could not be planned for."""
        problem, objective = self.problem, self.problem.objective(position)
        self._crawls += self._last_detour - objective < _CRAWL * objective
        self._last_detour = objective
        if self._crawls > _MOST_CRAWLS:
            return
        if problem.region.custom and self._blocked is not None and isinstance(self._blocked[0].gram, np.ndarray):
            quadratic, x, means = self._blocked
            for detour in detours(problem.region, quadratic, position.coef, x):
                direction = quadratic.change(detour, position.coef)
                shift = -float(means @ direction[quadratic.columns])
                yield Pathway(direction, shift if problem.fit_intercept else 0.0)
        yield from Steepest(problem).pathways(position)

    def plan(self, position: Position) -> tuple[Pathway, float]:
        """The pathway, and the gain that the model promises at its end."""
        try:
            return self._plan(position)
        except TooManyProducts:
            self._try_products = False
            return self._plan(position)

    def _plan(self, position: Position) -> tuple[Pathway, float]:
        problem = self.problem
        gradient, intercept_gradient = problem.gradient(position)
        columns = self._working_columns(position.coef, gradient)
        curvature = position.curvature(columns, self._effort, try_products=self._try_products)
        if self._secants:
            curvature = self._secants.corrected(curvature, columns, position.coef, position.gradient()[0])
        direction, gain = np.zeros(len(gradient)), intercept_gradient**2 / (2 * curvature.total)
        self._blocked, self._doubt = None, 0.0
        while len(columns):
            quadratic = self._quadratic(columns, curvature, gradient[columns] - curvature.means * intercept_gradient)
            x = self._least(quadratic, position.coef)
            promised = -math.inf if x is None else quadratic.gain(x)
            if x is None or (promised < 0 and promised < -1e-6 * problem.objective(position)):
                gain = math.inf  # rounding defeated the plan, so nothing is known of the optimum
                break
            if self._damping > 1e-12 and self._damping * (x @ x) > 0.01 * (x @ (quadratic.gram @ x) + gain):
                self._damping /= 100
                continue
            direction, gain = quadratic.change(x, position.coef), gain + promised
            self._blocked = quadratic, x, curvature.means
            break
        shift = -intercept_gradient / curvature.total - float(curvature.means @ direction[columns])
        slack = 0.1 if self._secants else 1e-3  # the next plan learns from a short step, which a search would not
        return Pathway(direction, shift if problem.fit_intercept else 0.0, slack=slack), gain

    def _least(self, quadratic: Quadratic, coef: Floats) -> Floats | None:
        region = self.problem.region
        if isinstance(quadratic.gram, np.ndarray):
            return region.least(quadratic, coef)
        floor = self._damping + float((self.problem.ridges(quadratic.columns) / quadratic.scale**2).min())
        box = region.box_for(quadratic, coef)
        x, self._doubt = least_by_products(quadratic.gram, quadratic.gradient, *box, floor, prove=self._proves)
        return x

    def _working_columns(self, coef: Floats, gradient: Floats) -> Array:
        """The columns that may usefully move. Curvature is only worked out among these."""
        region, rows = self.problem.region, self.problem.rows
        movable = region.lower < region.upper
        useful = movable & ~region.is_held(coef, gradient)
        if region.is_box:
            cheap = rows.loss.has_constant_curvature and len(coef) <= 500
            return (movable if cheap or region.custom else useful).nonzero()[0]
        if region.max_l1 < math.inf:  # under this limit the steepest columns enter first
            waiting = np.flatnonzero(useful & (coef == 0))
            steepest = waiting[np.argsort(-np.abs(gradient[waiting]), kind="stable")]
            useful[steepest[100 + np.count_nonzero(coef) :]] = False
        for inequality in region.inequalities:
            useful[inequality.matrix.indices] = True
        columns = np.flatnonzero(movable if region.custom else movable & useful)
        steepest = np.argsort(-np.abs(gradient[columns]) / np.maximum(rows.sizes[columns], 1e-300), kind="stable")
        return np.sort(columns[steepest[:MOST_GRAM_COLUMNS]])

    def _quadratic(self, columns: Array, curvature: Curvature, gradient: Floats) -> Quadratic:
        """The model in units of each column's own spread, so that the user's units do not matter."""
        ridge, means = self.problem.ridges(columns), curvature.means
        level = 0.0 if self.problem.fit_intercept else curvature.total
        floor = 1e-22 * curvature.total * self.problem.rows.sizes[columns] ** 2
        diagonal = curvature.diagonal + level * means**2 if level else curvature.diagonal
        flat = diagonal <= floor  # a constant column, whose gradient is only rounding
        if flat.any():
            gradient = gradient if ridge.any() else np.where(flat, 0.0, gradient)
            diagonal = np.where(flat, 1e16 * floor, diagonal)
        scale = np.sqrt(diagonal + ridge)
        scale[scale == 0] = math.sqrt(1e-6 * curvature.total)
        extra = self._damping + ridge / scale**2
        if isinstance(curvature.gram, np.ndarray):
            gram = curvature.gram + level * means * means[:, None] if level else curvature.gram
            gram = gram / scale / scale[:, None]
            gram.ravel("K")[:: len(scale) + 1] += extra  # a view of the diagonal
            return Quadratic(columns, scale, gram, gradient / scale)
        from scipy.sparse.linalg import LinearOperator

        def apply(x: Floats) -> Any:
            change = x / scale
            return (curvature.gram @ change + level * means * (means @ change)) / scale + extra * x

        return Quadratic(columns, scale, LinearOperator(curvature.gram.shape, apply, dtype=float), gradient / scale)


class Smoothing:
    """For a loss with a kink: heads for the optimum of ever sharper rounded copies of it.

    A trial search descends on each copy. The descent itself follows by exact line searches on the true
    loss, so that its objective never rises.
    """

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem, self._progress = problem, progress
        self._trial: Position | None = None
        self._width = math.inf
        self._trial_converged = True
        self._reached = [math.inf]  # the true objective at each copy's optimum

    def pathways(self, position: Position) -> Iterator[Pathway]:
        problem = self.problem
        objective = problem.objective(position)
        mean = objective / problem.rows.total_weight
        while objective > problem.least_gain:
            if self._trial is not None:
                yield Pathway(self._trial.coef - position.coef, self._trial.intercept - position.intercept)
            if self._width <= _FINEST_WIDTH * mean or self._is_close(mean):
                return
            self._width = min(mean, self._width / 5)
            # A copy lies within its width of the true loss, so it need not be solved much closer.
            enough = max(problem.least_gain, 1e-3 * self._width * problem.rows.total_weight)
            copy, start = rounded_off(problem, self._trial or position, self._width)
            copy = replace(copy, least_gain=enough, max_step=None)
            self._trial, reason = descend(copy, start, Newton(copy), self._progress.for_trial())
            # Rounding may stall the very sharpest copies, which only polish what an earlier one has found.
            is_polish = self._trial_converged and self._width < 100 * _FINEST_WIDTH * mean
            self._trial_converged = reason == "converged" or is_polish
            self._reached.append(problem.objective(problem.rows.place(self._trial.coef, self._trial.intercept)))

    def _is_close(self, mean: float) -> bool:
        """Sharper copies are dear on many rows, since so few of those have any curvature.

        As a rule one row for each coefficient is on the kink. Ties put more there, and then the last copy gained more.
        """
        rows = self.problem.rows
        if self._trial is None or not isinstance(rows, MatrixRows):
            return False
        share = (np.count_nonzero(self._trial.coef) + 1) / len(rows.target)
        before, now = self._reached[-2:]
        return self._width * max(share, 1e-3) <= _CLOSE_ENOUGH * mean and before - now <= 4 * _CLOSE_ENOUGH * now

    def is_optimal(self, position: Position) -> bool:
        return self._trial_converged
