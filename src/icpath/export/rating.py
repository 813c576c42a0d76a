"""A tariff as the table that a rating engine loads: a price is the product of the rows that match, and the exposure.

A value matches at most one row of its feature, and one of each of its pairs. Nothing is approximated. A slope has a
row for each value with its column's decimals, so that a finer one finds none,
and what no finite table can hold is refused.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from icpath.errors import InputError
from icpath.export.tables import csv_text, needs_apostrophe
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import sloped_slots, slot_bounds, slot_groups
from icpath.model.lines.places import slot_at
from icpath.model.ramps import factor_at
from icpath.model.table.figures import multiplier
from icpath.model.terms import Term

MOST_ROWS = 200_000
NO_END = 1e99  # databases do not agree on how infinity is spelt
_CLOSED = {(True, True): "both", (True, False): "left", (False, True): "right", (False, False): "neither"}


class _Match(NamedTuple):
    """The values of one feature that a row takes. `closed` names the ends that are among them."""

    feature: str | None = None
    kind: str | None = None
    level: str | None = None
    lower: float | None = None
    upper: float | None = None
    closed: str | None = None


class _Cell(NamedTuple):
    """With the slot in which those values are scored, and on a slope the one value."""

    match: _Match
    slot: int
    value: float = math.nan


COLUMNS = (*_Match._fields, "multiplier", *(f"{name}_2" for name in _Match._fields))


def rating_rows(model: AdditiveModel, most: int = MOST_ROWS) -> list[tuple[Any, ...]]:
    """Under the `COLUMNS`: the base rate, any collar, the columns that scale it, and the features' and pairs' rows."""
    if not model.is_tariff:
        raise InputError(f"A rating table is for a tariff, and not for the {model.target.loss.name} loss. Use csv.")
    part, nothing = model.parts[0], _Match()
    rows: list[tuple[Any, ...]] = [(*_Match(kind="base"), multiplier(part.base), *nothing)]
    if collar := model.collar:
        rows.append((*_Match(None, "collar", None, collar.low or 0, collar.high or NO_END, "both"), None, *nothing))
    for each in model.offsets:
        rows.append((*_Match(each.column, "exposure" if each.is_exposure else "offset"), None, *nothing))
    by_features: dict[tuple[str, ...], list[Term]] = {(name,): [] for name in model.names if part.shifts[name]}
    for term in part.terms:
        if not term.is_bounded:
            raise InputError(f"{term.text} counts per unit without end, which no table can list. Export to sql.")
        by_features.setdefault(tuple(sorted(term.features, key=model.names.index)), []).append(term)
    for names, terms in sorted(by_features.items(), key=lambda each: (len(each[0]), *map(model.names.index, each[0]))):
        features = list(map(model.feature, names))
        axes = [list(itertools.islice(_cells(feature, terms), most)) for feature in features]
        if len(rows) + math.prod(map(len, axes)) > most:
            raise InputError(
                f"With {' and '.join(map(repr, names))} the table has over {most:,} rows. "
                "Fit in larger units, such as thousands, or without slopes."
            )
        shift = part.shifts[names[0]] if len(names) == 1 else 0.0
        for cells in itertools.product(*axes):
            score = sum(term.coef * _value(term, features, cells) for term in terms) - shift
            rows.append((*cells[0].match, multiplier(score), *(cells[1].match if cells[1:] else nothing)))
    return rows


def _value(term: Term, features: Sequence[Feature], cells: Sequence[_Cell]) -> float:
    return math.prod(factor_at(term, each, cell.slot, cell.value) for each, cell in zip(features, cells, strict=True))


def _cells(feature: Feature, terms: Sequence[Term]) -> Iterator[_Cell]:
    name = feature.name
    if feature.is_numeric:
        yield from _ranges(feature, terms)
    for level, slot in feature.slot_of_level.items():  # of a number, these are its special codes
        if isinstance(level, str):
            yield _Cell(_Match(name, "level", level), slot)
        else:
            number = _plain(float(level)) if isinstance(level, float | bool) else level
            yield _Cell(_Match(name, "level", level_text(level), number, number, "both"), slot)
    if not feature.is_numeric:
        yield _Cell(_Match(name, "other"), feature.fallback)
    yield _Cell(_Match(name, "missing"), feature.missing_slot)


def _ranges(feature: Feature, terms: Sequence[Term]) -> Iterator[_Cell]:
    """Dates count in days since 1970. A band is parted round any special code that lies in it."""
    kind, unit, is_left = "days" if feature.kind == "date" else "band", feature.unit, feature.closed == "left"
    sloped, codes = sloped_slots(feature, terms), sorted(map(float, feature.special))
    if sloped and feature.decimals is None:
        raise InputError(
            f"{feature.name!r} has a slope, and is not known to have few decimals, so no table can list its "
            "multipliers. Round the column and refit, give it bands with SetCuts(slopes=False), or export to sql."
        )
    steps_a_unit: int = 10 ** (feature.decimals or 0)

    def match(lower: float, upper: float, has_lower: bool, has_upper: bool) -> _Match:
        return _Match(feature.name, kind, None, _plain(lower), _plain(upper), _CLOSED[has_lower, has_upper])

    def held_end(end: float, is_held: bool, inwards: int) -> float:
        """The outermost value with the feature's decimals that a band holds."""
        if abs(end) == NO_END:
            return end
        nearest = round(end * steps_a_unit)
        gap = (nearest / steps_a_unit - end) * inwards
        return (nearest if gap > 0 or (gap == 0 and is_held) else nearest + inwards) / steps_a_unit

    for slots in [each for each in slot_groups(feature, terms) if each[0] < feature.n_main] or [(0,)]:
        low, high = slot_bounds(feature, slots)
        low, high = -NO_END if low is None else low / unit, NO_END if high is None else high / unit
        if slots[0] in sloped:
            for step in range(math.floor(low * steps_a_unit), math.ceil(high * steps_a_unit) + 1):
                value = step / steps_a_unit
                if (slot := slot_at(feature, value * unit)) in slots:
                    yield _Cell(match(value, value, True, True), slot, value * unit)
            continue
        for lower, upper in itertools.pairwise([low, *(code for code in codes if low < code < high), high]):
            has_lower, has_upper = is_left and lower not in codes, not is_left and upper not in codes
            if not sloped:
                yield _Cell(match(lower, upper, has_lower, has_upper), slots[0])
                continue
            # Beside rows of single values a band holds both its ends too, so that one comparison serves them all.
            first, last = held_end(lower, has_lower, 1), held_end(upper, has_upper, -1)
            if first <= last:
                yield _Cell(match(first, last, True, True), slots[0])


def _plain(number: float) -> float:
    """Without a decimal point, if it needs none."""
    return int(number) if number % 1 == 0 and abs(number) < 2**53 else number


def to_rating(model: AdditiveModel) -> str:
    """A database must get each name and level as it is, so none can be guarded against a spreadsheet."""
    rows = rating_rows(model)
    for text in (cell for row in rows for cell in row if isinstance(cell, str)):
        if not text or needs_apostrophe(text):
            raise InputError(
                f"{text!r} cannot stand in a CSV file as it is: it would be read as missing, or run as a formula. "
                "Rename it, or take the sheet Rating from the workbook."
            )
    return csv_text([COLUMNS, *rows])
