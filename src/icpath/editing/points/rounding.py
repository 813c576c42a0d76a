"""Models in whole points: a credit scorecard, and a bedside score."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import slope_moments
from icpath.editing.edits.base import noted, with_budget
from icpath.editing.edits.kept import with_former
from icpath.editing.edits.line_walls import step_text
from icpath.editing.edits.pins import pinned_place, pinned_text
from icpath.editing.labelled import LabelledRows, with_level_refitted
from icpath.editing.points.bands import in_bands
from icpath.editing.points.risk_groups import with_risk_groups
from icpath.editing.points.risk_intervals import risk_uncertainty
from icpath.editing.values.constraints import Held, lines_matrix, model_constraints
from icpath.editing.values.neutral_lines import ready_to_settle, settled_on, settlement_on
from icpath.errors import ConstraintError, InputError, check_count, check_number
from icpath.model.additive import AdditiveModel
from icpath.model.neutral import NOTHING_FROZEN, Frozen, Steps, steps_of, with_neutral, without_neutral
from icpath.model.packing import PackedScore
from icpath.model.records import Points
from icpath.model.table.presenting import laid_out, with_horizons
from icpath.model.terms import changed
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.constraints import Constraint
from icpath.solver.declared import Bounds as CoefficientBounds
from icpath.solver.descent import search_line
from icpath.solver.linear import solve
from icpath.solver.matrices.rows import Curvature
from icpath.solver.region.joined import Region, constraint_name
from icpath.threads import serial_blas

_SCALES_TRIED = 24


def scorecard(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    base_score: float = 600,
    base_odds: float = 50,
    pdo: float = 20,
    max_rules: int | None = None,
    sample_weight: Any = None,
    constraints: Sequence[Constraint] | None = None,
) -> RuleModel:
    """The model in whole points, where more points mean less risk of `pos_label`.

    Any ramps are first turned into bands, within the model's constraints, and ``changes`` records the cost.
    A rule that rounds to zero is dropped.

    Parameters
    ----------
    model : RuleModel
        Of two classes, under log loss.
    X, y, sample_weight
        The training rows, on which the cost of rounding is measured. The default for `y` is the
        column named like the model's target.
    base_score, base_odds : float, default=600, 50
        `base_score` points stand for odds of `base_odds` to 1 against `pos_label`.
    pdo : float, default=20
        The points that double those odds.
    max_rules : int, optional
        A new budget. A larger one lets the bands follow the ramps more closely.
    constraints : list of Constraint, optional
        Your own constraints from the fit, which a model cannot hold.
    """
    base_score, base_odds, pdo = (
        check_number("base_score", base_score),
        check_number("base_odds", base_odds, above=0),
        check_number("pdo", pdo, above=0),
    )
    if not 0.01 <= pdo <= 1e4 or abs(base_score) > 1e9:
        raise InputError("pdo must be from 0.01 to 10,000, and base_score within a billion.")
    if unwrap(model).target.loss.has_baseline:
        raise InputError("A scorecard's scale is of the odds of one event. For this model, make a bedside score.")
    data, unit = _labelled(unwrap(model), X, y, sample_weight, max_rules), short_unit(-math.log(2) / pdo)
    with serial_blas:
        data = in_bands(data, -unit, constraints)
    # Nothing is refitted, so each neutral line stays as far from the mean of these rows as it is.
    steps = steps_of(data.tallied([data.model.parts[0].coef], data.model.intercepts, snap=False))
    data = replace(data, model=without_neutral(data.model))
    (part,) = data.model.parts
    pins = tuple(replace(pin, score=round(pin.score / unit) * unit) for pin in data.model.pins)
    anchors = tuple(replace(each, score=round(each.score / unit) * unit) for each in part.anchors.values())
    scaled = replace(
        data.model,
        points=Points("scorecard", unit, 0, 0.0, 0.0, base_score, base_odds, pdo),
        pins=pins,
        presentation=replace(data.model.presentation, anchors=anchors),
    )
    if data.model.points is None or data.model.points.unit != unit:
        scaled = _with_limits_noted(scaled)
    with serial_blas:
        data, frozen = replace(data, model=scaled), Frozen(scaled.names)
        return RuleModel(laid_out(on_scale(data, part.coef, part.intercept, constraints, steps, frozen=frozen)))


def bedside_score(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    max_points: int = 5,
    max_rules: int | None = None,
    risk_groups: int | Iterable[int] | None = None,
    horizons: Iterable[float] | float | None = None,
    sample_weight: Any = None,
    constraints: Sequence[Constraint] | None = None,
) -> RuleModel:
    """The model in small whole points, where more points mean more risk of `pos_label`.

    The points and the risk that goes with each total are found by search on the rows given. No
    rule, and no line of the table, has more than `max_points` either way. The other arguments are
    as for `scorecard`. It takes survival models and ordered classes too.

    Parameters
    ----------
    risk_groups : int or list of int, optional
        How many groups of about equal size to make, or the least total of each but the lowest. A survival score has
        three by default.
    horizons : list of float, optional
        For a survival score, the times by which its table gives the risk.
    """
    if check_count("max_points", max_points, 1) > 1000:
        raise InputError("max_points may be at most 1,000. For finer points, use a scorecard.")
    data = _labelled(unwrap(model), X, y, sample_weight, max_rules)
    if data.model.pins:
        raise ConstraintError(
            "A bedside score chooses its own scale, which would break the model's pins. Make the score first, "
            "then pin its points."
        )
    if (shown := data.model.presentation).layout == "spread":
        raise InputError("A bedside score has no base to spread. Present the model as 'non-negative' instead.")
    bases = tuple(each for each in shown.anchors if each.is_base)
    data = replace(data, model=replace(with_level_refitted(data.model), presentation=replace(shown, anchors=bases)))
    lines = data.model.parts[0].lines
    largest = max((max(abs(line.score), abs(line.score + line.rise)) for line in lines), default=1.0)
    with serial_blas:
        data = in_bands(data, (largest or 1.0) / (2 * max_points), constraints)  # lines reach that far either way
    data = replace(data, model=without_neutral(ready_to_settle(data.model, data, data.model.names)))
    (part,) = data.model.parts
    points, unit, intercept = np.zeros(len(part.rules)), 1.0, part.intercept
    if part.coef.any():
        with serial_blas:
            points, unit, intercept = _BedsideSearch(data, int(max_points), constraints).best()
    scale = Points("bedside", unit, 0, 0.0, 0.0, max_points=int(max_points))
    with serial_blas:
        score = _in_points(data, scale, points, intercept)
        steps = settlement_on(data, score).steps
        score = with_neutral(score, steps)
        if steps and not data.loss.has_baseline:  # the level is that of the lines as they were rounded
            level = _on_grid(intercept + data.under(score).best_shifts()[0], unit)
            score = replace(score, intercepts=(level,))
        exact = settled_on(data, data.tallied([part.coef], [part.intercept]))
    score = with_horizons(laid_out(_finished(data, score, exact)), horizons)
    return RuleModel(with_risk_groups(data.under(score), risk_groups))


def _with_limits_noted(model: AdditiveModel) -> AdditiveModel:
    """The record gives pins and largest steps on the scale that they were set on."""
    pins = (f"{pinned_place(model.parts[0], pin)} at {pinned_text(model, pin)}" for pin in model.pins)
    held = [*pins, *(step_text(model, each) for each in model.limits.steps)]
    return noted(model, f"On this scale, the pins and limits are: {'; '.join(held)}.") if held else model


def _labelled(model: AdditiveModel, X: Any, y: Any, sample_weight: Any, max_rules: int | None) -> LabelledRows:
    if not all(term.is_bounded for term in model.terms):
        raise InputError(
            "Whole points need a model of rules or ramps, but this one has terms that change with each unit."
        )
    is_binary = len(model.classes) == 2 and model.target.link.gives_probabilities
    if not (is_binary or model.target.loss.has_baseline) or model.offsets:
        raise InputError(
            "Points stand for odds or hazards, so they need a model of two classes under log loss, of ordered classes "
            "or of survival, with no offset."
        )
    model = with_budget(model, max_rules)
    if max_rules is not None and not model.has_ramps and len(model.rules) > max_rules:
        raise ConstraintError(
            f"The model has {len(model.rules)} rules, which would break max_rules={max_rules}. Fit a smaller model."
        )
    return LabelledRows.for_fitting(model, X, y, sample_weight)


def short_unit(value: float) -> float:
    """Cut to 36 bits, so that whole multiples of it add up exactly."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(math.trunc(fraction * 2**36), exponent - 36)


