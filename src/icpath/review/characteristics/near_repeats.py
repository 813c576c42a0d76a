"""Pairs of columns that say nearly the same."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.review.results import frame_of
from icpath.review.statistics.estimates import ratio

NEARLY = 0.9
_FEWEST_ROWS = 30
_SCHEMA = dict.fromkeys(["feature", "other", "measure"], pl.String) | {"value": pl.Float64}


def repeat_table(numbers: Mapping[str, Floats], classes: Mapping[str, Array]) -> pl.DataFrame:
    """`classes` are each row's fine class in every column. In `numbers`, NaN stands for what is no amount."""
    correlations, places = _rank_correlations(numbers), {name: place for place, name in enumerate(numbers)}
    rows = []
    for first, second in itertools.combinations(classes, 2):
        if first in places and second in places:
            measure, value = "rank correlation", correlations[places[first], places[second]]
        else:
            measure, value = "Cramér's V", _cramers_v(classes[first], classes[second])
        if abs(value) >= NEARLY:
            rows.append({"feature": first, "other": second, "measure": measure, "value": float(value)})
    return frame_of(rows, _SCHEMA).sort(pl.col("value").abs(), descending=True, maintain_order=True)


def _rank_correlations(numbers: Mapping[str, Floats]) -> Floats:
    """Spearman's, each over the rows in which both columns have a value."""
    if not numbers:
        return np.zeros((0, 0))
    ranks = np.column_stack([pl.Series(each, nan_to_null=True).rank().to_numpy() for each in numbers.values()])
    known, ranks = np.isfinite(ranks).astype(float), np.nan_to_num(ranks)
    counts, sums = known.T @ known, ranks.T @ known
    spreads = np.sqrt((counts * ((ranks**2).T @ known) - sums**2).clip(0))
    correlations = ratio(counts * (ranks.T @ ranks) - sums * sums.T, spreads * spreads.T)
    return np.where(counts >= _FEWEST_ROWS, correlations.clip(-1, 1), np.nan)


def _cramers_v(first: Array, second: Array) -> float:
    """Less what chance gives (Bergsma, 2013). It is 1 if the column with more classes settles the other."""
    rows, width = len(first), second.max() + 1
    table = np.bincount(first * width + second, minlength=(first.max() + 1) * width).reshape(-1, width)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    freedom = np.array(table.shape) - 1
    if rows < _FEWEST_ROWS or not 0 < freedom.min() < rows - 1:
        return math.nan
    phi_squared = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1 - freedom.prod() / (rows - 1)
    return math.sqrt(np.clip(phi_squared / (freedom.min() * (1 - freedom.min() / (rows - 1))), 0, 1))
