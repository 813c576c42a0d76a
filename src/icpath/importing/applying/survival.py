"""Points for the time to an event, under proportional hazards: with labelled follow-up, or with a table of risks."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.events import follow_up_of
from icpath.binning.rows.time_grid import TimeProfile
from icpath.editing.edits.base import noted
from icpath.editing.labelled import LabelledRows
from icpath.editing.level_and_slope import level_and_slope
from icpath.editing.points.risk_intervals import slope_variance
from icpath.editing.points.scales import Scale
from icpath.errors import InputError, listed, warn
from icpath.importing.applying.plain import Values, plain_model, points_by_row, proportional
from icpath.importing.given import Given
from icpath.importing.reading.cells import PointsTable, StatedRisk
from icpath.losses.cox import Cox
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.records import Baseline, Target, Timing
from icpath.model.survival import recorded_horizons
from icpath.model.table.figures import percent_text
from icpath.model.table.presenting import with_horizons
from icpath.model.table.risks import risk_records, totals_of
from icpath.tables.columns import Level, plain_level

_LOG_HAZARD_RATIOS = 1e-6, 20.0  # of a standard deviation of the totals: no effect, and one that has no end
# The most that a fitted risk may miss the table's by, beyond its rounding: in all, and as a share of that risk.
_UNREMARKED, _ACCEPTED = (0.01, 0.1), (0.05, 0.5)
_COARSEST_STEP = 0.01


def survival_model(
    table: PointsTable, given: Given, pos_label: Level | None, censored: Any, entry: str | None, strata: str | None
) -> AdditiveModel:
    """The score of a point and the baseline are those of a Cox regression on the total."""
    sample = given.sample
    if sample is None:
        return _model_with_risks(table, given)
    outcome = follow_up_of(sample.table, sample.y, entry, strata)
    censored = None if censored is None else list(map(plain_level, np.atleast_1d(censored)))
    target = Target(outcome.name, Cox(), timing=TimeProfile.of(outcome, None, 0).read(pos_label, censored))
    model = plain_model(table, given, _points(table), target, None, _scale_on)
    data = sample.labelled(model)
    scores = model.scores(data.rows)
    model = data.with_baseline(model, scores)
    if model.points:
        uncertainty = slope_variance(data.under(model), scores)
        model = data.with_baseline(replace(model, points=replace(model.points, uncertainty=uncertainty)), scores)
    if table.risks or (table.saved and table.saved.baselines):
        note = "The risks are those of the rows, and not the table's own."
        warn(f"{note} To keep the table's, import it without rows.")
        model = noted(model, note)
    return with_horizons(model, recorded_horizons(model) or None) if data.grid and data.grid.is_coarse else model


def _points(table: PointsTable) -> Values:
    values = points_by_row(table)
    for row in values:
        if values[row] and (not row.feature or row in table.constants):
            raise row["value"].error("must be 0, since a survival score is the sum of its features' lines.")
    return values


def _scale_on(data: LabelledRows, totals: Floats) -> Scale:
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


def _model_with_risks(table: PointsTable, given: Given) -> AdditiveModel:
    """It knows the risk by no other time than the table's horizons."""
    scale, baseline = _proportional_hazards(table.risks)
    target = Target("time", Cox(), timing=Timing("event", (True,), (False,)))
    model = plain_model(table, given, _points(table), target, scale)
    if model.points is None:
        raise InputError("A table of risks needs whole points. Give labelled rows instead.")
    totals = totals_of(model)[0]
    for each in table.risks:
        if not totals[0] <= each.total <= totals[-1]:
            raise each.cell.error(f"is for the total {each.total}, but the points give {totals[0]} to {totals[-1]}.")
    groups = sorted({each.total: each.group for each in table.risks if each.group}.items())
    starts = (total for (_, below), (total, group) in itertools.pairwise(groups) if group != below)
    points = replace(model.points, groups=tuple(map(model.score_at, starts)))
    model = with_horizons(replace(model, points=points, baselines=(baseline,)), baseline.times)
    return _with_gaps_noted(model, table.risks)


def _with_gaps_noted(model: AdditiveModel, stated: Sequence[StatedRisk]) -> AdditiveModel:
    fitted = {(each["total"], each["horizon"]): each["risk"] for each in risk_records(model)}
    gaps = {each: abs(fitted[each.total, each.horizon] - each.risk) for each in stated}
    rounding = min(_COARSEST_STEP, *(each.step for each in stated)) / 2 + 1e-9
    refused, remarked = (
        [each for each in stated if gaps[each] > rounding + min(most, share * each.risk)]
        for most, share in (_ACCEPTED, _UNREMARKED)
    )
    note = f"Proportional hazards give the table's risks to within {100 * max(gaps.values()):.2f} percentage points."
    if remarked:
        worst = max(refused or remarked, key=gaps.__getitem__)
        risks = percent_text(fitted[worst.total, worst.horizon]), percent_text(worst.risk)
        miss = f"the total {worst.total} has {risks[0]} by {number_text(worst.horizon)}, and in the table {risks[1]}"
        if refused:
            raise worst.cell.error(f"is far from proportional hazards, under which {miss}. Give labelled rows instead.")
        note += f" Here {miss}."
        warn(note)
    if absent := sorted({total for total, _ in fitted.keys() - {each[:2] for each in stated}}):
        lacking = f"The table lacks risks for the totals {listed(absent)}, so those follow from the others."
        warn(lacking)
        note += f" {lacking}"
    return noted(model, note)


def _proportional_hazards(risks: Sequence[StatedRisk]) -> tuple[Scale, Baseline]:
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
    at_zero = np.exp(np.maximum.accumulate(levels)).tolist()
    return proportional(float(unit)), Baseline(None, tuple(horizons), tuple(at_zero), horizons[-1])
