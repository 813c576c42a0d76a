"""From rows to a model, by an estimator's options or by a request. The rows may be in a stream or on a cluster."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from icpath.arrays import Floats
from icpath.binning.lazy.inputs import BatchReader, lazy_batches
from icpath.binning.rows.events import named_columns
from icpath.binning.rows.partitions import Batch, InMemory, Partitions
from icpath.binning.rows.repeats import SAMPLE_ROWS
from icpath.errors import InputError, warn
from icpath.fitting.groups import is_automatic, suspects, with_groups
from icpath.fitting.inputs import Inputs, checked_target
from icpath.fitting.options import LinearOptions, Options
from icpath.fitting.requests import make_request
from icpath.model.records import Source
from icpath.selection.fit import Fit, fit_rules
from icpath.selection.linear.fit import LinearFit, fit_linear
from icpath.selection.request import Request
from icpath.tables.follow_up import Outcome
from icpath.tables.frames import Table, as_table
from icpath.tables.lazy import first_rows, is_lazy, lazy_columns
from icpath.threads import limit_threads, serial_blas

AnyFit = TypeVar("AnyFit", Fit, LinearFit)


class Sample(NamedTuple):
    """The columns that a fit may use, and the outcomes."""

    table: Table
    target: Outcome
    weight: Floats | None

    def take(self, rows: Any) -> "Sample":
        return Sample(self.table.take(rows), self.target.take(rows), None if self.weight is None else self.weight[rows])

    def part(self, shares: Floats) -> "Sample":
        """With these shares of the rows' copies. A row that has none is left out."""
        weight = self.weight
        if weight is not None:
            weight = np.where(shares == 1, weight, (weight * shares).round(4))  # so that counts stay whole
        return self._replace(weight=weight).take(np.flatnonzero(shares))


def fit_model(options: Options, X: Any, y: Any, weight: Any) -> Fit | LinearFit:
    if isinstance(options, LinearOptions):
        return fit_linear_model(options, as_table(X), y, weight)[0]
    return fit_rule_model(options, X, y, weight)[0]


def fit_request(request: Request, sample: Sample) -> Fit | LinearFit:
    """A fit whose options have been checked before, on other rows."""
    batch = Batch.checked(*sample, request.offsets, request.loss.classifies)
    batch = batch.grouped_by(request.groups, sample.table.names)
    return _fit_linear(batch, None, request) if request.is_linear else _fit_rules(InMemory(batch), request)


def checked_rows(
    options: Options, table: Table, y: Any, weight: Any, *, seeks_groups: bool = True
) -> tuple[Inputs, Request, Batch]:
    if not table.rows or not table.names:
        what = "sample" if table.names else "feature"
        raise InputError(
            f"Found array with 0 {what}(s) (shape=({table.rows}, {len(table.names)})) while a minimum of 1 is required."
        )
    inputs = Inputs.of(options, table.names, table.named, y, weight)
    weight = table[weight] if isinstance(weight, str) else weight
    batch = Batch.checked(table, checked_target(inputs, table, y), weight, inputs.offsets, inputs.loss.classifies)
    request = make_request(inputs, batch.target.name)
    if seeks_groups and is_automatic(options):
        request = with_groups(
            request, suspects(request, options, batch.table, is_whole=True).identifier(InMemory(batch))
        )
    return inputs, request, batch.grouped_by(request.groups, inputs.columns)


def fit_rule_model(options: Options, X: Any, y: Any, weight: Any) -> tuple[Fit, Inputs]:
    with limit_threads(options.n_jobs):
        if is_lazy(X):
            inputs, request = _checked_lazy_rows(options, X, y, weight)
            with lazy_batches(X, y, weight, _reader(inputs, request), request.solver.verbose) as batches:
                return _naming(_fit_rules(batches, request), weight), inputs
        inputs, request, batch = checked_rows(options, as_table(X), y, weight)
        return _naming(_fit_rules(InMemory(batch), request), weight), inputs


