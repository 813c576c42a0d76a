"""The kinds of term that a score adds up."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import Condition, condition_words, level_text, name_text, number_text
from icpath.model.features import SECONDS_A_DAY as SECONDS_A_DAY, YEARS_1_TO_9999, Feature
from icpath.model.formulas import Apply, Formula, Lookup, Number, evaluate
from icpath.model.packing import PackedRules, SlotSet
from icpath.model.summaries import TermSummary
from icpath.tables.columns import Level
from icpath.tables.frames import Table


class Term(abc.ABC):
    """A function of one or two features, which is multiplied by `coef` and added to the score.

    A kind of term is a frozen dataclass with these attributes. It needs only `features`, `text` and
    `formula` to be scored, printed, explained and exported.

    Attributes
    ----------
    coef : float
    label : class label or None
        With three or more classes, the one whose score it adds to.
    summary : object or None
        Its values on the training rows. A rule on one feature has none, since the table's lines tell.
    """

    coef: float
    label: Level | None
    summary: TermSummary | None
    is_bounded: ClassVar[bool] = False  # whether its values lie from 0 to 1, and change form only at its features' cuts

    @property
    @abc.abstractmethod
    def features(self) -> tuple[str, ...]: ...

    @property
    @abc.abstractmethod
    def text(self) -> str:
        """The term without its coefficient. No other term of the same score has this text."""

    @abc.abstractmethod
    def formula(self, features: Mapping[str, Feature]) -> Formula:
        """Its value for any row, missing values and special codes too."""

    def values(self, features: Mapping[str, Feature], table: Table) -> Floats:
        return evaluate(self.formula(features), features, table)

    @property
    def merges(self) -> bool:
        """Whether the table adds it into its feature's lines. Any other term is a line by itself."""
        return self.is_bounded and len(self.features) == 1

    def by_slot(self, feature: Feature) -> list[tuple[float, float]]:
        """For a bounded term, its factor on this feature at the lower and upper end of each slot."""
        return [(1.0, 1.0)] * (feature.missing_slot + 1)

    def cuts(self, name: str) -> set[float]:
        """Its thresholds or knots on a feature."""
        return set()

    def fits(self, features: Mapping[str, Feature]) -> bool:
        """Whether it suits these features, as one read from a file may not."""
        return True

    def line_text(self, features: Mapping[str, Feature]) -> str:
        """How the table names it."""
        return self.text

    def clause(self, features: Mapping[str, Feature]) -> str:
        """The start of a sentence that goes on, "the score rises by..."."""
        return f"For each unit of {self.text}"

    def steps(self, feature: Feature) -> list[tuple[int, bool]]:
        """The slots of a feature on reaching which the term's value has risen (True) or fallen."""
        return []

    def __str__(self) -> str:
        return f"{addition_text(self)} * {self.text}"


