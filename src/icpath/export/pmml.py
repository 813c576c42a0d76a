"""A model as PMML 4.4: a regression on derived fields. Dates are seconds since 1970, and durations seconds."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from icpath.errors import InputError
from icpath.export.formulas import check_levels_fit_floats, formulas, unused_name
from icpath.export.pmml_expressions import expression
from icpath.model.additive import AdditiveModel
from icpath.model.formulas import Result
from icpath.version import __version__

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_NUMBER = {"optype": "continuous", "dataType": "double"}
_TYPES = {
    "text": {"optype": "categorical", "dataType": "string"},
    "boolean": {"optype": "categorical", "dataType": "boolean"},
}


def to_pmml(model: AdditiveModel) -> str:
    check_levels_fit_floats(model, "PMML")
    sums, following = formulas(model)
    columns = list(dict.fromkeys(model.columns))
    names: dict[str, str] = {}
    for name in ["target", *sums, *following, *(f"sum of {name}" for name in sums)]:
        names[name] = unused_name(name, {*model.columns, *names.values()})
    sum_fields = {name: names[f"sum of {name}"] for name in sums}

    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    SubElement(SubElement(root, "Header"), "Application", name="icpath", version=__version__)
    dictionary = SubElement(root, "DataDictionary")
    kinds = {feature.name: feature.value_type for feature in model.features}
    for name in [*columns, names["target"]]:
        field = SubElement(dictionary, "DataField", {"name": name, **_TYPES.get(kinds.get(name, ""), _NUMBER)})
        if name in columns and kinds.get(name) not in _TYPES:
            SubElement(field, "Value", value="NaN", property="missing")
    derived = SubElement(root, "TransformationDictionary")
    for name, formula in sums.items():
        SubElement(derived, "DerivedField", {"name": sum_fields[name], **_NUMBER}).append(
            expression(formula, sum_fields)
        )

    regression = SubElement(root, "RegressionModel", functionName="regression")
    schema, output = SubElement(regression, "MiningSchema"), SubElement(regression, "Output")
    for name in columns:
        SubElement(schema, "MiningField", name=name, invalidValueTreatment="returnInvalid")
    SubElement(schema, "MiningField", name=names["target"], usageType="target")
    for name, result in ({name: Result(name) for name in sums} | following).items():
        SubElement(output, "OutputField", {"name": names[name], "feature": "transformedValue", **_NUMBER}).append(
            expression(result, sum_fields)
        )
    SubElement(
        SubElement(regression, "RegressionTable", intercept="0"),
        "NumericPredictor",
        name=next(iter(sum_fields.values())),
        coefficient="1",
    )

    indent(root)
    text = tostring(root, encoding="unicode")
    if found := _NOT_XML.search(text):
        raise InputError(f"A name or level holds the character {found[0]!r}, which XML cannot.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
