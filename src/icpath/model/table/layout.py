"""A table laid out in cells, as text and as HTML."""

import html
import textwrap
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.lines.consolidation import Line
from icpath.model.survival import MOST_HORIZONS
from icpath.model.table.figures import (
    amount_text,
    has_thin_lines,
    line_text,
    lines_of,
    multiplier,
    per_unit_text,
    percent_text,
    points_of,
    rate_heading,
    rate_of,
    rate_text,
    share_of,
    value_name,
    words_of,
)
from icpath.model.table.notes import meaning, notes
from icpath.model.table.risks import groups_of, risk_records, totals_of
from icpath.tables.columns import plain_level

_WIDTH = 58  # of a printed line's conditions, before they wrap


_Cells = tuple[str, ...]


@dataclass(frozen=True)
class PrintedScore:
    """One score's table, as text. Each line has a row of cells: its text, three figures, and any words."""

    title: str
    headings: _Cells
    rows: list[tuple[Line, _Cells]]

    @property
    def cells(self) -> list[_Cells]:
        return [cells for _, cells in self.rows]

    @property
    def groups(self) -> list[object]:
        """For each line, what it has in common with those that are printed together with it."""
        return [line.features if len(line.features) < 2 else "pairs" for line, _ in self.rows]


def _value_text(model: AdditiveModel, line: Line, scale: float) -> str:
    multiplies = model.target.link.multiplies
    if line.is_per_unit:
        return per_unit_text(line.score, multiplies)
    if model.points:
        return format(points_of(model, line), "+d" if line.features and line.score else "d")
    scores: Sequence[float] = [line.score]
    if not line.is_step:
        scores = line.end_scores if line.rise else [0.0, line.score]
    if not multiplies:
        return " to ".join(amount_text(score, scale, sign="+") if score else "0" for score in scores)
    if not line.features:
        return amount_text(multiplier(line.score), multiplier(line.score))
    return "x " + " to ".join(amount_text(multiplier(score), 1.0) for score in scores)


def sections(model: AdditiveModel, *, counts: bool = False) -> list[PrintedScore]:
    """With `counts`, a line's rows are their number, or their weight, and not their share."""
    found, kinds = [], model.presentation.kinds_of_wording
    if has_thin_lines(model):
        kinds += ("evidence",)
    for part in model.parts:
        lines, rows = lines_of(model, part), []
        sizes = [abs(score) for line in part.lines if not line.is_per_unit for score in line.end_scores]
        scale = 1.0 if model.classes else max(sizes, default=abs(part.base))
        rate_scale = max(abs(line.tally.rate(part.index) or 0) for line in lines)
        for line in lines:
            text = line_text(model, line) if line.features or value_name(model) == "score" else "base"
            words = words_of(part, line) | {"evidence": line.evidence}
            cells = (
                f"{text} *" if line.is_starred else text,
                _value_text(model, line, scale),
                f"{line.tally.weight:,.0f}" if counts else percent_text(share_of(model, line)),
                rate_text(model, rate_of(model, part, line), rate_scale),
                *(words[kind] and name_text(words[kind]) for kind in kinds),
            )
            rows.append((line, cells))
        headings = "", value_name(model), "rows", rate_heading(model), *kinds
        found.append(PrintedScore(meaning(model, part), headings, rows))
    return found


def risk_cells(model: AdditiveModel) -> list[_Cells]:
    """A bedside score's table from total to risk, under its headings."""
    if model.points is None or model.points.kind != "bedside":
        return []
    if model.target.loss.has_baseline:
        rows = _risks_side_by_side(model)
    else:  # a group may end within a flat end
        rows = _risks_of_one_event(risk_records(model), joins_ends=not model.points.groups)
        rows = rows if model.points.uncertainty else [row[:2] for row in rows]
    if not model.points.groups:
        return rows
    groups = groups_of(model, totals_of(model)[1]).tolist()
    return [(*row, name) for row, name in zip(rows, ["group", *groups], strict=True)]


