"""The rows of ``icpath fit``: in memory, streamed, or on a cluster."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from icpath.cli.inputs import TargetNames, has_target, is_streamed
from icpath.editing.held_out import Draw
from icpath.errors import InputError, import_extra, listed
from icpath.solver.progress import with_progress
from icpath.tables.files.reader import TableFile
from icpath.tables.lazy import Batches

# A function for each part of the rows, in turn. `each` gives their results, and `selected` the table that they make.
Steps = Iterable[Callable[[pl.DataFrame], Any]]


class LoadedFile:
    def __init__(self, file: TableFile) -> None:
        self._frame = file.read()
        self.schema = self._frame.schema

    def each(self, steps: Steps) -> list[Any]:
        return [next(iter(steps))(self._frame)]

    def selected(self, steps: Steps, columns: Sequence[str]) -> Any:
        return self.each(steps)[0]


class StreamedFile:
    def __init__(self, file: TableFile) -> None:
        self._batches = file.batches
        self.schema = next(file.batches()).schema

    def each(self, steps: Steps) -> list[Any]:
        frames = with_progress(self._batches()) if sys.stderr.isatty() else self._batches()
        return [step(frame) for frame, step in zip(frames, steps, strict=False)]

    def selected(self, steps: Steps, columns: Sequence[str]) -> Any:
        return Batches(columns, lambda: map(operator.call, steps, self._batches()))


class OnCluster:
    """Workers read the files themselves, so they must see them under the same paths."""

    def __init__(self, file: TableFile, client: Any) -> None:
        self._pieces, self._client = file.pieces(), client
        (self.schema,) = self.each([operator.attrgetter("schema")])

    def _tasks(self, steps: Steps) -> list[Callable[[], Any]]:
        return [partial(_on_piece, step, piece) for step, piece in zip(steps, self._pieces, strict=False)]

    def each(self, steps: Steps) -> list[Any]:
        from icpath.binning.lazy.cluster import results

        return results(self._client, self._tasks(steps))

    def selected(self, steps: Steps, columns: Sequence[str]) -> Any:
        return Batches(columns, partial(self._tasks, steps), on_workers=True)


def _on_piece(step: Callable[[pl.DataFrame], Any], piece: Callable[[], pl.DataFrame]) -> Any:
    return step(piece())


Rows = LoadedFile | StreamedFile | OnCluster


@contextmanager
def open_rows(file: TableFile, stream: bool | None, scheduler: str | None) -> Iterator[Rows]:
    if scheduler is None:
        yield StreamedFile(file) if is_streamed(file, stream) else LoadedFile(file)
        return
    if stream is not None:
        raise InputError("With --scheduler the workers read the data, so --stream and --no-stream do not apply.")
    try:
        client = import_extra("distributed", "dask").Client(scheduler, timeout=15)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {scheduler} ({error}).") from None
    with client:
        if not client.nthreads():
            raise ConnectionError(f"The Dask scheduler at {scheduler} has no workers.")
        yield OnCluster(file, client)


@dataclass(frozen=True)
class Selection:
    """From a part, the labelled rows with the columns that the fit uses. `orders` has the levels of ordered ones.

    With a `draw`, only those on one side of it: the rows that are `held_out`, or the others.
    """

    columns: Sequence[str]
    target: TargetNames
    orders: Mapping[str, Sequence[str]]
    draw: Draw | None = None
    held_out: bool = False

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = pl.DataFrame(
            [self._ordered(frame[name]) if name in self.orders else frame[name] for name in self.columns]
        )
        known = has_target(frame, self.target)
        if not known.all():
            frame = frame.filter(known)
        return frame if self.draw is None else frame.filter(self.draw(frame) == self.held_out)

    def _ordered(self, column: pl.Series) -> pl.Series:
        levels, cells = self.orders[column.name], column.rename("cell").cast(pl.String)
        if others := sorted(set(cells.drop_nulls().unique()) - set(levels)):
            raise InputError(f"--order for {column.name!r} leaves out {listed(others, 5)}.")
        return cells.cast(pl.Enum(levels)).rename(column.name)
