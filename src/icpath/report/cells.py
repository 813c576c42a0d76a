"""A table's rows, made from its columns or from another table's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from icpath.review.results import Figure

Columns = Mapping[str, Mapping[str, Any]]  # by heading, and then by the name of the row
Rows = Sequence[Mapping[str, Any]]


def cells_at(name: str, columns: Columns) -> dict[str, Figure]:
    """One row's, which are blank where a column lacks it."""
    return {heading: Figure(str(own.get(name, ""))) for heading, own in columns.items()}


def rows_from(heading: str, names: Iterable[str], columns: Columns) -> Rows:
    return [{heading: name, **cells_at(name, columns)} for name in names]


def filled(rows: Rows) -> Rows:
    """Each with every heading that any has."""
    blanks = dict.fromkeys(heading for row in rows for heading in row)
    return [{**blanks, **row} for row in rows]


def renamed(rows: Rows, headings: Mapping[str, str]) -> Rows:
    return [{headings.get(key, key): cell for key, cell in row.items()} for row in rows]
