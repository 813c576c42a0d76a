"""A whole rule fit: bin the table, search for each score's terms, assemble the model, and check it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.baselines import baseline_fields, sums_at
from icpath.binning.binned import score_range
from icpath.binning.rows.large_losses import LoadedBatches
from icpath.binning.rows.partitions import Partitions
from icpath.binning.rows.surveys import are_cells, is_survey
from icpath.errors import ConstraintError, listed
from icpath.losses.base import BaselineLoss
from icpath.model.additive import AdditiveModel
from icpath.model.packing import PackedScore
from icpath.model.records import FeatureRidge, Training
from icpath.model.survival import recorded_horizons
from icpath.model.table.presenting import with_default_bases
from icpath.selection import guards, leaks
from icpath.selection.assembly import Assembler, score_distribution, sums_by_bin
from icpath.selection.binned_table import BinnedTable, bin_table
from icpath.selection.coarsening import tallies
from icpath.selection.cross_validation import best_size, held_out_losses
from icpath.selection.left_out import left_out
from icpath.selection.levels.banding import balanced, banded
from icpath.selection.request import Request
from icpath.selection.search.scores import FittedScore, fit_scores
from icpath.solver.progress import Progress, watch
from icpath.solver.settings import generator
from icpath.solver.solution import Solution


@dataclass(frozen=True)
class Fit:
    """`smaller` holds, for each size below the model's, every score's rules. `p_values` are the screen's."""

    model: AdditiveModel
    solutions: tuple[Solution, ...]
    cv_losses: Floats | None
    p_values: dict[str, float]
    assembler: Assembler
    smaller: list[list[PackedScore]]
    smaller_baselines: list[dict[str, Any]]

    def smaller_models(self) -> list[AdditiveModel]:
        found = zip(self.smaller, self.smaller_baselines, strict=True)
        models = [replace(self.assembler.model(scores), **baseline) for scores, baseline in found]
        return list(map(with_default_bases, models)) if self.model.presentation.anchors else models


def fit_rules(batches: Partitions, request: Request) -> Fit:
    if request.cap:
        batches = LoadedBatches.for_fit(batches, request.cap)
        request = replace(request, cap=batches.cap)
    table = bin_table(batches, request)
    are_taken_for_copies = table.are_copies and table.counts.weighted and request.weight_kind == "auto"
    names = [feature.name for feature in table.features]
    if are_taken_for_copies and (guards.are_averages(table.parts, request.loss) or is_survey(batches, names)):
        table = bin_table(batches, replace(request, weight_kind="sampling"))
    if request.max_rules == "auto" and table.are_copies and request.groups is None:
        table = replace(table, is_cross_table=are_cells(batches, names))
    with watch(request.solver) as progress:
        scores, cv_losses = _search(table, progress)
    fit = _assemble(scores, cv_losses)
    _check(fit, scores)
    return fit


def _search(table: BinnedTable, progress: Progress) -> tuple[list[FittedScore], Floats | None]:
    """Each score's terms and, for max_rules="auto", the held-out losses that set their number.

    A robust loss is fitted to targets that are drawn in to fences, and again with wider ones if its scores come near.
    """
    request = table.request
    for fences in table.fences:
        fenced = replace(table, tasks=[replace(task, fences=fences) for task in table.tasks])
        rng, budget, cv_losses = generator(request.random_state), request.max_rules, None
        if isinstance(budget, str):
            cv_losses = held_out_losses(fenced, progress, rng)
            budget = max(best_size(cv_losses), len(request.include))
        fenced = banded(fenced, progress, rng)
        scores = fit_scores(fenced, budget, progress, rng)
        if fences == table.fences[-1] or fences.hold(*fenced.parts.total(score_range, scores[0].final).ends):
            break
    return scores, cv_losses


