"""The linear estimators: the optimizer on the columns themselves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from icpath.arrays import Array, Floats
from icpath.binning.targets import target_column
from icpath.errors import listed, warn
from icpath.estimators.base import ICPEstimator
from icpath.fitting.models import fit_linear_model
from icpath.fitting.options import LinearClassifierOptions, LinearOptions, LinearRegressorOptions, loss_of
from icpath.losses.links import class_probabilities
from icpath.model.additive import AdditiveModel, sparse_table
from icpath.model.extents import FarValues, far_limits, far_values, report_far
from icpath.model.features import SlottedRows
from icpath.rule_model import RuleModel, unwrap
from icpath.selection.linear.assembly import column_extents
from icpath.solver.matrices.storage import as_matrix
from icpath.tables.columns import Column, Levels, Numbers
from icpath.tables.frames import Table, as_table, positional_names
from icpath.threads import limit_threads

_SHARED_DOC = """directions : str, mapping or list, default="auto"
        "auto" gives a coefficient the sign of its column's weighted correlation with the target.
        "increasing" (+1) and "decreasing" (-1) declare the sign, and "free" (0) leaves it open. One
        word applies to every column, and a list goes by position. Those left out of a mapping stay "auto".
    bounds : mapping from column to (low, high), optional
        None or an infinity leaves a side open. Bounds that name a sign replace an automatic one.
    max_features : int, optional
        The most columns with a non-zero coefficient.
    max_l1, max_l2 : float, optional
        Limits on the norms of the coefficients.
    constraints : list of Constraint, optional
        `LinearConstraint`, `Ordering`, `OrderByStrength`, `MaxGroups`, or your own.
    categorical_features : list of columns, optional
        Columns whose numbers are codes. Like text, they get a coefficient for each level, of which one is 0 or
        left out unless there is a penalty.
    special_values : mapping from column to list, or one list for all columns, optional
        Codes that, like missing values, get a coefficient of their own if they have `min_support`.
    min_support : float, optional
        Levels with less weight are pooled. The default is as for rules, at most 30; 0 pools only past 64 levels.
    on_unseen : {"warn", "error", "ignore"}, default="warn"
        What predicting does about a level or a missing value that training never met. A number far outside the training
        range gets a warning, unless this is "ignore".
    offset : column, optional
        A column of X whose coefficient is 1. It stands outside all constraints, which number the
        other columns as if it were not there.
    groups : "auto", column or None, default="auto"
        A column of X that says which rows are of one customer or patient, and so are not independent evidence. It is
        no feature, and predicting does not need it. "auto" takes an identifier that repeats, if there is one.
    weight_kind : {"auto", "copies", "sampling"}, default="auto"
        As for rules. It decides how thin a level may be, and how reviews count the rows.
    ridge : float, default=0
        Adds ``ridge * sum(coef**2) / 2`` to the summed loss.
    fit_intercept : bool, default=True
    solver : ICP, optional
        How to search.
    random_state : int, Generator or None, default=0
        For random orders and restarts.
    n_jobs : int, optional
        Threads. The default is ``OMP_NUM_THREADS`` if that is set, and otherwise all cores.

    Attributes
    ----------
    model_ : RuleModel
        The terms whose coefficients are not zero, to print, explain, save and export. Its importances and
        stability bands come from a sample of 500 to 10,000 rows.
    coef_names_ : ndarray
        What each entry of `coef_` multiplies. A column of plain numbers has one, under its own name.
    solution_ : Solution
        Why the search stopped, which constraints bind, and its steps. With three or more classes,
        a tuple with one for each.
    n_features_in_ : int
    feature_names_in_ : ndarray"""

_AS_THEY_ARE = [np.float64, np.float32, np.int8, np.uint8, np.bool_]


@dataclass(kw_only=True, eq=False, repr=False)
class _LinearEstimator(ICPEstimator, LinearOptions):
    _shared_doc = _SHARED_DOC

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_offset" in state:  # from release 1.0, which took plain numbers alone and kept no model
            offset, labels = state.pop("_offset"), state.pop("_labels")
            names = labels or state.get("feature_names_in_", positional_names(state["n_features_in_"]))
            state |= {
                "_offsets": (offset,) if offset else (),
                "_is_plain": True,
                "coef_names_": np.array(names, dtype=object),
            }
        super().__setstate__(state)

    @property
    def model_(self) -> RuleModel:
        check_is_fitted(self, "coef_")
        if "_model" not in vars(self):
            raise AttributeError(
                "Release 1.0 fitted this estimator, and kept no summary of its rows. Fit it again for model_."
            )
        return self._model

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : frame, array or sparse matrix
            With text, dates and missing values as they are.
        y, sample_weight : array or str
            The values, or the name of the column of `X` that holds them.
        """
        has_options = self.categorical_features is not None or self.special_values is not None
        plain = None if has_options or isinstance(y, str) or isinstance(sample_weight, str) else _plain_matrix(X)
        table, matrix = _read(X, plain)
        target = y if loss_of(self).classifies else _as_amounts(y)
        fit, inputs = fit_linear_model(self, table, target, sample_weight, matrix)
        model, solutions = fit.model, fit.solutions
        self._is_plain, self._offsets = plain is not None, inputs.offsets
        self._model = self._end_fit(inputs, model, solutions, y if isinstance(y, str | Column) else np.asarray(y))
        if self._is_plain and table.named and not any(isinstance(name, str) for name in getattr(X, "columns", [""])):
            del self.feature_names_in_  # scikit-learn keeps only names that are text

        # Coefficients follow the columns of X, among which an offset has the coefficient 1 and the groups 0.
        fixed = {each.column: 1.0 for each in self._offsets}
        if self._groups is not None:
            fixed.setdefault(self._groups, 0.0)
        owners = [fit.layout.names[owner] for owner in fit.layout.owners.tolist()]
        places = [table.place(str(name)) for name in (*owners, *fixed)]
        order, side = np.argsort(places, kind="stable"), -1.0 if model.target.events == [0] else 1.0
        self.coef_names_ = np.array([*fit.layout.labels, *fixed], dtype=object)[order]
        coef = side * np.array([np.r_[each.coef, list(fixed.values())][order] for each in solutions]) + 0.0
        intercept: Any = side * np.array(model.intercepts)
        self.coef_: Floats = coef if model.classes else coef[0]
        self.intercept_: Any = intercept if model.classes else float(intercept[0])
        return self

    def _scores(self, X: Any) -> Floats:
        """By row and score; with two classes, in favour of the second."""
        check_is_fitted(self, "coef_")
        with limit_threads(self.n_jobs):
            matrix = _plain_matrix(X) if self._is_plain and self._groups is None else None
            if matrix is None:
                model = unwrap(self.model_)
                table = X if _is_sparse(X) else self._checked(X)
                scores = model.scores(model.rows_of(table, self.on_unseen))
                return (scores if scores.ndim == 2 else scores[:, None]) * (-1.0 if model.target.events == [0] else 1.0)
            validate_data(self, X if hasattr(X, "columns") else matrix, reset=False, skip_check_array=True)
            names, coef = self.coef_names_.tolist(), np.array(np.atleast_2d(self.coef_), dtype=float)
            scores = np.zeros((matrix.shape[0], len(coef))) + self.intercept_
            for offset in self._offsets:
                place = names.index(offset.column)
                scores += offset.values(_one_column(matrix, place, offset.column))[:, None] * coef[:, place]
                coef[:, place] = 0
            columns = as_matrix(matrix, None, names)
            if len(scores) and self.on_unseen != "ignore" and "_model" in vars(self):  # release 1.0's pickles have none
                _report_far(unwrap(self.model_), matrix, names)
            return np.asarray(scores + np.stack([columns.times(each) for each in coef], axis=1))


