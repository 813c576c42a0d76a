"""Verdicts on calibration: in the large, by slope, by band and by group.

Each tests the predictions as they are, so that its figures are those of the tables.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from scipy.special import ndtr

from icpath.arrays import Array
from icpath.errors import counted
from icpath.model.conditions import name_text
from icpath.review.outcomes.base import Outcomes, View
from icpath.review.results import figure_text
from icpath.review.statistics.estimates import Estimate
from icpath.review.statistics.grouping import Grouping
from icpath.review.statistics.response import Response, slope_of
from icpath.review.tables.calibration import prediction_bands
from icpath.review.verdicts.checks import Case, Check, Status

LEVEL, SLOPE, BANDS = "calibration in the large", "calibration slope", "calibration by band"
NO_PREDICTIONS = "The scores are margins, and predict no rate."

# With fewer events, a level that is wrong by 0.5 in log-odds is missed about as often as it is found.
TOO_FEW_EVENTS = 40
_ADVISED_EVENTS = 100
LEAST_SLOPE, GREATEST_SLOPE = 0.8, 1.25
PART_FACTOR = 1.5  # an error in some of the rows must be this much larger than one in all of them


def _events(outcomes: Outcomes) -> tuple[int, str]:
    """As many independent ones as they are worth."""
    count, what = outcomes.events()
    if outcomes.clusters is None or not count:
        return round(count), what
    return round(count / outcomes.design_effect), f"{what} (in effect, given the groups)"


def events_check(outcomes: Outcomes) -> Check:
    count, what = _events(outcomes)
    advice = f"A fault could well go unseen, so gather at least {_ADVISED_EVENTS} before relying on these checks."
    if not count:
        lost = "Only one class or outcome occurs" if len(outcomes.model.parts) == 1 else "A class does not occur"
        advice = f"{lost}, so discrimination cannot be measured. {advice}"
    notes = []
    if (outcomes.copies != 1).any():
        notes.append("counting weights as copies (if they are not, fit with weight_kind='sampling')")
    if count < _ADVISED_EVENTS:
        notes.append(f"{_ADVISED_EVENTS} are advised")
    case = Case(
        subject=what,
        measure="count",
        value=count,
        lower=TOO_FEW_EVENTS,
        fault=f"Too few events ({what})",
        advice=advice,
    )
    return Check("enough events", [case], note="; ".join(notes))


def too_few(outcomes: Outcomes) -> str:
    """Why these rows cannot pass a check, or "" if they can."""
    count, what = _events(outcomes)
    return f"{count:,} {what} are too few to show a fault." if count < TOO_FEW_EVENTS else ""


def _events_for(view: View) -> int:
    return round(view.outcomes.events_for(view.at))


def unchecked(outcomes: Outcomes) -> Iterator[Check]:
    """Each horizon or threshold that a check of calibration leaves out, wholly or in part."""
    for view in outcomes.views if outcomes.loss.has_baseline else ():
        name = f"calibration{view.text}"
        if reason := view.outcomes.why_unchecked(view.at):
            yield Check.skipped(name, reason)
        elif _events_for(view) < TOO_FEW_EVENTS and not too_few(outcomes):
            events = counted(_events_for(view), "event")
            yield Check.skipped(name, f"In effect it rests on {events}, too few to show a fault.")


def _responses(outcomes: Outcomes) -> list[tuple[View, Response]]:
    """Of the predictions that can be checked."""
    found = ((view, view.outcomes.calibration(view.at)) for view in outcomes.views)
    return [(view, response) for view, response in found if response]


def _why_none(outcomes: Outcomes) -> str:
    return outcomes.why_unchecked(0) or NO_PREDICTIONS


def _topic(view: View) -> str:
    """One score's fault shows at each horizon or threshold, and makes one finding."""
    return view.text if len(view.outcomes.model.parts) > 1 else ""


def _figures(view: View, groups: Array) -> Iterator[str]:
    found, is_share = view.outcomes.by_group(view.at, groups), view.outcomes.is_share
    for both in zip(found.predicted, found.observed, strict=True):
        predicted, observed = (figure_text(each, is_share=is_share) for each in both)
        yield f"{predicted} predicted and {observed} observed" if observed else f"{predicted} predicted"


