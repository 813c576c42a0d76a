"""What every loss can be asked. The defaults suit a smooth loss of an amount."""

import abc
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from icpath.arrays import Array, Floats
from icpath.losses.links import IDENTITY, Link


class LossSums(NamedTuple):
    """Weighted sums over rows of the loss, and of its derivatives by each row's score."""

    loss: float
    gradient: float
    curvature: float
    squared_gradient: float


@dataclass(frozen=True)
class Loss(abc.ABC):
    """A convex loss of scores and targets, which is never negative.

    It is handed all the scores of a partition at once, and partitions' results are added.

    Attributes
    ----------
    parameter : float or None
        The margin, quantile, delta or power, which the estimators' `option` sets.
    has_kink : bool
        Such a loss needs all rows in memory, and must define `smoothed` and `kink_search`.
    has_constant_curvature : bool
        Whether one Gram matrix serves a whole fit.
    is_robust : bool
        Whether a target far from its score pulls no harder for being further.
    has_baseline : bool
        Whether it is a `BaselineLoss`.
    is_for_times : bool
        Whether its target is a time to an event.
    """

    name: ClassVar[str]
    link: ClassVar[Link] = IDENTITY
    option: ClassVar[str | None] = None
    classifies: ClassVar[bool] = False
    has_constant_curvature: ClassVar[bool] = False
    is_robust: ClassVar[bool] = False
    is_for_counts: ClassVar[bool] = False
    has_baseline: ClassVar[bool] = False
    is_for_times: ClassVar[bool] = False

    parameter: float | None = None

    @abc.abstractmethod
    def derivatives(self, target: Array, weight: Array | None, scores: Array) -> tuple[Floats, LossSums]:
        """Each row's weighted gradient and curvature, as two columns, and the sums."""

    @property
    @abc.abstractmethod
    def of_means(self) -> "Loss":
        """The loss whose best intercept makes the expected targets add up to the real ones."""

    def along(
        self, target: Array, weight: Array | None, scores: Array, change: Array, step: float
    ) -> tuple[float, float, float]:
        """The summed loss at ``scores + step * change``, and its first two derivatives by the step."""
        by_row, sums = self.derivatives(target, weight, scores + step * change)
        return sums.loss, float(by_row[:, 0] @ change), float(by_row[:, 1] @ change**2)

    @property
    def has_kink(self) -> bool:
        return False

    def smoothed(self, width: float) -> Self:
        """A copy whose kink is rounded off over about this many units of score."""
        raise NotImplementedError

    @property
    def for_planning(self) -> "Loss":
        """A quicker loss with nearly the same optimum, under which terms may be chosen."""
        return self

    @property
    def least_planning_width(self) -> float:
        """Of the smoothed copy under which terms are chosen."""
        return 0.0

    @property
    def is_for_severity(self) -> bool:
        """Whether every row has a loss, so that any exposure is its number of claims."""
        return False

    @property
    def variance_follows_mean(self) -> bool:
        return self.link != IDENTITY

    def kink_search(
        self, target: Array, weight: Array | None, scores: Array, change: Array, limit: float, *parabola: float
    ) -> float:
        """The best step up to `limit`, once a parabola of that gradient and curvature is added."""
        raise NotImplementedError

    def check_parameter(self) -> None:  # noqa: B027
        """Refuse a parameter, known to be positive, that this loss cannot take."""

    def check_range(self, least: float, greatest: float) -> None:  # noqa: B027
        """Refuse a target that this loss cannot take."""

    def scaled_to(self, values: Array, weights: Array | None) -> Self:
        """With any default that depends on the target filled in."""
        return self

    def score_of_mean(self, mean: float) -> float:
        return self.link.of(mean)

    def best_constant(self, target: Floats, weight: Floats, offset: Floats) -> float:
        """The intercept of a model without terms, which quality is measured against."""
        return float(np.average(target - offset, weights=weight))

    def dispersion(self, sums: LossSums) -> float:
        """The amount of this loss that is worth one unit of log-likelihood: Pearson's estimate."""
        return sums.squared_gradient / max(sums.curvature, 1e-300)

    def ridge_unit(self, sums: LossSums, total_weight: float) -> float:
        """The ridge that states the same belief about a term's size as a ridge of 1 on log-odds."""
        return max(sums.curvature, 1e-300) / total_weight

    def rate_unit(self, mean: float, sums: LossSums, total_weight: float) -> float:
        """The difference in base rates that goes with a score of 1, or with one standard deviation."""
        return math.sqrt(sums.squared_gradient * total_weight) / max(sums.curvature, 1e-300)

    def explainable(self, loss: float) -> float:
        """About how much of a summed loss terms could take away, by which gains are judged to be small."""
        return loss

    def typical_change(self, mean_loss: float) -> float:
        """About how far scores must move to change a loss of this size by as much again."""
        return math.sqrt(2 * mean_loss) if self.link == IDENTITY else 1.0

    def metrics(self, mean_loss: float) -> dict[str, float]:
        """Its own measures of quality, which come before the general ones."""
        return {}

    @property
    def quantile(self) -> float | None:
        """The quantile of the target that it predicts; None for a mean."""
        return None

    @property
    def predicts_outcomes(self) -> bool:
        """Whether its predictions can be set against outcomes, as a mere margin cannot."""
        return self.link.gives_probabilities or not self.classifies

    def predicted(self, target_name: str) -> str:
        """What a regression's score predicts, in words."""
        return target_name


