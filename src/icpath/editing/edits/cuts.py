"""Edits of a feature's cuts and knots."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from icpath.editing.edits.anchors import with_zero_kept
from icpath.editing.edits.base import Context, Edit, noted
from icpath.editing.edits.knots import knots_of, with_knot, with_ramps, without_knot
from icpath.editing.edits.new_columns import NewColumn, with_column
from icpath.editing.edits.rewriting import (
    unfitted,
    with_conditions,
    with_cuts,
    with_feature,
    with_kept_lines,
    with_own_rule,
    with_spans,
    without_kept_lines,
    without_misshapen_pairs,
    without_pairs,
)
from icpath.editing.edits.steps import (
    all_cuts,
    cut_at,
    cut_text,
    cut_words,
    own_steps,
    step_cuts,
    with_only_steps,
    with_step,
    without_spare_cuts,
    without_steps,
)
from icpath.errors import ConstraintError, InputError, counted, listed, warn
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import Condition
from icpath.model.features import MOST_BINS, Feature
from icpath.model.lines.directions import BENDS, keeps_shape
from icpath.model.lines.places import position, position_text
from icpath.model.ramps import Span, spans_on
from icpath.model.terms import Rule, Term

_NEAR_SHARE = 0.1  # of the rows: about as far as a cut moves to be round


@dataclass(frozen=True)
class MoveCut(Edit):
    """Move the threshold or knot `old` to `new`, in every term that has it.

    For an ordered category, they are the levels after which the cut comes, and a pair rule that used it is dropped.
    `old` need not be exact: 26.5 finds the cut at 26 among whole numbers. If rows lie between the two, there is a
    warning, and if more than a tenth of them do, an error.
    """

    feature: str
    old: Any
    new: Any
    _: KW_ONLY
    reason: str = ""

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        feature = model.feature(self.feature)
        new, cuts = cut_at(feature, self.new), all_cuts(model, feature)
        old = _own_cut(model, feature, self.old, context, "moved")
        spans = [span for term in model.terms for span in spans_on(term, feature.name) if old in (span.start, span.end)]
        noun = "knot" if spans or feature.direction in BENDS else "cut"
        if new == old:
            return noted(model, f"Kept the {noun} of {feature.name} {cut_words(feature, new)}.", self.reason)
        for span in spans:
            other = span.end if old == span.start else span.start
            if new == other or (new < other) != (old < other):
                raise InputError(
                    f"The knots of the ramp {span} must not meet or cross. Choose a value "
                    f"{'below' if old < other else 'above'} {position_text(feature, other)}, or move that knot first."
                )
        if new in cuts:
            raise InputError(f"{feature.name!r} already has a cut {cut_words(feature, new)}.")
        if not feature.is_numeric:
            return self._between_levels(model, feature, old, new)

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
            with_kept_lines(model, feature.name, [new], [old]),
            f"Moved the {noun} of {feature.name} from {position_text(feature, old)} to {position_text(feature, new)}.",
            self.reason,
        )

    def _between_levels(self, model: AdditiveModel, feature: Feature, old: float, new: float) -> AdditiveModel:
        labels = [label for label in model.target.labels if old in own_steps(model, feature, label)]
        description = f"Moved the cut of {feature.name} from {cut_words(feature, old)} to {cut_words(feature, new)}."
        model = without_steps(noted(model, description, self.reason), feature.name, [old])
        for label in labels or model.target.labels:
            model = with_step(model, feature.name, new, label)
        return with_kept_lines(model, feature.name, None)


@dataclass(frozen=True)
class AddCut(Edit):
    """Add a rule at the threshold `at`, or after that level of an ordered category. The column may be a new one.

    With `knot`, a slope gets a bend there instead. So does a convex or concave feature, which can have no step.
    """

    feature: str
    at: Any
    _: KW_ONLY
    reason: str = ""
    label: Any = None
    knot: bool = False

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        name, label, is_new = self.feature, model.part(self.label).label, self.feature not in model.by_name
        model = with_column(model, NewColumn(context.rows_for(model), name).feature) if is_new else model
        feature = model.feature(name)
        cut = cut_at(feature, self.at)
        if self.knot or feature.direction in BENDS:
            model = with_knot(model, feature, model.part(label), position(feature, self.at))
            return noted(
                with_kept_lines(model, name, [cut]), f"Added a knot to {name} {cut_words(feature, cut)}.", self.reason
            )
        plain = (rule for rule in model.part(label).rules_on(name) if len(rule.conditions) == 1)
        if any(cut in step_cuts(feature, rule) for rule in plain):
            raise InputError(f"{name!r} already has a cut {cut_words(feature, cut)}.")
        model = with_kept_lines(with_step(model, name, cut, label), name, [cut] if feature.is_numeric else None)
        model = _with_outside_rules(model, name, context, [label]) if is_new else model
        return noted(model, f"Added a cut to {name} {cut_words(feature, cut)}.", self.reason)


@dataclass(frozen=True)
class RemoveCut(Edit):
    """Merge the two bands beside the threshold `at`, or straighten a slope at that knot.

    For an ordered category, `at` is the level after which the cut comes. A number is found as `MoveCut` finds it.
    A pair rule that uses the cut is dropped.
    """

    feature: str
    at: Any
    _: KW_ONLY
    reason: str = ""

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        feature, name = model.feature(self.feature), self.feature
        cut = _own_cut(model, feature, self.at, context, "removed")
        is_knot = cut in knots_of(model, name) or feature.direction in BENDS
        description = f"Removed the {'knot' if is_knot else 'cut'} of {name} {cut_words(feature, cut)}."
        before, model = model, without_steps(noted(model, description, self.reason), name, [cut])
        if is_knot:
            model = without_misshapen_pairs(without_knot(model, name, cut), name)
            model = with_zero_kept(before, model, name) if any(pin.feature == name for pin in model.pins) else model
        return without_spare_cuts(with_kept_lines(model, name, (), [cut]), name)


@dataclass(frozen=True)
class SetCuts(Edit):
    """Give a feature these cuts and no others. The column may be a new one.

    Parameters
    ----------
    feature : str
    cuts : list
        Thresholds, or the levels of an ordered category after which to cut. Each stays, even where the feature's
        direction gives the lines beside it the same value.
    slopes : bool, optional
        Whether they are knots with ramps between them. By default they are if the feature has ramps now.
    reason : str, optional
    """

    feature: str
    cuts: Iterable[Any]
    _: KW_ONLY
    slopes: bool | None = None
    reason: str = ""

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        name = self.feature
        model = model if name in model.by_name else with_column(model, NewColumn(context.rows_for(model), name).feature)
        feature = model.feature(name)
        if isinstance(self.cuts, str) or not isinstance(self.cuts, Iterable) or not len(given := list(self.cuts)):
            raise InputError(f"The cuts of {name!r} must be a list of at least one, not {self.cuts!r}.")
        if len(given) >= MOST_BINS - len(feature.special):
            raise InputError(f"{name!r} has room for {MOST_BINS - len(feature.special) - 1} cuts, not {len(given):,}.")
        cuts = sorted({cut_at(feature, each) for each in given})
        if len(cuts) < len(given):
            raise InputError(f"The cuts of {name!r}, {listed(given)}, name one twice. Write 50,000 as 50000.")
        has_ramps = feature.direction in BENDS or any(spans_on(term, name) for term in model.terms if term.merges)
        slopes = has_ramps if self.slopes is None else self.slopes
        if slopes and (model.points or not feature.is_numeric or len(cuts) < 2):
            raise InputError("Slopes need a number or a date, at least two knots, and a model without whole points.")
        if not slopes and feature.direction in BENDS:
            raise ConstraintError(f"{name!r} is {feature.direction}, so it can have no step. Change its direction.")
        if not slopes:
            _check_bands(feature, cuts, context)
        description = f"Set the {'knots' if slopes else 'cuts'} of {name} {cut_words(feature, *cuts)}."
        model = with_cut_list(noted(model, description, self.reason), name, cuts, context, slopes=slopes)
        return with_kept_lines(model, name, cuts if feature.is_numeric else None)


def _check_bands(feature: Feature, cuts: Sequence[float], context: Context) -> None:
    """Cuts in another unit would leave all rows in one band."""
    if feature.is_numeric:
        values = feature.numbers_in(context.rows.batch.table[feature.name])
        values = values[~np.isnan(values) & ~np.isin(values, feature.special)]
        if len(values) and (empty := [cut for cut in cuts if not values.min() <= cut <= values.max()]):
            warn(f"No row has {feature.name!r} beyond {', '.join(cut_text(feature, cut) for cut in empty)}.")


def with_cut_list(
    model: AdditiveModel, name: str, cuts: Sequence[float], context: Context, *, slopes: bool
) -> AdditiveModel:
    before, feature = model, model.feature(name)
    own = [term for term in model.terms if term.features == (name,)]
    is_afresh = slopes or not own or not all(isinstance(term, Rule) for term in own)
    if feature.is_numeric and feature.median is None:
        median = NewColumn(context.rows, name, special_values=feature.special).median
        if median is None:
            raise InputError(f"{name!r} has no ordinary value in these rows, so it cannot be cut.")
        model = with_feature(model, replace(feature, median=median))
    strays = [term for term in model.terms if len(term.features) > 1 and term.cuts(name).difference(cuts)]
    model = without_pairs(without_kept_lines(model, name), strays, "used another cut")
    terms = (term for term in model.terms if term.features != (name,) or isinstance(term, Rule))
    model = replace(model, terms=tuple(terms))
    if slopes:
        main = [term for term in model.terms if term.features == (name,) and step_cuts(feature, term)]
        model = with_ramps(replace(model, terms=tuple(term for term in model.terms if term not in main)), name, cuts)
    else:
        model = without_spare_cuts(with_only_steps(without_spare_cuts(model, name), name, cuts), name)
    if is_afresh:
        model = _with_outside_rules(model, name, context, model.target.labels)
    model = with_zero_kept(before, model, name) if any(pin.feature == name for pin in model.pins) else model
    return model if context.freeze else unfitted(model, name)


def _with_outside_rules(model: AdditiveModel, name: str, context: Context, labels: Sequence[Any]) -> AdditiveModel:
    """With a rule for the missing values, and one for each special code, if they have enough rows."""
    feature = model.feature(name)
    for slot, tally in list(enumerate(context.rows.alone(feature).slot_tallies(0)))[feature.n_main :]:
        for label in labels if tally.weight > (feature.thin_below or 0) else ():
            model = with_own_rule(model, model.feature(name), slot, label, needed=True)
    return model


def _own_cut(model: AdditiveModel, feature: Feature, value: Any, context: Context, verb: str) -> float:
    """The model's cut that a user's value means."""
    given, cuts = cut_at(feature, value), all_cuts(model, feature)
    if given in cuts:
        return given
    if cuts and feature.is_numeric:
        values = np.sort(feature.numbers_in(context.rows.batch.table[feature.name]).astype(float))
        below = values.searchsorted(cuts, side="left" if feature.closed == "left" else "right")
        apart = np.abs(below - values.searchsorted(given, side="right"))
        nearest = np.lexsort((np.abs(np.subtract(cuts, given)), apart))[0]
        if apart[nearest] <= _NEAR_SHARE * len(values) and values[0] <= given < np.nanmax(values):
            if apart[nearest]:
                warn(
                    f"{feature.name!r} has no cut at {position_text(feature, given)}, so the nearest, "
                    f"{position_text(feature, cuts[nearest])}, is {verb}. "
                    f"{counted(apart[nearest], 'row')} lie between the two."
                )
            return cuts[int(nearest)]
    raise InputError(
        f"{feature.name!r} has no cut {cut_words(feature, given)}. Its cuts are: "
        f"{', '.join(cut_text(feature, cut) for cut in cuts) or 'none'}."
    )
