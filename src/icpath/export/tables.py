"""The table as CSV and as Markdown."""

import re
from typing import Any

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, number_text
from icpath.model.lines.consolidation import slot_bounds, slot_levels
from icpath.model.survival import MOST_HORIZONS
from icpath.model.table.figures import linear_fills, lines_of, percent_text, records
from icpath.model.table.layout import risk_cells, sections
from icpath.model.table.notes import notes
from icpath.model.table.risks import scale_records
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
        feature = model.feature(line.features[0]) if line.slots else None
        numbers = dict(zip(("lower", "upper"), slot_bounds(feature, line.slots), strict=True)) if feature else {}
        if model.is_linear and fills:
            is_filled = line.is_per_unit and line.features[0] in fills
            feature = model.feature(line.features[0]) if is_filled else feature
            numbers["missing_as"] = fills[line.features[0]] if is_filled else None
        elif model.has_ramps:  # on a slope, the line alone may not give the score of a missing value
            takes_missing = feature is not None and line.takes_unseen and not feature.missing_has_slot
            numbers["missing_as"] = feature.median if feature and takes_missing else None
        if feature and row["levels"]:
            row["levels"] = ", ".join(map(typed_level_text, slot_levels(feature, line.slots)))
        is_date = feature is not None and feature.kind == "date"
        row |= {name: number_text(at, True) if is_date and at is not None else at for name, at in numbers.items()}
    for offset in model.offsets:
        rows[0]["exposure" if offset.is_exposure else "offset"] = offset.column
    kind = "total" if model.points else "baseline" if model.baselines else "threshold"
    rows += [{"line": kind} | each for each in scale_records(model)]
    names = list({**rows[0], **rows[-1]})
    return "".join(",".join(map(_cell, row)) + "\n" for row in [names, *(map(row.get, names) for row in rows)])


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


def _table(rows: list[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(map(_escaped, row)) + " |" for row in rows]
    return "\n".join([lines[0], "| --- |" + " ---: |" * (len(rows[0]) - 1), *lines[1:]])


def _scale_cells(scale: list[dict[str, Any]]) -> list[tuple[str, ...]]:
    def text(name: str, value: Any) -> str:
        if value is None:
            return "unknown"
        if name in ("risk", "low", "high"):
            return percent_text(value)
        return (
            f"{value:.5g}"
            if name == "cumulative_hazard"
            else value
            if name == "group"
            else level_text(plain_level(value))
        )

    headings = tuple(SCALE_HEADINGS.get(name, name) for name in scale[0])
    return [headings, *(tuple(map(text, each, each.values())) for each in scale)]


def to_markdown(model: AdditiveModel) -> str:
    blocks, scale = [], scale_records(model)
    for section in sections(model):
        blocks += [
            _escaped(section.title),
            _table([("line", *section.headings[1:]), *(cells for _, cells in section.rows)]),
        ]
    if model.baselines and not model.points:
        blocks += [_escaped(BASELINE_GUIDE), _table(_scale_cells(scale))]
    elif model.points and sum(each["total"] == scale[0]["total"] for each in scale) > MOST_HORIZONS:
        blocks.append(_table(_scale_cells(scale)))
    elif totals := risk_cells(model):
        blocks.append(_table(totals))
    return "\n\n".join([*blocks, *map(_escaped, notes(model))]) + "\n"
