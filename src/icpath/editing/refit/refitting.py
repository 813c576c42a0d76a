"""Refitting a model's values, with any edits, under the same constraints."""

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from icpath.editing.edits.base import Context, Edit, figure_text, noted, shows_multipliers, with_budget, with_limits
from icpath.editing.edits.collar import Collar
from icpath.editing.edits.features import AddFeature
from icpath.editing.edits.files import KINDS, RefitCall, as_json, read_steps, with_plain_values
from icpath.editing.edits.gaps import within_gaps
from icpath.editing.edits.kept import with_former, with_kept_lines
from icpath.editing.edits.line_limits import with_gaps_for
from icpath.editing.edits.reselection import Reselect
from icpath.editing.edits.thin_lines import without_thin_lines
from icpath.editing.kept_level import keeps_recalibration, with_level_kept
from icpath.editing.labelled import LabelledRows
from icpath.editing.leaks import strengths_of
from icpath.editing.points.rounding import on_scale
from icpath.editing.rebalancing import with_collar, without_collar
from icpath.editing.record import TOO_THIN, amended, differences, moved_values, other_differences, recorded
from icpath.editing.refit.edit_checks import check_budget, check_outcome, check_pins_agree
from icpath.editing.refit.freezing import Freeze, broken_limits, started
from icpath.editing.values.constraints import Held
from icpath.editing.values.holding import budgets, with_budgets_raised
from icpath.editing.values.neutral_lines import settled_on, settlement_on, with_fallbacks_removed
from icpath.editing.values.optimum import best_values
from icpath.errors import InputError, check_count, counted, listed
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.places import Place
from icpath.model.neutral import NOTHING_FROZEN, without_neutral
from icpath.model.records import Change, CollarLimits
from icpath.model.table.presenting import laid_out, with_default_bases, with_wordings_of
from icpath.rule_model import RuleModel, unwrap
from icpath.selection.leaks import warn_of
from icpath.solver.constraints import Constraint
from icpath.threads import serial_blas


def refit(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    changes: Iterable[Edit] | str | os.PathLike[str] = (),
    freeze: bool = False,
    sample_weight: Any = None,
    reason: str = "",
    max_rules: int | None = None,
    constraints: Sequence[Constraint] | None = None,
) -> RuleModel:
    """Make any edits, then refit the values on these rows. The model itself is unchanged.

    Cuts, knots, directions, limits, earlier edits and any points scale are kept, and on the training rows so is a
    recalibrated level. Base-rate signs are taken from these rows, and a term that they hold at zero is dropped, unless
    an edit laid it out. The new model's ``changes`` record each edit, its reason, and the mean loss on these rows
    without it and with it.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        As for `fit`. The default for `y` is the column named like the model's target.
    changes : list of edits, or a path
        Such as `Pin`, `RemoveCut` or `AddFeature`; or a file of them, as ``export_model(model, "edits")`` writes.
    freeze : bool, default=False
        Fit only the lines that the edits change, and keep every other at its value. If the frozen level is off on
        these rows, neither the new lines nor the recorded costs take that up.
    reason : str, optional
        Recorded for the refit itself, and for the changes that state none.
    max_rules : int, optional
        A new budget, which the changes must keep. Without it, a budget is raised as far as they need.
    constraints : list of Constraint, optional
        Your own constraints from the first fit, which a model cannot hold.

    Raises
    ------
    ConstraintError
        If a change would break a constraint, or an earlier edit.
    """
    current = unwrap(model)
    if isinstance(y, Edit) or (isinstance(y, list | tuple) and y and isinstance(y[0], Edit)):
        raise InputError("Pass overrides by keyword, as changes=[...]. The third argument is the target, y.")
    if not isinstance(freeze, bool | np.bool_):
        raise InputError(f"freeze must be True or False, not {freeze!r}.")
    if isinstance(constraints, list | tuple) and any(isinstance(each, Edit) for each in constraints):
        raise InputError("Pass edits, and limits on lines, as changes=[...]. The model then keeps them.")
    call = RefitCall((), bool(freeze), str(reason), max_rules)
    if isinstance(changes, str | os.PathLike):
        steps = read_steps(Path(changes), call)
    else:
        steps = [replace(call, changes=(changes,) if isinstance(changes, Edit) else tuple(changes))]
    # A column that an edit drops need not be there, so each model on the way looks for its own.
    rows = LabelledRows.for_fitting(replace(current, terms=(), features=(), collar=None), X, y, sample_weight)
    current = rows.adopted(current)
    for step in steps:
        current = after_step(current, rows, step, constraints)
    return RuleModel(current)


