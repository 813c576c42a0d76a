"""A feature as a model knows it: a few slots, one of which every value falls in."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from icpath import _kernels
from icpath.arrays import Array
from icpath.errors import InputError, counted, first_few, listed, warn
from icpath.model.conditions import OPERATORS, Condition, Cut
from icpath.model.summaries import Bands, Tally
from icpath.tables.columns import Column, Level, Levels, Numbers, from_objects
from icpath.tables.frames import Table

DIRECTIONS = ("auto", "increasing", "decreasing", "monotone", "peak", "valley", "convex", "concave", "free")
MOST_BINS = 254  # with the missing values' slot and UNSEEN, that is all a byte can hold
OTHER = "(other)"  # as the table names the levels that no line lists
UNSEEN = 255  # marks a level that training never met, until it is given its slot
YEARS_1_TO_9999 = (-62135596800, 253402300799)  # in seconds since 1970: the dates that can be written
SECONDS_A_DAY = 86400.0
COLUMNS_AT_ONCE = 128  # go to a kernel together, so that converted copies stay few
_MOST_DECIMALS = 4
_VALUES_SHOWN = 3


@dataclass(frozen=True)
class Feature:
    """One of the user's columns.

    Its slots are the intervals between `cuts`, or the `groups` of levels and then the pool of
    `rare` ones; then one for each `special` code; then, for levels without a pool or a fallback, one for
    those that training never met; then one for missing values.

    Attributes
    ----------
    closed : {"right", "left"}
        Which end of an interval belongs to it.
    typical : int
        The slot of the median, or of the most frequent level.
    unseen : tuple of int
        Slots without a line, which are scored as `fallback`: the only interval of a column that held no ordinary
        number, and in an imported table or a model from an earlier release, those that training never met.
    tallies : tuple of Tally
        One for each slot.
    bands : Bands
        Where a number's values lay. Models from earlier releases know it only beside a term that is not a rule.
    stored_as : {"", "float32", "duration"}
        What its column held in training, where that changes how a value is read. A duration counts in seconds.
    median : float or None
        A round number in the `typical` slot, if it has a ramp.
    band_ridges : tuple of tuple of float
        If the `groups` are bands of levels that were formed by their own outcomes: by score and group, the ridge
        that shrinks the band to what is credible.
    extent : tuple of float
        The least and the greatest number in training, or nothing if that is not known.
    thin_below : float or None
        The weight of training rows that a rule needed. None in an imported table or a model from an earlier release,
        whose unseen values fall back on the `typical` slot.
    neutral : tuple
        A value from each slot whose line was drawn towards neutral; None stands for missing.
    decimals : int or None
        If it has ramps, and its values are known to have had few decimals: how many. Whole days have none.
    """

    name: str
    kind: str
    cuts: tuple[float, ...] = ()
    groups: tuple[tuple[Level, ...], ...] = ()
    rare: tuple[Level, ...] = ()
    special: tuple[Level, ...] = ()
    direction: str = "auto"
    typical: int = 0
    unseen: tuple[int, ...] = ()
    tallies: tuple[Tally, ...] = ()
    bands: Bands = field(default_factory=Bands)
    closed: str = "right"
    stored_as: str = ""
    median: float | None = None
    band_ridges: tuple[tuple[float, ...], ...] = ()
    extent: tuple[float, ...] = ()
    thin_below: float | None = None
    neutral: tuple[Level | None, ...] = ()
    decimals: int | None = None

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "date")

    @property
    def unit(self) -> float:
        """What is one of it to a user, on the scale of the cuts."""
        return SECONDS_A_DAY if self.kind == "date" else 1.0

    def decimals_in(self, values: Array) -> int | None:
        known, most = values[np.isfinite(values)] / self.unit, 0 if self.kind == "date" else _MOST_DECIMALS
        return next((count for count in range(most + 1) if (known.round(count) == known).all()), None)

    @cached_property
    def n_main(self) -> int:
        """The slots before the special ones."""
        return len(self.cuts) + 1 if self.is_numeric else len(self.groups) + bool(self.rare)

    @cached_property
    def missing_slot(self) -> int:
        return self.n_main + len(self.special) + self.has_other_slot

    @cached_property
    def has_other_slot(self) -> bool:
        """Whether levels that training never met have a slot to themselves."""
        if self.is_numeric or self.rare or self.thin_below is None:
            return False
        is_complete = self.value_type == "boolean" and sum(map(len, self.groups)) + len(self.special) == 2
        return not is_complete and self.n_main + len(self.special) < MOST_BINS

    @cached_property
    def other_slot(self) -> int | None:
        """That of the levels which no line lists: the pool, or the slot of those that training never met."""
        return len(self.groups) if self.rare else self.missing_slot - 1 if self.has_other_slot else None

    @cached_property
    def neutral_slots(self) -> frozenset[int]:
        slots = (
            self.missing_slot if at is None else self.slot_of_level.get(at, self.other_slot) for at in self.neutral
        )
        return frozenset(slot for slot in slots if slot is not None)

    def is_thin(self, slot: int) -> bool:
        return self.thin_below is not None and self.tallies[slot].weight < self.thin_below

    def has_no_data(self, slot: int) -> bool:
        """Whether a slot has a neutral line, on which no training row fell."""
        is_code = self.n_main <= slot < self.n_main + len(self.special)
        is_empty = (is_code or slot in self.neutral_slots) and not self.tallies[slot].weight
        return is_empty and any(tally.weight for tally in self.tallies)

    @cached_property
    def unmet(self) -> tuple[int, ...]:
        """The slots of values that training never met, and that were not declared as codes."""
        return (*self.unseen, self.missing_slot) if self.has_no_data(self.missing_slot) else self.unseen

    @property
    def met_missing(self) -> bool:
        return self.missing_slot not in self.unmet

    def written(self, cut: float) -> Cut:
        return Cut(cut, self.closed).written

    @property
    def edges(self) -> Array:
        """The greatest number of each interval but the last."""
        cuts = np.fromiter(self.cuts, float, len(self.cuts))
        return np.nextafter(cuts, -np.inf) if self.closed == "left" else cuts

    @property
    def main_mask(self) -> int:
        return (1 << self.n_main) - 1

    @property
    def missing_has_slot(self) -> bool:
        return self.missing_slot not in self.unseen

    @property
    def fallback(self) -> int:
        """Where a level that training never met is scored."""
        return self.typical if self.other_slot is None else self.other_slot

    @cached_property
    def slot_of_level(self) -> dict[Level, int]:
        slots = dict.fromkeys(self.rare, len(self.groups))
        slots.update((level, slot) for slot, group in enumerate(self.groups) for level in group)
        slots.update((code, self.n_main + place) for place, code in enumerate(self.special))
        return slots

    @cached_property
    def float32_twins(self) -> dict[Level, float]:
        """What float32 makes of each code or level that it cannot hold: -9.899999618530273 of -9.9.

        That value stands for the code in any column, since it may have been widened again. One that could be an
        ordinary value, as 100000000 for the code 99999999, does so only if training met the column as float32.
        """
        twins: dict[float, Level] = {}
        for level in self.slot_of_level if self.value_type == "number" else ():
            with np.errstate(over="ignore"):
                narrow = np.float32(level)
            twin, printed = float(narrow), float(str(narrow))
            could_be_ordinary = twin.is_integer() or twin == printed
            if (
                twin not in self.slot_of_level
                and np.isfinite(twin)
                and (self.is_numeric or printed == level)  # a float32 level is the number that it prints as
                and (self.stored_as == "float32" or not could_be_ordinary)
            ):
                twins.setdefault(twin, level)
        return {level: twin for twin, level in twins.items()}

    @cached_property
    def _slot_of_value(self) -> dict[Level, int]:
        return self.slot_of_level | {twin: self.slot_of_level[level] for level, twin in self.float32_twins.items()}

    @cached_property
    def value_type(self) -> str:
        """What its column holds: "number", "date", "text" or "boolean"."""
        if self.is_numeric:
            return self.kind
        level = next(iter(self.slot_of_level), "")
        return "text" if isinstance(level, str) else "boolean" if isinstance(level, bool) else "number"

    def mask(self, condition: Condition) -> int:
        """The slots in which a condition holds, as bits. Unseen slots follow the fallback."""
        if condition.threshold is not None:
            below = (1 << bisect_right(self.cuts, condition.threshold)) - 1
            bits = below if condition.operator[0] == "<" else self.main_mask - below
        else:
            bits = sum({1 << self.slot_of_level[level] for level in condition.levels})
            if condition.other and self.other_slot is not None:
                bits |= 1 << self.other_slot
        bits |= condition.missing << self.missing_slot
        for slot in self.unseen:
            bits = bits & ~(1 << slot) | (bits >> self.fallback & 1) << slot
        return bits

    def condition(self, bits: int) -> Condition:
        """The condition that holds in these slots, which for numbers must be one end or one code."""
        for slot in self.unseen:
            bits &= ~(1 << slot)
        main = bits & self.main_mask
        missing = bool(bits >> (self.fallback if self.missing_slot in self.unseen else self.missing_slot) & 1)
        if bits == 1 << self.missing_slot:
            return Condition(self.name, "is missing", missing=True)
        if self.is_numeric and main:
            count = main.bit_count()
            below, above = OPERATORS[self.closed]
            operator, cut = (below, count - 1) if main & 1 else (above, self.n_main - count - 1)
            return Condition(self.name, operator, self.cuts[cut], missing=missing, is_date=self.kind == "date")
        levels = [level for slot, group in enumerate(self.groups) if bits >> slot & 1 for level in group]
        levels += [code for place, code in enumerate(self.special) if bits >> (self.n_main + place) & 1]
        return Condition(
            self.name,
            "in",
            levels=tuple(levels),
            other=self.other_slot is not None and bool(bits >> self.other_slot & 1),
            missing=missing,
        )

    def is_plain(self, condition: Condition) -> bool:
        """Whether a condition is exactly the one that its slots would be written as."""
        if any(level not in self.slot_of_level for level in condition.levels):
            return False
        return condition.threshold in (None, *self.cuts) and self.condition(self.mask(condition)) == condition

    def slot_of(self, value: Any) -> int:
        """The slot of one value, before unseen slots are moved to the fallback."""
        table = Table([self.name], 1, lambda _, name: from_objects(name, [value]))
        return int(find_slots([self], table)[0, 0])

    def numbers_in(self, column: Column) -> Array:
        """A column's values, for a numeric feature."""
        if isinstance(column, Numbers) and column.is_date == (self.kind == "date"):
            return column.floats()
        if (
            isinstance(column, Levels)
            and self.kind == "number"
            and not any(isinstance(level, str) for level in column.levels)
        ):
            return column.recoded(column.levels, np.nan, float)
        if (missing := column.missing()).all():
            return np.full(len(missing), np.nan)
        raise self._mismatch(column)

    def level_slots(self, column: Column) -> Array:
        """A column's slots, for a feature with levels."""
        levels = column.as_levels()
        is_date = isinstance(column, Numbers) and column.is_date
        if (
            levels.levels
            and (is_date or isinstance(levels.levels[0], str) != (self.value_type == "text"))
            and not levels.missing().all()
        ):
            raise self._mismatch(column)
        known = self._slot_of_value
        return levels.recoded([known.get(level, UNSEEN) for level in levels.levels], self.missing_slot, np.uint8)

    def _mismatch(self, column: Column) -> InputError:
        if isinstance(column, Levels):
            found = f"values such as {listed(column.levels[:3])}"
        else:
            found = "dates" if column.is_date else "numbers"
        wanted = self.value_type if self.value_type == "text" else f"{self.value_type}s"
        return InputError(f"Column {self.name!r} held {wanted} in training, but now holds {found}.")


