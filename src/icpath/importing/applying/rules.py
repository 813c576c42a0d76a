"""A model with a feature's terms changed, so that its lines show given values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icpath.errors import ConstraintError
from icpath.importing.reading.cells import Row
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.consolidation import slot_groups, slot_scores
from icpath.model.lines.directions import keeps_shape
from icpath.model.lines.places import place_in, slot_at
from icpath.model.lines.shape import Shape
from icpath.model.neutral import neutral_terms
from icpath.model.records import Anchor
from icpath.model.scores import Score
from icpath.model.table.presenting import with_anchor
from icpath.model.terms import Neutral, Rule, Term
from icpath.tables.columns import Level


@dataclass(frozen=True)
class Wanted:
    """What the table shows at the lower and the upper end of a slot, in points or else as scores."""

    row: Row | None
    start: float
    end: float


def unit_of(model: AdditiveModel) -> float:
    return model.points.unit if model.points else 1.0


def part_of(model: AdditiveModel, label: Level | None) -> Score:
    return model.parts[model.target.labels.index(label)]


def base_of(model: AdditiveModel, label: Level | None) -> float:
    return model.base_points if model.points else part_of(model, label).base


def with_base(model: AdditiveModel, label: Level | None, base: float) -> AdditiveModel:
    """With this in the table's first line: points, or else a score. The scale stays."""
    part = part_of(model, label)
    if scale := model.points:
        more = round(base) - model.base_points
        return replace(
            model, points=replace(scale, base=scale.base + more), intercepts=(part.intercept + more * scale.unit,)
        )
    intercepts = list(model.intercepts)
    intercepts[part.index] = base - sum(part.shifts.values())
    return replace(model, intercepts=tuple(intercepts))


def with_lines(model: AdditiveModel, name: str, label: Level | None, wanted: Mapping[int, Wanted]) -> AdditiveModel:
    """`wanted` has every slot that is not unseen. The table's first line may move, for `with_base` to put back.

    The feature's terms are kept as far as they can give these values, so that its constraints keep their meaning.
    """
    shape, part = model.shape(name, label), part_of(model, label)
    feature = _with_joined_levels_ordinary(shape.feature, wanted)
    neutral = [term for term in shape.own if isinstance(term, Neutral) and feature.neutral]
    ordinary = {slot: each for slot, each in wanted.items() if slot not in feature.neutral_slots}
    shape = _with_values(model, replace(shape.without(neutral), feature=feature), ordinary, part.index)
    shape = shape.with_terms([*shape.terms, *_neutral_terms_for(model, shape, wanted)])
    model = model.with_shape(shape)
    _check_direction(model, feature, shape.own, wanted)
    return _anchored(model, shape, wanted)


def _with_joined_levels_ordinary(feature: Feature, wanted: Mapping[int, Wanted]) -> Feature:
    """A level that has been put on a line with others is no longer neutral."""
    rows = [wanted[slot].row for slot in wanted if slot < feature.n_main]
    joined = {slot for slot in feature.neutral_slots if slot < feature.n_main and rows.count(wanted[slot].row) > 1}
    if len(joined) == len(rows) or feature.neutral_slots.issuperset(wanted):
        joined = set(range(feature.n_main))
    return replace(feature, neutral=tuple(at for at in feature.neutral if slot_at(feature, at) not in joined))


def _grid(model: AdditiveModel, wanted: Mapping[int, Wanted]) -> float:
    """Whole points, or else a power of two on which sums are exact, whatever the order in which an export adds."""
    largest = max(max(abs(each.start), abs(each.end)) for each in wanted.values())
    return model.points.unit if model.points else 2.0 ** (math.frexp(largest)[1] - 40)


def _with_values(model: AdditiveModel, shape: Shape, wanted: Mapping[int, Wanted], index: int) -> Shape:
    """With the differences between these lines: by its own terms if they can give them, or else by plain rules."""
    feature, unit = shape.feature, unit_of(model)
    values = {slot: (each.start * unit, each.end * unit) for slot, each in wanted.items()}
    rules = [term for term in shape.own if isinstance(term, Rule)]
    own = shape.without([rule for rule in rules if not _splits_no_line(feature, rule, wanted)])
    rows = {slot: each.row for slot, each in wanted.items()}
    plain = shape.without(rules).with_plain_rules(rows, _reference(feature, wanted, unit, index))
    is_enough = len(slot_groups(feature, own.own)) >= len(slot_groups(feature, plain.own))
    for tried in [own, plain] if own.own and is_enough else [plain]:
        if found := tried.with_values(values, _grid(model, wanted)):
            return _without_idle_terms(found)
    raise _first_row(wanted).line.error(
        f"begins lines of {feature.name!r} that its slopes cannot give. Refit it instead."
    )


