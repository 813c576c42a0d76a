"""How uncertain the risk at each total of a bedside score is."""

import numpy as np

from icpath.arrays import Floats
from icpath.design.dependence import group_scatter
from icpath.editing.labelled import LabelledRows
from icpath.errors import warn


def risk_uncertainty(data: LabelledRows, scores: Floats) -> tuple[float, ...]:
    """The covariance of the level and the slope of a logistic regression on the score.

    Class weights make the risks themselves unreal, so there is then none.
    """
    if data.model.settings.get("class_weight") is not None:
        return ()
    groups = data.model.training.groups
    if groups is not None and data.batch.groups is None:
        warn(f"The rows lack {groups!r}, which holds the groups, so the intervals take them as independent.")
    if data.loss.has_baseline:
        return slope_variance(data, scores)
    chances, columns = data.model.target.link.inverse(scores), np.stack([np.ones(len(scores)), scores])
    curvatures = data.weight * chances * (1 - chances)
    covariance = np.linalg.pinv(columns * curvatures @ columns.T, rcond=1e-10)
    slopes = data.weight * (chances - data.binned.response(data.tasks[0])[0])
    if data.batch.groups is not None:
        covariance = covariance @ group_scatter((columns * slopes).T, data.batch.groups) @ covariance
    elif not data.model.training.weights_are_copies:  # Huber's sandwich
        covariance = covariance @ (columns * slopes**2 @ columns.T) @ covariance
    return tuple(covariance[np.triu_indices(2)].tolist())


def slope_variance(data: LabelledRows, scores: Floats) -> tuple[float, ...]:
    """For a Cox regression on the score. Its curvature is taken from the slopes, which are exact, just beside 1."""
    if not (data.model.baselines and data.model.training.weights_are_copies):
        return ()
    target, weight = data.binned.response(data.tasks[0])
    below, above = (data.loss.along(target, weight, scores, scores, step)[1] for step in (-1e-4, 1e-4))
    effect = data.design_effect(scores, scores - np.average(scores, weights=data.weight))
    return 0.0, 0.0, effect * 2e-4 / (above - below) if above > below else 0.0
