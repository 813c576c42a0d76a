"""Small summaries of each column, from which bins are chosen. Those of several parts add up."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats, even_draws
from icpath.binning.rows.partitions import Batch
from icpath.binning.rows.time_grid import STREAM_DIGITS, TimeProfile
from icpath.binning.rows.weights import RowCounts
from icpath.binning.stored_types import StoredTypes
from icpath.errors import InputError
from icpath.tables.columns import Level, Levels, Numbers
from icpath.tables.follow_up import FollowUp
from icpath.threads import map_in_threads

MOST_LEVELS = 100_000
_BLOCK_CELLS = 2**19  # sorted in one call: sixteen sampled columns, which in C order share their cache lines
_THREADED_CELLS = 300_000  # fewer are not worth starting threads for
_THREADED_ROWS = 5000  # for each column, likewise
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
        The least value among the rows that were profiled, which `values` may lack.
    """

    name: str
    values: Floats
    weights: Floats
    is_date: bool = False
    distinct_share: float = 0.0
    shift: int = 0
    least: float = np.inf

    def __add__(self, other: "Profile") -> "Profile":
        if self.is_empty or other.is_empty:
            return self if other.is_empty else other
        if not isinstance(other, NumberProfile) or other.is_date != self.is_date:
            raise InputError(f"Column {self.name!r} holds different types in different parts of the data.")
        # Joining by leading bits gives the same result in whatever order the parts are added.
        values, weights = np.r_[self.values, other.values], np.r_[self.weights, other.weights]
        order = np.argsort(values, kind="stable")
        values, bits = values[order], values[order].view(np.int64)
        differences, shift = (bits[1:] ^ bits[:-1]).view(np.uint64), max(self.shift, other.shift)
        while np.count_nonzero(differences >> np.uint64(shift)) >= _MERGED_POINTS:
            shift = max(shift + 1, int(np.log2(float(np.partition(differences, -_MERGED_POINTS)[-_MERGED_POINTS]))) - 1)
        ends = np.flatnonzero(differences >> np.uint64(shift))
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

    @property
    def held(self) -> dict[Level, float]:
        """The weights of the levels that occur."""
        return {level: weight for level, weight in (self.weights or {}).items() if weight}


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
        # A few copies, as in a resample, are sorted sooner than weights.
        if given is not None and batch.weight is given and 0 < copies <= 2 * len(given):
            return np.repeat(np.arange(len(given)), given.astype(np.intp)), None, 1.0
        return None, batch.weight, 1.0
    reached = np.arange(1.0, total + 1) if batch.weight is None else batch.weight.cumsum()
    return even_draws(reached, size), None, total / size


def _number_profiles(
    columns: Sequence[Numbers],
    sample: tuple[Array | None, Floats | None, float],
    special: Mapping[str, Sequence[Level]],
    points: int,
) -> list[NumberProfile]:
    """`sample` is as `_sample` gives it."""
    rows, weight, unit = sample

    if not columns:
        return []

    def profile(band: Sequence[Numbers], found: Floats) -> list[NumberProfile]:
        block, weights = _block(band, rows), None
        if weight is None:
            block.sort()
        else:
            order = block.argsort()
            block, weights = np.take_along_axis(block, order, axis=1), weight[order.ravel()]
        numbers = ([code for code in special.get(each.name, ()) if not isinstance(code, str)] for each in band)
        codes = [own and np.array(own, dtype=block.dtype).tolist() for own in numbers]  # in the column's own precision
        figures = np.empty((len(band), 3))
        _kernels.profile_sorted(block.ravel(), weights, codes, found, figures)
        return [
            NumberProfile(each.name, ends[: int(size)], totals[: int(size)] * unit, each.is_date, share, least=least)
            for each, (ends, totals), (size, share, least) in zip(band, found, figures.tolist(), strict=True)
        ]

    length = len(columns[0].values if rows is None else rows)
    width = min(max(_BLOCK_CELLS // max(length, 1), 1), 16 if rows is not None else max(len(columns) // 4, 4))
    alike = (list(own) for _, own in groupby(columns, lambda each: each.float_type))
    bands = [own[start : start + width] for own in alike for start in range(0, len(own), width)]
    # Memory that a worker thread takes is of no use to the rest of the fit once it is freed, so this one takes it.
    jobs = [(band, np.empty((len(band), 2, points))) for band in bands]
    done = map_in_threads(lambda job: profile(*job), jobs, pays=length * len(columns) > _THREADED_CELLS)
    return [each for band in done for each in band]


def _block(band: Sequence[Numbers], rows: Array | None) -> Array:
    """A fresh copy of these rows, with one column to a row."""
    if rows is None or not all(each.holds_floats for each in band):
        return np.array([each.values if rows is None else each.values[rows] for each in band], band[0].float_type)
    block: Array = np.empty((len(band), len(rows)), band[0].float_type)
    _kernels.take_rows([each.values for each in band], rows, block)
    return block


def level_profile(column: Levels, weight: Floats | None) -> LevelProfile:
    _kernels.code_weights(column.codes, weight, weights := np.empty(len(column.levels) + 1))
    weights = weights[:-1]  # without the missing values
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
    sample, most = _sample(batch, _EXACT_CELLS // max(len(names), 1) if points else 0), points or _PART_POINTS
    # Text is slow to convert. One column goes first, since pandas builds its index of names without a lock.
    columns = [batch.table[name] for name in names[:1]]
    is_long = batch.table.rows > _THREADED_ROWS * max(len(names), 20)
    columns += map_in_threads(batch.table.__getitem__, names[1:], pays=is_long)
    numbers = [each for each in columns if isinstance(each, Numbers) and each.name not in categorical]
    known = {each.name: each for each in _number_profiles(numbers, sample, special, most)}
    if sample[0] is not None:  # it may have missed a column's few values
        empty = [each for each in numbers if known[each.name].is_empty]
        known |= {each.name: each for each in _number_profiles(empty, (None, batch.weight, 1.0), special, most)}
    profiles = [known.get(each.name) or level_profile(each.as_levels(), batch.weight) for each in columns]
    target: Profile | TimeProfile
    if isinstance(batch.target, FollowUp):
        target = TimeProfile.of(batch.target, batch.weight, 0 if points else STREAM_DIGITS)
    elif isinstance(batch.target, Levels):
        target = profile_classes(batch)
    else:
        (target,) = _number_profiles([batch.target], sample, {}, _PART_POINTS)
    targets = batch.target.values if isinstance(batch.target, Numbers) else np.zeros(0)
    extremes = Extremes(targets.min(initial=np.inf), targets.max(initial=-np.inf))
    return counts, target, extremes, profiles, StoredTypes.of(batch.table, [*names, *offsets])
