"""The losses that the kernels compute."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.errors import InputError
from icpath.losses.base import Loss, LossSums, weighted_quantile
from icpath.losses.links import LOG, LOGIT


class CompiledLoss(Loss):
    kind: ClassVar[int]  # its place in the kernels' LossKind
    fixed_parameter: ClassVar[float] = 0.0  # for a loss that has no option to set it
    factor: ClassVar[float] = 1.0
    width: float = 0.0  # if positive, a kink is rounded off over about this many units of score

    @property
    def code(self) -> tuple[int, float, float, float]:
        """As the kernels take it."""
        return self.kind, self.parameter or self.fixed_parameter, self.factor, self.width

    @property
    def of_means(self) -> Loss:
        if self.classifies:
            return LogLoss()
        return Poisson() if self.link == LOG else SquaredError()

    def derivatives(self, target: Array, weight: Array | None, scores: Array) -> tuple[Floats, LossSums]:
        by_row = np.empty((len(scores), 2))
        return by_row, LossSums(*_kernels.derivatives(self.code, target, weight, scores, by_row))

    def along(
        self, target: Array, weight: Array | None, scores: Array, change: Array, step: float
    ) -> tuple[float, float, float]:
        return _kernels.along(self.code, target, weight, scores, change, step)


class LogLoss(CompiledLoss):
    name, kind, link, classifies = "log_loss", 0, LOGIT, True

    def best_constant(self, target: Floats, weight: Floats, offset: Floats) -> float:
        centre = self.link.of(min(max(weight @ target / weight.sum(), 1e-12), 1 - 1e-12))
        if not offset.any() or target.min() == target.max():
            return centre
        from scipy.optimize import brentq

        ends = centre - offset.max() - 1, centre - offset.min() + 1
        return float(brentq(lambda intercept: self.derivatives(target, weight, offset + intercept)[1].gradient, *ends))

    def dispersion(self, sums: LossSums) -> float:
        return 1.0

    def ridge_unit(self, sums: LossSums, total_weight: float) -> float:
        return 1.0

    def rate_unit(self, mean: float, sums: LossSums, total_weight: float) -> float:
        return mean * (1 - mean)


class SquaredError(CompiledLoss):
    name, kind, has_constant_curvature = "squared_error", 1, True


class Huber(CompiledLoss):
    name, kind, option, is_robust = "huber", 2, "delta", True

    def scaled_to(self, values: Array, weights: Array | None) -> Self:
        """Huber's own choice, 1.345 standard deviations, with those estimated from the median absolute deviation."""
        if self.parameter is not None:
            return self
        distances = np.abs(values - weighted_quantile(values, weights, 0.5))
        spread = 1.4826 * weighted_quantile(distances, weights, 0.5)
        return replace(self, parameter=1.345 * float(spread or np.average(distances, weights=weights) or 1))


class _Deviance(CompiledLoss):
    """Half the deviance of a law whose variance is the mean to some `power`."""

    kind, link = 3, LOG

    @property
    def power(self) -> float:
        return self.parameter or self.fixed_parameter

    @property
    def is_for_severity(self) -> bool:
        return self.power == 2

    def check_range(self, least: float, greatest: float) -> None:
        if least < 0 or (self.is_for_severity and least == 0):
            wanted = "positive" if self.is_for_severity else "zero or more"
            raise InputError(f"The {self.name} loss needs a target that is {wanted}, but it holds {least:g}.")
        if greatest == 0:
            raise InputError(f"The {self.name} loss needs some positive target, but all are zero.")

    def best_constant(self, target: Floats, weight: Floats, offset: Floats) -> float:
        top = float(offset.max())  # taken out, so that no exponential overflows
        return math.log(max(float(weight @ target), 1e-300) / float(weight @ np.exp(offset - top))) - top

    def ridge_unit(self, sums: LossSums, total_weight: float) -> float:
        return self.dispersion(sums)

    def rate_unit(self, mean: float, sums: LossSums, total_weight: float) -> float:
        return mean

    def metrics(self, mean_loss: float) -> dict[str, float]:
        return {"deviance": 2 * mean_loss}


class Poisson(_Deviance):
    name, fixed_parameter, is_for_counts = "poisson", 1.0, True


class Gamma(_Deviance):
    name, fixed_parameter = "gamma", 2.0


@dataclass(frozen=True)
class Tweedie(_Deviance):
    name, option = "tweedie", "power"
    parameter: float = 1.5

    def check_parameter(self) -> None:
        if not 1 <= self.parameter <= 2:
            raise InputError(f"power must be from 1 to 2, where the loss is convex, not {self.parameter!r}.")


@dataclass(frozen=True)
class _Kinked(CompiledLoss):
    width: float = 0.0

    @property
    def has_kink(self) -> bool:
        return not self.width

    def smoothed(self, width: float) -> Self:
        return replace(self, width=max(width, 1e-150))

    def kink_search(
        self, target: Array, weight: Array | None, scores: Array, change: Array, limit: float, *parabola: float
    ) -> float:
        return _kernels.kink_search(self.code, target, weight, scores, change, limit, *parabola)

    def best_constant(self, target: Floats, weight: Floats, offset: Floats) -> float:
        if self.quantile is None:
            return self.of_means.best_constant(target, weight, offset)
        return weighted_quantile(target - offset, weight, self.quantile)

    def typical_change(self, mean_loss: float) -> float:
        return mean_loss


@dataclass(frozen=True)
class Hinge(_Kinked):
    name, kind, option, classifies = "hinge", 4, "margin", True
    parameter: float = 1.0

    @property
    def least_planning_width(self) -> float:
        return self.parameter  # between the two kinks there must be curvature too, or a plain step looks like chance

    def score_of_mean(self, mean: float) -> float:
        return (2 * mean - 1) * self.parameter

    def rate_unit(self, mean: float, sums: LossSums, total_weight: float) -> float:
        return mean * (1 - mean)


class AbsoluteError(_Kinked):
    name, kind, quantile, is_robust = "absolute_error", 5, 0.5, True
    fixed_parameter, factor = 0.5, 2.0  # twice the pinball loss at the median

    def predicted(self, target_name: str) -> str:
        return f"the median of {target_name}"


@dataclass(frozen=True)
class Quantile(_Kinked):
    name, kind, option, is_robust = "quantile", 5, "quantile", True
    parameter: float = 0.5

    @property
    def quantile(self) -> float:
        return self.parameter

    def check_parameter(self) -> None:
        if self.parameter >= 1:
            raise InputError(f"quantile must lie between 0 and 1, not {self.parameter!r}.")

    def metrics(self, mean_loss: float) -> dict[str, float]:
        return {"pinball loss": mean_loss}

    def predicted(self, target_name: str) -> str:
        return f"the {self.parameter} quantile of {target_name}"
