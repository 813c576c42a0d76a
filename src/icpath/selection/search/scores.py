"""Fitting each of a model's scores on binned rows: one score, or one for each class."""

from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array
from icpath.binning.rule_rows import RulePosition
from icpath.model.packing import PackedScore
from icpath.selection import defaults
from icpath.selection.binned_table import BinnedTable
from icpath.selection.candidates.cuts import Shrinkage
from icpath.selection.search.column_search import search_columns
from icpath.selection.search.feature_budget import groups_in
from icpath.selection.search.search import RuleSearch
from icpath.selection.search.settings import SearchSettings, search_settings
from icpath.selection.search.shrinkage import with_final_ridges
from icpath.selection.search.stepwise import search_rules
from icpath.selection.search.trial_searches import retrace, trial_searches
from icpath.solver.descent import Problem
from icpath.solver.matrices.rows import Position
from icpath.solver.progress import Progress
from icpath.solver.runs import binding, first_intercept
from icpath.solver.solution import Solution


@dataclass(frozen=True)
class FittedScore:
    """One score's rules, and how they were found.

    Attributes
    ----------
    by_size : dict
        The last rules met with each number of them.
    shrinkage : Shrinkage
        That of the `final` rules.
    chosen : RulePosition
        Where the search for rules ended, before the ridges were estimated.
    """

    settings: SearchSettings
    final: PackedScore
    by_size: dict[int, PackedScore]
    solution: Solution
    shrinkage: Shrinkage
    chosen: RulePosition
    dispersion: float

    def up_to(self, size: int) -> PackedScore:
        if size >= len(self.final.coef):
            return self.final
        return self.by_size[max(known for known in self.by_size if known <= size)]


def fit_scores(
    table: BinnedTable, max_rules: int | None, progress: Progress, rng: np.random.Generator, *, is_pilot: bool = False
) -> list[FittedScore]:
    """Screen the features; then, for each score, choose its rules and find their values."""
    by_score = [replace(settings, is_pilot=is_pilot) for settings in search_settings(table, max_rules)]
    solver = table.request.solver
    if solver.order != "newton":
        return [_by_columns(settings, max_rules, progress, rng) for settings in by_score]
    has_limits = solver.max_step is not None or table.max_groups is not None or not table.request.limits.signs_only
    trials, scores = trial_searches(by_score, progress, rng) if has_limits else [], []
    for index, settings in enumerate(by_score):
        asked, null = _first_intercept(settings), settings.null
        start = null if asked is None else null.rows.place(null.coef, asked)
        search = RuleSearch(settings, progress.again(null.rows.total_weight), start)
        if trials:
            retrace(search, trials[index])
        else:
            search_rules(search, np.arange(len(table.features)), rng)
        scores.append(_finish(search, (trials[index] if trials else search).progress.stop_reason()))
        progress.called_off = search.progress.called_off
    return scores


def _first_intercept(settings: SearchSettings) -> float | None:
    return first_intercept(settings.table.request.solver.start, settings.null.rows.loss, settings.marginals.mean)


def _by_columns(
    settings: SearchSettings, max_rules: int | None, progress: Progress, rng: np.random.Generator
) -> FittedScore:
    asked, null = _first_intercept(settings), settings.marginals.null_intercept
    by_size, chosen, solution = search_columns(settings, max_rules, null if asked is None else asked, progress, rng)
    by_size = {0: PackedScore.constant(null)} | by_size
    return FittedScore(settings, chosen.score, by_size, solution, settings.prior, chosen, settings.dispersion(chosen))


def _finish(search: RuleSearch, cut_short: str | None) -> FittedScore:
    """Estimate the ridges, and descend to the optimum under them. `cut_short` is what stopped the choice of rules."""
    settings, progress, table = search.settings, search.progress, search.settings.table
    position, shrinkage = search.settled or with_final_ridges(search)
    # The record of the objective goes on from where the search left it, though the ridges may now be others.
    constant = search.objective(search.position) - position.penalised_loss
    while True:
        problem, end, reason = search.last_descent(position, progress, constant)
        position, is_negligible = position.rows.place(end.coef, end.intercept), _negligible(problem, end)
        if not is_negligible.any() or progress.interruption():
            break
        constant -= float(search.costs(position.candidates)[is_negligible].sum())
        position = position.part(~is_negligible)

    held = () if settings.limits.signs_only and end.coef.all() else binding(problem, end)
    if len(end.coef) == table.request.max_rules:
        held += ("max_rules",)
    if table.max_groups is not None and len(groups_in(table, [position])) >= table.max_groups:
        held += ("max_features" if settings.limits.record.max_groups is None else "MaxGroups",)
    # The rules' costs fall with the dispersion, which may have been lowered since the last step.
    progress.restate(problem.objective(end), end, problem.numbers)
    solution = progress.solution(
        cut_short if cut_short and reason == "converged" else reason, held, settings.least_gain
    )
    by_size = {size: _levelled(search, each) for size, each in search.by_size.items() if settings.needs_sizes}
    return FittedScore(settings, position.score, by_size, solution, shrinkage, search.position, search.dispersion)


def _negligible(problem: Problem, end: Position) -> Array:
    """The coefficients that a loss with a kink leaves a hair from zero, where its optimum has them."""
    loss, sizes = problem.rows.loss, np.abs(end.coef)
    scale = loss.typical_change(end.loss / problem.rows.total_weight) if loss.has_kink else 0.0
    return (sizes > 0) & (sizes < defaults.NEGLIGIBLE_COEFFICIENT * scale)


def _levelled(search: RuleSearch, position: RulePosition) -> PackedScore:
    """A move takes one Newton step, and a long one leaves the level off. Another mends that."""
    if position not in search.trail:  # a size that a move passed over, which was levelled then
        return position.score
    sums, coef, ridges = position.sums, position.coef, position.candidates.ridges
    if sums.gradient**2 <= 2 * sums.curvature * defaults.NEGLIGIBLE_GAIN * search.dispersion or not sums.curvature > 0:
        return position.score
    intercept = position.intercept - sums.gradient / sums.curvature
    curvature, gradient = position.centred()
    step = -np.linalg.solve(curvature.gram + np.diag(ridges + 1e-9 * curvature.total), gradient + ridges * coef)
    stepped = position.rows.place(coef + step, intercept - float(curvature.means @ step))
    if (stepped.coef * coef > 0).all() and search.allows(stepped):
        return stepped.score
    return position.score._replace(intercept=intercept)
