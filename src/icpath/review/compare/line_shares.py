"""What share of the rows lies where two models' slots of one feature meet."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.model.features import UNSEEN, Feature, find_slots
from icpath.tables.frames import Table

Cell = tuple[int, ...]  # a slot of the first model's feature, and one of the second's


class WeightedRows(NamedTuple):
    table: Table
    weight: Floats


def _pooling(feature: Feature) -> Array:
    """By slot, the one that it counts in. Levels that training never met join any other levels without a line."""
    slots = np.arange(UNSEEN + 1)
    if feature.other_slot is not None:
        slots[UNSEEN] = feature.other_slot
    return slots


def counted_shares(features: Sequence[Feature], rows: WeightedRows) -> Callable[[Cell], float]:
    first, second = map(_pooling, features)
    slots, shares = find_slots(features, rows.table), np.zeros((len(first), len(second)))
    np.add.at(shares, (first[slots[0]], second[slots[1]]), rows.weight / rows.weight.sum())
    return lambda cell: float(shares[first[cell[0]], second[cell[1]]])


def training_shares(features: Sequence[Feature]) -> Callable[[Cell], float]:
    """Rough ones, from the models' own counts. A share is 0 only where those show the cell to be empty."""
    if not all(any(tally.weight for tally in each.tallies) for each in features):
        return lambda _: 1.0

    @functools.cache
    def ends(side: int, slot: int) -> tuple[float, float]:
        """The shares of the training rows in the slots before this one, and up to it."""
        weights, slot = np.array([tally.weight for tally in features[side].tallies]), _pooling(features[side])[slot]
        return weights[:slot].sum() / weights.sum(), weights[: slot + 1].sum() / weights.sum()

    def share_in(cell: Cell) -> float:
        starts, stops = zip(*map(ends, (0, 1), cell), strict=True)
        if all(each.is_numeric and slot < each.n_main for each, slot in zip(features, cell, strict=True)):
            # Two intervals overlap from the later start to the earlier stop. That is exact after the same training
            # rows. After different ones it can be negative, but is 0 only by a fluke.
            return float(abs(min(stops) - max(starts)))
        shares = np.subtract(stops, starts)
        return float(shares.min() or shares.max())

    return share_in
