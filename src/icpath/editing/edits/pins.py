"""Holding a line at a value."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from icpath.editing.edits.anchors import reanchored
from icpath.editing.edits.base import Context, Edit, figure_text, noted, score_of, shows_multipliers
from icpath.editing.edits.rewriting import with_own_rule
from icpath.errors import ConstraintError, InputError, check_number
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import Feature
from icpath.model.lines.places import Place, line_at, ordinary_slots, place_in, place_of, place_text, slot_at
from icpath.model.records import Anchor, PinnedLine
from icpath.model.scores import Score
from icpath.tables.columns import Level


@dataclass(frozen=True)
class Pin(Edit):
    """Hold one line of the table at a value. On a sloped line, it is the score at `at` that is held.

    Parameters
    ----------
    feature : str
    at : value or None
        Any value on the line; None for the line of missing values.
    value : float or None
        As the table prints it: a score, a tariff's multiplier, or points. None takes an earlier pin away.
    reason : str, optional
    label : class label, optional
        With three or more classes, whose score.
    """

    feature: str
    at: Any
    value: float | None
    _: KW_ONLY
    reason: str = ""
    label: Any = None

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        feature, label = model.feature(self.feature), model.part(self.label).label
        at, whose = place_of(feature, self.at), "" if label is None else f" for {level_text(label)}"
        if self.value is None:
            place = place_text(feature, model.part(label).merged_on(feature.name), at)
            if (unpinned := _without_pin(model, feature, at, label)).pins == model.pins:
                raise InputError(f"{place} has no pin to take away.")
            return noted(unpinned, f"Unpinned {place}{whose}.", self.reason)

        multiplies = shows_multipliers(model)
        # Lines are sums of shared terms, so one that is far larger than the others would cost them their digits.
        sizes = (abs(line.score) + abs(line.rise) for line in model.part(label).lines)
        usual = 1.0 if model.points else max([1.0, *sizes])
        value = check_number("A pin's value", self.value, above=0 if multiplies else -math.inf, largest=1e6 * usual)
        if model.points and not value.is_integer():
            raise ConstraintError(f"A points model has whole points, so a line cannot be pinned at {value:g}.")
        if not all(term.merges for term in model.part(label).slopes_on(feature.name)):
            raise InputError(
                f"A pin holds a line at one value, but the score changes with each unit of {feature.name!r}."
            )
        score, slot = score_of(model, value), slot_at(feature, at)
        # A neutral line has a term of its own. Only one with enough rows to matter to the others is fitted with them.
        is_neutral = slot in feature.neutral_slots
        is_apart = is_neutral and context.rows.alone(feature).slot_tallies(0)[slot].weight <= (feature.thin_below or 0)
        if (slot >= feature.n_main or is_neutral) and not is_apart:
            is_needed = bool(score) or feature.name in model.part(label).anchors
            model = with_own_rule(model, feature, slot, label, needed=is_needed)
        model = _without_pin(model, model.feature(feature.name), at, label)
        pin = _pin(model.part(label), feature.name, at, score)
        if abs(pin.score) > 1e-12 and not is_apart and not model.part(label).pin_factors(pin).any():
            model = _anchored_elsewhere(model, pin, context)
            pin = _pin(model.part(label), feature.name, at, score)
        description = f"Pinned {pinned_place(model.part(label), pin)} at {pinned_text(model, pin)}{whose}."
        return noted(replace(model, pins=(*model.pins, pin)), description, self.reason)

    def _freed(self, model: AdditiveModel) -> list[Place]:
        return [place_of(model.feature(self.feature), self.at)]

    @property
    def _depends_on_scale(self) -> bool:
        return self.value is not None

    def _in_points(self, unit: float) -> Edit:
        return self if self.value is None else replace(self, value=round(check_number("A pin", self.value) / unit))


def _pin(part: Score, name: str, at: Place, shown: float) -> PinnedLine:
    if anchor := part.anchors.get(name):
        return PinnedLine(name, at, shown - anchor.score, part.label, (anchor.at,))
    return PinnedLine(name, at, shown, part.label)


def _without_pin(model: AdditiveModel, feature: Feature, at: Place, label: Level | None) -> AdditiveModel:
    line = line_at(feature, model.part(label).merged_on(feature.name), at) or ()
    kept = (
        each
        for each in model.pins
        if (each.feature, each.label) != (feature.name, label)
        or (slot_at(feature, each.at) not in line and each.at != at)
    )
    return replace(model, pins=tuple(kept))


def _anchored_elsewhere(model: AdditiveModel, pin: PinnedLine, context: Context) -> AdditiveModel:
    """A pin on the line that the others are measured from needs another line to stand still: the largest."""
    part, feature = model.part(pin.label), model.feature(pin.feature)
    anchor, weights = part.anchors.get(feature.name), context.rows.alone(feature).slot_tallies(0)
    slots = sorted(ordinary_slots(feature), key=lambda slot: -weights[slot].weight)
    places = (place_in(feature, slot) for slot in slots)
    others = [at for at in places if part.pin_factors(replace(pin, at=at)).any()]
    if not others or (anchor.is_base if anchor else not context.freeze):
        raise ConstraintError(
            f"{pinned_place(part, pin)} is the reference line, which is {int(shows_multipliers(model))} by "
            f"definition. Pin another line of {feature.name!r}, "
            f"{'freeze the others, ' * bool(others and not anchor)}or add a cut."
        )
    fitted = context.rows.model.part(pin.label)
    source = fitted if feature.name in fitted.features and feature.is_numeric else part
    shown = source.added_at(feature.name, others[0]) - source.shifts[feature.name]
    return reanchored(model, Anchor(feature.name, others[0], shown, pin.label))


def pinned_place(part: Score, pin: PinnedLine) -> str:
    return place_text(part.features[pin.feature], part.merged_on(pin.feature), pin.at)


def pinned_score(model: AdditiveModel, pin: PinnedLine) -> float:
    anchor = model.part(pin.label).anchors.get(pin.feature)
    return pin.score + anchor.score if anchor and pin.against == (anchor.at,) else pin.score


def pinned_text(model: AdditiveModel, pin: PinnedLine) -> str:
    return figure_text(model, pinned_score(model, pin))
