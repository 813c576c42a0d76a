"""A grid of cells as a table of points: its header, the lines under that, and their decimal mark."""

import re
from collections.abc import Iterator
from dataclasses import replace

from icpath.errors import InputError
from icpath.export.tables import needs_apostrophe
from icpath.importing.reading.amounts import decimal_mark
from icpath.importing.reading.cells import QUOTED, TOOL_SEPARATOR, Cell, Grid, PointsTable, Row, unquoted
from icpath.importing.reading.headings import Columns, no_header, plain_heading, roles_in, tool_of
from icpath.importing.reading.risks import risks_in
from icpath.model.conditions import name_text
from icpath.model.records import Offset
from icpath.model.table.figures import COLLAR_LOW
from icpath.model.table.notes import COLLAR_HOLDS
from icpath.tables.files.options import folded

_SEPARATORS = {"scorecardpy": TOOL_SEPARATOR, "toad": ",(?! )", "skorecard": ", "}
_BASES = (
    *("base", "constant", "intercept", "(intercept)", "base points", "basepoints", "base score", "starting points"),
    *("base rate", "base premium"),
)
_NOTHING = ("", "na", "n/a", "nan", "all")
_TYPED_NUMBER = r"\d,\d|\.\d\d0\b"  # we write no comma in a number, and no 0 at the end of a fraction


def table_in(name: str, grid: Grid, columns: Columns, decimal: str | None, *, is_point_likely: bool) -> PointsTable:
    texts = [[cell.text for cell in cells] for cells in grid]
    found = ((start, roles_in(own, columns)) for start, own in enumerate(texts))
    start, roles = next((each for each in found if each[1]), (0, {}))
    if not roles:
        raise no_header(texts, columns)
    header = Row("", {role: grid[start][at] for role, at in roles.items()})
    for role, at in roles.items():
        spelling = folded if role in columns else plain_heading
        for cell in grid[start][at + 1 :]:
            if spelling(cell.text) == spelling(header[role].text):
                raise cell.error(f"repeats the heading of {header[role].place}. Keep one.")
    rows = list(_lines(grid[start:], roles, tool_of(texts[start:], roles)))
    if not rows:
        raise InputError("The table has no lines under its header.")
    _settle_decimal_marks(rows, decimal, is_point_likely or header.is_exported)
    collars = (cell for cells in grid[:2] for cell in cells if cell.text == COLLAR_LOW or COLLAR_HOLDS in cell.text)
    table = PointsTable(name, header, rows, collar=next(collars, None))
    if not header.is_exported:
        return table
    named = {role: rows[0][role].text for role in ("exposure", "offset")}
    offsets = tuple(Offset(_name_in(text) or text, role == "exposure") for role, text in named.items() if text)
    risks = risks_in(grid) if "horizon" in texts[start] else ()
    return replace(table, offsets=offsets, risks=risks)


def _settle_decimal_marks(rows: list[Row], decimal: str | None, is_point_likely: bool) -> None:
    """What a program wrote has a point, and says nothing of what people typed."""
    for row in rows:
        text = row["line"].text
        if row.is_exported and name_text(row.feature) in text and not re.search(_TYPED_NUMBER, text):
            row.cells["line"] = replace(row["line"], decimal=".")

    def typed(*roles: str) -> list[str]:
        return [row[role].text for row in rows for role in roles if not row[role].decimal]

    mark = decimal or decimal_mark(typed("line", "lower", "upper"), typed("value"), is_point_likely=is_point_likely)
    for row in rows:
        row.cells.update({role: replace(cell, decimal=mark) for role, cell in row.cells.items() if not cell.decimal})


def _without_apostrophe(cell: Cell) -> Cell:
    """The one that keeps text from being run as a formula."""
    return replace(cell, text=cell.text[1:]) if cell.text.startswith("'") and needs_apostrophe(cell.text) else cell


def _name_in(quoted: str) -> str:
    """The name that we write so, in quotes. "" if there is none."""
    name = unquoted(quoted) or ""
    return name if name_text(name) == quoted else ""


def _exported_name(row: Row) -> str:
    """A cell loses the spaces round a name, but we also write such a name in quotes: in this cell, or in the line."""
    text, in_line = row["feature"].text, re.search(QUOTED, row.line.text)
    name = _name_in(in_line[0]) if in_line and not row.line.text.startswith(f"{text} in {{") else ""
    return _name_in(text) or (name if name and name.split() == text.split() else text)


def _lines(grid: Grid, roles: dict[str, int], tool: str) -> Iterator[Row]:
    """The grid starts with its header. A feature and a class are carried down into empty cells."""
    feature = label = ""
    header, separator = [plain_heading(cell.text) for cell in grid[0]], _SEPARATORS.get(tool, "")
    if "line" in roles and any(TOOL_SEPARATOR in cells[roles["line"]].text for cells in grid):
        separator = TOOL_SEPARATOR
    for cells in grid:
        row = written = Row("", {role: cells[at] for role, at in roles.items()})
        if "reason" not in roles:  # our workbook keeps text inert without apostrophes
            row = Row("", {role: _without_apostrophe(cell) for role, cell in row.cells.items()})
        name, value = _exported_name(row) if row.is_exported else row["feature"].text, row["value"].text
        if written["line"].text.startswith(f"{name} "):  # any apostrophe is the name's
            row.cells["line"] = written["line"]
        first = next((cell.text for cell in cells if cell.text), "#")
        if (first.startswith(("#", "//")) and not value) or [plain_heading(cell.text) for cell in cells] == header:
            continue  # a comment, or the header
        label, line = row["class"].text or label, folded(row.line.text)
        if tool == "skorecard" and not line:
            continue  # a bucket that takes no value
        if row.is_exported and not (name or value) and line in ("baseline", "threshold", "total"):
            if line == "total" and "horizon" in header:
                continue  # a survival score's risks, which are read apart
            raise row.error(
                "belongs to a model with a baseline, thresholds or risk groups, which a plain table cannot hold. "
                "Import the model's own workbook."
            )
        is_base = folded(name) in _BASES and (line.strip("-/\u2013\u2014") in _NOTHING + _BASES or tool == "skorecard")
        if is_base or (not name and line in _BASES):
            if not name and feature and line in _BASES[:2] and "reason" not in roles:
                raise row.error(f"may be the base or a level of {feature!r}. Write which in the feature's column.")
            feature = ""
        else:
            feature = name or feature
            if not (line or value):
                continue  # a feature's name above its lines, or a remark
            if not feature:
                raise row["feature"].error("is empty, but must name the feature.")
            if not line:
                raise row.error(
                    f"is empty, but must give the range or the levels of {feature!r}, or say missing. "
                    "If these points are for every row, call the feature base."
                )
        yield Row(feature, row.cells, label, tool, separator)
