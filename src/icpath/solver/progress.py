"""The record of a search, and the limits that end it early.

Pickles of release 1.0 look for `Step` and `Solution` in this module.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from icpath.arrays import Array
from icpath.solver.matrices.rows import Position
from icpath.solver.settings import ICP
from icpath.solver.solution import Solution, Step


@dataclass
class Progress:
    """Counts the steps of one search, tells the user of them, and says when to stop."""

    solver: ICP
    total_weight: float = 1.0
    deadline: float = math.inf
    bar: Any = None
    steps: list[Step] = field(default_factory=list)
    called_off: bool = False
    n_columns: int = 0

    def again(self, total_weight: float) -> "Progress":
        """A fresh record for another search, under the same clock."""
        return replace(self, total_weight=total_weight, steps=[], n_columns=0)

    def for_trial(self, max_iter: int | None = None) -> "Progress":
        """For a search that is only a trial: the user does not hear of its steps."""
        return Progress(ICP(max_iter=max_iter), self.total_weight, self.deadline)

    def record(self, objective: float, position: Position, numbers: Array | None = None) -> None:
        """`numbers` are the columns' places in the record, if they are not simply 0, 1, 2..."""
        (used,) = position.coef.nonzero()
        columns = used if numbers is None else numbers[used]
        self.n_columns = len(position.coef) if numbers is None else max([self.n_columns - 1, *columns.tolist()]) + 1
        mean, intercept = objective / self.total_weight, float(position.intercept)
        step = Step(len(self.steps), mean, intercept, columns, position.coef[used], self.n_columns)
        self.steps.append(step)
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=step.number, description=f"objective {step.objective:.6g}")
        if step.number and self.solver.callback is not None and self.solver.callback(step):
            self.called_off = True

    def restate(self, objective: float, position: Position, numbers: Array | None) -> None:
        """Correct the last step, of which the user has already heard."""
        quiet = replace(self, solver=ICP(), steps=self.steps[:-1])
        quiet.record(objective, position, numbers)
        self.steps[-1], self.n_columns = quiet.steps[-1], quiet.n_columns

    def interruption(self) -> str | None:
        """What ends every search of this fit, if anything."""
        if self.called_off:
            return "callback"
        return "time_limit" if time.perf_counter() >= self.deadline else None

    def stop_reason(self) -> str | None:
        if self.solver.max_iter is not None and len(self.steps) > self.solver.max_iter:
            return self.interruption() or "max_iter"
        return self.interruption()

    def solution(self, stop_reason: str, binding: tuple[str, ...], least_gain: float) -> Solution:
        path = tuple(replace(step, _length=self.n_columns) for step in self.steps)
        last, min_gain = path[-1], least_gain / self.total_weight
        return Solution(last.coef, last.intercept, last.objective, stop_reason, binding, path, min_gain)


@contextmanager
def watch(solver: ICP) -> Iterator[Progress]:
    """Start the clock, and the progress bar if one was asked for."""
    # On Windows, time.monotonic ticks only every 16 ms before Python 3.13.
    progress = Progress(solver, deadline=time.perf_counter() + (solver.time_limit or math.inf))
    if not solver.verbose:
        yield progress
        return
    with progress_bar("step") as progress.bar:
        progress.bar.add_task("starting", total=solver.max_iter)
        yield progress


def progress_bar(unit: str) -> Any:
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn(unit + " {task.completed:,.0f}"),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        redirect_stdout=False,
    )


def with_progress(frames: Iterable[Any]) -> Iterator[Any]:
    with progress_bar("rows") as bar:
        task = bar.add_task("reading", total=None)
        for frame in frames:
            yield frame
            bar.advance(task, len(frame))
