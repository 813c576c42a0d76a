"""The lines of a feature that no model knows yet, read with the help of the user's options and rows."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from icpath.arrays import Array
from icpath.errors import InputError, counted, listed, warn
from icpath.importing.given import Given
from icpath.importing.reading.cells import Row
from icpath.importing.reading.layouts import Layout, Lines, level_layout, number_layout
from icpath.importing.reading.values import Values, check_no_range, values_of
from icpath.model.conditions import Cut, level_text, number_text, range_text
from icpath.model.features import UNSEEN, find_slots
from icpath.model.lines.directions import SHAPES
from icpath.tables.columns import Column, Level, Levels, plain_level
from icpath.tables.files.options import folded


def new_layout(name: str, rows: Sequence[Row], given: Given) -> Layout:
    sample, direction, tool = given.sample, given.directions.get(name, "free"), rows[0].tool
    column = sample.table[name] if sample else None
    has_levels = name in given.categorical_features or (isinstance(column, Levels) and bool(column.levels))
    if tool:  # whose ranges all have brackets, and whose levels may be such as "< 0 DM"
        has_levels = has_levels or not any(re.match(r"[\[(]-?(?i:inf|\d)", row.line.text) for row in rows)
    lines = {row: values_of(row, name, has_ranges=not has_levels) for row in rows}
    is_numeric = any(values.range for values in lines.values())
    if not (is_numeric or has_levels):
        check_no_range(lines)
    lines = dict(_with_codes(name, lines, given, is_numeric))
    if is_numeric:
        layout = number_layout(name, _as_the_tool_scores(lines, tool), given.closed, is_strict=False)
    else:
        known = levels_in(column) if column else None
        layout = level_layout(name, lines, known, is_ordered=direction in SHAPES)
        if known and layout.feature.rare:
            _check_other(layout, lines, known)
    if sample and column:
        (slots,) = find_slots([layout.feature], sample.table)
        _check_covers(layout, column, slots)
        if is_numeric:
            _check_numbers(layout, layout.feature.numbers_in(column), slots, may_round=given.closed is not None)
    return replace(layout, feature=replace(layout.feature, direction=direction))


def levels_in(column: Column) -> list[Level]:
    """Those that occur."""
    found = column.as_levels()
    return [found.levels[code] for code in np.unique(found.codes) if code >= 0]


def _as_the_tool_scores(lines: dict[Row, Values], tool: str) -> dict[Row, Values]:
    """In scorecardpy a single number is a special code. toad scores missing values without a line as -1."""
    if tool == "scorecardpy":
        return {row: replace(values, is_special=True) for row, values in lines.items()}
    if tool == "toad" and not any(values.missing for values in lines.values()):
        holding = (row for row, values in lines.items() if values.range and values.range.holds(-1))
        return lines | {row: replace(lines[row], missing="nan") for row in holding}
    return lines


def _with_codes(name: str, lines: Lines, given: Given, is_numeric: bool) -> Iterator[tuple[Row, Values]]:
    """A line that says only "special" gets the user's codes. Without any it is left out."""
    stated, named = given.special_values, {text for values in lines.values() for text in values.levels}
    if isinstance(stated, Mapping):
        codes = stated.get(name, ())
    else:
        is_text = not is_numeric and not all(text.lstrip("-").isdigit() for text in named)
        codes = [code for code in stated or () if isinstance(code, str) == is_text]
    mark = next(iter(lines)).line.decimal or "."
    texts = [code if isinstance(code, str) else level_text(plain_level(code)).replace(".", mark) for code in codes]
    unnamed = tuple(text for text in texts if text not in named)
    bare = [row for row, values in lines.items() if values.is_special and not values.levels]
    if isinstance(stated, Mapping) and unnamed and not bare:
        raise InputError(f"The table has no line for the special codes of {name!r}: {listed(unnamed)}.")
    for row, values in lines.items():
        if row not in bare:
            are_codes = bool(values.levels) and set(values.levels) <= set(texts)
            yield row, replace(values, is_special=values.is_special or are_codes)
        elif unnamed:
            yield row, replace(values, levels=unnamed, is_exact=True)
        elif row["count"].text and row["count"].number:
            raise row.error(f"has rows, but names no code. Give the codes of {name!r} in special_values.")


