"""A model watched over time, with or without outcomes."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import group_sizes
from icpath.editing.labelled import LabelledRows
from icpath.errors import DataWarning, InputError
from icpath.model.additive import AdditiveModel
from icpath.model.table.presenting import with_horizons
from icpath.review.monitor.drift import Drift, NewRows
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
from icpath.review.outcomes.kinds import kind_of, outcomes_of
from icpath.review.outcomes.training_rows import expected_class_weights, has_class_weights, why_level_is_fitted
from icpath.review.results import Section, figure_text, for_reading, frame_of, present
from icpath.review.statistics.grouping import Grouping, periods_in
from icpath.review.tables.calibration import means_note, summary_row, summary_rows
from icpath.review.verdicts.checks import Check, Verdict, verdict_fields, verdict_sections
from icpath.review.verdicts.counting import counting_section, groups_checks
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.frames import Table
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
    outcomes : DataFrame or None
        For each period that has outcomes: the ``predicted`` and ``observed`` means, discrimination and calibration.
    """

    periods: pl.DataFrame
    features: pl.DataFrame
    lines: pl.DataFrame
    outcomes: pl.DataFrame | None


def monitor(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    by: Any = None,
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
    by : column or array, optional
        Each row's date, or its period. Dates may also be text, or months such as 202410. Without it, all rows are
        one period.
    every : {"month", "day", "week", "quarter", "year"}, optional
        The length of a period, if `by` holds dates. The default is a month.
    horizons : list of float, optional
        For a survival model, the times by which its risks are checked. The default is the model's own.
    """
    return monitor_rows(with_horizons(unwrap(model), horizons), X, y, sample_weight, by, every)


def monitor_rows(
    model: AdditiveModel, X: Any, y: Any, sample_weight: Any, by: Any, every: str | None, *, is_audited: bool = False
) -> Monitoring:
    """If the same rows have been audited, the checks of them all together are not made again."""
    model.require("rows")
    table = model.table_of(X)
    if not table.rows:
        raise InputError("X has no rows, so there is nothing to monitor. Check the source of the data.")
    if by is None and every is not None:
        raise InputError("every applies only with a column of dates.")
    periods = Grouping(np.zeros(table.rows, dtype=np.intp), ["all"])
    if by is not None:
        periods = periods_in(column_for("by", by, table), every)
    target = None if y is None and not has_outcomes(model, table) else outcome_of(model, table, y)
    if target is not None and len(target.missing()) != table.rows:
        raise InputError(f"y has {len(target.missing()):,} values, but X has {table.rows:,} rows.")
    weight = weights_for(sample_weight, table)
    model = for_verdicts(model, weight)
    with serial_blas, warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # of unseen values, which have their own check here
        data = None
        if target is not None and (known := ~target.missing() & (weight > 0)).any():
            data = LabelledRows.of(model, numbered(table).take(known), target.take(known), weight[known])
        watched, whole = _periods(model, table, data, weight, periods)
        exposure = next((each.amounts(table) for each in model.offsets if each.is_exposure), None)
        checks = list(drift_checks(model, watched, whole))
        if len(watched) > 1 or not is_audited:
            of_outcomes = outcome_checks(
                watched, periods.has_order, is_audited, why_level_is_fitted(data) if data else ""
            )
            checks = [*volume_checks(watched, exposure, every != "day"), *checks, *of_outcomes]
        if not is_audited:
            checks += groups_checks(model, model.training.groups in table)
        return _monitoring(model, watched, checks, _volumes(model, table, weight))


def _periods(
    model: AdditiveModel, table: Table, data: LabelledRows | None, weight: Floats, periods: Grouping
) -> tuple[list[Period], Drift | None]:
    """Each period, and the drift of all those together that can be compared with the training rows."""
    new, outcomes, places = NewRows(model, table), None, np.zeros(0, dtype=np.intp)
    are_copies = (data.model if data else model).training.weights_are_copies
    copies = weight if are_copies else np.ones(table.rows)
    column = model.training.groups
    groups = row_groups(table, column, ()) if column is not None and column in table else None
    as_fitted = weight * expected_class_weights(model, new.slotted) if has_class_weights(model) else weight
    if data:
        outcomes, places = outcomes_of(data), kept_places(data)
        if np.isnan(as_fitted).any():
            as_fitted[places] = data.reweighted().weight

    def drift_of(rows: Array, shown: Floats, looks: int) -> Drift | None:
        if not len(rows):
            return None
        counts = copies[rows]
        if groups is not None:  # a group's rows may all have the same features
            counts = counts / group_sizes(shown[rows], counts, groups[rows], np.zeros(len(rows), dtype=np.intp))
        return Drift(new, rows, shown[rows], counts, looks)

    found, labelled = [], Grouping(periods.codes[places], periods.names).members()
    for name, rows, own in zip(periods.names, periods.members(), labelled, strict=True):
        rows = rows[weight[rows] > 0]
        is_comparable = bool(len(rows) and np.isfinite(as_fitted[rows]).all())
        drift = drift_of(rows, as_fitted if is_comparable else weight, len(periods.names))
        found.append(Period(name, drift, is_comparable, outcomes.take(own) if outcomes and len(own) else None))
    comparable = [each.drift for each in found if each.drift and each.is_comparable]
    if len(comparable) < 2:
        return found, next(iter(comparable), None)
    return found, drift_of(np.concatenate([each.rows for each in comparable]), as_fitted, 1)


def _monitoring(
    model: AdditiveModel, periods: Sequence[Period], checks: Sequence[Check], volumes: dict[str, Floats]
) -> Monitoring:
    drifts = [(each.name, each.drift) for each in periods if each.drift]
    features = [{"period": name} | row for name, own in drifts for row in own.features]
    lines = [{"period": name} | row for name, own in drifts for row in own.lines]
    if not all(each.is_comparable for each in periods if each.drift):
        comparable = {each.name for each in periods if each.is_comparable}
        features = [row if row["period"] in comparable else row | {"psi": None, "fine_psi": None} for row in features]
        lines = [row for row in lines if row["period"] in comparable]
    outcomes = [
        {"period": each.name} | summary_row(each.outcomes, each.discrimination) for each in periods if each.outcomes
    ]
    found = Monitoring(
        **verdict_fields(checks),
        periods=frame_of([_period_row(model, each, volumes) for each in periods]),
        features=frame_of(features, _FEATURES),
        lines=frame_of(lines, _LINES),
        outcomes=frame_of(outcomes) if outcomes else None,
    )
    known = [each.outcomes for each in periods if each.outcomes]
    counting = present({"counting": counting_section(Outcomes.joined(known) if known else None)})
    return replace(found, _sections=verdict_sections(checks) | _sections(model, found) | counting)


def _volumes(model: AdditiveModel, table: Table, weight: Floats) -> dict[str, Floats]:
    """Each row's weight and exposure, if there are such."""
    found = {"weight": weight} if (weight != 1).any() else {}
    exposure = next((each for each in model.offsets if each.is_exposure), None)
    return found | ({"exposure": weight * exposure.amounts(table)} if exposure else {})


def _period_row(model: AdditiveModel, period: Period, volumes: dict[str, Floats]) -> dict[str, Any]:
    mean = math.nan
    if own := period.drift:
        scores = own.new.scores[own.rows]
        mean = float(np.average(model.points_of(scores) if model.points else scores, weights=own.weight))
    return {
        "period": period.name,
        "rows": len(own.rows) if own else 0,
        **{name: float(each[own.rows].sum()) if own else 0.0 for name, each in volumes.items()},
        "mean_points" if model.points else "mean_score": mean,
        "psi": own.score_index if own and period.is_comparable else None,
    }


def _sections(model: AdditiveModel, found: Monitoring) -> dict[str, Section]:
    note = "PSI is the population stability index against the training rows. By custom, under 0.1 is stable."
    periods = found.periods if found.periods.height > 1 else found.periods.drop("period")
    sections: dict[str, Section | None] = {"periods": Section("By period", for_reading(periods), note)}
    if found.outcomes is not None:
        sections["outcomes"] = Section(
            "Outcomes by period",
            summary_rows(kind_of(model), found.outcomes),
            "Brackets hold 95% intervals." + means_note(kind_of(model), model),
        )
    latest = found.periods.filter(pl.col("rows") > 0)["period"][-1]
    where = f" in {period_text(latest)}" * (found.periods.height > 1)
    features, lines = (each.filter(period=latest).drop("period") for each in (found.features, found.lines))
    if features.height:
        rows = for_reading(features, {"missing", "missing_in_training", "unseen"})
        note = "The PSI is over a feature's lines, and the fine PSI over its tenths or its common levels."
        sections["features"] = Section(f"Each feature{where}", rows, note)
    if lines.height:
        what = "points" if model.points else "score"
        largest = lines.sort(pl.col("moved").abs(), descending=True, maintain_order=True).head(_LINES_SHOWN)
        sections["lines"] = Section(
            f"What moved the mean {what} most{where}",
            for_reading(largest.drop("feature"), {"share", "share_in_training"}),
            f"All lines together moved the mean {what} by {figure_text(float(lines['moved'].sum()))} from training.",
        )
    return present(sections)
