"""A points model as the characteristics of a PMML Scorecard, with their reason codes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from icpath.errors import InputError
from icpath.explain.reasons import FINEST_POINT
from icpath.export.formulas import input_columns, unused_name
from icpath.export.pmml.expressions import NUMBER, TEXT, apply, constant, expression
from icpath.export.reasons import Ranking, Reason
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.formulas import Apply, Lookup
from icpath.model.lines.consolidation import slot_scores
from icpath.tables.columns import Level


def codes_of(reason: Reason) -> list[str]:
    """One for each of its wordings."""
    return [each.get("code", reason.feature.name) for each in reason.wordings]


def check_codes(ranking: Ranking) -> None:
    owners: dict[str, str] = {}
    for reason in ranking.reasons:
        for code in codes_of(reason):
            if (owner := owners.setdefault(code, reason.feature.name)) != reason.feature.name:
                raise InputError(
                    f"{owner!r} and {reason.feature.name!r} share the reason code {code!r}. PMML would add their "
                    "costs, and so rank the reasons in another order than the model does. Give each its own code."
                )


class Card:
    """The parts of a Scorecard. Any fields that they need are added to `derived`."""

    def __init__(self, model: AdditiveModel, ranking: Ranking | None, derived: Element) -> None:
        assert model.points is not None
        self._model, self._unit, self._ranking, self._derived = model, model.points.unit, ranking, derived
        self._reasons: Sequence[Reason | None] = ranking.reasons if ranking else [None] * len(model.features)
        # 1 if more points cost more.
        self._side = 1 if ranking and ranking.sign * self._unit > 0 else -1
        # PMML ranks every code, even of a feature that costs nothing. Such lines share a code, which comes last.
        self._no_reason = unused_name("none", {code for each in self._reasons if each for code in codes_of(each)})

    @property
    def attributes(self) -> dict[str, str]:
        found = {"initialScore": str(self._model.base_points), "useReasonCodes": str(bool(self._ranking)).lower()}
        algorithm = "pointsAbove" if self._side > 0 else "pointsBelow"
        return found | ({"reasonCodeAlgorithm": algorithm, "baselineMethod": "other"} if self._ranking else {})

    def characteristics(self) -> Element:
        element, count = Element("Characteristics"), len(self._reasons)
        for place, (feature, reason) in enumerate(zip(self._model.features, self._reasons, strict=True)):
            own, baseline = SubElement(element, "Characteristic", name=feature.name), 0.0
            if reason:
                baseline = self._baseline(reason)
                # Not every engine gives a tie to the earlier code, so later features cost a trace less.
                trace = place * FINEST_POINT / 2 ** count.bit_length()
                own.set("baselineScore", repr(baseline + self._side * trace))
            is_paired = any(feature.name in term.features and not term.merges for term in self._model.terms)
            own.extend((self._paired if is_paired else self._lines)(feature, reason, baseline))
        return element

    def reason_outputs(self) -> Iterator[Element]:
        """The engine's own ranking, and then the same with no value where there is no reason."""
        if not self._ranking:
            return
        ranked = [unused_name(f"ranked_code_{at + 1}", input_columns(self._model)) for at in range(self._ranking.count)]
        for rank, name in enumerate(ranked, 1):
            yield Element("OutputField", {"name": name, "feature": "reasonCode", "rank": str(rank), **TEXT})
        for at, own in enumerate(ranked):
            # Past the last reason, some engines repeat it. A true ranking holds no code twice.
            others = [constant(self._no_reason), *(Element("FieldRef", field=name) for name in ranked[:at][-1:])]
            value = Element("FieldRef", field=own)
            for other in others:
                value = apply("if", apply("notEqual", Element("FieldRef", field=own), other), value)
            value = apply("if", apply("isNotMissing", Element("FieldRef", field=own)), value)
            name = unused_name(
                f"reason_{at + 1}" + "_code" * ("code" in self._ranking.kinds), input_columns(self._model)
            )
            field = Element("OutputField", {"name": name, "feature": "transformedValue", **TEXT})
            field.append(value)
            yield field

    def _baseline(self, reason: Reason) -> float:
        """The points, as the table shows them, at which a feature costs nothing."""
        shift = round(self._model.parts[0].shifts[reason.feature.name] / self._unit)
        return self._side * reason.baseline - shift

    def _own_points(self, feature: Feature) -> list[int]:
        part = self._model.parts[0]
        scores = slot_scores(feature, part.rules_on(feature.name))
        return [round((score - part.shifts[feature.name]) / self._unit) for score in scores]

    def _lines(self, feature: Feature, reason: Reason | None, baseline: float) -> Iterator[Element]:
        outcomes: list[dict[str, str]] = []
        for slot, points in enumerate(self._own_points(feature)):
            outcomes.append({"partialScore": str(points)})
            if reason:
                place: Any = reason.wording.by_slot[slot] if isinstance(reason.wording, Lookup) else reason.wording
                costs = self._side * (points - baseline) > 0
                outcomes[-1]["reasonCode"] = codes_of(reason)[place] if costs else self._no_reason
        for predicate, place in _cases(Lookup(feature, tuple(map(outcomes.index, outcomes)))):
            yield _attribute(outcomes[place], predicate)

    def _paired(self, feature: Feature, reason: Reason | None, baseline: float) -> Iterator[Element]:
        """An attribute may test only one field. So a derived one holds the feature's points and half of each pair's."""
        pairs = (term for term in self._model.terms if feature.name in term.features and not term.merges)
        halves = (round(term.coef / self._unit) / 2 * term.formula(self._model.by_name) for term in pairs)
        total = Apply("+", (Lookup(feature, tuple(self._own_points(feature))), *halves))
        points = self._field(f"points of {feature.name}", expression(total, {}))
        cases: list[tuple[dict[str, str], Element]] = []
        if reason:
            side = "greaterThan" if self._side > 0 else "lessThan"
            costs = apply(side, Element("FieldRef", field=points), constant(baseline))
            case = self._field(
                f"reason of {feature.name}", apply("if", costs, expression(reason.wording, {}), constant(-1))
            )
            cases = [({"reasonCode": code}, _test(case, "equal", at)) for at, code in enumerate(codes_of(reason))]
        for outcome, predicate in [*cases, ({"reasonCode": self._no_reason} if reason else {}, Element("True"))]:
            attribute = _attribute(outcome, predicate)
            SubElement(SubElement(attribute, "ComplexPartialScore"), "FieldRef", field=points)
            yield attribute

    def _field(self, name: str, value: Element) -> str:
        name = unused_name(name, {*input_columns(self._model), *(each.get("name") for each in self._derived)})
        SubElement(self._derived, "DerivedField", {"name": name, **NUMBER}).append(value)
        return name


