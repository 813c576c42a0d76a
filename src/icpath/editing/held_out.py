"""A share of the rows that is kept out of fits and refits. The rows of a group stay together.

Files of edits and workbench folders are replayed by this draw, so it must never change.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.binning.rows.partitions import GROUP_CELLS
from icpath.errors import InputError, counted, warn
from icpath.model.additive import AdditiveModel
from icpath.tables.frames import as_table
from icpath.tables.identifiers import mixed, row_groups

Draw = Callable[[pl.DataFrame], Array]  # from one part of the rows, whether each is held out


def check_share(share: float) -> None:
    if not 0 <= share <= 0.9:
        raise InputError(f"--holdout must be a share from 0 to 0.9, not {share:g}.")


def held_out_rows(frame: pl.DataFrame, share: float, model: AdditiveModel) -> Array:
    """Whether each row is held out, of a table that is all in memory."""
    check_share(share)
    if not share:
        return np.zeros(frame.height, dtype=bool)
    groups = model.training.groups
    if model.is_of_cross_table and groups is None:
        warn("--holdout keeps back whole rows, which distorts a table of counts. Judge on other rows instead.")
    if groups is not None and groups not in frame.columns:
        warn(f"The rows lack {groups!r}, which holds the groups, so a group may be on both sides of the hold-out.")
        groups = None
    (draw,) = draws([frame.height], lambda step: [step(frame)], share, groups)
    return draw(frame)


def draws(
    heights: Sequence[int], each: Callable[[Draw], list[Array]], share: float, groups: str | None, seed: int = 0
) -> list[Draw]:
    """One for each part of a table. They depend only on the `groups`, or without them on the number of rows.

    `heights` are the parts' numbers of rows, and `each` applies a function to every part.
    """
    rows = sum(heights)
    if not 0 < round(share * rows) < rows:
        raise InputError(f"--holdout {share:g} cannot part {counted(rows, 'row')} in two.")
    if groups is None:
        ranks = np.arange(rows, dtype=np.min_scalar_type(rows))
        # NumPy promises that RandomState, unlike its newer generators, draws the same in every release.
        np.random.RandomState(seed % 2**32).shuffle(ranks)
        by_part = np.split(ranks < round(share * rows), np.cumsum(heights)[:-1])
        return [_at_places(np.flatnonzero(is_held)) for is_held in by_part]

    # Each group draws a lot. Those below some lot are held out: as near the share as leaves rows on each side.
    def lots(frame: pl.DataFrame) -> Array:
        hashes = row_groups(as_table(frame), groups, ()).astype(np.uint64)
        return (mixed(hashes ^ mixed(np.array([seed % 2**63]))) % np.uint64(GROUP_CELLS)).astype(np.intp)

    rows_by_lot = np.sum(each(lambda frame: np.bincount(lots(frame), minlength=GROUP_CELLS)), axis=0)
    below = rows_by_lot.cumsum() - rows_by_lot
    (parting,) = np.nonzero((rows_by_lot > 0) & (below > 0))
    if not len(parting):
        raise InputError(f"--holdout cannot part the rows, since all have the same {groups!r}.")
    first_kept = parting[np.abs(below[parting] - share * rows).argmin()]
    return [lambda frame: lots(frame) < first_kept] * len(heights)


def _at_places(places: Array) -> Draw:
    """It holds only the places, since it may travel to a worker."""
    return lambda frame: np.isin(np.arange(frame.height), places)
