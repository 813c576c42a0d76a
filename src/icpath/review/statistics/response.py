"""One score against its outcomes: small regressions, free of constraints and ridge, with their standard errors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import betainc, chdtrc

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import design_effect, group_scatter
from icpath.losses.base import Loss, LossSums, weighted_quantile
from icpath.review.statistics.estimates import Z_95, Estimate, effective_sample_size

# Where no row of a line has an event, each Newton step lowers its curvature by a factor of e. After about 23 steps
# that is below _FLAT, and the line counts as one that these rows cannot estimate.
_MOST_STEPS, _FLAT = 60, 1e-10
_MOST_HALVINGS = 40  # of one step
_SETTLED = 1e-16  # of the loss: a step that promises less is lost in rounding


@dataclass(frozen=True, eq=False)
class FreeFit:
    """`unknown` holds, as columns, the directions in which the rows say nothing of the coefficients."""

    coef: Floats
    covariance: Floats
    unknown: Floats
    sizes: Floats  # of the matrix's columns
    fitted: "Response"  # at the best scores

    def estimate(self, contrast: Floats, start: float = 0.0) -> Estimate:
        """Of `start` plus a weighted sum of the coefficients, with Wald's test against zero."""
        scaled = contrast / self.sizes
        if not scaled.any() or np.abs(scaled @ self.unknown).max(initial=0) > 1e-4 * np.abs(scaled).max():
            return Estimate()
        value, variance = start + float(contrast @ self.coef), max(float(contrast @ self.covariance @ contrast), 0.0)
        return Estimate(value, math.sqrt(variance), float(chdtrc(1, value**2 / variance)) if variance else math.nan)


