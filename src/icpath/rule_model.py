"""The model as users hold it."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError
from icpath.model.additive import ON_UNSEEN, AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.neutral import fitted_term_values
from icpath.model.records import Change
from icpath.model.survival import check_survival, checked_times, survival_of
from icpath.model.table import figures as table, layout as table_layout
from icpath.model.table.presenting import presented, with_horizons
from icpath.model.table.risks import groups_of, risk_records
from icpath.model.terms import Rule, Term
from icpath.storage import files
from icpath.tables.columns import Level
from icpath.tables.lazy import is_lazy, map_rows

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, repr=False)
class RuleModel:
    """An immutable sum of terms. Get one from an estimator's ``model_``, or from `load`.

    Methods that take `X` accept a pandas, polars or Arrow table, a mapping of columns, or one row
    as a mapping. They match columns by name, and need only those in `columns`. Their `on_unseen`
    says what to do about a value that training never met: "warn", "error" or "ignore".
    `score`, `predict`, `predict_proba` and `points` return NumPy arrays, or something lazy for a
    polars LazyFrame or a Dask collection.

    With three or more classes, an explanation is of one class's score: that of `label`, which by
    default is `pos_label`. A `cutoff` is a score, or for a points model a number of points.
    """

    _model: AdditiveModel
    _checksum: str | None = field(default=None, compare=False)  # of the file that it was read from

    @property
    def terms(self) -> tuple[Term, ...]:
        """Every fitted term, with its ``features``, ``text``, ``coef`` and, with three or more classes, ``label``.

        The neutral lines of values that training met seldom or never are in the `table`, and not among these.
        """
        return self._model.fitted_terms

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The terms that are conditions, before consolidation."""
        return self._model.rules

    @property
    def intercept(self) -> float | tuple[float, ...]:
        """With three or more classes, one for each."""
        intercepts = self._model.intercepts
        return intercepts[0] if len(intercepts) == 1 else intercepts

    @property
    def thresholds(self) -> tuple[float, ...]:
        """For ordered classes: the log-odds of lying above each but the last are the score less its threshold."""
        return self._model.thresholds

    @property
    def changes(self) -> tuple[Change, ...]:
        """What was done since the fit.

        Each has a ``description``, ``reason``, ``author``, ``date``, ``loss_before`` and ``loss_after``.
        """
        return self._model.changes

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that the terms use."""
        return self._model.names

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that scoring needs: the features, and any offset."""
        return self._model.columns

    @property
    def classes(self) -> tuple[Level, ...]:
        """The class labels, in the order of `predict_proba`; empty for regression."""
        return self._model.classes

    @property
    def pos_label(self) -> Level | None:
        """The class that a higher score speaks for."""
        return self._model.pos_label

    @property
    def settings(self) -> dict[str, Any]:
        """The options with which the model was fitted."""
        return self._model.settings

    def score(self, X: Any, *, on_unseen: str = "warn") -> Any:
        """The intercept plus the terms, held within any `Collar`, plus any offset.

        Under log loss this is the log-odds of `pos_label`; under a log link, the logarithm of the
        prediction; for survival, that of the relative hazard. With three or more classes there is a column for each,
        unless they are ordered.
        """
        if on_unseen in ON_UNSEEN and (score := self._model.one_score(X)) is not None:
            return np.array([score])
        if is_lazy(X):
            return self._lazily(self.score, X, on_unseen, "score")
        return self._model.scores(self._model.rows_of(X, on_unseen))

    def _lazily(self, method: Any, X: Any, on_unseen: str, name: str) -> Any:
        return map_rows(X, partial(method, on_unseen=on_unseen), name, self.classes)

    def predict(self, X: Any, *, on_unseen: str = "warn") -> Any:
        """The likeliest class; for regression, an amount in the target's units; for survival, the relative hazard."""
        if is_lazy(X):
            return self._lazily(self.predict, X, on_unseen, "prediction")
        return self._model.predictions(self.score(X, on_unseen=on_unseen))

    def predict_proba(self, X: Any, *, on_unseen: str = "warn") -> Any:
        """Each class's probability, in the order of `classes`. The hinge loss gives none."""
        if not self._model.target.link.gives_probabilities:
            raise InputError(f"The {self._model.target.loss.name} loss gives no probabilities; log_loss does.")
        if is_lazy(X):
            return self._lazily(self.predict_proba, X, on_unseen, "probability")
        return self._model.probabilities(self.score(X, on_unseen=on_unseen))

    def survival(self, X: Any, times: Any, *, on_unseen: str = "warn") -> Any:
        """For a survival model, each row's chance of no event up to and at each time, by row and time.

        One number for `times` gives one value for each row. Past the last follow-up the chance is NaN, with a warning.
        With strata, `X` needs their column too.
        """
        check_survival(self._model, "survival curves")
        checked = checked_times(times)
        if is_lazy(X):
            return map_rows(
                X, partial(self.survival, times=times, on_unseen=on_unseen), "survival", [*map(number_text, checked)]
            )
        found = survival_of(self._model, self._model.rows_of(X, on_unseen), checked)
        return found if np.ndim(times) else found[:, 0]

    def risk_group(self, X: Any, *, on_unseen: str = "warn") -> Any:
        """The name of each row's risk group, for a bedside score that has them."""
        if not (self._model.points and self._model.points.groups):
            raise InputError("This model has no risk groups. Make some with bedside_score(risk_groups=...).")
        if is_lazy(X):
            return self._lazily(self.risk_group, X, on_unseen, "risk_group")
        return groups_of(self._model, self.score(X, on_unseen=on_unseen))

    def points(self, X: Any, *, on_unseen: str = "warn") -> Any:
        """Each row's whole points, for a model from `scorecard` or `bedside_score`."""
        if self._model.points is None:
            raise InputError("This model has no points. Make one that has with scorecard or bedside_score.")
        if is_lazy(X):
            return self._lazily(self.points, X, on_unseen, "points")
        return self._model.points_of(self.score(X, on_unseen=on_unseen))

    def term_matrix(self, X: Any, *, on_unseen: str = "warn") -> Floats:
        """Each term's value, by row and term. Times the coefficients, plus intercept and offset, it is the score.

        That is before any collar. On a neutral line, each term of the feature counts by its training mean, plus the
        least change that gives the line's score.
        """
        return fitted_term_values(self._model, self._model.rows_of(X, on_unseen))

    def rule_matrix(self, X: Any, *, on_unseen: str = "warn") -> Array:
        """Which rules hold: a boolean array with a row for each row and a column for each rule."""
        return self._holding(X, self.rules, on_unseen)

    def _holding(self, X: Any, rules: Sequence[Rule], on_unseen: str) -> Array:
        rows = self._model.rows_of(X, on_unseen)
        holds: Array = np.empty((len(rules), rows.table.rows), dtype=bool)
        for rule, own in zip(rules, holds, strict=True):
            own[:] = self._model.parts[0].term_values(rule, rows.table)
        return holds.T

    def fired(self, X: Any, *, on_unseen: str = "warn") -> list[tuple[Rule, ...]]:
        """For each row, the rules that hold, and then one for each neutral line that it is on, which adds the rest."""
        rules = [term for term in self._model.terms if isinstance(term, Rule)]
        return [tuple(itertools.compress(rules, holds)) for holds in self._holding(X, rules, on_unseen).tolist()]

    def contributions(self, X: Any, *, label: Level | None = None, on_unseen: str = "warn") -> "pl.DataFrame":
        """Each row's score by source: the intercept, each feature, any offset, and any collar. They sum to it.

        A term on two features gives half to each of its features.
        """
        from icpath.explain.contributions import contributions

        return contributions(self._model, self._model.part(label), self._model.rows_of(X, on_unseen))

    def importances(self, *, label: Level | None = None) -> "pl.DataFrame":
        """How far each feature's lines moved the training rows' scores from their mean, on average.

        On a slope this is an estimate, from the tenths of the feature's training values.
        """
        from icpath.explain.contributions import importances

        return importances(self._model, self._model.parts if label is None else [self._model.part(label)])

    def reasons(
        self,
        X: Any,
        n: int = 3,
        *,
        cutoff: float | None = None,
        reference: Any = None,
        adverse: str | None = None,
        label: Level | None = None,
        on_unseen: str = "warn",
    ) -> "pl.DataFrame":
        """The `n` features that cost each row the most, worst first. Ties go to the earlier feature.

        Parameters
        ----------
        cutoff : float, optional
            Compare with those who just pass it: the tenth of the passing `reference` rows that
            is nearest to it.
        reference : frame, optional
            The rows to compare with. The default is the average training row.
        adverse : {"high", "low"}, optional
            Which end of the score, or of the points, is the bad one. The default is the end at
            which `pos_label` is likelier, or the amount greater. If none was named, "bad" is worse than "good".

        Returns
        -------
        DataFrame
            For each rank k: ``reason_k``, the feature; ``reason_k_line``, the row's interval or
            levels; ``reason_k_value``, its number, or ``reason_k_level``, its level or date; and
            ``reason_k_cost``, in score or points. If the model was `presented` with them, also
            ``reason_k_label`` and ``reason_k_code``. All are null once no feature costs anything.
            These are the lines' own costs. Under a collar, ``collar_cost`` is what that adds to them or takes off.
        """
        from icpath.explain.reasons import baseline, reasons

        model, part = self._model, self._model.part(label)
        means = baseline(model, part, cutoff, reference, adverse)
        return reasons(model, model.rows_of(X, on_unseen), n, part, means, adverse)

    def recourse(
        self, row: Any, *, cutoff: float, fixed: Iterable[str] = (), label: Level | None = None, on_unseen: str = "warn"
    ) -> "pl.DataFrame | None":
        """The fewest changes of line that carry one row across a cut-off, or None if none can.

        `fixed` features stay as they are. Becoming missing, special or rare is never suggested.
        Of equally few changes, those that move across the fewest intervals are chosen. On a sloped
        line the change is a range of values, any of which will do, and the score is that at its nearer end.
        """
        from icpath.explain.recourse import recourse

        return recourse(self._model, row, self._model.part(label), cutoff, fixed, on_unseen)

    def table(self) -> "pl.DataFrame":
        """The consolidated table, with each line's share of the training rows and its rate."""
        return table.as_frame(self._model)

    def risk_table(self) -> "pl.DataFrame":
        """For a points model, each ``total`` and its ``risk``. For a bedside score, ``low`` and ``high`` are a 95%
        interval, which takes the points as given, and ``group`` is any risk group.

        With two classes the interval is that of a logistic regression on the total.
        A survival score has a row for each ``horizon`` and any ``stratum``. For ordered classes, the risk is that of
        each ``class`` or a later one.
        """
        import polars as pl

        if self._model.points is None:
            raise InputError("This model has no points. Make one that has with scorecard or bedside_score.")
        kinds = dict.fromkeys(("risk", "low", "high"), pl.Float64)
        return pl.DataFrame(risk_records(self._model), schema_overrides=kinds, infer_schema_length=None)

    def presented(
        self,
        *,
        base: Mapping[str, Any] | str | None = None,
        layout: str | None = None,
        labels: Mapping[Any, str | None] | None = None,
        codes: Mapping[Any, str | None] | None = None,
        horizons: Iterable[float] | float | None = None,
    ) -> "RuleModel":
        """The same scores, laid out or worded in another way.

        The choices are saved with the model, and hold through refits. Contributions and exports follow the table.
        A bedside score's total stays the sum of its lines, so it may move by a constant.

        Parameters
        ----------
        base : mapping or "largest", optional
            For some features, a value whose line is to have the score 0, or the multiplier 1; None is a missing
            value. "largest" takes each feature's line with the most exposure or rows, and on a slope the median.
        layout : {"non-negative", "spread", "plain"}, optional
            "non-negative" gives each feature's least line 0. "spread" then shares the table's first line out among
            the features. "plain" undoes any layout and bases.
        labels, codes : mapping, optional
            Your own words and reason codes, by feature, or by ``(feature, value)`` for the line that the value is on.
            The table and `reasons` show them. A line keeps its own for as long as it covers the same values,
            and otherwise takes the feature's.
        horizons : list of float, optional
            For a survival model, the times by which its table, reviews and exports give the risk. The default is one
            round time near the middle event's.
        """
        return RuleModel(with_horizons(presented(self._model, base, layout, labels, codes), horizons))

    def __str__(self) -> str:
        return table_layout.as_text(self._model)

    def __repr__(self) -> str:
        size = f"{len(self.terms)} {'terms' if self._model.has_slopes else 'rules'} on {len(self.features)} features"
        return f"<RuleModel of {self._model.target.name!r}: {size}>"

    def _repr_html_(self) -> str:
        return table_layout.as_html(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. An existing file is replaced only by a complete one."""
        files.write(self._model, path)


def load(path: str | os.PathLike[str]) -> RuleModel:
    """Read a model that `RuleModel.save` or ``icpath fit`` wrote. No code in the file is ever run.

    Raises
    ------
    InputError
        If the file is damaged, is not a model, or was written by a newer icpath.
    """
    return RuleModel(*files.read(path))


def unwrap(given: RuleModel) -> AdditiveModel:
    if not isinstance(given, RuleModel):
        raise InputError(
            f"This needs a RuleModel, not {type(given).__name__}. Pass an estimator's model_, or load(path)."
        )
    return given._model


def fingerprint(model: RuleModel) -> str:
    """The checksum of the model's file."""
    return model._checksum or files.checksum(files.content_of(model._model))
