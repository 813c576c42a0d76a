"""Input that is not in memory, as parts for the search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from icpath.binning.rows.events import follow_up_of, named_columns
from icpath.binning.rows.partitions import Batch, Partitions, Streamed
from icpath.binning.targets import check_labels
from icpath.errors import InputError, RowError, import_extra
from icpath.losses.base import Loss
from icpath.model.records import Offset
from icpath.solver.progress import with_progress
from icpath.tables.follow_up import Outcome
from icpath.tables.frames import as_column, as_table
from icpath.tables.lazy import Batches, frames_of, is_dask


@dataclass(frozen=True)
class BatchReader:
    """Makes a batch of a frame and its target. `entry` and `strata` are further columns of a survival target.

    `groups` and `features` are as for `Batch.grouped_by`.
    """

    target_name: str
    offsets: Sequence[Offset]
    loss: Loss
    entry: str | None = None
    strata: str | None = None
    groups: str | None = None
    features: Sequence[str] = ()

    def __call__(self, frame: Any, y: Any, weight: Any, first_row: int | None = None) -> Batch:
        table = as_table(frame)
        target: Outcome
        if self.loss.is_for_times:
            target = follow_up_of(table, y, self.entry, self.strata, first_row)
        else:
            target = table[y] if isinstance(y, str) else as_column(self.target_name, y)
            check_labels(target, self.loss)
        weight = table[weight] if isinstance(weight, str) else weight
        try:
            batch = Batch.checked(table, target, weight, self.offsets, self.loss.classifies)
        except RowError as error:
            before, index, after = error.args
            if first_row is None:
                raise InputError(f"{before} row {index + 1:,} of one partition{after}") from None
            raise RowError(before, first_row + index, after) from None
        return batch.grouped_by(self.groups, self.features)


@contextmanager
def lazy_batches(X: Any, y: Any, weight: Any, to_batch: BatchReader, verbose: bool) -> Iterator[Partitions]:
    if to_batch.loss.is_for_times and not (y := named_columns(y)):
        raise InputError("With lazy input, y must be the names of two columns of X, as in ('time', 'event').")
    if y is None:
        raise InputError("A fit requires y to be passed, but the target y is None.")
    if is_dask(X) or (isinstance(X, Batches) and X.on_workers):
        import_extra("distributed", "dask")
        from icpath.binning.lazy.dask_input import dask_batches

        with dask_batches(X, y, weight, to_batch) as batches:
            yield batches
        return
    if not (isinstance(y, str) or to_batch.loss.is_for_times) or not isinstance(weight, str | None):
        raise InputError("With a LazyFrame, y and sample_weight must be names of its columns.")

    def source() -> Iterator[Batch]:
        frames = X.source() if isinstance(X, Batches) else frames_of(X)
        empty, rows = True, 0
        for frame in with_progress(frames) if verbose else frames:
            yield to_batch(frame, y, weight, rows)
            empty, rows = False, rows + len(frame)
        if empty:
            raise InputError("X has no rows.")

    yield Streamed(source)
