"""Edits of a feature's cuts and knots."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from icpath.editing.edits import UNFITTED, noted
from icpath.editing.rewriting import used_cuts, with_conditions, with_cuts, with_spans
from icpath.errors import ConstraintError, InputError, counted, listed, warn
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import Condition, level_text
from icpath.model.features import Feature
from icpath.model.places import position, position_text
from icpath.model.ramps import Ramp, Span, spans_on
from icpath.model.scores import Score
from icpath.model.shapes import BENDS, keeps_shape
from icpath.model.terms import Rule, Term, rule_mask
from icpath.tables.columns import plain_level, to_datetime

_NEAR_SHARE = 0.1  # of the rows: about as far as a cut moves to be round


@dataclass(frozen=True)
class MoveCut:
    """Move the threshold or knot `old` of a numeric or date feature to `new`, in every term that has it.

    `old` need not be exact: 26.5 finds the cut at 26 among whole numbers. If rows lie between the two, there is a
    warning, and if more than a tenth of them do, an error.
    """

    feature: str
    old: Any
    new: Any
    _: KW_ONLY
    reason: str = ""

    def _on(self, model: AdditiveModel, X: Any) -> "MoveCut":
        """With `old` as the model's own cut."""
        if self.feature not in model.by_name:
            return self
        feature = model.feature(self.feature)
        old, cuts = position(feature, self.old), np.array(used_cuts(model, feature))
        if old in cuts or not len(cuts):
            return self
        values = np.sort(feature.numbers_in(model.table_of(X)[feature.name]).astype(float))
        below = values.searchsorted(cuts, side="left" if feature.closed == "left" else "right")
        apart = np.abs(below - values.searchsorted(old, side="right"))
        nearest = np.lexsort((np.abs(cuts - old), apart))[0]
        if apart[nearest] > _NEAR_SHARE * len(values) or not values[0] <= old < np.nanmax(values):
            return self
        if apart[nearest]:
            warn(
                f"{feature.name!r} has no cut at {position_text(feature, old)}, so the nearest, "
                f"{position_text(feature, cuts[nearest])}, is moved. "
                f"{counted(apart[nearest], 'row')} lie between the two."
            )
        return replace(self, old=to_datetime(cuts[nearest]) if feature.kind == "date" else float(cuts[nearest]))

    def _apply(self, model: AdditiveModel) -> AdditiveModel:
        feature = model.feature(self.feature)
        old, new = position(feature, self.old), position(feature, self.new)
        cuts = used_cuts(model, feature)
        if old not in cuts:
            raise InputError(
                f"{feature.name!r} has no cut at {position_text(feature, old)}. Its cuts are: "
                f"{', '.join(position_text(feature, cut) for cut in cuts)}."
            )
        spans = [span for term in model.terms for span in spans_on(term, feature.name) if old in (span.start, span.end)]
        noun = "knot" if spans or feature.direction in BENDS else "cut"
        if new == old:
            return noted(model, f"Kept the {noun} of {feature.name} at {position_text(feature, new)}.", self.reason)
        for span in spans:
            other = span.end if old == span.start else span.start
            if new == other or (new < other) != (old < other):
                raise InputError(
                    f"The knots of the ramp {span} must not meet or cross. Choose a value "
                    f"{'below' if old < other else 'above'} {position_text(feature, other)}, or move that knot first."
                )
        if new in cuts:
            raise InputError(f"{feature.name!r} already has a cut at {position_text(feature, new)}.")

        def moved(condition: Condition) -> Condition:
            return (
                replace(condition, threshold=new)
                if (condition.feature, condition.threshold) == (feature.name, old)
                else condition
            )

        def stretched(span: Span, _: Term) -> Span:
            if span not in spans:
                return span
            return replace(span, start=new) if old == span.start else replace(span, end=new)

        model = with_cuts(with_spans(with_conditions(model, moved), stretched), feature, {*cuts, new} - {old})
        if not keeps_shape(model.feature(feature.name), model.terms, model.pos_label):
            raise ConstraintError(
                f"Moving that {noun} would break the direction {feature.direction!r} of {feature.name!r}."
            )
        return noted(
            model,
            f"Moved the {noun} of {feature.name} from {position_text(feature, old)} to {position_text(feature, new)}.",
            self.reason,
        )


