"""Finding an identifier that repeats, by its name and its values.

The first rows rule out most columns. Any that is left is judged on a sample of whole groups, which is chosen by their
hashes, and so is the same in any order of the rows and however they are parted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.rows.partitions import Batch, Partitions
from icpath.tables.columns import Column, Levels, Numbers
from icpath.tables.frames import Table
from icpath.tables.identifiers import NameKind, mixed, name_kind, value_hashes

SAMPLE_ROWS = 4096
_MOST_COMPARED, _MOST_PAIRS = 32, 256  # columns, and pairs of rows: these only bound the work
_FEWEST_GROUPS = 10  # with fewer, the scatter between groups is no measure of anything
_MANY_GROUPS = 50  # more than the few dozen levels of an ordinary factor
_SMALL_GROUP = 10  # rows, too few for a level's own effect to be of use
_NEARLY = 0.25  # of the usual difference between groups: in size, and in how often there is one
_ALL_HASHES = 2**64


def _is_text(column: Column) -> bool:
    return isinstance(column, Levels) and bool(column.levels) and isinstance(column.levels[0], str)


def _numbers(column: Column) -> Floats:
    """Text becomes its hash, in which only equality has a meaning. NaN is missing."""
    if isinstance(column, Numbers):
        return column.values.astype(float, copy=False)
    if not _is_text(column):
        return column.recoded(column.levels, np.nan, float)
    known = column
    if len(column.levels) > len(column.codes):  # a few rows need not hash every level
        present, codes = np.unique(column.codes, return_inverse=True)
        known = Levels("", codes, tuple(column.levels[code] for code in present.tolist()))
    return np.where(column.missing(), np.nan, value_hashes(known).astype(float))


def _may_hold_codes(column: Column) -> bool:
    """Whether it is text or whole numbers."""
    if isinstance(column, Levels):
        return not any(isinstance(level, float) for level in column.levels[:SAMPLE_ROWS])
    if column.is_date or column.is_duration:
        return False
    values = column.values
    if values.dtype.kind != "f":
        return True
    return not any((some > np.floor(some)).any() for some in (values[:8], values))  # the first few mostly settle it


def _finite(values: Floats) -> Floats:
    """So that missing and infinite values can be subtracted."""
    return np.asarray(np.fmin(np.fmax(values, -1e300), 1e300))


@dataclass(frozen=True, eq=False)
class _Compared:
    """Some rows of the columns in which a group's rows are compared. `values` are by column, and then by row."""

    names: Sequence[str]
    values: Floats
    is_text: Array

    @classmethod
    def of(cls, table: Table, names: Sequence[str], *, across_parts: bool) -> "_Compared":
        """Within one part, the levels' own codes will do for text."""
        columns = [table[name] for name in names]
        values = np.empty((len(names), table.rows))
        for own, column in zip(values, columns, strict=True):
            own[:] = column.codes if isinstance(column, Levels) and not across_parts else _numbers(column)
        return cls(names, values, np.array([_is_text(each) for each in columns]))

    def may_be_plain(self, column: Column) -> bool:
        """Half as strict as `_Sample._is_plain`, so that it does not matter which rows come first."""
        codes = column.codes if isinstance(column, Levels) else column.values
        known = np.flatnonzero(~column.missing())
        found = self.constant_columns(column.name, codes, known[np.argsort(codes[known])])
        return found is None or found[0] >= found[1] / 4

    def constant_columns(self, name: str, codes: Array, order: Array) -> tuple[int, int] | None:
        """How many columns are nearly constant within groups, and how many could be judged. None if too few repeat.

        `order` sorts the rows by their `codes`. Neighbours in one group are set against neighbours in two. So a
        measurement fails, however closely others follow it: rows that nearly tie in it are as alike as those that tie.
        """
        ranked = codes[order]
        (ties,), (changes,) = (ranked[1:] == ranked[:-1]).nonzero(), (ranked[1:] != ranked[:-1]).nonzero()
        if min(len(ties), len(changes)) < _FEWEST_GROUPS:
            return None
        ties, changes = (each[:: len(each) // _MOST_PAIRS + 1] for each in (ties, changes))
        pairs = np.concatenate([ties, changes])
        earlier, later = _finite(self.values.take(order[[pairs, pairs + 1]], axis=1)).swapaxes(0, 1)
        gaps = np.abs(later - earlier)
        gaps[[each == name for each in self.names]] = 0  # so that it is not judged itself
        within, between = gaps[:, : len(ties)], gaps[:, len(ties) :]

        tolerance = np.where(self.is_text, 0, _NEARLY * np.sort(between)[:, len(changes) // 2])[:, None]
        usual = (between > tolerance).sum(axis=1) / len(changes)
        is_judged = usual * len(ties) * _NEARLY >= 1
        # Copies of a row say nothing of any one column, so that repeated rows are judged as weights would be.
        differing = np.count_nonzero(within.any(axis=0))
        is_constant = (within > tolerance).sum(axis=1) <= _NEARLY * usual * differing
        return int(np.count_nonzero(is_constant & is_judged)), int(np.count_nonzero(is_judged))


@dataclass(frozen=True, eq=False)
class _Sample:
    """All the rows whose value in one column has a hash below `bound`. Those of several parts add up.

    Attributes
    ----------
    codes : ndarray
        Those values, as numbers.
    rows, known : int
        How many rows there are in all, and how many of them have a value.
    """

    hashes: Array
    codes: Floats
    compared: _Compared
    bound: int
    rows: int
    known: int
    is_text: bool
    holds_codes: bool

    @classmethod
    def of(cls, table: Table, name: str, compared: Sequence[str]) -> "_Sample":
        column = table[name]
        is_known, hashes = ~column.missing(), value_hashes(column)
        bound = _bound(hashes[is_known], _ALL_HASHES)
        rows = np.flatnonzero(is_known & (hashes <= np.uint64(bound - 1)))
        found = hashes[rows], _numbers(column.take(rows)), _Compared.of(table.take(rows), compared, across_parts=True)
        return cls(*found, bound, table.rows, int(is_known.sum()), _is_text(column), _may_hold_codes(column))

    def __add__(self, other: "_Sample") -> "_Sample":
        hashes = np.r_[self.hashes, other.hashes]
        bound = _bound(hashes, min(self.bound, other.bound))
        kept = hashes <= np.uint64(bound - 1)
        compared = replace(
            self.compared,
            values=np.hstack([self.compared.values, other.compared.values])[:, kept],
            is_text=self.compared.is_text | other.compared.is_text,
        )
        return _Sample(
            hashes[kept],
            np.r_[self.codes, other.codes][kept],
            compared,
            bound,
            self.rows + other.rows,
            self.known + other.known,
            self.is_text or other.is_text,
            self.holds_codes and other.holds_codes,
        )

    @cached_property
    def groups(self) -> float:
        """About how many there are among all the rows."""
        return len(np.unique(self.hashes)) * _ALL_HASHES / self.bound

    def is_identifier(self, name: str) -> bool:
        """The less its name says, the more its values must."""
        kind, sizes = name_kind(name), np.unique(self.hashes, return_counts=True)[1]
        if (sizes == 1).all() or not self.holds_codes or self.groups < _FEWEST_GROUPS or 2 * self.known <= self.rows:
            return False
        size = max(self.known / self.groups, sizes @ sizes / sizes.sum())  # of a typical row's group
        if kind == NameKind.IDENTIFIER:
            return True
        if kind == NameKind.UNIT and (self._is_dense() or self._is_fixed_width()):
            return self.groups >= min(size, _MANY_GROUPS)
        if self.groups < max(size, _MANY_GROUPS):
            return False
        if kind == NameKind.MARKED and self.known / self.groups <= _SMALL_GROUP:
            return True
        return (kind > NameKind.SILENT or self._is_dense()) and self._is_plain(name)

    def _is_dense(self) -> bool:
        return self.is_text or _run_in_sequence(np.unique(self.codes), self.bound / _ALL_HASHES)

    def _is_fixed_width(self) -> bool:
        """Whether the numbers are about equally long, and are not round, as those of accounts are."""
        return bool(10 * self.codes.min() > self.codes.max() and (self.codes % 10).any())

    def _is_plain(self, name: str) -> bool:
        """Whether at least half of the other columns, and at least two, are nearly constant within groups."""
        # A hash shuffles each group's rows alike in any order. Sorting them by a column would make it look constant.
        bits = mixed(np.ascontiguousarray(_finite(self.compared.values)).view(np.uint64)).sum(axis=0, dtype=np.uint64)
        order = np.lexsort((bits, self.hashes, self.codes))
        constant, judged = self.compared.constant_columns(name, self.hashes, order) or (0, 0)
        return constant >= max(2, judged / 2)


def _run_in_sequence(codes: Array, share: float) -> bool:
    """From a share of the codes: whether a quarter of all follow their neighbour at once, as amounts do not."""
    return len(codes) < 2 or bool(np.sort(codes[1:] - codes[:-1])[(len(codes) - 1) // 4] * share <= 1)


def _bound(hashes: Array, at_most: int) -> int:
    """Below which there are no more hashes than a sample holds."""
    if len(hashes) <= SAMPLE_ROWS:
        return at_most
    return min(at_most, max(int(np.partition(hashes, SAMPLE_ROWS)[SAMPLE_ROWS]), 1))


def _samples(batch: Batch, names: Sequence[str], compared: Sequence[str]) -> list[_Sample]:
    return [_Sample.of(batch.table, name, compared) for name in names]


@dataclass(frozen=True)
class Suspects:
    """The columns that may be identifiers, and those in which their groups' rows are compared."""

    names: Sequence[str]
    compared: Sequence[str]

    @classmethod
    def of(cls, table: Table, allowed: Sequence[str], features: Sequence[str], is_whole: bool) -> "Suspects":
        """Those of the `allowed` columns that the table's first rows do not rule out. It may be a part of the whole."""
        head = table if table.rows <= SAMPLE_ROWS else table.take(slice(SAMPLE_ROWS))
        # In rows that are sorted by group, the first few hold few groups.
        room = np.inf if is_whole and head is table else head.rows / _MANY_GROUPS
        share_read = head.rows / max(table.rows, 1) if is_whole else 0.0
        named, unnamed = [], []
        for name in allowed if len(features) > 1 else ():
            column = head[name]
            if not _may_hold_codes(column):
                continue
            kind = name_kind(name) if table.named else NameKind.SILENT
            if kind == NameKind.FACTOR:
                continue
            if kind == NameKind.IDENTIFIER:
                fewest = _FEWEST_GROUPS if room == np.inf else 0.0
            else:
                fewest = min(_FEWEST_GROUPS if kind == NameKind.UNIT else _MANY_GROUPS, room)
            codes = _distinct(column, fewest)
            if codes is None or (is_whole and not _may_repeat(table[name])):
                continue
            if kind != NameKind.SILENT:
                named.append(name)
            elif _run_in_sequence(codes, share_read / 2):
                unnamed.append((-len(codes), name))
        compared = sorted(features)[:_MOST_COMPARED]
        if unnamed:
            rows = _Compared.of(head, compared, across_parts=False)
            named += [name for _, name in sorted(unnamed)[:_MOST_COMPARED] if rows.may_be_plain(head[name])]
        return cls(named, compared)

    def identifier(self, batches: Partitions) -> str | None:
        """The best named, and of those the one with the fewest groups, since a customer holds several accounts."""
        if not self.names:
            return None
        samples = zip(self.names, batches.total(_samples, self.names, self.compared), strict=True)
        ranked = [
            (-min(name_kind(name), NameKind.UNIT), sample.groups, name)
            for name, sample in samples
            if sample.is_identifier(name)
        ]
        return min(ranked)[-1] if ranked else None


def _may_repeat(column: Column) -> bool:
    """Levels are dear to hash, but cheap to count."""
    if isinstance(column, Numbers) or np.count_nonzero(~column.missing()) > len(column.levels):
        return True
    return bool(np.bincount(column.codes[~column.missing()]).max(initial=0) > 1)


def _distinct(column: Column, fewest: float) -> Array | None:
    """A column's different codes, in order, or None if they are too few. Levels give only their places."""
    if isinstance(column, Levels):
        return np.arange(len(column.levels)) if len(column.levels) >= fewest else None
    values = column.values.copy()  # a column of a wide array is slow to read
    if len(values) and values.max().item() - values.min().item() + 1 < fewest:  # flags and grades need no sort
        return None
    values.sort()
    codes = np.concatenate([values[:1], values[1:][values[1:] > values[:-1]]])
    return codes if len(codes) >= fewest else None
