"""A file or a frame as a grid of cells, and so as a table of points, with any model that was saved with it."""

import base64
import binascii
import io
import itertools
import os
import re
import string
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from icpath.errors import InputError, listed
from icpath.export.workbook.table import MODEL_SHEET, RATING_SHEET, TABLE_SHEET
from icpath.importing.given import refuse_options
from icpath.importing.reading.cells import Cell, Grid, PointsTable, StatedRisk, braced
from icpath.importing.reading.headings import Columns, roles_in
from icpath.importing.reading.pmml.scorecard import read_scorecard
from icpath.importing.reading.rating import without_rating
from icpath.importing.reading.risks import risks_in
from icpath.importing.reading.rows import table_in
from icpath.model.additive import AdditiveModel
from icpath.storage import files
from icpath.tables.columns import is_missing, plain_level
from icpath.tables.files import encoding, excel
from icpath.tables.files.layout import choose_dialect
from icpath.tables.files.options import Findings, ReadOptions
from icpath.tables.files.records import Record, records
from icpath.tables.frames import is_from

_LIMITS = {"MiB": 32, "rows": 12_000, "columns": 52}
_MIB = 2**20
_FLOAT = re.compile(r"-?\d+\.(0|\d*[1-9])(e[-+]\d+)?")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LETTERS = [*string.ascii_uppercase, *(f"A{letter}" for letter in string.ascii_uppercase)]


def read_points(source: Any, options: ReadOptions, columns: Columns) -> PointsTable:
    (name, raw), saved = _contents(source), None
    if name.lower().endswith((".pmml", ".xml")) or re.match(rb"\W*<(\?xml|!--|!DOCTYPE|PMML)", raw):
        refuse_options("XML", columns=columns or None, **_file_options(options))
        return read_scorecard(name, raw)
    if raw.startswith(_WORKBOOKS):
        if MODEL_SHEET in excel.sheet_names(raw) and options.sheet != RATING_SHEET:
            saved = _saved_model(raw)
        options = replace(options, sheet=options.sheet or (TABLE_SHEET if saved else _sheet_of_points(raw, columns)))
    grid, separator = _file_grid(raw, options) if name else (_frame_grid(source, options), "")
    table = table_in(name, without_rating(grid), columns, options.decimal, is_point_likely=separator == "," or not name)
    if separator:
        _check_not_shifted(grid, table)
    return replace(table, saved=saved, offsets=saved.offsets) if saved else table


def read_risks(source: Any) -> list[StatedRisk]:
    name, raw = _contents(source)
    return risks_in(_file_grid(raw, ReadOptions())[0] if name else _frame_grid(source, ReadOptions()))


def _file_options(options: ReadOptions) -> dict[str, str | None]:
    return {"sheet": options.sheet, "encoding": options.encoding, "separator": options.separator}


def _check_size(**sizes: float) -> None:
    for unit, size in sizes.items():
        if size > _LIMITS[unit]:
            raise InputError(f"It has more than {_LIMITS[unit]:,} {unit}, the limit for a table of points.")


def _contents(source: Any) -> tuple[str, bytes]:
    """A file's name and bytes. A frame has neither."""
    if not isinstance(source, str | os.PathLike):
        return "", b""
    path, most = Path(source), _LIMITS["MiB"] * _MIB + 1
    if os.fspath(source) == "-":
        raw = sys.stdin.buffer.read(most)
    else:
        with path.open("rb") as stream:
            raw = stream.read(most)
    _check_size(MiB=len(raw) / _MIB)
    return path.name, raw


def _file_grid(raw: bytes, options: ReadOptions) -> tuple[Grid, str]:
    """Delimited text and its separator, or a sheet and "". By default that is a workbook's first."""
    if raw.startswith(_WORKBOOKS):
        refuse_options("a workbook", encoding=options.encoding, separator=options.separator)
        sheet = options.sheet or excel.sheet_names(raw)[0]
        return _grid(excel.sheet_records(raw, sheet, Findings()), excel.first_column(raw, sheet)), ""
    refuse_options("delimited text", sheet=options.sheet)
    unzipped = b""
    for part in encoding.chunks(io.BytesIO(raw), options, Findings(), _LIMITS["MiB"] * _MIB):
        unzipped += part
        _check_size(MiB=len(unzipped) / _MIB)
    text = unzipped.decode().rstrip("\x1a")
    _check_size(rows=text.count("\n") / 4)  # most lines may be empty
    separator, quote = choose_dialect(text[: encoding.HEAD_BYTES], options)
    return _grid(records(text, separator, quote), has_floats=separator == "," and not options.decimal), separator


