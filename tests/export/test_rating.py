"""The rating table, loaded into real databases and joined to policies, gives the model's prices."""

import contextlib
import csv
import datetime as dt
import functools
import io
import sqlite3

import duckdb
import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose

import icpath
from icpath import ICPRuleRegressor, InputError, export_model

SIDE = "feature{0} TEXT, kind{0} TEXT, level{0} TEXT, lower{0} FLOAT8, upper{0} FLOAT8, closed{0} TEXT"
RATING = f"CREATE TABLE rating ({SIDE.format('')}, multiplier FLOAT8, {SIDE.format('_2')})"
POLICIES = {
    "id": "INTEGER",
    "age": "FLOAT8",
    "value": "FLOAT8",
    "bonus": "FLOAT8",
    "use": "TEXT",
    "area": "FLOAT8",
    "garage": "BOOLEAN",
    "start": "DATE",
    "years": "FLOAT8",
}


@functools.cache
def portfolio(rows=6000):
    rng = np.random.default_rng(0)
    age, value, day = rng.integers(18, 80, rows), rng.lognormal(2, 0.5, rows), rng.integers(0, 60, rows)
    bonus, area, garage = rng.integers(-1, 9, rows), rng.choice([3, 7, 10], rows), rng.random(rows) < 0.4
    use = rng.choice(["private", "taxi, o'neil", 'the "van"', "hearse", "?"], rows, p=[0.5, 0.2, 0.2, 0.001, 0.099])
    young, years = (50 - age).clip(0) / 32, rng.uniform(0.5, 1, rows).round(2)
    score = young + 0.5 * (value > 8) - 0.1 * bonus + (bonus == 4) + 0.4 * (area == 7) - 0.4 * garage + day / 60
    score += 0.5 * (use == "?") + (use == 'the "van"') * (0.3 + young) + 0.7 * garage * (value > 8)
    return pl.DataFrame(
        {
            "age": pl.Series(age).set(pl.Series(rng.random(rows) < 0.05), None),
            "value": value,
            "bonus": bonus,
            "use": pl.Series(use).replace("?", None),
            "area": area,
            "garage": garage,
            "start": [dt.date(2024, 1, 1) + dt.timedelta(int(each)) for each in day],
            "years": years,
            "claims": rng.poisson(years * np.exp(score)),
        }
    )


@functools.cache
def tariff(closed="right", slopes=("age", "start", "bonus"), max_conditions=2):
    options = {"special_values": {"bonus": [-1, 4]}, "categorical_features": ["area"], "max_conditions": max_conditions}
    estimator = ICPRuleRegressor(loss="poisson", exposure="years", slopes=list(slopes), closed=closed, **options)
    return estimator.fit(portfolio(), "claims").model_


def policies_for(model):
    """With every threshold, missing values, values beyond the training range, and levels that it never met."""
    plain = portfolio().drop("claims").head(300).cast(dict.fromkeys(["age", "bonus", "area"], pl.Float64))
    odd = {name: [None] for name in model.features}
    odd["value"] += [cut for term in model.terms for cut in term.cuts("value")]
    odd["age"] += [*range(15, 84)]
    odd["bonus"] += [-7, 30]
    odd["use"] += ["never met", "hearse"]
    odd["area"] += [99]
    odd["start"] += [dt.date(1960, 1, 1), dt.date(2030, 1, 1)]
    changed = (
        plain.head(4).with_columns(pl.lit(value, plain.schema[name]).alias(name))
        for name, values in odd.items()
        for value in values
    )
    return pl.concat([plain, *changed]).with_row_index("id")


def matching(name, alias, suffix, days):
    """The manual's join."""
    r, x = f"{alias}.{{}}{suffix}".format, days if name == "start" else f"p.{name}"
    if name == "use":
        named = f"{x} = {r('level')}"
        known = f"SELECT level{suffix} FROM rating WHERE feature{suffix} = 'use' AND kind{suffix} = 'level'"
    else:
        x = f"CAST({x} AS INTEGER)" if name == "garage" else x
        named = (
            f"({x} > {r('lower')} OR {x} = {r('lower')} AND {r('closed')} IN ('left', 'both')) AND "
            f"({x} < {r('upper')} OR {x} = {r('upper')} AND {r('closed')} IN ('right', 'both'))"
        )
        known = f"SELECT lower{suffix} FROM rating WHERE feature{suffix} = '{name}' AND kind{suffix} = 'level'"
    others = f"{r('kind')} = 'other' AND {x} NOT IN ({known}) OR {r('kind')} = 'missing' AND {x} IS NULL"
    return f"{r('feature')} = '{name}' AND ({named} OR {others})"


def pricing_query(text, days):
    """Written from the file alone."""
    rows = list(csv.DictReader(io.StringIO(text)))
    (exposure,) = (row["feature"] for row in rows if row["kind"] == "exposure")
    tables = dict.fromkeys(
        (row["feature"], row["feature_2"]) for row in rows if row["kind"] not in ("base", "exposure")
    )
    factors, joins = [f"p.{exposure}", "b.multiplier"], ["JOIN rating b ON b.kind = 'base'"]
    for place, (first, second) in enumerate(tables):
        alias = f"r{place}"
        other = matching(second, alias, "_2", days) if second else f"{alias}.feature_2 IS NULL"
        joins.append(f"LEFT JOIN rating {alias} ON {matching(first, alias, '', days)} AND {other}")
        factors.append(f"{alias}.multiplier")
    return f"SELECT p.id, {' * '.join(factors)} FROM policies p {' '.join(joins)} ORDER BY p.id"


