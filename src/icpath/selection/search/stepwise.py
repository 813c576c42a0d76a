"""The search for rules: moves that add, drop, replace and slide them, until none is worth making."""

import itertools
from dataclasses import replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.candidates import Candidates
from icpath.binning.rule_rows import RulePosition
from icpath.model.packing import PackedRules
from icpath.selection import defaults
from icpath.selection.search.proposals import PoolModel
from icpath.selection.search.search import RuleSearch
from icpath.selection.search.shortlist import Shortlister
from icpath.solver.orders.exchanges import BANNED, IN, KEPT


def search_rules(search: RuleSearch, features: Array, rng: np.random.Generator) -> RuleSearch:
    """From the best intercept to the best rules on these features, with any restarts."""
    search.follow([search.settings.null])
    grow(search, features)
    for _ in range(search.settings.table.request.solver.n_restarts):
        position, size = search.position, len(search.position.coef)
        if search.progress.stop_reason() or not size:
            break
        # A restart forgets some rules, and regrows first without one of their features.
        shaken = search.keeping(position, rng.choice([False, True], size))
        barred = position.candidates.rules.features[rng.integers(size), 0]
        for allowed in (features[features != barred], features):
            shaken = grow(search.trial(shaken), allowed)
        search.follow([shaken])
    return search


def grow(search: RuleSearch, features: Array) -> RulePosition:
    """Improve a search's rules on these features. Each that `include` names is given a rule, whatever that costs."""
    if not len(features):
        return search.position
    stepwise, settings = Stepwise(search, features), search.settings
    stepwise.run()
    for feature in settings.table.included:
        position = search.position
        if (
            feature in features
            and feature not in position.candidates.rules.features
            and not search.progress.stop_reason()
        ):
            free = replace(settings, cuts=replace(settings.cuts, costs=0 * settings.cuts.costs))
            arrival = Shortlister(free, np.array([feature])).singles(position, search.dispersion, thorough=True)[:1]
            if len(arrival) and (forced := stepwise.with_rules(position, arrival)):
                search.arrive(forced)
                stepwise.run()
    return search.position


