"""What one cell says of the values that its line takes: a range, or some levels."""

import ast
import math
import re
from dataclasses import dataclass, replace

from icpath.importing.amounts import NUMBER, amount, plain_text
from icpath.importing.cells import Cell, Row
from icpath.model.conditions import name_text
from icpath.model.lines import FEW_ROWS, NO_DATA
from icpath.model.terms import SECONDS_A_DAY
from icpath.tables.columns import to_seconds
from icpath.tables.options import folded

_LONGEST_RANGE = 120
_MISSING = ("missing", "(missing)", "is missing", "missing value", "null", "na", "n/a", "nan", "blank", "(blank)")
_OTHER = ("other", "others", "(other)", "all other", "all others", "else", "otherwise", "anything else")
_DATE = r"\d{4}-\d\d-\d\d(?:[ t]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_OPEN = r"[-+]?(?:inf|infinity|∞)|low|high|min|max"
_A, _B = (f"(?P<{name}>{_DATE}|{NUMBER}|{_OPEN})" for name in ("low", "high"))
_ABOVE = r"(?P<above>>=?|over|above|after|more than|greater than|at least|from|on or after)"
_BELOW = r"(?P<below><=?|under|below|before|less than|fewer than|at most|up to|on or before)"
_X = "\0"  # stands for the feature's name
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<above>[\[(\]]) ?{_A} ?(?:, |; ?|,| - | to ) ?{_B} ?(?P<below>[\])\[])",
        rf"{_A} ?(?P<above><=?) ?{_X} ?(?P<below><=?) ?{_B}",
        rf"{_X}? ?{_ABOVE} ?{_A} ?(?:and|but|,|&)? ?{_X}? ?{_BELOW} ?{_B}",
        rf"{_X}? ?(?:{_ABOVE}|between)? ?{_A} ?(?:-|to|\.\.|(?<=\d )and(?= )) ?{_BELOW}? ?{_B}",
        rf"{_X}? ?{_ABOVE} ?{_A}",
        rf"{_X}? ?{_BELOW} ?{_B}",
        rf"{_A} ?(?P<above><=?) ?{_X}",
        rf"{_X}? ?{_A} ?(?P<above>\+|(?:or|and|&) (?:more|over|above|older|up|higher|greater|later))",
        rf"{_X}? ?{_B} (?P<below>(?:or|and|&) (?:less|under|below|younger|fewer|lower|earlier))",
        rf"{_X} has a value",
    )
]
_EXCLUDING = {"<", ">", "over", "above", "after", "more than", "greater than", "under", "below", "before"}
_EXCLUDING |= {"less than", "fewer than"}
_UNIT = re.compile(r"(?<=[\d+]) (?!(?:to|or|and|but|k|m|mn|bn|[mb]illions?|thousands?|percent)\b)([^\W\d_]+(?:/\w+)?)")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_EITHER_QUOTED = _QUOTED + r"|'(?:[^'\\]|\\.)*'"


@dataclass(frozen=True)
class End:
    """One end of a range. `holds` is None where the text does not say. `step` is one in its last written place."""

    value: float
    holds: bool | None
    step: float = 1.0


@dataclass(frozen=True)
class Range:
    """None is an open end."""

    low: End | None
    high: End | None
    is_date: bool = False


@dataclass(frozen=True)
class Values:
    """The values that one line takes.

    Attributes
    ----------
    levels : tuple of str
        As they were written: levels, or single numbers.
    other : str
        The word by which it takes every level that has no line.
    is_special : bool
        Whether it says that its levels are special codes. It may name none.
    evidence : str
        Any words by which a neutral line says that training had no data for it, or few rows.
    is_exact : bool
        Whether its levels are written in a form that leaves no doubt where each ends.
    unit : str
        A word after its numbers, such as "year".
    """

    range: Range | None = None
    levels: tuple[str, ...] = ()
    missing: bool = False
    other: str = ""
    is_special: bool = False
    takes_unseen: bool = False
    is_exact: bool = False
    unit: str = ""
    evidence: str = ""


def values_of(row: Row, name: str, decimal: str | None, *, has_ranges: bool = True) -> Values:
    """Without `has_ranges`, a text such as 18-25 is a level."""
    cell, bounds = row.line, [row.text("lower"), row.text("upper")]
    text = cell.text.removesuffix(" *")
    takes_unseen = text != cell.text or folded(row.text("takes_unseen")) == "true"
    if not (row.text("line") or row.text("levels")) and folded(text) not in _MISSING:
        text = text if bounds[0] == bounds[1] else f"{bounds[0] or '-inf'} to {bounds[1] or 'inf'}"
    elif row.text("line") and row.text("levels") and "takes_unseen" not in row.cells:
        raise row.cells["levels"].error(f"and {cell} both say which values the line takes. Empty one of them.")
    evidence = row.text("evidence") if row.text("evidence") in (NO_DATA, FEW_ROWS) else ""
    found = _values(text, name, cell, decimal, has_ranges)
    for role, end in zip(("lower", "upper"), (found.range.low, found.range.high), strict=True) if found.range else ():
        stated = _end(plain_text(row.text(role)), None, row.cells[role], decimal) if row.text(role) else end
        if (stated and stated.value) != (end and end.value):
            raise row.cells[role].error(f"does not agree with {cell}.")
    return replace(found, takes_unseen=takes_unseen, evidence=evidence)


