"""The lines of a feature that no model knows yet, read with the help of the user's options and rows."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.errors import InputError, counted, listed, warn
from icpath.importing.reading.amounts import value_in
from icpath.importing.reading.bands import Unstated
from icpath.importing.reading.cells import Row
from icpath.importing.reading.layouts import Layout, level_layout, number_layout
from icpath.importing.reading.values import Values, check_no_range, values_of
from icpath.model.conditions import Cut, level_text, name_text, number_text
from icpath.model.features import UNSEEN, Feature, find_slots
from icpath.model.lines.directions import SHAPES
from icpath.tables.columns import Column, Level, Levels, plain_level
from icpath.tables.files.options import folded
from icpath.tables.frames import Table


@dataclass(frozen=True)
class Conventions:
    """What the user says of the table, as `import_table` describes it."""

    closed: str | None
    directions: Mapping[str, str]
    special_values: Mapping[str, Sequence[Any]] | Sequence[Any] | None
    categorical_features: Sequence[str]


def new_layout(name: str, rows: Sequence[Row], given: Conventions, data: Table | None) -> Layout:
    column, direction = None if data is None else data[name], given.directions.get(name, "free")
    has_levels = name in given.categorical_features or (isinstance(column, Levels) and bool(column.levels))
    tool = rows[0].tool
    if tool:  # whose ranges all have brackets, and whose levels may be such as "< 0 DM"
        has_levels = has_levels or not any(re.match(r"[\[(]-?(?i:inf|\d)", row.line.text) for row in rows)
    lines = {row: values_of(row, name, has_ranges=not has_levels) for row in rows}
    is_numeric = any(values.range for values in lines.values())
    if not (is_numeric or has_levels):
        check_no_range(lines)
    lines = dict(_with_codes(name, lines, given))
    if is_numeric:
        layout = number_layout(name, _as_the_tool_scores(lines, tool), given.closed, is_strict=False)
    else:
        known = None
        if column is not None:
            levels = column.as_levels()
            known = [levels.levels[code] for code in np.unique(levels.codes) if code >= 0]
        layout = level_layout(name, lines, known, is_ordered=direction in SHAPES)
        if known and layout.feature.rare:  # the rows of a misspelt level would pass for others
            _check_levels_occur(layout, known)
            _check_other(layout.feature, [each.other for each in lines.values() if each.other], known)
    layout = replace(layout, feature=replace(layout.feature, direction=direction))
    if data is not None:
        (slots,) = find_slots([layout.feature], data)
        _check_covers(layout, data[name], slots, rows[0], may_round=given.closed is not None)
        if is_numeric:
            _check_unit(layout.feature, data[name], slots, rows[0])
    return layout


def _as_the_tool_scores(lines: dict[Row, Values], tool: str) -> dict[Row, Values]:
    """In scorecardpy a single number is a special code. toad scores missing values without a line as -1."""
    if tool == "scorecardpy":
        return {row: replace(values, is_special=True) for row, values in lines.items()}
    if tool == "toad" and not any(values.missing for values in lines.values()):
        holding = (row for row, values in lines.items() if values.range and values.range.holds(-1))
        return lines | {row: replace(lines[row], missing="nan") for row in holding}
    return lines


def _check_unit(feature: Feature, column: Column, slots: Array, first: Row) -> None:
    """The outer ranges take any number, so only how the rows spread can show that a column is not the card's."""
    is_ordinary = slots < feature.n_main
    values, used = np.unique(feature.numbers_in(column)[is_ordinary]), len(np.unique(slots[is_ordinary]))
    if used in (0, feature.n_main):
        return
    low, high = (number_text(end, feature.kind == "date") for end in values[[0, -1]])
    found = f"is a line of {feature.name!r}, whose rows lie from {low} to {high}"
    # Weights of evidence are fractions of both signs, one for each line.
    if len(values) <= feature.missing_slot + 1 and values[0] < 0 < values[-1] and (values != values.round(2)).any():
        raise first.line.error(f"{found}, and look like weights of evidence. Give the column as it was before coding.")
    if used > 1:
        return
    error = first.line.error(f"{found}, all in one of its {feature.n_main} ranges. Check the column's unit.")
    if feature.n_main > 2 and len(values) > 1:
        raise error
    warn(str(error))  # a flag may well be the same in all these rows


def _check_levels_occur(layout: Layout, known: Collection[Level]) -> None:
    feature = layout.feature
    if layout.rows[0] and set(known) <= set(feature.rare):
        raise layout.rows[0].line.error(
            f"is a line of {feature.name!r}, whose rows hold none of the levels that its lines name, but such as "
            f"{listed(known, 3)}. Check their spelling, and that the column has not been coded."
        )
    for group, row in zip(layout.feature.groups, layout.rows, strict=False):
        if row and (absent := set(group).difference(known)):
            warn(f"No row has {listed(sorted(map(str, absent)))} of {row.line}. Any other spelling is scored as other.")


