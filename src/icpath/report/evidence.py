"""All the figures of a report: each sample's audit and monitoring, and the one verdict that follows from them."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from icpath.editing.labelled import LabelledRows
from icpath.editing.searched_columns import searched_features
from icpath.errors import DataWarning, InputError
from icpath.model.additive import AdditiveModel
from icpath.review.alternatives.searching import Alternatives
from icpath.review.audit.auditing import Audit, audit_rows
from icpath.review.compare.comparing import Comparison, compare
from icpath.review.monitor.monitoring import Monitoring, monitor_rows, overall_psi
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import judged_rows
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.training_rows import are_training_rows
from icpath.review.statistics.estimates import Estimate
from icpath.review.validate.validation import Validation
from icpath.review.verdicts.calibration_checks import too_few
from icpath.review.verdicts.case_mix import expected_concordance, range_check
from icpath.review.verdicts.checks import Check, Status, checks_of, findings_of
from icpath.review.verdicts.sample_size import SampleSize
from icpath.review.verdicts.skill import fall_case
from icpath.rule_model import RuleModel
from icpath.solver.constraints import Constraint
from icpath.tables.frames import Table

# How the names begin of the checks that another cohort can fail by its case mix alone.
_OF_SHIFTS = ("stability",)
_OF_CASE_MIX = (*_OF_SHIFTS, "signs against", "every term is in use")


class GivenRows(NamedTuple):
    X: Any
    y: Any = None
    sample_weight: Any = None


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """As `write_report` describes them. `why_seen` and `is_clinical` are as for `audit_rows`."""

    title: str | None = None
    kind: str | None = None
    about: Mapping[str, str] = field(default_factory=dict)
    by: str | Sequence[str] = ()
    constraints: Sequence[Constraint] | None = None
    cutoff: float | None = None
    grades: Sequence[float] | None = None
    time: str | None = None
    every: str | None = None
    against: RuleModel | str | None = None
    validation: Validation | None = None
    alternatives: Alternatives | None = None
    why_seen: str = ""
    is_clinical: bool = False


@dataclass(frozen=True, eq=False)
class ReviewedSample:
    """Some labelled rows, and what the reviews found on them."""

    name: str
    data: LabelledRows
    outcomes: Outcomes
    is_training: bool
    audit: Audit
    monitoring: Monitoring | None

    @property
    def table(self) -> Table:
        return self.data.batch.table

    @property
    def discrimination(self) -> Estimate:
        own = self.audit.quality.filter(metric=self.outcomes.discrimination).fill_null(math.nan)
        return Estimate.within(*own.select("value", "low", "high").row(0))

    def psi(self, feature: str | None = None) -> float | None:
        """Against the training rows: of a feature's lines, or else of the score."""
        return None if self.is_training else overall_psi(self.monitoring, feature)


@dataclass(frozen=True, eq=False)
class ReportEvidence:
    """`judged` is the first of the `samples` that the model was not fitted on, or else the first of all."""

    samples: Sequence[ReviewedSample]
    judged: ReviewedSample
    comparison: Comparison | None
    options: ReportOptions

    @property
    def model(self) -> AdditiveModel:
        return self.judged.data.model

    @property
    def development(self) -> ReviewedSample | None:
        return next((sample for sample in self.samples if sample.is_training), None)

    @property
    def counted(self) -> ReviewedSample:
        """That whose counts stand beside the model's lines."""
        return self.development or self.judged

    @cached_property
    def sample_size(self) -> SampleSize | None:
        """Riley's criteria, which need the development rows, and are not for ordered classes."""
        own = self.development
        if own is None or self.model.thresholds or not searched_features(self.model):
            return None
        return SampleSize(own.outcomes, own.table)

    @cached_property
    def checks(self) -> dict[str, dict[str, Check]]:
        """By the name of the check, and then by that of the sample."""
        found: dict[str, dict[str, Check]] = defaultdict(dict)
        for sample in sorted(self.samples, key=lambda each: each is not self.judged):
            checks_on = self._clinical_checks_on if self.options.is_clinical else self._checks_on
            for check in checks_on(sample):
                found[check.name][sample.name] = check
        if self.options.validation:
            for check in checks_of(self.options.validation):
                name = f"validation: {check.name}"
                found[name][self.counted.name] = replace(check, name=name)
        return found

    def _checks_on(self, sample: ReviewedSample) -> Iterator[Check]:
        yield from checks_of(sample.audit)
        if sample.monitoring:
            yield from checks_of(sample.monitoring)
        elif len(self.samples) == 1:
            yield Check.skipped("stability", self.options.why_seen or "These are the training rows.")
        if self.development and not sample.is_training:
            yield _fall_check(self.development, sample, self.options.is_clinical)

    def _clinical_checks_on(self, sample: ReviewedSample) -> Iterator[Check]:
        """A different case mix is no fault. But a wrong unit is, which a shift would otherwise have shown."""
        excused = _OF_SHIFTS if sample.is_training else _OF_CASE_MIX
        yield from (check for check in self._checks_on(sample) if not check.name.startswith(excused))
        if not sample.is_training:
            yield range_check(sample.data, sample.outcomes)
        elif self.sample_size:
            yield self.sample_size.check

    def worst(self, name: str) -> tuple[str, Check]:
        """The sample that settles a check, and the check on it."""
        return max(self.checks[name].items(), key=lambda each: _severity(each[1]))

    @property
    def unsettled(self) -> list[str]:
        """The checks that apply, but that no sample has passed or put in doubt."""
        worst = [self.worst(name)[1] for name in self.checks]
        return [check.name for check in worst if check.status == Status.UNTESTED and check.cases]

    @cached_property
    def findings(self) -> list[str]:
        found = []
        for name in (sample.name for sample in self.samples):
            texts = findings_of(own[name] for own in self.checks.values() if name in own)
            found += [f"{name}: {text}" if self.samples[1:] else text for text in texts]
        return found


