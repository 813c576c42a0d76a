"""Formulas as PMML's expressions."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from icpath.export.formulas import leaves, output_type
from icpath.model.conditions import Cut
from icpath.model.formulas import Apply, Formula, Lookup, Number, Result, StepFunction
from icpath.tables.columns import Level

NUMBER = {"optype": "continuous", "dataType": "double"}
TEXT = {"optype": "categorical", "dataType": "string"}
BOOLEAN = {"optype": "categorical", "dataType": "boolean"}
_OPERATORS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
FIELD_TYPES = {float: NUMBER, str: TEXT, bool: BOOLEAN}
_PLAIN_TEXT = re.compile(r"[^&<>\s]+( [^&<>\s]+)*")


def element(tag: str, *children: Element, **attributes: str) -> Element:
    found = Element(tag, attributes)
    found.extend(children)
    return found


def apply(function: str, *operands: Element) -> Element:
    return element("Apply", *operands, function=function)


def field_ref(name: str) -> Element:
    return element("FieldRef", field=name)


def value_text(value: Level) -> str:
    return value if isinstance(value, str) else repr(value).lower()


def constant(value: Level) -> Element:
    found = element("Constant", dataType=FIELD_TYPES.get(type(value), NUMBER)["dataType"])
    found.text = value_text(value)
    return found


def extension(name: str, value: Level) -> Element:
    """What engines pass over, and our import reads."""
    return element("Extension", extender="icpath", name=name, value=value_text(value))


def output_field(name: str, value: Element, kind: type) -> Element:
    return element("OutputField", value, name=name, feature="transformedValue", **FIELD_TYPES[kind])


def expression_or_missing(formula: Formula, sum_fields: dict[str, str]) -> Element:
    """Missing if an offset, an earlier output or a baseline in it is. A lookup always has a value.

    That must be asked first: min and max pass over a missing value, and in JPMML exp and ln fail the whole row.
    """
    result = expression(formula, sum_fields)
    for operand in dict.fromkeys(leaves(formula)):
        if isinstance(operand, Number | Result | StepFunction) and operand is not formula:
            result = apply("if", apply("isNotMissing", expression(operand, sum_fields)), result)
    return result


def expression(formula: Formula, sum_fields: dict[str, str]) -> Element:
    match formula:
        case Lookup():
            return _lookup(formula)
        case StepFunction(total, cuts, values):
            return _discretized(
                sum_fields[total.name], [Cut(cut, "right") for cut in cuts], values, output_type(formula)
            )
        case Number(name):
            return field_ref(name)
        case Result(name):
            return field_ref(sum_fields[name])
        case Apply(function, operands):
            parts = [expression(operand, sum_fields) for operand in operands]
            if function == "clip":
                return apply("min", apply("max", *parts[:2]), parts[2])
            return _halved(function, parts) if function in ("+", "*") else apply(function, *parts)
    return constant(formula)


def _halved(function: str, parts: list[Element]) -> Element:
    """+ and * take two operands, and a chain of them would be as deep as it is long."""
    middle = len(parts) // 2
    return apply(function, _halved(function, parts[:middle]), _halved(function, parts[middle:])) if middle else parts[0]


def _discretized(name: str, cuts: Iterable[Cut], values: Iterable[Any], kind: type) -> Element:
    """The result is missing where the value is None."""
    found = element("Discretize", field=name, dataType=FIELD_TYPES[kind]["dataType"])
    ends: list[Any] = [None, *cuts, None]
    for (low, high), value in zip(itertools.pairwise(ends), values, strict=True):
        start = "closed" if (low or high).closed == "left" else "open"
        end = "Open" if (high or low).closed == "left" else "Closed"
        margins = {side: repr(cut.value) for side, cut in (("leftMargin", low), ("rightMargin", high)) if cut}
        if value is not None:
            interval = element("Interval", closure=start + end, **margins)
            found.append(element("DiscretizeBin", interval, binValue=value_text(value)))
    return found


def intervals(lookup: Lookup) -> list[tuple[dict[str, str], Formula]]:
    """Each one's bounds by their operators, and its value. Of levels, there is one for all that no set holds."""
    steps = dict(lookup.steps)
    lower = [{}, *({_OPERATORS[cut.above]: repr(cut.value)} for cut in steps)]
    upper = [*({_OPERATORS[cut.below]: repr(cut.value)} for cut in steps), {}]
    bounds = [low | high for low, high in zip(lower, upper, strict=True)]
    return list(zip(bounds, [*steps.values(), lookup.otherwise], strict=True))


def _lookup(lookup: Lookup) -> Element:
    """Of the same depth however many cuts and levels there are, since parsers and evaluators limit it."""
    name, steps, sets = lookup.feature.name, dict(lookup.steps), lookup.sets
    values = [*steps.values(), lookup.otherwise]
    if steps and all(isinstance(value, int | float) for value in values):
        result = _discretized(name, steps, values, float)
    else:
        result = _one_of([(_between(name, bounds), value) for bounds, value in intervals(lookup)])
    if sets:
        listed = _among(name, [level for levels, _ in sets for level in levels])
        result = apply("if", listed, _one_of([(_among(name, levels), value) for levels, value in sets]), result)
    return apply("if", apply("isMissing", field_ref(name)), expression(lookup.missing, {}), result)


def _one_of(cases: Sequence[tuple[Element, Formula]]) -> Element:
    """The value of the only case that holds."""
    if len(cases) == 1:
        return expression(cases[0][1], {})
    return apply("sum", *(apply("if", test, expression(value, {}), constant(0)) for test, value in cases))


def _among(name: str, levels: Sequence[Level]) -> Element:
    if all(not isinstance(level, str) or _PLAIN_TEXT.fullmatch(level) for level in levels):
        return apply("isIn", field_ref(name), *map(constant, levels))
    # Some evaluators misread an escaped character or outer spaces in an element's text, but none in an attribute.
    matches = [element("NormDiscrete", field=name, value=str(level)) for level in levels]
    return apply("greaterThan", apply("sum", constant(0), *matches), constant(0))


def _between(name: str, bounds: dict[str, str]) -> Element:
    tests = [apply(operator, field_ref(name), constant(float(cut))) for operator, cut in bounds.items()]
    return tests[0] if len(tests) == 1 else apply("and", *tests)
