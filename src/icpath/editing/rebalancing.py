"""The level at which a model's predictions, held within a collar, have the total that they would have without it."""

import math
from dataclasses import replace

import numpy as np

from icpath.arrays import Floats
from icpath.editing.moving import moved
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.features import SlottedRows
from icpath.model.records import CollarLimits, summed_offsets
from icpath.model.table.figures import collar_text, range_text


def without_collar(model: AdditiveModel) -> AdditiveModel:
    """At the level that it had before it was rebalanced. This is the model that refits and recalibrations work on."""
    if model.collar is None:
        return model
    return _shifted(replace(model, collar=None), -model.collar.shift)


def _shifted(model: AdditiveModel, shift: float) -> AdditiveModel:
    return moved(model, [shift], [1.0]) if shift else model


def with_collar(model: AdditiveModel, collar: CollarLimits | None, rows: SlottedRows, weight: Floats) -> AdditiveModel:
    """A model that has none, within this one and rebalanced on these rows. A card's base moves by whole points."""
    if collar is None:
        return model
    held = replace(model, collar=collar)
    held = _shifted(held, _balancing_shift(held, rows, weight))
    change = held.parts[0].collar_change(rows)
    if held.points:
        change = change / held.points.unit
    counts = (int(np.count_nonzero(each)) for each in (change > 0, change < 0))
    shift = held.intercepts[0] - model.intercepts[0]
    return replace(held, collar=CollarLimits(collar.low, collar.high, shift, len(change), *counts))


def _balancing_shift(model: AdditiveModel, rows: SlottedRows, weight: Floats) -> float:
    """The root of ``sum(weight * prediction(clip(sums + shift) + offset)) = sum(weight * prediction(sums + offset))``.

    The left side never falls as the shift rises. It is least once the low end holds every row, and greatest once the
    high end does. Where an end is open, the shift 0 takes that place, as the other end pulls the total only one way.
    """
    from scipy.optimize import brentq  # which is slow to import

    part, offset = model.parts[0], summed_offsets(model.offsets, rows.table)
    assert part.collar is not None
    sums, (low, high) = part.sums(rows), part.collar

    def total(scores: Floats) -> float:
        return float(weight @ model.target.link.inverse(scores if offset is None else scores + offset))

    def excess(shift: float) -> float:
        return total(part.collared(sums + shift)) - wanted

    wanted = total(sums)
    if not excess(0.0):
        return 0.0
    lower, upper = np.nan_to_num([low - sums.max(), high - sums.min()], posinf=0.0, neginf=0.0)
    if excess(lower) <= 0 <= excess(upper):
        return float(brentq(excess, lower, upper, xtol=1e-14 * (upper - lower), maxiter=500))
    least, most = (total(np.full(len(sums), end)) if math.isfinite(end) else None for end in part.collar)
    message = (
        f"No level lets the collar hold {collar_text(model)}. The predictions for these rows must total "
        f"{wanted:,.7g}, but within it they would total {range_text(least, most, 7)}."
    )
    if model.is_tariff:
        message += (
            f" That product averages {wanted / total(0 * sums):,.5g}, since it includes the base rate. To limit the "
            "change in each policy's price, fit with its present price as the exposure, and allow for any change in "
            "the total."
        )
    raise ConstraintError(message)
