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
from icpath.review.statistics.estimates import effective_sample_size, ratio
from icpath.review.statistics.kaplan_meier import KaplanMeier
from icpath.review.statistics.response import Response
from icpath.review.statistics.risk_sets import RiskSets

_MOST_UNSEEN = 0.1  # of the baseline hazard by a horizon, that may fall at times when no row is at risk
_LEAST_HAZARD = 1e-9  # for a row that leaves before the baseline's first step


class CountResponse(Response):
    """Weighted counts of events. One heavy event must not pass for many, so the rows' own errors count if larger."""

    def _variances(self) -> Floats:
        expected = super()._variances()
        return expected * max(1.0, float(self.gradients**2 @ (1 / self.copies)) / (expected.sum() or math.inf))


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps of all the baselines in one list. Each row bears those from its `first` up to before its `last`.

    An event may have come at any time since the one before it, which is during the steps from `tied` on. After a
    competing event, a row lingers up to the `end` of its stratum's steps.
    """

    times: Floats
    hazards: Floats
    strata: Array
    first: Array
    tied: Array
    last: Array
    end: Array

    @classmethod
    def of(cls, baselines: Sequence[Baseline], horizon: float, rows: KaplanMeier, strata: Array) -> "Steps":
        times = np.concatenate([each.times for each in baselines])
        hazards = np.concatenate([np.diff(each.hazards, prepend=0.0) for each in baselines])
        owners = np.repeat(np.arange(len(baselines)), [len(each.times) for each in baselines])
        is_early = times <= horizon
        times, hazards, owners = times[is_early], hazards[is_early], owners[is_early]
        distinct = np.unique(times)

        def keys(places: Array, moments: Floats) -> Array:
            return np.asarray(places * (len(distinct) + 1) + distinct.searchsorted(moments, "right"))

        previous = np.r_[-np.inf, rows.times][rows.times.searchsorted(rows.time)]
        since = np.where(rows.is_event & (rows.time <= horizon), np.maximum(previous, rows.entry), rows.time)
        moments = rows.entry, since, rows.time, np.full(len(strata), horizon)
        places = (keys(owners, times).searchsorted(keys(strata, each), "right") for each in moments)
        return cls(times, hazards, owners, *places)

    def take(self, rows: Array) -> "Steps":
        return replace(self, first=self.first[rows], tied=self.tied[rows], last=self.last[rows], end=self.end[rows])

    def between(self, starts: Array, stops: Array, factors: Floats | float = 1.0) -> Floats:
        """For each row, the sum of some steps' hazards times their factors."""
        reached = np.r_[0.0, (self.hazards * factors).cumsum()]
        return np.asarray(reached[stops] - reached[starts])


