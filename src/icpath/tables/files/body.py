"""A table's rows as a polars frame: at polars' own speed if they are clean, and else one by one."""

import codecs
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from icpath import _kernels
from icpath.errors import InputError, counted
from icpath.tables.files.layout import TextLayout
from icpath.tables.files.options import MOST_CELL_CHARACTERS, WHITESPACE, Findings, ReadOptions, folded
from icpath.tables.files.records import Record
from icpath.tables.files.values import MISSING_AMONG_VALUES, is_value

_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?|summe|gesamt")
_PLAIN: dict[pl.DataType, re.Pattern[str]] = {
    pl.Int64(): re.compile(r"-?(0|[1-9][0-9]{0,14})"),
    pl.Float64(): re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?"),
    pl.Date(): re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}"),
}


def _schema(types: Sequence[pl.DataType]) -> dict[str, pl.DataType]:
    return {str(place): kind for place, kind in enumerate(types)}


def plain_types(layout: TextLayout, names: Sequence[str], options: ReadOptions, allowed: bool) -> list[pl.DataType]:
    """Types for the columns that begin with plain numbers or dates and may be read so; text for the others."""
    rows, types = [each.cells for each in layout.sample if len(each.cells) == len(names)], list[pl.DataType]()
    plain = dict(_PLAIN)
    if options.expected or options.date_format:  # then a date may be in another order
        del plain[pl.Date()]
    for place, name in enumerate(names):
        expected = (options.expected or {}).get(name)
        is_wanted = expected.kind == "number" if expected else options.is_typed(name) and name not in options.text
        cells = set[str]()
        if allowed and is_wanted and folded(name) not in options.keep:
            cells = {row[place].lstrip(" ") for row in rows} - {""}
        matching = (kind for kind, form in plain.items() if cells and all(map(form.fullmatch, cells)))
        types.append(next(matching, pl.String()))
    return types


def clean_frame(
    source: bytes | Path, start: int, layout: TextLayout, types: list[pl.DataType], findings: Findings, is_last: bool
) -> pl.DataFrame | None:
    """The rows from byte `start` on, or None if anything but whole rows of data may be among them."""
    (separator, quote), width = layout.dialect, len(types)
    data = np.frombuffer(source, np.uint8) if isinstance(source, bytes) else np.memmap(source, np.uint8, mode="r")
    if data[:3].tobytes() == codecs.BOM_UTF8:
        start += 3
    if separator == WHITESPACE or width < 2 or start >= len(data):
        return None
    separators, quotes, zeros, has_codes, untidy = _kernels.census(data[start:], ord(separator), ord(quote))
    findings.is_tidy &= not untidy
    if zeros:
        return None
    skipped, text = int(np.count_nonzero(data[:start] == ord("\n"))), list[pl.DataType]([pl.String()] * width)
    read = partial(pl.read_csv, glob=False, has_header=False, skip_lines=skipped, separator=separator, quote_char=quote)
    for attempt in [text] if has_codes or types == text else [types, text]:
        # The OSError comes when text starts as a zlib stream does, with x^ for one, and polars tries to inflate it.
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            frame = read(source, schema=_schema(attempt))
            break
    else:
        return None
    words = [column for column in frame if column.dtype == pl.String]
    if quotes:
        separators -= sum(int(column.str.count_matches(separator, literal=True).sum()) for column in words)
        if any(column.str.contains_any([quote, "\n"]).any() for column in words):
            return None  # polars and spreadsheets differ on what a quote inside a cell means
    # polars fills a short row with nulls, which only the count of separators shows.
    if not frame.height or separators != frame.height * (width - 1):
        return None
    if any((column.str.len_bytes() > MOST_CELL_CHARACTERS).any() for column in words):
        return None
    if all(column.dtype == pl.String or column.has_nulls() for column in frame):
        is_odd = pl.all_horizontal(pl.nth(range(1, width)).cast(pl.String).str.strip_chars().fill_null("") == "")
        if layout.header and frame.dtypes[0] == pl.String:
            is_odd |= pl.first().str.strip_chars() == layout.header[0]
        if frame.select(is_odd.any()).item():
            return None
    return None if is_last and _is_footer(Record(0, 0, [str(cell or "") for cell in frame.row(-1)]), layout) else frame


