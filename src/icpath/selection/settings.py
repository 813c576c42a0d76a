"""What one score's search works under, once the defaults have met the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array
from icpath.design.binned import Task, loss_sums
from icpath.design.cuts import Cuts, Shrinkage
from icpath.design.evidence import Evidence
from icpath.design.knots import Knots
from icpath.design.marginals import Marginals, best_intercept
from icpath.design.profiles import Extremes
from icpath.model.packing import PackedScore
from icpath.selection import defaults
from icpath.selection.boosting import boosted_cuts
from icpath.selection.costs import cut_costs, knot_costs
from icpath.selection.limits import RuleLimits
from icpath.selection.request import Request
from icpath.selection.screening import Screen
from icpath.solver.runs import least_gain


@dataclass(frozen=True)
class SearchSettings:
    """`task` has a smooth loss. `pair_cost` is None if there are to be no pair rules.

    Attributes
    ----------
    included : ndarray
        The places of the features that must have a rule.
    admitted : ndarray
        Whether each feature passed the screen.
    """

    cuts: Cuts
    task: Task
    limits: RuleLimits
    shrinkage: Shrinkage
    ridge_decay: float
    pair_cost: float | None
    least_gain: float
    max_step: float | None
    evidence: Evidence
    included: Array
    admitted: Array

    @property
    def marginals(self) -> Marginals:
        return self.cuts.marginals


def least_weight(request: Request, weight: float, observations: float) -> float:
    """In units of weight. The user's own is in observations, which are the same if weights are copies."""
    least = defaults.least_support(observations) if request.min_support is None else request.min_support
    return max(least / observations, 1e-9) * weight


def null_evidence(marginals: Marginals, counts_copies: bool) -> tuple[Task, Evidence]:
    """Rules are chosen under a smoothed copy of a loss with a kink, and refitted under the loss itself."""
    task, parts, null = marginals.task, marginals.parts, PackedScore.constant(marginals.null_intercept)
    task = replace(task, loss=task.loss.for_planning)
    if task.loss.has_kink:
        width = defaults.SMOOTHING * parts.total(loss_sums, task, null).loss / marginals.total_weight
        task = replace(task, loss=task.loss.smoothed(max(width, task.loss.least_planning_width) or 1.0))
    if task.loss != task.loss.of_means and (task.loss.is_robust or marginals.has_offset):
        null = PackedScore.constant(best_intercept(parts, task, marginals.total_weight, null.intercept))
    return task, Evidence.of(marginals, task, null, counts_copies)


def search_settings(
    request: Request,
    cuts: Cuts,
    task: Task,
    evidence: Evidence,
    screen: Screen,
    included: Array,
    sloped: Sequence[int],
    ranges: Extremes,
) -> SearchSettings:
    marginals, sums, effect = cuts.marginals, evidence.sums, evidence.design_effect
    weight = marginals.total_weight
    cuts = replace(cuts, costs=cut_costs(evidence, screen, request.false_discovery, request.rule_cost, sloped))
    declared = cuts.steps
    if request.boosting:
        cuts = boosted_cuts(cuts, replace(task, loss=task.loss.of_means) if task.loss.classifies else task)
    if chosen := knot_costs(cuts, evidence, screen, sloped, request.rule_cost) if sloped else None:
        cuts = replace(cuts, knots=Knots.of(marginals, chosen, declared, cuts.bends, ranges))
    ridge, decay = request.ridge or 0.0, 0.0
    if request.ridge is None and request.solver.order == "newton":
        ridge = defaults.ridge(evidence.size) * effect * task.loss.ridge_unit(sums, weight)
        decay = defaults.RIDGE_DECAY / max(task.loss.rate_unit(marginals.mean, sums, weight), 1e-300)
    null_loss = (
        task.loss.explainable(sums.loss) * max(sums.curvature, 1e-300) / max(sums.squared_slope, 1e-300) / effect
    )
    pair_cost = defaults.pair_cost(evidence.size, null_loss) if request.pairs else None
    decays = decay * np.where(screen.stepped | ~screen.admitted, defaults.stepped_factor(evidence.size), 1)
    shrinkage = Shrinkage(float(ridge), decays, defaults.LEVEL_PRIOR_FOR_SLOPES * effect)
    enough = least_gain(request.solver, task.loss.explainable(sums.loss), weight)
    return SearchSettings(
        cuts,
        task,
        request.limits,
        shrinkage,
        float(decay),
        pair_cost,
        enough,
        request.solver.max_step,
        evidence,
        included,
        screen.admitted,
    )
