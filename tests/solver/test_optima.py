"""The default search against cvxpy and against exhaustive search."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import KINKED, OPTIONS, optimum, random_problem, row_losses
from scipy import sparse
from scipy.optimize import nnls

from icpath import (
    ICP,
    Bounds,
    Constraint,
    LinearConstraint,
    MaxColumns,
    MaxGroups,
    MaxL1,
    MaxL2,
    OrderByStrength,
    Ordering,
    Signs,
    solve,
)
from icpath.solver.matrices.matrix_rows import MatrixRows
from icpath.solver.matrices.storage import DenseMatrix


def fitted(loss, X, y, weight, offset, constraints, **more):
    """The solution, after checking that it reports its own objective truly."""
    found = solve(
        X, y, loss=loss, sample_weight=weight, offset=offset, constraints=constraints, **OPTIONS[loss], **more
    )
    total = (
        weight @ row_losses(loss, y, X @ found.coef + found.intercept + offset)
        + more.get("ridge", 0) * found.coef @ found.coef / 2
    )
    assert found.objective == pytest.approx(total / weight.sum(), rel=1e-8)
    return found


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", OPTIONS)
def test_intervals_reach_the_optimum(loss, seed):
    X, y, weight, offset, units = random_problem(seed, loss)
    lower = np.array([0, -np.inf, 0.1, -0.2, 0.3, -np.inf, 0, -1]) / units
    upper = np.array([np.inf, 0, 0.5, 0.2, 0.3, np.inf, 0.1, -0.05]) / units
    ridge = 0.5 * (seed == 3)
    found = fitted(loss, X, y, weight, offset, [Bounds(lower, upper)], ridge=ridge)
    scaled = [(side * units).clip(-1e3, 1e3) for side in (lower, upper)]
    best = optimum(
        loss,
        X,
        y,
        weight,
        offset,
        units,
        lambda c: [cp.multiply(c, units) >= scaled[0], cp.multiply(c, units) <= scaled[1]],
        ridge,
    )
    assert found.converged
    assert found.objective <= best * (1 + 1e-6)
    assert all((lower <= step.coef).all() and (step.coef <= upper).all() for step in found.path)


LIMITS = {
    "ordering": ([Ordering([0, 3, 1, 5])], lambda c: [c[0] <= c[3], c[3] <= c[1], c[1] <= c[5]]),
    "l1": ([MaxL1(0.5)], lambda c: [cp.norm1(c) <= 0.5]),
    "l2": ([MaxL2(0.3)], lambda c: [cp.norm2(c) <= 0.3]),
    "together": (
        [Signs([1, 1, 0, 0, -1, 0, 0, 1]), Ordering([0, 1, 2]), MaxL1(0.9), MaxL2(0.5)],
        lambda c: [c[0] >= 0, c[4] <= 0, c[7] >= 0, c[0] <= c[1], c[1] <= c[2], cp.norm1(c) <= 0.9, cp.norm2(c) <= 0.5],
    ),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("loss", OPTIONS)
def test_orderings_and_norms_reach_the_optimum(loss, limit, seed):
    X, y, weight, offset, units = random_problem(seed + 10, loss, scaled=bool(seed))
    ours, theirs = LIMITS[limit]
    found = fitted(loss, X, y, weight, offset, ours)
    assert found.objective <= optimum(loss, X, y, weight, offset, units, theirs) * (1 + 1e-3)
    for step in found.path:
        assert all(
            np.max(each.violation()) <= 1e-10 * np.abs(step.coef).max() for each in theirs(cp.Constant(step.coef))
        )


@pytest.mark.parametrize("groups", [None, list("aabbbccc")])
def test_sizes_follow_univariate_strength(groups):
    X, y, weight, _, units = random_problem(5, "squared_error", scaled=False)
    found = fitted("squared_error", X, y, weight, 0 * y, [OrderByStrength(groups)])
    moments = np.cov(X.T, y, aweights=weight)
    correlations = moments[-1, :-1] / np.sqrt(moments.diagonal()[:-1])
    signs, strength, labels = np.sign(correlations), np.abs(correlations), groups or [0] * 8
    pairs = [
        (i, j) for i, j in itertools.permutations(range(8), 2) if labels[i] == labels[j] and strength[i] < strength[j]
    ]

    def ordered(c):
        return [cp.multiply(signs, c) >= 0, *(signs[i] * c[i] <= signs[j] * c[j] for i, j in pairs)]

    assert all(np.max(each.violation()) <= 1e-10 for each in ordered(cp.Constant(found.coef)))
    assert found.objective == pytest.approx(optimum("squared_error", X, y, weight, 0 * y, units, ordered), rel=1e-5)


@pytest.mark.parametrize("groups", [range(8), [0, 0, 1, 1, 2, 3, 3, 4]])
@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_budgets_find_the_best_subset(loss, groups):
    hits, groups = 0, np.array(groups)
    for seed in range(10):
        X, y, weight, offset, _ = random_problem(seed, loss)
        budget = MaxColumns(2) if len(set(groups)) == 8 else MaxGroups(2, groups.tolist())
        found = fitted(loss, X, y, weight, offset, [budget])
        assert all(len(set(groups[step.coef != 0])) <= 2 for step in found.path)
        subsets = (np.isin(groups, chosen) for chosen in itertools.combinations(set(groups), 2))
        hits += found.objective <= min(
            fitted(loss, X[:, used], y, weight, offset, []).objective for used in subsets
        ) * (1 + 1e-7)
    assert hits >= 9


@pytest.mark.parametrize("seed", range(5))
def test_equalities_that_repeat_each_other_but_for_rounding_change_nothing(seed):
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(200, 4)), np.array([30.0, 10.0, 20.0, 50.0])
    y = X @ truth + rng.normal(size=200) / 100
    once = [LinearConstraint([[1, 1, 0, 0], [0, 1, 1, 0]], [40, 30], [40, 30])]
    again = LinearConstraint([1, 2, 1, 0], 70 * (1 + 1e-13), 70 * (1 + 1e-13))
    expected = solve(X, y, constraints=once)
    found = solve(X, y, constraints=[*once, again], solver=ICP(start=truth))
    assert found.converged and found.objective == pytest.approx(expected.objective, rel=1e-6)


class SumAtMost(Constraint):
    def max_step(self, coef, direction):
        rate = direction.sum()
        return max(0.0, 0.2 - coef.sum()) / rate if rate > 0 else np.inf


class ProjectingSumAtMost(SumAtMost):
    def project(self, coef):
        return coef - max(0.0, coef.sum() - 0.2) / len(coef)


@pytest.mark.parametrize("constraint", [SumAtMost(), ProjectingSumAtMost()])
def test_a_users_constraint_is_never_broken_and_its_boundary_is_followed(constraint):
    X, y, weight, offset, units = random_problem(2, "squared_error", scaled=False)
    y = y + X.sum(axis=1)
    found = fitted("squared_error", X, y, weight, offset, [constraint])
    assert max(step.coef.sum() for step in found.path) <= 0.2 + 1e-12
    assert found.binding == (type(constraint).__name__,)
    best = optimum("squared_error", X, y, weight, offset, units, lambda c: [cp.sum(c) <= 0.2])
    assert found.objective <= best * (1 + 1e-5)
    assert found.converged or not hasattr(constraint, "project")


class SumIsOne(Constraint):
    def max_step(self, coef, direction):
        return np.inf if abs(direction.sum()) < 1e-9 else 0

    def project(self, coef):
        return coef - (coef.sum() - 1) / len(coef)


class Simplex(SumIsOne):
    def max_step(self, coef, direction):
        falling = direction < -1e-10
        return min([super().max_step(coef, direction), *((coef[falling] + 1e-10) / -direction[falling])])

    def project(self, coef):
        return np.maximum(coef - ((np.sort(coef)[::-1].cumsum() - 1) / np.arange(1, len(coef) + 1)).max(), 0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", ["squared_error", "log_loss", "hinge"])
@pytest.mark.parametrize(
    ("constraints", "least"), [([SumIsOne()], -1e3), ([SumIsOne(), Signs(1)], 0), ([Simplex()], 0)]
)
def test_a_users_equality_is_solved(constraints, least, loss, seed):
    X, y, weight, offset, units = random_problem(seed, loss, scaled=False)
    found = fitted(loss, X, y, weight, offset, constraints)
    assert all(abs(step.coef.sum() - 1) < 1e-8 and step.coef.min() >= least - 1e-9 for step in found.path)
    assert found.objective <= optimum(loss, X, y, weight, offset, units, lambda c: [cp.sum(c) == 1, c >= least]) * (
        1 + 1e-3
    )


@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
def test_storage_does_not_change_the_result(store, dtype):
    rng = np.random.default_rng(0)
    X = rng.random((400, 12)) < 0.3
    y = X @ rng.normal(size=12) + rng.logistic(size=400) > 0
    found, plain = (
        solve(each, y, loss="log_loss", constraints=[Signs()]) for each in (store(X.astype(dtype)), X.astype(float))
    )
    assert_allclose(found.coef, plain.coef, atol=1e-6)


def test_a_large_input_is_not_copied_as_floats():
    import tracemalloc

    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (60_000, 300), dtype=np.int8)
    y = X[:, :5].sum(axis=1) + rng.logistic(size=len(X)) > 2.5
    tracemalloc.start()
    solve(X, y, loss="log_loss", constraints=[Signs()])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


@pytest.mark.parametrize("loss", OPTIONS)
def test_units_do_not_matter(loss):
    X, y, weight, offset, units = random_problem(7, loss)
    first, second = (fitted(loss, each, y, weight, offset, [Signs()]) for each in (X, X / units))
    assert_allclose(first.coef * units, second.coef, atol=1e-3 if loss in KINKED else 1e-5)


@pytest.mark.parametrize("loss", OPTIONS)
@pytest.mark.parametrize("trouble", ["separable", "duplicate", "constant", "wide"])
def test_degenerate_problems_give_finite_results(loss, trouble):
    X, y, *_ = random_problem(1, loss, rows=20 if trouble == "wide" else 80, columns=60 if trouble == "wide" else 4)
    extra = {"separable": y, "duplicate": X[:, 0], "constant": np.full(len(y), 3.0), "wide": 0 * y}[trouble]
    for constraints in ([], [Signs()]):
        found = solve(np.c_[X, extra], y, loss=loss, constraints=constraints, **OPTIONS[loss])
        assert np.isfinite([*found.coef, found.intercept, found.objective]).all()
        assert found.objective <= found.path[0].objective


def test_more_columns_than_a_gram_matrix_holds():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 2500), density=0.004, rng=rng, format="csr")
    y = X @ rng.normal(size=2500) + rng.normal(size=3000)
    exact = np.linalg.solve((X.T @ X).toarray() + np.eye(2500), X.T @ y)
    assert_allclose(solve(X, y, ridge=1.0, fit_intercept=False).coef, exact, atol=1e-4)


def correlated_with_signs(rows, columns, correlation):
    """Columns that share ten factors, a target, signs that are half wrong, and the least squared error by NNLS."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + correlation * rng.normal(size=(rows, 10)) @ rng.normal(size=(10, columns))
    y = X @ rng.normal(size=columns) / np.sqrt(columns) + rng.normal(size=rows)
    signs = np.sign(X.T @ y)
    return X, y, signs, nnls(X * signs, y, maxiter=50 * columns)[1] ** 2 / (2 * rows)


