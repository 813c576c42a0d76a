"""What a row's weight says about how much evidence it is."""

from typing import NamedTuple

import numpy as np

from icpath.arrays import Array
from icpath.design.partitions import GROUP_CELLS, Batch
from icpath.errors import InputError, counted, warn
from icpath.losses.base import Loss
from icpath.tables.columns import Levels, Numbers

WEIGHT_KINDS = ("auto", "copies", "sampling")
_LARGEST_OFFSET = 300.0  # under a log link; its exponential, squared or summed over rows, is still finite


class RowCounts(NamedTuple):
    """Sums over a batch's rows. The fractions count the rows at which something is not a whole number."""

    rows: int
    unexposed: int
    weighted: int
    sample_weight: float
    weight: float
    fractional_weights: int
    fractional_targets: int
    fractional_totals: int  # weight times target
    huge_offsets: int
    group_cells: Array  # whether each holds a row; empty without groups

    @classmethod
    def of(cls, batch: Batch) -> "RowCounts":
        rows, given = batch.table.rows, batch.sample_weight
        fractions = [0, 0, 0]
        if given is not None and not isinstance(batch.target, Levels):
            target = batch.target.values if isinstance(batch.target, Numbers) else np.zeros(rows)
            values = given, target, given * target
            fractions = [int(np.count_nonzero(np.abs(each - np.rint(each)) > 1e-9 * np.abs(each))) for each in values]
        totals = (float(rows if each is None else each.sum()) for each in (given, batch.as_rates().weight))
        huge = 0 if batch.offset is None else np.count_nonzero(np.abs(batch.offset) > _LARGEST_OFFSET)
        cells = np.zeros(0) if batch.groups is None else np.bincount(batch.groups % GROUP_CELLS, minlength=GROUP_CELLS)
        return cls(rows, batch.unexposed, rows * (given is not None), *totals, *fractions, huge, cells > 0)  # type: ignore[call-arg, arg-type]

    def check(self, loss: Loss) -> None:
        if self.unexposed:
            warn(f"Set aside {counted(self.unexposed, 'row')} with no exposure and no outcome.")
        if not 0 < self.weight < 1e100:
            raise InputError(
                "The weights add up to more than 1e100. Rescale them."
                if self.weight
                else "Every row's weight is zero, so there is nothing to fit."
            )
        if self.group_cells.sum() == 1:
            raise InputError("All the rows are in one group, so nothing shows how far groups differ. Check groups.")
        if self.huge_offsets and loss.link.multiplies:
            raise InputError(
                f"The offset is beyond {_LARGEST_OFFSET:g} in {counted(self.huge_offsets, 'row')}. "
                "Under a log link it is a logarithm: pass an amount as exposure."
            )

    def are_copies(self, kind: str, loss: Loss) -> bool:
        """Under a log link, weights that are fractions, or that turn rates into whole counts, are exposures."""
        if kind != "auto" or not loss.link.multiplies:
            return kind != "sampling"
        return not self.fractional_weights and not (self.fractional_targets and not self.fractional_totals)
