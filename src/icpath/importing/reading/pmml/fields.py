"""One input field: the values that a characteristic tells apart, and the attribute that each of them meets first."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from icpath.arrays import Array, Floats
from icpath.importing.reading.pmml.elements import cell, children, choice, number, own_extension, required, unheld
from icpath.tables.columns import Level, plain_number, to_seconds

NO_ATTRIBUTE = -1
_KINDS = {"string": "text", "boolean": "boolean", "date": "date", "dateTime": "date"}
_KINDS |= dict.fromkeys(("integer", "float", "double"), "number")
_TRUTHS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
_ORDERS = {
    "lessThan": np.less,
    "lessOrEqual": np.less_equal,
    "greaterThan": np.greater,
    "greaterOrEqual": np.greater_equal,
}
_COMPARISONS = {"equal": np.equal, "notEqual": np.not_equal, **_ORDERS}
# With false as 0, true as 1 and unknown between them, PMML's three-valued logic is Kleene's.
_UNKNOWN = 0.5
_CONNECTIVES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "and": np.minimum,
    "or": np.maximum,
    "xor": lambda one, other: np.minimum(np.maximum(one, other), 1 - np.minimum(one, other)),
    "surrogate": lambda one, other: np.where(one == _UNKNOWN, other, one),
}


class Field:
    """Every value is a float: NaN if it is missing, seconds for a date, and for text a place among those named.

    Attributes
    ----------
    marks : dict
        Each value that the document names, and its level. Between two of them, all values score alike.
    is_compared : bool
        Whether anything depends on the order of the values.
    """

    def __init__(self, declared: Element, mining: Element, predicates: Sequence[Element]) -> None:
        self._declared, self._mining, self._predicates = declared, mining, predicates
        self.name, self.data_type = required(declared, "name"), choice(declared, "dataType", _KINDS)
        self._is_in_seconds = own_extension(declared, "date") is not None
        self.kind = "date" if self._is_in_seconds else _KINDS[self.data_type]
        optype = mining.get("optype", declared.get("optype"))
        self.is_continuous = optype == "continuous" and own_extension(declared, "levels") is None
        self.marks, self.is_compared, self._places = dict[float, Level](), False, dict[str, float]()
        for name in mining.attrib:
            if name.startswith("x-"):
                raise unheld(mining, f"has a vendor's {name}")
        self.first_attributes(np.empty(0))  # which meets every mark

    def first_attributes(self, values: Floats) -> Array:
        """For each value, the place of the first predicate that is true of it, or else `NO_ATTRIBUTE`."""
        values, is_refused = self._treated(values)
        found = np.full(len(values), NO_ATTRIBUTE)
        for place, predicate in reversed(list(enumerate(self._predicates))):
            found[self._truth(predicate, values) == 1] = place
        return np.where(is_refused, NO_ATTRIBUTE, found)

    def _parsed(self, text: str) -> float:
        """NaN if it is not of the field's type."""
        if self.kind == "text":
            return self._places.setdefault(text, len(self._places))
        if self.kind == "boolean":
            return _TRUTHS.get(text.lower(), math.nan)
        with contextlib.suppress(ValueError, OverflowError):
            return to_seconds(text) if self.kind == "date" and not self._is_in_seconds else float(text)
        return math.nan

    def _mark(self, element: Element, text: str, *, is_bound: bool = False) -> float:
        value = self._parsed(text)
        if is_bound and self.kind in ("text", "boolean"):
            raise unheld(element, f"compares the levels of {self.name!r} by their order")
        if math.isfinite(value):
            self.marks[value] = text if self.kind == "text" else plain_number(value)
        elif math.isnan(value) or not is_bound:
            raise cell(element).error(f"holds {text!r}, but {self.name!r} is of the type {self.data_type}.")
        if self.kind == "number" and not is_bound and re.fullmatch(r"-?\d+", text) and int(text) != value:
            raise unheld(element, f"names {text}, a number with more digits than a double")
        self.is_compared |= is_bound
        return value

    def _bound(self, element: Element, name: str, default: float) -> float:
        return self._mark(element, element.attrib[name], is_bound=True) if name in element.attrib else default

    def _listed(self, status: str) -> list[float]:
        """A column cannot hold a word such as NA among numbers, so such a word is left out."""
        own = [each for each in self._declared.findall("Value") if each.get("property", "valid") == status]
        typed = [each for each in own if not math.isnan(self._parsed(required(each, "value")))]
        return [self._mark(each, each.attrib["value"]) for each in typed]

    def _in_intervals(self, values: Floats) -> Iterator[Array]:
        for each in self._declared.findall("Interval"):
            closure = choice(each, "closure", ("openOpen", "openClosed", "closedOpen", "closedClosed"))
            low, high = self._bound(each, "leftMargin", -math.inf), self._bound(each, "rightMargin", math.inf)
            above = values > low if closure.startswith("open") else values >= low
            yield above & (values < high if closure.endswith("Open") else values <= high)

    def _treated(self, values: Floats) -> tuple[Floats, Array]:
        """What the predicates see of these values, and which of them the document refuses to score."""
        mining, valid = self._mining, self._listed("valid")
        if valid and self.is_continuous:
            raise unheld(self._declared, "lists the valid values of a continuous field")
        values = np.where(np.isin(values, self._listed("missing")), np.nan, values)
        allowed = [np.isin(values, valid)] if valid else list(self._in_intervals(values))
        is_invalid = np.isin(values, self._listed("invalid"))
        if allowed:
            is_invalid |= ~np.any(allowed, axis=0) & ~np.isnan(values)

        outliers = choice(mining, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
        if outliers != "asIs":
            low, high = self._bound(mining, "lowValue", -math.inf), self._bound(mining, "highValue", math.inf)
            is_outlier = ((values < low) | (values > high)) & ~is_invalid
            values = np.where(is_outlier, values.clip(low, high) if outliers == "asExtremeValues" else np.nan, values)

        treatments = ("returnInvalid", "asIs", "asMissing", "asValue")
        treatment = choice(mining, "invalidValueTreatment", treatments, "returnInvalid")
        if treatment == "asValue" or "invalidValueReplacement" in mining.attrib:
            choice(mining, "invalidValueTreatment", ["asValue"])
            values[is_invalid] = self._mark(mining, required(mining, "invalidValueReplacement"))
        elif treatment == "asMissing":
            values[is_invalid] = np.nan
        is_refused = is_invalid & (treatment == "returnInvalid")

        if mining.get("missingValueTreatment") == "returnInvalid":
            is_refused |= np.isnan(values)
        elif "missingValueReplacement" in mining.attrib:
            values[np.isnan(values)] = self._mark(mining, mining.attrib["missingValueReplacement"])
        return values, is_refused

    def _truth(self, predicate: Element, values: Floats) -> Floats:
        is_missing = np.isnan(values)
        match predicate.tag:
            case "True" | "False":
                return np.full(len(values), float(predicate.tag == "True"))
            case "CompoundPredicate" if children(predicate):
                connective = _CONNECTIVES[choice(predicate, "booleanOperator", _CONNECTIVES)]
                return functools.reduce(connective, (self._truth(each, values) for each in children(predicate)))
            case "SimpleSetPredicate":
                is_inverted = choice(predicate, "booleanOperator", ("isIn", "isNotIn")) == "isNotIn"
                holds = np.isin(values, [self._mark(predicate, text) for text in _items(predicate)]) != is_inverted
            case "SimplePredicate":
                operator = choice(predicate, "operator", [*_COMPARISONS, "isMissing", "isNotMissing"])
                if operator not in _COMPARISONS:
                    return np.where(is_missing == (operator == "isMissing"), 1.0, 0.0)
                value = self._mark(predicate, required(predicate, "value"), is_bound=operator in _ORDERS)
                holds = _COMPARISONS[operator](values, value)
            case _:
                raise cell(predicate).error("is not a whole predicate.")
        return np.where(is_missing, _UNKNOWN, holds)


def _items(predicate: Element) -> list[str]:
    """Spaces part them. One in double quotes may hold spaces, and a quote after a backslash."""
    array = predicate.find("Array")
    if array is None:
        raise cell(predicate).error("lacks its Array.")
    found = re.findall(r'"((?:\\"|[^"])*)"|([^ \t\r\n]+)', array.text or "")
    if number(array, "n", len(found)) != len(found) or any('"' in bare for _, bare in found):
        raise cell(array).error("has a stray quote, or not as many items as its n says.")
    return [bare or quoted.replace('\\"', '"') for quoted, bare in found]
