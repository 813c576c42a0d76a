"""What was tested, against which threshold, and what follows. The terminal, the JSON and the pages all word this.

A finding must be real: a review makes about ten checks, and each has a 0.5% chance of a false alarm, however many
bands, lines or periods it looks at. It must also be large, or many rows would make one of every flaw. A pass needs
evidence too, so no figure passes that is past its threshold, or that rests on too few rows.
"""

import enum
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy.special import ndtri

from icpath.arrays import Floats
from icpath.errors import counted
from icpath.review.results import Result, Section, figure_text, frame_of, p_text, result_of, sections_of, text_of

FALSE_ALARMS = 0.005
_FALSE_DOUBTS = 0.1  # the chance that a check of a faultless model is left in doubt
_MOST_NAMED = 6
_TESTED = dict.fromkeys(["check", "subject", "result", "measure"], pl.String) | dict.fromkeys(
    ["value", "lower", "upper", "p_value"], pl.Float64
)


def is_real(p_value: float, looks: int = 1) -> bool:
    """By Bonferroni's rule, for one of so many `looks`."""
    return p_value * looks < FALSE_ALARMS


def _joined(separator: str, *texts: str) -> str:
    return separator.join(filter(None, texts))


class Status(enum.IntEnum):
    """A check has the last of these that any of its cases has."""

    UNTESTED = enum.auto()  # there is too little evidence
    BY_CHANCE = enum.auto()  # past the threshold, as one of so many figures may well be
    PASSED = enum.auto()
    IN_DOUBT = enum.auto()  # past it by more than that, but not clearly enough for a finding
    FINDING = enum.auto()

    @property
    def text(self) -> str:
        return {Status.PASSED: "passed", Status.FINDING: "finding"}.get(self, "not checked")


@dataclass(frozen=True, kw_only=True)
class Case:
    """One figure against its threshold, which runs from `lower` to `upper`.

    Attributes
    ----------
    subject, period : str
        The band, line or feature that it is about, and the period or site, if there are several.
    error : float
        The standard error of `value`.
    p_value : float or None
        Against what a faultless model has. None if the figure is exact.
    looks : int
        The number of cases that share the check's chance of a false alarm.
    margin : float
        How far past the threshold a finding must be, beyond what chance adds to the greatest of the `looks`.
    is_weak : bool
        Whether it rests on too little to pass. It can still be a finding.
    scale, is_share
        How the value and the threshold are shown.
    figures : str
        What was seen, from which the value follows.
    fault, advice : str
        How a finding would begin and end.
    topic : str
        Cases of one topic, such as a feature, and with the same advice make one finding, whichever their checks.
    """

    subject: str = ""
    period: str = ""
    measure: str
    value: float
    lower: float = -math.inf
    upper: float = math.inf
    error: float = 0.0
    p_value: float | None = None
    looks: int = 1
    margin: float = 0.0
    is_weak: bool = False
    scale: Callable[[Floats], Floats] = np.asarray
    is_share: bool = False
    figures: str = ""
    fault: str
    advice: str
    topic: str = ""

    @property
    def excess(self) -> float:
        """How far the value is past the threshold. It is negative inside."""
        below = self.lower - self.value if math.isfinite(self.lower) else -math.inf
        above = self.value - self.upper if math.isfinite(self.upper) else -math.inf
        return max(below, above)

    @cached_property
    def status(self) -> Status:
        if math.isnan(self.value):
            return Status.UNTESTED
        if self.excess <= 0:
            return Status.UNTESTED if self.is_weak else Status.PASSED
        p_value = 0.0 if self.p_value is None else self.p_value
        if is_real(p_value, self.looks) and self.excess > self.margin + self._chance():
            return Status.FINDING
        if p_value * self.looks < _FALSE_DOUBTS:
            return Status.IN_DOUBT
        return Status.UNTESTED if self.is_weak else Status.BY_CHANCE

    def _chance(self) -> float:
        """About what chance adds to the greatest of so many estimates."""
        if not math.isfinite(self.error):
            return 0.0
        return float(ndtri(1 - 0.5 / self.looks)) * self.error

    @property
    def label(self) -> str:
        return _joined(" in ", self.subject, self.period)

    @cached_property
    def shown(self) -> dict[str, float]:
        """The value and the threshold on the user's scale. An open end is NaN."""
        ends = [end if math.isfinite(end) else math.nan for end in (self.lower, self.upper)]
        value, lower, upper, zero, one = self.scale(np.array([self.value, *ends, 0.0, 1.0])).tolist()
        if one < zero:  # as a scorecard's points run against the score
            lower, upper = upper, lower
        return {"value": value, "lower": lower, "upper": upper}

    @property
    def text(self) -> str:
        """Such as "5.1% predicted and 5.5% observed; odds ratio 1.08 (p = 0.2; threshold 0.741 to 1.35)"."""
        if not self.measure:
            return self.figures
        threshold = _joined("; ", self._p_text, f"threshold {self._threshold}")
        return _joined("; ", self.figures, f"{self.measure} {self._value_text} ({threshold})")

    @property
    def sentences(self) -> str:
        """The same as a finding: the fault, and then the figure that shows it."""
        text = f"{self.fault} ({self.figures})." if self.figures else f"{self.fault}."
        if self.measure:
            value = f"{self._value_text} ({self._p_text})" if self._p_text else self._value_text
            text += f" The {self.measure} is {value}, where {self._threshold} would pass."
        return f"In {self.period}: {text}" if self.period else text

    @property
    def _value_text(self) -> str:
        return self._number(self.shown["value"])

    @property
    def _p_text(self) -> str:
        return "" if self.p_value is None or math.isnan(self.p_value) else p_text(self.p_value)

    @property
    def _threshold(self) -> str:
        lower, upper = self._number(self.shown["lower"]), self._number(self.shown["upper"])
        if lower and upper:
            return f"{lower} to {upper}"
        return f"at least {lower}" if lower else f"at most {upper}"

    @property
    def description(self) -> str:
        return _joined(": ", self.label, self.text)

    @property
    def brief(self) -> str:
        return f"{self.label} ({self._value_text})"

    def _number(self, value: float) -> str:
        if value.is_integer() and abs(value) < 1e15 and not self.is_share:
            return f"{value:z,.0f}"
        return figure_text(value, is_share=self.is_share)


