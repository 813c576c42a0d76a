"""Models in whole points: a credit scorecard, and a bedside score."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.editing.edits.base import noted, with_budget, with_limits
from icpath.editing.edits.gaps import gap_inequalities, within_gaps
from icpath.editing.edits.kept import with_former
from icpath.editing.edits.line_walls import step_text
from icpath.editing.edits.pins import pinned_place, pinned_text
from icpath.editing.kept_level import with_level_kept
from icpath.editing.labelled import LabelledRows
from icpath.editing.point_grid import on_grid, with_pins_in_points, with_whole_base
from icpath.editing.points.bands import in_bands
from icpath.editing.points.bedside import BedsideSearch
from icpath.editing.points.risk_groups import with_risk_groups
from icpath.editing.points.risk_intervals import risk_uncertainty
from icpath.editing.points.scales import checked_ends, in_range, stated_scale
from icpath.editing.rebalancing import with_collar, without_collar
from icpath.editing.values.constraints import Held, model_constraints
from icpath.editing.values.neutral_lines import settled_on, settlement_on, with_fallbacks_removed
from icpath.errors import ConstraintError, InputError, check_count
from icpath.model.additive import AdditiveModel
from icpath.model.neutral import NOTHING_FROZEN, Frozen, Steps, steps_of, with_neutral, without_neutral
from icpath.model.records import CollarLimits, Points
from icpath.model.table.figures import collar_text
from icpath.model.table.presenting import laid_out, with_horizons
from icpath.model.terms import changed
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.constraints import Constraint
from icpath.solver.region.joined import Region, constraint_name
from icpath.threads import serial_blas

_USUAL_SCALE = {"base_score": 600, "base_odds": 50, "pdo": 20}


def scorecard(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    base_score: float | None = None,
    base_odds: float | None = None,
    pdo: float | None = None,
    points_range: tuple[int, int] | None = None,
    max_rules: int | None = None,
    sample_weight: Any = None,
    constraints: Sequence[Constraint] | None = None,
) -> RuleModel:
    """The model in whole points, where by default more points mean less risk of `pos_label`.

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
        The points that double those odds. If it is negative, more points mean more risk.
    points_range : (int, int), optional
        In place of those three, the totals of the riskiest possible case and of the safest, such as (300, 850).
        If it falls, more points mean more risk. Later edits and refits keep the scale, and so can move these ends.
    max_rules : int, optional
        A new budget. A larger one lets the bands follow the ramps more closely.
    constraints : list of Constraint, optional
        Your own constraints from the fit, which a model cannot hold.
    """
    stated = {"base_score": base_score, "base_odds": base_odds, "pdo": pdo}
    stated = {name: value for name, value in stated.items() if value is not None}
    if stated and points_range is not None:
        raise InputError(f"points_range chooses the whole scale, so it cannot be given with {' and '.join(stated)}.")
    scale = stated_scale(**(_USUAL_SCALE | stated))
    assert scale is not None
    ends = None if points_range is None else checked_ends(points_range)
    if unwrap(model).target.loss.has_baseline:
        raise InputError("A scorecard's scale is of the odds of one event. For this model, make a bedside score.")
    collar = unwrap(model).parts[0].collar
    if collar and ends:
        raise ConstraintError("A collar would move the ends of points_range. Make the card first, then collar it.")
    data = _labelled(without_collar(unwrap(model)), X, y, sample_weight, max_rules)
    is_higher_safer = ends[0] < ends[1] if ends else scale.pdo > 0
    if is_higher_safer:
        data.model.require_bad_event()
    point = np.abs(data.model.parts[0].coef).sum() / np.ptp(ends) if ends else abs(scale.points.unit)

    def card_of(model: AdditiveModel) -> AdditiveModel:
        banded = in_bands(replace(data, model=model), point, constraints)
        # Nothing is refitted, so each neutral line stays as far from the mean of these rows as it is.
        steps = steps_of(banded.tallied([banded.model.parts[0].coef], banded.model.intercepts, snap=False))
        rounded = partial(_card, replace(banded, model=without_neutral(banded.model)), steps, constraints)
        card = in_range(banded.model, rounded, *ends) if ends else rounded(scale.points)
        return _with_collar_in_points(card, collar, banded) if collar else card

    with serial_blas:
        return RuleModel(laid_out(within_gaps(data.model, card_of, data)))


def _with_collar_in_points(card: AdditiveModel, scores: tuple[float, float], data: LabelledRows) -> AdditiveModel:
    """Its ends are the outermost whole totals that lie within these scores."""
    assert card.points is not None
    totals = np.sort(card.points.base + (np.array(scores) - card.intercepts[0]) / card.points.unit).round(6)
    ends = np.ceil(totals[0]), np.floor(totals[1])
    if ends[0] >= ends[1]:
        raise ConstraintError("The collar is too narrow for whole points on this scale. Widen it, or raise pdo.")
    low, high = (float(end) if np.isfinite(end) else None for end in ends)
    card = with_collar(card, CollarLimits(low, high), data.under(card).rows, data.weight)
    return noted(card, f"On this scale, the collar holds {collar_text(card)}.")


def _card(data: LabelledRows, steps: Steps, constraints: Sequence[Constraint] | None, scale: Points) -> AdditiveModel:
    (part,) = data.model.parts
    scaled = replace(with_pins_in_points(data.model, scale.unit, scale.unit), points=scale)
    if data.model.points is None or data.model.points.unit != scale.unit:
        scaled = _with_limits_noted(scaled)
    data = replace(data, model=scaled)
    return on_scale(data, part.coef, part.intercept, constraints, steps, frozen=Frozen(scaled.names))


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

    The points and the risk that goes with each total are found by search on the rows given. In an
    unedited fit of up to ten rules, the search may also change where numbers are cut, and ``changes``
    records that. Each line has from 0 to `max_points`, or as many below 0 if you chose bases or a
    pair rule lowers the risk. The other arguments are as for `scorecard`. It takes survival models
    and ordered classes too.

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
    if data.model.collar:
        raise ConstraintError("A bedside score is the sum of its lines, so it cannot keep the collar. Lift it first.")
    if data.model.pins:
        raise ConstraintError(
            "A bedside score chooses its own scale, which would break the model's pins. Make the score first, "
            "then pin its points."
        )
    if (shown := data.model.presentation).layout == "spread":
        raise InputError("A bedside score has no base to spread. Present the model as 'non-negative' instead.")
    bases = tuple(each for each in shown.anchors if each.is_base)
    data = replace(data, model=replace(data.model, presentation=replace(shown, anchors=bases)))
    lines = data.model.parts[0].lines if data.model.has_ramps else []
    largest = max((max(abs(line.score), abs(line.score + line.rise)) for line in lines), default=1.0)
    point = (largest or 1.0) / (2 * max_points)  # lines reach that far either way

    def score_of(model: AdditiveModel) -> AdditiveModel:
        banded = in_bands(replace(data, model=model), point, constraints)
        plain = without_neutral(with_fallbacks_removed(banded.model, banded, banded.model.names))
        return _in_small_points(replace(banded, model=_with_default_layout(plain)), int(max_points), constraints)

    with serial_blas:
        score = with_level_kept(data, within_gaps(data.model, score_of, data))
    return RuleModel(with_risk_groups(data.under(with_horizons(laid_out(score), horizons)), risk_groups))


def _with_default_layout(model: AdditiveModel) -> AdditiveModel:
    """No negative points, unless the user chose bases, or a pair rule, which no layout can shift, lowers the risk."""
    if model.presentation.anchors or any(len(rule.features) > 1 and rule.coef < 0 for rule in model.rules):
        return model
    return replace(model, presentation=replace(model.presentation, layout="non-negative"))


def _in_small_points(given: LabelledRows, most: int, constraints: Sequence[Constraint] | None) -> AdditiveModel:
    (part,) = given.model.parts
    whole, unit, intercept = given.model, 1.0, part.intercept
    if part.coef.any():
        whole, unit, intercept = BedsideSearch(given, most, constraints).best()
    data = given if whole.features == given.model.features else given.under(whole)
    scale = Points("bedside", unit, 0, 0.0, 0.0, max_points=most)
    score = _in_points(data, scale, whole.parts[0].coef, intercept)
    steps = settlement_on(data, score).steps
    score = with_neutral(score, steps)
    if steps and not data.loss.has_baseline:  # the level is that of the lines as they were rounded
        score = replace(score, intercepts=(on_grid(intercept + data.under(score).best_shifts()[0], unit),))
    return _finished(data, score, settled_on(given, given.tallied([part.coef], [part.intercept])), given)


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
    gaps = [gap_inequalities(data, each) for each in data.model.limits.gaps if part.terms]
    others = data.under(with_limits(data.model, gaps=())) if gaps else data
    limits = model_constraints(others, signed, constraints, refitting=False, held=held, unshifted=unshifted)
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
    if gaps:
        unit, excesses = scale.unit, np.vstack([each.matrix.toarray() for each in gaps])
        points = _nudged(points, coef / unit, excesses * unit, lambda own: region.allows(own * unit, 0 * coef))
    shares = data.matrices[0].transpose_times(data.weight) / data.overall.weight
    centred = intercept + float(shares @ (coef - points * scale.unit))  # the mean score stays as it was
    centred = 0.0 if data.loss.has_baseline else centred
    if held and held.level:
        centred = held.level[1] - float(held.level[0] @ points) * scale.unit
        scale = replace(scale, base=scale.base + round((centred - part.intercept) / scale.unit))
    else:
        scale, centred = with_whole_base(scale, centred)
    unrounded = replace(data.tallied([coef], [intercept], snap=False), points=None)
    rounded = _in_points(data, scale, points, centred)
    return _finished(data, with_neutral(rounded, steps, frozen), with_neutral(unrounded, steps, frozen), data)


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


def _nudged(points: Floats, exact: Floats, excesses: Floats, is_allowed: Callable[[Floats], bool]) -> Floats:
    """Towards ``excesses @ points <= 0``, by the single points that do most for the least distance from `exact`.

    The best such rounding is a knapsack problem, over which an exact solver can take hours.
    """
    moves = np.vstack([np.eye(len(points)), -np.eye(len(points))])
    while (excess := (excesses @ points).max()) > 0:
        trials = points + moves
        gains = excess - (trials @ excesses.T).max(axis=1).clip(0)
        distances = np.abs(trials - exact).sum(axis=1) - np.abs(points - exact).sum()
        ranked = np.argsort(-gains / distances.clip(1e-9), kind="stable")
        better = next((trials[at] for at in ranked if gains[at] > 1e-12 and is_allowed(trials[at])), None)
        if better is None:
            break
        points = better
    return points


def _in_points(data: LabelledRows, scale: Points, points: Floats, intercept: float) -> AdditiveModel:
    """The model's fitted terms with these points, tallied."""
    tallied = data.tallied([points * scale.unit + 0.0], [on_grid(intercept, scale.unit)], snap=False)
    return replace(tallied, points=scale)


def _finished(data: LabelledRows, model: AdditiveModel, unrounded: AdditiveModel, given: LabelledRows) -> AdditiveModel:
    """A points model with all that it records of the rows, and of what rounding cost. `given` has the old cuts."""
    assert model.points is not None
    task, (target, weight) = data.tasks[0], data.binned.response(data.tasks[0])
    before, after = unrounded.parts[0].values(given.rows_in(unrounded)), model.parts[0].values(data.rows_in(model))
    loss_before, loss_after = (
        task.loss.derivatives(target, weight, scores)[1].loss / data.all_marginals[0].total_weight
        for scores in (before, after)
    )
    uncertainty = risk_uncertainty(data, after, unrounded) if model.points.kind == "bedside" else ()
    scale = replace(model.points, loss_before=loss_before, loss_after=loss_after, uncertainty=uncertainty)
    return data.with_scores_recorded(with_former(replace(model, points=scale), data.model.features))
