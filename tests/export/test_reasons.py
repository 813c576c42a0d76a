"""Exported reasons are those of `RuleModel.reasons`, on the real engines."""

import itertools
import sqlite3

import polars as pl
import pytest
import samples
import sqlglot
from engines import PLACE, assert_reasons_alike, assert_scores_alike, in_duckdb

from icpath import InputError, export_model


@pytest.mark.parametrize("kind", ["card_presented", "bedside", "awkward", "ramp_pairs", "linear", "hinge", "empty"])
def test_each_kind_of_model_gives_its_reasons(kind, ranking_engine):
    model, frame = samples.model(kind), samples.hard_frame(kind)
    found = ranking_engine(model, frame, reasons=3)
    assert_reasons_alike(found, model, frame, 3)
    assert_scores_alike(found, model, frame)
    assert not [name for name in found if name.startswith("icpath")]


def test_ties_go_to_the_earlier_feature_and_no_cost_is_no_reason(ranking_engine):
    card, cases = samples.tied()
    assert card.reasons(cases).select("^reason_._cost$").row(-1) == (card.reasons(cases)["reason_1_cost"][-1],) * 3
    found = ranking_engine(card, cases, reasons=4)
    assert [list(found[f"reason_{rank}"])[-1] for rank in (1, 2, 3)] == list(card.features)
    assert_reasons_alike(found, card, cases, 4)
    against_one = {"reference": cases[3]}
    assert_reasons_alike(ranking_engine(card, cases, reasons=3, **against_one), card, cases, 3, **against_one)


def test_costs_that_are_equal_in_points_are_a_tie():
    card, frame = samples.model("scorecard"), samples.rows_for("")
    ranked = pl.concat(card.reasons(frame[:300], 5, reference=frame[at : at + 3]) for at in range(20))
    ties = 0
    for row, rank in itertools.product(ranked.to_dicts(), range(1, 5)):
        if row[f"reason_{rank + 1}"] and row[f"reason_{rank}_cost"] - row[f"reason_{rank + 1}_cost"] < 1e-6:
            assert card.features.index(row[f"reason_{rank}"]) < card.features.index(row[f"reason_{rank + 1}"])
            ties += 1
    assert ties


@pytest.mark.parametrize(
    ("kind", "options"),
    [("card_presented", {"cutoff": 490}), ("card_presented", {"adverse": "high"}), ("classes", {"label": "c"})],
)
def test_the_options_of_reasons_are_followed(kind, options, ranking_engine):
    model, frame = samples.model(kind), samples.hard_frame(kind)
    options = options | {"reference": samples.rows_for(kind)}
    keep = {} if ranking_engine.name == "python" else {"keep": [PLACE]}
    assert_reasons_alike(ranking_engine(model, frame, reasons=2, **options, **keep), model, frame, 2, **options)


@pytest.mark.parametrize("dialect", ["snowflake", "redshift"])
def test_the_warehouses_mean_the_same_when_translated_back(dialect):
    card, cases = samples.tied()
    query = export_model(
        card, "sql", dialect=dialect, table='"my rows"' if dialect == "snowflake" else "my rows", reasons=3
    )
    found = in_duckdb(card, cases, query=sqlglot.transpile(query, dialect, "duckdb")[0])
    assert_reasons_alike(found, card, cases, 3)


def test_the_command_takes_the_options_of_predict(command):
    card, cases = samples.tied()
    card.save("card.json")
    cases[:3].write_csv("others.csv")
    query = command("export", "card.json", "--to=sql", "--dialect=sqlite", "--reasons=1", "--reference=others.csv").out
    found = sqlite3.connect(":memory:").execute(f"WITH data(z, a, m) AS (VALUES (0, 1, 1)) {query}").fetchone()
    assert found[-2:] == card.reasons(cases[3], 1, reference=cases[:3]).select("reason_1", "reason_1_cost").row(0)


def test_options_that_would_do_nothing_are_refused():
    for options, message in [
        ({"to": "onnx", "reasons": 2}, "not to onnx"),
        ({"to": "sql", "adverse": "low"}, "only with reasons"),
        ({"to": "sql", "reasons": -1}, "number of reasons"),
        ({"to": "sql", "reasons": 1, "keep": ["reason_1"]}, "an output has that name"),
    ]:
        with pytest.raises(InputError, match=message):
            export_model(samples.tied()[0], **options)
