"""A file or a frame as the rows of a table of points, and any model that was saved with them."""

import base64
import binascii
import io
import itertools
import os
import re
import string
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from icpath.editing.points.scales import Scale
from icpath.errors import InputError, listed
from icpath.export.tables import typed_level_text
from icpath.export.workbook.table import MODEL_SHEET, RATING_SHEET, TABLE_SHEET
from icpath.importing.reading.amounts import decimal_mark
from icpath.importing.reading.cells import NAMED_SPECIAL, Cell, Row, has_header, offset_name, rows_of
from icpath.importing.reading.headings import RELATIVITIES, Columns, plain_heading
from icpath.importing.reading.pmml.scorecard import read_scorecard
from icpath.importing.reading.rating import without_rating
from icpath.importing.reading.risks import StatedRisk, risks_in
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.records import Offset
from icpath.model.table.figures import COLLAR_LOW
from icpath.model.table.notes import COLLAR_HOLDS
from icpath.storage import files
from icpath.tables.columns import is_missing, plain_level
from icpath.tables.files import encoding, excel
from icpath.tables.files.layout import choose_dialect
from icpath.tables.files.options import Findings, ReadOptions, folded
from icpath.tables.files.records import Record, records
from icpath.tables.frames import is_from

MOST_BYTES, MOST_ROWS, MOST_COLUMNS = 32 * 2**20, 12_000, 52
_FLOAT = re.compile(r"-?\d+\.(0|\d*[1-9])(e[-+]\d+)?")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TYPED_NUMBER = r"\d,\d|\.\d\d0\b"
_LETTERS = [*string.ascii_uppercase, *(f"A{letter}" for letter in string.ascii_uppercase)]


@dataclass(frozen=True)
class PointsTable:
    """`name` is the file's. PMML may state a `scale`, and has `notes` for the record. `collar` states one."""

    name: str
    headings: dict[str, Cell]
    rows: list[Row]
    saved: AdditiveModel | None = None
    scale: Scale | None = None
    notes: Sequence[str] = ()
    risks: Sequence[StatedRisk] = ()
    collar: Cell | None = None

    @property
    def multiplies(self) -> bool:
        """Our own table of a tariff has scores beside its multipliers, and that of a survival score has points."""
        heading, is_exported = plain_heading(self.headings["value"].text), self.rows[0].is_exported
        if "multiplier" in self.headings:
            return self.headings["multiplier"] == self.headings["value"] or (is_exported and heading == "score")
        return heading in RELATIVITIES

    @property
    def offsets(self) -> tuple[Offset, ...]:
        """Those that our own table names."""
        if self.saved:
            return self.saved.offsets
        first = self.rows[0]
        roles = (role for role in ("exposure", "offset") if first.is_exported and first.text(role))
        return tuple(Offset(offset_name(first.cells[role]), role == "exposure") for role in roles)

    @cached_property
    def constants(self) -> list[Row]:
        """A tool gives a feature that it has not cut one line for all numbers, which adds to the base."""
        counts = Counter(row.feature for row in self.rows)
        alone = (row for row in self.rows if row.feature and counts[row.feature] == 1)
        return [row for row in alone if re.fullmatch(r"(?i)[\[(]-inf ?[,~] ?inf[\])]", row.line.text)]

    @property
    def line_names(self) -> set[str]:
        """Those that are not also a feature's."""
        features = {folded(row.feature) for row in self.rows}
        texts = (row.text("line").removeprefix(NAMED_SPECIAL) for row in self.rows)
        return {text for text in texts if folded(text) not in features}


def read_points(source: Any, options: ReadOptions, columns: Columns) -> PointsTable:
    if not isinstance(source, str | os.PathLike):
        if (options.sheet, options.encoding, options.separator) != (None, None, None):
            raise InputError("sheet, encoding and separator apply only to a file.")
        return _table("", _frame_grid(source), options, columns, is_point_likely=True)
    raw = _contents(source)
    if Path(source).suffix.lower() in (".pmml", ".xml") or re.match(rb"\W*<(\?xml|!--|!DOCTYPE|PMML)", raw):
        return _pmml(Path(source).name, raw, options, columns)
    read = _workbook if raw.startswith(_WORKBOOKS) else _delimited
    return read(Path(source).name, raw, options, columns)


def read_risks(source: Any) -> list[StatedRisk]:
    """From a frame, delimited text or a workbook's first sheet."""
    if not isinstance(source, str | os.PathLike):
        return risks_in(_frame_grid(source))
    raw = _contents(source)
    if raw.startswith(_WORKBOOKS):
        return risks_in(_grid(excel.sheet_records(raw, excel.sheet_names(raw)[0], Findings())))
    return risks_in(_text_grid(raw, ReadOptions())[0])