def _with_exact_codes(feature: Feature, values: Array) -> Array:
    """The values, with any code that has passed through float32 put back."""
    if feature.special and values.dtype == np.float64:
        for code, twin in feature.float32_twins.items():
            values = np.where(values == twin, float(code), values)
    return values


def find_slots(features: Sequence[Feature], table: Table, ranges: Array | None = None) -> Array:
    """Each row's slot in each feature, with `UNSEEN` for an unknown level.

    `ranges` gets the least and greatest number: of each slot if its shape is (features, 256, 2), and of each feature
    if it is (features, 1, 2).
    """
    slots = np.empty((len(features), table.rows), dtype=np.uint8)
    numeric = [place for place, feature in enumerate(features) if feature.is_numeric]
    numeric.sort(key=lambda place: table.place(features[place].name))  # neighbours may share their cache lines
    for place, feature in enumerate(features):
        if not feature.is_numeric:
            slots[place] = feature.level_slots(table[feature.name])
    for start in range(0, len(numeric), COLUMNS_AT_ONCE):
        places = numeric[start : start + COLUMNS_AT_ONCE]
        band = [features[place] for place in places]
        values = [_with_exact_codes(feature, feature.numbers_in(table[feature.name])) for feature in band]
        # A code is matched in the column's own precision: float32's -9.9 is the code -9.9.
        special: list[list[float]] = [
            np.array(feature.special, dtype=column.dtype).tolist() if feature.special else []
            for feature, column in zip(band, values, strict=True)
        ]
        found = np.empty((len(band), 1 if ranges is None else ranges.shape[1], 2))
        _kernels.bin_columns(values, [feature.edges for feature in band], special, places, slots, found)
        if ranges is not None:
            ranges[places] = found
    return slots


