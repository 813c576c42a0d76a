"""A clinician's two pictures of predicted risks: the calibration plot and the decision curve."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from icpath.report.drawing.canvas import GREY, INK, UP, as_percent, plain
from icpath.review.audit.auditing import Audit
from icpath.review.outcomes.base import View

_COLOURS = INK, UP, "#2e6b3f"
_BARS = 40
_STRIP = 0.14  # of the plot's height: the room below it for the spread of the risks


def _columns(table: pl.DataFrame | None, view: View, *names: str) -> Iterator[Any]:
    """Of the rows that are about one prediction."""
    if table is not None and view.of:
        table = table.filter(**view.of)
    return (np.zeros(0) if table is None else table[name].cast(pl.Float64).to_numpy() for name in names)


def calibration_plot(found: Audit, views: Sequence[View], axes: Any) -> None:
    """The smooth curve in its band and each tenth's observed risk, above a histogram of the predicted risks."""
    risks = [view.outcomes.expected(view.at) for view in views]
    highest = np.nanmax(
        np.concatenate([*risks, *(next(_columns(found.bands, view, "high")) for view in views), [0.01]])
    )
    top = min(1.03 * highest, 1.0)
    axes.plot([0, top], [0, top], "--", color=GREY, linewidth=0.8, label="ideal")
    for view, own, colour in zip(views, risks, _COLOURS, strict=False):
        predicted, observed, low, high = _columns(found.calibration_curve, view, "predicted", "observed", "low", "high")
        if len(predicted):
            axes.fill_between(predicted, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(predicted, observed, color=colour, label=plain(view.text, 26) or "smooth, with 95% band")
        predicted, observed, low, high = _columns(found.bands, view, "predicted", "observed", "low", "high")
        axes.vlines(predicted, low, high, color=colour, linewidth=0.7)
        axes.plot(predicted, observed, "o", color=colour, markersize=3.5, label=None if view.text else "grouped")
        counts, edges = np.histogram(np.nan_to_num(own, nan=-1), _BARS, (0, top), weights=view.outcomes.weight)
        heights = 0.9 * counts / (counts.max() or 1)
        axes.stairs(top * _STRIP * (heights - 1), edges, baseline=-top * _STRIP, fill=True, color=colour, alpha=0.45)
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.set(xlabel="predicted risk, and its distribution", ylabel="observed risk", xlim=(0, top))
    axes.locator_params(nbins=5)
    axes.set(yticks=axes.get_xticks(), ylim=(-top * _STRIP, top))
    axes.legend(frameon=False, loc="upper left")
    as_percent(axes.xaxis, axes.yaxis)


def decision_curves(table: pl.DataFrame, views: Sequence[View], axes: Any) -> None:
    top = 0.01
    for view, colour in zip(views, _COLOURS, strict=False):
        threshold, own, everyone = _columns(table, view, "threshold", "net_benefit", "net_benefit_of_all")
        axes.plot(threshold, own, ".-", color=colour, label=plain(f"model{view.text}", 30))
        axes.plot(threshold, everyone, "--", color=colour if view.text else GREY, linewidth=1)
        top = np.nanmax([top, *own, *everyone])
    axes.plot([], [], "--", color=GREY, linewidth=1, label="flag all")
    axes.axhline(0, color="black", linewidth=0.8, label="flag none")
    axes.set(xlabel="threshold risk", ylabel="net benefit", xlim=(0, None), ylim=(-0.15 * top, 1.1 * top))
    axes.locator_params(nbins=5)
    axes.legend(frameon=False, loc="upper right", fontsize="small")
    as_percent(axes.xaxis)
