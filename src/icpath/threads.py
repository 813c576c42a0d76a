"""How many threads do the work. Results never depend on the answer."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from icpath import _kernels
from icpath.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Limit the kernels that this thread calls. As in joblib, -2 means all cores but one."""
    if n_jobs is None:
        yield
        return
    if isinstance(n_jobs, bool) or not hasattr(n_jobs, "__index__") or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    count = n_jobs if n_jobs > 0 else max(1, thread_count() + 1 + n_jobs)
    previous = _kernels.limit_threads(min(int(count), 1024))
    try:
        yield
    finally:
        _kernels.limit_threads(previous)


def thread_count() -> int:
    """How many cores this thread's work may use."""
    return _kernels.thread_count()


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item], *, pays: bool = True) -> list[Result]:
    """Apply a function that spends its time in NumPy, keeping the items' order. `pays` is False for little work."""
    threads = min(thread_count(), len(items))
    if threads <= 1 or not pays:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


@functools.cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that it is found too.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, because its rounding varies with the count."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _blas_libraries().limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset)