@dataclass(frozen=True)
class AddCut:
    """Add a rule to one of the model's features: at the threshold `at`, or after that level of an ordered category.

    A convex or concave feature can have no step, so it gets a ramp between `at` and one of its outer knots.
    """

    feature: str
    at: Any
    _: KW_ONLY
    reason: str = ""
    label: Any = None

    def _apply(self, model: AdditiveModel) -> AdditiveModel:
        feature, part = model.feature(self.feature), model.part(self.label)
        if feature.direction in BENDS:
            return self._with_knot(model, feature, part)
        if feature.kind == "ordered":
            slot, text = feature.slot_of(self.at), f"after {level_text(plain_level(self.at))}"
            if slot >= feature.n_main - 1 or feature.groups[slot][-1] != self.at:
                raise InputError(
                    f"{feature.name!r} cannot be cut after {self.at!r}. "
                    f"Choose from {listed(group[-1] for group in feature.groups[:-1])}."
                )
        else:
            at = position(feature, self.at)
            model = with_cuts(model, feature, {*feature.cuts, at})
            feature = model.feature(feature.name)
            slot, text = feature.cuts.index(at), f"at {position_text(feature, at)}"
        below, everything = (1 << slot + 1) - 1, feature.main_mask
        own = (
            rule
            for rule in model.rules
            if len(rule.conditions) == 1 and (rule.features[0], rule.label) == (feature.name, part.label)
        )
        if any(rule_mask(feature, rule) & everything in (below, everything - below) for rule in own):
            raise InputError(f"{feature.name!r} already has a cut {text}.")
        # The rule takes the side away from the median, so that the reference line stays at 0.
        condition = feature.condition(everything - below if below >> feature.typical & 1 else below)
        terms = (*model.terms, Rule((condition,), UNFITTED, part.label))
        return noted(replace(model, terms=terms), f"Added a cut to {feature.name} {text}.", self.reason)

    def _with_knot(self, model: AdditiveModel, feature: Feature, part: Score) -> AdditiveModel:
        at, shape = position(feature, self.at), f"{feature.name!r} is {feature.direction}"
        if feature.median is None:
            raise ConstraintError(f"{shape}, so it can have no step, and it has no ramp to bend. Fit the model again.")
        first, last, text = feature.cuts[0], feature.cuts[-1], position_text(feature, at)
        if not first < at < last:
            raise InputError(
                f"{shape} from {position_text(feature, first)} to {position_text(feature, last)}, so a new knot "
                "must lie between those. To widen that range, move an outer knot."
            )
        if any(at in term.cuts(feature.name) for term in part.merged_on(feature.name)):
            raise InputError(f"{feature.name!r} already has a knot at {text}.")
        model = with_cuts(model, feature, {*feature.cuts, at})
        feature = model.feature(feature.name)
        # Of the two ramps that bend there, take the one that the shape lets go the way that the curve now goes.
        start, here, after, end = part.curve(
            feature, np.array([first, at, feature.cuts[feature.cuts.index(at) + 1], last])
        )
        way = math.copysign(1.0, after - here or end - start)
        lower, upper = (
            Ramp((Span(feature.name, *knots, is_date=feature.kind == "date"),), (), way, part.label)
            for knots in ((first, at), (at, last))
        )
        ramp = replace(lower if keeps_shape(feature, [lower], model.pos_label) else upper, coef=UNFITTED)
        return noted(
            replace(model, terms=(*model.terms, ramp)), f"Added a knot to {feature.name} at {text}.", self.reason
        )