class BaselineLoss(Loss):
    """A loss with parameters of its own in the place of an intercept: a baseline hazard, or the classes' thresholds.

    They are always at their best for the scores, so a shift of all scores changes nothing. The loss and its gradient
    are exact. The curvatures are those with the baseline held still, so they overstate the true curvature.

    Over several partitions, `settled` finds the baseline from their sums, and each then gives its own derivatives.
    A copy that is not settled takes the rows that it is handed for all that there are.
    """

    has_baseline = True

    @abc.abstractmethod
    def baseline_sums(self, target: Array, weight: Array | None, scores: Array) -> Floats:
        """What some rows say of the baseline. Those of several parts add up."""

    @abc.abstractmethod
    def settled(self, total: Callable[[Self], Floats], last: Self | None = None) -> Self:
        """A copy with the best baseline. `total` gives a copy's sums over all rows; `last` was for nearby scores."""

    @property
    @abc.abstractmethod
    def for_groups(self) -> Loss:
        """The plain loss that a group's effect follows while the baseline is held still."""

    def settled_on(self, target: Array, weight: Array | None, scores: Array) -> Self:
        """For all the rows at once."""
        return self.settled(lambda each: each.baseline_sums(target, weight, scores))

    def along(
        self, target: Array, weight: Array | None, scores: Array, change: Array, step: float
    ) -> tuple[float, float, float]:
        by_row, sums = self.derivatives(target, weight, scores + step * change)
        centred = change - float(by_row[:, 1] @ change) / max(sums.curvature, 1e-300)
        return sums.loss, float(by_row[:, 0] @ centred), float(by_row[:, 1] @ centred**2)

    @property
    def of_means(self) -> Loss:
        return self

    def score_of_mean(self, mean: float) -> float:
        return 0.0

    def best_constant(self, target: Floats, weight: Floats, offset: Floats) -> float:
        return 0.0

    def dispersion(self, sums: LossSums) -> float:
        return 1.0

    def ridge_unit(self, sums: LossSums, total_weight: float) -> float:
        return 1.0

    def rate_unit(self, mean: float, sums: LossSums, total_weight: float) -> float:
        return sums.curvature / total_weight


def weighted_quantile(values: Array, weights: Array | None, share: float) -> float:
    """The least value with at least that share of the weight at or below it."""
    return float(np.quantile(values, share * (1 - 1e-12), weights=weights, method="inverted_cdf"))
