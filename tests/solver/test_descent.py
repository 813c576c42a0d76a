"""The descent's promises under every order, and its starts, limits and errors."""

import math
import signal

import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracle import OPTIONS, SMOOTH, random_problem, row_losses

from icpath import ICP, Bounds, ConstraintError, InputError, MaxColumns, MaxL1, MaxL2, Ordering, Signs, solve

ORDERS = ["newton", "steepest", "random", "cyclic", "swap"]
CHECKS = {
    Signs(1): lambda c: c.min() >= 0,
    Bounds(-0.3, 0.4): lambda c: c.min() >= -0.3 and c.max() <= 0.4,
    MaxL1(0.8): lambda c: np.abs(c).sum() <= 0.8 + 1e-10,
    MaxL2(0.5): lambda c: np.linalg.norm(c) <= 0.5 + 1e-10,
    Ordering([2, 0, 1]): lambda c: c[2] <= c[0] + 1e-10 and c[0] <= c[1] + 1e-10,
    MaxColumns(3): lambda c: np.count_nonzero(c) <= 3,
}


@pytest.mark.parametrize("order", ORDERS)
@given(
    st.integers(0, 10**6),
    st.sampled_from(list(OPTIONS)),
    st.lists(st.sampled_from(list(CHECKS)), unique=True, max_size=3),
    st.sampled_from([None, 0.3]),
)
def test_every_step_is_feasible_and_gains_enough(order, seed, loss, constraints, max_step):
    X, y, weight, offset, _ = random_problem(seed, loss, rows=60, columns=5, scaled=False)
    solver = ICP(order=order, max_step=max_step, min_gain=1e-4)
    found = solve(
        X, y, loss=loss, sample_weight=weight, offset=offset, constraints=constraints, solver=solver, **OPTIONS[loss]
    )
    objectives = [
        np.average(row_losses(loss, y, X @ step.coef + step.intercept + offset), weights=weight) for step in found.path
    ]
    assert (-np.diff(objectives) >= 1e-4 - 1e-9).all()
    assert found.n_iter <= objectives[0] / found.min_gain
    assert all(CHECKS[each](step.coef) for step in found.path for each in constraints)
    moves = np.diff([[*step.coef * np.abs(X).max(axis=0), step.intercept] for step in found.path], axis=0)
    if order != "newton":
        assert (np.count_nonzero(moves, axis=1) == 1).all()
    if max_step and MaxColumns(3) not in constraints:
        assert np.abs(moves).max(initial=0) <= max_step + 1e-9


@given(st.integers(0, 10**6), st.sampled_from(list(OPTIONS)))
def test_a_step_along_one_column_matches_brute_force(seed, loss):
    X, y, weight, offset, _ = random_problem(seed, loss, rows=50, columns=1, scaled=False)
    solver = ICP(order="cyclic", max_iter=1, min_gain=1e-12)
    found = solve(
        X,
        y,
        loss=loss,
        sample_weight=weight,
        offset=offset,
        fit_intercept=False,
        constraints=[Bounds(-1, 1)],
        solver=solver,
        **OPTIONS[loss],
    )
    grid = np.linspace(-1, 1, 4001)[:, None]
    assert found.objective <= (row_losses(loss, y, grid * X.T + offset) @ weight).min() / weight.sum() + 1e-9


def test_one_column_orders_say_when_they_stall_above_the_optimum():
    X, y, *_ = random_problem(3, "hinge", scaled=False)
    best, stalled = (solve(X, y, loss="hinge", solver=ICP(order=order)) for order in ("newton", "steepest"))
    assert stalled.objective > best.objective * 1.005
    assert (best.stop_reason, stalled.stop_reason) == ("converged", "stalled")


@pytest.mark.parametrize(
    ("start", "intercept"),
    [("log_odds", math.log(0.25 / 0.75)), ("signed_response", -1.0), ("log_probability", math.log(0.25)), (0.7, 0.7)],
)
def test_starts(start, intercept):
    found = solve(
        [[0.0], [1.0], [2.0]], [0, 1, 0], loss="hinge", margin=2, sample_weight=[2, 1, 1], solver=ICP(start=start)
    )
    assert found.path[0].intercept == pytest.approx(intercept)


@pytest.mark.parametrize("loss", SMOOTH)
def test_a_warm_start_at_the_optimum_has_nothing_to_do(loss):
    X, y, *_ = random_problem(0, loss)
    first = solve(X, y, loss=loss, constraints=[Signs()])
    again = solve(X, y, loss=loss, constraints=[Signs()], solver=ICP(start=first.coef, min_gain=1e-9))
    assert first.n_iter > 0 and again.n_iter == 0


