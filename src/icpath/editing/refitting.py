"""Refitting a model's values, with its cuts kept or overridden, under the same constraints."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from icpath.editing.cuts import AddCut, MoveCut
from icpath.editing.edits import with_budget
from icpath.editing.features import DropFeature
from icpath.editing.labelled import LabelledRows, with_level_refitted
from icpath.editing.optimum import best_values
from icpath.editing.pins import Pin
from icpath.editing.points import on_scale
from icpath.errors import ConstraintError, InputError, counted
from icpath.model.additive import AdditiveModel
from icpath.model.neutral import without_neutral
from icpath.model.presenting import laid_out
from icpath.model.records import Change
from icpath.model.shapes import keeps_shape
from icpath.model.terms import Neutral, Term
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.constraints import Constraint
from icpath.threads import serial_blas

Override = Pin | MoveCut | AddCut | DropFeature


def refit(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    changes: Iterable[Override] = (),
    sample_weight: Any = None,
    reason: str = "",
    max_rules: int | None = None,
    constraints: Sequence[Constraint] | None = None,
) -> RuleModel:
    """Make any overrides, then refit all other values on these rows. The model itself is unchanged.

    Cuts, knots, directions, limits, earlier pins and any points scale are kept. Base-rate signs are taken
    from these rows, and a term that they hold at zero is dropped and recorded in ``changes``.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        As for `fit`. The default for `y` is the column named like the model's target.
    changes : list of Pin, MoveCut, AddCut or DropFeature
    reason : str, optional
        Recorded for the refit itself, and for the changes that state none.
    max_rules : int, optional
        A new budget, for changes that add terms.
    constraints : list of Constraint, optional
        Your own constraints from the first fit, which a model cannot hold.

    Raises
    ------
    ConstraintError
        If a change would break a constraint.
    """
    before = without_neutral(unwrap(model))
    if isinstance(y, Override) or (isinstance(y, list | tuple) and y and isinstance(y[0], Override)):
        raise InputError("Pass overrides by keyword, as changes=[...]. The third argument is the target, y.")
    changes = [changes] if isinstance(changes, Override) else list(changes)
    edited = with_level_refitted(_edited(before, X, changes, reason, max_rules))
    neutral = tuple(term for term in unwrap(model).terms if isinstance(term, Neutral))
    data = LabelledRows.for_fitting(replace(edited, terms=edited.terms + neutral), X, y, sample_weight)
    with serial_blas:
        coefs, intercepts = zip(*(best_values(data, part, constraints) for part in data.model.parts), strict=True)
        refitted = (
            on_scale(data, coefs[0], intercepts[0], constraints)
            if edited.points
            else data.with_values(coefs, intercepts)
        )
    _check_kept(before, edited, refitted)
    refitted = laid_out(refitted, {pin.feature for pin in refitted.pins})

    noted = [] if changes else [Change(f"Refitted all values on {counted(refitted.training.rows, 'row')}.", reason)]
    if before.is_linear and before.left_out:
        noted.append(Change("The columns that had been left out were not tried again."))
    kept = {(term.text, term.label) for term in refitted.terms}
    noted += [
        Change(f"Dropped the {_noun(edited)} {term.line_text(edited.by_name)}, which the refit held at zero.")
        for term in edited.terms
        if (term.text, term.label) not in kept
    ]
    return RuleModel(replace(refitted, changes=(*refitted.changes, *noted)))


def _noun(model: AdditiveModel) -> str:
    return "term" if model.has_slopes else "rule"


def _edited(
    model: AdditiveModel, X: Any, changes: Sequence[Override], reason: str, max_rules: int | None
) -> AdditiveModel:
    model = with_budget(model, max_rules, reason)
    for change in changes:
        if not isinstance(change, Override):
            raise InputError(f"A change must be a Pin, MoveCut, AddCut or DropFeature, not {change!r}.")
        change = change._on(model, X) if isinstance(change, MoveCut) else change
        model = replace(change, reason=change.reason or reason)._apply(model)
    size, budget = max(len(part.terms) for part in model.parts), model.limits.max_rules
    if budget is not None and size > budget:
        raise ConstraintError(
            f"That would make {size} {_noun(model)}s and break max_rules={budget}. Raise max_rules, or drop a feature."
        )
    return model


def _check_kept(before: AdditiveModel, edited: AdditiveModel, refitted: AdditiveModel) -> None:
    """A cut that was asked for must be there, and every shape must hold."""

    def cuts(model: AdditiveModel) -> dict[tuple[object, ...], Term]:
        found: dict[tuple[object, ...], Term] = {}
        for term in model.terms:
            for feature in map(model.feature, term.features):
                found |= {(feature.name, cut, term.label): term for cut in term.cuts(feature.name)}
                if feature.kind == "ordered":
                    found |= {(feature.name, slot, term.label): term for slot, _ in term.steps(feature)}
        return found

    known = cuts(before) | cuts(refitted)
    for (name, *place), term in cuts(edited).items():
        if (name, *place) not in known:
            raise ConstraintError(
                f"The {_noun(edited)} {term.line_text(edited.by_name)} would point against the direction "
                f"{edited.feature(str(name)).direction!r} of {name!r}, or would add nothing."
            )
    for feature in refitted.features:
        if not keeps_shape(feature, refitted.terms, refitted.pos_label):
            raise ConstraintError(
                f"Together, the new cuts would break the direction {feature.direction!r} of {feature.name!r}. "
                "Add them one at a time."
            )
