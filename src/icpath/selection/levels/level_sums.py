"""Columns with too many levels to name: what a score still misses in each level, and rows moved into bands."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Binned, Task
from icpath.binning.rows.dependence import group_places
from icpath.model.packing import PackedScore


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
    scores, weight = part.scores(score, part.offset), np.ones(len(target)) if weight is None else weight
    gradients, curvatures = loss.derivatives(target, weight, scores)[0].T
    if loss.has_baseline:  # a survival model's curvature is the events that it expects
        means = np.divide(curvatures, weight, out=np.zeros(len(weight)), where=weight > 0)
    else:  # the curvature is that expected, since the one observed is too noisy for a thin level
        means = loss.link.inverse(scores)
        curvatures = weight if loss.is_robust else loss.derivatives(means, weight, scores)[0][:, 1]
    if first is not None:
        mean_gradient = first.gradient.sum() / max(first.curvature.sum(), 1e-300)
        gradients = gradients - curvatures * mean_gradient
        leaning = first.gradient_times_curvature.sum() - mean_gradient * first.squared_curvature.sum()
        curvatures = np.maximum(curvatures - gradients * (leaning / max(first.squared_gradient.sum(), 1e-300)), 0)
    codes, copies = part.level_codes[place], 1.0 if part.copies is None else part.copies
    firsts = [np.bincount(codes, each, count)[:count] for each in (weight, weight * means, gradients, curvatures)]
    if part.groups is not None:  # a group's rows within one level are one observation
        keys = group_places(part.groups) * (int(codes.max(initial=0)) + 1) + codes
        _, rows, cells = np.unique(keys, return_index=True, return_inverse=True)
        codes, gradients, curvatures, copies = (
            codes[rows],
            np.bincount(cells, gradients),
            np.bincount(cells, curvatures),
            1.0,
        )
    squares = gradients**2 / copies
    by_observation = squares, gradients * curvatures / copies, curvatures**2 / copies, squares**2 / copies
    seconds = [np.bincount(codes, each, count)[:count] for each in by_observation]
    return LevelSums(*(each.astype(float) for each in (*firsts, *seconds)))


def with_bands(part: Binned, _: int, place: int, slots: Array) -> Binned:
    """`slots` gives the new slot of each of a feature's codes."""
    bins = part.bins.copy()
    bins[place] = slots[part.level_codes[place]]
    return replace(part, bins=bins, _memory={})
