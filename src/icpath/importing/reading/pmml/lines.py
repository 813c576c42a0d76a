"""A characteristic as lines that do not overlap: one value is tried from each interval or level that it tells apart."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from icpath.export.tables import typed_level_text
from icpath.importing.reading.pmml.fields import NO_ATTRIBUTE, Field
from icpath.model.conditions import Cut, name_text, number_text, range_text
from icpath.model.features import OTHER

_MISSING = "(missing values)"  # a plain table's word that is least likely to be one of a column's levels too


class _Piece(NamedTuple):
    """The values strictly between two marks, or if these are equal, that one."""

    low: float
    high: float
    attribute: int

    @property
    def is_point(self) -> bool:
        return self.low == self.high


def lines_of(field: Field) -> list[tuple[str, int]]:
    """Each line as our own table writes it, and the place of its attribute. Values that meet none get no line."""
    is_category = field.kind == "number" and field.marks and not (field.is_continuous or field.is_compared)
    lines = _level_lines(field) if is_category or field.kind in ("text", "boolean") else _number_lines(field)
    (missing,) = field.first_attributes(np.array([np.nan])).tolist()
    return [(text, attribute) for text, attribute in [*lines, (_MISSING, missing)] if attribute != NO_ATTRIBUTE]


def _among(field: Field, texts: list[str]) -> str:
    return f"{name_text(field.name)} in {{{', '.join(texts)}}}"


def _level_lines(field: Field) -> Iterator[tuple[str, int]]:
    texts = {0.0: "false", 1.0: "true"}
    if field.kind != "boolean":
        texts = {value: typed_level_text(level) for value, level in sorted(field.marks.items())}
        texts = (texts or {0.0: '""'}) | {math.inf: OTHER}  # a feature must name some level
    groups: dict[int, list[str]] = {}
    for text, attribute in zip(texts.values(), field.first_attributes(np.array([*texts])).tolist(), strict=True):
        groups.setdefault(attribute, []).append(text)
    for attribute in sorted(groups):
        yield _among(field, groups[attribute]), attribute


def _pieces(field: Field) -> list[_Piece]:
    """In rising order."""
    ends = list(itertools.pairwise([-math.inf, *sorted([*field.marks] * 2), math.inf]))
    ends = [(low, high) for low, high in ends if math.nextafter(low, math.inf) != high]
    attributes = field.first_attributes(np.array([math.nextafter(low, high) for low, high in ends])).tolist()
    pieces = [_Piece(*own, attribute) for own, attribute in zip(ends, attributes, strict=True)]
    if field.data_type == "integer":  # a last attribute for all else should get no line between 18 and 19
        met = {each.attribute for each in pieces if each.is_point or np.floor(each.low) + 1 < each.high}
        pieces = [each if each.attribute in met else each._replace(attribute=NO_ATTRIBUTE) for each in pieces]
    return pieces


def _number_lines(field: Field) -> Iterator[tuple[str, int]]:
    """One value that scores apart from the range around it is a special code."""
    pieces, codes = _pieces(field), list[_Piece]()
    for below, own, above in zip(pieces, pieces[1:], pieces[2:], strict=False):
        is_apart = own.attribute != below.attribute == above.attribute
        if own.is_point and is_apart and NO_ATTRIBUTE not in (own.attribute, below.attribute):
            codes.append(own)
    ordinary = itertools.filterfalse(set(codes).__contains__, pieces)
    for attribute, run in itertools.groupby(ordinary, lambda each: each.attribute):
        yield _range_text(field, list(run)), attribute
    for each in codes:
        yield f"{_range_text(field, [each])} (special)", each.attribute


def _range_text(field: Field, run: list[_Piece]) -> str:
    first, last, is_date = run[0], run[-1], field.kind == "date"
    if first.low == last.high:
        return _among(field, [number_text(first.low, is_date)])
    start = Cut(first.low, "left" if first.is_point else "right")
    return range_text(field.name, start, Cut(last.high, "right" if last.is_point else "left"), is_date)
