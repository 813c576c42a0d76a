"""From rules on fine bins to a `AdditiveModel` that keeps only the cuts in use."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.binned import deviation_sums, score_bands, value_sums, weight_moments
from icpath.binning.marginals import Marginals
from icpath.binning.rows.partitions import Partitions
from icpath.binning.thresholds import equal_weight_ends
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import Condition
from icpath.model.lines.directions import BENDS
from icpath.model.neutral import SlotKey, Steps, exact_grid, open_slots, training_mean, with_neutral
from icpath.model.packing import PackedRules, PackedScore, SlotSet
from icpath.model.ramps import Ramp, Span
from icpath.model.scores import Score
from icpath.model.summaries import Bands, TermSummary
from icpath.model.terms import Neutral, Rule, Term, rule_mask
from icpath.selection.binned_table import BinnedTable
from icpath.selection.coarsening import BinnedFeature, bands_ending, tallies, with_unseen
from icpath.selection.thin_evidence import (
    Columns,
    ScoredRows,
    binned_slot,
    settled,
    settlement,
    thin_below,
    with_shifts,
)
from icpath.tables.columns import Level

SCORE_BANDS = 10  # in which the training rows' scores are remembered
_FINE_BANDS = 256


def sums_by_bin(all_marginals: Sequence[Marginals], place: int) -> Floats:
    first, count = all_marginals[0], all_marginals[0].features[place].missing_slot + 1
    totals = (each.shown[place, :count, 1] for each in all_marginals)
    return np.array([first.shown[place, :count, 0], first.shown_exposures[place, :count], *totals]).T


def sums_by_rule(all_marginals: Sequence[Marginals], rules: PackedRules) -> Floats:
    first = all_marginals[0]
    by_score = [first.parts.total(weight_moments, each.task, "shown", 0.0, rules) for each in all_marginals]
    if first.scales:
        exposure = first.parts.total(weight_moments, first.task, "exposure", 0.0, rules)[:, 1]
    else:
        exposure = first.parts.total(weight_moments, first.task, "target", 0.0, rules)[:, 0]
    return np.array([by_score[0][:, 0], exposure, *(sums[:, 1] for sums in by_score)]).T


@dataclass(frozen=True)
class Assembler:
    """Holds small summaries only, so that the smaller models of a fit can be built when asked for.

    `features` are by their places in the parts, and `ranks` give each one's place among the user's columns.
    """

    empty: AdditiveModel
    features: Mapping[int, BinnedFeature]
    ranks: Mapping[int, int]
    pair_summaries: Mapping[bytes, TermSummary]
    steps: Steps = field(default_factory=dict)

    @classmethod
    def for_rules(
        cls,
        empty: AdditiveModel,
        table: BinnedTable,
        all_marginals: Sequence[Marginals],
        models: Sequence[Sequence[PackedScore]],
    ) -> "Assembler":
        """For the `models` of every size, each as its scores."""
        rules, request = PackedRules.joined([score.rules for scores in models for score in scores]), table.request
        features = {}
        sloped = {each.feature for own in rules[rules.is_ramp].conditions() for each in own if each.is_ramp}
        for place in sorted(set(rules.features.ravel().tolist())):
            feature, sums = table.features[place], sums_by_bin(all_marginals, place)
            means = None
            if place in sloped:
                means = np.nan_to_num(table.parts.total(value_sums, place)[: len(sums)] / sums[:, 0].clip(1e-300))
            ends = table.ranges.least[place].copy(), table.ranges.greatest[place].copy()
            is_exact = request.cuts_are_exact and feature.name in request.cuts
            features[place] = BinnedFeature(with_unseen(feature, sums[:, 0]), sums, *ends, is_exact, means)
        ranks = {place: request.names.index(each.feature.name) for place, each in features.items()}
        return cls(empty, features, ranks, _pair_summaries(all_marginals, rules, empty.training.tally.weight))

    def final_model(
        self, scores: Sequence[PackedScore], all_marginals: Sequence[Marginals]
    ) -> tuple[AdditiveModel, list[PackedScore], "Assembler"]:
        """The model; its scores on the rows, neutral lines and all; and the assembler of its smaller models."""
        model = self._of_terms(scores)

        def rows_of(part: Score) -> ScoredRows:
            marginals = all_marginals[part.index]
            return ScoredRows(
                marginals.parts, marginals.task, scores[part.index], marginals.total_weight, self._columns
            )

        found = settlement(model, rows_of)
        scores = [found.scores.get(index, score) for index, score in enumerate(scores)]
        steps = {key._replace(slot=self._from_end(model, key)): step for key, step in found.steps.items()}
        return settled(model, found), scores, replace(self, steps=steps)

    @staticmethod
    def _from_end(model: AdditiveModel, key: SlotKey) -> int:
        """A slot counted back from that of missing values, which is the same whatever cuts a model keeps."""
        return model.feature(key.feature).missing_slot - key.slot

    def model(self, scores: Sequence[PackedScore]) -> AdditiveModel:
        """A smaller model. The rows are gone, so its neutral lines take the steps of the final model's."""
        model, steps = self._of_terms(scores), dict[SlotKey, float]()
        for part, (name, feature) in itertools.product(model.parts, model.by_name.items()):
            for slot in open_slots(model, part, feature) if part.bounded_on(name) else ():
                key = SlotKey(part.index, name, slot)
                step = self.steps.get(key._replace(slot=self._from_end(model, key)))
                if feature.tallies[slot].weight and (step is not None or feature.is_thin(slot)):
                    steps[key] = step or 0.0
        model = with_neutral(model, steps)
        added = (
            sum(term.coef * training_mean(part, term) for term in part.terms if isinstance(term, Neutral))
            for part in model.parts
        )
        return with_shifts(model, [-each for each in added])  # so that the mean score stays

    def on_rows(self, score: PackedScore) -> PackedScore:
        """A smaller model's only score as the parts take it, neutral lines and all."""
        if not self.steps:
            return score
        model, sets, coef = self.model([score]), [], []
        for term in (term for term in model.terms if isinstance(term, Neutral)):
            feature = model.feature(term.features[0])
            slot = rule_mask(feature, term).bit_length() - 1
            if feature.tallies[slot].weight:  # then the term is on that slot alone
                sets.append([binned_slot(self._columns, feature, slot)])
                coef.append(term.coef)
        rules = PackedRules.joined([score.rules, PackedRules.of(sets)])
        return PackedScore(rules, np.append(score.coef, coef), score.intercept)

    @property
    def _columns(self) -> Columns:
        return {each.feature.name: (place, each.feature) for place, each in self.features.items()}

    def _of_terms(self, scores: Sequence[PackedScore]) -> AdditiveModel:
        decoded = [score.rules.conditions() for score in scores]
        factors = [each for own in decoded for term in own for each in term]
        # By feature, the number that stands for each of its cuts in use. A knot is itself.
        thresholds: dict[int, dict[float, float]] = {each.feature: {} for each in factors}
        for place, _, start, end in (each for each in factors if each.is_ramp):
            feature = self.features[place].feature
            # A convex or concave shape holds between the outer cuts.
            outer = (feature.cuts[0], feature.cuts[-1]) if feature.direction in BENDS else ()
            thresholds[place] |= {knot: knot for knot in (start, end, *outer)}
        sloped = {place for place, known in thresholds.items() if known}

        terms, intercepts = list[Term](), []
        for label, score, own in zip(self.empty.target.labels, scores, decoded, strict=True):
            coef, intercept = exactly_summable(score.coef, score.intercept)
            intercepts.append(intercept)
            found = [
                self._term(each, value, label, self.pair_summaries.get(key), thresholds)
                for key, each, value in zip(score.rules.ids(), own, coef.tolist(), strict=True)
            ]
            terms += [term for _, term in sorted(found, key=lambda each: each[0])]
        features, least = [], thin_below(self.empty, self.empty.training.rows, self.empty.training.tally.weight)
        for place, known in sorted(thresholds.items(), key=lambda each: self.ranks[each[0]]):
            coarse = self.features[place].coarse(known, least)
            features.append(self.features[place].with_median(coarse) if place in sloped else coarse)
        return replace(self.empty, terms=tuple(terms), intercepts=tuple(intercepts), features=tuple(features))

    def _term(
        self,
        factors: list[SlotSet],
        coef: float,
        label: Level | None,
        summary: TermSummary | None,
        thresholds: dict[int, dict[float, float]],
    ) -> tuple[Any, Term]:
        """A term, and its key in the model's order. The thresholds that it uses are noted."""
        if len(factors) == 2 and factors[0].feature == factors[1].feature and factors[0].bits & 1:
            factors = factors[::-1]  # the lower end of an interval comes first
        conditions, spans, order = list[Condition](), list[Span](), []
        for each in sorted(factors, key=lambda each: self.ranks[each.feature]):
            binned, known = self.features[each.feature], thresholds[each.feature]
            feature, bits = binned.feature, each.bits & ~binned.empty_slots  # the search may have taken them along
            if each.is_ramp:
                missing = bool(bits >> feature.missing_slot & 1)
                spans.append(Span(feature.name, each.start, each.end, missing, feature.kind == "date"))
                order.append((self.ranks[each.feature], False, each.start, each.bits, each.end))
                continue
            found = feature.condition(bits)
            if found.threshold is not None:
                if (cut := found.threshold) not in known:
                    known[cut] = binned.threshold(cut)
                found = found if known[cut] == cut else replace(found, threshold=known[cut])
            conditions.append(found)
            order.append((self.ranks[each.feature], found.threshold is None, found.threshold or 0, each.bits, 0.0))
        key = len(order), order
        if not spans:
            return key, Rule(tuple(conditions), coef, label, summary)
        return key, Ramp(tuple(spans), tuple(conditions), coef, label, summary or binned.summary(spans[0]))


