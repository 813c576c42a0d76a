"""PMML Scorecards as other programs write them. JPMML says what each must score."""

import datetime as dt
import json
import math
import random
import time

import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose, assert_array_equal

import icpath
from icpath import ConstraintError, InputError, export_model, import_table

ORDERS = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"]
TRUE = "<True/>"
SCALE = {"base_score": 120, "base_odds": 1, "pdo": 20}


def simple(operator, value=None, field="x"):
    value = "" if value is None else f'value="{value}"'
    return f'<SimplePredicate field="{field}" operator="{operator}" {value}/>'


def among(items, operator="isIn", kind="string"):
    array = f'<Array type="{kind}">{items}</Array>'
    return f'<SimpleSetPredicate field="x" booleanOperator="{operator}">{array}</SimpleSetPredicate>'


def joined(operator, *predicates):
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(predicates)}</CompoundPredicate>'


def document(predicates, kind="double", *, optype=None, domain="", mining="", version="4.4"):
    """A card on x, whose attributes have 10, 20, 30... points."""
    optype = optype or ("categorical" if kind in ("string", "boolean") else "continuous")
    attributes = (f'<Attribute partialScore="{10 * at}">{each}</Attribute>' for at, each in enumerate(predicates, 1))
    return f"""<?xml version="1.0"?>
<PMML xmlns="http://www.dmg.org/PMML-{version.replace(".", "_")}" version="{version}"><Header/>
<DataDictionary><DataField name="x" optype="{optype}" dataType="{kind}">{domain}</DataField>
<DataField name="total" optype="continuous" dataType="double"/></DataDictionary>
<Scorecard functionName="regression" initialScore="100" useReasonCodes="false">
<MiningSchema><MiningField name="x" {mining}/><MiningField name="total" usageType="predicted"/></MiningSchema>
<Characteristics><Characteristic name="first">
{"".join(attributes)}
</Characteristic></Characteristics></Scorecard></PMML>"""


@pytest.fixture
def imported(tmp_path):
    def read(text, *rows, **options):
        (tmp_path / "card.pmml").write_text(text, encoding="utf-8")
        return import_table(tmp_path / "card.pmml", *rows, **options)

    return read


def assert_scores_as_the_engine(card, engine, values):
    wanted = [engine.evaluate({} if each is None else {"x": each})["total"] for each in values]
    assert card.points({"x": values}, on_unseen="ignore").tolist() == wanted


