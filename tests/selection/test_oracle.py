"""The search against brute force: every addition, removal and swap, each with an exact refit of its own."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracle import KINKED, OPTIONS, SMOOTH, row_losses
from scipy import optimize, sparse

from icpath import ICPRuleClassifier, ICPRuleRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*may be a leak")
RIDGE, COST, SUPPORT = 0.05, 3.0, 8
MISSED = [("log_loss", 6), ("poisson", 344), ("tweedie", 144826606), ("huber", 1265935903)]


class Table:
    """Three features of a few values, with rare events, steep effects and thin tails; as cells with weights."""

    def __init__(self, seed, loss):
        rng, rows = np.random.default_rng(seed), 600
        self.loss, self.classifies = loss, loss in ("log_loss", "hinge")
        self.X = np.stack([rng.choice(4, rows, p=rng.permutation([0.75, 0.15, 0.06, 0.04])) for _ in range(3)], axis=1)
        self.X[:, 2] = np.where(rng.random(rows) < 0.4, self.X[:, 0], self.X[:, 2])
        effects = rng.normal(size=(3, 4)) * rng.choice([0, 0.7, 2], (3, 1))
        self.offset = rng.normal(size=rows) * rng.choice([0, 0.5])
        signal = sum(effects[at, self.X[:, at]] - effects[at].mean() for at in range(3)).clip(-4, 4) + self.offset
        if self.classifies:
            self.y = (signal + rng.choice([0, -3]) + rng.logistic(size=rows) > 0) | (np.arange(rows) < 3)
        elif loss in ("poisson", "tweedie"):
            self.y = rng.poisson(np.exp(signal + rng.choice([0, -2.5]))) + (np.arange(rows) < 3)
        else:
            self.y = rng.gamma(2, np.exp(signal)) if loss == "gamma" else signal + rng.normal(size=rows)
        self.y, self.weight = self.y.astype(float), rng.integers(1, rng.choice([2, 4]), rows).astype(float)
        self.directions = dict(enumerate(rng.choice(["free", "increasing", "decreasing"], 3).tolist()))
        self.cuts = [
            (at, cut)
            for at in range(3)
            for cut in range(3)
            if min(self.weight @ (self.X[:, at] == side) for side in (cut, cut + 1)) >= SUPPORT
        ]

    def fit(self, **options):
        estimator = ICPRuleClassifier if self.classifies else ICPRuleRegressor
        fixed = {"ridge": RIDGE, "rule_cost": COST, "min_support": SUPPORT, "false_discovery": None, "offset": 3}
        fitted = estimator(loss=self.loss, directions=self.directions, **OPTIONS[self.loss], **fixed, **options)
        fitted.fit(np.c_[self.X, self.offset], self.y, self.weight)
        chosen = [(int(rule.features[0][1]), int(rule.conditions[0].threshold)) for rule in fitted.model_.rules]
        return fitted, chosen

    def least(self, cuts):
        """The least loss plus ridge of these steps, by a general-purpose optimizer."""
        columns = np.array([np.ones(len(self.y)), *(self.X[:, at] > cut for at, cut in cuts)]).T
        ends = {"free": (-30, 30), "increasing": (0, 30), "decreasing": (-30, 0)}

        bounds = [(-30, 30), *(ends[self.directions[at]] for at, _ in cuts)]
        if self.loss in KINKED:  # a linear program, in which each row's score is above or below its kink
            kink = 0.7 * (2 * self.y - 1) if self.classifies else self.y
            slopes = [self.weight * row_losses(self.loss, self.y, kink + side) for side in (1, -1)]
            sides = sparse.hstack([columns, -sparse.eye(len(kink)), sparse.eye(len(kink))])
            prices, limits = np.r_[np.zeros(len(bounds)), *slopes], bounds + [(0, None)] * 2 * len(kink)
            return optimize.linprog(prices, A_eq=sides, b_eq=kink - self.offset, bounds=limits).fun

        def objective(coef):
            scores, ridge = columns @ coef + self.offset, RIDGE * np.r_[0, coef[1:]]
            above, here, below = (row_losses(self.loss, self.y, scores + step) for step in (1e-5, 0, -1e-5))
            return self.weight @ here + ridge @ coef / 2, (self.weight * (above - below) / 2e-5) @ columns + ridge

        return optimize.minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B").fun

    def unit(self, fitted):
        """The loss that is worth one unit of log-likelihood: Pearson's dispersion, by differences."""
        if self.loss == "log_loss":
            return 1.0
        scores = fitted.model_.score(np.c_[self.X, self.offset])
        if self.loss == "hinge":  # on a flat stretch it gains in proportion to a score test's z, and not to its square
            return float(np.sqrt(self.weight.sum())) / 8
        step = 0.3 if self.loss in KINKED else 1e-4
        above, here, below = (row_losses(self.loss, self.y, scores + each) for each in (step, 0, -step))
        return self.weight @ ((above - below) / 2) ** 2 / (self.weight @ (above + below - 2 * here))