def _attribute(outcome: dict[str, str], predicate: Element) -> Element:
    element = Element("Attribute", outcome)
    element.append(predicate)
    return element


def _test(name: str, operator: str, value: Level) -> Element:
    return Element(
        "SimplePredicate", field=name, operator=operator, value=value if isinstance(value, str) else repr(value).lower()
    )


def _joined(operator: str, tests: Sequence[Element]) -> Element:
    if len(tests) < 2:
        return tests[0] if tests else Element("True")
    element = Element("CompoundPredicate", booleanOperator=operator)
    element.extend(tests)
    return element


def _cases(lookup: Lookup) -> Iterator[tuple[Element, Any]]:
    """Each predicate and its value. The first that holds counts."""
    name, is_left = lookup.feature.name, lookup.feature.closed == "left"
    yield Element("SimplePredicate", field=name, operator="isMissing"), lookup.missing
    for levels, value in lookup.sets:
        yield _joined("or", [_test(name, "equal", level) for level in levels]), value
    operators = ("greaterOrEqual", "lessThan") if is_left else ("greaterThan", "lessOrEqual")
    ends = itertools.pairwise([None, *(cut for cut, _ in lookup.steps), None])
    for own, value in zip(ends, [*(value for _, value in lookup.steps), lookup.otherwise], strict=True):
        tests = [_test(name, operator, end) for operator, end in zip(operators, own, strict=True) if end is not None]
        yield _joined("and", tests), value
