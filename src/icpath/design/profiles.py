"""Small summaries of each column, from which bins are chosen. Those of several parts add up."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array, Floats, even_draws
from icpath.design.partitions import Batch
from icpath.design.stored_types import StoredTypes
from icpath.design.thresholds import quantile_ends
from icpath.design.time_grid import STREAM_DIGITS, TimeProfile
from icpath.design.weights import RowCounts
from icpath.errors import InputError
from icpath.tables.columns import Column, Level, Levels, Numbers
from icpath.tables.follow_up import FollowUp
from icpath.threads import map_in_threads

MOST_LEVELS = 100_000
_EXACT_CELLS, _SAMPLE_ROWS = 2**23, 2**15  # quantiles are exact for tables up to either size
_PART_POINTS, _MERGED_POINTS = 1024, 4096


@dataclass(frozen=True, eq=False)
class NumberProfile:
    """Some of a column's values, each with the weight from the one before up to itself.

    Attributes
    ----------
    distinct_share : float
        Distinct values for each row of the sample, if all are whole numbers; otherwise 0.
    shift : int
        Values that differ only in this many low bits have been joined.
    least : float
        The least value, which `values` may lack.
    """

    name: str
    values: Floats
    weights: Floats
    is_date: bool = False
    distinct_share: float = 0.0
    shift: int = 0
    least: float = np.inf

    def __add__(self, other: "Profile") -> "Profile":
        if not len(self.values) or other.is_empty:
            return self if other.is_empty else other
        if not isinstance(other, NumberProfile) or other.is_date != self.is_date:
            raise InputError(f"Column {self.name!r} holds different types in different parts of the data.")
        # Joining by leading bits gives the same result in whatever order the parts are added.
        values, weights = np.r_[self.values, other.values], np.r_[self.weights, other.weights]
        order = np.argsort(values, kind="stable")
        values, bits = values[order], values[order].view(np.int64)
        differences, shift = (bits[1:] ^ bits[:-1]).view(np.uint64), max(self.shift, other.shift)
        while len(ends := np.flatnonzero(differences >> np.uint64(shift))) >= _MERGED_POINTS:
            shift = max(shift + 1, int(np.log2(float(np.partition(differences, -_MERGED_POINTS)[-_MERGED_POINTS]))) - 1)
        joined = np.add.reduceat(weights[order], np.r_[0, ends + 1])
        share = min(self.distinct_share, other.distinct_share)
        return NumberProfile(
            self.name, values[np.r_[ends, -1]], joined, self.is_date, share, shift, min(self.least, other.least)
        )

    @property
    def is_empty(self) -> bool:
        return not len(self.values)


@dataclass(frozen=True, eq=False)
class LevelProfile:
    """Each level's weight, or None if there are too many. An ordered column keeps its order."""

    name: str
    weights: Mapping[Level, float] | None
    ordered: bool = False

    def __add__(self, other: "Profile") -> "Profile":
        if self.is_empty or other.is_empty:
            return self if other.is_empty else other
        if not isinstance(other, LevelProfile):
            return other + self
        if self.weights is None or other.weights is None:
            return replace(self, weights=None)
        if self.ordered != other.ordered or (self.ordered and list(self.weights) != list(other.weights)):
            raise InputError(f"Column {self.name!r} has differently ordered levels in different parts of the data.")
        joined = Counter(self.weights)
        joined.update(other.weights)
        if len({isinstance(level, str) for level in joined}) > 1:
            raise InputError(f"Column {self.name!r} holds different types in different parts of the data.")
        return replace(self, weights=joined if len(joined) <= MOST_LEVELS else None)

    @property
    def is_empty(self) -> bool:
        return self.weights is not None and not any(self.weights.values())


Profile = NumberProfile | LevelProfile


@dataclass(frozen=True)
class Extremes:
    """The least and greatest of something, which is how they add."""

    least: Array
    greatest: Array

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.least), float(self.greatest)

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest))


def _sample(batch: Batch, most: int) -> tuple[Array | None, Floats | None, float]:
    """Rows drawn evenly through the weight, so that weights and copies draw the same ones.

    A batch of up to `most` rows is taken whole. Returns the rows (None for all),
    their weights (None for equal), and what multiplies those.
    """
    total = batch.table.rows if batch.weight is None else batch.weight.sum()
    size = _SAMPLE_ROWS
    given = batch.sample_weight
    copies = given.sum() if given is not None and (given == np.floor(given)).all() else 0
    if max(copies, batch.table.rows) <= max(most, size):
        return None, batch.weight, 1.0
    return (
        even_draws(np.arange(1.0, total + 1) if batch.weight is None else batch.weight.cumsum(), size),
        None,
        total / size,
    )


