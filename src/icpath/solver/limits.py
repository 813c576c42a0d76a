"""Constraints with one number: limits on a norm, and budgets of columns or groups."""

import abc
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError, check_count, check_number
from icpath.solver.constraints import SLACK, Constraint, first_contact


def group_codes(name: str, groups: Sequence[Hashable], count: int) -> Array:
    if len(groups) != count:
        raise InputError(f"{name} needs a group for each of the {count} columns, but has {len(groups)}.")
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(group, len(codes)) for group in groups], dtype=np.int64)


class _Limit(Constraint):
    """A constraint with one number, which messages call by the option that set it, if one did."""

    limit: Any
    _option = ""

    def __repr__(self) -> str:
        return f"{self._option}={self.limit:g}" if self._option else f"{type(self).__name__}({self.limit:g})"


@dataclass(frozen=True, repr=False)
class NormLimit(_Limit):
    limit: float
    _power = 1

    def __post_init__(self) -> None:
        check_number(f"The L{self._power} limit", self.limit, least=0)

    def violation(self, coef: Floats) -> float:
        excess = float(np.linalg.norm(coef, self._power)) - self.limit
        return excess if excess > SLACK * self.limit else 0.0


class MaxL1(NormLimit):
    """Keep the sum of the coefficients' absolute values within `limit`."""

    def max_step(self, coef: Floats, direction: Floats) -> float:
        # Along the pathway the norm is convex and piecewise linear, so it is the greatest of its pieces' lines.
        # A coefficient that crosses zero starts a line: steeper by twice its speed, and lower by twice its size.
        (crossing,) = np.nonzero(coef * direction < 0)
        crossing = crossing[np.argsort(-coef[crossing] / direction[crossing])]
        sizes, speeds = np.abs(coef), np.abs(direction)
        slopes = speeds.sum() - 2 * speeds[crossing].sum() + 2 * np.r_[0.0, speeds[crossing].cumsum()]
        room = max(self.limit - sizes.sum(), 0) + 2 * np.r_[0.0, sizes[crossing].cumsum()]
        return first_contact(room, slopes)


class MaxL2(NormLimit):
    """Keep the coefficients' Euclidean length within `limit`."""

    _power = 2

    def max_step(self, coef: Floats, direction: Floats) -> float:
        speed, outward = float(direction @ direction), float(coef @ direction)
        if speed == 0:
            return math.inf
        room = max(0.0, self.limit**2 - float(coef @ coef))
        root = math.sqrt(outward**2 + speed * room)
        return room / (root + outward) if outward > 0 else (root - outward) / speed


class Budget(_Limit):
    """At most `limit` groups may have a non-zero coefficient. One that returns to zero frees its place."""

    limit: int

    @abc.abstractmethod
    def _codes(self, count: int) -> Array:
        """Each column's group, numbered from 0."""

    def _used(self, nonzero: Array) -> int:
        return len(np.unique(self._codes(len(nonzero))[nonzero]))

    def violation(self, coef: Floats) -> float:
        return max(0, self._used(coef != 0) - self.limit)

    def max_step(self, coef: Floats, direction: Floats) -> float:
        return math.inf if self._used((coef != 0) | (direction != 0)) <= self.limit else 0.0


@dataclass(frozen=True, repr=False)
class MaxColumns(Budget):
    """Allow at most `limit` non-zero coefficients."""

    limit: int

    def __post_init__(self) -> None:
        check_count("The limit on columns", self.limit)

    def _codes(self, count: int) -> Array:
        return np.arange(count)

    def _used(self, nonzero: Array) -> int:
        return int(np.count_nonzero(nonzero))


@dataclass(frozen=True, eq=False, repr=False)
class MaxGroups(Budget):
    """Allow non-zero coefficients in at most `limit` groups of columns.

    Parameters
    ----------
    limit : int
    groups : sequence
        A label for each column, such as the feature that a one-hot column came from.
    """

    limit: int
    groups: Sequence[Hashable]

    def __post_init__(self) -> None:
        check_count("The limit on groups", self.limit)

    @cached_property
    def _known_codes(self) -> Array:
        return group_codes("MaxGroups", self.groups, len(self.groups))

    def _codes(self, count: int) -> Array:
        return self._known_codes if count == len(self.groups) else group_codes("MaxGroups", self.groups, count)


def set_by(option: str, limit: _Limit) -> Constraint:
    """The limit, under the name of the option that set it."""
    object.__setattr__(limit, "_option", option)
    return limit


def norm_limits(max_l1: float | None, max_l2: float | None) -> list[Constraint]:
    given = (("max_l1", MaxL1, max_l1), ("max_l2", MaxL2, max_l2))
    return [set_by(name, norm(check_number(name, size, least=0))) for name, norm, size in given if size is not None]
