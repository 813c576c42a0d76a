"""The report's chapters on a model's results: the review's own sections, each beside its pictures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.model.conditions import name_text
from icpath.model.survival import curve_authors
from icpath.report.drawing import charts, plots
from icpath.report.drawing.canvas import embedded
from icpath.report.drawing.curves import curves_height, draw_curves
from icpath.report.evidence import Evidence, Sample
from icpath.review.audit.auditing import Audit
from icpath.review.compare.comparing import Comparison
from icpath.review.monitor.monitoring import Monitoring
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Result, Section, sections_of
from icpath.review.tables.decisions import is_chosen
from icpath.review.tables.effects import effect_name
from icpath.review.validate.candidates import candidate_section, candidate_table
from icpath.review.validate.validation import Validation

_MOST_DRAWN = 40  # lines in one picture


@dataclass(frozen=True)
class Block:
    """A section and its pictures, which stand beside its table, or above it if it `is_wide`."""

    section: Section
    figures: Sequence[dict[str, str]] = ()
    is_wide: bool = False


@dataclass(frozen=True)
class Chapter:
    """One without blocks is left out. Any `sample` is that on which its figures are."""

    heading: str
    blocks: Sequence[Block]
    sample: Sample | None = None
    lead: str = ""


def blocks_of(result: Result, *names: str) -> list[Block]:
    return [Block(sections_of(result)[name]) for name in names if name in sections_of(result)]


def charted(
    result: Result, name: str, description: str, chart: Callable[..., None], *given: Any, height: float = 3.0
) -> list[Block]:
    """A section, if the result has it, beside a chart of its table."""
    section = sections_of(result).get(name)
    return [Block(section, [embedded(description, chart, section.table, *given, height=height)])] if section else []


def _tall(table: pl.DataFrame) -> float:
    return 1.0 + 0.25 * table.height


def quality(found: Audit, outcomes: Outcomes) -> Iterator[Block]:
    sections, figures = sections_of(found), []
    if "roc" in outcomes.tables and outcomes.events()[0]:
        figures.append(embedded("ROC curve", plots.draw_roc, outcomes))
    if found.lorenz is not None and outcomes.events()[0]:
        base = f"{'exposure' if outcomes.model.offsets else 'rows'}, lowest rate first"
        figures.append(
            embedded(
                "Lorenz curve: Gini is twice the shaded area",
                charts.lorenz,
                found.lorenz,
                base,
                name_text(outcomes.model.target.name),
            )
        )
    yield Block(replace(sections["quality"], title="Discrimination and error"), figures)
    yield from blocks_of(found, "counting", "calibration")
    if "bands" in sections:
        figure = embedded("Outcomes against predictions", plots.draw_calibration, outcomes)
        yield Block(sections["bands"], [figure])
    if found.curves is not None:
        height = curves_height(found.curves["group"].n_unique())
        figure = embedded(
            f"{curve_authors(outcomes.model, '-')} curves, with 95% intervals", draw_curves, outcomes, height=height
        )
        yield Block(sections["curves"], [figure])


def decisions(found: Audit, outcomes: Outcomes, cutoff: float | None) -> Iterator[Block]:
    sections, model = sections_of(found), outcomes.model
    if found.cutoffs is not None and "cutoffs" in sections:
        chosen = found.cutoffs.filter([is_chosen(model, each, cutoff) for each in found.cutoffs["cutoff"]])

        figures = [embedded("Event rate against acceptance", charts.trade_off, found.cutoffs, chosen)]
        if outcomes.loss.predicts_outcomes:
            figures.append(embedded("Decision curve", charts.decision_curve, found.cutoffs))
        yield Block(sections["cutoffs"], figures)
    if found.grades is not None:
        yield Block(
            sections["grades"], [rates_chart(found.grades, "grade", outcomes)] if found.grades.height > 1 else []
        )


def lines_and_constraints(found: Audit, outcomes: Outcomes) -> Iterator[Block]:
    table = found.effects
    if table is not None and table.height <= _MOST_DRAWN and len(outcomes.model.parts) == 1:
        is_ratio = bool(outcomes.as_effect(np.zeros(1))[0]) and not outcomes.model.points
        yield from charted(
            found, "effects", "With 95% intervals", charts.forest, effect_name(outcomes), is_ratio, height=_tall(table)
        )
    else:
        yield from blocks_of(found, "effects")
    yield from blocks_of(found, "proportions", "rules", "constraints")


def price(found: Audit) -> list[Block]:
    """That the constraints hold is among the checks."""
    note = sections_of(found)["constraints"].note
    return [Block(Section("What the signs and limits cost", note=note))] if found.price else []


def subgroups(found: Audit, outcomes: Outcomes) -> Iterator[Block]:
    tables = {} if found.groups is None else found.groups.partition_by("column", as_dict=True)
    for (name,), table in tables.items():
        figures = []
        if outcomes.has_ratio:
            figures.append(embedded("Actual over expected", charts.ratios, table, height=_tall(table)))
        yield Block(sections_of(found)[f"by {name}"], figures)


def comparison(found: Comparison, outcomes: Outcomes) -> Iterator[Block]:
    figures = []
    if found.lorenz is not None and outcomes.events()[0]:
        name = name_text(outcomes.model.target.name)
        figures.append(embedded("Ordered Lorenz curve", charts.lorenz, found.lorenz, "the first's prices", name))
    yield from blocks_of(found, "lacking", "unit", "unchecked")
    yield Block(sections_of(found)["quality"], figures)
    yield from charted(found, "double_lift", "Both against the outcomes", charts.double_lift)
    yield from charted(found, "dislocation", "Changes in price", charts.dislocation)
    yield from blocks_of(found, "cutoffs", "sides", "shifts", "lines")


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


def validation(found: Validation, outcomes: Outcomes) -> Iterator[Block]:
    """Its corrected figures are on the first page."""
    sections = sections_of(found)
    for key, table in (("period", found.by_time), ("site", found.by_site)):
        if table is not None:
            yield Block(sections[key], [rates_chart(table, key, outcomes)])
    yield from blocks_of(found, "features", "effects", "cuts")
    if found.predictions is not None and "predictions" in sections:
        is_share = outcomes.is_share and outcomes.loss.predicts_outcomes

        yield Block(
            sections["predictions"],
            [embedded("Predictions across the resamples", charts.prediction_spread, found.predictions, is_share)],
        )


def stability(found: Monitoring, outcomes: Outcomes) -> Iterator[Block]:
    sections = sections_of(found)
    if found.periods.height == 1:
        yield Block(replace(sections["periods"], title="The score"))
    else:
        yield from charted(found, "periods", "Stability of the score", charts.stability_index, height=2.6)
        if found.outcomes is not None:
            yield Block(sections["outcomes"], [rates_chart(found.outcomes, "period", outcomes)])
    yield from blocks_of(found, "features", "lines", "rates")


def sides_text(evidence: Evidence) -> str:
    against = evidence.options.against
    first = f"the column {name_text(against)}" if isinstance(against, str) else "the present model"
    return f"The first is {first}, and the second is this model."


def on_request(evidence: Evidence, *, with_stability: bool = True) -> Iterator[Chapter]:
    """Those that the user's options call for."""
    judged, options = evidence.judged, evidence.options
    if options.validation:
        yield Chapter("Internal validation", [*validation(options.validation, judged.outcomes)])
    yield Chapter("Subgroups", [*subgroups(judged.audit, judged.outcomes)], judged)
    if evidence.comparison:
        yield Chapter("Comparison", [*comparison(evidence.comparison, judged.outcomes)], judged, sides_text(evidence))
    for sample in evidence.samples:
        if sample.monitoring and with_stability and not options.is_clinical:  # which describes the case mix instead
            yield Chapter(f"Stability: {sample.name}", [*stability(sample.monitoring, sample.outcomes)])


def candidates(evidence: Evidence) -> list[Block]:
    """Every column that the search was offered. A validation has them too."""
    sample = evidence.development or evidence.judged
    model, table = evidence.model, sample.data.batch.table
    names = [name for name in model.searched_columns if name in table and name not in model.columns[len(model.names) :]]
    if evidence.options.validation or not names:
        return []
    return [Block(candidate_section(candidate_table(sample.outcomes, table, names, {})))]
