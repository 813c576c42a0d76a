"""What the rule and linear estimators share."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import validate_data

from icpath.design.partitions import Batch
from icpath.design.targets import check_labels, target_column
from icpath.errors import InputError
from icpath.fitting.requests import offsets_of
from icpath.losses.base import Loss
from icpath.losses.choice import LOSS_OF_OPTION, LOSSES, choose_loss
from icpath.losses.links import IDENTITY, Link
from icpath.model.additive import AdditiveModel
from icpath.model.records import Offset
from icpath.rule_model import RuleModel
from icpath.solver.settings import ICP
from icpath.solver.solution import Solution
from icpath.tables.columns import Column
from icpath.tables.follow_up import Outcome
from icpath.tables.frames import Table, as_table, positional_names


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierOptions:
    loss: str = "log_loss"
    margin: float | None = None
    pos_label: Any = None
    class_weight: str | Mapping[Any, float] | None = None

    _classifies: ClassVar[bool] = True


@dataclass(kw_only=True, eq=False, repr=False)
class RegressorOptions:
    loss: str = "squared_error"
    quantile: float | None = None
    delta: float | None = None
    power: float | None = None
    exposure: str | int | None = None

    _classifies: ClassVar[bool] = False


class ICPEstimator(BaseEstimator):  # type: ignore[misc]
    """Options are dataclass fields, so an estimator pickled before one was added has its default."""

    loss: str
    solver: ICP | None
    _classifies: ClassVar[bool]
    _shared_doc: ClassVar[str]
    _roles: tuple[str, ...] = ()  # the columns of X that fit was told hold the target and the weights

    _columns: list[str] | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{shared}", cls._shared_doc)

    def set_params(self, **params: Any) -> Self:
        """Set options. Those of the solver, such as ``solver__max_step``, work even if it is None."""
        if any(name.startswith("solver__") for name in params):
            params["solver"] = copy.copy(params.get("solver", self.solver)) or ICP()
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self._loss_link().multiplies
        tags.input_tags.allow_nan = True
        return tags

    def _loss_link(self) -> Link:
        """Never an error, since scikit-learn asks before any option has been checked."""
        return getattr(LOSSES.get(self.loss) if isinstance(self.loss, str) else self.loss, "link", IDENTITY)

    def _loss(self) -> Loss:
        options = {option: getattr(self, option, None) for option in LOSS_OF_OPTION}
        return choose_loss(self.loss, self._classifies, **options)

    def _target_columns(self, y: Any) -> tuple[str, ...]:
        """Those of X in which `y` says that the target is."""
        return (y,) if isinstance(y, str) else ()

    def _target(self, table: Table, y: Any, columns: Sequence[str], loss: Loss) -> Outcome:
        return target_of_fit(self, table[y] if isinstance(y, str) else y, loss)

    def _begin_fit(self, names: Sequence[str], named: bool, y: Any, weight: Any) -> list[str]:
        """Note the columns as scikit-learn does, and return those that are neither target nor weight."""
        self._roles = (*self._target_columns(y), *[weight] * isinstance(weight, str))
        columns = [name for name in names if name not in self._roles]
        self.n_features_in_, self._columns = len(columns), columns if named else None
        if named:
            self.feature_names_in_ = np.array(columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return columns

    def _batch(self, table: Table, y: Any, weight: Any, loss: Loss) -> tuple[list[str], tuple[Offset, ...], Batch]:
        if not table.rows or not table.names:
            what = "sample" if table.names else "feature"
            raise InputError(
                f"Found array with 0 {what}(s) (shape=({table.rows}, "
                f"{len(table.names)})) while a minimum of 1 is required."
            )
        columns = self._begin_fit(table.names, table.named, y, weight)
        offsets = offsets_of(self, columns, loss)
        target = self._target(table, y, columns, loss)
        weight = table[weight] if isinstance(weight, str) else weight
        return columns, offsets, Batch.checked(table, target, weight, offsets, loss.classifies)

    def _end_fit(self, model: AdditiveModel, solutions: Sequence[Solution], y: Any) -> RuleModel:
        self.solution_ = solutions[0] if len(solutions) == 1 else tuple(solutions)
        if model.classes:
            dtype = getattr(y, "dtype", None)
            self.classes_ = np.array(sorted(model.classes), dtype=dtype if isinstance(dtype, np.dtype) else None)
        return RuleModel(model)

    def _checked(self, X: Any) -> Table:
        """The rows under the model's names, after scikit-learn's checks of the columns."""
        table = as_table(X)
        known = getattr(self, "feature_names_in_", self._columns)
        own = list(positional_names(self.n_features_in_) if known is None else known)
        given = [name for name in table.names if name not in self._roles]
        if given == own and table.named == (known is not None):
            return table
        if table.named:
            import polars as pl

            X = pl.DataFrame(schema=given)
        validate_data(self, X if table.named else np.empty((0, len(given))), reset=False, skip_check_array=True)
        return table.renamed(own)


def target_of_fit(estimator: object, y: Any, loss: Loss) -> Column:
    """`y` as a column, with the errors and warnings that scikit-learn's users know."""
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    column = target_column(y)
    if (
        not isinstance(y, Column)
        and len(
            np.shape(y[:1]) if isinstance(y, list | tuple) else y.shape if hasattr(y, "shape") else np.asarray(y).shape
        )
        == 2
    ):
        message = "A column-vector y was passed when a 1d array was expected. Pass one column, such as y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
    check_labels(column, loss)
    return column
