"""Edits of whole features."""

from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

from icpath.binning.directions import direction_of, direction_word
from icpath.editing.edits.base import Context, Edit, noted, with_limits
from icpath.editing.edits.cuts import with_cut_list
from icpath.editing.edits.kept import with_former
from icpath.editing.edits.new_columns import NewColumn, check_direction, with_column
from icpath.editing.labelled import needs_base_rate
from icpath.errors import ConstraintError, InputError, check_count
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.directions import BENDS
from icpath.model.lines.shape import Shape
from icpath.model.terms import Term
from icpath.solver.declared import linear_sign

_USUAL_TERMS = 4  # for a feature that is added: five bands are about what a card gives one


@dataclass(frozen=True)
class AddFeature(Edit):
    """Bring in a column. Its cuts or groups are those that add most to the model.

    Options that are not given are as in the model's own fit.

    Parameters
    ----------
    feature : str
    direction : str, optional
    special_values : list, optional
    categorical : bool, optional
        Whether its numbers are codes.
    slopes : bool, optional
    max_rules : int, optional
        The most terms that it may get. The default is 4, or what is left of a budget that the refit names.
    reason : str, optional
    """

    feature: str
    _: KW_ONLY
    direction: Any = None
    special_values: Iterable[Any] | None = None
    categorical: bool | None = None
    slopes: bool | None = None
    max_rules: int | None = None
    reason: str = ""
    _describes_all: ClassVar[bool] = True

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        column = NewColumn(context.rows_for(model), self.feature, self.direction, self.special_values, self.categorical)
        if self.feature in model.by_name:
            raise InputError(f"{self.feature!r} is already in the model. Add a cut, or drop it first.")
        if self.slopes and (model.points or not column.feature.is_numeric):
            raise InputError(f"{self.feature!r} can have no slope: that needs a number or a date, and no whole points.")
        check_direction(model, column.feature)
        if model.is_linear and not model.points:
            if (self.slopes, self.max_rules) != (None, None):
                raise InputError("slopes and max_rules do not apply to a linear model, in which a number is one term.")
            _check_linear_direction(column.feature)
            feature, terms = column.linear_terms()
        else:
            found = self._searched(model, column, context.max_rules)
            (feature,), terms = found.features, list(found.terms)
            others = (each for each in model.limits.feature_ridges if each.feature != feature.name)
            model = with_limits(model, feature_ridges=(*others, *found.limits.feature_ridges))
        model = replace(with_column(model, feature), terms=(*model.terms, *terms))
        direction = "" if feature.direction == "auto" else f" as {feature.direction}"
        return noted(model, f"Added {feature.name}{direction}.", self.reason)

    def _searched(self, model: AdditiveModel, column: NewColumn, budget: int | None) -> AdditiveModel:
        """By what the model misses, as far as base rates allow, and failing that by the target itself."""
        most = _USUAL_TERMS if self.max_rules is None else check_count("max_rules", self.max_rules, 1)
        if self.max_rules is None and budget is not None:
            most = min(most, max(1, budget - max(len(part.terms) for part in model.parts)))
        for beside_others in (True, False) if len(model.parts) == 1 else (False,):
            try:
                found = column.searched(most, self.slopes, beside_others=beside_others)
            except ConstraintError:
                continue
            if terms := _with_allowed_signs(column, found):
                return replace(found, terms=terms)
        raise ConstraintError(
            f"No cut of {self.feature!r} has enough rows on each side, and a sign that its direction "
            f"{column.feature.direction!r} allows."
        )


def _check_linear_direction(feature: Feature) -> None:
    """A term per unit has one sign, so the solver refuses a peak, a valley or a bend for it."""
    linear_sign(feature.direction.replace("monotone", "auto"), 0.0)


def _with_allowed_signs(column: NewColumn, found: AdditiveModel) -> tuple[Term, ...]:
    data = column.rows.under(replace(column.rows.model, terms=found.terms, features=found.features))
    return tuple(
        term
        for part in data.model.parts
        if part.terms
        for term, difference in zip(part.terms, data.base_rates(part)[1], strict=True)
        if difference * term.coef > 0 or not needs_base_rate(data.model, term)
    )


@dataclass(frozen=True)
class DropFeature(Edit):
    """Remove every term that uses a feature."""

    feature: str
    _: KW_ONLY
    reason: str = ""
    _describes_all: ClassVar[bool] = True

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        if self.feature not in model.by_name and any(self.feature in each.features for each in model.left_out):
            return noted(model, f"Dropped {self.feature}, which had no line.", self.reason)
        name = model.feature(self.feature).name
        return noted(without_features(model, [name]), f"Dropped {name}.", self.reason)


def without_features(model: AdditiveModel, names: Collection[str]) -> AdditiveModel:
    """Another feature goes too, if it counts only in pairs with these."""
    terms = tuple(term for term in model.terms if set(term.features).isdisjoint(names))
    used = {name for term in terms for name in term.features}
    anchors = tuple(each for each in model.presentation.anchors if each.feature not in names)
    smaller = replace(
        with_limits(model, kept=tuple(each for each in model.limits.kept if each.feature not in names)),
        terms=terms,
        features=tuple(each for each in model.features if each.name in used),
        pins=tuple(pin for pin in model.pins if pin.feature in used),
        presentation=replace(model.presentation, anchors=anchors),
    )
    return with_former(smaller, model.features)


@dataclass(frozen=True)
class SetDirection(Edit):
    """Give a feature another direction, in the words of an estimator's `directions`.

    Its cuts stay as far as the new direction allows. To be convex or concave, it gets ramps with knots there.
    """

    feature: str
    direction: Any
    _: KW_ONLY
    reason: str = ""

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        if self.feature not in model.by_name:
            new = NewColumn(context.rows_for(model), self.feature, direction_word(self.direction)).feature
            description = f"Set the direction of {new.name}, which has no line yet, to {new.direction}."
            return noted(with_former(model, [new]), description, self.reason)
        old = model.feature(self.feature)
        feature = replace(old, direction=direction_of(old, {old.name: direction_word(self.direction)}))
        check_direction(model, feature)
        if feature.direction == old.direction:
            return noted(model, f"Kept the direction of {feature.name}, {feature.direction}.", self.reason)
        shape = model.shape(feature.name)
        if shape.is_per_unit:
            _check_linear_direction(feature)
        description = f"Changed the direction of {feature.name} from {old.direction} to {feature.direction}."
        knots = self._knots(shape, context) if feature.direction in BENDS else []
        shape = replace(shape, feature=feature)
        model = noted(model.with_shape(shape), description, self.reason)
        if knots:
            return with_cut_list(model, feature.name, knots, context, slopes=True)
        return model.with_shape(shape.without_misshapen_pairs(model.pos_label).unsigned())

    @staticmethod
    def _knots(shape: Shape, context: Context) -> list[float]:
        """Steps say nothing of the outer bands' slopes, so those get knots at the ends of the range."""
        feature, cuts = shape.feature, shape.cuts
        column = NewColumn(context.rows, feature.name, special_values=feature.special)
        knots = sorted({*cuts, *(column.outer_knots if feature.median is None or len(cuts) < 2 else ())})
        if len(knots) < 2:
            raise InputError(f"{feature.name!r} has too few values for a slope.")
        return knots
