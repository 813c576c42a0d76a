"""The edits that a model records, as a file that `refit` can replay."""

from icpath.errors import InputError, warn
from icpath.model.additive import AdditiveModel

WORKBOOK_EDIT = "Edited in"  # how the record of such an edit begins


def to_edits(model: AdditiveModel) -> str:
    """A JSON list with one refit on each line."""
    steps = [change.step for change in model.changes if change.step]
    if not steps:
        raise InputError("This model records no edits that can be replayed. Make some with refit.")
    if typed := [each.description for each in model.changes if each.description.startswith(WORKBOOK_EDIT)]:
        warn(f"Edits in a workbook cannot be replayed, so the file lacks these: {' '.join(typed)}")
    return "[\n  " + ",\n  ".join(steps) + "\n]\n"
