"""A column laid out in bins, for drawing its outcomes and a model's effect along it."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from icpath.arrays import Array, Floats
from icpath.editing.edits.new_columns import closed_side
from icpath.editing.searched_columns import numeric_codes
from icpath.model.conditions import interval_text, level_text, name_text, number_text
from icpath.model.features import UNSEEN, Feature, find_slots
from icpath.model.lines.consolidation import slot_levels, slot_scores
from icpath.model.lines.shape import Shape
from icpath.model.scores import Score
from icpath.model.terms import SECONDS_A_DAY, Rule
from icpath.review.audit.subgroups import grouping_by
from icpath.review.outcomes.base import Groups, Outcomes, View
from icpath.review.statistics.grouping import MOST_GROUPS
from icpath.review.verdicts.checks import some
from icpath.tables.columns import Levels, Numbers
from icpath.tables.frames import Table

_FEWEST_BINS, _MOST_BINS = 10, 24
_EVENTS_A_BIN = 15  # with fewer, the bins' intervals hide the trend
_TAIL = 0.005  # the share of the rows that may lie beyond each end of an even axis
_CROWDED = 0.4  # with this share of the rows in one even bin, the bins follow the quantiles instead
_MOST_SAMPLED = 100_000
_PIECES_A_SLOPE = 8  # in each bin, since a straight slope of the score is a curve of multipliers


@dataclass(frozen=True, eq=False)
class NumberScale:
    """Where the values of a number or a date lie along an axis.

    Attributes
    ----------
    ticks : ndarray
        Rising values: the ends of the bins, or if `is_discrete` the one value in each. The outer bins take the tails.
    spans : ndarray
        For each tick, the first and the last position that stand for it. From one tick to the next, positions are even.
    unit : float
        The least step between values that is worth a cut: 1 for whole numbers, a day for days, or else 0.
    """

    ticks: Floats
    spans: Floats
    unit: float
    closed: str
    is_discrete: bool

    @property
    def bins(self) -> int:
        return len(self.ticks) if self.is_discrete else len(self.ticks) - 1

    def position(self, cuts: Floats) -> Floats:
        """A cut at a tick lies at that end of the tick's span where the next line begins."""
        places = np.interp(cuts, self.ticks, np.arange(len(self.ticks)))
        among_ends = places + (np.floor(places) + 1 if self.closed == "right" else np.ceil(places))
        return np.asarray(np.interp(among_ends, np.arange(self.spans.size), self.spans.ravel()))


@dataclass(frozen=True, eq=False)
class Axis:
    """Bin i runs from position i to i + 1. The bins of a `scale` come first.

    Attributes
    ----------
    codes : ndarray
        Each row's bin. A bin may be empty.
    slots : list of int
        For a feature of the model, the slot of each bin that is not on the scale.
    """

    codes: Array
    labels: list[str]
    slots: list[int] = field(default_factory=list)
    scale: NumberScale | None = None


def outcomes_by(view: View, codes: Array, count: int) -> Groups:
    """As `Outcomes.means_by`, but a group may be empty, and then has no volume and NaN for its figures."""
    is_met = np.bincount(codes, minlength=count) > 0
    found = np.full((len(Groups._fields), count), np.nan)
    found[0] = 0.0
    found[:, is_met] = view.outcomes.means_by(view.at, (is_met.cumsum() - 1)[codes])
    return Groups(*found)


