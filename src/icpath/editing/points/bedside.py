"""The search for small whole points, and for the cuts that suit them.

The objective is the fit's own, the loss plus the ridge, at the best level and the best unit: the score of one point.
A beam finds the best few scores under a quadratic model of it, and the true objective picks among them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icpath.arrays import Floats
from icpath.binning.binned import gradient_moments
from icpath.binning.evidence.by_bin import AKAIKE
from icpath.editing.labelled import LabelledRows
from icpath.editing.level_and_slope import LevelAndSlope, level_and_slope, levels_and_slopes
from icpath.editing.point_grid import short_unit
from icpath.editing.points.beam import LEAST_UNIT, Beam, PointLimits
from icpath.editing.points.pool import Pool
from icpath.editing.values.constraints import model_constraints
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.packing import PackedScore
from icpath.solver.constraints import Constraint
from icpath.solver.matrices.rows import Curvature
from icpath.solver.region.joined import Region


class _Trial(NamedTuple):
    objective: float  # in log-likelihood, and rounded
    points: Floats
    unit: float
    intercept: float


def _objective(trial: _Trial) -> float:
    return trial.objective


class BedsideSearch:
    def __init__(self, data: LabelledRows, most: int, constraints: Sequence[Constraint] | None) -> None:
        model, (part,), count = data.model, data.model.parts, len(data.model.rules)
        plain = data if model.points is None else replace(data, model=replace(model, points=None))
        found = model_constraints(plain, part, constraints, refitting=False)
        region = Region(count, found) if len(found) > count else None  # the first are the signs
        self._data, self._pool = data, Pool.of(data, may_move=region is None)
        owners, asked = self._pool.owners, model.options_for(data.batch.table.names).include
        uses = [[name in rule.features and rule.coef != 0 for rule in part.rules] for name in sorted(asked)]
        included = np.reshape([each for each in uses if any(each)], (-1, count))[:, owners].astype(float)
        self._limits = PointLimits(self._pool, most, bool(model.presentation.layout), included, region)
        self._known: dict[bytes, _Trial] = {}
        self._ridges = data.ridges(part)[owners]
        # A new cut must gain as much as one more parameter would have to.
        cost = AKAIKE if model.options.rule_cost is None else model.options.rule_cost
        self._costs = np.where(np.arange(len(owners)) < count, 0.0, cost)
        # The loss that is worth one unit of log-likelihood: what an observation weighs.
        observations = data.batch.table.rows if data.binned.copies is None else data.binned.copies.sum()
        self._dispersion = data.overall.weight / observations

    def best(self) -> tuple[AdditiveModel, float, float]:
        """The model with points for its coefficients, their unit, and the intercept."""
        (part,) = self._data.model.parts
        sizes = np.r_[np.abs(part.coef), np.zeros(len(self._pool.offers))]
        starts, best = self._limits.roundings(sizes), _Trial(np.inf, sizes, 1.0, part.intercept)
        best = min([best, *self._trials(starts, best)], key=_objective)
        while True:
            beam = self._beam_about(best)
            beam.search(starts)
            trials, before = self._trials(beam.scores, best), best
            best = min([best, *trials], key=_objective)
            # Where the quadratic model misjudged these scores, it is taken again about the best of them.
            if best is before or np.ptp(beam.gains + list(map(_objective, trials))) < AKAIKE:
                break
            starts = np.vstack([starts, beam.scores])
        if best.objective == np.inf:
            raise ConstraintError("No small whole points were found that keep the model's constraints.")
        return self._pool.model_with(self._data.model, best.points), short_unit(best.unit), best.intercept

    def _score(self, sizes: Floats, intercept: float) -> PackedScore:
        (used,) = sizes.nonzero()
        return PackedScore(self._pool.rules.take(used), (sizes * self._pool.signs)[used], intercept)

    def _beam_about(self, trial: _Trial) -> Beam:
        pool, task, sizes = self._pool, self._data.tasks[0], trial.points * trial.unit
        sums, by_rule, products = gradient_moments(pool.binned, task, self._score(sizes, trial.intercept), pool.rules)
        curvature = Curvature.from_products(sums.curvature, by_rule[:, 1], products)
        gram = curvature.gram * np.outer(pool.signs, pool.signs)
        pull = gram @ sizes - pool.signs * (by_rule[:, 0] - curvature.means * sums.gradient)
        gram += np.diag(self._ridges)
        return Beam(self._limits, gram / self._dispersion, pull / self._dispersion, self._costs)

    def _trials(self, scores: Floats, near: _Trial) -> list[_Trial]:
        """Each in its smallest points, under the true objective. That is infinite where the limits leave no unit."""
        scores = scores / np.gcd.reduce(scores.astype(int), axis=1).clip(1)[:, None]
        keys = [points.tobytes() for points in scores]
        places = {key: at for at, key in enumerate(keys) if key not in self._known}
        new = scores[list(places.values())]
        new = new[new.any(axis=1) & self._limits.allow(new) & (self._limits.greatest_units(new) > LEAST_UNIT)]
        scale = float(self._data.fit_weight.sum()) / self._dispersion
        for points, fit in zip(new, self._calibrated(new, near.points * near.unit) if len(new) else [], strict=True):
            if fit.slope > LEAST_UNIT:
                objective = round(fit.objective * scale + float(self._costs @ (points > 0)), 6)
                self._known[points.tobytes()] = _Trial(objective, points, fit.slope, fit.level)
        return [self._known.get(key, near._replace(objective=np.inf)) for key in keys]

    def _calibrated(self, scores: Floats, sizes: Floats) -> list[LevelAndSlope]:
        """The best intercept and unit of each. `sizes` are coefficients whose sum gives a first guess."""
        data, ridges, greatest = self._data, scores**2 @ self._ridges, self._limits.greatest_units(scores)
        target, weight = data.binned.response(data.tasks[0])
        all_totals = (self._pool.binned.scores(self._score(points, 0.0), None) for points in scores)
        if data.loss.has_baseline:
            found, guesses = [], sizes.sum() / scores.sum(axis=1)
            for totals, guess, ridge, most in zip(all_totals, guesses, ridges, greatest, strict=True):
                slopes = 0.0, most / guess
                fit = level_and_slope(data.loss, target, weight, guess * totals, ridge=ridge * guess**2, slopes=slopes)
                found.append(fit._replace(slope=guess * fit.slope))
            return found
        # The rows of each total and outcome count as one.
        reach = int(scores.sum(axis=1).max())
        cells = np.arange(4 * reach + 2)
        shifted = target + 2 * reach
        weights = [np.bincount((2 * totals + shifted).astype(np.intp), weight, len(cells)) for totals in all_totals]
        outcomes, totals = (cells % 2).astype(float), cells // 2.0 - reach
        return levels_and_slopes(data.loss, outcomes, np.array(weights, dtype=float), totals, ridges, greatest)
