"""The rule estimators."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from icpath.arrays import Array, Floats
from icpath.estimators.base import ICPEstimator
from icpath.fitting.models import fit_rule_model
from icpath.fitting.options import RuleClassifierOptions, RuleOptions, RuleRegressorOptions
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.frames import Table
from icpath.tables.lazy import is_lazy, map_rows
from icpath.threads import limit_threads

if TYPE_CHECKING:
    import polars as pl

_OUTPUT_NAMES = {"predict": "prediction", "decision_function": "score", "predict_proba": "probability"}
_SHARED_DOC = """max_rules : int, "auto" or None, default=20
        The most rules and ramps; with three or more classes, the most for each. "auto" takes the smallest
        size, up to 40, about as good as the best in five-fold cross-validation. None
        keeps every rule that pays for itself.
    max_features : int, optional
        The most columns that the whole model may use.
    max_conditions : {1, 2}, default=1
        2 allows rules that join two conditions.
    pairs : list of pairs of columns, optional
        The only features that a rule may join, such as ``[("age", "use")]``, whatever `max_conditions` says.
    slopes : bool or list of columns, default=False
        Allows ramps, on every number and date or on those named: terms that pass from one level to another in a
        straight line between two knots.
    directions : str, mapping or list, default="auto"
        "auto" gives each rule the sign of its base rate. "increasing" (+1), "decreasing" (-1),
        "monotone", "peak", "valley", "convex" and "concave" declare a shape instead, and "free" (0) nothing.
        The last two shapes are made of ramps, whatever `slopes` says. One word applies to every feature,
        and a list goes by position. Those left out of a mapping stay "auto".
    false_discovery : float or None, default=0.1
        The chance that the screen admits anything if nothing is real. Beside real features, the share
        of those admitted, or of 15 if they are fewer, that may be noise. One that does not pass
        gets a rule only on much stronger evidence. None lifts the screen.
    include : list of columns, optional
        Features that must have a line, whatever the screen says.
    candidates : "bins", "boosting", mapping or tree ensemble, default="bins"
        Where thresholds come from: every bin boundary; 100 boosted stumps; your own cut points
        for the features named; or the splits of a scikit-learn, LightGBM or XGBoost ensemble.
    closed : {"right", "left"}, default="right"
        Which end of an interval belongs to it: "right" writes ``age > 64``, and "left" ``age >= 65``.
    categorical_features : list of columns, optional
        Columns whose numbers are codes.
    special_values : mapping from column to list, or one list for all columns, optional
        Codes that stand outside a feature's order and get lines of their own.
    offset : column, optional
        A column of X that is added to the score as it is.
    groups : "auto", column or None, default="auto"
        A column of X that says which rows are of one customer or patient, and so are not independent evidence. It is
        no feature, and predicting does not need it. "auto" takes an identifier that repeats, if there is one.
    weight_kind : {"auto", "copies", "sampling"}, default="auto"
        Whether a `sample_weight` is so many copies of its row, or leaves it one observation, as a
        survey weight or an exposure does. "auto" means copies, except for weights that are fractions,
        that depend only on the class, or that under a log link turn rates into whole counts.
    ridge : float, optional
        Adds ``ridge * sum(coef**2) / 2`` to the summed loss. By default each feature's is
        estimated from the data.
    rule_cost : float, optional
        The log-likelihood that a rule must gain. The default grows with the number of
        thresholds or levels that its feature offers. Unless `false_discovery` is None, it is raised
        for features that fail the screen, for noisy ranges and for grouped rows.
    min_support : float, optional
        The least weight on each side of a rule, below which levels are also pooled. The default
        grows with the square root of the number of observations.
    max_l1, max_l2 : float, optional
        Limits on the norms of the rules' coefficients.
    constraints : list of Constraint, optional
        `Bounds`, `OrderByStrength`, `MaxGroups`, or your own.
    on_unseen : {"warn", "error", "ignore"}, default="warn"
        What predicting does about a value that training never met. A number far outside the training
        range gets a warning, unless this is "ignore".
    solver : ICP, optional
        How to search.
    random_state : int, Generator or None, default=0
        For random orders, restarts and cross-validation. The default search draws nothing.
    n_jobs : int, optional
        Threads. The default is ``OMP_NUM_THREADS`` if that is set, and otherwise all cores.

    Attributes
    ----------
    model_ : RuleModel
    n_rules_ : int
    screening_ : DataFrame
        Each ``feature``, the ``p_value`` of its own test, and the ``result``: "in the model", or why it is not.
    path_ : tuple of RuleModel
        ``path_[k]`` is the best model met with at most k rules (for each class); the last is `model_`.
    cv_losses_ : ndarray of shape (5, 41) or None
        With ``max_rules="auto"``, the held-out mean loss by fold and size.
    solution_ : Solution
        The record of the search. With three or more classes, a tuple with one for each.
    n_features_in_ : int
    feature_names_in_ : ndarray"""


@dataclass(kw_only=True, eq=False, repr=False)
class RuleEstimator(ICPEstimator, RuleOptions):
    _shared_doc = _SHARED_DOC

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the rules.

        Parameters
        ----------
        X : frame or array
            pandas, polars, Arrow or NumPy, with text and missing values as they are. A polars
            LazyFrame is streamed, and a Dask frame or array is fitted where it lies.
        y : array or str
            The target, or the name of the column of `X` that holds it.
        sample_weight : array or str, optional
            Likewise. See `weight_kind`.
        """
        self._fit, inputs = fit_rule_model(self, X, y, sample_weight)
        self.model_ = self._end_fit(inputs, self._fit.model, self._fit.solutions, y)
        self.n_rules_, self.cv_losses_ = len(self.model_.rules), self._fit.cv_losses
        return self

    @property
    def path_(self) -> tuple[RuleModel, ...]:
        check_is_fitted(self)
        return (*map(RuleModel, self._fit.smaller_models()), self.model_)

    @property
    def screening_(self) -> "pl.DataFrame":
        import polars as pl

        check_is_fitted(self)
        rows = [(name, self._fit.p_values.get(name), result) for name, result in self._fit.model.search_results.items()]
        schema = {"feature": pl.String, "p_value": pl.Float64, "result": pl.String}
        return pl.DataFrame(rows, schema=schema, orient="row").sort("p_value", nulls_last=True, maintain_order=True)

    def _apply(self, method: str, X: Any) -> Any:
        check_is_fitted(self)
        if is_lazy(X):
            return map_rows(X, partial(self._apply, method), _OUTPUT_NAMES[method], sorted(self.model_.classes))
        with limit_threads(self.n_jobs):
            return getattr(self, f"_{method}")(self._checked(X))

    def _predict(self, table: Table) -> Any:
        return self.model_.predict(table, on_unseen=self.on_unseen)

    def predict(self, X: Any) -> Array:
        """The prediction for each row. For lazy input, it is lazy too."""
        return self._apply("predict", X)  # type: ignore[no-any-return]


