"""Who is accepted by one side and not by the other: at one cut-off, or where both accept as many."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.table.figures import percent_text
from icpath.review.compare.scoring import ScoredTwice
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.kinds import has_two_sides
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.tables.decisions import accepted, accepted_text

_SIDES = ("declined by both", "accepted by the second only", "accepted by the first only", "accepted by both")


@dataclass(frozen=True, eq=False)
class AcceptanceOrder:
    """Rows are accepted from the lowest of the `scores` up. `shown` are the same in the user's `unit`."""

    scores: Floats
    shown: Floats
    unit: str

    def accepting(self, share: float, weight: Floats) -> Array:
        """The rows up to the cut-off that comes nearest to this share. Rows with equal scores stay together."""
        distinct, places = np.unique(self.scores, return_inverse=True)
        reached = np.bincount(places, weight).cumsum() / weight.sum()
        return np.asarray(self.scores <= distinct[np.abs(reached - share).argmin()])

    def cutoff(self, is_accepted: Array) -> dict[str, object]:
        if not is_accepted.any():
            return {"by": self.unit, "accepts": "none", "cutoff": None}
        last = self.shown[is_accepted][self.scores[is_accepted].argmax()]
        is_falling = self.shown[self.scores.argmin()] > self.shown[self.scores.argmax()]
        return {"by": self.unit, "accepts": "at least" if is_falling else "at most", "cutoff": float(last)}


def _equal_acceptance(
    first: AcceptanceOrder, second: AcceptanceOrder, share: float, weight: Floats
) -> tuple[Array, Array]:
    """Ties may keep a side from the share. The other then comes as near as it can to what that one accepts."""
    reached = [float(np.average(each.accepting(share, weight), weights=weight)) for each in (first, second)]
    common = max(reached, key=lambda each: abs(each - share))
    return first.accepting(common, weight), second.accepting(common, weight)


def _row_of(is_among: Array, weight: Floats, outcomes: Outcomes | None, index: int = 0) -> dict[str, float]:
    row = {"rows": int(is_among.sum()), "share": float(weight[is_among].sum() / weight.sum())}
    if outcomes and is_among.any():
        found = outcomes.take(is_among).means_by(index, np.zeros(is_among.sum(), dtype=np.intp))
        row |= {name: float(getattr(found, name)[0]) for name in ("observed", "low", "high")}
    return row


def sides_between(
    before: Array, after: Array, weight: Floats, outcomes: Outcomes | None, index: int = 0
) -> pl.DataFrame:
    """`before` and `after` mark the rows that each model accepts."""
    sides = 2 * before + after
    rows = [{"side": name} | _row_of(sides == side, weight, outcomes, index) for side, name in enumerate(_SIDES)]
    return frame_of(rows[::-1])


def _own_cutoffs(
    orders: tuple[AcceptanceOrder, AcceptanceOrder],
    sides: tuple[Array, Array],
    weight: Floats,
    outcomes: Outcomes | None,
) -> Section:
    """Each side's own cut-off, and the outcome among those whom it accepts."""
    both = zip(("first", "second"), orders, sides, strict=True)
    table = frame_of([{"side": name} | each.cutoff(own) | _row_of(own, weight, outcomes) for name, each, own in both])
    gap = abs(table["share"][0] - table["share"][1])
    note = f"Equal scores keep the two shares {percent_text(gap)} apart." if gap >= 0.005 else ""
    return Section("At equal acceptance", for_reading(table, {"share", "observed"}), note, table=table)


def swap_sets(scored: ScoredTwice, cutoff: float | None, accept: float | None) -> dict[str, Section]:
    """A score that gives no predictions shares no cut-off, so it accepts as many as the second does."""
    if cutoff is None and accept is None:
        return {}
    if not has_two_sides(scored.second):
        raise InputError(f"{'accept' if cutoff is None else 'cutoff'} applies only to models of two classes.")
    scored.second.require_bad_event()
    outcomes, found, note = scored.outcomes[1] if scored.outcomes else None, {}, ""
    if cutoff is not None and not scored.is_order_alone:
        sides = accepted_by_each(scored, cutoff)
        note = (
            f"A row is accepted with {accepted_text(scored.first if scored.first.points else scored.second, cutoff)}."
        )
    else:
        orders = _orders(scored)
        if cutoff is not None:
            after = accepted(scored.second, scored.after, cutoff)
            sides = orders[0].accepting(float(np.average(after, weights=scored.weight)), scored.weight), after
        elif accept is not None:
            sides = _equal_acceptance(*orders, accept, scored.weight)
        found["cutoffs"] = _own_cutoffs(orders, sides, scored.weight, outcomes)
    table = sides_between(*sides, scored.weight, outcomes)
    return found | {"sides": Section("Who changes sides", for_reading(table, {"share", "observed"}), note, table=table)}


def accepted_by_each(scored: ScoredTwice, cutoff: float) -> tuple[Array, Array]:
    """By each model. One without points takes the score at the other's points."""
    first, second = scored.first, scored.second
    if first.points and second.points and first.points.unit * second.points.unit < 0:
        raise InputError("The two models' points run opposite ways, so they share no cut-off. Give accept instead.")
    before = accepted(first if first.points else second, scored.before, cutoff)
    return before, accepted(second if second.points else first, scored.after, cutoff)


def _orders(scored: ScoredTwice) -> tuple[AcceptanceOrder, AcceptanceOrder]:
    def of_model(model: AdditiveModel, scores: Floats) -> AcceptanceOrder:
        return (
            AcceptanceOrder(scores, model.points_of(scores), "points")
            if model.points
            else AcceptanceOrder(scores, scores, "score")
        )

    column, second = scored.column, of_model(scored.second, scored.after)
    if column is None:
        return of_model(scored.first, scored.before), second
    return AcceptanceOrder(scored.before, column.values, name_text(column.name)), second
