"""A survival model's own risks by one horizon, against what happened to some rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.losses.compiled import Poisson
from icpath.model.conditions import number_text
from icpath.model.records import Baseline
from icpath.model.survival import end_text
from icpath.review.estimates import ratio, worth
from icpath.review.kaplan_meier import KaplanMeier
from icpath.review.response import Response

_MOST_UNSEEN = 0.1  # of the baseline hazard by a horizon, that may fall at times when no row is at risk
_LEAST_HAZARD = 1e-9  # for a row that leaves before the baseline's first step


class CountResponse(Response):
    """Weighted counts of events. One heavy event must not pass for many, so the rows' own errors count if larger."""

    def _variances(self, by_row: Floats) -> Floats:
        expected = super()._variances(by_row)
        return expected * max(1.0, float(by_row[:, 0] ** 2 @ (1 / self.copies)) / (expected.sum() or math.inf))


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps of all the baselines in one list. Each row bears those from its `first` up to before its `last`."""

    times: Floats
    hazards: Floats
    strata: Array
    first: Array
    last: Array

    @classmethod
    def of(cls, baselines: Sequence[Baseline], horizon: float, rows: KaplanMeier, strata: Array) -> "Steps":
        times = np.concatenate([each.times for each in baselines])
        hazards = np.concatenate([np.diff(each.hazards, prepend=0.0) for each in baselines])
        owners = np.repeat(np.arange(len(baselines)), [len(each.times) for each in baselines])
        times, hazards, owners = times[is_early := times <= horizon], hazards[is_early], owners[is_early]
        distinct = np.unique(times)

        def keys(places: Array, moments: Floats) -> Array:
            return np.asarray(places * (len(distinct) + 1) + distinct.searchsorted(moments, "right"))

        first, last = (
            keys(owners, times).searchsorted(keys(strata, each), "right") for each in (rows.entry, rows.time)
        )
        return cls(times, hazards, owners, first, last)

    def borne(self, factors: Floats) -> Floats:
        """For each row, the sum of its steps' hazards times their factors."""
        reached = np.r_[0.0, (self.hazards * factors).cumsum()]
        return np.asarray(reached[self.last] - reached[self.first])


@dataclass(frozen=True, eq=False)
class Horizon:
    """`rows` are those for which the model has a risk by this `time`, and `strata` their places among its baselines."""

    time: float
    rows: KaplanMeier
    scores: Floats
    strata: Array
    risks: Floats
    steps: Steps

    def take(self, rows: Array) -> "Horizon":
        steps = replace(self.steps, first=self.steps.first[rows], last=self.steps.last[rows])
        return Horizon(self.time, self.rows.take(rows), self.scores[rows], self.strata[rows], self.risks[rows], steps)

    @cached_property
    def _at_risk(self) -> Floats:
        """At each of the steps."""
        return self.rows.at_risk(self.steps.times)

    @cached_property
    def _enters_too_late(self) -> bool:
        hazards = self.steps.hazards * np.isin(self.steps.strata, self.strata)
        is_unseen = (self._at_risk == 0) & (self.steps.times <= self.rows.time.max())
        return bool(hazards @ is_unseen > _MOST_UNSEEN * hazards.sum())

    @cached_property
    def why_unchecked(self) -> str:
        """Or "" if the rows can speak of this horizon."""
        if not len(self.scores):
            return f"The model has no risk by {number_text(self.time)} for these rows' strata."
        if (last := float(self.rows.time.max())) < self.time:
            return f"These rows' follow-up ends at {end_text(last)}, before the horizon {number_text(self.time)}."
        return f"These rows enter too late to show the risk by {number_text(self.time)}." * self._enters_too_late

    @property
    def lost_to_ties(self) -> float:
        """About how far the model's level is too low because its baseline's steps are large.

        Breslow's step is the share that has the event, where the true hazard is -log(1 - share).
        """
        risks = np.exp(np.minimum(self.scores, 300))
        plain, squared = (self.steps.borne(self.steps.hazards**power) * risks ** (power + 1) for power in (0, 1))
        return float(self.rows.weight @ squared / (2 * self.rows.weight @ plain or math.inf))

    def figures(self, is_adjusted: bool) -> list[float]:
        """The predicted risk, and Kaplan and Meier's with its 95% interval.

        With late entry or strata, those at risk at a time are no fair sample of the rows. The prediction is then
        `is_adjusted`: it is the curve that the model expects of those at risk at each time (Ederer's second method).
        """
        if not len(self.scores):
            return [math.nan] * 4
        rows, at = self.rows, np.array([self.time])
        predicted = float(np.average(self.risks, weights=rows.weight))
        if self._enters_too_late:
            return [predicted, *[math.nan] * 3]
        if is_adjusted and not self.why_unchecked:
            shares = self.steps.borne(np.nan_to_num(ratio(np.ones(len(self._at_risk)), self._at_risk)))
            predicted = -math.expm1(-float(shares * rows.weight @ np.exp(np.minimum(self.scores, 300))))
        return [predicted, *(1 - each.item() for each in (rows.survival(at), *rows.interval(at)[::-1]))]

    @cached_property
    def response(self) -> CountResponse:
        """Each row's event by the horizon, against the hazard that the model gave it while it was at risk.

        Each time counts by the inverse of the weight at risk. So the best level is the logarithm of Kaplan and Meier's
        cumulative hazard over the model's, and censoring and entry may depend on the features.
        """
        rows, total = self.rows, self.rows.weight.sum()
        factors = np.nan_to_num(ratio(np.full(len(self._at_risk), total), self._at_risk))
        exposure, squares = (np.maximum(self.steps.borne(factors**power), _LEAST_HAZARD) for power in (1, 2))
        counted = rows.is_event & (rows.time <= self.time)
        shares = np.where(rows.hazards < 1, rows.hazards, 0.5)
        by_time = (
            total / rows.at_risk(rows.times) * -np.log1p(-shares) / shares
        )  # tied events add more than their share
        target = np.zeros(len(counted))
        target[counted] = by_time[rows.times.searchsorted(rows.time[counted])]
        offset, dispersion = np.log(exposure), rows.weight / rows.copies * squares / exposure
        return CountResponse(Poisson(), target, rows.weight, offset + self.scores, offset, rows.copies, dispersion)

    @property
    def events(self) -> float:
        """Those by the horizon, or what they are worth if few rows are left at risk."""
        response, counted = self.response, self.response.target > 0
        assert response.dispersion is not None
        expected = response.weight * np.exp(np.minimum(response.scores, 300))
        per_event = (expected @ response.dispersion / expected.sum()) / (response.weight @ response.target or math.nan)
        return float(np.fmin(worth(response.weight[counted], response.copies[counted]), 1 / per_event))
