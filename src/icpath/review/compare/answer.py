"""Which of two models is better, by how much, and whether that is clear."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from icpath.review.results import figure_text, typical_size

_ERRORS = (
    "log loss",
    "deviance",
    "Brier score",
)  # the metrics that judge the predictions' level as well as their order


def _is_error(metric: str) -> bool:
    """The share of the deviance that is explained only repeats the deviance."""
    return metric.startswith(_ERRORS) and metric != "deviance explained"


def which_is_better(quality: pl.DataFrame, discrimination: str) -> str:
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