def axis_of(outcomes: Outcomes, table: Table, name: str, index: int) -> Axis:
    """A category's levels come in the order of their lines in the score `index`."""
    model, column = outcomes.model, table[name]
    bins = int(np.clip(outcomes.events()[0] // _EVENTS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    if name in model.by_name:
        shape = model.shape(name, model.parts[index].label)
        return _of_numbers(shape, table, bins) if shape.feature.is_numeric else _of_levels(shape, table)
    declared = model.options_for(table.names).categorical
    categorical = [each.name for each in model.limits.former if each.is_categorical]
    if isinstance(column, Numbers) and name not in {*categorical, *declared}:
        kind, codes = ("date", ()) if column.is_date else ("number", numeric_codes(model, name))
        return _of_numbers(Shape(Feature(name, kind, special=codes, closed=closed_side(model)), ()), table, bins)
    groups = grouping_by(outcomes, Table([name], table.rows, lambda *_: column.as_levels()), name)
    return Axis(groups.codes, groups.names)


def _of_numbers(shape: Shape, table: Table, bins: int) -> Axis:
    feature = shape.feature
    values, (slots,) = feature.numbers_in(table[feature.name]).astype(float), find_slots([feature], table)
    is_date, is_plain = feature.kind == "date", slots < feature.n_main
    scale = _scale(shape, values[is_plain & np.isfinite(values)], bins)
    if scale.is_discrete:
        codes = scale.ticks[:-1].searchsorted(values)
        labels = [f"{name_text(feature.name)} = {number_text(each, is_date)}" for each in scale.ticks]
    else:
        inner = scale.ticks[1:-1]
        codes = inner.searchsorted(values, "right" if feature.closed == "left" else "left")
        labels = [
            interval_text(feature.name, low, high, is_date, feature.closed)
            for low, high in itertools.pairwise([None, *inner.tolist(), None])
        ]
    others = np.union1d(slots[~is_plain], sorted(feature.neutral_slots)).astype(int)
    codes[~is_plain] = len(labels) + others.searchsorted(slots[~is_plain])
    labels += [[*map(level_text, feature.special), "missing"][slot - feature.n_main] for slot in others]
    return Axis(codes, labels, others.tolist(), scale)


def _scale(shape: Shape, values: Floats, bins: int) -> NumberScale:
    feature = shape.feature
    sample = values[:: len(values) // _MOST_SAMPLED + 1] if len(values) else np.zeros(1)
    whole = SECONDS_A_DAY if feature.kind == "date" else 1.0
    spans_months = feature.kind == "date" and np.ptp(sample) > 100 * whole
    unit = whole if spans_months or not (sample % whole).any() else 0.0
    ticks = np.unique(sample)
    if len(ticks) <= bins:
        ticks = np.union1d(ticks, values)  # with any rare value that the sample missed
    is_discrete = len(ticks) <= bins
    if not is_discrete:
        ticks = np.unique(_edges(sample / whole, bool(unit), feature.closed, bins) * whole)
    ticks = np.union1d(ticks, [cut for cut in feature.cuts if not ticks[0] <= cut <= ticks[-1]])

    # A step at an end gets a bin beyond it, in which its outer line can be seen.
    steps = [cut for term in shape.terms for cut in shape.steps_of(term)]
    gaps = np.diff(ticks) if len(ticks) > 1 else [max(abs(ticks[0]), whole)]
    if ticks[0] in steps and (feature.closed == "left" or not is_discrete):
        ticks = np.r_[ticks[0] - gaps[0], ticks]
    if ticks[-1] in steps and (feature.closed == "right" or not is_discrete):
        ticks = np.r_[ticks, ticks[-1] + gaps[-1]]

    starts = ends = np.arange(len(ticks), dtype=float)
    if is_discrete and all(isinstance(term, Rule) for term in shape.terms):
        ends = starts + 1  # each value fills its bin
    elif is_discrete:  # a slope passes each value in the middle of its bin, and a step lies between two bins
        middles, reach = starts + 0.5, 0.5 * np.isin(ticks, steps)
        starts, ends = (middles, middles + reach) if feature.closed == "right" else (middles - reach, middles)
    return NumberScale(ticks, np.column_stack([starts, ends]), unit, feature.closed, is_discrete)


def _edges(values: Floats, is_whole: bool, closed: str, bins: int) -> Floats:
    """At least two round numbers: even steps, or for a skewed column its quantiles."""
    distinct = np.unique(values)
    if len(distinct) == 1:
        return np.array([distinct[0] - 1, distinct[0] + 1])
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL]).tolist()
    if high > low:
        power = math.floor(math.log10((high - low) / bins))
        steps = (size * 10.0**power for size in (1, 2, 5, 10))
        step = max(next(each for each in steps if (high - low) / each <= 1.5 * bins), float(is_whole))
        even = (np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step).round(max(-power, 0))
        if np.histogram(values, even)[0].max() < _CROWDED * len(values):
            return even
    # Half by the rows and half by the distinct values, so that one very common value leaves room for the others.
    shares = np.linspace(0, 1, bins // 2 + 1)
    found = np.unique([np.quantile(each, shares, method="inverted_cdf") for each in (values, distinct)])
    rounded = np.unique([float(f"{each:.2g}") for each in found])
    found = rounded if len(rounded) > len(found) // 2 else found
    return np.r_[2 * found[0] - found[1], found] if closed == "right" else found


def _of_levels(shape: Shape, table: Table) -> Axis:
    """A bin for each level. An ordered feature, or one with many levels, has one for each slot."""
    feature, column = shape.feature, table[shape.name].as_levels()
    own = feature.level_slots(Levels(column.name, np.arange(len(column.levels)), column.levels)).tolist()
    keys: list[tuple[int, str]]
    if feature.kind == "ordered" or len(feature.slot_of_level) - len(feature.rare) > MOST_GROUPS:
        names = [_levels_label(feature, slot) for slot in range(feature.missing_slot)]
        keys = [(slot, "(never met)" if slot == UNSEEN else names[slot]) for slot in own]
        bins = {*enumerate(names[: feature.n_main]), *keys}
    else:
        pooled = {UNSEEN: "(never met)"} | ({len(feature.groups): "(other)"} if feature.rare else {})
        keys = [(slot, pooled.get(slot, level_text(level))) for slot, level in zip(own, column.levels, strict=True)]
        bins = {keys[code] for code in np.flatnonzero(np.bincount(column.codes[column.codes >= 0]))}
    missing = feature.missing_slot, "missing"
    if column.missing().any() or feature.missing_slot in feature.neutral_slots:
        bins.add(missing)
    if feature.has_other_slot:
        bins.add((UNSEEN, "(never met)"))
    order = {slot: place for place, line in enumerate(shape.lines) for slot in line.slots}
    ranked = sorted(bins, key=lambda key: (order.get(key[0], UNSEEN), key))
    places = {key: place for place, key in enumerate(ranked)}
    codes = column.recoded([places.get(key, 0) for key in keys], places.get(missing, 0), np.intp)
    return Axis(codes, [label for _, label in places], [slot for slot, _ in places])


def _levels_label(feature: Feature, slot: int) -> str:
    levels = slot_levels(feature, [slot])
    return some(list(map(level_text, levels)), 2) or "(other)"


def effect_along(part: Score, axis: Axis, feature: Feature) -> list[tuple[float, float, float, float]]:
    """What a feature's own lines add, as straight pieces: two positions, and the scores there as the table has them.

    `axis` may have been made for another version of the model, so long as the feature is a number in both.
    """
    shape = part.shapes[feature.name]
    own, shift = shape.feature, shape.shift
    if axis.scale is None:
        by_slot = dict(enumerate(slot_scores(own, shape.own)))
        scores = (by_slot.get(slot, by_slot[own.fallback]) - shift for slot in axis.slots)
        return [(place, place + 1, score, score) for place, score in enumerate(scores)]
    ticks, spans = axis.scale.ticks, axis.scale.spans
    turns = [cut for cut in own.cuts if ticks[0] < cut < ticks[-1]]
    if part.slopes_on(own.name):
        turns += np.linspace(ticks[:-1], ticks[1:], _PIECES_A_SLOPE, endpoint=False).ravel().tolist()
    turns = np.setdiff1d(turns, ticks).tolist()
    positions, values = np.r_[spans.ravel(), axis.scale.position(np.array(turns))], np.r_[ticks.repeat(2), turns]
    order = np.lexsort([positions, values])
    positions, values = positions[order], values[order]
    others = np.array([[*feature.special, math.nan][slot - feature.n_main] for slot in axis.slots], dtype=float)
    places = axis.scale.bins + np.arange(len(others))
    # Each end is read just inside its piece, and so on its own side of a step.
    pieces = np.column_stack(
        [
            np.r_[positions[:-1], places],
            np.r_[positions[1:], places + 1],
            part.curve(own, np.r_[np.nextafter(values[:-1], values[1:]), others]) - shift,
            part.curve(own, np.r_[np.nextafter(values[1:], values[:-1]), others]) - shift,
        ]
    )
    return [(start, end, first, last) for start, end, first, last in pieces.tolist() if start < end]
