"""The best set of rules from a shortlist, under a quadratic model of the loss."""

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.binned import slope_moments
from icpath.binning.candidates import Candidates
from icpath.binning.rule_rows import RulePosition
from icpath.selection.candidates.cuts import Cuts
from icpath.solver.matrices.rows import Curvature


class PoolModel:
    """The loss near one position, over a pool of rules that begins with the position's own."""

    def __init__(self, position: RulePosition, pool: Candidates, dispersion: float, cuts: Cuts) -> None:
        self.position, self.pool, self.coef = position, pool, np.zeros(len(pool))
        self.coef[: len(position.coef)] = position.coef
        self._ridge, self._costs, rows = pool.ridges.copy(), dispersion * pool.costs, position.rows
        sums, by_rule, products = rows.parts.total(slope_moments, rows.task, position.score, pool.rules)
        self._curvature = Curvature.from_products(sums.curvature, by_rule[:, 1], products)
        self._slope = by_rule[:, 0] - self._curvature.means * sums.gradient
        self._shift: float = -sums.gradient / self._curvature.total
        self.twins = cuts.twins(pool.rules, self._curvature.gram, self._curvature.total)

    def _shares(self, ridges: Floats) -> tuple[Floats, Floats]:
        """Each unused rule's regression on the rules in use, under their `ridges`, and the curvature that it leaves."""
        size, gram, least = len(self.position.coef), self._curvature.gram, 1e-9 * self._curvature.total
        shared = np.linalg.solve(gram[:size, :size] + np.diag(ridges + least), gram[:size, size:])
        return shared, np.maximum(gram.diagonal()[size:] - (shared * gram[:size, size:]).sum(axis=0), least)

    def unshrunk_effects(self) -> tuple[Floats, Floats]:
        """Each unused rule's coefficient and gain in a plain regression on it and those in use, by a Newton step."""
        size = len(self.position.coef)
        shared, left = self._shares(np.zeros(size))
        slopes = self._slope[size:] - self._slope[:size] @ shared
        return -slopes / left, slopes**2 / (2 * left)

    def allow_for_error(self) -> None:
        """Allow for what the quadratic model gets wrong about each unused rule.

        Where the curvature falls along the step, as towards a rate of zero, the true gain is up to twice the promise.
        Where it rises, as from a rare event, a step of length u should be only log(1 + u).
        """
        size, loss = len(self.position.coef), self.position.rows.loss
        if loss.has_constant_curvature:
            return
        left = self._shares(self._ridge[:size])[1]
        steps = np.abs(self._slope[size:]) / (left + self._ridge[size:])
        lengths = steps / (loss.typical_change(self.position.loss / self.position.rows.total_weight) or np.inf)
        damping = np.maximum(lengths / np.log1p(lengths + 1e-300) * (lengths > 2), 1)
        self._ridge[size:] += (left + self._ridge[size:]) * (damping - 1)
        credit = steps / damping * np.abs(self._slope[size:]) / 2 * np.minimum(lengths / 2, 1)
        self._costs[size:] -= credit

    def best(self, membership: Array, size: int, least_gain: float) -> tuple[Floats, float]:
        """The best coefficients found with at most `size` rules, and the gain that they promise."""
        coef, one_group = np.empty(len(membership)), np.zeros((len(membership), 2), dtype=np.int64)
        gain = _kernels.best_subset(
            self._curvature.gram, self._slope, self.coef, self.pool.signs, self._costs, one_group, membership,
            self._ridge, least_gain, size, 1, coef, self.twins,
        )  # fmt: skip
        return coef, gain + self._shift**2 * self._curvature.total / 2

    def shift(self, coef: Floats) -> float:
        """The change of intercept that goes best with these coefficients."""
        return self._shift - float(self._curvature.means.dot(coef - self.coef))

    def at(self, coef: Floats) -> RulePosition:
        (used,) = coef.nonzero()
        return self.position.rows.over(self.pool.take(used)).place(
            coef[used], self.position.intercept + self.shift(coef)
        )
