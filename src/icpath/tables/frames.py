"""Frames and arrays as tables of typed columns. No frame library is imported unless one arrives."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.errors import InputError, listed, unknown
from icpath.tables.columns import Column, Levels, Numbers, from_array, from_codes, from_objects

_SAMPLED_ROWS = 4096


class Table:
    """Named columns, each converted when it is first asked for."""

    def __init__(
        self, names: Sequence[str], rows: int, convert: Callable[[int, str], Column], *, named: bool = True
    ) -> None:
        self.names, self.rows, self.named = tuple(names), rows, named
        self._convert, self._places = convert, {name: place for place, name in enumerate(names)}
        self._converted: dict[str, Column] = {}
        if len(self._places) < len(names):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise InputError(f"Columns are matched by name, but more than one is called {listed(repeated)}.")

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def place(self, name: str) -> int:
        return self._places.get(name, -1)

    def __getitem__(self, name: str) -> Column:
        if name not in self._converted:
            if name not in self._places:
                raise unknown("The column", name, self.names)
            self._converted[name] = self._convert(self._places[name], name)
        return self._converted[name]

    def take(self, rows: Any) -> "Table":
        count = len(np.empty(self.rows, dtype=bool)[rows])
        return Table(self.names, count, lambda _, name: self[name].take(rows), named=self.named)

    def renamed(self, names: Sequence[str]) -> "Table":
        """The same columns, by position, under other names."""
        return Table(names, self.rows, self._convert)


def is_from(value: object, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name, ()) for name in classes))


def positional_names(count: int) -> list[str]:
    return [f"x{place}" for place in range(count)]


def as_table(data: Any) -> Table:
    """Take a pandas, polars or Arrow table, an array, a mapping of columns, or one row as a mapping."""
    if isinstance(data, Table):
        return data
    if is_from(data, "pandas", "DataFrame"):
        labels = data.columns.tolist()
        named = labels != list(range(len(labels)))
        names = list(map(str, labels)) if named else positional_names(len(labels))
        return Table(names, len(data), lambda place, name: _from_pandas(name, data[labels[place]].array), named=named)
    if is_from(data, "polars", "DataFrame"):
        return Table(data.columns, data.height, lambda place, name: _from_polars(name, data.to_series(place)))
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return Table(data.schema.names, data.num_rows, lambda place, name: _from_arrow(name, data.column(place)))
    if is_from(data, "scipy.sparse", "spmatrix", "sparray"):
        raise TypeError(
            "A rule model takes a frame or a dense array, not sparse input. Use toarray(), or a linear model."
        )
    if is_from(data, "polars", "LazyFrame") or hasattr(data, "__dask_graph__"):
        raise InputError("This needs the rows in memory: collect or compute the lazy frame first.")
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _from_mapping({name: [row.get(name) for row in data] for name in keys})
    return _from_matrix(data)


def _from_mapping(data: Mapping[Any, Any]) -> Table:
    columns = [[own] if isinstance(own, str | bytes) or not isinstance(own, Sized) else own for own in data.values()]
    lengths = set(map(len, columns))
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length: {listed(sorted(lengths))}.")
    return Table(list(map(str, data)), max(lengths, default=1), lambda place, name: as_column(name, columns[place]))


def _from_matrix(data: Any) -> Table:
    is_masked, is_list = isinstance(data, np.ma.MaskedArray), isinstance(data, list | tuple)
    matrix = data if is_masked else np.asarray(data, dtype=object if is_list else None)
    if matrix.ndim != 2:
        raise InputError(
            f"X must be a table or a 2D array, but its shape is {matrix.shape}. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported: X holds complex numbers.")
    names = positional_names(matrix.shape[1])
    return Table(names, len(matrix), lambda place, name: from_array(name, matrix[:, place]), named=False)


def as_column(name: str, values: Any) -> Column:
    """Take a series of any frame library, an array or a list."""
    if isinstance(values, Numbers | Levels):
        return values
    if is_from(values, "pandas", "Series", "Categorical"):
        return _from_pandas(name, getattr(values, "array", values))
    if is_from(values, "polars", "Series"):
        return _from_polars(name, values)
    if is_from(values, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(name, values)
    if isinstance(values, list | tuple) and not (values and isinstance(values[0], list | tuple | np.ndarray)):
        return from_objects(name, values)
    array = np.asanyarray(values if hasattr(values, "__array__") else list(values))
    if array.ndim != 1:
        raise InputError(f"{name} must be one column, but its shape is {array.shape}.")
    return from_array(name, array)


def _from_pandas(name: str, array: Any) -> Column:
    pandas, dtype = sys.modules["pandas"], array.dtype
    dtype = dtype.numpy_dtype if type(array) is pandas.arrays.NumpyExtensionArray else dtype
    if isinstance(dtype, pandas.SparseDtype) or (isinstance(dtype, np.dtype) and dtype.kind != "O"):
        return from_array(name, np.asarray(array))
    if dtype.name == "category":
        return from_codes(name, array.codes, dtype.categories.tolist(), categorical=True, ordered=bool(dtype.ordered))
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(name, sys.modules["pyarrow"].array(array))
    if dtype.kind in "iuf":
        precision = np.float32 if dtype.name == "Float32" else np.float64
        return Numbers(name, array.to_numpy(dtype=precision, na_value=np.nan))
    if getattr(dtype, "tz", None) is not None:
        return from_array(name, np.asarray(array.tz_convert(None)))
    if dtype == np.dtype(object) and len(array) > _SAMPLED_ROWS:
        # Equal texts are as a rule one object, as read_csv leaves them, and addresses are quicker to tell apart.
        addresses = np.frombuffer(np.asarray(array).tobytes(), np.intp)
        if 2 * len(np.unique(addresses[:_SAMPLED_ROWS])) < _SAMPLED_ROWS:
            objects, distinct = pandas.factorize(addresses, size_hint=_SAMPLED_ROWS)
            row_of = np.empty(len(distinct), dtype=np.intp)
            row_of[objects] = np.arange(len(objects))
            return _factorized(name, array[row_of]).take(objects)
    return _factorized(name, array)


def _factorized(name: str, array: Any) -> Column:
    pandas = sys.modules["pandas"]
    try:
        codes, distinct = pandas.factorize(pandas.Series(array, copy=False))
    except TypeError:
        return from_objects(name, list(array))
    return from_codes(name, codes, np.asarray(distinct, dtype=object).tolist())


def _from_arrow(name: str, array: Any) -> Column:
    import polars as pl
    import pyarrow as pa
    import pyarrow.compute

    kind, array = array.type, array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if isinstance(kind, pa.BaseExtensionType):
        return _from_arrow(name, array.storage.cast("bool") if kind.extension_name == "arrow.bool8" else array.storage)
    if pa.types.is_run_end_encoded(kind):
        return _from_arrow(name, pa.compute.run_end_decode(array))
    if pa.types.is_dictionary(kind):
        codes = array.indices.cast("int64").fill_null(-1).to_numpy()
        return from_codes(name, codes, array.dictionary.to_pylist(), categorical=True, ordered=kind.ordered)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise _unusable(name, kind)
    if pa.types.is_decimal(kind):  # polars has none of 256 bits
        array = array.cast("string").cast("float64")
    elif pa.types.is_timestamp(kind):  # nor zones such as +05:30, and the values are in UTC already
        array = array.cast(pa.timestamp(kind.unit))
    return _from_polars(name, pl.Series(array))


def _from_polars(name: str, series: Any) -> Column:
    """By steps that run on this thread, because polars' own threads do not survive a fork."""
    import polars as pl

    dtype, series = series.dtype, series.alias("")  # polars takes a name such as ^a$ for a pattern
    if dtype.is_decimal():
        return Numbers(name, series.cast(pl.String).cast(pl.Float64).to_numpy())
    if dtype.is_numeric() or dtype == pl.Null:
        return Numbers(name, (series.cast(pl.Float64) if str(dtype).endswith(("128", "Null")) else series).to_numpy())
    if dtype.is_temporal():
        return from_array(name, (series.cast(pl.Duration) if dtype == pl.Time else series).to_numpy())
    if dtype == pl.Boolean:
        return Levels(name, _codes(series.cast(pl.Int8)), (False, True), ordered=True)
    if not isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        raise _unusable(name, dtype)
    if isinstance(dtype, pl.Enum):
        return Levels(name, _codes(series), tuple(dtype.categories.to_list()), ordered=True)
    if dtype == pl.String:
        present = [level for level in series.unique().to_list() if level is not None]
        return Levels(name, _codes(series.cast(pl.Enum(present))), tuple(present))
    codes = _codes(series)  # these count among the categories of every column, so most may not occur
    row_of = np.full(codes.max(initial=0) + 2, -1)
    row_of[codes] = np.arange(len(codes))
    occurs = row_of[:-1] >= 0
    places = np.append(occurs.cumsum() - 1, -1).astype(np.int32)
    return Levels(name, places.take(codes), tuple(series[row] for row in row_of[:-1][occurs].tolist()))


def _codes(series: Any) -> Array:
    return np.asarray(np.fmax(series.to_physical().to_numpy(), np.int8(-1)), dtype=np.int32)  # null comes as NaN


def _unusable(name: str, kind: object) -> InputError:
    return InputError(f"Column {name!r} holds {kind}, but only numbers, text, booleans and dates can be used. Drop it.")
