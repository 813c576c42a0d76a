"""The edits that a model records, as a file that `refit` can replay."""

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel


def to_edits(model: AdditiveModel) -> str:
    """A JSON list with one refit on each line."""
    if not (steps := [change.step for change in model.changes if change.step]):
        raise InputError("This model records no edits that can be replayed. Make some with refit.")
    return "[\n  " + ",\n  ".join(steps) + "\n]\n"
