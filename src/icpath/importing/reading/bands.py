"""A feature's ranges as cuts: in order, with no gap and no overlap."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from icpath.importing.reading.cells import Row
from icpath.importing.reading.ranges import End, Range
from icpath.model.conditions import Cut, number_text

Band = tuple[Range, Row]


class Unstated(NamedTuple):
    """Values strictly between `low` and `high`, which the table leaves out and which are scored on `row`."""

    low: float
    high: float
    row: Row


@dataclass
class Cuts:
    """`rows` has one more entry than `values`."""

    closed: str
    rows: list[Row]
    values: list[float] = field(default_factory=list)
    unstated: list[Unstated] = field(default_factory=list)


def sorted_out(bands: list[Band], singles: Sequence[tuple[End, Row]]) -> tuple[list[Band], list[tuple[End, Row]]]:
    """Of lines that name one number, those that continue the ranges become bands, and the others are special codes."""
    bands, codes, waiting = list(bands), list[tuple[End, Row]](), list[tuple[End, Row]]()
    for single, row in singles:
        ends = [end for span, _ in bands for end in span.ends if end.value == single.value]
        around = [(span, own) for span, own in bands if span.holds(single.value)]
        for span, own in around:
            if (span.low and span.high) or any(end.holds is not False for end in ends):
                raise row.error(f"overlaps {own.line}. If it is a special code, write (special) after it.")
        is_code = around or (single.value < 0 and len(ends) < 2)
        (codes if is_code else waiting).append((single, row))
    while joining := [each for each in waiting if any(_adjoins(span, each[0]) for span, _ in bands)]:
        bands += [(Range(single, single), row) for single, row in joining]
        waiting = [each for each in waiting if each not in joining]
    return bands, codes + waiting


def _adjoins(span: Range, single: End) -> bool:
    return any(end.value == single.value or _is_step(end, single) for end in span.ends)


def _is_step(one: End, other: End) -> bool:
    """Whether two ends are neighbours among the numbers with so many places, as in 18-25 and 26-35."""
    is_next = math.isclose(abs(one.value - other.value), min(one.step, other.step), rel_tol=1e-6)
    return is_next and False not in (one.holds, other.holds)


def cuts_of(bands: Sequence[Band], codes: Sequence[float], closed: str | None, *, is_strict: bool) -> Cuts:
    """`closed` decides where the cells do not. If `is_strict`, the ranges must hold every number."""
    bands = sorted(
        bands, key=lambda band: (band[0].low.value, not band[0].low.holds) if band[0].low else (-math.inf, 0)
    )
    joints = [(*_ends(below, above), below[1], above[1]) for below, above in itertools.pairwise(bands)]
    shares_ends = any(top.value == bottom.value and top.holds is bottom.holds is None for top, bottom, *_ in joints)
    sides = [_side(*joint, codes, closed, may_step=not (is_strict or shares_ends)) for joint in joints]
    stated = sorted(filter(None, sides))
    usual = max(stated, key=stated.count, default=closed or "left")
    found = Cuts(closed if closed and is_strict else usual, [bands[0][1]])
    for side, (top, bottom, below, above) in zip(sides, joints, strict=True):
        if below is above:
            continue
        side = side or found.closed
        typed = Cut(bottom.value if side == "left" else top.value, side)
        cut = typed.closed_on(found.closed)
        if top.value < bottom.value:
            found.unstated.append(Unstated(top.value, bottom.value, below if side == "left" else above))
        if top.is_date and typed not in (cut, cut.written):
            raise above.error("has too fine a time. Write every line with <= and >, or with < and >=.")
        if found.values and cut.value <= found.values[-1]:
            raise below.error("is a range that the lines beside it leave no value.")
        found.values.append(cut.value)
        found.rows.append(above)
    return _with_open_ends(found, bands, is_strict)


def _ends(below: Band, above: Band) -> tuple[End, End]:
    top, bottom = below[0].high, above[0].low
    if not (top and bottom) or (top.value, bool(top.holds and bottom.holds)) > (bottom.value, False):
        raise above[1].error(f"overlaps {below[1].line}.")
    return top, bottom


def _side(
    top: End, bottom: End, below: Row, above: Row, codes: Sequence[float], closed: str | None, *, may_step: bool
) -> str | None:
    """The end at which the ranges hold their cut. None if either will do."""
    if top.value < bottom.value or (top.holds is bottom.holds is False and top.value not in codes):
        if may_step and _is_step(top, bottom):
            return closed
        raise above.error(f"leaves a gap after {below.line}.")
    if top.holds is bottom.holds is False:
        return None
    if top.holds is bottom.holds is None:
        if closed is None:
            raise above.error(
                f"and {below.line} share an end. Say which line holds it: closed is 'left' for the upper line, "
                "and 'right' for the lower."
            )
        return closed
    return "right" if top.holds or bottom.holds is False else "left"


def _with_open_ends(cuts: Cuts, bands: Sequence[Band], is_strict: bool) -> Cuts:
    """The outer lines take the values beyond them, as a last band [30, 99) is meant to. A tool leaves them open."""
    for end, row, way in ((bands[0][0].low, cuts.rows[0], -1), (bands[-1][0].high, cuts.rows[-1], 1)):
        if end is None:
            continue
        if is_strict or row.tool or not cuts.values:
            where = f"{'below' if way < 0 else 'above'} {number_text(end.value, end.is_date)}"
            raise row.error(f"leaves a gap {where}. Add a line there, or leave that end open.")
        edge = math.nextafter(end.value, -way * math.inf) if end.holds is False else end.value
        low, high = sorted([edge, way * math.inf])
        cuts.unstated.append(Unstated(low, high, row))
    return cuts
