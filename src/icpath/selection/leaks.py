"""Columns that all but give the target away, judged from the sums of their bins. Fits, edits and audits share this."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Binned
from icpath.binning.marginals import Marginals
from icpath.binning.thresholds import quantile_ends
from icpath.errors import warn
from icpath.model.additive import AdditiveModel
from icpath.model.features import MOST_BINS, Feature
from icpath.selection.assembly import sums_by_bin
from icpath.tables.columns import Column, Numbers

FEWEST_OBSERVATIONS = 60  # among fewer, any column may look like anything
ADVICE = "It may be a leak: drop it unless it is known before the outcome."
_AUC, R_SQUARED, ZEROS = "AUC", "R-squared", "share of the zeros told"
_THRESHOLDS = {_AUC: 0.96, R_SQUARED: 0.98, ZEROS: 0.92}  # telling that share of the zeros is that AUC
_ROWS_A_BIN = 5
_BY_FEW_LINES = 0.6  # the R-squared that a model's few lines on a leak reach at least


class Strength(NamedTuple):
    """How well one column by itself predicts the target."""

    column: str
    measure: str
    value: float

    @property
    def threshold(self) -> float:
        return _THRESHOLDS[self.measure]

    @property
    def is_suspect(self) -> bool:
        return self.value > self.threshold


@dataclass(frozen=True)
class Yardstick:
    """What a column is measured against. Its `sums` are by bin: the weight, then each score's weighted target.

    Attributes
    ----------
    variation : float
        The first score's weighted sum of squares about its mean.
    zeros : float
        The weight of the rows whose target is 0.
    """

    model: AdditiveModel
    observations: float
    variation: float
    zeros: float

    def strength(self, column: str, sums: Floats) -> Strength:
        """By the measure that comes nearest to its threshold."""
        sums = sums[sums[:, 0] > 0]
        weights, first = sums[:, 0], sums[:, 1]
        explained = float((first - weights * first.sum() / weights.sum()) ** 2 @ (1 / weights)) / self.variation
        spare = 1 - len(weights) / self.observations
        adjusted = 1 - (1 - explained) / spare if spare > 0.1 else 0.0
        if adjusted < explained / 2:  # many bins fit anything, and most of what these explain is chance
            return Strength(column, R_SQUARED, max(adjusted, 0.0))
        if _has_events(self.model):
            return Strength(column, _AUC, min(_auc(weights, events) for events in sums.T[1:]))
        found = [Strength(column, R_SQUARED, adjusted)]
        if self.model.target.link.multiplies and self.zeros:  # as a cost tells whether there was a claim
            found.append(Strength(column, ZEROS, float(weights[first == 0].sum()) / self.zeros))
        return max(found, key=lambda each: each.value / each.threshold)


def _has_events(model: AdditiveModel) -> bool:
    """Whether each score speaks of something that a row has or has not."""
    return bool(model.target.timing or (model.classes and not model.target.is_ordered))


def _auc(weights: Floats, events: Floats) -> float:
    """Of the bins in the order of their event rates."""
    order = np.argsort(events / weights)
    events, others = events[order], (weights - events)[order]
    if min(others.sum(), events.sum()) <= 1e-9 * weights.sum():
        return 0.5
    return float(events @ (others.cumsum() - others / 2) / (events.sum() * others.sum()))


def warn_of(strengths: Iterable[Strength]) -> None:
    for each in strengths:
        if each.is_suspect:
            figure = f"{each.measure} {each.value:.3f}"
            warn(f"Column {each.column!r} alone predicts the target almost perfectly ({figure}). {ADVICE}")


def _spread(part: Binned, mean: float) -> Floats:
    """An amount's weighted sum of squares about its mean, and the weight of its zeros."""
    weight = np.ones(len(part.target)) if part.shown is None else part.shown
    amounts = part.target if part.weight is None else part.target * part.weight / weight  # not per unit of exposure
    return np.array([weight @ (amounts - mean) ** 2, weight @ (amounts == 0)])


def check_fit(model: AdditiveModel, all_marginals: Sequence[Marginals]) -> None:
    """If the model's lines lean on a leak, warn of each column that is one, since another would take its place."""
    first, training = all_marginals[0], model.training
    mean = training.tally.totals[0] / training.tally.weight
    if training.observations < FEWEST_OBSERVATIONS or not model.terms:
        return
    if _has_events(model):
        yardstick = Yardstick(model, training.observations, training.tally.weight * mean * (1 - mean), 0.0)
    else:
        yardstick = Yardstick(model, training.observations, *first.parts.total(_spread, mean))
    places = {feature.name: place for place, feature in enumerate(first.features)}

    def by_bins(name: str) -> Strength:
        feature, sums = first.features[places[name]], np.delete(sums_by_bin(all_marginals, places[name]), 1, axis=1)
        if feature.is_numeric:  # on few rows, the search's bins are too fine to measure by
            step = math.ceil(_ROWS_A_BIN * feature.n_main / training.observations)
            sums = np.add.reduceat(sums, np.r_[0 : feature.n_main : step, feature.n_main : len(sums)])
        return yardstick.strength(name, sums)

    def is_leant_on(feature: Feature) -> bool:
        """Repeated rows make fine bins fit anything, so the model's few lines must bear it out."""
        lines = yardstick.strength(feature.name, np.array([(each.weight, *each.totals) for each in feature.tallies]))
        is_strong = lines.measure == R_SQUARED and lines.value > _BY_FEW_LINES
        return lines.is_suspect or (is_strong and by_bins(feature.name).is_suspect)

    if yardstick.variation > 0 and any(map(is_leant_on, model.features)):
        warn_of(map(by_bins, places))


def row_strengths(
    model: AdditiveModel, columns: Iterable[Column], targets: Floats, weight: Floats, observations: float
) -> Iterator[Strength]:
    """`targets` are by score and row."""
    centred = targets[0] - np.average(targets[0], weights=weight)
    yardstick = Yardstick(model, observations, float(weight @ centred**2), float(weight @ (targets[0] == 0)))
    for column in columns if yardstick.variation else ():
        bins = _bins(column, min(round(2 * observations**0.5), MOST_BINS))
        sums = [np.bincount(bins, each) for each in (weight, *(weight * targets))]
        yield yardstick.strength(column.name, np.column_stack(sums))


def _bins(column: Column, count: int) -> Array:
    """Each level, or so many ranges of a number. Missing values have the first."""
    if not isinstance(column, Numbers):
        return np.asarray(column.codes + 1, dtype=np.intp)
    distinct, counts = np.unique(column.values[~column.missing()], return_counts=True)
    ends = distinct[quantile_ends(counts.astype(float), count)] if len(distinct) else distinct
    return np.where(column.missing(), 0, 1 + ends.searchsorted(column.values))
