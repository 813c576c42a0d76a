"""What a plain table leaves unsaid, or may have rounded."""

from collections import Counter
from collections.abc import Sequence

from icpath.errors import counted, listed, warn
from icpath.importing.given import Given
from icpath.importing.reading.cells import PointsTable, Row
from icpath.importing.reading.features import unstated_notes
from icpath.importing.reading.layouts import Layout
from icpath.model.additive import AdditiveModel


def doubts(table: PointsTable, layouts: Sequence[Layout], model: AdditiveModel, given: Given) -> list[str]:
    """Notes for the record. Whatever no rows or options have settled raises a warning too."""
    notes, header, sample = unstated_notes(layouts), table.header, given.sample
    if notes and not sample:
        warn(f"{notes[0]} Check that this is meant, or import with rows to have it checked.")
    is_own_file = table.name and header.is_exported and not table.saved
    may_have_offset = table.multiplies or header["value"].text == "score"
    if is_own_file and may_have_offset and not (table.offsets or header.cells.keys() & {"exposure", "offset"}):
        notes.append("The table does not say whether its model had an exposure or an offset, so this has none.")
        warn(f"{notes[-1]} If it had, export it again, or import its workbook.")
    if table.constants:
        notes.append(
            f"The base includes {listed(row.feature for row in table.constants)}, as one line takes all values."
        )
    used = {row for layout in layouts for row in layout.rows.values()}
    special = [row for row in table.rows if row.feature and "special" in row.line.text.lower()]
    unused = [row for row in special if row not in used and not row["count"].text]
    if unused and given.special_values is None:
        warn(f"The line in {unused[0].line} names no code, so such lines were left out. Give special_values.")
    is_counted = sample and sample.sample_weight is None and _compared_counts(layouts, model.training.rows)
    is_optbinning = header["feature"].text == "Variable" and any(row.line.text == "Special" for row in special)
    cuts = [cut for feature in model.features for cut in feature.cuts]
    look_rounded = all(round(cut, 2) == cut for cut in cuts) and any(cut % 0.5 for cut in cuts)
    if is_optbinning and look_rounded and not is_counted:
        warn(
            "optbinning rounds its cuts to two decimals, so rows near one may score otherwise. Fit with show_digits=8."
        )
    return notes


def _compared_counts(layouts: Sequence[Layout], total: int) -> bool:
    """Whether the table counts as many rows as were given. If so, each line should take as many as it counts."""
    for layout in layouts:
        found = Counter[Row]()
        for slot, row in layout.rows.items():
            if row["count"].text:
                found[row] += round(layout.feature.tallies[slot].weight)
        if sum(row["count"].number for row in found) != total:
            return False
        if odd := next((row for row in found if found[row] != row["count"].number), None):
            warn(
                f"The line in {odd.line} takes {counted(found[odd], 'row')}, but the table counts {odd['count'].text}. "
                "If these are the same rows, the table's cuts are rounded. In optbinning, fit with show_digits=8."
            )
            break
    return True
