"""A table laid out in cells, as text and as HTML."""

import html
import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.lines.consolidation import Line
from icpath.model.survival import MOST_HORIZONS
from icpath.model.table.figures import (
    amount_text,
    has_thin_lines,
    line_text,
    line_wording,
    lines_of,
    per_unit_text,
    percent_text,
    points_of,
    rate_heading,
    rate_of,
    rate_text,
    share_of,
)
from icpath.model.table.notes import meaning, notes
from icpath.model.table.risks import Risk, group_by_total, risks, totals_of
from icpath.tables.columns import plain_level

_WIDTH = 58  # of a printed line's conditions, before they wrap


@dataclass(frozen=True)
class Section:
    """One score's table, as text cells. Each row is a line and its cells."""

    title: str
    headings: tuple[str, ...]
    rows: list[tuple[Line, tuple[str, ...]]]


def _value_text(model: AdditiveModel, line: Line, scale: float) -> str:
    if line.is_per_unit:
        return per_unit_text(line.score, model.target.link.multiplies)
    if model.points:
        return f"{points_of(model, line):{'+' * bool(line.features and line.score)}d}"
    scores = [line.score, line.score + line.rise] if line.rise else [line.score] if line.is_step else [0.0, line.score]
    if not model.target.link.multiplies:
        return " to ".join(amount_text(score, scale, signed=True) if score else "0" for score in scores)
    multipliers = [math.exp(min(score, 700)) for score in scores]
    texts = (amount_text(each, 1.0 if line.features else each) for each in multipliers)
    return "x " * bool(line.features) + " to ".join(texts)


def sections(model: AdditiveModel) -> list[Section]:
    found, has_remarks = [], has_thin_lines(model)
    for part in model.parts:
        lines = lines_of(model, part)
        sizes = [max(abs(line.score), abs(line.score + line.rise)) for line in lines[1:] if not line.is_per_unit]
        scale = 1.0 if model.classes else max(sizes or [abs(part.base)])
        rate_scale = max(abs(line.tally.rate(part.index) or 0) for line in lines)
        rows: list[tuple[Line, tuple[str, ...]]] = []
        for line in lines:
            value = _value_text(model, line, scale)
            rate = rate_text(model, rate_of(model, part, line), rate_scale)
            share = percent_text(share_of(model, line))
            is_base = not line.features and (model.points or model.target.link.multiplies)
            text = "base" if is_base else line_text(model, line)
            words = (name_text(each) if each else "" for each in line_wording(part, line).values())
            remarks = [line.evidence] if has_remarks else []
            rows.append((line, (text + " *" * line.is_starred, value, share, rate, *words, *remarks)))
        value_name = "points" if model.points else "multiplier" if model.target.link.multiplies else "score"
        value_name = "hazard ratio" if model.baselines and not model.points else value_name
        headings = ("", value_name, "rows", rate_heading(model), *model.presentation.kinds_of_wording)
        headings += ("evidence",) if has_remarks else ()
        found.append(Section(meaning(model, part), headings, rows))
    return found


def risk_cells(model: AdditiveModel) -> list[tuple[str, ...]]:
    """A bedside score's table from total to risk, under its headings, with the flat ends joined."""
    if model.points is None or model.points.kind != "bedside":
        return []
    table, groups = risks(model), group_by_total(model)
    rows = _risks_side_by_side(model, table) if table[0].of else _risks_of_one_event(model, table)
    if not groups:
        return rows
    named = (groups[int(row[0].split()[-1])] for row in rows[1:])
    return [(*row, name) for row, name in zip(rows, ["group", *named], strict=True)]


def _risks_of_one_event(model: AdditiveModel, table: Sequence[Risk]) -> list[tuple[str, ...]]:
    assert model.points is not None
    joined = [] if model.points.groups else table  # a group may end within a flat end
    low = [each.total for each in joined if (each.risk or 0) < 0.005]
    high = [each.total for each in joined if (each.risk or 0) > 0.995]
    rows = [
        ("total", "risk", "95% interval"),
        *((f"<= {total}", "< 0.5%", "") for total in low[-1:]),
        *(
            (str(each.total), percent_text(each.risk), f"{percent_text(each.low)} to {percent_text(each.high)}")
            for each in table
            if each.total not in low + high
        ),
        *((f">= {total}", "> 99.5%", "") for total in high[:1]),
    ]
    return [row[: 3 if model.points.uncertainty else 2] for row in rows]