def _neutral_terms_for(model: AdditiveModel, shape: Shape, wanted: Mapping[int, Wanted]) -> list[Neutral]:
    """Those that take the neutral lines from what the other terms give them to their values."""
    feature, grid = shape.feature, _grid(model, wanted)
    scores, origin, amounts = slot_scores(feature, shape.own), min(wanted.keys() - feature.neutral_slots), {}
    for slot in feature.neutral_slots:
        amount = (wanted[slot].start - wanted[origin].start) * unit_of(model) - (scores[slot] - scores[origin])
        amounts[slot] = round(amount / grid) * grid + 0.0
    return neutral_terms(feature, amounts, shape.label)


def _first_row(wanted: Mapping[int, Wanted]) -> Row:
    return next(each.row for each in wanted.values() if each.row)


def _splits_no_line(feature: Feature, rule: Rule, wanted: Mapping[int, Wanted]) -> bool:
    holds = rule.by_slot(feature)
    pairs = {(each.row, holds[slot]) for slot, each in wanted.items() if slot < feature.n_main}
    return len(pairs) == len({row for row, _ in pairs})


def _reference(feature: Feature, wanted: Mapping[int, Wanted], unit: float, index: int) -> int:
    """The slot on which no new rule holds: near the average row, and so that the rules agree with their base rates."""
    weights = np.array([feature.tallies[slot].weight for slot in wanted])
    scores = {slot: each.start * unit for slot, each in wanted.items()}
    mean = np.average(list(scores.values()), weights=weights if weights.any() else None)
    overall = sum(each.totals[index] for each in feature.tallies) / (
        sum(each.exposure for each in feature.tallies) or 1
    )
    rates = {
        slot: rate
        for slot in wanted
        if slot >= feature.n_main and (rate := feature.tallies[slot].rate(index)) is not None
    }

    def fault(own: int) -> tuple[int, float]:
        against = sum((scores[slot] - scores[own]) * (rate - overall) < 0 for slot, rate in rates.items())
        return against, abs(scores[own] - mean)

    return min((slot for slot in wanted if slot < feature.n_main), key=fault, default=0)


def _without_idle_terms(shape: Shape) -> Shape:
    """A term at 0 stays only if it parts two lines, or is the feature's last."""
    kept = [term for term in shape.own if term.coef]
    for term in (term for term in shape.own if not term.coef):
        if not kept or len(slot_groups(shape.feature, [*kept, term])) > len(slot_groups(shape.feature, kept)):
            kept.append(term)
    return shape.without([term for term in shape.own if term not in kept])


def _check_direction(
    model: AdditiveModel, feature: Feature, terms: Sequence[Term], wanted: Mapping[int, Wanted]
) -> None:
    if keeps_shape(feature, model.terms, model.pos_label):
        return
    others = [term for term in model.terms if term not in terms]
    rising = sorted((term for term in terms if term.steps(feature)), key=lambda term: term.steps(feature)[0][0])
    so_far = itertools.accumulate([term] for term in rising)
    culprit = next((own[-1] for own in so_far if not keeps_shape(feature, [*others, *own], model.pos_label)), None)
    slot = culprit.steps(feature)[0][0] if culprit else 1
    below, above = (wanted.get(each, wanted[min(wanted)]).row or _first_row(wanted) for each in (slot - 1, slot))
    problem = f"after {below.cells['value']} breaks the direction {feature.direction!r} of {feature.name!r}."
    if unit_of(model) < 0:
        problem += " A direction speaks of the risk, which falls as the points rise."
    raise above.cells["value"].error(problem, ConstraintError)


def _anchored(model: AdditiveModel, shape: Shape, wanted: Mapping[int, Wanted]) -> AdditiveModel:
    """The terms give the differences between the lines, and an anchor their level."""
    feature, unit = shape.feature, unit_of(model)
    flat = {place_in(feature, slot): each.start * unit for slot, each in wanted.items() if each.start == each.end}
    ordinary = (place for place in flat if slot_at(feature, place) not in feature.neutral_slots)
    at = min(ordinary, key=lambda place: abs(shape.added_at(place)))
    shift = shape.added_at(at) - flat[at]
    if abs(shift - shape.shift) <= 1e-11 * max(map(abs, flat.values())):
        return model
    old = shape.anchor or Anchor(feature.name, at, label=shape.label)
    score = flat.get(old.at, shape.added_at(old.at) - shift)
    return with_anchor(model, replace(old, score=score, is_base=old.is_base and not score))