def _values(text: str, name: str, cell: Cell, decimal: str | None, has_ranges: bool) -> Values:
    own = f"(?i:{re.escape(name_text(name))})"
    is_pair = " & " in name and all(part in text for part in name.split(" & "))
    if is_pair or re.match(f"from {own} .* to |{own}, per (unit|day)", text):
        raise cell.error("is a pair or a slope. Only its values can be edited, and only in the model's own workbook.")
    if listed := re.fullmatch(rf"(?s)(?:{own} in )?\{{(.*)\}}( \(special(?:, no data)?\))?( or missing)?", text):
        found = _levels(re.findall(rf"\s*({_QUOTED}|[^,]+)", listed[1]), cell, is_exact=True)
        return replace(found, is_special=bool(listed[2]), missing=found.missing or bool(listed[3]))
    if folded(text) in ("special", "special codes", "special values"):
        return Values(is_special=True)
    if marked := re.fullmatch(r"(?is)(.+) \(special\)|special:? (.+)", text):
        found = _values(marked[1] or marked[2], name, cell, decimal, has_ranges=False)
        if marked[1] or all(re.fullmatch(NUMBER, level) for level in found.levels):
            return replace(found, is_special=True)
    text = re.sub(f"^{own} ?(?:==?|is |in (?=[\\[(])) ?", "", text)
    if joined := re.fullmatch(r"(?is)(.+?)(?:%,%| or |, ?| / )missing|missing(?:%,%| or |, ?| / )(.+)", text):
        return replace(_values(joined[1] or joined[2], name, cell, decimal, has_ranges), missing=True)
    named = re.sub(rf"(?<![\w.])(?:{own}|(?i:x|value))(?![\w.])", _X, text)
    if has_ranges and len(named) <= _LONGEST_RANGE:
        units = {unit.removesuffix("s") for unit in _UNIT.findall(plain_text(named))}
        if len(units) < 2 and (span := _range(_UNIT.sub("", plain_text(named)), cell, decimal)):
            return Values(span, unit="".join(units))
    # An array as NumPy or pandas prints it.
    if array := re.fullmatch(r"(?s)(?:<\w+>\s*)?\[(.*?)\](?:\s*(?:Length|Categories).*)?", text):
        items = re.findall(
            rf"{_EITHER_QUOTED}|[^,]+" if "," in array[1] and "'" not in array[1] else rf"{_EITHER_QUOTED}|[^,\s]+",
            array[1],
        )
        if "..." in items:
            raise cell.error("leaves out some of its levels. Write them all, or import the frame itself.")
        return _levels(items, cell, is_exact=True, quotes="\"'")
    if decimal == "," and re.fullmatch(r"-?\d+,\d+", text):
        return Values(levels=(text,))
    return _levels(re.findall(rf"\s*({_QUOTED}|[^,;|]+)", text.replace("%,%", ",")), cell, is_exact='"' in text)


def _levels(items: list[str], cell: Cell, *, is_exact: bool, quotes: str = '"') -> Values:
    levels, missing, other = list[str](), False, ""
    for item in filter(None, map(str.strip, items)):
        if len(item) > 1 and item[0] == item[-1] and item[0] in quotes:
            try:
                levels.append(str(ast.literal_eval(item)))
            except (SyntaxError, ValueError):
                raise cell.error(f"holds {item[:60]}, whose quotes or backslashes cannot be read.") from None
        elif item == "missing" if is_exact else folded(item) in _MISSING:
            missing = True
        elif item == "(other)" if is_exact else folded(item) in _OTHER:
            other = item
        else:
            levels.append(item)
    if not (levels or missing or other):
        raise cell.error("names no range and no level.")
    return Values(None, tuple(levels), missing, other, is_exact=is_exact)


def single_number(text: str, cell: Cell, decimal: str | None) -> tuple[End, str] | None:
    """A level that is a number, and any word after it."""
    plain = plain_text(text)
    found = _end(bare, True, cell, decimal) if re.fullmatch(NUMBER, bare := _UNIT.sub("", plain)) else None
    return (found, "".join(_UNIT.findall(plain)).removesuffix("s")) if found else None


def _range(text: str, cell: Cell, decimal: str | None) -> Range | None:
    for parts in (found.groupdict() for form in _FORMS if (found := form.fullmatch(text))):
        if " and " in text and not ("between" in text or parts.get("above") or parts.get("below")):
            continue
        ends: list[End | None] = []
        for side, word, excluding in (("low", parts.get("above"), "(]"), ("high", parts.get("below"), ")[")):
            if not parts.get(side) or re.fullmatch(_OPEN, parts[side]):
                ends.append(None)
                continue
            is_loose = word is None or (word == "from" and parts.get("high") and not parts.get("below"))
            ends.append(_end(parts[side], None if is_loose else word not in {*_EXCLUDING, *excluding}, cell, decimal))
            if ends[-1] is None:
                break
        else:
            written = [parts[side] for side, end in zip(("low", "high"), ends, strict=True) if end]
            dated = {bool(re.fullmatch(_DATE, each)) for each in written}
            if not written and not re.search("inf|∞|has a value", text):  # such as low-high
                return None
            (low, high), is_date = ends, True in dated
            if len(dated) > 1 or (low and high and (low.value, False in (low.holds, high.holds)) > (high.value, False)):
                raise cell.error("is a range that holds no value.")
            return Range(low, high, is_date)
    return None


def _end(text: str, holds: bool | None, cell: Cell, decimal: str | None) -> End | None:
    if re.fullmatch(_DATE, text):
        try:
            return End(to_seconds(text.upper()), holds, SECONDS_A_DAY)
        except ValueError:
            raise cell.error(f"holds {text}, which is not a date.") from None
    found = amount(text, cell, decimal)
    return None if found is None else End(float(found), holds, math.pow(10, max(-300, int(found.as_tuple().exponent))))
