"""Numbers that seem to be codes, such as -1 for "no record", and not amounts. The outcome plays no part."""

import re

import numpy as np

from icpath.arrays import Array, Floats
from icpath.model.conditions import number_text

_USUAL_CODE = re.compile(r"-[1-9]|9|-?9+[5-9]|-?9+\.9+|-?(77+|88+)")
_MOST_AT_AN_END = 6
_NEIGHBOURS = 5  # the distinct values, on a side, with which one is compared
_TIMES = 5  # as common as any of its neighbours, or as far from them as they are from each other
_FEW_ROWS, _MANY_ROWS = 3, 20
_MANY_VALUES = 10  # a column with no more may be a scale such as -2 to 2


def likely_codes(values: Floats) -> Floats:
    """Of a column's finite values."""
    distinct, counts = np.unique(values, return_counts=True)
    is_code = np.zeros(len(distinct), dtype=bool)
    for outward in (slice(None), slice(None, None, -1)):
        places = np.flatnonzero(~is_code)[outward]
        is_code[places[len(places) - _detached(distinct[places], counts[places]) :]] = True
    rest, counts = distinct[~is_code], counts[~is_code]
    if len(rest) <= _MANY_VALUES:
        return distinct[is_code]
    spikes = [
        rest[place] for place in np.flatnonzero(counts >= _MANY_ROWS).tolist() if _stands_out(rest, counts, place)
    ]
    return np.union1d(distinct[is_code], np.array(spikes, dtype=distinct.dtype))


def _is_usual(value: float) -> bool:
    return bool(_USUAL_CODE.fullmatch(number_text(float(str(value)))))  # through text, for float32


def _detached(values: Floats, counts: Array) -> int:
    """How many of the last of these values, which rise or fall, are repeated and lie apart from the others."""
    for size in range(min(_MOST_AT_AN_END, len(values) - 2), 0, -1):
        rest, outer, rows = values[:-size].astype(float), values[-size:], counts[-size:]
        gap, span = abs(outer[0] - rest[-1]), np.ptp(rest)
        spacing = np.abs(np.diff(rest[-_NEIGHBOURS - 1 :])).max()
        if all(map(_is_usual, outer)) and rows.max() >= _FEW_ROWS and gap >= _TIMES * spacing:
            is_in_a_thin_tail = gap < span and rows.max() < _MANY_ROWS and (np.abs(outer) < 999).all()
            if not is_in_a_thin_tail:
                return size
        if size == 1 and rows[0] >= _MANY_ROWS and len(rest) > _MANY_VALUES and gap >= _TIMES * span:
            return size
    return 0


def _stands_out(values: Floats, counts: Array, place: int) -> bool:
    """Whether a usual code is the only negative value of a column, or else a spike."""
    value, rows = values[place], counts[place]
    if value == 9 or not _is_usual(value):
        return False
    if value < 0 and place == 0 and values[1] >= 0:
        return True
    neighbours = np.r_[counts[max(place - _NEIGHBOURS, 0) : place], counts[place + 1 : place + 1 + _NEIGHBOURS]]
    mirrored = counts[values == -value]  # as in a column that is clipped at -1 and 1
    return bool(rows >= _TIMES * np.r_[neighbours, mirrored].max())
