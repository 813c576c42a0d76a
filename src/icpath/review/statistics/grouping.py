"""Rows put in groups by one column: its levels, ranges of its numbers, or periods in their order."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.errors import InputError, check_choice
from icpath.model.conditions import interval_text, level_text
from icpath.tables.columns import Column, Levels, Numbers
from icpath.tables.files.values import DATE_ORDERS, dates, look_like_dates

NO_ORDER = "The order of the periods cannot be told. Use dates, numbers or an ordered category."
MOST_GROUPS, MOST_PERIODS = 30, 400
_FEW_VALUES = 12  # so few numbers are shown one by one, as months would be
_FILLED = 0.75
PERIODS = ("day", "week", "month", "quarter", "year")


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's place among the groups, and their names. Periods that lack `has_order` are in that of the rows."""

    codes: Array
    names: list[str]
    has_order: bool = True

    def members(self) -> Iterator[Array]:
        """The places of each group's rows."""
        ends = np.bincount(self.codes, minlength=len(self.names)).cumsum()
        return iter(np.split(np.argsort(self.codes, kind="stable"), ends[:-1]))


def without_empty(codes: Array, names: list[str]) -> Grouping:
    """The code -1 becomes a last group, of missing values."""
    codes = np.where(codes < 0, len(names), codes)
    occurs = np.bincount(codes, minlength=len(names) + 1) > 0
    return Grouping((occurs.cumsum() - 1)[codes], list(itertools.compress([*names, "missing"], occurs)))


def groups_in(
    column: Column, weight: Floats, bands: int, special: tuple[float, ...] = (), closed: str = "right"
) -> Grouping:
    """None is empty. Many numbers go in about so many `bands`, and the rarest of many levels are pooled."""
    if isinstance(column, Numbers) and (column.is_date or _are_many(column.values)):
        return ranges_in(column, weight, bands, special, closed)
    levels = column.as_levels()
    names, known = list(map(level_text, levels.levels)), ~levels.missing()
    sizes = np.bincount(levels.codes[known], weight[known], len(names))
    order = np.arange(len(names)) if isinstance(column, Numbers) or column.ordered else np.argsort(names)
    least = np.sort(sizes)[-MOST_GROUPS] if np.count_nonzero(sizes) > MOST_GROUPS else 0.0
    kept = order[sizes[order] > least].tolist()
    return without_empty(_places_in(kept, levels), [*(names[code] for code in kept), "(other)"])


def _are_many(values: Array) -> bool:
    return any(len(np.unique(some)) > _FEW_VALUES for some in (values[:1000], values))


def _places_in(order: list[int], column: Levels) -> Array:
    """Each row's place in an order of some levels. Other levels come last, and a missing value gets -1."""
    places = np.full(len(column.levels), len(order))
    places[order] = range(len(order))
    return column.recoded(places.tolist(), -1, np.intp)


def ranges_in(
    column: Numbers, weight: Floats, bands: int, special: tuple[float, ...], closed: str = "right"
) -> Grouping:
    values = column.floats()
    is_code = [values == values.dtype.type(code) for code in special]
    plain = ~np.any([column.missing(), *is_code], axis=0)
    cuts = np.zeros(0)
    if plain.any() and bands > 1:
        sign = -1 if closed == "left" else 1  # classes that are closed on the left are those of the negated values
        signed, shares = sign * values[plain], np.arange(1, bands) / bands
        signed, weight = in_order(signed, weight[plain])
        reached = weight.cumsum()
        cuts = signed[(reached / reached[-1]).searchsorted(shares)]
        cuts = np.unique(sign * cuts[np.isfinite(cuts) & (cuts < signed.max())])
    codes = np.where(plain, np.searchsorted(cuts, values, "right" if closed == "left" else "left"), -1)
    for place, rows in enumerate(is_code, len(cuts) + 1):
        codes[rows] = place
    ends = itertools.pairwise([None, *(float(str(cut)) for cut in cuts), None])  # through text, for float32
    names = [interval_text(column.name, low, high, column.is_date, closed) for low, high in ends]
    return without_empty(codes, names + [f"{level_text(code)} (special)" for code in special])


def in_order(values: Array, weight: Floats) -> tuple[Array, Floats]:
    """Both by rising value. Missing values come last."""
    if weight.min() == weight.max():
        return np.sort(values), weight
    order = values.argsort()
    return values[order], weight[order]


