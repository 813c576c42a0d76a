"""The fewest changes that carry a row across a cut-off, found exactly as a small integer program.

While the other features stand still, the score is straight along a sloped line, in a pair of ramps too. So if any
values cross the cut-off, some ends of lines do, and the program need only choose among those.
"""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import Bounds, LinearConstraint, milp

from icpath.arrays import Floats
from icpath.errors import InputError, unknown
from icpath.explain.moves import Move, eased, moves_of, scores_after
from icpath.model.additive import AdditiveModel
from icpath.model.records import summed_offsets
from icpath.model.scores import Score


def _program(part: Score, moves: list[Move]) -> tuple[Floats, list[LinearConstraint]]:
    """What each move and each product of two adds to the score, and how they hang together."""
    gains, products = np.zeros(len(moves)), []
    for term in part.terms:
        first, *others = (
            np.array([move.factor(term) if move.feature.name == name else 0.0 for move in moves])
            for name in term.features
        )
        if others:  # one unknown for each value that the first factor can have: the second factor there, and else 0
            products += [(term.coef * level, first == level, others[0]) for level in np.unique(first[first > 0])]
        else:
            gains += term.coef * first
    padding = (0, len(products))
    constraints = [
        LinearConstraint(
            [np.pad([move.feature.name == name for move in moves], padding) for name in part.features], 1, 1
        )
    ]
    unknowns = np.eye(len(products), len(moves) + len(products), len(moves))
    for both, (_, *halves) in zip(unknowns, products, strict=True):
        first, second = (np.pad(half, padding) for half in halves)
        # McCormick's bounds, which are exact since the first factor is 0 or 1.
        constraints.append(LinearConstraint([both - first, both - second, second - both + first], ub=[0, 0, 1]))
    return np.r_[gains, [gain for gain, *_ in products]], constraints


def extreme_scores(part: Score) -> Floats:
    """The least and the greatest score that any values can give under rules. Pairs may exclude one another."""
    slots = [(feature, slot) for feature in part.features.values() for slot in range(feature.missing_slot + 1)]
    if not slots:
        return np.full(2, part.intercept)
    moves = [Move(feature, slot, "", 0) for feature, slot in slots]
    gains, constraints = _program(part, moves)
    options: Any = {"constraints": constraints, "integrality": 1, "bounds": Bounds(0, 1)}
    best: Any = (milp(side * gains, **options, options={"mip_rel_gap": 0}).x for side in (1, -1))
    return np.array([part.intercept + gains @ np.rint(taken) for taken in best])


def recourse(
    model: AdditiveModel, row: Any, part: Score, cutoff: float, fixed: Iterable[str], on_unseen: str
) -> pl.DataFrame | None:
    table, fixed = model.table_of(row), {fixed} if isinstance(fixed, str) else set(fixed)
    if table.rows != 1:
        raise InputError(f"Recourse is found for one row at a time, but {table.rows:,} were given.")
    if strangers := sorted(name for name in fixed if name not in table):
        raise unknown("Among the fixed features,", strangers[0], table.names)
    if not all(term.is_bounded for term in part.terms):
        raise InputError("Recourse moves a row from line to line, so it needs a model of rules or ramps.")
    rows, boundary = model.rows_of(table, on_unseen), model.score_at(cutoff)
    offset = summed_offsets(model.offsets, table)
    if not part.terms:
        return None
    if part.collar:  # which leaves each row on its side of any cut-off between its ends
        least, greatest = part.collared(np.array(part.collar), offset)
        if not least <= boundary < greatest:
            return None
    starts_above = part.values(rows, offset)[0] > boundary

    def crosses(chosen: list[Move]) -> bool:
        return bool(((scores_after(part, chosen, offset) > boundary) != starts_above).all())

    moves = [
        move
        for feature, (slot,) in zip(model.features, rows.slots, strict=True)
        for move in moves_of(part, feature, int(slot), table)
        if not (move.distance and feature.name in fixed)
    ]
    gains, constraints = _program(part, moves)
    side, scale = -1.0 if starts_above else 1.0, np.abs(gains).max() or 1.0
    needed, padding = boundary - part.intercept - (0 if offset is None else offset[0]), (0, len(gains) - len(moves))
    constraints.append(LinearConstraint(side * gains / scale, lb=side * needed / scale - 1e-6))
    distances = np.pad([move.distance for move in moves], padding)
    effort = (distances > 0) * (distances.sum() + 1) + distances
    # Each move is taken or not. A product is 0 or 1 too, unless ramps make it.
    is_whole = np.pad(np.ones(len(moves), dtype=int), padding, constant_values=not part.slopes)
    while True:
        found = milp(
            effort, constraints=constraints, integrality=is_whole, bounds=Bounds(0, 1), options={"mip_rel_gap": 0}
        )
        if found.x is None:
            return None
        is_taken = found.x[: len(moves)] > 0.5
        chosen = list(itertools.compress(moves, is_taken))
        if crosses(chosen):
            start = [move for move in moves if not move.distance]
            return _described(model, part, start, eased(chosen, crosses), offset)
        # Only the solver's tolerance let that one through.
        constraints.append(LinearConstraint(np.pad(is_taken, padding), ub=len(chosen) - 1))


def _described(
    model: AdditiveModel, part: Score, start: list[Move], chosen: list[Move], offset: Floats | None
) -> pl.DataFrame:
    rows, reached = [], list(start)
    for place, (now, move) in enumerate(zip(start, chosen, strict=True)):
        if move.distance:
            reached[place] = move
            score = scores_after(part, reached, offset)[0]
            points = {"points": int(model.points_of(np.array(score)))} if model.points else {}
            rows.append({"feature": move.feature.name, "from": now.text, "to": move.text, "score": score, **points})
    return pl.DataFrame(rows)