STEPS = [simple("isMissing"), simple("lessThan", 10), simple("lessThan", 20), TRUE]
NUMBERS = [None, -999.0, -1.0, 0.0, 0.5, 1.0, 2.0, 5.0, 9.5, 10.0, 15.0, 20.0, 20.5, 30.0, 31.0, 1e9]
LEVELS = [None, "a", "b", "c", "a b", 'say "a"', "N/A", "missing", "1", "new"]
VALID = '<Value value="a"/><Value value="b"/><Value value="c"/>'
SPAN = '<Interval closure="closedOpen" leftMargin="0" rightMargin="30"/>'
STYLES = {
    "open-ended": (NUMBERS, document(STEPS, version="4.1")),
    "falling": (NUMBERS, document([simple("greaterThan", 20), simple("greaterThan", 10), TRUE], version="4.2")),
    "code last": (NUMBERS, document([*STEPS[:2], simple("equal", -1), simple("equal", 15), TRUE], version="4.3")),
    "code at a cut": (NUMBERS, document([simple("equal", 10), *STEPS])),
    "codes in a set": (NUMBERS, document([among("-999 -1", kind="real"), *STEPS])),
    "both tails": (NUMBERS, document([joined("or", simple("lessThan", 1), simple("greaterThan", 20)), TRUE])),
    "unknown is not true": (NUMBERS, document([simple("notEqual", 5), simple("isNotMissing"), TRUE])),
    "surrogate": (NUMBERS, document([joined("surrogate", simple("lessThan", 10), TRUE), TRUE])),
    "xor": (NUMBERS, document([joined("xor", simple("lessThan", 10), simple("isNotMissing")), "<False/>", TRUE])),
    "replaced": (NUMBERS, document(STEPS, mining='missingValueReplacement="15"')),
    "declared missing": (NUMBERS, document(STEPS, domain='<Value value="-999" property="missing"/>')),
    "invalid": (NUMBERS, document(STEPS, domain=SPAN, mining='invalidValueTreatment="asMissing"')),
    "invalid as is": (NUMBERS, document(STEPS, domain=SPAN, mining='invalidValueTreatment="asIs"')),
    "invalid replaced": (
        NUMBERS,
        document(STEPS, domain=SPAN, mining='invalidValueTreatment="asValue" invalidValueReplacement="15"'),
    ),
    "outliers": (NUMBERS, document(STEPS, mining='outliers="asMissingValues" lowValue="0" highValue="30"')),
    "clipped": (NUMBERS, document(STEPS, mining='outliers="asExtremeValues" lowValue="0" highValue="15"')),
    "counts": ([None, 0, 1, 2, 3, 9], document([simple("equal", 0), simple("equal", 1), TRUE], "integer")),
    "numbered levels": (
        [None, 1, 2, 3, 4],
        document([among("1 3", kind="int"), simple("equal", 2), TRUE], "integer", optype="categorical"),
    ),
    "sets": (LEVELS, document([among(r'a "a b" "say \"a\""'), among("a b 1"), simple("isMissing"), TRUE], "string")),
    "not in": (LEVELS, document([among("a b", "isNotIn"), simple("notEqual", "a"), TRUE], "string")),
    "only missing": (LEVELS, document([simple("isMissing"), simple("isNotMissing")], "string")),
    "valid levels": (
        LEVELS,
        document(
            [simple("equal", "a"), simple("equal", "b"), TRUE],
            "string",
            domain=f'{VALID}<Value value="N/A" property="missing"/>',
            mining='invalidValueTreatment="asMissing" missingValueReplacement="b"',
        ),
    ),
    "truths": ([None, True, False], document([simple("equal", "true"), simple("isMissing"), TRUE], "boolean")),
}


@pytest.mark.parametrize("style", STYLES)
def test_each_style_scores_as_on_the_engine(style, imported, jpmml):
    values, text = STYLES[style]
    assert_scores_as_the_engine(imported(text), jpmml(text.encode()), values)


def random_predicate(rng, depth):
    if depth and rng.random() < 0.6:
        parts = [random_predicate(rng, depth - 1) for _ in range(rng.randint(2, 3))]
        return joined(rng.choice(["and", "and", "or", "xor", "surrogate"]), *parts)
    if rng.random() < 0.15:
        return simple(rng.choice(["isMissing", "isNotMissing"]))
    return simple(rng.choice([*ORDERS, *ORDERS, "equal", "notEqual"]), rng.choice([-1, 0, 0.5, 2, 10]))


@pytest.mark.parametrize("seed", range(20))
def test_any_predicates_score_as_on_the_engine(seed, imported, jpmml):
    rng = random.Random(seed)
    text = document([simple("equal", 77), *(random_predicate(rng, 2) for _ in range(4)), TRUE])
    values = [None, 77.0, *(cut + step for cut in (-1, 0, 0.5, 2, 10) for step in (-1e-9, 0.0, 1e-9))]
    assert_scores_as_the_engine(imported(text), jpmml(text.encode()), values)


def test_whole_numbers_that_count_in_steps_get_no_lines_between_them(imported):
    middle = joined("and", simple("greaterOrEqual", 19), simple("lessOrEqual", 29))
    text = document([simple("lessOrEqual", 18), middle, simple("greaterOrEqual", 30), TRUE], "integer")
    with pytest.warns(icpath.DataWarning, match="18 < x < 19 as x <= 18"):
        card = imported(text)
    assert card.table()["points"].to_list() == [100, 10, 20, 30, 40]
    assert card.points({"x": [18, 19, 29, 30, None]}).tolist() == [110, 120, 120, 130, 140]


