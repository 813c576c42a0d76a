"""The search for small whole points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import gradient_moments
from icpath.editing.labelled import LabelledRows
from icpath.editing.level_and_slope import level_and_slope
from icpath.editing.point_grid import short_unit
from icpath.editing.values.constraints import lines_matrix, model_constraints
from icpath.errors import ConstraintError
from icpath.model.packing import PackedScore
from icpath.solver.constraints import Constraint
from icpath.solver.matrices.rows import Curvature
from icpath.solver.region.joined import Region

_SCALES_TRIED = 24
_LEAST_UNIT = 1e-6


class BedsideSearch:
    """Rounds at many scales, improves each under a quadratic model, and polishes the best on the true loss."""

    def __init__(self, data: LabelledRows, most: int, constraints: Sequence[Constraint] | None) -> None:
        self._data, self._most, self._part = data, most, data.model.parts[0]
        part, plain = self._part, replace(data, model=replace(data.model, points=None))
        self._region = Region(len(part.rules), model_constraints(plain, part, constraints, refitting=False))
        self._lines, self._ridges = lines_matrix(data.model, part)[0], data.ridges(part)
        sums, by_rule, products = gradient_moments(
            data.binned, data.tasks[0], PackedScore(part.packed, part.coef, part.intercept), part.packed
        )
        self._gram = Curvature.from_products(sums.curvature, by_rule[:, 1], products).gram + np.diag(self._ridges)
        single = np.vstack([np.eye(len(part.rules)), -np.eye(len(part.rules))])
        first, second = np.triu_indices(len(single) if len(single) <= 100 else 0)
        self._singles, self._moves = single, np.vstack([single, single[first] + single[second]])

    def _allowed(self, options: Floats) -> Array:
        fits = (
            (np.abs(options @ self._lines.T) <= self._most).all(axis=1)
            & ((options * self._part.coef > 0) | (options == 0)).all(axis=1)
            & options.any(axis=1)
        )
        for wall in self._region.inequalities:  # one with room at zero is kept by the choice of the unit
            fits &= (wall.matrix[wall.limits <= 0] @ options.T <= 0).all(axis=0)
        return np.asarray(options[fits])

    def _climbed(self, points: Floats) -> Floats:
        """Move one or two points at a time, for as long as the best multiple comes nearer the model."""
        pull, best = self._gram @ self._part.coef, -np.inf
        while len(options := self._allowed(np.vstack([points, points + self._moves]))):
            fits = options @ pull / np.sqrt(np.maximum((options @ self._gram * options).sum(axis=1), 1e-300))
            if fits.max() <= best + 1e-9 * abs(fits.max()):
                break
            points, best = options[np.argmax(fits >= fits.max() - 1e-9 * abs(fits.max()))], fits.max()
        return points

    def _calibrated(self, points: Floats) -> tuple[float, float, float]:
        """The least objective with these points, and the unit and intercept that reach it."""
        data, ridge = self._data, float(self._ridges @ points**2)
        target, weight = data.binned.response(data.tasks[0])
        totals, greatest = self._part.packed.scores(data.binned.bins, points), self._region.max_step(0 * points, points)
        if not greatest > _LEAST_UNIT:
            return np.inf, 0.0, 0.0
        guess = 1.0
        if data.loss.has_baseline:  # from the quadratic model
            guess = max(
                float(points @ self._gram @ self._part.coef / max(points @ self._gram @ points, 1e-300)), _LEAST_UNIT
            )
        else:  # the rows of each total and outcome count as one
            cells = np.bincount((2 * (totals - totals.min()) + target).astype(np.intp), weight)
            (filled,) = cells.nonzero()
            totals, target, weight = filled // 2 + totals.min(), (filled % 2).astype(float), cells[filled].astype(float)
        slopes = _LEAST_UNIT, greatest / guess
        found = level_and_slope(data.loss, target, weight, guess * totals, ridge=ridge * guess**2, slopes=slopes)
        if guess * found.slope < _LEAST_UNIT:
            return np.inf, 0.0, 0.0
        return found.objective, short_unit(guess * found.slope), found.level

    def best(self) -> tuple[Floats, float, float]:
        coef = self._part.coef
        known: dict[bytes, tuple[float, float, float]] = {}

        def objective(points: Floats) -> float:
            if points.tobytes() not in known:
                known[points.tobytes()] = self._calibrated(points)
            return round(known[points.tobytes()][0], 12)

        starts = []
        for stretch in np.geomspace(0.6, 3, _SCALES_TRIED):
            points = np.rint(coef * stretch * self._most / np.abs(self._lines @ coef).max())
            while (over := np.abs(self._lines @ points) > self._most).any():
                largest = np.abs(points * self._lines[over.argmax()]).argmax()
                points[largest] -= np.sign(points[largest])
            starts.append(self._climbed(points) + 0.0)
        options = self._allowed(np.array(starts))
        if not len(options) or objective(points := min(options, key=objective)) == np.inf:
            raise ConstraintError("No small whole points were found that keep the model's constraints.")
        while objective(
            better := min([points, *self._allowed(points + self._singles) + 0.0], key=objective)
        ) < objective(points):
            points = better
        return points, *known[points.tobytes()][1:]
