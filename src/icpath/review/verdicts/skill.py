"""Whether a model tells rows apart better than a constant does."""

import math
from dataclasses import replace

from scipy.special import ndtr

from icpath.review.outcomes.base import Outcomes
from icpath.review.results import figure_text
from icpath.review.statistics.estimates import Z_95, Estimate
from icpath.review.verdicts.calibration_checks import too_few
from icpath.review.verdicts.checks import Case, Check

SKILL = "better than a constant"
NOTABLE_SKILL = 0.05  # in AUC, Gini or R²


def skill_case(outcomes: Outcomes, found: Estimate) -> Case:
    """Its threshold is where the 95% interval of the discrimination ceases to hold a constant's."""
    baseline = outcomes.without_rules().separation(outcomes.weight)
    return Case(
        measure=outcomes.discrimination,
        value=found.value,
        lower=math.nextafter(baseline + Z_95 * found.error, math.inf),
        figures=f"a constant has {figure_text(baseline)}",
        fault="The model is not clearly better than a constant",
        advice="Gather more rows, or better features.",
    )


def skill_check(outcomes: Outcomes, found: Estimate) -> Check:
    """A few new rows may fail to show a good model's worth. So a finding's whole interval is under a notable skill."""
    if not outcomes.model.terms:
        return Check.skipped(SKILL, "The model is one.")
    if math.isnan(found.value + found.error):
        return Check.skipped(SKILL, "The outcome does not vary.")
    if reason := too_few(outcomes):
        return Check.skipped(SKILL, reason)
    case = replace(
        skill_case(outcomes, found),
        margin=max(2 * Z_95 * found.error - NOTABLE_SKILL, 0.0),
        fault="On these rows the model is no better than a constant",
        advice="Fit a new one.",
    )
    return Check(SKILL, [case])


def fall_case(metric: str, before: Estimate, now: Estimate) -> Case:
    """Whether the discrimination is notably less than it was, on other rows."""
    error = math.hypot(before.error, now.error)
    return Case(
        measure=metric,
        value=now.value,
        lower=before.value - NOTABLE_SKILL,
        error=error,
        p_value=float(ndtr((now.value - before.value) / error)) if error else None,
        figures=f"{before.value:.3f} before",
        fault="The discrimination has fallen",
        advice="Audit the lines on these rows, and refit.",
    )
