"""Edits that put a limit on lines. The model keeps each, through every later refit and through rounding."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from icpath.editing.edits.base import Context, Edit, noted, score_of, shows_multipliers, with_limits
from icpath.editing.edits.line_walls import favoured_text, step_text
from icpath.editing.edits.new_columns import NewColumn
from icpath.editing.edits.thin_lines import share_text
from icpath.errors import InputError, check_number, listed, warn
from icpath.explain.reasons import high_is_bad
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.places import place_of, slot_at
from icpath.model.records import Favoured, ShareLimit, StepLimit
from icpath.model.terms import Rule
from icpath.tables.frames import Table


def _ordered_feature(model: AdditiveModel, name: str, context: Context) -> Feature:
    """A limit may be set for a column that has no line, in case it gets one later."""
    feature = model.feature(name) if name in model.by_name else NewColumn(context.rows_for(model), name).feature
    if feature.kind == "category":
        raise InputError(f"The levels of {name!r} have no order, so it has no range and no neighbouring bands.")
    return feature


def _check_steps(model: AdditiveModel, name: str | None) -> None:
    sloped = {each for term in model.terms if not isinstance(term, Rule) for each in term.features}
    if names := sorted(sloped if name is None else sloped & {name}):
        warn(f"This limit is on steps, so it does not bind the slopes of {listed(names)} until they become bands.")


@dataclass(frozen=True)
class Favour(Edit):
    """No value of a feature from `lower` to `upper`, both included, may score worse than any value outside.

    ``Favour("age", 62)`` is the rule of the United States' Regulation B. It holds for any values of the other
    features, in pair rules too. Missing values and special codes stand outside it. With neither end, it takes away
    the feature's earlier ones.

    Parameters
    ----------
    feature : str
    lower, upper : number, date or level, optional
    adverse : {"high", "low"}, optional
        Which end of the score, or of the points, is the bad one. The default is as for `RuleModel.reasons`.
    reason : str, optional
    """

    feature: str
    lower: Any = None
    upper: Any = None
    _: KW_ONLY
    adverse: str | None = None
    reason: str = ""

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        if len(model.parts) > 1:
            raise InputError("With three or more classes no one score is better or worse, so no range can be favoured.")
        feature, known = _ordered_feature(model, self.feature, context), model.limits.favoured
        if self.lower is None and self.upper is None:
            if (others := tuple(each for each in known if each.feature != feature.name)) == known:
                raise InputError(f"Give the lower or the upper end of the range of {feature.name!r} to favour.")
            description = f"No range of {feature.name} is favoured any longer."
            return noted(with_limits(model, favoured=others), description, self.reason)
        ends = lower, upper = place_of(feature, self.lower), place_of(feature, self.upper)
        order: list[Any] = [at if feature.is_numeric else slot_at(feature, at) for at in ends if at is not None]
        if order != sorted(order) or not (feature.is_numeric or max(order) < feature.n_main):
            raise InputError(f"A range of {feature.name!r} must run from a lower ordinary value to a higher one.")
        is_whole = _holds_whole_numbers(feature, context.rows.batch.table) and not any(at % 1 for at in order)
        new = Favoured(feature.name, lower, upper, float(is_whole), high_is_bad(model, self.adverse))
        others = tuple(each for each in known if (each.feature, each.lower, each.upper) != (feature.name, *ends))
        description = f"Required that {favoured_text(feature, new)}."
        return noted(with_limits(model, favoured=(*others, new)), description, self.reason)

    @property
    def _depends_on_scale(self) -> bool:
        return self.adverse is not None

    def _in_points(self, unit: float) -> Edit:
        opposite = {"high": "low", "low": "high"}.get(str(self.adverse), self.adverse)
        return replace(self, adverse=opposite) if unit < 0 else self


def _holds_whole_numbers(feature: Feature, table: Table) -> bool:
    if feature.kind != "number":
        return False
    values = feature.numbers_in(table[feature.name])
    return not (np.floor(values) < values)[~np.isin(values, feature.special)].any()


def with_gaps_for(model: AdditiveModel, table: Table) -> AdditiveModel:
    """Once a feature has values between whole numbers, those just outside a favoured range count too."""
    favoured = (
        replace(each, gap=0.0)
        if each.gap and each.feature in model.by_name and not _holds_whole_numbers(model.feature(each.feature), table)
        else each
        for each in model.limits.favoured
    )
    return with_limits(model, favoured=tuple(favoured))


@dataclass(frozen=True)
class MaxStep(Edit):
    """Limit the difference between neighbouring bands of a feature, or for None of every feature that has an order.

    `value` is as the table prints it: a score, points, or the ratio of a tariff's multipliers. None lifts the limit.
    """

    feature: str | None
    value: float | None
    _: KW_ONLY
    reason: str = ""

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        if self.feature is not None:
            _ordered_feature(model, self.feature, context)
        others = tuple(each for each in model.limits.steps if each.feature != self.feature)
        if self.value is None:
            if others == model.limits.steps:
                raise InputError(
                    f"No largest step was set for {self.feature or 'all features'} alone, so none can be lifted."
                )
            description = f"Lifted the limit on the steps of {self.feature or 'all features'}."
            return noted(with_limits(model, steps=others), description, self.reason)
        value = check_number("The largest step", self.value, above=float(shows_multipliers(model)))
        if model.points and not value.is_integer():
            raise InputError(f"A points model has whole points, so the largest step cannot be {value:g}.")
        _check_steps(model, self.feature)
        new = StepLimit(self.feature, abs(score_of(model, value)))
        return noted(with_limits(model, steps=(*others, new)), f"Required {step_text(model, new)}.", self.reason)

    @property
    def _depends_on_scale(self) -> bool:
        return self.value is not None

    def _in_points(self, unit: float) -> Edit:
        if self.value is None:
            return self
        return replace(self, value=math.floor(check_number("The largest step", self.value) / abs(unit)))


@dataclass(frozen=True)
class MinShare(Edit):
    """Give each line of a feature, or for None of every feature, at least these shares of the rows and of the events.

    A thinner line is merged with the neighbour, or group, that loses least, and a thinner pair rule is dropped.
    If that would undo a cut or group of yours, it is an error. Missing values and special codes are exempt. Shares of
    0 lift the limit.
    """

    feature: str | None = None
    _: KW_ONLY
    rows: float = 0.0
    events: float = 0.0
    reason: str = ""

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        if self.feature is not None and self.feature not in model.by_name:
            NewColumn(context.rows, self.feature)
        rows, events = (check_number(name, getattr(self, name), least=0) for name in ("rows", "events"))
        if max(rows, events) > 0.5:
            raise InputError(f"A least share is at most 0.5, such as 0.05 for 5%, not {max(rows, events):g}.")
        if events and (model.target.is_ordered or not (model.classes or model.target.link.multiplies)):
            raise InputError("This model predicts an amount or a rank, which has no events. Limit the share of rows.")
        others = tuple(each for each in model.limits.shares if each.feature != self.feature)
        if not (rows or events):
            if others == model.limits.shares:
                raise InputError("Give a least share of rows or of events, as in MinShare(rows=0.05).")
            description = f"Lifted the least share for the lines of {self.feature or 'all features'}."
            return noted(with_limits(model, shares=others), description, self.reason)
        _check_steps(model, self.feature)
        new = ShareLimit(self.feature, rows, events)
        return noted(with_limits(model, shares=(*others, new)), f"Required {share_text(new)}.", self.reason)
