"""A clinical document's chapters on calibration and on clinical usefulness."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from icpath.model.survival import curve_authors, horizons_of
from icpath.report import chapters
from icpath.report.cells import filled, renamed
from icpath.report.chapters import Exhibit
from icpath.report.drawing.canvas import embedded
from icpath.report.drawing.curves import curves_height, draw_curves
from icpath.report.drawing.risks import calibration_plot, decision_curves
from icpath.report.evidence import ReviewedSample
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section, sections_of
from icpath.review.statistics.estimates import dense_ranks
from icpath.review.tables.calibration import group_note, group_rows, group_table, main_views, unchecked_note


def _by_total(outcomes: Outcomes) -> Section:
    totals, rows = outcomes.model.points_of(outcomes.scores), list[dict[str, Any]]()
    for view in main_views(outcomes):
        table = pl.DataFrame({"total": np.unique(totals)}).hstack(
            group_table(view.outcomes, view.at, dense_ranks(totals))
        )
        own = group_rows(view.outcomes, table)
        rows += [{"risk": view.text.strip()} | row for row in own] if view.text else own
    note = group_note(outcomes)
    if outcomes.model.baselines:
        note += " A total whose participants were not followed so long has no observed risk."
    return Section("Observed and predicted risk, by total", filled(rows), note)


def calibration(sample: ReviewedSample) -> Iterator[Exhibit]:
    found, outcomes, model = sample.audit, sample.outcomes, sample.outcomes.model
    sections, views = sections_of(found), main_views(outcomes)
    if "bands" not in sections:
        yield Exhibit(Section("Not assessed", note=unchecked_note(outcomes).strip()))
        return
    section = replace(sections["bands"], title="Observed and predicted risk, by band")
    if model.points and model.points.kind == "bedside" and len(model.baselines) <= 1:
        section = _by_total(outcomes)
    rows = [{key: cell for key, cell in row.items() if key != "share"} for row in section.rows]
    plot = embedded("Calibration plot", calibration_plot, found, views, width=7.4, height=4.2)
    smooth = sections.get("calibration_curve")
    note = smooth.note if smooth else "There are too few events, or too few different risks, for a smooth curve."
    note += " Points are groups of about a tenth, with 95% intervals."
    yield Exhibit(Section("Observed against predicted risk", note=note), [plot], is_wide=True)
    note = section.note.replace("The ratio is actual", "O/E is observed")
    yield Exhibit(Section(section.title, renamed(rows, {"rows": "n", "ratio": "O/E"}), note))
    if found.curves is not None:
        is_at_horizon = found.curves["time"].is_in([float(each) for each in horizons_of(model)])
        section = replace(sections["curves"], rows=[*itertools.compress(sections["curves"].rows, is_at_horizon)])
        caption = f"{curve_authors(model, '-')} curves, with 95% intervals"
        height = curves_height(found.curves["group"].n_unique())
        yield Exhibit(section, [embedded(caption, draw_curves, outcomes, width=7.4, height=height)], is_wide=True)


def usefulness(sample: ReviewedSample) -> Iterator[Exhibit]:
    found, sections = sample.audit, sections_of(sample.audit)
    if found.net_benefit is not None and "net_benefit" in sections:
        is_wide = found.cutoffs is None  # the table then has the sensitivity and the like
        given = found.net_benefit, main_views(sample.outcomes)
        curve = embedded("Decision curve", decision_curves, *given, width=7.4 if is_wide else 4.2)
        yield Exhibit(replace(sections["net_benefit"], title="Decision curve and net benefit"), [curve], is_wide)
    yield from chapters.exhibits_of(found, "cutoffs")
