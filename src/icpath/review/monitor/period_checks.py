"""The verdicts of monitoring: on volume, on drift, and on the outcomes of each period."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from icpath.arrays import Floats
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.review.monitor.drift import FEWEST_ROWS, Drift
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.metrics import discrimination
from icpath.review.statistics.estimates import Estimate
from icpath.review.statistics.grouping import NO_ORDER
from icpath.review.verdicts.calibration_checks import (
    TOO_FEW_EVENTS,
    events_check,
    level_check,
    slope_check,
    too_few,
    unchecked,
)
from icpath.review.verdicts.checks import Case, Check, Status, some
from icpath.review.verdicts.skill import fall_case, skill_check

ALL_PERIODS = "all periods together"
_USUAL_ROWS = 10  # where periods usually have more, an empty one is no accident
_ODD_EXPOSURE = 3  # times the median period's
_ODD_VOLUME = 10  # times the median period's rows, or that fraction of them


@dataclass(frozen=True, eq=False)
class Period:
    """`drift` is None if it has no rows, and `outcomes` if none of them is labelled."""

    name: str
    drift: Drift | None
    outcomes: Outcomes | None

    @property
    def rows(self) -> int:
        return len(self.drift.rows) if self.drift else 0

    @cached_property
    def discrimination(self) -> Estimate:
        return discrimination(self.outcomes) if self.outcomes else Estimate()


def period_text(name: str) -> str:
    return f"period {name}" if name.isdecimal() and len(name) < 4 else name


def _over_periods(whole: Check, by_period: dict[str, Sequence[Case]]) -> Check:
    """A fault may be too small to see in any one period, or too brief to see in all together. So both are tested.

    A period that has too little evidence by itself still counts towards the `whole`.
    """
    dated = [replace(case, period=period_text(name)) for name, cases in by_period.items() for case in cases]
    thin = list(dict.fromkeys(case.period for case in dated if case.status == Status.UNTESTED))
    dated = [case for case in dated if case.status != Status.UNTESTED]
    named = {case.topic for case in dated if case.status == Status.FINDING}
    pooled = [replace(case, period=ALL_PERIODS) for case in whole.cases if case.topic not in named]
    note = f"too little evidence in {some(thin)} alone" if thin else ""
    return replace(whole, cases=[*dated, *pooled], noun="figure", note=note)


def volume_checks(periods: Sequence[Period], exposure: Floats | None, gaps_matter: bool) -> Iterator[Check]:
    """Periods before the first row or after the last are only unused levels of a category."""
    filled = [place for place, each in enumerate(periods) if each.rows]
    usual = float(np.median([periods[place].rows for place in filled]))
    if len(filled) < 2 or usual < _USUAL_ROWS:
        reason = "There is no other period to compare with." if len(filled) < 2 else "The periods have too few rows."
        yield Check.skipped("volume", reason)
        return
    ends = [periods[place] for place in (filled[0], filled[-1])]
    unfinished = [each for each in ends if each.rows < usual / _ODD_VOLUME]
    judged = [each for each in periods[filled[0] : filled[-1] + 1] if each not in unfinished]
    cases = [
        Case(
            period=period_text(each.name),
            measure="number of rows",
            value=each.rows,
            lower=math.ceil(usual / _ODD_VOLUME) if gaps_matter else 0,
            upper=math.floor(usual * _ODD_VOLUME),
            fault=f"The volume is far from the usual {usual:,.0f} rows" if each.rows else "The period is empty",
            advice="Find out why.",
        )
        for each in judged
    ]
    yield Check("volume", cases, "period")
    if exposure is not None:
        yield _exposure_check({each.name: float(exposure[each.drift.rows].mean()) for each in judged if each.drift})
    if unfinished:
        names = some([each.name for each in unfinished])
        yield Check.skipped(f"volume in {names}", "It is under a tenth of the usual, but may be incomplete.")


def _exposure_check(by_period: dict[str, float]) -> Check:
    """From each period's mean. A recent period may have little as yet, but none has far more than is usual."""
    usual = float(np.median(list(by_period.values())))
    cases = [
        Case(
            period=period_text(name),
            measure="exposure for each row",
            value=mean,
            upper=_ODD_EXPOSURE * usual,
            fault="The exposure is far above the usual",
            advice="Check its unit.",
        )
        for name, mean in by_period.items()
    ]
    return Check("exposure", cases, "period")


