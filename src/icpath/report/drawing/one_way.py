"""A feature's outcomes against the model's predictions, over bars of volume."""

import math
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import name_text, number_text
from icpath.model.features import Feature
from icpath.model.scores import Score
from icpath.model.table.figures import rate_heading, value_name
from icpath.report.drawing.canvas import GREY, INK, PALE, UP, as_percent, legend_above, plain
from icpath.review.explore.axes import Axis, axis_of, effect_along, outcomes_by
from icpath.review.outcomes.base import Groups, Outcomes, View, exp_of
from icpath.tables.frames import Table

_MOST_TICKS = 9  # along a scale
_GAP = 0.06  # of the width, between the last tick of a scale and the next label
_ROOM = 95  # the characters that fit side by side under the chart
_TALLEST_BAR = 0.3  # as a share of the chart's height


def one_way(
    outcomes: Outcomes, table: Table, part: Score, feature: Feature, is_flag: bool, axes: Any, rate_name: str = ""
) -> None:
    axis = axis_of(outcomes, table, feature.name, part.index)
    groups = outcomes_by(View(outcomes, part.index, {}, ""), axis.codes, len(axis.labels))
    # Values that no row has, such as missing ones, would only take room at the end.
    width = max(int(np.flatnonzero(groups.volume)[-1]) + 1, axis.scale.bins if axis.scale else 0)
    places, labels = zip(
        *(tick for tick in zip(*_ticks(axis, feature, is_flag), strict=True) if tick[0] <= width), strict=True
    )
    is_crowded = max(map(len, labels)) * len(axis.labels if axis.scale is None else labels) > _ROOM
    bottom, top = 0.32 if is_crowded else 0.14, 0.91
    pieces = np.array([piece for piece in effect_along(part, axis, feature) if piece[0] < width])
    lowest = axes
    if part.slopes_on(feature.name):  # its table does not show a slope's course
        lowest = axes.figure.add_axes([0.1, bottom, 0.86, 0.17])
        _effect(lowest, outcomes, pieces)
        axes.set(xticks=[], xlim=(0, width))
        bottom += 0.21
    else:
        steps = pieces[1:, 0][pieces[1:, 2] != pieces[:-1, 3]]
        axes.vlines(steps, 0, 1, transform=axes.get_xaxis_transform(), color=GREY, linewidth=0.6, linestyle=":")
    axes.set(position=[0.1, bottom, 0.86, top - bottom], in_layout=False)
    _outcomes(axes, outcomes, axis, groups)
    axes.set_ylabel(plain(outcomes.mean_name(outcomes.model) or rate_name or rate_heading(outcomes.model), 24))
    style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    lowest.set_xticks(places, [plain(label, 14) for label in labels], **style)
    lowest.set_xlim(0, width)
    axes.figure.text(0.53, 0.01, plain(name_text(feature.name)), ha="center", va="bottom")


def _ticks(axis: Axis, feature: Feature, is_flag: bool) -> tuple[list[float], list[str]]:
    """A scale's values, and then a label under each other bin."""
    places, labels, first = list[float](), list[str](), 0
    if scale := axis.scale:
        first, stride = scale.bins, math.ceil(len(scale.ticks) / _MOST_TICKS)
        ticks = scale.ticks[::stride].tolist()
        places = [at + 0.5 * scale.is_discrete for at in range(0, len(scale.ticks), stride)]
        labels = [_tick_text(feature, tick) for tick in ticks]
        if not scale.is_discrete and len(ticks) > 2:
            is_beside_another = first < len(axis.labels) and first - places[-1] < _GAP * len(axis.labels)
            is_below_all_rows = bool(feature.extent) and ticks[0] < feature.extent[0]
            shown = slice(int(is_below_all_rows), len(ticks) - is_beside_another)
            places, labels = places[shown], labels[shown]
    places += [at + 0.5 for at in range(first, len(axis.labels))]
    labels += axis.labels[first:]
    answers = {"0": "no", "1": "yes", "false": "no", "true": "yes"} if is_flag else {}
    return places, [answers.get(label, label) for label in labels]


def _tick_text(feature: Feature, tick: float) -> str:
    value = feature.written(tick).value
    if feature.kind == "date":
        return number_text(value, is_date=True)
    return f"{value:,.10g}" if abs(value) >= 10_000 else f"{value:z.6g}"


def _outcomes(axes: Any, outcomes: Outcomes, axis: Axis, groups: Groups) -> None:
    model, middles = outcomes.model, np.arange(len(axis.labels)) + 0.5
    shares = groups.volume / groups.volume.sum()
    volume = "exposure" if model.offsets and outcomes.has_ratio else "rows"
    axes.stairs(
        _TALLEST_BAR * shares / shares.max(),
        fill=True,
        color=PALE,
        transform=axes.get_xaxis_transform(),
        label=f"share of {volume} (tallest {shares.max():.0%})",
    )
    axes.vlines(middles, groups.low, groups.high, color=INK, linewidth=1.1)
    axes.plot(middles, groups.observed, "o", color=INK, markersize=4, label="observed, with 95% interval")
    joined = axis.scale.bins if axis.scale and axis.scale.bins > 2 else 0
    axes.plot(middles[:joined], groups.predicted[:joined], color=UP, linewidth=1)
    if not np.isnan(groups.predicted).all():
        axes.plot(middles, groups.predicted, "_", color=UP, markersize=11, markeredgewidth=2, label="fitted")
    axes.set_ylim(_limits(groups))
    (above,) = np.nonzero(groups.observed > (top := axes.get_ylim()[1]))
    axes.plot(middles[above], np.full(len(above), top), "^", color=INK, markersize=4, clip_on=False)
    axes.locator_params(axis="y", nbins=5)
    if outcomes.is_share:
        as_percent(axes.yaxis)
    legend_above(axes, 3)


def _limits(groups: Groups) -> tuple[float, float]:
    """With room for the bins that hold most rows. The vast interval of a thin one may run off the chart."""
    is_large = groups.volume >= np.median(groups.volume[groups.volume > 0]) / 4
    values = np.r_[groups.low[is_large], groups.high[is_large], groups.predicted, groups.observed[is_large]]
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = float(values.min()), float(values.max())
    span = high - low or abs(high) or 1.0
    return max(low - 0.4 * span, 0.0 if low >= 0 else -math.inf), high + 0.08 * span


def _effect(axes: Any, outcomes: Outcomes, pieces: Floats) -> None:
    """`pieces` are those of `effect_along`."""
    model = outcomes.model
    values: Floats = pieces[:, 2:]
    if model.points:
        values = values / model.points.unit
    elif model.target.link.multiplies:
        values = exp_of(values)
    gaps = np.full((len(pieces), 1), np.nan)
    axes.plot(
        np.c_[pieces[:, :2], gaps].ravel(), np.c_[values, gaps].ravel(), color=GREY, linewidth=2, solid_capstyle="butt"
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(y=0.2)
    axes.locator_params(axis="y", nbins=3, integer=bool(model.points))
    axes.set_ylabel(value_name(model).replace(" ", "\n"))
