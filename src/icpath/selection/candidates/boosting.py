"""Candidate cuts from gradient-boosted stumps, as in the article."""

from dataclasses import replace

import numpy as np

from icpath.arrays import Array
from icpath.binning.binned import Task
from icpath.binning.directions import CLOSED, FREE
from icpath.binning.marginals import GradientHistograms
from icpath.losses.base import LossSums
from icpath.model.packing import PackedRules, PackedScore
from icpath.selection.candidates.cuts import UNORDERED_BY_RATE, Cuts, Histograms, Shrinkage

_STUMPS, _LEARNING_RATE = 100, 0.1  # the article's, which are scikit-learn's defaults


def boosted_cuts(cuts: Cuts, task: Task) -> Cuts:
    """With every cut closed but those that some stump makes. `task` has a smooth loss."""
    marginals = cuts.marginals
    features, histograms = np.arange(len(marginals.features)), GradientHistograms(marginals, task)
    # Levels stay in one order, since a cut must keep its meaning from stump to stump.
    cuts = replace(cuts, level_order=np.minimum(cuts.level_order, UNORDERED_BY_RATE))
    outside, steps = np.full_like(cuts.outside_signs, CLOSED), np.full_like(cuts.steps, CLOSED)
    free = replace(cuts, outside_signs=FREE * outside, steps=FREE * steps, costs=0 * cuts.costs)
    score = PackedScore.constant(marginals.base if marginals.has_offset else task.loss.score_of_mean(marginals.mean))
    for _ in range(_STUMPS):
        gradients = histograms.from_rows(score, features)
        overall = gradients[0].sum(axis=0)
        if not overall[1] > 0:
            break
        ridge = overall[1] / marginals.total_weight  # one row's worth, which keeps a pure leaf finite
        found = Histograms(features, gradients, marginals.totals, marginals.totals)
        sums, shrinkage = LossSums(np.inf, overall[0], overall[1], 0.0), Shrinkage.uniform(len(features), ridge)
        stump = free.scan(found, PackedScore.constant(0.0), sums, shrinkage, 1.0, 1)[0].rules
        if not stump:
            break
        ((condition,),) = stump.conditions()
        place, holds = condition.feature, condition.holds(marginals.width)
        inside = gradients[place, holds].sum(axis=0)
        leaf, other_leaf = (
            -_LEARNING_RATE * gradient / (curvature + ridge) for gradient, curvature in (inside, overall - inside)
        )
        rules, coef = PackedRules.joined([score.rules, stump]), np.append(score.coef, leaf - other_leaf)
        score = PackedScore(rules, coef, score.intercept + other_leaf)

        made = _made_cuts(cuts, place, holds)
        steps[place, made] = cuts.steps[place, made]
        if not len(made) or marginals.has_order[place]:
            outside[place] = cuts.outside_signs[place]
    return replace(cuts, outside_signs=outside, steps=steps)


def _made_cuts(cuts: Cuts, place: int, holds: Array) -> list[int]:
    """The places in a feature's order at which a rule parts its bins. A thin level is on neither side."""
    bins = cuts.ordered_bins(place)
    counted = np.flatnonzero(cuts.supports(cuts.marginals.totals[place, bins, 0]) | cuts.marginals.has_order[place])
    sides = holds[bins[counted]]
    return [cut for at in np.flatnonzero(sides[1:] != sides[:-1]) for cut in range(counted[at], counted[at + 1])]
