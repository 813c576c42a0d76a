"""One score's search for rules, as problems and pathways for the descent.

The objective is the summed loss, plus the ridge, plus each rule's cost.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.candidates import NO_CANDIDATES, Candidates
from icpath.binning.rule_rows import RulePosition
from icpath.selection import defaults
from icpath.selection.candidates.cuts import Shrinkage
from icpath.selection.search.settings import SearchSettings
from icpath.solver.descent import Order, Pathway, Problem, descend
from icpath.solver.limits import MaxColumns
from icpath.solver.orders.newton import Newton
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Region


class RuleSearch:
    """Poses each move on the few rules that it involves, and remembers where the descent has been.

    Attributes
    ----------
    dispersion : float
        Turns costs, which are in log-likelihood, into the loss's units. It is only ever lowered, so
        that the objective never rises.
    trail : list of RulePosition
    by_size : dict
        The latest position with each number of rules.
    charges_costs : bool
        False on the way to rules that have been chosen already.
    settled : (RulePosition, Shrinkage) or None
        The chosen rules under their final ridges, if a search without this one's limits has found those already.
    """

    def __init__(self, settings: SearchSettings, budget: int, progress: Progress, dispersion: float = math.inf) -> None:
        self.settings, self.budget, self.progress, self.dispersion = settings, budget, progress, dispersion
        self.trail: list[RulePosition] = []
        self.by_size: dict[int, RulePosition] = {}
        self.stop_reason, self.charges_costs = "converged", True
        self.settled: tuple[RulePosition, Shrinkage] | None = None
        self._numbers: dict[bytes, int] = {}

    @property
    def position(self) -> RulePosition:
        return self.trail[-1]

    def arrive(self, position: RulePosition) -> RulePosition:
        position = position.without_zeros()
        evidence = self.settings.evidence
        now = evidence.known_dispersion or evidence.design_effect * self.settings.task.loss.dispersion(position.sums)
        self.dispersion = min(self.dispersion, now)
        self.trail.append(position)
        self.by_size[len(position.coef)] = position
        return position

    def penalised_loss(self, position: RulePosition) -> float:
        return position.loss + float(position.candidates.ridges.dot(position.coef**2)) / 2

    def objective(self, position: RulePosition) -> float:
        return self.penalised_loss(position) + self.charges_costs * self.dispersion * float(
            position.candidates.costs.sum()
        )

    def least_move(self, position: RulePosition) -> float:
        size = self.settings.task.loss.explainable(self.penalised_loss(position))
        return max(self.settings.least_gain, defaults.least_move(self.dispersion, size))

    def region(self, candidates: Candidates, kept: Array | None = None) -> Region:
        found = self.settings.limits.constraints(self.settings.marginals, candidates.rules, candidates.signs, kept)
        return Region(len(candidates), [*found, MaxColumns(self.budget)] if len(candidates) > self.budget else found)

    def allows(self, position: RulePosition) -> bool:
        """Of a position that keeps its rules' signs."""
        return self.settings.limits.signs_only or self.region(position.candidates).allows(
            position.coef, 0 * position.coef
        )

    def problem(self, position: RulePosition, least_gain: float, kept: Array | None = None) -> Problem:
        rules, known = position.candidates, self._numbers
        numbers = np.array([known.setdefault(key, len(known)) for key in rules.rules.ids()], dtype=np.intp)
        region, costs = self.region(rules, kept), self.charges_costs * self.dispersion * rules.costs
        return Problem(
            position.rows, region, least_gain, rules.ridges, True, self.settings.max_step, costs, 0.0, numbers
        )

    def pathway(self, start: RulePosition, coef: Floats, shift: float, promised: float, least_gain: float) -> Pathway:
        """To other coefficients of the columns of `start`."""
        is_ordered = self.settings.limits.record.order is not None
        problem = self.problem(start, least_gain, coef != 0 if is_ordered else None)
        # On the way, those leaving and those arriving are in use together, which a budget or an order may forbid.
        exchange = len(coef) > self.budget or (is_ordered and not (coef.all() and problem.region.allows(start.coef)))
        return Pathway(coef - start.coef, shift, exchange, promised=promised, origin=(problem, start))

    def towards(self, position: RulePosition, end: RulePosition, least_gain: float) -> Pathway | None:
        """To a position on other rules, if that gains enough."""
        if (gain := self.objective(position) - self.objective(end)) < least_gain:
            return None
        both, size = Candidates.joined([position.candidates, end.candidates]), len(position.coef)
        keys, places = both.rules.ids(), dict[bytes, int]()
        columns = np.array([places.setdefault(key, len(places)) for key in keys], dtype=np.intp)
        here, there = np.zeros((2, len(places)))
        here[:size], there[columns[size:]] = position.coef, end.coef
        union = both[np.unique(columns, return_index=True)[1]]
        union.signs[here * there < 0] = 0  # a shaped feature's set of bins may be wanted the other way round
        return self.pathway(position.restated(union, here), there, end.intercept - position.intercept, gain, least_gain)

    def refit(self, position: RulePosition, least_gain: float) -> RulePosition | None:
        """Scout ahead to the optimum of these rules under all the constraints.

        None if there is no allowed start.
        """
        problem = Problem(position.rows, self.region(position.candidates), least_gain, position.candidates.ridges)
        coef = problem.region.nearest(position.coef)
        if coef is None or not problem.region.allows(coef, np.zeros(len(coef))):
            return None
        start = position if (coef == position.coef).all() else position.rows.place(coef, position.intercept)
        end, _ = descend(problem, start, Newton(problem), self.progress.aside())
        assert isinstance(end, RulePosition)
        return end.without_zeros()

    def keeping(self, position: RulePosition, kept: Array) -> RulePosition:
        """Some of a position's rules, refitted."""
        if kept.all():
            return position
        rest = position.rows.over(position.candidates[kept]).place(position.coef[kept], position.intercept)
        empty = position.rows.over(NO_CANDIDATES).place(np.zeros(0), self.settings.marginals.null_intercept)
        return self.refit(rest, max(self.settings.least_gain, defaults.NEGLIGIBLE_GAIN * self.dispersion)) or empty

    def run(self, order: Order, start: RulePosition) -> RulePosition:
        """Hand an order to the descent."""
        problem = self.problem(self.arrive(start), self.settings.least_gain)
        end, self.stop_reason = descend(problem, start, order, self.progress)
        assert isinstance(end, RulePosition)
        return self.arrive(end)

    def follow(self, waypoints: Sequence[RulePosition]) -> RulePosition:
        """Descend through positions that a scout found. That work is done, so a time limit does not undo it."""
        deadline, self.progress.deadline = self.progress.deadline, math.inf
        end = self.run(_Route(self, list(waypoints)), self.position)
        self.progress.deadline = deadline
        return end


@dataclass
class _Route:
    search: RuleSearch
    waypoints: list[RulePosition]

    def pathways(self, position: RulePosition) -> Iterator[Pathway]:
        position = self.search.arrive(position)
        enough = max(self.search.settings.least_gain, 1e-9 * position.loss)
        while self.waypoints:  # one stays until it is reached, which under a step limit takes several steps
            if pathway := self.search.towards(position, self.waypoints[0], enough):
                yield pathway
            del self.waypoints[0]

    def is_optimal(self, position: RulePosition) -> bool:
        return True
