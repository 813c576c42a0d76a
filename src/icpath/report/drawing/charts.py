"""The report's pictures of a review's tables. Each draws on the axes given."""

from typing import Any

import numpy as np
import polars as pl

from icpath.report.drawing.canvas import DOWN, GREY, INK, PALE, UP, as_percent, legend_above, plain
from icpath.review.outcomes.base import Outcomes
from icpath.review.tables.calibration import key_of

_MOST_LABELS = 12
_SCORE_BINS = 20
_MOST_TOLERANCES = 5


def _numbers(table: pl.DataFrame, *names: str) -> list[Any]:
    return [table[name].cast(pl.Float64).to_numpy() for name in names]


def _observed(axes: Any, places: Any, table: pl.DataFrame) -> None:
    value, low, high = _numbers(table, "observed", "low", "high")
    axes.vlines(places, low, high, color=INK, linewidth=1.2)
    axes.plot(places, value, "o", color=INK, markersize=4, label="observed")


def _estimates(axes: Any, table: pl.DataFrame, names: tuple[str, str, str], neutral: float) -> None:
    """One to a row, each with its interval."""
    value, low, high = _numbers(table, *names)
    axes.axvline(neutral, color=GREY, linewidth=0.8)
    axes.hlines(range(table.height), low, high, color=INK, linewidth=1.2)
    axes.plot(value, range(table.height), "o", color=INK, markersize=4, label=names[0])


def _label_rows(axes: Any, names: pl.Series, width: int, measure: str) -> None:
    axes.set_yticks(range(len(names)), [plain(name, width) for name in names])
    axes.set(xlabel=measure, ylim=(len(names) - 0.5, -0.5))


def _label_places(axes: Any, names: list[str]) -> None:
    step = -(-len(names) // _MOST_LABELS)
    is_crowded = sum(map(len, names[::step])) > 32
    style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(0, len(names), step), [plain(name, 22) for name in names[::step]], **style)


def frontier(table: pl.DataFrame, measures: list[str], tolerance: float, axes: Any) -> None:
    """Accuracy against disparity, as changes from the first row's. Those far beyond the tolerance are left out."""
    keys = [f"{key_of(measure)}_change" for measure in measures]
    table = table.slice(1).filter(pl.col(keys[0]) >= -_MOST_TOLERANCES * tolerance)
    (y, *y_ends), (x, *x_ends) = (_numbers(table, key, f"{key}_low", f"{key}_high") for key in keys)
    axes.vlines(x, *y_ends, color=GREY, linewidth=0.6)
    axes.hlines(y, *x_ends, color=GREY, linewidth=0.6)
    axes.axhline(-tolerance, color=DOWN, linewidth=0.8, linestyle="--", label="tolerance")
    axes.plot(x, y, "o", color=INK, markersize=4, label="trial, numbered if it is offered")
    axes.plot([0], [0], "s", color=UP, label="given model")
    for number, *place in table.drop_nulls("model").select("model", *keys[::-1]).rows():
        axes.annotate(str(number), place, (4, 4), textcoords="offset points")
    axes.set(xlabel=f"change in {measures[1]}", ylabel=f"change in {measures[0]}")
    legend_above(axes, 3)


def lorenz(table: pl.DataFrame, base: str, outcome: str, axes: Any) -> None:
    bases, outcomes = _numbers(table, "share_of_base", "share_of_outcome")
    axes.fill_between(bases, outcomes, bases, color=PALE, linewidth=0)
    axes.plot(bases, outcomes, color=INK)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    axes.set(xlabel=f"share of {base}", ylabel=f"share of {plain(outcome, 25)}")
    as_percent(axes.xaxis, axes.yaxis)


def strategy_curve(cutoffs: pl.DataFrame, is_chosen: list[bool], labels: tuple[str, str], axes: Any) -> None:
    """The event rate of those who are accepted, against their share."""
    axes.plot(*_numbers(cutoffs, "accepted", "event_rate"), ".-", color=INK)
    for share, rate in cutoffs.filter(is_chosen).select("accepted", "event_rate").rows():
        axes.plot([share], [rate], "o", color=UP)
        axes.annotate("your cut-off", (share, rate or 0.0), (-6, 6), textcoords="offset points", ha="right", color=UP)
    axes.set(xlabel=labels[0], ylabel=plain(labels[1], 20, 2), xlim=(0, 1), ylim=(0, None))
    as_percent(axes.xaxis, axes.yaxis)