class Stepwise:
    """Each method that tries a move returns whether the descent took it."""

    def __init__(self, search: RuleSearch, features: Array) -> None:
        self._search, self._settings, self._included = search, search.settings, search.settings.table.included
        self._shortlister = Shortlister(search.settings, features)
        self._seeks_pairs = search.settings.table.request.pairs and not search.settings.is_pilot
        self._misjudged: set[bytes] = set()  # by the quadratic model; they stay as they are until the last look

    def run(self) -> None:
        search = self._search
        while not search.progress.stop_reason():
            has_doubts = self._has_room or bool(self._misjudged)
            model = self._shortlist(thorough=False)
            if not self._move(model, thorough=False) and not self._last_look(model, has_doubts):
                break
            if self._settings.is_pilot and not self._has_room:
                null, before, now = (each.loss for each in (self._settings.null, model.position, search.position))
                if before - now < defaults.PILOT_SHARE * (null - now):
                    break

    def _shortlist(self, *, thorough: bool) -> PoolModel:
        """A quadratic model of the loss, over the rules in use and the few that histograms show to be promising."""
        position, dispersion = self._search.position, self._search.dispersion
        pool = [position.candidates, self._shortlister.singles(position, dispersion, thorough=thorough)]
        if self._seeks_pairs:
            pool.append(self._shortlister.pairs(position, dispersion, thorough=thorough))
        return PoolModel(position, Candidates.joined(pool), dispersion, self._settings.cuts)

    def _move(self, model: PoolModel, *, thorough: bool) -> bool:
        """Step to the model's best subset of rules, or else to their exact refit, or else try another subset."""
        search, size = self._search, len(model.position.coef)
        arrivals = defaults.SHORTLIST if self._settings.is_pilot else min(max(size, 1), defaults.SHORTLIST)
        room = min(self._settings.max_rules, size + arrivals)
        least_move, tries = search.least_move(model.position), defaults.TRIALS
        membership = model.membership(set() if thorough else self._misjudged)
        if thorough and self._has_room:
            model.allow_for_error()
            tries = 2 * len(model.pool)
        for _ in range(tries):
            coef, promised = model.best(membership, room, least_move)
            if promised <= least_move or search.progress.interruption():
                break
            enough = max(self._settings.least_gain, least_move / 2)
            # At first a rule is only given up for a gain that comes near the promise.
            if not thorough and np.count_nonzero(coef[:size]) < size:
                enough = max(enough, promised / 2)
            if self._step(model, coef, promised, enough):
                if self._settings.needs_sizes:
                    self._note_passed_sizes(model, membership, least_move)
                return True
            if not self._blame(model, membership, coef):
                break
        return False

    def _last_look(self, model: PoolModel, has_doubts: bool) -> bool:
        """Before the search says "converged": all features, pairs of cuts, and swaps. No refusal is for good."""
        search, shortlister, position = self._search, self._shortlister, self._search.position
        size = len(position.coef)
        if search.progress.interruption():
            return False
        if self._seeks_pairs or not shortlister.saw_everything:
            model, has_doubts = self._shortlist(thorough=True), True
        if has_doubts and self._move(model, thorough=True):
            return True
        if self._settings.max_rules > 1:
            bumps = itertools.islice(shortlister.bumps(position, search.dispersion), defaults.TRIALS)
            if any(self._force(position, bump) for bump in bumps):
                return True
        if not self._has_room and size <= defaults.MOST_RESCANNED:
            for kept in ~np.eye(size, dtype=bool):  # a rule's best replacement may gain little while it is there
                rest = search.keeping(position, kept)
                best = shortlister.singles(rest, search.dispersion, thorough=True)[: defaults.TRIALS]
                if any(self._force(rest, best[at : at + 1]) for at in range(len(best))):
                    return True
        return False

    @property
    def _has_room(self) -> bool:
        return len(self._search.position.coef) < self._settings.max_rules

    def _step(self, model: PoolModel, coef: Floats, promised: float, enough: float) -> bool:
        """To the proposed coefficients or, if the model was wrong or a constraint is in the way, to their optimum."""
        if self._drops_included(model.pool.rules, coef):
            return False
        (columns,) = np.logical_or(model.coef, coef).nonzero()
        start = model.position.restated(model.pool.take(columns), model.coef[columns])
        if self._search.step(start, coef[columns], model.shift(coef), promised, enough):
            return True
        return self._step_towards(self._exact_refit(model, coef), enough)

    def _step_towards(self, end: RulePosition | None, enough: float) -> bool:
        if end is None or self._drops_included(end.candidates.rules, end.coef):
            return False
        return self._search.step_towards(end, enough)

    def _drops_included(self, rules: PackedRules, coef: Floats) -> bool:
        in_use = self._search.position.candidates.rules
        return any(each in in_use.features and each not in rules.features[coef != 0] for each in self._included)

    def _exact_refit(self, model: PoolModel, coef: Floats) -> RulePosition | None:
        """The optimum of the proposed rules, sought from the proposal if that is a fair start, or else from here."""
        search, proposal, start = self._search, model.at(coef), model.coef * (coef != 0)
        enough, some_leave = search.least_move(model.position), (start != model.coef).any()
        if search.allows(proposal) and (some_leave or search.objective(proposal) < search.objective(model.position)):
            return search.refit(proposal, enough)
        intercept = model.position.intercept + (model.shift(start) if some_leave else 0.0)
        return search.refit(proposal.rows.place(start[coef != 0], intercept), enough)

    def _blame(self, model: PoolModel, membership: Array, coef: Floats) -> bool:
        """After a refusal, hold the largest rule that was to leave, or else bar the largest newcomer, if any."""
        size = len(model.position.coef)
        leaving = np.abs(model.coef) * ((coef == 0) & (membership != KEPT))
        if leaving.any():
            blamed = leaving.argmax()
            membership[blamed] = KEPT
        elif coef[size:].any():
            blamed = size + np.abs(coef[size:]).argmax()
            membership[:size], membership[blamed] = IN, BANNED
        else:
            return False
        self._misjudged.add(model.pool.rules.ids()[blamed])
        return True

    def _force(self, start: RulePosition, arrivals: Candidates) -> bool:
        search = self._search
        return self._step_towards(self.with_rules(start, arrivals, 0.0), search.least_move(search.position))

    def with_rules(
        self, position: RulePosition, arrivals: Candidates, least_promise: float = -np.inf
    ) -> RulePosition | None:
        """The optimum with these rules too, for which their twins and, if need be, the least missed give way."""
        search, size, max_rules = self._search, len(position.coef), self._settings.max_rules
        pool = Candidates.joined([position.candidates, arrivals])
        model = PoolModel(position, pool, search.dispersion, self._settings.cuts)
        membership = np.full(len(pool), KEPT, dtype=np.int8)
        membership[:size] = np.where(model.twins[:size, size:].any(axis=1), BANNED, IN)
        for feature in self._included:  # each keeps its largest rule
            sizes = np.abs(position.coef) * (position.candidates.rules.features == feature).any(axis=1)
            if sizes.any():
                membership[sizes.argmax()] = KEPT
        coef, promised = model.best(membership, max_rules, search.least_move(position))
        if promised < least_promise or not coef[size:].any() or np.count_nonzero(coef) > max_rules:
            return None
        return self._exact_refit(model, coef)

    def _note_passed_sizes(self, model: PoolModel, membership: Array, least_move: float) -> None:
        """A move may add several rules. The models of the sizes between come from its quadratic model."""
        search, position = self._search, self._search.position
        for size in range(len(model.position.coef) + 1, len(position.coef)):
            coef, promised = model.best(membership, size, least_move)
            passed = model.at(coef)
            # The quadratic model's error in the level grows as the gain does, and the step has just shown its size.
            share = min(promised / max(model.position.loss - position.loss, 1e-300), 1)
            passed.intercept -= share * position.sums.gradient / max(position.sums.curvature, 1e-300)
            if search.allows(passed):
                search.by_size[size] = passed
