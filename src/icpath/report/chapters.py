"""The report's chapters on a model's results: the review's own sections, each beside its pictures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.report.drawing import charts
from icpath.report.drawing.canvas import embedded
from icpath.report.evidence import ReportEvidence, ReviewedSample
from icpath.review.alternatives.searching import Alternatives
from icpath.review.audit.auditing import Audit
from icpath.review.compare.comparing import Comparison
from icpath.review.monitor.monitoring import Monitoring
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Result, Section, sections_of
from icpath.review.validate.candidates import candidate_section, candidate_table
from icpath.review.validate.validation import Validation


@dataclass(frozen=True)
class Exhibit:
    """A section and its pictures, which stand beside its table, or above it if it `is_wide`."""

    section: Section
    figures: Sequence[dict[str, str]] = ()
    is_wide: bool = False


@dataclass(frozen=True)
class Chapter:
    """One without exhibits is left out. Any `sample` is that on which its figures are."""

    heading: str
    exhibits: Sequence[Exhibit]
    sample: ReviewedSample | None = None
    lead: str = ""


def exhibits_of(result: Result, *names: str) -> list[Exhibit]:
    return [Exhibit(sections_of(result)[name]) for name in names if name in sections_of(result)]


def charted(
    result: Result, name: str, description: str, chart: Callable[..., None], *given: Any, height: float = 3.0
) -> list[Exhibit]:
    """A section, if the result has it, beside a chart of its table."""
    section = sections_of(result).get(name)
    return [Exhibit(section, [embedded(description, chart, section.table, *given, height=height)])] if section else []


def height_for(table: pl.DataFrame) -> float:
    """In inches, of a chart that has a line for each row."""
    return 1.0 + 0.25 * table.height


def price(found: Audit) -> list[Exhibit]:
    """That the constraints hold is among the checks."""
    note = sections_of(found)["constraints"].note
    return [Exhibit(Section("What the signs and limits cost", note=note))] if found.price else []


def subgroups(found: Audit, outcomes: Outcomes) -> Iterator[Exhibit]:
    tables = {} if found.groups is None else found.groups.partition_by("column", as_dict=True)
    for (name,), table in tables.items():
        figures = []
        if outcomes.has_ratio:
            figures.append(embedded("Actual over expected", charts.ratios, table, height=height_for(table)))
        yield Exhibit(sections_of(found)[f"by {name}"], figures)


def comparison(found: Comparison, outcomes: Outcomes) -> Iterator[Exhibit]:
    figures = []
    if found.lorenz is not None and outcomes.events()[0]:
        name = name_text(outcomes.model.target.name)
        figures.append(embedded("Ordered Lorenz curve", charts.lorenz, found.lorenz, "the first's prices", name))
    yield from exhibits_of(found, "lacking", "unit", "unchecked")
    yield Exhibit(sections_of(found)["quality"], figures)
    yield from charted(found, "double_lift", "Both against the outcomes", charts.double_lift)
    yield from charted(found, "dislocation", "Changes in price", charts.dislocation)
    yield from exhibits_of(found, "cutoffs", "sides", "shifts", "lines")


def _place_among(found: Alternatives, model: AdditiveModel) -> str:
    if found.model.terms == model.fitted_terms:
        return "The search began from this document's model, which it calls the given one."
    lead = "The search began from an earlier model, which it calls the given one."
    for number, each in enumerate(found.models):
        if model.changes[: len(each.changes)] == each.changes:
            return f"{lead} Its model {number} was adopted."
    return f"{lead} None of its models was adopted."


def alternatives(found: Alternatives) -> Iterator[Exhibit]:
    for name, section in sections_of(found).items():
        figures = []
        if name == "frontier":
            given = found.frontier, found.measures, found.tolerance
            figures.append(embedded("The frontier, with 95% intervals", charts.frontier, *given, width=6.5))
        yield Exhibit(section, figures, is_wide=True)


def rates_chart(table: pl.DataFrame, key: str, outcomes: Outcomes) -> dict[str, str]:
    return embedded(
        "Observed and predicted",
        charts.against_predicted,
        table,
        key,
        outcomes.is_share,
        outcomes.mean_name(outcomes.model),
        height=2.6,
    )


def validation(found: Validation, outcomes: Outcomes) -> Iterator[Exhibit]:
    """Its corrected figures are on the first page."""
    sections = sections_of(found)
    for key, table in (("period", found.by_time), ("site", found.by_site)):
        if table is not None:
            yield Exhibit(sections[key], [rates_chart(table, key, outcomes)])
    yield from exhibits_of(found, "features", "effects", "cuts")
    if found.predictions is not None and "predictions" in sections:
        is_share = outcomes.is_share and outcomes.loss.predicts_outcomes

        yield Exhibit(
            sections["predictions"],
            [embedded("Predictions across the resamples", charts.prediction_spread, found.predictions, is_share)],
        )


def stability(found: Monitoring, outcomes: Outcomes) -> Iterator[Exhibit]:
    sections = sections_of(found)
    if found.periods.height == 1:
        yield Exhibit(replace(sections["periods"], title="The score"))
    else:
        yield from charted(found, "periods", "Stability of the score", charts.stability_index, height=2.6)
        if found.outcomes is not None:
            yield Exhibit(sections["outcomes"], [rates_chart(found.outcomes, "period", outcomes)])
    yield from exhibits_of(found, "features", "lines", "rates")


def sides_text(evidence: ReportEvidence) -> str:
    against = evidence.options.against
    first = f"the column {name_text(against)}" if isinstance(against, str) else "the present model"
    return f"The first is {first}, and the second is this model."


def on_request(evidence: ReportEvidence, *, with_stability: bool = True) -> Iterator[Chapter]:
    """Those that the user's options call for."""
    judged, options = evidence.judged, evidence.options
    if options.validation:
        yield Chapter("Internal validation", [*validation(options.validation, judged.outcomes)])
    yield Chapter("Subgroups", [*subgroups(judged.audit, judged.outcomes)], judged)
    if options.alternatives:
        lead = _place_among(options.alternatives, evidence.model)
        yield Chapter("The search for alternatives", [*alternatives(options.alternatives)], lead=lead)
    if evidence.comparison:
        yield Chapter("Comparison", [*comparison(evidence.comparison, judged.outcomes)], judged, sides_text(evidence))
    for sample in evidence.samples:
        if sample.monitoring and with_stability and not options.is_clinical:  # which describes the case mix instead
            yield Chapter(f"Stability: {sample.name}", [*stability(sample.monitoring, sample.outcomes)])


def candidates(evidence: ReportEvidence) -> list[Exhibit]:
    """Every column that the search was offered. A validation has them too."""
    sample = evidence.counted
    model, table = evidence.model, sample.table
    names = [name for name in model.searched_columns if name in table and name not in model.columns[len(model.names) :]]
    if evidence.options.validation or not names:
        return []
    return [Exhibit(candidate_section(candidate_table(sample.outcomes, table, names, {})))]
