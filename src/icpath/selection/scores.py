"""Fitting each of a model's scores on binned rows: one score, or one for each class."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.design.binned import Task, loss_sums, weight_histograms
from icpath.design.candidates import NO_CANDIDATES, Candidates
from icpath.design.cuts import RAMP_DECAY, Cuts, term_ridges
from icpath.design.directions import BASE_RATE, FREE
from icpath.design.marginals import find_marginals
from icpath.design.partitions import Partitions
from icpath.design.profiles import Extremes
from icpath.design.rule_rows import RuleMatrix, RulePosition, RuleRows
from icpath.model.features import Feature
from icpath.model.packing import PackedScore
from icpath.model.records import Limits
from icpath.selection import defaults
from icpath.selection.column_search import search_columns
from icpath.selection.feature_budget import choose_features
from icpath.selection.limits import RuleLimits
from icpath.selection.request import Request
from icpath.selection.screening import Screen, screen
from icpath.selection.search import RuleSearch
from icpath.selection.settings import SearchSettings, least_weight, null_evidence, search_settings
from icpath.selection.shortlist import Shortlister
from icpath.selection.stepwise import grow
from icpath.solver.descent import Problem, descend
from icpath.solver.newton import convex_order
from icpath.solver.progress import Progress
from icpath.solver.rows import Position
from icpath.solver.runs import binding, first_intercept
from icpath.solver.solution import Solution


@dataclass(frozen=True)
class FittedScore:
    """`by_size` holds the last rules met with each number of them."""

    settings: SearchSettings
    final: PackedScore
    by_size: dict[int, PackedScore]
    solution: Solution
    barred: Sequence[int] = ()  # the features on which only the automatic sign keeps out a clear step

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
        least, first = least_weight(request, weight, weight * self.observations), by_score[0][1]
        if first.known_dispersion and request.min_support is None:  # a cell is as many observations as it has counts
            least = min(least, least_weight(request, weight, weight * marginals.mean / first.known_dispersion))
        found = screen(
            [each for _, each in by_score],
            least / weight * (1 - 1e-9),
            request.false_discovery,
            included,
            self.suspect,
            self.level_p_values,
        )
        cuts = [
            Cuts.of(each.marginals, least, defaults.LEVEL_PRIOR_FOR_RATES * each.design_effect) for _, each in by_score
        ]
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

        budget = defaults.MOST_RULES if budget is None else budget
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
        return FittedScore(settings, final, {0: PackedScore.constant(null)} | by_size, solution)

    def _begin(self, settings: SearchSettings, budget: int, *, aside: bool = False) -> RuleSearch:
        """A search that stands at the best intercept. From one that the user chose, it has descended there."""
        marginals, solver = settings.marginals, self.request.solver
        progress = self.progress.aside(solver.max_iter) if aside else self.progress.again(marginals.total_weight)
        search = RuleSearch(settings, budget, progress)
        rows = RuleRows(self.parts, settings.task, NO_CANDIDATES, marginals.total_weight)
        best = rows.place(np.zeros(0), marginals.null_intercept)
        if best.sums.slope**2 > 2 * best.sums.curvature * settings.least_gain:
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
            return search
        if not settings.limits.signs_only:
            free = replace(settings, limits=RuleLimits(Limits()))
            scout = self._search(self._begin(free, search.budget, aside=True), features)
            end = _last_descent(scout, self.progress.aside())[1]
            if search.allows(scout.position.rows.place(end.coef, end.intercept)) or self.progress.interruption():
                return _retrace(search, scout, search.allows)
        position = grow(search, search.position, features)
        for _ in range(solver.n_restarts):
            if search.progress.stop_reason() or not (size := len(position.coef)):
                break
            # A restart forgets some rules, and regrows first without one of their features.
            shaken = search.keeping(position, self.rng.random(size) < defaults.RESTART_SHARE)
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
        _settle_ramps(search)
        problem, end, reason = _last_descent(search, progress)
        while (dust := _dust(problem, end)).any() and not progress.interruption():
            search.arrive(
                search.position.rows.over(search.position.candidates[~dust]).place(end.coef[~dust], end.intercept)
            )
            problem, end, reason = _last_descent(search, progress)
        rules, used = search.position.candidates.rules, end.coef != 0
        groups, limit = settings.limits.groups([feature.name for feature in self.features])
        held = () if settings.limits.signs_only and used.all() else binding(problem, end)
        held += ("max_rules",) * (len(rules) == self.request.max_rules)
        if limit <= groups.max() and len(np.unique(groups[rules.features])) >= limit:
            held += ("max_features" if settings.limits.record.max_groups is None else "MaxGroups",)
        # The rules' costs fall with the dispersion, which may have been lowered since the last step. Dust is gone too.
        progress.restate(problem.objective(end), end, problem.numbers)
        solution = progress.solution(searched if reason == "converged" else reason, held, settings.least_gain)
        self.progress.called_off = progress.called_off
        by_size = {size: position.score for size, position in search.by_size.items()}
        return FittedScore(
            settings, PackedScore(rules[used], end.coef[used], end.intercept), by_size, solution, _barred(search)
        )

    def cross_validate(self, prepared: Callable[["ScoreFitter"], "ScoreFitter"]) -> Floats:
        """The held-out mean loss of each size, from 0 up, in each fold. Each fold's fitter is `prepared` afresh."""
        folds, seed = defaults.CROSS_VALIDATION_FOLDS, int(self.rng.integers(2**31))
        quiet = replace(self.request.solver, callback=None)
        losses = np.zeros((folds, defaults.MOST_AUTO_RULES + 1))
        for fold in range(folds):
            tasks = [replace(task, fold=(seed, folds, fold, False)) for task in self.tasks]
            fitter = prepared(replace(self, tasks=tasks, progress=replace(self.progress, solver=quiet)))
            for task, fitted in zip(self.tasks, fitter.fit(fitter.prepare()[1], defaults.MOST_AUTO_RULES), strict=True):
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


