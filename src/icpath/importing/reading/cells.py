"""A table of points as rows of cells, each of which knows where it is."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from icpath.errors import InputError, listed
from icpath.export.tables import needs_apostrophe
from icpath.importing.reading.headings import Columns, no_header, plain_heading, roles_in, tool_of
from icpath.model.conditions import name_text
from icpath.tables.files.options import folded

QUOTED = r'"(?:[^"\\]|\\.)*"'
TOOL_SEPARATOR = "%,%"  # between levels, in the cards of scorecardpy and R's scorecard
NAMED_SPECIAL = "Special: "  # before the name of a line of codes, in skorecard's cards
_SEPARATORS = {"scorecardpy": TOOL_SEPARATOR, "toad": ",(?! )", "skorecard": ", "}

_BASES = (
    *("base", "constant", "intercept", "(intercept)", "base points", "basepoints", "base score", "starting points"),
    *("base rate", "base premium"),
)
_NOTHING = ("", "na", "n/a", "nan", "all")


@dataclass(frozen=True)
class Cell:
    """`place` is such as "cell C7". `decimal` is the decimal mark of its numbers, if that is known."""

    place: str
    text: str = ""
    decimal: str | None = None
    untrimmed: str = ""

    def __str__(self) -> str:
        return f"{self.place} ({listed([self.text])})" if self.text else self.place

    def error(self, problem: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{str(self)[0].upper()}{str(self)[1:]} {problem}")


@dataclass(frozen=True, eq=False)
class Row:
    """One line of the table. `feature` is "" for the base, and is carried down into empty cells, as `label` is.

    `tool` is the one that wrote the table, if any. Where there is a pattern `separator`, nothing else parts levels.
    """

    feature: str
    label: str
    cells: dict[str, Cell]
    tool: str = ""
    separator: str = ""

    @property
    def is_exported(self) -> bool:
        """Whether it is from our own CSV, frame or workbook."""
        return "takes_unseen" in self.cells or "reason" in self.cells

    def text(self, role: str) -> str:
        return self.cells[role].text if role in self.cells else ""

    @property
    def line(self) -> Cell:
        """The cell that says which values it takes."""
        own = [self.cells[role] for role in ("line", "levels", "lower", "upper") if role in self.cells]
        first = next((cell for cell in own if cell.text), own[0])
        if first is self.cells.get("lower") and self.text("upper") not in ("", first.text):
            return replace(first, text=f"{first.text} to {self.text('upper')}")
        return first


def unquoted(text: str) -> str | None:
    """Text in quotes, with Python's escapes. None if it is not that."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of a backslash that escapes nothing
            found = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return None
    return found if isinstance(found, str) else None


def _without_apostrophe(cell: Cell) -> Cell:
    """The one that keeps text from being run as a formula."""
    return replace(cell, text=cell.text[1:]) if cell.text.startswith("'") and needs_apostrophe(cell.text) else cell


def _exported_name(row: Row) -> str:
    """A cell loses the spaces round a name, but we also write such a name in quotes: in this cell, or in the line."""
    text = row.text("feature")
    for quoted in re.findall(QUOTED, text)[:1] + re.findall(QUOTED, row.line.text)[:1]:
        name = unquoted(quoted) or ""
        is_named = quoted == text or (name.split() == text.split() and not row.line.text.startswith(f"{text} in {{"))
        if is_named and name_text(name) == quoted:
            return name
    return text


def offset_name(cell: Cell) -> str:
    """As our own table writes it."""
    name = unquoted(cell.text)
    return name if name is not None and name_text(name) == cell.text else cell.text


def _texts(cells: Sequence[Cell]) -> list[str]:
    return [cell.text for cell in cells]


def has_header(grid: Sequence[Sequence[Cell]], columns: Columns) -> bool:
    return any(roles_in(_texts(cells), columns) for cells in grid)


def rows_of(grid: Sequence[Sequence[Cell]], columns: Columns) -> tuple[dict[str, Cell], list[Row]]:
    """The headings by role, and the lines under them. All rows of the grid are equally long."""
    for start, header in enumerate(grid):
        if not (roles := roles_in(_texts(header), columns)):
            continue
        for role, at in roles.items():
            spelling = folded if role in columns else plain_heading
            for cell in header[at + 1 :]:
                if spelling(cell.text) == spelling(header[at].text):
                    raise cell.error(f"repeats the heading of {header[at].place}. Keep one.")
        if not (rows := list(_lines(grid[start:], roles))):
            raise InputError("The table has no lines under its header.")
        return {role: header[at] for role, at in roles.items()}, rows
    raise no_header(list(map(_texts, grid)), columns)


def _lines(grid: Sequence[Sequence[Cell]], roles: dict[str, int]) -> Iterator[Row]:
    """The grid starts with its header."""
    feature = label = ""
    header, tool = list(map(plain_heading, _texts(grid[0]))), tool_of(list(map(_texts, grid)), roles)
    separator = _SEPARATORS.get(tool, "")
    if "line" in roles and any(TOOL_SEPARATOR in cells[roles["line"]].text for cells in grid):
        separator = TOOL_SEPARATOR
    for cells in grid:
        own = {role: cells[at] for role, at in roles.items()}
        if "reason" not in roles:  # our workbook keeps text inert without apostrophes
            own = {role: _without_apostrophe(cell) for role, cell in own.items()}
        row = Row("", "", own)
        name = _exported_name(row) if row.is_exported else row.text("feature")
        if "line" in roles and cells[roles["line"]].text.startswith(f"{name} "):  # any apostrophe is the name's
            own["line"] = cells[roles["line"]]
        first = next((cell.text for cell in cells if cell.text), "#")
        is_comment = first.startswith(("#", "//")) and not own["value"].text
        if is_comment or list(map(plain_heading, _texts(cells))) == header:
            continue
        label, line = row.text("class") or label, folded(row.line.text)
        if tool == "skorecard" and not line:
            continue  # a bucket that takes no value
        if row.is_exported and not (name or own["value"].text) and line in ("baseline", "threshold", "total"):
            if line == "total" and "horizon" in header:
                continue  # a survival score's risks, which are read apart
            raise row.line.error(
                "belongs to a model with a baseline, thresholds or risk groups, which a plain table cannot hold. "
                "Import the model's own workbook."
            )
        is_base = folded(name) in _BASES and (line.strip("-/\u2013\u2014") in _NOTHING + _BASES or tool == "skorecard")
        if is_base or (not name and line in _BASES):
            if not name and feature and line in _BASES[:2] and "reason" not in roles:
                raise row.line.error(f"may be the base or a level of {feature!r}. Write which in the feature's column.")
            feature = ""
        elif not line and not own["value"].text:  # a feature's name above its lines, or a remark
            feature = name or feature
            continue
        elif not (feature := name or feature):
            raise own["feature"].error("is empty, but must name the feature.")
        elif not line:
            raise row.line.error(
                f"is empty, but must give the range or the levels of {feature!r}, or say missing. "
                "If these points are for every row, call the feature base."
            )
        yield Row(feature, label, own, tool, separator)