def on_scale(
    data: LabelledRows,
    coef: Floats,
    intercept: float,
    constraints: Sequence[Constraint] | None,
    steps: Steps,
    held: Held | None = None,
    unshifted: Collection[str] = (),
    frozen: Frozen = NOTHING_FROZEN,
) -> AdditiveModel:
    """Round coefficients to the scale of `data.model`, within all its constraints, and then its neutral lines."""
    scale, part = data.model.points, data.model.parts[0]
    assert scale is not None
    signed = replace(
        part, terms=tuple(changed(term, coef=value) for term, value in zip(part.terms, coef.tolist(), strict=True))
    )
    limits = model_constraints(data, signed, constraints, refitting=False, held=held, unshifted=unshifted)
    region = Region(len(coef), limits)
    points = next(
        (
            each
            for each in _roundings(coef / scale.unit, scale.unit, region)
            if region.allows(each * scale.unit, 0 * coef)
        ),
        None,
    )
    if points is None:
        raise ConstraintError(
            "No whole points were found that keep "
            f"{' and '.join(dict.fromkeys(map(constraint_name, region.constraints[len(coef) :])))}."
        )
    shares = data.matrices[0].transpose_times(data.weight) / data.overall.weight
    centred = intercept + float(shares @ (coef - points * scale.unit))  # the mean score stays as it was
    centred = 0.0 if data.loss.has_baseline else centred
    if held and held.level:
        centred = held.level[1] - float(held.level[0] @ points) * scale.unit
        scale = replace(scale, base=scale.base + round((centred - part.intercept) / scale.unit))
    elif scale.base_score is not None and scale.base_odds is not None:
        scale = replace(scale, base=round(scale.base_score + (centred + math.log(scale.base_odds)) / scale.unit))
        centred = scale.unit * (scale.base - scale.base_score) - math.log(scale.base_odds)  # type: ignore[operator, arg-type]
    unrounded = replace(data.tallied([coef], [intercept], snap=False), points=None)
    rounded = _in_points(data, scale, points, centred)
    return _finished(data, with_neutral(rounded, steps, frozen), with_neutral(unrounded, steps, frozen))