@pytest.mark.parametrize("correlation", [0, 0.3, 2])
def test_signs_on_correlated_columns_reach_the_optimum_with_no_gram_matrix(correlation, monkeypatch):
    monkeypatch.setattr("icpath.solver.matrices.matrix_rows.MOST_GRAM_COLUMNS", 0)
    X, y, signs, least = correlated_with_signs(1000, 200, correlation)
    found = solve(X, y, constraints=[Signs(signs)], fit_intercept=False)
    assert (found.stop_reason, found.objective) == ("converged", pytest.approx(least, rel=1e-6))


@pytest.mark.parametrize(("correlation", "forms_gram"), [(0, False), (2, True)])
def test_a_gram_matrix_is_formed_only_where_products_prove_dearer(correlation, forms_gram, monkeypatch):
    formed, gram = [], DenseMatrix.gram
    monkeypatch.setattr(DenseMatrix, "gram_cost", lambda *_: 25)
    monkeypatch.setattr(DenseMatrix, "gram", lambda *given: formed.append(True) or gram(*given))
    X, y, signs, least = correlated_with_signs(2000, 200, correlation)
    found = solve(X, y, constraints=[Signs(signs)], fit_intercept=False)
    assert (bool(formed), found.objective) == (forms_gram, pytest.approx(least, rel=1e-6))


