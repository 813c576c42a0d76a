"""Verdicts on calibration: in the large, by slope, by band and by group.

Each fault is judged once those before it have been put right, so that one wrong level makes one finding.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from icpath.arrays import Array
from icpath.errors import counted
from icpath.model.conditions import name_text
from icpath.review.calibration import prediction_bands
from icpath.review.checks import Check, is_large, is_real
from icpath.review.estimates import Estimate
from icpath.review.grouping import Grouping
from icpath.review.outcomes import Outcomes, View
from icpath.review.response import Response
from icpath.review.results import figure_text, p_text

LEVEL, SLOPE, BANDS = "calibration in the large", "calibration slope", "calibration by band"
NO_PREDICTIONS = "The scores are margins, and predict no rate."
UNSURE = "It is off, but not clearly by enough to matter"

# With fewer events, a level that is wrong by 0.5 in log-odds is missed about as often as it is found.
TOO_FEW_EVENTS = 40
_ADVISED_EVENTS = 100
NOTABLE_SLOPE = 0.2  # so that slopes from 0.8 to 1.25 pass
_MOST_TOLD = 4  # horizons or thresholds, in the detail of a check
PART_FACTOR = 1.5  # an error in some of the rows must be this much larger than one in all of them


def _events(outcomes: Outcomes) -> tuple[float, str]:
    """As many independent ones as they are worth."""
    count, what = outcomes.events()
    if outcomes.clusters is None or not count:
        return count, what
    return count / outcomes.design_effect, f"{what} (in effect, given the groups)"


def events_check(outcomes: Outcomes) -> Check:
    count, what = _events(outcomes)
    detail = f"{count:,.0f} {what}"
    if (outcomes.copies != 1).any():
        detail += ", counting weights as copies (if they are not, fit with weight_kind='sampling')"
    if round(count) >= TOO_FEW_EVENTS:
        return Check("enough events", detail + f"; {_ADVISED_EVENTS} are advised" * (count < _ADVISED_EVENTS))
    if not count:
        lost = "Only one class or outcome occurs" if len(outcomes.model.parts) == 1 else "A class does not occur"
        text = f"Too few events: there are no {what}. {lost}, so discrimination cannot be measured."
    else:
        text = f"Too few events: there are only {detail}, so a fault could well go unseen."
    return Check("enough events", detail, [f"{text} Gather at least {_ADVISED_EVENTS} before relying on these checks."])


def too_few(outcomes: Outcomes) -> str:
    """Why these rows cannot pass a check, or "" if they can."""
    count, what = _events(outcomes)
    return f"{count:,.0f} {what} are too few to show a fault." * (round(count) < TOO_FEW_EVENTS)


def unchecked(outcomes: Outcomes) -> list[Check]:
    """Each horizon or threshold that a check of calibration leaves out, wholly or in part."""
    found = []
    for view in outcomes.views if outcomes.loss.has_baseline else ():
        reason = view.outcomes.why_unchecked(view.at)
        if not (reason or too_few(outcomes)) and round(count := view.outcomes.events_for(view.at)) < TOO_FEW_EVENTS:
            reason = f"In effect it rests on {counted(round(count), 'event')}, too few to show a fault."
        found += [Check.skipped(f"calibration{view.text}", reason)] * bool(reason)
    return found


def _too_few_for(outcomes: Outcomes, responses: Sequence[tuple[View, Response]]) -> str:
    most = max(view.outcomes.events_for(view.at) for view, _ in responses)
    return too_few(outcomes) or "No prediction rests on enough events to show a fault." * (round(most) < TOO_FEW_EVENTS)


def _against(view: View, rows: Array | None = None) -> str:
    some = view.outcomes if rows is None else view.outcomes.take(rows)
    found = some.by_group(view.at, np.zeros(len(some.target), dtype=np.intp))
    predicted, observed = (figure_text(each[0], is_share=some.is_share) for each in found[1:3])
    if not observed:
        return f"{predicted} predicted{view.text}, which the follow-up so far contradicts"
    return f"{predicted} predicted and {observed} observed{view.text}"


def _responses(outcomes: Outcomes) -> list[tuple[View, Response]]:
    return [(view, found) for view in outcomes.views if (found := view.outcomes.calibration(view.at)) is not None]


def _why_none(outcomes: Outcomes) -> str:
    return outcomes.why_unchecked(0) or NO_PREDICTIONS


def _one_for_a_score(outcomes: Outcomes, findings: Sequence[tuple[float, str]]) -> list[str]:
    """From p-values and findings. One score's fault shows at each horizon or threshold, so keep the clearest."""
    return [text for _, text in (findings if len(outcomes.model.parts) > 1 else sorted(findings)[:1])]


def _is_fault(found: Estimate, least: float, looks: int) -> bool:
    return is_real(found.p_value, looks) and is_large(abs(found.value), found.error, least, looks)


def level_check(outcomes: Outcomes, looks: int = 1) -> Check:
    if not (responses := _responses(outcomes)):
        return Check.skipped(LEVEL, _why_none(outcomes))
    levels = [(view, response.level()) for view, response in responses]
    findings = [
        (
            found.p_value,
            f"The calibration is off in the large: {_against(view)} ({p_text(found.p_value)}). "
            + "If the outcomes are complete, recalibrate the level.",
        )
        for view, found in levels
        if _is_fault(found, outcomes.notable, looks * len(responses))
    ]
    shown = [responses[outcomes.model.target.leading]] if len(outcomes.model.parts) > 1 else responses[:_MOST_TOLD]
    detail = "; ".join(_against(view) for view, _ in shown)
    # A horizon or a threshold with too few events is said to be unchecked by itself.
    is_off = any(
        abs(found.value) >= outcomes.notable
        for view, found in levels
        if round(view.outcomes.events_for(view.at)) >= TOO_FEW_EVENTS
    )
    check = Check(LEVEL, detail, _one_for_a_score(outcomes, findings))
    return check.unless(_too_few_for(outcomes, responses) or f"{UNSURE}: {detail}." * is_off)