def drift_checks(model: AdditiveModel, periods: Sequence[Period], whole: Drift | None) -> Iterator[Check]:
    """`whole` is all the comparable periods together, if there are any."""
    filled = {each.name: each.drift for each in periods if each.drift}
    drifts = {name: own for name, own in filled.items() if own.is_comparable}
    for name, cases in whole.cases.items() if whole else ():
        check = Check(name, cases, "feature")
        if not cases:
            reason = "The model keeps no bands of its training scores." if model.terms else "The model has no terms."
            yield Check.skipped(name, reason)
        elif len(periods) > 1:
            yield _over_periods(check, {period: own.cases[name] for period, own in drifts.items()})
        else:
            yield check
    if coarse := [name_text(each.name) for each in model.features if each.is_numeric and not each.bands.shares]:
        reason = "The model keeps no finer bands of the training values. A refit records them."
        yield Check.skipped(f"stability within the lines of {some(coarse)}", reason)
    small = [name for name, own in drifts.items() if own.has_few_rows]
    if small and len(periods) > 1:
        yield Check.skipped(f"stability in {some(small)}", f"Under {FEWEST_ROWS} rows are too few to show a shift.")
    if others := [name for name in filled if name not in drifts]:
        reason = "The training rows had class weights, which only rows with outcomes can be given."
        yield Check.skipped(f"stability in {some(others)}" if len(periods) > 1 else "stability", reason)


def outcome_checks(
    periods: Sequence[Period], pooled: Outcomes | None, has_order: bool, is_audited: bool, why_fitted: str
) -> Iterator[Check]:
    """`pooled` are the outcomes of all periods, and `why_fitted` says why they cannot clear the calibration, if so."""
    known = {each.name: each.outcomes for each in periods if each.outcomes}
    if waiting := [each.name for each in periods if each.drift and not each.outcomes]:
        where = f" in {some(waiting)}" if known else ""
        yield Check.skipped(f"discrimination and calibration{where}", "There are no outcomes.")
    if pooled is None:
        return
    varied = [each for each in periods if each.discrimination.error > 0]
    if not is_audited:  # or else the audit has judged all the periods together
        yield events_check(pooled)
        note = f"that is the mean of {len(varied)} periods" if len(varied) > 1 else ""
        mean = _mean(*_discriminations(varied)) if varied else Estimate()
        yield replace(skill_check(pooled, mean), note=note).unless(why_fitted)
        yield from unchecked(pooled)
    yield _fall_check(varied, pooled.discrimination) if has_order else Check.skipped("discrimination", NO_ORDER)
    for check_of in (level_check, partial(slope_check, is_training=bool(why_fitted))):
        whole = check_of(pooled).unless(why_fitted)
        if len(periods) > 1:
            by_period = {name: check_of(outcomes, len(known)).cases for name, outcomes in known.items()}
            whole = _over_periods(Check(f"{whole.name}, by period") if is_audited else whole, by_period)
        if whole.cases or not is_audited:
            yield whole
    if len(periods) > 1:
        yield from _unchecked_periods(known)


def _unchecked_periods(known: dict[str, Outcomes]) -> Iterator[Check]:
    if flat := [name for name, outcomes in known.items() if not outcomes.events()[0]]:
        yield Check.skipped(f"discrimination in {some(flat)}", "Only one class or outcome occurs.")
    short: dict[str, list[str]] = {}
    for name, outcomes in known.items():
        for view in outcomes.views:
            if view.outcomes.why_unchecked(view.at):
                short.setdefault(view.text, []).append(name)
    for text, names in short.items():
        yield Check.skipped(f"calibration{text} in {some(names)}", "The follow-up does not cover the horizon.")
    if thin := [name for name, outcomes in known.items() if too_few(outcomes)]:
        reason = f"Under {TOO_FEW_EVENTS} events can show only a gross fault."
        yield Check.skipped(f"calibration in {some(thin)}", f"{reason} They count towards all periods together.")


def _discriminations(periods: Sequence[Period]) -> Floats:
    """Three rows: each period's discrimination, its variance, and the period's events."""
    return np.transpose(
        [
            (each.discrimination.value, each.discrimination.error**2, each.outcomes.events()[0])
            for each in periods
            if each.outcomes
        ]
    )


def _mean(values: Floats, variances: Floats, events: Floats) -> Estimate:
    """Each period counts by its events."""
    shares = events / events.sum()
    return Estimate(float(shares @ values), math.sqrt(shares**2 @ variances))


def _fall_check(periods: Sequence[Period], metric: str) -> Check:
    """Each period against the mean of those before it."""
    name, cases = "discrimination", []
    if len(periods) < 2:
        return Check.skipped(name, "A fall can only be seen between two periods with outcomes that vary.")
    values, variances, events = _discriminations(periods)
    # A few events can seem precise by luck, so no period counts as more so than all of them imply.
    variances = np.maximum(variances, np.average(variances * events, weights=events) / events)
    for place in range(1, len(periods)):
        earlier = _mean(values[:place], variances[:place], events[:place])
        case = fall_case(metric, earlier, Estimate(float(values[place]), math.sqrt(variances[place])))
        period, is_weak = period_text(periods[place].name), events[place] < TOO_FEW_EVENTS
        cases.append(replace(case, period=period, looks=len(periods) - 1, is_weak=is_weak))
    return Check(name, cases, "period")
