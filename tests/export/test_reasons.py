"""Exported reasons are those of `RuleModel.reasons`, on the real engines."""

import itertools
import re
import sqlite3

import numpy as np
import polars as pl
import pytest
import samples
import sqlglot
from engines import PLACE, assert_reasons_alike, assert_scores_alike, in_duckdb, in_postgres

from icpath import ICPRuleRegressor, InputError, export_model


@pytest.mark.parametrize(
    "kind", ["card_presented", "risk_card", "bedside", "awkward", "ramp_pairs", "linear", "hinge", "empty"]
)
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


@pytest.mark.parametrize("kind", ["bedside", "scorecard", "ramp_pairs", "linear"])
@pytest.mark.parametrize("size", [1, 7])
def test_ties_against_a_few_reference_rows_are_the_models(kind, size, ranking_engine):
    """Their means are sevenths, or a row's own values, so that many costs tie or are exactly 0."""
    model, rows = samples.model(kind), samples.rows_for(kind)[:200]
    found = ranking_engine(model, rows, reasons=8, reference=rows[:size])
    assert_reasons_alike(found, model, rows, 8, reference=rows[:size])


def test_postgres_breaks_ties_in_points_as_the_model_does(postgres):
    """In its decimals, two costs that are the same whole number and sevenths would differ in the last digit."""
    card, rows = samples.model("bedside"), samples.rows_for("")[:300]
    for reference in rows[:70].iter_slices(7):
        found = in_postgres(postgres, card, rows, reasons=8, reference=reference)
        assert_reasons_alike(found, card, rows, 8, reference=reference)


def test_a_ramp_from_zero_costs_nothing_at_the_reference_value(ranking_engine):
    x = np.arange(400) % 12 - 2
    y = x.clip(0, 7) + np.random.default_rng(0).normal(size=400)
    model = ICPRuleRegressor(slopes=True, max_rules=1, candidates={"x": [0, 7]}).fit({"x": x}, y).model_
    assert {cut for term in model.terms for cut in term.cuts("x")} == {0, 7}
    rows = pl.DataFrame({"x": range(8)})
    for reference in (rows[1], rows[3]):
        found = ranking_engine(model, rows, reasons=1, reference=reference)
        assert_reasons_alike(found, model, rows, 1, reference=reference)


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


@pytest.mark.parametrize("keep", [None, [PLACE]])
@pytest.mark.parametrize("kind", ["card_presented", "bedside", "empty"])
@pytest.mark.parametrize("dialect", ["snowflake", "databricks", "redshift"])
def test_the_warehouses_mean_the_same_when_translated_back(dialect, kind, keep):
    model, rows = samples.model(kind), pl.concat([samples.rows_for(kind)[:50]] * 2)
    options = {"reasons": 9, "reference": rows[:7]}
    table = '"my rows"' if dialect == "snowflake" else "my rows"
    query = export_model(model, "sql", dialect=dialect, table=table, keep=keep, **options)
    found = in_duckdb(model, rows, query=sqlglot.transpile(query, dialect, "duckdb")[0])
    assert_reasons_alike(found, model, rows, **options)
    assert_scores_alike(found, model, rows)
    assert list(found) == list(in_duckdb(model, rows, keep=keep, **options))


@pytest.mark.parametrize("keep", [None, [PLACE]])
def test_redshift_has_exclude_only_at_the_end_of_a_select_list(keep):
    """Its grammar is ``SELECT list [EXCLUDE (columns)] FROM ...``."""
    query = export_model(samples.model("card_presented"), "sql", dialect="redshift", reasons=2, keep=keep)
    assert re.findall(r"EXCLUDE \(.*?\)\s*(\S+)", query, re.DOTALL) == ["FROM"]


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
