"""Conditions on one feature, and how names, numbers and levels are written."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from icpath.tables.columns import Level, to_datetime

_NUMBER_WORDS = {"<=": "at most", ">": "above", "<": "below", ">=": "at least"}
_DATE_WORDS = {"<=": "on or before", ">": "after", "<": "before", ">=": "on or after"}
OPERATORS = {"left": ("<", ">="), "right": ("<=", ">")}  # by the closed side: for below a cut, and for above it
_TYPED_DIGITS = 13  # enough for a moment to the millisecond


class Cut(NamedTuple):
    """A threshold as it is written. `closed` is the end at which an interval holds it."""

    value: float
    closed: str

    @property
    def below(self) -> str:
        return OPERATORS[self.closed][0]

    @property
    def above(self) -> str:
        return OPERATORS[self.closed][1]

    def closed_on(self, side: str) -> "Cut":
        """One that parts the same numbers. No float lies between 40 and the next, so `x <= 40` is `x < next`."""
        if side == self.closed:
            return self
        return Cut(math.nextafter(self.value, math.inf if side == "left" else -math.inf), side)

    @property
    def written(self) -> "Cut":
        """A feature stores all its cuts on one side. Each is written on the side where it is a round number."""
        other = self.closed_on("right" if self.closed == "left" else "left")
        is_round = float(f"{other.value:.{_TYPED_DIGITS}g}") == other.value and not 0 < abs(other.value) < 1e-300
        return other if is_round and math.isfinite(other.value) else self


@dataclass(frozen=True)
class Condition:
    """A test of one feature.

    Attributes
    ----------
    feature : str
    operator : {"<=", ">", "<", ">=", "in", "is missing"}
    threshold : float or None
        For a comparison, which never holds for a special code. A date is in seconds since 1970.
    levels : tuple
        For "in": levels of a category, or special codes of a number.
    other : bool
        Whether it holds for the pool of rare levels.
    missing : bool
        Whether it holds for a missing value.
    is_date : bool
    """

    feature: str
    operator: str
    threshold: float | None = None
    levels: tuple[Level, ...] = ()
    other: bool = False
    missing: bool = False
    is_date: bool = False

    @property
    def _comparison(self) -> tuple[str, str]:
        """The operator and the threshold, as they are written."""
        assert self.threshold is not None
        cut = Cut(self.threshold, "left" if self.operator in OPERATORS["left"] else "right").written
        return cut.below if self.operator[0] == "<" else cut.above, number_text(cut.value, self.is_date)

    def __str__(self) -> str:
        name = name_text(self.feature)
        if self.operator == "is missing":
            return f"{name} is missing"
        if self.threshold is None:
            text = levels_text(self.feature, self.levels, self.other)
        else:
            text = " ".join([name, *self._comparison])
        return f"{text} or missing" if self.missing else text


def condition_words(condition: Condition) -> str:
    options = [level_text(level) for level in condition.levels]
    if condition.other:
        options.append("a rare level")
    if condition.threshold is not None:
        words = _DATE_WORDS if condition.is_date else _NUMBER_WORDS
        operator, threshold = condition._comparison
        options = [f"{words[operator]} {threshold}"]
    if condition.missing:
        options.append("missing")
    return f"{name_text(condition.feature)} is {' or '.join(filter(None, [', '.join(options[:-1]), options[-1]]))}"


def number_text(value: float, is_date: bool = False) -> str:
    """The shortest text that reads back as exactly this number or moment."""
    if is_date:
        return to_datetime(value).isoformat(sep=" ").removesuffix(" 00:00:00")
    return repr(float(value) + 0.0).removesuffix(".0")


def _quoted(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in escaped)


def name_text(name: str) -> str:
    return name if name.isprintable() and name and name == name.strip() else _quoted(name)


def level_text(level: Level) -> str:
    """A level, quoted if it could be mistaken for the table's own words or punctuation."""
    if not isinstance(level, str):
        return str(level).lower()
    return _quoted(level) if re.search(r'[,{}"]|^\(other\)$|^missing$', level) else name_text(level)


def levels_text(feature: str, levels: Iterable[Level], other: bool = False) -> str:
    texts = [level_text(level) for level in levels]
    if other:
        texts.append("(other)")
    return f"{name_text(feature)} in {{{', '.join(texts)}}}"


def interval_text(feature: str, low: float | None, high: float | None, is_date: bool, closed: str = "right") -> str:
    start, end = Cut(-math.inf if low is None else low, closed), Cut(math.inf if high is None else high, closed)
    return range_text(feature, start.written, end.written, is_date)


def range_text(feature: str, start: Cut, end: Cut, is_date: bool) -> str:
    """The values between two cuts. An infinite one leaves that end open."""
    name, has_start = name_text(feature), math.isfinite(start.value)
    if math.isinf(end.value):
        return f"{name} {start.above} {number_text(start.value, is_date)}" if has_start else f"{name} has a value"
    upper = f"{name} {end.below} {number_text(end.value, is_date)}"
    return f"{number_text(start.value, is_date)} {start.above.replace('>', '<')} {upper}" if has_start else upper
