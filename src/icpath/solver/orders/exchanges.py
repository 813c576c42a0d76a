"""The default order under a budget: refit the columns in use, then try other sets of columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from icpath import _kernels
from icpath.arrays import Array
from icpath.solver.descent import Pathway, Problem, descend
from icpath.solver.matrices.rows import Position
from icpath.solver.orders.columns import Steepest
from icpath.solver.orders.newton import convex_order, rounded_off
from icpath.solver.progress import Progress

BANNED, OUT, IN, KEPT = -1, 0, 1, 2  # a column's membership, as the best_subset kernel takes it

_NEWCOMERS = 200  # unused columns that are weighed against those in use
_FORCED = 12  # unused groups that are each tried in the place of each used one
_VERIFIED = 8  # sets of columns that are refitted before the search gives up


class Exchanges:
    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem, self._progress = problem, progress
        self._tried: set[bytes] = set()
        self._trial: Position | None = None
        self._all_converged, self._least_seen = True, np.inf

    def pathways(self, position: Position) -> Iterator[Pathway]:
        if self._trial is not None:  # a step limit may have kept the last step short of it
            yield self._towards(position, self._trial)
        for columns in self._supports(position):
            if self._progress.interruption():
                return
            if columns.tobytes() in self._tried:
                continue
            self._tried.add(columns.tobytes())
            if trial := self._refit(position, columns):
                self._trial = trial
                self._least_seen = min(self._least_seen, self.problem.objective(trial))
                yield self._towards(position, trial)
        self._trial = None
        if not self.problem.region.is_box or self.problem.region.custom:
            # The model that chose those sets knows only of signs, and other constraints may refuse them all.
            yield from Steepest(self.problem).pathways(position)

    def is_optimal(self, position: Position) -> bool:
        # An exchange is one jump, so a step limit can put a better set of columns out of reach.
        out_of_reach = self.problem.objective(position) > self._least_seen * (1 + 1e-6) + self.problem.least_gain
        return self._all_converged and not out_of_reach

    def _towards(self, position: Position, trial: Position) -> Pathway:
        direction = trial.coef - position.coef
        exchange = any(budget.max_step(position.coef, direction) == 0 for budget in self.problem.region.budgets)
        return Pathway(direction, trial.intercept - position.intercept, exchange)

    def _refit(self, position: Position, columns: Array) -> Position | None:
        problem = replace(self.problem, region=self.problem.region.confined_to(columns), max_step=None)
        start = problem.region.nearest(position.coef)
        if start is None or not problem.region.allows(start, position.coef):
            return None
        intercept = position.intercept
        changed = np.flatnonzero(start != position.coef)
        if problem.fit_intercept and len(changed):  # so that the mean score stays as it is
            intercept -= float(self._smooth(position).curvature(changed).means @ (start - position.coef)[changed])
        quiet = self._progress.for_trial()
        trial, reason = descend(problem, problem.rows.place(start, intercept), convex_order(problem, quiet), quiet)
        self._all_converged &= reason == "converged"
        return trial if self.problem.objective(trial) < self.problem.objective(position) else None

    def _smooth(self, position: Position) -> Position:
        return rounded_off(self.problem, position, position.loss / self.problem.rows.total_weight)[1]

    def _supports(self, position: Position) -> Iterator[Array]:
        """Sets of columns, the most promising first."""
        yield np.flatnonzero(position.coef)
        model = _SubsetModel(self.problem, self._smooth(position))
        yield model.search(model.membership)[1]
        found = sorted(map(model.search, model.perturbed()), key=lambda each: -each[0])
        distinct = {columns.tobytes(): columns for _, columns in found}
        yield from list(distinct.values())[:_VERIFIED]


class _SubsetModel:
    """The quadratic model of the objective over the columns in use and the steepest others."""

    def __init__(self, problem: Problem, position: Position) -> None:
        region, sizes, coef = problem.region, problem.rows.sizes, position.coef
        gradient, intercept_gradient = position.gradient()
        waiting = np.flatnonzero((coef == 0) & (region.lower < region.upper))
        steepness = np.where(region.is_held(coef, gradient), 0, np.abs(gradient) / np.maximum(sizes, 1e-300))
        waiting = waiting[np.argsort(-steepness[waiting], kind="stable")[:_NEWCOMERS]]
        columns = np.union1d(np.flatnonzero(coef), waiting)[:2000]
        self._problem, self._columns, self._coef = problem, columns, coef[columns]

        curvature = position.curvature(columns)
        self._gram, self._gradient = curvature.gram, gradient[columns]
        if problem.fit_intercept:
            self._gradient -= curvature.means * intercept_gradient
        else:
            self._gram = self._gram + curvature.total * np.outer(curvature.means, curvature.means)

        # The kernel takes one limit on columns, and one on groups: that of the first budget which has any.
        self._groups, self._max_size, self._max_groups = columns, len(coef), len(coef)
        for budget in reversed(region.budgets):
            codes = budget._codes(len(coef))
            if codes.max() == len(coef) - 1:
                self._max_size = min(self._max_size, budget.limit)
            else:
                self._groups, self._max_groups = codes[columns], budget.limit

        lower, upper = region.lower[columns], region.upper[columns]
        self._signs = (lower == 0).astype(np.int8) - (upper == 0)
        # A column that the intercept already explains has only rounding for curvature.
        is_flat = self._gram.diagonal() <= 1e-22 * curvature.total * sizes[columns] ** 2
        self.membership = np.select([(lower > 0) | (upper < 0), is_flat, self._coef != 0], [KEPT, BANNED, IN], OUT)

    def search(self, membership: Array) -> tuple[float, Array]:
        """The gain that the best set found promises, and that set."""
        coef, problem, groups = np.empty(len(membership)), self._problem, self._groups
        gain = _kernels.best_subset(
            self._gram, self._gradient, self._coef, self._signs, np.zeros(len(coef)), np.column_stack([groups, groups]),
            membership.astype(np.int8), problem.ridges(self._columns), 1000 * problem.least_gain,
            self._max_size, self._max_groups, coef,
        )  # fmt: skip
        chosen = (coef != 0) | (self.membership == KEPT)
        if self._max_size == len(problem.rows.sizes):  # a group in use may as well use all its columns
            chosen = np.isin(groups, groups[chosen])
        fits = chosen.sum() <= self._max_size and len(np.unique(groups[chosen])) <= self._max_groups
        return (gain, self._columns[chosen]) if fits else (-np.inf, self._columns[self._coef != 0])

    def perturbed(self) -> Iterator[Array]:
        """Memberships that ban a used group, alone or for the sake of an unused one."""
        groups, membership = self._groups, self.membership
        used, unused = np.unique(groups[membership == IN]), np.setdiff1d(groups, groups[membership > OUT])
        gains = self._gradient**2 / np.maximum(self._gram.diagonal(), 1e-300)
        promise = np.bincount(groups, np.where(membership == OUT, gains, 0))
        count = max(1, min(_FORCED, 200 // (len(used) or 1)))
        newcomers = unused[np.argsort(-promise[unused], kind="stable")[:count]]
        for leaving in used:
            without = np.where((groups == leaving) & (membership != KEPT), BANNED, membership)
            yield without
            for entering in newcomers:
                yield np.where((groups == entering) & (without == OUT), KEPT, without)
