"""A column's fine and coarse classes, and the events in each."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.model.additive import AdditiveModel
from icpath.model.features import UNSEEN, SlottedRows
from icpath.review.outcomes.base import Outcomes
from icpath.review.statistics.grouping import Grouping, groups_in, without_empty
from icpath.review.statistics.information import weights_of_evidence
from icpath.tables.columns import Column

_EVENTS_FOR_TWENTIETHS = 500
FINE_CLASSES = f"a category's common levels, or a number's twentieths (tenths under {_EVENTS_FOR_TWENTIETHS} events)"
PURE_CLASSES = "A class with one outcome alone counts half a row more of each."


def fine_classes(outcomes: Outcomes, column: Column, special: Sequence[float], closed: str = "right") -> Grouping:
    bands = 20 if outcomes.events()[0] >= _EVENTS_FOR_TWENTIETHS else 10
    return groups_in(column, outcomes.weight * outcomes.volume, bands, tuple(special), closed)


def line_places(model: AdditiveModel, name: str, rows: SlottedRows) -> Array:
    """Each row's place among a feature's lines in the model's first score."""
    places = np.full(UNSEEN, -1)
    for place, line in enumerate(model.parts[0].shapes[name].lines):
        places[list(line.slots)] = place
    return np.asarray(places.take(rows.slots[model.names.index(name)]))


def line_classes(model: AdditiveModel, name: str, rows: SlottedRows) -> Grouping:
    """Those of the lines on which some of the rows fall."""
    return without_empty(line_places(model, name, rows), [line.text for line in model.parts[0].shapes[name].lines])


def class_table(outcomes: Outcomes, classes: Grouping) -> pl.DataFrame:
    """For two outcomes. The counts are sums of any weights."""
    codes, size, is_event = classes.codes, len(classes.names), outcomes.against_rest(0)[0]
    non_events, events = (np.bincount(codes, outcomes.weight * side, size) for side in (1 - is_event, is_event))
    woe, information = weights_of_evidence(non_events, events, outcomes.counts(codes, size))
    rows = non_events + events
    columns = {"line": classes.names, "rows": rows, "share": rows / rows.sum(), "non_events": non_events}
    columns |= {"events": events, "event_rate": events / rows, "woe": woe, "information_value": information}
    table = pl.DataFrame(columns, nan_to_null=True)
    if (outcomes.weight == 1).all():
        return table.with_columns(pl.col("rows", "non_events", "events").cast(pl.Int64))
    return table
