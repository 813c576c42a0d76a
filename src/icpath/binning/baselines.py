"""Fitting under a loss that has a baseline, which depends on all the rows at once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.binned import Binned, Task
from icpath.binning.rows.partitions import Partitions
from icpath.binning.rows.time_grid import TimeGrid
from icpath.losses.base import BaselineLoss, Loss
from icpath.losses.ordinal import Ordinal
from icpath.model.packing import PackedScore
from icpath.model.records import Target

_REMEMBERED = 3  # scores: the search goes back and forth between where it stands and a trial or two


def baseline_sums(part: Binned, task: Task, score: PackedScore) -> Floats:
    assert isinstance(task.loss, BaselineLoss)
    return task.loss.baseline_sums(*part.response(task), part.remembered_scores(score))


@dataclass(frozen=True, eq=False)
class WithBaselines:
    """Partitions that first settle the baseline of a request's task, at its score or else at no score at all.

    Each part then answers by itself, as under any other loss, so the search need not know.
    """

    parts: Partitions
    _known: dict[Any, BaselineLoss] = field(default_factory=dict)

    @property
    def whole(self) -> Any:
        return self.parts.whole

    def mapped(self, function: Callable[..., Any], *args: Any) -> "WithBaselines":
        return WithBaselines(self.parts.mapped(function, *args))

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        if args and isinstance(task := args[0], Task) and task.loss.has_baseline:
            score = next((each for each in args if isinstance(each, PackedScore)), PackedScore.constant(0.0))
            args = (replace(task, loss=self.settled(task, score)), *args[1:])
        return self.parts.total(function, *args)

    def settled(self, task: Task, score: PackedScore) -> BaselineLoss:
        assert isinstance(task.loss, BaselineLoss)
        known, key = self._known, (task, *score.key)
        found = known.pop(key, None) or task.loss.settled(
            lambda loss: self.parts.total(baseline_sums, replace(task, loss=loss), score),
            next(reversed(known.values()), None),
        )
        known[key] = found
        if len(known) > _REMEMBERED:
            del known[next(iter(known))]
        return found


def sums_at(parts: Partitions, score: PackedScore) -> Callable[[BaselineLoss], Floats]:
    plain = parts.parts if isinstance(parts, WithBaselines) else parts
    return lambda loss: plain.total(baseline_sums, Task(loss), score)


def baseline_fields(loss: BaselineLoss, total: Callable[[Any], Floats], grid: TimeGrid | None) -> dict[str, Any]:
    """What a model keeps of its baseline. `total` gives the `baseline_sums` of a loss at the model's scores."""
    settled: Any = loss.settled(total)
    if grid is not None:
        return {"baselines": grid.baselines(settled.hazards)}
    return {"thresholds": tuple(np.asarray(getattr(settled, "thresholds", ())).tolist())}


def fitting_loss(target: Target, grid: TimeGrid | None, weights_are_copies: bool) -> Loss:
    """A model's loss, with what it must know of the rows' times or of the classes."""
    if grid is not None:
        return grid.loss(weights_are_copies)
    return Ordinal(n_classes=len(target.classes)) if target.is_ordered else target.loss
