"""Our own rating table, rewritten with a line for each band or group of levels, as our other tables have."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from icpath.export.rating import COLUMNS, NO_END
from icpath.export.tables import typed_level_text
from icpath.export.workbook.table import EDIT_REASON
from icpath.importing.reading.cells import Cell, Grid
from icpath.model.conditions import Cut, name_text, range_text
from icpath.model.features import OTHER, SECONDS_A_DAY

# As in our workbook, whose text has no apostrophes to guard it either.
_HEADINGS = ("feature", "line", "multiplier", EDIT_REASON, "exposure", "offset")
_BANDS = {"band": 1.0, "days": SECONDS_A_DAY}
_WORDS = {"base": "intercept", "other": f"{{{OTHER}}}", "missing": "{missing}"}
HAS_COLLAR = "states a collar, which only the model's own workbook brings back."
_Rated = dict[str, Cell]


def without_rating(grid: Grid) -> Grid:
    """Any other table stays as it is."""
    start = next((at for at, cells in enumerate(grid) if tuple(cell.text for cell in cells) == COLUMNS), None)
    if start is None:
        return grid
    header, *rated = (dict(zip(COLUMNS, cells, strict=True)) for cells in grid[start:])
    by_feature, offsets = dict[str, list[_Rated]](), dict.fromkeys(_HEADINGS[-2:], Cell())
    for row in rated:
        kind, name = row["kind"].text, row["feature"].untrimmed
        if (kind in _BANDS and row["closed"].text == "both") or row["kind_2"].text:
            raise row["feature"].error("has a pair or a slope, which only the model's own workbook brings back.")
        if kind == "collar":
            raise row["kind"].error(HAS_COLLAR)
        row["feature"] = replace(row["feature"], text=name and name_text(name))
        if kind in offsets:
            offsets[kind] = row["feature"]
        else:
            by_feature.setdefault(name, []).append(row)
    found = [[replace(header["multiplier"], text=heading) for heading in _HEADINGS]]
    for name, rows in by_feature.items():
        for row, text in _lines(name, rows):
            found.append(
                [row["feature"], Cell(row["kind"].place, text, "."), row["multiplier"], Cell(), *offsets.values()]
            )
    return found


def _lines(name: str, rows: Sequence[_Rated]) -> Iterator[tuple[_Rated, str]]:
    """Each line's first row, and its text. Levels that have one multiplier share a line."""
    levels = [row for row in rows if row["kind"].text == "level"]
    is_numeric = any(row["kind"].text in _BANDS for row in rows)
    groups: dict[str, list[str]] = {}
    for row in levels:
        text = row["level"].text.lower() if row["lower"].text else typed_level_text(row["level"].untrimmed)
        groups.setdefault(row["multiplier"].text, []).append(text)
    is_boolean = {"true", "false"} <= {text for texts in groups.values() for text in texts}
    codes = {row["lower"].number for row in levels if is_numeric}
    usual = "left" if any(row["closed"].text == "left" for row in rows) else "right"
    for row in rows:
        kind = row["kind"].text
        if kind in _BANDS:
            low, high = _cut(row, "lower", codes, usual), _cut(row, "upper", codes, usual)
            yield row, range_text(name, low, high, kind == "days")
        elif kind == "level":
            if texts := groups.pop(row["multiplier"].text, None):
                yield row, f"{{{', '.join(texts)}}}{' (special)' if is_numeric else ''}"
        elif kind not in _WORDS:
            raise row["kind"].error("is no kind of row that a rating table has.")
        elif not (kind == "other" and is_boolean):
            yield row, _WORDS[kind]


def _cut(row: _Rated, role: str, codes: set[float], usual: str) -> Cut:
    """Neither band holds an end that is a special code, so it goes to the `usual` side."""
    end, closed = row[role].number, row["closed"].text
    if closed == "neither":
        closed = "right" if role == "lower" else "left"
    if closed not in ("left", "right"):
        raise row["closed"].error("must be left, right or neither.")
    value = end * (_BANDS[row["kind"].text] if abs(end) < NO_END else math.inf)
    return Cut(value, usual if end in codes else closed)
