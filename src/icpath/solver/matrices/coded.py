"""A matrix of numbers and of levels' indicators, which holds a byte a row for all the levels of one category."""

from dataclasses import replace

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.solver.matrices.rows import Curvature
from icpath.solver.matrices.storage import DenseMatrix, sparse_gram_cost


def sums_by_code(codes: Array, vector: Floats) -> Floats:
    """For each line of bytes, a vector's 256 sums by those."""
    out = np.empty((len(codes), 256))
    _kernels.sum_by_codes(codes, vector, out)
    return out


class CodedMatrix:
    """Column j is 1 where ``codes[lines[j]] == levels[j]`` or, if that level is -1, it is ``numbers[lines[j]]``.

    The first line of `numbers` is no column, and holds ones.
    """

    def __init__(self, numbers: Floats, codes: Array, lines: Array, levels: Array, weight: Floats) -> None:
        self._numbers, self._codes, self._lines, self._levels = DenseMatrix(numbers.T, weight), codes, lines, levels
        self.shape = len(weight), len(lines)
        # Each column's place in a list of the numbers and then of every code's 256 levels.
        self._places = np.where(levels < 0, lines, len(numbers) + 256 * lines + levels)
        counts = self._sums_by_level((weight > 0).astype(float))
        self.extents = np.hstack([self._numbers.extents, [counts == np.count_nonzero(weight), counts > 0]])[
            :, self._places
        ]
        self.sizes: Floats = np.abs(self.extents).max(axis=0)
        self.constant: Array = self.extents[0] == self.extents[1]

    def _sums_by_level(self, vector: Floats) -> Floats:
        return sums_by_code(self._codes, vector).ravel()

    def block(self, rows: Array, columns: Array) -> Floats:
        found, lines, levels = np.empty((len(columns), len(rows))), self._lines[columns], self._levels[columns]
        found[levels < 0] = self._numbers.values.T[np.ix_(lines[levels < 0], rows)]
        found[levels >= 0] = self._codes[:, rows][lines[levels >= 0]] == levels[levels >= 0, None]
        return found.T

    def times(self, vector: Floats) -> Floats:
        count = self._numbers.shape[1]
        by_place = np.zeros(count + 256 * len(self._codes))
        by_place[self._places] = vector
        out = self._numbers.times(by_place[:count])
        _kernels.add_by_codes(self._codes, by_place[count:].reshape(-1, 256), out)
        return out

    def transpose_times(self, vector: Floats) -> Floats:
        return np.concatenate([self._numbers.transpose_times(vector), self._sums_by_level(vector)])[self._places]

    def variances(self, weight: Floats) -> Floats:
        sums = self._sums_by_level(weight)
        of_levels = np.maximum(sums * (1 - sums / max(weight.sum(), 1e-300)), 0)
        return np.concatenate([self._numbers.variances(weight), of_levels])[self._places]

    def gram_cost(self, width: int, effort: float) -> float:
        return sparse_gram_cost(width, self._numbers.values.size + self._codes.size)

    def gram(self, weight: Floats, columns: Array, effort: float) -> Curvature:
        count, places = self._numbers.shape[1], np.append(0, self._places[columns])
        positions, centres = np.full(count + 256 * len(self._codes), -1), np.zeros(count + 256 * len(self._codes))
        positions[places], centres[1:count] = np.arange(len(places)), self._numbers.centres[1:]
        products = np.empty((len(places), len(places)))
        _kernels.coded_gram(self._numbers.values.T, centres[:count], self._codes, positions, weight, products)
        found = Curvature.from_products(products[0, 0], products[0, 1:], products[1:, 1:])
        return replace(found, means=found.means + centres[places[1:]])
