"""The rows of ``icpath fit``: in memory, streamed, or on a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.cli.inputs import TargetNames, has_target, is_streamed
from icpath.editing.held_out import GroupDraw
from icpath.errors import InputError, import_extra, listed
from icpath.solver.progress import with_progress
from icpath.tables.files.reader import TableFile
from icpath.tables.lazy import Batches

Step = Callable[[pl.DataFrame, int], Any]  # of one part and its place


class InMemory:
    def __init__(self, file: TableFile) -> None:
        self._frame = file.read()
        self.schema = self._frame.schema

    def each(self, step: Step) -> list[Any]:
        return [step(self._frame, 0)]

    def selected(self, selection: "Selection") -> Any:
        return selection(self._frame, 0)


class Streamed:
    def __init__(self, file: TableFile, show_progress: bool) -> None:
        self._file, self._show_progress = file, show_progress
        self.schema = next(file.batches()).schema

    def each(self, step: Step) -> list[Any]:
        frames = with_progress(self._file.batches()) if self._show_progress else self._file.batches()
        return [step(frame, place) for place, frame in enumerate(frames)]

    def selected(self, selection: "Selection") -> Any:
        return Batches(
            selection.columns, lambda: (selection(frame, place) for place, frame in enumerate(self._file.batches()))
        )


def _on_piece(step: Step, piece: Callable[[], pl.DataFrame], place: int) -> Any:
    return step(piece(), place)


def _schema(frame: pl.DataFrame, place: int) -> pl.Schema:
    return frame.schema


class OnCluster:
    """Workers read the files themselves, so they must see them under the same paths."""

    def __init__(self, file: TableFile, client: Any) -> None:
        self._pieces, self._client = file.pieces(), client
        (self.schema,) = self._results(self._tasks(_schema)[:1])

    def _tasks(self, step: Step) -> list[Callable[[], Any]]:
        return [partial(_on_piece, step, piece, place) for place, piece in enumerate(self._pieces)]

    def _results(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        from icpath.binning.lazy.cluster import results

        return results(self._client, tasks)

    def each(self, step: Step) -> list[Any]:
        return self._results(self._tasks(step))

    def selected(self, selection: "Selection") -> Any:
        return Batches(selection.columns, partial(self._tasks, selection), on_workers=True)


Rows = InMemory | Streamed | OnCluster


@contextmanager
def open_rows(file: TableFile, stream: bool | None, scheduler: str | None, show_progress: bool) -> Iterator[Rows]:
    if scheduler is None:
        yield Streamed(file, show_progress) if is_streamed(file, stream) else InMemory(file)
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
    """From a part, the labelled rows on one side of the hold-out, with the columns that the fit uses.

    Attributes
    ----------
    target : str or pair of str
        Rows without it are left out. Those without a survival model's time or event stay, for the fit to refuse.
    strata : list of str
        Columns such as the classes. Each combination of their values has its share held out.
    orders : mapping
        The levels of columns that are to be ordered.
    share : float
        Of the rows, to hold out.
    by_group : tuple or None
        If whole groups are held out in place of that: their draw, and the first lot that is kept.
    """

    columns: Sequence[str]
    target: TargetNames
    strata: Sequence[str] = ()
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    seed: int = 0
    share: float = 0.0
    held_out: bool = False
    by_group: tuple[GroupDraw, int] | None = None

    def __call__(self, frame: pl.DataFrame, place: int) -> pl.DataFrame:
        frame = pl.DataFrame(
            [self._ordered(frame[name]) if name in self.orders else frame[name] for name in self.columns]
        )
        known = self.is_labelled(frame, place)
        if not known.all():
            frame = frame.filter(known)
        if not self.share:
            return frame
        if self.by_group is not None:
            draw, first_kept = self.by_group
            return frame.filter((draw.lots(frame) < first_kept) == self.held_out)
        shuffled = np.random.default_rng([self.seed, place]).permutation(frame.height)
        drawn = pl.DataFrame({str(at): frame[name].rename("").gather(shuffled) for at, name in enumerate(self.strata)})
        ranks = np.arange(frame.height)
        if self.strata:
            ranks = drawn.select(pl.int_range(pl.len()).over(drawn.columns)).to_series().to_numpy()
        held = np.empty(frame.height, dtype=bool)
        held[shuffled] = np.floor((ranks + 1) * self.share) > np.floor(
            ranks * self.share
        )  # never a stratum's first row
        return frame.filter(held == self.held_out)

    def is_labelled(self, frame: pl.DataFrame, place: int) -> Array:
        if isinstance(self.target, str):
            return has_target(frame, self.target).to_numpy()
        return np.ones(frame.height, dtype=bool)

    def keeping_together(self, groups: str, rows: Rows) -> "Selection":
        """With whole groups held out, in whatever parts their rows are."""
        draw = GroupDraw(groups, self.seed)
        rows_by_lot = np.sum(rows.each(partial(replace(self, share=0.0)._rows_by_lot, draw)), axis=0)
        return replace(self, by_group=(draw, draw.first_kept(rows_by_lot, self.share)))

    def _rows_by_lot(self, draw: GroupDraw, frame: pl.DataFrame, place: int) -> Array:
        return draw.rows_by_lot(self(frame, place))

    def _ordered(self, column: pl.Series) -> pl.Series:
        levels, cells = self.orders[column.name], column.rename("cell").cast(pl.String)
        if others := sorted(set(cells.drop_nulls().unique()) - set(levels)):
            raise InputError(f"--order for {column.name!r} leaves out {listed(others, 5)}.")
        return cells.cast(pl.Enum(levels)).rename(column.name)
