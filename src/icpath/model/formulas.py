"""Formulas over a row's columns. A term is defined by one, which scoring evaluates and every export spells."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import Cut
from icpath.model.features import UNSEEN, Feature, find_slots
from icpath.tables.columns import Level
from icpath.tables.frames import Table


class _Arithmetic:
    def __add__(self: Any, other: "Formula") -> "Apply":
        return Apply("+", (self, other))

    def __radd__(self: Any, other: "Formula") -> "Apply":
        return Apply("+", (other, self))

    def __mul__(self: Any, other: "Formula") -> "Apply":
        return Apply("*", (self, other))

    def __rmul__(self: Any, other: "Formula") -> "Apply":
        return Apply("*", (other, self))

    def __truediv__(self: Any, other: "Formula") -> "Apply":
        return Apply("/", (self, other))

    def __rtruediv__(self: Any, other: "Formula") -> "Apply":
        return Apply("/", (other, self))


@dataclass(frozen=True)
class Lookup(_Arithmetic):
    """One formula for each of a feature's slots.

    An export takes the first of these that applies: `missing`; the entry of `sets` that holds the
    value; the first of `steps` that it is below; `otherwise`.
    """

    feature: Feature
    by_slot: tuple["Formula", ...]

    @property
    def missing(self) -> "Formula":
        return self.by_slot[self.feature.missing_slot]

    @property
    def sets(self) -> list[tuple[tuple[Level, ...], "Formula"]]:
        feature, groups = self.feature, dict["Formula", list[Level]]()
        for value, group in zip(self.by_slot, feature.groups, strict=False):
            if value != self.otherwise:
                groups.setdefault(value, []).extend(group)
        slots = zip(feature.special, self.by_slot[feature.n_main :], strict=False)
        # A number's code is matched as a float64, which may not hold all of its digits.
        codes = [(float(code) if feature.is_numeric and float(code) != code else code, value) for code, value in slots]
        found = [*(([code], value) for code, value in codes), *((own, value) for value, own in groups.items())]
        twins = feature.float32_twins
        return [((*own, *(twins[level] for level in own if level in twins)), value) for own, value in found]

    @property
    def steps(self) -> list[tuple[Cut, "Formula"]]:
        sides = zip(self.feature.cuts, self.by_slot, self.by_slot[1:], strict=False)
        return [(self.feature.written(cut), below) for cut, below, above in sides if below != above]

    @property
    def otherwise(self) -> "Formula":
        return self.by_slot[len(self.feature.cuts) if self.feature.is_numeric else self.feature.fallback]


@dataclass(frozen=True)
class Number(_Arithmetic):
    """A column's value, which must not be missing. A date is in seconds since 1970, and a duration in seconds."""

    name: str
    is_date: bool = False


@dataclass(frozen=True)
class Result(_Arithmetic):
    """An earlier output of an export."""

    name: str


@dataclass(frozen=True)
class Apply(_Arithmetic):
    """One of "+" and "*" on any number of operands, "/" on two, "exp" and "ln" on one, or "clip" on three.

    An export may also have "max" and "min", of something that is never missing and a number.
    """

    function: str
    operands: tuple["Formula", ...]


@dataclass(frozen=True)
class StepFunction(_Arithmetic):
    """In an export, the value that goes with the first of the rising `cuts` that a sum is at most, or else the last.

    There is at least one cut. The result is missing where the value is None, or the sum is missing.
    """

    of: Result
    cuts: tuple[float, ...]
    values: tuple[Level | None, ...]


Formula = float | int | Lookup | Number | Result | Apply | StepFunction
_FUNCTIONS: dict[str, Any] = {
    "+": np.add,
    "*": np.multiply,
    "/": np.divide,
    "exp": np.exp,
    "ln": np.log,
    "clip": np.clip,
}


def evaluate(formula: Formula, features: Mapping[str, Feature], table: Table) -> Floats:
    match formula:
        case Lookup(feature, by_slot):
            (slots,) = find_slots([feature], table)
            slots[slots == UNSEEN] = feature.fallback
            values = np.array([np.nan if isinstance(each, _Arithmetic) else each for each in by_slot], dtype=float)[
                slots
            ]
            for branch in {each for each in by_slot if isinstance(each, _Arithmetic)}:
                chosen = np.array([each == branch for each in by_slot])[slots]
                np.copyto(values, evaluate(branch, features, table), where=chosen)
            return np.asarray(values)
        case Number(name):
            return np.asarray(features[name].numbers_in(table[name]), dtype=float)
        case Apply(function, operands):
            parts, work = [evaluate(each, features, table) for each in operands], _FUNCTIONS[function]
            with np.errstate(all="ignore"):  # a branch is worked out for every row, also where it is not chosen
                return np.asarray(functools.reduce(work, parts) if function in "+*" else work(*parts))
    return np.broadcast_to(np.asarray(formula, dtype=float), table.rows)
