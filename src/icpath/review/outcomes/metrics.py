"""How well scores fit their rows, with bootstrap intervals."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import group_places
from icpath.review.outcomes.base import Outcomes
from icpath.review.statistics.estimates import Estimate
from icpath.tables.text import cell_text

_RESAMPLES = 300
_RESAMPLES_FOR_ERROR = 100  # a standard error needs fewer than the ends of an interval do
_MOST_RESAMPLED = 50_000  # distinct rows; from more, a share is resampled and the spread scaled down
_FEWEST_RESAMPLED = 200  # groups, however many rows they have


def _metrics(models: Sequence[Outcomes], weight: Floats) -> Any:
    return [list(each.metrics(weight).values()) for each in models]


def resampled(
    models: Sequence[Outcomes], figures: Callable[[Sequence[Outcomes], Floats], Any] = _metrics, count: int = _RESAMPLES
) -> Floats:
    """Figures of some models on the same resamples of their rows, or of whole groups if they have such.

    By default the figures are [resample, model, metric].
    """
    first, rng = models[0], np.random.default_rng(0)
    rows, weight, squares = _distinct_rows(models)
    if first.clusters is None:
        units, means = np.arange(len(rows)), np.minimum(weight**2 / squares, 1e15)
        each_draw = squares / weight  # the weight of one observation: 1 if weights are copies
    else:
        units = group_places(first.clusters[rows])
        means, each_draw = np.ones(units.max() + 1), weight
    share, whole = 1.0, np.array(figures(models, first.weight))
    if first.clusters is not None and len(means) < 2:
        return np.full((count, *whole.shape), np.nan)
    most = max(_MOST_RESAMPLED * len(means) // len(rows), _FEWEST_RESAMPLED)
    if len(means) > most:
        chosen = rng.choice(len(means), most, replace=False)
        places = np.full(len(means), -1)
        places[chosen] = np.arange(most)
        kept = places[units] >= 0
        share, means, units = weight[kept].sum() / weight.sum(), means[chosen], places[units[kept]]
        rows, each_draw, weight = rows[kept], each_draw[kept], weight[kept]
    merged = [each.take(rows) for each in models]

    def measure(counts: Floats) -> Floats:
        return np.array(figures(merged, counts))

    draws = (rng.poisson(means)[units] * each_draw for _ in range(count))
    spread = np.array([measure(counts if counts.any() else weight) for counts in draws]) - measure(weight)
    return np.asarray(whole + spread * math.sqrt(share))


def _distinct_rows(models: Sequence[Outcomes]) -> tuple[Array, Floats, Floats]:
    """The first of each set of rows that are alike and of one group, and the set's sums of weights and of squares."""
    first = models[0]
    frame = pl.DataFrame(np.column_stack([*first.facts, *(each.scores for each in models)]), orient="row")
    if first.clusters is not None:
        frame = frame.with_columns(cluster=first.clusters)
    frame = frame.with_columns(weight=first.weight, squares=first.weight**2 / first.copies).with_row_index()
    sets = frame.group_by(frame.columns[1:-2], maintain_order=True).agg(pl.first("index"), pl.sum("weight", "squares"))
    return sets["index"].to_numpy(), sets["weight"].to_numpy(), sets["squares"].to_numpy()


def interval(draws: Floats) -> tuple[float, float]:
    """The middle 95% of the draws that are defined."""
    low, high = np.quantile(draws[np.isfinite(draws)], [0.025, 0.975]) if np.isfinite(draws).any() else (math.nan,) * 2
    return float(low), float(high)


def quality(outcomes: Outcomes) -> list[dict[str, Any]]:
    """Each metric's value, its 95% interval, and the baseline that the best constant for these rows reaches."""
    draws, plain = resampled([outcomes])[:, 0], outcomes.without_rules().metrics()
    return [
        {
            "metric": name,
            "value": value,
            **dict(zip(("low", "high"), interval(own), strict=True)),
            "baseline": plain[name],
        }
        for (name, value), own in zip(outcomes.metrics().items(), draws.T, strict=True)
    ]


def discrimination(outcomes: Outcomes) -> Estimate:
    """How well the rows are told apart, with its bootstrap standard error."""
    if math.isnan(value := outcomes.separation(outcomes.weight)):
        return Estimate()
    draws = resampled([outcomes], lambda models, weight: models[0].separation(weight), _RESAMPLES_FOR_ERROR)
    return Estimate(value, float(draws[np.isfinite(draws)].std()) if np.isfinite(draws).any() else math.nan)


def no_better_than_constant(outcomes: Outcomes, found: Sequence[dict[str, Any]]) -> str | None:
    """A sentence, if a model with terms does not beat a constant on these rows. `found` is its `quality`."""
    first = found[0]
    if not outcomes.model.terms or math.isnan(first["value"]):
        return None
    if first["metric"] in ("AUC", "R²", "Harrell's C", "concordance"):  # their baselines do not vary with the sample
        if first["low"] > first["baseline"]:
            return None
        is_worse = first["value"] <= first["baseline"]
    elif not (is_worse := first["value"] >= first["baseline"]):
        return None
    return (
        f"On these held-out rows the model is {'no better' if is_worse else 'not clearly better'} than a constant: "
        f"{first['metric']} {cell_text(first['value'])}, against {cell_text(first['baseline'])}."
    )