def after_step(
    model: AdditiveModel,
    rows: LabelledRows,
    step: RefitCall,
    constraints: Sequence[Constraint] | None = None,
    *,
    is_trial: bool = False,
) -> AdditiveModel:
    """One call's edits and its refit. Each edit's cost comes from a refit with just the edits up to it.

    A trial, whose record nobody reads, gets no costs, and only each edit's own words.
    """
    step = _checked_step(model, step)
    rows = rows.loaded_by(model.cap if step.freeze else rows.own_cap)  # a frozen level holds the old loading
    before = with_fallbacks_removed(without_collar(model), rows, _features_in_play(model, step))
    work = _Refitter(before, rows, step, constraints, is_trial)
    edited = with_budget(replace(without_neutral(before), collar=model.collar), step.max_rules, step.reason)
    first = len(edited.changes)  # the place of the first edit's record, after that of any new budget
    # The first edit's cost is measured from a refit without it, or under a freeze from the model as it is.
    fitted, loss = None, None
    if not is_trial:
        fitted, loss = work.tried(edited, ()) if step.changes and not step.freeze else work.as_it_was(model.collar)
    losses = [loss]
    if not step.changes:
        edited = noted(edited, f"Refitted all values on {counted(rows.batch.table.rows, 'row')}.", step.reason)
    for count, edit in enumerate(step.changes, 1):
        rows_so_far = rows.under(fitted or replace(edited, collar=None))
        context = Context(rows_so_far, step.freeze, step.max_rules, step.changes[: count - 1], is_trial)
        edit = replace(edit, reason=edit.reason or step.reason)  # type: ignore[type-var]
        edited = edit._apply(edited, context) if is_trial else _with_edit(edited, edit, context)
        if not is_trial and count < len(step.changes):
            fitted, loss = work.tried(edited, step.changes[:count])
            losses.append(loss)
    gained = [name for name in model.names if _gains_neutral_lines(model.feature(name), before.feature(name))]
    if gained and not step.freeze:
        edited = amended(
            edited, -1, [f"Values of {listed(gained)} that training met seldom or never now have neutral lines."]
        )
    refitted, raised = with_budgets_raised(within_gaps(edited, work.collared_final, rows))
    if (collar := refitted.collar) and collar.shift != (model.collar.shift if model.collar else 0):
        shift = figure_text(refitted, collar.shift)
        refitted = noted(refitted, f"The base moved to make up for the collar, and now includes {shift} for that.")
    losses.append(None if is_trial else work.loss_of(refitted))

    changes = list(refitted.changes)
    for place, (without, with_it) in enumerate(itertools.pairwise(losses), first):
        if without is not None and with_it is not None:
            changes[place] = replace(changes[place], loss_before=without, loss_after=with_it)
    changes[first:first] = [Change(text, step.reason) for text in raised]
    # The call is stored with the first of all its records, to be replayed.
    changes[len(model.changes)] = replace(changes[len(model.changes)], step=as_json(step))
    return replace(refitted, changes=tuple(changes))


def _gains_neutral_lines(old: Feature, new: Feature) -> bool:
    """A feature that an earlier release saved, or that was imported, has none until it is refitted."""
    return len(new.neutral) > len(old.neutral)


def _features_in_play(model: AdditiveModel, step: RefitCall) -> list[str]:
    """Those whose lines the step may change. None, in an edit or a limit, stands for all."""
    named = {edit.feature for edit in step.changes if not isinstance(edit, Collar)}
    named |= {limit.feature for limit in model.limits.shares}
    return [name for name in model.names if not step.freeze or name in named or None in named]


def _with_edit(model: AdditiveModel, edit: Edit, context: Context) -> AdditiveModel:
    """With the edit made, and its description followed by whatever else it changed."""
    edited, name = edit._apply(model, context), edit.feature
    assert len(edited.changes) == len(model.changes) + 1, "An edit calls `noted` once, to describe itself."
    lines_told, all_told = [], [name] if edit._describes_all or name not in model.by_name else []
    if name in model.by_name and name in edited.by_name and not all_told:
        old, new = model.shape(name), edited.shape(name)
        changed_cuts = set(old.cuts).symmetric_difference(new.cuts)
        lines_told = [name] if changed_cuts and changed_cuts.issubset(edit._named_cuts(old)) else []
    return amended(edited, -1, (f"{text}." for text in differences(model, edited, lines_told, all_told)))