CREATE_POLICIES = f"CREATE TABLE policies ({', '.join(map(' '.join, POLICIES.items()))})"


def in_sqlite(path, policies):
    text = path.read_text(encoding="utf-8")
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(f"{RATING}; {CREATE_POLICIES}")
        _, *rows = ([cell or None for cell in row] for row in csv.reader(io.StringIO(text)))
        connection.executemany(f"INSERT INTO rating VALUES (?{', ?' * 12})", rows)
        connection.executemany(f"INSERT INTO policies VALUES (?{', ?' * 8})", policies.cast({"start": str}).rows())
        return connection.execute(pricing_query(text, "(julianday(p.start) - julianday('1970-01-01'))")).fetchall()


def in_duckdb(path, policies):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"{RATING}; COPY rating FROM '{path}' (HEADER)")
        connection.register("given", policies.to_arrow())
        connection.execute(f"{CREATE_POLICIES}; INSERT INTO policies SELECT * FROM given")
        query = pricing_query(path.read_text(encoding="utf-8"), "(p.start - DATE '1970-01-01')")
        return connection.execute(query).fetchall()


def in_postgres(connection, path, policies):
    text = path.read_text(encoding="utf-8")
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"{RATING}; {CREATE_POLICIES}; SET LOCAL jit = off")
        with cursor.copy("COPY rating FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text)
        with cursor.copy("COPY policies FROM STDIN") as copy:
            for row in policies.rows():
                copy.write_row(row)
        return cursor.execute(pricing_query(text, "(p.start - DATE '1970-01-01')")).fetchall()


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    if request.param == "postgres":
        return functools.partial(in_postgres, request.getfixturevalue("postgres"))
    return in_sqlite if request.param == "sqlite" else in_duckdb


@pytest.mark.parametrize("closed", ["right", "left"])
def test_joined_to_policies_it_gives_each_one_price_which_is_the_models(database, closed, tmp_path):
    model = tariff(closed)
    assert any(len(term.features) == 2 and isinstance(term, icpath.Ramp) for term in model.terms)
    assert any(len(term.features) == 2 and isinstance(term, icpath.Rule) for term in model.terms)
    export_model(model, "rating", path=tmp_path / "rating.csv")
    policies = policies_for(model)
    ids, prices = zip(*database(tmp_path / "rating.csv", policies), strict=True)
    assert list(ids) == policies["id"].to_list()
    assert_allclose(prices, model.predict(policies, on_unseen="ignore"), rtol=1e-12)


def test_a_fraction_on_a_slope_finds_no_price_and_not_a_near_one(tmp_path):
    export_model(tariff(), "rating", path=tmp_path / "rating.csv")
    policies = policies_for(tariff()).head(2).with_columns(age=pl.Series([30.5, 30.0]))
    assert [price is None for _, price in in_sqlite(tmp_path / "rating.csv", policies)] == [True, False]


def test_a_slope_on_tenths_is_listed_so_that_between_finds_each_policy_once():
    rows = portfolio().select(pl.col("age").fill_null(40) / 10, "years", "claims").with_columns(pl.col("age").round(1))
    model = ICPRuleRegressor(loss="poisson", exposure="years", slopes=True).fit(rows, "claims").model_
    rating = pl.read_csv(io.StringIO(export_model(model, "rating")), infer_schema_length=None)
    joined = duckdb.sql("SELECT p.*, multiplier FROM rows p JOIN rating ON p.age BETWEEN lower AND upper").pl()
    assert model.terms != model.rules and joined.height == rows.height
    assert_allclose(rating["multiplier"][0] * joined["years"] * joined["multiplier"], model.predict(joined), rtol=1e-12)


def test_it_has_the_printed_base_and_multipliers_and_the_workbook_has_it_too(command):
    model = tariff(max_conditions=1).presented(base={"age": 30})
    model.save("tariff.json")
    table = pl.read_csv(io.StringIO(command("export", "tariff.json", "--to", "rating").out), infer_schema_length=None)
    assert table["multiplier"][0] == model.table()["multiplier"][0]
    assert table.filter(feature="age", lower=30, upper=30)["multiplier"].item() == 1
    export_model(model, "xlsx", path="tariff.xlsx")
    sheet = icpath.read_table("tariff.xlsx", sheet="Rating")
    assert sheet.columns == table.columns
    assert_allclose(sheet["multiplier"], table["multiplier"], rtol=1e-14)


def test_what_no_table_can_hold_is_refused():
    rows = portfolio().select(pl.col("age").alias("value") + pl.col("value") / 100, "claims")
    continuous = ICPRuleRegressor(loss="poisson", slopes=True).fit(rows, "claims").model_
    with pytest.raises(InputError, match="'value' has a slope, and is not known to have few decimals"):
        export_model(continuous, "rating")
    export_model(icpath.refit(continuous, rows.with_columns(pl.col("value").round())), "rating")

    in_cents = portfolio().select((pl.col("age") * 100_000).alias("cents"), "claims")
    with pytest.raises(InputError, match="over 200,000 rows"):
        export_model(ICPRuleRegressor(loss="poisson", slopes=True).fit(in_cents, "claims").model_, "rating")
    with pytest.raises(InputError, match="per unit"):
        export_model(samples.model("linear_tariff"), "rating")
    with pytest.raises(InputError, match="is for a tariff"):
        export_model(samples.model("empty"), "rating")
    renamed = portfolio().select(pl.col("use").replace("private", "=1+1"), "claims")
    with pytest.raises(InputError, match="run as a formula"):
        export_model(ICPRuleRegressor(loss="poisson").fit(renamed, "claims").model_, "rating")
