"""How well scores fit their rows, with bootstrap intervals."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.survival import Times
from icpath.review.statistics.estimates import Estimate, dense_ranks
from icpath.tables.text import cell_text

_RESAMPLES = 300
RESAMPLES_FOR_ERROR = 100  # a standard error needs fewer than the ends of an interval do
_MOST_RESAMPLED = 50_000  # distinct rows; from more, a share is resampled and the spread scaled down
# With so many distinct rows and events a metric is normal. The ends of its interval are then about as sure from the
# mean and spread of 100 resamples (to 9% of its half width) as from the percentiles of 300 (to 8%).
_ROWS_FOR_NORMAL, _EVENTS_FOR_NORMAL = 10_000, 1_000
_FEWEST_RESAMPLED = 200  # groups, however many rows they have


def resampled(
    models: Sequence[Outcomes],
    figures_of: Callable[[Sequence[Outcomes]], Callable[[Floats], Any]],
    count: int = _RESAMPLES,
) -> tuple[Floats, Floats]:
    """Figures of some models on their rows, and on each resample of those, or of whole groups if they have such.

    `figures_of` takes the models on some of the rows, and gives their figures as a function of the rows' weights.
    The resamples are those of the Poisson bootstrap.
    """
    first, rng = models[0], np.random.default_rng(0)
    rows, weight, squares = _distinct_rows(models)
    whole = np.array(figures_of(models)(first.weight))
    if first.clusters is None:
        units, means = np.arange(len(rows)), np.minimum(weight**2 / squares, 1e15)
        each_draw = squares / weight  # the weight of one observation: 1 if weights are copies
    else:
        units = dense_ranks(first.clusters[rows])
        means, each_draw = np.ones(units.max() + 1), weight
        if len(means) < 2:
            return whole, np.full((count, *whole.shape), np.nan)
    if len(means) > _ROWS_FOR_NORMAL and first.events()[0] >= _EVENTS_FOR_NORMAL:
        count = RESAMPLES_FOR_ERROR
    share, most = 1.0, max(_rows_to_resample(first) * len(means) // len(rows), _FEWEST_RESAMPLED)
    if len(means) > most:
        chosen = rng.choice(len(means), most, replace=False)
        places = np.full(len(means), -1)
        places[chosen] = np.arange(most)
        kept = places[units] >= 0
        share, means, units = weight[kept].sum() / weight.sum(), means[chosen], places[units[kept]]
        rows, each_draw, weight = rows[kept], each_draw[kept], weight[kept]
    figures = figures_of([each.take(rows) for each in models])
    draws = (rng.poisson(means)[units] * each_draw for _ in range(count))
    spread = np.array([figures(counts if counts.any() else weight) for counts in draws]) - figures(weight)
    return whole, whole + spread * math.sqrt(share)


def _rows_to_resample(outcomes: Outcomes) -> int:
    """Survival's metrics cost the most. They are also bounded, so their spread shows in fewer rows than a cost's."""
    if not isinstance(outcomes, Times) or outcomes.stratum.any():
        return _MOST_RESAMPLED
    early = float(np.mean(outcomes.target & (outcomes.time <= min(outcomes.horizons))))
    return int(np.clip(2 * _EVENTS_FOR_NORMAL / max(early, 1e-9), _ROWS_FOR_NORMAL, _MOST_RESAMPLED))


def metrics_of(models: Sequence[Outcomes]) -> Callable[[Floats], list[list[float]]]:
    """For `resampled`: by model and metric."""
    return lambda weight: [list(each.metrics_under(weight).values()) for each in models]


def _distinct_rows(models: Sequence[Outcomes]) -> tuple[Array, Floats, Floats]:
    """The first of each set of rows that are alike and of one group, and the set's sums of weights and of squares."""
    first = models[0]
    frame = pl.DataFrame(np.column_stack([*first.facts, *(each.scores for each in models)]), orient="row")
    if first.clusters is not None:
        frame = frame.with_columns(cluster=first.clusters)
    frame = frame.with_columns(weight=first.weight, squares=first.weight**2 / first.copies).with_row_index()
    sets = frame.group_by(frame.columns[1:-2], maintain_order=True).agg(pl.first("index"), pl.sum("weight", "squares"))
    return sets["index"].to_numpy(), sets["weight"].to_numpy(), sets["squares"].to_numpy()


def interval(draws: Floats) -> dict[str, float]:
    """The middle 95% of the draws that are defined. The fewer that `resampled` makes of many rows are normal."""
    defined = draws[np.isfinite(draws)]
    if len(draws) == len(defined) == RESAMPLES_FOR_ERROR:
        found = Estimate(float(draws.mean()), float(draws.std(ddof=1)))
        return {"low": found.low, "high": found.high}
    low, high = np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else (math.nan, math.nan)
    return {"low": low, "high": high}


def quality(outcomes: Outcomes) -> list[dict[str, Any]]:
    """Each metric's value, its 95% interval, and the baseline that the best constant for these rows reaches."""
    values, draws = resampled([outcomes], metrics_of)
    return [
        {"metric": name, "value": values[0, place].item(), **interval(draws[:, 0, place]), "baseline": baseline}
        for place, (name, baseline) in enumerate(outcomes.without_rules().metrics().items())
    ]


def discrimination(outcomes: Outcomes) -> Estimate:
    """How well the rows are told apart, with its bootstrap standard error."""
    if math.isnan(outcomes.separation(outcomes.weight)):
        return Estimate()
    value, draws = resampled([outcomes], lambda models: models[0].separation, RESAMPLES_FOR_ERROR)
    defined = draws[np.isfinite(draws)]
    return Estimate(value.item(), float(defined.std()) if len(defined) else math.nan)


def no_better_than_constant(outcomes: Outcomes, found: Sequence[dict[str, Any]]) -> str | None:
    """A sentence, if a model with terms does not beat a constant on these rows. `found` is its `quality`."""
    first = found[0]
    if not outcomes.model.terms or math.isnan(first["value"]):
        return None
    if first["metric"] == outcomes.discrimination:  # its baseline does not vary with the sample
        is_better, is_worse = first["low"] > first["baseline"], first["value"] <= first["baseline"]
    else:  # a loss
        is_worse = first["value"] >= first["baseline"]
        is_better = not is_worse
    if is_better:
        return None
    return (
        f"On these held-out rows the model is {'no better' if is_worse else 'not clearly better'} than a constant: "
        f"{first['metric']} {cell_text(first['value'])}, against {cell_text(first['baseline'])}."
    )
