"""Rows in memory, with a score kept for each."""

import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from icpath.arrays import Array, Floats
from icpath.losses.base import Loss
from icpath.solver.matrices.rows import Curvature, TooManyProducts

MOST_GRAM_COLUMNS = 2000  # past this, curvature is applied to vectors and never stored
_FEWEST_PRODUCTS = 20  # about what a plan takes on independent columns, so a cheaper Gram matrix always wins


class Matrix(Protocol):
    """Columns that need not be stored as numbers."""

    @property
    def sizes(self) -> Floats: ...

    def times(self, vector: Floats) -> Floats: ...

    def transpose_times(self, vector: Floats) -> Floats: ...

    def variances(self, weight: Floats) -> Floats:
        """Each column's weighted sum of squares about its weighted mean."""

    def gram(self, weight: Floats, columns: Array, effort: float) -> Curvature: ...

    def gram_cost(self, width: int, effort: float) -> float:
        """What `gram` costs on so many columns, in calls of `times` with `transpose_times`."""


@dataclass(frozen=True, eq=False)
class MatrixRows:
    matrix: Matrix
    target: Floats
    weight: Floats | None
    offset: Floats | None
    loss: Loss
    # Under squared loss the curvature is the same everywhere, so the last one is kept.
    known: dict[bytes, Curvature] = field(default_factory=dict)

    @cached_property
    def total_weight(self) -> float:
        return float(len(self.target) if self.weight is None else self.weight.sum())

    @property
    def weight_or_ones(self) -> Floats:
        return np.ones(len(self.target)) if self.weight is None else self.weight

    @property
    def sizes(self) -> Floats:
        return self.matrix.sizes

    def under(self, loss: Loss) -> "MatrixRows":
        return replace(self, loss=loss, known={})

    def scores(self, coef: Floats, intercept: float) -> Floats:
        scores = self.matrix.times(coef) if coef.any() else np.zeros(len(self.target))
        scores += intercept
        return scores

    def place(self, coef: Floats, intercept: float) -> "_Position":
        scores = self.scores(coef, intercept)
        if self.offset is not None:
            scores += self.offset
        return _Position(self, coef, intercept, scores)


class _Position:
    def __init__(self, rows: MatrixRows, coef: Floats, intercept: float, scores: Floats) -> None:
        self.rows, self.coef, self.intercept, self.scores = rows, coef, intercept, scores
        self._by_row, self._sums = rows.loss.derivatives(rows.target, rows.weight, scores)
        self.loss = self._sums.loss
        self._gradient: Floats | None = None

    def gradient(self) -> tuple[Floats, float]:
        if self._gradient is None:
            self._gradient = self.rows.matrix.transpose_times(self._by_row[:, 0].copy())
        return self._gradient, self._sums.gradient

    def curvature(self, columns: Array, effort: float = np.inf, *, try_products: bool = False) -> Curvature:
        weight, known = self._by_row[:, 1].copy(), self.rows.known
        if len(columns) > MOST_GRAM_COLUMNS:
            return self._operator(weight, columns, np.inf)
        if columns.tobytes() in known:
            return known[columns.tobytes()]
        cost = self.rows.matrix.gram_cost(len(columns), effort) if try_products else 0.0
        if cost > _FEWEST_PRODUCTS:
            return self._operator(weight, columns, cost)
        found = self.rows.matrix.gram(weight, columns, effort)
        if self.rows.loss.has_constant_curvature and not found.sampled:
            known.clear()
            known[columns.tobytes()] = found
        return found

    def _operator(self, weight: Floats, columns: Array, most_products: float) -> Curvature:
        from scipy.sparse.linalg import LinearOperator

        matrix, total = self.rows.matrix, max(self._sums.curvature, 1e-300)
        means = matrix.transpose_times(weight)[columns] / total
        products = itertools.count(1)

        def apply(vector: Floats) -> Floats:
            if next(products) > most_products:
                raise TooManyProducts
            full = np.zeros(len(self.coef))
            full[columns] = vector
            return matrix.transpose_times(weight * (matrix.times(full) - means @ vector))[columns]

        operator = LinearOperator((len(columns), len(columns)), apply, dtype=float)
        return Curvature(total, means, operator, matrix.variances(weight)[columns])

    def line(self, direction: Floats, shift: float) -> "_MatrixLossAlong":
        return _MatrixLossAlong(self.rows, self.scores, self.rows.scores(direction, shift))


@dataclass(frozen=True)
class _MatrixLossAlong:
    rows: MatrixRows
    scores: Floats
    change: Floats

    def at(self, step: float) -> tuple[float, float, float]:
        rows = self.rows
        return rows.loss.along(rows.target, rows.weight, self.scores, self.change, step)

    def kink(self, limit: float, gradient: float, curvature: float) -> float:
        rows = self.rows
        return rows.loss.kink_search(rows.target, rows.weight, self.scores, self.change, limit, gradient, curvature)

    def position(self, step: float, coef: Floats, intercept: float) -> _Position:
        return _Position(self.rows, coef, intercept, self.scores + step * self.change)