def _check_other(layout: Layout, lines: Lines, known: Collection[Level]) -> None:
    """On the line "other", the rows of a misspelt level would pass unnoticed."""
    feature = layout.feature
    if set(known) <= set(feature.rare):
        raise layout.error(
            f"whose rows hold none of the levels that its lines name, but such as {listed(known, 3)}. "
            "Check their spelling, and that the column has not been coded."
        )
    for group, row in zip(feature.groups, layout.rows.values(), strict=False):
        if absent := set(group).difference(known):
            warn(f"No row has {listed(sorted(map(str, absent)))} of {row.line}. Any other spelling is scored as other.")
    word = folded(lines[layout.rows[feature.fallback]].other)  # which may have meant only the level that is so called
    own = [level for level in known if folded(str(level)) == word]
    if own and (rest := [level for level in feature.rare if level in known and level not in own]):
        warn(
            f"In {feature.name!r}, {own[0]!r} is a level, but its line also takes {listed(rest)}, which no line names. "
            "If that is not meant, add them to a line."
        )


def _gap(row: Row, is_out: Array, what: str, cure: str) -> InputError:
    return row.error(
        f"is a line of {row.feature!r}, which has none for {what}, as in {counted(is_out.sum(), 'row')}. {cure}"
    )


def _check_covers(layout: Layout, column: Column, slots: Array) -> None:
    """The table must say how to score every row."""
    feature, first = layout.feature, layout.rows[0]
    if feature.unseen and not feature.rare and (is_out := slots == feature.missing_slot).any():
        raise _gap(first, is_out, "missing values", "Add a line 'missing'.")
    if not feature.has_other_slot and (is_out := slots == UNSEEN).any():
        levels = listed(levels_in(column.take(is_out)), 5)
        raise _gap(first, is_out, levels, "Add them to a line, or add a line 'other'.")


def _check_numbers(layout: Layout, values: Array, slots: Array, *, may_round: bool) -> None:
    """The outer ranges take any number, so only where the rows lie can show that a column is not the card's."""
    feature, is_date = layout.feature, layout.feature.kind == "date"
    values, used = values[slots < feature.n_main], len(np.unique(slots[slots < feature.n_main]))
    for *ends, row in layout.unstated:
        low, high = np.array(ends).astype(values.dtype)
        is_out, is_between = (low < values) & (values < high), math.isfinite(high - low)
        if is_out.any() and not (is_between and may_round):
            cure = "Say with closed where they go: 'left' for down, 'right' for up."
            what = f"values such as {number_text(values[is_out][0], is_date)}"
            raise _gap(row, is_out, what, cure if is_between else "Add a line, or widen one.")
    if used in (0, feature.n_main):
        return
    values = np.unique(values)
    found = f"whose rows lie from {number_text(values[0], is_date)} to {number_text(values[-1], is_date)}"
    # Weights of evidence are fractions of both signs, one for each line.
    if len(values) <= feature.missing_slot + 1 and values[0] < 0 < values[-1] and (values != values.round(2)).any():
        raise layout.error(f"{found}, and look like weights of evidence. Give the column as it was before coding.")
    if used == 1:
        error = layout.error(f"{found}, all in one of its {feature.n_main} ranges. Check the column's unit.")
        if feature.n_main > 2 and len(values) > 1:
            raise error
        warn(str(error))  # a flag may well be the same in all these rows


def unstated_notes(layouts: Sequence[Layout]) -> list[str]:
    """One note on where the values that the ranges leave out are scored, if there are any."""
    found = []
    for layout in layouts:
        for low, high, row in sorted(layout.unstated):
            ends = Cut(low, "right").written, Cut(high, "left").written
            found.append(f"{range_text(layout.feature.name, *ends, layout.feature.kind == 'date')} as {row.line.text}")
    return [f"Values that the table leaves out are scored thus: {'; '.join(found)}."] if found else []
