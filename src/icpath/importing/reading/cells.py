"""A table of points as rows of cells, each of which knows where it is."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from icpath.editing.points.scales import Scale
from icpath.errors import InputError, listed
from icpath.export.tables import typed_level_text
from icpath.importing.reading.amounts import plain_text, readings
from icpath.model.additive import AdditiveModel
from icpath.model.records import Offset
from icpath.tables.columns import is_missing, plain_level
from icpath.tables.files.options import folded

QUOTED = r'"(?:[^"\\]|\\.)*"'
TOOL_SEPARATOR = "%,%"  # between levels, in the cards of scorecardpy and R's scorecard
NAMED_SPECIAL = "Special: "  # before the name of a line of codes, in skorecard's cards


@dataclass(frozen=True)
class Cell:
    """`place` is such as "cell C7". `decimal` is the decimal mark of its numbers, if that is known."""

    place: str = ""
    text: str = ""
    decimal: str | None = None
    untrimmed: str = ""

    def __str__(self) -> str:
        return f"{self.place} ({listed([self.text])})" if self.text else self.place

    def error(self, problem: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{str(self)[0].upper()}{str(self)[1:]} {problem}")

    def amount(self, text: str) -> Decimal | None:
        """Some of its text as a number, or None if that is not one."""
        found = readings(text)
        if self.decimal:
            return found.get(self.decimal)
        if len(set(found.values())) > 1:
            raise self.error(
                f"holds {text}, which may be {found['.']} or {found[',']}. Give the decimal mark with --decimal."
            )
        return next(iter(found.values()), None)

    @property
    def number(self) -> float:
        """As in accounts, (5) and 5- are negative."""
        found = self.amount(re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", plain_text(self.text)))
        if found is None:
            raise self.error("must hold a number." if self.text else "is empty, but must hold a number.")
        return float(found)


_NO_CELL = Cell()
Grid = Sequence[Sequence[Cell]]  # its rows are equally long


@dataclass(frozen=True, eq=False)
class Row:
    """One line of the table, with its cells by role. `feature` is "" for the base, and `label` is any class.

    `tool` is the one that wrote the table, if any. Where there is a pattern `separator`, nothing else parts levels.
    """

    feature: str
    cells: dict[str, Cell]
    label: str = ""
    tool: str = ""
    separator: str = ""

    def __getitem__(self, role: str) -> Cell:
        return self.cells.get(role, _NO_CELL)

    @property
    def is_exported(self) -> bool:
        """Whether it is written as in our own CSV, frame or workbook."""
        return "takes_unseen" in self.cells or "reason" in self.cells

    @property
    def line(self) -> Cell:
        """The cell that says which values it takes."""
        own = [self[role] for role in ("line", "levels", "lower", "upper") if role in self.cells]
        first = next((cell for cell in own if cell.text), own[0])
        if first is self["lower"] and self["upper"].text not in ("", first.text):
            return replace(first, text=f"{first.text} to {self['upper'].text}")
        return first

    def error(self, problem: str) -> InputError:
        return self.line.error(problem)


class StatedRisk(NamedTuple):
    """`step` is one in the last place that was written, and `group` the name of any risk group."""

    total: int
    horizon: float
    risk: float
    step: float
    group: str
    cell: Cell


@dataclass(frozen=True)
class PointsTable:
    """What any source is read into.

    Attributes
    ----------
    name : str
        The file's.
    saved : AdditiveModel or None
        That in a workbook's hidden sheet.
    offsets : tuple of Offset
        Those that our own export names.
    collar : Cell or None
        That in which it states one.
    scale, notes
        What PMML states beside its lines.
    """

    name: str
    header: Row
    rows: list[Row]
    saved: AdditiveModel | None = None
    offsets: tuple[Offset, ...] = ()
    risks: Sequence[StatedRisk] = ()
    collar: Cell | None = None
    scale: Scale | None = None
    notes: Sequence[str] = ()

    @property
    def multiplies(self) -> bool:
        return self.header["multiplier"] is self.header["value"]

    @cached_property
    def constants(self) -> list[Row]:
        """A tool gives a feature that it has not cut one line for all numbers, which adds to the base."""
        counts = Counter(row.feature for row in self.rows)
        alone = (row for row in self.rows if row.feature and counts[row.feature] == 1)
        return [row for row in alone if re.fullmatch(r"(?i)[\[(]-inf ?[,~] ?inf[\])]", row.line.text)]

    @property
    def line_names(self) -> set[str]:
        """Those that are not also a feature's."""
        features = {folded(row.feature) for row in self.rows}
        texts = (row["line"].text.removeprefix(NAMED_SPECIAL) for row in self.rows)
        return {text for text in texts if folded(text) not in features}


def braced(levels: Iterable[Any]) -> str:
    """As a line of our own table lists them."""
    texts = ("missing" if is_missing(each) else typed_level_text(plain_level(each)) for each in levels)
    return f"{{{', '.join(texts)}}}"


def unquoted(text: str) -> str | None:
    """Text in quotes, with Python's escapes. None if it is not that."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of a backslash that escapes nothing
            found = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return None
    return found if isinstance(found, str) else None
