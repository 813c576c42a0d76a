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
from icpath.model.survival import cumulative_hazards, has_uneven_risk_sets, horizons_of
from icpath.review.outcomes.base import Groups, Outcomes, View, exp_of
from icpath.review.outcomes.horizons import Horizon, Steps
from icpath.review.statistics.drifting_effects import Drifts, drifts_in_time
from icpath.review.statistics.estimates import dense_ranks, effective_sample_size, ratio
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
    error_name, tables = "hazard ratio", ("curves",)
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

    @cached_property
    def horizons(self) -> tuple[float, ...]:
        return horizons_of(self.model)

    @classmethod
    def mean_name(cls, model: AdditiveModel) -> str:
        return f"risk by {number_text(horizons_of(model)[0])}"

    @cached_property
    def curve(self) -> KaplanMeier:
        return KaplanMeier(self.time, self.target, self.entry, self.weight, self.copies, self.is_competing)

    def median_follow_up(self) -> float:
        """Of the time at risk, by Kaplan and Meier's curve with censoring as the event. NaN if it is not reached."""
        spans, is_censored = self.time - self.entry.clip(0), ~(self.target | self.is_competing)
        entry, none = np.full(len(spans), _FROM_THE_START), np.zeros(len(spans), dtype=bool)
        curve = KaplanMeier(spans, is_censored, entry, self.weight, self.copies, none)
        reached = curve.times[curve.survival(curve.times) <= 0.5 + 1e-9]
        return float(reached[0]) if len(reached) else math.nan

    @cached_property
    def _places(self) -> Array:
        """Each row's place among the strata that occur."""
        return dense_ranks(self.stratum) if self.stratum.any() else self.stratum

    @cached_property
    def _follow_up(self) -> FollowUp:
        strata = Levels("", self._places, tuple(range(self._places.max() + 1))) if self._places.any() else None
        entry = Numbers("", self.entry) if self.entry.max() > _FROM_THE_START else None
        event = Levels("", EVENT * self.target + COMPETING * self.is_competing, (CENSORED, EVENT, COMPETING))
        return FollowUp(Numbers("", self.time), event, entry, strata)

    @cached_property
    def _grid(self) -> TimeGrid:
        return TimeGrid.of(self._follow_up, None, Timing("", (EVENT,), (CENSORED,), competing=(COMPETING,)))

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets.of(self._grid.risk_intervals(self._follow_up), self._grid.starts, self.weight)

    @cached_property
    def _cox(self) -> Cox:
        is_declared = self.model.options.weight_kind == "copies"
        are_whole = np.allclose(self.weight, self.weight.round(), 0, 1e-9)
        are_copies = np.array_equal(self.weight, self.copies) and (is_declared or are_whole)
        return Cox(
            starts=self._sets.starts, weights_are_copies=bool(are_copies), has_competing=self._grid.has_competing
        )

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs.of(self._sets.risk_intervals, self._sets.starts)

    @cached_property
    def _distinct_intervals(self) -> tuple[Array, Array]:
        """The risk intervals that occur, and each row's place among them."""
        distinct, places = np.unique(self._sets.risk_intervals.view(np.int64).ravel(), return_inverse=True)
        return distinct.view(np.int32).reshape(-1, 2), places

    def concordance(self, ranks: Array, *weights: Floats) -> float:
        """As `Pairs.concordance`. Where times and ranks are few, the rows that agree in both are merged first."""
        (intervals, places), count = self._distinct_intervals, ranks.max() + 1
        size = count * len(intervals)
        if 2 * size > len(ranks):
            return self._pairs.concordance(ranks, *weights)
        merged = (np.bincount(places * count + ranks, each, size).astype(float) for each in weights)
        pairs = Pairs.of(intervals.repeat(count, axis=0), self._sets.starts)
        return pairs.concordance(np.arange(size) % count, *merged)

    @cached_property
    def _ranks(self) -> Array:
        return dense_ranks(self.scores)

    def without_rules(self) -> Self:
        """With each stratum's Kaplan-Meier curve as its baseline, wherever the model has one."""
        grid, sets, baselines = self._grid, self._sets, list(self.model.baselines)
        at_risk, shares = sets.hazards()
        steps = -np.log1p(-shares) * at_risk / np.maximum(sets.at_risk(self.weight * exp_of(self.offset)), 1e-300)
        for code, times, cells in zip(
            np.unique(self.stratum), grid.times, np.split(steps, grid.starts[1:-1]), strict=True
        ):
            if code < len(baselines):
                hazards = tuple(cells[1:].cumsum().tolist())
                baselines[code] = replace(baselines[code], times=tuple(times.tolist()), hazards=hazards)
        return self.rescored(replace(self.model, baselines=tuple(baselines)), self.offset)

    def derivatives(self, loss: Loss, index: int, weight: Floats) -> tuple[Floats, LossSums]:
        return self._cox.derivatives(self._sets.risk_intervals, weight, self.scores)

    def response(self, index: int, loss: Loss) -> CoxResponse:
        return self._response

    @cached_property
    def _response(self) -> CoxResponse:
        risk_intervals = self._sets.risk_intervals
        return CoxResponse(
            self._cox, risk_intervals, self.weight, self.scores, self.offset, self.copies, None, self.clusters
        )

    @cached_property
    def _risks(self) -> Floats:
        """By horizon and row."""
        hazards = cumulative_hazards(self.model, np.array(self.horizons))
        hazards = np.vstack([hazards, np.full(len(self.horizons), np.nan)])  # for the strata that the model lacks
        return -np.expm1(-hazards.T[:, np.minimum(self.stratum, len(hazards) - 1)] * exp_of(self.scores))

    def expected(self, index: int) -> Floats:
        """NaN in a stratum whose baseline does not reach the horizon."""
        return np.asarray(self._risks[index])

    @cached_property
    def _horizons(self) -> list[Horizon]:
        found, order = [], np.argsort(self.time)
        for time, risks in zip(self.horizons, self._risks, strict=True):
            places = order[~np.isnan(risks)[order]]
            rows, strata = self.curve.take(places), self.stratum[places]
            steps = Steps.of(self.model.baselines, time, rows, strata)
            found.append(Horizon(time, places, rows, self.scores[places], strata, risks[places], steps))
        return found

    @property
    def views(self) -> list[View]:
        return [View(self, at, {"horizon": each}, f" by {number_text(each)}") for at, each in enumerate(self.horizons)]

    @property
    def slope_views(self) -> list[View]:
        return [View(self, 0, {}, "")]

    def calibration(self, index: int) -> Response | None:
        return self._calibrations[index]

    @cached_property
    def _calibrations(self) -> list[Response | None]:
        return [None if each.why_unchecked else self._on_all_rows(each) for each in self._horizons]

    def _on_all_rows(self, horizon: Horizon) -> Response:
        """Against the model's own baseline. A row for which it has no risk gets no weight."""
        positions, weight = np.zeros(len(self.time), dtype=np.intp), np.zeros(len(self.time))
        positions[horizon.places], weight[horizon.places] = np.arange(len(horizon.places)), horizon.rows.weight
        return replace(horizon.response.take(positions), weight=weight, clusters=self.clusters)

    def for_slope(self, index: int) -> Response:
        return self._response

    def why_unchecked(self, index: int) -> str:
        if reason := self._horizons[index].why_unchecked:
            return reason
        time, places = self.horizons[index], self._places
        is_checked = np.bincount(places, (self.time >= time) & ~np.isnan(self._risks[index])) > 0
        is_new = np.unique(self.stratum) >= len(self.model.baselines)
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
        return self.concordance(self._ranks, weight)

    def metrics_under(self, weight: Floats) -> dict[str, float]:
        """An event stands for the rows like it that were censored sooner, or entered later, in its stratum."""
        masses = replace(self._sets, weight=weight).masses()
        factors = masses * np.bincount(self._places, weight)[self._places]
        unos, briers = {}, {}
        for view, time in zip(self.views, self.horizons, strict=True):
            early = weight * (self.time <= time)
            uno = self.concordance(self._ranks, weight, early * factors**2)
            unos[f"Uno's C{view.text}"] = uno if self.time.max() >= time else math.nan
            briers[f"Brier score{view.text}"] = self._brier(view.at, weight, early * masses)
        return {self.discrimination: self.separation(weight)} | unos | briers

    def _brier(self, index: int, weight: Floats, drops: Floats) -> float:
        """Graf's, over the strata that have both a risk and a Kaplan-Meier curve at the horizon.

        `drops` are what each row that has ended by then takes from its stratum's curve.
        """
        if self._horizons[index].why_unchecked:
            return math.nan
        risks, time = self._risks[index], self.horizons[index]
        is_free = np.where(self.target | self.is_competing, self.time > time, self.time >= time)
        survivors = weight * (is_free & (self.entry < time))
        by_row = weight, drops, survivors, drops * (self.target - risks) ** 2, survivors * risks**2
        sizes, dropped, followed, of_ended, of_survivors = (np.bincount(self._places, each) for each in by_row)
        errors = of_ended + (1 - dropped) * np.nan_to_num(ratio(of_survivors, followed))
        sizes = sizes * (((1 - dropped > 1e-9) == (followed > 0)) & ~np.isnan(errors))
        return float(sizes @ np.nan_to_num(errors) / (sizes.sum() or math.nan))

    def by_group(self, index: int, groups: Array) -> Groups:
        """The outcome is Kaplan and Meier's risk by the horizon, or NaN if the group is not followed so long."""
        volume, horizon = np.bincount(groups, self.weight).astype(float), self._horizons[index]
        members = Grouping(groups[horizon.places], [""] * len(volume)).members()
        is_adjusted = has_uneven_risk_sets(self.model)
        return Groups(volume, *np.array([horizon.take(rows).figures(is_adjusted) for rows in members]).T)

    def observed_by_side(self, index: int, is_flagged: Array) -> Floats:
        horizon = self._horizons[index]
        is_in = is_flagged[horizon.places]
        return np.array([horizon.observed(side) for side in (~is_in, is_in)])

    def events(self) -> tuple[float, str]:
        return effective_sample_size(self.weight[self.target], self.copies[self.target]), "events"

    def association(self, groups: Array) -> dict[str, float]:
        """Harrell's C of the groups, in the order of their events over those that the log-rank test expects."""
        observed, expected = (np.bincount(groups, each) for each in (self.weight * self.target, self._expected_alone))
        ranks = dense_ranks(observed / np.maximum(expected, 1e-300))
        return {"concordance": self.concordance(ranks[groups], self.weight)}

    @cached_property
    def _expected_alone(self) -> Floats:
        return self.weight * self._sets.over_intervals(self._sets.hazards()[1])

    def stages(self) -> dict[str, Outcomes]:
        """The follow-up up to about the middle event, and after it."""
        times, weights = self.time[self.target], self.weight[self.target]
        is_early = times < times.max(initial=0)
        if not is_early.any():
            return {}
        middle = min(float(np.quantile(times, 0.5, weights=weights, method="inverted_cdf")), times[is_early].max())
        rounded = float(f"{middle:.3g}")
        if times.min() <= rounded < times.max():
            middle = rounded
        early = self.target & (self.time <= middle)
        late = replace(self, target=self.target & ~early)
        if self.is_competing.any():
            # An early event must not pass for censoring, which would change the weights of those who linger. So it
            # competes, with a score so low that it leaves no risk behind.
            scores = np.where(early, self.scores.min() - 100, self.scores)
            late = replace(late, is_competing=self.is_competing | early, scores=scores)
        return {f"up to {number_text(middle)}": replace(self, target=early), f"after {number_text(middle)}": late}

    def drifts(self, matrix: Floats, contrasts: Floats) -> Drifts:
        moments = self._response.moments(matrix - matrix.mean(axis=0))
        times = np.concatenate([np.r_[0.0, each] for each in self._grid.times])
        return drifts_in_time(moments, times, self.copies, contrasts)
