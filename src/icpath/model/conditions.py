"""Conditions and rules, and how they are written."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from icpath.tables.columns import Level, to_datetime

OPERATORS = ("<=", ">", "in", "is missing")


@dataclass(frozen=True)
class Tally:
    """Sums over some training rows.

    Attributes
    ----------
    weight : float
    exposure : float
        What rates are per: the weight, times ``exp(offset)`` under a log link.
    totals : tuple of float
        The weighted sum of the target; with several classes, each one's weight.
    """

    weight: float
    exposure: float
    totals: tuple[float, ...]

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        weights, exposures, totals = zip(*((each.weight, each.exposure, each.totals) for each in tallies), strict=True)
        return cls(sum(weights), sum(exposures), tuple(map(sum, zip(*totals, strict=True))))

    def rate(self, index: int = 0) -> float | None:
        return self.totals[index] / self.exposure if self.exposure > 0 else None


@dataclass(frozen=True)
class Condition:
    """A test of one feature.

    Attributes
    ----------
    feature : str
    operator : {"<=", ">", "in", "is missing"}
    threshold : float or None
        For "<=" and ">", which never hold for a special code. A date is in seconds since 1970.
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


@dataclass(frozen=True)
class Rule:
    """Adds `coef` to the score where all its conditions hold.

    Attributes
    ----------
    conditions : tuple of Condition
        One, or two for a pair rule.
    coef : float
    label : class label or None
        With three or more classes, the one whose score it adds to.
    """

    conditions: tuple[Condition, ...]
    coef: float
    label: Level | None = None
    _tally: Tally | None = field(default=None, repr=False)  # for a rule on two features

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(condition.feature for condition in self.conditions))

    @property
    def text(self) -> str:
        """The conditions alone."""
        if len(self.conditions) == 1:
            return str(self.conditions[0])
        return " and ".join(f"({each})" if str(each).endswith(" or missing") else str(each) for each in self.conditions)

    def __str__(self) -> str:
        score = "score" if self.label is None else f"score[{level_text(self.label)}]"
        return f"if {self.text}: {score} {'-' if self.coef < 0 else '+'}= {abs(self.coef):.4g}"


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
    return f"{name_text(feature)} in {{{', '.join([*map(level_text, levels), *['(other)'] * other])}}}"


def interval_text(feature: str, low: float | None, high: float | None, is_date: bool = False) -> str:
    name = name_text(feature)
    if high is None:
        return f"{name} has a value" if low is None else f"{name} > {number_text(low, is_date)}"
    upper = f"{name} <= {number_text(high, is_date)}"
    return upper if low is None else f"{number_text(low, is_date)} < {upper}"
