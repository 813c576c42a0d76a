"""A column laid out in bins, for drawing its outcomes and a model's effect along it."""

import itertools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from icpath.arrays import Array, Floats
from icpath.editing.new_columns import closed_side
from icpath.model.conditions import interval_text, level_text, number_text
from icpath.model.features import UNSEEN, Feature, find_slots
from icpath.model.lines import slot_levels, slot_scores
from icpath.model.scores import Score
from icpath.model.terms import SECONDS_A_DAY
from icpath.review.constraint_cost import special_codes
from icpath.review.grouping import MOST_GROUPS
from icpath.review.outcomes import Groups, Outcomes, View
from icpath.review.subgroups import grouping_by
from icpath.tables.columns import Levels, Numbers
from icpath.tables.frames import Table

_FEWEST_BINS, _MOST_BINS = 10, 24
_EVENTS_A_BIN = 15  # with fewer, the bins' intervals hide the trend
_TAIL = 0.005  # the share of the rows that may lie beyond each end of an even axis
_CROWDED = 0.4  # with this share of the rows in one even bin, the bins follow the quantiles instead
_MOST_SAMPLED = 100_000


@dataclass(frozen=True, eq=False)
class Axis:
    """Bin i runs from position i to i + 1.

    Attributes
    ----------
    codes : ndarray
        Each row's bin. A bin may be empty.
    edges : ndarray
        For a number or a date, the values at the ends of its first bins. The outer ones take the tails too.
    unit : float
        The least step between its values that is worth a cut: 1 for whole numbers, a day for days, or else 0.
    slots : list of int
        For a feature of the model, the slot of each bin that has no edges.
    values : tuple of (int, str)
        For a number with so few values that each has a bin, those bins and their values.
    """

    codes: Array
    labels: list[str]
    edges: Floats
    unit: float
    slots: list[int]
    values: tuple[tuple[int, str], ...] = ()

    @property
    def ranges(self) -> int:
        """How many bins lie between edges."""
        return max(len(self.edges) - 1, 0)

    def position(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self.edges, np.arange(len(self.edges))))


def outcomes_by(view: View, codes: Array, count: int) -> Groups:
    """As `Outcomes.by_group`, but a group may be empty, and then has no volume and NaN for its figures."""
    is_met = np.bincount(codes, minlength=count) > 0
    found = np.full((len(Groups._fields), count), np.nan)
    found[0] = 0.0
    found[:, is_met] = view.outcomes.by_group(view.at, (is_met.cumsum() - 1)[codes])
    return Groups(*found)


