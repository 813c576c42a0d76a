"""Small tables as aligned text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


def cell_text(value: Any) -> str:
    """A value for reading: four decimals, or for a large or tiny number about as many digits."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    if value and not 1e-4 <= abs(value) < 1e15:
        return f"{value:.1e}"
    if value and abs(value) < 1e-3:  # so that a rare rate has two significant digits
        return f"{value:.5f}"
    return f"{value:,.{max(0, 4 - int(math.log10(max(abs(value), 1))))}f}"


def aligned(rows: Sequence[Mapping[str, Any]]) -> str:
    """Rows under their keys, with text to the left and all else to the right."""
    columns = []
    for key in rows[0]:
        cells = [key.replace("_", " "), *(cell_text(row[key]) for row in rows)]
        cells = [cell if cell.isprintable() else repr(cell) for cell in cells]
        pad = str.ljust if any(isinstance(row[key], str) for row in rows) else str.rjust
        width = min(max(map(len, cells)), 70)
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
