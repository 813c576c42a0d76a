"""A scorecard's scale: as it is stated, or the one that gives a range of totals."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath.editing.edits.base import noted
from icpath.editing.point_grid import short_unit
from icpath.errors import InputError, check_number, warn
from icpath.model.additive import AdditiveModel
from icpath.model.records import Points

_LEAST_PDO, _MOST_PDO, _MOST_BASE = 0.01, 1e4, 1e9
_PRINTED_DIGITS = 6  # of a scale, so that the one that is printed is the one that is applied


@dataclass(frozen=True)
class Scale:
    """`base_score` points stand for odds of `base_odds` to 1 against the event, and `pdo` more double them."""

    base_score: float
    base_odds: float
    pdo: float

    @property
    def unit(self) -> float:
        return -math.log(2) / self.pdo

    @property
    def points(self) -> Points:
        return Points("scorecard", short_unit(self.unit), 0, 0.0, 0.0, self.base_score, self.base_odds, self.pdo)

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
    if not _LEAST_PDO <= abs(scale.pdo) <= _MOST_PDO or abs(scale.base_score) > _MOST_BASE:
        raise InputError("The size of pdo must be from 0.01 to 10,000, and base_score within a billion.")
    return scale


def checked_ends(points_range: Any) -> tuple[int, int]:
    """The totals of the riskiest case and of the safest."""
    ends = list(points_range) if np.iterable(points_range) else []
    are_whole = all(isinstance(end, numbers.Real) and math.fabs(end) <= _MOST_BASE and not end % 1 for end in ends)
    if len(ends) != 2 or not are_whole or ends[0] == ends[1]:
        raise InputError(f"points_range must be two different whole numbers such as (300, 850), not {points_range!r}.")
    return int(ends[0]), int(ends[1])


def in_range(
    model: AdditiveModel, rounded: Callable[[Points], AdditiveModel], riskiest: int, safest: int
) -> AdditiveModel:
    """The card whose possible totals run between these ends. `rounded` gives the model on any scale."""
    from icpath.explain.recourse import extreme_scores  # whose solver is slow to import

    if not any(term.coef for term in model.terms):
        raise InputError("The model gives every row the same score, so its totals cannot fill points_range.")
    way, width = math.copysign(1, safest - riskiest), abs(safest - riskiest)

    def without_base(pdo: float) -> AdditiveModel:
        """No base score is stated, so its level is not rounded."""
        return rounded(Points("scorecard", short_unit(-way * math.log(2) / pdo), 0, 0.0, 0.0))

    def extreme_totals(card: AdditiveModel) -> list[int]:
        return sorted(card.points_of(extreme_scores(card.parts[0])).tolist())

    exact = width * math.log(2) / float(np.ptp(extreme_scores(model.parts[0])))
    if not _LEAST_PDO <= exact <= _MOST_PDO:
        raise InputError(f"That points_range needs a pdo of {exact:.3g}, but its size must be from 0.01 to 10,000.")
    pdo = _widest_pdo(lambda each: int(np.ptp(extreme_totals(without_base(each)))), exact, width)
    card = without_base(pdo)
    assert card.points is not None
    least, greatest = extreme_totals(card)
    if least == greatest:
        raise InputError("That points_range is too narrow for this model's lines in whole points. Widen it.")
    base = riskiest - (least if way > 0 else greatest)
    middle = round((riskiest + safest) / 2)
    odds = math.exp(-card.intercepts[0] - card.points.unit * (middle - base))
    card = rounded(Scale(float(middle), _rounded(odds, _PRINTED_DIGITS), way * pdo).points)
    note = f"Scaled to possible totals from {least + base} to {greatest + base}."
    if greatest - least != width:
        note += f" No scale was found on which whole points end at {safest}."
        warn(note)
    return noted(card, f"{note} Any later change of the model can move those ends.")


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _widest_pdo(width_at: Callable[[float], int], guess: float, width: int) -> float:
    """By bisection, a pdo of few digits at which the totals span `width`. If they step over it, the last below it."""
    low, high, pdo = 0.0, math.inf, _rounded(guess, 3)
    while low < pdo < high:
        found = width_at(pdo)
        if found == width:
            return pdo
        low, high = (pdo, high) if found < width else (low, pdo)
        aim = (low + high) / 2 if low and high < math.inf else pdo * (width + 1) / (found + 1)
        near = (_rounded(aim, digits) for digits in range(3, _PRINTED_DIGITS + 1))
        pdo = next((each for each in near if low < each < high), low)
    return low or high
