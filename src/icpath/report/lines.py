"""A model's lines in the report: as one table, and feature by feature on every sample."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from icpath.editing.labelled import LabelledRows
from icpath.explain.contributions import importances
from icpath.model.conditions import name_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import Line
from icpath.model.scores import Score
from icpath.model.summaries import Tally
from icpath.model.table.figures import percent_text, rate_text, shown_rate
from icpath.model.table.layout import PrintedScore
from icpath.report.cells import Columns, cells_at
from icpath.report.chapters import Exhibit
from icpath.report.drawing.canvas import embedded
from icpath.report.drawing.one_way import one_way
from icpath.report.evidence import ReportEvidence, ReviewedSample
from icpath.review.results import Figure, Section, figure_text
from icpath.review.tables.classing import line_classes


class FirstLine(str):
    """The text of a feature's first line, above which the page draws a rule."""

    is_first = True


def is_flag(data: LabelledRows, feature: Feature) -> bool:
    """Whether it holds only 0 and 1, or true and false."""
    if feature.kind == "number":
        values = feature.numbers_in(data.batch.table[feature.name])
        return not feature.special and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
    return set(feature.slot_of_level) == {False, True}


def flag_texts(data: LabelledRows) -> dict[str, str]:
    """For the text of each line of a flag, such as "smoker > 0", the words "smoker: yes"."""
    found = {}
    for feature in (each for each in data.model.features if is_flag(data, each)):
        for part in data.model.parts:
            shape = part.shapes[feature.name]
            no, yes = (shape.line_holding(at) for at in ((0.0, 1.0) if feature.is_numeric else (False, True)))
            if no and yes and no != yes and not (no.rise or yes.rise):
                for line, answer in ((no, "no"), (yes, "yes")):
                    others = " or missing" if feature.missing_slot in line.slots else ""
                    found[line.text] = f"{name_text(feature.name)}: {answer}{others}"
    return found


def model_section(printed: PrintedScore, more: Columns, note: str = "") -> Section:
    """The table that is signed: each line's value, any `more` columns, and any words."""
    rows, previous = [], None
    for line, (text, value, _, _, *words) in printed.rows:
        text, previous = text if line.features == previous else FirstLine(text), line.features
        row = {"line": text, printed.headings[1]: Figure(value), **cells_at(line.text, more)}
        rows.append(row | dict(zip(printed.headings[4:], words, strict=True)))
    return Section(printed.title, rows, note)


def tallies_on(data: LabelledRows, part: Score) -> dict[str, Tally]:
    """Of these rows, by the text of each line."""
    found, summaries = {}, dict(zip(part.terms, data.summaries(part), strict=True))
    for line in part.lines:
        if line.slots:
            by_slot = data.slot_tallies(data.model.names.index(line.features[0]))
            found[line.text] = Tally.sum(by_slot[slot] for slot in line.slots)
        elif line.term:
            found[line.text] = summaries[line.term].tally
    return found


def _sample_columns(evidence: ReportEvidence, part: Score, rate_name: str) -> dict[str, dict[str, str]]:
    """Each line's share and mean outcome in every sample, and in training if that is not among them."""
    model, columns = evidence.model, {}
    counted = {each.name: (tallies_on(each.data, part), each.data.overall) for each in evidence.samples}
    if evidence.development is None and "rows" not in model.lacks and not model.baselines:
        counted = {"development": ({line.text: line.tally for line in part.lines}, model.training.tally), **counted}
    scale = max((abs(line.tally.rate(part.index) or 0) for line in part.lines), default=0.0)
    volume, heading = ("exposure", "exposure") if model.is_tariff and model.offsets else ("weight", "share")
    for name, (tallies, whole) in counted.items():
        rates = {text: shown_rate(model, each.rate(part.index)) for text, each in tallies.items()}
        shares = {text: getattr(each, volume) / getattr(whole, volume) for text, each in tallies.items()}
        columns[f"{name}\n{heading}"] = {text: percent_text(share) for text, share in shares.items()}
        columns[f"{name}\n{rate_name}"] = {text: rate_text(model, rates[text], scale) for text in rates}
    for sample in evidence.samples if model.baselines else ():
        columns[f"{sample.name}\n{rate_name}"] = _risks_by_line(sample)
    return columns


def _risks_by_line(sample: ReviewedSample) -> dict[str, str]:
    """Kaplan and Meier's by the first horizon, as in the charts. A pair has none."""
    model, found = sample.data.model, dict[str, str]()
    for name in (name for name in model.names if model.parts[0].merged_on(name)):
        lines = line_classes(model, name, sample.data.rows)
        risks = sample.outcomes.means_by(0, lines.codes).observed.tolist()
        found |= {text: figure_text(risk, is_share=True) for text, risk in zip(lines.names, risks, strict=True)}
    return found


def feature_exhibits(evidence: ReportEvidence, part: Score, printed: PrintedScore, rate_name: str) -> Iterator[Exhibit]:
    """Each feature by importance, with its chart, and then the pairs."""
    model, sample, columns = evidence.model, evidence.judged, _sample_columns(evidence, part, rate_name)
    ranks: dict[tuple[str, ...], int] = {
        (name,): rank for rank, name in enumerate(importances(model, [part])["feature"])
    }

    def rank(row: tuple[Line, Any]) -> int:
        return ranks.get(row[0].features, len(ranks))

    for _, group in itertools.groupby(sorted(printed.rows[1:], key=rank), rank):
        rows = []
        for line, (text, value, *_) in group:
            rows.append({"line": text, printed.headings[1]: Figure(value), **cells_at(line.text, columns)})
        if len(line.features) > 1:
            yield Exhibit(Section("Pairs", rows), is_wide=True)
            continue
        feature = model.feature(line.features[0])
        title = name_text(feature.name)
        if feature.direction != "auto":
            title += f" (direction: {feature.direction})"
        caption = f"{name_text(feature.name)}: observed and fitted in the {sample.name} sample"
        given = sample.outcomes, sample.table, part, feature, is_flag(sample.data, feature)
        draw = functools.partial(one_way, rate_name=rate_name)
        yield Exhibit(Section(title, rows), [embedded(caption, draw, *given, width=7.4, height=3.1)], is_wide=True)