def _level_case(view: View, found: Estimate, most: float, looks: int, figures: str) -> Case:
    """`found` is what should be added to the scores of some rows, and may be `most` either way."""
    return Case(
        subject=view.text.strip(),
        measure=view.outcomes.error_name,
        value=found.value,
        lower=-most,
        upper=most,
        error=found.error,
        p_value=found.p_value,
        looks=looks,
        is_weak=_events_for(view) < TOO_FEW_EVENTS,
        scale=view.outcomes.as_effect,
        figures=figures,
        fault=f"The calibration is off in the large{view.text}",
        advice="If the outcomes are complete, recalibrate the level.",
        topic=_topic(view),
    )


def level_check(outcomes: Outcomes, looks: int = 1) -> Check:
    responses = _responses(outcomes)
    if not responses:
        earlier = None if too_few(outcomes) else outcomes.at_earlier_horizon()
        return replace(level_check(earlier, looks) if earlier else Check(LEVEL), reason=_why_none(outcomes))
    cases = [
        _level_case(
            view, response.level(), outcomes.notable, looks * len(responses), *_figures(view, outcomes.one_group)
        )
        for view, response in responses
    ]
    return Check(LEVEL, cases, "prediction").unless(too_few(outcomes))


def slope_check(outcomes: Outcomes, looks: int = 1, *, is_training: bool = False) -> Check:
    """On the training rows a slope above 1 is no fault: it is what shrinkage is meant to give there."""
    cases, views = [], outcomes.slope_views
    for view in views:
        response = view.outcomes.for_slope(view.at)
        if response is None:
            return Check.skipped(SLOPE, NO_PREDICTIONS)
        found = response.slope()
        if math.isnan(found.value):
            continue
        meaning, advice = _slope_words(outcomes, found)
        tolerance = 1 - LEAST_SLOPE if found.value < 1 else GREATEST_SLOPE - 1
        case = Case(
            subject=view.text.strip(),
            measure="slope",
            value=found.value,
            lower=LEAST_SLOPE,
            upper=math.inf if is_training else GREATEST_SLOPE,
            error=found.error,
            p_value=found.p_value,
            looks=looks * len(views),
            is_weak=bool(too_few(outcomes)),
            # Where the scores vary little, it takes a greater slope to put them notably off. And a sound model's slope
            # is often near the threshold, so chance must not be what carries it across.
            margin=max(outcomes.notable / response.spread() - tolerance, 0.0) + (found.error if looks == 1 else 0.0),
            fault=f"The calibration slope{view.text} should be 1, but {meaning}",
            advice=advice,
            topic=_topic(view) + meaning,
        )
        cases.append(case)
    if not cases:
        return Check.skipped(SLOPE, "These scores and outcomes give no slope.")
    return Check(SLOPE, cases, "prediction").unless(too_few(outcomes))


def _slope_words(outcomes: Outcomes, slope: Estimate) -> tuple[str, str]:
    """What a wrong slope means, and what to do about it."""
    if not slope.low > 0:
        return "the scores do not rank these rows", "Check the data, or fit a new model."
    meaning = "the predictions are too extreme" if slope.value < 1 else "the predictions are too timid"
    if len(outcomes.model.parts) == 1:
        return meaning, "Recalibrate the level and slope, or refit."
    # With several scores, a new slope would change the ranks.
    return meaning, "Refit." if slope.value < 1 else "Refit, with more terms or a smaller ridge."


def _part_cases(view: View, response: Response, groups: Grouping, looks: int) -> Iterator[Case]:
    """The level of each group of the rows."""
    most = PART_FACTOR * view.outcomes.notable
    for name, rows, figures in zip(groups.names, groups.members(), _figures(view, groups.codes), strict=True):
        case = _level_case(view, response.level_among(rows), most, looks, figures)
        yield replace(case, subject=name + view.text, is_weak=case.is_weak or not case.error <= most)


