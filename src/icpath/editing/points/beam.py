"""A beam search for whole points, under a quadratic model of the loss.

A score is a row of points for a pool's rules. None is negative, since each counts in the way of its rule's sign.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.editing.points.pool import Pool
from icpath.solver.region.joined import Region

LEAST_UNIT = 1e-6
_STRETCHES = np.geomspace(0.6, 3, 16)  # a start gives the largest line so many times the most points, and clips it
_WIDTH = 24
_AT_ONCE = 128  # moves that are checked together; this only bounds the work


@dataclass(frozen=True, eq=False)
class PointLimits:
    """What a score must keep.

    Attributes
    ----------
    is_shifted : bool
        Whether the table has a layout, under which any line may become the one at 0.
    included : ndarray
        For each feature that must have a line, which rules give it one.
    region : Region or None
        Any constraints beside the signs. They are kept by the choice of the unit: the score of one point.
    """

    pool: Pool
    most: int
    is_shifted: bool
    included: Floats
    region: Region | None

    @cached_property
    def _slots(self) -> tuple[Floats, Array]:
        """Those of all features, and where each feature's begin."""
        return np.vstack(self.pool.slots) * self.pool.signs, np.cumsum([0, *map(len, self.pool.slots[:-1])])

    def _spans(self, scores: Floats) -> Floats:
        """By score and feature, the most points of a line, either way."""
        slots, starts = self._slots
        lines = scores @ slots.T
        greatest, least = (each.reduceat(lines, starts, axis=1) for each in (np.maximum, np.minimum))
        return np.asarray(greatest - least if self.is_shifted else np.maximum(greatest, -least))

    def allow(self, scores: Floats) -> Array:
        return np.asarray(
            (self._spans(scores) <= self.most).all(axis=1)
            & (scores @ self.included.T > 0).all(axis=1)
            & (np.vecdot(scores @ self.pool.clashes, scores) == 0)
        )

    def greatest_units(self, scores: Floats) -> Floats:
        if self.region is None:
            return np.full(len(scores), np.inf)
        return np.array([self.region.max_step(0 * points, points * self.pool.signs) for points in scores])

    def roundings(self, sizes: Floats) -> Floats:
        """At many scales. Where a feature would have too many points, its largest rule gives some up."""
        largest = max(self._spans(sizes[None]).max(), sizes.max())
        points = np.rint(np.outer(_STRETCHES, sizes) * self.most / largest).clip(0, self.most)
        for rules in self.included:
            points[points @ rules == 0, np.argmax(rules * sizes)] = 1
        uses = np.array([each.any(axis=0) for each in self.pool.slots])
        while (is_over := self._spans(points) > self.most).any():
            rows = np.flatnonzero(is_over.any(axis=1))
            points[rows, (points * uses[is_over.argmax(axis=1)])[rows].argmax(axis=1)] -= 1
        return np.asarray(points)


class Beam:
    """The best few scores met. With coefficients c, a score gains ``pull @ c - c @ gram @ c / 2``, less its costs.

    All three are in log-likelihood. The coefficients are the points times the unit that gains most.
    """

    def __init__(self, limits: PointLimits, gram: Floats, pull: Floats, costs: Floats) -> None:
        self._limits, self._gram, self._pull, self._costs = limits, gram, pull, costs
        self.scores, self.gains = np.zeros((0, len(pull))), np.zeros(0)

    def search(self, starts: Floats) -> None:
        """Until no move from a score of the beam would enter it."""
        self._admit(starts)
        pending, expanded = self.scores if len(self.scores) else starts, set[bytes]()
        while len(pending):
            expanded.update(points.tobytes() for points in pending)
            for scores in self._moves(pending):
                self._admit(scores)
            pending = self.scores[[points.tobytes() not in expanded for points in self.scores]]

    @property
    def _least_gain(self) -> float:
        return float(self.gains[-1]) if len(self.gains) == _WIDTH else -np.inf

    def _admit(self, scores: Floats) -> None:
        """Gains are rounded, so that ties fall alike in any order of the rows. Of equals, fewer points come first."""
        scores = scores[self._limits.allow(scores)] + 0.0
        pulls, curvatures = scores @ self._pull, np.vecdot(scores @ self._gram, scores)
        units = np.minimum(pulls / np.maximum(curvatures, 1e-300), self._limits.greatest_units(scores))
        scores, pulls, curvatures, units = (each[units > LEAST_UNIT] for each in (scores, pulls, curvatures, units))
        gains = (units * (pulls - units * curvatures / 2) - (scores > 0) @ self._costs).round(6)
        scores, gains, places = np.vstack([self.scores, scores]), np.append(self.gains, gains), dict[bytes, int]()
        for at in np.lexsort([scores.sum(axis=1), -gains]).tolist():
            places.setdefault(scores[at].tobytes(), at)
        best = list(places.values())[:_WIDTH]
        self.scores, self.gains = scores[best], gains[best]

    def _moves(self, scores: Floats) -> Iterator[Floats]:
        """The most promising first. Two rules gain or lose a point, or one hands about its points to another.

        So each move changes one rule, which gives a base, and then adds some points to any rule.
        """
        pool, (rows, used) = self._limits.pool, scores.nonzero()
        own, single = scores[rows, used, None], np.eye(len(self._pull))[used]
        bases = np.vstack([scores, scores[rows] + single, scores[rows] - single, scores[rows] - own * single])
        added = np.vstack([np.zeros((len(bases) - len(own), 1)), own])[..., None] + np.array([[-1], [0], [1]])

        # These are by base, points added and rule. With no constraint on the unit, a score gains pull**2 / 2 curvature.
        shared, is_used, reached = bases @ self._gram, bases > 0, bases[:, None] + added
        pulls = (bases @ self._pull)[:, None, None] + added * self._pull
        curvatures = np.vecdot(shared, bases)[:, None, None] + added * (
            2 * shared[:, None] + added * self._gram.diagonal()
        )
        enters = (reached > 0).astype(float) - is_used[:, None]
        gains = pulls**2 / np.maximum(2 * curvatures, 1e-300) - enters * self._costs
        gains -= (is_used @ self._costs)[:, None, None]
        is_open = (added != 0) & (pulls > 0) & (reached >= 0) & (reached <= self._limits.most * np.abs(pool.signs))
        is_open &= is_used.sum(axis=1)[:, None, None] + enters <= len(pool.signs) - len(pool.offers)
        is_open &= bases.max(axis=1)[:, None, None] <= self._limits.most

        gains = gains.round(6).ravel()
        promising = np.flatnonzero(is_open.ravel() & (gains > self._least_gain))
        promising = promising[np.argsort(-gains[promising], kind="stable")]
        for start in range(0, len(promising), _AT_ONCE):
            if gains[promising[start]] <= self._least_gain:
                return
            base, change, rule = np.unravel_index(promising[start : start + _AT_ONCE], reached.shape)
            moved = bases[base]
            moved[np.arange(len(base)), rule] = reached[base, change, rule]
            yield moved
