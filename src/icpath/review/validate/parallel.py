"""Many fits, here or in other processes. A small fit spends much of its time in Python, so threads would not help."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import joblib

from icpath.errors import DataWarning, InputError
from icpath.solver.progress import progress_bar
from icpath.threads import limit_threads, serial_blas, thread_count

Item = TypeVar("Item")
Found = TypeVar("Found")

_TIMED = 3  # fits are run here first, to see how long one takes
_WORTH_PROCESSES = 15.0  # seconds of fitting; each process takes a few to start
_LARGE_FIT = 0.5  # seconds; such a fit makes good use of threads, and its rows would be costly to copy
_BATCHES = 8  # for each process


def _attempts(function: Callable[[Item], Found], items: Sequence[Item], threads: int | None) -> list[Found | str]:
    found: list[Found | str] = []
    with warnings.catch_warnings(), limit_threads(threads), serial_blas:
        warnings.simplefilter("ignore", DataWarning)  # the fit on all the rows has said it
        for item in items:
            try:
                found.append(function(item))
            except InputError as error:
                found.append(str(error))
    return found


def _in_order(function: Callable[[Item], Found], items: Sequence[Item], always_apart: bool) -> Iterator[Found | str]:
    cores, seconds, done = thread_count(), list[float](), 0
    while done < len(items):
        if cores > 1 and (always_apart or _gains_by_processes(seconds, len(items) - done)):
            size = -(-(len(items) - done) // (_BATCHES * cores))
            batches = (items[start : start + size] for start in range(done, len(items), size))
            tasks = (joblib.delayed(_attempts)(function, batch, 1) for batch in batches)
            for found in joblib.Parallel(cores, return_as="generator", max_nbytes=None)(tasks):
                yield from found
            return
        began = time.perf_counter()
        found, done = _attempts(function, [items[done]], None), done + 1
        seconds.append(time.perf_counter() - began)
        yield from found


def _gains_by_processes(seconds: Sequence[float], left: int) -> bool:
    return len(seconds) == _TIMED and _WORTH_PROCESSES / left < min(seconds) < _LARGE_FIT


def attempt_each(
    function: Callable[[Item], Found], items: Sequence[Item], *, always_apart: bool, label: str | None
) -> list[Found | str]:
    """The results in order. The reason stands in for that of a fit that fails, as one may on rows that lack a class.

    As many processes are used as there may be threads: `always_apart`, or else if that saves time. A `label` asks
    for a progress bar.
    """
    results = _in_order(function, items, always_apart)
    if not (label and items):
        return list(results)
    with progress_bar("fit") as bar:
        return list(bar.track(results, len(items), description=label))
