"""A model as PMML 4.4: a Scorecard, or a regression on derived fields. Dates and durations are in seconds."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from icpath.errors import InputError
from icpath.export.formulas import (
    check_levels_fit_floats,
    formulas,
    input_columns,
    input_features,
    output_type,
    unused_name,
)
from icpath.export.pmml.expressions import (
    BOOLEAN,
    NUMBER,
    TEXT,
    element,
    expression_or_missing,
    extension,
    output_field,
)
from icpath.export.pmml.scorecard import PmmlCard
from icpath.export.reasons import Ranking
from icpath.model.additive import AdditiveModel
from icpath.model.formulas import Result
from icpath.version import __version__

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TYPES = {"text": TEXT, "boolean": BOOLEAN}


def is_scorecard(model: AdditiveModel) -> bool:
    """A Scorecard needs at least one characteristic."""
    return bool(model.points and model.features)


def to_pmml(model: AdditiveModel, ranking: Ranking | None = None) -> str:
    check_levels_fit_floats(model, "PMML")
    sums, following = formulas(model)
    columns = input_columns(model)
    names: dict[str, str] = {}
    for name in ["target", *sums, *following, *(f"sum of {name}" for name in sums)]:
        names[name] = unused_name(name, {*columns, *names.values()})
    sum_fields = {name: names[f"sum of {name}"] for name in sums}

    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    SubElement(SubElement(root, "Header"), "Application", name="icpath", version=__version__)
    dictionary = SubElement(root, "DataDictionary")
    kinds = {feature.name: feature.value_type for feature in input_features(model)}
    for name in [*columns, names["target"]]:
        field = SubElement(dictionary, "DataField", _TYPES.get(kinds.get(name, ""), NUMBER), name=name)
        if kinds.get(name) == "date":
            field.append(extension("date", "seconds since 1970"))
        elif kinds.get(name) == "number" and name in model.by_name and not model.feature(name).is_numeric:
            field.append(extension("levels", True))  # PyPMML misreads a double that is declared categorical
        if name in columns and kinds.get(name) not in _TYPES:
            SubElement(field, "Value", value="NaN", property="missing")
    derived = SubElement(root, "TransformationDictionary")
    card = PmmlCard(model, ranking, derived) if is_scorecard(model) else None
    body = SubElement(root, "Scorecard" if card else "RegressionModel", functionName="regression")
    body.extend(card.scale() if card else ())
    schema, output = SubElement(body, "MiningSchema"), SubElement(body, "Output")
    for name in columns:
        SubElement(schema, "MiningField", name=name, invalidValueTreatment="returnInvalid")
    SubElement(schema, "MiningField", name=names["target"], usageType="target")
    if card:
        sum_fields["points"] = names["points"]
        del sums["points"]
        SubElement(output, "OutputField", NUMBER, name=names["points"], feature="predictedValue")
        body.extend(card.targets(names["target"]))
        body.attrib |= card.attributes
        body.append(element("Characteristics", *card.characteristics()))
    else:
        table = SubElement(body, "RegressionTable", intercept="0")
        SubElement(table, "NumericPredictor", name=next(iter(sum_fields.values())), coefficient="1")
    for name, formula in sums.items():
        SubElement(derived, "DerivedField", NUMBER, name=sum_fields[name]).append(
            expression_or_missing(formula, sum_fields)
        )
    for name, result in ({name: Result(name) for name in sums} | following).items():
        output.append(output_field(names[name], expression_or_missing(result, sum_fields), output_type(result)))
    output.extend(card.reason_outputs() if card else ())

    indent(root)
    text = tostring(root, encoding="unicode")
    if found := _NOT_XML.search(text):
        raise InputError(f"A name or level holds the character {found[0]!r}, which XML cannot.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
