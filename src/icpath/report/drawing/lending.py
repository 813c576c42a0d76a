"""The pictures of a scorecard's document."""

from typing import Any

import numpy as np
import polars as pl

from icpath.report.drawing import charts
from icpath.report.drawing.canvas import DOWN, UP, as_percent, legend_above, plain
from icpath.review.outcomes.base import Outcomes

_BINS = 20


def score_distribution(outcomes: Outcomes, names: tuple[str, str], axes: Any) -> None:
    """Of the non-events and of the events, which have these `names`."""
    model, is_event = outcomes.model, outcomes.against_rest(0)[0]
    scores, edges = outcomes.scores, np.histogram_bin_edges(outcomes.scores, _BINS)
    if model.points:  # each bin takes as many whole totals
        scores = model.points_of(scores)
        width = np.ptp(scores) // _BINS + 1
        edges = np.arange(scores.min(), scores.max() + width + 1, width) - 0.5
    for name, side, colour in zip(names, (1 - is_event, is_event), (DOWN, UP), strict=True):
        totals = np.histogram(scores, edges, weights=outcomes.weight * side)[0]
        axes.stairs(totals / (totals.sum() or 1), edges, fill=True, alpha=0.45, color=colour, label=name)
    axes.set(xlabel="points" if model.points else "score", ylabel="share of each")
    as_percent(axes.yaxis)
    legend_above(axes, 2)


def strategy_curve(cutoffs: pl.DataFrame, chosen: pl.DataFrame, labels: tuple[str, str], axes: Any) -> None:
    charts.trade_off(cutoffs, chosen, axes)
    axes.set(xlabel=labels[0], ylabel=plain(labels[1], 20, 2))