def _contents(path: str | os.PathLike[str]) -> bytes:
    if os.fspath(path) == "-":
        raw = sys.stdin.buffer.read(MOST_BYTES + 1)
    else:
        with Path(path).open("rb") as stream:
            raw = stream.read(MOST_BYTES + 1)
    if len(raw) > MOST_BYTES:
        raise InputError(f"It is larger than {MOST_BYTES // 2**20} MiB, the limit for a table of points.")
    return raw


def with_named_codes(table: PointsTable, codes: Mapping[str, Sequence[Any]]) -> PointsTable:
    """A tool may give a line of special codes a name, and leave the codes out."""
    rows = []
    for row in table.rows:
        if own := codes.get(row.text("line").removeprefix(NAMED_SPECIAL)):
            cell = _frame_cell(row.line.place, own)
            row = replace(row, cells=row.cells | {"line": replace(cell, text=f"{cell.text} (special)")})
        rows.append(row)
    return replace(table, rows=rows)


def _table(
    name: str, grid: list[list[Cell]], options: ReadOptions, columns: Columns, *, is_point_likely: bool
) -> PointsTable:
    """With a decimal mark in each cell. What a program wrote has a point, and says nothing of what people typed."""
    headings, rows = rows_of(without_rating(grid), columns)
    for row in rows:
        # We write no comma in a number, and no 0 at the end of a fraction.
        is_as_exported = name_text(row.feature) in row.text("line") and not re.search(_TYPED_NUMBER, row.text("line"))
        if row.is_exported and is_as_exported:
            row.cells["line"] = replace(row.cells["line"], decimal=".")

    def typed(*roles: str) -> list[str]:
        return [cell.text for row in rows for role, cell in row.cells.items() if role in roles and not cell.decimal]

    is_point_likely = is_point_likely or rows[0].is_exported
    ranges, amounts = typed("line", "lower", "upper"), typed("value")
    mark = options.decimal or decimal_mark(ranges, amounts, is_point_likely=is_point_likely)
    for row in rows:
        row.cells.update({role: replace(cell, decimal=mark) for role, cell in row.cells.items() if not cell.decimal})
    has_risks = rows[0].is_exported and any(cell.text == "horizon" for cell in grid[0])
    collars = (cell for cell in itertools.chain(*grid[:2]) if cell.text == COLLAR_LOW or COLLAR_HOLDS in cell.text)
    return PointsTable(name, headings, rows, risks=risks_in(grid) if has_risks else (), collar=next(collars, None))


def _grid(found: Iterable[Record], first_column: int = 0, *, has_floats: bool = False) -> list[list[Cell]]:
    """A sheet tells which cells are numbers. In text that `has_floats`, they are those written as Python would."""

    def cell(place: str, text: str) -> Cell:
        is_number = isinstance(text, excel.StoredFraction) or (has_floats and _FLOAT.fullmatch(text))
        return Cell(place, text.strip(), "." if is_number else None, text)

    numbered = ((number, each.cells) for number, each in enumerate(found, 1) if each.filled)
    if len(rows := list(itertools.islice(numbered, MOST_ROWS + 1))) > MOST_ROWS:
        raise InputError(f"It has more than {MOST_ROWS:,} rows, the limit for a table of points.")
    width = max((at + 1 for _, cells in rows for at, text in enumerate(cells) if text.strip()), default=0)
    if first_column + width > MOST_COLUMNS:
        raise InputError(f"It has more than {MOST_COLUMNS} columns, the limit for a table of points.")
    letters = _LETTERS[first_column : first_column + width]
    return [
        [cell(f"cell {letter}{number}", text) for letter, text in zip(letters, [*cells, *[""] * width], strict=False)]
        for number, cells in rows
    ]


def _text_grid(raw: bytes, options: ReadOptions) -> tuple[list[list[Cell]], str]:
    """And its separator."""
    if options.sheet is not None:
        raise InputError("It is not a workbook, so --sheet does not apply.")
    parts, size = [], 0
    for part in encoding.chunks(io.BytesIO(raw), options, Findings(), MOST_BYTES):
        parts.append(part)
        if (size := size + len(part)) > MOST_BYTES:
            raise InputError(f"It holds more than {MOST_BYTES // 2**20} MiB, the limit for a table of points.")
    text = b"".join(parts).decode().rstrip("\x1a")
    if len(text.splitlines()) > 4 * MOST_ROWS:
        raise InputError(f"It has more than {MOST_ROWS:,} rows, the limit for a table of points.")
    separator, quote = choose_dialect(text[: encoding.HEAD_BYTES], options)
    return _grid(records(text, separator, quote), has_floats=separator == "," and not options.decimal), separator


def _delimited(name: str, raw: bytes, options: ReadOptions, columns: Columns) -> PointsTable:
    grid, separator = _text_grid(raw, options)
    table = _table(name, grid, options, columns, is_point_likely=separator == ",")
    _check_not_shifted(grid, table)
    return table


