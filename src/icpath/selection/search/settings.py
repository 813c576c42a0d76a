"""What each score's search works under: the screen's verdicts, the cuts with their costs, and the first ridges."""

from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Task, loss_sums
from icpath.binning.candidates import NO_CANDIDATES, Candidates
from icpath.binning.evidence.by_bin import Evidence
from icpath.binning.marginals import Marginals, best_intercept, find_marginals
from icpath.binning.rows.partitions import Partitions
from icpath.binning.rule_rows import RulePosition, RuleRows
from icpath.errors import InputError, listed
from icpath.model.lines.directions import BENDS
from icpath.model.packing import PackedScore
from icpath.selection import defaults, sizes
from icpath.selection.binned_table import BinnedTable
from icpath.selection.candidates.boosting import boosted_cuts
from icpath.selection.candidates.cuts import Cuts, Histograms, Shrinkage
from icpath.selection.candidates.knots import Knots
from icpath.selection.limits import RuleLimits
from icpath.selection.screen.costs import cut_costs, knot_costs, pair_costs
from icpath.selection.screen.priors import first_guess, for_search
from icpath.selection.screen.screening import Screen, screen
from icpath.solver.runs import least_gain


@dataclass(frozen=True)
class SearchSettings:
    """For one score.

    Attributes
    ----------
    paired_cuts, pair_cost
        The cuts at their costs within a pair rule, and what such a rule costs beside them.
    null : RulePosition
        The best model without terms, under the smooth loss by which rules are chosen.
    prior, shrinkage : Shrinkage
        The first guess at the whole model's, and that under which single rules are chosen.
    is_pilot : bool
        Whether only the residuals are wanted, so that neither the smaller models nor the last swaps matter.
    """

    table: BinnedTable
    marginals: Marginals
    evidence: Evidence
    screen: Screen
    cuts: Cuts
    paired_cuts: Cuts
    pair_cost: float
    null: RulePosition
    prior: Shrinkage
    shrinkage: Shrinkage
    least_gain: float
    max_rules: int
    max_step: float | None
    limits: RuleLimits
    is_pilot: bool = False

    @property
    def needs_sizes(self) -> bool:
        return self.table.request.needs_sizes and not self.is_pilot

    def dispersion(self, position: RulePosition) -> float:
        """The loss that is worth one unit of log-likelihood."""
        evidence = self.evidence
        return evidence.known_dispersion or evidence.design_effect * position.rows.loss.dispersion(position.sums)

    def scan(self, position: RulePosition, features: Array, dispersion: float, most: int) -> tuple[Candidates, Floats]:
        """The `most` promising rules on these features, and what the best further rule on each promises."""
        totals = self.marginals.totals
        totals = totals if len(features) == len(totals) else totals[features]
        found = Histograms(features, self.evidence.histograms.at(position.score, features), totals, totals)
        return self.cuts.scan(found, position.score, position.sums, self.shrinkage, dispersion, most)


def rounded_off(parts: Partitions, task: Task, score: PackedScore, total_weight: float) -> Task:
    """A kink has no curvature to plan or weigh evidence with. It is rounded off over a share of the mean loss."""
    if not task.loss.has_kink:
        return task
    width = defaults.SMOOTHING * (parts.total(loss_sums, task, score).loss / total_weight)
    return task.under(task.loss.smoothed(max(width, task.loss.least_planning_width) or 1.0))


def search_settings(table: BinnedTable, max_rules: int | None) -> list[SearchSettings]:
    """Weigh each feature by itself for each score, screen the features, and price their cuts."""
    request, counts = table.request, table.counts
    by_score = [_null_evidence(table, task) for task in table.tasks]
    weight = by_score[0].marginals.total_weight
    observations = (counts.sample_weight if table.are_copies else counts.rows) / counts.weight * weight
    if request.min_support is None:
        observations = by_score[0].independent(observations)
    least = defaults.least_weight(request.min_support, weight, observations)
    screened = screen(table, by_score, least / weight * (1 - 1e-9))
    cuts = _mirrored(table, [Cuts.of(each.marginals, least) for each in by_score])
    return [_settings(table, *each, screened, max_rules) for each in zip(by_score, cuts, strict=True)]


