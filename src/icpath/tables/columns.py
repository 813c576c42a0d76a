"""The two kinds of column that everything above this folder works with."""

import datetime as dt
import decimal
import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath import _kernels
from icpath.arrays import Array
from icpath.errors import InputError

Level = str | bool | int | float
_FEW_CODES = 4096
_EPOCH = dt.datetime(1970, 1, 1)


@dataclass(frozen=True, eq=False)
class Numbers:
    """Numbers, with NaN for missing. Dates are seconds since 1970, in UTC if they had a zone."""

    name: str
    values: Array
    is_date: bool = False
    is_duration: bool = False  # in seconds

    @property
    def float_type(self) -> type:
        return np.float32 if self.values.itemsize <= 2 or self.values.dtype == np.float32 else np.float64

    @property
    def holds_floats(self) -> bool:
        """As the kernels can read them."""
        return self.values.dtype in (np.float32, np.float64) and self.values.flags.aligned

    def floats(self) -> Array:
        """The values as float32 or float64, copied only if they are neither."""
        return self.values if self.holds_floats else self.values.astype(self.float_type)

    def take(self, rows: Any) -> "Numbers":
        return Numbers(self.name, self.values[rows], self.is_date, self.is_duration)

    def missing(self) -> Array:
        return np.asarray(self.values != self.values)

    def as_levels(self) -> "Levels":
        """The same column as codes."""
        values = self.values
        if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and values.max() < _FEW_CODES:
            occurs = np.bincount(values.astype(np.intp, copy=False)) > 0  # far quicker than a sort
            codes = (occurs.cumsum() - 1)[values]
            return Levels(self.name, codes, tuple(np.flatnonzero(occurs).tolist()))
        known = ~self.missing()
        distinct, inverse = np.unique(values[known], return_inverse=True)
        codes = np.full(len(values), -1)
        codes[known] = inverse
        # Through text, so that float32's 0.1 is the level 0.1.
        levels = (plain_number(value if isinstance(value, np.integer) else float(str(value))) for value in distinct)
        return Levels(self.name, codes, tuple(levels))


@dataclass(frozen=True, eq=False)
class Levels:
    """Codes into `levels`, with -1 for missing. Not every level need occur."""

    name: str
    codes: Array
    levels: tuple[Level, ...]
    ordered: bool = False

    def take(self, rows: Any) -> "Levels":
        return Levels(self.name, self.codes[rows], self.levels, self.ordered)

    def missing(self) -> Array:
        return self.codes < 0

    def as_levels(self) -> "Levels":
        return self

    def in_order(self, order: Sequence[Level]) -> "Levels":
        """As an ordered column, in which levels that `order` lacks come last."""
        places = {level: place for place, level in enumerate(order)}
        levels = sorted(self.levels, key=lambda level: places.get(level, len(places)))
        return Levels(self.name, self.recoded(list(map(levels.index, self.levels)), -1, np.intp), tuple(levels), True)

    def recoded(self, by_level: Sequence[Any], missing: Any, dtype: Any) -> Array:
        return looked_up(np.array([*by_level, missing], dtype=dtype), self.codes)


Column = Numbers | Levels


def looked_up(values: Array, codes: Array) -> Array:
    """`values[codes]`. For slots and codes it needs no widened copy of the codes, and runs on all threads."""
    if values.dtype not in (np.uint8, np.int32):
        return values.take(codes)
    _kernels.recode(codes, values, found := np.empty(len(codes), values.dtype))
    return found


def plain_number(value: Any) -> int | float:
    """A Python number, whole if it can be."""
    if isinstance(value, numbers.Integral):
        return int(value)
    return int(value) if float(value).is_integer() and abs(value) < 2**63 else float(value)


def plain_level(value: Any) -> Level:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return plain_number(value) if isinstance(value, numbers.Real | decimal.Decimal) else str(value)


def to_seconds(value: Any) -> float:
    if isinstance(value, str):
        value = dt.datetime.fromisoformat(value)
    if isinstance(value, np.datetime64):
        return float(seconds_of(np.array([value]))[0])
    if not isinstance(value, dt.datetime):
        value = dt.datetime(value.year, value.month, value.day)
    if value.tzinfo is not None:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    return float((value - _EPOCH) // dt.timedelta(microseconds=1)) / 1e6


def to_datetime(seconds: float) -> dt.datetime:
    return _EPOCH + dt.timedelta(seconds=seconds)


def seconds_of(values: Array) -> Array:
    """Dates or durations, to the microsecond."""
    micro = values.astype(f"{values.dtype.kind}8[us]")
    return np.where(np.isnat(micro), np.nan, micro.view(np.int64) / 1e6)


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, float | np.generic | decimal.Decimal) and bool(value != value)


def from_codes(
    name: str, codes: Array, distinct: Sequence[Any], *, categorical: bool = False, ordered: bool = False
) -> Column:
    """A column from codes into Python objects, typed by what those objects are."""
    kinds = set(map(type, distinct))
    if kinds == {str}:
        return Levels(name, codes, tuple(distinct), ordered)
    absent = [is_missing(value) for value in distinct]
    if any(absent):
        codes = np.append(np.where(absent, -1, np.cumsum(np.logical_not(absent)) - 1), -1)[codes]
        present = [value for value, gone in zip(distinct, absent, strict=True) if not gone]
        return from_codes(name, codes, present, categorical=categorical, ordered=ordered)

    def all_are(*types: Any) -> bool:
        return all(issubclass(kind, types) for kind in kinds)

    if kinds and all_are(bool, np.bool_):
        return Levels(name, np.array([*distinct, -1], dtype=np.int64)[codes], (False, True), ordered=True)
    if kinds and all_are(dt.date, np.datetime64):
        return Numbers(name, np.array([*map(to_seconds, distinct), np.nan])[codes], is_date=True)
    if all_are(numbers.Real, decimal.Decimal, np.bool_):
        if categorical and kinds:
            return Levels(name, codes, tuple(map(plain_number, distinct)), ordered)
        return Numbers(name, np.array([*distinct, np.nan], dtype=float)[codes])
    if all_are(dt.timedelta):
        return Numbers(
            name, np.array([*(value.total_seconds() for value in distinct), np.nan])[codes], is_duration=True
        )
    if any(issubclass(kind, complex) for kind in kinds):
        raise InputError(f"Complex data not supported: column {name!r} holds complex numbers.")
    # Mixed objects become text, where two of them may read alike.
    places: dict[Level, int] = {}
    merged = [places.setdefault(str(plain_level(value)), len(places)) for value in distinct]
    return Levels(name, np.array([*merged, -1])[codes], tuple(places), ordered)


def from_objects(name: str, values: Sequence[Any]) -> Column:
    places: dict[Any, int] = {}
    try:
        codes = np.array([places.setdefault(value, len(places)) for value in values], dtype=np.int64)
    except TypeError:
        kind = next(type(each).__name__ for each in values if not isinstance(each, Hashable) or isinstance(each, tuple))
        raise TypeError(
            "Each cell of the X argument must be a string, a number, a boolean or a date, "
            f"but column {name!r} holds a {kind}."
        ) from None
    return from_codes(name, codes, list(places))


def from_array(name: str, values: Array) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        return from_objects(name, values.tolist())
    match values.dtype.kind:
        case "f" | "i" | "u":
            return Numbers(name, values)
        case "b":
            return Levels(name, values.astype(np.int8), (False, True), ordered=True)
        case "M" | "m":
            return Numbers(name, seconds_of(values), values.dtype.kind == "M", values.dtype.kind == "m")
    return from_objects(name, values.astype(str).tolist() if values.dtype.kind == "S" else values.tolist())
