"""A tariff against the experience: on each line, and above any cap."""

import math
from collections.abc import Iterator

import polars as pl
from scipy.special import ndtr

from icpath.editing.labelled import LabelledRows
from icpath.losses.base import weighted_quantile
from icpath.model.table.figures import percent_text
from icpath.model.table.notes import cap_text
from icpath.review.outcomes.base import Outcomes, exp_of
from icpath.review.results import Section, figure_text, for_reading, frame_of
from icpath.review.tables.calibration import group_table, with_totals
from icpath.review.tables.classing import line_classes
from icpath.review.verdicts.checks import Case, Check
from icpath.tables.frames import Table


def line_section(outcomes: Outcomes, table: Table) -> Section | None:
    """Of each feature's lines that have rows."""
    model, rows, tables = outcomes.model, outcomes.model.rows_of(table, "ignore"), []
    for shape in model.parts[0].shapes.values():
        if shape.lines and not shape.is_per_unit:
            lines = line_classes(model, shape.name, rows)
            figures = with_totals(outcomes, group_table(outcomes, 0, lines.codes))
            names = pl.DataFrame({"feature": shape.name, "line": lines.names})
            tables.append(names.hstack(figures.select("exposure", "actual", "expected", "^ratio.*$")))
    if not tables:
        return None
    found, note = pl.concat(tables), "Brackets hold 95% intervals. Above 1, the model expects too little."
    shown = found.drop("feature").rename({"exposure": "exposure" if model.offsets else "rows"})
    return Section("Actual over expected by line", for_reading(shown), note, table=found)


def large_loss_section(data: LabelledRows, outcomes: Outcomes) -> Section | None:
    """Without a cap, how much of the cost rests on a few rows."""
    model, priced, own = data.model, data.model.cap, data.own_cap
    if not (priced and own):
        is_cost = model.is_tariff and data.batch.exposure is not None and not model.target.loss.is_for_counts
        return _uncapped_section(outcomes) if is_cost and outcomes.target.any() else None
    table = frame_of(
        [
            {"of": name, "losses": each.losses, "passed": each.passed}
            | {"capped": each.capped, "excess": each.excess, "loading": each.loading - 1}
            for name, each in (("the model", priced), ("these rows", own))
        ]
    )
    uncapped = (own.capped + own.excess) / float(outcomes.weight @ outcomes.expected(0))
    note = f"Losses are {cap_text(own)}. Without the cap, actual over expected is {uncapped:.3f}."
    headings = {"of": "", "losses": "rows with a loss", "passed": "above the cap", "capped": "total up to it"}
    return Section("The cap and its loading", for_reading(table.rename(headings), {"loading"}), note, table=table)


def _uncapped_section(outcomes: Outcomes) -> Section:
    is_loss = outcomes.target > 0
    losses, weight = outcomes.target[is_loss], outcomes.weight[is_loss]
    is_large = losses >= weighted_quantile(losses, weight, 0.99)
    share = percent_text(float(weight[is_large] @ losses[is_large] / (weight @ losses)))
    note = f"The largest in a row is {figure_text(losses.max())}, and the largest 1% of them make {share} of the total."
    return Section("Losses are not capped", note=note)


def loading_checks(data: LabelledRows, outcomes: Outcomes) -> Iterator[Check]:
    """Whether the excess is the share that was loaded. Both rest on a few losses, so it is a test of two samples.

    A sample that lacks the rare largest losses understates its own variance, and the pooled variance understates that
    of a small sample which has one. So the greater of the two variances of the difference is taken.
    """
    priced, own = data.model.cap, data.own_cap
    if not (priced and own and own.losses):
        return
    separate = own.squared_excess / own.capped**2 + priced.squared_excess / priced.capped**2
    pooled = (own.squared_excess + priced.squared_excess) / (own.capped * priced.capped)
    difference, error = own.loading - priced.loading, math.sqrt(max(separate, pooled))
    case = Case(
        measure="actual over expected through large losses",
        value=math.log(own.loading / priced.loading),
        lower=-outcomes.notable,
        upper=outcomes.notable,
        p_value=2 * float(ndtr(-abs(difference) / error)) if error else 1.0,
        is_weak=error > outcomes.notable * priced.loading,
        scale=exp_of,
        figures=f"an excess of {percent_text(own.loading - 1)}, and {percent_text(priced.loading - 1)} loaded",
        fault="The loading for large losses does not suit these rows",
        advice="Recalibrate on as many years as you have, or review the cap.",
    )
    yield Check("loading for large losses", [case])
