"""Directions in words. They speak of the target, though a scorecard's points run the other way."""

import numpy as np

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import DIRECTIONS, Feature
from icpath.model.lines.directions import BENDS, SHAPES
from icpath.review.explore.axes import Axis, effect_along

_WAYS = {
    "increasing": ("rises", "rise", "fall"),
    "decreasing": ("falls", "fall", "rise"),
    "peak": ("peaks", "peak", "dip"),
    "valley": ("dips", "dip", "peak"),
}  # what the target does, and what points do that run with it and against it


def _subject(model: AdditiveModel) -> str:
    if len(model.parts) > 1:
        return f"the score of {level_text(model.classes[model.target.leading])}"
    if model.target.is_ordered:
        return "the class"
    return "risk" if model.classes or model.baselines else "the prediction"


def _way_text(model: AdditiveModel, direction: str) -> str:
    """Such as "risk rises, points fall"."""
    own, with_it, against_it = _WAYS[direction]
    if model.points is None:
        return f"{_subject(model)} {own}"
    return f"{_subject(model)} {own}, points {with_it if model.points.unit > 0 else against_it}"


def direction_choices(model: AdditiveModel, kind: str) -> dict[str, str]:
    """Those that a kind of feature can have, and the text of each."""
    barred = set(BENDS) if model.points or kind == "ordered" else set()
    if kind == "category":
        barred = set(SHAPES)
    allowed = (word for word in DIRECTIONS if word not in barred)
    return {word: f"{word}: {_way_text(model, word)}" if word in _WAYS else word for word in allowed}


def direction_note(model: AdditiveModel, feature: Feature | None, axis: Axis) -> str:
    """The direction that holds, and the way that the feature's own lines go."""
    if feature is None:
        return ""
    note = f"Its direction is {feature.direction}."
    if feature.kind == "category":
        return note
    in_order = axis.scale.bins if axis.scale else len(feature.groups)
    pieces = effect_along(model.parts[model.target.leading], axis, feature)
    changes = np.diff([score for start, _, *scores in pieces if start < in_order for score in scores])
    rises, falls = (changes > 1e-9).any(), (changes < -1e-9).any()
    if rises and falls:
        return f"{note} As it grows, {_subject(model)} goes both up and down."
    if rises or falls:
        return f"{note} As it grows, {_way_text(model, 'increasing' if rises else 'decreasing')}."
    return note
