"""A sheet of a workbook as rows of text."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import polars as pl

from icpath.errors import InputError, import_extra, unknown
from icpath.tables.encoding import MOST_EXPANSION
from icpath.tables.options import Findings, cause_of
from icpath.tables.records import Record


@contextmanager
def _opened(raw: bytes) -> Iterator[Any]:
    fastexcel = import_extra("fastexcel", "excel")
    try:
        parts = zipfile.ZipFile(BytesIO(raw)).infolist() if raw.startswith(b"PK") else []
        if sum(each.file_size for each in parts) > max(10**8, MOST_EXPANSION * len(raw)):
            raise InputError(f"It expands more than {MOST_EXPANSION} times, the limit for a workbook.")
        yield fastexcel.read_excel(raw)
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise InputError(f"It is not a workbook that can be read ({cause_of(error)}).") from None


def sheet_names(raw: bytes) -> list[str]:
    with _opened(raw) as book:
        return list(book.sheet_names)


def first_column(raw: bytes, sheet: str) -> int:
    """The empty columns at a sheet's left, which its records leave out."""
    with _opened(raw) as book:
        columns = book.load_sheet(sheet, header_row=None, n_rows=1, dtypes="string").selected_columns
        return int(columns[0].absolute_index) if columns else 0


def sheet_records(raw: bytes, sheet: str | None, findings: Findings) -> list[Record]:
    """The named sheet, or else the one with the most cells."""
    with _opened(raw) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("The sheet", sheet, book.sheet_names)

        def load(name: str, kind: str) -> pl.DataFrame:
            return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind))

        sheets = {name: load(name, "string") for name in ([sheet] if sheet else book.sheet_names)}
        chosen = max(sheets, key=lambda name: sum(column.count() for column in sheets[name]))
        numbers = load(chosen, "float")
    findings.note(f"sheet {chosen!r}" + (f" of {len(book.sheet_names)}" if len(book.sheet_names) > 1 else ""))
    return [
        Record(line, line, [_exact(text or "", number) for text, number in zip(texts, values, strict=True)])
        for line, (texts, values) in enumerate(zip(sheets[chosen].iter_rows(), numbers.iter_rows(), strict=True), 1)
    ]


def _exact(text: str, number: float | None) -> str:
    """A cell's text is rounded to nine decimals, so a number is written out again."""
    if number is None or not math.isfinite(number) or number.is_integer():
        return text
    return repr(number) if text.lstrip("-").replace(".", "", 1).isdigit() else text
