"""A model whose lines show what a table's rows do: their values, labels and reason codes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icpath.errors import ConstraintError
from icpath.export.workbook.table import ShownLine
from icpath.importing.reading.cells import Cell, Row
from icpath.importing.reading.layouts import Layout
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.consolidation import slot_groups, slot_scores
from icpath.model.lines.directions import keeps_shape
from icpath.model.lines.places import place_in, slot_at
from icpath.model.lines.shape import Shape
from icpath.model.neutral import neutral_terms
from icpath.model.records import Anchor, Wording
from icpath.model.scores import Score
from icpath.model.summaries import Tally
from icpath.model.table.presenting import MOST_LABEL_LENGTH, with_anchor
from icpath.model.terms import Neutral, Rule
from icpath.tables.columns import Level

NO_ROW = Row("", dict.fromkeys(("line", "value"), Cell("a line that the table leaves out")))


class Entry(NamedTuple):
    """A row, and the scores that it shows at its lower and its upper end. Points are multiplied by their unit.

    In a workbook, `exported` is the model's own line with the same text.
    """

    row: Row
    start: float
    end: float
    exported: ShownLine | None = None
    has_new_value: bool = False

    @classmethod
    def flat(cls, row: Row, score: float) -> "Entry":
        return cls(row, score, score)


Wanted = Mapping[int, Entry]  # for every slot of a feature that is not unseen


def unit_of(model: AdditiveModel) -> float:
    return model.points.unit if model.points else 1.0


def part_of(model: AdditiveModel, label: Level | None) -> Score:
    return model.parts[model.target.labels.index(label)]


def base_of(model: AdditiveModel, label: Level | None) -> float:
    """The table's first line, in the unit of an `Entry`."""
    return model.base_points * model.points.unit if model.points else part_of(model, label).base


def with_base(model: AdditiveModel, label: Level | None, base: float) -> AdditiveModel:
    """The scale stays."""
    part, intercepts = part_of(model, label), list(model.intercepts)
    if base == base_of(model, label):
        return model
    if scale := model.points:
        more = round(base / scale.unit) - model.base_points
        return replace(
            model, points=replace(scale, base=scale.base + more), intercepts=(part.intercept + more * scale.unit,)
        )
    intercepts[part.index] = base - sum(part.shifts.values())
    return replace(model, intercepts=tuple(intercepts))


def with_new_lines(
    model: AdditiveModel, layout: Layout, label: Level | None, wanted: Wanted, riskier: int = 1
) -> AdditiveModel:
    """Unless the table marks a line for them, values that have none go to the line that is furthest to `riskier`."""
    feature = layout.feature
    if not layout.starred:
        feature = replace(feature, typical=max(range(feature.n_main), key=lambda slot: riskier * wanted[slot].start))
    model = replace(model, features=tuple((model.by_name | {feature.name: feature}).values()))
    return with_wordings(with_lines(model, feature.name, label, wanted), feature.name, label, wanted)


def with_lines(model: AdditiveModel, name: str, label: Level | None, wanted: Wanted) -> AdditiveModel:
    """The table's first line may move, for `with_base` to put back.

    The feature's terms are kept as far as they can give these values, so that its constraints keep their meaning.
    """
    # Whole points, or else a power of two on which sums are exact, whatever the order in which an export adds.
    largest = max(max(abs(each.start), abs(each.end)) for each in wanted.values())
    grid = model.points.unit if model.points else 2.0 ** (math.frexp(largest)[1] - 40)

    shape = model.shape(name, label)
    feature = _with_joined_levels_ordinary(shape.feature, wanted)
    neutral = [term for term in shape.own if isinstance(term, Neutral) and feature.neutral]
    ordinary = {slot: each for slot, each in wanted.items() if slot not in feature.neutral_slots}
    shape = _with_values(replace(shape.without(neutral), feature=feature), ordinary, grid, part_of(model, label).index)

    # Further terms take the neutral lines from what the others give them to their values.
    scores, origin, amounts = slot_scores(feature, shape.own), min(ordinary), {}
    for slot in feature.neutral_slots:
        amount = (wanted[slot].start - wanted[origin].start) - (scores[slot] - scores[origin])
        amounts[slot] = round(amount / grid) * grid + 0.0
    shape = shape.with_terms([*shape.terms, *neutral_terms(feature, amounts, label)])
    _check_direction(model, shape, wanted)
    return _anchored(model.with_shape(shape), shape, wanted)


def _with_joined_levels_ordinary(feature: Feature, wanted: Wanted) -> Feature:
    """A level that has been put on a line with others is no longer neutral."""
    rows = [wanted[slot].row for slot in wanted if slot < feature.n_main]
    joined = {slot for slot in feature.neutral_slots if slot < feature.n_main and rows.count(wanted[slot].row) > 1}
    if len(joined) == len(rows) or feature.neutral_slots.issuperset(wanted):
        joined = set(range(feature.n_main))
    return replace(feature, neutral=tuple(at for at in feature.neutral if slot_at(feature, at) not in joined))