@dataclass(frozen=True)
class Check:
    """Cases of one kind, each a `noun`. With a `reason` they can show a fault, but cannot clear the model of one."""

    name: str
    cases: Sequence[Case] = ()
    noun: str = "figure"
    reason: str = ""
    note: str = ""

    @classmethod
    def skipped(cls, name: str, reason: str) -> "Check":
        return cls(name, reason=reason)

    def unless(self, reason: str) -> "Check":
        return replace(self, reason=reason or self.reason) if self.cases else self

    @cached_property
    def ranked(self) -> list[Case]:
        """The worst first."""
        return sorted(self.cases, key=lambda case: (case.status, np.nan_to_num(case.excess)), reverse=True)

    def _with(self, status: Status) -> list[Case]:
        return [case for case in self.ranked if case.status == status]

    @cached_property
    def status(self) -> Status:
        worst = self.ranked[0].status if self.cases else Status.UNTESTED
        if worst == Status.FINDING:
            return worst
        is_mostly_untested = 2 * len(self._with(Status.PASSED)) < len(self.cases)
        if self.reason or worst == Status.BY_CHANCE or (worst == Status.PASSED and is_mostly_untested):
            return Status.UNTESTED
        return worst

    @property
    def detail(self) -> str:
        """The worst case against its threshold, or why nothing can be said."""
        lacking, strays = self._with(Status.UNTESTED), self._with(Status.BY_CHANCE)
        if self.status == Status.UNTESTED:
            if self.reason:
                return self.reason
            if strays or (len(self.cases) == 1 and not math.isnan(self.cases[0].value)):
                return f"Too little evidence: {(strays or lacking)[0].description}"
            return f"Too little evidence for {some([case.label for case in lacking]) or 'a verdict'}."
        worst, others = self.ranked[0], len(self.cases) - len(lacking) - len(strays)
        parts = [
            f"the worst of {counted(others, self.noun)} is {worst.description}" if others > 1 else worst.description
        ]
        if not worst.measure and worst.status == Status.PASSED:
            parts = [counted(others, self.noun)]
        if strays:
            parts.append(f"past the threshold, as chance explains: {some([case.brief for case in strays])}")
        if lacking:
            parts.append(f"too little evidence for {some([case.label for case in lacking])}")
        text = _joined("; ", *parts, self.note)
        return f"In doubt: {text}" if self.status == Status.IN_DOUBT else text


