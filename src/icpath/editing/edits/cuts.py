"""Edits of a feature's cuts and knots."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from icpath.editing.edits.anchors import with_zero_kept
from icpath.editing.edits.base import Context, Edit, noted
from icpath.editing.edits.kept import with_kept_lines, without_kept_lines
from icpath.editing.edits.new_columns import NewColumn, with_column
from icpath.errors import ConstraintError, InputError, listed, warn
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import Cut
from icpath.model.features import MOST_BINS
from icpath.model.lines.directions import BENDS, keeps_shape
from icpath.model.lines.knots import with_knot, with_ramps, without_knot
from icpath.model.lines.places import Place, position
from icpath.model.lines.shape import Shape
from icpath.model.ramps import Ramp, spans_on
from icpath.model.summaries import Tally
from icpath.model.terms import Rule
from icpath.tables.columns import Level


@dataclass(frozen=True)
class MoveCut(Edit):
    """Move the threshold or knot `old` to `new`, in every term that has it.

    For an ordered category, they are the levels after which the cut comes, and a pair rule that used it is dropped.
    """

    feature: str
    old: Any
    new: Any
    _: KW_ONLY
    reason: str = ""

    def _named_cuts(self, shape: Shape) -> Collection[float]:
        return _cut_at(shape, self.old), _cut_at(shape, self.new)

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        shape, name = model.shape(self.feature), self.feature
        old, new = _own_cut(shape, self.old), _cut_at(shape, self.new)
        noun = "knot" if old in shape.knots else "cut"
        if shape.feature.is_numeric and noun == "cut" and new not in shape.cuts:  # it keeps its signs
            new = Cut(new, shape.feature.written(old).closed).closed_on(shape.feature.closed).value
        if new == old:
            return noted(model, f"Kept the {noun} of {name} {_cut_words(shape, new)}.", self.reason)
        _check_ramps_stay(shape, old, new)
        if new in shape.cuts:
            raise InputError(f"{name!r} already has a cut {_cut_words(shape, new)}.")
        if not shape.feature.is_numeric:
            labels = [label for label in model.target.labels if old in shape.of(label).steps]
            model = _with_steps(model.with_shape(shape.merged([old])), name, [new], labels or model.target.labels)
            description = f"Moved the cut of {name} from {_cut_words(shape, old)} to {_cut_words(shape, new)}."
            return noted(with_kept_lines(model, name), description, self.reason)
        if noun == "knot":
            _check_knots(shape, [new], context)
        if any(min(old, new) < cut < max(old, new) for cut in shape.cuts):  # so that other bands come under its terms
            for term in (term for term in shape.terms if term.merges and old in term.cuts(name)):
                shape = shape.of(term.label).untied(shape.tied_slots([term]))
        shape = shape.moved(old, new)
        if not keeps_shape(shape.feature, shape.terms, model.pos_label):
            raise ConstraintError(
                f"Moving that {noun} would break the direction {shape.feature.direction!r} of {name!r}."
            )
        description = f"Moved the {noun} of {name} from {shape.cut_text(old)} to {shape.cut_text(new)}."
        return noted(with_kept_lines(model.with_shape(shape), name, [new], [old]), description, self.reason)


def _check_ramps_stay(shape: Shape, old: float, new: float) -> None:
    for span in (span for term in shape.terms for span in spans_on(term, shape.name) if old in (span.start, span.end)):
        other = span.end if old == span.start else span.start
        if new == other or (new < other) != (old < other):
            raise InputError(
                f"The knots of the ramp {span} must not meet or cross. Choose a value "
                f"{'below' if old < other else 'above'} {shape.cut_text(other)}, or move that knot first."
            )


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

    def _named_cuts(self, shape: Shape) -> Collection[float]:
        return [_cut_at(shape, self.at)]

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        name, label, is_new = self.feature, model.part(self.label).label, self.feature not in model.by_name
        model = _with_feature(model, name, context)
        shape = model.shape(name, label)
        cut = _cut_at(shape, self.at)
        if self.knot or shape.feature.direction in BENDS:
            model = model.with_shape(with_knot(shape, position(shape.feature, self.at), model.pos_label))
            description = f"Added a knot to {name} {_cut_words(shape, cut)}."
            return noted(with_kept_lines(model, name, [cut]), description, self.reason)
        if any(cut in shape.steps_of(term) for term in shape.own if isinstance(term, Rule) and not term.conditions[1:]):
            raise InputError(f"{name!r} already has a cut {_cut_words(shape, cut)}.")
        model = with_kept_lines(model.with_shape(shape.split(cut)), name, [cut] if shape.feature.is_numeric else None)
        model = _with_outside_rules(model, name, context, [label]) if is_new else model
        return noted(model, f"Added a cut to {name} {_cut_words(shape, cut)}.", self.reason)


@dataclass(frozen=True)
class RemoveCut(Edit):
    """Merge the two bands beside the threshold `at`, or straighten a slope at that knot.

    For an ordered category, `at` is the level after which the cut comes. A pair rule that uses the cut is dropped.
    A slope that ended at the knot goes on to the end of the values.
    """

    feature: str
    at: Any
    _: KW_ONLY
    reason: str = ""

    def _named_cuts(self, shape: Shape) -> Collection[float]:
        return [_cut_at(shape, self.at)]

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        shape, name = model.shape(self.feature), self.feature
        cut = _own_cut(shape, self.at)
        noun, merged = "knot" if cut in shape.knots else "cut", shape.merged([cut]).with_outside_lines_kept()
        if noun == "knot":
            outer = NewColumn(context.rows, name, special_values=shape.feature.special).outer_knots
            straight = without_knot(merged, cut, outer).without_misshapen_pairs(model.pos_label)
            if cut in shape.steps and not _has_ramps(straight):  # so only the step goes, and the slope stays
                noun = "cut"
            else:
                merged = straight
        edited = model.with_shape(merged.trimmed())
        if noun == "knot" and any(pin.feature == name for pin in model.pins):
            edited = with_zero_kept(model, edited, name)
        description = f"Removed the {noun} of {name} {_cut_words(shape, cut)}."
        return noted(with_kept_lines(edited, name, (), [cut]), description, self.reason)

    def _freed(self, before: AdditiveModel, model: AdditiveModel) -> list[Place]:
        """A slope whose step has gone keeps its values' range, but not its scores."""
        shape = model.shape(self.feature)
        cut = _cut_at(shape, self.at)
        beside = [math.nextafter(cut, side) for side in (-math.inf, math.inf)] if cut in shape.knots else []
        return [at for at in beside if shape.line_at(at) is None]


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

    def _named_cuts(self, shape: Shape) -> Collection[float]:
        """New knots take the place of old ones. That they also take that of steps is worth saying."""
        return [*self._cuts(shape), *(shape.knots if self._are_knots(shape) and shape.knots else shape.cuts)]

    def _cuts(self, shape: Shape) -> list[float]:
        name, room = self.feature, MOST_BINS - len(shape.feature.special) - 1
        if not isinstance(self.cuts, list) or not self.cuts:  # a refit makes each collection a list
            raise InputError(f"The cuts of {name!r} must be a list of at least one, not {self.cuts!r}.")
        if len(self.cuts) > room:
            raise InputError(f"{name!r} has room for {room} cuts, not {len(self.cuts):,}.")
        cuts = sorted({_cut_at(shape, each) for each in self.cuts})
        if len(cuts) < len(self.cuts):
            raise InputError(f"The cuts of {name!r}, {listed(self.cuts)}, name one twice. Write 50,000 as 50000.")
        return cuts

    def _are_knots(self, shape: Shape) -> bool:
        return _has_ramps(shape) if self.slopes is None else self.slopes

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        name = self.feature
        model = _with_feature(model, name, context)
        shape = model.shape(name)
        cuts, slopes, direction = self._cuts(shape), self._are_knots(shape), shape.feature.direction
        if slopes and (model.points or not shape.feature.is_numeric or len(cuts) < 2):
            raise InputError("Slopes need a number or a date, at least two knots, and a model without whole points.")
        if not slopes and direction in BENDS:
            raise ConstraintError(f"{name!r} is {direction}, so it can have no step. Change its direction.")
        if slopes:
            _check_knots(shape, cuts, context)
        elif empty := _beyond_the_rows(shape, cuts, context):  # cuts in another unit would leave all rows in one band
            warn(f"No row has {name!r} beyond {', '.join(map(shape.cut_text, empty))}.")
        if slopes:
            is_as_now = _has_ramps(shape) and cuts in (shape.knots, shape.cuts)
        else:
            is_as_now = cuts == shape.cuts and all(shape.of(each).steps == {*cuts} for each in model.target.labels)
            is_as_now &= all(isinstance(term, Rule) for term in shape.terms if len(term.features) == 1)
        model = model if is_as_now else with_cut_list(model, name, cuts, context, slopes=slopes)
        description = f"Set the {'knots' if slopes else 'cuts'} of {name} {_cut_words(shape, *cuts)}."
        return noted(with_kept_lines(model, name, cuts if shape.feature.is_numeric else None), description, self.reason)


