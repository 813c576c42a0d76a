"""A share of the rows that is kept out of refits."""

import numpy as np
import polars as pl

from icpath.errors import InputError, counted


def held_apart(frame: pl.DataFrame, share: float) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The rows to fit on and those held out, each in their order. The draw depends only on the number of rows."""
    if not 0 <= share <= 0.9:
        raise InputError(f"--holdout must be a share from 0 to 0.9, not {share:g}.")
    if not share:
        return frame, None
    if not 0 < (count := round(share * frame.height)) < frame.height:
        raise InputError(f"--holdout {share:g} cannot part {counted(frame.height, 'row')} in two.")
    # NumPy promises that RandomState, unlike its newer generators, draws the same in every release.
    is_held = np.random.RandomState(0).permutation(frame.height) < count
    return frame.filter(~is_held), frame.filter(is_held)
