"""Curves of survival, or with competing events of cumulative incidence, over a table of the numbers at risk."""

from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import number_text
from icpath.model.survival import has_competing, time_name
from icpath.report.drawing.canvas import DOWN, GREY, INK, UP, as_percent, legend_above, plain
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.survival import Times
from icpath.review.tables.risk_curves import risk_curves, round_times

_MOST_STEPS = 400  # more cannot be seen
_LINE = 12.5  # points from one row of the table to the next


def curves_height(groups: int) -> float:
    """In inches."""
    return 3.2 + groups * _LINE / 72


def draw_curves(outcomes: Outcomes, axes: Any) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    assert isinstance(outcomes, Times)
    # The curves' ends rest on a row or two, and are cut off (Pocock, Clayton and Altman, 2002).
    end = max([np.quantile(outcomes.time, 0.95), *(each for each in outcomes.horizons if each <= outcomes.time.max())])
    curves, ticks = risk_curves(outcomes), round_times(outcomes)
    ticks = ticks[ticks <= end]
    colours = LinearSegmentedColormap.from_list("risk", [DOWN, "#a07c10", UP])(np.linspace(0, 1, len(curves)))

    def write(text: str, x: float, row: int, colour: Any, *, is_name: bool = False) -> None:
        place: Any = "axes fraction" if is_name else axes.get_xaxis_transform()
        style = {"ha": "right" if is_name else "center", "va": "top", "color": colour, "fontsize": "small"}
        shift = -16.0 if is_name else 0.0, -36 - _LINE * row
        axes.annotate(text, (x, 0), shift, xycoords=place, textcoords="offset points", annotation_clip=False, **style)

    rises = has_competing(outcomes.model)

    def shown(survival: Floats) -> Floats:
        return 1 - survival if rises else survival

    write("at risk", 0, 0, GREY, is_name=True)
    for row, ((name, curve), own) in enumerate(zip(curves.items(), colours, strict=True), 1):
        colour, steps = INK if len(curves) == 1 else own, curve.times
        if len(steps) > _MOST_STEPS:
            steps = steps[np.linspace(0, len(steps) - 1, _MOST_STEPS).round().astype(int)]
        times = np.r_[max(curve.entry.min(), 0.0), steps, curve.time.max()]
        ends = map(shown, curve.interval(times[1:]))
        axes.fill_between(times[1:], *ends, step="post", color=colour, alpha=0.15, linewidth=0)
        axes.step(times, shown(np.r_[1.0, curve.survival(times[1:])]), where="post", color=colour, label=name)
        write(name, 0, row, colour, is_name=True)
        for time, count in zip(ticks, curve.present(ticks, curve.copies), strict=True):
            write(f"{count:,.0f}", time, row, colour)
    axes.set_xticks(ticks, [number_text(each) for each in ticks.tolist()])
    axes.set(xlabel=plain(time_name(outcomes.model), 40))
    bottom, top = axes.get_ylim()
    if rises:
        axes.set(ylabel="cumulative incidence", ylim=(-min(top, 1) / 50, min(top, 1.02)))
    else:
        axes.set(ylabel="free of the event", ylim=(max(bottom, -0.02), 1 + (1 - max(bottom, 0)) / 50))
    axes.margins(x=0.02)
    axes.set_xlim(right=1.01 * end or None)
    legend_above(axes, min(len(curves), 3), columnspacing=1, handlelength=1.2)
    as_percent(axes.yaxis)