@pytest.mark.parametrize("most_gram_columns", [0, 2000])
@pytest.mark.parametrize("gaps", [[1e-4, 1e-3, 1e-2], [1e-6, 3e-6]])
def test_products_find_the_gain_that_nearly_equal_columns_hide(gaps, most_gram_columns, monkeypatch):
    monkeypatch.setattr("icpath.solver.matrices.matrix_rows.MOST_GRAM_COLUMNS", most_gram_columns)
    monkeypatch.setattr(DenseMatrix, "gram_cost", lambda *_: 100)
    rng = np.random.default_rng(0)
    others, (common, difference) = rng.normal(size=(2000, 100)), rng.normal(size=(2, 2000, len(gaps)))
    X = np.c_[common, common + gaps * difference, others]
    y = others @ rng.normal(size=100) + difference.sum(axis=1) + rng.normal(size=2000)
    least = np.mean((y - X @ np.linalg.lstsq(X, y, rcond=None)[0]) ** 2) / 2
    found = solve(X, y, fit_intercept=False, solver=ICP(max_iter=60))
    assert (found.stop_reason, found.objective) == ("converged", pytest.approx(least, rel=1e-6))


@pytest.mark.parametrize("are_tied", [False, True])
def test_many_rows_need_fewer_rounded_copies_of_a_kink(are_tied, monkeypatch):
    rng, copies, under = np.random.default_rng(0), [], MatrixRows.under
    X = 1.0 * rng.integers(0, 2, (20_000, 8))
    y = (X @ rng.normal(size=8) + rng.normal(size=20_000)).round(0 if are_tied else 9)
    monkeypatch.setattr(MatrixRows, "under", lambda *given: copies.append(True) or under(*given))
    found, made = solve(X, y, loss="absolute_error"), len(copies)
    monkeypatch.setattr("icpath.solver.orders.newton._CLOSE_ENOUGH", 0)
    sharpest = solve(X, y, loss="absolute_error")
    assert found.converged and found.objective == pytest.approx(sharpest.objective, rel=2e-6)
    assert are_tied or made < len(copies) - made
