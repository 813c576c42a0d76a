"""What each feature by itself says of one score's target, before any term is chosen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import (
    Task,
    excess_moments,
    gradient_histograms,
    loss_sums,
    weight_histograms,
    weight_moments,
)
from icpath.binning.candidates import NO_CANDIDATES
from icpath.binning.rows.partitions import Partitions
from icpath.binning.rule_rows import RuleRows
from icpath.model.features import Feature
from icpath.model.packing import PackedRules, PackedScore
from icpath.model.records import Offset
from icpath.solver.descent import Problem
from icpath.solver.fences import Fences
from icpath.solver.region.joined import Region
from icpath.solver.runs import with_best_intercept


@dataclass(frozen=True, eq=False)
class Marginals:
    """Arrays are by feature, and then by bin.

    Attributes
    ----------
    mean : float
        Of the target.
    base : float
        The same or, with an offset, the intercept at which expected targets add up to real ones.
    targets : ndarray
        Weight, and weighted target.
    totals : ndarray
        Weight, and weighted excess of the target over what `base` expects.
    exposures : ndarray
    """

    parts: Partitions
    task: Task
    features: Sequence[Feature]
    total_weight: float
    mean: float
    base: float
    has_offset: bool
    has_exposure: bool
    targets: Floats
    totals: Floats
    exposures: Floats

    @property
    def width(self) -> int:
        return int(self.totals.shape[1])

    @cached_property
    def slot_counts(self) -> Array:
        """By feature: its slots before the special ones, and before that of missing values."""
        return np.array([(each.n_main, each.missing_slot) for each in self.features])

    @cached_property
    def has_order(self) -> Array:
        return np.array([each.kind != "category" for each in self.features])

    @cached_property
    def least_excess(self) -> float:
        """An excess smaller than this is rounding, and gives a rule no sign."""
        return 1e-12 * float(np.abs(self.targets[0, :, 1]).sum() + np.abs(self.totals[0, :, 1]).sum())

    @cached_property
    def shown(self) -> Floats:
        """`targets` as a table shows them: with rows and not their exposure, and with outliers as they are."""
        if not self.has_exposure and self.task.fences == Fences():
            return self.targets
        return self._histograms("shown")

    @property
    def scales(self) -> bool:
        """Whether rates are per something other than weight: time at risk, or the exponential of an offset."""
        return self.task.loss.is_for_times or (self.has_offset and self.task.loss.link.multiplies)

    @cached_property
    def shown_exposures(self) -> Floats:
        """What a table's rates are per."""
        if not self.task.loss.is_for_times:
            return self.exposures
        return self._histograms("exposure")[..., 1]

    def _histograms(self, kind: str) -> Floats:
        """The sums of `Binned.weighted`, by feature and bin."""
        everything = np.arange(len(self.features))
        found: Floats = self.parts.total(weight_histograms, self.task, kind, self.base, everything, self.width)
        return found

    def covariances(self, rules: PackedRules) -> tuple[Floats, Floats, Floats]:
        """Each term's weighted sum of squares about its mean, and of products with the target's excess.

        The third is the sum of squares of a rule with the same mean.
        """
        if rules.is_ramp.any():
            weight, excess, squares = self.parts.total(excess_moments, self.task, self.base, rules)
        elif rules.is_pair.any():
            weight, excess = self.parts.total(weight_moments, self.task, "excess", self.base, rules).T
            squares = weight
        else:
            by_slot = self.totals[rules.features[:, 0]]
            weight, excess = np.einsum("rs,rsk->kr", rules.first_slots[:, : self.width], by_slot)
            squares = weight
        left = weight * (1 - weight / self.total_weight)
        return left - (weight - squares), excess, left

    @property
    def null_intercept(self) -> float:
        return self.base if self.has_offset else self.task.loss.score_of_mean(self.mean)


