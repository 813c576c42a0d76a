"""Inputs on which an export can give a wrong number without a word, each with the right one."""

import csv
import datetime as dt
import functools
import io
import math
import sqlite3
import warnings
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
from engines import assert_scores_alike, in_duckdb, in_jpmml, in_onnx, in_postgres, in_python, in_sqlite
from numpy.testing import assert_allclose

import icpath
from icpath import ICPRuleRegressor, InputError, export_model
from icpath.model.formulas import Apply, Lookup, Number
from icpath.model.terms import Term
from icpath.rule_model import RuleModel, unwrap


def staircase(values, name="x", dtype=None, **options):
    """A model that gives each value a score of its own, and those values as a frame."""
    frame = pl.Series(name, values, dtype=dtype).to_frame()
    y = np.tile(10.0 * np.arange(len(values)), 60) + np.random.default_rng(0).normal(size=60 * len(values))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*R-squared", icpath.DataWarning)  # so clean a signal looks like a leak
        model = ICPRuleRegressor(directions="free", **options).fit(pl.concat([frame] * 60), y).model_
    assert (np.diff(model.predict(frame)) > 5).all()
    return model, frame


@pytest.mark.parametrize("kind", ["binary", "scorecard", "tariff", "classes"])
def test_a_table_may_have_columns_named_like_the_outputs(kind, engine):
    model = samples.model(kind)
    names = ["score", "POINTS", "probability", "prediction", "score_a"]
    frame = samples.hard_frame(kind).head(20).with_columns(**dict.fromkeys(names, pl.lit(99.0)))
    assert_scores_alike(engine(model, frame), model, frame)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_the_outputs_follow_the_tables_columns_or_those_kept(dialect, postgres):
    run = {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgres": functools.partial(in_postgres, postgres)}[dialect]
    model, frame = samples.model("scorecard"), samples.hard_frame("scorecard").head(20)
    assert list(run(model, frame)) == ["row number", *frame.columns, "points", "score", "probability"]
    kept = run(model, frame.with_columns(score=99.0), keep=["row number"])
    assert list(kept) == ["row number", "points", "score", "probability"]
    assert_scores_alike(kept, model, frame)


@pytest.mark.parametrize("trained", [pl.Float32, pl.Float64])
def test_a_fractional_code_is_met_in_float32_and_after_it(trained, engine):
    model, frame = staircase([-20.0, 5.0, -9.9], dtype=trained, special_values={"x": [-9.9]})
    for rows in (frame.cast(pl.Float32), frame.cast(pl.Float32).cast(pl.Float64)):
        assert_allclose(model.predict(rows), [0, 10, 20], atol=1)
        assert_scores_alike(engine(model, rows), model, rows)


def test_an_ordinary_number_is_not_taken_for_a_long_code(engine):
    model, frame = staircase([5.0, 1e8, 99999999.0], special_values={"x": [99999999]})
    assert_scores_alike(engine(model, frame), model, frame)


def test_long_whole_levels_are_told_apart_or_refused(engine):
    model, frame = staircase([2**60, 2**60 + 1], categorical_features=["x"])
    if engine.name in ("onnx", "jpmml", "pypmml"):
        with pytest.raises(InputError, match="cannot tell the levels of 'x' apart"):
            engine(model, frame)
    else:
        assert_scores_alike(engine(model, frame), model, frame)


def test_an_infinite_level_is_refused():
    with pytest.raises(InputError, match="'x' has infinity as a level"):
        export_model(staircase([1.0, math.inf], categorical_features=["x"])[0], "sql")


def test_a_zoned_timestamp_and_a_plain_one_mean_the_same_in_any_session(engine):
    model, frame = staircase([dt.datetime(2020, 3, 8, hour) for hour in (1, 2, 3)])
    zoned = frame.with_columns(pl.col("x").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    for rows in (frame, zoned):
        assert_scores_alike(engine(model, rows), model, frame)


def test_a_duration_may_come_as_one_or_as_seconds_even_after_saving(engine, tmp_path):
    model, frame = staircase([dt.timedelta(hours=-1), dt.timedelta(seconds=0.5), dt.timedelta(days=400), None])
    model.save(tmp_path / "model.json")
    for rows in (frame, pl.DataFrame({"x": [-3600, 0.5, 400 * 86400, None]}, {"x": pl.Float64})):
        assert_scores_alike(engine(icpath.load(tmp_path / "model.json"), rows), model, frame)


def test_a_linear_model_counts_a_duration_in_seconds():
    X, y = pl.DataFrame({"x": [dt.timedelta(seconds=each) for each in range(50)]}), 2.0 * np.arange(50)
    assert_allclose(icpath.ICPLinearRegressor().fit(X, y).model_.predict(X), y, atol=1e-3)


@pytest.mark.parametrize("kind", ["tariff", "linear_tariff"])
def test_no_exposure_predicts_nothing(kind, engine):
    frame = samples.hard_frame(kind).head(2).with_columns(years=pl.Series([0.0, 1.0]))
    found = engine(samples.model(kind), frame)
    assert (found["score"][0], found["prediction"][0]) == (-math.inf, 0)
    assert found["prediction"][1] == pytest.approx(samples.model(kind).predict(frame[1:])[0])


@pytest.mark.parametrize("kind", ["tariff", "linear_tariff", "ramp_pairs", "quantile"])
def test_a_missing_exposure_or_offset_predicts_no_number(kind, engine):
    frame = samples.hard_frame(kind).head(3).with_columns(years=pl.Series([None, math.nan, 0.5]))
    found = engine(samples.model(kind), frame)
    for name in ("score", "prediction"):
        assert np.isnan(np.array(found[name], dtype=float)).tolist() == [True, True, False]


def test_a_cut_is_the_models_own_double(engine):
    """SQLite's parser takes the shortest digits of each of these for the double next to it."""
    cuts = [63.623583, 73.137791, 96.460839]
    model, _ = staircase([60.0, 70.0, 90.0, 100.0], candidates={"x": cuts})
    assert {cut for term in model.terms for cut in term.cuts("x")} == set(cuts)
    frame = pl.DataFrame({"x": [math.nextafter(cut, way) for cut in cuts for way in (0, cut, 100)]})
    assert_scores_alike(engine(model, frame), model, frame)


def test_levels_that_redshift_takes_for_one_are_refused():
    with pytest.raises(InputError, match="trailing spaces, so it cannot tell the levels of 'x' apart"):
        export_model(staircase(["a", "a "])[0], "sql", dialect="redshift")
    assert "' a'" in export_model(staircase(["a", " a", "b "])[0], "sql", dialect="redshift")


def test_sqlite_reads_numbers_in_a_text_column_as_numbers():
    model, frame = staircase([9.0, 10.0, 100.0, -1.0], special_values={"x": [-1]})
    assert_scores_alike(in_sqlite(model, pl.DataFrame({"x": ["9", "1e1", " 100.0", "-1"]}), as_text=True), model, frame)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([1.0, 2.0], "n/a"),
        ([1.0, 2.0], ""),
        ([1.0, 2.0], "1,5"),
        ([False, True], "true"),
        ([dt.date(2020, 1, 1), dt.date(2021, 1, 1)], "25/03/2020"),
    ],
)
def test_sqlite_refuses_text_that_is_not_of_the_columns_type(values, text):
    with pytest.raises(sqlite3.OperationalError, match=f"The column x must hold .* or NULL, not: {text}"):
        in_sqlite(staircase(values)[0], pl.DataFrame({"x": [text]}), as_text=True)


