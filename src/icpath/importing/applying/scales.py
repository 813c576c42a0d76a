"""The risk that goes with a total of points: as the user states it, or as labelled rows show it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows
from icpath.editing.level_and_slope import level_and_slope
from icpath.errors import InputError, check_number
from icpath.model.conditions import level_text, name_text


@dataclass(frozen=True)
class Scale:
    """`base_score` points stand for odds of `base_odds` to 1 against the event, and `pdo` more double them."""

    base_score: float
    base_odds: float
    pdo: float

    @property
    def unit(self) -> float:
        return -math.log(2) / self.pdo

    def score(self, points: float, unit: float) -> float:
        return unit * (points - self.base_score) - math.log(self.base_odds)


def stated_scale(base_score: Any, base_odds: Any, pdo: Any) -> Scale | None:
    if all(each is None for each in (base_score, base_odds, pdo)):
        return None
    if any(each is None for each in (base_score, base_odds, pdo)):
        raise InputError("A scale needs all of base_score, base_odds and pdo.")
    scale = Scale(
        check_number("base_score", base_score), check_number("base_odds", base_odds, above=0), check_number("pdo", pdo)
    )
    if not 0.01 <= abs(scale.pdo) <= 1e4 or abs(scale.base_score) > 1e9:
        raise InputError("The size of pdo must be from 0.01 to 10,000, and base_score within a billion.")
    return scale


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
