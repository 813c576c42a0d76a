"""The whole way from rows to a model, so that it can be repeated: an estimator's, or that which a model records."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from icpath.arrays import Floats
from icpath.editing.points.rounding import bedside_score, scorecard
from icpath.errors import InputError, listed
from icpath.estimators.choice import estimator_for
from icpath.fitting.models import options_class_of, target_options
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.rule_model import RuleModel, unwrap
from icpath.selection.linear.restrictions import restated
from icpath.solver.constraints import Constraint
from icpath.solver.declared import Bounds, ByLabels, OrderByStrength
from icpath.solver.limits import MaxGroups
from icpath.solver.settings import ICP
from icpath.tables.columns import Column, Levels
from icpath.tables.follow_up import Outcome
from icpath.tables.frames import Table

_BY_COLUMN = ("directions", "special_values", "candidates", "bounds", "categorical_features", "include", "slopes")


@dataclass(frozen=True, eq=False)
class Sample:
    """The columns that the search may use, and the outcomes. It holds only arrays, so it can go to another process."""

    columns: dict[str, Column]
    named: bool
    target: Outcome
    weight: Floats | None

    @property
    def table(self) -> Table:
        return Table(
            list(self.columns), len(self.target.missing()), lambda _, name: self.columns[name], named=self.named
        )

    def take(self, rows: Any) -> "Sample":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return Sample(columns, self.named, self.target.take(rows), None if self.weight is None else self.weight[rows])


@dataclass(frozen=True, eq=False)
class Procedure:
    """A fit by a private copy of an estimator, and then any rounding to points."""

    estimator: Any
    to_points: Callable[..., RuleModel] | None = None

    @classmethod
    def of(cls, estimator: Any) -> "Procedure":
        own = clone(estimator).set_params(n_jobs=None)
        if isinstance(own.random_state, np.random.Generator | np.random.RandomState) or own.random_state is None:
            own.set_params(random_state=0)  # or each fit would depend on those before it
        return cls(own.set_params(solver__verbose=False) if isinstance(own.solver, ICP) else own)

    def with_options(self, **options: Any) -> "Procedure":
        return replace(self, estimator=clone(self.estimator).set_params(**options))

    def fit(self, sample: Sample) -> tuple[AdditiveModel, Any]:
        """The model, and the fitted estimator behind it."""
        table = sample.table
        fitted = copy.copy(self.estimator).fit(table, sample.target, sample.weight)
        if self.to_points is None:
            return unwrap(fitted.model_), fitted
        return unwrap(self.to_points(fitted.model_, table, sample.target, sample_weight=sample.weight)), fitted


def as_in_training(feature: Feature | None, column: Column) -> Column:
    """A file does not keep the order of a column's levels, but the model does."""
    if feature is None or feature.kind != "ordered" or not isinstance(column, Levels) or column.ordered:
        return column
    return column.in_order(list(feature.slot_of_level))


def recorded_procedure(model: AdditiveModel, columns: Sequence[str]) -> Procedure:
    """From a model's settings, for a search among these columns."""
    kind, settings, limits = estimator_for(options_class_of(model)), model.settings, model.limits
    if "directions" not in settings:
        raise InputError("This model did not come from one search, so there is none to repeat. Audit it on new rows.")
    if limits.custom:
        raise InputError(f"A model cannot hold the constraint {listed(limits.custom)}. Validate the estimator instead.")
    if isinstance(source := settings.get("candidates"), str) and source not in ("bins", "boosting"):
        raise InputError("A model cannot hold the ensemble that gave its cuts. Validate the estimator instead.")
    options = {name: value for name, value in settings.items() if name in kind().get_params()}
    options |= {name: _for_columns(options[name], columns, name) for name in _BY_COLUMN if name in options}
    options |= target_options(model, model.target.loss.name) | {"max_l1": limits.max_l1, "max_l2": limits.max_l2}
    options["groups"] = model.training.groups if model.training.groups in columns else None
    if timing := model.target.timing:
        options |= {"entry": timing.entry, "strata": timing.strata}
    options |= {"exposure" if each.is_exposure else "offset": each.column for each in model.offsets}
    options["constraints"] = _constraints(model, columns) if settings.get("constraints") else None
    options["solver"] = ICP(**settings["solver"]) if settings.get("solver") else None
    options["random_state"] = seed if isinstance(seed := settings.get("random_state"), int) else 0
    if options.get("bounds"):  # an infinite end was recorded as text
        options["bounds"] = {
            name: [None if isinstance(end, str) else end for end in ends] for name, ends in options["bounds"].items()
        }
    if model.classes:
        options["class_weight"] = model.options.class_weight
    return replace(Procedure.of(kind(**options)), to_points=_rounding(model))


def _for_columns(option: Any, columns: Sequence[str], name: str) -> Any:
    """Without what it says of columns that are not searched. A position that was a key has become text."""
    if isinstance(option, dict):
        named = {key if key in columns or not key.isdecimal() else int(key): each for key, each in option.items()}
        return {key: each for key, each in named.items() if isinstance(key, int) or key in columns}
    if isinstance(option, list) and name not in ("directions", "special_values"):
        return [each for each in option if not isinstance(each, str) or each in columns]
    return option


def _constraints(model: AdditiveModel, columns: Sequence[str]) -> list[Constraint]:
    limits, found = model.limits, list[Constraint]()
    if model.is_linear:
        own = (each for each in limits.restrictions if each.label == model.target.labels[0])
        return [ByLabels(partial(restated, [each for each in own if not each.name.startswith("bounds")]))]
    if limits.bounds != (None, None):
        found.append(Bounds(*limits.bounds))
    if limits.order:
        found.append(OrderByStrength("feature" if limits.order == "feature" else None))
    if limits.max_groups is not None:
        groups: Any = {name: group for name, group in limits.groups if name in columns}
        found.append(MaxGroups(limits.max_groups, groups))
    return found


def _rounding(model: AdditiveModel) -> Callable[..., RuleModel] | None:
    if (points := model.points) is None:
        return None
    budget = model.limits.max_rules if model.settings.get("slopes") else None
    if points.max_points:
        return partial(bedside_score, max_points=points.max_points, max_rules=budget)
    scale: dict[str, Any] = {"base_score": points.base_score, "base_odds": points.base_odds, "pdo": points.pdo}
    return partial(scorecard, **scale, max_rules=budget)
