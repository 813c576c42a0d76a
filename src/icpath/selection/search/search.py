"""Where one score's search stands, and the step by which it moves.

The objective is the summed loss, plus the ridge, plus each rule's cost. Each move is posed as a small problem, on the
rules that it involves, and is taken or refused by the descent's own step.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.candidates import Candidates
from icpath.binning.rule_rows import RuleMatrix, RulePosition
from icpath.selection import defaults
from icpath.selection.candidates.cuts import Shrinkage
from icpath.selection.search.settings import SearchSettings
from icpath.solver.descent import Pathway, Problem, descend, take_step
from icpath.solver.limits import MaxColumns
from icpath.solver.matrices.rows import Position
from icpath.solver.orders.newton import Newton, convex_order
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Region


class RuleSearch:
    """A walk among sets of rules.

    Attributes
    ----------
    position : RulePosition
    trail : list of RulePosition
        Every position so far.
    by_size : dict
        The latest position with each number of rules.
    dispersion : float
        Turns costs, which are in log-likelihood, into the loss's units. It is only ever lowered, so
        that the objective never rises.
    settled : (RulePosition, Shrinkage) or None
        The optimum of the present rules under their final ridges, if that has been found already.
    """

    def __init__(
        self, settings: SearchSettings, progress: Progress, start: RulePosition, dispersion: float = math.inf
    ) -> None:
        self.settings, self.progress, self.dispersion = settings, progress, dispersion
        self.trail: list[RulePosition] = []
        self.by_size: dict[int, RulePosition] = {}
        self._numbers: dict[bytes, int] = {}
        self.arrive(start)
        progress.record(self.objective(start), start, self._numbers_of(start))

    def arrive(self, position: RulePosition) -> None:
        self.position = position = position.without_zeros()
        self.dispersion = min(self.dispersion, self.settings.dispersion(position))
        self.settled: tuple[RulePosition, Shrinkage] | None = None
        self.trail.append(position)
        self.by_size[len(position.coef)] = position

    def trial(self, start: RulePosition) -> "RuleSearch":
        """Another search, of whose steps the user does not hear."""
        return RuleSearch(self.settings, self.progress.for_trial(self.progress.solver.max_iter), start, self.dispersion)

    def costs(self, rules: Candidates) -> Floats:
        """One short step cannot repay a rule's cost. So under a step limit only the trial search pays."""
        return rules.costs * (self.dispersion if self.settings.max_step is None else 0.0)

    def objective(self, position: RulePosition) -> float:
        return position.penalised_loss + float(self.costs(position.candidates).sum())

    def least_move(self, position: RulePosition) -> float:
        size = position.rows.loss.explainable(position.penalised_loss)
        return max(self.settings.least_gain, defaults.least_move(self.dispersion, size))

    def _region(self, rules: Candidates, kept: Array | None = None) -> Region:
        settings = self.settings
        found = settings.limits.constraints(settings.marginals, rules.rules, rules.signs, kept)
        if len(rules) > settings.max_rules:
            found.append(MaxColumns(settings.max_rules))
        return Region(len(rules), found)

    def allows(self, position: RulePosition) -> bool:
        """Of a position that keeps its rules' signs."""
        coef = position.coef
        return self.settings.limits.signs_only or self._region(position.candidates).allows(coef, 0 * coef)

    def _numbers_of(self, position: RulePosition) -> Array:
        """Each rule keeps one place in the record of steps."""
        known = self._numbers
        return np.array([known.setdefault(key, len(known)) for key in position.candidates.rules.ids()], dtype=np.intp)

    def _problem(self, start: RulePosition, least_gain: float, kept: Array | None = None) -> Problem:
        rules = start.candidates
        return Problem(
            start.rows,
            self._region(rules, kept),
            least_gain,
            rules.ridges,
            max_step=self.settings.max_step,
            costs=self.costs(rules),
            numbers=self._numbers_of(start),
        )

    def step(self, start: RulePosition, coef: Floats, shift: float, promised: float, least_gain: float) -> bool:
        """Whether the descent took a step towards `coef`. `start` is the present point, on the same columns."""
        is_ordered = self.settings.limits.record.order is not None
        problem = self._problem(start, least_gain, coef != 0 if is_ordered else None)
        # On the way, those leaving and those arriving are in use together, which a budget or an order may forbid.
        exchange = len(coef) > self.settings.max_rules
        exchange |= is_ordered and not (coef.all() and problem.region.allows(start.coef))
        end = take_step(problem, start, Pathway(coef - start.coef, shift, exchange, promised=promised), self.progress)
        if isinstance(end, RulePosition):
            self.arrive(end)
        return end is not None

    def step_towards(self, end: RulePosition, least_gain: float) -> bool:
        """The same, towards a position on other rules."""
        position = self.position
        gain = self.objective(position) - self.objective(end)
        if gain < least_gain:
            return False
        both, size = Candidates.joined([position.candidates, end.candidates]), len(position.coef)
        places: dict[bytes, int] = {}
        columns = np.array([places.setdefault(key, len(places)) for key in both.rules.ids()], dtype=np.intp)
        here, there = np.zeros((2, len(places)))
        here[:size], there[columns[size:]] = position.coef, end.coef
        union = both[np.unique(columns, return_index=True)[1]]
        union.signs[here * there < 0] = 0  # a shaped feature's set of bins may be wanted the other way round
        return self.step(position.restated(union, here), there, end.intercept - position.intercept, gain, least_gain)

    def follow(self, waypoints: Iterable[RulePosition]) -> bool:
        """Descend through positions that a trial found, and say whether nothing stopped that.

        Their work is done, so a time limit does not undo it.
        """
        progress = self.progress
        deadline, progress.deadline = progress.deadline, math.inf
        for waypoint in waypoints:
            enough = max(self.settings.least_gain, 1e-9 * self.position.loss)
            while not progress.stop_reason() and self.step_towards(waypoint, enough):
                pass  # under a step limit it takes several steps
        is_complete, progress.deadline = not progress.stop_reason(), deadline
        return is_complete

    def refit(self, position: RulePosition, least_gain: float) -> RulePosition | None:
        """The optimum of these rules under all the constraints, or None if there is no allowed start. It is no move."""
        problem = Problem(position.rows, self._region(position.candidates), least_gain, position.candidates.ridges)
        coef = problem.region.nearest(position.coef)
        if coef is None or not problem.region.allows(coef, 0 * coef):
            return None
        start = position if (coef == position.coef).all() else position.rows.place(coef, position.intercept)
        end, _ = descend(problem, start, Newton(problem), self.progress.for_trial())
        assert isinstance(end, RulePosition)
        return end.without_zeros()

    def keeping(self, position: RulePosition, kept: Array) -> RulePosition:
        """Some of a position's rules, refitted."""
        if kept.all():
            return position
        enough = max(self.settings.least_gain, defaults.NEGLIGIBLE_GAIN * self.dispersion)
        return self.refit(position.part(kept), enough) or self.settings.null

    def last_descent(
        self, position: RulePosition, progress: Progress, constant: float = 0.0
    ) -> tuple[Problem, Position, str]:
        """From a position on the chosen rules to their optimum, under the true loss and at no cost for a rule."""
        task = self.settings.marginals.task
        problem = replace(self._problem(position, self.settings.least_gain), costs=None, constant=constant)
        start: Position = position
        if task != position.rows.task:
            # The line search of a loss with a kink needs each row's score.
            matrix = RuleMatrix(position.rows.parts.whole, position.candidates.rules)
            problem = replace(problem, rows=matrix.rows(task) if task.loss.has_kink else position.rows.under(task.loss))
            start = problem.rows.place(position.coef, position.intercept)
        return problem, *descend(problem, start, convex_order(problem, progress), progress)
