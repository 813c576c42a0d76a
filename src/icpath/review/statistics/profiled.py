"""Regressions under a loss with a baseline of its own, which is refitted too: Cox's, and proportional odds."""

import numpy as np
from scipy.special import expit

from icpath.arrays import Array, Floats
from icpath.losses.cox import Cox
from icpath.losses.ordinal import Ordinal
from icpath.review.statistics.cox_moments import CoxMoments
from icpath.review.statistics.estimates import Estimate
from icpath.review.statistics.response import FreeFit, Response


class ProfiledResponse(Response):
    """The baseline takes up any level, so a constant column has no estimate.

    Standard errors are from the exact information. For sampling weights, and for groups, they are robust.
    A subclass gives the information and the residuals, each less what the baseline takes up.
    """

    def _scatter(self, matrix: Floats, information: Floats) -> Floats:
        if np.array_equal(self.weight, self.copies):
            return information
        pulls = self._residuals(matrix)
        return pulls.T / self.copies @ pulls

    def _least_curvature(self) -> float:
        return float(self.curvatures.mean())

    def effect_of(self, column: Floats) -> Estimate:
        column = column - column.mean()
        return self._tested(self.fit(column[:, None]), column)

    def levelled(self) -> Response:
        return self

    def level_among(self, rows: Array) -> Estimate:
        column = np.zeros(len(self.scores))
        column[rows] = 1
        return self.effect_of(column)


class CoxResponse(ProfiledResponse):
    def fit(self, matrix: Floats) -> FreeFit:
        return super().fit(np.ascontiguousarray(matrix))  # or each step would have to transpose it

    def moments(self, matrix: Floats) -> CoxMoments:
        assert isinstance(self.loss, Cox)
        return CoxMoments(self.loss, self.target, self.weight, self.scores, matrix)

    def _information(self, matrix: Floats) -> Floats:
        return self.moments(matrix).information()

    def _residuals(self, matrix: Floats) -> Floats:
        return self.moments(matrix).residuals()


class OrdinalResponse(ProfiledResponse):
    def _by_ends(self, matrix: Floats) -> tuple[Floats, Floats, list[Floats]]:
        """A row's loss depends on the score less each of the two thresholds around its class.

        This gives the loss's gradients by those two, its curvatures (by each, and mixed), and how the two move with
        each column's coefficient while the thresholds stay at their best.
        """
        assert isinstance(self.loss, Ordinal)
        thresholds = self.loss.settled_on(self.target, self.weight, self.scores).thresholds
        assert thresholds is not None
        ends, places = np.r_[-np.inf, thresholds, np.inf], self.target.astype(np.intp)
        above, beyond = expit(self.scores - ends[places]), expit(self.scores - ends[places + 1])
        odds = (1 / np.expm1(np.minimum(np.diff(ends), 700)))[places]
        gradients = self.weight * np.array([above - 1 - odds, beyond + odds])
        curvatures = self.weight * np.array([above * (1 - above), beyond * (1 - beyond), odds * (1 + odds)])

        def by_class(values: Floats) -> Floats:
            return np.bincount(places, values, len(ends) - 1).astype(float)

        lower, upper, gaps = map(by_class, curvatures)
        steps = np.diff(np.eye(len(thresholds)), axis=0)
        hessian = np.diag(lower[1:] + upper[:-1]) + steps.T * gaps[1:-1] @ steps
        matrix = matrix - matrix.mean(axis=0)
        cross = [by_class(curvatures[0] * each)[1:] + by_class(curvatures[1] * each)[:-1] for each in matrix.T]
        moves = np.pad(np.linalg.lstsq(hessian, np.transpose(cross), rcond=1e-14)[0], [(1, 1), (0, 0)])
        return gradients, curvatures, [matrix - moves[places], matrix - moves[places + 1]]

    def _information(self, matrix: Floats) -> Floats:
        _, curvatures, (lower, upper) = self._by_ends(matrix)
        both = zip((lower, upper, lower - upper), curvatures, strict=True)
        return np.asarray(sum(moves.T * curvature @ moves for moves, curvature in both))

    def _residuals(self, matrix: Floats) -> Floats:
        gradients, _, (lower, upper) = self._by_ends(matrix)
        return np.asarray(-gradients[0][:, None] * lower - gradients[1][:, None] * upper)
