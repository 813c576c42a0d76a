"""Where a column may be cut: at even shares of its weight, and at numbers and dates that people would choose."""

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.model.terms import SECONDS_A_DAY

# Each unit of time, the multiple of it that is round, and that multiple's roundness.
_DATE_STEPS = [("Y", 1, 3), ("M", 3, 2.5), ("M", 1, 2), ("D", 1, 0.5), ("h", 1, -1), ("m", 1, -2.5), ("s", 1, -4)]


def equal_weight_ends(weights: Array, count: int, *, narrows: bool = False) -> Array:
    """The places of at most `count` sorted values that end bins of about equal weight."""
    ends = np.empty(len(weights), dtype=np.int64)
    return ends[: _kernels.equal_weight_ends(weights, count, ends, narrows)]


def quantile_ends(weights: Array, count: int) -> Array:
    """The same, but among many values the bins narrow towards both ends, where a rare extreme may matter most."""
    return equal_weight_ends(weights, count, narrows=True)


def round_cuts(below: Floats, above: Floats, is_date: bool, closed: str) -> Floats:
    """The roundest cut in each of some rising gaps, and its roundness, which is 1 higher for each digit less.

    A cut may equal the value on its `closed` side, so whole numbers get whole cuts.
    """
    if len(below) and (below[0] == -np.inf or above[-1] == np.inf):
        # An infinity stands a little beyond the value on the other side.
        with np.errstate(over="ignore"):
            nearer = np.where(np.isinf(below), np.where(np.isinf(above), 0.0, above), below)
            beyond = np.nan_to_num(nearer + np.outer([-1, 1], np.abs(nearer) + 1))
        below, above = np.where(np.isinf(below), beyond[0], below), np.where(np.isinf(above), beyond[1], above)
        below = np.minimum(below, np.nextafter(above, -np.inf))
    if is_date:
        return _round_dates(below, above, closed == "left")
    found = np.empty((2, len(below)))
    _kernels.roundest(below, above, closed == "left", found)
    return found


def _round_dates(below: Floats, above: Floats, is_left: bool) -> Floats:
    """The first moment of a year, quarter, month and so on. Among whole days, "on or before" takes its eve."""
    found = np.stack([above if is_left else below, np.full(len(below), -6.0)])
    are_days = not ((below % SECONDS_A_DAY).any() or (above % SECONDS_A_DAY).any())
    shift = SECONDS_A_DAY if are_days and not is_left else 0
    middle = np.floor(below / 2 + above / 2 + shift).astype(np.int64).astype("M8[s]")
    for unit, multiple, roundness in reversed(_DATE_STEPS):
        first = middle.astype(f"M8[{unit}]").astype(np.int64) // multiple * multiple
        for start in (first + multiple, first):
            cut = start.astype(f"M8[{unit}]").astype("M8[s]").astype(np.int64) - shift
            fits = (below < cut) & (cut <= above) if is_left else (below <= cut) & (cut < above)
            found[0, fits], found[1, fits] = cut[fits], roundness
    return found


def roundness(cuts: Floats, is_date: bool, closed: str) -> Floats:
    gap = SECONDS_A_DAY if is_date and not (cuts % SECONDS_A_DAY).any() else 0.0
    if closed == "left":
        return np.asarray(round_cuts(cuts - gap if gap else np.nextafter(cuts, -np.inf), cuts, is_date, closed)[1])
    return np.asarray(round_cuts(cuts, cuts + gap if gap else np.nextafter(cuts, np.inf), is_date, closed)[1])
