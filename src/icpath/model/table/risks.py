"""The risk that goes with each total of points."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import check_number, warn
from icpath.model.additive import AdditiveModel
from icpath.model.survival import at_times, horizons_of
from icpath.tables.columns import Level

_NORMAL_95 = 1.959963984540054
_GROUP_NAMES = {2: ("low", "high"), 3: ("low", "intermediate", "high"), 4: ("low", "intermediate", "high", "very high")}


class Risk(NamedTuple):
    """`low` and `high` bound a 95% interval, if the model has one.

    `of` tells a total's risks apart: a stratum and a horizon, or the class that is reached at least.
    """

    total: int
    risk: float | None
    low: float | None
    high: float | None
    of: dict[str, Level]


def totals_of(model: AdditiveModel) -> tuple[list[int], Floats]:
    """Each total that the lines of a points model can reach, or lie between, and its score."""
    scale, (part,) = model.points, model.parts
    assert scale is not None
    ends: dict[Any, list[int]] = {}
    for line in part.lines:
        ends.setdefault(line.term or line.features, [0] if line.term else []).append(round(line.score / scale.unit))
    totals = np.arange(sum(map(min, ends.values())), sum(map(max, ends.values())) + 1)
    return (totals + model.base_points).tolist(), part.base + scale.unit * totals


def risks(model: AdditiveModel) -> list[Risk]:
    model.require("scale")
    totals, scores = totals_of(model)
    found = []
    for of, columns in _by_horizon(model, scores) if model.baselines else _by_class(model, scores):
        cells = ([None if math.isnan(each) else each for each in column.tolist()] for column in columns)
        found += [Risk(total, risk, low, high, of) for total, risk, low, high in zip(totals, *cells, strict=True)]
    return found


def _by_class(model: AdditiveModel, scores: Floats) -> Iterator[tuple[dict[str, Level], list[Floats]]]:
    assert model.points is not None
    constant, mixed, squared = model.points.uncertainty or (np.nan,) * 3
    margins = _NORMAL_95 * np.sqrt(np.maximum(constant + 2 * mixed * scores + squared * scores**2, 0))
    for label, threshold in zip(model.classes[1:], model.thresholds or (0.0,), strict=True):
        columns = [
            model.target.link.inverse(scores - threshold + side * margins if side else scores - threshold)
            for side in (0, -1, 1)
        ]
        yield {"class": label} if model.thresholds else {}, columns


def _by_horizon(model: AdditiveModel, scores: Floats) -> Iterator[tuple[dict[str, Level], list[Floats]]]:
    """The intervals are Tsiatis's, on the logarithm of the cumulative hazard, for a Cox regression on the total."""
    assert model.points is not None
    for baseline, horizon in itertools.product(model.baselines, horizons_of(model)):
        hazard, margins = float(at_times(baseline, baseline.hazards, np.array(horizon))), np.full(len(scores), np.nan)
        if hazard > 0 and baseline.variances and model.points.uncertainty:
            variance, mean = (
                at_times(baseline, each, np.array(horizon)) for each in (baseline.variances, baseline.mean_scores)
            )
            margins = _NORMAL_95 * np.sqrt(variance / hazard**2 + model.points.uncertainty[2] * (scores - mean) ** 2)
        shifted = (scores, scores - margins, scores + margins)
        of = {} if baseline.stratum is None else {"stratum": baseline.stratum}
        yield of | {"horizon": horizon}, [-np.expm1(-hazard * np.exp(np.minimum(each, 700))) for each in shifted]


def baseline_records(model: AdditiveModel) -> list[dict[str, Any]]:
    """What turns a score into a risk: each later class's threshold, or the hazard and the risk of the score 0."""
    found: list[dict[str, Any]] = [
        {"class": label, "threshold": at} for label, at in zip(model.classes[1:], model.thresholds, strict=False)
    ]
    for baseline, horizon in itertools.product(model.baselines, horizons_of(model)):
        hazard = float(at_times(baseline, baseline.hazards, np.array(horizon)))
        figures = {"cumulative_hazard": hazard, "risk": -math.expm1(-hazard)}
        of = {} if baseline.stratum is None else {"stratum": baseline.stratum}
        found.append(of | {"horizon": horizon} | (dict.fromkeys(figures) if math.isnan(hazard) else figures))
    return found


def scale_records(model: AdditiveModel) -> list[dict[str, Any]]:
    """What leads from a total to a risk, a class or a group. Most models need none beside their lines."""
    if model.points and (model.target.loss.has_baseline or has_groups(model)):
        return risk_records(model)
    return baseline_records(model)


def has_groups(model: AdditiveModel) -> bool:
    return bool(model.points and model.points.groups)


def group_names(model: AdditiveModel) -> tuple[str, ...]:
    """From the least risk up."""
    count = len(model.points.groups) + 1 if model.points else 1
    return _GROUP_NAMES.get(count) or tuple(f"group {number + 1}" for number in range(count))


def groups_of(model: AdditiveModel, scores: Floats) -> Array:
    assert model.points is not None
    return np.asarray(np.array(group_names(model))[np.searchsorted(model.points.groups, scores)])


def group_by_total(model: AdditiveModel) -> dict[int, str]:
    """Empty if the model has no risk groups."""
    totals, scores = totals_of(model)
    return (
        dict(zip(totals, groups_of(model, scores).tolist(), strict=True))
        if model.points and model.points.groups
        else {}
    )


def risk_records(model: AdditiveModel) -> list[dict[str, Any]]:
    groups = group_by_total(model)
    return [
        {"total": each.total}
        | ({"group": groups[each.total]} if groups else {})
        | each.of
        | {"risk": each.risk, "low": each.low, "high": each.high}
        for each in risks(model)
    ]


def check_cutoff(model: AdditiveModel, cutoff: float | None) -> None:
    """A risk that is given for a number of points would put every row on one side."""
    if cutoff is None or model.points is None:
        return
    options: dict[object, list[float]] = {}
    for line in model.parts[0].lines:  # a row is on one line of each feature, and a pair holds or not
        options.setdefault(line.term or line.features, [0.0] * bool(line.term)).append(line.score / model.points.unit)
    least, most = (model.base_points + round(sum(map(pick, options.values()))) for pick in (min, max))
    if not least <= check_number("cutoff", cutoff) <= most + 1 or 0 < cutoff < 1:
        warn(f"The cut-off is in points, which run from {least} to {most}. Check that {cutoff:g} is meant.")