def with_cut_list(
    model: AdditiveModel, name: str, cuts: Sequence[float], context: Context, *, slopes: bool
) -> AdditiveModel:
    """With these steps, or these knots, in every score."""
    before, shape, labels = model, _with_median(model.shape(name), context), model.target.labels
    alone = [term for term in shape.terms if len(term.features) == 1]
    sloped = [term for term in alone if not isinstance(term, Rule)]
    shape = shape.without([*sloped, *(term for term in shape.pairs if term.cuts(name).difference(cuts))])
    if slopes:
        shape = shape.without([term for term in alone if shape.steps_of(term)]).with_cuts(cuts)
        for label in labels:
            shape = with_ramps(shape.of(label), cuts)
        model = model.with_shape(shape.without_misshapen_pairs(model.pos_label))
    else:
        model = model.with_shape(shape.merged(set(shape.cuts).difference(cuts)).trimmed())
        model = _with_steps(model, name, cuts, labels)
    if slopes or sloped or not alone:
        model = _with_outside_rules(model, name, context, labels)
    if any(pin.feature == name for pin in model.pins):
        model = with_zero_kept(before, model, name)
    model = without_kept_lines(model, name)
    return model if context.freeze else model.with_shape(model.shape(name).unsigned())


def _has_ramps(shape: Shape) -> bool:
    return shape.feature.direction in BENDS or any(isinstance(term, Ramp) and term.merges for term in shape.terms)


