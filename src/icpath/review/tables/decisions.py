"""What follows from a cut-off: who is accepted, and the table of cut-offs.

A row is accepted on the side where the event is less likely. The others count as predicted events.
"""

import math

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import group_sizes
from icpath.errors import check_number
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.table.figures import percent_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Figure, Section, for_reading, frame_of
from icpath.review.statistics.estimates import effective_sample_size, ratio, wilson
from icpath.review.tables.net_benefit import ACCURACIES

_CUTOFFS = 20


def accepted(model: AdditiveModel, scores: Floats, cutoff: float) -> Array:
    return scores <= model.score_at(cutoff)


def accepted_text(model: AdditiveModel, cutoff: float | None = None, *, is_flagged: bool = False) -> str:
    """Such as "at least 560 points". Those who are flagged are on the other side."""
    if model.points is None:
        amount = "the cut-off" if cutoff is None else number_text(cutoff)
        return f"a score {'above' if is_flagged else 'of at most'} {amount}"
    amount = "the cut-off's" if cutoff is None else number_text(cutoff)
    return f"{'at least' if (model.points.unit > 0) == is_flagged else 'fewer than'} {amount} points"


def is_for_patients(model: AdditiveModel) -> bool:
    """Whether its reviews speak a clinician's language, unless a report says whose they are."""
    return model.target.loss.has_baseline or (model.points is not None and model.points.kind == "bedside")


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


def _accuracy_intervals(outcomes: Outcomes, cutoff: float) -> dict[str, float]:
    """Wilson's. The rows of one group count as one observation, which errs on the wide side."""
    has_event, is_accepted = outcomes.against_rest(0)[0] > 0, accepted(outcomes.model, outcomes.scores, cutoff)
    among = {"sensitivity": has_event, "specificity": ~has_event, "ppv": ~is_accepted, "npv": is_accepted}
    found: dict[str, float] = {}
    for name, rows in among.items():
        low = high = math.nan
        if rows.any():
            weight, copies = outcomes.weight[rows], outcomes.copies[rows]
            count = effective_sample_size(weight, copies)
            if outcomes.clusters is not None:
                count /= group_sizes(weight, copies, outcomes.clusters[rows], outcomes.one_group[rows]).item()
            share = np.average((has_event != is_accepted)[rows], weights=weight)
            low, high = map(float, wilson(np.array(share), np.array(count)))
        found |= {f"{name}_low": low, f"{name}_high": high}
    return found


def accuracy_section(outcomes: Outcomes, cutoff: float | None) -> Section:
    """The same cut-offs as `cutoff_section`, for a clinician."""
    model, table = outcomes.model, _cutoff_table(outcomes, cutoff)
    if not table.height:
        return Section("Cut-offs", table=table)
    intervals = frame_of([_accuracy_intervals(outcomes, each) for each in table["cutoff"]])
    table, rows = table.hstack(intervals).with_columns(flagged=1 - pl.col("accepted")), []
    for own in table.to_dicts():
        mark = "*" if is_chosen(model, own["cutoff"], cutoff) else ""
        cells = {"cut-off": mark + number_text(own["cutoff"])}
        if not model.points:  # whose cut-offs lie between two totals
            cells["risk"] = percent_text(own["risk"])
        cells["flagged"] = percent_text(own["flagged"])
        for name, heading in zip(ACCURACIES, ("sensitivity", "specificity", "PPV", "NPV"), strict=True):
            figures = [100 * own[name + end] for end in ("", "_low", "_high") if own[name] is not None]
            cells[f"{heading}, %"] = "{:.1f} ({:.1f} to {:.1f})".format(*figures) if figures else ""
        rows.append({heading: Figure(text) for heading, text in cells.items()})
    note = (
        f"A participant is flagged with {accepted_text(model, is_flagged=True)}. PPV and NPV are the positive and "
        "negative predictive values, which hold only at this sample's prevalence. Brackets hold Wilson's 95% intervals."
    )
    if cutoff is not None:
        note += " The chosen cut-off has a star."
    return Section("Cut-offs", rows, note, table=table)


def cutoff_section(outcomes: Outcomes, cutoff: float | None) -> Section:
    model, table = outcomes.model, _cutoff_table(outcomes, cutoff)
    shares = {"risk", "accepted", "event_rate", *ACCURACIES}
    rows = for_reading(table.drop("net_benefit_of_all"), shares)
    for row, own in zip(rows, table["cutoff"], strict=True):
        row["cut-off"] = f"{number_text(own)} (yours)" if is_chosen(model, own, cutoff) else number_text(own)
    assert model.pos_label is not None
    note = (
        f"A row is accepted with {accepted_text(model)}, and the event rate is that of "
        f"{name_text(model.target.name)} = {level_text(model.pos_label)} among those. Sensitivity, specificity and "
        "the positive and negative predictive values (PPV, NPV) are for flagging the others."
    )
    if model.has_good_event:
        note += f" To accept that class instead, fit with {level_text(model.classes[0])} as pos_label."
    if outcomes.loss.predicts_outcomes:
        note += " Net benefit is per row, and weighs a false alarm by the odds of the risk at the cut-off."
        if model.points:
            note += " That risk lies between those of the totals on its two sides."
    return Section("Cut-offs", rows, note, table=table)


def is_chosen(model: AdditiveModel, cutoff: float, chosen: float | None) -> bool:
    return chosen is not None and model.score_at(cutoff) == model.score_at(chosen)
