"""A matrix of numbers and levels, against the same columns written out."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from icpath.solver.matrices.coded import CodedMatrix


def test_a_coded_matrix_answers_as_its_columns_do():
    rng, rows = np.random.default_rng(0), 5000
    numbers = np.array([np.ones(rows), rng.normal(1e6, 1, rows), rng.normal(size=rows), np.full(rows, -3.0)])
    codes, weight = np.array([rng.integers(0, 4, rows), np.full(rows, 9)], dtype=np.uint8), rng.random(rows)
    lines, levels = np.array([(0, 3), (1, -1), (0, 0), (1, 9), (3, -1), (2, -1), (0, 7)]).T
    plain = np.array(
        [numbers[at] if level < 0 else codes[at] == level for at, level in zip(lines, levels, strict=True)]
    ).T
    matrix, vector, chosen = CodedMatrix(numbers, codes, lines, levels, weight), rng.normal(size=7), np.array([0, 1, 5])

    assert_array_equal(matrix.extents, [plain.min(axis=0), plain.max(axis=0)])
    assert_array_equal(matrix.constant, np.ptp(plain, axis=0) == 0)
    assert_array_equal(matrix.block(np.arange(9), chosen), plain[:9, chosen])
    assert_allclose(matrix.times(vector), plain @ vector)
    assert_allclose(matrix.transpose_times(weight), weight @ plain)
    products = np.cov(plain.T, aweights=weight, bias=True) * weight.sum()
    assert_allclose(matrix.variances(weight), products.diagonal(), atol=1e-8)
    found = matrix.gram(weight, chosen, np.inf)
    assert_allclose(found.gram, products[np.ix_(chosen, chosen)])
    assert_allclose(found.means, np.average(plain[:, chosen], axis=0, weights=weight))