@dataclass(frozen=True)
class Rule(Term):
    """A term that adds `coef` to the score where all its conditions hold.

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
    summary: TermSummary | None = field(default=None, repr=False)
    is_bounded: ClassVar[bool] = True

    @property
    def features(self) -> tuple[str, ...]:
        return tuple({condition.feature: None for condition in self.conditions})

    @property
    def text(self) -> str:
        """The conditions alone."""
        if len(self.conditions) == 1:
            return str(self.conditions[0])
        return " and ".join(f"({each})" if str(each).endswith(" or missing") else str(each) for each in self.conditions)

    def formula(self, features: Mapping[str, Feature]) -> Formula:
        def holds(feature: Feature) -> Lookup:
            bits = rule_mask(feature, self)
            return Lookup(feature, tuple(bits >> slot & 1 for slot in range(feature.missing_slot + 1)))

        return Apply("*", tuple(holds(features[name]) for name in self.features))

    def by_slot(self, feature: Feature) -> list[tuple[float, float]]:
        bits = rule_mask(feature, self)
        return [(1.0, 1.0) if bits >> slot & 1 else (0.0, 0.0) for slot in range(feature.missing_slot + 1)]

    def cuts(self, name: str) -> set[float]:
        return {each.threshold for each in self.conditions if each.feature == name and each.threshold is not None}

    def fits(self, features: Mapping[str, Feature]) -> bool:
        return len(self.conditions) in (1, 2) and all(features[each.feature].is_plain(each) for each in self.conditions)

    def line_text(self, features: Mapping[str, Feature]) -> str:
        return replace(self, conditions=self._as_met(features)).text

    def clause(self, features: Mapping[str, Feature]) -> str:
        return "Where " + ", and ".join(condition_words(each) for each in self._as_met(features))

    def _as_met(self, features: Mapping[str, Feature]) -> tuple[Condition, ...]:
        """Silent on missing values where training met none."""
        return tuple(
            each if features[each.feature].missing_has_slot else replace(each, missing=False)
            for each in self.conditions
        )

    def steps(self, feature: Feature) -> list[tuple[int, bool]]:
        masks = [feature.mask(each) & feature.main_mask for each in self.conditions if each.feature == feature.name]
        return [
            (bits.bit_count(), False) if bits & 1 else (feature.n_main - bits.bit_count(), True)
            for bits in masks
            if 0 < bits < feature.main_mask
        ]

    def __str__(self) -> str:
        return f"if {self.text}: {addition_text(self)}"


@dataclass(frozen=True)
class Neutral(Rule):
    """Takes a slot with little or no evidence from what the fitted terms give it to its neutral line.

    No budget counts it, and no refit fits it: see `model.neutral`.
    """

    @property
    def text(self) -> str:
        return f"the neutral line of {super().text}"

    def __str__(self) -> str:
        return f"on {self.text}: {addition_text(self)}"


@dataclass(frozen=True)
class Linear(Term):
    """A column itself; a date counts in days since 1970. `fill` stands in for a missing value or a special code."""

    feature: str
    fill: float
    coef: float
    label: Level | None = None
    summary: TermSummary | None = field(default=None, repr=False)

    @property
    def features(self) -> tuple[str, ...]:
        return (self.feature,)

    @property
    def text(self) -> str:
        return name_text(self.feature)

    def formula(self, features: Mapping[str, Feature]) -> Formula:
        feature = features[self.feature]
        is_date = feature.kind == "date"
        value = Number(self.feature, is_date=True) / SECONDS_A_DAY if is_date else Number(self.feature)
        fill = self.fill / SECONDS_A_DAY if is_date else self.fill
        return Lookup(feature, (value,) * feature.n_main + (fill,) * (len(feature.special) + 1))

    def values(self, features: Mapping[str, Feature], table: Table) -> Floats:
        feature = features[self.feature]
        if feature.special or feature.kind == "date":
            return super().values(features, table)
        numbers = feature.numbers_in(table[self.feature]).astype(float)
        numbers[np.isnan(numbers)] = self.fill
        return numbers

    def fits(self, features: Mapping[str, Feature]) -> bool:
        kind = features[self.feature].kind
        return kind == "number" or (kind == "date" and YEARS_1_TO_9999[0] <= self.fill <= YEARS_1_TO_9999[1])

    def line_text(self, features: Mapping[str, Feature]) -> str:
        feature = features[self.feature]
        filled = [word for word, is_met in (("missing", feature.met_missing), ("special", feature.special)) if is_met]
        text = f"{self.text}, per {'day since 1970' if feature.kind == 'date' else 'unit'}"
        if filled:
            text += f" ({number_text(self.fill, feature.kind == 'date')} if {' or '.join(filled)})"
        return text

    def clause(self, features: Mapping[str, Feature]) -> str:
        return f"For each {'day' if features[self.feature].kind == 'date' else 'unit'} that {self.text} rises"

    def steps(self, feature: Feature) -> list[tuple[int, bool]]:
        return [(0, True), (feature.n_main, True)] if feature.name == self.feature else []


AnyTerm = TypeVar("AnyTerm", bound=Term)


def changed(term: AnyTerm, **fields: Any) -> AnyTerm:
    """A copy with, say, another coefficient."""
    return replace(term, **fields)  # type: ignore[type-var]


def addition_text(term: Term) -> str:
    score = "score" if term.label is None else f"score[{level_text(term.label)}]"
    return f"{score} {'-' if term.coef < 0 else '+'}= {abs(term.coef):.4g}"


def rule_mask(feature: Feature, rule: Rule) -> int:
    """The slots of this feature that a rule needs."""
    bits = (1 << feature.missing_slot + 1) - 1
    for condition in rule.conditions:
        if condition.feature == feature.name:
            bits &= feature.mask(condition)
    return bits


def pack_rules(features: Sequence[Feature], rules: Sequence[Rule]) -> PackedRules:
    places = {feature.name: place for place, feature in enumerate(features)}

    def slot_set(condition: Condition) -> SlotSet:
        return SlotSet(places[condition.feature], features[places[condition.feature]].mask(condition))

    return PackedRules.of([list(map(slot_set, rule.conditions)) for rule in rules])
