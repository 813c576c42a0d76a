"""How far each column gives the target away on labelled rows."""

from collections.abc import Iterable

import numpy as np

from icpath.editing.labelled import LabelledRows
from icpath.selection.leaks import FEWEST_OBSERVATIONS, Strength, row_strengths

_MOST_ROWS = 50_000  # which show a leak as well as more would


def strengths_of(data: LabelledRows, names: Iterable[str]) -> list[Strength]:
    """Nothing if the rows are too few to show a leak."""
    batch, count = data.batch, data.batch.table.rows
    rows = (
        np.arange(count) if count <= _MOST_ROWS else np.random.default_rng(0).choice(count, _MOST_ROWS, replace=False)
    )
    weight, observations = data.weight[rows], float(len(rows))
    if batch.groups is not None:
        observations = len(np.unique(batch.groups[rows]))
    elif data.binned.copies is not None:
        observations = data.binned.copies[rows].sum()
    if observations < FEWEST_OBSERVATIONS:
        return []
    target = data.binned.target[rows] * (1.0 if batch.exposure is None else batch.exposure[rows])
    targets = np.array([target if event is None else target == event for event in data.model.target.events], float)
    columns = (batch.table[name].take(rows) for name in names)
    return list(row_strengths(data.model, columns, targets, weight, observations))