def test_restarts_keep_the_best():
    X, y, *_ = random_problem(3, "hinge", scaled=False)
    objectives = [
        solve(X, y, loss="hinge", solver=ICP(order="random", n_restarts=count)).objective for count in (0, 2, 8)
    ]
    assert objectives == sorted(objectives, reverse=True) and objectives[2] < objectives[0]


def test_swap_distance_sets_how_soon_a_helpful_column_returns():
    X, y, *_ = random_problem(0, "squared_error", columns=30, scaled=False)

    def columns_used(distance):
        solver = ICP(order="swap", swap_distance=distance, max_step=0.01, max_iter=30)
        return np.count_nonzero(solve(X, y, solver=solver).coef)

    assert columns_used((1, 1)) < columns_used((3, 6)) < columns_used((25, 30))


def test_limits_and_the_callback_stop_the_search_and_say_so():
    X, y, *_ = random_problem(0, "log_loss")
    seen = []
    for options, reason, steps in [
        ({"max_iter": 3}, "max_iter", 3),
        ({"time_limit": 1e-12}, "time_limit", 0),
        ({"callback": lambda step: seen.append(step.number) or step.number == 2}, "callback", 2),
    ]:
        found = solve(X, y, loss="log_loss", solver=ICP(order="cyclic", **options))
        assert (found.stop_reason, found.n_iter, found.converged) == (reason, steps, False)
    assert seen == [1, 2]


def test_ctrl_c_ends_the_search_within_a_step():
    X, y, *_ = random_problem(0, "log_loss")
    steps = []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            solve(
                X,
                y,
                loss="log_loss",
                solver=ICP(
                    order="cyclic", callback=lambda step: steps.append(step) or signal.raise_signal(signal.SIGINT)
                ),
            )
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(steps) == 1


def test_nothing_is_printed_unless_asked(capsys):
    X, y, *_ = random_problem(0, "squared_error")
    solve(X, y)
    assert capsys.readouterr() == ("", "")
    solve(X, y, solver=ICP(verbose=True))
    assert "objective" in capsys.readouterr().err


def test_only_the_constraints_that_hold_the_result_back_are_said_to_bind():
    X = np.random.default_rng(0).normal(size=(200, 3))
    found = solve(X, X @ [1, -1, 2], constraints=[Signs(1), MaxL1(100), MaxL2(1)])
    assert found.binding == ("Signs on 1", "MaxL2(1)")


def test_a_feasible_start_is_found_when_zero_is_not_allowed():
    X, y, *_ = random_problem(0, "squared_error", columns=3, scaled=False)
    start = solve(X, y, constraints=[Bounds([1, None, None], None), Ordering([0, 1, 2]), MaxL1(3.5)]).path[0].coef
    assert 1 <= start[0] <= start[1] + 1e-10 <= start[2] + 2e-10 and start.sum() <= 3.5 + 1e-10


@pytest.mark.parametrize(
    ("constraints", "names"),
    [
        ([Signs(1), MaxL2(50), Bounds(-2, -1)], "Signs on 0, 1, 2 and Bounds on 0, 1, 2"),
        ([Bounds(1, None), Signs(1), MaxL1(2)], r"Bounds and MaxL1\(2\)"),
        ([Bounds(1, None), MaxColumns(2)], r"Bounds and MaxColumns\(2\)"),
        ([Bounds([1, -3, None], [2, 0, None]), Ordering([0, 1])], "Bounds and Ordering"),
    ],
)
def test_a_conflict_is_named(constraints, names):
    X, y, *_ = random_problem(0, "squared_error", columns=3)
    with pytest.raises(ConstraintError, match=f"cannot hold together: {names}"):
        solve(X, y, constraints=constraints)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "poisson", "y": [-1, 1, 2]}, "poisson loss needs a target that is zero or more"),
        ({"loss": "gamma", "y": [0, 1, 2]}, "gamma loss needs a target that is positive"),
        ({"loss": "log_loss"}, "log_loss loss needs a target of 0 and 1"),
        ({"loss": "hubber"}, "Did you mean 'huber'"),
        ({"quantile": 0.3}, "applies only to loss='quantile'"),
        ({"X": [[1.0], [np.nan], [2.0]]}, "Column 0 of X holds NaN"),
        ({"sample_weight": [1, -1, 1]}, "negative"),
        ({"sample_weight": [0, 0, 0]}, "weight is zero"),
        ({"solver": ICP(swap_distance=(1, 2))}, "only to order='swap'"),
        ({"solver": ICP(start="log_odds")}, "needs two classes"),
        ({"constraints": [Signs]}, "is not a constraint"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        solve(**{"X": [[1.0], [3.0], [2.0]], "y": [1, 2, 3]} | options)