def _with_feature(model: AdditiveModel, name: str, context: Context) -> AdditiveModel:
    return model if name in model.by_name else with_column(model, NewColumn(context.rows_for(model), name).feature)


def _with_median(shape: Shape, context: Context) -> Shape:
    feature = shape.feature
    if not feature.is_numeric or feature.median is not None:
        return shape
    if (median := NewColumn(context.rows, feature.name, special_values=feature.special).median) is None:
        raise InputError(f"{feature.name!r} has no ordinary value in these rows, so it cannot be cut.")
    return replace(shape, feature=replace(feature, median=median))


def _with_steps(
    model: AdditiveModel, name: str, cuts: Iterable[float], labels: Iterable[Level | None]
) -> AdditiveModel:
    shape = model.shape(name)
    for label in labels:
        shape = shape.of(label).split(*sorted(set(cuts) - shape.of(label).steps))
    return model.with_shape(shape)


def _with_outside_rules(model: AdditiveModel, name: str, context: Context, labels: Sequence[Any]) -> AdditiveModel:
    """With a rule for the missing values, and one for each special code, if they have enough rows."""
    shape, feature = model.shape(name), model.feature(name)
    tallies = context.rows.alone(feature).slot_tallies(0)
    slots = [slot for slot in range(feature.n_main, len(tallies)) if tallies[slot].weight > (feature.thin_below or 0)]
    for label in labels:
        shape = shape.of(label).untied(slots)
        if feature.direction == "auto" and feature.missing_slot in slots:
            shape = _with_missing_beside_its_like(shape, tallies, model.target.labels.index(label))
    return model.with_shape(shape)


def _with_missing_beside_its_like(shape: Shape, tallies: Sequence[Tally], index: int) -> Shape:
    """A term's automatic sign is that of its base rate, which missing values on its other side can reverse.

    They then join the term. They keep a rule of their own, so that takes no freedom from them.
    """
    exposures, totals = np.array([(each.exposure, each.totals[index]) for each in tallies]).T
    main = slice(shape.feature.n_main)
    excess = totals - exposures * totals.sum() / exposures.sum()
    excess_among_main = totals[main] - exposures[main] * totals[main].sum() / (exposures[main].sum() or 1.0)
    for term in shape.own:
        values = np.mean(term.by_slot(shape.feature), axis=1)
        if (values @ excess) * (values[main] @ excess_among_main) < 0:
            shape = shape.with_missing_in(term)
    return shape


def _beyond_the_rows(shape: Shape, cuts: Sequence[float], context: Context) -> list[float]:
    if not shape.feature.is_numeric:
        return []
    values = shape.feature.numbers_in(context.rows.batch.table[shape.name])
    values = values[~np.isnan(values) & ~np.isin(values, shape.feature.special)]
    return [cut for cut in cuts if len(values) and not values.min() <= cut <= values.max()]


def _check_knots(shape: Shape, knots: Sequence[float], context: Context) -> None:
    """Past the rows, nothing would say where the slope ends."""
    if outside := _beyond_the_rows(shape, [knot for knot in knots if knot not in shape.knots], context):
        raise ConstraintError(
            f"No row has {shape.name!r} at or beyond {shape.cut_text(outside[0])}, so a knot there would give a line "
            "a value that no row supports. Choose one within the values."
        )


def _cut_at(shape: Shape, value: Any) -> float:
    """From a user's number, date or level."""
    feature = shape.feature
    if feature.kind == "category":
        raise InputError(f"{feature.name!r} holds levels in no order, so it has no thresholds. Regroup its levels.")
    if feature.kind != "ordered":
        at = position(feature, value)
        written_so = (cut for cut in shape.cuts if feature.written(cut).value == at)
        return at if at in shape.cuts else next(written_so, at)
    if (slot := feature.slot_of(value)) >= feature.n_main - 1 or feature.groups[slot][-1] != value:
        raise InputError(
            f"{feature.name!r} cannot be cut after {value!r}. "
            f"Choose from {listed(group[-1] for group in feature.groups[:-1])}, or regroup its levels."
        )
    return slot


def _own_cut(shape: Shape, value: Any) -> float:
    if (cut := _cut_at(shape, value)) not in shape.cuts:
        known = ", ".join(map(shape.cut_text, shape.cuts)) or "none"
        raise InputError(f"{shape.name!r} has no cut {_cut_words(shape, cut)}. Its cuts are: {known}.")
    return cut


def _cut_words(shape: Shape, *cuts: float) -> str:
    return f"{'at' if shape.feature.is_numeric else 'after'} {', '.join(map(shape.cut_text, cuts))}"