def _pair_summaries(all_marginals: Sequence[Marginals], rules: PackedRules, weight: float) -> dict[bytes, TermSummary]:
    pairs = rules[np.not_equal(*rules.features.T)]
    if not len(pairs):
        return {}
    pairs = pairs[np.array(list({key: at for at, key in enumerate(pairs.ids())}.values()))]
    reached = tallies(sums_by_rule(all_marginals, pairs.reaches()))
    found = {key: TermSummary.of_rule(each, weight) for key, each in zip(pairs.ids(), reached, strict=True)}
    if len(ramps := pairs[pairs.is_ramp]):
        parts, task = all_marginals[0].parts, all_marginals[0].task
        means = parts.total(weight_moments, task, "shown", 0.0, ramps)[:, 0] / weight
        spreads = parts.total(deviation_sums, ramps, means) / weight
        for key, mean, spread in zip(ramps.ids(), means.tolist(), spreads.tolist(), strict=True):
            found[key] = TermSummary(found[key].tally, mean, spread)
    return found


def exactly_summable(coef: Floats, intercept: float) -> tuple[Floats, float]:
    """Round to a common binary grid, about 1e-12 of the whole, on which every sum is exact.

    Scores then come out the same to the last bit in whatever order a table, a query or an
    explanation adds them. Coefficients round towards zero, which keeps signs and limits on norms.
    """
    spread = float(np.abs(coef).sum())
    grid = exact_grid(spread, intercept) if spread else 0.0
    return (np.trunc(coef / grid) * grid, round(intercept / grid) * grid) if grid else (coef, float(intercept))


def score_distribution(parts: Partitions, score: PackedScore) -> Bands:
    """Cuts that divide the training scores into about ten bands, and each band's share."""
    spread = float(np.abs(score.coef).sum())
    if not spread:
        return Bands((), (1.0,))
    # The irrational margin keeps a cut from falling on a score that whole points can reach.
    width = spread / (_FINE_BANDS - 2)
    low = score.intercept + float(score.coef[score.coef < 0].sum()) - width / math.sqrt(2)
    weights = parts.total(score_bands, score, low, width, _FINE_BANDS)
    ends = (weights.cumsum() / weights.sum()).searchsorted(np.arange(1, SCORE_BANDS) / SCORE_BANDS - 1e-9)
    return bands_ending(weights, low + width * np.arange(1, _FINE_BANDS + 1), np.unique(ends))


def bands_of(values: Floats, weight: Floats | None, count: int) -> Bands:
    """Of about equal weight, with each cut halfway between two values so that rounding moves no row across it."""
    distinct, places = np.unique(values, return_inverse=True)
    weights = np.bincount(places, weight).astype(float)
    return bands_ending(weights, distinct[:-1] / 2 + distinct[1:] / 2, equal_weight_ends(weights, count))
