"""The record of a search, and the limits that end it early."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.solver.settings import ICP


@dataclass(frozen=True, eq=False)
class Step:
    """Where a search stood after one step.

    Attributes
    ----------
    number : int
        0 for the start.
    objective : float
        The loss plus any ridge and per-rule cost, divided by the total weight.
    intercept : float
    coef : ndarray
        For a rule model, those of the rules under consideration at that step.
    """

    number: int
    objective: float
    intercept: float
    _columns: Array = field(repr=False)
    _values: Floats = field(repr=False)
    _length: int = field(repr=False)

    @property
    def coef(self) -> Floats:
        coef = np.zeros(self._length)
        coef[self._columns] = self._values
        return coef


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of a search.

    Attributes
    ----------
    coef : ndarray
    intercept : float
    objective : float
        The loss plus any ridge and per-rule cost, divided by the total weight.
    stop_reason : str
        "converged": no feasible move gains enough; under a budget, no exchange that was tried.
        "stalled": no pathway of this order gains enough, but the optimum may lie lower.
        Or the limit that ended the search: "max_iter", "time_limit" or "callback".
    binding : tuple of str
        The constraints that hold the result back.
    path : tuple of Step
        The start and every step.
    min_gain : float
        The least gain that each step had to bring.
    """

    coef: Floats
    intercept: float
    objective: float
    stop_reason: str
    binding: tuple[str, ...]
    path: tuple[Step, ...] = field(repr=False)
    min_gain: float = field(repr=False)

    @property
    def converged(self) -> bool:
        return self.stop_reason == "converged"

    @property
    def n_iter(self) -> int:
        return len(self.path) - 1


@dataclass
class Progress:
    """Counts the steps of one search, tells the user of them, and says when to stop."""

    solver: ICP
    total_weight: float = 1.0
    deadline: float = math.inf
    bar: Any = None
    steps: list[Step] = field(default_factory=list)
    called_off: bool = False

    def again(self, total_weight: float) -> "Progress":
        """A fresh record for another search, under the same clock."""
        return replace(self, total_weight=total_weight, steps=[])

    def aside(self, max_iter: int | None = None) -> "Progress":
        """For a search that only scouts ahead: the user does not hear of its steps."""
        return Progress(ICP(max_iter=max_iter), self.total_weight, self.deadline)

    def record(self, objective: float, coef: Floats, intercept: float) -> None:
        columns = coef.nonzero()[0]
        step = Step(len(self.steps), objective / self.total_weight, float(intercept), columns, coef[columns], len(coef))
        self.steps.append(step)
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=step.number, description=f"objective {step.objective:.6g}")
        if step.number and self.solver.callback is not None and self.solver.callback(step):
            self.called_off = True

    def interruption(self) -> str | None:
        """What ends every search of this fit, if anything."""
        if self.called_off:
            return "callback"
        return "time_limit" if time.monotonic() >= self.deadline else None

    def stop_reason(self) -> str | None:
        if self.solver.max_iter is not None and len(self.steps) > self.solver.max_iter:
            return self.interruption() or "max_iter"
        return self.interruption()

    def solution(self, stop_reason: str, binding: tuple[str, ...], least_gain: float) -> Solution:
        last = self.steps[-1]
        return Solution(
            last.coef,
            last.intercept,
            last.objective,
            stop_reason,
            binding,
            tuple(self.steps),
            least_gain / self.total_weight,
        )


@contextmanager
def watch(solver: ICP) -> Iterator[Progress]:
    """Start the clock, and the progress bar if one was asked for."""
    progress = Progress(solver, deadline=time.monotonic() + (solver.time_limit or math.inf))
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
