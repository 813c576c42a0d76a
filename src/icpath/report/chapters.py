"""The report's chapters on a model's results: the review's own sections, each beside its pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from icpath.model.conditions import name_text
from icpath.model.survival import curve_authors
from icpath.report import charts, plots
from icpath.report.canvas import embedded
from icpath.report.curves import curves_height, draw_curves
from icpath.review.audit.auditing import Audit
from icpath.review.compare.comparing import Comparison
from icpath.review.monitor.monitoring import Monitoring
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Result, Section, sections_of
from icpath.review.tables.decisions import is_chosen
from icpath.review.tables.effects import effect_name
from icpath.review.validate.validation import Validation

_MOST_DRAWN = 40  # lines in one picture


@dataclass(frozen=True)
class Block:
    section: Section
    figures: Sequence[dict[str, str]] = ()


def _blocks(result: Result, *names: str) -> list[Block]:
    return [Block(sections_of(result)[name]) for name in names if name in sections_of(result)]


def _tall(table: pl.DataFrame) -> float:
    return 1.0 + 0.25 * table.height


def quality(found: Audit, outcomes: Outcomes) -> Iterator[Block]:
    sections, figures = sections_of(found), []
    if "roc" in outcomes.tables and outcomes.events()[0]:
        figures.append(embedded("ROC curve", partial(plots.draw_roc, outcomes)))
    if found.lorenz is not None and outcomes.events()[0]:
        base = f"{'exposure' if outcomes.model.offsets else 'rows'}, lowest rate first"
        draw = partial(charts.lorenz, found.lorenz, base, name_text(outcomes.model.target.name))
        figures.append(embedded("Lorenz curve: Gini is twice the shaded area", draw))
    yield Block(replace(sections["quality"], title="On these rows"), figures)
    yield from _blocks(found, "counting", "calibration")
    if "bands" in sections:
        figure = embedded("Outcomes against predictions", partial(plots.draw_calibration, outcomes))
        yield Block(sections["bands"], [figure])
    if found.curves is not None:
        height = curves_height(found.curves["group"].n_unique())
        figure = embedded(
            f"{curve_authors(outcomes.model, '-')} curves, with 95% intervals", partial(draw_curves, outcomes), height
        )
        yield Block(sections["curves"], [figure])


def decisions(found: Audit, outcomes: Outcomes, cutoff: float | None) -> Iterator[Block]:
    sections, model = sections_of(found), outcomes.model
    if found.cutoffs is not None and "cutoffs" in sections:
        chosen = found.cutoffs.filter([is_chosen(model, each, cutoff) for each in found.cutoffs["cutoff"]])
        draw = partial(charts.trade_off, found.cutoffs, chosen)
        figures = [embedded("Event rate against acceptance", draw)]
        if outcomes.loss.predicts_outcomes:
            figures.append(embedded("Decision curve", partial(charts.decision_curve, found.cutoffs)))
        yield Block(sections["cutoffs"], figures)
    if found.grades is not None:
        yield Block(sections["grades"], [_rates(found.grades, "grade", outcomes)] * (found.grades.height > 1))


def effects(found: Audit, outcomes: Outcomes) -> Iterator[Block]:
    if (table := found.effects) is None:
        return
    is_ratio = bool(outcomes.as_effect(np.zeros(1))[0]) and not outcomes.model.points
    draw = partial(charts.forest, table, effect_name(outcomes), is_ratio)
    suits = table.height <= _MOST_DRAWN and len(outcomes.model.parts) == 1
    yield Block(sections_of(found)["effects"], [embedded("With 95% intervals", draw, _tall(table))] if suits else [])
    yield from _blocks(found, "proportions")


def subgroups(found: Audit, outcomes: Outcomes) -> Iterator[Block]:
    tables = {} if found.groups is None else found.groups.partition_by("column", as_dict=True)
    for (name,), table in tables.items():
        figures = []
        if outcomes.has_ratio:
            figures.append(embedded("Actual over expected", partial(charts.ratios, table), _tall(table)))
        yield Block(sections_of(found)[f"by {name}"], figures)


def comparison(found: Comparison, outcomes: Outcomes) -> Iterator[Block]:
    sections = sections_of(found)
    yield from _blocks(found, "unit", "unchecked")
    if found.lorenz is not None and outcomes.events()[0]:
        draw = partial(charts.lorenz, found.lorenz, "the first's prices", name_text(outcomes.model.target.name))
        yield Block(sections["quality"], [embedded("Ordered Lorenz curve", draw)])
    else:
        yield from _blocks(found, "quality")
    if found.double_lift is not None:
        yield Block(
            sections["double_lift"],
            [embedded("Both against the outcomes", partial(charts.double_lift, found.double_lift))],
        )
    if found.dislocation is not None:
        draw = partial(charts.dislocation, found.dislocation)
        yield Block(sections["dislocation"], [embedded("Changes in price", draw)])
    yield from _blocks(found, "sides", "shifts", "lines")


def _rates(table: pl.DataFrame, key: str, outcomes: Outcomes) -> dict[str, str]:
    draw = partial(charts.against_predicted, table, key, outcomes.is_share, outcomes.mean_name(outcomes.model))
    return embedded("Observed and predicted", draw, 2.6)


def validation(found: Validation, outcomes: Outcomes) -> Iterator[Block]:
    sections = sections_of(found)
    yield from _blocks(found, "quality")
    for key, table in (("period", found.by_time), ("site", found.by_site)):
        if table is not None:
            yield Block(sections[key], [_rates(table, key, outcomes)])
    yield from _blocks(found, "features", "effects", "cuts")
    if found.predictions is not None and "predictions" in sections:
        is_share = outcomes.is_share and outcomes.loss.predicts_outcomes
        draw = partial(charts.prediction_spread, found.predictions, is_share)
        yield Block(sections["predictions"], [embedded("Predictions across the resamples", draw)])


def stability(found: Monitoring, outcomes: Outcomes) -> Iterator[Block]:
    sections = sections_of(found)
    if found.periods.height == 1:
        yield Block(replace(sections["periods"], title="The score"))
    else:
        draw = partial(charts.stability_index, found.periods)
        yield Block(sections["periods"], [embedded("Stability of the score", draw, 2.6)])
        if found.outcomes is not None:
            yield Block(sections["outcomes"], [_rates(found.outcomes, "period", outcomes)])
    yield from _blocks(found, "features", "lines")


def constraints(found: Audit) -> Iterator[Block]:
    yield from _blocks(found, "rules", "constraints")