def _risks_side_by_side(model: AdditiveModel, table: Sequence[Risk]) -> list[tuple[str, ...]]:
    """A column for each horizon and stratum, or class, up to as many as can be read."""

    def bounded(risk: float) -> str:
        return "< 0.5%" if risk < 0.005 else "> 99.5%" if risk > 0.995 else percent_text(risk)

    columns: dict[str, list[str]] = {}
    for each in table:
        words = {key: level_text(plain_level(value)) for key, value in each.of.items()}
        heading = f"at least {words['class']}" if "class" in words else f"risk by {words['horizon']}"
        heading = f"{words['stratum']}: {heading}" if "stratum" in words else heading
        cell = "unknown" if each.risk is None else bounded(each.risk)
        if each.low is not None and each.high is not None:
            cell += f" ({100 * each.low:.1f} to {100 * each.high:.1f})"
        columns.setdefault(heading, []).append(cell)
    shown = dict(list(columns.items())[:MOST_HORIZONS])
    return [("total", *shown), *zip(map(str, totals_of(model)[0]), *shown.values(), strict=True)]


def _risks_as_text(rows: Sequence[tuple[str, ...]]) -> str:
    """Figures stand to the right, and intervals and names to the left."""
    widths = [max(7 if place else 6, *map(len, column)) for place, column in enumerate(zip(*rows, strict=True))]
    pads = [str.ljust if heading in ("95% interval", "group") else str.rjust for heading in rows[0]]
    return "\n".join(
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip() for row in rows
    )


def as_text(model: AdditiveModel) -> str:
    blocks = []
    for section in sections(model):
        wrapped = [
            textwrap.wrap(cells[0], _WIDTH, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)
            for _, cells in section.rows
        ]
        left = max(len(piece) for pieces in wrapped for piece in pieces)
        widths = [
            max(len(cells[column]) for cells in [section.headings, *(cells for _, cells in section.rows)])
            for column in range(1, len(section.headings))
        ]

        def row(text: str, cells: tuple[str, ...]) -> str:
            figures, words = map(str.rjust, cells[1:4], widths), map(str.ljust, cells[4:], widths[3:])  # noqa: B023
            return "  ".join([text.ljust(left), *figures, *words]).rstrip()  # noqa: B023

        groups = [line.features if len(line.features) < 2 else "pairs" for line, _ in section.rows]
        sizes, out, previous = Counter(groups), [section.title, "", row("", section.headings)], groups[0]
        for (_, cells), pieces, group in zip(section.rows, wrapped, groups, strict=True):
            is_apart = group != previous and (not previous or sizes[group] + sizes[previous] > 2)
            out += [""] * is_apart + [row(pieces[0], cells), *pieces[1:]]
            previous = group
        blocks.append("\n".join(out))
    if totals := risk_cells(model):
        blocks.append(_risks_as_text(totals))
    return "\n\n".join(
        filter(
            None,
            [
                *blocks,
                "\n".join(
                    textwrap.fill(note, 100, subsequent_indent="  ", break_on_hyphens=False) for note in notes(model)
                ),
            ],
        )
    )


def as_html(model: AdditiveModel) -> str:
    def row(cells: tuple[str, ...], tag: str = "td") -> str:
        sides = ["left", *["right"] * (len(cells) - 1)]
        return (
            "<tr>"
            + "".join(
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            + "</tr>"
        )

    parts = []
    for section in sections(model):
        body = "".join(row(cells) for _, cells in section.rows)
        parts.append(f"<p>{html.escape(section.title)}</p><table>{row(section.headings, 'th')}{body}</table>")
    if totals := risk_cells(model):
        parts.append(f"<table>{row(totals[0], 'th')}{''.join(map(row, totals[1:]))}</table>")
    parts += [f"<p>{html.escape(note)}</p>" for note in notes(model)]
    # These classes keep a notebook from typesetting a name such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
