"""What a fit is given: which column has which role, and the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from icpath.binning.directions import by_name
from icpath.binning.rows.events import follow_up_of, named_columns
from icpath.binning.targets import check_labels, target_column
from icpath.errors import InputError, check_number, listed, warn
from icpath.fitting.groups import is_automatic
from icpath.fitting.options import Options, SurvivalOptions, loss_of
from icpath.losses.base import Loss
from icpath.model.records import Cap, Offset
from icpath.tables.columns import Column
from icpath.tables.follow_up import Outcome
from icpath.tables.frames import Table


@dataclass(frozen=True)
class Inputs:
    """A fit's options, and the roles that they give the columns of X.

    Attributes
    ----------
    outcomes : set of str
        The columns that `y` and `sample_weight` name, if they are names.
    columns : list of str
        All the others. The offsets, the entry, the strata and the groups are among them.
    named : bool
        False if the names only stand for positions.
    groups : str or None
        As the user named it. One that a fit finds is in its request.
    """

    options: Options
    loss: Loss
    outcomes: set[str]
    columns: list[str]
    named: bool
    offsets: tuple[Offset, ...]
    entry: str | None
    strata: str | None
    groups: str | None
    cap: Cap | None

    @classmethod
    def of(cls, options: Options, names: Sequence[str], named: bool, y: Any, weight: Any) -> Self:
        loss, targets = loss_of(options), named_columns(y) if isinstance(options, SurvivalOptions) else ()
        outcomes = {each for each in (y, weight, *targets) if isinstance(each, str)}
        columns = [name for name in names if name not in outcomes]
        roles = [_column(options, role, columns) for role in ("exposure", "offset", "entry", "strata")]
        taken = [name for name in roles if name is not None]
        if len(set(taken)) < len(taken):
            raise InputError(f"The exposure, offset, entry and strata must be different columns, not {listed(taken)}.")
        exposure, offset, entry, strata = roles
        if exposure is not None and not loss.link.multiplies:
            raise InputError(f"exposure needs a loss with a log link (poisson, gamma or tweedie), not {loss.name!r}.")
        offsets = tuple(Offset(name, name == exposure) for name in (exposure, offset) if name is not None)
        groups = None if is_automatic(options) else _column(options, "groups", columns)
        cap = _cap(getattr(options, "cap", None), loss, exposure, is_weighted=weight is not None)
        return cls(options, loss, outcomes, columns, named, offsets, entry, strata, groups, cap)

    @property
    def features(self) -> list[str]:
        """The columns that have no role."""
        roles = {*(each.column for each in self.offsets), self.entry, self.strata, self.groups}
        return [name for name in self.columns if name not in roles]


def _cap(amount: Any, loss: Loss, exposure: str | None, *, is_weighted: bool) -> Cap | None:
    """A severity's is on each claim. Years say nothing of how large a loss is, so any other is on each row's total."""
    if amount is None:
        return None
    if not loss.link.multiplies or loss.is_for_counts:
        raise InputError(f"cap is for amounts under the gamma or the tweedie loss, and not for {loss.name!r}.")
    if is_weighted and exposure is None and not loss.is_for_severity:
        raise InputError(
            "With weights and no exposure the target may be a cost per year, on which a cap would cut the small "
            "losses of short policies. Give each policy's total cost as the target, and name its exposure."
        )
    return Cap(check_number("cap", amount, above=0), exposure if loss.is_for_severity else None)


def _column(options: Options, role: str, columns: Sequence[str]) -> str | None:
    given = getattr(options, role, None)
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, str | int | np.integer):
        raise InputError(f"{role} must be the name of one column of X, not {given!r:.80}.")
    (name,) = by_name(role, {given: None}, columns)
    return name


def checked_target(inputs: Inputs, table: Table, y: Any) -> Outcome:
    """With the errors and warnings that scikit-learn's users know."""
    if inputs.loss.is_for_times:
        return follow_up_of(table, y, inputs.entry, inputs.strata)
    if y is None:
        raise InputError(f"{type(inputs.options).__name__} requires y to be passed, but the target y is None.")
    y = table[y] if isinstance(y, str) else y
    column = target_column(y)
    if not isinstance(y, Column) and _dimensions(y) == 2:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Pass one column, such as y.ravel()."
        warn(message, DataConversionWarning)
    check_labels(column, inputs.loss)
    return column


def _dimensions(y: Any) -> int:
    if isinstance(y, list | tuple):
        return np.ndim(y[:1])
    return len(y.shape) if hasattr(y, "shape") else np.asarray(y).ndim