def score_distribution(outcomes: Outcomes, names: tuple[str, str], axes: Any) -> None:
    """Of the non-events and of the events, which have these `names`."""
    model, is_event = outcomes.model, outcomes.against_rest(0)[0]
    scores, edges = outcomes.scores, np.histogram_bin_edges(outcomes.scores, _SCORE_BINS)
    if model.points:  # each bin takes as many whole totals
        scores = model.points_of(scores)
        width = np.ptp(scores) // _SCORE_BINS + 1
        edges = np.arange(scores.min(), scores.max() + width + 1, width) - 0.5
    for name, side, colour in zip(names, (1 - is_event, is_event), (DOWN, UP), strict=True):
        totals = np.histogram(scores, edges, weights=outcomes.weight * side)[0]
        axes.stairs(totals / (totals.sum() or 1), edges, fill=True, alpha=0.45, color=colour, label=name)
    axes.set(xlabel="points" if model.points else "score", ylabel="share of each")
    as_percent(axes.yaxis)
    legend_above(axes, 2)


def against_predicted(table: pl.DataFrame, key: str, is_share: bool, name: str, axes: Any) -> None:
    """By grade, period or site."""
    places = np.arange(table.height)
    _observed(axes, places, table)
    if table["predicted"].null_count() < table.height:
        axes.plot(places, *_numbers(table, "predicted"), "_", color=UP, markersize=13, mew=2, label="predicted")
    _label_places(axes, list(map(str, table[key])))
    axes.set(xlabel=key, ylabel=name or ("event rate" if is_share else "mean"))
    axes.margins(x=0.08)
    legend_above(axes, 2)
    if is_share:
        as_percent(axes.yaxis)


def ratios(groups: pl.DataFrame, axes: Any) -> None:
    ratio, high = _numbers(groups, "ratio", "ratio_high")
    _estimates(axes, groups, ("ratio", "ratio_low", "ratio_high"), 1)
    _label_rows(axes, groups["group"], 26, "actual over expected")
    right = min(axes.get_xlim()[1], max(3.0, 1.1 * np.nanmax([*ratio, 1])))  # a tiny group's interval is vast
    axes.set_xlim(right=right)
    clipped = np.flatnonzero(high > right)
    axes.plot([right] * len(clipped), clipped, ">", color=INK, markersize=4, clip_on=False)


def forest(effects: pl.DataFrame, axes: Any) -> None:
    _estimates(axes, effects, ("refitted", "low", "high"), 0)
    axes.plot(effects["effect"], range(effects.height), "|", color=UP, markersize=9, mew=2, label="in the model")
    _label_rows(axes, effects["line"], 34, "score")
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)


def double_lift(table: pl.DataFrame, axes: Any) -> None:
    _observed(axes, table["band"], table)
    axes.plot(table["band"], table["first"], "--", color=GREY, label="first")
    axes.plot(table["band"], table["second"], color=UP, label="second")
    axes.set(xlabel="band of second price over first", ylabel="rate", xticks=table["band"])
    legend_above(axes, 3)


def dislocation(table: pl.DataFrame, axes: Any) -> None:
    middle = table.height // 2
    axes.barh(range(table.height), table["share_rebased"], 0.7, color=[*[DOWN] * middle, GREY, *[UP] * middle])
    _label_rows(axes, table["change"], 26, "share of rows, rebased")
    as_percent(axes.xaxis)


def stability_index(periods: pl.DataFrame, axes: Any) -> None:
    (index,) = _numbers(periods, "psi")
    axes.bar(range(periods.height), np.nan_to_num(index), 0.7, color=INK)
    axes.axhline(0.1, color=UP, linewidth=0.8, linestyle="--")
    _label_places(axes, periods["period"].to_list())
    axes.set(ylabel="PSI of the score")


def prediction_spread(table: pl.DataFrame, is_share: bool, axes: Any) -> None:
    """Rows with about the same prediction are averaged, so that the picture stays small."""
    table = table.drop_nulls()
    ranked = table.sort("prediction").with_row_index("rank")
    means = ranked.group_by(pl.col("rank").cast(pl.Int64) * 25 // table.height, maintain_order=True).mean()
    own, low, high = _numbers(means, "prediction", "low", "high")
    axes.fill_between(own, low, high, color=PALE, linewidth=0, label="middle 95% of resamples")
    axes.plot(own, own, color=INK)
    axes.set(xlabel="the model's prediction", ylabel="a resample's prediction")
    axes.legend(frameon=False, loc="upper left")
    if is_share:
        as_percent(axes.xaxis, axes.yaxis)
