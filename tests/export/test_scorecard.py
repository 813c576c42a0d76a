"""A points model as a PMML Scorecard, on a real engine."""

from xml.etree import ElementTree

import pytest
import samples
from engines import assert_scores_alike

import icpath
from icpath import DataWarning, InputError, export_model


def assert_codes_alike(found, model, frame, count, **options):
    wanted = model.reasons(frame, count, on_unseen="ignore", **options)
    suffix = "_code" * ("reason_1_code" in wanted.columns)
    for name in (f"reason_{rank}{suffix}" for rank in range(1, count + 1)):
        assert list(found[name]) == wanted[name].to_list()


@pytest.mark.parametrize(
    ("kind", "options"),
    [("card_presented", {}), ("risk_card", {}), ("bedside", {}), ("scorecard", {"adverse": "high", "cutoff": 490})],
)
def test_the_engine_gives_the_points_and_the_reason_codes(kind, options, pmml_engine):
    model, frame = samples.model(kind), samples.hard_frame(kind)[::2]
    options = options and options | {"reference": samples.rows_for(kind)}
    found = pmml_engine(model, frame, **options)
    assert_scores_alike(found, model, frame)
    assert_codes_alike(found, model, frame, 4, **options)


def test_awkward_names_and_codes_of_lines_in_pairs(pmml_engine):
    card, frame = icpath.scorecard(samples.model("awkward"), samples.rows_for("awkward")), samples.hard_frame("awkward")
    income = samples.AWKWARD_NAMES["income"]
    assert any(income in term.features for term in card.terms if len(term.features) == 2)
    card = card.presented(codes={income: "none", (income, None): "<R&2> "})
    assert_codes_alike(pmml_engine(card, frame[::3], reasons=9), card, frame[::3], 9)


def test_ties_go_to_the_earlier_feature_and_no_cost_is_no_reason(pmml_engine):
    card, cases = samples.tied()
    for options in ({}, {"reference": cases[3]}):
        assert_codes_alike(pmml_engine(card, cases, **options), card, cases, 4, **options)


def test_the_attributes_hold_the_points_of_the_table():
    model = samples.model("card_presented")
    card, table = ElementTree.fromstring(export_model(model, "pmml")).find("{*}Scorecard"), model.table()
    assert (card.get("initialScore"), card.get("useReasonCodes")) == (str(table["points"][0]), "true")
    found = {
        (own.get("name"), int(each.get("partialScore"))) for own in card.find("{*}Characteristics") for each in own
    }
    assert found == set(table[1:].select("feature", "points").rows())


def test_a_code_that_two_features_share_is_never_ranked_wrongly(pmml_engine):
    card, cases = samples.tied()
    card = card.presented(codes={"z": "R1", "m": "R1"})
    with pytest.raises(InputError, match="share the reason code 'R1'"):
        export_model(card, "pmml", reasons=2)
    with pytest.warns(DataWarning, match="without reason codes"):
        assert "reasonCode=" not in export_model(card, "pmml")
    assert_scores_alike(pmml_engine(card, cases, reasons=0), card, cases)
