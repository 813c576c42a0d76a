"""Where one feature of a row could go: to another line, or along a sloped one."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import name_text, number_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import sloped_slots, slot_bounds, slot_groups, slots_text
from icpath.model.ramps import factor_at
from icpath.model.scores import Score
from icpath.model.terms import SECONDS_A_DAY, Term
from icpath.tables.frames import Table

_MOST_EASED = 8  # moves; each doubles the corners to be checked
_HALVINGS = 24
_RANGE_DIGITS = 2  # a round end gives up at most a hundredth of its range


@dataclass(frozen=True)
class Move:
    """A place that a feature could have.

    Attributes
    ----------
    distance : float
        How many lines away it is, and a half more for going along a sloped one. Only staying has 0.
    values : tuple of float
        On a sloped line, one value, or the ends of a range with the one nearer to the row's own first.
    other_end : float or None
        For a move to an end of a sloped line: the line's other end, or the row's own value if that is on the line.
    origin : float
        The row's own value.
    """

    feature: Feature
    slot: int
    text: str
    distance: float
    values: tuple[float, ...] = (math.nan,)
    other_end: float | None = None
    origin: float = math.nan

    def factor(self, term: Term, end: int = 0) -> float:
        return factor_at(term, self.feature, self.slot, self.values[end])


def moves_of(part: Score, feature: Feature, slot: int, row: Table) -> Iterator[Move]:
    """Staying, each other flat line, and both ends of each sloped one. None makes it missing, special or rare."""
    own = part.shapes[feature.name].terms
    groups, sloped = slot_groups(feature, own), sloped_slots(feature, own)
    here = next(index for index, group in enumerate(groups) if slot in group)
    ordinary = feature.n_main - bool(feature.rare)
    in_order = feature.kind != "category" and slot < ordinary
    origin = float(feature.numbers_in(row[feature.name])[0]) if sloped else math.nan
    if math.isnan(origin) and feature.median is not None:
        origin = feature.median
    for index, group in enumerate(groups):
        if index == here:
            yield Move(feature, slot, slots_text(feature, group, is_sloped=slot in sloped), 0, (origin,))
        distance = abs(index - here) if in_order else 1
        if group[0] in sloped:
            low, high = slot_bounds(feature, group)
            assert low is not None and high is not None
            ends = (low, math.nextafter(high, low)) if feature.closed == "left" else (math.nextafter(low, high), high)
            for end, other, is_far in ((*ends, index <= here), (*ends[::-1], index >= here)):
                value = math.nextafter(end, other) if end in feature.special else end
                other_end = origin if index == here else other
                yield Move(feature, group[0], "", distance + is_far / 2, (value,), other_end, origin)
        elif index != here and group[0] < ordinary:
            yield Move(feature, group[0], slots_text(feature, group), distance)


def scores_after(part: Score, moves: list[Move], offset: Floats | None) -> Floats:
    """With one move for each feature: the score at each corner of their ranges, the nearest corner first."""
    slots = np.array([[move.slot] for move in moves], dtype=np.uint8)
    inside, outside = (None, offset) if part.collar else (offset, None)  # added as `Score.values` adds it
    (score,) = part.packed.scores(slots, np.array([rule.coef for rule in part.rules]), part.intercept, inside)
    corners = np.array(list(itertools.product(*(range(len(move.values)) for move in moves))))
    scores = np.full(len(corners), score)
    for term in part.slopes:
        factors = (
            np.array([move.factor(term, end) for end in range(len(move.values))])[ends]
            for move, ends in zip(moves, corners.T, strict=True)
            if move.feature.name in term.features
        )
        scores += term.coef * math.prod(factors)
    return part.collared(scores, outside)


def eased(moves: list[Move], crosses: Callable[[list[Move]], bool]) -> list[Move]:
    """Widen moves to ends of sloped lines into ranges, each by the same share of its line, while all values cross."""
    others = {place: move.other_end for place, move in enumerate(moves) if move.other_end is not None}

    def widened(share: float) -> list[Move]:
        found = list(moves)
        for place, other in list(others.items())[:_MOST_EASED]:
            (end,) = moves[place].values
            found[place] = replace(moves[place], values=(other if share == 1 else end + share * (other - end), end))
        return found

    enough = step = 1.0
    if not crosses(widened(1.0)):
        enough = 0.0
        for _ in range(_HALVINGS):
            step /= 2
            if crosses(widened(enough + step)):
                enough += step
    return [_rounded(move) if place in others else move for place, move in enumerate(widened(enough))]


def _rounded(move: Move) -> Move:
    """With its range narrowed to round ends, and named."""
    feature, low, high = move.feature, min(move.values), max(move.values)
    for step in _round_steps(move, high - low):
        # As printed, since the float 0.3 lies below three tenths.
        first, last = math.ceil(Fraction(str(low)) / step), math.floor(Fraction(str(high)) / step)
        first, last = first + (float(first * step) in feature.special), last - (float(last * step) in feature.special)
        if first <= last:
            low, high = float(first * step), float(last * step)
            break
    name, (start, end) = name_text(feature.name), (number_text(each, feature.kind == "date") for each in (low, high))
    text = f"{start} <= {name} <= {end}" if low < high else f"{name} = {start}"
    return replace(move, text=text, values=(high, low) if move.origin > (low + high) / 2 else (low, high))


def _round_steps(move: Move, width: float) -> list[Fraction]:
    """What the ends of a range should be multiples of, the best first. Seemingly whole numbers or days stay whole."""
    if not width:
        return []
    fine = Fraction(10) ** (math.floor(math.log10(width)) - _RANGE_DIGITS)
    is_date, known = move.feature.kind == "date", filter(math.isfinite, (move.origin, *move.feature.cuts))
    unit = Fraction(SECONDS_A_DAY if is_date else 1)
    if any(each % unit for each in known):
        return [min(fine, Fraction(1)) if is_date else fine]
    return [unit, min(fine, Fraction(1))] if is_date else [max(unit, fine), fine]
