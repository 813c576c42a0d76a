"""A points model as the characteristics of a PMML Scorecard, with their reason codes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from icpath.errors import InputError
from icpath.explain.reasons import FINEST_POINT
from icpath.export.formulas import input_columns, unused_name
from icpath.export.pmml.expressions import (
    NUMBER,
    TEXT,
    apply,
    constant,
    element,
    expression,
    extension,
    field_ref,
    intervals,
    output_field,
    value_text,
)
from icpath.export.reasons import Ranking, Reason
from icpath.model.additive import AdditiveModel
from icpath.model.formulas import Apply, Lookup
from icpath.model.lines.consolidation import slot_scores
from icpath.model.lines.shape import Shape
from icpath.tables.columns import Level


def _codes(reason: Reason) -> list[Any]:
    return list(dict.fromkeys(reason.words["code"].by_slot))


def check_codes(ranking: Ranking) -> None:
    owners: dict[str, str] = {}
    for reason in ranking.reasons:
        for code in _codes(reason):
            owner = owners.setdefault(code, reason.feature.name)
            if owner != reason.feature.name:
                raise InputError(
                    f"{owner!r} and {reason.feature.name!r} share the reason code {code!r}. PMML would add their "
                    "costs, and so rank the reasons in another order than the model does. Give each its own code."
                )


class PmmlCard:
    """The parts of a Scorecard. Any fields that they need are added to `derived`."""

    def __init__(self, model: AdditiveModel, ranking: Ranking | None, derived: Element) -> None:
        assert model.points is not None
        self._model, self._unit, self._ranking, self._derived = model, model.points.unit, ranking, derived
        self._reasons = {each.feature.name: each for each in ranking.reasons} if ranking else {}
        # 1 if more points cost more.
        self._side = 1 if ranking and ranking.high_is_bad == (self._unit > 0) else -1
        # PMML ranks every code, even of a feature that costs nothing. Such lines share a code, which comes last.
        self._no_reason = unused_name("none", {code for each in self._reasons.values() for code in _codes(each)})
        self.attributes = {"initialScore": str(model.base_points), "useReasonCodes": value_text(bool(ranking))}
        if ranking:
            algorithm = "pointsAbove" if self._side > 0 else "pointsBelow"
            self.attributes |= {"reasonCodeAlgorithm": algorithm, "baselineMethod": "other"}

    def scale(self) -> list[Element]:
        """Of the odds of one event, if the points have one."""
        model, points = self._model, self._model.points
        if points is None or "scale" in model.lacks or model.target.loss.has_baseline:
            return []
        stated = {
            "base_score": points.base if points.base_score is None else points.base_score,
            "base_odds": points.base_odds or math.exp(-model.intercepts[0]),
            "pdo": points.pdo or -math.log(2) / points.unit,
        }
        return [extension(name, value) for name, value in stated.items()]

    def targets(self, name: str) -> Iterator[Element]:
        """Those that hold the total within any collar."""
        if collar := self._model.collar:
            ends = {side: repr(end) for side, end in (("min", collar.low), ("max", collar.high)) if end is not None}
            yield element("Targets", element("Target", field=name, **ends))

    def characteristics(self) -> Iterator[Element]:
        for place, (name, shape) in enumerate(self._model.parts[0].shapes.items()):
            own, reason, baseline = element("Characteristic", name=name), self._reasons.get(name), 0.0
            if reason:
                # The points, as the table shows them, at which the feature costs nothing.
                baseline = self._side * reason.baseline - round(shape.shift / self._unit)
                # Not every engine gives a tie to the earlier code, so later features cost a trace less.
                trace = place * FINEST_POINT / 2 ** len(self._reasons).bit_length()
                own.set("baselineScore", repr(baseline + self._side * trace))
            points = [round((score - shape.shift) / self._unit) for score in slot_scores(shape.feature, shape.own)]
            own.extend((self._paired if shape.pairs else self._lines)(shape, points, reason, baseline))
            yield own

    def reason_outputs(self) -> Iterator[Element]:
        """The engine's own ranking, and then the same with no value where there is no reason."""
        if not self._ranking:
            return
        taken, ending = input_columns(self._model), "_code" if "code" in self._ranking.kinds else ""
        ranked = [unused_name(f"ranked_code_{at + 1}", taken) for at in range(self._ranking.count)]
        for rank, name in enumerate(ranked, 1):
            yield element("OutputField", name=name, feature="reasonCode", rank=str(rank), **TEXT)
        for at, name in enumerate(ranked):
            value = field_ref(name)
            # Past the last reason, some engines repeat it. A true ranking holds no code twice.
            for other in [constant(self._no_reason), *map(field_ref, ranked[:at][-1:])]:
                value = apply("if", apply("notEqual", field_ref(name), other), value)
            value = apply("if", apply("isNotMissing", field_ref(name)), value)
            yield output_field(unused_name(f"reason_{at + 1}{ending}", taken), value, str)

    def _lines(self, shape: Shape, points: list[int], reason: Reason | None, baseline: float) -> Iterator[Element]:
        """An extension holds any label, and the line's own code where the engine is given another."""
        wordings = self._model.parts[0].slot_wordings(shape.feature)
        lines = list(zip(points, wordings, strict=True))
        for predicate, slot in _cases(Lookup(shape.feature, tuple(map(lines.index, lines)))):
            attribute, wording = Element("Attribute", partialScore=str(points[slot])), wordings[slot]
            if reason:
                has_cost = self._side * (points[slot] - baseline) > 0
                attribute.set("reasonCode", reason.words["code"].by_slot[slot] if has_cost else self._no_reason)
            if wording.code != attribute.get("reasonCode", ""):
                attribute.append(extension("code", wording.code))
            if wording.label:
                attribute.append(extension("label", wording.label))
            attribute.append(predicate)
            yield attribute

    def _paired(self, shape: Shape, points: list[int], reason: Reason | None, baseline: float) -> Iterator[Element]:
        """An attribute may test only one field. So a derived one holds the feature's points and half of each pair's."""
        halves = (round(term.coef / self._unit) / 2 * term.formula(self._model.by_name) for term in shape.pairs)
        total = Apply("+", (Lookup(shape.feature, tuple(points)), *halves))
        field = self._field(f"points of {shape.name}", expression(total, {}))

        def attribute(predicate: Element, **outcome: str) -> Element:
            return element("Attribute", predicate, element("ComplexPartialScore", field_ref(field)), **outcome)

        if not reason:
            yield attribute(element("True"))
            return
        codes = _codes(reason)
        costs = apply("greaterThan" if self._side > 0 else "lessThan", field_ref(field), constant(baseline))
        place = Lookup(shape.feature, tuple(map(codes.index, reason.words["code"].by_slot))) if codes[1:] else 0
        case = self._field(f"reason of {shape.name}", apply("if", costs, expression(place, {}), constant(-1)))
        for at, code in enumerate(codes):
            yield attribute(_test(case, "equal", at), reasonCode=code)
        yield attribute(element("True"), reasonCode=self._no_reason)

    def _field(self, name: str, value: Element) -> str:
        name = unused_name(name, {*input_columns(self._model), *(each.get("name") for each in self._derived)})
        self._derived.append(element("DerivedField", value, name=name, **NUMBER))
        return name


def _test(name: str, operator: str, value: Level) -> Element:
    return element("SimplePredicate", field=name, operator=operator, value=value_text(value))


def _joined(operator: str, tests: Sequence[Element]) -> Element:
    if len(tests) < 2:
        return tests[0] if tests else element("True")
    return element("CompoundPredicate", *tests, booleanOperator=operator)


def _cases(lookup: Lookup) -> Iterator[tuple[Element, Any]]:
    """Each predicate and its value. The first that holds counts."""
    name = lookup.feature.name
    yield element("SimplePredicate", field=name, operator="isMissing"), lookup.missing
    for levels, value in lookup.sets:
        yield _joined("or", [_test(name, "equal", level) for level in levels]), value
    for bounds, value in intervals(lookup):
        yield _joined("and", [_test(name, *each) for each in bounds.items()]), value
