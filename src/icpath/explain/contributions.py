"""A score, split among the features that make it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from icpath.arrays import Floats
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

    def apart(name: str) -> str:
        return apart(f"({name})") if name in model.columns else name

    columns = {apart("intercept"): np.full(rows.table.rows, part.base)}
    columns.update(zip(model.names, part.shown_by_feature(rows), strict=True))
    columns |= {offset.column: offset.values(rows.table) for offset in model.offsets}
    if part.collar:
        columns[apart("collar")] = part.collar_change(rows)
    return pl.DataFrame(columns)


def training_means(part: Score) -> dict[str, float]:
    """Each feature's mean contribution over the training rows."""
    means, rounding = {}, binary_grid(part)
    for name, feature in part.features.items():
        weights, scores = _weights(feature) / part.tally.weight, slot_scores(feature, part.rules_on(name))
        others = (
            term.coef * term.summary.mean / len(term.features) for term in part.shapes[name].terms if term.summary
        )
        mean = sum(others, float(np.dot(weights, scores)))
        # A line with no data has the mean but for rounding, which must not make it a reason.
        at_mean = (scores[slot] for slot in feature.neutral_slots if abs(scores[slot] - mean) <= rounding)
        means[name] = next(at_mean, mean)
    return means


def _weights(feature: Feature) -> Floats:
    return np.array([tally.weight for tally in feature.tallies])


def _lines_spread(part: Score, feature: Feature) -> float:
    """The mean absolute deviation of a feature's lines.

    A model does not keep where each row lay on a slope. Rows are first taken to lie evenly within each band,
    and then moved along it so that their mean is the one recorded in training.
    """
    merged, weights = part.merged_on(feature.name), _weights(feature)
    starts, ends = (np.array(slot_scores(feature, merged, upper=upper))[:, None] for upper in (False, True))
    scores, sloped = starts, np.flatnonzero(starts != ends)  # by slot, and by point along it
    if sloped.size:
        reached = np.cumsum(weights[: feature.n_main])
        known = np.r_[reached[:-1], np.cumsum(feature.bands.shares[:-1]) * reached[-1]]
        ranks = reached[sloped, None] - weights[sloped, None] * (np.arange(_POINTS) + 0.5) / _POINTS
        values = np.interp(ranks, np.sort(known), sorted([*feature.cuts, *feature.bands.cuts]))
        low, high = np.array(feature.cuts)[[sloped - 1, sloped], None]
        scores = starts.repeat(_POINTS, axis=1)
        scores[sloped] += (ends - starts)[sloped] * ((values - low) / (high - low)).clip(0, 1)
        recorded = weights @ slot_scores(feature, part.rules_on(feature.name)) + part.tally.weight * sum(
            term.coef * term.summary.mean for term in merged if term.summary
        )
        scores += (recorded - weights @ scores.mean(axis=1)) / max(weights[sloped].sum(), 1e-300)
        scores = scores.clip(np.minimum(starts, ends), np.maximum(starts, ends))  # which puts flat lines back
    mean = weights @ scores.mean(axis=1) / part.tally.weight
    return float(weights @ np.abs(scores - mean).mean(axis=1) / part.tally.weight)


def importances(model: AdditiveModel, parts: Sequence[Score]) -> "pl.DataFrame":
    """A feature's mean absolute deviation over its merged lines, plus its share of that of each other term."""
    import polars as pl

    model.require("rows")
    spread = dict.fromkeys(model.names, 0.0)
    for part in parts:
        for name, shape in part.shapes.items():
            spread[name] += _lines_spread(part, shape.feature)
            for term in shape.terms:
                if term.summary and not term.merges:
                    spread[name] += abs(term.coef) * term.summary.spread / len(term.features)
    rows = [(name, value / len(parts)) for name, value in spread.items()]
    frame = pl.DataFrame(rows, schema={"feature": str, "importance": float}, orient="row")
    return frame.sort("importance", descending=True, maintain_order=True)
