"""A share of the rows that is kept out of fits and refits. The rows of a group stay together."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.binning.rows.partitions import GROUP_CELLS
from icpath.errors import InputError, counted, warn
from icpath.tables.frames import as_table
from icpath.tables.identifiers import mixed, row_groups


def check_share(share: float) -> None:
    if not 0 <= share <= 0.9:
        raise InputError(f"--holdout must be a share from 0 to 0.9, not {share:g}.")


@dataclass(frozen=True)
class GroupDraw:
    """Each group of a column draws a lot, which is the same in every part of the rows. The lowest are held out."""

    column: str
    seed: int = 0

    def lots(self, frame: pl.DataFrame) -> Array:
        groups = row_groups(as_table(frame), self.column, ()).astype(np.uint64)
        return (mixed(groups ^ mixed(np.array([self.seed % 2**63]))) % np.uint64(GROUP_CELLS)).astype(np.intp)

    def rows_by_lot(self, frame: pl.DataFrame) -> Array:
        return np.bincount(self.lots(frame), minlength=GROUP_CELLS)

    def first_kept(self, rows_by_lot: Array, share: float) -> int:
        """The lot below which most nearly this share of the rows lies, with some rows on each side."""
        below = rows_by_lot.cumsum() - rows_by_lot
        (parting,) = np.nonzero((rows_by_lot > 0) & (below > 0))
        if not len(parting):
            raise InputError(f"--holdout cannot part the rows, since all have the same {self.column!r}.")
        return int(parting[np.abs(below[parting] - share * rows_by_lot.sum()).argmin()])


def held_out_rows(frame: pl.DataFrame, share: float, groups: str | None) -> Array:
    """Whether each row is held out.

    The draw depends only on the `groups`, or without them on the number of rows. Files of edits are replayed by it, so
    it must never change.
    """
    check_share(share)
    if not share:
        return np.zeros(frame.height, dtype=bool)
    count = round(share * frame.height)
    if not 0 < count < frame.height:
        raise InputError(f"--holdout {share:g} cannot part {counted(frame.height, 'row')} in two.")
    if groups is not None and groups in frame.columns:
        draw = GroupDraw(groups)
        return draw.lots(frame) < draw.first_kept(draw.rows_by_lot(frame), share)
    if groups is not None:
        warn(f"The rows lack {groups!r}, which holds the groups, so a group may be on both sides of the hold-out.")
    # NumPy promises that RandomState, unlike its newer generators, draws the same in every release.
    return np.random.RandomState(0).permutation(frame.height) < count
