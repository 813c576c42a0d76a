"""How far from neutral the rows of a missing value, a special code or a rare level may move its line.

Such a slot's step from neutral is fitted beside the model's terms, under a ridge that its own evidence sets. Most of
these slots are much like the average row, so the ridge is at first that of a narrow prior. Some are far from it, so
the ridge fades once the rows show that clearly. The evidence is a score statistic whose variance is at least the rows'
own scatter. It then cannot exceed the number of rows, and no three rows, however extreme, are believed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from icpath.arrays import Array, Floats
from icpath.binning.binned import Binned, Task, gradient_moments
from icpath.binning.rows.partitions import GROUP_CELLS, InMemory, Partitions
from icpath.losses.base import LossSums
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature, SlottedRows
from icpath.model.neutral import (
    NOTHING_FROZEN,
    Frozen,
    SlotKey,
    binary_grid,
    gaps_to_neutral,
    open_slots,
    room_by_slot,
    with_neutral,
)
from icpath.model.packing import PackedRules, PackedScore, SlotSet
from icpath.model.scores import Score
from icpath.model.terms import rule_mask
from icpath.selection import defaults
from icpath.selection.search.settings import rounded_off

# The squared z-score from which rows tell two values apart: more than three rows can reach.
CLEAR_EVIDENCE = float(chdtri(1, defaults.SIGNIFICANCE))
_MOST_NEWTON_STEPS, _NEWTON_TOLERANCE = 30, 1e-4  # the latter in log-likelihood

Columns = Mapping[str, tuple[int, Feature]]  # by feature, its place in the parts and how those have it binned


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The training rows under one of a model's scores. `weight` is their total in the loss."""

    parts: Partitions
    task: Task
    score: PackedScore
    weight: float
    columns: Columns

    @classmethod
    def in_memory(cls, binned: Binned, task: Task, part: Score, rows: SlottedRows) -> "ScoredRows":
        """For terms of any kind. `rows` are in the slots of the score's features."""
        weight = float(rows.table.rows if binned.weight is None else binned.weight.sum())
        scored = replace(binned, bins=rows.slots, offset=part.values(rows, binned.offset), _memory={})
        columns = {name: (place, feature) for place, (name, feature) in enumerate(part.features.items())}
        return cls(InMemory(scored), task, PackedScore.constant(0.0), weight, columns)


def binned_slot(columns: Columns, feature: Feature, slot: int) -> SlotSet:
    """The parts may divide a number more finely than a model, and lack the slot of levels that were never met."""
    place, binned = columns[feature.name]
    own = binned.missing_slot if slot == feature.missing_slot else slot + binned.n_main - feature.n_main
    return SlotSet(place, 1 << own)


class Settlement(NamedTuple):
    """The lines' steps from neutral, and by score the shift that keeps the level.

    `scores` has, by its index, each score that has changed as the parts take it.
    """

    steps: dict[SlotKey, float]
    shifts: list[float]
    scores: dict[int, PackedScore]


def thin_below(model: AdditiveModel, rows: int, weight: float) -> float:
    """The weight below which a slot has too few rows to stand alone, among so many rows of that total weight."""
    given, count = model.options.min_support, weight if model.training.weights_are_copies else rows
    least = defaults.least_support(count) if given is None else given
    return float(least / count * weight * (1 - 1e-9))


def settlement(
    model: AdditiveModel, rows_of: Callable[[Score], ScoredRows], frozen: Frozen = NOTHING_FROZEN
) -> Settlement:
    """For a model of fitted terms, tallied on its rows. Those are asked for only if some open slot has any."""
    found = Settlement({}, [0.0] * len(model.parts), {})
    for part in model.parts:
        slots = _slots(model, part, frozen)
        if not slots:
            continue
        rows = rows_of(part)
        rows = replace(rows, task=rounded_off(rows.parts, rows.task, rows.score, rows.weight))
        sets = [[binned_slot(rows.columns, part.features[each.key.feature], each.key.slot)] for each in slots]
        lines = _ThinLines(rows, PackedRules.of(sets))
        is_kept, point = _weighed(lines, slots, has_level=model.limits.has_intercept)
        if is_kept.all():
            continue
        found.steps.update((each.key, float(point[at] - each.gap)) for at, each in enumerate(slots) if not is_kept[at])
        found.shifts[part.index], found.scores[part.index] = float(point[-1]), lines.score(point)
    return found


def settled(model: AdditiveModel, found: Settlement, frozen: Frozen = NOTHING_FROZEN) -> AdditiveModel:
    """The model with its neutral lines, at the level that it had."""
    return with_shifts(with_neutral(model, found.steps, frozen), found.shifts)


def with_shifts(model: AdditiveModel, shifts: Sequence[float]) -> AdditiveModel:
    """Whole points keep their scale, on which the level is set before they are rounded."""
    if not any(shifts) or model.points or model.target.loss.has_baseline or not model.limits.has_intercept:
        return model
    grids = map(binary_grid, model.parts)
    moved = zip(model.intercepts, shifts, grids, strict=True)
    return replace(model, intercepts=tuple(start + round(shift / grid) * grid for start, shift, grid in moved))


