"""Putting a category's levels into other lines."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from icpath.arrays import Array, Floats
from icpath.editing.edits.anchors import with_zero_kept
from icpath.editing.edits.base import Context, Edit, noted
from icpath.editing.edits.kept import with_kept_lines
from icpath.editing.edits.new_columns import NewColumn, with_column
from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError, first_few, listed, unknown
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import MOST_BINS, OTHER, UNSEEN, Feature
from icpath.model.lines.consolidation import slot_levels, slot_scores
from icpath.model.lines.places import Place, ordinary_slots, place_in, slot_at
from icpath.model.lines.shape import Shape
from icpath.model.scores import Score
from icpath.model.terms import Term
from icpath.tables.columns import Level, is_missing, plain_level

_LEVELS_SHOWN = 12


@dataclass(frozen=True)
class Regroup(Edit):
    """Make each list of levels one line. Levels that are not listed stay together as they were.

    The column may be a new one. None stands for the missing values, and "(other)" for the pool of rare levels. The
    levels of an ordered category must be neighbours. Of a number, special codes and missing values can be grouped.
    A pair rule that would split a group is dropped.
    """

    feature: str
    groups: Iterable[Iterable[Any]]
    _: KW_ONLY
    reason: str = ""
    _describes_all: ClassVar[bool] = True

    def _members(self) -> list[list[Place]]:
        groups = self.groups if isinstance(self.groups, list) else []  # a refit makes each collection a list
        if not groups or not all(isinstance(group, list) and group for group in groups):
            raise InputError(f"The groups must be lists of levels, as in [['a', 'b'], ['c']], not {self.groups!r}.")
        found = [[None if is_missing(each) else plain_level(each) for each in group] for group in groups]
        if twice := [each for each, count in Counter(itertools.chain(*found)).items() if count > 1]:
            raise InputError(f"The groups of {self.feature!r} list {listed(twice)} more than once.")
        return found

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        name, groups = self.feature, self._members()
        if name not in model.by_name:
            model = with_column(model, NewColumn(context.rows_for(model), name, is_categorical=True).feature)
        feature = model.feature(name)
        known = dict.fromkeys([*feature.slot_of_level, *[OTHER] * (feature.other_slot is not None), None])
        if any(each not in known for group in groups for each in group) and feature.kind == "category":
            known |= dict.fromkeys(context.rows.batch.table[name].as_levels().levels)
        strangers = [each for group in groups for each in group if each not in known]
        if strangers and feature.is_numeric:
            raise InputError(
                f"{name!r} holds {feature.kind}s, of which only special codes and missing values can be grouped. "
                "Remove a cut instead."
            )
        if strangers:
            raise unknown(f"In {name!r}, the level", strangers[0], [each for each in known if each is not None])
        model = noted(model, f"Regrouped {name}: {'; '.join(map(_group_text, groups))}.", self.reason)
        if not all(_is_a_line(model, name, group) for group in groups):
            model = regrouped(model, name, groups, context.rows)
        return model if feature.is_numeric else with_kept_lines(model, name)

    def _freed(self, before: AdditiveModel, model: AdditiveModel) -> list[Place]:
        groups = (group for group in self._members() if not _is_a_line(before, self.feature, group))
        return [_place(model.feature(self.feature), each) for group in groups for each in group]


def _is_a_line(model: AdditiveModel, name: str, group: Sequence[Place]) -> bool:
    """Whether in every score the same fitted terms hold for all of a group, and for no other ordinary level."""
    if (feature := model.by_name.get(name)) is None or set(group).intersection(feature.rare):
        return False
    slots = {slot_at(feature, _place(feature, each)) for each in group}
    if UNSEEN in slots or slots & feature.neutral_slots or not set(slot_levels(feature, sorted(slots))) <= set(group):
        return False
    compared = slots | {slot for slot in ordinary_slots(feature) if slot < feature.n_main}
    for shape in (part.shapes[name] for part in model.parts):
        holding = list(zip(*(term.by_slot(feature) for term in shape.own), strict=True))
        if not holding or {slot for slot in compared if holding[slot] == holding[min(slots)]} != slots:
            return False
    return True


def _group_text(group: Sequence[Place]) -> str:
    shown = ["missing" if each is None else each if each == OTHER else level_text(each) for each in group]
    return "{" + first_few([*map(str, shown)], _LEVELS_SHOWN) + "}"


def _place(feature: Feature, member: Place) -> Place:
    return feature.rare[0] if member == OTHER and feature.rare and OTHER not in feature.slot_of_level else member


def regrouped(model: AdditiveModel, name: str, groups: Sequence[Sequence[Place]], rows: LabelledRows) -> AdditiveModel:
    """With one line, in every score, for each group. `rows` are under a model that has its values."""
    old = model.shape(name)
    feature = old.feature if old.feature.is_numeric else _with_slots_for(old.feature, groups)
    lines = [sorted({slot_at(feature, _place(feature, each)) for each in group}) for group in groups]
    shape = old.without([term for term in old.pairs if any(_splits(term, old.feature, group) for group in groups)])
    if feature.kind != "category":
        return model.with_shape(_with_runs(shape.reslotted(feature), lines, model.target.labels))

    shape, origins = shape.with_terms(shape.pairs).reslotted(feature), old.origins_of(feature)
    slots = rows.alone(feature).rows.slots[0]
    weights = np.bincount(slots, rows.weight, feature.missing_slot + 1).astype(float)
    for part in model.parts:
        own = [*lines, *_other_lines(part, feature, origins, lines, weights)]
        if feature.band_ridges and feature.rare:  # each band is shrunk towards the pool by itself
            sets = [line for line in own if len(feature.groups) not in line]
        else:
            scores = slot_scores(old.feature, part.rules_on(name))
            zero = min(itertools.chain(*own), key=lambda slot: (abs(scores[origins[slot]]), -weights[slot]))
            sets = _nested(_in_order(rows, part.index, feature, slots, own, len(lines)), zero)
        for each in sets:
            shape = shape.of(part.label).with_rule(each)
    return with_zero_kept(model, model.with_shape(shape), name)


def _splits(term: Term, feature: Feature, group: Sequence[Place]) -> bool:
    slots, values = (slot_at(feature, _place(feature, each)) for each in group), term.by_slot(feature)
    return len({values[feature.fallback if slot == UNSEEN else slot] for slot in slots}) > 1


def _with_slots_for(old: Feature, groups: Sequence[Sequence[Place]]) -> Feature:
    """With slots that no group splits. In a category, a group's levels share one."""
    ordinary = [[each for each in group if each is not None and each not in old.special] for group in groups]
    number_of = {level: number for number, group in enumerate(ordinary) for level in group}
    if OTHER not in old.slot_of_level and old.other_slot is not None:
        number_of.pop(OTHER, None)
    slots: list[tuple[Level, ...]]
    if old.kind == "ordered":
        slots = [tuple(run) for group in old.groups for _, run in itertools.groupby(group, number_of.get)]
    else:
        slots = [tuple(level for level in group if level not in number_of) for group in old.groups]
        slots += [tuple(sorted(level for level in group if level in number_of)) for group in ordinary]
        slots = sorted(filter(None, slots))
    rare = tuple(level for level in old.rare if level not in number_of)
    if len(slots) + bool(rare) + len(old.special) > MOST_BINS:
        raise InputError(f"{old.name!r} can have at most {MOST_BINS - len(old.special)} groups.")
    feature = replace(old, groups=tuple(slots), rare=rare)
    named = {slot_at(old, _place(old, each)) for group in groups for each in group if each not in old.rare}
    neutral = [slot for slot in sorted(old.neutral_slots - named) if slot != old.other_slot or rare or not old.rare]
    places = [
        place_in(feature, len(slots)) if rare and slot == old.other_slot else place_in(old, slot) for slot in neutral
    ]
    if feature.has_other_slot and old.rare:  # the pool was emptied
        places.append(place_in(feature, feature.fallback))
    return replace(
        feature,
        neutral=tuple(places),
        typical=slot_at(feature, place_in(old, old.typical)),
        unseen=tuple(slot_at(feature, place_in(old, slot)) for slot in old.unseen),
        tallies=(replace(old.tallies[0], weight=0.0),) * (feature.missing_slot + 1),
        band_ridges=tuple(tuple(_band_ridge(old, own, slot) for slot in slots) for own in old.band_ridges),
    )