def test_dates_and_points_that_are_not_whole(imported):
    card = imported(document([simple("lessThan", "2020-03-01"), TRUE], "date").replace('"20"', '"0.25"'))
    assert card.score({"x": [dt.date(2020, 2, 29), dt.date(2020, 3, 1)]}).tolist() == [110, 100.25]


def test_codes_come_from_the_attribute_or_else_the_characteristic(imported):
    text = document(STEPS).replace('useReasonCodes="false"', 'baselineScore="40"')
    card = imported(text.replace('"first"', '"first" reasonCode="R"').replace('"20">', '"20" reasonCode="LOW">'))
    found = card.reasons({"x": [5, 15, None]}, 1, reference={"x": [25]}, adverse="low")
    assert found["reason_1_code"].to_list() == ["LOW", "R", "R"]
    assert "by pointsBelow its baseline scores" in card.changes[-1].description


def test_rows_scales_and_directions_work_as_for_any_card(imported):
    x = np.random.default_rng(0).uniform(0, 30, 600)
    rows = pl.DataFrame({"x": x, "y": x / 10 + np.random.default_rng(1).logistic(size=600) < 1})
    card = imported(document(STEPS), rows, "y", directions={"x": "decreasing"})
    assert card.predict_proba(rows)[:, 1].mean() == pytest.approx(rows["y"].mean(), abs=1e-3)
    with pytest.raises(ConstraintError, match="Attribute on line 8.*breaks the direction"):
        imported(document(STEPS), rows, "y", directions={"x": "increasing"})
    with pytest.raises(InputError, match="none for missing values"):
        imported(document([STEPS[1], simple("isNotMissing")]), rows.with_columns(pl.col("x").shift()), "y")


def test_a_level_called_missing_is_not_a_missing_value(imported):
    rows = pl.DataFrame({"x": ["a", "missing", None] * 4, "y": [0, 0, 1, 1, 0, 1] * 2})
    card = imported(document([simple("isMissing"), simple("equal", "a"), TRUE], "string"), rows, "y", **SCALE)
    assert card.points(rows[:3]).tolist() == [120, 130, 110]


CARD = document(STEPS)
CHARACTERISTIC = CARD[CARD.index("<Characteristic ") : CARD.index("</Characteristics>")]
FORMULA = '<True/><ComplexPartialScore><FieldRef field="x"/></ComplexPartialScore>'
DERIVED = '<LocalTransformations><DerivedField name="z"><FieldRef field="x"/></DerivedField></LocalTransformations>'


def with_part(part, text=CARD):
    return text.replace("<Characteristics>", f"{part}<Characteristics>")


