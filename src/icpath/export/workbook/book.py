"""A model as a workbook to sign: its table, notes and record of changes, and a calculator."""

import base64
import io
import json
from collections.abc import Sequence
from typing import Any

from icpath.errors import InputError, import_extra
from icpath.export import rating
from icpath.export.tables import BASELINE_GUIDE, SCALE_HEADINGS
from icpath.export.workbook.calculator import Calculator
from icpath.export.workbook.sheets import ALERT, HEADING, TITLE, TO_FILL, WRAPPED, Calculated, Sheet
from icpath.export.workbook.table import (
    EDIT_REASON,
    HEADER_ROW,
    MODEL_SHEET,
    RATING_SHEET,
    TABLE_SHEET,
    UPPER_END,
    ShownLine,
    headings,
    shown_lines,
    value_heading,
)
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.table.figures import rate_heading, rate_of, share_of
from icpath.model.table.notes import kind_text, meaning, notes
from icpath.model.table.risks import baseline_records, risk_records
from icpath.storage import files

MOST_LINES, MOST_LEVELS = 10_000, 100_000
_CHUNK = 30_000  # characters of the saved model in one cell
_WIDTHS = {"class": 12, "code": 9, EDIT_REASON: 18, UPPER_END: 14}
_TEXTS = ("evidence", "class", "feature", "line", "label", "code", EDIT_REASON)
# The width and the number format of each column of the risks and of the changes.
_COLUMNS = {
    "total": (10.0, "0"),
    "horizon": (12.0, "General"),
    "cumulative_hazard": (20.0, "0.00000"),
    "threshold": (12.0, "0.0000"),
    **dict.fromkeys(("group", "stratum", "class"), (20.0, "@")),
    **dict.fromkeys(("risk", "low", "high"), (12.0, "0.00%")),
    "no.": (5.0, "0"),
    "change": (64.0, "@"),
    "reason": (36.0, "@"),
    "author": (18.0, "@"),
    "date": (12.0, "@"),
    **dict.fromkeys(("loss before", "loss after"), (12.0, "0.00000")),
}
_THRESHOLDS = "The log-odds of a class or a later one are the score less its threshold."
_EDITING = (
    "The table may be edited: its values, cuts, levels, labels and codes. The calculator follows a new value at once, "
    "and a new line after icpath import and another export. The other sheets describe the model as it was exported."
)


def to_workbook(model: AdditiveModel) -> bytes:
    lines = shown_lines(model)
    if len(lines) > MOST_LINES or sum(len(each.slot_of_level) for each in model.features) > MOST_LEVELS:
        raise InputError(f"A workbook holds at most {MOST_LINES:,} lines and {MOST_LEVELS:,} levels. Export to CSV.")
    document, stream = files.document_of(model), io.BytesIO()
    name = f"Model {document['checksum'][:12]}"
    book = import_extra("xlsxwriter", "excel").Workbook(stream, {"in_memory": True})
    table = Sheet(book, TABLE_SHEET, name)
    if model.target.loss.has_baseline or (model.points and model.points.kind == "bedside"):
        _write_risks(Sheet(book, "Risk", name), model)
    if model.is_tariff:
        _write_rating(Sheet(book, RATING_SHEET, name), model)
    _write_notes(Sheet(book, "Notes", name), model, document["checksum"])
    _write_changes(Sheet(book, "Changes", name), model)
    calculator = Calculator(Sheet(book, "Calculator", name), Sheet(book, "Workings", name), table, model, lines)
    calculator.write()
    _write_table(table, model, lines)
    edited = f"Edited since it was exported as {name.lower()}. Import this workbook to record the changes."
    table.put(2, 0, Calculated(f'IF({calculator.workings.has_same_values},"","{edited}")'), **ALERT)
    _write_model(Sheet(book, MODEL_SHEET, name), document)
    book.close()
    return stream.getvalue()


def _write_table(sheet: Sheet, model: AdditiveModel, lines: Sequence[ShownLine]) -> None:
    titles, heading = headings(model), value_heading(model)
    widths = dict(_WIDTHS)
    for title, least, most in (("feature", 10, 32), ("line", 24, 48), ("label", 8, 32)):
        longest = max(len((each.texts | each.words)[title]) for each in lines)
        widths[title] = min(most, max(least, longest + 3))
    sheet.widths(*(widths.get(title, 12) for title in titles))
    sheet.put(0, 0, f"{kind_text(model)} {name_text(model.target.name)}", **TITLE)
    sheet.paragraph(1, len(titles), " ".join(meaning(model, part) for part in model.parts), 100)
    for column, title in enumerate(titles):
        sheet.put(HEADER_ROW, column, title, **HEADING, **_side(is_text=title in _TEXTS))
    previous, rate_format = None, _share_format if model.classes and not model.thresholds else _number_format
    for shown in lines:
        line, share, rate = shown.line, share_of(model, shown.line), rate_of(model, shown.part, shown.line)
        texts = shown.texts | shown.words | {"evidence": line.evidence}
        value_format = "General" if line.is_per_unit else _number_format(shown.value)
        figures = {
            heading: (shown.value, "0" if model.points else value_format),
            UPPER_END: (shown.end, _number_format(shown.end)),
            "rows": (share, _share_format(share)),
            rate_heading(model): (rate, rate_format(rate)),
        }
        group = (shown.part.index, line.features)
        rule: dict[str, Any] = {"top": 1, "top_color": "#C4CAD3"} if previous not in (None, group) else {}
        for column, title in enumerate(titles):
            content, style = figures.get(title, (texts.get(title), "@"))
            is_bold, side = title in (heading, UPPER_END), _side(is_text=title in _TEXTS)
            sheet.put(shown.row, column, content, **WRAPPED, **side, **rule, num_format=style, bold=is_bold)
        sheet.fit_height(shown.row, ((texts.get(title), width) for title, width in widths.items()))
        previous = group
    sheet.page.freeze_panes(HEADER_ROW + 1, 0)
    sheet.page.repeat_rows(HEADER_ROW)