def _severity(check: Check) -> tuple[Status, float]:
    excess = check.ranked[0].excess if check.cases and not check.reason else math.nan
    return check.status, -math.inf if math.isnan(excess) else excess


def _fall_check(development: ReviewedSample, sample: ReviewedSample, allows_for_case_mix: bool) -> Check:
    before, now = development.discrimination, sample.discrimination
    figures = f"{before.value:.3f} in development"
    if allows_for_case_mix:
        before = replace(before, value=expected_concordance(before.value, development.outcomes, sample.outcomes))
        figures += f", and {before.value:.3f} expected of this case mix"
    case = replace(
        fall_case(sample.outcomes.discrimination, before, now),
        is_weak=bool(too_few(sample.outcomes)),
        figures=figures,
        fault="The model tells rows apart less well than in development",
        advice="Quote this sample's figure. A smaller model may hold up better.",
    )
    return Check("holds up outside development", [case])


def evidence_on(
    model: AdditiveModel, first: GivenRows, others: Mapping[str, GivenRows], options: ReportOptions
) -> ReportEvidence:
    labelled = {name: _labelled(model, name, rows) for name, rows in others.items()}
    data = judged_rows(model, *first)
    name = "development" if are_training_rows(data) else "validation"
    if name in others:
        raise InputError(f"The report calls X its {name} sample, so give {name!r} among the samples another name.")
    given, labelled = {name: first, **others}, {name: data, **labelled}
    judged_name = next((each for each, own in labelled.items() if not are_training_rows(own)), name)
    samples = {each: _sample(each, own, given[each], options, each == judged_name) for each, own in labelled.items()}
    judged, comparison = samples[judged_name], None
    if options.against is not None:
        batch = judged.data.batch
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            comparison = compare(
                options.against,
                RuleModel(judged.data.model),
                batch.table,
                batch.target,
                sample_weight=batch.weight,
                cutoff=None if options.is_clinical else options.cutoff,  # it counts who is accepted
            )
    return ReportEvidence(list(samples.values()), judged, comparison, options)


def _labelled(model: AdditiveModel, name: str, rows: GivenRows) -> LabelledRows:
    try:
        return judged_rows(model, *rows)
    except InputError as error:
        raise InputError(f"In the sample {name!r}: {error}") from None


def _sample(name: str, data: LabelledRows, given: GivenRows, options: ReportOptions, is_judged: bool) -> ReviewedSample:
    outcomes, is_training = outcomes_of(data), are_training_rows(data)  # which warns of unseen values, once
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        audit = audit_rows(
            data,
            options.constraints,
            options.by,
            options.cutoff,
            grades=options.grades,
            priced=is_judged and not options.is_clinical,
            why_seen=options.why_seen,
            is_clinical=options.is_clinical,
        )
        monitoring = None  # the training rows as a whole cannot differ from themselves
        if options.time is not None or options.every is not None or not (is_training or options.why_seen):
            monitoring = monitor_rows(data.model, *given, options.time, options.every, is_audited=True)
    return ReviewedSample(name, data, outcomes, is_training, audit, monitoring)
