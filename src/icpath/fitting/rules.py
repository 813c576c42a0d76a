"""The fit of a rule model, on rows in memory, in a stream or on a cluster."""

from typing import Any

from icpath.design.lazy import BatchReader, lazy_batches
from icpath.design.partitions import InMemory
from icpath.fitting.inputs import Inputs, checked_rows
from icpath.fitting.options import RuleOptions, loss_of
from icpath.fitting.requests import make_request, timing_columns
from icpath.losses.base import Loss
from icpath.selection.fit import Fit, fit_rules
from icpath.tables.frames import as_table
from icpath.tables.lazy import is_lazy, lazy_columns
from icpath.threads import limit_threads, serial_blas


def fit_rule_model(options: RuleOptions, X: Any, y: Any, weight: Any) -> tuple[Fit, Inputs]:
    fit = _fit_lazy if is_lazy(X) else _fit_in_memory
    with limit_threads(options.n_jobs), serial_blas:
        return fit(options, loss_of(options), X, y, weight)


def _fit_in_memory(options: RuleOptions, loss: Loss, X: Any, y: Any, weight: Any) -> tuple[Fit, Inputs]:
    inputs, batch = checked_rows(options, loss, as_table(X), y, weight)
    request = make_request(options, loss, inputs.columns, inputs.named, batch.target.name, inputs.offsets, batch)
    return fit_rules(InMemory(batch), request), inputs


def _fit_lazy(options: RuleOptions, loss: Loss, X: Any, y: Any, weight: Any) -> tuple[Fit, Inputs]:
    inputs = Inputs.of(options, loss, *lazy_columns(X), y, weight)
    target_name = next(iter(inputs.targets), getattr(y, "name", None) if hasattr(y, "divisions") else None)
    request = make_request(options, loss, inputs.columns, inputs.named, target_name or "y", inputs.offsets, None)
    reader = BatchReader(request.target_name, inputs.offsets, loss, *timing_columns(options, inputs.columns))
    with lazy_batches(X, y, weight, reader, request.solver.verbose) as batches:
        return fit_rules(batches, request), inputs
