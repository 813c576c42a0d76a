"""A model as an ONNX graph in float64, with one input for each column.

Numbers, booleans, durations (seconds) and dates (seconds since 1970) are double tensors with NaN for
missing. Text is a string tensor with "" for missing.
"""

import functools
import itertools
from typing import Any

import numpy as np

from icpath.errors import InputError, import_extra
from icpath.export.formulas import (
    check_levels_fit_floats,
    formulas,
    input_columns,
    input_features,
    output_type,
    unused_name,
)
from icpath.model.additive import AdditiveModel
from icpath.model.formulas import Apply, Formula, Lookup, Number, Result, StepFunction
from icpath.tables.columns import Level

_OPERATORS = {"+": "Add", "*": "Mul", "/": "Div", "exp": "Exp", "ln": "Log", "clip": "Clip", "max": "Max", "min": "Min"}
_MISSING_TEXT = ("", "None", "nan", "<NA>", "NaT")  # ONNX Runtime passes Python's missing values on as they print


def to_onnx(model: AdditiveModel) -> bytes:
    onnx = import_extra("onnx", "onnx")
    helper, kinds = onnx.helper, onnx.TensorProto
    columns = input_columns(model)
    if not columns or "" in columns:
        raise InputError("An ONNX graph needs named inputs, but this model uses no column or one without a name.")
    check_levels_fit_floats(model, "ONNX")
    graph, (sums, following) = _Graph(onnx, set(columns)), formulas(model)
    for name, formula in (sums | following).items():
        graph.results[name] = graph.node("Identity", graph.formula(formula), name=unused_name(name, graph.taken))
    texts = {feature.name for feature in input_features(model) if feature.value_type == "text"}
    texts |= {graph.results[name] for name, formula in following.items() if output_type(formula) is str}
    inputs, outputs = (
        [helper.make_tensor_value_info(name, kinds.STRING if name in texts else kinds.DOUBLE, ["rows"]) for name in own]
        for own in (columns, graph.results.values())
    )
    versions = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 3)]
    built = helper.make_model(
        helper.make_graph(graph.nodes, "rules", inputs, outputs),
        opset_imports=versions,
        ir_version=9,
        producer_name="icpath",
    )
    return bytes(built.SerializeToString())


class _Graph:
    def __init__(self, onnx: Any, taken: set[str]) -> None:
        self._onnx, self.taken, self._numbers, self._any_column = onnx, taken, itertools.count(), min(taken)
        self.nodes: list[Any] = []
        self.results: dict[str, str] = {}

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or unused_name(f"_{next(self._numbers)}", self.taken)
        self.taken.add(name)
        self.nodes.append(self._onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: type = float) -> str:
        return self.node("Constant", value=self._onnx.numpy_helper.from_array(np.array(value, dtype=dtype)))

    def formula(self, formula: Formula) -> str:
        match formula:
            case Lookup():
                return self._text(formula) if formula.feature.value_type == "text" else self._number(formula)
            case StepFunction():
                return self._steps(formula)
            case Number(name):
                return name
            case Result(name):
                return self.results[name]
            case Apply("+", (constant,)):  # a score without rules still has one value for each row
                return self.node("Expand", self.formula(constant), self.node("Shape", self._any_column))
            case Apply("exp" | "ln" | "clip" as function, operands):
                return self.node(_OPERATORS[function], *map(self.formula, operands))
            case Apply(function, operands):
                return functools.reduce(functools.partial(self.node, _OPERATORS[function]), map(self.formula, operands))
        return self.constant(formula)

    def _steps(self, steps: StepFunction) -> str:
        total, is_text = self.formula(steps.of), output_type(steps) is str
        above = self.node(
            "Greater", self.node("Unsqueeze", total, self.constant([1], np.int64)), self.constant(steps.cuts)
        )
        counts = self.node("Cast", above, to=self._onnx.TensorProto.INT64)
        places = self.node("ReduceSum", counts, self.constant([1], np.int64), keepdims=0)
        places = self.node("Where", self.node("IsNaN", total), self.constant(len(steps.values), np.int64), places)
        values = self.constant([*steps.values, ""], object) if is_text else self.constant([*steps.values, None])
        return self.node("Gather", values, places)

    def _number(self, lookup: Lookup) -> str:
        column = lookup.feature.name
        tests = [(self.node("IsNaN", column), lookup.missing)]
        tests += [
            (self.node("Equal", column, self.constant(level)), value)
            for levels, value in lookup.sets
            for level in levels
        ]
        for cut, value in lookup.steps:
            below = "Less" if cut.closed == "left" else "LessOrEqual"
            tests.append((self.node(below, column, self.constant(cut.value)), value))
        result = self.formula(lookup.otherwise)
        for test, value in reversed(tests):
            result = self.node("Where", test, self.formula(value), result)
        return result

    def _text(self, lookup: Lookup) -> str:
        if "" in lookup.feature.slot_of_level:
            raise InputError(
                f"ONNX has no missing text, so '' stands for it, but {lookup.feature.name!r} has '' as a level."
            )
        values: dict[Level, Formula] = {
            text: lookup.missing for text in _MISSING_TEXT if text not in lookup.feature.slot_of_level
        }
        values |= {level: value for levels, value in lookup.sets for level in levels}
        places = self.node(
            "LabelEncoder",
            lookup.feature.name,
            domain="ai.onnx.ml",
            keys_strings=list(values),
            values_int64s=list(range(len(values))),
            default_int64=len(values),
        )
        return self.node("Gather", self.constant([*values.values(), lookup.otherwise]), places)
