"""The verdicts on a model's quality once it is corrected for optimism, and the table that shows it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from icpath.errors import counted
from icpath.model.conditions import level_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section, for_reading
from icpath.review.statistics.estimates import Z_95, Estimate
from icpath.review.tables.calibration import unchecked_note
from icpath.review.validate.resampling import Bootstrap, Refit
from icpath.review.verdicts.calibration_checks import GREATEST_SLOPE, LEAST_SLOPE, LEVEL, too_few
from icpath.review.verdicts.checks import Case, Check
from icpath.review.verdicts.skill import SKILL, skill_case

_MOST_FAILED = 0.1  # of the resamples, for them not to matter
_LEVEL = "calibration level"
_FEW_RESAMPLES = 100


def quality_checks(outcomes: Outcomes, quality: pl.DataFrame, attempts: Sequence[Refit | str]) -> Iterator[Check]:
    known = quality.select("metric", "corrected", "low", "high").drop_nulls()
    found = {metric: Estimate.within(*figures) for metric, *figures in known.rows()}
    if failures := [each for each in attempts if isinstance(each, str)]:
        case = Case(
            measure="share unusable",
            value=len(failures) / len(attempts),
            upper=_MOST_FAILED,
            is_share=True,
            figures=f"{len(failures)} of {len(attempts)} resamples could not be used",
            fault="The corrected figures flatter the model",
            advice="Gather more rows.",
        )
        yield Check("resamples", [case], note=failures[0])
    if outcomes.discrimination not in found:
        yield Check.skipped("optimism", "There are too few resamples.")
        return
    yield Check(SKILL, [_corrected(skill_case(outcomes, found[outcomes.discrimination]))]).unless(too_few(outcomes))
    texts = dict.fromkeys(["", *(view.text for view in outcomes.views)])  # one level, or one for each prediction
    if cases := [_level_case(outcomes, text.strip(), found[_LEVEL + text]) for text in texts if _LEVEL + text in found]:
        yield Check(LEVEL, cases, "prediction", reason="The level was fitted to these rows. Audit new ones.")
    if (slope := found.get("calibration slope")) is None or not outcomes.model.terms:
        yield Check.skipped("overfitting", "There is no calibration slope to judge it by.")
        return
    yield from (check.unless(too_few(outcomes)) for check in _slope_checks(slope))


def _corrected(case: Case) -> Case:
    return replace(case, measure=f"corrected {case.measure}")


def _margin(found: Estimate, tolerance: float) -> float:
    """Past a threshold so far from the ideal, for the 95% interval to exclude the ideal."""
    return max(Z_95 * found.error - tolerance, 0.0)


def _level_case(outcomes: Outcomes, subject: str, found: Estimate) -> Case:
    return Case(
        subject=subject,
        measure="corrected level",
        value=found.value,
        lower=-outcomes.notable,
        upper=outcomes.notable,
        margin=_margin(found, outcomes.notable),
        fault="The calibration is off in the large, as it is after class weights or a stated event rate",
        advice="Recalibrate if the predictions are to describe rows like these.",
    )


def _slope_checks(found: Estimate) -> Iterator[Check]:
    overfitted = Case(
        measure="corrected calibration slope",
        value=found.value,
        lower=LEAST_SLOPE,
        margin=_margin(found, 1 - LEAST_SLOPE),
        fault="The model is overfitted",
        advice="Lower max_rules, raise ridge, or gather more rows.",
    )
    yield Check("overfitting", [overfitted])
    shrunk = Case(  # the corrected slope errs low, so one that is too high needs no allowance for chance
        measure="corrected calibration slope",
        value=found.value,
        upper=GREATEST_SLOPE,
        fault="The model is shrunk too far, so its predictions are too timid",
        advice="Lower ridge, loosen the limits on its coefficients, or recalibrate the slope.",
    )
    yield Check("too much shrinkage", [shrunk])


def quality_section(bootstrap: Bootstrap, quality: pl.DataFrame, resamples: int, features: int) -> Section:
    rows = for_reading(quality)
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
        if resamples < _FEW_RESAMPLES:
            note += " That is too few to publish: 200 are usual."
        for row in (row for row in rows if row["metric"] == "calibration slope"):
            row["metric"] = "calibration slope (rough)"
            note += " On few rows the corrected slope errs low, and its interval can miss."
    if (label := (model := bootstrap.outcomes.model).parts[model.target.leading].label) is not None:
        note += f" AUC is the mean over the classes, and calibration is that of the class {level_text(label)}."
    note += unchecked_note(bootstrap.outcomes)
    return Section("Quality, corrected for optimism" if resamples else "Quality", rows, note)
