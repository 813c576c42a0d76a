"""The model's table in the report: each feature's lines, on these rows and in training, beside its curve."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from icpath.editing.labelled import LabelledRows
from icpath.explain.contributions import importances
from icpath.model.conditions import name_text
from icpath.model.lines.consolidation import Line
from icpath.model.scores import Score
from icpath.model.summaries import Tally, TermSummary
from icpath.model.table.figures import percent_text, rate_text
from icpath.model.table.layout import PrintedScore
from icpath.model.terms import Term
from icpath.report.drawing import plots
from icpath.report.drawing.canvas import embedded


def _tally(data: LabelledRows, line: Line, summaries: Mapping[Term, TermSummary]) -> Tally:
    """Of these rows, on one line of the table."""
    if not line.slots:
        return summaries[line.term].tally if line.term else data.overall
    by_slot = data.slot_tallies(data.model.names.index(line.features[0]))
    return Tally.sum(by_slot[slot] for slot in line.slots)


def line_blocks(data: LabelledRows, part: Score, section: PrintedScore) -> Iterator[dict[str, Any]]:
    """The intercept, each feature by importance, then the pairs: their lines and a curve."""
    model = data.model
    ranks: dict[tuple[str, ...], int] = {
        (name,): rank for rank, name in enumerate(importances(model, [part])["feature"], 1)
    } | {(): 0}
    scale = max(abs(line.tally.rate(part.index) or 0) for line, _ in section.rows)

    summaries = dict(zip(part.terms, data.summaries(part), strict=True))

    def rank(row: tuple[Line, tuple[str, ...]]) -> int:
        return ranks.get(row[0].features, len(ranks))

    for _, group in itertools.groupby(sorted(section.rows, key=rank), rank):
        rows, lines = list(group), []
        for line, (text, value, share, rate, *words) in rows:
            here = _tally(data, line, summaries)
            lines.append(
                [
                    text,
                    value,
                    f"{here.weight:,.0f}",
                    percent_text(here.weight / data.overall.weight),
                    rate_text(model, here.rate(part.index), scale),
                    share,
                    rate,
                    *words,
                ]
            )

        if len(line.features) == 1:
            shape = part.shapes[line.features[0]]
            name, height = name_text(shape.name), 2.1 if shape.feature.is_numeric else 0.8 + 0.36 * len(rows)
            figure = embedded(
                f"The lines of {name}", plots.draw_feature, model, part, shape.name, data.batch.table, height=height
            )
            block: dict[str, Any] = {"heading": name, "direction": shape.feature.direction, "figure": figure}
        else:
            pairs = "Pairs" if model.has_slopes else "Pair rules"
            block = {"heading": pairs if line.term else "All rows", "direction": "auto", "figure": None}
        yield block | {"lines": lines}
