"""A whole linear fit: make the terms, run the optimizer on each score, and assemble the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.binned import Binned, target_of
from icpath.binning.bins import choose_bins, fitting_codes
from icpath.binning.directions import direction_of
from icpath.binning.linear_terms import LinearDesign
from icpath.binning.profiles import MOST_LEVELS, NumberProfile, Profile, level_profile, profile_classes
from icpath.binning.rows.large_losses import LoadedBatches
from icpath.binning.rows.partitions import Batch, InMemory
from icpath.binning.rows.surveys import is_survey
from icpath.binning.rows.weights import RowCounts
from icpath.binning.stored_types import StoredTypes
from icpath.binning.targets import class_weights_for, describe_target
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature, find_slots
from icpath.model.records import Target, Training
from icpath.model.table.presenting import with_default_bases
from icpath.model.terms import rule_mask
from icpath.selection import defaults, guards, sizes
from icpath.selection.coarsening import tallies, with_typical
from icpath.selection.linear.assembly import linear_model
from icpath.selection.request import Request
from icpath.solver.constraints import Constraint, Interval
from icpath.solver.declared import ColumnMap, Directions, linear_sign
from icpath.solver.limits import MaxColumns, MaxGroups, norm_limits, set_by
from icpath.solver.linear import solve_matrix
from icpath.solver.matrices.coded import CodedMatrix, sums_by_code
from icpath.solver.matrices.matrix_rows import Matrix
from icpath.solver.matrices.storage import as_matrix
from icpath.solver.region.joined import Region
from icpath.solver.solution import Solution
from icpath.tables.columns import Numbers


@dataclass(frozen=True, eq=False)
class LinearFit:
    """`layout` says what each coefficient of a solution multiplies."""

    model: AdditiveModel
    solutions: list[Solution]
    layout: ColumnMap


def fit_linear(batch: Batch, matrix: Any, request: Request) -> LinearFit:
    """`matrix` is the columns as they are, if they are all plain numbers, and otherwise None."""
    request, limits, ridge = _with_linear_directions(request), request.limits.record, request.ridge or 0.0
    if request.cap:
        batch = LoadedBatches.for_fit(InMemory(batch), request.cap).whole
    counts = RowCounts.of(batch)
    counts.check(request.loss)
    counts.check_groups()
    if request.class_weight is not None:
        totals = profile_classes(batch).held
        batch = batch.reweighted(class_weights_for(request.class_weight, totals))
    given, batch = batch, batch.as_rates()
    shown, weight = (np.ones(batch.table.rows) if each is None else each for each in (given.weight, batch.weight))
    target = _target(batch, weight, request)
    codes = target_of(batch, target.classes)
    responses = [np.asarray(codes if event is None else codes == event, dtype=float) for event in target.events]
    are_copies = counts.are_copies(request.weight_kind, request.loss)
    if are_copies and counts.weighted and request.weight_kind == "auto":
        no_bins = np.zeros((0, len(codes)), dtype=np.uint8)
        rows = Binned.of(given, no_bins, target.classes, True, np.zeros(0), 0, ())
        are_copies = not (
            guards.are_averages(InMemory(rows), request.loss) or is_survey(InMemory(given), request.names)
        )
    if matrix is None:
        design = _design(batch, weight, request, responses, counts.sample_weight if are_copies else counts.rows)
    else:
        features = [Feature(name, "number", direction=request.direction(name)) for name in request.names]
        design = LinearDesign.of_matrix(matrix, features)

    columns = design.matrix
    if not isinstance(columns, CodedMatrix):
        columns = as_matrix(columns, batch.weight, design.layout.labels)
    options = _constraints(design, request), limits.has_intercept, ridge, request.solver, request.random_state
    solved = [
        solve_matrix(columns, design.layout, each, batch.weight, batch.offset, target.loss, *options)
        for each in responses
    ]

    if design.unreferenced and limits.has_intercept and not ridge:
        solved = [(_with_references(design, weight, *each), each[1]) for each in solved]
    exposure = weight * np.exp(batch.offset) if batch.offset is not None and target.link.multiplies else weight
    if batch.cap and batch.cap.passed and limits.has_intercept:  # so that the total is the uncapped one
        ((solution, region),) = solved
        level = np.log(weight @ responses[0] / (exposure @ np.exp(columns.times(solution.coef) + solution.intercept)))
        solved = [(replace(solution, intercept=solution.intercept + float(level)), region)]
    by_row = [shown, exposure, *(weight * each for each in responses)]
    training = Training(
        len(codes),
        float(target_of(given, target.classes).sum(dtype=float)),
        tallies(np.array([[each.sum() for each in by_row]]))[0],
        request.width,
        weights_are_copies=are_copies,
        groups=request.groups,
        effective_groups=counts.effective_groups(are_copies),
    )
    limits = replace(limits, ridge=(ridge,) * len(solved), ridge_decay=(0.0,) * len(solved))
    offsets = StoredTypes.of(batch.table, [each.column for each in request.offsets]).offsets(request.offsets)
    empty = AdditiveModel((), (), (), target, training, offsets, limits, is_linear=True, settings_json=request.settings)
    model = linear_model(empty, design, columns.transpose_times(shown) / shown.sum(), by_row, solved, given)
    guards.check_separation(model)
    guards.check_reversal(target, request.pos_label, _trends(design, columns, weight, responses[0]))
    model = with_default_bases(replace(model, cap=batch.cap))
    return LinearFit(model, [solution for solution, _ in solved], design.layout)


def _with_linear_directions(request: Request) -> Request:
    """A coefficient has one sign, so it is monotone as it is, and can be no peak, valley or bend."""

    def checked(word: str) -> str:
        linear_sign(word, 0.0)
        return "auto" if word == "monotone" else word

    given = request.directions
    if isinstance(given, str):
        return replace(request, directions=checked(given))
    return replace(request, directions={name: checked(given[name]) for name in request.names if name in given})


def _trends(design: LinearDesign, columns: Matrix, weight: Floats, target: Floats) -> Iterator[tuple[Feature, float]]:
    excess, by_name = target - np.average(target, weights=weight), {each.name: each for each in design.features}
    spreads = np.sqrt(columns.variances(weight) * np.average(excess**2, weights=weight)) + 1e-300
    for term, is_main, z in zip(
        design.terms, design.layout.is_main, columns.transpose_times(weight * excess) / spreads, strict=True
    ):
        if is_main:
            yield by_name[term.features[0]], float(z)


def _target(batch: Batch, weight: Floats, request: Request) -> Target:
    if isinstance(batch.target, Numbers):
        values = batch.target.values
        profile = NumberProfile(batch.target.name, values, weight)
        return describe_target(profile, request.loss, None, float(values.min()), float(values.max()), 0)
    target = describe_target(profile_classes(batch), request.loss, request.pos_label, 0.0, 0.0, MOST_LEVELS)
    if request.pos_label is not None and len(target.classes) > 2:
        raise InputError("pos_label applies only to two classes.")
    return target


def _design(batch: Batch, weight: Floats, request: Request, responses: Sequence[Floats], size: float) -> LinearDesign:
    features, least = [], defaults.least_weight(request.min_support, float(weight.sum()), size)
    for name in request.names:
        column, special = batch.table[name], request.codes(name)
        if isinstance(column, Numbers) and name not in request.categorical:
            profile: Profile = NumberProfile(name, column.values[~column.missing()], weight, column.is_date)
        else:
            profile = level_profile(column.as_levels(), batch.weight)
            if guards.is_set_aside(profile, len(weight), name in request.categorical):
                continue
        special = fitting_codes(profile, special) if request.special_for_all else special
        if not column.missing().all():
            cuts = np.zeros(0) if isinstance(profile, NumberProfile) else None
            feature = choose_bins(profile, special, cuts, least, sizes.MOST_NAMED_LEVELS)
            features.append(replace(feature, direction=direction_of(feature, request.directions)))
    features = StoredTypes.of(batch.table, request.names).features(features)
    slots = find_slots(features, batch.table)
    features = [
        with_typical(each, own[: each.missing_slot + 1])
        for each, own in zip(features, sums_by_code(slots, weight), strict=True)
    ]
    excess = None
    if len(responses) == 1:
        means, offset = request.loss.of_means, np.zeros(len(weight)) if batch.offset is None else batch.offset
        excess = responses[0] - means.link.inverse(offset + means.best_constant(responses[0], weight, offset))
    unreferenced = [each.name for each in features if _needs_every_level(each, request)]
    return LinearDesign.of_table(batch.table, request.names, features, slots, weight, excess, least, unreferenced)


def _needs_every_level(feature: Feature, request: Request) -> bool:
    """Whether the model would depend on a category's reference level, as signs and penalties count from it.

    The user's own bounds and constraints are on differences from the reference, so under those it stays.
    """
    if feature.kind != "category" or request.limits.custom or feature.name in request.bounds:
        return False
    limits = request.limits.record
    is_penalized = bool(request.ridge) or (limits.max_l1, limits.max_l2) != (None, None)
    return feature.direction != "free" or is_penalized or not limits.has_intercept


def _with_references(design: LinearDesign, weight: Floats, solution: Solution, region: Region) -> Solution:
    """The same scores with 0 for one level of each category: the largest that leaves all coefficients their signs."""
    assert design.slots is not None
    coef, intercept = solution.coef, solution.intercept
    for feature, slots in zip(design.features, design.slots, strict=True):
        if feature.name not in design.unreferenced:
            continue
        own = np.flatnonzero(design.layout.owners == design.layout.names.index(feature.name))
        held = [rule_mask(feature, design.terms[at]).bit_length() - 1 for at in own.tolist()]  # type: ignore[arg-type]
        shares = sums_by_code(slots[None], weight)[0, held] / weight.sum()
        for at in own[np.argsort(-shares.round(9), kind="stable")]:
            shifted = coef.copy()
            shifted[own] -= coef[at]
            if design.layout.is_main[at] and region.allows(shifted, np.zeros(len(coef))):
                coef, intercept = shifted, intercept + float(coef[at])
                break
    return replace(solution, coef=coef, intercept=intercept)


def _constraints(design: LinearDesign, request: Request) -> list[Constraint]:
    layout, directions = design.layout, {feature.name: feature.direction for feature in design.features}
    words = np.array([directions[term.features[0]] for term in design.terms])
    found: list[Constraint] = [Directions(np.where(layout.is_main | (words == "free"), words, "auto").tolist())]
    for name, (low, high) in request.bounds.items():
        (own,) = np.nonzero((layout.owners == request.names.index(name)) & layout.is_main)
        found.append(
            Interval(own, np.full(len(own), low), np.full(len(own), high), f"bounds ({low:g}, {high:g}) on {name!r}")
        )
    limits = request.limits.record
    is_plain, most = len(layout.labels) == len(set(layout.owners.tolist())) == len(layout.names), limits.max_features
    if most is not None:
        found.append(set_by("max_features", MaxColumns(most) if is_plain else MaxGroups(most, layout.owners.tolist())))
    found += norm_limits(limits.max_l1, limits.max_l2)
    for each in request.limits.custom:
        if isinstance(each, MaxGroups) and not is_plain and len(each.groups) == len(layout.names):
            each = MaxGroups(each.limit, [each.groups[owner] for owner in layout.owners])
        found.append(each)
    return found
