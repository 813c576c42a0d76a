"""Outcomes against predictions: in the large, by slope, by band and by any group of rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.model.conditions import level_text, number_text
from icpath.model.survival import curve_authors, has_competing, has_uneven_risk_sets
from icpath.review.outcomes.base import Outcomes, View
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.statistics.estimates import Estimate, dense_ranks, ratio
from icpath.review.statistics.response import Response, slope_of

BANDS = 10


def bands_by(values: Floats, volume: Floats) -> Array:
    """Each row's band, of about ten with equal volume. Equal values share one."""
    places = dense_ranks(values.astype(np.float32))
    mass = np.bincount(places, volume)
    return np.unique(((mass.cumsum() - mass / 2) / mass.sum() * BANDS).astype(int), return_inverse=True)[1][places]


def prediction_bands(outcomes: Outcomes, index: int) -> Array:
    """Any rows that have no prediction make a last band."""
    expected = outcomes.expected(index) / outcomes.volume
    is_known = ~np.isnan(expected)
    return bands_by(expected, outcomes.weight * outcomes.volume * (is_known if is_known.any() else 1))


def group_table(outcomes: Outcomes, index: int, groups: Array) -> pl.DataFrame:
    """For each group its rows, share of the volume, prediction, and outcome with a 95% interval."""
    found = outcomes.means_by(index, groups)
    columns = {"rows": np.bincount(groups), "share": found.volume / found.volume.sum(), "predicted": found.predicted}
    columns |= {"observed": found.observed, "low": found.low, "high": found.high}
    if outcomes.has_ratio:
        sides = {"ratio": found.observed, "ratio_low": found.low, "ratio_high": found.high}
        columns |= {name: ratio(values, found.predicted) for name, values in sides.items()}
    return pl.DataFrame(columns, nan_to_null=True)


def with_totals(outcomes: Outcomes, table: pl.DataFrame) -> pl.DataFrame:
    """A `group_table`, with each group's volume as its ``exposure``, and its ``actual`` and ``expected`` totals."""
    exposure = pl.col("share") * float(outcomes.weight @ outcomes.volume)
    totals = {"actual": exposure * pl.col("observed"), "expected": exposure * pl.col("predicted")}
    return table.select("rows", "share", exposure=exposure, **totals).hstack(table.drop("rows", "share"))


def group_rows(outcomes: Outcomes, table: pl.DataFrame) -> list[dict[str, Any]]:
    """A `group_table`, perhaps with more columns, for reading."""
    means = ["predicted", "observed"] if outcomes.is_share else []
    return for_reading(table, {"share", "accepted", "flagged", "upper_risk", *means})


def group_note(outcomes: Outcomes) -> str:
    note = "Brackets hold 95% intervals."
    return f"{note} The ratio is actual over expected." if outcomes.has_ratio else note


def means_note(outcomes: Outcomes) -> str:
    """For a table of predicted and observed means."""
    name = outcomes.mean_name(outcomes.model)
    return f" What is predicted and observed is the {name}." if name else ""


def unchecked_note(outcomes: Outcomes) -> str:
    """For a table with figures that these rows cannot give."""
    reasons = (view.outcomes.why_unchecked(view.at) for view in outcomes.views)
    return "".join(f" {reason}" for reason in reasons if reason)


