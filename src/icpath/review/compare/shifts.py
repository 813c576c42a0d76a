"""How far the rows' scores, risks and decisions move from one model to another."""

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.review.compare.scoring import ScoredTwice
from icpath.review.compare.swap_sets import (
    accepted_by_each,
)
from icpath.review.outcomes.kinds import Rates, has_two_sides, kind_of
from icpath.review.results import Figure, Section, figure_text


def shift_section(scored: ScoredTwice, cutoff: float | None, is_decided: bool) -> Section:
    """The table has every shift. The text has only those in the units that the models' users speak of."""
    first, second, before, after = scored.first, scored.second, scored.before, scored.after
    has_points, is_tariff = bool(first.points and second.points), kind_of(first) is Rates
    found, rows, notes = [], [], []

    def add(name: str, value: float, *, is_share: bool = True, is_shown: bool = True) -> None:
        found.append({"shift": name, "value": float(value)})
        if is_shown:
            rows.append({"shift": name, "value": Figure(figure_text(value, is_share=is_share))})

    def add_sizes(unit: str, change: Floats, **how: bool) -> None:
        moved = np.abs(change).reshape(len(before), -1).max(axis=1)
        add(f"mean absolute change of {unit}", mean(moved), **how)
        add(f"greatest absolute change of {unit}", moved.max(), **how)

    def mean(values: Array) -> float:
        return float(np.average(values, weights=scored.weight))

    if not is_decided and has_two_sides(first):
        if not has_points:
            notes.append("A row's class is the likelier one.")
        notes.append("Give a cut-off to see who changes sides there.")
    # With no exposure both scores are infinite.
    change = np.subtract(after, before, out=np.zeros_like(after), where=before != after)
    if first.target.loss.has_baseline:
        change -= mean(change)
        if not has_points:
            notes.append("A shift of all scores changes nothing, and is left out.")
    add_sizes("score", change, is_share=False, is_shown=not (has_points or is_tariff))
    if scored.outcomes and first.baselines:
        for view in scored.outcomes[0].views:
            change = scored.outcomes[1].expected(view.at) - scored.outcomes[0].expected(view.at)
            if not np.isnan(change).any():
                add_sizes(f"risk{view.text}", change)
    if first.classes:
        changed = first.class_indices(before) != (second if second.thresholds else first).class_indices(after)
        add("share that changes class", mean(changed), is_shown=not (has_points or is_decided))
    if first.points and second.points:
        add_sizes("points", second.points_of(after) - first.points_of(before), is_share=False)
        if len({(each.base_score, each.base_odds, each.pdo) for each in (first.points, second.points)}) > 1:
            notes.append("The two cards have different scales, so equal points are not equal risks.")
    if cutoff is not None:
        add("share that changes sides", mean(np.not_equal(*accepted_by_each(scored, cutoff))))
    if is_tariff:
        add("change of the total", scored.total_ratio - 1)
    return Section("How far the rows move", rows, " ".join(notes), table=pl.DataFrame(found))