def periods_in(column: Column, every: str | None) -> Grouping:
    """In the order of time. Dates and counted periods may leave one empty. Any other value is a period."""
    missing = column.missing()
    if missing.any():
        raise InputError(
            f"The period {column.name!r} is missing in {missing.sum():,} of {len(missing):,} rows. Fill or drop those."
        )
    check_choice("every", every or "month", PERIODS)
    if isinstance(column, Numbers) and column.is_date:
        return _by_calendar(column, every or "month")
    levels = column.as_levels()
    texts = list(map(level_text, levels.levels)) if isinstance(column, Numbers) else list(map(str, levels.levels))
    if (moments := _as_dates(column.name, texts)) is not None:
        found = _by_calendar(Numbers(column.name, moments[levels.codes], True), every or "month")
        if every is None and (moments.astype("datetime64[s]").astype("datetime64[M]") == moments.astype("M8[s]")).all():
            own = dict(zip(found.codes.tolist(), levels.codes.tolist(), strict=True))  # months keep the user's names
            found.names[:] = [texts[own[place]] if place in own else name for place, name in enumerate(found.names)]
        return found
    if isinstance(column, Numbers):
        _refuse_serial_numbers(column.name, texts)
    if every is not None:
        raise InputError(f"every={every!r} needs dates, but {column.name!r} holds none.")
    if isinstance(column, Numbers) and _are_counted(np.array(levels.levels)):
        first, last = int(column.values.min()), int(column.values.max())
        _check_count(column.name, last - first + 1)
        return Grouping((column.values - first).astype(np.intp), list(map(str, range(first, last + 1))))
    order, has_order = list(range(len(levels.levels))), True
    if isinstance(column, Levels) and not column.ordered:
        order, has_order = _order_of_text(levels)
    _check_count(column.name, len(order))
    return Grouping(_places_in(order, levels), [level_text(levels.levels[code]) for code in order], has_order)


def _as_dates(name: str, texts: list[str]) -> Floats | None:
    """In seconds, if every one is a date or a month in one spelling, such as "Oct 2024", 202410 or 20241003."""
    cells = pl.Series(texts, dtype=pl.String).str.replace(r"^((?:19|20)\d\d)(\d\d)$", "${1}-${2}")
    cells = cells.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}")
    if not look_like_dates(cells).all():
        return None
    attempts = (dates(cells, order) for order in (*DATE_ORDERS, "%b-%y"))
    readings = [each for each in attempts if not each.has_nulls()]
    if any(not each.equals(readings[0]) for each in readings):
        raise InputError(f"{name!r} holds text such as {texts[0]!r}, which could be more than one date. Pass dates.")
    return readings[0].dt.epoch("s").cast(pl.Float64).to_numpy() if readings else None


def _are_counted(numbers: Array) -> bool:
    """Whether these distinct numbers go 1, 2, 3 with few gaps, each of which is then an empty period."""
    return numbers.dtype.kind == "i" and len(numbers) >= _FILLED * (np.ptp(numbers) + 1)


def _refuse_serial_numbers(name: str, texts: list[str]) -> None:
    """A number of five digits or more is a period only as a year and its quarter or week. Others count days or seconds.

    Each program counts from a day of its own, so the date cannot be told.
    """
    is_period = re.compile(r"-?\d{1,4}(\.\d+)?|(19|20)\d\d([1-4]|[0-4]\d|5[0-3])").fullmatch
    if example := next((text for text in texts if not is_period(text)), None):
        raise InputError(
            f"{name!r} holds numbers such as {example}, which look like dates as serial numbers: days as Excel, SAS or "
            "Stata count them, or seconds. Save the column as dates, such as 2024-01-31; or as text, if they are names."
        )


def _check_count(name: str, periods: int, span: str = "") -> None:
    if periods > MOST_PERIODS:
        raise InputError(
            f"{name!r} makes {periods:,} periods{span}, but there may be at most {MOST_PERIODS}. "
            "Check its values, or choose longer periods."
        )


def _order_of_text(column: Levels) -> tuple[list[int], bool]:
    """Text such as "2024-Q1" or "week 12" is ordered by its numbers. Any other has no order that can be told."""
    present, first_rows = np.unique(column.codes, return_index=True)
    texts = {code: str(column.levels[code]) for code in present[np.argsort(first_rows)].tolist()}
    numbers = {code: re.findall(r"\d+", text) for code, text in texts.items()}
    numbers = {code: own[::-1] if len(own) == 2 and len(own[1]) == 4 else own for code, own in numbers.items()}
    are_alike = len({re.sub(r"\d+", "0", text) for text in texts.values()}) == 1
    if are_alike and all(len(own) < 2 or len(own[0]) == 4 for own in numbers.values()):
        return sorted(texts, key=lambda code: list(map(int, numbers[code]))), True
    return list(texts), False


def _by_calendar(column: Numbers, every: str) -> Grouping:
    unit, length = {"day": ("D", 1), "week": ("D", 7), "month": ("M", 1), "quarter": ("M", 3), "year": ("Y", 1)}[every]
    lead = 3 if every == "week" else 0  # weeks start on Monday, and 1970 began on a Thursday
    moments = np.floor(column.values).astype(np.int64).astype("datetime64[s]")
    counts = (moments.astype(f"datetime64[{unit}]").astype(np.int64) + lead) // length
    _check_count(column.name, int(np.ptp(counts)) + 1, f", from {moments.min()!s:.10} to {moments.max()!s:.10}")
    starts = (np.arange(counts.min(), counts.max() + 1) * length - lead).astype(f"datetime64[{unit}]")
    names = list(map(str, starts))
    if every == "quarter":
        names = [f"{name[:-3]}-Q{int(name[-2:]) // 3 + 1}" for name in names]
    return Grouping(counts - counts.min(), names)