@dataclass(frozen=True)
class Unseen:
    """Rows whose value in one feature training never met, and the first few such values."""

    feature: str
    rows: int
    values: tuple[Level | None, ...]


def settle_unseen(features: Sequence[Feature], table: Table, slots: Array, expected: Collection[str]) -> list[Unseen]:
    """Move values without a slot to their fallback, and describe all that training never met.

    Missing values are `expected` in the features that are named there.
    """
    notes = []
    for feature, own in zip(features, slots, strict=True):
        unmet = feature.unseen if feature.name in expected else feature.unmet
        if feature.is_numeric and not unmet:
            continue
        if not len(own) or own.max() < min(unmet, default=UNSEEN):
            continue
        unseen = own == UNSEEN if not feature.is_numeric else np.zeros(len(own), dtype=bool)
        for slot in feature.unseen:
            unseen |= own == slot
        falls_back = unseen
        if unmet != feature.unseen:
            unseen = falls_back | (own == feature.missing_slot)
        if unseen.any():
            found = table[feature.name].take(unseen).as_levels()
            values = tuple(
                None if code < 0 else found.levels[code] for code in np.unique(found.codes)[: _VALUES_SHOWN + 1]
            )
            notes.append(Unseen(feature.name, int(unseen.sum()), values))
            own[falls_back] = feature.fallback
    return notes


