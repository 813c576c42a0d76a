"""Which of two models is better, by how much, and whether that is clear."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from icpath.arrays import Floats
from icpath.review.compare.columns import RANK_METRICS
from icpath.review.compare.tariffs import ordered_ginis
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.metrics import interval, metrics_of, resampled
from icpath.review.results import Section, figure_text, for_reading, typical_size

# The metrics that judge the predictions' level as well as their order.
_ERRORS = "log loss", "deviance", "Brier score"


def quality_of_both(both: tuple[Outcomes, Outcomes], is_order_alone: bool) -> tuple[Section, str]:
    """The metrics with the intervals of their differences, and the answer that follows."""

    def row(name: str, values: Floats, draws: Floats) -> dict[str, Any]:
        figures = {"metric": name, "first": values[0], "second": values[1], "difference": values[1] - values[0]}
        return figures | interval(draws[:, 1] - draws[:, 0])

    values, draws = resampled(both, metrics_of)
    rows = [row(name, values[:, place], draws[:, :, place]) for place, name in enumerate(both[0].metrics())]
    note = "Brackets hold 95% bootstrap intervals."
    if "lorenz" in both[1].tables:
        rows.append(row("ordered Gini", *resampled(both, ordered_ginis)))
        note += " A tariff's ordered Gini is what it gains on the other's prices."
    table = pl.DataFrame([each for each in rows if each["metric"].startswith(RANK_METRICS) or not is_order_alone])
    section = Section("Quality of both", for_reading(table), note, table=table)
    return section, _which_is_better(table, both[1].discrimination)


def _is_error(metric: str) -> bool:
    """The share of the deviance that is explained only repeats the deviance."""
    return metric.startswith(_ERRORS) and metric != "deviance explained"


def _which_is_better(quality: pl.DataFrame, discrimination: str) -> str:
    """By the first metric. If discrimination or the error clearly says otherwise, a second sentence tells that."""

    def clear_winner(row: Mapping[str, Any]) -> str | None:
        if not (row["low"] > 0 or row["high"] < 0):
            return None
        return "second" if (row["low"] > 0) == (row["metric"] == discrimination) else "first"

    headline, *others = quality.to_dicts()
    name, winner = headline["metric"], clear_winner(headline)
    if math.isnan(headline["difference"]):
        return f"These rows cannot show which model is better, since they leave {name} undefined."
    scale = typical_size(headline.values())
    first, second, difference, low, high = (
        figure_text(headline[each], scale) for each in ("first", "second", "difference", "low", "high")
    )
    lead = f"The {winner} model is clearly better" if winner else "Neither model is clearly better"
    text = f"{lead} in {name}: the second has {second} and the first {first}, a difference of {difference}"
    text += f" (95% interval {low} to {high})." if low else "."
    for row in others:
        other = clear_winner(row)
        if other not in (None, winner) and (row["metric"] == discrimination or _is_error(row["metric"])):
            return f"{text} But the {other} is clearly better in {row['metric']}."
    return text