def _as_amounts(y: Any) -> Any:
    """Durations and dates count in their own unit, and numbers may be text."""
    if isinstance(y, str | Column) or y is None or np.asarray(y).dtype.kind not in "mMOU":
        return y
    try:
        return Numbers(target_column(y).name, np.asarray(y).astype(float).ravel())
    except (TypeError, ValueError):
        return y


def _one_column(matrix: Any, place: int, name: str) -> Table:
    read = sparse_table if _is_sparse(matrix) else as_table
    return read(matrix[:, [place]]).renamed([name])


def _report_far(model: AdditiveModel, matrix: Any, names: list[str]) -> None:
    """Only the columns whose extremes are far out are read again."""
    places, notes = {name: place for place, name in enumerate(names)}, list[FarValues]()
    least, greatest = column_extents(matrix)
    for feature in (each for each in model.features if each.extent):
        (low, high), place = far_limits(feature), places[feature.name]
        if float(least[place]) < low or float(greatest[place]) > high:
            notes += far_values([feature], SlottedRows.of([feature], _one_column(matrix, place, feature.name))[0])
    report_far(notes)


def _is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def _read(X: Any, matrix: Any) -> tuple[Table, Any]:
    """X as a table, and the `_plain_matrix` of it if that is what the terms are."""
    if _is_sparse(X):
        return sparse_table(X.tocsc() if matrix is None else matrix), matrix
    table = as_table(X)
    if matrix is None or matrix is X:
        return table, matrix
    with_levels = [column for column in map(table.__getitem__, table.names) if isinstance(column, Levels)]
    if coded := [column.name for column in with_levels if not isinstance(column.levels[0], bool)]:
        warn(f"The levels of {listed(coded)} are used as numbers. For a coefficient each, set categorical_features.")
        return Table(table.names, table.rows, lambda at, name: Numbers(name, matrix[:, at]), named=table.named), matrix
    return table, None if with_levels else matrix  # a boolean is a rule, which the exports read as a boolean