def axis_of(outcomes: Outcomes, table: Table, name: str, index: int) -> Axis:
    """A category's levels come in the order of their lines in the score `index`."""
    model, column = outcomes.model, table[name]
    bins = int(np.clip(outcomes.events()[0] // _EVENTS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    if feature := model.by_name.get(name):
        part = model.parts[index]
        return _of_numbers(feature, table, bins) if feature.is_numeric else _of_levels(feature, table, part)
    declared = model.settings.get("categorical_features")
    categorical = [each.name for each in model.limits.former if each.is_categorical]
    if isinstance(column, Numbers) and name not in categorical + (declared if isinstance(declared, list) else []):
        codes = () if column.is_date else [code for code in special_codes(model, name) if not isinstance(code, str)]
        kind = "date" if column.is_date else "number"
        return _of_numbers(Feature(name, kind, special=tuple(codes), closed=closed_side(model)), table, bins)
    groups = grouping_by(outcomes, Table([name], table.rows, lambda *_: column.as_levels()), name)
    return Axis(groups.codes, groups.names, np.zeros(0), 0.0, [])


def _of_numbers(feature: Feature, table: Table, bins: int) -> Axis:
    values, (slots,) = feature.numbers_in(table[feature.name]).astype(float), find_slots([feature], table)
    is_date, is_plain = feature.kind == "date", slots < feature.n_main
    sample = values[is_plain & np.isfinite(values)]
    sample = sample[:: len(sample) // _MOST_SAMPLED + 1]
    whole = SECONDS_A_DAY if is_date else 1.0
    unit = 0.0 if (sample % whole).any() else whole
    edges = np.unique(_edges(sample / whole, bool(unit), feature.closed, bins) * whole)
    edges = np.unique([*edges, *(cut for cut in feature.cuts if not edges[0] <= cut <= edges[-1])])
    # A cut at an end gets a bin beyond it, in which its outer line can be seen.
    before, after = [2 * edges[0] - edges[1]], [2 * edges[-1] - edges[-2]]
    edges = np.array([*before * (edges[0] in feature.cuts), *edges, *after * (edges[-1] in feature.cuts)])
    inner = edges[1:-1]
    side: Literal["left", "right"] = "right" if feature.closed == "left" else "left"
    codes, distinct = inner.searchsorted(values, side), np.unique(sample)
    few = distinct.tolist() if len(distinct) <= bins else []
    named = tuple((int(inner.searchsorted(each, side)), number_text(each, is_date)) for each in few)
    labels = [
        interval_text(feature.name, low, high, is_date, feature.closed)
        for low, high in itertools.pairwise([None, *inner.tolist(), None])
    ]
    others = np.union1d(slots[~is_plain], sorted(feature.neutral_slots)).astype(int)
    codes[~is_plain] = len(labels) + others.searchsorted(slots[~is_plain])
    labels += [[*map(level_text, feature.special), "missing"][slot - feature.n_main] for slot in others]
    return Axis(codes, labels, edges, unit, others.tolist(), named)


def _edges(values: Floats, is_whole: bool, closed: str, bins: int) -> Floats:
    """At least two round numbers: a bin for each of a few values, even steps, or for a skewed column its quantiles."""
    distinct = np.unique(values) if len(values) else np.zeros(1)
    if len(distinct) <= bins:
        gap = float(np.diff(distinct).min()) if len(distinct) > 1 else max(abs(distinct[0]), 1.0)
        return np.append(distinct, distinct[-1] + gap) if closed == "left" else np.append(distinct[0] - gap, distinct)
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL]).tolist()
    if high > low:
        power = math.floor(math.log10((high - low) / bins))
        steps = (size * 10.0**power for size in (1, 2, 5, 10))
        step = max(next(each for each in steps if (high - low) / each <= 1.5 * bins), float(is_whole))
        even = (np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step).round(max(-power, 0))
        if np.histogram(values, even)[0].max() < _CROWDED * len(values):
            return np.asarray(even)
    # Half by the rows and half by the distinct values, so that one very common value leaves room for the others.
    shares = np.linspace(0, 1, bins // 2 + 1)
    found = np.unique([np.quantile(each, shares, method="inverted_cdf") for each in (values, distinct)])
    rounded = np.unique([float(f"{each:.2g}") for each in found])
    found = rounded if len(rounded) > len(found) // 2 else found
    return np.r_[2 * found[0] - found[1], found] if closed == "right" else found


def _of_levels(feature: Feature, table: Table, part: Score) -> Axis:
    """A bin for each level. An ordered feature, or one with many levels, has one for each slot."""
    column = table[feature.name].as_levels()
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
    bins |= {missing} if column.missing().any() or feature.missing_slot in feature.neutral_slots else set()
    bins |= {(UNSEEN, "(never met)")} if feature.has_other_slot else set()
    order = [slot for line in part.lines if line.features == (feature.name,) for slot in line.slots]
    ranked = sorted(bins, key=lambda key: (order.index(key[0]) if key[0] in order else UNSEEN, key))
    places = {key: place for place, key in enumerate(ranked)}
    codes = column.recoded([places.get(key, 0) for key in keys], places.get(missing, 0), np.intp)
    return Axis(codes, [label for _, label in places], np.zeros(0), 0.0, [slot for slot, _ in places])


def _levels_label(feature: Feature, slot: int) -> str:
    levels = slot_levels(feature, [slot])
    return ", ".join(map(level_text, levels[:2])) + f" and {len(levels) - 2:,} more" * (len(levels) > 2) or "(other)"


def effect_along(part: Score, axis: Axis, feature: Feature) -> list[tuple[float, float, float, float]]:
    """What a feature's own lines add, as straight pieces: two positions, and the scores there as the table has them.

    `axis` may have been made for another version of the model, so long as the feature is a number in both.
    """
    own, shift = part.features[feature.name], part.shifts[feature.name]
    if not feature.is_numeric:
        scores = slot_scores(own, part.merged_on(own.name))
        found = (scores[own.fallback if slot == UNSEEN or slot in own.unseen else slot] - shift for slot in axis.slots)
        return [(place, place + 1, score, score) for place, score in enumerate(found)]
    ends = np.unique([*axis.edges, *(cut for cut in own.cuts if axis.edges[0] < cut < axis.edges[-1])])
    inside = 1e-6 * np.diff(ends)  # so that each piece is read on its own side of a step
    others = np.array([[*feature.special, math.nan][slot - feature.n_main] for slot in axis.slots], dtype=float)
    places = axis.ranges + np.arange(len(others))
    columns = (
        np.r_[axis.position(ends[:-1]), places],
        np.r_[axis.position(ends[1:]), places + 1],
        part.curve(own, np.r_[ends[:-1] + inside, others]) - shift,
        part.curve(own, np.r_[ends[1:] - inside, others]) - shift,
    )
    return list(zip(*(column.tolist() for column in columns), strict=True))
