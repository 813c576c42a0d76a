"""Constraints. Each answers one question: how far may the coefficients move along this pathway?"""

import abc
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.errors import InputError, listed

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


def first_contact(room: Floats, rate: Floats) -> float:
    """The greatest step with ``step * rate <= room`` throughout."""
    return float((room[rate > 0] / rate[rate > 0]).min(initial=math.inf))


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

    @classmethod
    def on_one(cls, column: int, lower: float, upper: float, name: str) -> "Interval":
        return cls(np.array([column]), np.array([lower]), np.array([upper]), name)

    def __repr__(self) -> str:
        return self.name

    def on(self, columns: Array) -> str:
        if self.labels is None:
            return self.name
        return f"{self.name} on {listed([self.labels[column] for column in columns])}"

    def max_step(self, coef: Floats, direction: Floats) -> float:
        return _kernels.box_step(coef[self.columns], direction[self.columns], self.lower, self.upper)


class Inequalities(Constraint):
    """``matrix @ coef <= limits``, for a sparse matrix."""

    def __init__(self, matrix: Any, limits: Floats, name: str) -> None:
        self.matrix, self.limits, self.name = matrix, limits, name

    @classmethod
    def of_chains(cls, chains: Sequence[Array], signs: Floats, name: str) -> "Inequalities":
        """Along each chain of columns, sign times coefficient never falls."""
        from scipy import sparse

        low = np.concatenate([chain[:-1] for chain in chains])
        high = np.concatenate([chain[1:] for chain in chains])
        signed = sparse.diags_array(signs, format="csr")
        return cls(signed[low] - signed[high], np.zeros(len(low)), name)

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
        return first_contact(np.maximum(self.room(coef)[0], 0), self.matrix @ direction)

    def violation(self, coef: Floats) -> float:
        room, rounding = self.room(coef)
        return float(np.where(room < -rounding, -room, 0).max(initial=0))


def between(matrix: Any, lower: Floats, upper: Floats, name: str) -> list[Constraint]:
    """``lower <= matrix @ coef <= upper`` for a CSR matrix. A row that is one plain coefficient becomes bounds."""
    from scipy import sparse

    is_bound = (np.diff(matrix.indptr) == 1) & (matrix.sum(axis=1) == 1)
    columns, places = np.unique(matrix[is_bound].indices, return_inverse=True)
    bounds = Interval(columns, np.full(len(columns), -np.inf), np.full(len(columns), np.inf), name)
    np.maximum.at(bounds.lower, places, lower[is_bound])
    np.minimum.at(bounds.upper, places, upper[is_bound])
    above, below = np.isfinite(upper) & ~is_bound, np.isfinite(lower) & ~is_bound
    inequalities = Inequalities(
        sparse.vstack([matrix[above], -matrix[below]], format="csr"), np.r_[upper[above], -lower[below]], name
    )
    return [each for each, size in ((bounds, len(columns)), (inequalities, len(inequalities.limits))) if size]


def checked_constraints(constraints: Iterable[Constraint] | None) -> list[Constraint]:
    if constraints is None:
        return []
    if not isinstance(constraints, Iterable):
        raise InputError("constraints must be a list, such as [Signs()], even if there is only one.")
    given = list(constraints)
    if any(type(each).__module__.startswith("scipy.") for each in given):
        raise InputError("Use icpath's own Bounds and LinearConstraint, which take the same arguments as SciPy's.")
    for each in given:
        if isinstance(each, type) or not callable(getattr(each, "max_step", None)):
            raise InputError(f"{each!r} is not a constraint: that is an object with a max_step method.")
    return given
