"""Candidate cuts from gradient-boosted stumps, as in the article."""

from dataclasses import replace

import numpy as np

from icpath.arrays import Array
from icpath.binning.binned import Task, slope_histograms
from icpath.binning.directions import CLOSED, FREE
from icpath.losses.base import LossSums
from icpath.model.packing import PackedRules, PackedScore
from icpath.selection.candidates.cuts import UNORDERED_BY_RATE, Cuts, Histograms, Shrinkage

_STUMPS, _LEARNING_RATE = 100, 0.1  # the article's, which are scikit-learn's defaults


def boosted_cuts(cuts: Cuts, task: Task) -> Cuts:
    """With every cut closed but those that some stump makes. `task` has a smooth loss."""
    marginals = cuts.marginals
    features, width = np.arange(len(marginals.features)), marginals.width
    # Levels stay in one order, since a cut must keep its meaning from stump to stump.
    cuts = replace(cuts, level_order=np.minimum(cuts.level_order, UNORDERED_BY_RATE))
    outside, steps = np.full_like(cuts.outside_signs, CLOSED), np.full_like(cuts.steps, CLOSED)
    free = replace(cuts, outside_signs=FREE * outside, steps=FREE * steps, costs=0 * cuts.costs)
    score = PackedScore.constant(marginals.base if marginals.has_offset else task.loss.score_of_mean(marginals.mean))
    for _ in range(_STUMPS):
        slopes = marginals.parts.total(slope_histograms, task, score, features, width, [None])[0]
        overall = slopes[0].sum(axis=0)
        ridge = overall[1] / marginals.total_weight  # one row's worth, which keeps a pure leaf finite
        found, sums = (
            Histograms(features, slopes, marginals.totals, marginals.totals),
            LossSums(np.inf, overall[0], overall[1], 0.0),
        )
        if not overall[1] > 0 or not (
            stump := free.scan(
                found,
                PackedScore.constant(0.0),
                sums,
                Shrinkage(np.full(len(features), ridge), np.zeros(len(features))),
                1.0,
                1,
            )[0].rules
        ):
            break
        ((condition,),) = stump.conditions()
        place, holds = condition.feature, condition.holds(width)
        inside = slopes[place, holds].sum(axis=0)
        leaf, other_leaf = (
            -_LEARNING_RATE * slope / (curvature + ridge) for slope, curvature in (inside, overall - inside)
        )
        rules, coef = PackedRules.joined([score.rules, stump]), np.append(score.coef, leaf - other_leaf)
        score = PackedScore(rules, coef, score.intercept + other_leaf)

        feature = marginals.features[place]
        made = _made_cuts(cuts, place, holds)
        steps[place, made] = cuts.steps[place, made]
        if not len(made) or feature.kind != "category":
            outside[place] = cuts.outside_signs[place]
    return replace(cuts, outside_signs=outside, steps=steps)


def _made_cuts(cuts: Cuts, place: int, holds: Array) -> list[int]:
    """The places in a feature's order at which a rule parts its bins. A thin level is on neither side."""
    feature = cuts.marginals.features[place]
    counted = np.arange(feature.n_main)
    if feature.kind == "category":
        weights = cuts.marginals.totals[place, cuts.order[place, : feature.missing_slot + 1], 0]
        counted = np.flatnonzero(weights >= cuts.least_support * (1 - 1e-9))
    sides = holds[cuts.order[place, counted]]
    return [cut for at in np.flatnonzero(sides[1:] != sides[:-1]) for cut in range(counted[at], counted[at + 1])]