def _naming(fit: AnyFit, weight: Any) -> AnyFit:
    """With the name of any column of weights, by which a refit finds them."""
    if not isinstance(weight, str):
        return fit
    return replace(fit, model=replace(fit.model, source=Source(sample_weight=weight)))


def _fit_rules(batches: Partitions, request: Request) -> Fit:
    with serial_blas:
        if request.ensemble is None:
            return fit_rules(batches, request)
        from icpath.selection.candidates.ensembles import cuts_from  # which imports scikit-learn

        cuts = cuts_from(request.ensemble, request.names, batches.whole, request.random_state)
        names = tuple(name for name in request.names if name in cuts) or request.names[:1]
        return fit_rules(batches, replace(request, names=names, cuts=cuts, max_rules=request.max_rules if cuts else 0))


def fit_linear_model(
    options: Options, table: Table, y: Any, weight: Any, matrix: Any = None
) -> tuple[LinearFit, Inputs]:
    """`matrix` is the table's columns, if they are all plain numbers and are to be the terms as they are."""
    is_sparse = hasattr(matrix, "tocsr")  # which holds no identifier, and whose columns are dear to look at
    inputs, request, batch = checked_rows(options, table, y, weight, seeks_groups=not is_sparse)
    if matrix is not None and batch.table.rows < table.rows:  # rows without weight or exposure are not in the batch
        volumes = [weight, *(each.amounts(table) for each in inputs.offsets if each.is_exposure)]
        matrix = matrix[np.all([np.asarray(each) > 0 for each in volumes if each is not None], axis=0)]
    if matrix is not None and len(request.names) < len(inputs.columns):
        matrix = matrix[:, np.isin(inputs.columns, request.names)]
    with limit_threads(options.n_jobs):
        return _naming(_fit_linear(batch, matrix, request), weight), inputs


def _fit_linear(batch: Batch, matrix: Any, request: Request) -> LinearFit:
    fit = fit_linear(batch, matrix, request)
    if request.solver.order == "newton" and any(each.stop_reason == "stalled" for each in fit.solutions):
        from sklearn.exceptions import ConvergenceWarning

        message = (
            "The search stalled, perhaps above the optimum. If a constraint is your own, give it a project method. "
            "If thousands of columns are nearly alike, add a ridge."
        )
        warn(message, ConvergenceWarning)
    return fit


def _checked_lazy_rows(options: Options, X: Any, y: Any, weight: Any) -> tuple[Inputs, Request]:
    """Bad options are refused before any row is read. Groups take a pass only if the first rows leave a doubt."""
    inputs = Inputs.of(options, *lazy_columns(X), y, weight)
    name = getattr(y, "name", None) if hasattr(y, "divisions") else next(iter(named_columns(y)), y)
    request = make_request(inputs, name if isinstance(name, str) else "y")
    if request.solver.order != "newton":
        raise InputError(
            f"order={request.solver.order!r} takes thousands of passes, so it needs the rows in memory. "
            "Use the default order."
        )
    if request.loss.has_kink:
        raise InputError(
            f"The {request.loss.name} loss needs the rows in memory, because its line search is not a sum. "
            "Use a smooth loss, such as log_loss or huber."
        )
    if is_automatic(options):
        found = suspects(request, options, as_table(first_rows(X, SAMPLE_ROWS)), is_whole=False)
        if found.names:
            with lazy_batches(X, y, weight, _reader(inputs, request), verbose=False) as batches:
                request = with_groups(request, found.identifier(batches))
    return inputs, request


def _reader(inputs: Inputs, request: Request) -> BatchReader:
    roles = inputs.entry, inputs.strata, request.groups
    return BatchReader(request.target_name, request.offsets, request.loss, *roles, inputs.columns)


def groups_of(options: Options, X: Any, y: Any, weight: Any) -> str | None:
    """The column that a fit of these rows would take for its groups."""
    if is_lazy(X):
        return _checked_lazy_rows(options, X, y, weight)[1].groups
    return checked_rows(options, as_table(X), y, weight)[1].groups
