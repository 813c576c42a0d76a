"""Holding a line at a value."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.editing.edits.anchors import reanchored
from icpath.editing.edits.base import Context, Edit, figure_text, noted, score_of, shows_multipliers
from icpath.errors import ConstraintError, InputError, check_number
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import UNSEEN
from icpath.model.lines.places import Place, ordinary_slots, place_in, place_of, slot_at
from icpath.model.lines.shape import Shape
from icpath.model.records import Anchor, PinnedLine
from icpath.model.scores import Score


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
        shape = model.shape(self.feature, model.part(self.label).label)
        at = place_of(shape.feature, self.at)
        whose = "" if shape.label is None else f" for {level_text(shape.label)}"
        if self.value is None:
            if (unpinned := _without_pin(model, shape, at)).pins == model.pins:
                raise InputError(f"{shape.text_at(at)} has no pin to take away.")
            return noted(unpinned, f"Unpinned {shape.text_at(at)}{whose}.", self.reason)
        score, slot, feature = self._score(model, shape), slot_at(shape.feature, at), shape.feature
        # A neutral line has a term of its own. Only one with enough rows to matter to the others is fitted with them.
        is_neutral = slot in feature.neutral_slots
        is_apart = is_neutral and context.weights(feature)[slot] <= (feature.thin_below or 0)
        is_as_now = not is_neutral and _shows(shape, at, score)
        is_outside = is_neutral or (slot >= feature.n_main and not _is_grouped(model, shape))
        if is_outside and not (is_apart or is_as_now):
            model = model.with_shape(shape.untied([slot]))
        shape = model.shape(shape.name, shape.label)
        model = _without_pin(model, shape, at)
        if not (is_apart or _shows(shape, at, score) or _can_be_measured(shape, at, context.freeze)):
            model = _anchored_elsewhere(model, shape, at, context)
        shape = model.shape(shape.name, shape.label)
        if slot < feature.n_main and not (is_apart or is_as_now):
            model = model.with_shape(_without_riders(model, shape, at))
        against, origin = ((shape.anchor.at,), shape.anchor.score) if shape.anchor else ((), 0.0)
        pin = PinnedLine(shape.name, at, score - origin, shape.label, against)
        description = f"Pinned {shape.text_at(at)} at {pinned_text(model, pin)}{whose}."
        return noted(replace(model, pins=(*model.pins, pin)), description, self.reason)

    def _score(self, model: AdditiveModel, shape: Shape) -> float:
        # Lines are sums of shared terms, so one that is far larger than the others would cost them their digits.
        sizes = (abs(line.score) + abs(line.rise) for line in model.part(shape.label).lines)
        usual = 1.0 if model.points else max([1.0, *sizes])
        least = 0 if shows_multipliers(model) else -math.inf
        value = check_number("A pin's value", self.value, above=least, largest=1e6 * usual)
        if model.points and not value.is_integer():
            raise ConstraintError(f"A points model has whole points, so a line cannot be pinned at {value:g}.")
        if shape.is_per_unit:
            raise InputError(
                f"A pin holds a line at one value, but the score changes with each unit of {shape.name!r}."
            )
        return score_of(model, value)

    def _freed(self, before: AdditiveModel, model: AdditiveModel) -> list[Place]:
        at = place_of(model.feature(self.feature), self.at)
        if self.value is not None and self.feature in before.by_name:
            shape = before.shape(self.feature, model.part(self.label).label)
            if slot_at(shape.feature, at) != UNSEEN and _shows(shape, at, score_of(model, self.value)):
                return []
        shape = model.shape(self.feature, model.part(self.label).label)
        if at is None and _is_grouped(model, shape):  # the levels of its group go with it
            return [at, *(each for each in shape.ordinary_places if (shape.factors(each) == shape.factors(at)).all())]
        return [at]

    @property
    def _depends_on_scale(self) -> bool:
        return self.value is not None

    def _in_points(self, unit: float) -> Edit:
        return self if self.value is None else replace(self, value=round(check_number("A pin", self.value) / unit))


def _shows(shape: Shape, at: Place, score: float) -> bool:
    return math.isclose(shape.shown_at(at), score, abs_tol=1e-12)


def _can_be_measured(shape: Shape, at: Place, is_frozen: bool) -> bool:
    """From where the table counts now. Under a freeze, a slope cannot turn about a base that lies on it."""
    factors = shape.shown_factors(at)[0]
    turns_about_base = shape.line_at(at) is not None and bool((factors % 1).any())
    return _are_far_apart(factors) and not (is_frozen and turns_about_base)


def _are_far_apart(factors: Floats) -> bool:
    """Whether a term parts two places by at least half of itself.

    If none does, a pin that is measured across them is a lever, which throws a slope's far end further than itself.
    """
    return bool((np.abs(factors) >= 0.5).any())


def _without_pin(model: AdditiveModel, shape: Shape, at: Place) -> AdditiveModel:
    def is_there(pin: PinnedLine) -> bool:
        is_own = (pin.feature, pin.label) == (shape.name, shape.label)
        return is_own and (pin.at == at or slot_at(shape.feature, pin.at) in (shape.line_at(at) or ()))

    return replace(model, pins=tuple(pin for pin in model.pins if not is_there(pin)))


def _is_grouped(model: AdditiveModel, shape: Shape) -> bool:
    """Whether the user laid out a category's lines, and so meant any missing values to be where they are."""
    return shape.feature.kind == "category" and any(model.keeps(term, even_if_thin=True) for term in shape.own)


def _without_riders(model: AdditiveModel, shape: Shape, at: Place) -> Shape:
    """Missing values and codes that share a term with a pinned line are not meant, unless the user grouped them."""
    if _is_grouped(model, shape):
        return shape
    return shape.untied(shape.tied_slots(itertools.compress(shape.own, shape.shown_factors(at)[0])))


def _anchored_elsewhere(model: AdditiveModel, shape: Shape, at: Place, context: Context) -> AdditiveModel:
    """A pin at or near the place that the lines are measured from needs another to stand still: the largest."""
    weights = context.weights(shape.feature)
    slots = sorted(ordinary_slots(shape.feature), key=lambda slot: -weights[slot])
    places = (place_in(shape.feature, slot) for slot in slots)
    if not (others := [each for each in places if _are_far_apart(shape.factors(each) - shape.factors(at))]):
        raise ConstraintError(
            f"{shape.text_at(at)} is the only line of {shape.name!r}, so it is {int(shows_multipliers(model))} by "
            "definition. Add a cut first."
        )
    fitted = context.rows.model  # earlier edits of this refit have no values yet in `shape`
    source = (
        fitted.shape(shape.name, shape.label) if shape.name in fitted.by_name and shape.feature.is_numeric else shape
    )
    return reanchored(model, Anchor(shape.name, others[0], source.shown_at(others[0]), shape.label))


def pinned_place(part: Score, pin: PinnedLine) -> str:
    return part.shapes[pin.feature].text_at(pin.at)


def pinned_score(model: AdditiveModel, pin: PinnedLine) -> float:
    anchor = model.part(pin.label).anchors.get(pin.feature)
    return pin.score + anchor.score if anchor and pin.against == (anchor.at,) else pin.score


def pinned_text(model: AdditiveModel, pin: PinnedLine) -> str:
    return figure_text(model, pinned_score(model, pin))
