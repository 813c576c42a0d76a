"""A table of relativities: the price is the base rate, times the multipliers that apply, times any exposure."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.partitions import Batch
from icpath.editing.edits.base import noted
from icpath.errors import InputError, check_choice, warn
from icpath.importing.applying.plain import plain_model, proportional
from icpath.importing.given import Given
from icpath.importing.reading.amounts import plain_text
from icpath.importing.reading.cells import PointsTable, Row
from icpath.losses.choice import LOSSES
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.records import Anchor, Offset, Target
from icpath.tables.columns import Numbers

_LOSSES = {"poisson": "counts", "tweedie": "amounts with zeros", "gamma": "positive amounts"}
_LARGEST_USUAL_COUNT = 100  # costs may be whole numbers too, but their median is greater
_LEAST_AMOUNT = 10  # a feature with no smaller multiplier holds money, or an index on which 100 is the base


def tariff_model(table: PointsTable, given: Given, exposure: Any, loss: str | None) -> AdditiveModel:
    """The total is the logarithm of the price. Nothing is fitted."""
    sample, offsets, name = given.sample, _offsets(table, exposure, loss), "the price"
    if loss is not None:
        check_choice("A tariff's loss", loss, _LOSSES)
    if sample:
        name, column = sample.outcome()
        batch = Batch.checked(sample.table, column, None, offsets, classifies=False)
        assert isinstance(batch.target, Numbers)
        loss = loss or _usual_loss(batch.target.values)
        durations = {each.column for each in offsets if getattr(sample.table[each.column], "is_duration", False)}
        offsets = tuple(replace(each, is_duration=each.column in durations) for each in offsets)
    target = Target(name, LOSSES[loss or "tweedie"]())
    model = plain_model(replace(table, offsets=offsets), given, _logarithms(table), target, proportional(1.0))
    model = _with_bases(model)
    if not sample:
        return model
    data = sample.labelled(model)
    assert isinstance(data.batch.target, Numbers)
    outcomes = data.batch.target.values, np.exp(model.scores(data.rows))
    actual, expected = np.average(outcomes, axis=1, weights=data.batch.sample_weight)
    level = f"The rows' {name_text(name)} is {actual / expected:.3g} times what the table gives."
    if not 0.5 < actual / expected < 2:
        warn(f"{level} Check the target, the exposure and the base rate.")
    return noted(
        model, f"Nothing was fitted. {level} Reviews and refits use the {loss} loss, for {_LOSSES[str(loss)]}."
    )


def _offsets(table: PointsTable, exposure: Any, loss: str | None) -> tuple[Offset, ...]:
    """Those that the table names, and any exposure that the user does."""
    if not isinstance(exposure, str | None):
        raise InputError(f"exposure must be the name of one column, not {exposure!r:.80}.")
    if table.header.is_exported and not (table.saved or table.header["exposure"].text or exposure or loss):
        raise InputError(
            "The table does not say whether its multipliers are hazard ratios or a tariff's, or name an exposure. "
            "For a tariff give exposure, or loss if it has none. Otherwise import the model's own workbook."
        )
    named = [each.column for each in table.offsets if each.is_exposure]
    if exposure is None or named == [exposure]:
        return table.offsets
    if named:
        raise InputError(f"The table's exposure is {named[0]!r}, not {exposure!r}. Leave it out, or edit the table.")
    return Offset(exposure, True), *table.offsets


def _logarithms(table: PointsTable) -> dict[Row, float]:
    multipliers, least = {row: _multiplier(row) for row in table.rows}, dict[str, float]()
    for row, value in multipliers.items():
        least[row.feature] = min(value, least.get(row.feature, math.inf))
    if "" not in least:
        raise InputError(
            "A tariff needs its base rate. Add a row whose feature is base, with 1 if the multipliers are all."
        )
    large = [row for row in multipliers if row.feature and least[row.feature] >= _LEAST_AMOUNT]
    if large and (least[""] != 1 or large[0].feature != large[-1].feature):
        raise large[0]["value"].error(
            f"looks like a percentage or an amount, as all of {large[0].feature!r} do. Write 125% as 1.25. "
            "One feature may hold the base rates, if the base is 1."
        )
    return {row: math.log(value) for row, value in multipliers.items()}


def _multiplier(row: Row) -> float:
    cell, text = row["value"], plain_text(row["value"].text)
    if "%" in text:
        raise cell.error("is in percent, which may be a loading or a share. Write +25% or 125% as 1.25.")
    if row.feature and re.search(r"^\+|[$£€¥]", text):
        raise cell.error("is an amount to add, but a tariff's lines can only multiply.")
    value = replace(cell, text=re.sub("^[x\u00d7] ?", "", text)).number
    if value <= 0:
        raise cell.error("must be above 0. The multiplier 1 leaves the price as it is, and 0.9 takes a tenth off.")
    if "score" in row.cells and abs(math.log(value) - row["score"].number) > 1e-6:
        raise cell.error(f"does not agree with {row['score']}. Delete the column score, if this is meant.")
    return value


def _with_bases(model: AdditiveModel) -> AdditiveModel:
    """A line with the multiplier 1 stays its feature's base through refits."""
    anchors = dict(model.parts[0].anchors)
    for name, shape in model.parts[0].shapes.items():
        if places := [at for at in shape.ordinary_places if abs(shape.shown_at(at)) < 1e-9]:
            anchors[name] = Anchor(name, places[0], is_base=True)
    return replace(model, presentation=replace(model.presentation, anchors=tuple(anchors.values())))


def _usual_loss(outcomes: Floats) -> str:
    positive = outcomes[outcomes > 0]
    if not len(positive) or (not (outcomes % 1).any() and np.median(positive) < _LARGEST_USUAL_COUNT):
        return "poisson"
    return "gamma" if outcomes.all() else "tweedie"
