"""The grid on which whole points add up exactly, and a model's place on it."""

import math
from dataclasses import replace

from icpath.model.additive import AdditiveModel
from icpath.model.records import Points

_BITS = 36


def short_unit(value: float) -> float:
    """The score of one point, cut short so that its whole multiples add up exactly."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(math.trunc(fraction * 2**_BITS), exponent - _BITS)


def on_grid(intercept: float, unit: float) -> float:
    grid = 2.0 ** (math.frexp(unit)[1] - _BITS)
    return round(intercept / grid) * grid


def with_whole_base(scale: Points, intercept: float) -> tuple[Points, float]:
    """A scorecard's base in the whole points nearest to this intercept, and the intercept that those stand for."""
    if scale.base_score is None or scale.base_odds is None:
        return scale, intercept
    base = round(scale.base_score + (intercept + math.log(scale.base_odds)) / scale.unit)
    return replace(scale, base=base), scale.unit * (base - scale.base_score) - math.log(scale.base_odds)


def with_pins_in_points(model: AdditiveModel, old_unit: float, unit: float) -> AdditiveModel:
    """Pins and anchors in whole points of the `old_unit`, each of which now has the score `unit`."""
    pins = tuple(replace(pin, score=round(pin.score / old_unit) * unit) for pin in model.pins)
    anchors = tuple(replace(each, score=round(each.score / old_unit) * unit) for each in model.presentation.anchors)
    return replace(model, pins=pins, presentation=replace(model.presentation, anchors=anchors))
