"""A model watched over time, with or without outcomes."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import group_sizes
from icpath.editing.labelled import LabelledRows, weights_or_default
from icpath.errors import DataWarning, InputError
from icpath.model.additive import AdditiveModel
from icpath.model.table.presenting import with_horizons
from icpath.review.monitor.drift import Drift, NewRows
from icpath.review.monitor.line_rates import LineRates, line_rates, order_check, rate_records, rate_section
from icpath.review.monitor.period_checks import Period, drift_checks, outcome_checks, period_text, volume_checks
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import (
    column_for,
    for_verdicts,
    has_outcomes,
    kept_places,
    numbered,
    outcome_of,
    weights_for,
)
from icpath.review.outcomes.kinds import has_two_sides, outcomes_of
from icpath.review.outcomes.training_rows import expected_class_weights, has_class_weights, why_level_is_fitted
from icpath.review.results import Section, figure_text, for_reading, frame_of
from icpath.review.statistics.grouping import Grouping, periods_in
from icpath.review.tables.calibration import means_note, summary_row, summary_rows
from icpath.review.verdicts.checks import Verdict, verdict_of
from icpath.review.verdicts.counting import counting_section, groups_checks
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.identifiers import row_groups
from icpath.threads import serial_blas

_LINES_SHOWN = 5
_FEATURES = {"period": pl.String, "feature": pl.String} | dict.fromkeys(
    ["psi", "fine_psi", "missing", "missing_in_training", "unseen"], pl.Float64
)
_LINES = dict.fromkeys(["period", "feature", "line"], pl.String) | dict.fromkeys(
    ["share", "share_in_training", "moved"], pl.Float64
)


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring(Verdict):
    """What `monitor` found. Print it for a summary.

    Attributes
    ----------
    findings, checks, tested
        As in an `Audit`.
    periods : DataFrame
        Each ``period``'s ``rows``, with any ``weight`` and ``exposure``; its ``mean_score`` or ``mean_points``; and the
        ``psi`` of its scores, which is their population stability index against the training rows.
    features : DataFrame
        By period and ``feature``: the ``psi`` over its lines; the ``fine_psi`` over its tenths or its common levels;
        and the shares of ``missing`` and of ``unseen`` values. Numbers far outside the training range count as unseen.
    lines : DataFrame
        By period and ``line``: its ``share`` of the rows, and how far it has ``moved`` the mean score or points.
        With outcomes of two classes, a line of steps also has its ``event_rate`` and ``event_rate_in_training``.
    outcomes : DataFrame or None
        For each period that has outcomes: the ``predicted`` and ``observed`` means, discrimination and calibration.
    """

    periods: pl.DataFrame
    features: pl.DataFrame
    lines: pl.DataFrame
    outcomes: pl.DataFrame | None = None
    _overall_psi: Mapping[str | None, float | None] = field(kw_only=True, default_factory=dict)


def overall_psi(found: Monitoring | None, feature: str | None = None) -> float | None:
    """Of a feature's lines, or else of the score, in all periods together."""
    return found._overall_psi.get(feature) if found else None


def monitor(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    time: Any = None,
    every: str | None = None,
    sample_weight: Any = None,
    horizons: Iterable[float] | float | None = None,
) -> Monitoring:
    """Compare each period's rows with those that the model was fitted on, and its predictions with any outcomes.

    With three or more classes, the score is that of `pos_label`, or else of the first class.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        As for `fit`. The default for `y` is the column named like the model's target, if there is one. An outcome
        that is not known yet may be missing: for survival, both its time and its event.
    time : column or array, optional
        Each row's date, or its period. Dates may also be text, or months such as 202410. Without it, all rows are
        one period.
    every : {"month", "day", "week", "quarter", "year"}, optional
        The length of a period, if `time` holds dates. The default is a month.
    horizons : list of float, optional
        For a survival model, the times by which its risks are checked. The default is the model's own.
    """
    return monitor_rows(with_horizons(unwrap(model), horizons), X, y, sample_weight, time, every)


