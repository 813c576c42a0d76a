"""Levels such as 18-24, 65+ and < 1 year, which name ranges and so have an order."""

import itertools
import math
import re
from collections.abc import Iterable

MOST_BANDS = 200
_AMOUNT = r"[$£€¥]? ?(-?\d[\d.,]*|-?inf) ?([^\W\d_]+|[%$£€¥])?"  # a number and its unit
_FORMS = {
    "below": r"(?:<=?|≤|under|below|less than|fewer than|up to) ?{0}|{0} (?:or|and) (?:less|under|below|younger)",
    "above": r"(?:>=?|≥|over|above|more than|at least) ?{0}|{0}(?: ?\+| (?:or|and) (?:more|over|above|older|up))",
    "between": r"{0} ?(?:[-\u2013\u2014]|to) ?(?:<=?|under)? ?{0}|[\[(]{0}, ?{0}[\])]",
    "point": "{0}",
}
_PATTERNS = {form: re.compile(rf"(?:{text.format(_AMOUNT)})(?: ([^\W\d_]+))?") for form, text in _FORMS.items()}
# By a unit's first letters: thousands and millions, and lengths of time in months.
_SCALES = {"k": 1e3, "m": 1e6, "day": 12 / 365, "wee": 12 / 52, "mon": 1, "yea": 12, "yr": 12, "yrs": 12}


def band_ends(text: str) -> list[tuple[float, str]]:
    """A band's two ends, or a lone amount, each with the first letters of its unit. Other text has none."""
    for form, pattern in _PATTERNS.items():
        if len(text) < 60 and (match := pattern.fullmatch(text.lower())):
            *parts, last_unit = match.groups()
            found = [(number, unit) for number, unit in zip(parts[::2], parts[1::2], strict=True) if number]
            try:
                ends = [(_value(number), (unit or found[-1][1] or last_unit or "")[:3]) for number, unit in found]
            except ValueError:
                return []
            return {"below": [(-math.inf, ""), *ends], "above": [*ends, (math.inf, "")]}.get(form, ends)
    return []


def _value(number: str) -> float:
    is_grouped = re.fullmatch(r"-?[1-9]\d{0,2}(([.,])\d{3})+((?!\2)[.,]\d+)?", number)
    return float((number.replace(is_grouped[2], "") if is_grouped else number).replace(",", "."))


def ordered_bands(levels: Iterable[str]) -> list[str]:
    """Those of the levels that are bands, from low to high; or none, if they overlap or their units do not compare."""
    bands = {level: band_ends(level) for level in levels if band_ends(level)}
    units = {unit for band in bands.values() for _, unit in band} - {"", "k", "m"}
    if all(len(band) == 1 for band in bands.values()) or (len(units) > 1 and not units <= set(_SCALES)):
        return []
    scales = _SCALES if len(units) > 1 else {"k": 1e3, "m": 1e6}
    ends = {level: [value * scales.get(unit, 1) for value, unit in band] for level, band in bands.items()}
    spans = sorted((each[0], each[-1], level) for level, each in ends.items())
    # Only open bands, such as <5 and <10, may overlap.
    apart = (a[1] <= b[0] or b[0] == -math.inf or a[1] == b[1] == math.inf for a, b in itertools.pairwise(spans))
    return [level for *_, level in spans] if all(apart) and all(low <= high for low, high, _ in spans) else []
