"""Proportional odds: the log-odds of a class above the k-th are the score less the k-th threshold."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.losses.base import BaselineLoss, Loss, LossSums
from icpath.losses.compiled import SquaredError
from icpath.losses.links import LOGIT

_LEAST_SHARE = 1e-10  # of the weight, for a class that a fold lacks, so that its thresholds stay finite and apart
_SETTLED = 1e-12  # of the weight: after a Newton step that promises less, the error is near its square
_MOST_STEPS = 100


@dataclass(frozen=True)
class Ordinal(BaselineLoss):
    """Its target is each row's place among the classes, from 0.

    A row's loss is the log loss of lying above the threshold below its class, that of lying below the one above, and
    ``-log(1 - exp(-gap))`` for the gap between the two.
    """

    name, link, classifies = "ordinal", LOGIT, True

    n_classes: int = field(default=2, compare=False, repr=False)
    thresholds: Floats | None = field(default=None, compare=False, repr=False)

    def baseline_sums(self, target: Array, weight: Array | None, scores: Array) -> Floats:
        """By class: its weight and weighted scores, to start from.

        Once there are thresholds: its weight, and the gradient and curvature of the log loss at each of its two.
        """
        if self.thresholds is not None:
            by_class = np.empty((5, self.n_classes))
            _kernels.ordinal_derivatives(target, weight, scores, self.thresholds, by_class, None)
            return by_class
        places, columns = target.astype(np.intp), [weight, scores if weight is None else weight * scores]
        return np.array([np.bincount(places, each, self.n_classes) for each in columns], dtype=float)

    def settled(self, total: Callable[[Self], Floats], last: Self | None = None) -> Self:
        thresholds = None if last is None else last.thresholds
        if thresholds is None:
            weights, scores = total(replace(self, thresholds=None))
            below = np.cumsum(weights + _LEAST_SHARE * weights.sum())
            thresholds = LOGIT.of_each(below[:-1] / below[-1]) + scores.sum() / below[-1]
        last_step = np.zeros(len(thresholds))
        for _ in range(_MOST_STEPS):
            sums = total(replace(self, thresholds=thresholds))
            gradient, hessian = _threshold_derivatives(thresholds, sums)
            step = -np.linalg.solve(hessian, gradient)
            promised = -float(gradient @ step)
            is_settled = promised <= _SETTLED * sums[0].sum()
            if not is_settled and gradient @ last_step > promised and np.abs(last_step).max() > 0.5:
                last_step = last_step / 2  # a long step has overshot, so go half of it back
                thresholds = thresholds - last_step
                continue
            # No threshold leaps, and no gap loses more than three quarters of itself.
            shrinking = (-np.diff(step) / np.diff(thresholds)).max(initial=0)
            last_step = step / max(1.0, shrinking / 0.75, np.abs(step).max() / 4)
            thresholds = thresholds + last_step
            if is_settled:
                break
        return replace(self, thresholds=thresholds)

    def derivatives(self, target: Array, weight: Array | None, scores: Array) -> tuple[Floats, LossSums]:
        if self.thresholds is None:
            return self.settled_on(target, weight, scores).derivatives(target, weight, scores)
        by_class, by_row = np.empty((5, self.n_classes)), np.empty((len(scores), 2))
        loss, *others = _kernels.ordinal_derivatives(target, weight, scores, self.thresholds, by_class, by_row)
        gaps = -float(by_class[0, 1:-1] @ np.log(-np.expm1(-np.diff(self.thresholds))))
        return by_row, LossSums(loss + gaps, *others)

    @property
    def for_groups(self) -> Loss:
        return SquaredError()

    @property
    def variance_follows_mean(self) -> bool:
        return False


def _threshold_derivatives(thresholds: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """The loss's gradient and curvature by the thresholds, from `Ordinal.baseline_sums`."""
    weights, below_gradients, below_curvatures, above_gradients, above_curvatures = sums
    least = _LEAST_SHARE * weights.sum()
    gradient = -below_gradients[1:] - above_gradients[:-1]
    hessian = np.diag(below_curvatures[1:] + above_curvatures[:-1] + least)
    differences, gaps = np.diff(np.eye(len(thresholds)), axis=0), np.diff(thresholds)
    odds, inner = np.exp(-gaps) / -np.expm1(-gaps), np.maximum(weights[1:-1], least)
    return gradient - (inner * odds) @ differences, hessian + differences.T * (inner * odds * (1 + odds)) @ differences


def ordered_probabilities(scores: Floats, thresholds: Floats) -> Floats:
    """By row and class. As a product, a small one keeps its digits."""
    ends = np.r_[-np.inf, thresholds, np.inf]
    above, below = LOGIT.inverse(scores[:, None] - ends[:-1]), LOGIT.inverse(ends[1:] - scores[:, None])
    return np.asarray(above * below * -np.expm1(-np.diff(ends)))
