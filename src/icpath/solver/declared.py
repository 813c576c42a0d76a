"""Constraints on given columns, which take their final form once the data is known."""

import abc
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from icpath.arrays import Array, Floats
from icpath.errors import LARGEST_SETTING, ConstraintError, InputError, listed, unknown
from icpath.solver.constraints import Constraint, Inequalities, Interval, between
from icpath.solver.limits import group_codes
from icpath.solver.region.joined import Region


@dataclass(frozen=True)
class ColumnMap:
    """How the solver's columns come from the user's, of which one with levels or missing values gives several.

    Attributes
    ----------
    names, labels : sequence
        Of the user's columns, and of the solver's.
    owners : ndarray
        For each of the solver's columns, the place of the user's.
    is_main : ndarray
        False for the marks of missing values and special codes.
    """

    names: Sequence[object]
    labels: Sequence[object]
    owners: Array
    is_main: Array

    @classmethod
    def plain(cls, names: Sequence[object]) -> "ColumnMap":
        return cls(names, names, np.arange(len(names)), np.ones(len(names), dtype=bool))

    def spread(self, where: str, values: Any, for_marks: Any) -> Array:
        """One value for each of the solver's columns, from one for all or one for each of the user's."""
        array = np.asarray(values, dtype=object)
        if array.shape == (len(self.names),):
            return np.where(self.is_main, array[self.owners], for_marks)
        if array.shape not in ((), (len(self.labels),)):
            raise InputError(
                f"{where} needs one value, or one for each of the {len(self.names)} columns, "
                f"but has shape {array.shape}."
            )
        return np.broadcast_to(array, len(self.labels))

    def place(self, where: str, column: object) -> int:
        """Of the solver's column that has this label, or that alone stands for this one of the user's."""
        if isinstance(column, str) and column in self.labels:
            return self.labels.index(column)
        owner = column_index(column, self.names, where)
        (own,) = np.nonzero((self.owners == owner) & self.is_main)
        if len(own) != 1:
            raise InputError(f"In {where}, {self.names[owner]!r} has {len(own)} coefficients and not one.")
        return int(own[0])


@dataclass(frozen=True)
class ColumnEvidence:
    """What the data says of each column by itself, for constraints that depend on it."""

    signs: Array  # of the correlation with the target; NaN for a constant column
    strengths: Any  # a function that returns the correlations' sizes
    layout: ColumnMap

    @property
    def labels(self) -> Sequence[object]:
        return self.layout.labels

    def signs_for(self, words: Iterable[Any]) -> Floats:
        return np.array(list(map(linear_sign, words, self.signs)))


class Declared(Constraint):
    """A constraint that takes its final form once the data is known."""

    _stage = 0  # in later stages, a side of zero that the earlier ones leave replaces the sign of the correlation

    @abc.abstractmethod
    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]: ...

    def max_step(self, coef: Floats, direction: Floats) -> float:
        def no_data() -> Floats:
            raise InputError(f"{self!r} depends on the data, so it only works inside a fit.")

        evidence = ColumnEvidence(np.full(len(coef), np.nan), no_data, ColumnMap.plain(range(len(coef))))
        return min((part.max_step(coef, direction) for part in self._resolve(evidence)), default=math.inf)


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

    def __post_init__(self) -> None:
        if isinstance(self.lower, tuple) and len(self.lower) == 2 and self.upper is None:
            raise InputError(
                f"Write Bounds{self.lower} for a lower and an upper bound, or a list for two lower bounds."
            )

    def __repr__(self) -> str:
        return "Bounds"

    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]:
        count = len(evidence.labels)
        ends = zip(*(evidence.layout.spread("Bounds", end, None) for end in (self.lower, self.upper)), strict=True)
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
    if not low <= high or low > LARGEST_SETTING or high < -LARGEST_SETTING:
        raise ConstraintError(f"{name} leave no value: ({low:g}, {high:g}).")
    return low, high


