"""The labels and reason codes in a table's cells."""

from collections.abc import Mapping
from dataclasses import replace

from icpath.importing.applying.rules import part_of
from icpath.importing.reading.cells import Row
from icpath.model.additive import AdditiveModel
from icpath.model.records import Wording
from icpath.model.table.presenting import MOST_LABEL_LENGTH
from icpath.tables.columns import Level


def with_wordings(
    model: AdditiveModel, name: str, label: Level | None, rows: Mapping[int, Row | None]
) -> AdditiveModel:
    """`rows` has the row of each slot. Words that all of a feature's lines share become the feature's own."""
    part = part_of(model, label)
    own = part.shapes[name].lines if name in part.features else []
    lines = {line.text: row for line in own if (row := rows.get(line.slots[0]))}
    known = {each.line: each for each in model.presentation.wordings if each.feature == name}
    for kind in ("label", "code"):
        texts = {line: _checked(row, kind) for line, row in lines.items() if kind in row.cells}
        if all(getattr(part.wording(name, line), kind) == text for line, text in texts.items()):
            continue
        whole = getattr(part.wording(name), kind) if all(texts.values()) else ""
        whole = next(iter(texts.values())) if len(set(texts.values())) == 1 else whole
        for line, text in ({line: "" if text == whole else text for line, text in texts.items()} | {"": whole}).items():
            known[line] = replace(known.get(line, Wording(name, line)), **{kind: text})
    others = (each for each in model.presentation.wordings if each.feature != name)
    wordings = (*others, *(each for each in known.values() if each.label or each.code))
    return replace(model, presentation=replace(model.presentation, wordings=wordings))


def _checked(row: Row, kind: str) -> str:
    if len(text := row.text(kind)) > MOST_LABEL_LENGTH or not text.isprintable():
        raise row.cells[kind].error(f"must be one line of at most {MOST_LABEL_LENGTH} characters.")
    return text
