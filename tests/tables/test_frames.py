"""Every kind of frame gives the same model."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pyarrow.compute
import pytest
import samples
from numpy.testing import assert_array_equal

from icpath import ICPRuleClassifier, InputError
from icpath.tables.frames import as_column, as_table

X = samples.rows_for("").select(samples.FEATURES)
Y = samples.rows_for("")["status"]


def as_pandas(**types):
    return samples.to_pandas(X).astype(types)


FRAMES = {
    "pandas": as_pandas,
    "pandas object": lambda: as_pandas(job=object, age=object, owner=object, income=object),
    "pandas string": lambda: as_pandas(job="string"),
    "pandas category": lambda: as_pandas(job="category", branch="category"),
    "pandas nullable": lambda: as_pandas(age="Int16", income="Float64", owner="boolean"),
    "pandas arrow": lambda: samples.to_pandas(X, use_pyarrow_extension_array=True),
    "polars categorical": lambda: X.cast({"job": pl.Categorical, "opened": pl.Datetime, "age": pl.UInt8}),
    "arrow": lambda: pyarrow.table(samples.to_pandas(X, use_pyarrow_extension_array=True)),
    "mapping": lambda: {column.name: column if column.name == "grade" else column.to_list() for column in X},
}


@pytest.mark.parametrize("kind", FRAMES)
def test_the_same_model_and_scores(kind):
    expected, frame = samples.model("binary"), FRAMES[kind]()
    model = (
        ICPRuleClassifier(**samples.OPTIONS, pos_label="bad", directions=samples.SHAPES, max_rules=14)
        .fit(frame, Y)
        .model_
    )
    assert model.rules == expected.rules
    assert_array_equal(expected.score(frame), expected.score(X))


def test_an_ordered_category_keeps_its_order():
    rng = np.random.default_rng(0)
    size = pd.Categorical.from_codes(rng.integers(0, 3, 900), ["small", "medium", "large"], ordered=True)
    y = rng.random(900) < np.array([0.1, 0.9, 0.5])[size.codes]
    lines = ICPRuleClassifier(directions="increasing").fit(pd.DataFrame({"size": size}), y).model_.table()["line"]
    assert lines.to_list() == ["intercept", "size in {small}", "size in {medium, large}", "size in {(other), missing}"]


def test_an_array_of_objects_may_mix_text_and_numbers():
    array = X.select("age", "job", "income").to_numpy()
    by_place, by_name = (
        ICPRuleClassifier().fit(each, Y).predict_proba(each) for each in (array, X.select("age", "job", "income"))
    )
    assert_array_equal(by_place, by_name)


def test_repeated_names_and_nested_columns_are_refused():
    with pytest.raises(InputError, match="more than one is called 'a'"):
        ICPRuleClassifier().fit(pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [0, 1])
    with pytest.raises(InputError, match="Column 'a' holds List"):
        ICPRuleClassifier().fit(pl.DataFrame({"a": [[1], [2]]}), [0, 1])


MOMENT = dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
SMALL_CODES = pl.Categorical(pl.Categories("small", physical=pl.UInt8))
ARROW = {
    "decimal256": (pyarrow.array([Decimal("1.1"), None], pyarrow.decimal256(50, 2)), 1.1),
    "run-end": (pyarrow.compute.run_end_encode(pyarrow.array(["x", None])), "x"),
    "bool8": (pyarrow.array([2, None], pyarrow.bool8()), True),
    "fixed zone": (pyarrow.array([MOMENT, None], pyarrow.timestamp("ms", "+05:30")), MOMENT.timestamp()),
    "dictionary": (pyarrow.array(["x", None]).dictionary_encode(), "x"),
}


def values_of(frame, name="a"):
    column = as_table(frame)[name].as_levels()
    return [None if code < 0 else column.levels[code] for code in column.codes]


@pytest.mark.parametrize("kind", ARROW)
def test_rarer_arrow_types_are_read(kind):
    array, value = ARROW[kind]
    assert values_of(pyarrow.table({"a": pyarrow.chunked_array([array, array])})) == [value, None] * 2
    assert values_of(pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(array)})) == [value, None]


def test_chunks_may_have_dictionaries_of_their_own():
    chunks = [pyarrow.array(words).dictionary_encode() for words in (["x", "y"], ["z", None, "x"])]
    assert values_of(pyarrow.table({"a": pyarrow.chunked_array(chunks)})) == ["x", "y", "z", None, "x"]


def test_a_categorical_with_small_codes_is_read():
    pl.Series(["unused"], dtype=SMALL_CODES)
    assert values_of(pl.DataFrame({"a": pl.Series(["y", None, "x", "y"], dtype=SMALL_CODES)})) == ["y", None, "x", "y"]


@pytest.mark.parametrize(
    "array",
    [
        pyarrow.array([(1, 2, 3)], pyarrow.month_day_nano_interval()),
        pyarrow.array([[1]], pyarrow.list_view(pyarrow.int8())),
        pyarrow.array([bytes(16)], pyarrow.uuid()),
    ],
)
def test_other_arrow_types_are_refused_by_name(array):
    with pytest.raises(InputError, match="Column 'a' holds"):
        values_of(pyarrow.table({"a": array}))


@pytest.mark.parametrize("name", ["^a$", "*", "^.*$"])
@pytest.mark.parametrize("column", ["job", "grade", "owner", "opened", "income"])
def test_a_name_is_never_a_pattern(column, name):
    assert values_of(pl.DataFrame({name: X[column]}), name) == values_of(X, column)


@pytest.mark.parametrize("values", [["a", "b", None, np.nan], [1.5, 2, None], [True, False, None], ["a", 1, 1.0]])
def test_a_long_column_of_shared_objects_reads_as_its_values_do(values):
    objects = np.array(values, dtype=object)[np.random.default_rng(0).integers(len(values), size=9000)]
    objects[8000] = "A".lower() if "a" in values else None  # equal to others, but another object
    long, plain = as_column("x", pd.Series(objects, dtype=object)), as_column("x", objects.tolist())
    assert type(long) is type(plain)
    by_row = ([(*each.levels, None)[code] for code in each.codes] for each in (long.as_levels(), plain.as_levels()))
    assert next(by_row) == next(by_row)