@dataclass(frozen=True, eq=False)
class LinearConstraint(Declared):
    """Keep ``lower <= matrix @ coef <= upper``, as SciPy's class of this name does.

    ``LinearConstraint(np.ones(k), 1, 1)`` makes k weights sum to one.

    Parameters
    ----------
    matrix : array or sparse matrix of shape (constraints, columns)
        One row will do. So will a mapping, a series or a frame, whose labels name the columns.
    lower, upper : float or array of float
        One value for all rows, or one for each. None and infinities mean no bound.
    """

    matrix: Any
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None

    def __repr__(self) -> str:
        def text(end: Any) -> str:
            shown = listed(np.ravel(end).tolist(), 4)
            return f"[{shown}]" if np.ndim(end) else shown

        on = f"on {listed(self._by_name)}, " if self._by_name else ""
        return f"LinearConstraint({on}lower={text(self.lower)}, upper={text(self.upper)})"

    @property
    def _by_name(self) -> dict[str, Any]:
        names = self.matrix.columns if hasattr(self.matrix, "columns") else getattr(self.matrix, "keys", list)()
        return {name: self.matrix[name] for name in names if isinstance(name, str)}

    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]:
        from scipy import sparse

        layout, by_name = evidence.layout, self._by_name
        try:
            given: Any = np.column_stack(list(by_name.values())) if by_name else self.matrix
            given = given if sparse.issparse(given) else np.asarray(given)
            matrix: Any = sparse.csr_array(given.reshape(1, -1) if given.ndim == 1 else given, dtype=float, copy=True)
            ends = [np.broadcast_to(np.asarray(end, dtype=object), matrix.shape[0]) for end in (self.lower, self.upper)]
        except (TypeError, ValueError):
            raise InputError(
                f"{self!r} needs a matrix of numbers, and one bound for all its rows or one for each."
            ) from None
        names = list(by_name) or layout.names
        if matrix.shape[1] not in (len(names), len(layout.labels)) or not np.isfinite(matrix.data).all():
            raise InputError(
                f"{self!r} needs a finite number for each of the {len(names)} columns, "
                f"but its matrix has shape {matrix.shape}."
            )
        matrix.eliminate_zeros()
        if matrix.shape[1] == len(names) and names is not layout.labels:  # from the user's columns to the solver's
            used = range(len(names)) if by_name else np.unique(matrix.indices).tolist()
            places = [layout.place(repr(self), names[column]) for column in used]
            matrix = matrix[:, used] @ sparse.eye_array(len(layout.labels), format="csr")[places]
        pairs = [check_interval(f"The bounds of {self!r}", pair) for pair in zip(*ends, strict=True)]
        lower, upper = np.array(pairs).reshape(-1, 2).T
        return between(matrix, lower, upper, repr(self))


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

    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]:
        signs = evidence.signs_for(evidence.layout.spread("Signs", self.directions, "free"))
        return [Interval.of_signs(signs, "Signs", evidence.labels)]


_DIRECTION_NAMES = {
    "auto": "direction 'auto' (the sign of the correlation)",
    "increasing": "direction 'increasing'",
    "decreasing": "direction 'decreasing'",
}


class Direction(Interval):
    """The signs that an estimator's `directions` option asks for."""


@dataclass(frozen=True, eq=False)
class Directions(Declared):
    """That option, with a word for each column. Bounds that name a sign replace an automatic one."""

    words: Sequence[str]
    _stage = 1

    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]:
        signs = evidence.signs_for(self.words)
        return [
            Direction.of_signs(np.where(np.array(self.words) == word, signs, np.nan), name, evidence.labels)
            for word, name in _DIRECTION_NAMES.items()
            if word in self.words
        ]


@dataclass(frozen=True, eq=False)
class ByLabels(Declared):
    """Constraints that a function builds from the columns' labels."""

    build: Callable[[Sequence[Any]], list[Constraint]]

    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]:
        return self.build(evidence.labels)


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

    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]:
        chain = np.array([evidence.layout.place(repr(self), column) for column in self.columns])
        if len(chain) < 2 or len(set(chain)) < len(chain):
            raise InputError(f"{self!r} needs two or more columns, each named once.")
        return [Inequalities.of_chains([chain], np.ones(len(evidence.labels)), repr(self))]


def column_index(column: object, labels: Sequence[object], where: str) -> int:
    """The place of a column that is given by name or by place."""
    if isinstance(column, int | np.integer) and not isinstance(column, bool):
        if not isinstance(labels, range) and str(column) in labels:  # a frame's columns may be named by numbers
            return labels.index(str(column))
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
    _stage = 2

    def __repr__(self) -> str:
        return "OrderByStrength"

    def _resolve(self, evidence: ColumnEvidence) -> list[Constraint]:
        count = len(evidence.layout.names)
        groups = group_codes("OrderByStrength", [0] * count if self.groups is None else self.groups, count)
        return strength_order(evidence.signs, evidence.strengths(), groups[evidence.layout.owners], evidence.labels)


def strength_order(
    signs: Array, strengths: Floats, groups: Array, labels: Sequence[object] | None = None
) -> list[Constraint]:
    # Rounding makes ties go by column, whatever the order in which the sums were taken.
    weakest_first = np.argsort(-np.round(strengths, 10), kind="stable")[::-1]
    chains = [weakest_first[groups[weakest_first] == group] for group in np.unique(groups)]
    sides = np.where(signs < 0, -1.0, 1.0)
    return [
        Interval.of_signs(sides, "OrderByStrength", labels),
        Inequalities.of_chains(chains or [weakest_first], sides, "OrderByStrength"),
    ]


def resolve(constraints: Sequence[Constraint], evidence: ColumnEvidence) -> list[Constraint]:
    """Give each constraint its final form."""
    parts: list[list[Constraint]] = [[] if isinstance(each, Declared) else [each] for each in constraints]
    for stage in range(3):
        box = Region(len(evidence.labels), itertools.chain(*parts))
        sides = replace(evidence, signs=np.where(box.lower >= 0, 1, np.where(box.upper <= 0, -1, evidence.signs)))
        for each, own in zip(constraints, parts, strict=True):
            if isinstance(each, Declared) and each._stage == stage:
                own += each._resolve(sides)
    return list(itertools.chain(*parts))
