"""What a fit is given: which column has which role, and the rows as a checked batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from icpath.binning.rows.events import follow_up_of, named_columns
from icpath.binning.rows.partitions import Batch, InMemory
from icpath.binning.rows.repeats import Suspects
from icpath.binning.targets import check_labels, target_column
from icpath.errors import InputError, warn
from icpath.fitting.groups import given_groups, is_automatic, suspects
from icpath.fitting.options import Options, SurvivalOptions
from icpath.fitting.requests import offsets_of, timing_columns
from icpath.losses.base import Loss
from icpath.model.records import Offset
from icpath.tables.columns import Column
from icpath.tables.follow_up import Outcome
from icpath.tables.frames import Table


@dataclass(frozen=True)
class Inputs:
    """The columns of X.

    Attributes
    ----------
    targets, weights : tuple of str
        Those that `y` and `sample_weight` name, if they are names.
    columns : list of str
        All the others.
    named : bool
        False if the names only stand for positions.
    groups : str or None
        The one of the `columns` that holds the groups.
    """

    targets: tuple[str, ...]
    weights: tuple[str, ...]
    columns: list[str]
    named: bool
    offsets: tuple[Offset, ...]
    groups: str | None

    @classmethod
    def of(cls, options: Options, loss: Loss, names: Sequence[str], named: bool, y: Any, weight: Any) -> Self:
        targets = named_columns(y) if isinstance(options, SurvivalOptions) else _name(y)
        taken = {*targets, *_name(weight)}
        columns = [name for name in names if name not in taken]
        offsets, groups = offsets_of(options, columns, loss), given_groups(options, columns)
        return cls(targets, _name(weight), columns, named, offsets, groups)

    def suspects(self, options: Options, table: Table, *, is_whole: bool) -> Suspects:
        """The columns that may yet be found to hold the groups."""
        roles = [*(each.column for each in self.offsets), *timing_columns(options, self.columns)]
        return suspects(options, table, self.columns, roles, is_whole)


def _name(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else ()


def checked_rows(
    options: Options, loss: Loss, table: Table, y: Any, weight: Any, *, seeks_groups: bool = True
) -> tuple[Inputs, Batch]:
    if not table.rows or not table.names:
        what = "sample" if table.names else "feature"
        raise InputError(
            f"Found array with 0 {what}(s) (shape=({table.rows}, {len(table.names)})) while a minimum of 1 is required."
        )
    inputs = Inputs.of(options, loss, table.names, table.named, y, weight)
    target: Outcome = (
        follow_up_of(table, y, *timing_columns(options, inputs.columns))
        if isinstance(options, SurvivalOptions)
        else _target(options, table[y] if isinstance(y, str) else y, loss)
    )
    weight = table[weight] if isinstance(weight, str) else weight
    batch = Batch.checked(table, target, weight, inputs.offsets, loss.classifies)
    if seeks_groups and is_automatic(options):
        inputs = replace(
            inputs, groups=inputs.suspects(options, batch.table, is_whole=True).identifier(InMemory(batch))
        )
    return inputs, batch.grouped_by(inputs.groups, inputs.columns)


def _target(options: Options, y: Any, loss: Loss) -> Column:
    """`y` as a column, with the errors and warnings that scikit-learn's users know."""
    if y is None:
        raise InputError(f"{type(options).__name__} requires y to be passed, but the target y is None.")
    column = target_column(y)
    if not isinstance(y, Column) and _dimensions(y) == 2:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Pass one column, such as y.ravel()."
        warn(message, DataConversionWarning)
    check_labels(column, loss)
    return column


def _dimensions(y: Any) -> int:
    if isinstance(y, list | tuple):
        return np.ndim(y[:1])
    return len(y.shape) if hasattr(y, "shape") else np.asarray(y).ndim
