"""Rows held in parts. The search only ever asks for sums over them, wherever they are."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError, RowError, counted, rows_taken_from
from icpath.model.records import Cap, Offset, summed_offsets
from icpath.solver.targets import checked_weights, finite_vector
from icpath.tables.columns import Column, Level, Levels, Numbers
from icpath.tables.follow_up import FollowUp, Outcome
from icpath.tables.frames import Table
from icpath.tables.identifiers import row_groups

GROUP_CELLS = 4096  # groups are pooled by their remainders into so many cells, whose sums add up over parts


class Partitions(Protocol):
    @property
    def whole(self) -> Any:
        """The only part, if all rows are in this process's memory as one; otherwise None."""

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        """The `add` of ``function(part, *args)`` over the parts."""

    def mapped(self, function: Callable[..., Any], *args: Any) -> "Partitions":
        """New parts, ``function(part, place, *args)``, kept where the old ones are."""


def add(first: Any, second: Any) -> Any:
    """Two summaries as one. Tuples and lists are added item by item."""
    if isinstance(first, tuple | list):
        return getattr(type(first), "_make", type(first))(map(add, first, second))
    return first + second


def total_of(parts: Iterable[Any], function: Callable[..., Any], *args: Any) -> Any:
    return functools.reduce(add, (function(part, *args) for part in parts))


@dataclass(frozen=True)
class InMemory:
    whole: Any

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self.whole, *args)

    def mapped(self, function: Callable[..., Any], *args: Any) -> "InMemory":
        return InMemory(function(self.whole, 0, *args))


@dataclass(frozen=True)
class Streamed:
    """Parts that `source` gives one after another, afresh each time it is called."""

    source: Callable[[], Iterable[Any]]
    whole = None

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        return total_of(self.source(), function, *args)

    def mapped(self, function: Callable[..., Any], *args: Any) -> "Streamed":
        kept = [function(part, place, *args) for place, part in enumerate(self.source())]
        return Streamed(lambda: kept)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some of the user's rows, checked, and without those of zero weight or zero exposure.

    Attributes
    ----------
    weight : ndarray or None
        In the loss: the user's `sample_weight`, times any class weight and, once `as_rates`, the exposure.
    offset, exposure : ndarray or None
        The logarithm of the exposure is not part of the offset.
    unexposed : int
        How many rows were set aside for having no exposure.
    groups : ndarray or None
        Each row's group, as `row_groups` gives it. The rows of one are not independent.
    loaded : Numbers or None
        The target under the `cap`, as it is fitted and judged.
    """

    table: Table
    target: Outcome
    weight: Floats | None
    offset: Floats | None
    exposure: Floats | None = None
    sample_weight: Floats | None = None
    unexposed: int = 0
    groups: Array | None = None
    cap: Cap | None = None
    loaded: Numbers | None = None

    @classmethod
    def checked(
        cls, table: Table, target: Outcome, weight: Any, offsets: Sequence[Offset], classifies: bool
    ) -> "Batch":
        rows = len(target.missing())
        if rows != table.rows:
            raise InputError(f"X and y have inconsistent numbers of samples: {table.rows} and {rows}.")
        weight_name = "sample_weight"
        if isinstance(weight, Levels):
            raise InputError(f"The weight column {weight.name!r} must hold numbers.")
        if isinstance(weight, Numbers):
            weight, weight_name = weight.values, f"The weight column {weight.name!r}"
        weight = checked_weights(weight, rows, weight_name)
        if weight is not None and not weight.all():
            kept = np.flatnonzero(weight)
            with rows_taken_from(kept):
                return cls.checked(table.take(kept), target.take(kept), weight[kept], offsets, classifies)
        if (missing := target.missing()).any():
            raise InputError(
                f"The target {target.name!r} is missing (NaN) in {missing.sum():,} of {len(missing):,} rows. "
                "Drop those rows."
            )
        if isinstance(target, FollowUp):
            pass
        elif classifies:
            target = target.as_levels()
        elif not table.rows:
            target = Numbers(target.name, finite_vector("y", []))
        elif isinstance(target, Numbers) and not target.is_date:
            target = Numbers(target.name, finite_vector(f"The target {target.name!r}", target.values))
        elif isinstance(target, Levels) and not isinstance(target.levels[0], str):
            target = Numbers(target.name, target.recoded(target.levels, 0, float))
        else:
            raise InputError(f"Regression needs numbers, but the target {target.name!r} holds text or dates.")
        offset = summed_offsets([each for each in offsets if not each.is_exposure], table)
        exposure = next((each.amounts(table) for each in offsets if each.is_exposure), None)
        batch = cls(table, target, weight, offset, exposure, weight)
        return batch if exposure is None or exposure.all() else batch._exposed(exposure > 0)

    def _exposed(self, kept: Array) -> "Batch":
        assert isinstance(self.target, Numbers)
        if (odd := ~kept & (self.target.values != 0)).any():
            fault = f"The exposure is 0 in {counted(odd.sum(), 'row')} where {self.target.name!r} is not"
            raise RowError(f"{fault}; the first is", np.argmax(odd), ". An outcome needs some exposure.")
        weight, offset, exposure = (
            None if each is None else each[kept] for each in (self.weight, self.offset, self.exposure)
        )
        return Batch(
            self.table.take(kept), self.target.take(kept), weight, offset, exposure, weight, int((~kept).sum())
        )

    def grouped_by(self, name: str | None, features: Iterable[str]) -> "Batch":
        """`features` and the target tell apart the rows that have no value in that column."""
        if name is None:
            return self
        target = self.target
        outcome: list[Column] = [target.time, target.event] if isinstance(target, FollowUp) else [target]
        others = itertools.chain(outcome, map(self.table.__getitem__, features))
        return replace(self, groups=row_groups(self.table, name, others))

    def as_loaded(self) -> "Batch":
        return self if self.loaded is None else replace(self, target=self.loaded, loaded=None)

    def as_rates(self) -> "Batch":
        """Totals with an exposure, as the rates weighted by it that they stand for."""
        batch = self.as_loaded()
        if self.exposure is None or not isinstance(batch.target, Numbers):
            return batch
        rates = Numbers(self.target.name, batch.target.values / self.exposure)
        weight = self.exposure if self.weight is None else self.weight * self.exposure
        return replace(batch, target=rates, weight=weight, exposure=None)

    def reweighted(self, class_weights: Mapping[Level, float] | None) -> "Batch":
        if class_weights is None or not isinstance(self.target, Levels):
            return self
        factors = self.target.recoded([class_weights.get(level, 1.0) for level in self.target.levels], 0, float)
        return replace(self, weight=factors if self.weight is None else factors * self.weight)
