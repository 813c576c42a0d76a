"""Constraints. Each answers one question: how far may the coefficients move along this pathway?"""

import abc
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from icpath.arrays import Array, Floats
from icpath.errors import ConstraintError, InputError, check_count, check_number, listed, unknown

# Coefficients that move together along a boundary may overstep it by this share, through rounding.
SLACK = 1e-11


class Constraint(abc.ABC):
    """The base of all constraints. To write your own, define `max_step`.

    Such a constraint is never broken by a step, but the search may stall against it. If the points
    that it allows form a convex set, also define ``project(coef)``, which returns the nearest of
    them: a start that breaks it is then mended, and the search follows its boundary to the optimum.
    With ``violation(coef)``, which is 0 where the constraint holds, such a start is refused instead.
    """

    @abc.abstractmethod
    def max_step(self, coef: Floats, direction: Floats) -> float:
        """The greatest ``t`` such that ``coef + s * direction`` is allowed for all ``s`` up to it.

        Return 0 to refuse the pathway, and ``math.inf`` if there is no limit. The arrays hold one
        number for each column, without the intercept, and must not be changed.
        """


@dataclass(frozen=True)
class Evidence:
    """What the data says of each column by itself, for constraints that depend on it."""

    signs: Array  # of the correlation with the target; NaN for a constant column
    strengths: Any  # a function that returns the correlations' sizes
    labels: Sequence[object]


class Interval(Constraint):
    """Bounds on some columns, under the name by which the user knows them."""

    def __init__(
        self, columns: Array, lower: Floats, upper: Floats, name: str, labels: Sequence[object] | None = None
    ) -> None:
        self.columns, self.lower, self.upper, self.name, self.labels = columns, lower, upper, name, labels

    @classmethod
    def of_signs(cls, signs: Array, name: str, labels: Sequence[object] | None = None) -> "Interval":
        """+1 and -1 allow that side of zero, 0 allows zero alone, and NaN allows anything."""
        lower, upper = np.where(signs >= 0, 0.0, -np.inf), np.where(signs <= 0, 0.0, np.inf)
        return cls(np.arange(len(signs)), lower, upper, name, labels)

    def __repr__(self) -> str:
        return self.name

    def on(self, columns: Array) -> str:
        if self.labels is None:
            return self.name
        return f"{self.name} on {listed([self.labels[column] for column in columns])}"

    def max_step(self, coef: Floats, direction: Floats) -> float:
        return box_step(coef[self.columns], direction[self.columns], self.lower, self.upper)

    def violation(self, coef: Floats) -> float:
        own = coef[self.columns]
        return float(np.maximum(self.lower - own, own - self.upper).max(initial=0))


def box_step(coef: Floats, direction: Floats, lower: Floats, upper: Floats) -> float:
    (moving,) = direction.nonzero()
    rate = direction[moving]
    room = np.where(rate > 0, upper[moving], lower[moving]) - coef[moving]
    with np.errstate(over="ignore"):
        return max(0.0, float((room / rate).min(initial=math.inf)))


class Inequalities(Constraint):
    """``matrix @ coef <= limits``, for a sparse matrix."""

    def __init__(self, matrix: Any, limits: Floats, name: str) -> None:
        self.matrix, self.limits, self.name = matrix, limits, name

    @classmethod
    def of_chains(cls, chains: Sequence[Array], signs: Floats, name: str) -> "Inequalities":
        """Along each chain of columns, sign times coefficient never falls."""
        from scipy import sparse

        low = np.concatenate([chain[:-1] for chain in chains]).astype(int)
        high = np.concatenate([chain[1:] for chain in chains]).astype(int)
        rows = np.tile(np.arange(len(low)), 2)
        entries = (np.r_[signs[low], -signs[high]], (rows, np.r_[low, high]))
        return cls(sparse.csr_array(entries, shape=(len(low), len(signs))), np.zeros(len(low)), name)

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def _magnitudes(self) -> Any:
        return abs(self.matrix)

    def room(self, coef: Floats) -> tuple[Floats, Floats]:
        """How far each inequality is from binding, and how much of that may be rounding."""
        sizes = np.abs(coef)
        return self.limits - self.matrix @ coef, SLACK * (self._magnitudes @ sizes + 1e-4 * sizes.max(initial=0))

    def max_step(self, coef: Floats, direction: Floats) -> float:
        room, rate = np.maximum(self.room(coef)[0], 0), self.matrix @ direction
        return float((room[rate > 0] / rate[rate > 0]).min(initial=math.inf))

    def violation(self, coef: Floats) -> float:
        room, rounding = self.room(coef)
        return float(np.where(room < -rounding, -room, 0).max(initial=0))


