"""Each export, run by the real thing, on thresholds, nulls, special codes, unseen levels and awkward names."""

import csv
import datetime as dt
import functools
import io

import duckdb
import numpy as np
import polars as pl
import pytest
import samples
import sqlglot
from engines import assert_scores_alike, in_duckdb, in_postgres, in_python
from reading import is_missing

import icpath
from icpath import ICPRuleRegressor, InputError, export_model

every_kind = pytest.mark.parametrize("kind", samples.KINDS)


@every_kind
def test_every_kind_of_model(kind, engine):
    model, frame = samples.model(kind), samples.hard_frame(kind)
    if (kind, engine.name) == ("empty", "onnx"):
        with pytest.raises(InputError, match="uses no column"):
            export_model(model, "onnx")
    else:
        assert_scores_alike(engine(model, frame), model, frame)


def test_a_premium(engine):
    model, frame = premium()
    assert_scores_alike(engine(model, frame), model, frame)


@functools.cache
def premium():
    rows = samples.rows_for("").with_columns(cost=pl.col("claims") * pl.col("amount").abs())
    claimed = rows.filter(pl.col("claims") > 0).select(*samples.FEATURES, "claims", "cost")
    severity = ICPRuleRegressor(loss="gamma", exposure="claims", max_rules=6, **samples.OPTIONS).fit(claimed, "cost")
    model = icpath.premium(samples.model("tariff"), severity.model_, rows, "cost")
    return model, samples.hard_frame("tariff")


def test_the_samples_hold_neutral_lines():
    assert {"no data", "few rows"} <= set(samples.model("scorecard").table()["evidence"])


def test_the_samples_hold_every_form_of_ramp():
    ramps = [term for kind in samples.RAMP_KINDS for term in samples.model(kind).terms if hasattr(term, "spans")]
    assert {(len(term.spans), len(term.conditions)) for term in ramps} == {(1, 0), (1, 1), (2, 0)}
    assert {"opened", "income", "arrears"} <= {span.feature for term in ramps for span in term.spans}


def test_postgres_reads_backslashes_alike_under_its_old_rules(postgres):
    model, frame = samples.model("awkward"), samples.hard_frame("awkward")
    with postgres.transaction(force_rollback=True):
        postgres.execute("SET LOCAL standard_conforming_strings = off")
        assert_scores_alike(in_postgres(postgres, model, frame), model, frame)


@pytest.mark.parametrize("kind", ["awkward", "tariff", "scorecard"])
@pytest.mark.parametrize("dialect", ["snowflake", "databricks", "spark", "redshift"])
def test_other_dialects_mean_the_same_when_translated_back(dialect, kind, postgres):
    model, frame = samples.model(kind), samples.hard_frame(kind)
    query = export_model(model, "sql", dialect=dialect, table='"my rows"' if dialect == "snowflake" else "my rows")
    if dialect == "redshift":
        found = in_postgres(postgres, model, frame, query=sqlglot.transpile(query, dialect, "postgres")[0])
    else:  # only DuckDB has a match for their date functions
        found = in_duckdb(model, frame, query=sqlglot.transpile(query, dialect, "duckdb")[0])
    assert_scores_alike(found, model, frame)


def test_float32_columns_are_compared_as_the_model_compares_them(postgres):
    values = np.float32([0.1, 0.2, 0.3, 0.7] * 50)
    model = (
        ICPRuleRegressor(candidates={"x": [0.1, 0.3, 0.7]})
        .fit({"x": values}, values + np.random.default_rng(0).normal(size=200) / 10)
        .model_
    )
    for connection, dialect in ((duckdb.connect(), "duckdb"), (postgres, "postgres")):
        connection.execute(
            "CREATE TEMPORARY TABLE data AS SELECT CAST(x AS REAL) AS x FROM (VALUES (0.1), (0.2), (0.3), "
            "(0.7)) AS v(x)"
        )
        scores = [row[0] for row in connection.execute(export_model(model, "sql", dialect=dialect, keep=[])).fetchall()]
        assert scores == model.score({"x": values[:4]}).tolist()


@every_kind
def test_python_needs_no_icpath_and_gives_the_class(kind):
    model = samples.model(kind)
    assert "icpath" not in export_model(model, "python").partition("\n")[2]
    if model.classes:
        labels = model.predict(samples.hard_frame(kind), on_unseen="ignore").tolist()
        assert in_python(model, samples.hard_rows(kind))["prediction"] == labels


@every_kind
def test_the_csv_table_is_exact_and_holds_no_formula(kind):
    model = samples.model(kind)
    rows = list(csv.DictReader(io.StringIO(export_model(model, "csv"), newline="")))
    assert [float(row["score"]) for row in rows] == model.table()["score"].to_list()
    assert not any(row[name].startswith(("=", "+", "-", "@")) for row in rows for name in ("feature", "line"))


def test_the_csv_table_alone_scores_numbers_and_dates_on_slopes():
    model, special = samples.model("ramps"), {"-1": -1, "0": 0}
    lines = list(csv.DictReader(io.StringIO(export_model(model, "csv"), newline="")))

    def added(name, value):
        own = [line for line in lines if line["feature"] == name]
        read = (lambda text: dt.date.fromisoformat(str(text)).toordinal()) if name == "opened" else float
        if is_missing(value):
            value = "".join(line["missing_as"] for line in own)
            if not value:
                return float(next(line for line in own if line["line"].endswith("is missing"))["score"])
        for line in reversed(own):
            if line["levels"] and special[line["levels"]] == value:
                return float(line["score"])
            if line["lower"] and read(value) > read(line["lower"]):
                return float(line["score"]) + float(line["slope"]) * (read(value) - read(line["lower"]))
        return float(own[0]["score"])

    found = model.contributions(samples.hard_frame("ramps"), on_unseen="ignore")
    for name in ("age", "income", "arrears", "opened"):
        assert [added(name, row[name]) for row in samples.hard_rows("ramps")] == pytest.approx(found[name].to_list())


def test_the_markdown_table_renders_as_plain_text():
    from xml.etree import ElementTree

    from markdown_it import MarkdownIt

    model = samples.model("awkward")
    page = ElementTree.fromstring(
        f"<div>{MarkdownIt('commonmark').enable('table').render(export_model(model, 'markdown'))}</div>"
    )
    assert {each.tag for each in page.iter()} == {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert [row[0].text.removesuffix(" *") for row in page.find("table/tbody")] == model.table()["line"].to_list()


def test_what_a_format_cannot_hold_is_refused():
    def model(*names, level="b"):
        rng = np.random.default_rng(0)
        X = {name: rng.choice(["a", level], 200, p=[0.7, 0.3]).tolist() for name in names}
        return (
            ICPRuleRegressor()
            .fit(X, sum(np.array(each) == "a" for each in X.values()) + rng.normal(size=200) / 2)
            .model_
        )

    for fitted, options, message in [
        (model("x", "X"), {"to": "sql", "dialect": "sqlite"}, "cannot tell"),
        (model("x", level="\x01"), {"to": "pmml"}, "XML cannot"),
        (model("x", level=""), {"to": "onnx"}, "no missing text"),
        (model("x"), {"to": "sql", "dialect": "oracle"}, "dialect 'oracle' is not known"),
        (model("x"), {"to": "csv", "table": "t"}, "only to SQL"),
    ]:
        with pytest.raises(InputError, match=message):
            export_model(fitted, **options)
