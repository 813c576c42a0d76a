"""Decision curves: what follows from acting on everyone whose predicted risk reaches a threshold."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.model.survival import curve_authors
from icpath.review.outcomes.base import Outcomes, View
from icpath.review.results import Figure, Section, for_reading, frame_of
from icpath.review.statistics.estimates import ratio
from icpath.review.tables.calibration import main_views, unchecked_note, with_plain_keys

_STEPS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05)  # between thresholds
_MOST_THRESHOLDS = 20
ACCURACIES = ("sensitivity", "specificity", "ppv", "npv")


def round_thresholds(risks: Floats) -> Floats:
    """At even steps, up to a risk that 1 in 100 reach."""
    top = float(np.quantile(risks, 0.99))
    step = next(each for each in _STEPS if top / each <= _MOST_THRESHOLDS)
    thresholds = (step * np.arange(1, math.ceil(top / step) + 1)).round(4)
    return np.asarray(thresholds[thresholds < 1])


def _cells(outcomes: Outcomes, index: int, is_flagged: Array) -> Floats:
    """The shares of all who are true and false negatives, and true and false positives.

    Under censoring, each side's share with the event is that side's own estimate of it (Vickers and others, 2008).
    """
    volumes = np.bincount(is_flagged, outcomes.weight * outcomes.volume, 2)
    observed = np.where(volumes > 0, outcomes.observed_by_side(index, is_flagged), 0.0)
    cells = (volumes / volumes.sum() * [1 - observed, observed]).T
    (cleared, missed), (false_alarms, caught) = cells
    return np.array([cleared, missed, caught, false_alarms])


def _curve(view: View) -> Iterator[dict[str, object]]:
    is_known = ~np.isnan(view.outcomes.expected(view.at))
    if not is_known.any():
        return
    outcomes = view.outcomes if is_known.all() else view.outcomes.take(is_known)
    risks = outcomes.expected(view.at)
    by_count = {len(risks): _cells(outcomes, view.at, risks >= 0)}  # thresholds between two totals flag the same rows
    *_, events, others = by_count[len(risks)]
    for threshold in round_thresholds(risks).tolist():
        is_flagged, odds = risks >= threshold, threshold / (1 - threshold)
        if (count := int(is_flagged.sum())) not in by_count:
            by_count[count] = _cells(outcomes, view.at, is_flagged)
        cleared, missed, caught, false_alarms = by_count[count]
        right, wrong = np.array([caught, cleared] * 2), np.array([missed, false_alarms, false_alarms, missed])
        yield {
            **view.of,
            "threshold": threshold,
            "flagged": float(np.average(is_flagged, weights=outcomes.weight)),
            **dict(zip(ACCURACIES, ratio(right, right + wrong).tolist(), strict=True)),
            "net_benefit": float(caught - false_alarms * odds),
            "net_benefit_of_all": float(events - others * odds),
        }


def net_benefit_section(outcomes: Outcomes) -> Section | None:
    """By horizon, or for ordered classes by the class that is reached at least."""
    curves = {view.text: list(_curve(view)) for view in outcomes.views}
    if not any(curves.values()):
        return None
    table = frame_of([row for own in curves.values() for row in own])
    every = slice(None) if len(curves) == 1 else slice(1, None, 2)
    shown = frame_of([row for view in main_views(outcomes) for row in curves[view.text][every]], table.schema)
    note = (
        "A participant is flagged if the predicted risk is at least the threshold. Net benefit is true positives less "
        "false positives weighted by the odds of the threshold, per participant. The model is of use where it is above "
        "both 0 and that of flagging all."
    )
    if outcomes.model.baselines:
        note += (
            f" The risk by the horizon on each side is {curve_authors(outcomes.model)}'s, which assumes that censoring "
            "and any late entry are unrelated to risk within that side."
        )
    if "cutoffs" in outcomes.tables:  # which give them with intervals
        shown = shown.drop(ACCURACIES)
    return Section("Net benefit", _for_reading(shown), note + unchecked_note(outcomes), table=table)


def _for_reading(table: pl.DataFrame) -> list[dict[str, object]]:
    table = table.filter(pl.col("net_benefit_of_all").is_not_null())
    rows = for_reading(with_plain_keys(table).rename({"net_benefit_of_all": "flagging all"}), {"flagged", *ACCURACIES})
    return [row | {"threshold": Figure(f"{100 * own:g}%")} for row, own in zip(rows, table["threshold"], strict=True)]
