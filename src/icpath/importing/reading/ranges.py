"""A range of numbers or dates, as people and programs write it."""

import re
from dataclasses import dataclass

from icpath.importing.reading.amounts import LONGEST_TEXT, NUMBER, plain_text
from icpath.importing.reading.cells import Cell
from icpath.model.conditions import name_text
from icpath.model.features import SECONDS_A_DAY
from icpath.tables.columns import to_seconds

_DATE = r"\d{4}-\d\d-\d\d(?:[ t]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_LOW = rf"(?:(?P<low>{_DATE}|{NUMBER})|-(?:inf|infinity|∞)|low|min)"
_HIGH = rf"(?:(?P<high>{_DATE}|{NUMBER})|\+?(?:inf|infinity|∞)|high|max)"
_ABOVE = r"(?P<above>>=?|over|above|after|more than|greater than|at least|from|on or after)"
_BELOW = r"(?P<below><=?|under|below|before|less than|fewer than|at most|up to|on or before)"
_X = "\0"  # stands for the feature's name
_FORMS = [
    re.compile(rf"(?:{_X}:? ?)?{form}")
    for form in (
        # A comma without a space parts the ends only if it is the only one.
        rf"(?P<above>[\[(\]]) ?{_LOW} ?(?:, |;|-|~|to|\.\.) ?{_HIGH} ?(?P<below>[\])\[])",
        rf"(?P<above>[\[(\]])(?!.*,.*,) ?{_LOW} ?,{_HIGH} ?(?P<below>[\])\[])",
        rf"{_LOW} ?(?P<above><=?) ?{_X} ?(?P<below><=?) ?{_HIGH}",
        rf"{_ABOVE} ?{_LOW} ?(?:and|but|,|&)? ?{_X}? ?{_BELOW} ?{_HIGH}",
        rf"(?:{_ABOVE}|between)? ?{_LOW} ?(?:-|~|to|\.\.) ?{_BELOW}? ?{_HIGH}",
        rf"between {_LOW} and {_HIGH}",
        rf"(?:between )?{_LOW} and {_BELOW} ?{_HIGH}",
        rf"{_ABOVE} ?{_LOW}",
        rf"{_BELOW} ?{_HIGH}",
        rf"{_LOW} ?(?P<above><=?) ?{_X}",
        rf"{_LOW} ?(?P<above>\+|plus|(?:or|and|&) (?:more|over|above|older|up|higher|greater|later))",
        rf"{_HIGH} (?P<below>(?:or|and|&) (?:less|under|below|younger|fewer|lower|earlier))",
        "has a value",
    )
]
_EXCLUDING = {"<", ">", "over", "above", "after", "more than", "greater than", "under", "below", "before"}
_EXCLUDING |= {"less than", "fewer than"}

# A word after a number, unless it belongs to the range or is one letter of the number, as in 5k and 1e5.
_WORD = re.compile(
    r"(?:(?<=[\d+])|(?<=\dk)(?= ))(?![a-z](?![a-z])) ?(?!(?:to|or|and|but|plus|inf|infinity)(?![a-z]))"
    r"(°?[^\W\d_]+(?:/\w[\w.]*)*)(?: old| of age)?"
)
# Only these are known to leave a number as it is. Not so m and mm, which are also millions, or min for minimum.
_MERE_UNITS = re.compile(
    r"(?:year|yr|y|month|mth|mo|week|wk|day|hour|hr|h|minute|second|time|point|beat|breath|bpm|mmhg|kpa|°c|°f"
    r"|kg|lb|[mµμunp]?(?:g|mol)|meq|i?u|ml|km|cm|mile|metre|meter|kw|hp|cc"
    r"|usd|eur|gbp|chf|jpy|cny|inr|aud|cad|dollar|euro|pound)(?:/.*)?"
)