class _Slot(NamedTuple):
    """An open slot with rows. `gap` takes it from the fitted terms to neutral; its room is counted from those terms.

    `side` is the sign that its step from neutral must have, and 0 if either will do.
    """

    key: SlotKey
    gap: float
    least: float
    most: float
    side: float
    is_thin: bool
    has_own_rule: bool

    def range(self, *, outweighs_prior: bool, goes_with_another: bool) -> tuple[float, float]:
        """The least and the most that may be added to the fitted terms."""
        # A well-measured slot may stay as far on the other side of neutral as the fit left it.
        limit = 0.0 if outweighs_prior and self.side * self.gap > 0 else self.gap
        lower, upper = limit if self.side > 0 else -np.inf, limit if self.side < 0 else np.inf
        if self.has_own_rule and not goes_with_another:  # the rule was fitted under the user's ridge and limits
            lower, upper = max(lower, min(self.gap, 0.0)), min(upper, max(self.gap, 0.0))
        return min(max(lower, self.least), self.most), min(max(upper, self.least), self.most)


def _slots(model: AdditiveModel, part: Score, frozen: Frozen) -> list[_Slot]:
    found, overall_rate = [], part.tally.rate(part.index) or 0.0
    for name, feature in part.features.items():
        slots = [slot for slot in open_slots(model, part, feature, frozen) if feature.tallies[slot].weight]
        if not slots or not any(term.coef and name in term.features for term in part.terms):
            continue
        gaps, room = gaps_to_neutral(part, feature), room_by_slot(model, part, feature)
        masks = {rule_mask(feature, rule) for rule in part.rules_on(name)}
        for slot in slots:
            # As a rule would, the line keeps to the side of its base rate.
            excess = (feature.tallies[slot].rate(part.index) or 0.0) - overall_rate
            found.append(
                _Slot(
                    SlotKey(part.index, name, slot),
                    gaps[slot],
                    *room[slot],
                    side=0.0 if feature.direction == "free" else np.sign(excess),
                    is_thin=feature.is_thin(slot),
                    has_own_rule=1 << slot in masks,
                )
            )
    return found


def slot_moments(
    part: Binned, task: Task, score: PackedScore, rules: PackedRules
) -> tuple[LossSums, Floats, Floats, Floats, float, Floats]:
    """As `gradient_moments`; the squared gradients, by rule and in all; and gradients by rule and group."""
    gradients = part.derivatives(task, score)[0][:, 0]
    squares = part.squared_gradients(task, score)
    by_rule = part.sums(rules, np.column_stack([squares, squares]))[:, 0]
    by_group = np.zeros((len(rules), 0 if part.groups is None else GROUP_CELLS))
    if part.groups is not None:
        for own, (holds,) in zip(by_group, rules.conditions(), strict=True):
            rows = np.flatnonzero(part.bins[holds.feature] == holds.bits.bit_length() - 1)
            own[:] = np.bincount((part.groups[rows] % GROUP_CELLS).astype(np.intp), gradients[rows], GROUP_CELLS)
    return *gradient_moments(part, task, score, rules), by_rule, float(squares.sum()), by_group


class _Moments(NamedTuple):
    """Of the loss, with the slots' lines at some values. Arrays are by slot."""

    sums: LossSums
    gradients: Floats
    products: Floats
    scatter: Floats
    total_scatter: float

    @property
    def curvatures(self) -> Floats:
        return np.maximum(self.products.diagonal(), 1e-300)

    def variances(self, dispersion: float) -> Floats:
        """Of the gradients: as the loss expects or as the rows scatter, whichever is more."""
        return np.maximum(np.maximum(dispersion * self.curvatures, self.scatter), 1e-300)

    def evidence(self, dispersion: float) -> Floats:
        """The squared z-score against each line's value, whatever the error in the level of the whole."""
        centred = self.gradients - self.curvatures * (self.sums.gradient / max(self.sums.curvature, 1e-300))
        return centred**2 / self.variances(dispersion)