def _is_note(record: Record, layout: TextLayout) -> bool:
    """A row that holds only a few words, where data would hold more. One word may be an identifier."""
    filled, width = record.filled, len(layout.names)
    if len(filled) != 1 or is_value(filled[0]) or filled[0].casefold() in MISSING_AMONG_VALUES or width < 2:
        return False
    return " " in filled[0] and (len(record.cells) < width or sum(map(bool, layout.names)) > 3)


def _is_footer(record: Record, layout: TextLayout) -> bool:
    filled = record.filled or [""]
    is_total = bool(_TOTAL.fullmatch(filled[0])) and all(map(is_value, filled[1:]))
    return len(layout.names) > 1 and (is_total or _is_note(record, layout))


def tidy_frame(
    records: Iterable[Record], layout: TextLayout, options: ReadOptions, findings: Findings, *, is_last: bool
) -> pl.DataFrame:
    """Leave out blank rows, comments, repeated headers, section titles and footers, and refuse a ragged row."""
    width, header, scoring = len(layout.names), list(layout.header or ()), options.expected is not None
    least = max((place + 1 for place, name in enumerate(layout.names) if name), default=width)
    kept, first_blank, findings.is_tidy = list[Record](), 0, False
    for record in records:
        cells = record.cells
        if not any(map(str.strip, cells)):
            if width == 1 or (scoring and len(cells) == width <= 3):  # so narrow a row may just be missing values
                kept.append(record)
            elif len(cells) > 1:
                findings.note("blank rows skipped")
                first_blank = first_blank or record.line
        elif record.is_comment and width > 1 and (len(cells) != width or len(record.filled) == 1 < width - 1):
            findings.note("comment rows skipped")
        elif header and cells[0].strip() in ("", header[0]) and record.filled == header:
            findings.note("a repeated header skipped")
            if kept and _is_note(kept[-1], layout):
                kept.pop()
        else:
            kept.append(record)
    while is_last and kept and (not kept[-1].cells or _is_footer(kept[-1], layout)):
        last = kept.pop()
        if last.filled:
            findings.warn(f"Line {last.line:,} was skipped as a total or a footnote: {last.filled[0][:40]!r}.")
    if scoring and kept and 0 < first_blank < kept[-1].line:
        advice = "Match results by an ID column, with --keep."
        findings.warn(f"Blank rows, such as line {first_blank:,}, are left out, so later rows move up. {advice}")
    rows = []
    for record in _without_titles(kept, layout, options, findings):
        cells = record.cells
        if len(cells) != width:
            if (len(cells) < least and width > 1) or any(map(str.strip, cells[width:])):
                found = f"Line {record.line:,} has {counted(len(cells), 'field')}, but the table has {width}."
                raise InputError(f"{found} Mend it, or set --separator or --skip-rows.")
            cells = [*cells, *[""] * width][:width]
        rows.append(cells)
    return pl.DataFrame(rows, schema=_schema([pl.String()] * width), orient="row")


def _without_titles(
    rows: Sequence[Record], layout: TextLayout, options: ReadOptions, findings: Findings
) -> list[Record]:
    """A lone word in the first cell is a section's title, unless its row is whole and its column holds text."""
    width, titles, doubtful = len(layout.names), dict[int, str](), dict[int, str]()
    for row in (row for row in rows if width > 1 and row.cells and not any(map(str.strip, row.cells[1:]))):
        word, is_short = row.cells[0].strip(), len(row.cells) == 1
        if (is_short or width > 2) and not (is_value(word) or '"' in word or word.casefold() in MISSING_AMONG_VALUES):
            (titles if is_short or 0 in layout.typed or word in options.missing else doubtful)[row.line] = word
    for found, fate in [
        (titles, "was skipped as a section's title. If it is a row of data, mend it."),
        (doubtful, "is read as a row of data. If it is a section's title, name it with --missing."),
    ]:
        if found:
            others = f", like {counted(len(found) - 1, 'later line')}," if len(found) > 1 else ""
            findings.warn(f"Line {min(found):,}{others} holds only {found[min(found)][:40]!r}, and {fate}")
    return [row for row in rows if row.line not in titles]