def _scale_text(model: AdditiveModel, *, plain: bool = False) -> str:
    """All that a figure in the model's table depends on, or if `plain`, all but its presentation."""
    points, shown = model.points, model.presentation
    text = "multipliers" if shows_multipliers(model) else "scores"
    if points:
        text = f"{points.kind} points"
    if points and points.pdo:
        text = f"points of which {abs(points.pdo):g} {'double' if points.pdo > 0 else 'halve'} the odds"
    if plain or not (shown.layout or any(each.is_base for each in shown.anchors)):
        return text
    return f"{text}, {f'in the layout {shown.layout}' if shown.layout else 'from chosen bases'}"


def _checked_step(model: AdditiveModel, step: RefitCall) -> RefitCall:
    """The step checked, with plain values in the model's own scale."""
    for edit in step.changes:
        if not isinstance(edit, Edit):
            raise InputError(f"A change must be one of {', '.join(KINDS)}, not {edit!r}.")
        if not isinstance(edit.feature, str | None):
            raise InputError(f"{type(edit).__name__} names its feature by text, not by {edit.feature!r}.")
    if step.freeze and not step.changes:
        raise InputError("With every line frozen and no edit, there is nothing to refit.")
    changes, scale = tuple(map(with_plain_values, step.changes)), _scale_text(model)
    if model.points and model.points.pdo and step.scale == "scores" and scale == _scale_text(model, plain=True):
        changes = tuple(edit._in_points(model.points.unit) for edit in changes)
    elif step.scale not in (None, scale) and any(edit._depends_on_scale for edit in changes):
        raise InputError(
            f"The edits give values in {step.scale}, but this model has {scale}. "
            "If they suit it as they are, take their 'scale' out of the file."
        )
    budget = step.max_rules if step.max_rules is None else check_count("max_rules", step.max_rules)
    return replace(step, changes=changes, max_rules=budget, scale=scale)