@pytest.mark.parametrize("dialect", ["spark", "databricks"])
def test_spark_gets_no_decimal_and_nothing_to_substitute(dialect):
    query = export_model(staircase(["${x}", "b", "${env:HOME}"])[0], "sql", dialect=dialect)
    assert "$" not in query and r"'\u0024\u007b" in query
    assert f"{samples.model('binary').intercept!r}D" in export_model(samples.model("binary"), "sql", dialect=dialect)
    with pytest.raises(InputError, match="Spark SQL cannot hold the name"):
        export_model(staircase([1, 2], name="${x}")[0], "sql", dialect=dialect)


def test_snowflake_finds_names_as_it_stores_them():
    def query(name, table):
        return export_model(staircase([1, 2], name=name)[0], "sql", dialect="snowflake", table=table)

    assert 't."AGE"' in query("age", "risk.loans") and 'FROM "RISK"."LOANS" AS t' in query("age", "risk.loans")
    assert 't."my age"' in query("my age", "loans")
    assert 't."age"' in query("age", 'risk."loans"') and 'FROM "RISK"."loans" AS t' in query("age", 'risk."loans"')


@pytest.mark.parametrize(
    "missing", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")], ids=repr
)
@pytest.mark.parametrize("values", [[1.0, 2.0], ["a", "b"], [False, True], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]])
def test_python_takes_every_spelling_of_missing(values, missing):
    model, frame = staircase([*values, None])
    assert_scores_alike(in_python(model, [{"x": missing}]), model, frame[2:])


