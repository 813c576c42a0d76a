"""Keeping the place from which the table, and any pin, count a feature's lines."""

from dataclasses import replace

from icpath.model.additive import AdditiveModel
from icpath.model.lines.places import factors_at, ordinary_slots, place_in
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
    feature = before.feature(name)
    places = [place_in(feature, slot) for slot in ordinary_slots(feature) or [0]]
    for part in (part for part in before.parts if part.merged_on(name)):
        new, pins = (
            after.part(part.label),
            [pin for pin in after.pins if (pin.feature, pin.label) == (name, part.label)],
        )
        at = min(
            places,
            key=lambda at: (
                factors_at(feature, part.terms, at).any(),
                any(pin.score and not new.pin_factors(replace(pin, against=(at,))).any() for pin in pins),
                abs(part.added_at(name, at)),
            ),
        )
        there = part.added_at(name, at)
        if not there and not factors_at(after.feature(name), after.part(part.label).terms, at).any():
            continue
        restated = (
            replace(pin, score=pin.score - there, against=(at,))
            if (pin.feature, pin.label, pin.against) == (name, part.label, ())
            else pin
            for pin in after.pins
        )
        after = replace(after, pins=tuple(restated))
        after = after if name in part.anchors else with_anchor(after, Anchor(name, at, there, part.label))
    return after
