"""Large losses: each is capped, and the excess is spread over all losses in proportion to what is left of them.

A fit, a refit and a review all take ``min(loss, cap) * loading`` for the outcome. Under a log link the loading moves
only the base, so the lines are those of the capped losses, and the total is that of the uncapped ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.partitions import Batch, Partitions
from icpath.errors import InputError, warn
from icpath.model.records import Cap, Offset
from icpath.tables.columns import Numbers

_MOST_PASSED = 0.25  # of the losses, for them to be called large


def _capped_and_excess(batch: Batch, cap: Cap) -> tuple[Floats, Floats]:
    assert isinstance(batch.target, Numbers)
    limits: Any = cap.amount
    if cap.claims is not None:
        if cap.claims not in batch.table:
            raise InputError(f"The cap is on each claim, so the rows need their number of claims, {cap.claims!r}.")
        claims = Offset(cap.claims, is_exposure=True).amounts(batch.table)
        if (claims % 1).any():
            raise InputError(
                f"The cap is on each claim, but {cap.claims!r} holds fractions, so it is no number of claims. "
                "To cap each policy's cost, with years as the exposure, use the tweedie loss."
            )
        limits = cap.amount * np.maximum(claims, 1)
    capped = np.minimum(batch.target.values, limits)
    return capped, batch.target.values - capped


def _sums(batch: Batch, cap: Cap) -> tuple[int, int, float, float, float]:
    """In the order of a cap's fields."""
    capped, excess = _capped_and_excess(batch, cap)
    if batch.weight is not None:
        capped, excess = batch.weight * capped, batch.weight * excess
    counts = int(np.count_nonzero(capped)), int(np.count_nonzero(excess))
    return *counts, float(capped.sum()), float(excess.sum()), float(excess @ excess)


def measured(batches: Partitions, cap: Cap) -> Cap:
    """The same cap, with the large losses of these rows."""
    return Cap(cap.amount, cap.claims, *batches.total(_sums, cap))


def loaded(batch: Batch, cap: Cap | None) -> Batch:
    if cap is None:
        return batch
    return replace(batch, cap=cap, loaded=Numbers(batch.target.name, cap.loading * _capped_and_excess(batch, cap)[0]))


def _on_loaded(cap: Cap, function: Callable[..., Any], batch: Batch, *args: Any) -> Any:
    return function(loaded(batch, cap), *args)


@dataclass(frozen=True)
class LoadedBatches:
    """Partitions that are capped and loaded as they are read, so that a stream stays one."""

    batches: Partitions
    cap: Cap

    @classmethod
    def for_fit(cls, batches: Partitions, cap: Cap) -> "LoadedBatches":
        cap = measured(batches, cap)
        if cap.passed > _MOST_PASSED * cap.losses:
            warn(
                f"{cap.passed:,} of {cap.losses:,} losses pass the cap, which flattens the lines. "
                "Check its unit, and that a row is one policy and not the total of many."
            )
        return cls(batches, cap)

    @property
    def whole(self) -> Any:
        return self.batches.whole and loaded(self.batches.whole, self.cap)

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        return self.batches.total(partial(_on_loaded, self.cap, function), *args)

    def mapped(self, function: Callable[..., Any], *args: Any) -> Partitions:
        return self.batches.mapped(partial(_on_loaded, self.cap, function), *args)
