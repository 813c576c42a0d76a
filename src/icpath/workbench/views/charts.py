"""All that a feature's chart shows, by position along its axis. The page only turns that into pixels."""

import itertools
import math
from typing import Any

import numpy as np

from icpath.editing.edits.base import figure_of
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.shape import Shape
from icpath.model.scores import Score
from icpath.review.explore.axes import Axis, NumberScale, effect_along
from icpath.review.outcomes.base import View
from icpath.workbench.history import Snapshot
from icpath.workbench.views.lines import as_given
from icpath.workbench.views.predictions import figures_by, rate_name, rate_note, score_behind


def chart_view(now: Snapshot, view: View, axis: Axis, name: str, kind: str) -> dict[str, Any]:
    model, scale, part = now.current, axis.scale, score_behind(now.current, view)
    shape = part.shapes.get(name) or Shape(Feature(name, kind), ())
    bins = figures_by(view, axis.codes, len(axis.labels))
    levels = shape.feature.groups if kind == "ordered" else ()
    stops = _round_values(scale) if scale else range(len(levels))
    found = {
        "rateName": rate_name(view),
        "rateNote": rate_note(view),
        "isShare": view.outcomes.is_share,
        "neutral": figure_of(model, 0.0),
        "bins": [{"label": label} | own for label, own in zip(axis.labels, bins, strict=True)],
        "effect": _effect(model, part, axis, name),
        "stops": [stop_at(shape, axis, cut) for cut in stops],
    }
    if scale is None:
        return found | {"ranges": 0, "marks": [], "dots": [], "before": [], "isEven": True}
    gaps = np.diff(scale.ticks)
    return found | {
        "ranges": scale.bins,
        "marks": [(position, shape.cut_text(value)) for position, value in _marks(scale)],
        "dots": _dots(model, part, scale, shape) if name in model.by_name else [],
        "before": _effect(now.previous, part, axis, name) if now.previous else [],
        "isEven": np.allclose(gaps[1:], gaps[:-1], rtol=1e-3, atol=0),
    }


def _effect(model: AdditiveModel, shown: Score, axis: Axis, name: str) -> list[list[float]]:
    """That of this version of the model, if its feature is of the same kind as the one that is `shown`."""
    feature, own = shown.features.get(name), model.by_name.get(name)
    if not (feature and own and feature.kind == own.kind):
        return []
    pieces = effect_along(model.parts[shown.index], axis, feature)
    return [[start, end, figure_of(model, first), figure_of(model, last)] for start, end, first, last in pieces]


def _marks(scale: NumberScale) -> list[tuple[float, float]]:
    """The positions and values to label. The outer bins of ranges take the tails too, so their far ends get none."""
    if scale.is_discrete:
        return [(place + 0.5, value) for place, value in enumerate(scale.ticks.tolist())]
    return list(enumerate(scale.ticks[1:-1].tolist(), 1))


def _dots(model: AdditiveModel, part: Score, scale: NumberScale, shape: Shape) -> list[tuple[float, float]]:
    """The effect at each of a few values. Among ranges, that at each cut, which shows the side that it belongs to."""
    if scale.is_discrete:
        values, positions = scale.ticks, np.arange(scale.bins) + 0.5
    else:
        values = np.setdiff1d(model.shape(shape.name).cuts, shape.feature.special)
        positions = scale.position(values)
    scores = part.curve(shape.feature, values) - shape.shift
    return [(at, figure_of(model, score)) for at, score in zip(positions.tolist(), scores.tolist(), strict=True)]


def _round_values(scale: NumberScale) -> list[float]:
    """Those at which a dragged cut can stop: from 4 to 40 in each range."""
    if scale.is_discrete:
        return list(scale.ticks.tolist())
    found, whole = set(), scale.unit or 1.0
    for low, high in itertools.pairwise(scale.ticks.tolist()):
        step = max(whole * 10 ** math.floor(math.log10((high - low) / whole / 4)), scale.unit)
        found |= {float(f"{count * step:.14g}") for count in range(math.ceil(low / step), math.floor(high / step) + 1)}
    return sorted(found)


def stop_at(shape: Shape, axis: Axis, cut: float) -> dict[str, Any]:
    """A cut as an edit takes it, as the page writes it, and where it lies."""
    if axis.scale:
        value, position = as_given(shape.feature, cut), float(axis.scale.position(np.array(cut)))
    else:
        value, position = shape.feature.groups[int(cut)][-1], cut + 1
    return {"value": value, "text": shape.cut_text(cut), "position": position}
