"""Regressions under a loss with a baseline of its own, which is refitted too: Cox's, and proportional odds."""

import abc
import math
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, expit

from icpath.arrays import Array, Floats
from icpath.losses.cox import Cox
from icpath.losses.ordinal import Ordinal
from icpath.review.statistics.cox_moments import CoxMoments
from icpath.review.statistics.estimates import Estimate
from icpath.review.statistics.response import FreeFit, Response


class ProfiledResponse(Response, abc.ABC):
    """The baseline takes up any level, so a constant column has no estimate.

    Standard errors are from the exact information. For sampling weights, and for groups, they are robust.
    """

    @abc.abstractmethod
    def _residuals(self, matrix: Floats, scores: Floats) -> Floats:
        """Each row's weighted part in the slope by each column, less what the baseline takes up."""

    def _scatter(self, matrix: Floats, scores: Floats, by_row: Floats) -> Floats:
        if np.array_equal(self.weight, self.copies):
            return self._information(matrix, scores, by_row)
        pulls = self._residuals(matrix, scores)
        return np.asarray(pulls.T / self.copies @ pulls)

    def _least_curvature(self, by_row: Floats) -> float:
        return float(by_row[:, 1].mean())

    def _p_of_gain(self, fit: FreeFit, scores: Floats, column: Floats) -> float:
        by_row, sums = self.loss.derivatives(self.target, self.weight, scores)
        variance = self._scatter(column[:, None], scores, by_row).item() * self._design_effect(column, scores)
        by_ratio = (
            2 * max(sums.loss - fit.loss, 0.0) * max(self._information(column[:, None], scores, by_row).item(), 0)
        )
        return float(chdtrc(1, min(by_ratio, float(by_row[:, 0] @ column) ** 2) / variance)) if variance > 0 else 1.0

    def _with_column(self, column: Floats) -> tuple[FreeFit, float]:
        fit = self.fit(column[:, None], self.scores)
        return fit, self._p_of_gain(fit, self.scores, column)

    def level(self) -> Estimate:
        return Estimate()

    def levelled(self) -> Self:
        return self

    def level_among(self, rows: Array) -> Estimate:
        column = np.zeros(len(self.scores))
        column[rows] = 1
        fit, p_value = self._with_column(column)
        found = fit.estimate(np.ones(1))
        is_endless = math.isnan(found.value) and fit.coef[0]
        return Estimate(math.copysign(math.inf, fit.coef[0]) if is_endless else found.value, found.error, p_value)

    def slope(self) -> Estimate:
        fit, p_value = self._with_column(self._centred())
        found = fit.estimate(np.ones(1), 1.0)
        return found if math.isnan(found.value) else replace(found, p_value=p_value)

    def level_and_slope(self) -> tuple[float, float]:
        return math.nan, self.fit(self._centred()[:, None], self.scores).estimate(np.ones(1), 1.0).value


class CoxResponse(ProfiledResponse):
    def moments(self, matrix: Floats, scores: Floats) -> CoxMoments:
        assert isinstance(self.loss, Cox)
        return CoxMoments(self.loss, self.target, self.weight, scores, matrix)

    def _information(self, matrix: Floats, scores: Floats, by_row: Floats) -> Floats:
        return self.moments(matrix, scores).information()

    def _residuals(self, matrix: Floats, scores: Floats) -> Floats:
        return self.moments(matrix, scores).residuals()


class OrdinalResponse(ProfiledResponse):
    def _by_ends(self, matrix: Floats, scores: Floats) -> tuple[Floats, Floats, list[Floats]]:
        """A row's loss depends on the score less each of the two thresholds around its class.

        This gives the loss's slopes by those two, its curvatures (by each, and mixed), and how the two move with
        each column's coefficient while the thresholds stay at their best.
        """
        assert isinstance(self.loss, Ordinal)
        thresholds = self.loss.settled_on(self.target, self.weight, scores).thresholds
        assert thresholds is not None
        ends, places = np.r_[-np.inf, thresholds, np.inf], self.target.astype(np.intp)
        above, beyond = expit(scores - ends[places]), expit(scores - ends[places + 1])
        odds = (1 / np.expm1(np.minimum(np.diff(ends), 700)))[places]
        slopes = self.weight * np.array([above - 1 - odds, beyond + odds])
        curvatures = self.weight * np.array([above * (1 - above), beyond * (1 - beyond), odds * (1 + odds)])

        def by_class(values: Floats) -> Floats:
            return np.bincount(places, values, len(ends) - 1).astype(float)

        lower, upper, gaps = map(by_class, curvatures)
        steps = np.diff(np.eye(len(thresholds)), axis=0)
        hessian = np.diag(lower[1:] + upper[:-1]) + steps.T * gaps[1:-1] @ steps
        matrix = matrix - matrix.mean(axis=0)
        cross = [by_class(curvatures[0] * each)[1:] + by_class(curvatures[1] * each)[:-1] for each in matrix.T]
        moves = np.pad(np.linalg.lstsq(hessian, np.transpose(cross), rcond=1e-14)[0], [(1, 1), (0, 0)])
        return slopes, curvatures, [matrix - moves[places], matrix - moves[places + 1]]

    def _information(self, matrix: Floats, scores: Floats, by_row: Floats) -> Floats:
        _, curvatures, (lower, upper) = self._by_ends(matrix, scores)
        both = zip((lower, upper, lower - upper), curvatures, strict=True)
        return np.asarray(sum(moves.T * curvature @ moves for moves, curvature in both))

    def _residuals(self, matrix: Floats, scores: Floats) -> Floats:
        slopes, _, (lower, upper) = self._by_ends(matrix, scores)
        return np.asarray(-slopes[0][:, None] * lower - slopes[1][:, None] * upper)