def _with_values(shape: Shape, wanted: Wanted, grid: float, index: int) -> Shape:
    """With the differences between these lines: by its own terms if they can give them, or else by plain rules."""
    feature, rows = shape.feature, {slot: each.row for slot, each in wanted.items()}

    def splits_a_line(rule: Rule) -> bool:
        holds = rule.by_slot(feature)
        pairs = {(row, holds[slot]) for slot, row in rows.items() if slot < feature.n_main}
        return len(pairs) > len(dict(pairs))

    rules = [term for term in shape.own if isinstance(term, Rule)]
    own = shape.without([rule for rule in rules if splits_a_line(rule)])
    plain = shape.without(rules).with_plain_rules(rows, _reference(feature, wanted, index))
    is_enough = len(slot_groups(feature, own.own)) >= len(slot_groups(feature, plain.own))
    for tried in [own, plain] if own.own and is_enough else [plain]:
        if found := tried.with_values({slot: (each.start, each.end) for slot, each in wanted.items()}, grid):
            return _without_idle_terms(found)
    raise rows[min(rows)].error(f"begins lines of {feature.name!r} that its slopes cannot give. Refit it instead.")


def _reference(feature: Feature, wanted: Wanted, index: int) -> int:
    """The slot on which no new rule holds: near the average row, and so that the rules agree with their base rates."""
    weights = np.array([feature.tallies[slot].weight for slot in wanted])
    mean = np.average([each.start for each in wanted.values()], weights=weights if weights.any() else None)
    overall = Tally.sum(feature.tallies).rate(index) or 0.0
    rates = [(wanted[slot].start, feature.tallies[slot].rate(index)) for slot in wanted if slot >= feature.n_main]

    def fault(slot: int) -> tuple[int, float]:
        own = wanted[slot].start
        against = sum((score - own) * (rate - overall) < 0 for score, rate in rates if rate is not None)
        return against, abs(own - mean)

    return min((slot for slot in wanted if slot < feature.n_main), key=fault, default=0)


def _without_idle_terms(shape: Shape) -> Shape:
    """A term at 0 stays only if it parts two lines, or is the feature's last."""
    kept = [term for term in shape.own if term.coef]
    for term in (term for term in shape.own if not term.coef):
        if not kept or len(slot_groups(shape.feature, [*kept, term])) > len(slot_groups(shape.feature, kept)):
            kept.append(term)
    return shape.without([term for term in shape.own if term not in kept])


def _check_direction(model: AdditiveModel, shape: Shape, wanted: Wanted) -> None:
    """The first step that breaks it is blamed."""
    feature = shape.feature
    if keeps_shape(feature, shape.terms, model.pos_label):
        return
    so_far = list(shape.without(shape.own).terms)
    for term in sorted(shape.own, key=lambda term: term.steps(feature)):
        so_far.append(term)
        if term.steps(feature) and not keeps_shape(feature, so_far, model.pos_label):
            slot = term.steps(feature)[0][0]
            below, above = wanted[slot - 1].row["value"], wanted[slot].row["value"]
            problem = f"after {below} breaks the direction {feature.direction!r} of {feature.name!r}."
            if unit_of(model) < 0:
                problem += " A direction speaks of the risk, which falls as the points rise."
            raise above.error(problem, ConstraintError)


def _anchored(model: AdditiveModel, shape: Shape, wanted: Wanted) -> AdditiveModel:
    """The terms give the differences between the lines, and an anchor their level."""
    feature = shape.feature
    flat = {place_in(feature, slot): each.start for slot, each in wanted.items() if each.start == each.end}
    ordinary = (place for place in flat if slot_at(feature, place) not in feature.neutral_slots)
    at = min(ordinary, key=lambda place: abs(shape.added_at(place)))
    shift = shape.added_at(at) - flat[at]
    if abs(shift - shape.shift) <= 1e-11 * max(map(abs, flat.values())):
        return model
    old = shape.anchor or Anchor(feature.name, at, label=shape.label)
    score = flat.get(old.at, shape.added_at(old.at) - shift)
    return with_anchor(model, replace(old, score=score, is_base=old.is_base and not score))


def with_wordings(model: AdditiveModel, name: str, label: Level | None, wanted: Wanted) -> AdditiveModel:
    """Words that all of a feature's lines share become the feature's own."""
    part = part_of(model, label)
    lines = {line.text: wanted[line.slots[0]].row for line in part.shapes[name].lines}
    known = {(each.feature, each.line): each for each in model.presentation.wordings}
    for kind in ("label", "code"):
        texts = {line: _checked_words(row[kind]) for line, row in lines.items() if kind in row.cells}
        if all(getattr(part.wording(name, line), kind) == text for line, text in texts.items()):
            continue
        whole = getattr(part.wording(name), kind) if all(texts.values()) else ""
        whole = next(iter(texts.values())) if len(set(texts.values())) == 1 else whole
        for line, text in ({line: "" if text == whole else text for line, text in texts.items()} | {"": whole}).items():
            known[name, line] = replace(known.get((name, line), Wording(name, line)), **{kind: text})
    wordings = tuple(each for each in known.values() if each.label or each.code)
    return replace(model, presentation=replace(model.presentation, wordings=wordings))


def _checked_words(cell: Cell) -> str:
    if len(cell.text) > MOST_LABEL_LENGTH or not cell.text.isprintable():
        raise cell.error(f"must be one line of at most {MOST_LABEL_LENGTH} characters.")
    return cell.text