def _null_evidence(table: BinnedTable, task: Task) -> Evidence:
    """Rules are chosen under a smoothed copy of a loss with a kink, and refitted under the loss itself."""
    marginals = find_marginals(table.parts, task, table.features, table.request.offsets)
    null, weight = PackedScore.constant(marginals.null_intercept), marginals.total_weight
    task = rounded_off(table.parts, task.under(task.loss.for_planning), null, weight)
    if task.loss != task.loss.of_means and (task.loss.is_robust or marginals.has_offset):
        null = PackedScore.constant(best_intercept(table.parts, task, weight, null.intercept))
    is_reweighted = table.request.class_weight is not None or marginals.has_exposure
    counts_copies = (table.are_copies or not table.counts.weighted) and not is_reweighted
    return Evidence.of(marginals, task, null, counts_copies)


def _mirrored(table: BinnedTable, by_score: list[Cuts]) -> list[Cuts]:
    """With several classes, directions speak of the probability of `pos_label`, so the other scores run against it."""
    target = table.target
    if len(by_score) > 1 and target.pos_label is not None:
        leading = by_score[target.leading]
        return [each if each is leading else each.mirrored_from(leading) for each in by_score]
    one_way = [feature.name for feature in table.features if feature.direction in ("increasing", "decreasing", *BENDS)]
    if len(by_score) > 1 and one_way:
        raise InputError(
            f"With {len(target.classes)} classes, the direction of {listed(one_way)} needs pos_label: "
            "the class whose probability it speaks of."
        )
    return by_score


def _settings(
    table: BinnedTable, evidence: Evidence, declared: Cuts, screened: Screen, max_rules: int | None
) -> SearchSettings:
    request, marginals, task = table.request, evidence.marginals, evidence.histograms.task
    cuts = replace(declared, costs=cut_costs(table, evidence, screened))
    if request.boosting:
        cuts = boosted_cuts(cuts, task.under(task.loss.of_means) if task.loss.classifies else task)

    def with_knots(priced: Cuts) -> tuple[Cuts, list[int]]:
        knots = knot_costs(table, priced, evidence, screened)
        found = Knots.of(marginals, knots, declared.steps, priced.bends, table.ranges) if knots else None
        return replace(priced, knots=found), list(knots)

    cuts, knotted = with_knots(cuts)
    costs, pair_cost = pair_costs(table, evidence, screened, cuts.costs)
    paired_cuts = with_knots(replace(cuts, costs=costs))[0] if request.named_pairs else cuts
    if request.ridge is None and request.solver.order == "newton":
        prior = first_guess(evidence, screened, task.loss, knotted)
    else:
        prior = Shrinkage.uniform(len(table.features) + 1, request.ridge or 0.0)

    weight, intercept, sums = marginals.total_weight, evidence.intercept, evidence.sums
    enough = least_gain(request.solver, task.loss.explainable(sums.loss), weight)
    if sums.gradient**2 > 2 * sums.curvature * enough:
        intercept = best_intercept(table.parts, task, weight, intercept)
    return SearchSettings(
        table=table,
        marginals=marginals,
        evidence=evidence,
        screen=screened,
        cuts=cuts,
        paired_cuts=paired_cuts,
        pair_cost=pair_cost,
        null=RuleRows(table.parts, task, NO_CANDIDATES, weight).place(np.zeros(0), intercept),
        prior=prior,
        shrinkage=for_search(prior, screened, evidence.size),
        least_gain=enough,
        max_rules=sizes.MOST_RULES if max_rules is None else max_rules,
        max_step=request.solver.max_step,
        limits=request.limits,
    )