def _statement(cases: Sequence[Case]) -> str:
    """In the words of the worst."""
    worst = max(cases, key=lambda case: case.excess)
    others = [case.period if case.subject == worst.subject else case.label for case in cases if case is not worst]
    return f"{worst.sentences} Also found: {some(list(dict.fromkeys(others)))}." if others else worst.sentences


def some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def findings_of(checks: Iterable[Check]) -> tuple[str, ...]:
    """One for each topic and its remedy: what each check found, and then what to do."""
    found: dict[tuple[str, str], dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for check in checks:
        for case in check.cases:
            if case.status == Status.FINDING:
                found[case.topic or check.name, case.advice][check.name].append(case)
    texts = (" ".join([*map(_statement, by_check.values()), advice]) for (_, advice), by_check in found.items())
    return tuple(dict.fromkeys(texts))


def summary(checks: Sequence[Check]) -> str:
    """What is left to say beside any findings."""
    done = sum(check.status in (Status.PASSED, Status.FINDING) for check in checks)
    in_doubt = [check.name for check in checks if check.status == Status.IN_DOUBT]
    text, others = "", len(checks) - done - len(in_doubt)
    if in_doubt:
        text = f"Past the threshold, but not clearly enough for a finding: {'; '.join(in_doubt)}."
    elif not done:
        text = "Nothing could be checked."
    elif not findings_of(checks):
        text = f"Nothing needs attention in the {counted(done, 'check')} made."
    if done and others:
        text += f" {counted(others, 'check')} could not be made."
    return text.strip()


def _case_table(checks: Iterable[Check]) -> pl.DataFrame:
    rows = []
    for check in checks:
        for case in check.ranked:
            status = Status.UNTESTED if check.reason and case.status != Status.FINDING else case.status
            row = {"check": check.name, "subject": case.label, "result": status.text, "measure": case.measure}
            rows.append(row | case.shown | {"p_value": case.p_value})
    return frame_of(rows, _TESTED)


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Result):
    """A result that says what was checked. `Audit` describes the fields.

    As text it is brief: a check has details only if it was not made, and `_look_up` names the sections left out.
    """

    findings: tuple[str, ...]
    checks: pl.DataFrame
    tested: pl.DataFrame
    _checks: Sequence[Check] = field(kw_only=True)
    _look_up: Collection[str] = field(kw_only=True, default=())

    def __repr__(self) -> str:
        sections = sections_of(self)
        left_out = [name for name in sections if name in self._look_up]
        shown = {name: each for name, each in sections.items() if name not in left_out}
        shown["checks"] = _in_brief(self._checks)
        tables = ", ".join(["checks", *left_out])
        more = Section("", note=f"Further tables: {tables}. On the command line, --full prints them.")
        return text_of([*shown.values(), more])


def _in_brief(checks: Sequence[Check]) -> Section:
    """The findings have been told, and a check that passed needs only its name."""
    items = []
    for status, heading in ((Status.FINDING, "With a finding"), (Status.PASSED, "Passed")):
        if names := [check.name for check in checks if check.status == status]:
            items.append(f"{heading}: {'; '.join(names)}.")
    undecided = (check for check in checks if check.status not in (Status.FINDING, Status.PASSED))
    items += [f"Not checked: {check.name}. {check.detail}" for check in undecided]
    return Section("What was checked", items=items)


_Kind = TypeVar("_Kind", bound=Verdict)


def verdict_of(
    kind: type[_Kind], checks: Sequence[Check], sections: Mapping[str, Section | None], **others: Any
) -> _Kind:
    """As `result_of`, with the findings and the checks before the other sections."""
    findings = findings_of(checks)
    rows = [{"check": check.name, "result": check.status.text, "detail": check.detail} for check in checks]
    opening = {
        "findings": Section("Findings", items=findings, note=summary(checks)),
        "checks": Section("What was checked", rows, table=pl.DataFrame(rows)),
    }
    return result_of(
        kind, {**opening, **sections}, findings=findings, tested=_case_table(checks), _checks=checks, **others
    )


def checks_of(verdict: Verdict) -> Sequence[Check]:
    return verdict._checks
