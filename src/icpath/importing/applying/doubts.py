"""What a plain table leaves unsaid, or may have rounded."""

from collections.abc import Sequence

from icpath.errors import counted, listed, warn
from icpath.importing.applying.counting import Sample
from icpath.importing.reading.amounts import value_in
from icpath.importing.reading.cells import Row
from icpath.importing.reading.features import Conventions, unstated_notes
from icpath.importing.reading.layouts import Layout
from icpath.importing.reading.sources import PointsTable
from icpath.model.additive import AdditiveModel


def doubts(
    table: PointsTable, layouts: Sequence[Layout], model: AdditiveModel, given: Conventions, sample: Sample | None
) -> list[str]:
    """Notes for the record. Whatever no rows or options have settled raises a warning too."""
    notes = unstated_notes(layouts)
    if notes and not sample:
        warn(f"{notes[0]} Check that this is meant, or import with rows to have it checked.")
    is_own_file = table.name and table.rows[0].is_exported and not table.saved
    may_have_offset = table.multiplies or table.headings["value"].text == "score"
    if is_own_file and may_have_offset and not (model.offsets or table.headings.keys() & {"exposure", "offset"}):
        notes.append("The table does not say whether its model had an exposure or an offset, so this has none.")
        warn(f"{notes[-1]} If it had, export it again, or import its workbook.")
    if table.constants:
        notes.append(
            f"The base includes {listed(row.feature for row in table.constants)}, as one line takes all values."
        )
    used = {row for layout in layouts for row in layout.rows}
    special = (row for row in table.rows if row.feature and "special" in row.line.text.lower())
    unused = [row for row in special if row not in used and not row.text("count")]
    if unused and given.special_values is None:
        warn(f"The line in {unused[0].line} names no code, so such lines were left out. Give special_values.")
    is_counted = sample is not None and sample.sample_weight is None and _compared_counts(layouts, model)
    cuts = [cut for feature in model.features for cut in feature.cuts]
    is_optbinning = table.headings["feature"].text == "Variable" and any(
        row.text("line") == "Special" for row in table.rows
    )
    if (
        is_optbinning
        and not is_counted
        and all(round(cut, 2) == cut for cut in cuts)
        and any(cut % 0.5 for cut in cuts)
    ):
        warn(
            "optbinning rounds its cuts to two decimals, so rows near one may score otherwise. Fit with show_digits=8."
        )
    return notes


def _compared_counts(layouts: Sequence[Layout], model: AdditiveModel) -> bool:
    """Whether the table counts as many rows as were given. If so, each line should take as many as it counts."""
    for layout, feature in zip(layouts, model.features, strict=True):
        found: dict[Row, float] = {}
        for row, tally in zip(layout.rows, feature.tallies, strict=True):
            if row and row.text("count"):
                found[row] = found.get(row, 0.0) + tally.weight
        stated = {row: value_in(row.cells["count"]) for row in found}
        if sum(stated.values()) != model.training.rows:
            return False
        if odd := next((row for row in found if found[row] != stated[row]), None):
            warn(
                f"The line in {odd.line} takes {counted(found[odd], 'row')}, but the table counts {stated[odd]:,.0f}. "
                "If these are the same rows, the table's cuts are rounded. In optbinning, fit with show_digits=8."
            )
            break
    return True