def _check_not_shifted(grid: Sequence[Sequence[Cell]], table: PointsTable) -> None:
    """A separator inside a cell, as in 20,000, moves the cells after it."""
    cure = "If a cell before it holds the separator, put that cell in double quotes."
    start = next(at for at, cells in enumerate(grid) if table.headings["value"] in cells)
    width = max(at + 1 for at, cell in enumerate(grid[start]) if cell.text)
    stray = next((cell for cells in grid[start:] for cell in cells[width:] if cell.text), None)
    if stray:
        raise stray.error(f"has no heading. {cure}")
    for row in table.rows:
        if row.text("value") == "000":
            raise row.cells["value"].error(f"looks like the end of a number. {cure}")


def _pmml(name: str, raw: bytes, options: ReadOptions, columns: Columns) -> PointsTable:
    if columns or (options.sheet, options.encoding, options.separator) != (None, None, None):
        raise InputError("It is XML, so --columns, --sheet, --encoding and --separator do not apply.")
    card = read_scorecard(raw)
    headings = {"feature": Cell("the field"), "value": Cell("the partialScore")}
    return PointsTable(name, headings, card.rows, scale=card.scale, notes=card.notes)


def _workbook(name: str, raw: bytes, options: ReadOptions, columns: Columns) -> PointsTable:
    if (options.encoding, options.separator) != (None, None):
        raise InputError("It is a workbook, so --encoding and --separator do not apply.")

    def grid(sheet: str) -> list[list[Cell]]:
        return _grid(excel.sheet_records(raw, sheet, Findings()), excel.first_column(raw, sheet))

    names = excel.sheet_names(raw)
    saved = _saved_model(raw) if MODEL_SHEET in names and options.sheet != RATING_SHEET else None
    sheet = options.sheet or (TABLE_SHEET if saved else None)
    if sheet is None:
        fitting = [each for each in names if has_header(_top_left(raw, each), columns)]
        if len(fitting) > 1:
            raise InputError(f"The sheets {listed(fitting)} each hold a table of points. Choose one with --sheet.")
        sheet = (fitting or names)[0]
    return replace(_table(name, grid(sheet), options, columns, is_point_likely=False), saved=saved)


def _top_left(raw: bytes, sheet: str) -> list[list[Cell]]:
    found = excel.sheet_records(raw, sheet, Findings())[:100]
    return _grid(Record(each.line, each.line, each.cells[:MOST_COLUMNS]) for each in found)


def _saved_model(raw: bytes) -> AdditiveModel:
    text = "".join(cell for each in excel.sheet_records(raw, MODEL_SHEET, Findings()) for cell in each.cells)
    try:
        return files.parse(base64.b64decode(text.encode()))[0]
    except (binascii.Error, InputError) as error:
        cause = str(error) if isinstance(error, InputError) else "is damaged."
        raise InputError(
            f"Its hidden sheet {MODEL_SHEET!r} {cause} To import the table alone, copy it to a new workbook."
        ) from None


def _frame_grid(frame: Any) -> list[list[Cell]]:
    if isinstance(frame, Mapping) and frame and all(isinstance(each, Mapping) for each in frame.values()):  # toad's
        lines = [(name, *line) for name, own in frame.items() for line in own.items()]
        columns = [(name, [line[at] for line in lines]) for at, name in enumerate(["name", "value", "score"])]
    elif isinstance(frame, Mapping) and frame and all(is_from(each, "pandas", "DataFrame") for each in frame.values()):
        return _frame_grid(sys.modules["pandas"].concat(frame.values()))  # scorecardpy's
    elif is_from(frame, "pandas", "DataFrame"):
        frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
        columns = [(name, column.tolist()) for name, column in frame.items()]
    elif is_from(frame, "polars", "DataFrame"):
        columns = [(column.name, column.to_list()) for column in frame]
    elif is_from(frame, "pyarrow", "Table", "RecordBatch"):
        columns = list(frame.to_pydict().items())
    elif isinstance(frame, Mapping) and all(map(_is_list, frame.values())):
        columns = [(name, list(column)) for name, column in frame.items()]
    else:
        raise InputError(f"The table must be a path, a frame or a mapping of columns, not {type(frame).__name__}.")
    if len(lengths := {len(column) for _, column in columns}) > 1:
        raise InputError("The table's columns differ in length.")
    if max(lengths, default=0) > MOST_ROWS or len(columns) > MOST_COLUMNS:
        raise InputError(f"A table of points may have at most {MOST_ROWS:,} rows and {MOST_COLUMNS} columns.")
    by_column = (
        [
            Cell("the heading", str(name)),
            *(_frame_cell(f"row {at} of {name!r}", each) for at, each in enumerate(own, 1)),
        ]
        for name, own in columns
    )
    return list(map(list, zip(*by_column, strict=True)))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _frame_cell(place: str, value: Any) -> Cell:
    if _is_list(value):
        levels = ("missing" if is_missing(each) else typed_level_text(plain_level(each)) for each in value)
        return Cell(place, "{" + ", ".join(levels) + "}", ".")
    text = "" if is_missing(value) else str(plain_level(value))
    return Cell(place, text.strip(), None if isinstance(value, str) else ".", text)
