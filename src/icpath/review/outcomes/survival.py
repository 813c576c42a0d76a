"""Times to an event, as a kind of outcome."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.rows.events import row_endings
from icpath.binning.rows.time_grid import Pairs, TimeGrid
from icpath.editing.labelled import LabelledRows
from icpath.errors import counted
from icpath.losses.base import Loss, LossSums
from icpath.losses.cox import Cox
from icpath.losses.risk_sets import CENSORED, COMPETING, EVENT
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.records import Baseline, Timing
from icpath.model.survival import cumulative_hazards, horizons_of
from icpath.review.outcomes.base import Groups, Outcomes, View, exp_of
from icpath.review.outcomes.horizons import Horizon, Steps
from icpath.review.statistics.drifting_effects import drifts_in_time
from icpath.review.statistics.estimates import Estimate, ratio, worth
from icpath.review.statistics.grouping import Grouping
from icpath.review.statistics.kaplan_meier import KaplanMeier
from icpath.review.statistics.profiled import CoxResponse
from icpath.review.statistics.response import Response
from icpath.review.statistics.risk_sets import RiskSets
from icpath.tables.columns import Levels, Numbers
from icpath.tables.follow_up import FollowUp

_FROM_THE_START = -1.0  # as an entry, so that a row is at risk at time 0 too


def at_horizons(model: AdditiveModel, horizons: tuple[float, ...]) -> AdditiveModel:
    """Even if they lie past its follow-up, where its risks are NaN."""
    return replace(model, presentation=replace(model.presentation, horizons=horizons))


def _stratum_codes(model: AdditiveModel, column: Levels) -> Array:
    """A stratum that the model lacks gets a number past its baselines, which is the same in every batch of rows."""
    places = {each.stratum: place for place, each in enumerate(model.baselines)}
    hashes = (int.from_bytes(hashlib.sha256(repr(each).encode()).digest()[:6]) for each in column.levels)
    codes = [places.get(level, len(places) + own) for level, own in zip(column.levels, hashes, strict=True)]
    return column.recoded(codes, -1, np.int64)


@dataclass(frozen=True, eq=False)
class Times(Outcomes):
    """`target` marks the events, and `is_competing` the competing ones.

    Where predictions are asked for, `index` picks one of the model's horizons.

    Attributes
    ----------
    stratum : ndarray
        Each row's place among the model's baselines, or a greater number if it has none.
    """

    time: Floats
    entry: Floats
    stratum: Array
    is_competing: Array

    discrimination, effect_name, is_share, has_ratio = "Harrell's C", "hazard ratio", True, True
    sign_basis, proportional = "log-rank score", "hazards"
    error_name = "hazard ratio"
    as_effect = staticmethod(exp_of)

    @classmethod
    def of(cls, data: LabelledRows) -> Self:
        model, outcome, ones = data.model, data.batch.target, np.ones(data.batch.table.rows)
        assert isinstance(outcome, FollowUp) and model.target.timing and data.grid  # the grid checks the rows
        endings = row_endings(outcome, model.target.timing)
        return cls(
            model=model,
            target=endings == EVENT,
            is_competing=endings == COMPETING,
            weight=data.weight,
            scores=model.scores(data.rows),
            offset=0 * ones if data.batch.offset is None else data.batch.offset,
            exposure=ones,
            copies=data.weight if data.weights_are_copies else ones,
            time=outcome.time.values,
            entry=_FROM_THE_START * ones if outcome.entry is None else outcome.entry.values,
            stratum=_stratum_codes(model, outcome.strata) if outcome.strata else np.zeros(len(ones), dtype=np.int64),
        )

    def rescored(self, model: AdditiveModel, scores: Floats) -> Self:
        own = {each.stratum: each for each in model.baselines}
        baselines = (own.get(each.stratum, Baseline(each.stratum, (), (), -1.0)) for each in self.model.baselines)
        return super().rescored(at_horizons(replace(model, baselines=tuple(baselines)), self.horizons), scores)

    @property
    def facts(self) -> list[Array]:
        return [*super().facts, self.time, self.entry, self.stratum, self.is_competing]

    @property
    def tables(self) -> set[str]:
        return {"curves"}

    @property
    def notable(self) -> float:
        return 0.2  # 22% more hazard than was predicted

    @cached_property
    def horizons(self) -> tuple[float, ...]:
        return horizons_of(self.model)

    @classmethod
    def mean_name(cls, model: AdditiveModel) -> str:
        return f"risk by {number_text(horizons_of(model)[0])}"

    @cached_property
    def curve(self) -> KaplanMeier:
        return KaplanMeier(self.time, self.target, self.entry, self.weight, self.copies, self.is_competing)

    @cached_property
    def _strata(self) -> tuple[Array, Array]:
        """Those that occur, and each row's place among them."""
        codes, places = np.unique(self.stratum, return_inverse=True)
        return codes, places

    @cached_property
    def _grid(self) -> tuple[TimeGrid, RiskSets]:
        strata = Levels("", self._strata[1], tuple(range(len(self._strata[0]))))
        event = Levels("", EVENT * self.target + COMPETING * self.is_competing, (CENSORED, EVENT, COMPETING))
        outcome = FollowUp(Numbers("", self.time), event, Numbers("", self.entry), strata)
        grid = TimeGrid.of(outcome, None, Timing("", (EVENT,), (CENSORED,), competing=(COMPETING,)))
        return grid, RiskSets(grid.risk_intervals(outcome), grid.starts, self.weight)

    @cached_property
    def _cox(self) -> Cox:
        is_declared = self.model.options.weight_kind == "copies"
        are_whole = np.allclose(self.weight, self.weight.round(), 0, 1e-9)
        are_copies = np.array_equal(self.weight, self.copies) and (is_declared or are_whole)
        return Cox(
            starts=self._grid[1].starts, weights_are_copies=bool(are_copies), has_competing=self._grid[0].has_competing
        )

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.of(self._grid[1].risk_intervals, self._grid[1].starts)

    @cached_property
    def _ranks(self) -> Array:
        return np.unique(self.scores, return_inverse=True)[1]

    def without_rules(self) -> Self:
        """With each stratum's Kaplan-Meier curve as its baseline, wherever the model has one."""
        (grid, sets), baselines = self._grid, list(self.model.baselines)
        at_risk, shares = sets.hazards()
        steps = -np.log1p(-shares) * at_risk / np.maximum(sets.at_risk(self.weight * exp_of(self.offset)), 1e-300)
        for code, times, cells in zip(self._strata[0], grid.times, np.split(steps, grid.starts[1:-1]), strict=True):
            if code < len(baselines):
                hazards = tuple(cells[1:].cumsum().tolist())
                baselines[code] = replace(baselines[code], times=tuple(times.tolist()), hazards=hazards)
        return self.rescored(replace(self.model, baselines=tuple(baselines)), self.offset)

    def derivatives(self, loss: Loss, index: int, weight: Floats) -> tuple[Floats, LossSums]:
        response = self.response(index, loss)
        return response.loss.derivatives(response.target, weight, self.scores)

    def response(self, index: int, loss: Loss) -> CoxResponse:
        risk_intervals = self._grid[1].risk_intervals
        return CoxResponse(
            self._cox, risk_intervals, self.weight, self.scores, self.offset, self.copies, None, self.clusters
        )

    @cached_property
    def _risks(self) -> Floats:
        hazards = np.pad(
            cumulative_hazards(self.model, np.array(self.horizons)), [(0, 1), (0, 0)], constant_values=np.nan
        )
        return np.asarray(-np.expm1(-hazards.T[:, np.minimum(self.stratum, len(hazards) - 1)] * exp_of(self.scores)))

    def expected(self, index: int) -> Floats:
        """NaN in a stratum whose baseline does not reach the horizon."""
        return np.asarray(self._risks[index])

    @cached_property
    def _horizons(self) -> list[Horizon]:
        found = []
        for time, risks in zip(self.horizons, self._risks, strict=True):
            known = ~np.isnan(risks)
            rows, strata = self.curve if known.all() else self.curve.take(known), self.stratum[known]
            steps = Steps.of(self.model.baselines, time, rows, strata)
            found.append(Horizon(time, rows, self.scores[known], strata, risks[known], steps))
        return found

    @property
    def views(self) -> list[View]:
        return [View(self, at, {"horizon": each}, f" by {number_text(each)}") for at, each in enumerate(self.horizons)]

    @property
    def slope_views(self) -> list[View]:
        return [View(self, 0, {}, "")]

    def calibration(self, index: int) -> Response | None:
        """Of the model's own baseline. A row for which it has no risk gets no weight."""
        if self._horizons[index].why_unchecked:
            return None
        response, known = self._horizons[index].response, ~np.isnan(self._risks[index])
        spread = response.take(np.maximum(known.cumsum() - 1, 0))
        return replace(spread, weight=spread.weight * known, clusters=self.clusters)

    def for_slope(self, index: int) -> Response:
        return self.response(0, self.loss)

    def _survivors(self, time: float) -> Array:
        """The rows that are seen to be free of every event at a time."""
        is_censored = ~(self.target | self.is_competing)
        return np.asarray((self.entry < time) & ((self.time > time) | ((self.time == time) & is_censored)))

    def why_unchecked(self, index: int) -> str:
        if reason := self._horizons[index].why_unchecked:
            return reason
        time, places = self.horizons[index], self._strata[1]
        is_checked = np.bincount(places, (self.time >= time) & ~np.isnan(self._risks[index])) > 0
        is_new = self._strata[0] >= len(self.model.baselines)
        reasons = {
            "the model has no baseline": is_new,
            f"the model's follow-up or these rows' does not reach {number_text(time)}": ~is_checked & ~is_new,
        }
        return " ".join(
            f"In {chosen.sum():,} of the {len(chosen):,} strata, with {counted(chosen[places].sum(), 'row')}, {reason}."
            for reason, chosen in reasons.items()
            if chosen.any()
        )

    def at_earlier_horizon(self) -> Outcomes | None:
        time = float(f"{np.median(self.time[self.target]):.3g}")
        earlier = replace(self, model=at_horizons(self.model, (time,)))
        return earlier if time < min(self.horizons) and earlier.calibration(0) is not None else None

    def events_for(self, index: int) -> float:
        return self._horizons[index].events

    def separation(self, weight: Floats) -> float:
        return self.pairs.concordance(self._ranks, weight)

    def metrics(self, weight: Floats | None = None) -> dict[str, float]:
        """An event stands for the rows like it that were censored sooner, or entered later, in its stratum."""
        weight = self.weight if weight is None else weight
        masses, places = replace(self._grid[1], weight=weight).masses(), self._strata[1]
        factors, unos, briers = masses * np.bincount(places, weight)[places], {}, {}
        for index, time in enumerate(self.horizons):
            is_early, survivors, uno, brier = self.time <= time, weight * self._survivors(time), math.nan, math.nan
            if self.time.max() >= time:
                uno = self.pairs.concordance(self._ranks, weight, weight * factors**2 * is_early)
            if not self._horizons[index].why_unchecked:
                brier = self._brier(index, weight, weight * masses * is_early, survivors)
            unos[f"Uno's C by {number_text(time)}"], briers[f"Brier score by {number_text(time)}"] = uno, brier
        return {self.discrimination: self.separation(weight)} | unos | briers

    def _brier(self, index: int, weight: Floats, drops: Floats, survivors: Floats) -> float:
        """Graf's, over the strata that have both a risk and a Kaplan-Meier curve at the horizon."""
        risks, places = self._risks[index], self._strata[1]
        left, followed = 1 - np.bincount(places, drops), np.bincount(places, survivors).astype(float)
        of_events, of_others = (
            np.bincount(places, drops * (self.target - risks) ** 2),
            np.bincount(places, survivors * risks**2),
        )
        errors = of_events + left * np.nan_to_num(ratio(of_others.astype(float), followed))
        sizes = np.bincount(places, weight) * (((left > 1e-9) == (followed > 0)) & ~np.isnan(errors))
        return float(sizes @ np.nan_to_num(errors) / (sizes.sum() or math.nan))

    def by_group(self, index: int, groups: Array) -> Groups:
        """The outcome is Kaplan and Meier's risk by the horizon, or NaN if the group is not followed so long."""
        volume, horizon = np.bincount(groups, self.weight).astype(float), self._horizons[index]
        members = Grouping(groups[~np.isnan(self._risks[index])], [""] * len(volume)).members()
        is_adjusted = bool(self.model.target.columns[2:])
        return Groups(volume, *np.array([horizon.take(rows).figures(is_adjusted) for rows in members]).T)

    def events(self) -> tuple[float, str]:
        return worth(self.weight[self.target], self.copies[self.target]), "events"

    def association(self, groups: Array) -> dict[str, float]:
        """Harrell's C of the groups, in the order of their events over those that the log-rank test expects."""
        observed, expected = (np.bincount(groups, each) for each in (self.weight * self.target, self._expected_alone))
        ranks = np.unique(observed / np.maximum(expected, 1e-300), return_inverse=True)[1]
        return {"concordance": self.pairs.concordance(ranks[groups], self.weight)}

    @cached_property
    def _expected_alone(self) -> Floats:
        return self.weight * self._grid[1].over_intervals(self._grid[1].hazards()[1])

    def stages(self) -> dict[str, Outcomes]:
        """The follow-up up to about the middle event, and after it."""
        times, weights = self.time[self.target], self.weight[self.target]
        if not (is_early := times < times.max(initial=0)).any():
            return {}
        middle = min(float(np.quantile(times, 0.5, weights=weights, method="inverted_cdf")), times[is_early].max())
        middle = rounded if times.min() <= (rounded := float(f"{middle:.3g}")) < times.max() else middle
        early = self.target & (self.time <= middle)
        late = replace(self, target=self.target & ~early)
        if self.is_competing.any():
            # An early event must not pass for censoring, which would change the weights of those who linger. So it
            # competes, with a score so low that it leaves no risk behind.
            scores = np.where(early, self.scores.min() - 100, self.scores)
            late = replace(late, is_competing=self.is_competing | early, scores=scores)
        return {f"up to {number_text(middle)}": replace(self, target=early), f"after {number_text(middle)}": late}

    def drifts(self, matrix: Floats, scores: Floats, contrasts: Floats) -> list[Estimate]:
        moments = self.response(0, self.loss).moments(matrix, scores)
        times = np.concatenate([np.r_[0.0, each] for each in self._grid[0].times])
        return drifts_in_time(moments, times, self.copies, contrasts)
