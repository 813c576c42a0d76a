"""What a plain table's values stand for. A card is the usual kind, and the others say how they differ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.targets import target_column
from icpath.editing.labelled import LabelledRows
from icpath.editing.points.scales import Scale
from icpath.errors import InputError, counted, listed, unknown
from icpath.importing.applying.counting import Sample
from icpath.importing.applying.scales import scale_on
from icpath.importing.reading.amounts import value_in
from icpath.importing.reading.cells import Row
from icpath.importing.reading.sources import PointsTable
from icpath.losses.compiled import LogLoss
from icpath.model.additive import AdditiveModel
from icpath.model.records import Offset, Target
from icpath.tables.columns import Column, Level, plain_level
from icpath.tables.frames import Table

MOST_POINTS = 2_000_000  # of all the lines together, so that every sum is exact
_OWN_WORKBOOK = "which a plain table cannot hold. Import the model's own workbook."


@dataclass(frozen=True, kw_only=True)
class Card:
    """Points that add up to the odds of an event. `scale` is any that is known without rows."""

    table: PointsTable
    scale: Scale | None = None
    pos_label: Level | None = None
    offsets: tuple[Offset, ...] = ()

    def values(self) -> dict[Row, float]:
        """What each line adds to the total."""
        first = self.table.rows[0]
        if self.table.offsets:
            raise first.cells["offset"].error(f"names the model's offset, {_OWN_WORKBOOK}")
        if first.is_exported and len({row.label for row in self.table.rows}) > 1:
            raise self.table.headings["class"].error(f"heads a score for each of several classes, {_OWN_WORKBOOK}")
        values = {row: value_in(row.cells["value"]) for row in self.table.rows}
        if sum(map(abs, values.values())) > MOST_POINTS:
            largest = max(values, key=lambda row: abs(values[row])).cells["value"]
            raise largest.error(f"takes the points of all the lines together past the limit of {MOST_POINTS:,}.")
        return values

    def target(self, sample: Sample | None) -> Target:
        if sample is None:
            return Target("the event", LogLoss(), ("event", "no event"), "event")
        name, column = outcome_of(sample.table, sample.y)
        levels = column.as_levels()
        classes: list[Level] = sorted(levels.levels[code] for code in np.unique(levels.codes) if code >= 0)
        if len(classes) != 2:
            raise InputError(
                f"Points stand for odds, so the target needs two classes. It holds {listed(classes, 4)}. "
                "If those are times, name the event too."
            )
        if self.pos_label is None and classes != [0, 1]:
            raise InputError(
                f"Say which of {listed(classes)} is the event that the table scores, with pos_label or --positive."
            )
        event = classes[1] if self.pos_label is None else plain_level(self.pos_label)
        if event not in classes:
            raise unknown("The class", event, classes)
        return Target(name, LogLoss(), tuple(classes), classes[classes.index(event)])

    def scale_on(self, data: LabelledRows, totals: Floats) -> Scale:
        return scale_on(data, totals, self.scale)

    def finished(self, model: AdditiveModel, sample: Sample | None) -> AdditiveModel:
        """Once it has its lines."""
        return model

    def notes(self, model: AdditiveModel, scale: Scale | None, sample: Sample | None) -> Iterator[str]:
        """For the record."""
        if sample and not self.scale:
            fitted = "A point's score and the baseline were" if model.baselines else "No scale was stated, so one was"
            yield f"{fitted} fitted to {counted(model.training.rows, 'row')}."
        if scale and not model.points:
            total = f"{scale.base_score + math.log(scale.base_odds) / scale.unit!r} + {1 / scale.unit!r} * score"
            lines = "log hazard ratios" if model.baselines else "log-odds"
            yield f"The points are not whole, so the lines are {lines}. The total is {total.replace('+ -', '- ')}."


def proportional(unit: float) -> Scale:
    """The scale on which a total's score is so many times the total."""
    return Scale(0.0, 1.0, -math.log(2) / unit)


def outcome_of(data: Table, y: Any) -> tuple[str, Column]:
    if y is None:
        raise InputError("The rows need their outcomes. Name the target.")
    if not isinstance(y, str):
        return str(getattr(y, "name", None) or "target"), target_column(y)
    if y not in data:
        raise unknown("The target", y, data.names)
    return y, target_column(data[y])
