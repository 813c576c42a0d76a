"""A survival score's table of risks: for each total, the risk by one or more horizons."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from icpath.errors import InputError
from icpath.importing.reading.amounts import plain_text, readings, value_in
from icpath.importing.reading.cells import Cell
from icpath.importing.reading.headings import plain_heading

_TOTALS = ("total", "total points", "points", "score")
_TIME = r"\d+(?:\.\d+)?"


class StatedRisk(NamedTuple):
    """`step` is one in the last place that was written, and `group` the name of any risk group."""

    total: int
    horizon: float
    risk: float
    step: float
    group: str
    cell: Cell


def risks_in(grid: Sequence[Sequence[Cell]]) -> list[StatedRisk]:
    for start, header in enumerate(grid):
        names = [plain_heading(cell.text) for cell in header]
        if total := next((name for name in _TOTALS if name in names), None):
            rows = [dict(zip(names, cells, strict=True)) for cells in grid[start + 1 :]]
            found = list(_risks([row for row in rows if row[total].text], total, header))
            if found:
                return found
    raise InputError("A table of risks needs a column total, and one for each horizon, headed such as 'risk by 5'.")


def _risks(rows: Sequence[dict[str, Cell]], total: str, header: Sequence[Cell]) -> Iterator[StatedRisk]:
    """As papers print them, with a column for each horizon, or as we do, with the columns horizon and risk."""
    timed = [cell for cell in header if re.search(_TIME, cell.text)]
    for cell in timed:
        if len(re.findall(_TIME, cell.text)) > 1 or _wording(cell) != _wording(timed[0]):
            raise cell.error("must differ from the other horizons' headings only in its one number, the time.")
        _check_column(cell, rows, timed)
    for row in rows:
        if row.get("stratum"):
            raise row["stratum"].error("is a stratum, which only the model's own workbook brings back.")
        if not re.fullmatch(r"[-+]?\d+(\.0)?", points := plain_text(row[total].text)):
            raise row[total].error("must be one whole total. Leave out a line for several, or fit the risks to rows.")
        horizons = {plain_heading(cell.text): float(re.findall(_TIME, cell.text)[0]) for cell in timed}
        if {"horizon", "risk"} <= row.keys():
            horizons = {"risk": value_in(row["horizon"])}
        for heading, horizon in horizons.items():
            if row[heading].text:
                group = row["group"].text if "group" in row else ""
                yield StatedRisk(int(float(points)), horizon, *_share(row[heading], heading), group, row[heading])


def _check_column(heading: Cell, rows: Sequence[dict[str, Cell]], timed: Sequence[Cell]) -> None:
    name = plain_heading(heading.text)
    if [plain_heading(cell.text) for cell in timed].count(name) > 1:
        raise heading.error("heads two columns. Keep one.")
    if re.search("surviv|free", name):
        raise heading.error("heads the chance of no event. Give the risks, which are 1 less that.")
    # A sheet that shows 6% holds 0.06.
    if "%" in name and rows and all(re.match(r"0\b[^%]*$|1(\.0)?$|$", row[name].text) for row in rows):
        raise heading.error("says percent, but its numbers may be shares. Write each as in 0.5%, or drop the %.")


def _wording(heading: Cell) -> str:
    return re.sub(rf"{_TIME}|s\b", "", plain_heading(heading.text))


def _share(cell: Cell, heading: str) -> tuple[float, float]:
    """The risk, and the size of its last place. No risk has thousands, so either mark is the decimal one."""
    found = readings(cell.text.removesuffix("%").strip().replace(",", ".").lower()).get(".")
    if found is not None and "%" in cell.text + heading:
        found = found.scaleb(-2)
    if found is None or not 0 <= found <= 1:
        raise cell.error("must hold one risk, such as 0.25 or 25%. Leave it empty if that is not known.")
    return float(found), 10.0 ** int(found.as_tuple().exponent)
