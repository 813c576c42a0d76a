"""Several constraints as one region: how far a step may go, and where in it a quadratic is least."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.errors import ConstraintError, InputError
from icpath.solver.constraints import Constraint, Inequalities, Interval
from icpath.solver.limits import Budget, MaxL1, MaxL2, NormLimit
from icpath.solver.region.quadratic import least_in_box, least_in_polyhedron
from icpath.solver.region.sparse_start import few_columns

_CONVEX = (Inequalities, NormLimit)


class Quadratic(NamedTuple):
    """``gradient @ x + x @ gram @ x / 2``, where ``x`` is `scale` times the change in some columns."""

    columns: Array
    scale: Floats
    gram: Any
    gradient: Floats

    def gain(self, x: Floats) -> float:
        return -float(x @ (self.gradient + self.gram @ x / 2))

    def change(self, x: Floats, coef: Floats) -> Floats:
        """`x` as a change in all coefficients. One that comes within rounding of zero reaches it."""
        change, own = np.zeros(len(coef)), coef[self.columns]
        vanishes = np.abs(own * self.scale + x) <= 1e-15 * np.abs(x).max()
        change[self.columns] = np.where(vanishes, -own, x / self.scale)
        return change


class Region:
    def __init__(self, n_columns: int, constraints: Iterable[Constraint] = ()) -> None:
        self.constraints = tuple(constraints)
        self.lower, self.upper = np.full(n_columns, -np.inf), np.full(n_columns, np.inf)
        self.max_l1 = self.max_l2 = math.inf
        self.budgets: list[Budget] = []
        self.inequalities: list[Inequalities] = []
        self.custom: list[Any] = []
        self._others: list[Any] = []  # all but the bounds
        for each in self.constraints:
            if isinstance(each, Interval):
                self.lower[each.columns] = np.maximum(self.lower[each.columns], each.lower)
                self.upper[each.columns] = np.minimum(self.upper[each.columns], each.upper)
                continue
            self._others.append(each)
            if isinstance(each, MaxL1):
                self.max_l1 = min(self.max_l1, each.limit)
            elif isinstance(each, MaxL2):
                self.max_l2 = min(self.max_l2, each.limit)
            elif isinstance(each, Budget):
                self.budgets.append(each)
            elif isinstance(each, Inequalities):
                self.inequalities.append(each)
            else:
                self.custom.append(each)
        self._projecting = [each for each in self.custom if hasattr(each, "project")]
        self._tangents: list[tuple[Floats, float]] = []  # to the projecting constraints, as they are met

    @property
    def is_box(self) -> bool:
        """Whether `least` has only bounds to mind."""
        return not (self.inequalities or self._projecting) and self.max_l1 == self.max_l2 == math.inf

    def is_held(self, coef: Floats, gradient: Floats) -> Array:
        """Whether a bound keeps each coefficient from moving downhill."""
        return np.where(gradient > 0, coef <= self.lower, coef >= self.upper)

    def confined_to(self, columns: Array) -> "Region":
        """With all other coefficients held at zero, in place of the budgets."""
        others = np.setdiff1d(np.arange(len(self.lower)), columns)
        held = Interval(others, np.zeros(len(others)), np.zeros(len(others)), "the budget")
        return Region(len(self.lower), [held, *(each for each in self.constraints if not isinstance(each, Budget))])

    def max_step(self, coef: Floats, direction: Floats) -> float:
        step = _kernels.box_step(coef, direction, self.lower, self.upper)
        for constraint in self._others:
            if step <= 0 or not direction.any():
                break
            answer = _ask(constraint, coef, direction)
            # A pathway along a boundary may seem blocked by rounding, though its far end is allowed.
            if answer < 1 and isinstance(constraint, _CONVEX) and not constraint.violation(self.land(coef, direction)):
                answer = 1.0
            step = min(step, answer)
        return step

    def allows(self, coef: Floats, start: Floats | None = None) -> bool:
        """Whether a point is allowed. A constraint that can only limit steps is asked from `start`."""
        if (coef < self.lower).any() or (coef > self.upper).any():
            return False
        for each in self._others:
            if hasattr(each, "violation"):
                broken = each.violation(coef) > 0
            elif hasattr(each, "project"):
                broken = np.linalg.norm(_projection(each, coef) - coef) > 1e-12 * np.linalg.norm(coef)
            else:
                broken = start is not None and (coef != start).any() and _ask(each, start, coef - start) < 1 - 1e-12
            if broken:
                return False
        return True

    def land(self, coef: Floats, change: Floats) -> Floats:
        """Add a change, so that a coefficient that should reach zero or a bound does so exactly."""
        moved: Floats = coef + change
        moved[np.abs(moved) <= 1e-12 * np.abs(change)] = 0
        return np.asarray(np.minimum(np.maximum(moved, self.lower), self.upper))

    def box_for(self, quadratic: Quadratic, coef: Floats) -> tuple[Floats, Floats]:
        """The bounds on its ``x``."""
        own, scale = coef[quadratic.columns], quadratic.scale
        return (self.lower[quadratic.columns] - own) * scale, (self.upper[quadratic.columns] - own) * scale

    def least(self, quadratic: Quadratic, coef: Floats) -> Floats | None:
        """The allowed ``x`` at which the quadratic is least, or None. Budgets play no part."""
        if self.is_box:
            return least_in_box(quadratic.gram, quadratic.gradient, *self.box_for(quadratic, coef))
        for _ in range(60):
            x = self._least_within_l2(quadratic, coef)
            if x is None or not self._learn_tangents(coef + quadratic.change(x, coef)):
                break
        return x

    def _learn_tangents(self, point: Floats) -> bool:
        """Cut off a point that breaks a user's constraint, along the tangent at its projection."""
        learned = False
        for each in self._projecting:
            nearest = _projection(each, point)
            distance = float(np.linalg.norm(point - nearest))
            if distance > 1e-13 * np.linalg.norm(point):
                self._tangents += _tangents(
                    each, nearest, (point - nearest) / distance, float(np.linalg.norm(point)) + distance
                )
                learned = True
        del self._tangents[: -(4 * len(point) + 50)]
        return learned

    def _least_within_l2(self, quadratic: Quadratic, coef: Floats) -> Floats | None:
        """An L2 limit acts as a ridge, of the strength that brings the result to its edge."""
        x = self._least_within_l1(quadratic, coef)
        if x is None or self.max_l2 == math.inf:
            return x
        from scipy.optimize import brentq

        own, scale = coef[quadratic.columns], quadratic.scale
        radius = math.sqrt(max(0.0, self.max_l2**2 - float(coef @ coef - own @ own)))
        if np.linalg.norm(own + x / scale) <= radius:
            return x
        inside: dict[float, Floats] = {}  # by the logarithm of the ridge

        def excess(log_ridge: float) -> float:
            extra = math.exp(log_ridge) / scale**2
            again = np.sqrt(1 + extra)  # which brings the diagonal back to 1
            gram = (quadratic.gram + np.diag(extra)) / again / again[:, None]
            gradient = (quadratic.gradient + extra * scale * own) / again
            found = self._least_within_l1(Quadratic(quadratic.columns, scale * again, gram, gradient), coef)
            if found is None:
                return -1.0
            beyond = float(np.linalg.norm(own + found / again / scale)) - radius
            if beyond <= 1e-13 * radius:
                inside[log_ridge] = found / again
            return beyond

        low, high = 2 * np.log(scale.min()) - 35, 2 * np.log(scale.max()) + 35
        if excess(high) < 0 < excess(low):
            excess(brentq(excess, low, high, xtol=1e-9) + 1e-8)
        return inside[min(inside)] if inside else None

    def _least_within_l1(self, quadratic: Quadratic, coef: Floats) -> Floats | None:
        """An L1 limit is one inequality within an orthant. Zeros change side until none wants to."""
        columns, scale, gram, gradient = quadratic
        own = coef[columns]
        lower, upper = self.box_for(quadratic, coef)
        normals, limits = self._inequalities_at(quadratic, coef)
        found = least_in_polyhedron(gram, gradient, lower, upper, normals, limits)
        if (limits < 0).any() and self._is_defeated(quadratic, coef, found):
            limits = np.maximum(limits, 0)
            found = least_in_polyhedron(gram, gradient, lower, upper, normals, limits)
        if found is None:
            return None
        x, room = found[0], self.max_l1 - (np.abs(coef).sum() - np.abs(own).sum())
        if np.abs(own + x / scale).sum() <= room:
            return x

        zero, best, best_gain = -own * scale, None, -math.inf
        may_rise, may_fall = self.upper[columns] > 0, self.lower[columns] < 0
        rising = np.where(own != 0, own, x - zero) > 0 if self.allows(coef) else x > zero
        for _ in range(20 + len(own)):
            rising = ~may_fall | (rising & may_rise)
            side = np.where(rising, 1.0, -1.0)
            box = np.where(rising, np.maximum(lower, zero), lower), np.where(rising, upper, np.minimum(upper, zero))
            with_norm = np.vstack([normals, side / scale])
            found = least_in_polyhedron(gram, gradient, *box, with_norm, np.r_[limits, room - side @ own])
            if found is None:
                break
            gain = quadratic.gain(found[0])
            if gain - best_gain <= 1e-12 * abs(gain):
                break
            best, multipliers = found
            best_gain = gain
            # A zero crosses over if what pushes it outweighs the norm's multiplier on both sides.
            pushed = side * (gradient + gram @ best + multipliers @ with_norm) * scale
            is_zero = np.abs(best - zero) <= 1e-12 * np.abs(best).max()
            turning = is_zero & may_rise & may_fall & (pushed > 2 * multipliers[-1])
            if not turning.any():
                break
            rising ^= turning
        return best

    def _is_defeated(self, quadratic: Quadratic, coef: Floats, found: tuple[Floats, Floats] | None) -> bool:
        """Whether a plan from an allowed point failed, as where equalities repeat each other but for the last digit.

        That point meets them all as nearly as rounding lets it, so it is then enough to overstep none further.
        """
        if self._projecting or not self.allows(coef):
            return False
        if found is None or quadratic.gain(found[0]) < 0:
            return True
        end = self.land(coef, quadratic.change(found[0], coef))
        return any(each.violation(end) for each in self.inequalities)

    def _inequalities_at(self, quadratic: Quadratic, coef: Floats) -> tuple[Floats, Floats]:
        """As ``normals @ x <= limits``, without those that its columns do not touch."""
        normals, limits = [np.zeros((0, len(quadratic.columns)))], [np.zeros(0)]
        for each in self.inequalities:
            normals.append(each.matrix[:, quadratic.columns].toarray())
            limits.append(each.room(coef)[0])
        for normal, height in self._tangents:
            normals.append(normal[quadratic.columns])
            limits.append(height - normal @ coef)
        stacked = np.vstack(normals) / quadratic.scale
        involved = stacked.any(axis=1)
        return stacked[involved], np.hstack(limits)[involved]

    def nearest(self, coef: Floats) -> Floats | None:
        """An allowed point near `coef`, or None if there is none."""
        # Without a start to stay near, aim at zero: the nearest point to that is also the
        # sparsest, and the least in each norm.
        for aim in (coef, np.zeros(len(coef))):
            point = np.clip(aim, self.lower, self.upper)
            if self.allows(point):
                return point
            (columns,) = (self.lower < self.upper).nonzero()
            if self.is_box or not len(columns):
                continue
            quadratic = Quadratic(columns, np.ones(len(columns)), np.eye(len(columns)), (point - aim)[columns])
            x = self.least(quadratic, point)
            if x is not None:
                point = self.land(point, quadratic.change(x, point))
                if self.allows(point):
                    return point
        return None

    def _start(self, coef: Floats) -> Floats | None:
        if (self.lower > self.upper).any():
            return None
        point = self.nearest(coef)
        if point is None and self.budgets and self.inequalities:
            # The nearest point spreads over many columns, where another may need few.
            columns = few_columns(self.lower, self.upper, self.inequalities, self.budgets)
            point = None if columns is None else self.confined_to(columns).nearest(coef)
        return point if point is not None and self.allows(point) else None

    def feasible_start(self, coef: Floats) -> Floats:
        """An allowed point near `coef`. Raises an error that names a smallest conflicting set."""
        if (point := self._start(coef)) is not None:
            return point
        guilty = list(self.constraints)
        for constraint in self.constraints:
            rest = [each for each in guilty if each is not constraint]
            if Region(len(coef), rest)._start(coef) is None:
                guilty = rest
        if any(each in self.custom and each not in self._projecting for each in guilty):
            raise ConstraintError(
                f"No start was found that meets {' and '.join(map(constraint_name, guilty))}. Give one with "
                "ICP(start=coefficients), or give your constraint a project method."
            )
        bounded = Region(len(coef), guilty)
        clashing = np.flatnonzero(bounded.lower > bounded.upper)
        names = [
            each.on(clashing) if isinstance(each, Interval) and len(clashing) else constraint_name(each)
            for each in guilty
        ]
        raise ConstraintError(f"These constraints cannot hold together: {' and '.join(dict.fromkeys(names))}.")

    def binding(self, coef: Floats, downhill: Floats, pushed: Floats) -> tuple[str, ...]:
        """The constraints that are at their limit, given the way that the objective falls and that the others push."""
        names = []
        for each in self.constraints:
            if isinstance(each, Interval):
                own, way = coef[each.columns], np.where(pushed != 0, pushed, downhill)[each.columns]
                near = 1e-12 * np.abs(own)
                held = ((own <= each.lower + near) & (way < 0)) | ((own >= each.upper - near) & (way > 0))
                if held.any():
                    names.append(each.on(each.columns[held]))
            elif isinstance(each, Inequalities):
                room, rounding = each.room(coef)
                if ((room <= 1e3 * rounding) & (each.matrix @ downhill > 0)).any():
                    names.append(each.name)
            elif downhill.any() and _ask(each, coef, downhill) * np.abs(downhill).max() <= 1e-6 * np.abs(coef).max():
                names.append(constraint_name(each))
        return tuple(dict.fromkeys(names))