@dataclass(frozen=True, eq=False)
class _ThinLines:
    """Some slots' lines as parameters. A point is what each adds to the fitted terms, and then a shift of the level."""

    rows: ScoredRows
    rules: PackedRules

    def score(self, point: Floats) -> PackedScore:
        fitted = self.rows.score
        if not point.any():
            return fitted
        rules = PackedRules.joined([fitted.rules, self.rules])
        return PackedScore(rules, np.concatenate([fitted.coef, point[:-1]]), fitted.intercept + float(point[-1]))

    def moments(self, point: Floats) -> _Moments:
        found = self.rows.parts.total(slot_moments, self.rows.task, self.score(point), self.rules)
        sums, by_rule, products, scatter, total_scatter, by_group = found
        # The rows of one customer or patient are one observation.
        return _Moments(sums, by_rule[:, 0], products, np.maximum(scatter, (by_group**2).sum(axis=1)), total_scatter)

    def best(self, centre: Floats, ridges: Floats, lower: Floats, upper: Floats, dispersion: float) -> Floats:
        """Projected Newton steps on the loss plus ridges about `centre`, within bounds."""

        def evaluated(at: Floats) -> tuple[float, Floats, Floats]:
            """The objective, its gradient and its Hessian."""
            sums, by_rule, products = self.rows.parts.total(
                gradient_moments, self.rows.task, self.score(at), self.rules
            )
            hessian = np.diag(ridges + 1e-12 * sums.curvature + 1e-300)
            hessian[:-1, :-1] += products
            hessian[-1, :-1] = hessian[:-1, -1] = np.maximum(products.diagonal(), 1e-300)
            hessian[-1, -1] += sums.curvature
            pulls = ridges * (at - centre)
            gradient = np.append(by_rule[:, 0], sums.gradient) + pulls
            return sums.loss + float(pulls @ (at - centre)) / 2, gradient, hessian

        point = centre.clip(lower, upper)
        objective, gradient, hessian = evaluated(point)
        for _ in range(_MOST_NEWTON_STEPS):
            is_free = np.where(gradient > 0, point > lower, point < upper)
            step = np.zeros(len(point))
            step[is_free] = -np.linalg.solve(hessian[is_free][:, is_free], gradient[is_free])
            while -gradient @ step > _NEWTON_TOLERANCE * dispersion:
                trial = (point + step).clip(lower, upper)
                there = evaluated(trial)
                if there[0] < objective:
                    point, (objective, gradient, hessian) = trial, there
                    break
                step /= 2
            else:
                return np.asarray((point + step).clip(lower, upper))
        return point


def _go_together(start: _Moments, usual_ridge: float) -> Array:
    """Whether a slot has so nearly the same rows as another that the fit could not tell whose effect it saw."""
    curvatures = start.curvatures
    shared = start.products**2 / curvatures
    np.fill_diagonal(shared, 0.0)
    return np.asarray(curvatures - shared.max(axis=1) < np.minimum(curvatures / 2, usual_ridge))


def _weighed(lines: _ThinLines, slots: Sequence[_Slot], *, has_level: bool) -> tuple[Array, Floats]:
    """Whether each slot keeps what the fit gave it, and the best point for the others."""
    gaps, loss = np.array([each.gap for each in slots]), lines.rows.task.loss
    is_thin, has_own_rule = np.array([(each.is_thin, each.has_own_rule) for each in slots]).T
    fitted = np.zeros(len(slots) + 1)
    start = lines.moments(fitted)
    design_effect = start.total_scatter / start.sums.squared_gradient if start.sums.squared_gradient else 1.0
    dispersion = max(design_effect * loss.dispersion(start.sums), 1e-300)
    unit_ridge = design_effect * loss.ridge_unit(start.sums, lines.rows.weight)
    usual_ridge = unit_ridge * defaults.RIDGE

    # A slot keeps its fitted value if its rows agree with that, and either outweigh the prior or reject neutral.
    go_together, against_fit = _go_together(start, usual_ridge), start.evidence(dispersion)
    agrees = ~is_thin & ~go_together & (has_own_rule | (against_fit < CLEAR_EVIDENCE))
    outweighs_prior = start.curvatures >= usual_ridge
    is_kept = agrees & outweighs_prior
    if is_kept.all():
        return is_kept, fitted
    neutral = lines.moments(np.append(gaps * ~is_kept, 0.0))
    # Rows of one outcome agree with any value that is far enough out, but there they have no curvature left.
    rejects_neutral = neutral.evidence(dispersion) - against_fit >= CLEAR_EVIDENCE
    is_kept |= agrees & rejects_neutral & (start.curvatures >= unit_ridge)
    if is_kept.all():
        return is_kept, fitted

    ranges = [
        (0.0, 0.0)
        if is_kept[at]
        else each.range(outweighs_prior=outweighs_prior[at], goes_with_another=go_together[at])
        for at, each in enumerate(slots)
    ]
    lower, upper = np.array([*ranges, (-np.inf, np.inf) if has_level else (0.0, 0.0)]).T
    centre = np.append(gaps * ~is_kept, 0.0)
    point = lines.best(centre, np.append(_ridges(neutral, usual_ridge, dispersion), 0.0), lower, upper, dispersion)
    # Any error that the level had was meant, as where a tariff is balanced, and stays.
    level_error = -start.sums.gradient / max(start.sums.curvature, 1e-300)
    point[-1] = point[-1] - level_error if has_level and not loss.has_baseline else 0.0
    return is_kept, point


def _ridges(neutral: _Moments, usual_ridge: float, dispersion: float) -> Floats:
    """The narrow prior's or, if that is less, one that leaves 1 - (CLEAR_EVIDENCE / z**2)**2 of a slot's own step."""
    narrow = usual_ridge * neutral.variances(dispersion) / (dispersion * neutral.curvatures)
    shrunk_shares = (CLEAR_EVIDENCE / np.maximum(neutral.evidence(dispersion), CLEAR_EVIDENCE)) ** 2
    with np.errstate(divide="ignore"):  # a share of 1 is an infinite ridge
        return np.minimum(narrow, neutral.curvatures * shrunk_shares / (1 - shrunk_shares))
