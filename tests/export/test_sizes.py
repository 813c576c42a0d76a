"""A query, and the plan that a database makes of it, grow in proportion to the model."""

import functools
import json

import duckdb
import numpy as np
import polars as pl
import pytest
import survival_samples
from engines import PLACE, assert_reasons_alike, assert_scores_alike, in_postgres, in_spark

import icpath
from icpath import export_model

DIALECTS = ["sqlite", "duckdb", "postgres", "spark", "databricks", "snowflake", "redshift"]


@functools.cache
def wide(features):
    """A model with one step on each of so many columns, and some rows."""
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(40 * features, features))
    X = pl.DataFrame(flags, schema=[f"x{place:03}" for place in range(features)])
    y = flags @ rng.uniform(1, 2, features) + rng.normal(0, 1.5, len(flags))
    model = icpath.ICPRuleRegressor(max_rules=features, directions="increasing").fit(X, y).model_
    assert len(model.features) == features
    return model, X[:50]


@functools.cache
def stratified(strata):
    rows = survival_samples.patients().with_columns(centre=pl.int_range(1500) % strata)
    return survival_samples.fitted(rows, strata="centre", max_rules=2).model_, rows[:50].drop("stage")


def growth(size, make):
    """Of a size, with a model four times as large."""
    return size(*make(60)) / size(*make(15))


@pytest.mark.parametrize("keep", [None, [PLACE]])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_query_with_reasons_is_in_proportion_to_the_model(dialect, keep):
    assert growth(lambda model, _: len(export_model(model, "sql", dialect=dialect, keep=keep, reasons=4)), wide) < 4.2


@pytest.mark.parametrize("keep", [None, [PLACE]])
@pytest.mark.parametrize(("make", "options"), [(wide, {"reasons": 4}), (stratified, {})], ids=["reasons", "strata"])
def test_the_plan_in_postgres_is_in_proportion_to_the_model(make, options, keep, postgres):
    def size(model, rows):
        query = export_model(model, "sql", table="my rows", keep=keep, **options)
        (lines,) = in_postgres(postgres, model, rows, query=f"EXPLAIN VERBOSE {query}").values()
        return "".join(lines).count("WHEN")

    assert growth(size, make) < 4.2


def test_the_plan_in_duckdb_is_in_proportion_to_the_model():
    def size(model, rows):
        with duckdb.connect(config={"threads": 1}) as connection:
            connection.register("given", rows.to_arrow())
            connection.execute("CREATE TABLE data AS SELECT * FROM given")
            query = export_model(model, "sql", dialect="duckdb", reasons=4)
            plan = connection.execute("SELECT JSON_SERIALIZE_PLAN(?, optimize := TRUE)", [query]).fetchone()[0]
        assert not json.loads(plan)["error"]
        return len(plan)

    assert growth(size, wide) < 4.2


@pytest.mark.parametrize("keep", [None, [PLACE]])
@pytest.mark.parametrize(("make", "options"), [(wide, {"reasons": 4}), (stratified, {})], ids=["reasons", "strata"])
def test_the_plan_in_spark_is_in_proportion_to_the_model(make, options, keep, spark):
    def size(model, rows):
        in_spark(spark, model, rows, keep=keep, **options)
        query = export_model(model, "sql", dialect="spark", table="my rows", keep=keep, **options)
        return spark.sql(f"EXPLAIN {query}").first()[0].count("WHEN")

    assert growth(size, make) < 4.2


def test_a_wide_model_gives_its_reasons(ranking_engine):
    model, rows = wide(60)
    found = ranking_engine(model, rows, reasons=4)
    assert_reasons_alike(found, model, rows, 4)
    assert_scores_alike(found, model, rows)
