"""The default order under a budget: refit the columns in use, then try other sets of columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from icpath import _kernels
from icpath.arrays import Array
from icpath.solver.descent import Pathway, Problem, descend
from icpath.solver.matrices.rows import Position
from icpath.solver.orders.columns import Steepest
from icpath.solver.orders.newton import convex_order
from icpath.solver.progress import Progress

BANNED, OUT, IN, KEPT = -1, 0, 1, 2  # a column's standing, as the best_subset kernel takes it

_NEWCOMERS = 200  # unused columns that are weighed against those in use
_FORCED = 12  # unused groups that are each tried in the place of each used one
_VERIFIED = 8  # sets of columns that are refitted before the search gives up


class Exchanges:
    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem, self._progress = problem, progress
        self._tried: set[bytes] = set()
        self._trial: Position | None = None
        self._all_converged, self._least_seen = True, np.inf
        count = len(problem.rows.sizes)
        limits = [(budget._codes(count), budget.limit) for budget in problem.region.budgets]
        self._max_size = min([limit for codes, limit in limits if codes.max() == count - 1], default=count)
        grouped = [(codes, limit) for codes, limit in limits if codes.max() < count - 1]
        self._groups: Array
        self._groups, self._max_groups = grouped[0] if grouped else (np.arange(count), count)

    def pathways(self, position: Position) -> Iterator[Pathway]:
        if self._trial is not None:  # a step limit may have kept the last step short of it
            yield self._towards(position, self._trial)
        for columns in self._supports(position):
            if self._progress.interruption():
                return
            if (trial := self._refit(position, columns)) is not None:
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
        self._tried.add(columns.tobytes())
        problem = replace(self.problem, region=self.problem.region.confined_to(columns), max_step=None)
        start = problem.region.nearest(position.coef)
        if start is None or not problem.region.allows(start, position.coef):
            return None
        intercept = position.intercept
        if problem.fit_intercept and len(changed := np.flatnonzero(start != position.coef)):
            smooth = self._smooth(position)
            intercept -= float(smooth.curvature(changed).means @ (start - position.coef)[changed])
        aside = self._progress.for_trial()
        trial, reason = descend(problem, problem.rows.place(start, intercept), convex_order(problem, aside), aside)
        self._all_converged &= reason == "converged"
        return trial if self.problem.objective(trial) < self.problem.objective(position) else None

    def _smooth(self, position: Position) -> Position:
        rows = self.problem.rows
        if not rows.loss.has_kink:
            return position
        return rows.under(rows.loss.smoothed(position.loss / rows.total_weight)).place(
            position.coef, position.intercept
        )

    def _supports(self, position: Position) -> Iterator[Array]:
        """Untried sets of columns, the most promising first."""
        used = np.flatnonzero(position.coef)
        if used.tobytes() not in self._tried:
            yield used
        model = _SubsetModel(self.problem, self._smooth(position), self._groups, self._max_size, self._max_groups)
        columns = model.search(model.membership)[1]
        if columns.tobytes() not in self._tried:
            yield columns
        found = sorted(model.perturbed(), key=lambda each: -each[0])
        fresh = {columns.tobytes(): columns for _, columns in found}
        for key, columns in list(fresh.items())[:_VERIFIED]:
            if key not in self._tried:
                yield columns


class _SubsetModel:
    """The quadratic model of the objective over the columns in use and the steepest others."""

    def __init__(self, problem: Problem, position: Position, groups: Array, max_size: int, max_groups: int) -> None:
        self._problem, self._limits = problem, (max_size, max_groups)
        region, coef = problem.region, position.coef
        gradient, intercept_gradient = position.gradient()
        waiting = np.flatnonzero((coef == 0) & (region.lower < region.upper))
        if len(waiting) > _NEWCOMERS:
            open_way = np.where(gradient > 0, region.lower < 0, region.upper > 0)
            steepness = (np.abs(gradient) * open_way / np.maximum(problem.rows.sizes, 1e-300))[waiting]
            waiting = waiting[np.argsort(-steepness, kind="stable")[:_NEWCOMERS]]
        self._columns = columns = np.union1d(np.flatnonzero(coef), waiting)[:2000]
        curvature = position.curvature(columns)
        self._gram, self._gradient = curvature.gram, gradient[columns] - curvature.means * intercept_gradient
        if not problem.fit_intercept:
            self._gram, self._gradient = (
                self._gram + curvature.total * np.outer(curvature.means, curvature.means),
                gradient[columns],
            )
        lower, upper = region.lower[columns], region.upper[columns]
        forced = (lower > 0) | (upper < 0)
        self._coef, self._groups = coef[columns], groups[columns]
        self._signs = ((lower == 0) * 1 - (upper == 0)).astype(np.int8)
        self.membership = np.where(forced, KEPT, np.where(self._coef != 0, IN, OUT)).astype(np.int8)
        # A column that the intercept already explains has only rounding for curvature.
        flat = self._gram.diagonal() <= 1e-22 * curvature.total * problem.rows.sizes[columns] ** 2
        self.membership[flat & ~forced] = BANNED

    def search(self, membership: Array) -> tuple[float, Array]:
        """The gain that the best set found promises, and that set."""
        coef, problem = np.empty(len(membership)), self._problem
        groups = np.stack([self._groups, self._groups], axis=1)
        gain = _kernels.best_subset(
            self._gram, self._gradient, self._coef, self._signs, np.zeros(len(coef)), groups, membership,
            problem.ridges(self._columns), 1000 * problem.least_gain, *self._limits, coef,
        )  # fmt: skip
        chosen = (coef != 0) | (self.membership == KEPT)
        if self._limits[0] >= len(problem.rows.sizes):  # a group in use may as well use all its columns
            chosen = np.isin(self._groups, self._groups[chosen])
        fits = chosen.sum() <= self._limits[0] and len(np.unique(self._groups[chosen])) <= self._limits[1]
        return (gain, self._columns[chosen]) if fits else (-np.inf, self._columns[self._coef != 0])

    def perturbed(self) -> Iterator[tuple[float, Array]]:
        """Searches that begin by banning a used group, alone or for the sake of an unused one."""
        used = np.unique(self._groups[self.membership == IN])
        newcomers = np.setdiff1d(self._groups, self._groups[self.membership > OUT])
        promise = np.bincount(
            self._groups, self._gradient**2 / np.maximum(self._gram.diagonal(), 1e-300) * (self.membership == OUT)
        )
        newcomers = newcomers[
            np.argsort(-promise[newcomers], kind="stable")[: max(1, min(_FORCED, 200 // (len(used) or 1)))]
        ]
        for leaving in used:
            membership = np.where(
                (self._groups == leaving) & (self.membership != KEPT), BANNED, self.membership
            ).astype(np.int8)
            yield self.search(membership)
            for entering in newcomers:
                yield self.search(
                    np.where((self._groups == entering) & (membership == OUT), KEPT, membership).astype(np.int8)
                )
