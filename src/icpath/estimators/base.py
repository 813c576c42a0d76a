"""What the rule and linear estimators share."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from icpath.fitting.inputs import Inputs
from icpath.losses.choice import LOSSES
from icpath.losses.links import IDENTITY, Link
from icpath.model.additive import AdditiveModel
from icpath.rule_model import RuleModel
from icpath.solver.settings import ICP
from icpath.solver.solution import Solution
from icpath.tables.frames import Table, as_table, positional_names


class ICPEstimator(BaseEstimator):  # type: ignore[misc]
    """Options are dataclass fields, so an estimator pickled before one was added has its default."""

    loss: str
    solver: ICP | None
    _shared_doc: ClassVar[str]
    _roles: tuple[str, ...] = ()  # the columns of X that fit was told hold the target and the weights

    _groups: str | None = None  # a column of X that scoring does not need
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

    def _end_fit(self, inputs: Inputs, model: AdditiveModel, solutions: Sequence[Solution], y: Any) -> RuleModel:
        """Note the columns and the classes as scikit-learn does."""
        self._roles, self._groups = tuple(inputs.outcomes), model.training.groups
        self.n_features_in_, self._columns = len(inputs.columns), inputs.columns if inputs.named else None
        if inputs.named:
            self.feature_names_in_ = np.array(inputs.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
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
        if self._groups is not None and table.named == (known is not None):
            without = [name for name in own if name != self._groups]
            if not table.named and len(given) == len(without):
                return table.renamed(without)
            if table.named and [name for name in given if name != self._groups] == without:
                return table
        if table.named:
            import polars as pl

            X = pl.DataFrame(schema=given)
        validate_data(self, X if table.named else np.empty((0, len(given))), reset=False, skip_check_array=True)
        return table.renamed(own)
