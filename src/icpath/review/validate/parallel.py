"""Many fits, shared among processes. A small fit spends much of its time in Python, so threads would not help."""

import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

import joblib

from icpath.errors import DataWarning, InputError
from icpath.solver.progress import progress_bar
from icpath.threads import limit_threads, serial_blas

Item = TypeVar("Item")
Found = TypeVar("Found")

_BATCHES = 8  # for each process, since each batch takes a copy of the rows


def _attempt(function: Callable[[Item], Found], item: Item, threads: int | None) -> Found | str:
    with warnings.catch_warnings(), limit_threads(threads), serial_blas:
        warnings.simplefilter("ignore", DataWarning)  # the fit on all the rows has said it
        try:
            return function(item)
        except InputError as error:
            return str(error)


def attempt_each(
    function: Callable[[Item], Found], items: Sequence[Item], processes: int, label: str | None
) -> list[Found | str]:
    """The results in order. The reason stands in for that of a fit that fails, as one may on rows that lack a class.

    One process means this one, with all its threads. A `label` asks for a progress bar.
    """
    tasks = (joblib.delayed(_attempt)(function, item, None if processes == 1 else 1) for item in items)
    size = 1 + len(items) // (_BATCHES * processes)
    results = joblib.Parallel(processes, return_as="generator", batch_size=size, max_nbytes=None)(tasks)
    if not (label and items):
        return list(results)
    with progress_bar("fit") as bar:
        return list(bar.track(results, len(items), description=label))
