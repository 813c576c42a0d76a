"""A survival score's table of risks: for each total, the risk by one or more horizons."""

import re
from collections.abc import Iterator, Sequence

from icpath.errors import InputError
from icpath.importing.reading.amounts import plain_text, readings
from icpath.importing.reading.cells import Cell, Grid, StatedRisk
from icpath.importing.reading.headings import plain_heading

_TOTALS = ("total", "total points", "points", "score")
_TIME = r"\d+(?:\.\d+)?"


def risks_in(grid: Grid) -> list[StatedRisk]:
    for start, header in enumerate(grid):
        names = [plain_heading(cell.text) for cell in header]
        if total := next((name for name in _TOTALS if name in names), None):
            rows = [dict(zip(names, cells, strict=True)) for cells in grid[start + 1 :]]
            rows = [row for row in rows if row[total].text]
            if found := list(_risks(rows, total, _horizons(header, rows))):
                return found
    raise InputError("A table of risks needs a column total, and one for each horizon, headed such as 'risk by 5'.")


def _horizons(header: Sequence[Cell], rows: Sequence[dict[str, Cell]]) -> dict[str, float]:
    """By heading, as papers print them."""
    timed, found = [cell for cell in header if re.search(_TIME, cell.text)], {}
    for cell in timed:
        name, times = plain_heading(cell.text), re.findall(_TIME, cell.text)
        if len(times) > 1 or _wording(cell) != _wording(timed[0]):
            raise cell.error("must differ from the other horizons' headings only in its one number, the time.")
        if name in found:
            raise cell.error("heads two columns. Keep one.")
        if re.search("surviv|free", name):
            raise cell.error("heads the chance of no event. Give the risks, which are 1 less that.")
        # A sheet that shows 6% holds 0.06.
        if "%" in name and rows and all(re.match(r"0\b[^%]*$|1(\.0)?$|$", row[name].text) for row in rows):
            raise cell.error("says percent, but its numbers may be shares. Write each as in 0.5%, or drop the %.")
        found[name] = float(times[0])
    return found


def _risks(rows: Sequence[dict[str, Cell]], total: str, horizons: dict[str, float]) -> Iterator[StatedRisk]:
    for row in rows:
        if "stratum" in row:
            raise row["stratum"].error("is a stratum, which only the model's own workbook brings back.")
        if not re.fullmatch(r"[-+]?\d+(\.0)?", points := plain_text(row[total].text)):
            raise row[total].error("must be one whole total. Leave out a line for several, or fit the risks to rows.")
        if {"horizon", "risk"} <= row.keys():  # as we write them
            horizons = {"risk": row["horizon"].number}
        for heading, horizon in horizons.items():
            if row[heading].text:
                group = row.get("group", Cell()).text
                yield StatedRisk(int(float(points)), horizon, *_share(row[heading], heading), group, row[heading])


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