class GradientHistograms:
    """The loss's gradient and curvature by feature and bin. Those of the last score are kept, so none is summed twice.

    `task` may have another loss than the marginals' own.
    """

    def __init__(self, marginals: Marginals, task: Task) -> None:
        self._marginals, self.task = marginals, task
        self._key: object = None
        self._sums, self._is_summed = np.zeros(marginals.totals.shape), np.zeros(len(marginals.features), dtype=bool)

    def at(self, score: PackedScore, features: Array) -> Floats:
        """For the features at these rising places. The result holds until the next call."""
        if (key := score.key) != self._key:
            self._key, self._is_summed[:] = key, False
        fresh = features[~self._is_summed[features]]
        self._is_summed[fresh] = True
        if len(fresh) == len(self._sums):
            self._sums = self._summed(score, fresh)
        elif len(fresh):
            self._sums[fresh] = self._summed(score, fresh)
        return self._sums if len(features) == len(self._sums) else self._sums.take(features, 0)

    def from_rows(self, score: PackedScore, features: Array) -> Floats:
        marginals = self._marginals
        return np.asarray(marginals.parts.total(gradient_histograms, self.task, score, features, marginals.width))

    def _summed(self, score: PackedScore, features: Array) -> Floats:
        marginals, loss = self._marginals, self.task.loss
        if len(score.coef) or loss != loss.of_means or loss.has_baseline or marginals.has_offset:
            return self.from_rows(score, features)
        # At a constant both are linear in the target, so a bin counts as one row with its mean, and no pass is needed.
        weights, totals = marginals.targets[features].reshape(-1, 2).T.copy()
        means = np.divide(totals, weights, out=np.full(len(totals), marginals.mean), where=weights > 0)
        return loss.derivatives(means, weights, np.full(len(means), score.intercept))[0].reshape(len(features), -1, 2)


def find_marginals(parts: Partitions, task: Task, features: Sequence[Feature], offsets: Sequence[Offset]) -> Marginals:
    has_offset, has_exposure = (any(each.is_exposure == kind for each in offsets) for kind in (False, True))
    everything, width = np.arange(len(features)), max(1, *(feature.missing_slot for feature in features)) + 1

    def histograms(kind: str, base: float = 0.0) -> Floats:
        return np.asarray(parts.total(weight_histograms, task, kind, base, everything, width))

    targets = histograms("target")
    total_weight, total = targets[0].sum(axis=0).tolist()
    mean = base = total / total_weight
    if task.loss.classifies and not task.loss.has_baseline:  # a fold may lack a class
        mean = base = min(max(mean, 1e-9), 1 - 1e-9)
    exposures = targets[..., 0]
    if task.loss.has_baseline:
        base, totals = 0.0, histograms("excess")
        if task.loss.is_for_times:  # the events that are expected, as the log-rank test has them
            exposures = np.maximum(targets[..., 1] - totals[..., 1], 0)
    elif has_offset:
        base = _intercept_beside_offset(parts, task, total_weight)
        totals = histograms("excess", base)
        if task.loss.link.multiplies:
            exposures = histograms("exposure")[..., 1]
    else:
        totals = targets.copy()
        totals[..., 1] -= mean * exposures
    return Marginals(
        parts, task, features, total_weight, mean, base, has_offset, has_exposure, targets, totals, exposures
    )


def _intercept_beside_offset(parts: Partitions, task: Task, total_weight: float) -> float:
    task = task.under(task.loss.of_means)
    sums = parts.total(loss_sums, task, PackedScore.constant(0.0))
    step = float(-sums.gradient / sums.curvature)
    if task.loss.has_constant_curvature:
        return step
    return best_intercept(
        parts, task, total_weight, math.log(max(1 + step, 1e-8)) if task.loss.link.multiplies else 0.0
    )


def best_intercept(parts: Partitions, task: Task, total_weight: float, guess: float) -> float:
    start = RuleRows(parts, task, NO_CANDIDATES, total_weight).place(np.zeros(0), guess)
    return with_best_intercept(Problem(start.rows, Region(0), 1e-20 * start.loss), start).intercept
