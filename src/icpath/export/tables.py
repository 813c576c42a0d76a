"""The table as CSV and as Markdown."""

import re
from collections.abc import Iterable
from typing import Any

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, number_text
from icpath.model.survival import MOST_HORIZONS
from icpath.model.table.figures import is_date, linear_fills, lines_of, percent_text, records, written_bounds
from icpath.model.table.layout import risk_cells, sections
from icpath.model.table.notes import notes
from icpath.model.table.risks import baseline_records, scale_records
from icpath.tables.columns import Level, plain_level
from icpath.tables.output import PLAIN_NUMBER, inert

SCALE_HEADINGS = {"low": "95% from", "high": "95% to", "cumulative_hazard": "cumulative hazard"}
BASELINE_GUIDE = (
    "The baseline is that of a relative hazard of 1. "
    "A row's risk is 1 - exp(-h), where h is the cumulative hazard times the row's relative hazard."
)


def to_csv(model: AdditiveModel) -> str:
    rows, fills = records(model), linear_fills(model)
    for row, line in zip(rows, (line for part in model.parts for line in lines_of(model, part)), strict=True):
        numbers = dict(zip(("lower", "upper"), written_bounds(model, line), strict=True))
        if model.is_linear and fills:
            numbers["missing_as"] = fills.get(line.features[0]) if line.is_per_unit else None
        elif model.has_ramps:  # on a slope, the line alone may not give the score of a missing value
            takes_missing = line.takes_unseen and not model.feature(*line.features).missing_has_slot
            numbers["missing_as"] = model.feature(*line.features).median if takes_missing else None
        row["levels"] = ", ".join(map(typed_level_text, line.levels))
        for name, at in numbers.items():
            row[name] = number_text(at, is_date=True) if at is not None and is_date(model, line) else at
    if not (model.points or model.is_tariff):  # empty, it tells the file from those of 1.1, which named no offset
        rows[0].setdefault("offset", None)
    kind = "baseline" if model.baselines else "threshold"
    rows += [{"line": "total" if model.points else kind} | each for each in scale_records(model)]
    names = list({**rows[0], **rows[-1]})
    return csv_text([names, *(map(row.get, names) for row in rows)])


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    return "".join(",".join(map(_cell, row)) + "\n" for row in rows)


def typed_level_text(level: Level) -> str:
    """With quotes round text that could be taken for a number or a truth value."""
    looks_typed = isinstance(level, str) and (re.fullmatch(PLAIN_NUMBER, level) or level.lower() in ("true", "false"))
    return f'"{level}"' if looks_typed else level_text(level)


def needs_apostrophe(text: str) -> bool:
    """A formula gets one. So does a formula that has some already, so that a reader can always take one off."""
    bare = text.lstrip("'")
    return inert(bare) != bare


def _cell(value: object) -> str:
    """Quoted if it holds anything that may end a cell. Python's writer leaves a carriage return or a semicolon bare."""
    text = "" if value is None else str(value)
    if needs_apostrophe(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"\t\r\n]', text) else text


def _escaped(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|$~@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return re.sub(r"<(?![= ])", "&lt;", text.replace("&", "&amp;"))


def _table(*rows: tuple[str, ...]) -> str:
    lines = ["| " + " | ".join(map(_escaped, row)) + " |" for row in rows]
    return "\n".join([lines[0], "| --- |" + " ---: |" * (len(rows[0]) - 1), *lines[1:]])


def _scale_text(name: str, value: Any) -> str:
    if value is None:
        return "unknown"
    if name in ("risk", "low", "high"):
        return percent_text(value)
    return f"{value:.5g}" if name == "cumulative_hazard" else level_text(plain_level(value))


def _scale_table(model: AdditiveModel) -> str:
    scale = scale_records(model)
    headings = tuple(SCALE_HEADINGS.get(name, name) for name in scale[0])
    return _table(headings, *(tuple(map(_scale_text, each, each.values())) for each in scale))


def to_markdown(model: AdditiveModel) -> str:
    blocks = []
    for section in sections(model):
        blocks += [_escaped(section.title), _table(("line", *section.headings[1:]), *section.cells)]
    if model.baselines and not model.points:
        blocks += [_escaped(BASELINE_GUIDE), _scale_table(model)]
    elif model.points and len(baseline_records(model)) > MOST_HORIZONS:  # too many to stand side by side
        blocks.append(_scale_table(model))
    elif totals := risk_cells(model):
        blocks.append(_table(*totals))
    return "\n\n".join([*blocks, *map(_escaped, notes(model))]) + "\n"
