"""The report's pictures of a review's tables. Each takes a frame, and draws on the axes given."""

from typing import Any

import numpy as np
import polars as pl

from icpath.report.drawing.canvas import DOWN, GREY, INK, PALE, UP, as_percent, legend_above, plain

_MOST_LABELS = 12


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


def lorenz(table: pl.DataFrame, base: str, outcome: str, axes: Any) -> None:
    bases, outcomes = _numbers(table, "share_of_base", "share_of_outcome")
    axes.fill_between(bases, outcomes, bases, color=PALE, linewidth=0)
    axes.plot(bases, outcomes, color=INK)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    axes.set(xlabel=f"share of {base}", ylabel=f"share of {plain(outcome, 25)}")
    as_percent(axes.xaxis, axes.yaxis)


def trade_off(cutoffs: pl.DataFrame, chosen: pl.DataFrame, axes: Any) -> None:
    axes.plot(*_numbers(cutoffs, "accepted", "event_rate"), ".-", color=INK)
    if chosen.height:
        axes.plot(*_numbers(chosen, "accepted", "event_rate"), "o", color=UP)
        place = chosen["accepted"][0], chosen["event_rate"][0] or 0.0
        axes.annotate("your cut-off", place, (-6, 6), textcoords="offset points", ha="right", color=UP)
    axes.set(xlabel="share accepted", ylabel="event rate among them", xlim=(0, 1), ylim=(0, None))
    as_percent(axes.xaxis, axes.yaxis)


def decision_curve(cutoffs: pl.DataFrame, axes: Any) -> None:
    risk, own, everyone = _numbers(cutoffs, "risk", "net_benefit", "net_benefit_of_all")
    axes.plot(risk, own, ".-", color=INK, label="flag by the model")
    axes.plot(risk, everyone, "--", color=UP, linewidth=1, label="flag everyone")
    axes.axhline(0, color=GREY, linewidth=0.8, label="flag no one")
    top = float(np.nanmax([*own, *everyone, 0.01]))
    axes.set(xlabel="risk at the cut-off", ylabel="net benefit", ylim=(-0.15 * top, 1.1 * top))
    axes.legend(frameon=False)
    as_percent(axes.xaxis)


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


def forest(effects: pl.DataFrame, name: str, is_ratio: bool, axes: Any) -> None:
    _estimates(axes, effects, ("refitted", "low", "high"), float(is_ratio))
    axes.plot(effects["effect"], range(effects.height), "|", color=UP, markersize=9, mew=2, label="in the model")
    _label_rows(axes, effects["line"], 34, name)
    if is_ratio:
        axes.set_xscale("log")
        least, most = np.clip(axes.get_xlim(), 1e-3, 1e3)
        ticks = [each * 10.0**power for power in range(-3, 4) for each in ((1, 2, 5) if most < 100 * least else (1,))]
        ticks = [0.8, 0.9, 1, 1.1, 1.25, 1.5, 0.67, 2, 0.5] if most < 2.5 * least else ticks
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.set_xlim(least, most)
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
