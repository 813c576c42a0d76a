"""A table of relativities: the price is the base rate, times the multipliers that apply, times any exposure."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.partitions import Batch
from icpath.editing.labelled import LabelledRows
from icpath.editing.points.scales import Scale
from icpath.errors import InputError, check_choice, warn
from icpath.importing.applying.counting import Sample
from icpath.importing.applying.kinds import Card, outcome_of
from icpath.importing.reading.amounts import plain_text, value_in
from icpath.importing.reading.cells import Row
from icpath.importing.reading.sources import PointsTable
from icpath.losses.choice import LOSSES
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.records import Anchor, Offset, Target
from icpath.tables.columns import Numbers

_LOSSES = {"poisson": "counts", "tweedie": "amounts with zeros", "gamma": "positive amounts"}
_LARGEST_USUAL_COUNT = 100  # costs may be whole numbers too, but their median is greater
_LEAST_AMOUNT = 10  # a feature with no smaller multiplier holds money, or an index on which 100 is the base


@dataclass(frozen=True, kw_only=True)
class Tariff(Card):
    """The total is the logarithm of the price. Nothing is fitted."""

    loss: str | None

    def values(self) -> dict[Row, float]:
        multipliers, least = {row: _multiplier(row) for row in self.table.rows}, dict[str, float]()
        for row, value in multipliers.items():
            least[row.feature] = min(value, least.get(row.feature, math.inf))
        if "" not in least:
            raise InputError(
                "A tariff needs its base rate. Add a row whose feature is base, with 1 if the multipliers are all."
            )
        large = [row for row in multipliers if row.feature and least[row.feature] >= _LEAST_AMOUNT]
        if large and (least[""] != 1 or large[0].feature != large[-1].feature):
            cell = large[0].cells["value"]
            raise cell.error(
                f"looks like a percentage or an amount, as all of {large[0].feature!r} do. Write 125% as 1.25. "
                "One feature may hold the base rates, if the base is 1."
            )
        return {row: math.log(value) for row, value in multipliers.items()}

    def target(self, sample: Sample | None) -> Target:
        if self.loss is not None:
            check_choice("A tariff's loss", self.loss, _LOSSES)
        if sample is None:
            return Target("the price", LOSSES[self.loss or "tweedie"]())
        name, column = outcome_of(sample.table, sample.y)
        exposed = Batch.checked(sample.table, column, None, self.offsets, classifies=False).target
        assert isinstance(exposed, Numbers)
        return Target(name, LOSSES[self.loss or _usual_loss(exposed.values)]())

    def scale_on(self, data: LabelledRows, totals: Floats) -> Scale:
        assert self.scale is not None
        return self.scale

    def finished(self, model: AdditiveModel, sample: Sample | None) -> AdditiveModel:
        """A line with the multiplier 1 stays its feature's base through refits."""
        bases = []
        for name, shape in model.parts[0].shapes.items():
            places = (at for at in shape.ordinary_places if abs(shape.shown_at(at)) < 1e-9)
            bases += [Anchor(name, at, is_base=True) for at in itertools.islice(places, 1)]
        anchors = {each.feature: each for each in (*model.presentation.anchors, *bases)}
        model = replace(model, presentation=replace(model.presentation, anchors=tuple(anchors.values())))
        if sample is None:
            return model
        durations = {each.column for each in self.offsets if getattr(sample.table[each.column], "is_duration", False)}
        return replace(
            model, offsets=tuple(replace(each, is_duration=each.column in durations) for each in self.offsets)
        )

    def notes(self, model: AdditiveModel, scale: Scale | None, sample: Sample | None) -> Iterator[str]:
        if sample is None:
            return
        data, loss, name = sample.labelled(model), model.target.loss.name, name_text(model.target.name)
        assert isinstance(data.batch.target, Numbers)
        weight = data.batch.sample_weight
        ratio = np.average(data.batch.target.values, weights=weight) / np.average(
            np.exp(model.scores(data.rows)), weights=weight
        )
        level = f"The rows' {name} is {ratio:.3g} times what the table gives."
        if not 0.5 < ratio < 2:
            warn(f"{level} Check the target, the exposure and the base rate.")
        yield f"Nothing was fitted. {level} Reviews and refits use the {loss} loss, for {_LOSSES[loss]}."


def offsets_of(table: PointsTable, exposure: Any, loss: str | None) -> tuple[Offset, ...]:
    """Those that the table names, and any exposure that the user does."""
    if not isinstance(exposure, str | None):
        raise InputError(f"exposure must be the name of one column, not {exposure!r:.80}.")
    is_stated = table.saved or "exposure" in table.headings or not table.rows[0].is_exported
    if not (is_stated or exposure or loss):
        raise InputError(
            "The table does not say whether its multipliers are hazard ratios or a tariff's, or name an exposure. "
            "For a tariff give exposure, or loss if it has none. Otherwise import the model's own workbook."
        )
    named = [each.column for each in table.offsets if each.is_exposure]
    if exposure is not None and named not in ([], [exposure]):
        raise InputError(f"The table's exposure is {named[0]!r}, not {exposure!r}. Leave it out, or edit the table.")
    return table.offsets if named or exposure is None else (Offset(exposure, True), *table.offsets)


def _multiplier(row: Row) -> float:
    cell = row.cells["multiplier" if row.is_exported and "multiplier" in row.cells else "value"]
    text = plain_text(cell.text)
    if "%" in text:
        raise cell.error("is in percent, which may be a loading or a share. Write +25% or 125% as 1.25.")
    if row.feature and re.search(r"^\+|[$£€¥]", text):
        raise cell.error("is an amount to add, but a tariff's lines can only multiply.")
    value = value_in(replace(cell, text=re.sub("^[x\u00d7] ?", "", text)))
    if value <= 0:
        raise cell.error("must be above 0. The multiplier 1 leaves the price as it is, and 0.9 takes a tenth off.")
    if cell != row.cells["value"] and abs(math.log(value) - value_in(row.cells["value"])) > 1e-6:
        raise cell.error(f"does not agree with {row.cells['value']}. Delete the column score, if this is meant.")
    return value


def _usual_loss(outcomes: Floats) -> str:
    positive = outcomes[outcomes > 0]
    if not len(positive) or (not (outcomes % 1).any() and np.median(positive) < _LARGEST_USUAL_COUNT):
        return "poisson"
    return "gamma" if outcomes.all() else "tweedie"
