"""Fitting each of a model's scores on binned rows: one score, or one for each class."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Task, loss_sums, weight_histograms
from icpath.binning.candidates import NO_CANDIDATES, Candidates
from icpath.binning.evidence.by_bin import Evidence
from icpath.binning.marginals import find_marginals
from icpath.binning.profiles import Extremes
from icpath.binning.rows.partitions import Partitions
from icpath.binning.rule_rows import RuleMatrix, RulePosition, RuleRows
from icpath.model.features import Feature
from icpath.model.packing import PackedScore
from icpath.model.records import Limits
from icpath.selection import defaults, sizes
from icpath.selection.candidates.cuts import Cuts, Shrinkage
from icpath.selection.limits import RuleLimits
from icpath.selection.request import Request
from icpath.selection.screen.screening import Screen, screen
from icpath.selection.search.column_search import search_columns
from icpath.selection.search.feature_budget import choose_features
from icpath.selection.search.search import RuleSearch
from icpath.selection.search.settings import SearchSettings, least_weight, null_evidence, search_settings
from icpath.selection.search.shrinkage import with_final_ridges
from icpath.selection.search.stepwise import grow
from icpath.solver.descent import Problem, descend
from icpath.solver.matrices.rows import Position
from icpath.solver.orders.newton import convex_order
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


@dataclass(frozen=True)
class ScoreFitter:
    request: Request
    parts: Partitions
    features: Sequence[Feature]
    tasks: Sequence[Task]
    leading: int | None  # with several classes, the one whose probability the directions speak of
    progress: Progress
    rng: np.random.Generator
    observations: float  # for each unit of weight
    counts_copies: bool  # whether each row's weight in the loss is its number of copies
    suspect: Array  # the features that look like identifiers
    sloped: Sequence[int]  # the places of those that may have ramps
    ranges: Extremes
    level_p_values: Mapping[int, float] = field(default_factory=dict)

    def prepare(self) -> tuple[Screen, list[SearchSettings]]:
        request, by_score = self.request, []
        for task in self.tasks:
            marginals = find_marginals(self.parts, task, self.features, request.offsets)
            by_score.append(null_evidence(marginals, self.counts_copies))
        weight, included = marginals.total_weight, np.array([each.name in request.include for each in self.features])
        observations = weight * self.observations
        if request.min_support is None:
            observations = _independent(observations, by_score[0][1])
        least = least_weight(request, weight, observations)
        found = screen(
            [each for _, each in by_score],
            least / weight * (1 - 1e-9),
            request.false_discovery,
            included,
            self.suspect,
            self.level_p_values,
        )
        cuts = [Cuts.of(each.marginals, least) for _, each in by_score]
        if (leading := self.leading) is not None:
            cuts = [each if at == leading else each.mirrored_from(cuts[leading]) for at, each in enumerate(cuts)]
        required = np.flatnonzero(included)
        return found, [
            search_settings(request, own, *each, found, required, self.sloped, self.ranges)
            for own, each in zip(cuts, by_score, strict=True)
        ]

    def fit(self, by_score: Sequence[SearchSettings], budget: int | None) -> list[FittedScore]:
        request = self.request
        if request.solver.order != "newton":
            return [self._by_columns(settings, budget) for settings in by_score]

        budget = sizes.MOST_RULES if budget is None else budget
        features = np.arange(len(self.features))
        groups, limit = request.limits.groups([feature.name for feature in self.features])
        if limit > groups.max():
            return [self._finish(self._search(self._begin(each, budget), features)) for each in by_score]

        def used(positions: Iterable[RulePosition]) -> set[int]:
            return {group for each in positions for group in groups[each.candidates.rules.features].ravel().tolist()}

        scouts = [self._search(self._begin(each, budget, aside=True), features) for each in by_score]
        ends: Sequence[RulePosition] = [scout.position for scout in scouts]
        if len(allowed := used(ends)) <= limit:
            ever = used(each for scout in scouts for each in (*scout.trail, *scout.by_size.values()))
            allowed = ever if len(ever) <= limit else allowed
            return [
                self._finish(_retrace(self._begin(each, budget), scout, lambda at: used([at]) <= allowed))
                for each, scout in zip(by_score, scouts, strict=True)
            ]
        features, ends = choose_features(scouts, ends, groups, limit)
        return [
            self._finish(self._search(self._begin(each, budget), features), end)
            for each, end in zip(by_score, ends, strict=True)
        ]

    def _by_columns(self, settings: SearchSettings, budget: int | None) -> FittedScore:
        null = settings.marginals.null_intercept
        asked = first_intercept(self.request.solver.start, settings.task.loss, settings.marginals.mean)
        by_size, final, solution = search_columns(
            settings, budget, null if asked is None else asked, self.progress, self.rng
        )
        terms = Candidates(final.rules, np.sign(final.coef).astype(np.int8), np.zeros((len(final.coef), 3)))
        rows = RuleRows(self.parts, settings.task, terms, settings.marginals.total_weight)
        search = RuleSearch(settings, len(terms), self.progress)
        chosen = search.arrive(rows.place(final.coef, final.intercept))
        by_size = {0: PackedScore.constant(null)} | by_size
        return FittedScore(settings, final, by_size, solution, settings.prior, chosen, search.dispersion)

    def _begin(self, settings: SearchSettings, budget: int, *, aside: bool = False) -> RuleSearch:
        """A search that stands at the best intercept. From one that the user chose, it has descended there."""
        marginals, solver = settings.marginals, self.request.solver
        progress = self.progress.aside(solver.max_iter) if aside else self.progress.again(marginals.total_weight)
        search = RuleSearch(settings, budget, progress)
        rows = RuleRows(self.parts, settings.task, NO_CANDIDATES, marginals.total_weight)
        best = rows.place(np.zeros(0), marginals.null_intercept)
        if best.sums.gradient**2 > 2 * best.sums.curvature * settings.least_gain:
            best = search.refit(best, settings.least_gain) or best
        asked = first_intercept(solver.start, settings.task.loss, marginals.mean)
        search.arrive(best if asked is None else rows.place(np.zeros(0), asked))
        if asked is not None:
            search.follow([best])
        return search

    def _search(self, search: RuleSearch, features: Array) -> RuleSearch:
        """A limit that a search without it ends within must change nothing, so that search comes first."""
        settings, solver = search.settings, self.request.solver
        if settings.max_step is not None:
            # One short step cannot repay a rule's whole cost, so a scout chooses the rules and the descent walks there.
            scout = self._search(self._begin(replace(settings, max_step=None), search.budget, aside=True), features)
            search.charges_costs = False
            search.follow([scout.position])
            if search.stop_reason == "converged":
                search.stop_reason, search.by_size = scout.stop_reason, search.by_size | scout.by_size
                search.settled = scout.settled
            return search
        if not settings.limits.signs_only:
            free = replace(settings, limits=RuleLimits(Limits()))
            scout = self._search(self._begin(free, search.budget, aside=True), features)
            position, shrinkage = with_final_ridges(scout)
            end = _last_descent(scout, position, self.progress.aside())[1]
            position = position.rows.place(end.coef, end.intercept)
            if search.allows(position):
                search.settled = position, shrinkage
            if search.settled or self.progress.interruption():
                return _retrace(search, scout, search.allows)
        position = grow(search, search.position, features)
        for _ in range(solver.n_restarts):
            if search.progress.stop_reason() or not (size := len(position.coef)):
                break
            # A restart forgets some rules, and regrows first without one of their features.
            shaken = search.keeping(position, self.rng.choice([False, True], size))
            barred = position.candidates.rules.features[self.rng.integers(size), 0]
            for allowed in (features[features != barred], features):
                scout = RuleSearch(settings, search.budget, search.progress.aside(solver.max_iter), search.dispersion)
                shaken = grow(scout, shaken, allowed)
            position = search.follow([shaken])
        return search

    def _finish(self, search: RuleSearch, known: RulePosition | None = None) -> FittedScore:
        """`known` is the fit that chose the features, which may be the better one, above all if time ran out."""
        settings, progress, searched = search.settings, search.progress, search.stop_reason
        if known is not None:
            search.follow([known])
        position, shrinkage = search.settled or with_final_ridges(search)
        # The record of the objective goes on from where the search left it, though the ridges may now be others.
        constant = search.objective(search.position) - search.penalised_loss(position)
        problem, end, reason = _last_descent(search, position, progress, constant)
        while (dust := _dust(problem, end)).any() and not progress.interruption():
            constant -= search.charges_costs * search.dispersion * float(position.candidates.costs[dust].sum())
            position = position.rows.over(position.candidates[~dust]).place(end.coef[~dust], end.intercept)
            problem, end, reason = _last_descent(search, position, progress, constant)
        rules, used = position.candidates.rules, end.coef != 0
        groups, limit = settings.limits.groups([feature.name for feature in self.features])
        held = () if settings.limits.signs_only and used.all() else binding(problem, end)
        held += ("max_rules",) * (len(rules) == self.request.max_rules)
        if limit <= groups.max() and len(np.unique(groups[rules.features])) >= limit:
            held += ("max_features" if settings.limits.record.max_groups is None else "MaxGroups",)
        # The rules' costs fall with the dispersion, which may have been lowered since the last step. Dust is gone too.
        progress.restate(problem.objective(end), end, problem.numbers)
        solution = progress.solution(searched if reason == "converged" else reason, held, settings.least_gain)
        self.progress.called_off = progress.called_off
        by_size = {size: _levelled(search, position) for size, position in search.by_size.items()}
        final = PackedScore(rules[used], end.coef[used], end.intercept)
        return FittedScore(settings, final, by_size, solution, shrinkage, search.position, search.dispersion)

    def cross_validate(self, prepared: Callable[["ScoreFitter"], "ScoreFitter"]) -> Floats:
        """The held-out mean loss of each size, from 0 up, in each fold. Each fold's fitter is `prepared` afresh."""
        folds, seed = sizes.CROSS_VALIDATION_FOLDS, int(self.rng.integers(2**31))
        quiet = replace(self.request.solver, callback=None)
        losses = np.zeros((folds, sizes.MOST_AUTO_RULES + 1))
        for fold in range(folds):
            tasks = [replace(task, fold=(seed, folds, fold, False)) for task in self.tasks]
            fitter = prepared(replace(self, tasks=tasks, progress=replace(self.progress, solver=quiet)))
            for task, fitted in zip(self.tasks, fitter.fit(fitter.prepare()[1], sizes.MOST_AUTO_RULES), strict=True):
                held_out = replace(task, fold=(seed, folds, fold, True))
                weight = fitter.parts.total(
                    weight_histograms, held_out, "target", 0.0, np.zeros(1, dtype=np.int64), 256, [None]
                )[..., 0].sum()
                own = [
                    fitter.parts.total(loss_sums, held_out, fitted.up_to(size))[0] / weight
                    for size in range(len(fitted.final.coef) + 1)
                ]
                losses[fold] += np.pad(own, (0, losses.shape[1] - len(own)), mode="edge")
        return losses


