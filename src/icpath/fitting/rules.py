"""The fit of a rule model, on rows in memory, in a stream or on a cluster."""

from dataclasses import replace
from typing import Any

from icpath.design.lazy import BatchReader, lazy_batches
from icpath.design.partitions import InMemory
from icpath.design.repeats import SAMPLE_ROWS
from icpath.fitting.groups import is_automatic
from icpath.fitting.inputs import Inputs, checked_rows
from icpath.fitting.options import Options, RuleOptions, loss_of
from icpath.fitting.requests import make_request, timing_columns
from icpath.losses.base import Loss
from icpath.selection.fit import Fit, fit_rules
from icpath.tables.frames import as_table
from icpath.tables.lazy import first_rows, is_lazy, lazy_columns
from icpath.threads import limit_threads, serial_blas


def fit_rule_model(options: RuleOptions, X: Any, y: Any, weight: Any) -> tuple[Fit, Inputs]:
    fit = _fit_lazy if is_lazy(X) else _fit_in_memory
    with limit_threads(options.n_jobs), serial_blas:
        return fit(options, loss_of(options), X, y, weight)


def _fit_in_memory(options: RuleOptions, loss: Loss, X: Any, y: Any, weight: Any) -> tuple[Fit, Inputs]:
    inputs, batch = checked_rows(options, loss, as_table(X), y, weight)
    request = make_request(
        options, loss, inputs.columns, inputs.named, batch.target.name, inputs.offsets, inputs.groups, batch
    )
    return fit_rules(InMemory(batch), request), inputs


def _fit_lazy(options: RuleOptions, loss: Loss, X: Any, y: Any, weight: Any) -> tuple[Fit, Inputs]:
    inputs, reader = lazy_inputs(options, loss, X, y, weight)
    request = make_request(
        options, loss, inputs.columns, inputs.named, reader.target_name, inputs.offsets, inputs.groups, None
    )
    with lazy_batches(X, y, weight, reader, request.solver.verbose) as batches:
        return fit_rules(batches, request), inputs


def lazy_inputs(options: Options, loss: Loss, X: Any, y: Any, weight: Any) -> tuple[Inputs, BatchReader]:
    """Finding the groups takes a pass over the rows only if the first of them leave some column in doubt."""
    inputs = Inputs.of(options, loss, *lazy_columns(X), y, weight)
    target_name = next(iter(inputs.targets), getattr(y, "name", None) if hasattr(y, "divisions") else None)
    reader = BatchReader(target_name or "y", inputs.offsets, loss, *timing_columns(options, inputs.columns))
    if is_automatic(options):
        suspects = inputs.suspects(options, as_table(first_rows(X, SAMPLE_ROWS)), is_whole=False)
        if suspects.names:
            with lazy_batches(X, y, weight, reader, verbose=False) as batches:
                inputs = replace(inputs, groups=suspects.identifier(batches))
    return inputs, replace(reader, groups=inputs.groups, features=inputs.columns)