@dataclass(frozen=True)
class End:
    """One end of a range. `holds` is None where the text does not say. `step` is one in its last written place.

    `units` are the words after the text's numbers, such as "year".
    """

    value: float
    holds: bool | None
    step: float = 1.0
    is_date: bool = False
    units: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Range:
    """None is an open end."""

    low: End | None
    high: End | None

    @property
    def ends(self) -> list[End]:
        return [end for end in (self.low, self.high) if end]

    def holds(self, value: float) -> bool:
        """An end counts unless the text leaves it out."""
        if any(end.value == value and end.holds is False for end in self.ends):
            return False
        return (not self.low or self.low.value <= value) and (not self.high or value <= self.high.value)


def range_in(text: str, name: str, cell: Cell) -> Range | None:
    """Some of a cell's text as a range of the feature `name`, or None if it is not one."""
    text = plain_text(_with_name_marked(text, name))
    if len(text) > LONGEST_TEXT:
        return None
    bare = _WORD.sub("", text)
    for match in filter(None, (form.fullmatch(bare) for form in _FORMS)):
        parts, units = match.groupdict(), _units(text, name, cell)
        sides = [side for side in ("low", "high") if parts.get(side)]
        ends = {side: end_in(parts[side], cell, _holds(side, parts), units) for side in sides}
        if all(ends.values()) and (ends or re.search("inf|∞|has a value", bare)):  # low-high is a level
            return Range(ends.get("low"), ends.get("high"))
    return None


def single_number(text: str, name: str, cell: Cell) -> End | None:
    """A level that is a number."""
    text = plain_text(text)
    bare = _WORD.sub("", text)
    return end_in(bare, cell, True, _units(text, name, cell)) if re.fullmatch(NUMBER, bare) else None


def end_in(text: str, cell: Cell, holds: bool | None = None, units: frozenset[str] = frozenset()) -> End | None:
    if re.fullmatch(_DATE, text):
        try:
            return End(to_seconds(text.upper()), holds, SECONDS_A_DAY, is_date=True)
        except ValueError:
            raise cell.error(f"holds {text}, which is not a date.") from None
    found = cell.amount(text)
    if found is None:
        return None
    return End(float(found), holds, 10.0 ** max(-300, int(found.as_tuple().exponent)), units=units)


def name_pattern(name: str, text: str) -> str:
    """One that matches nothing if the text lacks the name, since patterns for each name take long to compile."""
    return re.escape(name_text(name)) if name_text(name).casefold() in text.casefold() else "(?!)"


def _with_name_marked(text: str, name: str) -> str:
    """Our own way of writing is tried first, since a name such as 30 may occur in the numbers too."""
    own = name_pattern(name, text)
    marked, count = re.subn(rf"(?:^|(?<=< )|(?<=<= )){own}(?= [<>]=? [^<>]*$| has a value$)", _X, text, count=1)
    return marked if count else re.sub(rf"(?i)(?<![\w.])(?:{own}|x|value)(?![\w.])", _X, text)


def _holds(side: str, parts: dict[str, str]) -> bool | None:
    """Whether the range holds this end. In 18-25, and in "from 18 to 25", the text does not say."""
    word, open_brackets = (parts.get("above"), "(]") if side == "low" else (parts.get("below"), ")[")
    if word is None or (word == "from" and parts.get("high") and not parts.get("below")):
        return None
    return word not in {*_EXCLUDING, *open_brackets}


def _units(text: str, name: str, cell: Cell) -> frozenset[str]:
    """The words after a text's numbers. Each must be a mere unit, or the column's own, as "loans" is in open_loans."""
    own = {word.removesuffix("s") for word in re.findall(r"[^\W\d_]{3,}", name.lower())}
    units = {word.removesuffix("s"): word for word in _WORD.findall(text)}
    for unit, word in units.items():
        is_capital = len(word) == 1 and f" {word.upper()}" in cell.text  # G is not a gram
        if is_capital or not (_MERE_UNITS.fullmatch(unit) or unit in own):
            raise cell.error(
                f"holds the word {word!r}, which may change its number. Write plain numbers in the column's own unit. "
                f"If the column holds such text, name {name!r} in categorical_features."
            )
    return frozenset(units)