def _beyond(check: Check, mended: Iterator[Case], earlier: Sequence[Check]) -> Check:
    """A wrong level or slope puts many parts off at once. If putting it right mends them, one finding says it all.

    `mended` are the cases once it is put right.
    """
    if _has_finding(earlier) and check.status > Status.PASSED and not _has_finding(mended):
        return Check.skipped(check.name, "The wrong level or slope puts these off too. Check them once that is mended.")
    return check


def _has_finding(judged: Iterable[Check | Case]) -> bool:
    return any(each.status == Status.FINDING for each in judged)


def band_check(outcomes: Outcomes, earlier: Sequence[Check], *, is_training: bool = False) -> Check:
    """`earlier` are the checks of the level and the slope."""
    responses, advice = _responses(outcomes), "Look at the outcomes by band, and refit."
    if is_training and any(feature.band_ridges for feature in outcomes.model.features):
        return Check.skipped(BANDS, "These rows chose the bands of many levels, whose lines are shrunk for that.")
    if not responses:
        return Check.skipped(BANDS, _why_none(outcomes))
    bands = [prediction_bands(view.outcomes, view.at) for view, _ in responses]
    looks = sum(int(own.max()) + 1 for own in bands)
    if looks == len(bands) or not outcomes.events()[0]:
        return Check.skipped(BANDS, "The predictions, or the outcomes, do not vary.")

    def cases(is_mended: bool) -> Iterator[Case]:
        for (view, response), own in zip(responses, bands, strict=True):
            groups = Grouping(own, [f"band {place + 1}" for place in range(own.max() + 1)])
            for case in _part_cases(view, response.straightened() if is_mended else response, groups, looks):
                yield replace(case, fault=f"The calibration is off in {case.subject}", advice=advice)

    return _beyond(Check(BANDS, list(cases(False)), "band"), cases(True), earlier).unless(too_few(outcomes))


def group_check(outcomes: Outcomes, groupings: Mapping[str, Grouping], earlier: Sequence[Check]) -> Check:
    name, advice = "calibration by group", "Refit with that column, or record why it is left as it is."
    responses = _responses(outcomes)
    if not responses:
        return Check.skipped(name, _why_none(outcomes))
    looks = len(responses) * sum(len(groups.names) for groups in groupings.values())

    def cases(is_mended: bool) -> Iterator[Case]:
        for view, response in responses:
            for column, groups in groupings.items():
                for case in _part_cases(view, response.levelled() if is_mended else response, groups, looks):
                    fault = (
                        f"The calibration differs by {name_text(column)}, most for {group_text(column, case.subject)}"
                    )
                    subject = group_text(column, case.subject)
                    yield replace(case, subject=subject, fault=fault, advice=advice, topic=column + case.topic)

    return _beyond(Check(name, list(cases(False)), "group"), cases(True), earlier).unless(too_few(outcomes))


def group_text(column: str, group: str) -> str:
    """A range's name has that of its column already."""
    return group if name_text(column) in group else f"{name_text(column)} {group}"


def ranking_check(outcomes: Outcomes, groupings: Mapping[str, Grouping]) -> Check:
    """A group's mean can be right though the scores say nothing within it. Its slope must be half the overall one."""
    name, view = "calibration slope by group", outcomes.slope_views[0]
    whole = slope_of(view.outcomes.for_slope(view.at)).value
    if not whole > 0:
        return Check.skipped(name, "All the rows together give no slope to compare with.")
    looks, cases = sum(len(groups.names) for groups in groupings.values()), []
    for column, groups in groupings.items():
        for group, rows in zip(groups.names, groups.members(), strict=True):
            own = view.outcomes.take(rows)
            found = Estimate() if too_few(own) else slope_of(own.for_slope(view.at))
            case = Case(
                subject=group_text(column, group),
                measure="slope",
                value=found.value,
                lower=whole / 2,
                error=found.error,
                p_value=float(ndtr((found.value - whole) / found.error)) if found.error else math.nan,
                looks=looks,
                figures=f"{whole:.2f} in all rows",
                fault=f"The scores rank the rows of {group_text(column, group)} far less well than the others",
                advice="Check that group's data, or give it a model of its own.",
                topic=column,
            )
            cases.append(case)
    return Check(name, cases, "group")
