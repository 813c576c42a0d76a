"""Delimited text as rows of cells, each row with its line, however ragged the rows are."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from icpath.errors import InputError
from icpath.tables.files.options import MOST_CELL_CHARACTERS, WHITESPACE
from icpath.tables.files.values import MISSING_AMONG_VALUES

_COMMENT_MARKS = ("#", "//", ";;;", "%", "|", "--")
_WORDS = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_TOO_LONG = f"has a cell longer than the limit of {MOST_CELL_CHARACTERS:,} characters."


@dataclass(frozen=True)
class Record:
    """One row's cells, and the first and last line that it is on."""

    line: int
    last_line: int
    cells: Sequence[str]

    def __post_init__(self) -> None:
        if max(map(len, self.cells), default=0) > MOST_CELL_CHARACTERS:
            raise InputError(f"Line {self.line:,} {_TOO_LONG}")

    @cached_property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def is_comment(self) -> bool:
        first = self.cells[0].lstrip() if self.cells else ""
        return first.startswith(_COMMENT_MARKS) and first.casefold() not in MISSING_AMONG_VALUES


def records(text: str, separator: str, quote: str, line: int = 1, *, complete: bool = True) -> Iterator[Record]:
    """Split text that starts at `line`. Unless it is `complete`, a quoted cell may be cut off at its end."""
    if text and not text.endswith(("\r", "\n")):
        text += "\n"
    lines = io.StringIO(text, newline="").readlines()
    if separator == WHITESPACE:
        for number, each in enumerate(lines, line):
            yield Record(number, number, [quoted.replace('""', '"') or bare for quoted, bare in _WORDS.findall(each)])
        return
    is_padded = bool(re.search(f"[\r\n{re.escape(separator)}] +{quote}", "\n" + text))  # spaces come before a quote
    rows, start = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=is_padded), 0
    try:
        for cells in rows:
            # The reader forgives a stray quote, even one that swallows lines. Such a cell is not there in quotes.
            written = "".join(lines[start : rows.line_num])
            spanning = (cell for cell in cells if "\n" in cell or "\r" in cell)
            if complete and any(quote + cell.replace(quote, 2 * quote) + quote not in written for cell in spanning):
                raise InputError(f"Line {line + start:,} opens a quote that is not closed where its cell ends.")
            yield Record(line + start, line + rows.line_num - 1, cells if cells != [""] else [])
            start = rows.line_num
    except csv.Error:  # a cell passed the reader's own limit, which is a little above ours
        raise InputError(f"Line {line + start:,} opens a quote that is not closed, or {_TOO_LONG}") from None
