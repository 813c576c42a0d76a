"""Which column of a table holds what: as the user says, as a tool writes it, or by a usual heading."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from icpath.errors import InputError, listed, shell_word, unknown
from icpath.export.workbook.table import EDIT_REASON, MULTIPLYING, UPPER_END
from icpath.tables.files.options import folded

_RELATIVITIES = ("multiplier", "relativity", "factor")
# The headings that a column may have. Of several columns for one role, that with the earliest heading counts.
_HEADINGS = {
    "feature": ("feature", "variable", "characteristic", "predictor", "factor", "risk factor", "field", "attribute"),
    "line": (
        *("line", "range or levels", "range levels", "range", "bin", "band", "attribute", "interval", "condition"),
        *("levels", "level", "category", "values", "value", "group", "class"),
    ),
    "levels": ("levels", "level", "category"),
    "lower": ("lower", "from", "min", "low", "lower bound"),
    "upper": ("upper", "to", "max", "high", "upper bound"),
    "value": (
        *("points", "point", "pts", "scorecard points", "score points", "partial score", "score"),
        *(*MULTIPLYING, *_RELATIVITIES),
    ),
    "end": (UPPER_END,),
    "class": ("class",),
    "label": ("label",),
    "code": ("code", "reason code"),
    "reason": (EDIT_REASON,),
    "count": ("count",),
    "takes_unseen": ("takes unseen",),
    "evidence": ("evidence",),
    "multiplier": MULTIPLYING,
    "exposure": ("exposure",),
    "offset": ("offset",),
}
# The role that each key of `columns` stands for.
COLUMN_ROLES = {"feature": "feature", "range": "line", "lower": "lower", "upper": "upper", "points": "value"}
COLUMN_ROLES |= {"label": "label", "code": "code", "multiplier": "multiplier"}
_OF_VALUES = {"line", "levels", "lower", "upper"}
# Each tool's headings for the feature, the line and the points, and a pattern that one of its cells always has.
_TOOLS = {
    "toad": (("name", "value", "score"), r"^\[-inf ~ "),
    "scorecardpy": (("variable", "bin", "points"), "^basepoints$|%,%"),  # and R's scorecard
    "skorecard": (("feature", "map", "points"), "^Intercept$"),
}
_MAIN_ROLES = ("feature", "line", "value")

Columns = Mapping[str, str]


def checked_columns(given: Any) -> Columns:
    """The user's headings, by role."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"columns must map words such as 'points' to the table's headings, not {given!r}.")
    for key in given or ():
        if key not in COLUMN_ROLES:
            raise unknown("In columns,", key, COLUMN_ROLES)
    found = {COLUMN_ROLES[key]: str(heading) for key, heading in (given or {}).items()}
    if len(set(map(folded, found.values()))) < len(found):
        raise InputError("columns names one heading twice. Give each of them a column of its own.")
    return found


def plain_heading(text: str) -> str:
    return re.sub(r"[\s_/]+", " ", folded(text)).removesuffix(" name")


def roles_in(texts: Sequence[str], columns: Columns) -> dict[str, int] | None:
    """The column of each role, if these texts are the header."""
    exact = list(map(folded, texts))
    of_tools = (dict(zip(_MAIN_ROLES, headings, strict=True)) for headings, _ in _TOOLS.values())
    for given in [columns] if columns else [columns, *of_tools]:
        if not all(folded(heading) in exact for heading in given.values()):
            continue
        found = _with_usual_roles(texts, {role: exact.index(folded(heading)) for role, heading in given.items()})
        if {"feature", "value"} <= found.keys() and ("line" in found or {"lower", "upper"} <= found.keys()):
            return found
    return None


def _with_usual_roles(texts: Sequence[str], given: dict[str, int]) -> dict[str, int]:
    """Once it is said where a line's values are, no other column is taken for them."""
    names, found = list(map(plain_heading, texts)), dict(given)
    if "multiplier" in given:
        found["value"] = given["multiplier"]
    settled = found.keys() | (_OF_VALUES if given.keys() & _OF_VALUES else ())
    for role, options in _HEADINGS.items():
        free = (at for name in options for at, own in enumerate(names) if own == name and at not in found.values())
        if role not in settled and (at := next(free, None)) is not None:
            found[role] = at
    if "value" in found.keys() - given.keys():
        heading = names[found["value"]]
        if heading == "score" and {"takes_unseen", "multiplier"} <= found.keys():  # our own table of a tariff has both
            found |= {"value": found["multiplier"], "score": found["value"]}
        elif heading in _RELATIVITIES:
            found["multiplier"] = found["value"]
    return found


def tool_of(grid: Sequence[Sequence[str]], roles: Mapping[str, int]) -> str:
    """That which wrote this header and these rows, if any."""
    headings = tuple(folded(grid[0][roles[role]]) for role in _MAIN_ROLES if role in roles)
    for tool, (own, mark) in _TOOLS.items():
        if headings == own and any(re.search(mark, text) for texts in grid for text in texts):
            return tool
    return ""


def no_header(grid: Sequence[Sequence[str]], columns: Columns) -> InputError:
    """It shows the first row that is about as full as any, and what `columns` would most likely be."""
    counts = [sum(map(bool, texts)) for texts in grid]
    least = min(max(counts, default=0), max(len(_MAIN_ROLES), max(counts, default=0) / 2))
    start = next((at for at, count in enumerate(counts) if count >= least), 0)
    cells = {own[0]: own[1:] for own in zip(*grid[start:], strict=True) if own[0]}
    absent = [heading for heading in columns.values() if folded(heading) not in map(folded, cells)]
    problem = (
        f"No row has all the headings in columns, such as {absent[0]!r}" if absent else "No row has the usual headings"
    )
    cure = "The table needs a column each for the feature, its range or levels, and the points."
    if likely := _likely_columns(cells):
        flag = shell_word(",".join(f"{key}={heading}" for key, heading in likely.items()))
        cure = f"Say which is which, such as with --columns {flag}, or in Python columns={likely}."
    return InputError(f"{problem}. The headings found are {listed(cells, 20) or 'none'}. {cure}")


def _likely_columns(cells: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Only ever a proposal. A feature's name stays the same from row to row, or is left empty, and its lines change."""

    def worded(role: str) -> list[str]:
        return [heading for heading in cells if set(plain_heading(heading).split()) & set(_HEADINGS[role])]

    def is_numeric(heading: str) -> bool:
        numbers = [text for text in cells[heading] if re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", text)]
        return 2 * len(numbers) >= sum(map(bool, cells[heading]))

    def changes(heading: str) -> int:
        return len(list(itertools.groupby(filter(None, cells[heading]))))

    numeric = list(filter(is_numeric, cells))
    points = [heading for heading in numeric if heading in worded("value")] or numeric
    texts = sorted((heading for heading in cells if heading not in numeric), key=changes)
    if not (points and texts):
        return {}
    role = "multiplier" if re.search(r"\b(mult|rel|factor)", plain_heading(points[-1])) else "points"
    if worded("lower") and worded("upper"):
        return {"feature": texts[0], "lower": worded("lower")[0], "upper": worded("upper")[0], role: points[-1]}
    return {"feature": texts[0], "range": texts[-1], role: points[-1]} if texts[1:] else {}