def slope_check(outcomes: Outcomes, looks: int = 1, *, is_training: bool = False) -> Check:
    """On the training rows a slope above 1 is no fault: it is what shrinkage is meant to give there."""
    views = outcomes.slope_views
    responses = {at: own for at, view in enumerate(views) if (own := view.outcomes.for_slope(view.at)) is not None}
    if not responses:
        return Check.skipped(SLOPE, NO_PREDICTIONS)
    slopes = {index: response.slope() for index, response in responses.items()}
    if not (slopes := {index: found for index, found in slopes.items() if math.isfinite(found.value)}):
        return Check.skipped(SLOPE, "These scores and outcomes give no slope.")
    findings, looks = [], looks * len(slopes)
    for index, found in slopes.items():
        if is_training and found.value > 1:
            continue
        tolerance = NOTABLE_SLOPE if found.value < 1 else NOTABLE_SLOPE / (1 - NOTABLE_SLOPE)
        least = max(tolerance, outcomes.notable / responses[index].spread())
        # A sound model's slope is often near those limits, so even one look gets an allowance for chance.
        if is_real(found.p_value, looks) and is_large(abs(found.value - 1), found.error, least, max(looks, 3)):
            meaning = f"the predictions are too {'extreme' if found.value < 1 else 'timid'}"
            advice = "Recalibrate the level and slope, or refit."
            if len(outcomes.model.parts) > 1:  # for which a new slope would change the ranks
                advice = "Refit" + ", with more terms or a smaller ridge" * (found.value > 1) + "."
            if not found.low > 0:
                meaning, advice = "the scores do not rank these rows", "Check the data, or fit a new model."
            text = (
                f"The calibration slope{views[index].text} is {found.value:.2f} "
                f"({found.low:.2f} to {found.high:.2f}) and should be 1: {meaning}. {advice}"
            )
            findings.append((found.p_value, text))
    detail = ", ".join(
        f"{own.value:.2f} ({own.low:.2f} to {own.high:.2f}){views[at].text}" for at, own in slopes.items()
    )
    most = math.inf if is_training else 1 / (1 - NOTABLE_SLOPE)
    is_off = any(not 1 - NOTABLE_SLOPE <= each.value <= most for each in slopes.values())
    return Check(SLOPE, f"{detail}, where 1 is ideal", _one_for_a_score(outcomes, findings)).unless(
        too_few(outcomes) or f"{UNSURE}: {detail}." * is_off
    )


def _faulty(response: Response, groups: Grouping, least: float, looks: int) -> Iterator[tuple[float, int, Array]]:
    """The p-value, place and rows of each group whose level is wrong."""
    for place, rows in enumerate(groups.members()):
        if _is_fault(found := response.level_among(rows), least * PART_FACTOR, looks):
            yield found.p_value, place, rows


def band_check(outcomes: Outcomes) -> Check:
    if not (responses := _responses(outcomes)):
        return Check.skipped(BANDS, _why_none(outcomes))
    bands = [prediction_bands(view.outcomes, view.at) for view, _ in responses]
    looks, findings = sum(int(own.max()) + 1 for own in bands), []
    if looks <= 2 * len(bands) or not outcomes.events()[0]:
        return Check.skipped(BANDS, "The predictions, or the outcomes, vary too little.")
    for (view, response), own in zip(responses, bands, strict=True):
        groups = Grouping(own, [""] * (own.max() + 1))
        if faults := list(_faulty(response.straightened(), groups, outcomes.notable, looks)):
            p_value, place, rows = min(faults, key=lambda each: each[:2])
            text = (
                f"The calibration is off in {counted(len(faults), 'band')} of {len(groups.names)}, most clearly in "
                f"band {place + 1}: {_against(view, rows)} ({p_text(p_value)}). "
                "No new level or slope would mend that, so refit."
            )
            findings.append((p_value, text))
    check = Check(BANDS, counted(looks, "band"), _one_for_a_score(outcomes, findings))
    return check.unless(_too_few_for(outcomes, responses))


def group_check(outcomes: Outcomes, groupings: Mapping[str, Grouping]) -> Check:
    name = "calibration by group"
    if not (responses := _responses(outcomes)):
        return Check.skipped(name, _why_none(outcomes))
    count = sum(len(groups.names) for groups in groupings.values())
    levelled, findings = [(view, response.levelled()) for view, response in responses], []
    for column, groups in groupings.items():
        own = []
        for view, response in levelled:
            if faults := list(_faulty(response, groups, outcomes.notable, count * len(responses))):
                p_value, place, rows = min(faults, key=lambda each: each[:2])
                text = (
                    f"The calibration differs by {name_text(column)}, most clearly for {groups.names[place]}: "
                    f"{_against(view, rows)} ({p_text(p_value)}). "
                    "Refit with that column, or record why it is left as it is."
                )
                own.append((p_value, text))
        findings += _one_for_a_score(outcomes, own)
    return Check(name, counted(count, "group"), findings).unless(_too_few_for(outcomes, responses))
