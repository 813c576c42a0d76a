"""The search for models that treat groups more alike: it limits the gap in their mean scores, and drops proxies."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.editing.edits.base import Edit
from icpath.editing.edits.gaps import MaxGap, present_gap
from icpath.model.additive import AdditiveModel
from icpath.review.alternatives.disparity import Disparity, gap_by_line
from icpath.review.alternatives.trials import Fold, Trial, Trials
from icpath.review.outcomes.base import Outcomes

MOST_MODELS, PROXIES, HALVINGS = 4, 3, 6
AIM = 0.8  # of the tolerance. A model that uses it all on the search rows exceeds it on others half the time.
SPACING = 0.2  # of the tolerance: how much less each model that is offered must cost than the one before
MILD = 0.75  # a share of the gap that is always tried, for when the held-out rows reject the bolder ones
NEAR = 0.04  # of the greatest gain
CHANCE = 0.05  # the level of the test for a disparity


@dataclass(frozen=True, eq=False)
class GapSearch:
    trials: Trials
    disparity: Disparity

    @cached_property
    def _search_codes(self) -> Array:
        return self.disparity.codes(self.trials.searched)

    def fairness(self, trial: Trial) -> float:
        """On the search rows."""
        return self.disparity.fairness(trial.outcomes, self._search_codes)

    def _farthest(self, model: AdditiveModel, fold: Fold) -> tuple[int, int]:
        """The places of the groups with the highest and the lowest mean score."""
        outcomes, codes = fold.scored_by(model), self.disparity.codes(fold)
        means = self.disparity.averages(outcomes.scores - outcomes.offset, outcomes.weight * outcomes.volume, codes)
        return int(np.nanargmax(means)), int(np.nanargmin(means))

    def _lines(self, model: AdditiveModel, fold: Fold, places: tuple[int, int]) -> pl.DataFrame:
        codes = self.disparity.codes(fold)
        return gap_by_line(model, fold, *(codes == place + 1 for place in places))

    @cached_property
    def compared(self) -> tuple[int, int]:
        """The places of the groups whose gap the result's tables show."""
        return self._farthest(self.trials.given, self.trials.whole)

    def lines_of(self, model: AdditiveModel) -> pl.DataFrame:
        """Their parts in that gap on all the rows, in points if the model has any."""
        lines = self._lines(model, self.trials.whole, self.compared)
        return lines.with_columns(pl.col("gap") / (model.points.unit if model.points else 1.0))

    def _proxies(self) -> list[str]:
        """The features that may be dropped and add most to the gap."""
        trials, model = self.trials, self.trials.reference.model
        lines = self._lines(model, trials.searched, self._farthest(model, trials.searched))
        gaps = lines.group_by("feature", maintain_order=True)
        ranked = gaps.agg(pl.sum("gap")).filter(pl.col("gap") > 0).sort("gap", descending=True, maintain_order=True)
        return [name for name in ranked["feature"] if name not in {*trials.fixed, trials.barred}][:PROXIES]

    def _limit(self, model: AdditiveModel, fold: Fold, share: float) -> MaxGap:
        """To a share of the gap that a model has on some rows, in three digits."""
        column, groups = self.disparity.column, self.disparity.groups
        gap = present_gap(fold.fitting.under(model), column, groups)
        most = float(f"{share * gap:.3g}")
        for former in model.limits.gaps:
            if former.column == column:  # the new limit takes its place, so it must ask for no less
                groups = tuple(dict.fromkeys(groups + former.groups))
                most = min(most, former.most)
        return MaxGap(column, most, groups=groups)

    def _narrow(self, start: Trial) -> None:
        """Seek by bisection the least share of its gap that a model can keep, within the tolerance."""
        trials, low, high = self.trials, 0.0, 1.0
        for _ in range(HALVINGS):
            share = (low + high) / 2
            limit = self._limit(start.model, trials.searched, share)
            trial = trials.attempt(start.model, [limit], start.without, share)
            if trial and trials.cost(trial) <= AIM * trials.tolerance:
                high = share
            else:
                low = share

    def run(self) -> None:
        """Drop the proxies, alone and together. Then narrow the gap of each model that has accuracy to spare."""
        trials = self.trials
        start: Trial | None = trials.reference
        denied = frozenset([self.disparity.column]).intersection(trials.given.names)
        if denied:
            start = trials.without(denied)
        proxies = self._proxies()
        sets = [*([name] for name in proxies), *(proxies[:count] for count in range(2, len(proxies) + 1))]
        starts = [start, *(trials.without(denied.union(names)) for names in sets)]
        for each in filter(None, starts):
            if each is start or trials.cost(each) <= AIM * trials.tolerance:
                self._narrow(each)
        if start and not any(each.gap_share == MILD and each.without == denied for each in trials.tried):
            trials.attempt(start.model, [self._limit(start.model, trials.searched, MILD)], denied, MILD)

    @cached_property
    def frontier(self) -> list[Trial]:
        """The trials that are fairer on the search rows than the reference, and than any more accurate trial."""
        found, best = [], self.fairness(self.trials.reference)
        for trial in sorted(self.trials.tried, key=lambda each: -each.accuracy):
            if (fairness := self.fairness(trial)) > best:
                found.append(trial)
                best = fairness
        return found

    def distinct_frontier(self, offered: Collection[Trial]) -> list[Trial]:
        """Without the trials that gain next to nothing on the one before, unless they are `offered`."""
        found, last = [], self.fairness(self.trials.reference)
        least_gain = NEAR * (max(map(self.fairness, self.frontier), default=last) - last)
        for trial in self.frontier:
            if trial in offered or self.fairness(trial) - last >= least_gain:
                found.append(trial)
                last = self.fairness(trial)
        return found

    @cached_property
    def p_value(self) -> float:
        """Of the given model's disparity, on all the rows."""
        whole = self.trials.whole
        return self.disparity.p_value(whole.outcomes, self.disparity.codes(whole))

    def _edits_for(self, trial: Trial) -> list[Edit]:
        """Those that repeat a trial on all the rows."""
        trials, model = self.trials, self.trials.given
        edits = trials.selection(trial.model.names) if trial.without else []
        if trial.gap_share == 1:
            return edits
        if edits:
            model = trials.whole.edited(model, edits)
        return [*edits, self._limit(model, trials.whole, trial.gap_share)]

    def _is_fairer(self, after: Outcomes, before: Outcomes, fold: Fold) -> bool:
        codes = self.disparity.codes(fold)
        return self.disparity.fairness(after, codes) > self.disparity.fairness(before, codes)

    def fairer(self) -> dict[Trial, Outcomes]:
        """The fairest trial within the tolerance and some that cost less, as `with_other_features` gives them.

        The given model's disparity must be more than chance, and each gain must show on every set of rows.
        """
        trials, found = self.trials, dict[Trial, Outcomes]()
        if self.p_value >= CHANCE:
            return found
        most_cost = AIM * trials.tolerance
        for trial in reversed(self.frontier):
            if len(found) == MOST_MODELS or trials.cost(trial) > most_cost or not trials.is_within(trial):
                continue
            if not self._is_fairer(trials.tested(trial), trials.tested(trials.reference), trials.held_out):
                continue
            final = trials.on_all_rows(partial(self._edits_for, trial))
            if final and self._is_fairer(final, trials.whole.outcomes, trials.whole):
                found[trial] = final
                most_cost = trials.cost(trial) - SPACING * trials.tolerance
        return found