def _risks_of_one_event(table: list[dict[str, Any]], *, joins_ends: bool) -> list[_Cells]:
    first, middle, last = [], [], list[_Cells]()
    for each in table:
        total, risk = each["total"], each["risk"]
        if joins_ends and risk < 0.005:
            first = [(f"<= {total}", "< 0.5%", "")]
        elif joins_ends and risk > 0.995:
            last = last or [(f">= {total}", "> 99.5%", "")]
        else:
            interval = f"{percent_text(each['low'])} to {percent_text(each['high'])}"
            middle.append((str(total), percent_text(risk), interval))
    return [("total", "risk", "95% interval"), *first, *middle, *last]


def _risks_side_by_side(model: AdditiveModel) -> list[_Cells]:
    """A column for each horizon and stratum, or class, up to as many as can be read."""
    columns = {"total": list(map(str, totals_of(model)[0]))}
    for each in risk_records(model):
        words = {key: level_text(plain_level(value)) for key, value in each.items()}
        heading = f"at least {words['class']}" if "class" in words else f"risk by {words['horizon']}"
        heading = f"{words['stratum']}: {heading}" if "stratum" in words else heading
        cell = _bounded_text(each["risk"])
        if each["low"] is not None:
            cell += f" ({100 * each['low']:.1f} to {100 * each['high']:.1f})"
        columns.setdefault(heading, []).append(cell)
    return [row[: 1 + MOST_HORIZONS] for row in [tuple(columns), *zip(*columns.values(), strict=True)]]


def _bounded_text(risk: float | None) -> str:
    if risk is None:
        return "unknown"
    if risk < 0.005:
        return "< 0.5%"
    return "> 99.5%" if risk > 0.995 else percent_text(risk)


def _aligned(rows: Sequence[_Cells], figures: Container[int]) -> list[str]:
    """The columns of `figures` stand to the right, and the others to the left."""
    columns = []
    for place, column in enumerate(zip(*rows, strict=True)):
        pad, width = str.rjust if place in figures else str.ljust, max(map(len, column))
        columns.append([pad(cell, width) for cell in column])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _score_as_text(section: PrintedScore) -> str:
    rows, blank = [section.headings], ("",) * len(section.headings)
    sizes, previous = Counter(section.groups), section.groups[0]
    for (text, *others), group in zip(section.cells, section.groups, strict=True):
        if group != previous and (not previous or sizes[group] + sizes[previous] > 2):
            rows.append(blank)
        first, *more = textwrap.wrap(
            text, _WIDTH, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False
        )
        rows += [(first, *others), *((piece, *blank[1:]) for piece in more)]
        previous = group
    return "\n".join([section.title, "", *_aligned(rows, figures=(1, 2, 3))])


def as_text(model: AdditiveModel, *, counts: bool = False) -> str:
    blocks = list(map(_score_as_text, sections(model, counts=counts)))
    if totals := risk_cells(model):
        figures = [place for place, heading in enumerate(totals[0]) if heading not in ("95% interval", "group")]
        least_widths = "-" * 6, *["-" * 7] * (len(totals[0]) - 1)
        blocks.append("\n".join(_aligned([least_widths, *totals], figures)[1:]))
    if remarks := [textwrap.fill(note, 100, subsequent_indent="  ", break_on_hyphens=False) for note in notes(model)]:
        blocks.append("\n".join(remarks))
    return "\n\n".join(blocks)


def _html_table(headings: _Cells, *rows: _Cells) -> str:
    def row(cells: _Cells, tag: str = "td") -> str:
        first, *others = map(html.escape, cells)
        figures = "".join(f'<{tag} style="text-align:right">{cell}</{tag}>' for cell in others)
        return f'<tr><{tag} style="text-align:left">{first}</{tag}>{figures}</tr>'

    return f"<table>{row(headings, 'th')}{''.join(map(row, rows))}</table>"


def as_html(model: AdditiveModel) -> str:
    parts = [f"<p>{html.escape(each.title)}</p>{_html_table(each.headings, *each.cells)}" for each in sections(model)]
    if totals := risk_cells(model):
        parts.append(_html_table(*totals))
    parts += [f"<p>{html.escape(note)}</p>" for note in notes(model)]
    # These classes keep a notebook from typesetting a name such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