def monitor_rows(
    model: AdditiveModel, X: Any, y: Any, sample_weight: Any, time: Any, every: str | None, *, is_audited: bool = False
) -> Monitoring:
    """If the same rows have been audited, the checks of them all together are not made again."""
    model.require("rows")
    table = model.table_of(X)
    if not table.rows:
        raise InputError("X has no rows, so there is nothing to monitor. Check the source of the data.")
    if time is None and every is not None:
        raise InputError("every applies only with a column of dates.")
    periods = Grouping(np.zeros(table.rows, dtype=np.intp), ["all"])
    if time is not None:
        periods = periods_in(column_for("time", time, table), every)
    target = None if y is None and not has_outcomes(model, table) else outcome_of(model, table, y)
    if target is not None and len(target.missing()) != table.rows:
        raise InputError(f"y has {len(target.missing()):,} values, but X has {table.rows:,} rows.")
    weight = weights_for(weights_or_default(model, table, sample_weight), table)
    with serial_blas, warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # of unseen values, which have their own check here
        data = None
        if target is not None and weight[~target.missing()].any():
            known = ~target.missing() & (weight > 0)
            data = LabelledRows.of(model, numbered(table).take(known), target.take(known), weight[known])
            data = replace(data, model=for_verdicts(data.model, weight, data.batch))
        model = for_verdicts(model, weight, data.batch if data else None)
        outcomes = outcomes_of(data) if data else None
        watched, whole = _periods(NewRows(model, table), data, outcomes, weight, periods)
        exposure = next((each.amounts(table) for each in model.offsets if each.is_exposure), None)
        checks = list(drift_checks(model, watched, whole))
        rates: list[LineRates] = []
        if len(watched) > 1 or not is_audited:
            why_fitted = why_level_is_fitted(data) if data else ""
            of_outcomes = outcome_checks(watched, outcomes, periods.has_order, is_audited, why_fitted)
            checks = [*volume_checks(watched, exposure, every != "day"), *checks, *of_outcomes]
            if data and outcomes and has_two_sides(model):
                labelled = replace(periods, codes=periods.codes[kept_places(data)])
                rates = line_rates(outcomes, data.rows, labelled)
                checks.append(order_check(outcomes, rates, labelled).unless("" if watched[1:] else why_fitted))
        if not is_audited:
            checks += groups_checks(model, model.training.groups in table)
        sections = {
            "periods": _period_section(model, watched, weight, exposure),
            "outcomes": _outcome_section(outcomes, watched) if outcomes and not (is_audited and time is None) else None,
            **_drift_sections(model, watched, rates),
            "rates": rate_section(model, rates, periods.names) if rates else None,
            "counting": counting_section(outcomes),
        }
        overall = {}
        if whole:
            overall = {None: whole.psi(whole.new.banding)} | {row["feature"]: row["psi"] for row in whole.features()}
        return verdict_of(Monitoring, checks, sections, _overall_psi=overall)


