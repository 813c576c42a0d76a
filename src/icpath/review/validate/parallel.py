"""Many fits, several at once. One fit has too much serial work to keep all the cores busy."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import joblib

from icpath.errors import DataWarning, InputError
from icpath.solver.progress import progress_bar
from icpath.threads import limit_threads, serial_blas, thread_count

Item = TypeVar("Item")
Found = TypeVar("Found")
Workers = Literal["processes", "threads"]

_BATCHES = 8  # for each process, since each batch takes a copy of the rows
_WORTH_SHARING = 1.5  # seconds of fits; a process takes about half as long to start


def _attempt(function: Callable[[Item], Found], item: Item, threads: int | None) -> Found | str:
    with warnings.catch_warnings(), limit_threads(threads), serial_blas:
        warnings.simplefilter("ignore", DataWarning)  # the fit on all the rows has said it
        try:
            return function(item)
        except InputError as error:
            return str(error)


def _attempts(
    function: Callable[[Item], Found], items: Sequence[Item], workers: Workers | None, least_seconds: float
) -> Iterator[Found | str]:
    start = time.perf_counter()
    yield _attempt(function, items[0], None)
    rest = items[1:]
    count = thread_count() if workers and (time.perf_counter() - start) * len(rest) >= least_seconds else 1
    tasks = (joblib.delayed(_attempt)(function, item, None if count == 1 else 1) for item in rest)
    size = 1 if workers == "threads" else 1 + len(rest) // (_BATCHES * count)
    yield from joblib.Parallel(count, return_as="generator", batch_size=size, max_nbytes=None, prefer=workers)(tasks)


def attempt_each(
    function: Callable[[Item], Found],
    items: Sequence[Item],
    workers: Workers | None,
    label: str | None,
    *,
    always: bool,
) -> list[Found | str]:
    """The results in order. The reason stands in for that of a fit that fails, as one may on rows that lack a class.

    There is one of the `workers` for each core, `always` or if the first fit shows that they would pay. Without them,
    each fit has all the threads. A `label` asks for a progress bar.
    """
    if not items:
        return []
    results = _attempts(function, items, workers, 0.0 if always else _WORTH_SHARING)
    if not label:
        return list(results)
    with progress_bar("fit") as bar:
        return list(bar.track(results, len(items), description=label))