def _roundings(exact: Floats, unit: float, region: Region) -> Iterator[Floats]:
    """Whole numbers near `exact`: the nearest, then those that also keep pins and orders."""
    yield np.rint(exact)
    from scipy.optimize import Bounds, LinearConstraint, milp

    count, identity = len(exact), np.eye(len(exact))
    nearness = LinearConstraint(
        np.block([[identity, -identity], [-identity, -identity]]), -np.inf, np.r_[exact, -exact]
    )
    walls = [
        LinearConstraint(
            np.hstack([wall.matrix.toarray() * np.sign(unit), np.zeros((len(wall.limits), count))]),
            -np.inf,
            wall.limits / abs(unit) + 1e-7,
        )
        for wall in region.inequalities
    ]
    lower, upper = np.sort([region.lower / unit, region.upper / unit], axis=0)
    for reach in (np.inf, np.abs(exact) + 1e-9):  # no larger than before, if a norm is what binds
        box = Bounds(
            np.r_[np.ceil(np.maximum(lower, -reach)), np.zeros(count)],
            np.r_[np.floor(np.minimum(upper, reach)), np.full(count, np.inf)],
        )
        whole = np.r_[np.ones(count), np.zeros(count)]
        if (found := milp(1 - whole, constraints=[nearness, *walls], integrality=whole, bounds=box).x) is not None:
            yield np.rint(found[:count])


