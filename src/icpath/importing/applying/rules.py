"""A model with a feature's terms changed, so that its lines show given values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Floats
from icpath.errors import ConstraintError
from icpath.importing.reading.cells import Row
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.consolidation import slot_groups, slot_scores
from icpath.model.lines.directions import keeps_shape
from icpath.model.lines.places import place_in, slot_at
from icpath.model.neutral import neutral_terms
from icpath.model.records import Anchor
from icpath.model.scores import Score
from icpath.model.table.presenting import with_anchor
from icpath.model.terms import Neutral, Rule, Term, changed
from icpath.tables.columns import Level

_ROUNDING = 1e-9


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
    feature, part, unit = model.feature(name), part_of(model, label), unit_of(model)
    own, feature = part.merged_on(name), _with_joined_levels_ordinary(feature, wanted)
    model = replace(model, features=tuple(feature if each.name == name else each for each in model.features))
    ordinary = {slot: each for slot, each in wanted.items() if slot not in feature.neutral_slots}
    fitted = [term for term in own if not (isinstance(term, Neutral) and feature.neutral)]
    terms = _terms_for(feature, part, fitted, ordinary, unit, is_whole=bool(model.points))
    terms += _neutral_terms_for(model, part, terms, feature, wanted)
    at = model.terms.index(own[0]) if own else len(model.terms)
    model = replace(model, terms=(*model.terms[:at], *terms, *(term for term in model.terms[at:] if term not in own)))
    _check_direction(model, feature, terms, wanted)
    return _anchored(model, feature, label, wanted)


def _with_joined_levels_ordinary(feature: Feature, wanted: Mapping[int, Wanted]) -> Feature:
    """A level that has been put on a line with others is no longer neutral."""
    rows = [wanted[slot].row for slot in wanted if slot < feature.n_main]
    joined = {slot for slot in feature.neutral_slots if slot < feature.n_main and rows.count(wanted[slot].row) > 1}
    if len(joined) == len(rows) or feature.neutral_slots.issuperset(wanted):
        joined = set(range(feature.n_main))
    return replace(feature, neutral=tuple(at for at in feature.neutral if slot_at(feature, at) not in joined))


def _terms_for(
    feature: Feature, part: Score, own: Sequence[Term], wanted: Mapping[int, Wanted], unit: float, *, is_whole: bool
) -> list[Term]:
    """Those that give the differences between these lines."""
    fitting = [term for term in own if not isinstance(term, Rule) or _splits_no_line(feature, term, wanted)]
    options = _plain_rules(feature, part.label, wanted, _reference(feature, wanted, unit, part.index))
    if not (fitting or options):
        return []
    for kept in (fitting, [term for term in fitting if not isinstance(term, Rule)]):
        if terms := _solved(feature, [*kept, *options], wanted, unit, is_whole=is_whole):
            return _needed(feature, terms)
    raise _first_row(wanted).line.error(
        f"begins lines of {feature.name!r} that its slopes cannot give. Refit it instead."
    )


def _neutral_terms_for(
    model: AdditiveModel, part: Score, terms: Sequence[Term], feature: Feature, wanted: Mapping[int, Wanted]
) -> list[Neutral]:
    """Those that take the neutral lines from what these terms give them to their values."""
    unit, scores = unit_of(model), slot_scores(feature, terms)
    origin = min(wanted.keys() - feature.neutral_slots)
    grid = unit if model.points else 2.0 ** (math.frexp(max(abs(each.start) for each in wanted.values()))[1] - 40)
    amounts = {}
    for slot in feature.neutral_slots:
        amount = (wanted[slot].start - wanted[origin].start) * unit - (scores[slot] - scores[origin])
        amounts[slot] = round(amount / grid) * grid + 0.0
    return neutral_terms(feature, amounts, part.label)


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


def _plain_rules(feature: Feature, label: Level | None, wanted: Mapping[int, Wanted], reference: int) -> list[Term]:
    """Rules that can give every line a value of its own."""
    rows = {slot: each.row for slot, each in wanted.items() if slot < feature.n_main}
    if feature.kind == "category":
        others = dict.fromkeys(row for row in rows.values() if row is not rows[reference])
        masks = [sum(1 << slot for slot in rows if rows[slot] is row) for row in others]
    else:
        starts = (slot for slot in rows if slot and rows[slot] is not rows[slot - 1])
        masks = [(1 << slot) - 1 if slot <= reference else feature.main_mask >> slot << slot for slot in starts]
    masks += [1 << slot for slot in wanted if slot >= feature.n_main]
    return [Rule((feature.condition(bits),), 0.0, label) for bits in masks]


def _solved(
    feature: Feature, terms: Sequence[Term], wanted: Mapping[int, Wanted], unit: float, *, is_whole: bool
) -> list[Term] | None:
    """Only the earliest terms that are independent of each other move, beside a constant."""
    columns = np.array([np.array(term.by_slot(feature))[list(wanted)].ravel() for term in terms])
    values = np.array([(each.start, each.end) for each in wanted.values()]).ravel()
    coef = np.array([term.coef for term in terms]) / unit
    basis: Floats = np.ones((1, len(values))) / np.sqrt(len(values))
    moving = []
    for place, column in enumerate(columns):
        if (size := np.linalg.norm(rest := column - basis @ column @ basis)) > 1e-6:
            basis = np.vstack([basis, rest / size])
            moving.append(place)
    matrix, lacking = np.c_[columns[moving].T, np.ones(len(values))], values - coef @ columns
    # On a binary grid sums are exact, so that they do not depend on the order in which an export adds.
    grid = 1.0 if is_whole else 2.0 ** (math.frexp(np.abs(np.r_[values, lacking]).max())[1] - 40)
    moves = np.rint(np.linalg.lstsq(matrix, lacking)[0] / grid) * grid
    if np.abs(matrix @ moves - lacking).max() > _ROUNDING * np.abs(np.r_[values, lacking]).max():
        return None
    coef[moving] += moves[:-1]
    coef = (np.rint(coef) if is_whole else np.where(np.abs(coef) > grid, coef, 0.0)) * unit + 0.0
    moved = {place for place, move in zip(moving, moves, strict=False) if move}
    return [_with_coef(term, float(coef[at])) if at in moved else term for at, term in enumerate(terms)]


def _with_coef(term: Term, coef: float) -> Term:
    return Rule(term.conditions, coef, term.label) if isinstance(term, Neutral) else changed(term, coef=coef)


def _needed(feature: Feature, terms: Sequence[Term]) -> list[Term]:
    """A term at 0 stays only if it parts two lines, or is the feature's last."""
    kept = [term for term in terms if term.coef]
    for term in (term for term in terms if not term.coef):
        if not kept or len(slot_groups(feature, [*kept, term])) > len(slot_groups(feature, kept)):
            kept.append(term)
    return sorted(kept, key=terms.index)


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
    raise above.cells["value"].error(
        f"after {below.cells['value']} breaks the direction {feature.direction!r} of {feature.name!r}."
        + " A direction speaks of the risk, which falls as the points rise." * (unit_of(model) < 0),
        ConstraintError,
    )


def _anchored(
    model: AdditiveModel, feature: Feature, label: Level | None, wanted: Mapping[int, Wanted]
) -> AdditiveModel:
    """The terms give the differences between the lines, and an anchor their level."""
    part, unit = part_of(model, label), unit_of(model)
    flat = {place_in(feature, slot): each.start * unit for slot, each in wanted.items() if each.start == each.end}
    ordinary = (place for place in flat if slot_at(feature, place) not in feature.neutral_slots)
    at = min(ordinary, key=lambda place: abs(part.added_at(feature.name, place)))
    shift = part.added_at(feature.name, at) - flat[at]
    if abs(shift - part.shifts[feature.name]) <= 1e-11 * max(map(abs, flat.values())):
        return model
    old = part.anchors.get(feature.name, Anchor(feature.name, at, label=label))
    score = flat.get(old.at, part.added_at(feature.name, old.at) - shift)
    return with_anchor(model, replace(old, score=score, is_base=old.is_base and not score))
