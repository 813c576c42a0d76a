"""A model as a few formulas, which every export then only has to spell."""

import math
from collections.abc import Iterable
from typing import Any

from icpath.errors import InputError
from icpath.export.baselines import horizon_risks, ordered_classes, risk_group, strata_feature, stratum_number
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.formulas import Apply, Formula, Number, Result, StepFunction
from icpath.model.records import Offset
from icpath.model.scores import Score

LARGEST_EXPONENT = 700.0  # some engines raise an error where exp overflows
_EXPONENT_OF_ZERO = -800.0  # exp gives exactly 0 here, as it must for an exposure of 0


def _sum(model: AdditiveModel, part: Score) -> Apply:
    """One score, or a points model's points."""
    terms = [model.base_points, *part.summands(model.points.unit)] if model.points else [part.base, *part.summands()]
    if model.collar:
        terms = [collared(model, Apply("+", tuple(terms)))]
    return Apply("+", (*terms, *map(offset_formula, model.offsets)))


def collared(model: AdditiveModel, total: Formula) -> Formula:
    """A sum of the base and the lines, in scores or points, within the model's collar."""
    assert model.collar is not None
    scores: Any = model.parts[0].collar
    for function, end, score in zip(("max", "min"), (model.collar.low, model.collar.high), scores, strict=True):
        if end is not None:
            total = Apply(function, (total, round(end) if model.points else score))
    return total


def offset_formula(offset: Offset) -> Formula:
    return Apply("ln", (Number(offset.column),)) if offset.is_exposure else Number(offset.column)


def input_features(model: AdditiveModel) -> tuple[Feature, ...]:
    """The model's features, and any strata."""
    return *model.features, *filter(None, [strata_feature(model)])


def input_columns(model: AdditiveModel) -> tuple[str, ...]:
    """Those that scoring needs, and any strata."""
    return tuple(dict.fromkeys([*model.columns, *(each.name for each in input_features(model))]))


def output_type(formula: Formula) -> type:
    """str or bool for a class or group of that type, and otherwise float."""
    kind = type(formula.values[-1]) if isinstance(formula, StepFunction) else float
    return kind if kind in (str, bool) else float


def formulas(model: AdditiveModel) -> tuple[dict[str, Apply], dict[str, Formula]]:
    """The outputs that are sums over the columns, and those that follow from them. The scores come first."""
    for feature in input_features(model):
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
        whole = Apply("+", tuple(chances.values()))
        return sums, {name: chance / whole for name, chance in chances.items() if link.gives_probabilities}
    part, total = model.parts[0], Result("points" if model.points else "score")
    sums = {total.name: _sum(model, part), **stratum_number(model)}
    if "scale" in model.lacks:
        return sums, {"score": total} if model.points else {}
    score: Formula = total
    following: dict[str, Formula] = {}
    if points := model.points:
        following["score"] = score = part.intercept + points.unit * (total + -points.base)
    if model.baselines:
        following |= {"relative_hazard": exp(score), **horizon_risks(model, score, total)}
    elif model.thresholds:
        following |= ordered_classes(model, score, total, exp)
    elif model.target.loss.predicts_outcomes:
        following["probability" if model.classes else "prediction"] = link.formula(score, exp)
    return sums, following | risk_group(model, total)


def applied(function: str, operands: Iterable[str], spellings: dict[str, str]) -> str:
    """A function in a language that has these `spellings`, and writes any other between its operands."""
    if function in spellings:
        return spellings[function].format(*operands)
    return "(" + f" {function} ".join(operands) + ")"


def leaves(formula: Formula) -> list[Formula]:
    """The operands of its arithmetic, at any depth. A lookup counts as one."""
    if isinstance(formula, Apply):
        return [each for operand in formula.operands for each in leaves(operand)]
    return [formula]


def has_long_levels(feature: Feature) -> bool:
    """Whether a category has whole numbers so long that a float64 does not tell them from their neighbours."""
    return not feature.is_numeric and any(type(level) is int and abs(level) >= 2**53 for level in feature.slot_of_level)


def check_levels_fit_floats(model: AdditiveModel, format_name: str) -> None:
    for feature in filter(has_long_levels, input_features(model)):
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
