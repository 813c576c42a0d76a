"""One score against its outcomes: small regressions, free of constraints and ridge, with their standard errors."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import betainc, chdtrc

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import design_effect, group_scatter
from icpath.losses.base import Loss, weighted_quantile
from icpath.review.statistics.estimates import Z_95, Estimate, worth

# Where no row of a line has an event, each Newton step lowers its curvature by a factor of e. After about 23 steps
# that is below _FLAT, and the line counts as one that these rows cannot estimate.
_MOST_STEPS, _FLAT = 60, 1e-10
_PLAIN_STEPS = 8


@dataclass(frozen=True, eq=False)
class FreeFit:
    """`unknown` holds, as columns, the directions in which the rows say nothing of the coefficients."""

    coef: Floats
    covariance: Floats
    unknown: Floats
    sizes: Floats  # of the matrix's columns
    scores: Floats
    loss: float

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
        The variance of each row's slope of the loss, over its curvature. None leaves that to the rows' own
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

    def _variances(self, by_row: Floats) -> Floats:
        return by_row[:, 0] ** 2 / self.copies if self.dispersion is None else by_row[:, 1] * self.dispersion

    def _information(self, matrix: Floats, scores: Floats, by_row: Floats) -> Floats:
        """The loss's curvature by the columns' coefficients."""
        return np.asarray(matrix.T @ (matrix * by_row[:, 1:]))

    def _scatter(self, matrix: Floats, scores: Floats, by_row: Floats) -> Floats:
        """The covariance of the loss's slopes by those coefficients, if the rows are independent."""
        pulls = matrix * np.sqrt(self._variances(by_row))[:, None]
        return np.asarray(pulls.T @ pulls)

    def _residuals(self, matrix: Floats, scores: Floats) -> Floats:
        """Each row's weighted part in the slope by each column."""
        return np.asarray(matrix * self.loss.derivatives(self.target, self.weight, scores)[0][:, :1])

    def _design_effect(self, column: Floats, scores: Floats) -> float:
        """Of the slope by one column."""
        if self.clusters is None:
            return 1.0
        return design_effect(self._residuals(column[:, None], scores)[:, 0], self.weight, self.copies, self.clusters)

    def _least_curvature(self, by_row: Floats) -> float:
        """What flatness is judged against, if no column has more."""
        return 0.0

    def fit(self, matrix: Floats, base: Floats) -> FreeFit:
        """The multiples of the matrix's columns that are best added to the scores `base`, by Newton's method."""
        sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        sizes[sizes == 0] = 1
        matrix, coef, scores, flat = matrix / sizes, np.zeros(len(sizes)), base, 0.0
        by_row, sums = self.loss.derivatives(self.target, self.weight, scores)
        for _ in range(_MOST_STEPS):
            values, vectors = np.linalg.eigh(self._information(matrix, scores, by_row))
            flat = max(flat, _FLAT * max(values[-1], self._least_curvature(by_row)))
            known = values > flat
            inverse = vectors[:, known] / values[known] @ vectors[:, known].T
            gradient = by_row[:, 0] @ matrix
            step = -inverse @ gradient
            if -gradient @ step <= 1e-16 * sums.loss:
                break
            for share in 0.5 ** np.arange(40):
                tried = base + matrix @ (coef + share * step)
                there = self.loss.derivatives(self.target, self.weight, tried)
                if there[1].loss < sums.loss:
                    break
            else:
                break
            coef, scores, (by_row, sums) = coef + share * step, tried, there
        if self.clusters is None:
            scatter = self._scatter(matrix, scores, by_row)
        else:
            scatter = group_scatter(self._residuals(matrix, scores), self.clusters)
        with np.errstate(over="ignore"):  # where scores are certain and wrong, the variance is endless
            covariance = inverse @ scatter @ inverse / np.outer(sizes, sizes)
        return FreeFit(coef / sizes, covariance, vectors[:, ~known], sizes, scores, sums.loss)

    def _p_of_gain(self, fit: FreeFit, scores: Floats, column: Floats) -> float:
        """The test of `fit` against `scores`, scaled for dispersion along the column that it adds.

        With few events the likelihood-ratio test is too eager on one side, and the score test on the other. So
        this is the weaker of the two.
        """
        by_row, sums = self.loss.derivatives(self.target, self.weight, scores)
        variance = float(self._variances(by_row) @ column**2) * self._design_effect(column, scores)
        by_ratio = 2 * max(sums.loss - fit.loss, 0.0) * float(by_row[:, 1] @ column**2)
        return float(chdtrc(1, min(by_ratio, float(by_row[:, 0] @ column) ** 2) / variance)) if variance > 0 else 1.0

    def _levelling(self) -> FreeFit:
        return self.fit(np.ones((len(self.scores), 1)), self.scores)

    def level(self) -> Estimate:
        """What should be added to every score: calibration in the large. Infinite if only one outcome occurs."""
        fit = self._levelling()
        found = fit.estimate(np.ones(1))
        value = math.copysign(math.inf, fit.coef[0]) if math.isnan(found.value) else found.value
        return Estimate(value, found.error, self._p_of_gain(fit, self.scores, np.ones(len(self.scores))))

    def level_among(self, rows: Array) -> Estimate:
        """A few rows' own errors can be small by luck, so they count as no smaller than those of all the rows."""
        some = self.take(rows)
        if self.dispersion is not None:
            return some.level()
        whole, own = (each._own_dispersion() for each in (self, some))
        return replace(some, dispersion=max(whole, own) * some.weight / some.copies).level()

    def _own_dispersion(self) -> float:
        by_row = self.loss.derivatives(self.target, self.weight, self.scores)[0]
        return float(self._variances(by_row).sum() / (by_row[:, 1] @ (self.weight / self.copies) or math.inf))

    def _centred(self) -> Floats:
        """The model's own part of the scores, about its mean."""
        own = self.scores - self.offset
        varies = np.ptp(own) > 1e-9 * np.abs(self.scores).max()
        return np.asarray((own - self.weight @ own / self.weight.sum()) * varies)

    def spread(self) -> float:
        """The standard deviation of the model's own part of the scores."""
        return math.sqrt(self.weight @ self._centred() ** 2 / self.weight.sum())

    def _with_column(self, column: Floats) -> tuple[FreeFit, float]:
        """The fit of a level and a multiple of the column, and the test of that multiple against zero."""
        levelled = self._levelling()
        fit = self.fit(np.column_stack([np.ones(len(column)), column]), levelled.scores)
        curvature = self.loss.derivatives(self.target, self.weight, levelled.scores)[0][:, 1]
        return fit, self._p_of_gain(fit, levelled.scores, column - curvature @ column / (curvature.sum() or 1))

    def p_of_column(self, column: Floats) -> float:
        """The test that a column says nothing of the outcomes beyond what the scores do."""
        return self._with_column(column)[1]

    def slope(self) -> Estimate:
        """What the scores should be multiplied by, beside a new level. Below 1 they are too extreme."""
        fit, p_value = self._with_column(self._centred())
        found = fit.estimate(np.array([0.0, 1.0]), 1.0)
        return found if math.isnan(found.value) else replace(found, p_value=p_value)

    def level_and_slope(self) -> tuple[float, float]:
        """Their values alone, which is quicker. NaN for one that has no finite value."""
        column, level = self._centred(), self._plain_steps(0.0, None)
        both = level and self._plain_steps(level[0], column)
        if level and both:
            return level[0], 1 + both[1]
        found = self.level().value
        return found if math.isfinite(found) else math.nan, self.slope().value

    def _plain_steps(self, level: float, column: Floats | None) -> tuple[float, float] | None:
        """A level, and a multiple of any column, by whole Newton steps. None unless those settle at once.

        The bootstrap needs hundreds of these, and `fit` takes several times as long over its safeguards.
        """
        multiple, before = 0.0, math.inf
        for _ in range(_PLAIN_STEPS):
            scores = self.scores + (level if column is None else level + multiple * column)
            by_row, sums = self.loss.derivatives(self.target, self.weight, scores)
            if not (sums.loss <= before and sums.curvature > 0):
                return None
            step, along, before = -sums.gradient / sums.curvature, 0.0, sums.loss
            gain = -sums.gradient * step
            if column is not None:
                slope, cross = (column @ by_row).tolist()
                if not (curvature := float(by_row[:, 1] @ column**2) - cross**2 / sums.curvature) > 0:
                    return None
                along = -(slope + cross * step) / curvature
                step, gain = step - along * cross / sums.curvature, gain + curvature * along**2
            level, multiple = level + step, multiple + along
            if gain <= 1e-10 * sums.loss:  # the step just taken squares that error again
                return level, multiple
        return None

    def levelled(self) -> Self:
        """With the best level, so that what is left is another fault."""
        return replace(self, scores=self._levelling().scores)

    def straightened(self) -> Self:
        """With the best level and slope."""
        return replace(self, scores=self._with_column(self._centred())[0].scores)


class QuantileResponse(Response):
    """A quantile's loss has no curvature, so its level is judged by how many outcomes lie on each side."""

    def level(self) -> Estimate:
        share, errors, total = self.loss.quantile, self.target - self.scores, self.weight.sum()
        assert share is not None
        count = worth(self.weight, self.copies) / self._design_effect(np.ones(len(errors)), self.scores)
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

    def level_and_slope(self) -> tuple[float, float]:
        return self.level().value, math.nan

    def levelled(self) -> Self:
        return replace(self, scores=self.scores + self.level().value)

    def straightened(self) -> Self:
        return self.levelled()
