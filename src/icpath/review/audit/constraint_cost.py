"""What a model's constraints cost: fits with and without them, compared on held-out rows."""

import warnings
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.dependence import group_places
from icpath.editing.labelled import LabelledRows
from icpath.errors import DataWarning, InputError, listed
from icpath.fitting.models import fit_model, options_class_of, target_options
from icpath.fitting.options import RuleOptions
from icpath.model.additive import AdditiveModel
from icpath.model.features import UNSEEN, Feature
from icpath.model.lines.directions import BENDS
from icpath.model.table.figures import percent_text
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.searched import declared_directions, searched_features, special_codes
from icpath.selection.linear.restrictions import restated
from icpath.selection.sizes import CROSS_VALIDATION_FOLDS
from icpath.solver.constraints import Constraint
from icpath.solver.declared import Bounds, ByLabels, OrderByStrength
from icpath.tables.columns import Column, Levels, Numbers
from icpath.tables.frames import Table
from icpath.tables.text import cell_text

_MOST_ROWS, _MOST_CELLS = 200_000, 20_000_000
_LEAST_ROWS = 50
_GROUPS = "\0groups"  # a name that no column of a user's has


@dataclass(frozen=True)
class Price:
    """Held-out mean losses, and the standard error of their difference across the folds.

    Attributes
    ----------
    kept_out : tuple of str
        The columns that most free fits use, and most constrained ones do not.
    lacking : tuple of str
        Those that the model's search was offered, but that the rows lack.
    """

    constrained: float
    free: float
    standard_error: float
    kept_out: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()

    def __str__(self) -> str:
        difference = self.constrained - self.free
        verdict = "The constraints make no measurable difference to the held-out loss"
        if abs(difference) > 2 * self.standard_error:
            size = percent_text(abs(difference) / self.free)
            verdict = f"The constraints {'raise' if difference > 0 else 'lower'} the held-out loss by {size}"
        elif self.kept_out or self.lacking:
            verdict = "These rows cannot tell what the constraints cost in held-out loss"
        sentences = [
            f"{verdict}: {cell_text(self.constrained)} with them and {cell_text(self.free)} without.",
            f"The standard error of that difference is {cell_text(self.standard_error)}.",
        ]
        if self.kept_out:
            sentences.append(f"They keep out {listed(self.kept_out)}, which a free fit uses.")
        if self.lacking:
            sentences.append(f"The rows lack {listed(self.lacking)}, so neither fit could try that.")
        return " ".join(sentences)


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
        shared["false_discovery"] = model.settings.get("false_discovery", RuleOptions.false_discovery)
        shared["max_rules"] = limits.max_rules or max(1, *(2 * part.size for part in model.parts))
        shared["max_features"] = limits.max_features
        sizes = [len(rule.conditions) for rule in model.rules] + [len(term.features) for term in model.fitted_terms]
        shared |= {"max_conditions": max(sizes, default=1), "slopes": _sloped(model, table, directions)}
    if model.classes:
        shared |= {"pos_label": model.pos_label, "class_weight": model.options.class_weight}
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
    """By cross-validation, with the model's budget and the columns that it was offered. None with too few rows."""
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
    rows = np.random.default_rng(0).permutation(table.rows)[: min(_MOST_ROWS, _MOST_CELLS // len(names))]
    rows = rows[np.argsort(data.binned.target[rows], kind="stable")]  # so that each fold has each class
    folds = (
        np.arange(len(rows)) if batch.groups is None else group_places(batch.groups[rows])
    ) % CROSS_VALIDATION_FOLDS

    def some(chosen: Any) -> tuple[Table, Any, Any]:
        return table.take(chosen), batch.target.take(chosen), None if batch.weight is None else batch.weight[chosen]

    def cross_validated(own: dict[str, Any]) -> tuple[Floats, set[str]]:
        """Each fold's held-out loss, and the columns that most of the fits use."""
        losses, used = [], Counter[str]()
        for fold in range(CROSS_VALIDATION_FOLDS):
            fitted = fit_model(options(**shared, **own), *some(rows[folds != fold])).model
            outcomes = outcomes_of(LabelledRows.of(fitted, *some(rows[folds == fold])))
            losses.append(outcomes.mean_loss(outcomes.weight))
            used.update(fitted.names)
        return np.array(losses), {name for name, count in used.items() if count > CROSS_VALIDATION_FOLDS / 2}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            constrained, used = cross_validated(constraints)
            free, used_freely = cross_validated({"directions": "free"})
        except InputError:  # such as a class too rare to be in every fold
            return None
    return Price(
        constrained=float(constrained.mean()),
        free=float(free.mean()),
        standard_error=float(np.std(constrained - free, ddof=1) / np.sqrt(len(free))),
        kept_out=tuple(name for name in names if name in used_freely - used - set(model.names)),
        lacking=tuple(name for name in searched_features(model) if name not in batch.table),
    )