def _number_profile(
    column: Numbers, weight: Floats | None, unit: float, special: Sequence[Level], points: int
) -> NumberProfile:
    values = column.floats()
    if weight is None:
        values = np.sort(values)
    else:
        order = values.argsort()
        values, weight = values[order], weight[order]
    values = values[: values.searchsorted(values.dtype.type(np.nan))]
    if not len(values):
        return NumberProfile(column.name, np.zeros(0), np.zeros(0), column.is_date)
    last = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=last[:-1])
    (ends,) = last.nonzero()
    reached = ends + 1.0 if weight is None else weight.cumsum()[ends]
    values, weights, drawn = values[ends], reached.copy(), reached[-1]
    weights[1:] -= reached[:-1]
    if special:
        ordinary = ~np.isin(
            values, np.array([code for code in special if not isinstance(code, str)], dtype=values.dtype)
        )
        values, weights = values[ordinary], weights[ordinary]
    share = len(values) / drawn if 2 * len(values) > drawn and (values == np.floor(values)).all() else 0.0
    least = float(values[0]) if len(values) else np.inf
    if len(values) > points:
        ends = quantile_ends(weights, points)
        values, weights = values[ends], np.add.reduceat(weights, np.concatenate(([0], ends[:-1] + 1)))
    return NumberProfile(column.name, values.astype(float) + 0.0, weights * unit, column.is_date, share, least=least)


def level_profile(column: Levels, weight: Floats | None) -> LevelProfile:
    weights = np.bincount(np.add(column.codes, 1, dtype=np.intp), weight, len(column.levels) + 1)[1:]
    if np.count_nonzero(weights) > MOST_LEVELS:
        return LevelProfile(column.name, None)
    found = zip(column.levels, weights.tolist(), strict=True)
    return LevelProfile(
        column.name, {level: total for level, total in found if total or column.ordered}, column.ordered
    )


def profile_classes(batch: Batch) -> LevelProfile:
    assert not isinstance(batch.target, FollowUp)
    return level_profile(batch.target.as_levels(), batch.weight)


def profile_batch(
    batch: Batch,
    names: Sequence[str],
    categorical: frozenset[str],
    special: Mapping[str, Sequence[Level]],
    class_weights: Mapping[Level, float] | None,
    points: int | None,
    offsets: Sequence[str],
) -> tuple[RowCounts, Profile | TimeProfile, Extremes, list[Profile], StoredTypes]:
    """The rows' counts, the target's profile and range, each feature's profile, and the columns' types.

    `points` is the most bins that can be wanted if this is the only part, and otherwise None.
    """
    batch = batch.reweighted(class_weights)
    counts, batch = RowCounts.of(batch), batch.as_rates()
    rows, weight, unit = _sample(batch, _EXACT_CELLS // max(len(names), 1) if points else 0)

    def profile(column: Column) -> Profile:
        if isinstance(column, Levels) or column.name in categorical:
            return level_profile(column.as_levels(), batch.weight)
        sampled = column if rows is None else column.take(rows)
        found = _number_profile(sampled, weight, unit, special.get(column.name, ()), points or _PART_POINTS)
        if found.is_empty and rows is not None:  # the sample may have missed its few values
            return _number_profile(column, batch.weight, 1.0, special.get(column.name, ()), points or _PART_POINTS)
        return found

    columns = [batch.table[name] for name in names]
    profiles = (
        map_in_threads(profile, columns) if batch.table.rows * len(names) > 300_000 else list(map(profile, columns))
    )
    target: Profile | TimeProfile
    if isinstance(batch.target, FollowUp):
        target = TimeProfile.of(batch.target, batch.weight, 0 if points else STREAM_DIGITS)
    elif isinstance(batch.target, Levels):
        target = profile_classes(batch)
    else:
        target = _number_profile(
            batch.target if rows is None else batch.target.take(rows), weight, unit, (), _PART_POINTS
        )
    targets = batch.target.values if isinstance(batch.target, Numbers) else np.zeros(0)
    extremes = Extremes(targets.min(initial=np.inf), targets.max(initial=-np.inf))
    return counts, target, extremes, profiles, StoredTypes.of(batch.table, [*names, *offsets])
