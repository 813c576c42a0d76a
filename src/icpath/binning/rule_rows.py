"""Binned rows as the descent sees them. Rules are its columns, though their matrix is never built."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Binned, Task, gradient_moments, loss_sums
from icpath.binning.candidates import Candidates
from icpath.binning.rows.partitions import Partitions
from icpath.losses.base import Loss, LossSums
from icpath.model.packing import PackedRules, PackedScore
from icpath.solver.matrices.matrix_rows import MatrixRows
from icpath.solver.matrices.rows import Curvature


@dataclass(frozen=True, eq=False)
class RuleRows:
    """Keeps nothing by row. Each position costs one round of sums over the parts."""

    parts: Partitions
    task: Task
    candidates: Candidates
    total_weight: float

    @property
    def loss(self) -> Loss:
        return self.task.loss

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self.candidates))

    def under(self, loss: Loss) -> "RuleRows":
        return replace(self, task=self.task.under(loss))

    def over(self, candidates: Candidates) -> "RuleRows":
        return RuleRows(self.parts, self.task, candidates, self.total_weight)

    def place(self, coef: Floats, intercept: float) -> "RulePosition":
        return RulePosition(self, coef, intercept)


class RulePosition:
    """Sums are taken when first asked for, since the loss alone is far cheaper than its curvature."""

    def __init__(
        self,
        rows: RuleRows,
        coef: Floats,
        intercept: float,
        sums: LossSums | None = None,
        score: PackedScore | None = None,
    ) -> None:
        self.rows, self.candidates, self.coef, self.intercept = rows, rows.candidates, coef, intercept
        self._sums, self._score = sums, score
        self._moments: tuple[Floats, Floats] | None = None

    @property
    def score(self) -> PackedScore:
        """Without the rules at zero, so that the parts know the same scores again on other columns."""
        if self._score is None:
            (used,) = self.coef.nonzero()
            rules = self.candidates.rules if len(used) == len(self.coef) else self.candidates.rules.take(used)
            self._score = PackedScore(rules, self.coef[used], self.intercept)
        return self._score

    @property
    def sums(self) -> LossSums:
        if self._sums is None:
            self._sums = self.rows.parts.total(loss_sums, self.rows.task, self.score)
        return self._sums

    @property
    def loss(self) -> float:
        return self.sums.loss

    @property
    def penalised_loss(self) -> float:
        return self.loss + float(self.candidates.ridges.dot(self.coef**2)) / 2

    @property
    def moments(self) -> tuple[Floats, Floats]:
        """Each rule's gradient and curvature, and the curvature between rules."""
        if self._moments is None:
            rows, rules = self.rows, self.candidates.rules
            self._sums, by_rule, products = rows.parts.total(gradient_moments, rows.task, self.score, rules)
            self._moments = by_rule, products
        return self._moments

    def restated(self, candidates: Candidates, coef: Floats) -> "RulePosition":
        """The same point, as coefficients of other columns."""
        same = RulePosition(self.rows.over(candidates), coef, self.intercept, self._sums, self._score)
        if candidates.rules is self.candidates.rules:
            same._moments = self._moments
        return same

    def widened(self, pool: Candidates) -> "RulePosition":
        """The same point, on a pool that begins with its own rules. Their moments come with the pool's."""
        size, coef = len(self.coef), np.zeros(len(pool))
        coef[:size] = self.coef
        on_pool = RulePosition(self.rows.over(pool), coef, self.intercept, score=self.score)
        by_rule, products = on_pool.moments
        self._moments = by_rule[:size], products[:size, :size].copy()
        return on_pool

    def part(self, kept: Array) -> "RulePosition":
        """Another point, which has only some of these rules."""
        return self.rows.over(self.candidates[kept]).place(self.coef[kept], self.intercept)

    def without_zeros(self) -> "RulePosition":
        (used,) = self.coef.nonzero()
        return self if len(used) == len(self.coef) else self.restated(self.candidates.take(used), self.coef[used])

    def gradient(self) -> tuple[Floats, float]:
        return self.moments[0][:, 0], self.sums.gradient

    def curvature(self, columns: Array, effort: float = np.inf, *, try_products: bool = False) -> Curvature:
        by_rule, products = self.moments
        products = products if len(columns) == len(self.coef) else products[columns][:, columns]
        return Curvature.from_products(self.sums.curvature, by_rule[columns, 1], products)

    def centred(self) -> tuple[Curvature, Floats]:
        """The loss's quadratic model in the coefficients, if the intercept follows them: its curvature and gradient."""
        by_rule, products = self.moments
        curvature = Curvature.from_products(self.sums.curvature, by_rule[:, 1], products)
        return curvature, by_rule[:, 0] - curvature.means * self.sums.gradient

    def line(self, direction: Floats, shift: float) -> "_RuleLine":
        return _RuleLine(self, direction, shift)


class _RuleLine:
    """Each trial step is a whole position, so the one that is taken costs nothing more."""

    def __init__(self, start: RulePosition, direction: Floats, shift: float) -> None:
        self._start, self._direction, self._shift = start, direction, shift
        self._last = 0.0, start

    def at(self, step: float) -> tuple[float, float, float]:
        start, direction, shift = self._start, self._direction, self._shift
        there = start.rows.place(start.coef + step * direction, start.intercept + step * shift)
        self._last, (by_rule, products) = (step, there), there.moments
        gradient, crossed = direction @ by_rule
        curvature = direction @ products @ direction + shift * (2 * crossed + shift * there.sums.curvature)
        return there.loss, float(gradient + shift * there.sums.gradient), float(curvature)

    def kink(self, limit: float, slope: float, curvature: float) -> float:
        raise TypeError("A loss with a kink needs its rows' scores.")

    def position(self, step: float, coef: Floats, intercept: float) -> RulePosition:
        last_step, there = self._last
        if last_step != step or np.count_nonzero(coef) != len(there.score.coef):
            return self._start.rows.place(coef, intercept)
        there.coef = coef  # the same but for rounding at a bound
        return there


@dataclass(frozen=True, eq=False)
class RuleMatrix:
    """Rules on rows in memory, for a search that needs each row's score."""

    part: Binned
    rules: PackedRules

    @cached_property
    def sizes(self) -> Floats:
        return np.ones(len(self.rules))

    def rows(self, task: Task) -> MatrixRows:
        return MatrixRows(self, *self.part.response(task), self.part.offset, task.loss)

    def times(self, vector: Floats) -> Floats:
        (used,) = vector.nonzero()
        return self.part.scores(PackedScore(self.rules[used], vector[used], 0.0), None)

    def transpose_times(self, vector: Floats) -> Floats:
        return self.part.sums(self.rules, np.column_stack([vector, vector]))[:, 0]

    def gram_cost(self, width: int, effort: float) -> float:
        return 0.0

    def variances(self, weight: Floats) -> Floats:
        if self.rules.is_ramp.any():
            return self.gram(weight, np.arange(len(self.rules)), np.inf).diagonal
        sums = self.transpose_times(weight)
        return np.asarray(sums * (1 - sums / weight.sum()))

    def gram(self, weight: Floats, columns: Array, effort: float) -> Curvature:
        sums, products = self.part.moments(self.rules[columns], np.column_stack([weight, weight]))
        return Curvature.from_products(float(weight.sum()), sums[:, 0], products)
