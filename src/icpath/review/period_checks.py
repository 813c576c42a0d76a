"""The verdicts of monitoring: on volume, on drift, and on the outcomes of each period."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr

from icpath.errors import counted
from icpath.model.additive import AdditiveModel
from icpath.review import calibration_checks, drift
from icpath.review.checks import Check, is_large, is_real
from icpath.review.drift import Alert, Drift
from icpath.review.estimates import Estimate
from icpath.review.grouping import NO_ORDER
from icpath.review.metrics import discrimination
from icpath.review.outcomes import Outcomes

_NOTABLE_FALL = 0.05  # in AUC, Gini or R²
_USUAL_ROWS = 10  # where periods usually have more, an empty one is no accident
_THIN = 0.1  # of the median period's rows
_FEWEST_ROWS = 30  # in fewer, even a strong shift is mostly missed


@dataclass(frozen=True, eq=False)
class Period:
    """`drift` is None if it has no rows. `is_comparable` says whether they are weighted as the training rows were."""

    name: str
    drift: Drift | None
    is_comparable: bool
    outcomes: Outcomes | None

    @property
    def rows(self) -> int:
        return len(self.drift.rows) if self.drift else 0

    @cached_property
    def discrimination(self) -> Estimate:
        return discrimination(self.outcomes) if self.outcomes else Estimate()


def _merged(name: str, detail: str, alerts: Sequence[tuple[str, Alert]], is_dated: bool) -> Check:
    """One finding for each subject, in the words of its latest period."""
    by_subject: dict[str, list[tuple[str, str]]] = {}
    for period, alert in alerts:
        if alert.check == name:
            by_subject.setdefault(alert.subject, []).append((period, alert.text))
    findings = []
    for *earlier, (period, text) in by_subject.values():
        also = f" It was also found in {_some([each for each, _ in earlier])}." if earlier else ""
        findings.append(f"In {period_text(period)}: {text}{also}" if is_dated else text)
    return Check(name, detail, findings)


def period_text(name: str) -> str:
    return f"period {name}" if name.isdecimal() and len(name) < 4 else name


def _some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def volume_checks(periods: Sequence[Period], gaps_matter: bool) -> Iterator[Check]:
    """Periods before the first row or after the last are only unused levels of a category."""
    filled = [place for place, each in enumerate(periods) if each.rows]
    if len(filled) < 2:
        yield Check.skipped("volume", "There is no other period to compare with.")
        return
    sizes, usual = [each.rows for each in periods], float(np.median([periods[place].rows for place in filled]))
    detail = f"{counted(len(periods), 'period')}, of {min(sizes):,} to {max(sizes):,} rows"
    if empty := [each.name for each in periods if not each.rows]:
        detail += f"; empty, with no rows: {_some(empty)}"
    findings, inner = [], periods[filled[0] + 1 : filled[-1]] if gaps_matter and usual >= _USUAL_ROWS else []
    if gaps := [each.name for each in inner if not each.rows]:
        findings.append(f"There are no rows in {_some(gaps)}. Find out why the period is empty.")
    if thin := [each.name for each in inner if 0 < each.rows < _THIN * usual and usual >= _FEWEST_ROWS]:
        findings.append(f"There are under a tenth of the usual {usual:,.0f} rows in {_some(thin)}. Find out why.")
    yield Check("volume", detail, findings)
    if ends := [periods[place].name for place in (filled[0], filled[-1]) if periods[place].rows < _THIN * usual]:
        yield Check.skipped(f"volume in {_some(ends)}", "It is under a tenth of the usual, but may be incomplete.")


def drift_checks(model: AdditiveModel, periods: Sequence[Period]) -> Iterator[Check]:
    filled = [(each, each.drift) for each in periods if each.drift]
    alerts = [
        (each.name, alert) for each, own in filled if each.is_comparable for alert in (*own.shifts(), *own.gaps())
    ]
    done = sum(each.is_comparable for each, _ in filled)
    small = [each.name for each, _ in filled if each.is_comparable and each.rows < _FEWEST_ROWS]
    too_few = f"Under {_FEWEST_ROWS} rows are too few to show a shift."
    for name in (drift.SCORE, drift.FEATURES, drift.MISSING, drift.UNSEEN_VALUES):
        if not model.terms:
            yield Check.skipped(name, "The model has no terms.")
        elif name == drift.SCORE and not model.training.bands.shares:
            yield Check.skipped(name, "The model keeps no bands of its training scores.")
        elif done:
            detail = f"{counted(done, 'period')} " * (len(periods) > 1) + "against the training rows"
            yield _merged(name, detail, alerts, len(periods) > 1).unless(too_few * (len(small) == done))
    if model.terms and 0 < len(small) < done:
        yield Check.skipped(f"stability in {_some(small)}", too_few)
    if model.terms and (others := [each.name for each, _ in filled if not each.is_comparable]):
        reason = "The training rows had class weights, which only rows with outcomes can be given."
        yield Check.skipped("stability" + f" in {_some(others)}" * (len(periods) > 1), reason)


def outcome_checks(periods: Sequence[Period], has_order: bool, is_audited: bool, is_fitted: str) -> Iterator[Check]:
    """`is_fitted` says why the rows cannot clear the calibration as a whole, if they cannot."""
    known = [(each, each.outcomes) for each in periods if each.outcomes]
    if waiting := [each.name for each in periods if each.drift and not each.outcomes]:
        where = f" in {_some(waiting)}" * bool(known)
        yield Check.skipped(f"discrimination and calibration{where}", "There are no outcomes.")
    if not known:
        return
    pooled, is_dated = Outcomes.joined([outcomes for _, outcomes in known]), len(periods) > 1
    if not is_audited:
        yield calibration_checks.events_check(pooled)
    if flat := [each.name for each, outcomes in known if not outcomes.events()[0]]:
        yield Check.skipped(f"discrimination in {_some(flat)}", "Only one class or outcome occurs.")
    varied = [each for each, _ in known if each.discrimination.error > 0]
    yield (
        _discrimination_check(varied, pooled.discrimination) if has_order else Check.skipped("discrimination", NO_ORDER)
    )
    for check in (calibration_checks.level_check, partial(calibration_checks.slope_check, is_training=bool(is_fitted))):
        whole = check(pooled)
        found = [(each.name, check(outcomes, len(known)).findings) for each, outcomes in known]
        alerts = [(name, Alert(whole.name, "", " ".join(texts))) for name, texts in found if texts]
        if is_audited:  # which has judged all the periods together
            if whole.is_done:
                by_period = _merged(whole.name, counted(len(known), "period"), alerts, is_dated)
                yield replace(by_period, name=f"{whole.name}, by period")
        elif alerts:
            yield _merged(whole.name, whole.detail, alerts, is_dated)
        else:  # a fault may be too small to see in any one period
            yield replace(whole, findings=[f"Over all periods: {text}" for text in whole.findings]).unless(is_fitted)
    if not is_audited:
        yield from calibration_checks.unchecked(pooled)
    for place, view in enumerate(pooled.views if is_dated else ()):
        views = [(each.name, outcomes.views[place]) for each, outcomes in known]
        if short := [name for name, own in views if own.outcomes.why_unchecked(own.at)]:
            yield Check.skipped(
                f"calibration{view.text} in {_some(short)}", "The follow-up does not cover the horizon."
            )
    if is_dated and (thin := [each.name for each, outcomes in known if calibration_checks.too_few(outcomes)]):
        reason = f"Under {calibration_checks.TOO_FEW_EVENTS} events can show only a gross fault."
        yield Check.skipped(f"calibration in {_some(thin)}", f"{reason} They count towards all periods together.")


def _discrimination_check(periods: Sequence[Period], metric: str) -> Check:
    """Each period against the mean of those before it."""
    name, alerts, looks = "discrimination", [], len(periods) - 1
    if looks < 1:
        return Check.skipped(name, "A fall can only be seen between two periods with outcomes that vary.")
    values, errors = np.array([(each.discrimination.value, each.discrimination.error) for each in periods]).T
    events = np.array([each.outcomes.events()[0] for each in periods if each.outcomes])
    # A few events can seem precise by luck, so no period counts as more so than all of them imply.
    variances = np.maximum(errors**2, np.average(errors**2 * events, weights=events) / events)
    for place in range(1, len(periods)):
        shares = events[:place] / events[:place].sum()
        before, now = float(shares @ values[:place]), float(values[place])
        error = math.sqrt(variances[place] + shares**2 @ variances[:place])
        if is_real(float(ndtr((now - before) / error)), looks) and is_large(before - now, error, _NOTABLE_FALL, looks):
            text = f"The discrimination has fallen: {metric} is {now:.3f}, against {before:.3f} before."
            alerts.append((periods[place].name, Alert(name, "", f"{text} Audit the lines on these rows, and refit.")))
    return _merged(name, f"{metric} in {counted(looks, 'period')}, each against those before", alerts, True)
