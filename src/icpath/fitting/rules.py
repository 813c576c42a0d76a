"""The fit of a rule model, on rows in memory, in a stream or on a cluster."""

from dataclasses import replace
from typing import Any

from icpath.binning.lazy.inputs import BatchReader, lazy_batches
from icpath.binning.rows.partitions import InMemory
from icpath.binning.rows.repeats import SAMPLE_ROWS
from icpath.fitting.groups import is_automatic
from icpath.fitting.inputs import Inputs, checked_rows
from icpath.fitting.options import Options, RuleOptions, loss_of
from icpath.fitting.requests import make_request, timing_columns
from icpath.losses.base import Loss
from icpath.selection.fit import Fit, fit_rules
from icpath.selection.request import Request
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
    def request_for(inputs: Inputs) -> Request:
        name = _reader(options, loss, inputs, y).target_name
        return make_request(options, loss, inputs.columns, inputs.named, name, inputs.offsets, inputs.groups, None)

    inputs = Inputs.of(options, loss, *lazy_columns(X), y, weight)
    request = request_for(inputs)  # which refuses bad options before any row is read
    if is_automatic(options):
        inputs = replace(inputs, groups=lazy_identifier(options, X, y, weight))
        request = request if inputs.groups is None else request_for(inputs)
    with lazy_batches(X, y, weight, _reader(options, loss, inputs, y), request.solver.verbose) as batches:
        return fit_rules(batches, request), inputs


def _reader(options: Options, loss: Loss, inputs: Inputs, y: Any) -> BatchReader:
    target_name = next(iter(inputs.targets), getattr(y, "name", None) if hasattr(y, "divisions") else None)
    entry, strata = timing_columns(options, inputs.columns)
    return BatchReader(target_name or "y", inputs.offsets, loss, entry, strata, inputs.groups, inputs.columns)


def lazy_identifier(options: Options, X: Any, y: Any, weight: Any) -> str | None:
    """The one that repeats. That takes a pass over the rows only if the first of them leave some column in doubt."""
    loss = loss_of(options)
    inputs = Inputs.of(options, loss, *lazy_columns(X), y, weight)
    suspects = inputs.suspects(options, as_table(first_rows(X, SAMPLE_ROWS)), is_whole=False)
    if not suspects.names:
        return None
    with lazy_batches(X, y, weight, _reader(options, loss, inputs, y), verbose=False) as batches:
        return suspects.identifier(batches)