def _independent(observations: float, evidence: Evidence) -> float:
    """A cell of a cross-table is as many observations as it has counts, and a group's rows are fewer than they seem."""
    if evidence.known_dispersion:
        counts = evidence.marginals.total_weight * evidence.marginals.mean
        observations = max(observations, counts / evidence.known_dispersion)
    return observations / float(evidence.variance_inflation.mean())


def _retrace(search: RuleSearch, scout: RuleSearch, allows: Callable[[RulePosition], bool]) -> RuleSearch:
    """Take a scout's steps, passing over those that are not allowed."""
    last = scout.position if allows(scout.position) else search.refit(scout.position, search.settings.least_gain)
    search.follow([*filter(allows, scout.trail), last or search.position])
    if search.stop_reason == "converged":
        search.stop_reason = scout.stop_reason
        search.by_size |= {size: position for size, position in scout.by_size.items() if allows(position)}
    return search


def _levelled(search: RuleSearch, position: RulePosition) -> PackedScore:
    """A move takes one Newton step, and a long one leaves the level off. Another mends that."""
    if position not in search.trail:  # a size that a move passed over, which was levelled then
        return position.score
    sums, coef, ridges = position.sums, position.coef, position.candidates.ridges
    if sums.gradient**2 <= 2 * sums.curvature * defaults.NEGLIGIBLE_GAIN * search.dispersion or not sums.curvature > 0:
        return position.score
    level_alone = position.score._replace(intercept=position.intercept - sums.gradient / sums.curvature)
    if not search.settings.limits.signs_only:
        return level_alone
    curvature = position.curvature(np.arange(len(coef)))
    slopes = position.gradient()[0] - curvature.means * sums.gradient + ridges * coef
    step = -np.linalg.solve(curvature.gram + np.diag(ridges + 1e-9 * curvature.total), slopes)
    if ((coef + step) * coef <= 0).any():
        return level_alone
    shift = -sums.gradient / curvature.total - float(curvature.means @ step)
    return PackedScore(position.candidates.rules, coef + step, position.intercept + shift)