def test_python_takes_the_values_of_pandas_and_numpy():
    for values in ([dt.timedelta(hours=1), dt.timedelta(days=2)], [dt.datetime(1960, 1, 1), dt.datetime(2021, 1, 1)]):
        model, frame = staircase(values)
        for cells in (frame.to_pandas()["x"], frame["x"].dt.cast_time_unit("ns").to_numpy()):
            assert_scores_alike(in_python(model, [{"x": cell} for cell in cells]), model, frame)
    model, frame = staircase(["7", "a", "2.5"])
    assert_scores_alike(in_python(model, [{"x": cell} for cell in (7.0, "a", 2.5)]), model, frame)


def test_onnx_takes_pythons_missing_values_for_text_unless_they_are_levels():
    model, frame = staircase(["a", "b", None])
    spelt = pl.DataFrame({"x": [None, "", str(math.nan), str(pd.NA)]})
    assert_scores_alike(in_onnx(model, spelt), model, frame[[2] * 4])
    model, frame = staircase(["None", "b", "nan", None])
    assert_scores_alike(in_onnx(model, frame.fill_null("")), model, frame)


def test_pmml_takes_no_value_and_nan_for_missing(pmml_engine):
    model, _ = staircase([1.0, 2.0, None])
    frame = pl.DataFrame({"x": [None, math.nan, 1.0]})
    assert_scores_alike(pmml_engine(model, frame), model, frame)


def test_jpmml_refuses_a_value_of_the_wrong_type(jpmml):
    """PyPMML cannot show the refusal: it makes such a value missing before it looks at the document."""
    with pytest.raises(Exception, match="cannot accept invalid value"):
        in_jpmml(jpmml, staircase([1.0, 2.0, None])[0], pl.DataFrame({"x": ["n/a"]}))


@pytest.mark.parametrize("values", [list(range(40)), [f"level {each}" for each in range(16)]], ids=["cuts", "levels"])
def test_pmml_is_no_deeper_for_more_lines(values):
    def depth(element):
        return 1 + max(map(depth, element), default=0)

    few, many = (staircase(own, max_rules=60)[0] for own in (values[:4], values))
    assert len(many.table()) > len(values)
    assert depth(ElementTree.fromstring(export_model(many, "pmml"))) == depth(
        ElementTree.fromstring(export_model(few, "pmml"))
    )


@dataclass(frozen=True)
class Pieces(Term):
    """Flat, then a clipped slope, then flat again."""

    coef: float = 1.5
    label = summary = None
    features, text = ("x",), "pieces of x"

    def formula(self, features):
        slope = Apply("clip", (Number("x") / 4.0, 0.6, 0.7))
        return Lookup(features["x"], (0.0, slope, slope, 1.0, 0.25))


def test_a_term_may_have_another_formula_in_each_interval(engine):
    steps = unwrap(staircase([1.0, 2.0, 3.0, 4.0])[0])
    model = RuleModel(replace(steps, terms=(*steps.terms, Pieces())))
    frame = pl.DataFrame({"x": np.arange(0, 5, 0.25)})
    assert_scores_alike(engine(model, frame), model, frame)


@pytest.mark.parametrize("name", ["a\r=1+1", "a\n=1+1", "a;=1+1", "a\t=1+1", '\r=1+1"', "=1+1"])
def test_a_name_stays_one_cell_of_text_in_csv(name):
    model = staircase([1, 2], name=name)[0]
    text = export_model(model, "csv")
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert [len(row) for row in rows] == [model.table().width + 1] * (model.table().height + 1)  # with offset
    assert rows[-1][0].removeprefix("'") == name
    assert not any(cell.lstrip().startswith("=") for row in rows for cell in row)
    assert not any(row[0].startswith("=") for row in csv.reader(io.StringIO(text, newline=""), delimiter=";"))


@pytest.mark.parametrize(
    ("to", "name"), [("csv", "t.xlsx"), ("csv", "T.XLSX"), ("sql", "t.py"), ("pmml", "model.json"), ("csv", "t.csv.gz")]
)
def test_a_suffix_of_another_format_is_refused(to, name, tmp_path):
    with pytest.raises(InputError, match=f"The format is {to}, but the file's name ends in"):
        export_model(samples.model("binary"), to, path=tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("to", "name"), [("csv", "t.CSV"), ("pmml", "t.xml"), ("sql", "t.txt"), ("sql", "card.v2")])
def test_a_suffix_that_fits_or_promises_nothing_is_taken(to, name, tmp_path):
    assert export_model(samples.model("binary"), to, path=tmp_path / name).encode() == (tmp_path / name).read_bytes()