def _check_other(feature: Feature, words: Collection[str], known: Collection[Level]) -> None:
    """The line "other" may have meant only the level that is so called."""
    own = [level for level in known if folded(str(level)) in map(folded, words)]
    if own and (rest := [level for level in feature.rare if level in known and level not in own]):
        warn(
            f"In {feature.name!r}, {own[0]!r} is a level, but its line also takes {listed(rest)}, which no line names. "
            "If that is not meant, add them to a line."
        )


def _with_codes(name: str, lines: Mapping[Row, Values], given: Conventions) -> Iterator[tuple[Row, Values]]:
    """A line that says only "special" gets the user's codes. Without any it is left out."""
    stated = given.special_values
    is_text = not any(values.range for values in lines.values()) and not all(
        text.lstrip("-").isdigit() for values in lines.values() for text in values.levels
    )
    if isinstance(stated, Mapping):
        codes = list(stated.get(name, ()))
    else:
        codes = [code for code in stated or () if isinstance(code, str) == is_text]
    mark = next(iter(lines)).line.decimal or "."
    texts = tuple(code if isinstance(code, str) else level_text(plain_level(code)).replace(".", mark) for code in codes)
    named = {text for values in lines.values() for text in values.levels}
    is_bare = {row: values.is_special and not values.levels for row, values in lines.items()}
    if isinstance(stated, Mapping) and not any(is_bare.values()) and (absent := set(texts) - named):
        raise InputError(f"The table has no line for the special codes of {name!r}: {listed(sorted(absent))}.")
    for row, values in lines.items():
        if not is_bare[row]:
            yield (
                row,
                replace(values, is_special=True) if values.levels and set(values.levels) <= set(texts) else values,
            )
        elif own := tuple(text for text in texts if text not in named):
            yield row, replace(values, levels=own, is_exact=True)
        elif row.text("count") and value_in(row.cells["count"]):
            raise row.line.error(f"has rows, but names no code. Give the codes of {name!r} in special_values.")


def _check_covers(layout: Layout, column: Column, slots: Array, first: Row, *, may_round: bool) -> None:
    """The table must say how to score every row."""
    feature = layout.feature

    def gap(row: Row, is_out: Any, what: str, cure: str) -> InputError:
        rows = counted(int(is_out.sum()), "row")
        return row.line.error(f"is a line of {feature.name!r}, which has none for {what}, as in {rows}. {cure}")

    if feature.unseen and not feature.rare and (is_out := slots == feature.missing_slot).any():
        raise gap(first, is_out, "missing values", "Add a line 'missing'.")
    if not feature.has_other_slot and (is_out := slots == UNSEEN).any():
        levels = column.take(is_out).as_levels()
        raise gap(
            first,
            is_out,
            listed((levels.levels[code] for code in np.unique(levels.codes)), 5),
            "Add them to a line, or add a line 'other'.",
        )
    for each in layout.unstated:
        values, is_between = feature.numbers_in(column), math.isfinite(each.high - each.low)
        low, high = np.array([each.low, each.high]).astype(values.dtype)
        if (is_out := (low < values) & (values < high) & (slots < feature.n_main)).any() and not (
            is_between and may_round
        ):
            cure = (
                "Say with closed where they go: 'left' for down, 'right' for up."
                if is_between
                else "Add a line, or widen one."
            )
            raise gap(
                each.row, is_out, f"values such as {number_text(values[is_out][0], feature.kind == 'date')}", cure
            )


def unstated_notes(layouts: Sequence[Layout]) -> list[str]:
    """One note on where the values that the ranges leave out are scored, if there are any."""
    found = [
        f"{name_text(layout.feature.name)} {_where(each, layout.feature.kind == 'date')} as {each.row.line.text}"
        for layout in layouts
        for each in sorted(layout.unstated, key=lambda each: each.low)
    ]
    return [f"Values that the table leaves out are scored thus: {'; '.join(found)}."] if found else []


def _where(values: Unstated, is_date: bool) -> str:
    low, high = Cut(values.low, "right").written, Cut(values.high, "left").written
    if math.isfinite(high.value - low.value):
        return f"between {number_text(values.low, is_date)} and {number_text(values.high, is_date)}"
    if math.isfinite(low.value):
        return f"{low.above} {number_text(low.value, is_date)}"
    return f"{high.below} {number_text(high.value, is_date)}"
