"""Outcomes against predictions: in the large, by slope, by band and by any group of rows."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, number_text
from icpath.model.survival import curve_authors, has_competing
from icpath.review.outcomes.base import Outcomes, View
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.statistics.estimates import Estimate, ratio

BANDS = 10


def bands_by(values: Floats, volume: Floats) -> Array:
    """Each row's band, of about ten with equal volume. Equal values share one."""
    places = np.unique(values.astype(np.float32), return_inverse=True)[1]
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


def group_rows(
    kind: Outcomes | type[Outcomes], table: pl.DataFrame, intervals: Iterable[tuple[str, str, str]] = ()
) -> list[dict[str, Any]]:
    """A `group_table`, perhaps with more columns, for reading."""
    shares = {"share", "accepted", *["predicted", "observed"] * kind.is_share}
    return for_reading(table, shares, [("observed", "low", "high"), ("ratio", "ratio_low", "ratio_high"), *intervals])


def _led_by(view: View, table: pl.DataFrame) -> pl.DataFrame:
    """By a column that says which of several predictions the table is about."""
    return table.select(*(pl.Series(name, [value] * table.height) for name, value in view.of.items()), pl.all())


def band_table(outcomes: Outcomes) -> pl.DataFrame | None:
    if not outcomes.loss.predicts_outcomes:
        return None
    tables = []
    for view in outcomes.views:
        table = group_table(view.outcomes, view.at, prediction_bands(view.outcomes, view.at))
        tables.append(_led_by(view, table.with_row_index("band", 1)).drop_nulls("predicted"))
    return pl.concat(tables, how="vertical_relaxed")


def calibration_table(outcomes: Outcomes) -> pl.DataFrame | None:
    """Each prediction's level and slope, their 95% intervals, and their tests against the ideal."""
    if not outcomes.loss.predicts_outcomes:
        return None
    tables: dict[str, list[pl.DataFrame]] = {}
    levels = [(view, "level", 0.0, view.outcomes.calibration(view.at)) for view in outcomes.views]
    slopes = [(view, "slope", 1.0, view.outcomes.for_slope(view.at)) for view in outcomes.slope_views]
    for view, name, ideal, response in (*levels, *slopes):
        found = Estimate() if response is None else response.slope() if ideal else response.level()
        row = {"measure": name, "ideal": ideal} | {
            key: getattr(found, key) for key in ("value", "low", "high", "p_value")
        }
        tables.setdefault(view.text, []).append(_led_by(view, frame_of([row])))
    return pl.concat((table for own in tables.values() for table in own), how="diagonal_relaxed")


def means_note(kind: Outcomes | type[Outcomes], model: AdditiveModel) -> str:
    """For a table of predicted and observed means."""
    return f" What is predicted and observed is the {name}." if (name := kind.mean_name(model)) else ""


def unchecked_note(outcomes: Outcomes) -> str:
    """For a table with figures that these rows cannot give."""
    return "".join(f" {reason}" for view in outcomes.views if (reason := view.outcomes.why_unchecked(view.at)))


def _with_plain_keys(table: pl.DataFrame) -> pl.DataFrame:
    """A horizon or a class is a name, and takes no decimals."""
    texts: dict[str, Callable[[Any], str]] = {"horizon": number_text, "at_least": level_text}
    return table.with_columns(
        pl.Series(name, ["all" if each is None else text(each) for each in table[name]], pl.String)
        for name, text in texts.items()
        if name in table.columns
    )


def calibration_sections(outcomes: Outcomes, measures: pl.DataFrame, bands: pl.DataFrame) -> dict[str, Section]:
    note = (
        "The level is what should be added to every score, and the slope is what the scores should be multiplied by. "
        "A slope under 1 means that the predictions are too extreme."
    )
    kind, model = outcomes.views[0].outcomes, outcomes.model
    by_band = "Brackets hold 95% intervals." + " The ratio is actual over expected." * kind.has_ratio
    if model.baselines:
        regression = "Fine and Gray" if has_competing(model) else "Cox"
        note += " The level is that of the model's own baseline by each horizon, "
        note += f"and the slope is that of {regression}'s regression."
        by_band += (
            f" The observed risk is {curve_authors(model)}'s, and is blank for a band that is not followed so long."
        )
        by_band += " The predicted risk is that which the model expects of the rows at risk at each time." * bool(
            model.target.columns[2:]
        )
    rows = for_reading(_with_plain_keys(measures).cast({"ideal": pl.Int64}), (), [("value", "low", "high")])
    return {
        "calibration": Section("Calibration", rows, note + unchecked_note(outcomes)),
        "bands": Section("Calibration by band of the prediction", group_rows(kind, _with_plain_keys(bands)), by_band),
    }


def calibration_metrics(outcomes: Outcomes, *, by_view: bool = False) -> dict[str, float]:
    """The level and slope of the score that stands for the model, if it has them.

    With `by_view`, a score that makes several predictions has a level for each.
    """
    if not outcomes.loss.predicts_outcomes:
        return {}
    leading = outcomes.model.target.leading
    if not outcomes.loss.has_baseline:
        response = outcomes.calibration(leading)
        assert response is not None
        return dict(zip(("calibration level", "calibration slope"), response.level_and_slope(), strict=True))
    found = {}
    for view in outcomes.views if by_view else [View(outcomes, leading, {}, "")]:
        response = view.outcomes.calibration(view.at)
        level = math.nan if response is None else response.level().value
        found[f"calibration level{view.text}"] = level if math.isfinite(level) else math.nan
    response = outcomes.for_slope(leading)
    return found | {"calibration slope": math.nan if response is None else response.level_and_slope()[1]}


def key_of(metric: str) -> str:
    """A metric's name as a key or a column: "auc", "log_loss", "r2", "harrell_c"."""
    return metric.lower().replace("'s ", " ").replace(" ", "_").replace("²", "2")


def discrimination_columns(outcomes: Outcomes, found: Estimate) -> dict[str, float]:
    key = key_of(outcomes.discrimination)
    return {key: found.value, f"{key}_low": found.low, f"{key}_high": min(found.high, 1.0)}


def summary_row(outcomes: Outcomes, discrimination: Estimate) -> dict[str, Any]:
    """All these rows as one line of a table by period or by site."""
    row = group_table(outcomes, outcomes.model.target.leading, np.zeros(len(outcomes.target), dtype=np.intp))
    measures = {name.split()[-1]: value for name, value in calibration_metrics(outcomes).items()}
    kept = row.select("rows", "predicted", "observed", "low", "high").row(0, named=True)
    return kept | discrimination_columns(outcomes, discrimination) | measures


def summary_rows(kind: Outcomes | type[Outcomes], table: pl.DataFrame) -> list[dict[str, Any]]:
    """A table with `discrimination_columns`, for reading."""
    key = key_of(kind.discrimination)
    table = table.rename({key: kind.discrimination})
    return group_rows(kind, table, [(kind.discrimination, f"{key}_low", f"{key}_high")])
