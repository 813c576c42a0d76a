"""What one score's search works under, once the defaults have met the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from icpath.arrays import Array
from icpath.binning.binned import Task, loss_sums
from icpath.binning.evidence.by_bin import Evidence
from icpath.binning.marginals import Marginals, best_intercept
from icpath.binning.profiles import Extremes
from icpath.losses.base import Loss
from icpath.model.packing import PackedScore
from icpath.selection import defaults
from icpath.selection.candidates.boosting import boosted_cuts
from icpath.selection.candidates.cuts import Cuts, Shrinkage
from icpath.selection.candidates.knots import Knots
from icpath.selection.limits import RuleLimits
from icpath.selection.request import Request
from icpath.selection.screen.costs import cut_costs, knot_costs
from icpath.selection.screen.priors import first_guess, for_search, given_ridge
from icpath.selection.screen.screening import Screen
from icpath.selection.search.slope_sums import SlopeSums
from icpath.solver.runs import least_gain


@dataclass(frozen=True)
class SearchSettings:
    """`task` has a smooth loss.

    Attributes
    ----------
    included : ndarray
        The places of the features that must have a rule.
    prior, shrinkage : Shrinkage
        The first guess at the whole model's, and that under which single rules are chosen.
    """

    cuts: Cuts
    task: Task
    limits: RuleLimits
    prior: Shrinkage
    shrinkage: Shrinkage
    has_pairs: bool
    least_gain: float
    max_step: float | None
    evidence: Evidence
    included: Array
    screen: Screen
    slope_sums: SlopeSums

    @property
    def marginals(self) -> Marginals:
        return self.cuts.marginals


def least_weight(request: Request, weight: float, observations: float) -> float:
    """In units of weight. The user's own is in observations, which are the same if weights are copies."""
    least = defaults.least_support(observations) if request.min_support is None else request.min_support
    return max(least / observations, 1e-9) * weight


def rounded_off(loss: Loss, mean_loss: float) -> Loss:
    """A copy of a loss with a kink that has the curvature to plan with."""
    return loss.smoothed(max(defaults.SMOOTHING * mean_loss, loss.least_planning_width) or 1.0)


def null_evidence(marginals: Marginals, counts_copies: bool) -> tuple[Task, Evidence]:
    """Rules are chosen under a smoothed copy of a loss with a kink, and refitted under the loss itself."""
    task, parts, null = marginals.task, marginals.parts, PackedScore.constant(marginals.null_intercept)
    task = replace(task, loss=task.loss.for_planning)
    if task.loss.has_kink:
        task = replace(
            task, loss=rounded_off(task.loss, parts.total(loss_sums, task, null).loss / marginals.total_weight)
        )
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
    marginals = cuts.marginals
    cuts = replace(cuts, costs=cut_costs(evidence, screen, request.false_discovery, request.rule_cost, sloped))
    declared = cuts.steps
    if request.boosting:
        cuts = boosted_cuts(cuts, replace(task, loss=task.loss.of_means) if task.loss.classifies else task)
    chosen = knot_costs(cuts, ranges, evidence, screen, sloped, request.rule_cost)
    if chosen:
        cuts = replace(cuts, knots=Knots.of(marginals, chosen, declared, cuts.bends, ranges))
    if request.ridge is None and request.solver.order == "newton":
        prior = first_guess(evidence, screen, task.loss, list(chosen))
    else:
        prior = given_ridge(request.ridge or 0.0, len(marginals.features))
    return SearchSettings(
        cuts=cuts,
        task=task,
        limits=request.limits,
        prior=prior,
        shrinkage=for_search(prior, screen, evidence.size),
        has_pairs=request.pairs,
        least_gain=least_gain(request.solver, task.loss.explainable(evidence.sums.loss), marginals.total_weight),
        max_step=request.solver.max_step,
        evidence=evidence,
        included=included,
        screen=screen,
        slope_sums=SlopeSums(marginals, task),
    )
