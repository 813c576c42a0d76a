"""A sheet of a workbook as rows of text, each cell written out by its own type."""

import datetime as dt
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from icpath.errors import InputError, import_extra, unknown
from icpath.tables.files.encoding import MOST_EXPANSION
from icpath.tables.files.options import Findings, cause_of
from icpath.tables.files.records import Record


class StoredFraction(str):
    """The text of a cell that holds a number with decimals. Unlike a typed one, its mark is known to be decimal."""


@contextmanager
def _opened(raw: bytes) -> Iterator[Any]:
    calamine = import_extra("python_calamine", "excel")
    try:
        parts = zipfile.ZipFile(BytesIO(raw)).infolist() if raw.startswith(b"PK") else []
        if sum(each.file_size for each in parts) > max(10**8, MOST_EXPANSION * len(raw)):
            raise InputError(f"It expands more than {MOST_EXPANSION} times, the limit for a workbook.")
        yield calamine.load_workbook(BytesIO(raw))
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the library's Rust code is no Exception
        raise InputError(f"It is not a workbook that can be read ({cause_of(error)}).") from None


def sheet_names(raw: bytes) -> list[str]:
    with _opened(raw) as book:
        return list(book.sheet_names)


def first_column(raw: bytes, sheet: str) -> int:
    """The empty columns at a sheet's left, which its records leave out."""
    with _opened(raw) as book:
        return _cells(book, sheet)[0][1]


def sheet_records(raw: bytes, sheet: str | None, findings: Findings, decimal: str = ".") -> list[Record]:
    """The named sheet, or else the one with the most cells. Numbers are written with the `decimal` mark."""
    with _opened(raw) as book:
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            raise unknown("The sheet", sheet, names)
        sheets = {name: _cells(book, name) for name in ([sheet] if sheet else names)}
        chosen = max(sheets, key=lambda name: sum(len(row) - row.count("") for row in sheets[name][1]))
    findings.note(f"sheet {chosen!r}" + (f" of {len(names)}" if len(names) > 1 else ""))
    (top, _), rows = sheets[chosen]
    texts: list[list[str]] = [[]] * top + [[_text(cell, decimal, findings) for cell in row] for row in rows]
    return [Record(line, line, cells) for line, cells in enumerate(texts, 1)]


def _cells(book: Any, name: str) -> tuple[tuple[int, int], list[list[Any]]]:
    """The row and column at which a sheet starts, and its rows from there."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.start or (0, 0), sheet.to_python()


def _text(cell: Any, decimal: str, findings: Findings) -> str:
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        findings.note("times and durations in seconds")
        cell = cell.total_seconds()
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return StoredFraction(text.replace(".", decimal)) if "." in text else text
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