def _on_grid(intercept: float, unit: float) -> float:
    """That on which sums of points are exact."""
    grid = 2.0 ** (math.frexp(unit)[1] - 36)
    return round(intercept / grid) * grid


def _in_points(data: LabelledRows, scale: Points, points: Floats, intercept: float) -> AdditiveModel:
    """The model's fitted terms with these points, tallied."""
    tallied = data.tallied([points * scale.unit + 0.0], [_on_grid(intercept, scale.unit)], snap=False)
    return replace(tallied, points=scale)


def _finished(data: LabelledRows, model: AdditiveModel, unrounded: AdditiveModel) -> AdditiveModel:
    """A points model with all that it records of the rows, and of what rounding cost."""
    assert model.points is not None
    task, (target, weight) = data.tasks[0], data.binned.response(data.tasks[0])
    before, after = (each.parts[0].values(data.rows_in(each)) for each in (unrounded, model))
    loss_before, loss_after = (
        task.loss.derivatives(target, weight, scores)[1].loss / data.all_marginals[0].total_weight
        for scores in (before, after)
    )
    uncertainty = risk_uncertainty(data, after, unrounded) if model.points.kind == "bedside" else ()
    scale = replace(model.points, loss_before=loss_before, loss_after=loss_after, uncertainty=uncertainty)
    return data.with_scores_recorded(with_former(replace(model, points=scale), data.model.features))


class _BedsideSearch:
    """Rounds at many scales, improves each under a quadratic model, and polishes the best on the true loss."""

    def __init__(self, data: LabelledRows, most: int, constraints: Sequence[Constraint] | None) -> None:
        self._data, self._most, self._part = data, most, data.model.parts[0]
        part, plain = self._part, replace(data, model=replace(data.model, points=None))
        self._region = Region(len(part.rules), model_constraints(plain, part, constraints, refitting=False))
        self._lines, self._ridges = lines_matrix(data.model, part)[0], data.ridges(part)
        sums, by_rule, products = slope_moments(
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
        target, weight = self._data.binned.response(self._data.tasks[0])
        totals = self._part.packed.scores(self._data.binned.bins, points)
        greatest = self._region.max_step(0 * points, points)
        if not greatest > 1e-6:
            return np.inf, 0.0, 0.0
        if self._data.loss.has_baseline:
            return self._scaled(points, totals, greatest)
        cells = np.bincount((2 * (totals - totals.min()) + target).astype(np.intp), weight)
        (filled,) = cells.nonzero()
        found = solve(
            (filled[:, None] // 2 + totals.min()),
            filled % 2,
            loss="log_loss",
            sample_weight=cells[filled],
            ridge=float(self._ridges @ points**2),
            constraints=[CoefficientBounds(1e-6, greatest)],
        )
        return found.objective, short_unit(found.coef[0]), found.intercept

    def _scaled(self, points: Floats, totals: Floats, greatest: float) -> tuple[float, float, float]:
        """The same where a baseline takes the intercept's place: a search along the totals."""
        data, ridge = self._data, float(self._ridges @ points**2)
        guess = max(float(points @ self._gram @ self._part.coef / max(points @ self._gram @ points, 1e-300)), 1e-6)
        (target, weight), change, values = data.binned.response(data.tasks[0]), guess * totals, {}

        def objective(step: float) -> tuple[float, float, float]:
            loss, slope, curvature = data.loss.along(target, weight, 0 * change, change, step)
            values[step] = loss + ridge * (guess * step) ** 2 / 2
            return 0.0, slope + ridge * guess**2 * step, curvature + ridge * guess**2

        step = search_line(objective, greatest / guess, 0.0, 1e-6)
        if not guess * step > 1e-6:
            return np.inf, 0.0, 0.0
        return values[step] / float(data.weight.sum()), short_unit(guess * step), 0.0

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
