"""What the model would do: at a cut-off, and beside the starting model."""

import functools
import math
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.review.compare.comparing import compare
from icpath.review.compare.swap_sets import sides_between
from icpath.review.explore.sides import Sides, can_be_cut, middle_cutoff, shift_between, sides_by_cutoff, sides_of
from icpath.review.outcomes.base import Outcomes, View
from icpath.review.outcomes.kinds import has_two_sides
from icpath.review.results import Section, figure_text, for_reading, frame_of, sections_of
from icpath.review.tables.decisions import accepted, accepted_text, cutoff_section
from icpath.rule_model import RuleModel
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.views.overview import section_view
from icpath.workbench.views.predictions import prediction_at, rate_name, rate_note

_ALIGNED = "A score has no fixed zero, so the starting model's are moved to the same mean as this one's."


def side_names(model: AdditiveModel) -> tuple[str, str]:
    """The lower and the upper. A later class may be the better one, and a patient is not declined."""
    if has_two_sides(model) and not model.has_good_event:
        return "accepted", "declined"
    return "on the low side", "on the high side"


def cutoff_view(bench: Workbench, now: Snapshot, cutoff: float | None, prediction: int) -> dict[str, Any] | None:
    """None for a model that no cut-off suits."""
    before, after = both = [bench.judged.outcomes(model) for model in (now.start, now.current)]
    if not can_be_cut(after):
        return None
    model, view, (lower, upper) = now.current, prediction_at(after, prediction), side_names(now.current)
    curves = [_curve(each, prediction) for each in both]
    cutoff = middle_cutoff(after, view, curves[1]) if cutoff is None else cutoff
    shift = shift_between(before, after)
    were_lower, are_lower = accepted(now.start, before.scores + shift, cutoff), accepted(model, after.scores, cutoff)
    chosen = sides_of(view, are_lower)
    listing = _listing(after, view, curves[1], cutoff)
    rule = f"Of the {bench.judged.name}, those with {accepted_text(model, cutoff)} are {lower}."
    return {
        "cutoff": cutoff,
        "unit": "points" if model.points else "score",
        "rule": " ".join(filter(None, [rule, rate_note(view), _ALIGNED if shift else ""])),
        "lowerName": lower,
        "rateName": rate_name(view),
        "isShare": view.outcomes.is_share,
        "figures": _figures(view, lower, upper, sides_of(view, were_lower), chosen),
        "chosen": chosen[:2],
        "curves": [[each[:2] for each in curve.values() if not math.isnan(each.lower)] for curve in curves],
        "range": _range(after),
        "sides": section_view(_changes_of_side(view, lower, upper, were_lower, are_lower)),
        "movers": [
            {"side": upper, "rows": bench.judged.numbers[were_lower & ~are_lower].tolist()},
            {"side": lower, "rows": bench.judged.numbers[are_lower & ~were_lower].tolist()},
        ],
        "table": section_view(listing) if listing else None,
    }


@functools.lru_cache(maxsize=2)  # the starting model's and the current one's, which moving the cut-off leaves alone
def _curve(outcomes: Outcomes, prediction: int) -> dict[float, Sides]:
    return sides_by_cutoff(outcomes, prediction_at(outcomes, prediction))


def _figures(view: View, lower: str, upper: str, start: Sides, now: Sides) -> list[dict[str, str]]:
    rate, is_share = rate_name(view), view.outcomes.is_share
    are_shares = {lower: True, f"{rate} among them": is_share, f"{rate} among the others": is_share}
    if is_share:
        are_shares[f"of the events are {upper}"] = True
    return [
        {"name": text, "start": figure_text(old, is_share=as_share), "now": figure_text(new, is_share=as_share)}
        for (text, as_share), old, new in zip(are_shares.items(), start, now, strict=False)
    ]


def _changes_of_side(view: View, lower: str, upper: str, were_lower: Array, are_lower: Array) -> Section:
    sides = [f"{lower} {when}" for when in ("in both", "at the start, not now", "now, not at the start")]
    table = sides_between(were_lower, are_lower, view.outcomes.weight, view.outcomes, view.at)
    rate = rate_name(view)
    table = table.with_columns(side=pl.Series([*sides, f"{upper} in both"])).rename({"observed": rate})
    shares = ["share", rate] if view.outcomes.is_share else ["share"]
    return Section("Who changes sides", for_reading(table, shares))


def _listing(outcomes: Outcomes, view: View, curve: dict[float, Sides], cutoff: float) -> Section | None:
    """The audit's table of cut-offs, where it has one."""
    if "cutoffs" in outcomes.tables:
        section = cutoff_section(outcomes, cutoff)
        return section if section.rows else None
    if not curve:
        return None
    rates = [f"{rate_name(view)}, {side} side" for side in ("low", "high")]
    headings = ["on the low side", *rates, "sensitivity"]
    rows = [{"cutoff": number_text(at), **dict(zip(headings, each, strict=True))} for at, each in curve.items()]
    return Section("Cut-offs", for_reading(frame_of(rows), headings if view.outcomes.is_share else headings[:1]))


def _range(outcomes: Outcomes) -> list[float]:
    """From accepting all to accepting none."""
    model, ends = outcomes.model, np.array([outcomes.scores.min(), outcomes.scores.max()])
    if model.points:
        return [int(model.points_of(ends).min()), int(model.points_of(ends).max()) + 1]
    return [float(np.floor(ends[0] * 10 - 1e-9)) / 10, float(np.ceil(ends[1] * 10)) / 10]


def comparison_view(bench: Workbench, now: Snapshot) -> list[dict[str, Any]]:
    """The sections of `compare`, but for its answer and the lines."""
    if not now.position:
        return []
    rows = bench.judged
    found = compare(RuleModel(now.start), RuleModel(now.current), rows.given, rows.target, sample_weight=rows.weight)
    return [section_view(section) for name, section in sections_of(found).items() if name not in ("answer", "lines")]
