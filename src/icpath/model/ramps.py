"""Ramps: terms that pass from 0 to 1 in a straight line between two knots, and are flat outside them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import Condition, name_text, number_text
from icpath.model.features import Feature
from icpath.model.formulas import Apply, Formula, Lookup, Number
from icpath.model.summaries import TermSummary
from icpath.model.terms import SECONDS_A_DAY, Rule, Term, addition_text, rule_mask
from icpath.tables.columns import Level
from icpath.tables.frames import Table

_DAYS_A_YEAR = 365.25


@dataclass(frozen=True)
class Span:
    """How far a number or date has come from `start` to `end`, from 0 to 1. A special code counts as 0.

    Attributes
    ----------
    start, end : float
        Two of the feature's cuts. In a pair `end` may be the lower one.
    missing : bool
        Whether a missing value counts as 1. If training met none, it counts as the feature's `median`.
    """

    feature: str
    start: float
    end: float
    missing: bool = False
    is_date: bool = False

    def share(self, value: float) -> float:
        return min(max((value - self.start) / (self.end - self.start), 0.0), 1.0) + 0.0

    def at_missing(self, feature: Feature) -> float:
        return float(self.missing) if feature.missing_has_slot or feature.median is None else self.share(feature.median)

    def by_slot(self, feature: Feature) -> list[tuple[float, float]]:
        ends = [self.share(cut) for cut in (-math.inf, *feature.cuts, math.inf)]
        outside = [0.0] * len(feature.special) + [self.at_missing(feature)]
        return list(zip([*ends[:-1], *outside], [*ends[1:], *outside], strict=True))

    def moved(self, name: str, old: float, new: float) -> "Span":
        """With that feature's knot at another value, if it has that knot."""
        if self.feature != name:
            return self
        return replace(self, start=new if self.start == old else self.start, end=new if self.end == old else self.end)

    def formula(self, feature: Feature) -> Lookup:
        value, width = Number(self.feature, self.is_date), self.end - self.start
        # Next to a knot at 0 the quotient could underflow, which PostgreSQL makes an error. Adding a tiny number and
        # taking it away again makes such a value 0, and leaves any above 1e-83 as it is, to the last bit.
        distance = value + -self.start if self.start else value + 1e-100 + -1e-100
        between = distance / width
        return Lookup(feature, tuple(low if low == high else between for low, high in self.by_slot(feature)))

    def __str__(self) -> str:
        return span_text(self.feature, self.start, self.end, self.is_date)


@dataclass(frozen=True)
class Ramp(Term):
    """A term that is 0 up to one knot, 1 from a second, and straight between them.

    Attributes
    ----------
    spans : tuple of Span
        Each has a ``feature`` and its knots, ``start`` and ``end``. A pair may have two, which are multiplied.
    conditions : tuple of Condition
        A pair may have one, outside which the term is 0.
    coef : float
        What the score gains from the first knot to the second.
    label : class label or None
    """

    spans: tuple[Span, ...]
    conditions: tuple[Condition, ...]
    coef: float
    label: Level | None = None
    summary: TermSummary | None = field(default=None, repr=False)
    is_bounded: ClassVar[bool] = True

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(each.feature for each in self.spans) + tuple(each.feature for each in self.conditions)

    @property
    def _where(self) -> Rule:
        return Rule(self.conditions, self.coef)

    @property
    def text(self) -> str:
        return f"{self._spans_text}, where {self._where.text}" if self.conditions else self._spans_text

    @property
    def _spans_text(self) -> str:
        return ", times ".join(f"{span} (in full if missing)" if span.missing else str(span) for span in self.spans)

    def line_text(self, features: Mapping[str, Feature]) -> str:
        return f"{self._spans_text}, where {self._where.line_text(features)}" if self.conditions else self._spans_text

    def clause(self, features: Mapping[str, Feature]) -> str:
        return f"On the way {self.line_text(features)}"

    def formula(self, features: Mapping[str, Feature]) -> Formula:
        factors: list[Formula] = [span.formula(features[span.feature]) for span in self.spans]
        if self.conditions:
            factors.append(self._where.formula(features))
        return Apply("*", tuple(factors))

    def values(self, features: Mapping[str, Feature], table: Table) -> Floats:
        span, feature = self.spans[0], features[self.spans[0].feature]
        if not self.merges or feature.special:
            return super().values(features, table)
        with np.errstate(over="ignore"):
            shares: Floats = np.subtract(feature.numbers_in(table[feature.name]), span.start, dtype=float)
            shares /= span.end - span.start
        np.copyto(shares.clip(0, 1, out=shares), span.at_missing(feature), where=np.isnan(shares))
        return shares

    def by_slot(self, feature: Feature) -> list[tuple[float, float]]:
        for span in self.spans:
            if span.feature == feature.name:
                return span.by_slot(feature)
        return self._where.by_slot(feature)

    def cuts(self, name: str) -> set[float]:
        own = (span for span in self.spans if span.feature == name)
        return {knot for span in own for knot in (span.start, span.end)} | self._where.cuts(name)

    def steps(self, feature: Feature) -> list[tuple[int, bool]]:
        own = [span for span in self.spans if span.feature == feature.name]
        found = [
            (feature.cuts.index(knot) + 1, each.start < each.end) for each in own for knot in (each.start, each.end)
        ]
        return found + self._where.steps(feature)

    def fits(self, features: Mapping[str, Feature]) -> bool:
        def is_plain(span: Span, feature: Feature) -> bool:
            return (
                {span.start, span.end} <= set(feature.cuts)
                and 0 < abs(span.end - span.start) < math.inf
                and span.is_date == (feature.kind == "date")
                and (feature.missing_has_slot or (feature.median is not None and not span.missing))
            )

        return (
            bool(self.spans and self.summary)
            and len(set(self.features)) == len(self.features) <= 2
            and all(is_plain(span, features[span.feature]) for span in self.spans)
            and (not self.conditions or self._where.fits(features))
        )

    def __str__(self) -> str:
        return f"{self.text}: {addition_text(self)}"


def spans_on(term: Term, name: str) -> list[Span]:
    """A term's span on a feature, if it has one."""
    return [span for span in term.spans if span.feature == name] if isinstance(term, Ramp) else []


def factor_at(term: Term, feature: Feature, slot: int, value: float) -> float:
    """A bounded term's factor on a feature, at a value in this slot or at one of the slot's ends."""
    if isinstance(term, Rule):
        return float(rule_mask(feature, term) >> slot & 1)
    low, high = term.by_slot(feature)[slot]
    return low if low == high else spans_on(term, feature.name)[0].share(value)


def span_text(name: str, start: float, end: float, is_date: bool) -> str:
    way = "to" if start < end else "down to"
    return f"from {name_text(name)} {number_text(start, is_date)} {way} {number_text(end, is_date)}"


def plain_unit(width: float, is_date: bool) -> tuple[float, str]:
    """An amount in which to state a slope that lasts for this width, and its name."""
    if is_date:
        units = [(_DAYS_A_YEAR * SECONDS_A_DAY, "a year"), (SECONDS_A_DAY, "a day"), (3600.0, "an hour")]
        return next((unit for unit in units if width >= 2 * unit[0]), (1.0, "a second"))
    if 1 <= width < 1000:
        return 1.0, "a unit"
    unit = float(f"1e{math.floor(math.log10(width)) - (width >= 1)}")
    return unit, f"per {unit:,.0f}" if 1 <= unit < 1e15 else f"per {number_text(unit)}"