def constraint_name(constraint: object) -> str:
    return type(constraint).__name__ if type(constraint).__repr__ is object.__repr__ else repr(constraint)


def _ask(constraint: Constraint, coef: Floats, direction: Floats) -> float:
    answer = constraint.max_step(coef.copy(), direction.copy())
    if not isinstance(answer, int | float | np.number) or math.isnan(answer):
        raise InputError(f"{constraint_name(constraint)}.max_step must return a number, not {answer!r}.")
    return max(0.0, float(answer))


def _projection(constraint: Any, coef: Floats) -> Floats:
    nearest = np.asarray(constraint.project(coef.copy()), dtype=float)
    if nearest.shape != coef.shape or not np.isfinite(nearest).all():
        raise InputError(f"{constraint_name(constraint)}.project must return {len(coef)} finite numbers.")
    return nearest


def _tangents(constraint: Any, edge: Floats, outward: Floats, size: float) -> list[tuple[Floats, float]]:
    """Inequalities at a point of a constraint's boundary: one, or two if the set is flat there, as an equality is."""
    far = edge + size * outward  # from further out, rounding turns the normal less
    edge = _projection(constraint, far)
    normal = (far - edge) / (np.linalg.norm(far - edge) or 1)
    probe = edge - 1e-6 * size * normal
    beyond = probe - _projection(constraint, probe)
    if np.linalg.norm(beyond) <= 1e-9 * size:
        # A hair inside, so that the constraint's own rounding never refuses the step.
        return [(normal, float(normal @ edge - 1e-8 * np.abs(normal) @ np.abs(edge)))]
    far = edge + size * beyond / np.linalg.norm(beyond)
    other = _projection(constraint, far)
    return [(normal, float(normal @ edge)), ((far - other) / size, float((far - other) @ other / size))]
