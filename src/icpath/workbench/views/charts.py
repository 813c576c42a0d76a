"""All that a feature's chart shows, by position along its axis. The page only turns that into pixels."""

import itertools
import math
from typing import Any

import numpy as np

from icpath.editing.edits.base import figure_of
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.features import Feature
from icpath.model.lines.places import Place
from icpath.model.lines.shape import Shape
from icpath.review.explore.axes import Axis, Scale, effect_along
from icpath.review.outcomes.base import View
from icpath.workbench.history import Snapshot
from icpath.workbench.views.lines import as_given
from icpath.workbench.views.predictions import figures_by, rate_name, rate_note, score_behind


def chart_view(now: Snapshot, view: View, axis: Axis, name: str, kind: str) -> dict[str, Any]:
    model, scale = now.current, axis.scale
    index, feature = score_behind(model, view).index, model.by_name.get(name)
    bins = figures_by(view, axis.codes, len(axis.labels))
    found = {
        "rateName": rate_name(view),
        "rateNote": rate_note(view),
        "isShare": view.outcomes.is_share,
        "neutral": figure_of(model, 0.0),
        "bins": [{"label": label} | own for label, own in zip(axis.labels, bins, strict=True)],
        "effect": _effect(model, index, axis, feature),
    }
    if scale is None:
        cuts = range(len(feature.groups)) if feature and kind == "ordered" else ()
        stops = [stop_at(feature, axis, cut) for cut in cuts] if feature else []
        return found | {"ranges": 0, "marks": [], "dots": [], "before": [], "isEven": True, "stops": stops}
    gaps, shown = np.diff(scale.ticks), feature or Feature(name, kind)
    return found | {
        "ranges": scale.bins,
        "marks": [(position, number_text(value, kind == "date")) for position, value in _marks(scale)],
        "dots": _dots(model, index, scale, feature) if feature else [],
        "before": _effect(now.previous, index, axis, feature) if now.previous else [],
        "isEven": bool(np.allclose(gaps[1:], gaps[:-1], rtol=1e-3, atol=0)),
        "stops": [stop_at(shown, axis, cut) for cut in _round_values(scale)],
    }


def _effect(model: AdditiveModel, index: int, axis: Axis, feature: Feature | None) -> list[list[float]]:
    if feature is None or feature.name not in model.by_name or model.by_name[feature.name].kind != feature.kind:
        return []
    pieces = effect_along(model.parts[index], axis, feature)
    return [[start, end, figure_of(model, first), figure_of(model, last)] for start, end, first, last in pieces]


def _marks(scale: Scale) -> list[tuple[float, float]]:
    """The positions and values to label. The outer bins of ranges take the tails too, so their far ends get none."""
    if scale.is_discrete:
        return [(place + 0.5, value) for place, value in enumerate(scale.ticks.tolist())]
    return list(enumerate(scale.ticks[1:-1].tolist(), 1))


def _dots(model: AdditiveModel, index: int, scale: Scale, feature: Feature) -> list[tuple[float, float]]:
    """The effect at each of a few values. Among ranges, that at each cut, which shows the side that it belongs to."""
    if scale.is_discrete:
        values, positions = scale.ticks, np.arange(scale.bins) + 0.5
    else:
        values = np.setdiff1d(model.shape(feature.name).cuts, feature.special)
        positions = scale.position(values)
    part = model.parts[index]
    scores = part.curve(feature, values) - part.shifts[feature.name]
    return [(at, figure_of(model, score)) for at, score in zip(positions.tolist(), scores.tolist(), strict=True)]


def _round_values(scale: Scale) -> list[float]:
    """Those at which a dragged cut can stop: from 4 to 40 in each range."""
    if scale.is_discrete:
        return list(scale.ticks.tolist())
    found, whole = set(), scale.unit or 1.0
    for low, high in itertools.pairwise(scale.ticks.tolist()):
        step = max(whole * 10 ** math.floor(math.log10((high - low) / whole / 4)), scale.unit)
        found |= {float(f"{count * step:.14g}") for count in range(math.ceil(low / step), math.floor(high / step) + 1)}
    return sorted(found)


def cut_as_given(feature: Feature, cut: float) -> Place:
    return as_given(feature, cut) if feature.is_numeric else feature.groups[int(cut)][-1]


def stop_at(feature: Feature, axis: Axis, cut: float) -> dict[str, Any]:
    """A cut as an edit takes it, as the page writes it, and where it lies."""
    position = float(axis.scale.position(np.array(cut))) if axis.scale else cut + 1
    return {"value": cut_as_given(feature, cut), "text": Shape(feature, ()).cut_text(cut), "position": position}
