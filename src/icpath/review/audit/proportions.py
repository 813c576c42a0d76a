"""Whether each line's hazards, or odds, are proportional: whether one number can stand for its effect."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import name_text
from icpath.review.outcomes.base import Outcomes, exp_of
from icpath.review.results import Section, figure_text, for_reading, frame_of, p_text
from icpath.review.statistics.estimates import Estimate
from icpath.review.statistics.response import FreeFit
from icpath.review.tables.effects import (
    FittedLines,
    typical_change,
    why_no_effects,
)
from icpath.review.verdicts.calibration_checks import PART_FACTOR, too_few
from icpath.review.verdicts.checks import Case, Check

_ADVICE = {
    "hazards": "Its one value is an average over time. Make the column a stratum, or end the follow-up at the horizon.",
    "odds": "Its one value is an average over the thresholds. Fit the threshold that matters as two classes.",
}


@dataclass(frozen=True, eq=False)
class Proportion:
    """How far the effect of a line, or of a feature that `is_whole`, varies; and that effect in each stage.

    `global_p_value` is that of the test of all the lines together, and `change` is as in `typical_change`.
    """

    features: tuple[str, ...]
    text: str
    drift: Estimate
    stages: dict[str, Estimate]
    global_p_value: float
    change: float = 1.0
    is_whole: bool = False


def proportions(outcomes: Outcomes, lines: FittedLines) -> list[Proportion]:
    """Each line, and then each feature that has several."""
    some = outcomes.take(lines.rows)
    if len(some.stages()) < 2 or not lines.effects:
        return []
    varying = _varying(some, lines.matrix, lines.fit, lines.contrasts, [each.value for each in lines.effects])
    found = [
        Proportion(effect.line.features, effect.text, *own, typical_change(effect))
        for effect, own in zip(lines.effects, varying, strict=True)
    ]
    return [*found, *_whole_features(some, lines)]


def _varying(
    outcomes: Outcomes, matrix: Floats, fit: FreeFit, contrasts: Floats, values: Sequence[float]
) -> Iterator[tuple[Estimate, dict[str, Estimate], float]]:
    """For each contrast of a free fit, given its value in the model: its drift, its stages, and the test of all."""
    free = replace(outcomes, scores=fit.fitted.scores)
    fits = {name: each.response(0, each.loss).fit(matrix) for name, each in free.stages().items()}
    independent = replace(free, copies=free.copies / free.design_effect)
    drifts, global_p_value = independent.drifts(matrix / fit.sizes, (contrasts / fit.sizes).T)
    for contrast, value, drift in zip(contrasts, values, drifts, strict=True):
        stages = {name: own.estimate(contrast, value + float(contrast @ fit.coef)) for name, own in fits.items()}
        yield drift, stages, global_p_value


def _whole_features(outcomes: Outcomes, lines: FittedLines) -> Iterator[Proportion]:
    """An effect that fades in several lines at once may be too weak to see in any one.

    So each feature's part of the score is also taken as one column, in units of two standard deviations.
    """
    part, counts = outcomes.model.parts[0], Counter(each.line.features for each in lines.effects)
    shares = np.array([[term.coef * (term.features == features) for features in counts] for term in part.terms])
    columns = lines.terms @ shares
    columns -= np.average(columns, axis=0, weights=outcomes.weight)
    units = 2 * np.sqrt(np.average(columns**2, axis=0, weights=outcomes.weight))
    is_varied = units > 1e-9
    tested = {at: own for at, own in enumerate(counts) if counts[own] > 1 and is_varied[at]}
    if not tested:
        return
    matrix = np.column_stack([np.ones(len(columns)), columns * is_varied / np.maximum(units, 1e-9)])
    fit = outcomes.response(0, outcomes.loss).fit(matrix)
    contrasts = np.eye(matrix.shape[1])[1:][list(tested)]
    varying = _varying(outcomes, matrix, fit, contrasts, [units[at] for at in tested])
    for features, own in zip(tested.values(), varying, strict=True):
        yield Proportion(features, f"{' & '.join(map(name_text, features))} as a whole", *own, is_whole=True)


def proportion_checks(outcomes: Outcomes, found: Sequence[Proportion]) -> list[Check]:
    """A feature gets one finding, for its worst test."""
    if not outcomes.proportional:
        return []
    name, looks = f"proportional {outcomes.proportional}", sum(each.drift.error > 0 for each in found)
    if not looks:
        return [Check.skipped(name, why_no_effects(outcomes.model) or "These rows say too little of any line.")]
    return [Check(name, [_case(outcomes, each, looks) for each in found], "effect").unless(too_few(outcomes))]


def _case(outcomes: Outcomes, found: Proportion, looks: int) -> Case:
    values = exp_of(np.array([own.value for own in found.stages.values()])).tolist()
    shown = (
        f"{figure_text(value) or 'no estimate'} {stage}" for stage, value in zip(found.stages, values, strict=True)
    )
    subject = found.text if found.is_whole else f"the line {found.text}"
    return Case(
        subject=found.text,
        measure=f"change in the log {outcomes.effect_name}",
        value=found.drift.value,
        upper=PART_FACTOR * outcomes.notable / found.change,
        error=found.drift.error,
        p_value=found.drift.p_value,
        looks=looks,
        figures=f"{outcomes.effect_name} {', '.join(shown)}",
        fault=f"The {outcomes.proportional} of {subject} are not proportional",
        advice=_ADVICE[outcomes.proportional],
        topic=" & ".join(found.features),
    )


def proportion_section(outcomes: Outcomes, found: Sequence[Proportion]) -> Section:
    table = frame_of(
        [
            {"feature": " & ".join(each.features), "line": each.text, "where": stage}
            | dict(zip(("effect", "low", "high"), exp_of(np.array([own.value, own.low, own.high])), strict=True))
            | {"p_value": each.drift.p_value, "global_p_value": found[0].global_p_value}
            for each in found
            for stage, own in each.stages.items()
        ]
    )
    cells, rows = iter(for_reading(table)), []
    for each in found:  # a line's stages stand side by side
        row: dict[str, Any] = {"line": each.text}
        for stage, cell in zip(each.stages, cells, strict=False):
            row[stage] = cell.get("effect")
        rows.append(row | {"p-value": cell.get("p-value")})
    test = "Grambsch and Therneau's test of a trend" if outcomes.proportional == "hazards" else "Brant's test"
    note = (
        f"Each line's {outcomes.effect_name}, refitted apart, with a 95% interval. The model takes these to be equal. "
        f"The p-value is that of {test}, before any allowance for the number of lines."
    )
    if not math.isnan(found[0].global_p_value):
        note += f" The global test, of all the lines together, gives {p_text(found[0].global_p_value)}."
    if any(each.is_whole for each in found):
        note += " The effect of a feature as a whole is that of two standard deviations of its part of the score."
    return Section(f"Proportional {outcomes.proportional}", rows, note, table=table)