def _grid(found: Iterable[Record], first_column: int = 0, *, has_floats: bool = False) -> Grid:
    """A sheet tells which cells are numbers. In text that `has_floats`, they are those written as Python would."""

    def cell(place: str, text: str) -> Cell:
        is_number = isinstance(text, excel.StoredFraction) or (has_floats and _FLOAT.fullmatch(text))
        return Cell(place, text.strip(), "." if is_number else None, text)

    numbered = ((number, each.cells) for number, each in enumerate(found, 1) if each.filled)
    rows = list(itertools.islice(numbered, _LIMITS["rows"] + 1))
    width = max((at + 1 for _, cells in rows for at, text in enumerate(cells) if text.strip()), default=0)
    _check_size(rows=len(rows), columns=first_column + width)
    letters = _LETTERS[first_column : first_column + width]
    return [
        [cell(f"cell {letter}{number}", text) for letter, text in zip(letters, [*cells, *[""] * width], strict=False)]
        for number, cells in rows
    ]


def _check_not_shifted(grid: Grid, table: PointsTable) -> None:
    """A separator inside a cell, as in 20,000, moves the cells after it."""
    cure = "If a cell before it holds the separator, put that cell in double quotes."
    header, *below = itertools.dropwhile(lambda cells: table.header["value"] not in cells, grid)
    width = max(at + 1 for at, cell in enumerate(header) if cell.text)
    if strays := [cell for cells in below for cell in cells[width:] if cell.text]:
        raise strays[0].error(f"has no heading. {cure}")
    for row in table.rows:
        if row["value"].text == "000":
            raise row["value"].error(f"looks like the end of a number. {cure}")


def _sheet_of_points(raw: bytes, columns: Columns) -> str | None:
    fitting = []
    for sheet in excel.sheet_names(raw):
        top = excel.sheet_records(raw, sheet, Findings())[:100]
        if any(roles_in(each.cells[: _LIMITS["columns"]], columns) for each in top):
            fitting.append(sheet)
    if len(fitting) > 1:
        raise InputError(f"The sheets {listed(fitting)} each hold a table of points. Choose one with --sheet.")
    return next(iter(fitting), None)


def _saved_model(raw: bytes) -> AdditiveModel:
    text = "".join(cell for each in excel.sheet_records(raw, MODEL_SHEET, Findings()) for cell in each.cells)
    try:
        return files.parse(base64.b64decode(text.encode()))[0]
    except (binascii.Error, InputError) as error:
        cause = str(error) if isinstance(error, InputError) else "is damaged."
        raise InputError(
            f"Its hidden sheet {MODEL_SHEET!r} {cause} To import the table alone, copy it to a new workbook."
        ) from None


def _frame_grid(frame: Any, options: ReadOptions) -> Grid:
    refuse_options("a frame", **_file_options(options))
    by_column = [
        [
            Cell("the heading", str(name)),
            *(_frame_cell(f"row {at} of {name!r}", each) for at, each in enumerate(own, 1)),
        ]
        for name, own in _columns_of(frame)
    ]
    if len(set(map(len, by_column))) > 1:
        raise InputError("The table's columns differ in length.")
    return list(zip(*by_column, strict=True))


def _columns_of(frame: Any) -> list[tuple[Any, list[Any]]]:
    parts = list(frame.values()) if isinstance(frame, Mapping) else []
    if parts and all(is_from(each, "pandas", "DataFrame") for each in parts):  # scorecardpy's card
        frame = sys.modules["pandas"].concat(parts)
    elif parts and all(isinstance(each, Mapping) for each in parts):  # toad's
        lines = [(name, *line) for name, own in frame.items() for line in own.items()]
        frame = {name: [line[at] for line in lines] for at, name in enumerate(["name", "value", "score"])}
    elif is_from(frame, "polars", "DataFrame"):
        frame = frame.to_dict(as_series=False)
    elif is_from(frame, "pyarrow", "Table", "RecordBatch"):
        frame = frame.to_pydict()
    if is_from(frame, "pandas", "DataFrame"):
        frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    elif not (isinstance(frame, Mapping) and all(map(_is_list, frame.values()))):
        raise InputError(f"The table must be a path, a frame or a mapping of columns, not {type(frame).__name__}.")
    columns = [(name, list(column)) for name, column in frame.items()]
    for _, column in columns:
        _check_size(rows=len(column), columns=len(columns))
    return columns


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _frame_cell(place: str, value: Any) -> Cell:
    if _is_list(value):
        return Cell(place, braced(value), ".")
    text = "" if is_missing(value) else str(plain_level(value))
    return Cell(place, text.strip(), None if isinstance(value, str) else ".", text)