def report_unseen(notes: Sequence[Unseen], on_unseen: str) -> None:
    """One warning or error for all the notes, which may come from several batches."""
    if not notes or on_unseen == "ignore":
        return
    parts = []
    for name in dict.fromkeys(note.feature for note in notes):
        own = [note for note in notes if note.feature == name]
        values = {"missing" if value is None else listed([value]) for note in own for value in note.values}
        shown = first_few(sorted(values), _VALUES_SHOWN)
        parts.append(f"{name!r} in {counted(sum(note.rows for note in own), 'row')} ({shown})")
    message = f"Values that training never met: {'; '.join(parts)}."
    if on_unseen == "error":
        raise InputError(message)
    warn(f"{message} The model's table says how they are scored.")


@dataclass(frozen=True, eq=False)
class SlottedRows:
    """A table, and each row's slot in each of a model's features. `ends` are each number's least and greatest."""

    table: Table
    slots: Array
    ends: Array | None = None

    @classmethod
    def of(
        cls, features: Sequence[Feature], table: Table, expected: Collection[str] = ()
    ) -> tuple["SlottedRows", list[Unseen]]:
        slots = find_slots(features, table, ends := np.zeros((len(features), 1, 2)))
        return cls(table, slots, ends[:, 0]), settle_unseen(features, table, slots, expected)

    def take(self, rows: Array) -> "SlottedRows":
        return SlottedRows(self.table.take(rows), np.ascontiguousarray(self.slots[:, rows]))