@dataclass(kw_only=True, eq=False, repr=False)
class ICPRuleClassifier(ClassifierMixin, RuleEstimator, RuleClassifierOptions):  # type: ignore[misc]
    """A short list of rules that tells classes apart, in which no rule points the wrong way.

    Parameters
    ----------
    loss : {"log_loss", "hinge", "ordinal"}, default="log_loss"
        The hinge loss gives no probabilities. "ordinal" is proportional odds: one score for classes in an order.
    class_order : list, optional
        For the ordinal loss, the classes from lowest to highest. By default that is the order of an ordered
        category, or of numbers.
    margin : float, optional
        Of the hinge loss; 1 by default.
    pos_label : class label, optional
        The class that scores and directions speak of. With two classes the default is the later
        one in sorted order.
    class_weight : "balanced" or mapping, optional
        Multiplies each class's weights. Probabilities then describe the reweighted classes, and
        no longer the real rates.
    {shared}
    classes_ : ndarray
        Sorted, as scikit-learn expects. ``model_.classes`` has ordered classes in their order.
    """

    @property
    def _places(self) -> list[int]:
        """Of `classes_` among the model's classes."""
        classes = self.model_.classes
        return sorted(range(len(classes)), key=classes.__getitem__)

    def _predict(self, table: Table) -> Array:
        found = unwrap(self.model_).class_indices(self.model_.score(table, on_unseen=self.on_unseen))
        return self.classes_[np.argsort(self._places)[found]]

    def _decision_function(self, table: Table) -> Floats:
        if unwrap(self.model_).target.is_ordered:
            logs = np.log(np.maximum(self._predict_proba(table), 1e-300))
            return np.asarray(logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs)
        scores: Floats = self.model_.score(table, on_unseen=self.on_unseen)
        return -scores if scores.ndim == 1 and self.model_.pos_label == self.model_.classes[0] else scores

    def _predict_proba(self, table: Table) -> Any:
        found = self.model_.predict_proba(table, on_unseen=self.on_unseen)
        return found[:, self._places] if unwrap(self.model_).target.is_ordered else found

    def decision_function(self, X: Any) -> Floats:
        """The score in favour of ``classes_[1]``, whatever `pos_label` is; or each class's score.

        For three or more ordered classes it is the logarithm of each one's probability. Their one score is
        ``model_.score``.
        """
        return self._apply("decision_function", X)  # type: ignore[no-any-return]

    @available_if(lambda self: self._loss_link().gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return self._apply("predict_proba", X)  # type: ignore[no-any-return]


@dataclass(kw_only=True, eq=False, repr=False)
class ICPRuleRegressor(RegressorMixin, RuleEstimator, RuleRegressorOptions):  # type: ignore[misc]
    """A short list of rules that predicts an amount, in which no rule points the wrong way.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", "absolute_error", "quantile" or "huber"; or with a log link, so that
        rules multiply, "poisson", "gamma" or "tweedie".
    quantile, delta, power : float, optional
        Of the quantile (0.5), Huber (1.345 robust standard deviations of the target) and Tweedie
        (1.5) loss.
    exposure : column, optional
        Under a log link, a column of X whose logarithm is the offset.
    cap : float, optional
        Under the gamma or Tweedie loss, the lines are fitted to losses capped at this amount, and the excess is
        loaded onto the base. Under gamma it is on each claim, which any `exposure` counts; under Tweedie, on each row.
    {shared}
    """
