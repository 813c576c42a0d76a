"""The best set of rules from a shortlist, under a quadratic model of the loss."""

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.design.binned import slope_moments
from icpath.design.candidates import Candidates
from icpath.design.cuts import Cuts
from icpath.design.rule_rows import RulePosition
from icpath.solver.rows import Curvature


class PoolModel:
    """The loss near one position, over a pool of rules that begins with the position's own."""

    def __init__(self, position: RulePosition, pool: Candidates, dispersion: float, cuts: Cuts) -> None:
        self.position, self.pool, self.coef = position, pool, np.zeros(len(pool))
        self.coef[: len(position.coef)] = position.coef
        self._ridge, self._costs, rows = pool.ridges.copy(), dispersion * pool.costs, position.rows
        sums, by_rule, products = rows.parts.total(slope_moments, rows.task, position.score, pool.rules)
        self._curvature = Curvature.from_products(sums.curvature, by_rule[:, 1], products)
        self._slope = by_rule[:, 0] - self._curvature.means * sums.slope
        self._shift: float = -sums.slope / self._curvature.total
        self.twins = cuts.twins(pool.rules, self._curvature.gram, self._curvature.total)

    def allow_for_error(self, negligible: float) -> None:
        """Allow for what the quadratic model gets wrong about each unused rule.

        Where the curvature falls along the step, as towards a rate of zero, the true gain is up to twice the promise.
        Where it rises, as from a rare event, a step of length u should be only log(1 + u).
        """
        size, loss, gram = len(self.position.coef), self.position.rows.loss, self._curvature.gram
        if loss.has_constant_curvature:
            return
        shared = np.linalg.solve(
            gram[:size, :size] + np.diag(self._ridge[:size] + 1e-9 * self._curvature.total), gram[:size, size:]
        )
        left = np.maximum(
            gram.diagonal()[size:] - (shared * gram[:size, size:]).sum(axis=0), 1e-9 * self._curvature.total
        )
        steps = np.abs(self._slope[size:]) / (left + self._ridge[size:])
        lengths = steps / (loss.typical_change(self.position.loss / self.position.rows.total_weight) or np.inf)
        damping = np.maximum(lengths / np.log1p(lengths + 1e-300) * (lengths > 2), 1)
        self._ridge[size:] += (left + self._ridge[size:]) * (damping - 1)
        credit = steps / damping * np.abs(self._slope[size:]) / 2 * np.minimum(lengths / 2, 1)
        self._costs[size:] -= np.maximum(credit - negligible, 0)

    def best(self, standing: Array, size: int, least_gain: float) -> tuple[Floats, float]:
        """The best coefficients found with at most `size` rules, and the gain that they promise."""
        coef, one_group = np.empty(len(standing)), np.zeros((len(standing), 2), dtype=np.int64)
        gain = _kernels.best_subset(
            self._curvature.gram, self._slope, self.coef, self.pool.signs, self._costs, one_group, standing,
            self._ridge, least_gain, size, 1, coef, self.twins,
        )  # fmt: skip
        return coef, gain + self._shift**2 * self._curvature.total / 2

    def shift(self, coef: Floats) -> float:
        """The change of intercept that goes best with these coefficients."""
        return self._shift - float(self._curvature.means @ (coef - self.coef))

    def at(self, coef: Floats) -> RulePosition:
        (used,) = coef.nonzero()
        return self.position.rows.over(self.pool.take(used)).place(
            coef[used], self.position.intercept + self.shift(coef)
        )

    def best_unused_pairs(self, count: int) -> Candidates:
        gains = self._slope**2 / (2 * np.maximum(self._curvature.diagonal + self._ridge, 1e-300)) - self._costs
        gains[(self.coef != 0) | ~self.pool.rules.is_pair] = -np.inf
        best = np.argsort(-np.round(gains / (self._costs.max() or 1), 6), kind="stable")[:count]
        return self.pool[best[gains[best] > -np.inf]]
