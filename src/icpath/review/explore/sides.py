"""The outcomes on the two sides of a cut-off. Each kind of outcome gives its own rates."""

import math
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array
from icpath.review.explore.axes import outcomes_by
from icpath.review.outcomes.base import Outcomes, View
from icpath.review.tables.decisions import accepted, round_cutoffs

_CUTOFFS = 20


class Sides(NamedTuple):
    """The `share` of the rows that lie on the lower side, and the mean outcome on each side.

    `sensitivity` is the share of the events that lie on the upper side. It follows from the other three, so it allows
    for censoring as they do.
    """

    share: float
    lower: float
    upper: float
    sensitivity: float


def can_be_cut(outcomes: Outcomes) -> bool:
    """Whether one score gives the chance of some event."""
    return len(outcomes.model.parts) == 1 and outcomes.views[0].outcomes.is_share


def sides_of(view: View, is_lower: Array) -> Sides:
    groups = outcomes_by(view, (~is_lower).astype(np.intp), 2)
    events = np.where(groups.volume > 0, groups.volume * groups.observed, 0.0)
    sensitivity = float(events[1] / (events.sum() or math.nan)) if view.outcomes.is_share else math.nan
    lower, upper = groups.observed.tolist()
    return Sides(float(groups.volume[0] / groups.volume.sum()), lower, upper, sensitivity)


def sides_by_cutoff(outcomes: Outcomes, view: View) -> dict[float, Sides]:
    """At round cut-offs, from the fewest rows on the lower side to the most."""
    model, scores = outcomes.model, outcomes.scores
    return {each: sides_of(view, accepted(model, scores, each)) for each in round_cutoffs(outcomes, _CUTOFFS)}


def middle_cutoff(outcomes: Outcomes, view: View, cutoffs: dict[float, Sides]) -> float:
    """One to start from, whose lower side has about as many rows as have no event, or else half of them."""
    rate = sides_of(view, np.ones(len(outcomes.scores), dtype=bool)).lower
    share = 1 - rate if view.outcomes.is_share and not math.isnan(rate) else 0.5
    base = outcomes.model.base_points if outcomes.model.points else 0
    return float(min(cutoffs, key=lambda each: abs(cutoffs[each].share - share), default=base))


def shift_between(first: Outcomes, second: Outcomes) -> float:
    """What to add to the first model's scores, to use them at the second's cut-offs. Points are taken as they are.

    Beside a baseline, a score has no fixed zero: a refit may move all scores, and no risk. So they get the same mean.
    """
    if first.model.points or not first.loss.has_baseline:
        return 0.0
    return float(np.average(second.scores - first.scores, weights=first.weight))