def _plain_matrix(X: Any) -> Any:
    """X as numbers, in its own type if the kernels take that. None if it has words, dates or missing values."""
    try:
        table = as_table(X) if hasattr(X, "columns") else None
        for column in map(table.__getitem__, table.names) if table else ():
            if isinstance(column, Levels):
                np.array(column.levels, dtype=float)  # which fails sooner than converting the whole frame would
            elif column.is_date or column.is_duration:
                return None
        matrix = check_array(X, accept_sparse="csr", dtype=_AS_THEY_ARE, ensure_all_finite=False)
    except (TypeError, ValueError):
        return None
    values = matrix.data if _is_sparse(matrix) else matrix
    return None if np.ma.is_masked(X) or np.isnan(values.min(initial=0)) else matrix


@dataclass(kw_only=True, eq=False, repr=False)
class ICPLinearClassifier(ClassifierMixin, _LinearEstimator, LinearClassifierOptions):  # type: ignore[misc]
    """A linear classifier whose coefficients obey what you know.

    With three or more classes each is fitted against the rest, under the constraints by itself.

    Parameters
    ----------
    loss : {"log_loss", "hinge"}, default="log_loss"
        Only log loss gives probabilities.
    margin : float, optional
        Of the hinge loss; 1 by default.
    pos_label : class label, optional
        With two classes, the one that directions, bounds and other constraints speak of, and
        `solution_` too. The default is ``classes_[1]``, which `coef_` always speaks of.
    class_weight : "balanced" or mapping, optional
        Multiplies each class's weights. Probabilities then describe the reweighted classes.
    {shared}
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray
    """

    def decision_function(self, X: Any) -> Floats:
        """The score in favour of ``classes_[1]``; with more classes, each one's score."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)])

    @available_if(lambda self: self._loss_link().gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return class_probabilities(self.decision_function(X))


@dataclass(kw_only=True, eq=False, repr=False)
class ICPLinearRegressor(RegressorMixin, _LinearEstimator, LinearRegressorOptions):  # type: ignore[misc]
    """A linear or generalised linear model whose coefficients obey what you know.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", "absolute_error", "quantile" or "huber"; or with a log link, "poisson",
        "gamma" or "tweedie".
    quantile, delta, power : float, optional
        Of the quantile (0.5), Huber (1.345 robust standard deviations of the target) and Tweedie
        (1.5) loss.
    exposure : column, optional
        Under a log link, a column of X whose logarithm is the offset.
    cap : float, optional
        Under the gamma or Tweedie loss, the lines are fitted to losses capped at this amount, and the excess is
        loaded onto the base. Under gamma it is on each claim, which any `exposure` counts; under Tweedie, on each row.
    {shared}
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    """

    def predict(self, X: Any) -> Floats:
        """The prediction, in the target's units."""
        scores = self._scores(X)[:, 0]
        return loss_of(self).link.inverse(scores)
