"""The risk that goes with a total of points: as the user states it, or as labelled rows show it."""

import math

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows
from icpath.editing.level_and_slope import level_and_slope
from icpath.editing.points.scales import Scale
from icpath.errors import InputError
from icpath.model.conditions import level_text, name_text


def scale_on(data: LabelledRows, totals: Floats, stated: Scale | None) -> Scale:
    """The stated scale if the rows do not run against it, or else that of a logistic regression on the totals."""
    outcomes, weight = data.binned.response(data.tasks[0])[0], data.weight
    events, others = (totals[(outcomes == side) & (weight > 0)] for side in (1, 0))
    if not (len(events) and len(others)):
        raise InputError("One of the two classes has no row with any weight.")
    if stated:
        if np.cov(totals, outcomes, aweights=weight)[0, 1] * stated.unit < 0:
            target = data.model.target
            event = f"{name_text(target.name)} = {level_text(target.classes[target.events[0] or 0])}"
            raise InputError(
                f"By the scale, more points mean {'less' if stated.pdo > 0 else 'more'} risk of {event}, but the rows "
                "say the opposite. Check which class is the event. If more points mean more risk, pdo is negative."
            )
        return stated
    if events.max() <= others.min() or others.max() <= events.min():
        raise InputError(
            "No scale can be fitted, since the totals do not vary or part the classes perfectly. State it."
        )
    centre, spread = round(float(np.average(totals, weights=weight))), float(totals.std())
    found = level_and_slope(data.loss, outcomes, weight, (totals - centre) / spread)
    if abs(found.slope) < 1e-6:
        raise InputError("No scale can be fitted, since the totals say nothing of the outcome. State it.")
    odds, pdo = math.exp(-found.level), -math.log(2) * spread / found.slope
    return Scale(float(centre), float(f"{odds:.4g}"), float(f"{pdo:.4g}"))