seeds = st.integers(0, 2**32 - 1)


def check_that_no_move_is_left(loss, seed):
    table = Table(seed, loss)
    fitted, chosen = table.fit()
    now, cost = table.least(chosen), COST * table.unit(fitted)
    # A kink is rounded off while rules are chosen, so its gains are known less closely.
    slack = cost * (0.25 if loss in SMOOTH else 2)
    # Each rule must still earn some of its cost. The hinge's unit is only an upper bound.
    least_earned = cost * (0.02 if loss == "hinge" else 0.25)
    if loss == "poisson":  # cells of counts are judged about a fit of all levels, and these are truly Poisson
        least_earned = min(least_earned, COST / 4)
    unused = [cut for cut in table.cuts if cut not in chosen]
    assert fitted.solution_.converged
    assert all(now - table.least([*chosen, cut]) <= cost + slack for cut in unused)
    for at, rule in enumerate(fitted.model_.rules):
        rest = chosen[:at] + chosen[at + 1 :]
        if loss != "hinge" or abs(rule.coef) > 0.05:  # a smaller one may be idle, as a test below records
            assert table.least(rest) - now >= least_earned
        assert all(now - table.least([*rest, cut]) <= slack for cut in unused)


@pytest.mark.parametrize("loss", OPTIONS)
def test_no_addition_removal_or_swap_is_worth_making_once_the_search_has_converged(loss):
    """The tables are fixed, since about one in several hundred has a move that the search misses, as below."""
    for seed in range(settings.default.max_examples // 2):
        if (loss, seed) not in MISSED:
            check_that_no_move_is_left(loss, seed)


@pytest.mark.xfail(strict=True, reason="an addition or a swap gains more than the slack allows")
@pytest.mark.parametrize(("loss", "seed"), MISSED)
def test_the_moves_that_the_search_is_known_to_miss(loss, seed):
    check_that_no_move_is_left(loss, seed)


@pytest.mark.xfail(strict=True, reason="under a tiny ridge, a coefficient of -0.013 stays on the hinge's flat stretch")
def test_no_rule_is_idle_where_the_hinge_is_flat():
    table = Table(41966, "hinge")
    _, chosen = table.fit()
    assert not chosen or table.least([]) > table.least(chosen)


@given(seeds, st.sampled_from(SMOOTH), st.integers(1, 2))
def test_a_tiny_model_is_about_the_best_of_all_subsets(seed, loss, budget):
    table = Table(seed, loss)
    fitted, chosen = table.fit(max_rules=budget)
    cost, null = COST * table.unit(fitted), table.least([])
    every = [cuts for size in range(budget + 1) for cuts in itertools.combinations(table.cuts, size)]
    best = min(table.least(cuts) + cost * len(cuts) for cuts in every)
    assert table.least(chosen) + cost * len(chosen) <= best + cost / 4 + 0.02 * (null - best)
