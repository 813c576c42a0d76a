"""A document's Scorecard as rows. Whatever else in it could change a total is refused."""

import math
from collections.abc import Iterable, Iterator, Mapping
from xml.etree.ElementTree import Element

from icpath.editing.points.scales import stated_scale
from icpath.errors import InputError, listed
from icpath.importing.reading.cells import PointsTable, Row
from icpath.importing.reading.pmml.elements import (
    cell,
    children,
    choice,
    number,
    own_extension,
    parsed,
    required,
    unheld,
)
from icpath.importing.reading.pmml.fields import Field
from icpath.importing.reading.pmml.lines import lines_of
from icpath.model.conditions import number_text

_BESIDE_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")
_PARTS = (
    *("MiningSchema", "Output", "ModelStats", "ModelExplanation", "Targets", "LocalTransformations"),
    *("Characteristics", "ModelVerification"),
)


def read_scorecard(file_name: str, raw: bytes) -> PointsTable:
    """Its notes say what the document does otherwise than the model will."""
    root = parsed(raw)
    card = _scorecard_in(root)
    declared = {each.get("name"): each for each in root.iterfind("DataDictionary/DataField")}
    active = (each for each in card.iterfind("MiningSchema/MiningField") if each.get("usageType", "active") == "active")
    inputs = {each.get("name"): each for each in active}
    derived = {each.get("name") for each in root.iter("DerivedField")}
    base, rows, fields = number(card, "initialScore", 0), list[Row](), dict[str, Field]()
    for characteristic in card.iterfind("Characteristics/Characteristic"):
        attributes = children(characteristic)
        predicates = list(map(_predicate, attributes))
        tests = (each for own in predicates for each in own.iter() if each.tag.startswith("Simple"))
        names = sorted({required(each, "field") for each in tests})
        if not names and predicates and predicates[0].tag == "True":
            base += number(attributes[0], "partialScore")
            continue
        if len(names) != 1:
            raise unheld(characteristic, f"tests {listed(names) or 'no field'} and not one field")
        (name,) = names
        if name in derived:
            raise unheld(characteristic, f"tests the DerivedField {name!r}")
        if not (name and name in declared and name in inputs):
            raise cell(characteristic).error(f"tests {name!r}, which needs a DataField and an active MiningField.")
        if name in fields:
            raise unheld(characteristic, f"is a second one on {name!r}")
        fields[name] = Field(declared[name], inputs[name], predicates)
        if not (lines := lines_of(fields[name])):
            raise cell(characteristic).error("has no attribute that any value meets.")
        rows += (_row(name, text, attributes[place], characteristic) for text, place in lines)
    rows.append(Row("", {"line": cell(card), "value": cell(card, number_text(base))}))
    if any(not row["value"].number.is_integer() for row in rows):
        _check_total_is_not_rounded(card, declared)
    stated = (own_extension(card, name) for name in ("base_score", "base_odds", "pdo"))
    scale = stated_scale(*(None if each is None else number(each, "value") for each in stated))
    notes = list(_notes(card, fields.values(), has_scale=scale is not None))
    return PointsTable(file_name, Row("", {"value": cell(card)}), rows, scale=scale, notes=notes)


def _scorecard_in(root: Element) -> Element:
    if root.tag != "PMML":
        raise InputError(f"It is XML, but its root is {root.tag!r} and not PMML.")
    models = [each for each in children(root) if each.tag not in _BESIDE_MODELS]
    if [each.tag for each in models] != ["Scorecard"]:
        found = listed(each.tag for each in models) or "no model"
        raise InputError(f"It holds {found}, but only one Scorecard by itself can be imported.")
    if required(root, "version")[:3] not in ("4.1", "4.2", "4.3", "4.4"):
        raise InputError(f"It is PMML {root.get('version')}, but only 4.1 to 4.4 can be imported.")
    (card,) = models
    choice(card, "functionName", ["regression"])
    choice(card, "isScorable", ["true", "1"], "true")
    for part in children(card):
        if part.tag not in _PARTS:
            raise unheld(part, "is an unknown part of a Scorecard")
    for target in card.iterfind("Targets/Target"):
        for name, idle in {"rescaleFactor": 1, "rescaleConstant": 0, "min": -math.inf, "max": math.inf}.items():
            if number(target, name, idle) != idle:
                raise unheld(target, f"changes the total by its {name}")
        if "castInteger" in target.attrib:
            raise unheld(target, "changes the total by its castInteger")
    return card


def _check_total_is_not_rounded(card: Element, declared: Mapping[str | None, Element]) -> None:
    targets = (each for each in card.iter("MiningField") if each.get("usageType") in ("predicted", "target"))
    outputs = (each for each in card.iter("OutputField") if each.get("feature", "predictedValue") == "predictedValue")
    for total in (*(declared.get(each.get("name"), each) for each in targets), *outputs):
        if total.get("dataType") == "integer":
            raise unheld(total, "makes an integer of a total that is not whole")


def _predicate(attribute: Element) -> Element:
    if (formula := attribute.find("ComplexPartialScore")) is not None:
        raise unheld(formula, "gives points by a formula")
    if attribute.tag != "Attribute" or len(children(attribute)) != 1:
        raise cell(attribute).error("must be an Attribute with one predicate.")
    return children(attribute)[0]


def _row(name: str, text: str, attribute: Element, characteristic: Element) -> Row:
    """With the column "takes_unseen", it is read as our own table is."""
    texts = {"feature": name, "line": text, "value": number_text(number(attribute, "partialScore")), "takes_unseen": ""}
    texts |= {"code": attribute.get("reasonCode", characteristic.get("reasonCode", "")), "label": ""}
    for kind in ("code", "label"):
        if (own := own_extension(attribute, kind)) is not None:
            texts[kind] = required(own, "value")
    return Row(name, {role: cell(attribute, each) for role, each in texts.items()})


def _notes(card: Element, fields: Iterable[Field], *, has_scale: bool) -> Iterator[str]:
    if card.get("useReasonCodes", "true") in ("true", "1") and card.find(".//*[@reasonCode]") is not None:
        algorithm = choice(card, "reasonCodeAlgorithm", ("pointsBelow", "pointsAbove"), "pointsBelow")
        yield (
            f"The document ranks reason codes by {algorithm} its baseline scores, and adds up features that share a "
            "code. Here each feature is measured from the average row, or from reference rows, so reasons may rank "
            f"otherwise. Its adverse end is {'low' if algorithm == 'pointsBelow' else 'high'}."
        )
    computed = [each.get("name") for each in card.iterfind("Output/OutputField") if children(each)]
    if computed and not has_scale:
        yield f"The outputs that the document computes after the total were not imported: {listed(computed)}."
    if narrow := [each.name for each in fields if each.data_type == "float"]:
        yield f"The document rounds {listed(narrow)} to float32, so a value next to a cut may score otherwise."
