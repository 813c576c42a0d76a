"""Who is accepted by one side and not by the other: at one cut-off, or where both accept as many."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.model.table.figures import percent_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section, for_reading, frame_of

_SIDES = ("declined by both", "accepted by the second only", "accepted by the first only", "accepted by both")


@dataclass(frozen=True, eq=False)
class Ranking:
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


def equal_acceptance(first: Ranking, second: Ranking, share: float, weight: Floats) -> tuple[Array, Array]:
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


def cutoff_section(
    rankings: tuple[Ranking, Ranking], accepted: tuple[Array, Array], weight: Floats, outcomes: Outcomes | None
) -> Section:
    """Each side's own cut-off, and the outcome among those whom it accepts."""
    sides = zip(("first", "second"), rankings, accepted, strict=True)
    table = frame_of([{"side": name} | each.cutoff(own) | _row_of(own, weight, outcomes) for name, each, own in sides])
    gap = abs(table["share"][0] - table["share"][1])
    note = f"Equal scores keep the two shares {percent_text(gap)} apart." if gap >= 0.005 else ""
    return Section("At equal acceptance", for_reading(table, {"share", "observed"}), note, table=table)
