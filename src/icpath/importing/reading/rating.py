"""Our own rating table, rewritten with a line for each band or group of levels, as our other tables have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from icpath.export.rating import COLUMNS, NO_END
from icpath.export.tables import typed_level_text
from icpath.export.workbook.table import EDIT_REASON
from icpath.importing.reading.amounts import value_in
from icpath.importing.reading.cells import Cell
from icpath.model.conditions import name_text, number_text
from icpath.model.features import OTHER
from icpath.model.terms import SECONDS_A_DAY

# As in our workbook, whose text has no apostrophes to guard it either.
_HEADINGS = ("feature", "line", "multiplier", EDIT_REASON, "exposure", "offset")
_WORDS = {"other": f"{{{OTHER}}}", "missing": "{missing}"}
_HOLDS = {"left": (True, False), "right": (False, True), "both": (True, True), "neither": (False, False)}
HAS_COLLAR = "states a collar, which only the model's own workbook brings back."
_Rated = dict[str, Cell]


def without_rating(grid: list[list[Cell]]) -> list[list[Cell]]:
    """Any other table stays as it is."""
    start = next((at for at, cells in enumerate(grid) if tuple(cell.text for cell in cells) == COLUMNS), None)
    if start is None:
        return grid
    by_feature, offsets = dict[str, list[_Rated]](), dict.fromkeys(_HEADINGS[-2:], Cell(""))
    for cells in grid[start + 1 :]:
        row = dict(zip(COLUMNS, cells, strict=True))
        kind, name = row["kind"].text, row["feature"].untrimmed
        is_slope = kind in ("band", "days") and row["closed"].text == "both"
        if is_slope or row["kind_2"].text:
            raise row["feature"].error("has a pair or a slope, which only the model's own workbook brings back.")
        if kind == "collar":
            raise row["kind"].error(HAS_COLLAR)
        if kind in offsets:
            offsets[kind] = replace(row["feature"], text=name_text(name))
        else:
            by_feature.setdefault(name, []).append(row)
    found = [[replace(grid[start][COLUMNS.index("multiplier")], text=heading) for heading in _HEADINGS]]
    for name, rows in by_feature.items():
        for row, text in _lines(name, rows):
            feature = replace(row["feature"], text=name and name_text(name))
            found.append([feature, Cell(row["kind"].place, text, "."), row["multiplier"], Cell(""), *offsets.values()])
    return found


def _lines(name: str, rows: Sequence[_Rated]) -> Iterator[tuple[_Rated, str]]:
    """Each line's first row, and its text. Levels that have one multiplier share a line."""
    own, levels = name_text(name), [row for row in rows if row["kind"].text == "level"]
    is_numeric = any(row["kind"].text in ("band", "days") for row in rows)
    groups: dict[str, list[str]] = {}
    for row in levels:
        text = row["level"].text.lower() if row["lower"].text else typed_level_text(row["level"].untrimmed)
        groups.setdefault(row["multiplier"].text, []).append(text)
    is_boolean = {"true", "false"} <= {text for texts in groups.values() for text in texts}
    codes = {value_in(row["lower"]) for row in levels if is_numeric}
    is_left = any(row["closed"].text == "left" for row in rows)
    for row in rows:
        kind = row["kind"].text
        if kind == "base":
            yield row, "intercept"
        elif kind in ("band", "days"):
            yield row, _band_text(own, row, codes, is_left)
        elif kind == "level":
            if texts := groups.pop(row["multiplier"].text, None):
                yield row, f"{own} in {{{', '.join(texts)}}}{' (special)' if is_numeric else ''}"
        elif kind not in _WORDS:
            raise row["kind"].error("is no kind of row that a rating table has.")
        elif not (kind == "other" and is_boolean):
            yield row, f"{own} in {_WORDS[kind]}"


def _band_text(name: str, row: _Rated, codes: set[float], is_left: bool) -> str:
    """Neither band holds an end that is a special code, so it goes to the side that holds the other ends."""
    if row["closed"].text not in _HOLDS:
        raise row["closed"].error("must be left, right, both or neither.")
    is_date, ends, signs = row["kind"].text == "days", {}, {}
    for role, holds in zip(("lower", "upper"), _HOLDS[row["closed"].text], strict=True):
        end = value_in(row[role])
        signs[role] = "<=" if holds or (end in codes and is_left == (role == "lower")) else "<"
        ends[role] = number_text(end * SECONDS_A_DAY if is_date else end, is_date) if abs(end) < NO_END else ""
    start = ends["lower"] and f"{ends['lower']} {signs['lower']} "
    if ends["upper"]:
        return f"{start}{name} {signs['upper']} {ends['upper']}"
    return f"{name} {signs['lower'].replace('<', '>')} {ends['lower']}" if start else f"{name} has a value"
