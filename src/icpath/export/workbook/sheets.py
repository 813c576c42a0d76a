"""A worksheet on which text stays text, and only a `Calculated` is a formula."""

import functools
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from icpath.errors import InputError, import_extra

_MOST_CHARACTERS = 32_767  # in a cell
_TALLEST_ROW = 409


@dataclass(frozen=True)
class Calculated:
    """A formula, without its equals sign. It must hold none of the user's text."""

    text: str


Content = Calculated | str | float | None
HEADING: dict[str, Any] = {"bold": True, "bottom": 1, "bg_color": "#E8ECF1"}
TITLE: dict[str, Any] = {"bold": True, "font_size": 14}
WRAPPED: dict[str, Any] = {"text_wrap": True, "valign": "top"}
TO_FILL: dict[str, Any] = {"bg_color": "#FFF9E5", "border": 1, "border_color": "#D9CFA8"}
ALERT: dict[str, Any] = {"font_color": "#B3261E"}


class Sheet:
    """Rows and columns count from 0. `page` is XlsxWriter's worksheet."""

    def __init__(self, book: Any, name: str, footer: str) -> None:
        self.name, self.page = name, book.add_worksheet(name)
        self._style = functools.cache(lambda **style: book.add_format(style))
        self._cell_name = import_extra("xlsxwriter.utility", "excel").xl_rowcol_to_cell
        self.page.hide_gridlines(2)
        self.page.fit_to_pages(1, 0)
        self.page.set_footer(f"&L{footer}&C&A&RPage &P of &N")

    def at(self, row: int, column: int) -> str:
        """A reference to a cell, from any sheet."""
        return f"{self.name}!{self._cell_name(row, column, True, True)}"

    def span(self, first: tuple[int, int], last: tuple[int, int]) -> str:
        return f"{self.at(*first)}:{self._cell_name(*last, True, True)}"

    def widths(self, *widths: float) -> None:
        for column, width in enumerate(widths):
            self.page.set_column(column, column, width)

    def put(self, row: int, column: int, content: Content, **style: Any) -> None:
        own = self._style(**style)
        if isinstance(content, Calculated):
            # With no stored result, a viewer that does not calculate shows nothing, and not a false 0.
            self.page.write_formula(row, column, f"={content.text}", own, "")
        elif content is None or content == "":
            self.page.write_blank(row, column, None, own)
        elif not isinstance(content, str):
            self.page.write_number(row, column, content, own)
        elif len(content) > _MOST_CHARACTERS:
            raise InputError(f"A cell holds at most {_MOST_CHARACTERS:,} characters, too few for {content[:40]!r}...")
        elif content.startswith("<r>") and content.endswith("</r>"):  # which XlsxWriter would take for its own markup
            self.page.write_rich_string(row, column, content[0], content[1], content[2:], own)
        else:
            self.page.write_string(row, column, content, own)

    def put_row(self, row: int, contents: Iterable[Content], **style: Any) -> None:
        for column, content in enumerate(contents):
            self.put(row, column, content, **style)

    def fit_height(self, row: int, texts: Iterable[tuple[Content, float]]) -> None:
        """For texts in columns of these widths. Not every spreadsheet makes a row grow by itself."""
        counts = (len(textwrap.wrap(text, int(width) - 2)) for text, width in texts if isinstance(text, str))
        self.page.set_row(row, min(_TALLEST_ROW, 15 * max([1, *counts]) + 1))

    def paragraph(self, row: int, columns: int, text: str, width: float) -> None:
        """Across some columns, which are `width` characters wide together."""
        self.page.merge_range(row, 0, row, columns - 1, "", self._style(**WRAPPED))
        self.fit_height(row, [(text, width)])
        self.put(row, 0, text, **WRAPPED)
