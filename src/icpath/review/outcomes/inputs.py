"""A review's arguments, as rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.rows.events import recorded_follow_up
from icpath.binning.rows.partitions import Batch, InMemory
from icpath.binning.rows.surveys import is_survey
from icpath.binning.rows.weights import MOST_COPIES, count_fractions
from icpath.binning.targets import target_column
from icpath.editing.labelled import LabelledRows, weights_or_default
from icpath.errors import InputError, warn_of_missing_targets
from icpath.model.additive import AdditiveModel
from icpath.model.records import LARGE_WEIGHT
from icpath.solver.targets import checked_weights
from icpath.tables.columns import Column, Numbers
from icpath.tables.follow_up import Outcome
from icpath.tables.frames import Table, as_column

_PLACE = "\0place"  # a name that no column of a user's has


def labelled_rows(model: AdditiveModel, X: Any, y: Any, sample_weight: Any) -> LabelledRows:
    model.require("outcomes", "rows")
    table = model.table_of(X)
    if not table.rows:
        raise InputError("X has no rows.")
    if y is None and not has_outcomes(model, table):
        raise InputError(
            f"The outcomes are absent: there is no y, and no column {model.target.name!r}. "
            "Without them, monitor can still check the scores and the features."
        )
    target, sample_weight = outcome_of(model, table, y), weights_or_default(model, table, sample_weight)
    known = ~target.missing()
    if len(known) == table.rows and 0 < known.sum() < table.rows:
        warn_of_missing_targets(model.target.name, int(table.rows - known.sum()))
        weight = None if sample_weight is None else weights_for(sample_weight, table)[known]
        return LabelledRows.of(model, table.take(known), target.take(known), weight)
    return LabelledRows.of(model, table, y, sample_weight)


def judged_rows(model: AdditiveModel, X: Any, y: Any, sample_weight: Any) -> LabelledRows:
    """Labelled rows for a verdict."""
    data = labelled_rows(model, X, y, sample_weight)
    return replace(data, model=for_verdicts(data.model, data.weight, data.batch))


def for_verdicts(model: AdditiveModel, weight: Floats, batch: Batch | None) -> AdditiveModel:
    """The model, with what new rows' weights mean. A verdict must not depend on the scale of sampling weights.

    So where the fit had no weights to go by, those with a common factor are no counts either, nor are a survey's.
    Without a `batch` of outcomes, any large weights may be a survey's.
    """
    training = model.training
    if not training.weights_are_copies or model.options.weight_kind == "copies":
        return model
    are_copies = not count_fractions(weight) and weight.sum() <= MOST_COPIES
    if are_copies and training.tally.weight == training.rows and weight.max() > 1:
        has_common_factor = np.gcd.reduce(np.rint(weight).astype(np.int64)) > 1
        may_be_survey = is_survey(InMemory(batch), model.names) if batch else weight.mean() >= LARGE_WEIGHT
        are_copies = not (has_common_factor or may_be_survey)
    return model if are_copies else replace(model, training=replace(training, weights_are_copies=False))


def has_outcomes(model: AdditiveModel, table: Table) -> bool:
    """One of a time and an event is enough, so that the lack of the other is an error."""
    return any(name in table for name in model.target.columns[:2])


def outcome_of(model: AdditiveModel, table: Table, y: Any) -> Outcome:
    """`y`, or by default the model's own columns. Outcomes that are not known yet may be missing."""
    if model.target.timing is None:
        y = model.target.name if y is None else y
        return table[y] if isinstance(y, str) else target_column(y)
    return recorded_follow_up(model.target, table, y, may_wait=True)


def names_in(given: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys([given] if isinstance(given, str) else given))


def column_for(option: str, given: Any, table: Table) -> Column:
    """An argument that is the name of a column, or its values."""
    column = table[given] if isinstance(given, str) else as_column(option, given)
    if len(column.missing()) != table.rows:
        raise InputError(f"{option} has {len(column.missing()):,} values, but X has {table.rows:,} rows.")
    return column


def numbered(table: Table) -> Table:
    """With a column of places, which tells which rows remain once those without weight or exposure are set aside."""
    places = Numbers(_PLACE, np.arange(table.rows))
    return Table([*table.names, _PLACE], table.rows, lambda _, name: places if name == _PLACE else table[name])


def kept_places(data: LabelledRows) -> Array:
    """Of rows that were `numbered`."""
    column = data.batch.table[_PLACE]
    assert isinstance(column, Numbers)
    return column.values


def weights_for(sample_weight: Any, table: Table) -> Floats:
    """Ones, if there are none."""
    if sample_weight is None:
        return np.ones(table.rows)
    column = column_for("sample_weight", sample_weight, table)
    if not isinstance(column, Numbers):
        raise InputError(f"The weight column {column.name!r} must hold numbers.")
    weight = checked_weights(column.values, table.rows, f"The weight column {column.name!r}")
    assert weight is not None
    if not weight.any():
        raise InputError("Every row's weight is zero.")
    return weight
