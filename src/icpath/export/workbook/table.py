"""What the workbook's table holds. It is written from this, and compared with it when it is read back."""

import math
from dataclasses import dataclass

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.lines.consolidation import Line
from icpath.model.scores import Score
from icpath.model.table.figures import has_thin_lines, lines_of, points_of, rate_heading

TABLE_SHEET, MODEL_SHEET = "Table", "icpath model"
HEADER_ROW = 4  # counted from 0, as the writer does
UPPER_END, EDIT_REASON = "at upper end", "reason for edit"
MULTIPLYING = ("multiplier", "hazard ratio")  # the headings of values whose logarithms are the scores
ROUNDING = 1e-14  # the share by which a value may move when a spreadsheet saves it
_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class ShownLine:
    """One row. `end` is the value at the upper end of a sloped line, and `row` counts from 0."""

    part: Score
    line: Line
    row: int
    value: float
    end: float | None

    @property
    def texts(self) -> dict[str, str]:
        """The cells that say which line it is, by heading."""
        own = {} if self.part.label is None else {"class": level_text(self.part.label)}
        text = self.line.text + " *" * self.line.is_starred if self.line.features else "base"
        return own | {"feature": " & ".join(map(name_text, self.line.features)), "line": text}

    @property
    def words(self) -> dict[str, str]:
        if len(self.line.features) != 1:
            return {"label": "", "code": ""}
        own = self.part.wording(self.line.features[0], self.line.text)
        return {"label": own.label, "code": own.code}


def value_heading(model: AdditiveModel) -> str:
    if model.points:
        return "points"
    scores = (line.score + rise for part in model.parts for line in lines_of(model, part) for rise in (0, line.rise))
    if not model.target.link.multiplies or max(map(abs, scores)) >= _LARGEST_EXPONENT:
        return "score"
    return "hazard ratio" if model.baselines else "multiplier"


def headings(model: AdditiveModel) -> list[str]:
    has_slopes = any(line.rise for part in model.parts for line in part.lines)
    values = [value_heading(model), *[UPPER_END] * has_slopes]
    counts = ["rows", rate_heading(model), *(["evidence"] if has_thin_lines(model) else [])]
    return [*["class"] * (len(model.parts) > 1), "feature", "line", *values, *counts, "label", "code", EDIT_REASON]


def shown_lines(model: AdditiveModel) -> list[ShownLine]:
    shown, found = math.exp if value_heading(model) in MULTIPLYING else float, list[ShownLine]()
    for part in model.parts:
        for line in lines_of(model, part):
            value = points_of(model, line) if model.points else shown(line.score)
            end = shown(line.score + line.rise) if line.rise else None
            found.append(ShownLine(part, line, HEADER_ROW + 1 + len(found), value, end))
    return found
