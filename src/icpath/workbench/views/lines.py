"""The model's lines: as they are printed, with the outcomes on each, and what holds them through a refit."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from icpath.editing.edits.line_walls import favoured_text, step_text
from icpath.editing.edits.pins import pinned_place, pinned_text
from icpath.editing.edits.thin_lines import share_text
from icpath.errors import InputError, counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, number_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import Line
from icpath.model.lines.places import Place
from icpath.model.table.layout import risk_cells, sections
from icpath.model.table.notes import notes
from icpath.review.results import Figure, Section
from icpath.workbench.bench import Workbench
from icpath.workbench.rows import Rows
from icpath.workbench.views.overview import section_view
from icpath.workbench.views.predictions import figures_by, is_tariff, prediction_at, rate_name, rows_name, score_behind


def as_given(feature: Feature, at: Place) -> Place:
    """A place as an edit takes it."""
    return number_text(float(at), True) if feature.kind == "date" and at is not None else at


def _texts_by_line(rows: Rows, model: AdditiveModel, prediction: int, lines: Sequence[Line]) -> list[dict[str, str]]:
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
        lines = [line for line, _ in section.rows]
        kinds = [str, Figure, Figure, Figure, str, str, str]
        rows = [
            {heading or "line": kind(cell) for heading, kind, cell in zip(section.headings, kinds, cells, strict=False)}
            for _, cells in section.rows
        ]
        if is_tariff(bench.fitting.outcomes(model)):
            _, _, *ratios = outcome_columns(bench, model, 0, lines).items()
            for heading, cells in ratios:
                for row, (ratio, _) in zip(rows, cells, strict=True):
                    row[heading] = Figure(ratio)
        groups = [line.features if len(line.features) < 2 else "pairs" for line in lines]
        starts = [place for place, group in enumerate(groups) if place and group != groups[place - 1]]
        found.append(section_view(Section(section.title, rows)) | {"breaks": starts})
    if totals := risk_cells(model):
        rows = [dict(zip(totals[0], map(Figure, cells), strict=True)) for cells in totals[1:]]
        found.append(section_view(Section("The risk of each total", rows)))
    remarks = [f"The shares and rates are those of the {counted(model.training.rows, 'row')} of its last fit."]
    found.append(section_view(Section("Notes", items=remarks + notes(model, with_changes=False))))
    return {"sections": found, "limits": limits_of(model, None)}


def limits_of(model: AdditiveModel, name: str | None) -> list[dict[str, Any]]:
    """The pins and limits on one feature, or for None those on all, each with the edit that lifts it."""
    found: list[tuple[str, dict[str, Any]]] = []
    if feature := model.by_name.get(name or ""):
        for pin in (pin for pin in model.pins if pin.feature == name):
            text = f"{pinned_place(model.part(pin.label), pin)} is pinned at {pinned_text(model, pin)}"
            text += "" if pin.label is None else f" for {level_text(pin.label)}"
            found.append((text, {"edit": "Pin", "at": as_given(feature, pin.at), "value": None, "label": pin.label}))
        favoured = [favoured_text(feature, each) for each in model.limits.favoured if each.feature == name]
        found += [("; ".join(favoured), {"edit": "Favour"})] * bool(favoured)
    limits = model.limits
    found += [
        (step_text(model, each), {"edit": "MaxStep", "value": None}) for each in limits.steps if each.feature == name
    ]
    found += [(share_text(each), {"edit": "MinShare"}) for each in limits.shares if each.feature == name]
    return [{"text": text, "lift": edit | {"feature": name}} for text, edit in found]
