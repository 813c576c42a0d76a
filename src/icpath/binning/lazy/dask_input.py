"""Dask frames and arrays as parts for the search, with each row beside its own target and weight."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.core
import distributed
import numpy as np

from icpath.binning.lazy.cluster import on_cluster
from icpath.binning.rows.events import named_columns
from icpath.binning.rows.partitions import Batch, Partitions, Streamed
from icpath.errors import InputError
from icpath.tables.frames import is_from
from icpath.tables.lazy import Batches, is_dask

_ToBatch = Callable[[Any, Any, Any], Batch]
_CURE = "Keep it in the same Dask frame as the features, and pass its name."


@contextmanager
def dask_batches(X: Any, y: Any, weight: Any, to_batch: _ToBatch) -> Iterator[Partitions]:
    """On the current client's cluster or, if there is none, one part at a time in this process."""
    given = {"y": y, "sample_weight": weight}
    apart = {name: _beside(name, each, X) for name, each in given.items() if not _is_named(each)}
    make_batch = dask.delayed(partial(_batch, to_batch, given | dict.fromkeys(apart), tuple(apart)), pure=False)
    tasks = [make_batch(part) for part in _parts(X, apart)]
    try:
        client = distributed.default_client()
    except ValueError:
        client = None
    if client is None:
        yield Streamed(lambda: (task.compute() for task in tasks))
    else:
        with on_cluster(client, tasks) as batches:
            yield batches


def _is_named(given: Any) -> bool:
    return isinstance(given, str | None) or bool(named_columns(given))


def _beside(name: str, values: Any, X: Any) -> Any:
    """A column with as many partitions as X."""
    if hasattr(X, "chunks") and not np.isnan(X.shape[0]) and not hasattr(values, "divisions"):
        from dask import array

        if np.shape(values) != X.shape[:1]:
            raise InputError(f"{name} must hold one value for each of the {X.shape[0]} rows of X.")
        values = array.asarray(values if is_dask(values) else np.asarray(values)).rechunk((X.chunks[0],))
    if not (is_dask(X) and is_dask(values)) or values.npartitions != getattr(X, "numblocks", [X.npartitions])[0]:
        raise InputError(f"{name} must be the name of a column of X, or a Dask series with the same partitions.")
    return values


def _parts(X: Any, apart: Mapping[str, Any]) -> list[Any]:
    """For each partition, X's and then those of the columns that were given apart."""
    if isinstance(X, Batches):
        return [(dask.delayed(piece, pure=False)(),) for piece in X.source()]
    collections = [X if hasattr(X, "columns") else X.rechunk({1: -1}), *apart.values()]
    if not apart:
        return list(zip(_delayed(collections[0], optimize=True)))
    # Optimized, X and y would each get a read and a shuffle of their own, and two shuffles order rows differently.
    columns = [_delayed(each, optimize=False) for each in collections]
    own = list(map(_shuffles, columns))
    if arrays := {place: each for place, each in enumerate(collections) if hasattr(each, "chunks")}:
        # These are optimized together. Left as it is, a rechunk between workers gives one block in place of another.
        for place, each in zip(arrays, dask.optimize(*arrays.values()), strict=True):
            columns[place] = _delayed(each, optimize=False)
        parts, shuffles = list(zip(*columns, strict=True)), set().union(*own)
    else:
        options = {"meta": (None, object), "align_dataframes": False, "enforce_metadata": False}
        parts = _delayed(X.map_partitions(_together, *apart.values(), **options), optimize=False)
        shuffles = _shuffles(parts)
    if any(len(each) != len(shuffles) for each in own):
        raise InputError(
            f"X and {' and '.join(apart)} do not come out of the same Dask shuffle, merge or sort, "
            f"so their rows may be in different orders. {_CURE}"
        )
    return parts


def _delayed(collection: Any, *, optimize: bool) -> list[Any]:
    parts = collection.to_delayed(optimize_graph=optimize)
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _shuffles(parts: list[Any]) -> set[Any]:
    """One key for each step that leaves rows in no fixed order.

    Dask shuffles between workers or through the disk behind a barrier task. A rechunk has one too, but keeps the order.
    """
    graph = dict(parts[0].__dask_graph__())
    return {
        key for key in graph if "barrier-" in str(key) and "rechunk" not in str(dask.core.get_dependencies(graph, key))
    }


def _together(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _batch(to_batch: _ToBatch, named: Mapping[str, Any], apart: tuple[str, ...], part: tuple[Any, ...]) -> Batch:
    frame, columns = part[0], dict(zip(apart, part[1:], strict=True))
    for name, column in columns.items():
        if len(column) != len(frame) or _holds_other_rows(frame, column):
            raise InputError(f"A partition of {name} does not hold the rows of X's, in the same order. {_CURE}")
    return to_batch(frame, *{**named, **columns}.values())


def _holds_other_rows(frame: Any, column: Any) -> bool:
    """Whether their indexes say so. One that was reset says nothing."""
    if not (is_from(frame, "pandas", "DataFrame") and hasattr(column, "index")) or frame.index.equals(column.index):
        return False
    was_reset = any(np.array_equal(each.index, np.arange(len(frame))) for each in (frame, column))
    return not was_reset or set(frame.index) == set(column.index)
