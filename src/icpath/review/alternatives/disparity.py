"""How differently a model treats some groups of rows, and which of its lines make the difference."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import chdtrc

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import group_sizes
from icpath.editing.edits.gaps import group_codes
from icpath.model.additive import AdditiveModel
from icpath.review.alternatives.trials import Fold
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import frame_of
from icpath.review.statistics.estimates import dense_ranks, ratio
from icpath.review.tables.decisions import accepted
from icpath.tables.columns import Level


@dataclass(frozen=True, eq=False)
class Treatment:
    """What a model does to a row: accepts it or not, or else gives it a prediction.

    Rows are accepted from the lowest score up: as far as a `cutoff`, or until they are the share `accept` of all.
    """

    accept: float | None
    cutoff: float | None

    @property
    def decides(self) -> bool:
        return (self.accept, self.cutoff) != (None, None)

    def by_row(self, outcomes: Outcomes) -> Callable[[Floats], Floats]:
        """As a function of the rows' weights, on which the cut-off for a share depends."""
        scores = outcomes.against_rest(outcomes.model.target.leading)[1]
        if self.accept is None:
            values = outcomes.shown() if self.cutoff is None else accepted(outcomes.model, scores, self.cutoff) * 1.0
            return lambda _: values
        ranks, share = dense_ranks(scores.round(9)), self.accept

        def chances(weight: Floats) -> Floats:
            """Rows that tie at the cut-off draw lots, so that every model accepts just as many."""
            masses = np.bincount(ranks, weight)
            room = share * masses.sum() - (masses.cumsum() - masses)
            return np.asarray((room / np.maximum(masses, 1e-300)).clip(0, 1)[ranks])

        return chances


@dataclass(frozen=True, eq=False)
class Disparity:
    """Between the `groups` of a column, for a model with `outcomes` of this kind."""

    column: str
    groups: tuple[Level, ...]
    treatment: Treatment
    outcomes: Outcomes

    @cached_property
    def is_ratio(self) -> bool:
        """Whether it is the least group's mean over the greatest's. Otherwise it is their difference."""
        return self.treatment.decides or (self.outcomes.has_ratio and self.outcomes.loss.predicts_outcomes)

    @property
    def is_per_unit(self) -> bool:
        """Whether a tariff's prices are compared apart from its exposure or offset."""
        model = self.outcomes.model
        return model.is_tariff and bool(model.offsets) and not self.treatment.decides

    @property
    def mean_name(self) -> str:
        if self.treatment.decides:
            return "acceptance"
        if not self.is_ratio:
            return "mean prediction" if self.outcomes.loss.predicts_outcomes else "mean score"
        return "mean risk" if self.outcomes.is_share else "mean price"

    @property
    def name(self) -> str:
        return f"{self.mean_name} {'ratio' if self.is_ratio else 'gap'}"

    def codes(self, fold: Fold) -> Array:
        """Each row's group, counted from 1. A row in none has 0."""
        return group_codes(fold.labelled.batch.table[self.column], self.groups) + 1

    def totals(self, values: Floats, codes: Array) -> Floats:
        """By group."""
        return np.bincount(codes, values, len(self.groups) + 1)[1:].astype(float)

    def averages(self, values: Floats, weight: Floats, codes: Array) -> Floats:
        """By group. NaN for one without rows."""
        return ratio(self.totals(weight * values, codes), self.totals(weight, codes))

    def _volume(self, outcomes: Outcomes) -> Floats | float:
        """A price is per unit of exposure, and a decision is for a whole row."""
        return 1.0 if self.treatment.decides else outcomes.volume

    def means(self, outcomes: Outcomes, codes: Array) -> Callable[[Floats], Floats]:
        """Each group's mean treatment, as a function of the rows' weights."""
        treatments, volume = self.treatment.by_row(outcomes), self._volume(outcomes)
        return lambda weight: self.averages(treatments(weight), weight * volume, codes)

    def size(self, means: Floats) -> float:
        least, greatest = float(np.fmin.reduce(means)), float(np.fmax.reduce(means))
        return least / (greatest or math.nan) if self.is_ratio else greatest - least

    def under(self, outcomes: Outcomes, codes: Array) -> Callable[[Floats], float]:
        """Its size, as a function of the rows' weights."""
        by_group = self.means(outcomes, codes)
        return lambda weight: self.size(by_group(weight))

    def fairness(self, outcomes: Outcomes, codes: Array) -> float:
        """Its size, with the sign that makes more of it better."""
        found = self.under(outcomes, codes)(outcomes.weight)
        return found if self.is_ratio else -found

    def p_value(self, outcomes: Outcomes, codes: Array) -> float:
        """That all groups are treated alike on average. One customer's rows count as one.

        The statistic is the sum of squares between the groups over the variance, which for acceptance is Pearson's.
        """
        is_grouped = codes > 0
        values = self.treatment.by_row(outcomes)(outcomes.weight)[is_grouped]
        own, codes = outcomes.take(is_grouped), dense_ranks(codes[is_grouped])
        own = replace(own, weight=own.weight * self._volume(own))
        counts = own.counts(codes, codes.max() + 1)
        if own.clusters is not None:
            counts = counts / group_sizes(own.weight, own.copies, own.clusters, codes)
        means = np.bincount(codes, own.weight * values) / np.bincount(codes, own.weight)
        between = counts @ (means - np.average(means, weights=counts)) ** 2
        variance = np.cov(values, aweights=own.weight, ddof=0)
        return float(chdtrc(len(means) - 1, between / variance)) if variance > 0 else 1.0


def gap_by_line(model: AdditiveModel, fold: Fold, first: Array, second: Array) -> pl.DataFrame:
    """How much each line adds to the mean score of the `first` rows, less that of the `second`.

    A line counts from its feature's mean, so its part is its distance from there times the difference in its shares.
    """
    (part,), rows = model.parts, model.rows_of(fold.labelled.batch.table, "ignore")
    weight = fold.outcomes.weight * fold.outcomes.volume
    firsts, seconds = (weight * among / (weight @ among) for among in (first, second))
    found = []
    for feature, slots, added in zip(model.features, rows.slots, part.by_feature(rows), strict=True):
        texts, parts = part.slot_texts(feature), (added - np.average(added, weights=weight)) * (firsts - seconds)
        sums = np.array([np.bincount(slots, each) for each in (firsts, seconds, parts)]).T
        found += [
            {"feature": feature.name, "line": texts[slot], "first": own[0], "second": own[1], "gap": own[2]}
            for slot, own in enumerate(sums.tolist())
            if own[0] or own[1]
        ]
    schema = {"feature": pl.String, "line": pl.String, "first": pl.Float64, "second": pl.Float64, "gap": pl.Float64}
    return frame_of(found, schema).group_by("feature", "line", maintain_order=True).sum()
