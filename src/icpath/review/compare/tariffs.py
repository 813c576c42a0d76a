"""A new tariff against the present one: double lift, dislocation and the ordered Gini index."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from icpath.arrays import Floats
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.lorenz import gini, lorenz_curve, relativity_ranks
from icpath.review.results import Section, for_reading
from icpath.review.statistics.estimates import ratio
from icpath.review.tables.calibration import bands_by

_CHANGES = (-0.5, -0.25, -0.1, -0.05, 0.05, 0.1, 0.25, 0.5)  # the ends of the bands of dislocation


def ordered_ginis(both: Sequence[Outcomes]) -> Callable[[Floats], list[float]]:
    """For `resampled`: each tariff's Gini index with the other's prices as the base."""
    prices, target = itertools.permutations(each.expected(0) for each in both), both[0].target
    orders = [(relativity_ranks(own, base), base) for own, base in prices]
    return lambda weight: [gini(*lorenz_curve(ranks, weight * base, weight * target)) for ranks, base in orders]


def double_lift(first: Outcomes, second: Outcomes) -> Section:
    """In tenths of the volume, from where the second is cheapest against the first to where it is dearest.

    Each tariff is scaled to the total outcome, so that one in money can be set against one in claims.
    """
    weight, prices = first.weight, [each.expected(0) for each in (first, second)]
    scaled = [each * (weight @ first.target) / (weight @ each) for each in prices]
    bands = bands_by(relativity_ranks(prices[1], prices[0]), weight * second.volume)
    found = second.means_by(0, bands)
    rates = [np.bincount(bands, weight * each) / found.volume for each in scaled]
    columns = {"rows": np.bincount(bands), "share": found.volume / found.volume.sum()}
    columns |= {"second_over_first": ratio(rates[1], rates[0]), "first": rates[0], "second": rates[1]}
    columns |= {"observed": found.observed, "low": found.low, "high": found.high}
    table = pl.DataFrame(columns, nan_to_null=True).with_row_index("band", 1)
    note = (
        "Rows are sorted by the second tariff's price over the first's. Both are scaled to the observed total, and "
        "the better one is nearer to the observed rate at both ends."
    )
    return Section("Double lift", for_reading(table, {"share"}), note, table=table)


def dislocation(first: Floats, second: Floats, weight: Floats) -> Section:
    """From two scores, the share of the rows in each band of change in price: as it is, and at equal totals."""
    before, after = np.exp([first, second])
    priced = before > 0
    factors, weight, overall = (after[priced] / before[priced]), weight[priced], (weight @ after) / (weight @ before)
    ends = [f"{end:+.0%}" for end in _CHANGES]
    texts = [f"{ends[0]} or less", *map(" to ".join, itertools.pairwise(ends)), f"over {ends[-1]}"]
    shares = {
        name: np.bincount(np.searchsorted(_CHANGES, (each - 1).round(9)), weight, len(texts)) / weight.sum()
        for name, each in (("share", factors), ("share_rebased", factors / overall))
    }
    table = pl.DataFrame({"change": texts, **shares})
    note = "The share of the rows whose price changes so much. Rebased, both tariffs bring in the same total."
    return Section("Dislocation", for_reading(table, shares), note, table=table)
