"""A model as a few formulas, which every export then only has to spell."""

import math
from typing import Any

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.formulas import Apply, Formula, Number, Result
from icpath.model.scores import Score

LARGEST_EXPONENT = 700.0  # some engines raise an error where exp overflows
_EXPONENT_OF_ZERO = -800.0  # exp gives exactly 0 here, as it must for an exposure of 0


def _sum(model: AdditiveModel, part: Score) -> Apply:
    """One score, or a points model's points."""
    terms = [model.base_points, *part.summands(model.points.unit)] if model.points else [part.base, *part.summands()]
    terms += [
        Apply("ln", (Number(each.column),)) if each.is_exposure else Number(each.column) for each in model.offsets
    ]
    return Apply("+", tuple(terms))


def formulas(model: AdditiveModel) -> tuple[dict[str, Apply], dict[str, Formula]]:
    """The outputs that are sums over the columns, and those that follow from them."""
    for feature in model.features:
        if any(level in (math.inf, -math.inf) for level in feature.slot_of_level):
            raise InputError(f"The category {feature.name!r} has infinity as a level. Make it missing, and fit again.")
    link, is_bounded = model.target.link, not (model.has_slopes or model.offsets)

    def exp(power: Formula) -> Apply:
        return Apply("exp", (power if is_bounded else Apply("clip", (power, _EXPONENT_OF_ZERO, LARGEST_EXPONENT)),))

    if len(model.parts) > 1:
        sums = {f"score_{part.label}": _sum(model, part) for part in model.parts}
        chances = {
            f"probability_{part.label}": link.formula(Result(f"score_{part.label}"), exp) for part in model.parts
        }
        total = Apply("+", tuple(chances.values()))
        return sums, {name: chance / total for name, chance in chances.items() if link.gives_probabilities}
    part = model.parts[0]
    if "scale" in model.lacks:
        return (
            ({"points": _sum(model, part)}, {"score": Result("points")})
            if model.points
            else ({"score": _sum(model, part)}, {})
        )
    if points := model.points:
        score = part.intercept + points.unit * (Result("points") + -points.base)
        return {"points": _sum(model, part)}, {"score": score, "probability": link.formula(score, exp)}
    following = {"probability" if model.classes else "prediction": link.formula(Result("score"), exp)}
    return {"score": _sum(model, part)}, following if model.target.loss.predicts_outcomes else {}


def has_long_levels(feature: Feature) -> bool:
    """Whether a category has whole numbers so long that a float64 does not tell them from their neighbours."""
    return not feature.is_numeric and any(type(level) is int and abs(level) >= 2**53 for level in feature.slot_of_level)


def check_levels_fit_floats(model: AdditiveModel, format_name: str) -> None:
    for feature in filter(has_long_levels, model.features):
        if len(set(map(float, feature.slot_of_level))) < len(feature.slot_of_level):
            raise InputError(
                f"{format_name} takes numbers as float64, which cannot tell the levels of {feature.name!r} apart. "
                "Make that column text, and fit again."
            )


def unused_name(name: str, taken: Any) -> str:
    """The name, with underscores added until it is not among those taken."""
    while name in taken:
        name += "_"
    return name