def main_views(outcomes: Outcomes) -> list[View]:
    """The first, the middle and the last horizon or threshold, where there is no room for all."""
    views = outcomes.views
    return [views[place] for place in sorted({0, len(views) // 2, len(views) - 1})]


def with_plain_keys(table: pl.DataFrame) -> pl.DataFrame:
    """A horizon or a class is a name, and takes no decimals."""
    texts: dict[str, Callable[[Any], str]] = {"horizon": number_text, "at_least": level_text}
    return table.with_columns(
        pl.Series(name, ["all" if each is None else text(each) for each in table[name]], pl.String)
        for name, text in texts.items()
        if name in table.columns
    )


def calibration_section(outcomes: Outcomes) -> Section:
    """Each prediction's level and slope, their 95% intervals, and their tests against the ideal."""
    by_view: dict[str, list[dict[str, Any]]] = {}

    def add(view: View, measure: str, ideal: float, found: Estimate) -> None:
        figures = {"value": found.value, "low": found.low, "high": found.high, "p_value": found.p_value}
        by_view.setdefault(view.text, []).append(view.of | {"measure": measure, "ideal": ideal} | figures)

    for view in outcomes.views:
        add(view, "level", 0.0, _level(view.outcomes.calibration(view.at)))
    for view in outcomes.slope_views:
        add(view, "slope", 1.0, slope_of(view.outcomes.for_slope(view.at)))
    table = frame_of([row for rows in by_view.values() for row in rows])
    note = (
        "The level is what should be added to every score, and the slope is what the scores should be multiplied by. "
        "A slope under 1 means that the predictions are too extreme."
    )
    if outcomes.model.baselines:
        regression = "Fine and Gray" if has_competing(outcomes.model) else "Cox"
        note += (
            " The level is that of the model's own baseline by each horizon, "
            f"and the slope is that of {regression}'s regression."
        )
    rows = for_reading(with_plain_keys(table).cast({"ideal": pl.Int64}))
    return Section("Calibration", rows, note + unchecked_note(outcomes), table=table)


def band_section(outcomes: Outcomes) -> Section:
    tables = []
    for view in outcomes.views:
        own = group_table(view.outcomes, view.at, prediction_bands(view.outcomes, view.at)).with_row_index("band", 1)
        keys = (pl.Series(name, [value] * own.height) for name, value in view.of.items())
        tables.append(own.select(*keys, pl.all()).drop_nulls("predicted"))
    table, kind, model = pl.concat(tables, how="vertical_relaxed"), view.outcomes, outcomes.model
    note = group_note(kind)
    if model.baselines:
        note += f" The observed risk is {curve_authors(model)}'s, and is blank for a band that is not followed so long."
    if has_uneven_risk_sets(model):
        note += " The predicted risk is that which the model expects of the rows at risk at each time."
    return Section("Calibration by band of the prediction", group_rows(kind, with_plain_keys(table)), note, table=table)


def _level(response: Response | None) -> Estimate:
    return response.level() if response else Estimate()


def _finite(found: Estimate) -> float:
    return found.value if math.isfinite(found.value) else math.nan


def _level_and_slope(outcomes: Outcomes) -> dict[str, float]:
    """Of the score that stands for the model, if it has them."""
    if not outcomes.loss.predicts_outcomes:
        return {}
    leading = outcomes.model.target.leading
    response = outcomes.calibration(leading)
    for_slope = outcomes.for_slope(leading) if outcomes.loss.has_baseline else response
    return {"level": _finite(_level(response)), "slope": slope_of(for_slope).value}


def calibration_metrics(outcomes: Outcomes) -> dict[str, float]:
    """The same as metrics. A score that makes several predictions has a level for each."""
    if not outcomes.loss.has_baseline:
        return {f"calibration {name}": value for name, value in _level_and_slope(outcomes).items()}
    levels = {
        f"calibration level{view.text}": _finite(_level(view.outcomes.calibration(view.at))) for view in outcomes.views
    }
    return levels | {"calibration slope": slope_of(outcomes.for_slope(0)).value}


def key_of(metric: str) -> str:
    """A metric's name as a key or a column: "auc", "log_loss", "r2", "harrell_c"."""
    return metric.lower().replace("'s ", " ").replace(" ", "_").replace("²", "2")


def discrimination_columns(outcomes: Outcomes, found: Estimate) -> dict[str, float]:
    key = key_of(outcomes.discrimination)
    return {key: found.value, f"{key}_low": found.low, f"{key}_high": min(found.high, 1.0)}


def summary_row(outcomes: Outcomes, discrimination: Estimate) -> dict[str, Any]:
    """All these rows as one line of a table by period or by site."""
    row = group_table(outcomes, outcomes.model.target.leading, outcomes.one_group)
    kept = row.select("rows", "predicted", "observed", "low", "high").row(0, named=True)
    if outcomes.by_period:
        kept |= {key_of(name): value for name, value in outcomes.metrics().items() if name in outcomes.by_period}
    return kept | discrimination_columns(outcomes, discrimination) | _level_and_slope(outcomes)


def summary_rows(outcomes: Outcomes, table: pl.DataFrame) -> list[dict[str, Any]]:
    """A table with `discrimination_columns`, for reading."""
    return group_rows(outcomes, table.rename({key_of(outcomes.discrimination): outcomes.discrimination}))
