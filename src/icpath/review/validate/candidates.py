"""Each column that the search was offered: what it says by itself, and what became of it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from icpath.editing.searched_columns import numeric_codes
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.tables.classing import FINE_CLASSES, fine_classes
from icpath.tables.frames import Table
from icpath.threads import map_in_threads

_MOST_SHOWN = 40
_THREADED_ROWS = 30_000


def candidate_table(
    outcomes: Outcomes, table: Table, names: Sequence[str], p_values: Mapping[str, float | None]
) -> pl.DataFrame:
    """The strongest first."""
    results = outcomes.model.search_results

    def row_of(name: str) -> dict[str, Any]:
        return (
            {"feature": name}
            | outcomes.association(fine_classes(outcomes, table[name], numeric_codes(outcomes.model, name)).codes)
            | {"missing": float(np.average(table[name].missing(), weights=outcomes.weight))}
            | {"p_value": p_values.get(name), "result": results.get(name, "left out")}
        )

    frame = frame_of(map_in_threads(row_of, names, pays=table.rows > _THREADED_ROWS))
    return frame.sort(frame.columns[1], descending=True, nulls_last=True, maintain_order=True)


def candidate_section(table: pl.DataFrame) -> Section:
    rows = for_reading(table.head(_MOST_SHOWN), {"missing", "chosen", "variance_explained", "deviance_explained"})
    measure = table.columns[1].replace("information_value", "information value (IV)").replace("_", " ")
    note = f"The {measure} is over {FINE_CLASSES},"
    note += " with missing values and codes apart."
    if "p_value" in rows[0]:
        note += " The p-value is that of the feature's own test in the screen."
    if "chosen" in rows[0]:
        note += " Chosen is the share of the resamples whose model uses the feature."
    if table.height > len(rows):
        note += f" Another {table.height - len(rows):,} features are weaker."
    return Section("Each feature by itself", rows, note)
