"""What a model's constraints cost: fits with and without them, compared on held-out rows."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from icpath.design.dependence import group_places
from icpath.design.directions import direction_word
from icpath.editing.labelled import LabelledRows, class_weight_of
from icpath.errors import DataWarning, InputError
from icpath.fitting.models import fit_model, options_class_of, target_options
from icpath.model.additive import AdditiveModel
from icpath.model.features import UNSEEN, Feature
from icpath.model.records import HELD_AT_ZERO
from icpath.model.shapes import BENDS
from icpath.model.table import percent_text
from icpath.review.kinds import outcomes_of
from icpath.selection.restrictions import restated
from icpath.selection.sizes import CROSS_VALIDATION_FOLDS
from icpath.solver.constraints import Constraint
from icpath.solver.declared import Bounds, ByLabels, OrderByStrength
from icpath.tables.columns import Column, Levels, Numbers
from icpath.tables.frames import Table
from icpath.tables.text import cell_text

_MOST_ROWS = 200_000
_LEAST_ROWS = 50
_GROUPS = "\0groups"  # a name that no column of a user's has


@dataclass(frozen=True)
class Price:
    """Held-out mean losses, and the standard error of their difference across the folds."""

    constrained: float
    free: float
    standard_error: float

    def __str__(self) -> str:
        difference = self.constrained - self.free
        verdict = "make no measurable difference to the held-out loss"
        if abs(difference) > 2 * self.standard_error:
            size = percent_text(abs(difference) / self.free)
            verdict = f"{'raise' if difference > 0 else 'lower'} the held-out loss by {size}"
        return (
            f"The constraints {verdict}: {cell_text(self.constrained)} with them and {cell_text(self.free)} without. "
            f"The standard error of that difference is {cell_text(self.standard_error)}."
        )


def declared_directions(model: AdditiveModel, table: Table) -> dict[str, str]:
    """Of the model's features, and of the table's columns that were given one but got no rule."""
    given = model.settings.get("directions")
    unused = {}
    if model.is_linear:  # a column that its sign held at zero is what that sign costs
        word = "auto" if isinstance(given, dict | list) else direction_word(given)
        unused = {name: word if isinstance(table[name], Numbers) else "auto" for name in _held_at_zero(model, table)}
    for key, word in given.items() if isinstance(given, dict) else ():
        name = key if table.named or key in table else f"x{key}"
        if name in table and name not in (*model.columns, model.training.groups):
            unused[name] = direction_word(word)
    return {feature.name: feature.direction for feature in model.features} | unused


def _held_at_zero(model: AdditiveModel, table: Table) -> list[str]:
    return [name for each in model.left_out if each.reason == HELD_AT_ZERO for name in each.features if name in table]


def special_codes(model: AdditiveModel, name: str) -> list[Any]:
    """Those that were declared for a column, whether or not the model uses it."""
    if name in model.names:
        return list(model.feature(name).special)
    if former := next((each for each in model.limits.former if each.name == name), None):
        return list(former.special)
    given = model.settings.get("special_values") or {}
    codes = given.get(name, given.get(name.removeprefix("x"), [])) if isinstance(given, dict) else given
    return codes if isinstance(codes, list) else [codes]


def _as_the_model_sees(feature: Feature, column: Column) -> Column:
    """Levels become their slots, so that a refit orders and pools them as the model does."""
    if feature.is_numeric:
        return Numbers(feature.name, feature.numbers_in(column), feature.kind == "date")
    slots = feature.level_slots(column).astype(np.int64)
    slots[slots == UNSEEN] = feature.fallback
    slots[slots == feature.missing_slot] = -1
    return Levels(feature.name, slots, tuple(range(feature.missing_slot)), feature.kind == "ordered")


def _sloped(model: AdditiveModel, table: Table, directions: dict[str, str]) -> list[str] | bool:
    """The columns that may have ramps, in the free fit as in the other."""
    given = not model.points and model.settings.get("slopes")

    def may_slope(name: str) -> bool:
        feature = model.by_name.get(name)
        if not (feature.is_numeric if feature else isinstance(table[name], Numbers)):
            return False
        is_named = (
            bool({name, name.removeprefix("x")} & set(map(str, given)))
            if isinstance(given, list)
            else given in (True, name)
        )
        return is_named or directions[name] in BENDS or bool(feature and feature.median is not None)

    return list(filter(may_slope, directions)) or False


def _options(model: AdditiveModel, table: Table, custom: list[Constraint]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The estimator's options that both fits share, and the constraints that only one has."""
    target, limits = model.target, model.limits
    directions = declared_directions(model, table)
    numeric = [name for name in directions if name in model.names or isinstance(table[name], Numbers)]
    special = {name: special_codes(model, name) for name in numeric if not getattr(table[name], "is_date", False)}
    special |= {
        each.name: list(range(each.n_main, each.missing_slot)) for each in model.features if not each.is_numeric
    }
    shared: dict[str, Any] = {"special_values": special, "ridge": model.settings.get("ridge")}
    shared |= target_options(model, target.loss)
    shared["weight_kind"] = "copies" if model.training.weights_are_copies else "sampling"
    others = [Bounds(*limits.bounds), *custom]
    if model.is_linear:
        shared |= {"fit_intercept": limits.has_intercept, "max_features": limits.max_features}
        kept = [each for each in limits.restrictions if each.label == target.labels[0]]
        others.append(ByLabels(partial(restated, kept)))
        shared["min_support"] = model.settings.get("min_support")
    else:
        shared |= {name: model.settings.get(name) for name in ("rule_cost", "min_support")}
        # The features have been chosen already.
        shared["false_discovery"] = None
        shared["max_rules"] = max(1, *(part.size for part in model.parts))
        sizes = [len(rule.conditions) for rule in model.rules] + [len(term.features) for term in model.fitted_terms]
        shared |= {"max_conditions": max(sizes, default=1), "slopes": _sloped(model, table, directions)}
    if model.classes:
        shared |= {"pos_label": model.pos_label, "class_weight": class_weight_of(model)}
    shared |= {"exposure" if each.is_exposure else "offset": each.column for each in model.offsets}
    if limits.order:
        others.append(OrderByStrength("feature" if limits.order == "feature" else None))
    bounds = {name: ends for name, ends in (model.settings.get("bounds") or {}).items() if name in directions}
    return shared, ({"bounds": bounds} if bounds else {}) | {
        "directions": directions,
        "max_l1": limits.max_l1,
        "max_l2": limits.max_l2,
        "constraints": others,
    }


