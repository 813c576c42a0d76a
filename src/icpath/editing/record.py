"""What has changed between two models, in words. It is found by comparing their shapes, so nothing can be left out."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from icpath.editing.edits.base import figure_text, noted, noun_for_terms
from icpath.editing.edits.pins import pinned_place
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.features import UNSEEN
from icpath.model.lines.consolidation import Line, line_key, slots_text
from icpath.model.lines.places import Place, place_in, slot_at
from icpath.model.lines.shape import Shape
from icpath.model.neutral import neutral_terms
from icpath.model.scores import Score
from icpath.model.table.figures import percent_text
from icpath.model.terms import Neutral, Term, changed

TOO_THIN = "since a line was too thin"
_MOST_NAMED = 8


def recorded(before: AdditiveModel, after: AdditiveModel, cause: str) -> AdditiveModel:
    """`after`, with a change noted for each difference."""
    if after is before:
        return after
    for text in differences(before, after):
        after = noted(after, f"{text}, {cause}.")
    return after


def amended(model: AdditiveModel, place: int, sentences: Iterable[str]) -> AdditiveModel:
    """With more words in the description of one change."""
    changes = list(model.changes)
    changes[place] = replace(changes[place], description=" ".join([changes[place].description, *sentences]))
    return replace(model, changes=tuple(changes))


def differences(
    before: AdditiveModel, after: AdditiveModel, lines_told: Collection[str] = (), all_told: Collection[str] = ()
) -> Iterator[str]:
    """In the lines and terms, whatever their values. Some features' lines, or all their own terms, need no words."""
    were_used, are_used = ({name for term in each.fitted_terms for name in term.features} for each in (before, after))
    for name in (name for name in before.names if name in were_used):
        if name not in are_used:
            if name in after.by_name or name not in all_told:  # or else the edit itself dropped it
                yield f"{name_text(name)} has left the model"
        elif name not in (*lines_told, *all_told):
            for was, now in zip(before.parts, after.parts, strict=True):
                yield from (text + _whose(was) for text in _line_differences(was.shapes[name], now.shapes[name]))
    old_terms, new_terms = (_lines_by_themselves(each, all_told) for each in (before, after))
    noun = noun_for_terms(before)
    for key in dict.fromkeys([*old_terms, *new_terms]):
        gone = [text for text in old_terms.get(key, []) if text not in new_terms.get(key, [])]
        new = [text for text in new_terms.get(key, []) if text not in old_terms.get(key, [])]
        if gone and new:
            yield f"Replaced the {noun} {_listed(gone)} by {_listed(new)}"
        elif gone or new:
            yield from (f"{'Dropped' if gone else 'Added'} the {noun} {text}" for text in gone or new)


def _whose(part: Score) -> str:
    return "" if part.label is None else f" for {level_text(part.label)}"


def _ordinary_lines(shape: Shape) -> dict[object, str]:
    """Those of a feature's intervals or levels, by the values that they take, and whether they slope.

    They do not depend on the terms' values, nor on whether the neutral lines have their terms yet.
    """
    feature, fitted = shape.feature, [changed(term, coef=1.0) for term in shape.own if not isinstance(term, Neutral)]
    neutral = neutral_terms(feature, dict(zip(feature.neutral_slots, itertools.count(1.0))), shape.label)
    lines = Shape(feature, (*fitted, *neutral), shape.label).lines if fitted else []
    return {shape.key_of(line): line.text for line in lines if line.slots[0] < feature.n_main}


def _layout(shape: Shape) -> tuple[object, ...]:
    """All that decides which values share a line."""
    feature = shape.feature
    slots = feature.cuts, feature.groups, feature.rare, feature.special, feature.neutral, feature.unseen
    return slots, [term.text for term in shape.own if not isinstance(term, Neutral)]


def _line_differences(old: Shape, new: Shape) -> Iterator[str]:
    if _layout(old) == _layout(new):
        return
    were, are = _ordinary_lines(old), _ordinary_lines(new)
    gone, come = [were[key] for key in were if key not in are], [are[key] for key in are if key not in were]
    if gone and len(come) < len(gone):
        yield f"Merged {_listed(gone)} into {_listed(come) or 'one line'}"
    elif come:
        yield f"Replaced {_listed(gone) or f'the one line of {name_text(old.name)}'} by {_listed(come)}"


