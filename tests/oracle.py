"""Losses and optima worked out without icpath: in NumPy, and by cvxpy."""

import warnings

import numpy as np
from scipy.special import xlogy

OPTIONS = {
    "log_loss": {},
    "hinge": {"margin": 0.7},
    "squared_error": {},
    "absolute_error": {},
    "quantile": {"quantile": 0.8},
    "huber": {"delta": 0.6},
    "poisson": {},
    "gamma": {},
    "tweedie": {"power": 1.4},
}
KINKED = ["hinge", "absolute_error", "quantile"]
SMOOTH = [loss for loss in OPTIONS if loss not in KINKED]


def row_losses(loss, y, s):
    r = y - s
    match loss:
        case "log_loss":
            return np.logaddexp(0, s) - y * s
        case "hinge":
            return np.maximum(0, 0.7 - (2 * y - 1) * s)
        case "squared_error":
            return r**2 / 2
        case "absolute_error":
            return np.abs(r)
        case "quantile":
            return np.maximum(0.8 * r, -0.2 * r)
        case "huber":
            return np.where(np.abs(r) <= 0.6, r**2 / 2, 0.6 * (np.abs(r) - 0.3))
        case "poisson":
            return xlogy(y, y) - y * s - y + np.exp(s)
        case "gamma":
            return s - np.log(y) + y * np.exp(-s) - 1
    return y**0.6 / (-0.4 * 0.6) + y * np.exp(-0.4 * s) / 0.4 + np.exp(0.6 * s) / 0.6


def draw_target(loss, signal, rng):
    if loss in ("log_loss", "hinge"):
        y = (signal + rng.logistic(size=len(signal)) > 0).astype(float)
        y[:2] = 0, 1
        return y
    if loss == "gamma":
        return rng.gamma(2, np.exp(signal / 2) / 2)
    if loss in ("poisson", "tweedie"):
        y = rng.poisson(np.exp(signal / 2)).astype(float)
        y[0] += 1
        return y
    return signal + rng.standard_t(4, len(signal))


def random_problem(seed, loss, rows=150, columns=8, scaled=True):
    """Correlated columns, in units up to a million apart; weights; and an offset."""
    rng = np.random.default_rng(seed)
    shared = rng.choice([0, 0.7, 0.99])
    Z = shared * rng.normal(size=(rows, 1)) + np.sqrt(1 - shared**2) * rng.normal(size=(rows, columns))
    signal = Z @ rng.normal(size=columns)
    offset = rng.normal(size=rows) * 0.3
    y = draw_target(loss, 1.5 * signal / signal.std() + offset, rng)
    units = 10.0 ** rng.uniform(-3, 3, columns) if scaled else np.ones(columns)
    return (Z + rng.normal(size=columns)) * units, y, rng.uniform(0.2, 3, rows), offset, units


def optimum(loss, X, y, weight, offset, units, constrain, ridge=0.0):
    """The least mean objective. `constrain` maps a cvxpy vector to a list of constraints."""
    import cvxpy as cp

    scaled, intercept = cp.Variable(X.shape[1]), cp.Variable()
    coef = cp.multiply(scaled, 1 / units)
    s = (X / units) @ scaled + intercept + offset
    r = y - s
    losses = {
        "log_loss": lambda: cp.logistic(s) - cp.multiply(y, s),
        "hinge": lambda: cp.pos(0.7 - cp.multiply(2 * y - 1, s)),
        "squared_error": lambda: cp.square(r) / 2,
        "absolute_error": lambda: cp.abs(r),
        "quantile": lambda: cp.maximum(0.8 * r, -0.2 * r),
        "huber": lambda: cp.huber(r, 0.6) / 2,
        "poisson": lambda: cp.exp(s) - cp.multiply(y, s) + (xlogy(y, y) - y),
        "gamma": lambda: s + cp.multiply(y, cp.exp(-s)) - np.log(y) - 1,
        "tweedie": lambda: cp.multiply(y / 0.4, cp.exp(-0.4 * s)) + cp.exp(0.6 * s) / 0.6 - y**0.6 / 0.24,
    }[loss]()
    objective = weight @ losses + (ridge * cp.sum_squares(coef) / 2 if ridge else 0)
    problem = cp.Problem(cp.Minimize(objective / weight.sum()), constrain(coef))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            problem.solve(solver="CLARABEL")
        except cp.SolverError:
            problem.solve(solver="SCS", eps=1e-9, max_iters=200_000)
    return problem.value