def price_of_constraints(data: LabelledRows, custom: list[Constraint]) -> Price | None:
    """By five-fold cross-validation on the model's columns, at its size. None if the rows are too few."""
    model, batch = data.model, data.batch
    names = [*declared_directions(model, batch.table), *model.columns[len(model.names) :]]
    if batch.table.rows < _LEAST_ROWS or len(names) == len(model.columns) - len(model.names):
        return None

    named = {
        text for each in model.limits.restrictions if not each.name.startswith("bounds") for text, _ in each.weights
    }
    if any(rule.text in named for rule in model.rules):  # a fresh fit may code the levels otherwise
        return None

    def column(_: int, name: str) -> Column:
        if name == _GROUPS and batch.groups is not None:
            return Numbers(name, batch.groups)
        return _as_the_model_sees(model.feature(name), batch.table[name]) if name in model.names else batch.table[name]

    shared, constraints = _options(model, batch.table, custom)
    shared["groups"] = None if batch.groups is None else _GROUPS
    table = Table(names if batch.groups is None else [*names, _GROUPS], batch.table.rows, column)
    options = options_class_of(model)
    rows = np.random.default_rng(0).permutation(table.rows)[:_MOST_ROWS]
    rows = rows[np.argsort(data.binned.target[rows], kind="stable")]  # so that each fold has each class
    folds = (
        np.arange(len(rows)) if batch.groups is None else group_places(batch.groups[rows])
    ) % CROSS_VALIDATION_FOLDS

    def some(chosen: Any) -> tuple[Table, Any, Any]:
        return table.take(chosen), batch.target.take(chosen), None if batch.weight is None else batch.weight[chosen]

    def held_out_loss(fold: int, own: dict[str, Any]) -> float:
        fitted = fit_model(options(**shared, **own), *some(rows[folds != fold])).model
        outcomes = outcomes_of(LabelledRows.of(fitted, *some(rows[folds == fold])))
        return outcomes.mean_loss(outcomes.weight)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            losses = np.array(
                [
                    [held_out_loss(fold, own) for own in (constraints, {"directions": "free"})]
                    for fold in range(CROSS_VALIDATION_FOLDS)
                ]
            )
        except InputError:  # such as a class too rare to be in every fold
            return None
    constrained, free = losses.mean(axis=0).tolist()
    return Price(constrained, free, float(np.std(losses[:, 0] - losses[:, 1], ddof=1) / np.sqrt(len(losses))))
