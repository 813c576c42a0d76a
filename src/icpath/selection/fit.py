"""A whole rule fit: profile the columns, bin them, search, and assemble the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.baselines import WithBaselines, baseline_fields, fitting_loss, sums_at
from icpath.binning.binned import ASKED_AGAIN, Task, bin_batch, bin_ranges, score_range
from icpath.binning.bins import choose_bins, fitting_codes
from icpath.binning.directions import direction_of
from icpath.binning.marginals import balanced
from icpath.binning.profiles import LevelProfile, NumberProfile, Profile, profile_batch, profile_classes
from icpath.binning.rows.partitions import Partitions, Streamed
from icpath.binning.rows.time_grid import TimeGrid, TimeProfile
from icpath.binning.stored_types import StoredTypes
from icpath.binning.targets import class_weights_for, describe_target, ordered_target
from icpath.errors import ConstraintError, InputError, listed, warn
from icpath.losses.base import BaselineLoss
from icpath.model.additive import AdditiveModel
from icpath.model.features import MOST_BINS, Feature
from icpath.model.lines.directions import BENDS
from icpath.model.packing import PackedRules, PackedScore
from icpath.model.records import FeatureRidge, Limits, Target, Training
from icpath.model.survival import recorded_horizons
from icpath.selection import guards, leaks, sizes
from icpath.selection.assembly import Assembler, score_distribution, sums_by_bin
from icpath.selection.candidates.time_units import in_seconds
from icpath.selection.coarsening import tallies
from icpath.selection.left_out import left_out
from icpath.selection.levels.banding import banded
from icpath.selection.request import Request
from icpath.selection.search.scores import FittedScore, ScoreFitter, best_size
from icpath.selection.search.settings import least_weight
from icpath.solver.fences import Fences, widening_fences
from icpath.solver.progress import watch
from icpath.solver.settings import generator
from icpath.solver.solution import Solution
from icpath.tables.columns import Level

MOST_CLASSES = 100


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
        return [replace(self.assembler.model(scores), **baseline) for scores, baseline in found]


def fit_rules(batches: Partitions, request: Request) -> Fit:
    in_memory, class_weights = batches.whole is not None, _class_weights(batches, request)
    counts, target_profile, extremes, profiles, types = batches.total(
        profile_batch,
        request.names,
        request.categorical,
        request.special,
        class_weights,
        MOST_BINS if in_memory else None,
        [offset.column for offset in request.offsets],
    )
    counts.check(request.loss)
    counts.check_groups()
    are_copies, (least, greatest) = counts.are_copies(request.weight_kind, request.loss), extremes.ends
    observations = counts.sample_weight if are_copies else counts.rows
    guards.check_weight(counts.rows, observations)
    target, grid = _target(target_profile, request, least, greatest)
    loss = fitting_loss(target, grid, are_copies)
    features = _features(request, profiles, counts.rows, least_weight(request, counts.weight, observations), types)
    if request.pairs and len(features) > sizes.PAIRED_FEATURES:
        warn(f"Pairs without main effects are only sought among the first {sizes.PAIRED_FEATURES} features by name.")
    suspects = {each.name for each in profiles if guards.may_be_identifier(each)}
    del profiles  # 6 KB a column

    # A stream is there to save memory. A cluster has more, and each move asks thrice for the same derivatives.
    remembers: tuple[str, ...] = () if isinstance(batches, Streamed) else ("derivatives", "risk_intervals")
    if in_memory:
        remembers = (*ASKED_AGAIN, "weighted") if request.pairs else ASKED_AGAIN
    sloped = [place for place, each in enumerate(features) if each.is_numeric and request.may_slope(each.name)]
    wide = [place for place, each in enumerate(features) if _is_wide(each, request)]
    parts = batches.mapped(
        bin_batch,
        features,
        target.classes,
        class_weights,
        are_copies,
        remembers,
        sloped,
        wide,
        grid,
        counts.group_cells,
    )
    parts = WithBaselines(parts) if loss.has_baseline else parts
    ranges, checksum = parts.total(bin_ranges)
    guards.check_infinities(features, ranges)
    if isinstance(request.max_rules, str):
        guards.check_folds(counts, sizes.CROSS_VALIDATION_FOLDS)

    if are_copies and counts.weighted and request.weight_kind == "auto":
        guards.check_averages(parts, target.loss)
    counts_copies = (are_copies or not counts.weighted) and not class_weights
    counts_copies &= not any(each.is_exposure for each in request.offsets)
    values, weights = (
        (target_profile.values, target_profile.weights)
        if isinstance(target_profile, NumberProfile)
        else (np.zeros(0), None)
    )
    with watch(request.solver) as progress:
        for fences in widening_fences(target.loss, values, weights, least, greatest):
            fitter = ScoreFitter(
                request,
                parts,
                features,
                [Task(loss, event, fences=fences) for event in target.events],
                _leading_class(target, features),
                progress,
                generator(request.random_state),
                observations / counts.weight,
                counts_copies,
                np.array([feature.name in suspects for feature in features]),
                sloped,
                ranges,
            )
            cv_losses = (
                fitter.cross_validate(partial(banded, wide=wide)) if isinstance(request.max_rules, str) else None
            )
            fitter = banded(fitter, wide)
            screen, settings = fitter.prepare()
            budget: Any = request.max_rules if cv_losses is None else max(best_size(cv_losses), len(request.include))
            scores = fitter.fit(settings, budget)
            if fences == Fences() or fences.hold(*fitter.parts.total(score_range, scores[0].final).ends):
                break

    parts, features = fitter.parts, list(fitter.features)
    all_marginals, finals = [each.marginals for each in settings], [score.final for score in scores]
    finals = [balanced(parts, each.task, features, final) for each, final in zip(all_marginals, finals, strict=True)]
    whole = tallies(sums_by_bin(all_marginals, 0).sum(axis=0, keepdims=True))[0]
    training = Training(
        counts.rows,
        checksum,
        whole,
        request.width,
        weights_are_copies=are_copies,
        groups=request.groups,
        effective_groups=counts.effective_groups(are_copies),
    )
    used = {place for final in finals for place in final.rules.features.ravel().tolist()}
    limits = _with_ridges(request.limits.record, scores, target.labels)
    empty = AdditiveModel(
        (), (), (), target, training, types.offsets(request.offsets), limits, settings_json=request.settings
    )
    smaller = [[score.up_to(size) for score in scores] for size in range(max(len(final.coef) for final in finals))]
    baselines: list[dict[str, Any]] = [{}] * len(smaller)
    if isinstance(loss, BaselineLoss):  # which takes the intercept's place
        *smaller, finals = ([each._replace(intercept=0.0)] for (each,) in (*smaller, finals))
    met = PackedRules.joined([score.rules for scores in [*smaller, finals] for score in scores])
    exact = frozenset(request.cuts if request.cuts_are_exact else ())
    assembler = Assembler.for_rules(empty, all_marginals, ranges, exact, met, request.names)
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
    model = replace(
        model,
        training=replace(training, bands=score_distribution(parts, finals[target.leading])),
        left_out=left_out(request.names, scores, target.labels, {features[place].name for place in used}),
    )
    if (lacking := request.include - set(model.names)) and all(score.solution.converged for score in scores):
        raise ConstraintError(
            f"include asks for a line on {listed(sorted(lacking))}, but beside the other features no cut of it has "
            "a sign that its direction allows, and enough rows. Make its direction 'free', or lower min_support."
        )
    leaks.check_fit(model, all_marginals)
    guards.check_reversal(target, request.pos_label, settings[target.leading].evidence.trends())
    guards.check_held_out(cv_losses)
    p_values = dict(zip((feature.name for feature in features), screen.p_values.tolist(), strict=True))
    return Fit(model, tuple(score.solution for score in scores), cv_losses, p_values, assembler, smaller, baselines)


def _target(
    profile: Profile | TimeProfile, request: Request, least: float, greatest: float
) -> tuple[Target, TimeGrid | None]:
    if isinstance(profile, TimeProfile):
        timing = profile.read(request.pos_label, request.censored)
        (grid := profile.grid(timing, timing.events)).check_events()
        return Target(request.target_name, request.loss, timing=timing), grid
    profile = replace(profile, name=request.target_name)
    if request.loss.has_baseline:
        return ordered_target(profile, request.loss, request.class_order, MOST_CLASSES), None
    return describe_target(profile, request.loss, request.pos_label, least, greatest, MOST_CLASSES), None


def _is_wide(feature: Feature, request: Request) -> bool:
    return request.may_band and not feature.groups and len(feature.rare) > sizes.MOST_NAMED_LEVELS


def _with_ridges(limits: Limits, scores: Sequence[FittedScore], labels: Sequence[Level | None]) -> Limits:
    """With what a refit needs to shrink as the fit did. That of pairs also serves features that edits add."""
    by_feature = []
    for score, label in zip(scores, labels, strict=True):
        (ridges, decays), features = score.shrinkage, score.settings.marginals.features
        for place in np.unique(score.final.rules.features).tolist() if decays.any() else ():
            by_feature.append(FeatureRidge(features[place].name, label, float(ridges[place]), float(decays[place])))
    return replace(
        limits,
        ridge=tuple(float(score.shrinkage.ridges[-1]) for score in scores),
        ridge_decay=tuple(float(score.shrinkage.decays[-1]) for score in scores),
        feature_ridges=tuple(by_feature),
    )


def _class_weights(batches: Partitions, request: Request) -> Mapping[Level, float] | None:
    if request.class_weight is None:
        return None
    found = batches.total(profile_classes).weights or {}
    return class_weights_for(request.class_weight, {label: weight for label, weight in found.items() if weight})


def _features(
    request: Request, profiles: Sequence[Profile], rows: int, least: float, types: StoredTypes
) -> list[Feature]:
    named = {
        *request.include,
        *(() if isinstance(request.slopes, bool) else request.slopes),
        *request.categorical,
        *(() if request.special_for_all else request.special),
        *(request.cuts if request.cuts_are_exact else ()),
    }
    named.update(() if isinstance(request.directions, str) else request.directions)
    features = []
    for profile in profiles:
        if guards.is_set_aside(profile, rows, profile.name in named):
            continue
        special = request.special.get(profile.name, ())
        if isinstance(profile, LevelProfile) and profile.is_empty:
            profile = NumberProfile(profile.name, np.zeros(0), np.zeros(0))
        special = fitting_codes(profile, special) if request.special_for_all else special
        cuts = request.cuts.get(profile.name) if request.cuts_are_exact or isinstance(profile, NumberProfile) else None
        if cuts is not None and not request.cuts_are_exact and isinstance(profile, NumberProfile):
            cuts = in_seconds(cuts, profile, is_duration=types.by_name.get(profile.name) == "duration")
        feature = choose_bins(
            profile,
            special,
            cuts,
            least,
            sizes.MOST_NAMED_LEVELS,
            request.closed,
            request.may_slope(profile.name),
            request.may_band,
        )
        if not isinstance(request.slopes, bool) and feature.name in request.slopes and not feature.is_numeric:
            raise InputError(
                f"slopes names {feature.name!r}, which holds levels. Only numbers and dates can have a slope."
            )
        direction = direction_of(feature, request.directions)
        features.append(feature if direction == "auto" else replace(feature, direction=direction))
    if not features:
        raise InputError(f"No column is left to make rules from: {listed(request.names)} were all set aside.")
    if request.width is None:  # the search settles ties by this order, which must not be that of the columns
        features.sort(key=lambda feature: feature.name)
    return types.features(features)


def _leading_class(target: Target, features: Sequence[Feature]) -> int | None:
    if len(target.labels) == 1:
        return None
    if target.pos_label is not None:
        return target.classes.index(target.pos_label)
    if one_way := [feature.name for feature in features if feature.direction in ("increasing", "decreasing", *BENDS)]:
        raise InputError(
            f"With {len(target.classes)} classes, the direction of {listed(one_way)} needs pos_label: "
            "the class whose probability it speaks of."
        )
    return None
