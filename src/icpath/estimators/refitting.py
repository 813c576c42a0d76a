"""Refitting a model's values, with its cuts kept or overridden, under the same constraints."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.errors import ConstraintError, InputError, check_count
from icpath.estimators.kept import kept_constraints
from icpath.estimators.labelled import Labelled
from icpath.estimators.overrides import UNFITTED, Override
from icpath.estimators.points import on_scale
from icpath.model.records import Change
from icpath.model.rule_model import RuleModel
from icpath.model.shapes import keeps_shape
from icpath.rules.rule_rows import rows_for
from icpath.solver.constraints import Constraint
from icpath.solver.descent import Problem, descend
from icpath.solver.newton import convex_order
from icpath.solver.progress import Progress
from icpath.solver.region import Region
from icpath.solver.runs import least_gain
from icpath.solver.settings import ICP
from icpath.threads import serial_blas


def refit(
    model: RuleModel,
    X: Any,
    y: Any = None,
    changes: Iterable[Override] = (),
    *,
    sample_weight: Any = None,
    reason: str = "",
    max_rules: int | None = None,
    constraints: Sequence[Constraint] | None = None,
) -> RuleModel:
    """Make any overrides, then refit all other values on these rows. The model itself is unchanged.

    Cuts, directions, limits, earlier pins and any points scale are kept. Base-rate signs are taken
    from these rows, and a rule that they hold at zero is dropped.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        As for `fit`. The default for `y` is the column named like the model's target.
    changes : list of Pin, MoveCut, AddCut or DropFeature
    reason : str, optional
        Recorded for the refit itself, and for the changes that state none.
    max_rules : int, optional
        A new budget, for changes that add rules.
    constraints : list of Constraint, optional
        Your own constraints from the first fit, which a model cannot hold.

    Raises
    ------
    ConstraintError
        If a change would break a constraint.
    """
    changes = [changes] if isinstance(changes, Override) else list(changes)
    if max_rules is not None and max_rules != model._limits.max_rules:
        noted = Change(f"Set max_rules to {check_count('max_rules', max_rules)}.", reason)
        model = replace(
            model, _limits=replace(model._limits, max_rules=int(max_rules)), changes=(*model.changes, noted)
        )
    for change in changes:
        if not isinstance(change, Override):
            raise InputError(f"A change must be a Pin, MoveCut, AddCut or DropFeature, not {change!r}.")
        model = replace(change, reason=change.reason or reason)._apply(model)
    if (
        model._limits.max_rules is not None
        and (size := max(len(part.rules) for part in model._parts)) > model._limits.max_rules
    ):
        raise ConstraintError(
            f"That would make {size} rules and break max_rules={model._limits.max_rules}. Raise max_rules, "
            "or drop a feature."
        )

    data = Labelled.for_fitting(model, X, y, sample_weight)
    coefs, intercepts = [], []
    with serial_blas:
        for part, survey in zip(model._parts, data.surveys, strict=True):
            rows = rows_for(survey.parts, survey.view, part.encoded, survey.total_weight)
            region = Region(len(part.rules), kept_constraints(data, part, constraints, refitting=True))
            null = rows.place(np.zeros(len(part.rules)), survey.null_intercept)
            problem = Problem(
                rows, region, least_gain(ICP(), null.loss, survey.total_weight), data.ridges(part.index, part.encoded)
            )
            start = (
                part.coef
                if region.allows(part.coef, null.coef)
                else region.feasible_start(null.coef if region.custom else part.coef)
            )
            progress = Progress(ICP())
            position, _ = descend(problem, rows.place(start, part.intercept), convex_order(problem, progress), progress)
            for rule, value in zip(part.rules, position.coef, strict=True):
                if rule.coef == UNFITTED and not value:
                    feature = model._feature(rule.features[0])
                    raise ConstraintError(
                        f"The rule {rule.text} would point against the direction {feature.direction!r} of "
                        f"{feature.name!r}, or holds for no row."
                    )
            coefs.append(position.coef)
            intercepts.append(position.intercept)
        refitted = (
            on_scale(data, coefs[0], intercepts[0], constraints)
            if model._points
            else data.with_values(coefs, intercepts)
        )
    for feature in refitted._features:
        if not keeps_shape(feature, refitted.rules, model.pos_label):
            raise ConstraintError(
                f"Together, the new cuts would break the direction {feature.direction!r} of {feature.name!r}. "
                "Add them one at a time."
            )
    if changes:
        return refitted
    return replace(
        refitted,
        changes=(*refitted.changes, Change(f"Refitted all values on {refitted._training.rows:,} rows.", reason)),
    )
