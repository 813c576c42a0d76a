"""The model's lines: as they are printed, with the outcomes on each, and what holds them through a refit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from icpath.editing.edits.gaps import gap_text
from icpath.editing.edits.line_walls import favoured_text, step_text
from icpath.editing.edits.pins import pinned_place, pinned_text
from icpath.editing.edits.thin_lines import share_text
from icpath.errors import InputError, counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, number_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import Line
from icpath.model.lines.places import Place
from icpath.model.table.figures import collar_text
from icpath.model.table.layout import risk_cells, sections
from icpath.model.table.notes import notes
from icpath.review.results import Figure, Section
from icpath.workbench.bench import Workbench
from icpath.workbench.rows import FileRows
from icpath.workbench.views.overview import section_view
from icpath.workbench.views.predictions import figures_by, is_tariff, prediction_at, rate_name, rows_name, score_behind


def as_given(feature: Feature, at: Place) -> Place:
    """A place as an edit takes it."""
    return number_text(float(at), True) if feature.kind == "date" and at is not None else at


def _texts_by_line(
    rows: FileRows, model: AdditiveModel, prediction: int, lines: Sequence[Line]
) -> list[dict[str, str]]:
    data, outcomes = rows.scored(model)
    view = prediction_at(outcomes, prediction)
    found: dict[Line, dict[str, Any]] = {}
    for name in {line.features[0] for line in lines if line.slots}:
        own = [line for line in lines if line.slots and line.features[0] == name]
        line_of_slot = np.full(model.feature(name).missing_slot + 1, len(own))
        for place, line in enumerate(own):
            line_of_slot[list(line.slots)] = place
        codes = line_of_slot[data.rows.slots[model.names.index(name)]]
        found |= dict(zip(own, figures_by(view, codes, len(own) + 1), strict=False))
    for line in (line for line in lines if not line.slots):
        holds = np.ones(rows.table.rows, dtype=bool)
        if line.term and line.term.is_bounded:
            holds = score_behind(model, view).term_values(line.term, rows.table) != 0
        found[line] = figures_by(view, holds.astype(np.intp), 2)[1]
    return [found[line]["texts"] for line in lines]


def outcome_columns(
    bench: Workbench, model: AdditiveModel, prediction: int, lines: Sequence[Line]
) -> dict[str, list[tuple[str, str]]]:
    """By heading, a figure for each line and any 95% interval. A tariff's lines have actual over expected."""
    outcomes, texts = bench.fitting.outcomes(model), _texts_by_line(bench.fitting, model, prediction, lines)
    rate = rate_name(prediction_at(outcomes, prediction))
    found = {rows_name(model): [(each["volume"], "") for each in texts]}
    if not is_tariff(outcomes):
        return found | {rate: [(each["observed"], each["interval"]) for each in texts]}
    found[rate] = [(each["observed"], "") for each in texts]
    found["actual / expected"] = [(each["ratio"], each["ratioInterval"]) for each in texts]
    if bench.held_out:
        with suppress(InputError):  # they may lack a new feature, which the page says beside the fit
            texts = _texts_by_line(bench.held_out, model, prediction, lines)
            found["held out"] = [(each["ratio"], each["ratioInterval"]) for each in texts]
    return found


def table_view(bench: Workbench, model: AdditiveModel) -> dict[str, Any]:
    """As it is printed, and for a tariff with actual over expected."""
    found = []
    for section in sections(model):
        headings = "line", *section.headings[1:]
        rows = [
            dict(zip(headings, [cells[0], *map(Figure, cells[1:4]), *cells[4:]], strict=True))
            for cells in section.cells
        ]
        if is_tariff(bench.fitting.outcomes(model)):
            _, _, *ratios = outcome_columns(bench, model, 0, [line for line, _ in section.rows]).items()
            for heading, cells in ratios:
                for row, (ratio, _) in zip(rows, cells, strict=True):
                    row[heading] = Figure(ratio)
        starts = [place for place, (above, group) in enumerate(pairwise(section.groups), 1) if group != above]
        found.append(section_view(Section(section.title, rows)) | {"breaks": starts})
    if totals := risk_cells(model):
        rows = [dict(zip(totals[0], map(Figure, cells), strict=True)) for cells in totals[1:]]
        found.append(section_view(Section("The risk of each total", rows)))
    remarks = [f"The shares and rates are those of the {counted(model.training.rows, 'row')} of its last fit."]
    found.append(section_view(Section("Notes", items=remarks + notes(model, with_changes=False))))
    return {"sections": found, "limits": list(limits_of(model, None))}


def limits_of(model: AdditiveModel, name: str | None) -> Iterator[dict[str, Any]]:
    """The pins and limits on one feature, or for None those on all, each with the edit that lifts it."""

    def limit(text: str, edit: str, **arguments: Any) -> dict[str, Any]:
        return {"text": text, "lift": {"edit": edit, "feature": name, **arguments}}

    for pin in model.pins:
        if pin.feature == name:
            text = f"{pinned_place(model.part(pin.label), pin)} is pinned at {pinned_text(model, pin)}"
            text += "" if pin.label is None else f" for {level_text(pin.label)}"
            yield limit(text, "Pin", at=as_given(model.feature(name), pin.at), value=None, label=pin.label)
    if model.collar and name is None:
        yield {"text": f"A collar holds {collar_text(model)}", "lift": {"edit": "Collar"}}
    limits = model.limits
    if favoured := [favoured_text(model.feature(name), each) for each in limits.favoured if each.feature == name]:
        yield limit("; ".join(favoured), "Favour")
    yield from (limit(step_text(model, each), "MaxStep", value=None) for each in limits.steps if each.feature == name)
    yield from (limit(share_text(each), "MinShare") for each in limits.shares if each.feature == name)
    for gap in limits.gaps if name is None else ():
        yield {"text": gap_text(model, gap), "lift": {"edit": "MaxGap", "column": gap.column, "value": None}}
