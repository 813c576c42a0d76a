"""Parts that stay on a cluster's workers.

Every request is a pure function of a part, so the scheduler can replace a lost worker's parts and
nothing needs replaying. Each request brings one answer from each worker thread.
"""

import operator
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import dask
import distributed

from icpath.binning.rows.partitions import add, total_of


class Connection:
    """A client, and those of its futures that are still referred to, as a traceback may do after the fit has ended."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.futures: weakref.WeakSet[Any] = weakref.WeakSet()

    def wait(self, futures: Sequence[Any]) -> None:
        """Until all are done, raising the first error, and never waiting on a lost scheduler."""
        self.futures.update(futures)
        while self.client.status == "running":
            for future in futures:
                if future.status in ("error", "cancelled"):
                    future.result()
            with suppress(TimeoutError):
                distributed.wait(futures, timeout=1)
                if all(future.status == "finished" for future in futures):
                    return
                time.sleep(0.01)
        raise ConnectionError("The connection to the Dask scheduler was lost during the fit.")

    def results(self, function: Callable[..., Any], groups: Iterable[Sequence[Any]]) -> list[Any]:
        """``function(*group)`` for each group. The scheduler runs it on the worker that holds the group."""
        futures = [self.client.submit(function, *group, pure=False) for group in groups]
        self.wait(futures)
        return list(self.client.gather(futures))

    def keep(self, tasks: list[Any]) -> "Kept":
        """Compute parts, and share out each worker's among its threads."""
        parts = self.client.compute(tasks)
        self.wait(parts)
        places, threads = self.client.who_has(parts), self.client.nthreads()
        by_worker = defaultdict(list)
        for part in parts:
            by_worker[min(places.get(part.key) or [""])].append(part)
        groups = []
        for worker, own in by_worker.items():
            count = min(threads.get(worker, 1), len(own))
            groups += [own[first::count] for first in range(count)]
        return Kept(self, parts, groups)


# A request's function and arguments are bound by `partial`, since Dask would otherwise search them for futures.
def _apply(function: Callable[..., Any], args: tuple[Any, ...], part: Any, place: int) -> Any:
    return function(part, place, *args)


def _total(function: Callable[..., Any], args: tuple[Any, ...], *parts: Any) -> Any:
    return total_of(parts, function, *args)


def _itself(summary: Any) -> Any:
    return summary


@dataclass(frozen=True)
class Unread:
    """Parts that workers read when needed and do not keep, unless the user has persisted them."""

    connection: Connection
    parts: Sequence[Any]
    whole = None

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        request = dask.delayed(partial(_total, function, args), pure=False)
        return self.connection.keep([request(part) for part in self.parts]).total(_itself)

    def mapped(self, function: Callable[..., Any], *args: Any) -> "Kept":
        request = dask.delayed(partial(_apply, function, args), pure=False)
        return self.connection.keep([request(part, place) for place, part in enumerate(self.parts)])


@dataclass(frozen=True)
class Kept(Unread):
    """Parts in workers' memory. The groups never change, so neither does the order of a sum."""

    groups: list[list[Any]]

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        return reduce(add, self.connection.results(partial(_total, function, args), self.groups))


@contextmanager
def on_cluster(client: Any, tasks: Sequence[Any]) -> Iterator[Unread]:
    connection = Connection(client)
    try:
        yield Unread(connection, tasks)
    except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError) as error:
        raise ConnectionError(f"The Dask scheduler was lost, or cancelled the fit ({type(error).__name__}).") from error
    finally:
        for future in connection.futures:
            future.release()


def results(client: Any, functions: Sequence[Callable[[], Any]]) -> list[Any]:
    """What these functions return when workers call them."""
    with on_cluster(client, ()) as nothing:
        return nothing.connection.results(operator.call, zip(functions))
