"""How results are shown. The terminal, a notebook and the report all print the same sections."""

import html
import math
import statistics
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import polars as pl

from icpath.model.table.figures import percent_text
from icpath.tables.text import aligned, cell_text

_WIDTH = 110  # at which sentences wrap in a terminal
_HEADINGS = {
    "psi": "PSI",
    "woe": "WoE",
    "information_value": "IV",
    "fine_information_value": "fine IV",
    "non_events": "non-events",
    "fine_psi": "fine PSI",
    "ppv": "PPV",
    "npv": "NPV",
    "cutoff": "cut-off",
    "p_value": "p-value",
}


@dataclass(frozen=True)
class Figure:
    """A number that has been written out, and is still set to the right."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Section:
    """A heading, then a table or a list of sentences, then a note on how to read it.

    `rows` are written out for reading, and any `table` holds the figures behind them.
    """

    title: str
    rows: Sequence[Mapping[str, Any]] = ()
    note: str = ""
    items: Sequence[str] = ()
    table: pl.DataFrame | None = None

    def as_text(self) -> str:
        items = [textwrap.fill(each, _WIDTH, initial_indent="- ", subsequent_indent="  ") for each in self.items]
        pieces = [self.title, *items, aligned(self.rows) if self.rows else "", textwrap.fill(self.note, _WIDTH)]
        return "\n".join(filter(None, pieces))

    def as_html(self) -> str:
        def cell(tag: str, text: str, like: Any) -> str:
            side = "left" if isinstance(like, str) else "right"
            return f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>'

        rows = [[cell("th", key.replace("_", " "), like) for key, like in row.items()] for row in self.rows[:1]]
        rows += [[cell("td", cell_text(value), value) for value in row.values()] for row in self.rows]
        pieces = {
            "h4": html.escape(self.title),
            "ul": "".join(f"<li>{html.escape(each)}</li>" for each in self.items),
            "table": "".join(f"<tr>{''.join(row)}</tr>" for row in rows),
            "p": html.escape(self.note),
        }
        return "".join(f"<{tag}>{content}</{tag}>" for tag, content in pieces.items() if content)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Its fields hold the figures, and its sections say them."""

    _sections: Mapping[str, Section] = field(kw_only=True, default_factory=dict)

    def __repr__(self) -> str:
        return text_of(self._sections.values())

    def _repr_html_(self) -> str:
        # These classes keep a notebook from typesetting a name such as $x$.
        body = "".join(section.as_html() for section in self._sections.values())
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def text_of(sections: Iterable[Section]) -> str:
    return "\n\n".join(section.as_text() for section in sections)


_Kind = TypeVar("_Kind", bound=Result)


def result_of(kind: type[_Kind], sections: Mapping[str, Section | None], **others: Any) -> _Kind:
    """A section's table becomes the field of its name. The section is not shown if it has no rows of it."""
    given = {name: each for name, each in sections.items() if each}
    tables = {name: each.table for name, each in given.items() if each.table is not None}
    shown = {name: each for name, each in given.items() if each.rows or name not in tables}
    return kind(**tables, **others, _sections=shown)


def sections_of(result: Result) -> Mapping[str, Section]:
    return result._sections


def fields_of(result: Result) -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if not name.startswith("_")}


def figure_text(value: float | None, scale: float | None = None, *, is_share: bool = False) -> str:
    """With the decimals that give about three digits to a number of that `scale`, which by default is its own."""
    if value is None or math.isnan(value):
        return ""
    value = float(value)
    if math.isinf(value):
        return str(value)
    if is_share:
        text = percent_text(abs(round(value, 6)))
        return f"-{text}" if value < -5e-7 else text
    scale = abs(value) if scale is None else scale
    if not (scale < 1e15 and abs(value) < 1e15) or 1e-12 < scale < 1e-6:
        return f"{value:.2e}"
    digits = 3 if scale >= 0.1 else 2
    decimals = 3 if scale <= 1e-12 else max(0, digits - 1 - math.floor(math.log10(scale)))
    return f"{value:z,.{decimals}f}"


def typical_size(values: Iterable[Any]) -> float:
    sizes = [abs(each) for each in values if isinstance(each, float) and 1e-12 < abs(each) < math.inf]
    return statistics.median_high(sizes) if sizes else 0.0


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def for_reading(frame: pl.DataFrame, shares: Collection[str] = ()) -> list[dict[str, Any]]:
    """A frame's rows, without its empty columns. `shares` become percentages.

    A pair of columns such as `low` and `high`, or `auc_low` and `auc_high`, is the interval of the column before
    them, and shares its cell. A column's figures have the same decimals; in a table of metrics, a row's have.
    """
    cells: list[list[str]] = []
    for name in frame.columns:
        if name.split("_")[-1] in ("low", "high"):
            cells[-1].append(name)
        else:
            cells.append([name])
    cells = [names for names in cells if frame[names[0]].null_count() < frame.height]
    scales = {names[0]: typical_size(value for name in names for value in frame[name]) for names in cells}

    def cell(row: Mapping[str, Any], name: str, *ends: str) -> Any:
        value = row[name]
        if not isinstance(value, float):
            return value
        if name.endswith(("psi", "woe", "information_value", "by_chance", "\nIV", "\nPSI")):
            return Figure(f"{value:z.3f}")
        if name.startswith("p_"):
            return Figure("< 0.001" if value < 0.001 else f"{value:.3f}")
        scale = typical_size(row.values()) if row.keys() & {"metric", "measure"} else scales[name]
        text, *limits = (figure_text(row[each], scale, is_share=name in shares) for each in (name, *ends))
        return Figure(f"{text} ({' to '.join(limits)})" if limits and all(limits) else text)

    return [{_HEADINGS.get(names[0], names[0]): cell(row, *names) for names in cells} for row in frame.to_dicts()]


def frame_of(rows: Sequence[Mapping[str, Any]], schema: Mapping[str, Any] | None = None) -> pl.DataFrame:
    """With null for each figure that the rows leave undefined."""
    frame = pl.DataFrame(rows, schema=schema, infer_schema_length=None)
    return frame.cast({pl.Null: pl.Float64}).fill_nan(None)