def _lines_by_themselves(model: AdditiveModel, told: Collection[str]) -> dict[object, list[str]]:
    """The texts of pairs, terms per unit, and the rules of missing values and codes, by their features and score."""

    def stands_alone(term: Term) -> bool:
        feature = model.feature(term.features[0])
        return not term.merges or not any(map(any, term.by_slot(feature)[: feature.n_main]))

    found: dict[object, list[str]] = {}
    for term in model.terms:
        is_told = len(term.features) == 1 and term.features[0] in told
        if not (is_told or isinstance(term, Neutral)) and stands_alone(term):
            found.setdefault((term.features, term.label), []).append(term.line_text(model.by_name))
    return found


def _listed(texts: list[str]) -> str:
    shown = "; ".join(texts[:_MOST_NAMED])
    return f"{shown}; and {len(texts) - _MOST_NAMED} more" if len(texts) > _MOST_NAMED else shown


def new_loading(before: AdditiveModel, after: AdditiveModel) -> Iterator[str]:
    if before.cap and after.cap:
        old, new = (percent_text(each.loading - 1) for each in (before.cap, after.cap))
        if old != new:
            yield f"The loading for large losses went from {old} to {new}."


def other_differences(before: AdditiveModel, after: AdditiveModel) -> Iterator[str]:
    """Whole sentences on terms that stay at zero, lines that turn neutral, pins, bases and any loading."""
    yield from new_loading(before, after)
    known = {(term.text, term.label): term.coef for term in before.terms}
    for term in after.fitted_terms:
        if not term.coef and known.get((term.text, term.label)) != 0:
            yield f"Kept the {noun_for_terms(after)} {term.line_text(after.by_name)}, though the refit held it at zero."
    for name in (name for name in after.names if name in before.by_name):
        old, new = before.feature(name), after.feature(name)
        for slot in (slot for slot in new.neutral_slots if slot >= new.n_main):
            is_thin = 0 < new.tallies[slot].weight <= (new.thin_below or 0)
            if is_thin and slot_at(old, place_in(new, slot)) not in (*old.neutral_slots, UNSEEN):
                yield f"{slots_text(new, [slot])} is now a neutral line, as its rows say little."
    pins = {(pin.feature, pin.at, pin.label) for pin in after.pins}
    for pin in before.pins:  # a pin holds one value of its feature, and so whichever line that is now on
        was = pinned_place(before.part(pin.label), pin)
        if pin.feature not in after.by_name:
            yield f"The pin of {was} is gone with its feature."
        elif (pin.feature, pin.at, pin.label) in pins and was != pinned_place(after.part(pin.label), pin):
            yield f"The pin of {was} now holds {pinned_place(after.part(pin.label), pin)}."
    for old_base in (each for each in before.presentation.anchors if each.is_base and each.feature in after.by_name):
        is_still_base = old_base.is_default and not after.shape(old_base.feature).shown_at(old_base.at)
        if not is_still_base and old_base not in after.presentation.anchors:
            yield f"{before.shape(old_base.feature, old_base.label).text_at(old_base.at)} is no longer the base."


def _values_on(part: Score, line: Line) -> object:
    """Those that a line takes, whether or not it slopes."""
    return line.features, line_key(part.features[line.features[0]], line) if line.slots else line.text


def moved_values(before: AdditiveModel, after: AdditiveModel, freed: Mapping[str, Collection[Place]]) -> Iterator[str]:
    """For a refit under a freeze: whole sentences on the lines that stayed, were not named, and have new values."""
    for old, new in zip(before.parts, after.parts, strict=True):
        whose = _whose(old)
        known = {_values_on(old, line): line for line in old.lines}

        def has_moved(line: Line, was: Line | None) -> bool:
            name = line.features[0]
            is_named = any(slot_at(after.feature(name), at) in line.slots for at in freed.get(name, ()))
            return was is not None and not is_named and abs(line.score - was.score) + abs(line.rise - was.rise) > 1e-9

        if moved := [line.text for line in new.lines if has_moved(line, known.get(_values_on(new, line)))]:
            yield f"That also gave new values to {_listed(moved)}{whose}."
        if abs(new.base - old.base) > 1e-9:
            yield f"The base{whose} moved by {figure_text(after, new.base - old.base)}."
    if (before.baselines, before.thresholds) != (after.baselines, after.thresholds):
        yield f"The {'baseline was' if after.baselines else 'thresholds were'} fitted afresh."