def _band_ridge(old: Feature, ridges: Sequence[float], levels: Sequence[Level]) -> float:
    """Each level takes its share of its band's ridge along."""
    bands = (old.slot_of_level.get(level, len(ridges)) for level in levels)
    return sum((ridges[band] / len(old.groups[band]) for band in bands if band < len(ridges)), 0.0)


def _other_lines(
    part: Score, feature: Feature, origins: Sequence[int], listed: Sequence[Sequence[int]], weights: Floats
) -> list[list[int]]:
    """The slots that no group lists, joined where the same rules held. A neutral line stays as it is."""
    old, taken = part.features[feature.name], set(itertools.chain(*listed, feature.unseen))
    by_rule, found = [rule.by_slot(old) for rule in part.rules_on(old.name)], dict[object, list[int]]()
    for slot in sorted(set(range(feature.missing_slot + 1)) - taken):
        held = tuple(values[origins[slot]][0] for values in by_rule)
        if slot not in feature.neutral_slots and (slot < feature.n_main or weights[slot] or any(held)):
            found.setdefault(held, []).append(slot)
    return list(found.values())


def _in_order(
    rows: LabelledRows, index: int, feature: Feature, slots: Array, lines: Sequence[list[int]], listed: int
) -> list[list[int]]:
    """By the scores that they have now. The first `listed` go by where one Newton step would take them."""
    part, task, count = rows.model.parts[index], rows.tasks[index], feature.missing_slot + 1
    now = np.zeros(count)
    if old := part.features.get(feature.name):
        known = (slot_at(old, place_in(feature, slot)) for slot in range(count))
        now = np.array(slot_scores(old, part.rules_on(old.name)))[
            [old.fallback if at == UNSEEN else at for at in known]
        ]
    loss = task.loss.of_means if task.loss.has_kink else task.loss
    by_row = loss.derivatives(*rows.binned.response(task), part.values(rows.rows, rows.batch.offset))[0]
    slopes, curvatures = (np.bincount(slots, each, count) for each in by_row.T)
    curvatures = curvatures + 1e-9 * curvatures.sum() + 1e-300
    moved = now - slopes / curvatures + slopes.sum() / curvatures.sum()
    keys = [
        np.average((moved if place < listed else now)[line], weights=curvatures[line])
        for place, line in enumerate(lines)
    ]
    return [lines[place] for place in np.argsort(keys, kind="stable")]