def _side(*, is_text: bool) -> dict[str, Any]:
    return {"align": "left", "indent": 1} if is_text else {"align": "right"}


def _number_format(value: Any) -> str:
    size = abs(value or 1.0)
    if not 1e-3 <= size < 1e12:
        return "General"
    return "0.0000" if size < 1000 else "#,##0.0"


def _share_format(share: Any) -> str:
    return "0.0%" if not share or 0.01 <= share <= 0.999 or share == 1 else "0.00##%"


def _write_rows(sheet: Sheet, title: str, rows: list[dict[str, Any]], guide: str = "") -> None:
    """Each row holds its cells by their names in `_COLUMNS`."""
    widths = [_COLUMNS[name][0] for name in rows[0]]
    sheet.put(0, 0, title, **TITLE)
    sheet.widths(*widths)
    for column, name in enumerate(rows[0]):
        style = _COLUMNS[name][1]
        side = _side(is_text=style == "@")
        sheet.put(2, column, SCALE_HEADINGS.get(name, name), **HEADING, **side)
        for row, cells in enumerate(rows, 3):
            sheet.put(row, column, cells[name], **WRAPPED, **side, num_format=style)
    for row, cells in enumerate(rows, 3):
        sheet.fit_height(row, zip(cells.values(), widths, strict=True))
    if guide:
        sheet.paragraph(1, len(widths), guide, sum(widths))


def _write_risks(sheet: Sheet, model: AdditiveModel) -> None:
    if model.points:
        rows, title = risk_records(model), "From total to risk"
        guide = "The risk is that of the class or a later one." if model.thresholds else ""
    else:
        rows = baseline_records(model)
        title, guide = ("Baseline", BASELINE_GUIDE) if model.baselines else ("Thresholds", _THRESHOLDS)
    for row in rows:
        if model.points and not model.points.uncertainty:
            del row["low"], row["high"]
        for name, value in row.items():
            if name in ("stratum", "class") and not isinstance(value, str):
                row[name] = level_text(value)
            elif name == "risk" and value is None:
                row[name] = "unknown"
    _write_rows(sheet, title, rows, guide)


def _write_rating(sheet: Sheet, model: AdditiveModel) -> None:
    """From the first cell on, so that a program can read it; or else why the tariff has no such table."""
    try:
        rows = rating.rating_rows(model, MOST_LINES)
    except InputError as error:
        sheet.paragraph(0, 10, str(error), 90)
        return
    sheet.widths(*[13] * len(rating.COLUMNS))
    sheet.put_row(0, rating.COLUMNS, **HEADING)
    for row, cells in enumerate(rows, 1):
        sheet.put_row(row, cells)


def _write_changes(sheet: Sheet, model: AdditiveModel) -> None:
    names = "no.", "change", "reason", "loss before", "loss after", "author", "date"
    rows: list[Any] = [
        (number, each.description, each.reason, each.loss_before, each.loss_after, each.author, each.date)
        for number, each in enumerate(model.changes, 1)
    ] or [(None, "None since the fit.", *[None] * 5)]
    _write_rows(sheet, "Record of changes", [dict(zip(names, row, strict=True)) for row in rows])
    sheet.page.set_landscape()


def _write_notes(sheet: Sheet, model: AdditiveModel, checksum: str) -> None:
    sheet.widths(24, 24, 30, 16)
    sheet.put(0, 0, "Notes", **TITLE)
    declared = [
        f"{name_text(each.name)} {each.direction}" for each in model.features if each.direction not in ("auto", "free")
    ]
    texts = notes(model, with_changes=False)
    if declared:
        texts.append(f"Declared directions: {'; '.join(declared)}.")
    texts += [_EDITING, f"The model's checksum is {checksum}."]
    for row, text in enumerate(texts, 2):
        sheet.paragraph(row, 4, text, 100)
    first = len(texts) + 3
    sheet.put(first, 0, "Approval", **TITLE)
    sheet.put_row(first + 1, ("name", "role", "signature", "date"), **HEADING)
    for row in range(first + 2, first + 5):
        sheet.put_row(row, ("", "", "", ""), **TO_FILL)
        sheet.page.set_row(row, 30)


def _write_model(sheet: Sheet, document: dict[str, Any]) -> None:
    """What the table does not show, such as the constraints. In Base64, which no spreadsheet alters."""
    text = base64.b64encode(json.dumps(document).encode()).decode()
    for row, start in enumerate(range(0, len(text), _CHUNK)):
        sheet.put(row, 0, text[start : start + _CHUNK])
    sheet.page.hide()
