"""What all edits of a fitted model share."""

import abc
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from icpath.editing.labelled import LabelledRows
from icpath.errors import check_count
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.places import Place
from icpath.model.lines.shape import Shape
from icpath.model.records import Change


@dataclass(frozen=True, eq=False)
class Context:
    """`rows` are under the model as it was fitted just before the edit, and `earlier` are the edits of the same call.

    The others are as `after_step` and `refit` take them.
    """

    rows: LabelledRows
    freeze: bool = False
    max_rules: int | None = None
    earlier: "tuple[Edit, ...]" = ()
    is_trial: bool = False

    def weights(self, feature: Feature) -> list[float]:
        """Of the rows in each slot."""
        return [tally.weight for tally in self.rows.alone(feature).slot_tallies(0)]

    def rows_for(self, model: AdditiveModel) -> LabelledRows:
        """With what the model that is being edited knows of its former features."""
        return self.rows.under(with_limits(self.rows.model, former=model.limits.former))


class Edit(abc.ABC):
    """A change to a model's terms or constraints. A kind of edit is a frozen dataclass of plain values."""

    feature: Any
    reason: str
    _describes_all: ClassVar[bool] = False  # whether its own words cover all that it does to its feature's own terms

    @abc.abstractmethod
    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        """The model with the change made, but not yet refitted. It notes one change, which describes it."""

    @property
    def _columns(self) -> list[str]:
        """Those of the rows that it names."""
        return [self.feature] if isinstance(self.feature, str) else []

    def _named_cuts(self, shape: Shape) -> Collection[float]:
        """Those that its own words speak of, given the shape before it. The record adds any other that changes."""
        return ()

    def _freed(self, before: AdditiveModel, model: AdditiveModel) -> list[Place]:
        """Places of the feature whose lines must get new values, though they may cover the same rows as `before`."""
        return []

    @property
    def _depends_on_scale(self) -> bool:
        """Whether it means something else in scores than in points."""
        return False

    def _in_points(self, unit: float) -> "Edit":
        """For an edit that was made on a model of scores, the same on a card whose point has the score `unit`."""
        return self


def noted(model: AdditiveModel, description: str, reason: str = "") -> AdditiveModel:
    return replace(model, changes=(*model.changes, Change(description, str(reason))))


def with_limits(model: AdditiveModel, **changes: Any) -> AdditiveModel:
    return replace(model, limits=replace(model.limits, **changes))


def with_budget(model: AdditiveModel, max_rules: int | None, reason: str = "") -> AdditiveModel:
    if max_rules is None or max_rules == model.limits.max_rules:
        return model
    model = noted(model, f"Set max_rules to {check_count('max_rules', max_rules)}.", reason)
    return with_limits(model, max_rules=int(max_rules))


def noun_for_terms(model: AdditiveModel) -> str:
    return "term" if model.has_slopes else "rule"


def shows_multipliers(model: AdditiveModel) -> bool:
    return model.target.link.multiplies and not model.points


def score_of(model: AdditiveModel, value: float) -> float:
    """From a figure as the table prints it: a score, a multiplier or points."""
    return value * model.points.unit if model.points else math.log(value) if shows_multipliers(model) else value


def figure_of(model: AdditiveModel, score: float) -> float:
    """The inverse of `score_of`."""
    if shows_multipliers(model):
        return math.exp(min(score, 700))
    return round(score / model.points.unit) if model.points else score


def figure_text(model: AdditiveModel, score: float) -> str:
    if model.points:
        points = round(score / model.points.unit)
        return f"{points} point" if abs(points) == 1 else f"{points} points"
    return f"x {math.exp(min(score, 700)):g}" if model.target.link.multiplies else f"{score:g}"
