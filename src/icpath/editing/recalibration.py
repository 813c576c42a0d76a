"""A new level, or level and slope, for a model whose lines are to stay as they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows, weights_or_default
from icpath.editing.level_and_slope import best_level, level_and_slope
from icpath.editing.moving import moved, slope_factors
from icpath.editing.points.risk_intervals import slope_variance
from icpath.editing.rebalancing import with_collar, without_collar
from icpath.editing.record import new_loading
from icpath.editing.values.holding import broken_constraint
from icpath.errors import ConstraintError, InputError, check_number, counted, listed
from icpath.losses.links import class_probabilities
from icpath.model.additive import AdditiveModel
from icpath.model.features import SlottedRows
from icpath.model.records import Change, Recalibration, summed_offsets
from icpath.model.scores import Score
from icpath.model.table.figures import percent_text
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.constraints import Constraint
from icpath.solver.targets import check_some_weight, checked_weights
from icpath.tables.text import cell_text

_STEEPEST = 50.0  # a slope beyond this means that the scores separate the classes
_MOST_ROUNDS = 500


def recalibrate(
    model: RuleModel,
    X: Any = None,
    y: Any = None,
    *,
    slope: bool = False,
    event_rate: float | None = None,
    sample_weight: Any = None,
    reason: str = "",
    constraints: Sequence[Constraint] | None = None,
) -> RuleModel:
    """The model with a new level, and perhaps a new slope. Signs and ranks stay, and ``changes`` records it.

    Every line of a points model keeps its points. A scorecard's base moves by whole points, so that its base score
    still stands for its base odds, and a new slope changes the points that double them. A bedside score gets a new
    risk for each total. Any collar keeps its ends, and the level is rebalanced within it.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight : optional
        New rows, as for `fit`. The default for `y` is the column named like the model's target.
    slope : bool, default=False
        Also multiply every term by the one factor that fits these rows best. Not for three or more classes.
    event_rate : float, optional
        In place of outcomes: the share of `pos_label` to expect, or for regression the mean, per unit of any
        exposure. It becomes the mean prediction for `X`. Without `X`, the odds, or the mean, move as far as this
        rate lies from that in training, as suits a model of a sample with too many events.
    reason : str, optional
    constraints : list of Constraint, optional
        Your own constraints from the fit, which a model cannot hold. Only a new slope needs them.

    Raises
    ------
    ConstraintError
        If the change would break a constraint.
    """
    given = unwrap(model)
    before = without_collar(given)
    if not isinstance(slope, bool | np.bool_):
        raise InputError(f"slope must be True or False, not {slope!r}.")
    if not before.target.loss.predicts_outcomes:
        raise InputError(f"The {before.target.loss.name} loss gives no probabilities to calibrate; log_loss does.")
    if slope and len(before.parts) > 1:
        raise InputError("Each class's probability rests on all the scores, so new slopes would change the ranks.")
    if not before.limits.has_intercept:
        raise ConstraintError("A new level would break fit_intercept=False. Refit the model instead.")
    sets_slope = bool(slope or (before.recalibration and before.recalibration.sets_slope))
    if event_rate is not None:
        if y is not None or slope:
            raise InputError("event_rate takes the place of y, and can set only the level.")
        if X is None and (given.collar or sample_weight is not None):
            raise InputError(f"{'A level within a collar' if given.collar else 'sample_weight'} needs the rows X.")
        weighted = None if X is None else _weighted_rows(before, X, sample_weight)
        shift, source = _shift_to_rate(before, weighted, event_rate)
        after = replace(moved(before, [shift], [1.0]), recalibration=Recalibration(sets_slope=sets_slope))
        if weighted:
            after = with_collar(after, given.collar, *weighted)
        return RuleModel(_noted(given, after, source, reason))

    if X is None or (y is None and before.target.name not in before.table_of(X)):
        raise InputError(f"There are no outcomes, {before.target.name!r}, to recalibrate on. Give some, or event_rate.")
    data = LabelledRows.of(before, X, y, sample_weight)
    data = data.loaded_by(data.own_cap)
    after = _fitted(data, slope)
    if slope and (broken := broken_constraint(data.under(after), data.limits(constraints).custom)):
        raise ConstraintError(f"A new slope would break {broken}. Set the level alone, or refit.")
    if before.options.class_weight is not None:  # its rates were those of the weighted classes
        after = after.with_settings(class_weight=None)
        data = replace(data, model=after)
        after = data.with_values([part.coef for part in after.parts], after.intercepts, snap=False)
    after = replace(after, recalibration=Recalibration(data.batch.table.rows, data.binned.checksum, sets_slope))
    after = with_collar(after, given.collar, data.rows_in(after), data.weight)
    return RuleModel(_noted(given, after, f"on {counted(data.batch.table.rows, 'row')}", reason))


def _weighted_rows(model: AdditiveModel, X: Any, sample_weight: Any) -> tuple[SlottedRows, Floats]:
    rows = model.rows_of(X)
    if not rows.table.rows:
        raise InputError("X has no rows.")
    sample_weight = weights_or_default(model, rows.table, sample_weight)
    given = rows.table[sample_weight] if isinstance(sample_weight, str) else sample_weight
    weight = checked_weights(getattr(given, "values", given), rows.table.rows)
    return rows, np.ones(rows.table.rows) if weight is None else weight


def _shift_to_rate(model: AdditiveModel, weighted: tuple[SlottedRows, Floats] | None, rate: float) -> tuple[float, str]:
    """What must be added to the score, and words for where it came from."""
    model.require("scale")
    loss, link = model.target.loss, model.target.link
    if len(model.parts) > 1 or loss.quantile is not None or loss.has_baseline:
        raise InputError("event_rate needs a model of two classes or of a mean. Recalibrate this one on outcomes.")
    rate = check_number("event_rate", rate, above=0 if model.classes or link.multiplies else -math.inf)
    if model.classes and rate >= 1:
        raise InputError(f"event_rate must be a share between 0 and 1, not {rate:g}.")
    if rate < 0.5:  # which is more likely the rate of the bad class
        model.require_bad_event()
    source = f"to {f'an event rate of {percent_text(rate)}' if model.classes else f'a mean of {rate:g}'}"
    if weighted is None:
        model.require("rows")
        if model.recalibration:
            raise InputError("This model no longer predicts its training rate. Give the rows X, or the earlier model.")
        return link.of(rate) - link.of(model.training.tally.rate() or 0.0), f"{source} in the sampled population"

    rows, weight = weighted
    scores, offset = model.scores(rows), summed_offsets(model.offsets, rows.table)
    if link.multiplies and offset is not None:
        weight, scores = weight * np.exp(offset), model.parts[0].values(rows)
    check_some_weight(weight.sum())
    ends = link.of(rate) - scores.max() - 1, link.of(rate) - scores.min() + 1
    shift = brentq(lambda each: np.average(link.inverse(scores + each), weights=weight) - rate, *ends, xtol=1e-14)
    return float(shift), f"{source} on {counted(rows.table.rows, 'row')}"


def _best_line(data: LabelledRows, part: Score, has_slope: bool) -> tuple[float, float]:
    """The shift and the slope that make ``shift + slope * score`` fit best."""
    loss = (
        data.loss.of_means if data.loss.link.multiplies and not data.loss.has_baseline else data.loss
    )  # so totals agree
    (target, weight), scores = data.binned.response(data.tasks[part.index]), part.values(data.rows)
    offset = 0 * scores if data.batch.offset is None else data.batch.offset
    if not has_slope:
        return best_level(loss, target, weight, offset + scores), 1.0
    if not np.ptp(scores):
        raise InputError("These rows all have the same score, so they give no slope.")
    level, slope, _ = level_and_slope(loss, target, weight, scores, offset, slopes=(0.0, _STEEPEST))
    if not 1e-6 < slope < _STEEPEST:
        fault = "would reverse the ranks" if slope < 1 else "means that the scores part the outcomes perfectly"
        raise InputError(f"The best slope on these rows {fault}. Check the rows, or refit.")
    return level, slope


def _fitted(data: LabelledRows, has_slope: bool) -> AdditiveModel:
    """With the level, or else the baseline hazards or the thresholds, that these rows give."""
    model = data.model
    if data.grid:
        data.grid.check_events()
        if lacking := [each.stratum for each in model.baselines if each.stratum not in data.grid.strata]:
            raise InputError(f"Recalibration needs rows of each stratum, and there are none of {listed(lacking)}.")
    elif len(np.unique(data.binned.target)) < len(model.classes):
        cure = "" if model.thresholds else " Or give event_rate."
        raise InputError(f"Recalibration needs rows of each class: {listed(model.classes)}.{cure}")
    shifts, slopes = np.transpose([_best_line(data, part, has_slope) for part in model.parts])
    if len(shifts) > 1:
        totals = np.bincount(data.binned.target, data.weight).astype(float)
        shifts = _matched_shares(model.scores(data.rows), shifts, totals, data.weight)
    after = moved(model, shifts.tolist(), slopes.tolist())
    if not data.loss.has_baseline:
        return after
    scores = after.parts[0].values(data.rows)
    if after.points and after.points.uncertainty:
        after = replace(after, points=replace(after.points, uncertainty=slope_variance(data, scores)))
    return data.with_baseline(after, scores)


def _matched_shares(scores: Floats, shifts: Floats, totals: Floats, weight: Floats) -> Floats:
    """Shifts under which each class's probabilities add up to its total, even once they are scaled to sum to one."""
    for _ in range(_MOST_ROUNDS):
        steps = np.log(totals / (weight @ class_probabilities(scores + shifts)))
        shifts = shifts + steps
        if np.abs(steps).max() < 1e-10:
            break
    return shifts


def _noted(before: AdditiveModel, after: AdditiveModel, source: str, reason: str) -> AdditiveModel:
    old, new = before.points, after.points
    if old and new and old.pdo:
        what = f"the base went from {old.base} to {new.base} points"
        if old.pdo != new.pdo:
            way = "double" if old.pdo > 0 else "halve"
            what += f", and the points that {way} the odds from {abs(old.pdo):g} to {abs(new.pdo or 0):g}"
    else:
        starts = (", ".join(map(cell_text, each.intercepts)) for each in (before, after))
        what = f"the {'intercepts' if len(before.parts) > 1 else 'intercept'} went from {' to '.join(starts)}"
        if before.target.loss.has_baseline:
            what = (
                "the baseline hazard was estimated afresh" if before.baselines else "the thresholds were fitted afresh"
            )
        if before.terms != after.terms and len(before.terms) == len(after.terms):
            factors = ", ".join(f"{each:.4g}" for each in slope_factors(before, after))
            what += f", and {'the score of a point' if old else 'every term'} was multiplied by {factors}"
    description = " ".join([f"Recalibrated {source}: {what}.", *new_loading(before, after)])
    return replace(after, changes=(*before.changes, Change(description, reason)))