@dataclass(frozen=True, eq=False)
class Horizon:
    """`rows` are those for which the model has a risk by this `time`, and `strata` their places among its baselines.

    They are in the order of their times, in which risk sets are found much sooner. `places` are theirs among all rows.
    """

    time: float
    places: Array
    rows: KaplanMeier
    scores: Floats
    strata: Array
    risks: Floats
    steps: Steps

    def take(self, rows: Array) -> "Horizon":
        curve, steps = self.rows.take(rows), self.steps.take(rows)
        return Horizon(
            self.time, self.places[rows], curve, self.scores[rows], self.strata[rows], self.risks[rows], steps
        )

    @property
    def _ratios(self) -> Floats:
        """Each row's hazard over the baseline's."""
        return np.exp(np.minimum(self.scores, 300))

    @cached_property
    def _sets(self) -> tuple[RiskSets, Array]:
        return self.rows.sets_at(self.steps.times)

    def _at_risk(self, is_in: Array | bool = True) -> Floats:
        """At each of the steps."""
        (sets, cells), weight = self._sets, self.rows.weight * is_in
        at_risk = replace(sets, weight=weight).at_risk(weight)[cells]
        return np.where(at_risk > 1e-12 * weight.sum(), at_risk, 0.0)  # less is the rounding of a running sum

    @cached_property
    def _factors(self) -> Floats:
        """What an event of weight 1 at each of the steps would add to Kaplan and Meier's cumulative hazard."""
        return np.nan_to_num(ratio(self.rows.tie_factors(self.steps.times, self.time), self._at_risk()))

    @cached_property
    def _lingering(self) -> tuple[Floats, Floats]:
        """Within each stratum: `Lingering`'s K by step, and each row's 1 / K at its competing event, or else 0."""
        observed, inverses = np.zeros(len(self.steps.times)), np.zeros(len(self.scores))
        for stratum in np.unique(self.strata[self.rows.is_competing]):
            steps, rows = self.steps.strata == stratum, np.flatnonzero(self.strata == stratum)
            sets, cells = self.rows.take(rows).sets_at(self.steps.times[steps])
            assert sets.lingering
            observed[steps], inverses[rows] = sets.lingering.observed[cells], sets.lingering.inverses[sets.exits]
        return observed, inverses * self.rows.is_competing

    def _borne(self, factors: Floats) -> Floats:
        """For each row, the baseline hazard that it bore, with a factor for each step.

        Given an event in an interval of hazard x, a row bears 1 - x / (exp(x) - 1) on average, or about x / 2.
        """
        steps, (observed, inverses) = self.steps, self._lingering
        hazards = (steps.between(steps.tied, steps.last) * self._ratios).clip(1e-6, None)
        shares = 1 / hazards - 1 / np.expm1(np.minimum(hazards, 700))
        borne = steps.between(steps.first, steps.tied, factors)
        borne += shares * steps.between(steps.tied, steps.last, factors)
        return borne + inverses * steps.between(steps.last, steps.end, factors * observed)

    def _enter_too_late(self, is_in: Array | bool = True) -> bool:
        if not ((self.rows.entry >= 0) & is_in).any():  # the last row to leave is then at risk throughout
            return False
        hazards = self.steps.hazards * np.isin(self.steps.strata, self.strata[is_in])
        is_unseen = (self._at_risk(is_in) == 0) & (self.steps.times <= self.rows.last_time(is_in))
        return bool(hazards @ is_unseen > _MOST_UNSEEN * hazards.sum())

    @cached_property
    def why_unchecked(self) -> str:
        """Or "" if the rows can speak of this horizon."""
        if not len(self.scores):
            return f"The model has no risk by {number_text(self.time)} for these rows' strata."
        if (last := float(self.rows.time.max())) < self.time:
            return f"These rows' follow-up ends at {end_text(last)}, before the horizon {number_text(self.time)}."
        if self._enter_too_late():
            return f"These rows enter too late to show the risk by {number_text(self.time)}."
        return ""

    def observed(self, is_in: Array) -> float:
        """Kaplan and Meier's risk among some of the rows, as in `figures`."""
        if self._enter_too_late(is_in):
            return math.nan
        return 1 - float(self.rows.survival(np.array([self.time]), is_in).item())

    def figures(self, is_adjusted: bool) -> list[float]:
        """The predicted risk, and Kaplan and Meier's with its 95% interval.

        With late entry or strata, those at risk at a time are no fair sample of the rows. The prediction is then
        `is_adjusted`: it is the curve that the model expects of those at risk at each time (Ederer's second method).
        """
        if not len(self.scores):
            return [math.nan] * 4
        rows, at = self.rows, np.array([self.time])
        predicted = float(np.average(self.risks, weights=rows.weight))
        if self._enter_too_late():
            return [predicted, *[math.nan] * 3]
        if is_adjusted and not self.why_unchecked:
            shares = self._borne(self._factors)
            predicted = -math.expm1(-float(shares * rows.weight @ self._ratios))
        return [predicted, *(1 - each.item() for each in (rows.survival(at), *rows.interval(at)[::-1]))]

    @cached_property
    def response(self) -> CountResponse:
        """Each row's event by the horizon, against the hazard that the model gave it while it was at risk.

        Each time counts by the inverse of the weight at risk. So the best level is the logarithm of Kaplan and Meier's
        cumulative hazard over the model's. Without competing events, censoring and entry may depend on the features.
        """
        rows, total = self.rows, self.rows.weight.sum()
        factors = total * self._factors
        least = _LEAST_HAZARD * np.exp(-self.scores.clip(-300, 300))
        exposure, squares = (np.maximum(self._borne(factors**power), least) for power in (1, 2))
        target = total * rows.event_steps(self.time)
        offset, dispersion = np.log(exposure), rows.weight / rows.copies * squares / exposure
        return CountResponse(Poisson(), target, rows.weight, offset + self.scores, offset, rows.copies, dispersion)

    @cached_property
    def events(self) -> float:
        """Those by the horizon, or what they are worth if few rows are left at risk."""
        response, counted = self.response, self.response.target > 0
        assert response.dispersion is not None
        expected = response.weight * np.exp(np.minimum(response.scores, 300))
        per_event = (expected @ response.dispersion / expected.sum()) / (response.weight @ response.target or math.nan)
        return float(np.fmin(effective_sample_size(response.weight[counted], response.copies[counted]), 1 / per_event))
