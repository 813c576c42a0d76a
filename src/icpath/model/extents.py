"""Numbers and dates that lie far outside those of the training rows, as after a change of unit or a new code."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from icpath.arrays import Array
from icpath.errors import counted, warn
from icpath.model.conditions import number_text
from icpath.model.features import YEARS_1_TO_9999, Feature, SlottedRows
from icpath.tables.frames import Table

# In widths of the training range. New rows from a long tail often pass its end, but seldom by this much.
_FAR = 3


def extent_of(least: float, greatest: float) -> tuple[float, ...]:
    return (float(least), float(greatest)) if -math.inf < least < greatest < math.inf else ()


def far_limits(feature: Feature) -> tuple[float, float]:
    if not feature.extent:
        return -math.inf, math.inf
    least, greatest = feature.extent
    return least - _FAR * (greatest - least), greatest + _FAR * (greatest - least)


def far_rows(feature: Feature, table: Table, slots: Array) -> Array | None:
    """Whether each row's value is far outside, or None if no row's is. A special code never is."""
    if not feature.extent or not table.rows:
        return None
    (low, high), values = far_limits(feature), feature.numbers_in(table[feature.name])
    if not (float(np.fmin.reduce(values)) < low or float(np.fmax.reduce(values)) > high):
        return None
    is_far = ((values < np.float64(low)) | (values > np.float64(high))) & (slots < feature.n_main)
    return is_far if is_far.any() else None


@dataclass(frozen=True)
class FarValues:
    feature: Feature
    rows: int
    example: float


def far_values(features: Sequence[Feature], rows: SlottedRows) -> Iterator[FarValues]:
    ends = [(-math.inf, math.inf)] * len(features) if rows.ends is None else rows.ends.tolist()
    for feature, slots, (least, greatest) in zip(features, rows.slots, ends, strict=True):
        low, high = far_limits(feature)
        if (least < low or greatest > high) and (is_far := far_rows(feature, rows.table, slots)) is not None:
            example = feature.numbers_in(rows.table[feature.name])[is_far.argmax()]
            yield FarValues(feature, int(is_far.sum()), float(example))


def report_far(notes: Sequence[FarValues]) -> None:
    """One warning for all the notes, which may come from several batches."""
    parts = []
    for name in dict.fromkeys(note.feature.name for note in notes):
        own = [note for note in notes if note.feature.name == name]
        example, least, greatest = (_text(own[0].feature, each) for each in (own[0].example, *own[0].feature.extent))
        rows = counted(sum(note.rows for note in own), "row")
        parts.append(f"{name!r} in {rows}, such as {example}, where training had {least} to {greatest}")
    if parts:
        warn(f"Values far outside the training range: {'; '.join(parts)}. Check the units, and any codes for missing.")


def _text(feature: Feature, value: float) -> str:
    is_date = feature.kind == "date" and YEARS_1_TO_9999[0] <= value <= YEARS_1_TO_9999[1]
    return number_text(value, True) if is_date else f"{value:.6g}"