@dataclass(frozen=True, eq=False)
class _Refitter:
    """Finds the values of models that were edited from `before`. Any collar is left off until they are found."""

    before: AdditiveModel
    rows: LabelledRows
    step: RefitCall
    constraints: Sequence[Constraint] | None
    is_trial: bool

    def as_it_was(self, collar: CollarLimits | None) -> tuple[AdditiveModel | None, float | None]:
        """The model before the edits and its loss, unless the rows lack a column that an edit drops."""
        try:
            return self.before, self.loss_of(self.collared(self.before, collar))
        except InputError:
            return None, None

    def tried(self, edited: AdditiveModel, edits: Sequence[Edit]) -> tuple[AdditiveModel | None, float | None]:
        """A model on the way and its loss, unless only later edits make it possible."""
        try:
            model = self._fitted(*self._prepared(replace(edited, collar=None), edits), "ignore")
            return model, self.loss_of(self.collared(model, edited.collar))
        except InputError:
            return None, None

    def collared_final(self, edited: AdditiveModel) -> AdditiveModel:
        return self.collared(self.final(replace(edited, collar=None)), edited.collar)

    def collared(self, model: AdditiveModel, collar: CollarLimits | None) -> AdditiveModel:
        if collar is None:
            return model
        model = with_collar(model, collar, self.rows.under(model).rows, self.rows.weight)
        return model if self.step.freeze else laid_out(model, {pin.feature for pin in model.pins})

    def loss_of(self, model: AdditiveModel) -> float:
        """If the level is held, this is taken at the best one, so that a level that is off counts for no edit."""
        data = self.rows.under(model)
        is_held = self.step.freeze or keeps_recalibration(self.rows.under(self.before))
        return data.mean_loss(data.best_shifts() if is_held else None)

    @cached_property
    def _shifts(self) -> list[float]:
        table = self.rows.batch.table
        if all(name in table for name in self.before.names):
            return self.rows.under(self.before).best_shifts()
        return [0.0] * len(self.before.parts)  # a feature is being dropped, so the level will be refitted

    def final(self, edited: AdditiveModel) -> AdditiveModel:
        before, edits, last_edit = self.before, self.step.changes, len(edited.changes) - 1
        edited, freeze = self._prepared(edited, edits)
        check_budget(edited, self.step.max_rules)
        refitted = self._fitted(edited, freeze, "warn")
        if not (freeze and all(freeze.keeps_level(edited, part) for part in edited.parts)):
            refitted = with_level_kept(self.rows.under(before), refitted, self.is_trial)
        if not freeze and any(each.is_default for each in before.presentation.anchors):
            # An edited feature may have another largest line. A pin keeps the base that it was measured from.
            unpinned = {edit.feature for edit in edits if edit.feature} - {pin.feature for pin in refitted.pins}
            refitted = with_default_bases(refitted, unpinned)
        check_outcome(before, edited, refitted, edits)
        warn_of(strengths_of(self.rows, [name for name in refitted.names if name not in before.by_name]))
        for edit in edits:
            if isinstance(edit, AddFeature) and edit.feature in refitted.by_name:
                refitted = with_kept_lines(refitted, edit.feature, may_merge=True)
        if freeze:
            refitted = amended(refitted, last_edit, moved_values(before, refitted, freeze.freed))
        elif before.is_linear and edited.left_out and not any(isinstance(edit, Reselect) for edit in edits):
            refitted = noted(refitted, "The columns that had been left out were not tried again.")
        refitted = recorded(
            edited, with_former(refitted, edited.features), "as the refit found best within the constraints"
        )
        for text in other_differences(before, refitted):
            refitted = noted(refitted, text)
        return with_wordings_of(before, refitted)

    def _prepared(self, edited: AdditiveModel, edits: Sequence[Edit]) -> tuple[AdditiveModel, Freeze | None]:
        """With the terms that the limits, and any freeze, call for."""
        table = edited.table_of(self.rows.batch.table)
        edited = with_gaps_for(edited, table)
        edited = recorded(edited, without_thin_lines(edited, self.rows), TOO_THIN)
        freeze = None
        if self.step.freeze:
            freed: dict[str, list[Place]] = {}
            for edit in (edit for edit in edits if edit.feature in edited.by_name):
                freed.setdefault(edit.feature, []).extend(edit._freed(self.before, edited))
            freeze = Freeze.of(self.before, edited, freed, self._shifts)
        untied = edited
        pressed = sorted(broken_limits(self.before, edited).intersection(edited.names))
        for name, label in itertools.product(pressed, edited.target.labels):  # a limit is on ordinary values alone
            shape = untied.shape(name, label)
            untied = untied.with_shape(shape.untied(shape.tied_slots(shape.own)))
        untied = freeze.prepared(untied, self.rows) if freeze else untied
        return recorded(edited, untied, "so that its line does not move with the others"), freeze

    def _fitted(self, model: AdditiveModel, freeze: Freeze | None, on_unseen: str) -> AdditiveModel:
        check_pins_agree(model)
        held: Sequence[Held | None] = [None] * len(model.parts)
        unshifted = {pin.feature for pin in model.pins}
        if freeze:
            held = frozen = [freeze.held(model, part, self.rows) for part in model.parts]
            model, unshifted = started(model, frozen), unshifted | freeze.frozen_features(model)
        data = LabelledRows(with_budgets_raised(model)[0], self.rows.batch, on_unseen)
        frozen_lines = freeze.neutral_lines(model) if freeze else NOTHING_FROZEN
        with serial_blas:
            found = [
                best_values(data, part, self.constraints, held[part.index], unshifted) for part in data.model.parts
            ]
            tallied = data.tallied(*zip(*found, strict=True))
            if model.points:
                (coef, intercept), lines = found[0], settlement_on(data, tallied, frozen_lines)
                level = intercept + lines.shifts[0]
                refitted = on_scale(data, coef, level, self.constraints, lines.steps, held[0], unshifted, frozen_lines)
            else:
                refitted = data.with_scores_recorded(settled_on(data, tallied, frozen_lines))
        if freeze and data.loss.has_baseline and freeze.keeps_baseline(refitted):
            before = self.before  # so that the same score means the same risk
            refitted = replace(refitted, target=before.target, baselines=before.baselines, thresholds=before.thresholds)
        as_before = {name: budget for name, (budget, _) in budgets(model).items()}  # until it is known what stays
        return laid_out(with_limits(refitted, **as_before), unshifted)