class Declared(Constraint):
    """A constraint that takes its final form once the data is known."""

    @abc.abstractmethod
    def _resolve(self, evidence: Evidence) -> list[Constraint]: ...

    def max_step(self, coef: Floats, direction: Floats) -> float:
        def no_data() -> Floats:
            raise InputError(f"{self!r} depends on the data, so it only works inside a fit.")

        evidence = Evidence(np.full(len(coef), np.nan), no_data, range(len(coef)))
        return min(part.max_step(coef, direction) for part in self._resolve(evidence))


def _per_column(name: str, values: Any, count: int) -> Array:
    array = np.asarray(values, dtype=object)
    if array.shape not in ((), (count,)):
        raise InputError(
            f"{name} needs one value, or one for each of the {count} columns, but has shape {array.shape}."
        )
    return np.broadcast_to(array, count)


@dataclass(frozen=True, eq=False)
class Bounds(Declared):
    """Keep each coefficient in an interval, which may exclude zero or be a single value.

    Parameters
    ----------
    lower, upper : float or array of float
        One value for all columns, or one for each. None and infinities mean no bound.
    """

    lower: ArrayLike | None = None
    upper: ArrayLike | None = None

    def __repr__(self) -> str:
        return "Bounds"

    def _resolve(self, evidence: Evidence) -> list[Constraint]:
        count = len(evidence.labels)
        ends = zip(_per_column("Bounds", self.lower, count), _per_column("Bounds", self.upper, count), strict=True)
        lower, upper = np.array(
            [check_interval(f"Bounds on {label!r}", pair) for label, pair in zip(evidence.labels, ends, strict=True)]
        ).T
        return [Interval(np.arange(count), lower, upper, "Bounds", evidence.labels)]


def check_interval(name: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = ends
        low, high = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be two numbers, (low, high), not {ends!r}.") from None
    if not low <= high or low == math.inf or high == -math.inf:
        raise ConstraintError(f"{name} leave no value: ({low:g}, {high:g}).")
    return low, high


_SIGN_WORDS = {"increasing": 1.0, 1: 1.0, "decreasing": -1.0, -1: -1.0, "free": math.nan, 0: math.nan}


@dataclass(frozen=True, eq=False)
class Signs(Declared):
    """Keep each coefficient on one side of zero.

    Parameters
    ----------
    directions : str, int or sequence of these, default="auto"
        One for all columns, or one for each: "increasing" or +1, "decreasing" or -1, "free" or 0,
        or "auto" for the sign of the column's weighted correlation with the target. For a 0/1
        column that is the sign of the difference in base rates.
    """

    directions: Any = "auto"

    def __repr__(self) -> str:
        return "Signs"

    def _resolve(self, evidence: Evidence) -> list[Constraint]:
        words = _per_column("Signs", self.directions, len(evidence.labels))
        signs = [linear_sign(word, found) for word, found in zip(words, evidence.signs, strict=True)]
        return [Interval.of_signs(np.array(signs), "Signs", evidence.labels)]


def linear_sign(word: Any, from_data: float) -> float:
    if isinstance(word, Hashable) and word in _SIGN_WORDS:
        return _SIGN_WORDS[word]
    if word in ("auto", "monotone"):
        return from_data
    raise InputError(
        f"A linear column's direction is 'auto', 'increasing', 'decreasing', 'monotone' or 'free', not {word!r}."
    )


@dataclass(frozen=True, eq=False)
class Ordering(Declared):
    """Keep coefficients in a given order.

    Parameters
    ----------
    columns : sequence of int or str
        Their coefficients never fall from one to the next. Estimators also take column names.
    """

    columns: Sequence[int | str]

    def _resolve(self, evidence: Evidence) -> list[Constraint]:
        chain = np.array([column_index(column, evidence.labels, repr(self)) for column in self.columns])
        if len(chain) < 2 or len(set(chain)) < len(chain):
            raise InputError(f"{self!r} needs two or more columns, each named once.")
        return [Inequalities.of_chains([chain], np.ones(len(evidence.labels)), repr(self))]


def column_index(column: object, labels: Sequence[object], where: str) -> int:
    """The place of a column that is given by name or by place."""
    if isinstance(column, int | np.integer) and not isinstance(column, bool):
        if not 0 <= column < len(labels):
            raise InputError(f"In {where}, column {column} is out of range: there are {len(labels)}.")
        return int(column)
    if column not in labels:
        raise unknown(f"In {where}, the column", column, labels)
    return labels.index(column)


@dataclass(frozen=True, eq=False)
class OrderByStrength(Declared):
    """Give no column a larger coefficient than one that is more strongly correlated with the target.

    Sizes are compared in the columns' own units, so this suits 0/1 or standardised columns.

    Parameters
    ----------
    groups : sequence, optional
        A label for each column. If given, only columns with the same label are compared.
    """

    groups: Sequence[Hashable] | None = None

    def __repr__(self) -> str:
        return "OrderByStrength"

    def _resolve(self, evidence: Evidence) -> list[Constraint]:
        count = len(evidence.labels)
        groups = group_codes("OrderByStrength", [0] * count if self.groups is None else self.groups, count)
        return strength_order(evidence.signs, evidence.strengths(), groups, evidence.labels)


def strength_order(
    signs: Array, strengths: Floats, groups: Array, labels: Sequence[object] | None = None
) -> list[Constraint]:
    # Rounding makes ties go by column, whatever the order in which the sums were taken.
    weakest_first = np.argsort(-np.round(strengths, 10), kind="stable")[::-1]
    chains = [weakest_first[groups[weakest_first] == group] for group in np.unique(groups)]
    sides = np.where(signs < 0, -1.0, 1.0)
    return [
        Interval.of_signs(sides, "OrderByStrength", labels),
        Inequalities.of_chains(chains or [np.zeros(0)], sides, "OrderByStrength"),
    ]


def group_codes(name: str, groups: Sequence[Hashable], count: int) -> Array:
    if len(groups) != count:
        raise InputError(f"{name} needs a group for each of the {count} columns, but has {len(groups)}.")
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(group, len(codes)) for group in groups], dtype=np.int64)