def _retrace(search: RuleSearch, scout: RuleSearch, allows: Callable[[RulePosition], bool]) -> RuleSearch:
    """Take a scout's steps, passing over those that are not allowed."""
    last = scout.position if allows(scout.position) else search.refit(scout.position, search.settings.least_gain)
    search.follow([*filter(allows, scout.trail), last or search.position])
    if search.stop_reason == "converged":
        search.stop_reason = scout.stop_reason
        search.by_size |= {size: position for size, position in scout.by_size.items() if allows(position)}
    return search


def _settle_ramps(search: RuleSearch) -> None:
    """The scan judged ramps' signs and ridges by the middles of bins. Take them from the rows' own values."""
    position, settings = search.position, search.settings
    terms, marginals = position.candidates, settings.marginals
    if not (is_ramp := terms.rules.is_ramp).any():
        return
    places, (spread, excess, as_rules) = terms.rules.features, marginals.covariances(terms.rules)
    decays = np.where(terms.rules.is_pair, settings.ridge_decay, settings.shrinkage.decays[places[:, 0]])
    decays = decays * RAMP_DECAY
    ridges = term_ridges(settings.shrinkage.ridge, decays, spread, as_rules, excess / np.maximum(spread, 1e-300))
    settled = Candidates(terms.rules, terms.signs, terms.figures.copy())
    settled.ridges[is_ramp] = ridges[is_ramp]
    is_auto = np.array([feature.direction == "auto" for feature in marginals.features])[places].any(axis=1)
    against = is_ramp & is_auto & (excess * terms.signs <= marginals.least_excess)
    search.arrive(search.keeping(position.restated(settled, position.coef), ~against))


def _last_descent(search: RuleSearch, progress: Progress) -> tuple[Problem, Position, str]:
    """To the optimum of the chosen rules, under the true loss."""
    position, task = search.position, search.settings.marginals.task
    problem = search.problem(position, search.settings.least_gain)
    problem = replace(problem, costs=None, constant=search.objective(position) - search.penalised_loss(position))
    start: Position = position
    if task.loss.has_kink:  # its line search needs each row's score
        problem = replace(problem, rows=RuleMatrix(position.rows.parts.whole, position.candidates.rules).rows(task))
    elif task != position.rows.task:
        problem = replace(problem, rows=position.rows.under(task.loss))
    if problem.rows is not position.rows:
        start = problem.rows.place(position.coef, position.intercept)
    return problem, *descend(problem, start, convex_order(problem, progress), progress)


def _barred(search: RuleSearch) -> list[int]:
    settings, cuts, position = search.settings, search.settings.cuts, search.position
    if len(position.coef) >= search.budget or not search.dispersion or search.progress.stop_reason():
        return []
    everything = np.arange(len(cuts.steps))
    lifted = replace(cuts, steps=np.where(cuts.steps == BASE_RATE, FREE, cuts.steps).astype(np.int8))
    (suspects,) = np.nonzero(
        Shortlister(replace(settings, cuts=lifted), everything).gains(position, search.dispersion) > defaults.CLEAR_STEP
    )
    if not len(suspects):
        return []
    # Any other constraint would keep out a step of the allowed sign too.
    return list(
        suspects[Shortlister(settings, suspects).gains(position, search.dispersion) < defaults.CLEAR_STEP / 2].tolist()
    )


def _dust(problem: Problem, end: Position) -> Array:
    """The coefficients that a loss with a kink leaves a hair from zero, where its optimum has them."""
    loss, sizes = problem.rows.loss, np.abs(end.coef)
    scale = loss.typical_change(end.loss / problem.rows.total_weight) if loss.has_kink else 0.0
    return np.asarray((sizes > 0) & (sizes < defaults.DUST * scale))


def best_size(losses: Floats) -> int:
    """The smallest size whose held-out loss is hardly worse than the best's, fold by fold."""
    gaps = losses - losses[:, [int(losses.mean(axis=0).argmin())]]
    errors = gaps.std(axis=0, ddof=1) / np.sqrt(len(losses))
    return int(np.argmax(gaps.mean(axis=0) <= defaults.SIZE_TOLERANCE * errors))
