"""Run an export in the real thing. Each engine takes a model and a polars frame, and gives the outputs by name."""

import contextlib
import datetime as dt
import functools
import sqlite3

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl
from numpy.testing import assert_allclose, assert_array_equal

from icpath import export_model

SESSION_ZONE = "America/St_Johns"  # far from UTC, by no whole hour, and with summer time
PLACE = "row number"


def columns_of(model):
    """Those that an export reads."""
    return (*model.columns, *filter(None, [model.settings.get("strata")]))


def expected(model, frame):
    scores = model.score(frame, on_unseen="ignore")
    has_chances = model.classes and model.settings["loss"] == "log_loss"
    chances = model.predict_proba(frame, on_unseen="ignore") if has_chances else None
    if scores.ndim == 2:
        return {
            f"{name}_{label}": values[:, place]
            for name, values in (("score", scores), ("probability", chances))
            for place, label in enumerate(model.classes)
        }
    outputs = {"score": scores}
    if has_chances:
        outputs["probability"] = chances[:, model.classes.index(model.pos_label)]
    if not model.classes:
        outputs["prediction"] = model.predict(frame, on_unseen="ignore")
    if "points" in model.table().columns:
        outputs["points"] = model.points(frame, on_unseen="ignore")
    return outputs


def assert_scores_alike(found, model, frame):
    rounding = 0 if len(model.terms) == len(model.rules) and model.columns == model.features else 1e-12
    for name, values in expected(model, frame).items():
        # Only rules add up exactly in any order.
        assert_allclose(np.array(found[name], dtype=float), values, rtol=rounding, atol=1e-9, err_msg=name)


def assert_reasons_alike(found, model, frame, reasons, **options):
    wanted = model.reasons(frame, reasons, on_unseen="ignore", **options)
    for column in wanted:
        if column.name.endswith("_cost"):
            # To the last bit, since that decides a tie, and whether a cost is positive.
            assert_array_equal(np.array(found[column.name], dtype=float), column.to_numpy())
        elif not column.name.endswith(("_line", "_value", "_level")):
            assert [each if isinstance(each, str) else None for each in found[column.name]] == column.to_list()


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _by_name(names, rows):
    """In the frame's order, if the query kept its numbers. Of two columns with one name, the last counts."""
    rows = sorted(rows, key=lambda row: row[0]) if names[0] == PLACE else rows
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def _fetched(cursor):
    return _by_name([each[0] for each in cursor.description], cursor.fetchall())


def _query(model, dialect, **options):
    return export_model(model, "sql", dialect=dialect, table="my rows", **options)


def in_seconds(frame):
    return frame.with_columns(
        pl.Series(each.name, _microseconds(each).to_numpy() / 1e6, nan_to_null=True)
        for each in frame
        if each.dtype.is_temporal()
    )


def _microseconds(column):
    if column.dtype == pl.Time:
        return column.to_physical() // 1000
    return column.dt.total_microseconds() if column.dtype == pl.Duration else column.dt.epoch("us")


def in_sqlite(model, frame, *, as_text=False, **options):
    """Dates are ISO text, and durations seconds. With `as_text`, every column has the type TEXT."""

    def cell(value):
        if isinstance(value, dt.time):
            value = dt.datetime.combine(dt.date.min, value) - dt.datetime.min
        if isinstance(value, dt.timedelta):
            value = value.total_seconds()
        if value is None or value != value:
            return None
        if isinstance(value, dt.date):
            return value.isoformat()
        value = value if isinstance(value, str | int) else float(value)
        return repr(value) if as_text and isinstance(value, float) else value

    columns = ", ".join(quoted(name) + " TEXT" * as_text for name in frame.columns)
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f'CREATE TABLE "my rows" ({quoted(PLACE)}, {columns})')
        connection.executemany(
            f'INSERT INTO "my rows" VALUES (?{", ?" * frame.width})',
            [(place, *map(cell, row)) for place, row in enumerate(frame.rows())],
        )
        return _fetched(connection.execute(_query(model, "sqlite", **options)))