@dataclass(frozen=True, eq=False)
class Response:
    """With an exposure, `target` is a rate and `weight` includes the exposure.

    Attributes
    ----------
    offset : ndarray
        The part of `scores` that the model did not fit.
    copies : ndarray
        How many observations each row stands for.
    dispersion : ndarray or None
        The variance of each row's gradient of the loss, over its curvature. None leaves that to the rows' own
        errors, as White's standard errors do.
    clusters : ndarray or None
        Each row's group. Standard errors and tests allow for any dependence within one.
    """

    loss: Loss
    target: Floats
    weight: Floats
    scores: Floats
    offset: Floats
    copies: Floats
    dispersion: Floats | None
    clusters: Array | None = None

    def take(self, rows: Any) -> Self:
        columns = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **columns)

    def moved(self, change: Floats | float) -> Self:
        return replace(self, scores=self.scores + change)

    @cached_property
    def _derivatives(self) -> tuple[Floats, LossSums]:
        return self.loss.derivatives(self.target, self.weight, self.scores)

    @property
    def gradients(self) -> Floats:
        """Of each row's weighted loss, by its score."""
        return self._derivatives[0][:, 0]

    @property
    def curvatures(self) -> Floats:
        return self._derivatives[0][:, 1]

    @property
    def total_loss(self) -> float:
        return self._derivatives[1].loss

    def _variances(self) -> Floats:
        """Of the rows' gradients."""
        return self.gradients**2 / self.copies if self.dispersion is None else self.curvatures * self.dispersion

    def _information(self, matrix: Floats) -> Floats:
        """The loss's curvature by the columns' coefficients."""
        return matrix.T * self.curvatures @ matrix

    def _scatter(self, matrix: Floats, information: Floats) -> Floats:
        """The covariance of the loss's gradient by those coefficients, if the rows are independent."""
        pulls = matrix * np.sqrt(self._variances())[:, None]
        return pulls.T @ pulls

    def _residuals(self, matrix: Floats) -> Floats:
        """Each row's part in that gradient."""
        return matrix * self.gradients[:, None]

    def _design_effect(self, column: Floats) -> float:
        """Of the gradient by one column."""
        if self.clusters is None:
            return 1.0
        return design_effect(self._residuals(column[:, None])[:, 0], self.weight, self.copies, self.clusters)

    def _least_curvature(self) -> float:
        """What flatness is judged against, if no column has more."""
        return 0.0

    def fit(self, matrix: Floats) -> FreeFit:
        """The multiples of the matrix's columns that are best added to the scores, by Newton's method."""
        sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        sizes[sizes == 0] = 1
        matrix, coef, best, flat = matrix / sizes, np.zeros(len(sizes)), self, 0.0
        for _ in range(_MOST_STEPS):
            information = best._information(matrix)
            values, vectors = np.linalg.eigh(information)
            flat = max(flat, _FLAT * max(values[-1], best._least_curvature()))
            known = values > flat
            inverse = vectors[:, known] / values[known] @ vectors[:, known].T
            gradient = best.gradients @ matrix
            step = -inverse @ gradient
            promises = -gradient @ step / 2.0 ** np.arange(_MOST_HALVINGS)  # of ever shorter steps
            for _ in range(np.count_nonzero(promises > _SETTLED * best.total_loss)):
                tried = self.moved(np.dot(matrix, coef + step))
                if tried.total_loss < best.total_loss:
                    break
                step /= 2
            else:
                break
            coef, best = coef + step, tried
        if self.clusters is None:
            scatter = best._scatter(matrix, information)
        else:
            scatter = group_scatter(best._residuals(matrix), self.clusters)
        with np.errstate(over="ignore"):  # where scores are certain and wrong, the variance is endless
            covariance = inverse @ scatter @ inverse / np.outer(sizes, sizes)
        return FreeFit(coef / sizes, covariance, vectors[:, ~known], sizes, best)

    def _tested(self, fit: FreeFit, column: Floats) -> Estimate:
        """The last coefficient of a fit that adds this column to the scores. Infinite if the fit does not end.

        With few events the likelihood-ratio test is too eager on one side, and the score test on the other. So
        its test is the weaker of the two, each scaled for dispersion along the column.
        """
        found = fit.estimate(np.eye(len(fit.coef))[-1])
        is_endless = math.isnan(found.value) and fit.coef[-1]
        information = self._information(column[:, None])
        variance = self._scatter(column[:, None], information).item() * self._design_effect(column)
        by_ratio = 2 * (self.total_loss - fit.fitted.total_loss) * max(information.item(), 0)
        by_score = float(self.gradients @ column) ** 2
        p_value = float(chdtrc(1, min(by_ratio, by_score) / variance)) if variance > 0 else 1.0
        return Estimate(math.copysign(math.inf, fit.coef[-1]) if is_endless else found.value, found.error, p_value)

    @cached_property
    def _levelling(self) -> FreeFit:
        return self.fit(np.ones((len(self.scores), 1)))

    def level(self) -> Estimate:
        """What should be added to every score: calibration in the large. Infinite if only one outcome occurs."""
        return self._tested(self._levelling, np.ones(len(self.scores)))

    def level_among(self, rows: Array) -> Estimate:
        """A few rows' own errors can be small by luck, so they count as no smaller than those of all the rows."""
        some = self.take(rows)
        if self.dispersion is None:
            some = replace(some, dispersion=max(self._own_dispersion, some._own_dispersion) * some.weight / some.copies)
        return some.level()

    @cached_property
    def _own_dispersion(self) -> float:
        return float(self._variances().sum() / (self.curvatures @ (self.weight / self.copies) or math.inf))

    def _centred(self) -> Floats:
        """The model's own part of the scores, about its mean."""
        own = self.scores - self.offset
        varies = np.ptp(own) > 1e-9 * np.abs(self.scores).max()
        return own - self.weight @ own / self.weight.sum() if varies else np.zeros(len(own))

    def spread(self) -> float:
        """The standard deviation of the model's own part of the scores."""
        return math.sqrt(self.weight @ self._centred() ** 2 / self.weight.sum())

    def _beside_level(self, column: Floats) -> FreeFit:
        return self.levelled().fit(np.array([np.ones(len(column)), column]).T)

    def effect_of(self, column: Floats) -> Estimate:
        """The multiple of a column that is best added to the scores, beside a new level."""
        levelled = self.levelled()
        mean = levelled.curvatures @ column / (levelled.curvatures.sum() or 1)
        return levelled._tested(self._beside_level(column), column - mean)

    def slope(self) -> Estimate:
        """What the scores should be multiplied by, beside a new level. Below 1 they are too extreme."""
        return self._slope

    @cached_property
    def _slope(self) -> Estimate:
        found = self.effect_of(self._centred())
        return replace(found, value=1 + found.value) if math.isfinite(found.value) else Estimate()

    def levelled(self) -> "Response":
        """With the best level, so that what is left is another fault."""
        return self._levelling.fitted

    def straightened(self) -> "Response":
        """With the best level and slope."""
        return self._beside_level(self._centred()).fitted


def slope_of(response: Response | None) -> Estimate:
    return response.slope() if response else Estimate()


class QuantileResponse(Response):
    """A quantile's loss has no curvature, so its level is judged by how many outcomes lie on each side."""

    def level(self) -> Estimate:
        share, errors, total = self.loss.quantile, self.target - self.scores, self.weight.sum()
        assert share is not None
        count = effective_sample_size(self.weight, self.copies) / self._design_effect(np.ones(len(errors)))
        reach = Z_95 * math.sqrt(share * (1 - share) / count)
        low, value, high = (
            weighted_quantile(errors, self.weight, min(max(each, 0), 1))
            for each in (share - reach, share, share + reach)
        )
        # Ties count for neither side. A fit that rounds off the kink leaves them a hair from zero.
        hair = 1e-4 * float(np.average(np.abs(errors), weights=self.weight))
        sides = (errors < -hair, share), (errors > hair, 1 - share)
        counts = [(count * min(self.weight[side].sum() / total, 1), chance) for side, chance in sides]
        tails = [betainc(found, count - found + 1, chance) for found, chance in counts if found]
        return Estimate(value, (high - low) / (2 * Z_95), min(1.0, 2 * float(min(tails, default=1.0))))

    def level_among(self, rows: Array) -> Estimate:
        return self.take(rows).level()

    def slope(self) -> Estimate:
        return Estimate()

    def levelled(self) -> Self:
        return self.moved(self.level().value)

    def straightened(self) -> Self:
        return self.levelled()
