"""The observed risk as a smooth function of the predicted one, with a 95% band."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit

from icpath.arrays import Floats
from icpath.review.outcomes.base import Outcomes, View
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.tables.calibration import with_plain_keys

_POINTS, _SHOWN_EVERY = 41, 10
_FEWEST_EVENTS = 10
_EVENTS_FOR_FOUR_KNOTS = 100
_THREE_KNOTS, _FOUR_KNOTS = (0.1, 0.5, 0.9), (0.05, 0.35, 0.65, 0.95)  # Harrell's quantiles


def _spline_columns(values: Floats, knots: Floats) -> Floats:
    """A restricted cubic spline, which is straight beyond the outer knots. With under three, it is so throughout."""
    columns, cubes = [np.ones(len(values)), values - knots.mean()], np.maximum(values - knots[:, None], 0) ** 3
    slopes = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return np.column_stack([*columns, *(slopes[:-1] - slopes[-1:])])


def _curve(view: View) -> Iterator[dict[str, object]]:
    """A spline of the log-odds is added to them. For survival they are the log cumulative hazard by the horizon."""
    outcomes, response = view.outcomes, view.outcomes.calibration(view.at)
    if response is None or (events := outcomes.events_for(view.at)) < _FEWEST_EVENTS:
        return
    risks, is_survival = outcomes.expected(view.at), bool(outcomes.model.baselines)
    is_known = ~np.isnan(risks)
    response, risks = response.take(is_known), risks[is_known].clip(1e-12, 1 - 1e-12)

    def scores_of(chances: Floats) -> Floats:
        return np.asarray(np.log(-np.log1p(-chances)) if is_survival else logit(chances))

    def risks_of(scores: Floats) -> Floats:
        return np.asarray(-np.expm1(-np.exp(np.minimum(scores, 700))) if is_survival else expit(scores))

    shares = 0.01, 0.99, *(_FOUR_KNOTS if events >= _EVENTS_FOR_FOUR_KNOTS else _THREE_KNOTS)
    least, most, *at_knots = np.quantile(risks, shares, weights=response.weight, method="inverted_cdf")
    if least == most:
        return
    knots, grid = np.unique(scores_of(np.array(at_knots))), np.linspace(least, most, _POINTS)
    fit = response.fit(_spline_columns(scores_of(risks), knots))
    for predicted, score, contrast in zip(grid, scores_of(grid), _spline_columns(scores_of(grid), knots), strict=True):
        found = fit.estimate(contrast, score)
        observed, low, high = risks_of(np.array([found.value, found.low, found.high])).tolist()
        yield {**view.of, "predicted": float(predicted), "observed": observed, "low": low, "high": high}


def calibration_curve_section(outcomes: Outcomes) -> Section | None:
    """From the 1st to the 99th percentile of each prediction that varies, and has enough events."""
    curves = [list(_curve(view)) for view in outcomes.views]
    if not any(curves):
        return None
    shown = with_plain_keys(frame_of([row for own in curves for row in own[::_SHOWN_EVERY]]))
    scale = "log cumulative hazard" if outcomes.model.baselines else "log-odds"
    note = (
        f"The smooth curve is a restricted cubic spline of the predicted {scale}, with up to four knots and a "
        "pointwise 95% band, from the 1st to the 99th percentile of the predicted risk."
    )
    table = frame_of([row for own in curves for row in own])
    return Section("Smooth calibration curve", for_reading(shown, {"predicted", "observed"}), note, table=table)
