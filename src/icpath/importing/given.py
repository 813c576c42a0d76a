"""What the user gives beside the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from icpath.binning.targets import target_column
from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.tables.columns import Column
from icpath.tables.frames import Table


@dataclass(frozen=True)
class Sample:
    """Labelled rows."""

    table: Table
    y: Any
    sample_weight: Any

    def outcome(self) -> tuple[str, Column]:
        if self.y is None:
            raise InputError("The rows need their outcomes. Name the target.")
        if isinstance(self.y, str):
            return self.y, self.table[self.y]
        return str(getattr(self.y, "name", None) or "target"), target_column(self.y)

    def labelled(self, model: AdditiveModel) -> LabelledRows:
        return LabelledRows.of(model, self.table, self.y, self.sample_weight).reweighted()


@dataclass(frozen=True)
class Given:
    """As `import_table` describes them."""

    sample: Sample | None
    closed: str | None
    directions: Mapping[str, str]
    special_values: Mapping[str, Sequence[Any]] | Sequence[Any] | None
    categorical_features: Sequence[str]
    reason: str


def refuse_options(what: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} does not apply to {what}.")
