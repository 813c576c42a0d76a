"""A clinical researcher's document, for a journal's statistical reviewer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.editing.searched_columns import numeric_codes, searched_features
from icpath.editing.values.holding import kept_constraints
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.scores import Score
from icpath.model.survival import has_competing, hazard_name, horizons_of, time_name
from icpath.model.table.layout import PrintedScore
from icpath.model.table.risks import baseline_records
from icpath.report import chapters
from icpath.report.chapters import Chapter, Exhibit
from icpath.report.documents.clinical_results import calibration, usefulness
from icpath.report.documents.general import Document, metrics_of
from icpath.report.documents.tripod import tripod_section
from icpath.report.evidence import ReviewedSample
from icpath.report.lines import model_section, tallies_on
from icpath.report.words import constraint_in_words
from icpath.review.outcomes.base import Outcomes, exp_of
from icpath.review.outcomes.inputs import names_in
from icpath.review.outcomes.survival import Times
from icpath.review.results import Figure, Section, figure_text
from icpath.review.statistics.estimates import Estimate
from icpath.review.statistics.response import slope_of
from icpath.review.tables.calibration import group_rows, group_table, main_views
from icpath.review.tables.participants import DescribedColumn, participant_section
from icpath.review.tables.ratios import log_ratios, reference_lines
from icpath.review.verdicts.case_mix import model_based_concordance
from icpath.tables.columns import plain_level
from icpath.tables.follow_up import FollowUp

_MOST_DESCRIBED = 50  # candidate predictors
_METRIC_NAMES = {"AUC": "C statistic", "concordance": "C statistic"}


class ClinicalDocument(Document):
    is_clinical = True
    omitted_metrics = "KS", "accuracy", "log loss"
    samples_note = (
        "Brackets hold 95% intervals. O/E is the observed risk over the expected. It and the calibration slope are "
        "ideally 1; a slope below 1 means that the risks are too extreme. Figures of the development sample are "
        "apparent, and so optimistic."
    )

    @property
    def rate_name(self) -> str:
        return self.evidence.judged.outcomes.mean_name(self.model) or "risk"

    def purpose(self) -> str:
        model = self.model
        risk = f"the risk of {self.outcome}"
        if model.thresholds:
            risk = f"the chance of reaching each level of {self.outcome}"
        elif model.baselines:
            times = " and ".join(map(number_text, horizons_of(model)))
            unit = self.evidence.options.about.get("unit of time") or time_name(model)
            risk += f" by {times} {unit}" if unit != name_text(model.target.name) else f" by {unit} = {times}"
        predictors = ", ".join(map(name_text, model.names)) or "none"
        return f"This {'score' if model.points else 'model'} estimates {risk}. Its predictors are {predictors}."

    def sample_figures(self, sample: ReviewedSample) -> dict[str, Any]:
        outcomes, found = sample.outcomes, _counts(sample.outcomes)
        for name, figure in metrics_of(sample).items():
            if name not in self.omitted_metrics:
                found[_METRIC_NAMES.get(name, name)] = figure
        for view in main_views(outcomes):
            (overall,) = group_rows(view.outcomes, group_table(view.outcomes, view.at, outcomes.one_group))
            names = {"observed": "observed risk", "predicted": "expected risk", "ratio": "O/E"}
            found |= {text + view.text: overall.get(name, "") for name, text in names.items()}
        return found | {"calibration slope": _interval_text(slope_of(outcomes.for_slope(0)))}

    def model_section(self, part: Score, printed: PrintedScore) -> Section:
        model, sample = self.model, self.evidence.counted
        name = f"{hazard_name(model)} ratio" if model.baselines else "odds ratio"
        own = {line.text: "reference" for line in reference_lines(part).values()}
        refitted = dict(own)
        for each in log_ratios(sample.outcomes, sample.table):
            (own[each.line.text],) = _ratio_texts(each.own)
            refitted[each.line.text] = _ratio_interval_text(each.refitted)
        note = (
            f"Each {name} is against its predictor's reference line, and adjusted for the other predictors. Those of "
            f"the model follow from its {'points' if model.points else 'coefficients'}, and are what it predicts with. "
            f"The refitted ones come from the same lines in the {sample.name} sample, with no shrinkage, constraint or "
            "rounding. A line with too few participants or events has none."
        )
        if sample.is_training and not model.is_linear:
            note += " These data also chose the lines, which the intervals ignore: they are too narrow."
        if not all(line.slots and not line.rise for line in part.lines):
            note += " A slope's ratio is per unit or from its start to its end, and a pair's against not meeting it."
        columns = {f"{name}\nof the model": own, f"{name}\nrefitted (95% CI)": refitted}
        if model.baselines and not (model.points or model.has_slopes):  # the lines' own figures are those ratios
            columns = {"refitted (95% CI)": refitted}
        tallies = tallies_on(sample.data, part)
        counts = {"n": {text: f"{each.weight:,.0f}" for text, each in tallies.items()}}
        if not model.thresholds:
            counts["events"] = {text: f"{each.totals[0]:,.0f}" for text, each in tallies.items()}
        if any(line.evidence for line in part.lines):
            note += " A line with no data is an imputation: the predictor's average in development."
        section = model_section(printed, counts | columns, note)
        has_base = part.base and not model.baselines and not (model.points and not model.base_points)
        return section if has_base else replace(section, rows=section.rows[1:])

    def before_model(self) -> Iterator[Chapter]:
        copies = {each.name: each.outcomes.copies for each in self.evidence.samples}
        section = participant_section([*self._characteristics()], copies)
        if len(searched_features(self.model)) > _MOST_DESCRIBED:
            section = replace(section, note=f"{section.note} Only the first {_MOST_DESCRIBED} candidates are shown.")
        if any((each.outcomes.weight != each.outcomes.copies).any() for each in self.evidence.samples):
            section = replace(section, note=f"{section.note} Unlike the results, this table is not weighted.")
        yield Chapter("Participants", [Exhibit(section), *self._case_mix()])
        yield Chapter("Sample size", [Exhibit(self._sample_size())])
        yield Chapter(
            "Methods", [Exhibit(Section("How the model was made", items=[*self._methods()])), *self._baseline()]
        )

    def after_model(self) -> Iterator[Chapter]:
        evidence, judged = self.evidence, self.evidence.judged
        yield Chapter("Calibration", [*calibration(judged)], judged)
        grades = [] if evidence.options.grades is None else chapters.exhibits_of(judged.audit, "grades")
        yield Chapter("Clinical usefulness", [*usefulness(judged), *grades], judged)
        yield Chapter("Assumptions", chapters.exhibits_of(judged.audit, "proportions", "counting"), judged)
        yield from chapters.on_request(evidence)
        for sample in evidence.samples:
            if sample.monitoring and sample.monitoring.periods.height > 1:
                yield Chapter(f"Over time: {sample.name}", chapters.exhibits_of(sample.monitoring, "outcomes"))
        yield Chapter("Reporting", [Exhibit(tripod_section(evidence))])

    def _characteristics(self) -> Iterator[DescribedColumn]:
        """The outcome, the predictors, any strata and subgroups, and if there is room the other candidates."""
        model, batches = self.model, {each.name: each.data.batch for each in self.evidence.samples}
        outcomes = {
            name: each.target.event
            if isinstance(each.target, FollowUp)
            else each.target.as_levels().in_order(model.classes)
            for name, each in batches.items()
        }
        timing = model.target.timing
        yield DescribedColumn(timing.event if timing else model.target.name, outcomes)
        strata = [timing.strata] if timing and timing.strata else []
        candidates = searched_features(model)[:_MOST_DESCRIBED]
        for name in dict.fromkeys([*model.names, *strata, *names_in(self.evidence.options.by), *candidates]):
            columns = {sample: each.table[name] for sample, each in batches.items() if name in each.table}
            if name in strata or name in model.options.categorical:
                columns = {sample: each.as_levels() for sample, each in columns.items()}
            if columns and not any(getattr(each, "is_date", False) for each in columns.values()):
                yield DescribedColumn(name, columns, numeric_codes(model, name))

    def _case_mix(self) -> Iterator[Exhibit]:
        if self.evidence.judged.is_training or not self.model.terms:
            return
        rows = []
        for sample in self.evidence.samples:
            scores, weight = sample.outcomes.scores, sample.outcomes.weight
            mean = np.average(scores, weights=weight)
            figures = {
                "linear predictor\nmean": mean,
                "linear predictor\nSD": math.sqrt(np.average((scores - mean) ** 2, weights=weight)),
                "C statistic\nmodel-based": model_based_concordance(sample.outcomes),
                "C statistic\nobserved": sample.discrimination.value,
            }
            rows.append({"sample": sample.name} | {key: Figure(figure_text(own, 0.1)) for key, own in figures.items()})
        note = (
            "A different case mix is no fault of the model. The model-based C (van Klaveren and others, 2016) is what "
            "a sample would show if the model were right. Where both fall, the participants are more alike. Where "
            "only the observed C falls, the model's effects hold less well."
        )
        if self.model.baselines:
            note += " It ignores censoring, so compare its change between samples, and not its level."
        yield Exhibit(Section("Case mix", rows, note))

    def _sample_size(self) -> Section:
        if self.evidence.sample_size:
            return self.evidence.sample_size.section
        reason = "Riley's criteria need the development sample and its candidate predictors, which are not given here."
        if self.model.thresholds:
            reason = "Riley's criteria for two classes and for survival do not cover a model of ordered outcomes."
        return Section("Not assessed", note=reason)

    def _baseline(self) -> Iterator[Exhibit]:
        """What a reader needs to compute a survival model's risks."""
        if self.model.baselines:
            rows = [
                {key: level_text(plain_level(each[key])) for key in ("stratum", "horizon") if key in each}
                | {"H": Figure("" if each["risk"] is None else f"{each['cumulative_hazard']:.5g}")}
                for each in baseline_records(self.model)
            ]
            note = "The risk by a horizon is 1 - exp(-H r), where r is the product of the ratios that apply."
            if self.model.points:
                note = f"The risk by a horizon is 1 - exp(-H exp({self._linear_predictor()}))."
            yield Exhibit(Section(f"Baseline cumulative {hazard_name(self.model)}", rows, note))

    def _linear_predictor(self) -> str:
        """Of a model in points."""
        model = self.model
        assert model.points is not None
        at_zero = model.intercepts[0] - model.points.unit * model.points.base
        return f"{at_zero:z.4f} {'-' if model.points.unit < 0 else '+'} {abs(model.points.unit):.4f} x total"

    def _methods(self) -> Iterator[str]:
        model, regression = self.model, "logistic regression"
        if model.options.was_imported:
            yield "The model was developed elsewhere, and imported as a table."
            return
        if model.baselines:
            regression = f"{'Fine and Gray' if has_competing(model) else 'Cox'} regression"
        elif model.thresholds:
            regression = "proportional odds regression"
        penalty = ", with a ridge penalty that shrinks its coefficients" if any(model.limits.ridge) else ""
        yield f"The model is a {regression}{penalty}."
        if not model.is_linear:
            yield (
                "Its predictors and cut points were chosen from the development data by a stepwise search, which "
                "stopped when no further step outweighed its cost, or at the limit on the model's size."
            )
        if any(each.direction == "auto" for each in model.features):
            yield "Unless a direction was declared, each effect had to have the sign of its unadjusted association."
        if constraints := [constraint_in_words(name) for name, _ in kept_constraints(self.evidence.judged.data, ())]:
            yield f"Its constraints were: {'; '.join(constraints)}."
        yield "No participant was excluded for a missing predictor, and the model's table says how such values score."
        if model.points:
            yield "Its effects were then turned into whole points."
        if model.points and not model.target.loss.has_baseline:
            yield f"The log-odds of {self.outcome} are {self._linear_predictor()}."


