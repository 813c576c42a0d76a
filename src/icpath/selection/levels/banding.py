"""Columns of very many levels, turned into a few bands before the search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Task, loss_sums
from icpath.binning.rows.partitions import Partitions
from icpath.losses.base import BaselineLoss, Loss
from icpath.model.features import Feature
from icpath.model.packing import PackedScore
from icpath.selection import defaults, sizes
from icpath.selection.binned_table import BinnedTable
from icpath.selection.levels import credibility
from icpath.selection.levels.clustering import clustered
from icpath.selection.levels.level_sums import LevelSums, level_sums, with_bands
from icpath.selection.search.scores import FittedScore, fit_scores
from icpath.solver.progress import Progress

_FREE_PILOTS = 8  # each further one waits for twice the levels, or time would grow with the square of the columns
_MOST_RIDGE = 1000.0  # times a band's curvature, which holds it near 0
_LEAST_SHARE = 1e-3  # of a level's prediction, or of its complement, that an effect may leave


def banded(table: BinnedTable, progress: Progress, rng: np.random.Generator) -> BinnedTable:
    """With the levels of its wide features in bands, by what a pilot model of the other features misses in them.

    Features with fewer levels go first, so that a postcode is left what its district does not explain.
    """
    request, is_stale = table.request, True
    piloted: list[int] = []  # the levels of the feature that each pilot was for
    budget = request.max_rules if isinstance(request.max_rules, int) else sizes.MOST_AUTO_RULES
    for place in sorted(table.wide, key=lambda at: len(table.features[at].rare)):
        count = len(table.features[place].rare)
        if is_stale and (len(piloted) < _FREE_PILOTS or count >= 2 * piloted[-1]):
            is_stale = False
            piloted.append(count)
            pilots = fit_scores(table, max(budget, 1), progress.for_trial(request.solver.max_iter), rng, is_pilot=True)
        features = table.features.copy()
        by_score = [_Levels(table.parts, each, place, count) for each in pilots]
        p_value = min(1.0, len(by_score) * min(each.p_value() for each in by_score))
        # Bands finer than the budget can pay for would be wasted. They may win half of it from the other features.
        room = max(budget // 2, budget - max(len(each.final.coef) for each in pilots), 1)
        features[place], slots = _in_bands(features[place], by_score, min(room, sizes.MOST_LEVEL_BANDS))
        parts = table.parts.mapped(with_bands, place, slots)
        table = replace(table, parts=parts, features=features, level_p_values={**table.level_p_values, place: p_value})
        if p_value < defaults.SIGNIFICANCE or any(place in each.final.rules.features for each in pilots):
            is_stale = True
    return table


def balanced(fitted: FittedScore) -> PackedScore:
    """The final score, with predictions that add up to the targets if a log link has a loading or bands of many levels.

    Credibility shrinks means, not logarithms, so under the gamma loss the best intercept would price a tenth too low.
    """
    table, task, score = fitted.settings.table, fitted.settings.marginals.task, fitted.final
    has_bands = any(table.features[place].band_ridges for place in score.rules.features.flat)
    is_loaded = table.request.cap is not None and table.request.cap.passed > 0
    if not (task.loss.link.multiplies and (has_bands or is_loaded)):
        return score
    sums = table.parts.total(loss_sums, task.under(task.loss.of_means), score)
    return score._replace(intercept=score.intercept + math.log1p(-sums.gradient / sums.curvature))


def _in_bands(feature: Feature, by_score: Sequence["_Levels"], most: int) -> tuple[Feature, Array]:
    """A feature with its pooled levels in up to `most` bands, and the new slot of each of its codes.

    The levels whose effect is near the collective's stay in the pool, which also takes those that training never met.
    """
    effects, sharpness = np.array([each.on_score() for each in by_score]).transpose(1, 2, 0)
    band_of = clustered(effects, sharpness, by_score[0].sums.weight, by_score[0].least_weight, most)
    count, ridges = int(band_of.max()), tuple(tuple(each.ridges(band_of).tolist()) for each in by_score)
    members = [tuple(feature.rare[at] for at in np.flatnonzero(band_of == band)) for band in range(count + 1)]
    slots = np.r_[(band_of - 1) % (count + 1), count + 1 + np.arange(len(feature.special) + 1)].astype(np.uint8)
    return replace(feature, groups=tuple(members[1:]), rare=members[0], band_ridges=ridges), slots


@dataclass(frozen=True, eq=False)
class _Levels:
    """What one score's pilot misses in the `count` levels of the feature at `place`."""

    parts: Partitions
    pilot: FittedScore
    place: int
    count: int

    @property
    def least_weight(self) -> float:
        return self.pilot.settings.cuts.least_support * (1 - 1e-9)

    @cached_property
    def task(self) -> Task:
        """Robust losses clip gradients, so level effects are estimated under the mean loss."""
        task = self.pilot.chosen.rows.task
        return task.under(task.loss.of_means) if task.loss.is_robust or task.loss.classifies else task

    def _sums(self, task: Task) -> LevelSums:
        first = self.parts.total(level_sums, task, self.pilot.final, self.place, self.count, None)
        second: LevelSums = self.parts.total(level_sums, task, self.pilot.final, self.place, self.count, first)
        return second

    @cached_property
    def sums(self) -> LevelSums:
        return self._sums(self.task)

    def p_value(self) -> float:
        own = self.pilot.chosen.rows.task
        return credibility.p_value(self._sums(own) if own.loss.is_robust else self.sums, self.least_weight)

    @cached_property
    def effects(self) -> credibility.Effects:
        return credibility.effects(self.sums, self.least_weight)

    def _moved(self, weight: Floats, total: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
        """Newton steps are straight in the mean. For groups with these weighted totals of predictions, this gives
        their change of score beyond the collective's, and the factors on their curvature and on a gradient.
        """
        loss = self.task.loss.for_groups if isinstance(self.task.loss, BaselineLoss) else self.task.loss
        link = loss.link
        means = np.divide(total, weight, out=np.full(len(weight), total.sum() / weight.sum()), where=weight > 0)
        rates = _curvatures(loss.of_means, link.of_each(means))  # of the mean, for each unit of score
        low = _LEAST_SHARE * means if loss.variance_follows_mean else -np.inf
        high = 1 - _LEAST_SHARE * (1 - means) if link.gives_probabilities else np.inf
        scores, usual = (
            link.of_each((means + rates * each).clip(low, high)) for each in (steps, self.effects.collective)
        )
        factors = _curvatures(loss, scores) / _curvatures(loss, link.of_each(means))
        return scores - usual, factors, factors * rates / _curvatures(loss.of_means, scores)

    def on_score(self) -> tuple[Floats, Floats]:
        """Each level's credible effect on the score, and how sharply the log-likelihood depends on that."""
        changes, factors, _ = self._moved(self.sums.weight, self.sums.mean, self.effects.credible)
        return changes, self.sums.curvature * factors / self.effects.dispersion

    def ridges(self, band_of: Array) -> Floats:
        """For each band but the neutral one, the ridge under which its best value is its levels' credible effect."""
        sums, effects = self.sums, self.effects
        curvatures = sums.curvature
        by_level = sums.weight, sums.mean, curvatures, curvatures * effects.own, curvatures * effects.credible
        weight, total, curvature, own, credible = (np.bincount(band_of, each).astype(float) for each in by_level)
        changes, _, factors = self._moved(weight, total, credible / np.maximum(curvature, 1e-100))
        found = np.divide((own - credible) * factors, changes, out=np.full(len(weight), np.inf), where=changes != 0)
        ridges: Floats = found.clip(0, _MOST_RIDGE * curvature)[1:]
        if (own_task := self.pilot.chosen.rows.task) != self.task:
            ridges *= self.parts.total(loss_sums, own_task, self.pilot.final).curvature / curvature.sum()
        return ridges


def _curvatures(loss: Loss, scores: Floats) -> Floats:
    """Those expected of one row."""
    return np.maximum(loss.derivatives(loss.link.inverse(scores), None, scores)[0][:, 1], 1e-300)