def in_duckdb(model, frame, *, query=None, **options):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"SET TimeZone = '{SESSION_ZONE}'")
        connection.register("my rows", frame.with_row_index(PLACE).to_arrow())
        found = connection.execute(query or _query(model, "duckdb", **options)).df()
    return dict((found.sort_values(PLACE, ignore_index=True) if PLACE in found else found).items())


_POSTGRES_TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.Decimal: "NUMERIC",
    pl.String: "TEXT",
    pl.Enum: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.Duration: "INTERVAL",
    pl.Time: "TIME",
}


def in_postgres(connection, model, frame, *, query=None, **options):
    columns = ", ".join(
        f"{quoted(name)} {'TIMESTAMPTZ' if getattr(dtype, 'time_zone', None) else _POSTGRES_TYPES[type(dtype)]}"
        for name, dtype in frame.schema.items()
    )
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"SET LOCAL TIME ZONE '{SESSION_ZONE}'")
        cursor.execute(f'CREATE TABLE "my rows" ({quoted(PLACE)} INTEGER, {columns})')
        with cursor.copy('COPY "my rows" FROM STDIN') as copy:
            for row in frame.with_row_index(PLACE).rows():
                copy.write_row(row)
        return _fetched(cursor.execute(query or _query(model, "postgres", **options)))


def in_spark(session, model, frame, **options):
    from pyspark.sql.pandas.types import from_arrow_schema

    def plain(column):
        return column.cast(
            pl.String if column.dtype == pl.Enum else pl.Duration("us") if column.dtype == pl.Time else column.dtype
        )

    frame = pl.DataFrame([pl.Series(PLACE, range(frame.height)), *map(plain, frame)])
    schema = from_arrow_schema(frame.to_arrow(compat_level=pl.CompatLevel.oldest()).schema, prefer_timestamp_ntz=True)
    session.createDataFrame(frame.rows(), schema).createOrReplaceTempView("`my rows`")
    found = session.sql(_query(model, "spark", **options))
    return _by_name(found.columns, found.collect())


def in_python(model, rows, **options):
    """`rows` is a frame, or a list of mappings."""
    module = {}
    exec(export_model(model, "python", **options), module)
    found = list(map(module["outputs"], rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows))
    return {name: [row[name] for row in found] for name in found[0]}


def _unsuffixed(found):
    """An output that is named like an input has underscores added."""
    return {name.rstrip("_"): values for name, values in found.items()}


def in_onnx(model, frame, **options):
    graph, settings = export_model(model, "onnx", **options), onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    onnx.checker.check_model(onnx.load_from_string(graph), full_check=True)
    session = onnxruntime.InferenceSession(graph, settings)
    feeds = {
        each.name: np.array(each.to_list(), dtype=object if each.dtype in (pl.String, pl.Enum) else float)
        for each in in_seconds(frame)
        if each.name in columns_of(model)
    }
    return _unsuffixed(dict(zip((each.name for each in session.get_outputs()), session.run(None, feeds), strict=True)))


def _pmml_outputs(evaluate, model, frame):
    """PMML takes every number as a double, and has no entry for a missing value."""
    found = []
    for row in in_seconds(frame).to_dicts():
        given = {name: row[name] for name in columns_of(model) if row.get(name) is not None}
        cells = {name: each if isinstance(each, str | bool) else float(each) for name, each in given.items()}
        found.append(dict(evaluate(cells)))
    return _unsuffixed({name: [row[name] for row in found] for name in found[0]})


def in_pypmml(read, model, frame, **options):
    return _pmml_outputs(read(export_model(model, "pmml", **options)).predict, model, frame)


def in_jpmml(read, model, frame, **options):
    evaluator = read(export_model(model, "pmml", **options).encode())
    return _pmml_outputs(functools.partial(evaluator.evaluate, nan_as_missing=False), model, frame)