def _interval_text(found: Estimate) -> str:
    return "" if math.isnan(found.value) else f"{found.value:z.2f} ({found.low:z.2f} to {found.high:z.2f})"


def _ratio_texts(*log_ratios: float) -> list[str]:
    """With two decimals, or as many more as tell the first from 1, as a ratio per unit may need."""
    decimals = min(max(2, 1 - math.floor(math.log10(abs(log_ratios[0]) or 1))), 8)
    ratios = exp_of(np.array(log_ratios)).tolist()
    return [f"{each:.{decimals}f}" if 0.1 <= each < 1000 else f"{each:.2g}" for each in ratios]


def _ratio_interval_text(found: Estimate) -> str:
    return (
        "{} ({} to {})".format(*_ratio_texts(found.value, found.low, found.high)) if math.isfinite(found.high) else ""
    )


def _counts(outcomes: Outcomes) -> dict[str, Any]:
    """Participants, events and follow-up."""
    copies, found = outcomes.copies, dict[str, Any]()
    if outcomes.clusters is None:
        found["participants"] = f"{copies.sum():,.0f}"
    else:
        found["observations"] = f"{copies.sum():,.0f}"
        found[f"groups by {name_text(outcomes.model.training.groups or '')}"] = f"{len(np.unique(outcomes.clusters)):,}"
    if not outcomes.model.thresholds:
        found["events"] = f"{copies @ outcomes.against_rest(0)[0]:,.0f}"
    if isinstance(outcomes, Times):
        if has_competing(outcomes.model):
            found["competing events"] = f"{copies @ outcomes.is_competing:,.0f}"
        for view in main_views(outcomes):
            found[f"events{view.text}"] = (
                f"{copies @ (outcomes.target & (outcomes.time <= outcomes.horizons[view.at])):,.0f}"
            )
        median = outcomes.median_follow_up()
        found["median potential follow-up (Schemper and Smith)"] = (
            "not reached" if math.isnan(median) else number_text(float(f"{median:.4g}"))
        )
    return found
