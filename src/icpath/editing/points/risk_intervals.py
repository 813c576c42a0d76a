"""How uncertain the risk at each total of a bedside score is."""

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.dependence import group_scatter
from icpath.editing.labelled import LabelledRows
from icpath.errors import warn
from icpath.model.additive import AdditiveModel


def risk_uncertainty(data: LabelledRows, scores: Floats, unrounded: AdditiveModel) -> tuple[float, ...]:
    """The covariance of the level and the slope of a logistic regression on the score, plus the scatter about it.

    Class weights make the risks themselves unreal, so there is then none.
    """
    if data.model.options.class_weight is not None:
        return ()
    groups = data.model.training.groups
    if groups is not None and data.batch.groups is None:
        warn(f"The rows lack {groups!r}, which holds the groups, so the intervals take them as independent.")
    if data.loss.has_baseline:
        return slope_variance(data, scores)
    chances, columns = data.model.target.link.inverse(scores), np.stack([np.ones(len(scores)), scores])
    curvatures = data.weight * chances * (1 - chances)
    information = columns * curvatures @ columns.T
    covariance = np.linalg.pinv(information, rcond=1e-10)
    slopes = data.weight * (chances - data.binned.response(data.tasks[0])[0])
    if data.batch.groups is not None:
        covariance = covariance @ group_scatter((columns * slopes).T, data.batch.groups) @ covariance
    elif not data.model.training.weights_are_copies:  # Huber's sandwich
        covariance = covariance @ (columns * slopes**2 @ columns.T) @ covariance
    design_effect = float(np.trace(covariance @ information)) / 2
    covariance[0, 0] += _scatter_of_totals(data, scores, curvatures, unrounded, design_effect)
    return tuple(covariance[np.triu_indices(2)].tolist())


def _scatter_of_totals(
    data: LabelledRows, scores: Floats, curvatures: Floats, unrounded: AdditiveModel, design_effect: float
) -> float:
    """The mean square by which the totals' true log-odds leave a straight line, as points are rounded estimates.

    A total's log-odds are about x @ coef, where x holds the terms' means among its rows. With r the part of x that no
    line through the totals explains, the rounding adds (r @ coef)**2, and the estimation r @ covariance @ r.
    """
    (part,), table = unrounded.parts, data.rows_in(unrounded).table
    terms = [rule for rule in part.rules if rule.coef]
    distinct, places = np.unique(scores.round(9), return_inverse=True)
    weights = np.bincount(places, curvatures).astype(float)
    if len(distinct) < 3 or not terms or not weights.sum():
        return 0.0
    values = np.array([part.term_values(term, table) for term in terms], dtype=float)
    values -= (values @ curvatures)[:, None] / weights.sum()
    covariance = design_effect * np.linalg.pinv(values * curvatures @ values.T, rcond=1e-10, hermitian=True)

    roots = np.sqrt(np.maximum(weights, 1e-300))[:, None]  # each total counts by its curvature
    means = np.transpose([np.bincount(places, own * curvatures) for own in values]) / roots
    line = np.c_[np.ones(len(distinct)), distinct] * roots
    unexplained = means - line @ np.linalg.lstsq(line, means, rcond=None)[0]
    by_rounding = np.square(unexplained @ [term.coef for term in terms]).sum()
    by_estimation = (unexplained @ covariance * unexplained).sum()
    return float((by_rounding + by_estimation) / weights.sum())


def slope_variance(data: LabelledRows, scores: Floats) -> tuple[float, ...]:
    """For a Cox regression on the score. Its curvature is taken from the slopes, which are exact, just beside 1."""
    if not (data.model.baselines and data.model.training.weights_are_copies):
        return ()
    target, weight = data.binned.response(data.tasks[0])
    below, above = (data.loss.along(target, weight, scores, scores, step)[1] for step in (-1e-4, 1e-4))
    effect = data.design_effect(scores, scores - np.average(scores, weights=data.weight))
    return 0.0, 0.0, effect * 2e-4 / (above - below) if above > below else 0.0
