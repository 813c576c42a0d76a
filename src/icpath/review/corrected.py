"""The verdicts on a model's quality once it is corrected for optimism, and the table that shows it."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from icpath.errors import counted
from icpath.model.conditions import level_text
from icpath.review.calibration import unchecked_note
from icpath.review.calibration_checks import LEVEL, NOTABLE_SLOPE, UNSURE
from icpath.review.checks import Check
from icpath.review.outcomes import Outcomes
from icpath.review.resampling import Bootstrap, Refit
from icpath.review.results import Section, figure_text, for_reading

_LEAST_FITTED = 0.9  # of the resamples, for the others not to matter


def quality_checks(outcomes: Outcomes, quality: pl.DataFrame, attempts: Sequence[Refit | str]) -> Iterator[Check]:
    rows, metric = {row["metric"]: row for row in quality.to_dicts()}, outcomes.discrimination
    if failures := [each for each in attempts if isinstance(each, str)]:
        detail = f"{len(failures)} of {len(attempts)} resamples could not be used. {failures[0]}"
        finding = f"{detail} The corrected figures leave those out, and so flatter the model. Gather more rows."
        yield Check("resamples", detail, [finding] * (len(failures) > (1 - _LEAST_FITTED) * len(attempts)))
    if (own := rows[metric])["corrected"] is None:
        yield Check.skipped("optimism", "There are too few resamples.")
        return
    baseline = outcomes.without_rules().separation(outcomes.weight)
    detail = f"corrected {metric} {figure_text(own['corrected'])}, against {figure_text(baseline)}"
    finding = f"The model is not clearly better than a constant: {detail}. Gather more rows, or better features."
    yield Check("better than a constant", detail, [finding] * (own["low"] <= baseline or not outcomes.model.terms))
    levels = [
        row for name, row in rows.items() if name.startswith("calibration level") and row["corrected"] is not None
    ]
    if level := max(levels, key=lambda row: (row["low"] * row["high"] > 0, abs(row["corrected"])), default=None):
        detail = f"corrected {level['metric']} {figure_text(level['corrected'])}"
        is_off = abs(level["corrected"]) >= outcomes.notable and level["low"] * level["high"] > 0
        finding = (
            f"The calibration is off in the large ({detail}), as it is after class weights or a stated event rate. "
            "Recalibrate if the predictions are to describe rows like these."
        )
        yield Check(LEVEL, detail, [finding] * is_off).unless("The level was fitted to these rows. Audit new ones.")
    if (slope := rows.get("calibration slope")) is None or slope["corrected"] is None:
        yield Check.skipped("overfitting", "There is no calibration slope to judge it by.")
        return
    detail = f"corrected calibration slope {slope['corrected']:.2f}"
    finding = f"The model is overfitted ({detail}). Lower max_rules, raise ridge, or gather more rows."
    is_low = slope["corrected"] < 1 - NOTABLE_SLOPE
    yield Check("overfitting", detail, [finding] * (is_low and slope["high"] < 1)).unless(
        f"{UNSURE}: {detail}." * is_low
    )


def quality_section(bootstrap: Bootstrap, quality: pl.DataFrame, resamples: int, features: int) -> Section:
    rows = for_reading(quality, (), [("corrected", "low", "high")])
    units = counted(len(bootstrap.outcomes.target), "row")
    if bootstrap.outcomes.clusters is not None:
        units = f"the {counted(len(np.unique(bootstrap.outcomes.clusters)), 'group')} of {units}"
    note = "Apparent figures are those on the training rows, which flatter the model."
    if resamples:
        note += (
            f" Corrected ones, with 95% intervals, are what new rows should give. The whole search among "
            f"{counted(features, 'feature')} was repeated on {counted(resamples, 'resample')} of {units} "
            "(the .632+ bootstrap)."
        )
        for row in (row for row in rows if row["metric"] == "calibration slope"):
            row["metric"] = "calibration slope (rough)"
            note += " On few rows the corrected slope errs low, and its interval can miss."
    if (label := (model := bootstrap.outcomes.model).parts[model.target.leading].label) is not None:
        note += f" AUC is the mean over the classes, and calibration is that of the class {level_text(label)}."
    note += unchecked_note(bootstrap.outcomes)
    return Section("Quality, corrected for optimism" if resamples else "Quality", rows, note)