def _nested(lines: Sequence[list[int]], zero: int) -> list[list[int]]:
    """A set of slots for each step in the order, on the side away from the slot `zero`.

    As in a fit, the ridge then draws each line towards its neighbours. A rule for each line would draw all to one.
    """
    middle = next(place for place, line in enumerate(lines) if zero in line)
    sides = [lines[: end + 1] for end in range(middle)] + [lines[start:] for start in range(middle + 1, len(lines))]
    return [list(itertools.chain(*side)) for side in sides]


def _with_runs(shape: Shape, lines: Sequence[Sequence[int]], labels: Sequence[Level | None]) -> Shape:
    """For a feature with an order: no step within a run of levels, and one at each end. Codes share one rule."""
    count = shape.feature.n_main
    runs, codes = [line for line in lines if line[0] < count], [line for line in lines if line[0] >= count]
    if any(run[-1] >= count or run[-1] - run[0] >= len(run) for run in runs):
        order = listed(itertools.chain(*shape.feature.groups), 30)
        raise InputError(f"{shape.name!r} has an order, so a group must be a run of these levels: {order}.")
    shape = shape.merged({slot for run in runs for slot in run[:-1]})
    ends = {end for run in runs for end in (run[0] - 1, run[-1]) if 0 <= end < count - 1}
    for label in labels:
        shape = shape.of(label)
        for line in codes:
            shape = shape.apart(line).with_rule(line)
        shape = shape.split(*sorted(ends - shape.steps)) if runs else shape
    return shape
