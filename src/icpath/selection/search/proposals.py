"""The best set of rules from a shortlist, under a quadratic model of the loss."""

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.candidates import Candidates
from icpath.binning.rule_rows import RulePosition
from icpath.selection.candidates.cuts import Cuts, newton_reach
from icpath.solver.orders.exchanges import BANNED, IN, KEPT, OUT


class PoolModel:
    """The loss near one position, over a pool of rules that begins with the position's own."""

    def __init__(self, position: RulePosition, pool: Candidates, dispersion: float, cuts: Cuts) -> None:
        on_pool = position.widened(pool)
        self.position, self.pool, self.coef = position, pool, on_pool.coef
        self._ridge, self._costs = pool.ridges.copy(), dispersion * pool.costs
        self._curvature, self._gradient = on_pool.centred()
        self._shift = -on_pool.sums.gradient / self._curvature.total
        self.twins = cuts.twins(pool.rules, self._curvature.gram, self._curvature.total)

    def membership(self, frozen: set[bytes]) -> Array:
        """Which rules are in use, as `best` takes it. The `frozen` may neither enter nor leave."""
        membership = np.where(self.coef, IN, OUT).astype(np.int8)
        if frozen:
            is_frozen = [key in frozen for key in self.pool.rules.ids()]
            membership[is_frozen] = np.where(self.coef[is_frozen], KEPT, BANNED)
        return membership

    def _shares(self, ridges: Floats) -> tuple[Floats, Floats]:
        """Each unused rule's regression on the rules in use, under their `ridges`, and the curvature that it leaves."""
        size, gram, least = len(self.position.coef), self._curvature.gram, 1e-9 * self._curvature.total
        shared = np.linalg.solve(gram[:size, :size] + np.diag(ridges + least), gram[:size, size:])
        return shared, np.maximum(gram.diagonal()[size:] - (shared * gram[:size, size:]).sum(axis=0), least)

    def unshrunk_effects(self) -> tuple[Floats, Floats]:
        """Each unused rule's coefficient and gain in a plain regression on it and those in use, by a Newton step."""
        size = len(self.position.coef)
        shared, left = self._shares(np.zeros(size))
        gradients = self._gradient[size:] - self._gradient[:size] @ shared
        return -gradients / left, gradients**2 / (2 * left)

    def allow_for_error(self) -> None:
        """Allow for what the quadratic model gets wrong about each unused rule.

        Where the curvature falls along the step, as towards a rate of zero, the true gain is up to twice the promise.
        Where it rises, as from a rare event, a step of length u should be only log(1 + u).
        """
        size, rows = len(self.position.coef), self.position.rows
        left = self._shares(self._ridge[:size])[1]
        steps = np.abs(self._gradient[size:]) / (left + self._ridge[size:])
        lengths = steps / newton_reach(rows.loss, self.position.loss / rows.total_weight)
        damping = np.maximum(lengths / np.log1p(lengths + 1e-300) * (lengths > 2), 1)
        self._ridge[size:] += (left + self._ridge[size:]) * (damping - 1)
        credit = steps / damping * np.abs(self._gradient[size:]) / 2 * np.minimum(lengths / 2, 1)
        self._costs[size:] -= credit

    def best(self, membership: Array, size: int, least_gain: float) -> tuple[Floats, float]:
        """The best coefficients found with at most `size` rules, and the gain that they promise."""
        coef, one_group = np.empty(len(membership)), np.zeros((len(membership), 2), dtype=np.int64)
        gain = _kernels.best_subset(
            self._curvature.gram, self._gradient, self.coef, self.pool.signs, self._costs, one_group, membership,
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
