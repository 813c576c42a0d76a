"""The seam between the descent and the data: whatever owns the rows answers in small summaries."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from icpath.arrays import Array, Floats
from icpath.losses.base import Loss


@dataclass(frozen=True)
class Curvature:
    """Second derivatives among some columns, with the intercept's part taken out.

    Attributes
    ----------
    total : float
        The intercept's own curvature.
    means : ndarray
        Each column's mean, weighted by curvature.
    gram : ndarray or LinearOperator
        Products of the columns about those means.
    diagonal : ndarray
    sampled : bool
        Whether these are estimates from some of the rows.
    """

    total: float
    means: Floats
    gram: Any
    diagonal: Floats
    sampled: bool = False

    @classmethod
    def from_products(cls, total: float, sums: Floats, products: Floats) -> "Curvature":
        total = max(total, 1e-300)
        means = sums / total
        gram = products - means[:, None] * sums
        return cls(total, means, gram, gram.diagonal())


class TooManyProducts(Exception):
    """Applying the curvature to vectors has cost as much as its Gram matrix would have."""


class LossAlong(Protocol):
    """The loss along one pathway."""

    def at(self, step: float) -> tuple[float, float, float]:
        """The summed loss, and its first and second derivatives by the step."""

    def kink(self, limit: float, gradient: float, curvature: float) -> float:
        """For a loss with a kink, the best step once that parabola is added."""

    def position(self, step: float, coef: Floats, intercept: float) -> "Position": ...


class Position(Protocol):
    """The rows under some coefficients."""

    @property
    def coef(self) -> Floats: ...

    @property
    def intercept(self) -> float: ...

    @property
    def loss(self) -> float: ...

    def gradient(self) -> tuple[Floats, float]:
        """The loss's gradient for every column, and for the intercept."""

    def curvature(self, columns: Array, effort: float = np.inf, *, try_products: bool = False) -> Curvature:
        """The loss's curvature. It may be estimated from `effort` rows for each column.

        With `try_products`, a Gram matrix that is dear to form may come as an operator, which raises
        `TooManyProducts` once it has cost as much as forming it.
        """

    def line(self, direction: Floats, shift: float) -> LossAlong: ...


class Rows(Protocol):
    @property
    def loss(self) -> Loss: ...

    @property
    def total_weight(self) -> float: ...

    @property
    def sizes(self) -> Floats:
        """Each column's greatest absolute value, by which steps are measured."""

    def under(self, loss: Loss) -> "Rows": ...

    def place(self, coef: Floats, intercept: float) -> Position: ...
