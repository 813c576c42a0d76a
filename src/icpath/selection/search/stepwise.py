"""The default order for rules: pathways that add, drop, replace and slide them.

Histograms give a shortlist, and a quadratic model of the loss proposes the best set from it. The
descent takes that pathway, or refuses it, as it would any other.
"""

import itertools
from collections.abc import Iterator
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
from icpath.solver.descent import Pathway
from icpath.solver.orders.exchanges import BANNED, IN, KEPT, OUT


class Stepwise:
    def __init__(self, search: RuleSearch, features: Array) -> None:
        self._search, self._settings = search, search.settings
        self._shortlister = Shortlister(search.settings, features)
        self._has_swept = False
        self._misjudged: set[bytes] = set()  # by the quadratic model; they stay as they are until the last look
        self._last: tuple[PoolModel, Array, float] | None = None  # what the latest proposal was made from

    def pathways(self, position: RulePosition) -> Iterator[Pathway]:
        position = self.arrive(position)
        size, budget = len(position.coef), self._search.budget
        room = min(budget, size + min(max(size, 1), defaults.SHORTLIST))
        has_doubts = size < budget or bool(self._misjudged) or self._settings.has_pairs
        model = self._model(position, thorough=False)
        yield from self._proposals(model, room, thorough=False)
        if has_doubts or not self._shortlister.saw_everything:
            # A last look, at all features. Nothing that was refused at an earlier position is barred.
            if self._settings.has_pairs or not self._shortlister.saw_everything:
                model = self._model(position, thorough=True)
            yield from self._proposals(model, room, thorough=True)
        for bump in itertools.islice(
            self._shortlister.bumps(position, self._search.dispersion), defaults.TRIALS * (budget > 1)
        ):
            yield from self._forced(position, position, bump)
        if size == budget <= defaults.MOST_RESCANNED:  # a rule's best replacement may gain little while it is there
            for rest in (self._search.keeping(position, kept) for kept in ~np.eye(size, dtype=bool)):
                best = self._shortlister.singles(rest, self._search.dispersion, thorough=True)
                for at in range(min(len(best), defaults.TRIALS)):
                    yield from self._forced(position, rest, best[at : at + 1])

    def is_optimal(self, position: RulePosition) -> bool:
        return True

    def arrive(self, position: RulePosition) -> RulePosition:
        """Take note of where the descent is, and of models of the sizes that its last step passed over."""
        position = self._search.arrive(position)
        if self._last is not None:
            model, membership, least_move = self._last
            for size in range(len(model.position.coef) + 1, len(position.coef)):
                coef, promised = model.best(membership, size, least_move)
                passed = model.at(coef)
                # The quadratic model's error in the level grows as the gain does, and the step has just shown its size.
                share = min(promised / max(model.position.loss - position.loss, 1e-300), 1)
                passed.intercept -= share * position.sums.gradient / max(position.sums.curvature, 1e-300)
                if self._search.allows(passed):
                    self._search.by_size[size] = passed
        self._last = None
        return position

    def _model(self, position: RulePosition, thorough: bool) -> PoolModel | None:
        """Over the rules in use and a shortlist. None if there are neither."""
        search, shortlister = self._search, self._shortlister
        found = [position.candidates, shortlister.singles(position, search.dispersion, thorough=thorough)]
        if self._settings.has_pairs:
            # Pairs are swept in full only once, since that takes a pass for each condition in use.
            sweeps, self._has_swept = thorough and not self._has_swept, thorough or self._has_swept
            found.append(shortlister.pairs(position, search.dispersion, thorough=thorough, sweeps=sweeps))
        pool = Candidates.joined(found)
        return PoolModel(position, pool, search.dispersion, self._settings.cuts) if len(pool) else None

    def _proposals(self, model: PoolModel | None, room: int, thorough: bool) -> Iterator[Pathway]:
        if model is None:
            return
        search, settings, position, pool = self._search, self._settings, model.position, model.pool
        size, least_move = len(position.coef), search.least_move(position)
        membership = np.full(len(pool), OUT, dtype=np.int8)
        membership[:size] = IN
        if thorough and size < search.budget:
            model.allow_for_error()
        if self._misjudged and not thorough:
            (doubted,) = np.nonzero([each in self._misjudged for each in pool.rules.ids()])
            membership[doubted] = np.where(doubted < size, KEPT, BANNED)
        self._last = model, membership, least_move
        for _ in range(2 * len(pool) if thorough and size < search.budget else defaults.TRIALS):
            coef, promised = model.best(membership, room, least_move)
            if promised <= least_move:
                return
            (leaving,), arriving = (coef[:size] == 0).nonzero(), size + coef[size:].nonzero()[0]
            # At first a rule is only given up for a gain that comes near the promise.
            enough = max(settings.least_gain, least_move / 2, promised / 2 if len(leaving) and not thorough else 0)
            if not len(settings.included) or self._keeps_included(position, pool.rules[coef != 0]):
                columns = np.concatenate([np.arange(size), arriving])
                start = position.restated(pool.take(columns), model.coef[columns])
                yield search.pathway(start, coef[columns], model.shift(coef), promised, enough)
                # The quadratic model was wrong about these rules, or a constraint is in the way: find their optimum.
                yield from self._towards(position, self._optimum(model, coef), enough)
            if (free := leaving[membership[leaving] != KEPT]).size:
                membership[blamed := free[np.abs(position.coef[free]).argmax()]] = KEPT
            elif len(arriving):
                membership[:size], membership[blamed := arriving[np.abs(coef[arriving]).argmax()]] = IN, BANNED
            else:
                return
            self._misjudged.add(pool.rules.ids()[blamed])

    def _keeps_included(self, position: RulePosition, rules: PackedRules) -> bool:
        included = self._settings.included
        return not len(included) or bool(
            np.isin(np.intersect1d(included, position.candidates.rules.features), rules.features).all()
        )

    def _towards(self, position: RulePosition, end: RulePosition | None, enough: float) -> Iterator[Pathway]:
        if end is not None and self._keeps_included(position, end.candidates.rules):
            yield from filter(None, [self._search.towards(position, end, enough)])

    def with_rules(
        self, position: RulePosition, arrivals: Candidates, least_promise: float = -np.inf
    ) -> RulePosition | None:
        """The optimum with these rules too, for which their twins and, if need be, the least missed give way."""
        search, size = self._search, len(position.coef)
        model = PoolModel(
            position, Candidates.joined([position.candidates, arrivals]), search.dispersion, self._settings.cuts
        )
        membership = np.r_[np.where(model.twins[:size, size:].any(axis=1), BANNED, IN), [KEPT] * len(arrivals)].astype(
            np.int8
        )
        for feature in self._settings.included:  # each keeps its largest rule
            if (sizes := np.abs(position.coef) * (position.candidates.rules.features == feature).any(axis=1)).any():
                membership[sizes.argmax()] = KEPT
        coef, promised = model.best(membership, search.budget, search.least_move(position))
        if promised < least_promise or not coef[size:].any() or np.count_nonzero(coef) > search.budget:
            return None
        return self._optimum(model, coef)

    def _forced(self, position: RulePosition, start: RulePosition, arrivals: Candidates) -> Iterator[Pathway]:
        self._last = None
        yield from self._towards(position, self.with_rules(start, arrivals, 0.0), self._search.least_move(position))

    def _optimum(self, model: PoolModel, coef: Floats) -> RulePosition | None:
        """Of the proposed rules, sought from the proposal if that is a fair start and otherwise from here."""
        search, proposal, start = self._search, model.at(coef), model.coef * (coef != 0)
        enough = search.least_move(model.position)
        some_leave = (start != model.coef).any()
        deficit = search.objective(proposal) - search.objective(model.position)
        if search.allows(proposal) and (some_leave or deficit < 0):
            return search.refit(proposal, enough)
        intercept = model.position.intercept + (model.shift(start) if some_leave else 0.0)
        return search.refit(proposal.rows.place(start[coef != 0], intercept), enough)


def grow(search: RuleSearch, start: RulePosition, features: Array) -> RulePosition:
    """Add and improve rules on these features until no move is worth making."""
    if not len(features):
        return search.arrive(start)
    order = Stepwise(search, features)
    position = order.arrive(search.run(order, start))
    for feature in np.intersect1d(search.settings.included, features) if len(search.settings.included) else ():
        if feature not in position.candidates.rules.features and not search.progress.stop_reason():
            free = replace(search.settings, cuts=replace(search.settings.cuts, costs=0 * search.settings.cuts.costs))
            arrival = Shortlister(free, np.array([feature])).singles(position, search.dispersion, thorough=True)[:1]
            if len(arrival) and (forced := order.with_rules(position, arrival)):
                position = order.arrive(search.run(order, forced))
    return position
