"""The outputs that need more than a score: risks by horizon, ordered classes, and risk groups."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.formulas import Apply, Formula, Lookup, Result, StepFunction
from icpath.model.survival import cumulative_hazards, horizons_of, risk_names
from icpath.model.table.risks import group_names
from icpath.tables.columns import Level

MOST_STRATA = 250  # each is spelled out for every horizon
STRATUM_NUMBER = "stratum_number"
# Of the logarithm of a cumulative hazard. Beyond them the risk is exactly 0 or 1, and some engines raise an error.
_LEAST_LOG, _GREATEST_LOG = -700.0, 6.0
_LOG_OF_ZERO = -1e4
_FAR = 1e6  # in score or points, beyond every change of class


def strata_feature(model: AdditiveModel) -> Feature | None:
    """The column of strata, read as a category. Its last group is empty, and takes the values without a baseline."""
    name = model.target.timing.strata if model.target.timing else None
    if name is None:
        return None
    if len(model.baselines) > MOST_STRATA:
        raise InputError(
            f"An export that scores holds at most {MOST_STRATA} strata, but {name!r} has {len(model.baselines):,}. "
            "Export to csv, which lists each one's baseline."
        )
    groups = tuple((each.stratum,) for each in model.baselines if each.stratum is not None)
    return Feature(name, "category", groups=(*groups, ()), typical=len(groups), unseen=(len(groups) + 1,))


def stratum_number(model: AdditiveModel) -> dict[str, Apply]:
    """With strata, the place of a row's baseline from 1, or 0 if it has none."""
    if (feature := strata_feature(model)) is None:
        return {}
    return {STRATUM_NUMBER: Apply("+", (0, Lookup(feature, (*range(1, len(model.baselines) + 1), 0, 0))))}


def horizon_risks(model: AdditiveModel, score: Formula, total: Result) -> dict[str, Formula]:
    """``1 - exp(-exp(score + log of the baseline's cumulative hazard))``, or missing where that is not known."""
    found: dict[str, Formula] = {}
    by_horizon = cumulative_hazards(model, np.array(horizons_of(model))).T.tolist()
    for name, hazards in zip(risk_names(model), by_horizon, strict=True):
        logs = list(map(_logarithm, hazards))
        shift: Formula
        if model.baselines[0].stratum is not None:
            shift = StepFunction(Result(STRATUM_NUMBER), tuple(range(len(logs))), (None, *logs))
        else:  # a recalibration on shorter follow-up may have left a horizon behind
            shift = StepFunction(total, (0,), (None, None)) if logs[0] is None else logs[0]
        hazard = Apply("exp", (Apply("clip", (Apply("+", (score, shift)), _LEAST_LOG, _GREATEST_LOG)),))
        found[name] = 1.0 + -1.0 * Apply("exp", (-1.0 * hazard,))
    return found


def _logarithm(hazard: float) -> float | None:
    if math.isnan(hazard):
        return None
    return math.log(hazard) if hazard else _LOG_OF_ZERO


def ordered_classes(
    model: AdditiveModel, score: Formula, total: Result, exp: Callable[[Formula], Formula]
) -> dict[str, Formula]:
    """Each class's probability as the model works it out, and the likeliest, which rises with the score."""
    found: dict[str, Formula] = {}
    ends = [-math.inf, *model.thresholds, math.inf]
    for label, low, high in zip(model.classes, ends, ends[1:], strict=False):
        factors = [
            (low, 1.0 / (1.0 + exp(low + -1.0 * score))),
            (high, 1.0 / (1.0 + exp(score + -high))),
            (high - low, -math.expm1(low - high)),
        ]
        found[f"probability_{label}"] = Apply("*", tuple(factor for end, factor in factors if math.isfinite(end)))
    return found | {"prediction": _steps(model, total, model.class_indices, model.classes)}


def risk_group(model: AdditiveModel, total: Result) -> dict[str, Formula]:
    if not (model.points and model.points.groups):
        return {}
    return {"risk_group": _steps(model, total, np.array(model.points.groups).searchsorted, group_names(model))}


def _steps(
    model: AdditiveModel, total: Result, places: Callable[[Floats], Array], labels: Sequence[Level]
) -> StepFunction:
    """The labels by score or by points, with each cut where the model's own `places` change, to the last bit.

    The search starts at the intercept, so that a model without terms breaks a tie as the model does.
    """
    scale, intercept = model.points, model.intercepts[0]
    start, own = float(scale.base if scale else intercept), np.arange(len(labels) - 1)
    low, middle, high = (np.full(len(own), start + each) for each in (-_FAR, 0, _FAR))
    while ((low < middle) & (middle < high)).any():
        is_past = places(intercept + scale.unit * (middle - scale.base) if scale else middle) > own
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        middle = (low + high) // 2 if scale else (low + high) / 2
    cuts, first = np.unique(low, return_index=True)  # a class may nowhere be the likeliest
    return StepFunction(
        total, tuple(cuts.astype(int if scale else float).tolist()), (*(labels[at] for at in first), labels[-1])
    )
