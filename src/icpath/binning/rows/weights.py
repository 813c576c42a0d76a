"""What a row's weight and its group say about how much evidence it is."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.rows.partitions import GROUP_CELLS, Batch
from icpath.errors import InputError, counted, warn
from icpath.losses.base import Loss
from icpath.solver.targets import check_some_weight
from icpath.tables.columns import Level, Levels, Numbers
from icpath.tables.follow_up import FollowUp

WEIGHT_KINDS = ("auto", "copies", "sampling")
_LARGEST_OFFSET = 300.0  # under a log link; its exponential, squared or summed over rows, is still finite
MOST_COPIES = 1e11  # no table counts more cases than that, and numbers so large are often whole by rounding
_FEWEST_SAMPLED = 10  # rows; a smaller table of counts may have the same count throughout each class by chance


def count_fractions(values: Floats) -> int:
    """How many are not whole numbers, but for rounding."""
    return int(np.count_nonzero(np.abs(values - np.rint(values)) > 1e-9 * np.abs(values)))


def dealt_copies(copies: Floats, folds: int, rng: np.random.Generator) -> Array:
    """How many of each row's copies fall in each fold, when they are dealt out one by one. Each row has at least one.

    A cross-table needs this: a fit that lacks a whole cell of events is misled about the non-events that it keeps.
    """
    counts = np.ceil(copies).clip(1, MOST_COPIES).astype(np.int64)
    return rng.multinomial(counts, np.full(folds, 1 / folds))


def _weights_by_class(batch: Batch) -> Counter[tuple[Level, float]]:
    """Pairs of a class and a weight that occur: one for each class and, if the rows of any class differ, one more.

    A time's class is how it ended, and an amount's is whether it is zero: those are what samples are drawn by.
    """
    given, target = batch.sample_weight, batch.target.event if isinstance(batch.target, FollowUp) else batch.target
    if given is None:
        return Counter()
    if isinstance(target, Numbers):
        target = Levels(target.name, (target.values != 0).astype(np.intp), (False, True))
    by_class = np.zeros(len(target.levels))
    by_class[target.codes] = given
    pairs = Counter((level, weight) for level, weight in zip(target.levels, by_class.tolist(), strict=True) if weight)
    for row in np.flatnonzero(by_class[target.codes] != given)[:1]:
        pairs[target.levels[target.codes[row]], given[row]] = 1
    return pairs


class RowCounts(NamedTuple):
    """Sums over a batch's rows. The fractions count the rows at which something is not a whole number.

    Attributes
    ----------
    group_cells : ndarray
        Whether each of the `GROUP_CELLS` holds a row. It is empty without groups.
    group_weights : ndarray
        The sum of each cell's sample weights, with a sign for each group that is as good as random.
    """

    rows: int
    unexposed: int
    weighted: int
    sample_weight: float
    squared_weight: float
    weight: float
    fractional_weights: int
    fractional_targets: int
    fractional_totals: int  # weight times target
    huge_offsets: int
    by_class: Counter[tuple[Level, float]]
    group_cells: Array
    group_weights: Floats

    @classmethod
    def of(cls, batch: Batch) -> "RowCounts":
        rows, given, weight = batch.table.rows, batch.sample_weight, batch.as_rates().weight
        targets = batch.target.values if given is not None and isinstance(batch.target, Numbers) else None
        is_held, signed = np.zeros(0, dtype=bool), np.zeros(0)
        if batch.groups is not None:
            rest, cells = np.divmod(batch.groups, GROUP_CELLS)
            is_held = np.bincount(cells, minlength=GROUP_CELLS) > 0
            signs = 2.0 * (rest % 2) - 1
            signed = np.bincount(cells, signs if given is None else signs * given, GROUP_CELLS).astype(float)
        return cls(
            rows=rows,
            unexposed=batch.unexposed,
            weighted=0 if given is None else rows,
            sample_weight=float(rows if given is None else given.sum()),
            squared_weight=float(rows if given is None else np.einsum("i,i", given, given)),
            weight=float(rows if weight is None else weight.sum()),
            fractional_weights=0 if given is None else count_fractions(given),
            fractional_targets=0 if targets is None else count_fractions(targets),
            fractional_totals=0 if targets is None else count_fractions(given * targets),
            huge_offsets=0 if batch.offset is None else int(np.count_nonzero(np.abs(batch.offset) > _LARGEST_OFFSET)),
            by_class=_weights_by_class(batch),
            group_cells=is_held,
            group_weights=signed,
        )

    def check(self, loss: Loss) -> None:
        if self.unexposed:
            warn(f"Set aside {counted(self.unexposed, 'row')} with no exposure and no outcome.")
        check_some_weight(self.weight)
        if self.weight >= 1e100:
            raise InputError("The weights add up to more than 1e100. Rescale them.")
        if self.huge_offsets and loss.link.multiplies:
            raise InputError(
                f"The offset is beyond {_LARGEST_OFFSET:g} in {counted(self.huge_offsets, 'row')}. "
                "Under a log link it is a logarithm: pass an amount as exposure."
            )

    def check_groups(self) -> None:
        if self.group_cells.sum() == 1:
            raise InputError("All the rows are in one group, so nothing shows how far groups differ. Check groups.")

    def are_copies(self, kind: str, loss: Loss) -> bool:
        """Fractions count nothing, and weights that depend only on the class undo its undersampling.

        Under a log link, weights that turn rates into whole counts are exposures.
        """
        if kind != "auto":
            return kind == "copies"
        weights = dict(self.by_class.keys())
        follows_class = len(weights) == len(self.by_class) and len(set(weights.values())) > 1
        is_undersampled = follows_class and self.rows >= _FEWEST_SAMPLED
        are_exposures = loss.link.multiplies and self.fractional_targets and not self.fractional_totals
        return not (self.fractional_weights or is_undersampled or are_exposures or self.sample_weight > MOST_COPIES)

    def effective_groups(self, are_copies: bool) -> float | None:
        """How many groups of equal weight the rows are worth, by Kish's formula, to within a few percent.

        The signs cancel the products of groups that share a cell (Alon, Matias and Szegedy, 1999).
        """
        if not self.group_cells.any():
            is_sampled = not are_copies and self.weighted and self.squared_weight
            return float(max(round(self.sample_weight**2 / self.squared_weight), 1)) if is_sampled else None
        squares = float(((self.group_weights / self.sample_weight) ** 2).sum())
        return float(max(round(1 / max(squares, 1 / self.rows)), 1))