def _last_descent(
    search: RuleSearch, position: RulePosition, progress: Progress, constant: float = 0.0
) -> tuple[Problem, Position, str]:
    """From a position on the chosen rules to their optimum, under the true loss."""
    task = search.settings.marginals.task
    problem = replace(search.problem(position, search.settings.least_gain), costs=None, constant=constant)
    start: Position = position
    if task.loss.has_kink:  # its line search needs each row's score
        problem = replace(problem, rows=RuleMatrix(position.rows.parts.whole, position.candidates.rules).rows(task))
    elif task != position.rows.task:
        problem = replace(problem, rows=position.rows.under(task.loss))
    if problem.rows is not position.rows:
        start = problem.rows.place(position.coef, position.intercept)
    return problem, *descend(problem, start, convex_order(problem, progress), progress)


def _dust(problem: Problem, end: Position) -> Array:
    """The coefficients that a loss with a kink leaves a hair from zero, where its optimum has them."""
    loss, lengths = problem.rows.loss, np.abs(end.coef)
    scale = loss.typical_change(end.loss / problem.rows.total_weight) if loss.has_kink else 0.0
    return np.asarray((lengths > 0) & (lengths < defaults.DUST * scale))


def best_size(losses: Floats) -> int:
    """The smallest size whose held-out loss is hardly worse than the best's, fold by fold."""
    gaps = losses - losses[:, [int(losses.mean(axis=0).argmin())]]
    errors = gaps.std(axis=0, ddof=1) / np.sqrt(len(losses))
    return int(np.argmax(gaps.mean(axis=0) <= defaults.SIZE_TOLERANCE * errors))
