"""Parts that stay on a cluster's workers.

Every request is a pure function of a part, so the scheduler can replace a lost worker's parts and
nothing needs replaying. Each request brings one answer from each worker thread.
"""

import asyncio
import functools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import dask
import distributed

from icpath.binning.rows.partitions import add, total_of


@dataclass
class _Link:
    """The client, and every future that must be let go when the fit ends."""

    client: Any
    held: list[Any] = field(default_factory=list)
    is_intact: bool = True  # whether every part is still where it was made

    def wait(self, futures: Sequence[Any]) -> None:
        """Until all are done, raising the first error, and never waiting on a lost scheduler."""
        while True:
            if self.client.status != "running":
                raise ConnectionError("The connection to the Dask scheduler was lost during the fit.")
            if failed := [future for future in futures if future.status in ("error", "cancelled")]:
                failed[0].result()
            with suppress(TimeoutError):
                distributed.wait(futures, timeout=1)
                if all(future.status == "finished" for future in futures):
                    return
                time.sleep(0.01)

    def compute(self, tasks: Sequence[Any]) -> "Grouped":
        futures = self.client.compute(list(tasks))
        self.held += futures
        self.wait(futures)
        places, threads = self.client.who_has(futures), self.client.nthreads()
        by_worker = defaultdict(list)
        for future in futures:
            by_worker[min(places.get(future.key) or [""])].append(future)
        groups = [
            (worker, own[share :: threads.get(worker, 1)])
            for worker, own in by_worker.items()
            for share in range(threads.get(worker, 1))
        ]
        return Grouped(self, futures, [(worker, own) for worker, own in groups if own])


class _Request:
    """A function with its arguments, which Dask would otherwise search for futures."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args, self.__name__ = function, args, function.__name__

    def __call__(self, *given: Any) -> Any:
        return self.function(*given, *self.args)

    def over(self, *parts: Any) -> Any:
        return total_of(parts, self.function, *self.args)


async def _answer(request: _Request, keys: dict[int, tuple[str, list[Any]]], dask_worker: Any) -> dict[int, Any]:
    """On a worker, and in its own threads: the summary of each group that it holds.

    Nothing else looks inside a worker. Dask makes no promise about `data` or `executor`, so this is only a short cut:
    if it fails in any way, `Grouped.answers` gets the same summaries from ordinary tasks.
    """
    loop = asyncio.get_running_loop()
    running = {
        place: loop.run_in_executor(dask_worker.executor, request.over, *(dask_worker.data[key] for key in own))
        for place, (worker, own) in keys.items()
        if worker == dask_worker.address
    }
    return dict(zip(running, await asyncio.gather(*running.values()), strict=True))


def _itself(summary: Any) -> Any:
    return summary


@dataclass(frozen=True)
class Grouped:
    """Parts in workers' memory. The groups never change, so neither does the order of a sum."""

    link: _Link
    parts: list[Any]
    groups: list[tuple[str, list[Any]]]
    whole = None

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        return functools.reduce(add, self.answers(_Request(function, args)))

    def answers(self, request: _Request) -> list[Any]:
        """Each group's summary."""
        if self.link.is_intact:
            try:
                return self._asked_directly(request)
            except Exception:  # a task will mend a lost part, or raise the true error
                self.link.is_intact = False
        return self._asked_by_tasks(request)

    def _asked_directly(self, request: _Request) -> list[Any]:
        """Scheduling a task and fetching its result take longer than most answers do."""
        keys = {place: (worker, [part.key for part in parts]) for place, (worker, parts) in enumerate(self.groups)}
        by_worker = self.link.client.run(_answer, request, keys, workers=sorted({worker for worker, _ in self.groups}))
        found = {place: answer for own in by_worker.values() for place, answer in own.items()}
        return [found[place] for place in keys]

    def _asked_by_tasks(self, request: _Request) -> list[Any]:
        client = self.link.client
        futures = [
            client.submit(
                request.over, *parts, pure=False, workers=[worker] if worker else None, allow_other_workers=bool(worker)
            )
            for worker, parts in self.groups
        ]
        try:
            self.link.wait(futures)
            return list(client.gather(futures))
        finally:
            _release(futures)

    def mapped(self, function: Callable[..., Any], *args: Any) -> "Grouped":
        request = dask.delayed(_Request(function, args), pure=False)
        return self.link.compute([request(part, place) for place, part in enumerate(self.parts)])


@dataclass(frozen=True)
class Unread:
    """Parts that workers read when needed and do not keep, unless the user has persisted them."""

    link: _Link
    tasks: Sequence[Any]
    whole = None

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        request = dask.delayed(_Request(function, args), pure=False)
        summaries = self.link.compute([request(task) for task in self.tasks])
        try:
            return summaries.total(_itself)
        finally:
            _release([future for _, futures in summaries.groups for future in futures])

    def mapped(self, function: Callable[..., Any], *args: Any) -> Grouped:
        request = dask.delayed(_Request(function, args), pure=False)
        return self.link.compute([request(task, place) for place, task in enumerate(self.tasks)])


def _release(futures: Sequence[Any]) -> None:
    for future in futures:
        future.release()


@contextmanager
def on_cluster(client: Any, tasks: Sequence[Any]) -> Iterator[Unread]:
    link = _Link(client)
    try:
        yield Unread(link, tasks)
    except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError) as error:
        raise ConnectionError(f"The Dask scheduler was lost, or cancelled the fit ({type(error).__name__}).") from error
    finally:
        _release(link.held)


def results(client: Any, functions: Sequence[Callable[[], Any]]) -> list[Any]:
    """What these functions return when workers call them."""
    with on_cluster(client, ()) as parts:
        futures = [client.submit(function, pure=False) for function in functions]
        parts.link.held += futures
        parts.link.wait(futures)
        return list(client.gather(futures))