def _assemble(scores: Sequence[FittedScore], cv_losses: Floats | None) -> Fit:
    """The model with its records, and what is needed to build the smaller ones once the rows are gone."""
    table, all_marginals = scores[0].settings.table, [score.settings.marginals for score in scores]
    parts, grid, loss = table.parts, table.grid, table.tasks[0].loss
    finals = [balanced(score) for score in scores]
    sizes = range(max(len(final.coef) for final in finals) if table.request.keeps_path else 0)
    smaller = [[score.up_to(size) for score in scores] for size in sizes]
    baselines: list[dict[str, Any]] = [{} for _ in smaller]
    if loss.has_baseline:  # which takes the intercept's place
        *smaller, finals = ([each._replace(intercept=0.0)] for (each,) in (*smaller, finals))
    assembler = Assembler.for_rules(_empty_model(table, scores), table, all_marginals, [*smaller, finals])
    model, finals, assembler = assembler.final_model(finals, all_marginals)
    if isinstance(loss, BaselineLoss):
        rough: Any = loss.for_planning
        baselines = [
            baseline_fields(rough, sums_at(parts, assembler.on_rows(each)), grid and grid.rough) for (each,) in smaller
        ]
        model = replace(model, **baseline_fields(loss, sums_at(parts, finals[0]), grid))
    if grid and grid.is_coarse:
        model = replace(model, presentation=replace(model.presentation, horizons=recorded_horizons(model)))
        baselines = [each | {"presentation": model.presentation} for each in baselines]
    training = replace(model.training, bands=score_distribution(parts, finals[table.target.leading]))
    reasons = left_out(table, scores, model.names) if table.request.keeps_reasons else ()
    model = with_default_bases(replace(model, training=training, left_out=reasons))
    names = (feature.name for feature in table.features)
    p_values = dict(zip(names, scores[0].settings.screen.p_values.tolist(), strict=True))
    return Fit(model, tuple(score.solution for score in scores), cv_losses, p_values, assembler, smaller, baselines)


def _empty_model(table: BinnedTable, scores: Sequence[FittedScore]) -> AdditiveModel:
    """Without terms yet, but with the record of its rows, and what a refit needs to shrink as this fit did."""
    request = table.request
    (whole,) = tallies(sums_by_bin([score.settings.marginals for score in scores], 0).sum(axis=0, keepdims=True))
    training = Training(
        table.counts.rows,
        table.checksum,
        whole,
        request.width,
        weights_are_copies=table.are_copies,
        groups=request.groups,
        effective_groups=table.counts.effective_groups(table.are_copies),
    )
    by_feature = (
        FeatureRidge(table.features[place].name, label, *score.shrinkage.at(place))
        for score, label in zip(scores, table.target.labels, strict=True)
        if score.shrinkage.decays.any()
        for place in np.unique(score.final.rules.features).tolist()
    )
    # The ridge of pairs also serves the features that edits add.
    ridges, decays = zip(*(score.shrinkage.at(-1) for score in scores), strict=True)
    limits = replace(request.limits.record, ridge=ridges, ridge_decay=decays, feature_ridges=tuple(by_feature))
    return AdditiveModel(
        (), (), (), table.target, training, table.offsets, limits, cap=request.cap, settings_json=request.settings
    )


def _check(fit: Fit, scores: Sequence[FittedScore]) -> None:
    """Refuse a model that lacks what was asked for, and warn of what the fit showed about the data."""
    model = fit.model
    settings = scores[model.target.leading].settings
    request = settings.table.request
    lacking = request.include - set(model.names)
    if lacking and all(solution.converged for solution in fit.solutions):
        raise ConstraintError(
            f"include asks for a line on {listed(sorted(lacking))}, but beside the other features no cut of it has "
            "a sign that its direction allows, and enough rows. Make its direction 'free', or lower min_support."
        )
    leaks.check_fit(model, [score.settings.marginals for score in scores])
    guards.check_reversal(model.target, request.pos_label, settings.evidence.trends())
    guards.check_held_out(fit.cv_losses)
