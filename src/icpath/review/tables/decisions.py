"""What follows from a cut-off: who is accepted, and the table of cut-offs.

A row is accepted on the side where the event is less likely. The others count as predicted events.
"""

import math

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.errors import check_number
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section, for_reading
from icpath.review.statistics.estimates import ratio

_CUTOFFS = 20


def accepted(model: AdditiveModel, scores: Floats, cutoff: float) -> Array:
    return scores <= model.score_at(cutoff)


def accepted_text(model: AdditiveModel, cutoff: float | None = None) -> str:
    """Such as "at least 560 points"."""
    if model.points is None:
        return f"a score of at most {'the cut-off' if cutoff is None else number_text(cutoff)}"
    amount = "the cut-off's" if cutoff is None else number_text(cutoff)
    return f"{'at least' if model.points.unit < 0 else 'fewer than'} {amount} points"


def round_cutoffs(outcomes: Outcomes, count: int) -> list[float]:
    """Those that part the rows into about so many equal shares, from the strictest to the most lenient."""
    model, (distinct, places) = outcomes.model, np.unique(outcomes.scores, return_inverse=True)
    reached = np.bincount(places, outcomes.weight).cumsum() / outcomes.weight.sum()
    ends = np.arange(len(distinct))
    if len(distinct) > count:
        ends = np.unique(reached.searchsorted(np.arange(1, count) / count - 1e-9))
    last_accepted = distinct[ends]
    if model.points:
        cutoffs = (model.points_of(last_accepted) + (model.points.unit > 0)).tolist()
    else:
        digits = 2 - math.floor(math.log10(np.ptp(distinct) or 1))
        cutoffs = (np.ceil(last_accepted * 10.0**digits) / 10.0**digits).round(digits).tolist()
    by_count = {int(distinct.searchsorted(model.score_at(each), "right")): each for each in cutoffs}
    return [each for passing, each in by_count.items() if 0 < passing < len(distinct)]


def _cutoff_table(outcomes: Outcomes, cutoff: float | None) -> pl.DataFrame:
    """At round cut-offs, and at the user's."""
    model, events, weight = outcomes.model, outcomes.against_rest(0)[0], outcomes.weight / outcomes.weight.sum()
    cutoffs = round_cutoffs(outcomes, _CUTOFFS)
    if cutoff is not None:
        cutoff = check_number("cutoff", cutoff)
        cutoffs = sorted({*cutoffs, math.ceil(cutoff) if model.points else cutoff}, key=model.score_at)
    sums = [np.bincount(2 * accepted(model, outcomes.scores, each) + (events > 0), weight, 4) for each in cutoffs]
    false_alarms, caught, cleared, missed = np.array(sums, dtype=float).reshape(-1, 4).T
    risk = np.array([outcomes.risk_at(model.score_at(each)) for each in cutoffs], dtype=float)
    odds = ratio(risk, 1 - risk)
    columns = {
        "cutoff": pl.Series(cutoffs, dtype=pl.Int64 if model.points else pl.Float64),
        "risk": risk,
        "accepted": cleared + missed,
        "event_rate": ratio(missed, cleared + missed),
        "sensitivity": ratio(caught, caught + missed),
        "specificity": ratio(cleared, cleared + false_alarms),
        "ppv": ratio(caught, caught + false_alarms),
        "npv": ratio(cleared, cleared + missed),
        "net_benefit": caught - false_alarms * odds,
        "net_benefit_of_all": caught + missed - (false_alarms + cleared) * odds,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def cutoff_section(outcomes: Outcomes, cutoff: float | None) -> Section:
    model, table = outcomes.model, _cutoff_table(outcomes, cutoff)
    shares = {"risk", "accepted", "event_rate", "sensitivity", "specificity", "ppv", "npv"}
    rows = for_reading(table.drop("net_benefit_of_all"), shares)
    for row, own in zip(rows, table["cutoff"], strict=True):
        row["cut-off"] = f"{number_text(own)} (yours)" if is_chosen(model, own, cutoff) else number_text(own)
    assert model.pos_label is not None
    note = (
        f"A row is accepted with {accepted_text(model)}, and the event rate is that of "
        f"{name_text(model.target.name)} = {level_text(model.pos_label)} among those. Sensitivity, specificity and "
        "the positive and negative predictive values (PPV, NPV) are for flagging the others."
    )
    if outcomes.loss.predicts_outcomes:
        note += " Net benefit is per row, and weighs a false alarm by the odds of the risk at the cut-off."
        if model.points:
            note += " That risk lies between those of the totals on its two sides."
    return Section("Cut-offs", rows, note, table=table)


def is_chosen(model: AdditiveModel, cutoff: float, chosen: float | None) -> bool:
    return chosen is not None and model.score_at(cutoff) == model.score_at(chosen)