REFUSED = {
    "ComplexPartialScore on line 8": CARD.replace(TRUE, FORMULA),
    "tests 'x', 'z' and not one field": document([*STEPS, simple("equal", 1, "z")]),
    "the DerivedField 'z'": with_part(DERIVED, CARD.replace('field="x"', 'field="z"')),
    "'z', which needs a DataField": CARD.replace('field="x"', 'field="z"'),
    "a second one on 'x'": CARD.replace(CHARACTERISTIC, CHARACTERISTIC * 2),
    "holds 'TreeModel'": CARD.replace("Scorecard", "TreeModel"),
    "holds 'MiningModel'": CARD.replace("<Score", "<MiningModel><Score").replace("</PMML", "</MiningModel></PMML"),
    "PMML 5.0": document(STEPS, version="5.0"),
    "rescaleFactor": with_part('<Targets><Target field="total" rescaleFactor="2"/></Targets>'),
    "castInteger": with_part('<Targets><Target field="total" castInteger="floor"/></Targets>'),
    "makes an integer": CARD.replace('"100"', '"0.5"').replace('"double"/>', '"integer"/>'),
    "Bonus on line 7 is an unknown part": with_part("<Bonus/>"),
    "isScorable": CARD.replace("initialScore", 'isScorable="false" initialScore'),
    "x-outliers": document(STEPS, mining='x-outliers="asMissingValues"'),
    "dataType 'time'": document(STEPS, "time"),
    "by their order": document(STEPS, "string"),
    "'ten', but 'x' is of the type double": document([simple("equal", "ten"), TRUE]),
    "more digits than a double": document([simple("equal", 2**53 + 1), TRUE], "integer"),
    "operator 'between'": document([simple("between", 1), TRUE]),
    "lacks its partialScore": CARD.replace('partialScore="10"', ""),
    "'1,5', which is not a number": CARD.replace('"10">', '"1,5">'),
    "stray quote": document([among('"a b'), TRUE], "string"),
    "leaves a gap": document([simple("lessThan", 10), simple("greaterThan", 20)]),
    "no attribute that any value meets": document([joined("and", simple("lessThan", 1), simple("greaterThan", 2))]),
    "nested more than": CARD.replace(TRUE, "<CompoundPredicate>" * 5000),
    "cannot be read as XML.*line 9": CARD[:-10],
    "unknown encoding": CARD.replace('"1.0"', '"1.0" encoding="none"'),
    "root is 'html'": "<html/>",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_a_card_cannot_hold_is_refused_by_name(cause, imported):
    with pytest.raises(InputError, match=f"card.pmml: .*{cause}|^The Attribute.*{cause}"):
        imported(REFUSED[cause])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_no_entity_is_resolved(encoding, tmp_path):
    (tmp_path / "secret.txt").write_text("hidden")
    local = (tmp_path / "secret.txt").as_uri()
    nested = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(11))
    for doctype in (f'[<!ENTITY e11 SYSTEM "{local}">]', f'[<!ENTITY e0 "ha">{nested}]', f'SYSTEM "{local}"', ""):
        text = CARD.replace("<PMML", f"<!DOCTYPE PMML {doctype}><PMML").replace("<Header/>", "<Header>&e11;</Header>")
        (tmp_path / "card.pmml").write_text(text, encoding=encoding)
        start = time.process_time()
        with pytest.raises(InputError, match="has a DOCTYPE"):
            import_table(tmp_path / "card.pmml")
        assert time.process_time() - start < 1


@pytest.mark.parametrize("kind", ["card_presented", "risk_card", "overridden", "bedside_without_pairs"])
def test_our_own_card_comes_back_with_its_points_codes_and_scale(kind, imported):
    rows, hard = samples.rows_for(""), samples.hard_frame("scorecard")
    card = samples.model(kind) if kind in samples.KINDS else icpath.bedside_score(samples.model("binary"), rows)
    text = export_model(card, "pmml")
    for found in (imported(text), imported(text, rows, "status", pos_label="bad")):
        assert_array_equal(found.points(hard, on_unseen="ignore"), card.points(hard, on_unseen="ignore"))
        assert_allclose(found.score(hard, on_unseen="ignore"), card.score(hard, on_unseen="ignore"), atol=1e-8)
    ours, theirs = (each.reasons(rows, 4).select(r"^reason_\d(_code|_label)?$") for each in (card, found))
    assert ours.rows() == theirs.rows()


def test_our_own_card_with_pairs_is_refused(imported):
    with pytest.raises(InputError, match="ComplexPartialScore"):
        imported(export_model(samples.model("bedside"), "pmml"))


def test_the_command_reads_pmml_under_any_name(command, tmp_path):
    (tmp_path / "card.txt").write_text(CARD, encoding="utf-8-sig")
    assert json.loads(command("import", "card.txt", "-o", "card.json", "--json").out)
    assert icpath.load("card.json").points({"x": [math.nan, 5, 15, 25]}).tolist() == [110, 120, 130, 140]
    command("import", "card.txt", "--sheet", "a", fails="sheet does not apply to XML")
