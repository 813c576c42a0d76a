"""Columns with too many levels to name: what a score still misses in each level, and rows moved into bands."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.binned import Binned, Task
from icpath.binning.rows.dependence import group_places
from icpath.model.packing import PackedScore
from icpath.tables.columns import looked_up


class LevelSums(NamedTuple):
    """By level, for each observation's gradient g and curvature h. A row of two copies counts as two observations.

    `mean` is the weighted sum of the predictions.
    """

    weight: Floats
    mean: Floats
    gradient: Floats
    curvature: Floats
    squared_gradient: Floats
    gradient_times_curvature: Floats
    squared_curvature: Floats
    fourth_power_gradient: Floats


def level_sums(
    part: Binned, task: Task, score: PackedScore, place: int, count: int, first: LevelSums | None
) -> LevelSums:
    """For the first `count` codes of a feature. Given a `first` such result, two biases are taken out.

    The gradients are centred on 0. And weights that depend on the outcome, as after keeping a tenth of the non-events,
    would make a level of events alone look small and yet sure, so the part of h that g predicts is removed.
    """
    (target, weight), loss = part.response(task), task.loss
    derivatives, weights = part.derivatives(task, score)[0], 1.0 if weight is None else weight
    is_canonical = not loss.has_baseline and loss == loss.of_means
    if loss.has_baseline:  # a survival model's curvature is the events that it expects
        totals = derivatives[:, 1]
    elif is_canonical:  # a gradient is the weighted prediction less the target, so the kernel adds the two
        totals = target if weight is None else weight * target
    else:  # the curvature is that expected, since the one observed is too noisy for a thin level
        scores, derivatives = part.remembered_scores(score), derivatives.copy()
        means = loss.link.inverse(scores)
        derivatives[:, 1] = weights if loss.is_robust else loss.derivatives(means, weight, scores)[0][:, 1]
        totals = weights * means
    mean_gradient = leaning = 0.0
    if first is not None:
        mean_gradient = first.gradient.sum() / max(first.curvature.sum(), 1e-300)
        leaning = first.gradient_times_curvature.sum() - mean_gradient * first.squared_curvature.sum()
        leaning /= max(first.squared_gradient.sum(), 1e-300)
    codes, copies = part.level_codes[place], part.copies
    sums = np.empty((max(int(codes.max(initial=0)) + 1, count), len(LevelSums._fields)))
    if part.groups is not None:  # a group's rows within one level are one observation
        keys, cells = np.unique(group_places(part.groups) * len(sums) + codes, return_inverse=True)
        by_cell = np.empty((len(keys), len(LevelSums._fields)))
        _kernels.level_sums(cells, weight, None, totals, derivatives, mean_gradient, leaning, by_cell, is_canonical)
        codes, weight, totals, derivatives = keys % len(sums), by_cell[:, 0], by_cell[:, 1], by_cell[:, 2:4]
        copies, mean_gradient, leaning, is_canonical = None, 0.0, 0.0, False
    _kernels.level_sums(codes, weight, copies, totals, derivatives, mean_gradient, leaning, sums, is_canonical)
    return LevelSums(*sums[:count].T.copy())


def with_bands(part: Binned, _: int, place: int, slots: Array) -> Binned:
    """`slots` gives the new slot of each of a feature's codes."""
    bins = part.bins.copy()
    bins[place] = looked_up(slots, part.level_codes[place])
    return replace(part, bins=bins, _memory={})