def _periods(
    new: NewRows, data: LabelledRows | None, outcomes: Outcomes | None, weight: Floats, periods: Grouping
) -> tuple[list[Period], Drift | None]:
    """Each period, and the drift of all those together that can be compared with the training rows."""
    model, table = new.model, new.table
    places = kept_places(data) if data else np.zeros(0, dtype=np.intp)
    copies = weight if (data.model if data else model).training.weights_are_copies else np.ones(table.rows)
    column = model.training.groups
    groups = row_groups(table, column, ()) if column is not None and column in table else None
    as_fitted = weight * expected_class_weights(model, new.slotted) if has_class_weights(model) else weight
    if data and np.isnan(as_fitted).any():
        as_fitted[places] = data.reweighted().weight

    def drift_of(rows: Array, looks: int) -> Drift:
        is_comparable = bool(np.isfinite(as_fitted[rows]).all())
        own, counts = (as_fitted if is_comparable else weight)[rows], copies[rows]
        if groups is not None:  # a group's rows may all have the same features
            counts = counts / group_sizes(own, counts, groups[rows], np.zeros(len(rows), dtype=np.intp))
        return Drift(new, rows, own, counts, looks, is_comparable)

    found, labelled = [], Grouping(periods.codes[places], periods.names).members()
    for name, rows, own in zip(periods.names, periods.members(), labelled, strict=True):
        rows = rows[weight[rows] > 0]
        drift = drift_of(rows, len(periods.names)) if len(rows) else None
        found.append(Period(name, drift, outcomes.take(own) if outcomes and len(own) else None))
    comparable = [each.drift for each in found if each.drift and each.drift.is_comparable]
    if len(comparable) < 2:
        return found, next(iter(comparable), None)
    return found, drift_of(np.concatenate([each.rows for each in comparable]), 1)


def _period_section(
    model: AdditiveModel, periods: Sequence[Period], weight: Floats, exposure: Floats | None
) -> Section:
    volumes = {"weight": weight} if (weight != 1).any() else {}
    if exposure is not None:
        volumes["exposure"] = weight * exposure
    rows = []
    for period in periods:
        totals, mean, index = dict.fromkeys(volumes, 0.0), None, None
        if own := period.drift:
            scores = own.new.scores[own.rows]
            totals = {name: each[own.rows].sum() for name, each in volumes.items()}
            mean = np.average(model.points_of(scores) if model.points else scores, weights=own.weight)
            index = own.psi(own.new.banding)
        mean_name = "mean_points" if model.points else "mean_score"
        rows.append({"period": period.name, "rows": period.rows, **totals, mean_name: mean, "psi": index})
    table = frame_of(rows)
    note = "PSI is the population stability index against the training rows. By custom, under 0.1 is stable."
    return Section("By period", for_reading(table if len(periods) > 1 else table.drop("period")), note, table=table)


def _outcome_section(outcomes: Outcomes, periods: Sequence[Period]) -> Section:
    table = frame_of(
        [{"period": each.name} | summary_row(each.outcomes, each.discrimination) for each in periods if each.outcomes]
    )
    note = "Brackets hold 95% intervals." + means_note(outcomes)
    return Section("Outcomes by period", summary_rows(outcomes, table), note, table=table)


def _drift_sections(model: AdditiveModel, periods: Sequence[Period], rates: Sequence[LineRates]) -> dict[str, Section]:
    """The tables have every period, and the text the latest."""
    drifts = [({"period": each.name}, each.drift) for each in periods if each.drift]
    features = frame_of([key | row for key, own in drifts for row in own.features()], _FEATURES)
    lines = frame_of([key | row for key, own in drifts if own.is_comparable for row in own.lines], _LINES)
    latest = drifts[-1][0]["period"]
    where = f" in {period_text(latest)}" if len(periods) > 1 else ""
    what = "points" if model.points else "score"
    last_features, last_lines = (each.filter(period=latest).drop("period") for each in (features, lines))
    total = figure_text(float(last_lines["moved"].sum()))
    largest = last_lines.sort(pl.col("moved").abs(), descending=True, maintain_order=True).head(_LINES_SHOWN)
    if rates:
        records = frame_of(list(rate_records(rates, [each.name for each in periods])))
        lines = lines.join(records, on=["period", "feature", "line"], how="left", maintain_order="left")
    return {
        "features": Section(
            f"Each feature{where}",
            for_reading(last_features, {"missing", "missing_in_training", "unseen"}),
            "The PSI is over a feature's lines, and the fine PSI over its tenths or its common levels.",
            table=features,
        ),
        "lines": Section(
            f"What moved the mean {what} most{where}",
            for_reading(largest.drop("feature"), {"share", "share_in_training"}),
            f"All lines together moved the mean {what} by {total} from training.",
            table=lines,
        ),
    }
