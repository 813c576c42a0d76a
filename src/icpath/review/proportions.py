"""Whether each line's hazards, or odds, are proportional: whether one number can stand for its effect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from icpath.errors import counted
from icpath.review.calibration_checks import PART_FACTOR, UNSURE, too_few
from icpath.review.checks import Check, is_large, is_real
from icpath.review.effects import Effect, FittedLines, effect_name, on_scale, typical_change, why_no_effects
from icpath.review.estimates import Estimate
from icpath.review.outcomes import Outcomes
from icpath.review.results import Section, figure_text, for_reading, frame_of, p_text

_ADVICE = {
    "hazards": "Its one value is an average over time. Make the column a stratum, or end the follow-up at the horizon.",
    "odds": "Its one value is an average over the thresholds. Fit the threshold that matters as two classes.",
}


@dataclass(frozen=True, eq=False)
class Proportion:
    """A line, how far its effect varies, and that effect refitted early and late, or at each threshold."""

    effect: Effect
    drift: Estimate
    stages: dict[str, Estimate]


def proportions(outcomes: Outcomes, lines: FittedLines) -> list[Proportion]:
    some = replace(outcomes.take(lines.rows), scores=lines.fit.scores)
    if len(stages := some.stages()) < 2 or not lines.effects:
        return []
    fits = {name: each.response(0, each.loss).fit(lines.matrix, each.scores) for name, each in stages.items()}
    drifts = some.drifts(lines.matrix / lines.fit.sizes, some.scores, (np.array(lines.contrasts) / lines.fit.sizes).T)
    found = []
    for effect, contrast, drift in zip(lines.effects, lines.contrasts, drifts, strict=True):
        start = effect.value + float(contrast @ lines.fit.coef)
        found.append(Proportion(effect, drift, {name: fit.estimate(contrast, start) for name, fit in fits.items()}))
    return found


def proportion_checks(outcomes: Outcomes, found: Sequence[Proportion]) -> list[Check]:
    """A feature gets one finding, for its clearest line."""
    name, known = f"proportional {outcomes.proportional}", [each for each in found if each.drift.error > 0]
    if not outcomes.proportional:
        return []
    if not known:
        return [Check.skipped(name, why_no_effects(outcomes.model) or "These rows say too little of any line.")]
    findings: dict[tuple[str, ...], str] = {}
    doubts = []
    for each in sorted(known, key=lambda each: each.drift.p_value):
        least = PART_FACTOR * outcomes.notable / typical_change(each.effect)
        if not is_real(each.drift.p_value, len(known)) or each.drift.value < least:
            continue
        if not is_large(each.drift.value, each.drift.error, least):
            doubts.append(each.effect.text)
            continue
        values = on_scale(outcomes, [own.value for own in each.stages.values()]).tolist()
        shown = (
            f"{'no estimate' if math.isnan(value) else figure_text(value)} {stage}"
            for stage, value in zip(each.stages, values, strict=True)
        )
        findings.setdefault(
            each.effect.line.features,
            f"The {outcomes.proportional} of the line {each.effect.text} are not proportional "
            f"({effect_name(outcomes)}: {', '.join(shown)}; {p_text(each.drift.p_value)}). "
            f"{_ADVICE[outcomes.proportional]}",
        )
    check = Check(name, counted(len(known), "line"), list(findings.values()))
    checks = [check.unless(too_few(outcomes) or f"{UNSURE}: {', '.join(doubts)}." * bool(doubts))]
    if lacking := len(found) - len(known):
        checks.append(Check.skipped(f"{name}, {counted(lacking, 'other line')}", "Too few events bear on them."))
    return checks


def proportion_table(outcomes: Outcomes, found: Sequence[Proportion]) -> pl.DataFrame:
    rows = []
    for each in found:
        for stage, own in each.stages.items():
            value, *ends = on_scale(outcomes, [own.value, own.low, own.high]).tolist()
            row = {"feature": " & ".join(each.effect.line.features), "line": each.effect.text, "where": stage}
            rows.append(row | {"effect": value, "low": min(ends), "high": max(ends), "p_value": each.drift.p_value})
    return frame_of(rows)


def proportion_section(outcomes: Outcomes, table: pl.DataFrame) -> Section:
    cells = for_reading(table.drop("feature"), (), [("effect", "low", "high")])
    count, rows = table["where"].n_unique(), []
    for own in (cells[start : start + count] for start in range(0, len(cells), count)):
        stages = {each["where"]: each.get("effect") for each in own}
        rows.append({"line": own[0]["line"]} | stages | {"p-value": own[0].get("p-value")})
    test = "Grambsch and Therneau's test of a trend" if outcomes.proportional == "hazards" else "Brant's test"
    note = (
        f"Each line's {effect_name(outcomes)}, refitted apart, with a 95% interval. The model takes these to be equal. "
        f"The p-value is that of {test}, before any allowance for the number of lines."
    )
    return Section(f"Proportional {outcomes.proportional}", rows, note)
