"""A score, split among the features that make it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature, SlottedRows
from icpath.model.lines.consolidation import slot_scores
from icpath.model.neutral import binary_grid
from icpath.model.scores import Score

if TYPE_CHECKING:  # the exports use this module, and need no frames
    import polars as pl

_POINTS = 32  # at which a sloped line is read


def contributions(model: AdditiveModel, part: Score, rows: SlottedRows) -> "pl.DataFrame":
    import polars as pl

    first = "intercept"
    while first in model.columns:
        first = f"({first})"
    columns = {first: np.full(rows.table.rows, part.base)}
    columns.update(zip(model.names, part.shown_by_feature(rows), strict=True))
    return pl.DataFrame(columns | {offset.column: offset.values(rows.table) for offset in model.offsets})


def training_means(part: Score) -> dict[str, float]:
    """Each feature's mean contribution over the training rows."""
    means = {}
    for name, feature in part.features.items():
        weights = [tally.weight / part.tally.weight for tally in feature.tallies]
        means[name] = float(np.dot(weights, slot_scores(feature, part.rules_on(name))))
    for term in part.terms:
        for name in term.features:
            means[name] += term.coef * term.summary.mean / len(term.features) if term.summary else 0.0
    rounding = binary_grid(part)
    for name, feature in part.features.items():
        # A line with no data has the mean but for rounding, which must not make it a reason.
        scores = slot_scores(feature, part.rules_on(name))
        at_mean = (scores[slot] for slot in feature.neutral_slots if abs(scores[slot] - means[name]) <= rounding)
        means[name] = next(at_mean, means[name])
    return means


def _lines_spread(part: Score, feature: Feature) -> float:
    """The mean absolute deviation of a feature's lines.

    A model does not keep where each row lay on a slope. Rows are first taken to lie evenly within each band,
    and then moved along it so that their mean is the one recorded in training.
    """
    merged, weights = part.merged_on(feature.name), np.array([tally.weight for tally in feature.tallies])
    scores, ends = np.array(slot_scores(feature, merged)), np.array(slot_scores(feature, merged, upper=True))
    if (sloped := np.flatnonzero(scores != ends)).size:
        reached = np.cumsum(weights[: feature.n_main])
        known = np.r_[reached[:-1], np.cumsum(feature.bands.shares[:-1]) * reached[-1]]
        ranks = reached[sloped, None] - weights[sloped, None] * (np.arange(_POINTS) + 0.5) / _POINTS
        values = np.interp(ranks, np.sort(known), sorted([*feature.cuts, *feature.bands.cuts]))
        low, high = np.array(feature.cuts)[[sloped - 1, sloped], None]
        along = scores[sloped, None] + (ends - scores)[sloped, None] * ((values - low) / (high - low)).clip(0, 1)
        recorded = weights @ slot_scores(feature, part.rules_on(feature.name)) + part.tally.weight * sum(
            term.coef * term.summary.mean for term in merged if term.summary
        )
        assumed = np.delete(weights * scores, sloped).sum() + weights[sloped] @ along.mean(axis=1)
        along += (recorded - assumed) / max(weights[sloped].sum(), 1e-300)
        along = along.clip(np.minimum(scores, ends)[sloped, None], np.maximum(scores, ends)[sloped, None])
        scores = np.r_[np.delete(scores, sloped), along.ravel()]
        weights = np.r_[np.delete(weights, sloped), np.repeat(weights[sloped] / _POINTS, _POINTS)]
    return float(weights @ np.abs(scores - weights @ scores / part.tally.weight) / part.tally.weight)


def importances(model: AdditiveModel, parts: Sequence[Score]) -> "pl.DataFrame":
    """A feature's mean absolute deviation over its merged lines, plus its share of that of each other term."""
    import polars as pl

    model.require("rows")
    spread = dict.fromkeys(model.names, 0.0)
    for part in parts:
        for name, feature in part.features.items():
            spread[name] += _lines_spread(part, feature)
        for term in (term for term in part.terms if not term.merges):
            for name in term.features:
                spread[name] += abs(term.coef) * term.summary.spread / len(term.features) if term.summary else 0.0
    frame = pl.DataFrame(
        {"feature": list(spread), "importance": [value / len(parts) for value in spread.values()]},
        schema={"feature": pl.String, "importance": pl.Float64},
    )
    return frame.sort("importance", descending=True, maintain_order=True)