class _Limit(Constraint):
    """A constraint with one number, which messages call by the option that set it, if one did."""

    limit: Any
    _option = ""

    def _called(self, option: str) -> Self:
        object.__setattr__(self, "_option", option)
        return self

    def __repr__(self) -> str:
        return f"{self._option}={self.limit:g}" if self._option else f"{type(self).__name__}({self.limit:g})"


@dataclass(frozen=True, repr=False)
class MaxL1(_Limit):
    """Keep the sum of the coefficients' absolute values within `limit`."""

    limit: float

    def __post_init__(self) -> None:
        check_number("The L1 limit", self.limit, least=0)

    def violation(self, coef: Floats) -> float:
        excess = float(np.abs(coef).sum()) - self.limit
        return excess if excess > SLACK * self.limit else 0.0

    def max_step(self, coef: Floats, direction: Floats) -> float:
        # The norm is straight between the steps at which a coefficient crosses zero.
        crossing = coef * direction < 0
        corners = -coef[crossing] / direction[crossing]
        order = np.argsort(corners)
        speeds = np.abs(direction)
        steps = np.r_[0.0, corners[order]]
        slopes = speeds.sum() - 2 * speeds[crossing].sum() + 2 * np.r_[0.0, np.cumsum(speeds[crossing][order])]
        norms = np.abs(coef).sum() + np.r_[0.0, np.cumsum(slopes[:-1] * np.diff(steps))]
        allowed = max(self.limit, norms[0])
        last = np.flatnonzero(norms <= allowed)[-1]
        if slopes[last] <= 0:
            return float(steps[last + 1]) if last + 1 < len(steps) else math.inf
        return float(steps[last] + (allowed - norms[last]) / slopes[last])


@dataclass(frozen=True, repr=False)
class MaxL2(_Limit):
    """Keep the coefficients' Euclidean length within `limit`."""

    limit: float

    def __post_init__(self) -> None:
        check_number("The L2 limit", self.limit, least=0)

    def violation(self, coef: Floats) -> float:
        excess = float(np.linalg.norm(coef)) - self.limit
        return excess if excess > SLACK * self.limit else 0.0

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
