"""Dense and sparse matrices, used in the type and order in which they arrive."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from icpath import _kernels
from icpath.arrays import Array, Floats, even_draws
from icpath.errors import InputError
from icpath.solver.matrices.rows import Curvature
from icpath.solver.targets import check_some_weight
from icpath.threads import map_in_threads

_TILE_CELLS = 2**17  # converted to float64 at a time
_CHEAP_PRODUCTS = 2e9  # a Gram matrix that takes fewer is never estimated from a sample
_CHEAP_CELLS = 2**19  # read in the time that Python takes over a product
_GRAM_SPEEDUP = 25  # multiplications that BLAS makes for a Gram matrix while a product reads one cell twice


def as_matrix(X: Any, weight: Floats | None, labels: Sequence[object] | None = None) -> "DenseMatrix | SparseMatrix":
    """Wrap a matrix. `weight` tells which rows count; its length is checked."""
    if np.ma.is_masked(X):
        raise InputError("X has masked values, which a linear model cannot take.")
    matrix: Any = X if sparse.issparse(X) else np.asarray(X)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"X must be a matrix with rows and columns, but its shape is {matrix.shape}.")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, not {matrix.dtype}.")
    if weight is not None:
        if len(weight) != matrix.shape[0]:
            raise InputError(f"X has {matrix.shape[0]} rows, but sample_weight has {len(weight)}.")
        check_some_weight(weight.sum())
    wrapped = SparseMatrix(matrix, weight) if sparse.issparse(X) else DenseMatrix(matrix, weight)
    if not np.isfinite(wrapped.sizes).all():
        column = int(np.argmin(np.isfinite(wrapped.sizes)))
        raise InputError(
            f"Column {labels[column] if labels else column!r} of X holds NaN or infinity, "
            "which a linear model cannot take."
        )
    return wrapped


def sparse_gram_cost(width: int, cells: int) -> float:
    """Nearly all of it is the Cholesky factors of the plan. A product reads so many `cells`."""
    return float(width**3 / (_GRAM_SPEEDUP * (cells + _CHEAP_CELLS)))


def _in_kernel_type(values: Array) -> Array:
    if values.dtype == bool:
        return values.view(np.uint8)
    if values.dtype in (np.float64, np.float32, np.int8, np.uint8):
        return values
    return values.astype(np.float32 if values.itemsize <= 2 else np.float64)


class DenseMatrix:
    def __init__(self, values: Array, weight: Floats | None) -> None:
        values = _in_kernel_type(values)
        if not (values.flags.forc and values.flags.aligned):
            values = values.copy()
        self.values, self.shape = values, values.shape

        def extreme(function: Any) -> Any:
            if weight is None or weight.all():
                return function.reduce(values).astype(float)
            initial = np.inf if function is np.minimum else -np.inf
            counted = function.reduce(values, dtype=float, where=weight[:, None] > 0, initial=initial)
            return counted + 0.0 * function.reduce(values)  # a NaN in any row still shows

        low, high = map_in_threads(extreme, [np.minimum, np.maximum], pays=values.size > 2**20)
        self.sizes: Floats = np.maximum(np.abs(low), np.abs(high))
        self.constant: Array = low == high
        self.extents = np.array([low, high])
        # Products are taken about a point near the data, or a far-off column would lose its digits.
        self.centres = np.clip(0.0, low, high)

    def _product(self, vector: Floats, *, transposed: bool) -> Floats:
        by_rows = self.values.flags.c_contiguous
        out = np.empty(self.shape[1 if transposed else 0])
        kernel = _kernels.add_lines if by_rows == transposed else _kernels.dot_lines
        kernel(self.values if by_rows else self.values.T, vector, out)
        return out

    def times(self, vector: Floats) -> Floats:
        (used,) = vector.nonzero()
        if len(used) == 1:
            return np.asarray(np.multiply(self.values[:, used[0]], vector[used[0]], dtype=float))
        return self._product(vector, transposed=False)

    def transpose_times(self, vector: Floats) -> Floats:
        return self._product(vector, transposed=True)

    def _products(self, rows: Array | None, weight: Floats, columns: Array) -> Floats:
        """Among a column of ones and the centred columns."""
        height = max(512, _TILE_CELLS // (len(columns) + 1))
        starts = np.arange(0, len(weight), height)
        centres, everything = self.centres[columns], len(columns) == self.shape[1]

        def add(share: Array) -> Floats:
            total: Any = 0.0
            for start in share:
                span = slice(start, start + height)
                if rows is not None and not self.values.flags.c_contiguous:
                    block = self.values.T[np.ix_(columns, rows[span])].T
                else:
                    block = self.values[span if rows is None else rows[span]]
                    block = block if everything else block[:, columns]
                tile = np.empty((len(block), len(columns) + 1), order="F" if block.flags.f_contiguous else "C")
                tile[:, 0] = 1
                np.subtract(block, centres, out=tile[:, 1:])
                tile *= np.sqrt(weight[span])[:, None]
                total += tile.T @ tile
            return np.asarray(total)

        parts = map_in_threads(add, np.array_split(starts, min(8, (len(starts) + 3) // 4)))
        return np.asarray(sum(parts))

    def variances(self, weight: Floats) -> Floats:
        by_rows, out = self.values.flags.c_contiguous, np.empty((self.shape[1], 2))
        _kernels.column_moments(self.values if by_rows else self.values.T, by_rows, self.centres, weight, out)
        return np.asarray(np.maximum(out[:, 1] - out[:, 0] ** 2 / max(weight.sum(), 1e-300), 0))

    def _gram_rows(self, width: int, effort: float) -> float:
        """How many rows a Gram matrix is made from. A sample pays only if it is under half of them."""
        wanted = max(effort * (width + 1), _CHEAP_PRODUCTS / (width + 1) ** 2)
        return wanted if 2 * wanted < self.shape[0] else self.shape[0]

    def gram_cost(self, width: int, effort: float) -> float:
        return self._gram_rows(width, effort) * width**2 / (_GRAM_SPEEDUP * self.values.size)

    def gram(self, weight: Floats, columns: Array, effort: float) -> Curvature:
        wanted, rows = self._gram_rows(len(columns), effort), None
        if wanted < len(weight):
            # Rows are drawn in proportion to their curvature, evenly through the table.
            reached, count = np.cumsum(weight), int(wanted)
            rows, repeats = np.unique(even_draws(reached, count), return_counts=True)
            weight = repeats * (reached[-1] / count)
        products = self._products(rows, weight, columns)
        found = Curvature.from_products(products[0, 0], products[0, 1:], products[1:, 1:])
        if rows is not None:
            # A column that the sample missed may still be curved by about as much as one drawn row gives.
            reach = self.sizes[columns] - np.abs(self.centres[columns])
            np.fill_diagonal(found.gram, np.maximum(found.diagonal, found.total / wanted * reach**2 / 4))
        return replace(found, means=found.means + self.centres[columns], sampled=rows is not None)


class SparseMatrix:
    """Compressed rows. Another format is converted once, in its own type."""

    def __init__(self, matrix: Any, weight: Floats | None) -> None:
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.shape = matrix.shape
        self._stored = matrix.nnz
        values = np.ascontiguousarray(_in_kernel_type(matrix.data[: matrix.nnz]))
        indices = np.ascontiguousarray(matrix.indices[: matrix.nnz])
        starts = np.ascontiguousarray(matrix.indptr, dtype=indices.dtype)
        self._rows = _kernels.sparse_rows(values, indices, starts, self.shape[1])
        counts = np.ones(self.shape[0]) if weight is None else (weight > 0).astype(float)
        self.sizes: Floats = np.zeros(self.shape[1])
        with np.errstate(invalid="ignore"):
            for first in range(0, self.shape[0], 2**16):
                ends = starts[first : first + 2**16 + 1]
                counted = np.repeat(counts[first : first + 2**16], np.diff(ends))
                span = slice(ends[0], ends[-1])
                np.maximum.at(self.sizes, indices[span], np.abs(values[span] * counted))
            self.constant: Array = np.abs(self.transpose_times(counts)) >= self.sizes * counts.sum() * (1 - 1e-14)

    def times(self, vector: Floats) -> Floats:
        out = np.empty(self.shape[0])
        self._rows.times(vector, out)
        return out

    def transpose_times(self, vector: Floats, *, squared: bool = False) -> Floats:
        out = np.empty(self.shape[1])
        self._rows.transpose_times(vector, squared, out)
        return out

    def variances(self, weight: Floats) -> Floats:
        squares = self.transpose_times(weight, squared=True)
        return np.asarray(np.maximum(squares - self.transpose_times(weight) ** 2 / max(weight.sum(), 1e-300), 0))

    def gram_cost(self, width: int, effort: float) -> float:
        return sparse_gram_cost(width, self._stored + self.shape[0])

    def gram(self, weight: Floats, columns: Array, effort: float) -> Curvature:
        products = np.empty((len(columns), len(columns)))
        self._rows.gram(weight, columns, products)
        return Curvature.from_products(float(weight.sum()), self.transpose_times(weight)[columns], products)
