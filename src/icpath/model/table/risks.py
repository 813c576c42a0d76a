"""The risk that goes with each total of points."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import check_number, warn
from icpath.model.additive import AdditiveModel
from icpath.model.records import Baseline
from icpath.model.survival import at_times, horizons_of
from icpath.model.table.figures import points_of
from icpath.tables.columns import Level

_Of = dict[str, Level]  # which of a total's risks is meant
_NORMAL_95 = 1.959963984540054
_GROUP_NAMES = {2: ("low", "high"), 3: ("low", "intermediate", "high"), 4: ("low", "intermediate", "high", "very high")}


def _total_range(model: AdditiveModel) -> range:
    """From the least to the greatest sum of a points model's lines, within any collar and without its base."""
    options: dict[object, list[int]] = {}
    for line in model.parts[0].lines:  # a row is on one line of each feature, and a pair holds or not
        options.setdefault(line.term or line.features, [0] if line.term else []).append(points_of(model, line))
    least, most = (sum(map(extreme, options.values())) for extreme in (min, max))
    if model.collar and model.points:
        part = model.parts[0]
        scores = part.collared(part.base + model.points.unit * np.array([least, most]))
        least, most = model.points_of(scores) - model.base_points
    return range(least, most + 1)


def totals_of(model: AdditiveModel) -> tuple[list[int], Floats]:
    """Each total that the lines of a points model can reach, or lie between, and its score."""
    assert model.points is not None
    totals = np.array(_total_range(model))
    return (totals + model.base_points).tolist(), model.parts[0].base + model.points.unit * totals


def risk_records(model: AdditiveModel) -> list[dict[str, Any]]:
    """Each "total", any "group", and its "risk", between the "low" and "high" ends of any 95% interval.

    A total has a record for each "stratum" and "horizon", or for each "class" that is reached at least.
    """
    model.require("scale")
    assert model.points is not None
    totals, scores = totals_of(model)
    found = []
    by_outcome = _by_horizon if model.baselines else _by_class
    for of, risks in by_outcome(model, scores, model.points.uncertainty or (math.nan,) * 3):
        for total, group, own in zip(totals, groups_of(model, scores).tolist(), risks.T.tolist(), strict=True):
            risk, low, high = (None if math.isnan(each) else each for each in own)
            start = {"total": total, "group": group} if model.points.groups else {"total": total}
            found.append(start | of | {"risk": risk, "low": low, "high": high})
    return found


def _by_class(model: AdditiveModel, scores: Floats, uncertainty: Sequence[float]) -> Iterator[tuple[_Of, Floats]]:
    constant, mixed, squared = uncertainty
    margins = _NORMAL_95 * np.sqrt(np.maximum(constant + 2 * mixed * scores + squared * scores**2, 0))
    for label, threshold in zip(model.classes[1:], model.thresholds or (0.0,), strict=True):
        of = {"class": label} if model.thresholds else {}
        yield of, model.target.link.inverse(_with_interval(scores - threshold, margins))


def _by_horizon(model: AdditiveModel, scores: Floats, uncertainty: Sequence[float]) -> Iterator[tuple[_Of, Floats]]:
    """The intervals are Tsiatis's, on the logarithm of the cumulative hazard, for a Cox regression on the total."""
    for of, baseline, time, hazard in _hazards(model):
        margins = scores * math.nan
        if hazard > 0 and baseline.variances:
            variance, mean = (at_times(baseline, each, time) for each in (baseline.variances, baseline.mean_scores))
            margins = _NORMAL_95 * np.sqrt(variance / hazard**2 + uncertainty[2] * (scores - mean) ** 2)
        yield of, -np.expm1(-hazard * np.exp(np.minimum(_with_interval(scores, margins), 700)))


def _with_interval(scores: Floats, margins: Floats) -> Floats:
    return np.array([scores, scores - margins, scores + margins])


def _hazards(model: AdditiveModel) -> Iterator[tuple[_Of, Baseline, Floats, float]]:
    """For each stratum and horizon: its baseline, the time, and the cumulative hazard of the score 0."""
    for baseline, horizon in itertools.product(model.baselines, horizons_of(model)):
        of, time = {} if baseline.stratum is None else {"stratum": baseline.stratum}, np.array(horizon)
        yield of | {"horizon": horizon}, baseline, time, float(at_times(baseline, baseline.hazards, time))


def baseline_records(model: AdditiveModel) -> list[dict[str, Any]]:
    """What turns a score into a risk: each later class's threshold, or the hazard and the risk of the score 0."""
    found: list[dict[str, Any]] = [
        {"class": label, "threshold": at} for label, at in zip(model.classes[1:], model.thresholds, strict=False)
    ]
    for of, _, _, hazard in _hazards(model):
        figures = {"cumulative_hazard": hazard, "risk": -math.expm1(-hazard)}
        found.append(of | (dict.fromkeys(figures) if math.isnan(hazard) else figures))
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


def check_cutoff(model: AdditiveModel, cutoff: float | None) -> None:
    """A risk that is given for a number of points would put every row on one side."""
    if cutoff is None or model.points is None:
        return
    sums = _total_range(model)
    least, most = model.base_points + sums[0], model.base_points + sums[-1]
    if not least <= check_number("cutoff", cutoff) <= most + 1 or 0 < cutoff < 1:
        warn(f"The cut-off is in points, which run from {least} to {most}. Check that {cutoff:g} is meant.")
