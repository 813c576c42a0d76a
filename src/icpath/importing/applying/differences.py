"""How a workbook's table differs from the one that was exported."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from icpath.errors import ConstraintError, unknown
from icpath.export.workbook.table import MULTIPLYING, ROUNDING, ShownLine, shown_lines, value_heading
from icpath.importing.applying.lines import Entry, unit_of
from icpath.importing.reading.cells import Cell, PointsTable, Row
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.tables.columns import Level
from icpath.tables.files.options import near_matches

_MOST_POINTS = 100_000


@dataclass(frozen=True)
class Block:
    """One score's lines of one feature, or of one pair, or its base: as they were exported, and as they are now.

    Its `remarks`, for the record, are added as it is applied.
    """

    label: Level | None
    name: str
    exported: list[ShownLine] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def removed(self) -> list[ShownLine]:
        kept = {each.exported.row for each in self.entries if each.exported}
        return [each for each in self.exported if each.row not in kept]

    @property
    def has_new_lines(self) -> bool:
        """Whether a feature's lines take other values than they did."""
        moved = (each.row.line.text != each.exported.texts["line"] if each.exported else True for each in self.entries)
        return any(moved) or any(each.line.slots for each in self.removed)


def blocks_of(table: PointsTable, model: AdditiveModel) -> list[Block]:
    labels = {"" if label is None else level_text(label): label for label in model.target.labels}
    blocks: dict[tuple[str, str], Block] = {}
    for each in shown_lines(model):
        key = each.texts.get("class", ""), each.texts["feature"]
        name = each.line.features[0] if len(each.line.features) == 1 else key[1]
        blocks.setdefault(key, Block(each.part.label, name)).exported.append(each)
    names = {name_text(name): name for name in model.names}
    known = {(key, each.texts["line"].removesuffix(" *")): each for key, own in blocks.items() for each in own.exported}
    near = near_matches({name_text(row.feature) for row in table.rows if row.feature}, names)
    taken, heading = dict[int, Row](), value_heading(model)
    for row in table.rows:
        if row.label not in labels:
            raise row.cells.get("class", row.line).error(
                f"has no class of the model. {unknown('The class', row.label, labels)}"
            )
        written = name_text(row.feature) if row.feature else ""
        key = row.label, near.get(written, written)
        shown = known.get((key, row.line.text.removesuffix(" *") if row.feature else "base"))
        if shown and (twin := taken.setdefault(shown.row, row)) is not row:
            raise row.error(f"overlaps {twin.line}.")
        block = blocks.setdefault(key, Block(labels[row.label], names.get(key[1], row.feature)))
        block.entries.append(_entry(model, heading, row, shown))
    if any(not block.entries for block in blocks.values() if not block.name):
        raise table.header["line"].error("heads a table that has lost its base. Put that line back.")
    return list(blocks.values())


def _entry(model: AdditiveModel, heading: str, row: Row, shown: ShownLine | None) -> Entry:
    is_sloped = shown and shown.end is not None
    if shown and row["end"].text and not is_sloped:
        raise row["end"].error("must be empty, since its line is not a slope.")
    if is_sloped and "end" not in row.cells:
        raise row.error("is a slope, but the column for its upper end is gone.")
    scores, is_new = [], False
    for at, cell in enumerate([row["value"], row["end"]] if is_sloped else [row["value"]]):
        value, multiplies = cell.number, heading in MULTIPLYING
        if model.points and not (value.is_integer() and abs(value) < _MOST_POINTS):
            raise cell.error(f"must be a whole number of points, below {_MOST_POINTS:,}.")
        if shown and math.isclose(value, (shown.value, shown.end or 0)[at], rel_tol=ROUNDING):
            scores.append(value * model.points.unit if model.points else shown.line.end_scores[at])
            continue
        if multiplies and value <= 0:
            raise cell.error(f"must be a {heading} above 0.")
        if model.presentation.layout == "non-negative" and row.feature and value < int(multiplies):
            raise cell.error("breaks the layout 'non-negative'.", ConstraintError)
        scores.append(math.log(value) if multiplies else value * unit_of(model))
        is_new = True
    return Entry(row, scores[0], scores[-1], shown, is_new)


def edits_in(block: Block) -> Iterator[tuple[Cell | None, str]]:
    """Each one's words, after the cell on which it is blamed."""
    for row, _, _, shown, has_new_value in block.entries:
        now = " to ".join(filter(None, [row["value"].text, row["end"].text]))
        if shown is None:
            yield row.line, f"added {row.line.text} at {now}"
            continue
        text, was = shown.texts["line"].removesuffix(" *"), f"{shown.value:.6g}"
        if has_new_value:
            edit = f"went from {was} to {now}" if shown.end is None else f"was {was} to {shown.end:.6g} and is {now}"
            yield row["value"], f"{text} {edit}"
        if row.line.text.endswith(" *") and not shown.line.is_starred:
            yield row.line, f"{text} now takes unseen values"
        for kind, words in shown.words.items():
            if kind in row.cells and row[kind].text != words.strip():
                if len(shown.line.features) != 1:
                    raise row[kind].error(f"must be empty, since only a feature and its lines can have a {kind}.")
                yield row[kind], f"the {kind} of {text} is {repr(row[kind].text) if row[kind].text else 'gone'}"
    for shown in block.removed:
        yield next((each.row.line for each in block.entries), None), f"removed {shown.texts['line'].removesuffix(' *')}"
