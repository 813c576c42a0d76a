"""Formulas as PMML's expressions."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from icpath.export.formulas import leaves, output_type
from icpath.model.formulas import Apply, Formula, Lookup, Number, Result, Steps
from icpath.tables.columns import Level

NUMBER = {"optype": "continuous", "dataType": "double"}
TEXT = {"optype": "categorical", "dataType": "string"}
BOOLEAN = {"optype": "categorical", "dataType": "boolean"}
_PLAIN_TEXT = re.compile(r"[^&<>\s]+( [^&<>\s]+)*")


def apply(function: str, *operands: Element) -> Element:
    element = Element("Apply", function=function)
    element.extend(operands)
    return element


def constant(value: Level) -> Element:
    element = Element(
        "Constant", dataType="string" if isinstance(value, str) else "boolean" if isinstance(value, bool) else "double"
    )
    element.text = value if isinstance(value, str) else repr(value).lower()
    return element


def expression_or_missing(formula: Formula, sum_fields: dict[str, str]) -> Element:
    """Missing if an offset, an earlier output or a baseline in it is. A lookup always has a value.

    That must be asked first: min and max pass over a missing value, and in JPMML exp and ln fail the whole row.
    """
    result = expression(formula, sum_fields)
    for operand in dict.fromkeys(leaves(formula)):
        if isinstance(operand, Number | Result | Steps) and operand is not formula:
            result = apply("if", apply("isNotMissing", expression(operand, sum_fields)), result)
    return result


def expression(formula: Formula, sum_fields: dict[str, str]) -> Element:
    match formula:
        case Lookup():
            return _lookup(formula)
        case Steps(total):
            return _steps(formula, sum_fields[total.name])
        case Number(name):
            return Element("FieldRef", field=name)
        case Result(name):
            return Element("FieldRef", field=sum_fields[name])
        case Apply(function, operands):
            parts = [expression(operand, sum_fields) for operand in operands]
            if function == "clip":
                return apply("min", apply("max", *parts[:2]), parts[2])
            if function in ("+", "*") and len(parts) == 1:
                return parts[0]
            if function in ("+", "*") and len(parts) > 2:  # halved, since + and * take two operands
                halves = (Apply(function, half) for half in (operands[: len(parts) // 2], operands[len(parts) // 2 :]))
                parts = [expression(half, sum_fields) for half in halves]
            return apply(function, *parts)
    return constant(formula)


def field_type(formula: Formula) -> dict[str, str]:
    return {str: TEXT, bool: BOOLEAN}.get(output_type(formula), NUMBER)


def _steps(steps: Steps, field: str) -> Element:
    """A value in no bin gives a missing result."""
    element = Element("Discretize", field=field, dataType=field_type(steps)["dataType"])
    for low, high, value in zip([None, *steps.cuts], [*steps.cuts, None], steps.values, strict=True):
        if value is not None:
            _add_bin(element, value if isinstance(value, str) else repr(value).lower(), low, high, "openClosed")
    return element


def _add_bin(element: Element, value: str, low: float | None, high: float | None, closure: str) -> None:
    margins = {side: repr(cut) for side, cut in (("leftMargin", low), ("rightMargin", high)) if cut is not None}
    SubElement(SubElement(element, "DiscretizeBin", binValue=value), "Interval", margins, closure=closure)


def _lookup(lookup: Lookup) -> Element:
    """Of the same depth however many cuts and levels there are, since parsers and evaluators limit it."""
    name, result = lookup.feature.name, _intervals(lookup)
    if sets := lookup.sets:
        listed = _among(name, [level for levels, _ in sets for level in levels])
        result = apply("if", listed, _one_of([(_among(name, levels), value) for levels, value in sets]), result)
    return apply("if", apply("isMissing", Element("FieldRef", field=name)), expression(lookup.missing, {}), result)


def _one_of(cases: Sequence[tuple[Element, Formula]]) -> Element:
    """The value of the only case that holds."""
    if len(cases) == 1:
        return expression(cases[0][1], {})
    return apply("sum", *(apply("if", test, expression(value, {}), constant(0)) for test, value in cases))


def _among(name: str, levels: Sequence[Level]) -> Element:
    if all(not isinstance(level, str) or _PLAIN_TEXT.fullmatch(level) for level in levels):
        return apply("isIn", Element("FieldRef", field=name), *map(constant, levels))
    # Some evaluators misread an escaped character or outer spaces in an element's text, but none in an attribute.
    matches = [Element("NormDiscrete", field=name, value=str(level)) for level in levels]
    return apply("greaterThan", apply("sum", constant(0), *matches), constant(0))


def _intervals(lookup: Lookup) -> Element:
    """The value of an ordinary number, or of a level that no set holds."""
    if not lookup.steps:
        return expression(lookup.otherwise, {})
    cuts, values = [cut for cut, _ in lookup.steps], [*(value for _, value in lookup.steps), lookup.otherwise]
    name, is_left = lookup.feature.name, lookup.feature.closed == "left"
    intervals = zip([None, *cuts], [*cuts, None], values, strict=True)
    if all(isinstance(value, int | float) for value in values):
        element = Element("Discretize", field=name, dataType="double")
        for low, high, value in intervals:
            _add_bin(element, repr(float(value)), low, high, "closedOpen" if is_left else "openClosed")  # type: ignore[arg-type]
        return element

    def between(low: float | None, high: float | None) -> Element:
        functions = ("greaterOrEqual", "lessThan") if is_left else ("greaterThan", "lessOrEqual")
        tests = [
            apply(function, Element("FieldRef", field=name), constant(cut))
            for function, cut in zip(functions, (low, high), strict=True)
            if cut is not None
        ]
        return tests[0] if len(tests) == 1 else apply("and", *tests)

    return _one_of([(between(low, high), value) for low, high, value in intervals])
