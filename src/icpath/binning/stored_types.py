"""Which columns held durations or float32. A model records that, because an export cannot see a column's type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icpath.model.features import Feature
from icpath.model.records import Offset
from icpath.tables.columns import Numbers
from icpath.tables.frames import Table


@dataclass(frozen=True)
class StoredTypes:
    """Those of several parts add up."""

    by_name: dict[str, str]

    @classmethod
    def of(cls, table: Table, names: Iterable[str]) -> "StoredTypes":
        found = {}
        for name in names:
            column = table[name]
            if isinstance(column, Numbers) and (column.is_duration or column.values.dtype == np.float32):
                found[name] = "duration" if column.is_duration else "float32"
        return cls(found)

    def __add__(self, other: "StoredTypes") -> "StoredTypes":
        return StoredTypes(self.by_name | other.by_name)

    def features(self, features: Sequence[Feature]) -> list[Feature]:
        known = self.by_name
        return [replace(each, stored_as=known[each.name]) if each.name in known else each for each in features]

    def offsets(self, offsets: Sequence[Offset]) -> tuple[Offset, ...]:
        return tuple(replace(each, is_duration=self.by_name.get(each.column) == "duration") for each in offsets)
