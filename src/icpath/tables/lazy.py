"""Tables that are not in memory: polars LazyFrames, Dask collections, and files read in batches."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.errors import InputError, import_extra
from icpath.tables.frames import as_table, is_from, positional_names

BATCH_CELLS = 2**23
_SOUND_PROCESSES = {os.getpid()}  # those in which polars is known to run


@dataclass(frozen=True)
class Batches:
    """A table that `source` gives afresh on each call: as frames, or as functions for workers to call."""

    columns: Sequence[str]
    source: Callable[[], Iterable[Any]]
    on_workers: bool = False


def batch_rows(columns: int) -> int:
    return min(2**20, max(1000, BATCH_CELLS // max(1, columns)))


def frames_of(lazy: Any) -> Any:
    """A LazyFrame's rows in batches."""
    check_not_forked()
    return lazy.collect_batches(chunk_size=batch_rows(len(lazy.collect_schema())))


def check_not_forked() -> None:
    """A process forked after polars has started its threads would wait on them for ever. Only a trial shows that."""
    if os.getpid() not in _SOUND_PROCESSES:
        import polars as pl

        trial = threading.Thread(target=pl.read_csv, args=[b"a\n1"], daemon=True)
        trial.start()
        trial.join(timeout=5)
        if trial.is_alive():
            raise InputError("polars cannot read in a forked process. Start it with multiprocessing's 'spawn' method.")
        _SOUND_PROCESSES.add(os.getpid())


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def is_lazy(data: Any) -> bool:
    return isinstance(data, Batches) or is_from(data, "polars", "LazyFrame") or is_dask(data)


def lazy_columns(data: Any) -> tuple[Sequence[str], bool]:
    """The columns' names, and whether they are the user's own."""
    if isinstance(data, Batches):
        return data.columns, True
    if not is_dask(data):
        return data.collect_schema().names(), True
    if data.ndim != 2:
        raise InputError(f"X must be a table or a 2D array, but it has {data.ndim} dimensions.")
    if not hasattr(data, "columns"):
        return positional_names(data.shape[1]), False
    table = as_table(data._meta)
    return table.names, table.named


def first_rows(data: Any, most: int) -> Any:
    """In memory, and from the first part alone, so there may be fewer than `most`."""
    if isinstance(data, Batches):
        first = next(iter(data.source()), None)
        if first is None:
            raise InputError("X has no rows.")
        if not data.on_workers:
            return first[:most]
        return import_extra("dask", "dask").delayed(first, pure=False)()[:most].compute()
    if not is_dask(data):
        check_not_forked()
        return data.head(most).collect()
    if hasattr(data, "columns"):
        return data.partitions[0].map_partitions(lambda frame: frame.head(most), meta=data._meta).compute()
    return data.blocks[0].compute()[:most]


def map_rows(data: Any, function: Callable[[Any], Array], name: str, classes: Sequence[object]) -> Any:
    """Apply a function of rows lazily. The result is called `name`, or ``name_class`` if it has columns."""
    if not is_dask(data):
        import polars as pl

        to_frame = partial(_as_frame, pl.DataFrame, function, name, classes)
        schema = to_frame(pl.DataFrame(schema=data.collect_schema())).schema
        return data.map_batches(
            to_frame, schema=schema, streamable=True, predicate_pushdown=False, projection_pushdown=False
        )
    if hasattr(data, "columns"):
        to_pandas = partial(_as_pandas, function, name, classes)
        return data.map_partitions(to_pandas, meta=to_pandas(data._meta))
    empty, whole_rows = function(np.empty((0, data.shape[1]), dtype=data.dtype)), data.rechunk({1: -1})
    if empty.ndim == 1:
        return whole_rows.map_blocks(function, drop_axis=1, meta=empty)
    return whole_rows.map_blocks(function, chunks=(whole_rows.chunks[0], empty.shape[1:]), meta=empty)


def _as_frame(kind: Any, function: Callable[[Any], Array], name: str, classes: Sequence[object], rows: Any) -> Any:
    values = function(rows)
    if values.dtype == object:
        values = values.astype(str)
    if values.ndim == 1:
        return kind({name: values})
    return kind({f"{name}_{label}": column for label, column in zip(classes, values.T, strict=True)})


def _as_pandas(function: Callable[[Any], Array], name: str, classes: Sequence[object], rows: Any) -> Any:
    frame = _as_frame(type(rows), function, name, classes, rows).set_axis(rows.index)
    return frame.get(name, frame)
