"""The rule estimator for times to an event."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from icpath.binning.rows.events import recorded_follow_up
from icpath.binning.rows.partitions import Batch
from icpath.binning.rows.time_grid import Pairs, TimeGrid
from icpath.errors import InputError
from icpath.estimators.rules import RuleEstimator
from icpath.fitting.options import SurvivalOptions
from icpath.losses.links import IDENTITY, Link
from icpath.rule_model import unwrap
from icpath.tables.follow_up import FollowUp
from icpath.tables.lazy import is_lazy


@dataclass(kw_only=True, eq=False, repr=False)
class ICPRuleSurvival(RuleEstimator, SurvivalOptions):
    """A short list of rules for the time to an event, under Cox's proportional hazards.

    A rule's automatic sign is that of its own log-rank score. A third outcome in the event's column is a competing
    event. The model is then Fine and Gray's: its ratios are of subdistribution hazards, and its risks are cumulative
    incidences.

    Parameters
    ----------
    pos_label : value, optional
        The value of the event's column that is the event. By default it is 1 beside 0, 2 beside 1, true, or a word such
        as "dead". The table says which.
    censored : value or list, optional
        The values that only end follow-up. Any other is a competing event, after which the event can no longer happen.
        By default it is the other of two values, 0 among codes, or a word such as "censored" or "alive". List every
        value but the event's for a model of the cause-specific hazard.
    entry : column, optional
        A column of X with the time from which each row is at risk. If it and the time are dates, they are the start
        and the end of follow-up, which is counted in days.
    strata : column, optional
        A column of X whose values each have a baseline hazard of their own.
    {shared}
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _loss_link(self) -> Link:
        return IDENTITY  # as far as scikit-learn need know: the target is not one positive number

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the rules.

        Parameters
        ----------
        X : frame or array
            As for the other rule estimators. From a LazyFrame or Dask, times are rounded up to four significant digits.
        y : pair of str, structured array or two columns
            The names of the time's and the event's columns in `X`; scikit-survival's array; or a frame or array of
            the time and the event.
        sample_weight : array or str, optional
            See `weight_kind`. Those of a case-cohort sample, which depend only on the event, are sampling weights.
        """
        return super().fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """Each row's hazard relative to the baseline. Higher means sooner. Its logarithm is ``model_.score``."""
        return super().predict(X)

    def survival(self, X: Any, times: Any) -> Any:
        """As `RuleModel.survival`."""
        check_is_fitted(self)
        return self.model_.survival(X if is_lazy(X) else self._checked(X), times, on_unseen=self.on_unseen)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C, within any strata: the share of comparable pairs whose earlier event scores higher.

        A row stays comparable after a competing event, with Fine and Gray's weight.
        """
        check_is_fitted(self)
        table, target = self._checked(X), unwrap(self.model_).target
        assert target.timing is not None
        weight = table[sample_weight] if isinstance(sample_weight, str) else sample_weight
        batch = Batch.checked(table, recorded_follow_up(target, table, y), weight, (), False)
        assert isinstance(batch.target, FollowUp)
        grid = TimeGrid.of(batch.target, batch.weight, target.timing)
        ranks = np.unique(self.model_.score(batch.table, on_unseen=self.on_unseen), return_inverse=True)[1]
        pairs = Pairs.of(grid.risk_intervals(batch.target), grid.starts)
        found = pairs.concordance(ranks, np.ones(len(ranks)) if batch.weight is None else batch.weight)
        if np.isnan(found):
            raise InputError("No row has its event while another is still at risk, so there is no pair to compare.")
        return found
