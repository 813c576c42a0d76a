"""A model as a workbook to sign: its table, notes and record of changes, and a calculator."""

import base64
import io
import json
from collections.abc import Sequence
from typing import Any

from icpath.errors import InputError, import_extra
from icpath.export.tables import BASELINE_GUIDE, SCALE_HEADINGS
from icpath.export.workbook.calculator import Calculator
from icpath.export.workbook.sheets import ALERT, HEADING, TITLE, TO_FILL, WRAPPED, Calculated, Content, Sheet
from icpath.export.workbook.table import (
    EDIT_REASON,
    HEADER_ROW,
    MODEL_SHEET,
    TABLE_SHEET,
    UPPER_END,
    ShownLine,
    headings,
    shown_lines,
    value_heading,
)
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.table.figures import rate_of, share_of
from icpath.model.table.notes import kind_text, meaning, notes
from icpath.model.table.risks import baseline_records, risk_records
from icpath.storage import files

MOST_LINES, MOST_LEVELS = 10_000, 100_000
_CHUNK = 30_000  # characters of the saved model in one cell
_WIDTHS = {"class": 12, "code": 9, EDIT_REASON: 18, UPPER_END: 14}
_TEXTS = ("evidence", "class", "feature", "line", "label", "code", EDIT_REASON)
_RISK_COLUMNS = {
    "total": (10.0, "0"),
    "horizon": (12.0, "General"),
    "cumulative_hazard": (20.0, "0.00000"),
    "threshold": (12.0, "0.0000"),
    **dict.fromkeys(("group", "stratum", "class"), (20.0, "@")),
    **dict.fromkeys(("risk", "low", "high"), (12.0, "0.00%")),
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
    widths = _WIDTHS | {"feature": min(32, max(10, *(len(each.texts["feature"]) + 3 for each in lines)))}
    widths["line"] = min(48, max(24, *(len(each.texts["line"]) + 3 for each in lines)))
    widths["label"] = min(32, max(8, *(len(each.words["label"]) + 3 for each in lines)))
    sheet.widths(*(widths.get(title, 12) for title in titles))
    sheet.put(0, 0, f"{kind_text(model)} {name_text(model.target.name)}", **TITLE)
    sheet.paragraph(1, len(titles), " ".join(meaning(model, part) for part in model.parts), 100)
    sides = {title: {"align": "left", "indent": 1} if title in _TEXTS else {"align": "right"} for title in titles}
    for column, title in enumerate(titles):
        sheet.put(HEADER_ROW, column, title, **HEADING, **sides[title])
    previous = None
    for shown in lines:
        rate = titles[titles.index("rows") + 1]
        cells: dict[str, Content] = {**shown.texts, **shown.words, heading: shown.value, UPPER_END: shown.end}
        cells |= {"rows": share_of(model, shown.line), rate: rate_of(model, shown.part, shown.line)}
        cells["evidence"] = shown.line.evidence
        value = "0" if model.points else _number_format(shown.value, is_exact=shown.line.is_per_unit)
        formats = dict.fromkeys(_TEXTS, "@") | {heading: value, UPPER_END: _number_format(shown.end)}
        for title in ("rows", rate):
            formats[title] = (
                _share_format(cells[title])
                if title == "rows" or (model.classes and not model.thresholds)
                else _number_format(cells[rate])
            )
        group = (shown.part.index, shown.line.features)
        rule: dict[str, Any] = {"top": 1, "top_color": "#C4CAD3"} if previous not in (None, group) else {}
        for column, title in enumerate(titles):
            style = {
                **WRAPPED,
                **sides[title],
                **rule,
                "num_format": formats[title],
                "bold": title in (heading, UPPER_END),
            }
            sheet.put(shown.row, column, cells.get(title), **style)
        sheet.fit_height(shown.row, ((cells.get(title), width) for title, width in widths.items()))
        previous = group
    sheet.page.freeze_panes(HEADER_ROW + 1, 0)
    sheet.page.repeat_rows(HEADER_ROW)


def _number_format(value: Any, *, is_exact: bool = False) -> str:
    size = abs(value or 1.0)
    return "General" if is_exact or not 1e-3 <= size < 1e12 else "0.0000" if size < 1000 else "#,##0.0"


def _share_format(share: Any) -> str:
    return "0.0%" if not share or 0.01 <= share <= 0.999 or share == 1 else "0.00##%"


def _write_rows(
    sheet: Sheet, title: str, columns: dict[str, tuple[float, str]], rows: Sequence[Sequence[Content]]
) -> None:
    """`columns` gives each heading's width and number format."""
    sheet.put(0, 0, title, **TITLE)
    sheet.widths(*(width for width, _ in columns.values()))
    for column, (heading, (_, style)) in enumerate(columns.items()):
        side = {"align": "left", "indent": 1} if style == "@" else {"align": "right"}
        sheet.put(2, column, heading, **HEADING, **side)
        for row, cells in enumerate(rows, 3):
            sheet.put(row, column, cells[column], **WRAPPED, **side, num_format=style)
    for row, cells in enumerate(rows, 3):
        sheet.fit_height(row, zip(cells, (width for width, _ in columns.values()), strict=False))


def _write_risks(sheet: Sheet, model: AdditiveModel) -> None:
    found = risk_records(model) if model.points else baseline_records(model)
    has_intervals = model.points and model.points.uncertainty
    names = [name for name in found[0] if has_intervals or name not in ("low", "high")]
    columns = {SCALE_HEADINGS.get(name, name): _RISK_COLUMNS[name] for name in names}

    def content(name: str, value: Any) -> Content:
        if name in ("stratum", "class") and not isinstance(value, str):
            return level_text(value)
        return "unknown" if value is None and name == "risk" else value

    title = "From total to risk" if model.points else "Baseline" if model.baselines else "Thresholds"
    _write_rows(sheet, title, columns, [[content(name, each[name]) for name in names] for each in found])
    if model.thresholds:
        guide = "The risk is that of the class or a later one." if model.points else _THRESHOLDS
        sheet.paragraph(1, len(columns), guide, sum(width for width, _ in columns.values()))
    elif not model.points:
        sheet.paragraph(1, len(columns), BASELINE_GUIDE, sum(width for width, _ in columns.values()))


def _write_changes(sheet: Sheet, model: AdditiveModel) -> None:
    columns = {"no.": (5.0, "0"), "change": (64.0, "@"), "reason": (36.0, "@")}
    columns |= dict.fromkeys(("loss before", "loss after"), (12.0, "0.00000"))
    rows = [
        (number, each.description, each.reason, each.loss_before, each.loss_after)
        for number, each in enumerate(model.changes, 1)
    ]
    _write_rows(sheet, "Record of changes", columns, rows or [(None, "None since the fit.", None, None, None)])
    sheet.page.set_landscape()


def _write_notes(sheet: Sheet, model: AdditiveModel, checksum: str) -> None:
    sheet.widths(24, 24, 30, 16)
    sheet.put(0, 0, "Notes", **TITLE)
    declared = [
        f"{name_text(each.name)} {each.direction}" for each in model.features if each.direction not in ("auto", "free")
    ]
    texts = notes(model, with_changes=False) + [f"Declared directions: {'; '.join(declared)}."] * bool(declared)
    texts += [_EDITING, f"The model's checksum is {checksum}."]
    for row, text in enumerate(texts, 2):
        sheet.paragraph(row, 4, text, 100)
    first = len(texts) + 3
    sheet.put(first, 0, "Approval", **TITLE)
    for column, heading in enumerate(("name", "role", "signature", "date")):
        sheet.put(first + 1, column, heading, **HEADING)
        for row in range(first + 2, first + 5):
            sheet.put(row, column, None, **TO_FILL)
            sheet.page.set_row(row, 30)


def _write_model(sheet: Sheet, document: dict[str, Any]) -> None:
    """What the table does not show, such as the constraints. In Base64, which no spreadsheet alters."""
    text = base64.b64encode(json.dumps(document).encode()).decode()
    for row, start in enumerate(range(0, len(text), _CHUNK)):
        sheet.put(row, 0, text[start : start + _CHUNK])
    sheet.page.hide()
