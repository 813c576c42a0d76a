"""Points for the time to an event, under proportional hazards: with labelled follow-up, or with a table of risks."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.events import follow_up_of
from icpath.binning.rows.time_grid import TimeProfile
from icpath.editing.labelled import LabelledRows
from icpath.editing.level_and_slope import level_and_slope
from icpath.editing.points.risk_intervals import slope_variance
from icpath.editing.points.scales import Scale
from icpath.errors import InputError, listed, warn
from icpath.importing.applying.counting import Sample
from icpath.importing.applying.kinds import Card, proportional
from icpath.importing.reading.cells import Row
from icpath.importing.reading.risks import StatedRisk
from icpath.losses.cox import Cox
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.records import Baseline, Target, Timing
from icpath.model.survival import recorded_horizons
from icpath.model.table.figures import percent_text
from icpath.model.table.presenting import with_horizons
from icpath.model.table.risks import risk_records, totals_of
from icpath.tables.columns import plain_level

_LOG_HAZARD_RATIOS = 1e-6, 20.0  # of a standard deviation of the totals: no effect, and one that has no end
# The most that a fitted risk may miss the table's by, beyond its rounding: in all, and as a share of that risk.
_UNREMARKED, _ACCEPTED = (0.01, 0.1), (0.05, 0.5)
_COARSEST_STEP = 0.01


@dataclass(frozen=True, kw_only=True)
class SurvivalScore(Card):
    """The score of a point and the baseline are those of a Cox regression on the total."""

    censored: Any = None
    entry: str | None = None
    strata: str | None = None

    def values(self) -> dict[Row, float]:
        values = super().values()
        for row in values:
            if values[row] and (not row.feature or row in self.table.constants):
                raise row.cells["value"].error("must be 0, since a survival score is the sum of its features' lines.")
        return values

    def target(self, sample: Sample | None) -> Target:
        assert sample is not None
        outcome = follow_up_of(sample.table, sample.y, self.entry, self.strata)
        event = None if self.pos_label is None else plain_level(self.pos_label)
        censored = None if self.censored is None else list(map(plain_level, np.atleast_1d(self.censored)))
        return Target(outcome.name, Cox(), timing=TimeProfile.of(outcome, None, 0).read(event, censored))

    def scale_on(self, data: LabelledRows, totals: Floats) -> Scale:
        assert data.grid is not None
        data.grid.check_events()
        spread, (least, greatest) = float(totals.std()) or 1.0, _LOG_HAZARD_RATIOS
        standard = (totals - totals.mean()) / spread
        slope = level_and_slope(data.loss, *data.binned.response(data.tasks[0]), standard, slopes=(0, greatest)).slope
        if slope < least:
            raise InputError(
                "In these rows, more points do not mean more risk. Check which value is the event. If more points "
                "are meant to be better, reverse their signs."
            )
        if slope > greatest / 2:
            raise InputError("No score of a point can be fitted, since the totals order the events perfectly.")
        return proportional(slope / spread)

    def finished(self, model: AdditiveModel, sample: Sample | None) -> AdditiveModel:
        assert sample is not None
        data = sample.labelled(model)
        scores = model.scores(data.rows)
        model = data.with_baseline(model, scores)
        if model.points:
            uncertainty = slope_variance(data.under(model), scores)
            model = data.with_baseline(replace(model, points=replace(model.points, uncertainty=uncertainty)), scores)
        return with_horizons(model, recorded_horizons(model) or None) if data.grid and data.grid.is_coarse else model

    def notes(self, model: AdditiveModel, scale: Scale | None, sample: Sample | None) -> Iterator[str]:
        yield from super().notes(model, scale, sample)
        if self.table.risks or (self.table.saved and self.table.saved.baselines):
            note = "The risks are those of the rows, and not the table's own."
            warn(f"{note} To keep the table's, import it without rows.")
            yield note


@dataclass(frozen=True, kw_only=True)
class ScoreWithRisks(SurvivalScore):
    """`hazards` are those of the total 0, by horizon. The risk by any other time is not known."""

    hazards: dict[float, float]

    def target(self, sample: Sample | None) -> Target:
        return Target("time", Cox(), timing=Timing("event", (True,), (False,)))

    def finished(self, model: AdditiveModel, sample: Sample | None) -> AdditiveModel:
        if model.points is None:
            raise InputError("A table of risks needs whole points. Give labelled rows instead.")
        totals, times = totals_of(model)[0], tuple(self.hazards)
        for each in self.table.risks:
            if not totals[0] <= each.total <= totals[-1]:
                raise each.cell.error(
                    f"is for the total {each.total}, but the points give {totals[0]} to {totals[-1]}."
                )
        groups = sorted({each.total: each.group for each in self.table.risks if each.group}.items())
        starts = (total for (_, below), (total, group) in itertools.pairwise(groups) if group != below)
        points = replace(model.points, groups=tuple(map(model.score_at, starts)))
        baseline = Baseline(None, times, tuple(self.hazards.values()), times[-1])
        return with_horizons(replace(model, points=points, baselines=(baseline,)), times)

    def notes(self, model: AdditiveModel, scale: Scale | None, sample: Sample | None) -> Iterator[str]:
        stated = self.table.risks
        fitted = {(each["total"], each["horizon"]): each["risk"] for each in risk_records(model)}
        rounding = min(_COARSEST_STEP, *(each.step for each in stated)) / 2

        def gap(each: StatedRisk) -> float:
            return float(abs(fitted[each.total, each.horizon] - each.risk))

        def beyond(most: float, share: float) -> list[StatedRisk]:
            return [each for each in stated if gap(each) > rounding + min(most, share * each.risk) + 1e-9]

        worst = max(beyond(*_ACCEPTED) or beyond(*_UNREMARKED) or stated, key=gap)
        risks = percent_text(fitted[worst.total, worst.horizon]), percent_text(worst.risk)
        miss = f"the total {worst.total} has {risks[0]} by {number_text(worst.horizon)}, and in the table {risks[1]}"
        if beyond(*_ACCEPTED):
            raise worst.cell.error(f"is far from proportional hazards, under which {miss}. Give labelled rows instead.")
        largest = 100 * max(map(gap, stated))
        note = f"Proportional hazards give the table's risks to within {largest:.2f} percentage points."
        if beyond(*_UNREMARKED):
            note += f" Here {miss}."
            warn(note)
        yield note
        if absent := sorted({total for total, _ in fitted.keys() - {each[:2] for each in stated}}):
            note = f"The table lacks risks for the totals {listed(absent)}, so those follow from the others."
            warn(note)
            yield note


def proportional_hazards(risks: Sequence[StatedRisk]) -> tuple[Scale, dict[float, float]]:
    """The scale, and each horizon's hazard, of ``log(-log(1 - risk)) = log(hazard) + unit * total``.

    It is fitted by least squares, with the binomial weights of that link. A risk of 0 or 1 has none.
    """
    horizons = sorted({each.horizon for each in risks})
    inner = [each[:3] for each in risks if 0 < each.risk < 1]
    totals, times, shares = np.reshape(inner, (-1, 3)).T
    hazards = -np.log1p(-shares)
    roots = hazards * np.sqrt((1 - shares) / shares)
    design = np.column_stack([totals, times[:, None] == horizons])
    (unit, *levels), _, rank, _ = np.linalg.lstsq(design * roots[:, None], np.log(hazards) * roots, rcond=None)
    if rank <= len(horizons):
        raise InputError("A table of risks needs some between 0 and 1 for each horizon, and for two totals.")
    if unit < 1e-9 or (np.diff(levels) < -1e-9).any():
        raise InputError("The risks must rise with the total, and with the horizon.")
    return proportional(float(unit)), dict(zip(horizons, np.exp(np.maximum.accumulate(levels)).tolist(), strict=True))
