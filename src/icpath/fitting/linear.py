"""The fit of a linear model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.binning.targets import target_column
from icpath.errors import warn
from icpath.fitting.inputs import Inputs, checked_rows
from icpath.fitting.options import LinearOptions, loss_of
from icpath.fitting.requests import linear_request
from icpath.model.additive import AdditiveModel
from icpath.selection.linear.fit import fit_linear
from icpath.solver.settings import ICP
from icpath.solver.solution import Solution
from icpath.tables.columns import Column, Numbers
from icpath.tables.frames import Table
from icpath.threads import limit_threads


@dataclass(frozen=True, eq=False)
class LinearFit:
    """`labels` say what each coefficient of a solution multiplies, and `places` which of the input columns that is."""

    model: AdditiveModel
    solutions: list[Solution]
    labels: list[object]
    places: Array


def fit_linear_model(
    options: LinearOptions, table: Table, y: Any, weight: Any, matrix: Any = None
) -> tuple[LinearFit, Inputs]:
    """`matrix` is the table's columns, if they are all plain numbers and are to be the terms as they are."""
    loss = loss_of(options)
    y = y if loss.classifies else _as_amounts(y)
    is_sparse = hasattr(matrix, "tocsr")  # which holds no identifier, and whose columns are dear to look at
    inputs, batch = checked_rows(options, loss, table, y, weight, seeks_groups=not is_sparse)
    request = linear_request(options, loss, inputs.columns, inputs.named, inputs.offsets, inputs.groups)
    has_others = len(request.names) < len(inputs.columns)
    fitted = np.isin(inputs.columns, request.names) if has_others else slice(None)
    if matrix is not None:
        if batch.table.rows < table.rows:  # rows without weight or exposure are not in the batch
            volumes = [getattr(table[each.column], "values") for each in inputs.offsets if each.is_exposure]  # noqa: B009
            matrix = matrix[np.all([np.asarray(each) > 0 for each in (weight, *volumes) if each is not None], axis=0)]
        matrix = matrix[:, fitted] if has_others else matrix
    with limit_threads(options.n_jobs):
        model, layout, solutions = fit_linear(batch, matrix, request)
    if (options.solver or ICP()).order == "newton" and any(each.stop_reason == "stalled" for each in solutions):
        from sklearn.exceptions import ConvergenceWarning

        message = (
            "The search stalled, perhaps above the optimum. If a constraint is your own, give it a project method. "
            "If thousands of columns are nearly alike, add a ridge."
        )
        warn(message, ConvergenceWarning)
    places = np.arange(len(inputs.columns))[fitted][layout.owners]
    return LinearFit(model, solutions, list(layout.labels), places), inputs


def _as_amounts(y: Any) -> Any:
    """Durations and dates count in their own unit, and numbers may be text."""
    if isinstance(y, str | Column) or y is None or np.asarray(y).dtype.kind not in "mMOU":
        return y
    try:
        return Numbers(target_column(y).name, np.asarray(y).astype(float).ravel())
    except (TypeError, ValueError):
        return y
