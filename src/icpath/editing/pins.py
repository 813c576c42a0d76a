"""Holding a line at a value."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from icpath.editing.edits import noted
from icpath.editing.rewriting import with_own_rule
from icpath.errors import ConstraintError, InputError, check_number
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.places import line_at, place_of, place_text, slot_at
from icpath.model.records import PinnedLine
from icpath.model.scores import Score


@dataclass(frozen=True)
class Pin:
    """Hold one line of the table at a value. On a sloped line, it is the score at `at` that is held.

    Parameters
    ----------
    feature : str
    at : value or None
        Any value on the line; None for the line of missing values.
    value : float
        As the table prints it: a score, a tariff's multiplier, or points.
    reason : str, optional
    label : class label, optional
        With three or more classes, whose score.
    """

    feature: str
    at: Any
    value: float
    _: KW_ONLY
    reason: str = ""
    label: Any = None

    def _apply(self, model: AdditiveModel) -> AdditiveModel:
        feature, label = model.feature(self.feature), model.part(self.label).label
        multiplies = model.target.link.multiplies
        value = check_number("A pin's value", self.value, above=0 if multiplies else -math.inf)
        score = math.log(value) if multiplies else value * model.points.unit if model.points else value
        if model.points and not value.is_integer():
            raise ConstraintError(f"A points model has whole points, so a line cannot be pinned at {value:g}.")
        at = place_of(feature, self.at)
        anchor, slot = model.part(label).anchors.get(feature.name), slot_at(feature, at)
        pin = (
            PinnedLine(feature.name, at, score - anchor.score, label, (anchor.at,))
            if anchor
            else PinnedLine(feature.name, at, score, label)
        )
        if not all(term.merges for term in model.part(label).slopes_on(feature.name)):
            raise InputError(
                f"A pin holds a line at one value, but the score changes with each unit of {feature.name!r}."
            )
        if slot >= feature.n_main:
            model = with_own_rule(model, feature, slot, label, needed=bool(score) or anchor is not None)
            feature = model.feature(self.feature)
        part = model.part(label)
        place = pinned_place(part, pin)
        if pin.score and not part.pin_factors(pin).any():
            raise ConstraintError(
                f"{place} is the reference line, which is {int(multiplies)} by definition. "
                f"Pin another line of {feature.name!r}, or add a cut."
            )
        line = line_at(feature, part.merged_on(feature.name), at) or ()
        kept = [
            each
            for each in model.pins
            if (each.feature, each.label) != (feature.name, label)
            or (slot_at(feature, each.at) not in line and each.at != at)
        ]
        whose = "" if label is None else f" for {level_text(label)}"
        description = f"Pinned {place} at {pinned_text(model, pin)}{whose}."
        return noted(replace(model, pins=(*kept, pin)), description, self.reason)


def pinned_place(part: Score, pin: PinnedLine) -> str:
    return place_text(part.features[pin.feature], part.merged_on(pin.feature), pin.at)


def pinned_text(model: AdditiveModel, pin: PinnedLine) -> str:
    anchor = model.part(pin.label).anchors.get(pin.feature)
    score = pin.score + anchor.score if anchor and pin.against == (anchor.at,) else pin.score
    if model.points:
        return f"{score / model.points.unit:.0f} points"
    return f"x {math.exp(min(score, 700)):g}" if model.target.link.multiplies else f"{score:g}"
