"""What the workbook's table holds. It is written from this, and compared with it when it is read back."""

import math
from dataclasses import dataclass

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.lines.consolidation import Line
from icpath.model.scores import Score
from icpath.model.table.figures import (
    every_line,
    has_thin_lines,
    lines_of,
    points_of,
    rate_heading,
    value_name,
    words_of,
)

TABLE_SHEET, RATING_SHEET, MODEL_SHEET = "Table", "Rating", "icpath model"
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
        text = self.line.text if self.line.features else "base"
        text = f"{text} *" if self.line.is_starred else text
        return own | {"feature": " & ".join(map(name_text, self.line.features)), "line": text}

    @property
    def words(self) -> dict[str, str]:
        return words_of(self.part, self.line)


def value_heading(model: AdditiveModel) -> str:
    scores = (score for part in model.parts for line in lines_of(model, part) for score in line.end_scores)
    return value_name(model) if model.points or max(map(abs, scores)) < _LARGEST_EXPONENT else "score"


def headings(model: AdditiveModel) -> list[str]:
    optional = {
        "class": len(model.parts) > 1,
        UPPER_END: any(line.rise for line in every_line(model)),
        "evidence": has_thin_lines(model),
    }
    figures = value_heading(model), UPPER_END, "rows", rate_heading(model)
    found = "class", "feature", "line", *figures, "evidence", "label", "code", EDIT_REASON
    return [heading for heading in found if optional.get(heading, True)]


def shown_lines(model: AdditiveModel) -> list[ShownLine]:
    shown, found = math.exp if value_heading(model) in MULTIPLYING else float, list[ShownLine]()
    for part in model.parts:
        for line in lines_of(model, part):
            value = points_of(model, line) if model.points else shown(line.score)
            end = shown(line.score + line.rise) if line.rise else None
            found.append(ShownLine(part, line, HEADER_ROW + 1 + len(found), value, end))
    return found
