"""Conditions on one feature, and how names, numbers and levels are written."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from icpath.tables.columns import Level, to_datetime

_NUMBER_WORDS = {"<=": "at most", ">": "above", "<": "below", ">=": "at least"}
_DATE_WORDS = {"<=": "on or before", ">": "after", "<": "before", ">=": "on or after"}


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

    def __str__(self) -> str:
        name = name_text(self.feature)
        if self.operator == "is missing":
            return f"{name} is missing"
        if self.threshold is None:
            text = levels_text(self.feature, self.levels, self.other)
        else:
            text = f"{name} {self.operator} {number_text(self.threshold, self.is_date)}"
        return f"{text} or missing" if self.missing else text


def condition_words(condition: Condition) -> str:
    options = [level_text(level) for level in condition.levels]
    if condition.other:
        options.append("a rare level")
    if condition.threshold is not None:
        words = _DATE_WORDS if condition.is_date else _NUMBER_WORDS
        options = [f"{words[condition.operator]} {number_text(condition.threshold, condition.is_date)}"]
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
    name, (from_low, above, to_high) = name_text(feature), ("<=", ">=", "<") if closed == "left" else ("<", ">", "<=")
    if high is None:
        return f"{name} has a value" if low is None else f"{name} {above} {number_text(low, is_date)}"
    upper = f"{name} {to_high} {number_text(high, is_date)}"
    return upper if low is None else f"{number_text(low, is_date)} {from_low} {upper}"
