"""What becomes of a recalibration when a model's values are fitted again."""

from dataclasses import replace

import numpy as np

from icpath.editing.labelled import LabelledRows
from icpath.editing.moving import moved
from icpath.errors import warn
from icpath.model.additive import AdditiveModel
from icpath.model.records import Change
from icpath.model.table.presenting import laid_out


def keeps_recalibration(data: LabelledRows, is_trial: bool = False) -> bool:
    """The training rows say nothing new about the level, nor does a trial on some of them.

    A baseline or thresholds always come from the rows.
    """
    model = data.model
    if model.recalibration is None or model.target.loss.has_baseline:
        return False
    return all(name in data.batch.table for name in model.names) and (is_trial or data.are_recorded)


def with_level_kept(data: LabelledRows, fitted: AdditiveModel, is_trial: bool = False) -> AdditiveModel:
    """A model that was fitted to these rows in place of `data.model`, as far from their level as that was moved."""
    recalibration = fitted.recalibration
    if recalibration is None:
        return fitted
    if recalibration.from_import:
        return replace(fitted, recalibration=None)
    if not keeps_recalibration(data, is_trial):
        return _without("level", replace(fitted, recalibration=None))
    shifts = np.subtract(data.under(fitted).best_shifts(), data.best_shifts())
    kept = laid_out(moved(fitted, shifts.tolist(), [1.0] * len(shifts)), {pin.feature for pin in fitted.pins})
    if recalibration.sets_slope:
        return _without("slope", replace(kept, recalibration=replace(recalibration, sets_slope=False)))
    return kept


def _without(lost: str, model: AdditiveModel) -> AdditiveModel:
    text = f"The {lost} was fitted afresh to these rows, which undoes the recalibration's."
    warn(f"{text} Recalibrate again if that should stay.")
    return replace(model, changes=(*model.changes, Change(text)))
