"""Keeping the place from which the table, and any pin, count a feature's lines."""

from collections.abc import Sequence
from dataclasses import replace

from icpath.model.additive import AdditiveModel
from icpath.model.lines.places import Place, ordinary_slots, place_in
from icpath.model.lines.shape import Shape
from icpath.model.records import Anchor, PinnedLine
from icpath.model.table.presenting import with_anchor


def reanchored(model: AdditiveModel, anchor: Anchor) -> AdditiveModel:
    """With a new anchor, under which the table shows each pin at the same value as before."""
    old = model.part(anchor.label).anchors.get(anchor.feature)

    def restated(pin: PinnedLine) -> PinnedLine:
        if (pin.feature, pin.label, pin.against) != (anchor.feature, anchor.label, (old.at,) if old else ()):
            return pin
        return replace(pin, score=pin.score + (old.score if old else 0.0) - anchor.score, against=(anchor.at,))

    return with_anchor(replace(model, pins=tuple(map(restated, model.pins))), anchor)


def with_zero_kept(before: AdditiveModel, after: AdditiveModel, name: str) -> AdditiveModel:
    """For a feature whose terms were written afresh: the table, and any pin, still count from the same place."""
    for old in (part.shapes[name] for part in before.parts if part.merged_on(name)):
        new = after.shape(name, old.label)
        pins = [pin for pin in after.pins if (pin.feature, pin.label, pin.against) == (name, old.label, ())]
        at = _zero_place(old, new, pins)
        there = old.added_at(at)
        if not there and not new.factors(at).any():
            continue
        restated = (replace(pin, score=pin.score - there, against=(at,)) if pin in pins else pin for pin in after.pins)
        after = replace(after, pins=tuple(restated))
        after = after if old.anchor else with_anchor(after, Anchor(name, at, there, old.label))
    return after


def _zero_place(old: Shape, new: Shape, pins: Sequence[PinnedLine]) -> Place:
    """One at which no old term held, or else the nearest to 0. It had better not share a new line with a pin."""

    def unfitness(at: Place) -> tuple[bool, bool, float]:
        is_pinned = any(pin.score and (new.factors(pin.at) == new.factors(at)).all() for pin in pins)
        return bool(old.factors(at).any()), is_pinned, abs(old.added_at(at))

    return min((place_in(old.feature, slot) for slot in ordinary_slots(old.feature) or [0]), key=unfitness)
