"""Cox's information matrix and score residuals, under Efron's ties and for grouped times."""

import numpy as np
from scipy.special import digamma, zeta

from icpath.arrays import Array, Floats
from icpath.losses.cox import Cox
from icpath.losses.grouped_times import share_borne
from icpath.review.statistics.risk_sets import RiskSets

_FEW_TIES = 1e-4  # of a risk set, below which a sum over the ties is its middle term times their number, to 1e-9


class CoxMoments:
    """The derivatives of the partial likelihood by the coefficients of a matrix's columns, at some scores.

    A `factor` for each cell multiplies the columns at that time. They should be about centred, or digits are lost.

    Efron's k-th tied event, from 0, faces a risk set of ``size - k`` equal shares. The columns' mean in that set is
    ``own + rest / (size - k)``, where `own` is their mean among the tied events. So each sum over k has a closed form,
    and a weight of a million costs no more than a weight of one.

    Attributes
    ----------
    hazards, spared : ndarray
        By cell: its hazard, and how much of that a tied event does not bear.
    totals : ndarray
        By cell, the curvature that the baseline takes up.
    pulls, curvatures : ndarray
        By row, the first and second derivative of its event's own term.
    """

    def __init__(self, loss: Cox, risk_intervals: Array, weight: Floats, scores: Floats, matrix: Floats) -> None:
        self.sets = sets = RiskSets.of(risk_intervals, loss.starts, weight)
        self.matrix = np.ascontiguousarray(matrix)  # sums by cell read it a row at a time
        scores = np.maximum(scores - scores.max(), -200)
        self.risks = risks = weight * np.exp(scores)
        baseline, event_weight = loss.hazards_on(risk_intervals, weight, scores), sets.of_events(weight)
        is_used = event_weight > 0
        if baseline.grouped is not None:
            is_used &= baseline.grouped == 0
        tied = np.where(is_used, sets.of_events(risks), 1.0)
        whole = np.where(is_used, np.maximum(sets.at_risk(risks), tied), 1.0)
        ties = np.where(is_used, baseline.ties, 1.0)
        size = whole / tied * ties
        self.own = sets.of_events(self.matrix, risks) / tied[:, None]
        self.rest = (sets.at_risk(self.matrix, risks) - whole[:, None] * self.own) * (is_used * ties / tied)[:, None]
        middle, many = size - (ties - 1) / 2, (ties != 1) & (ties > _FEW_TIES * size)
        inverses, squares = 1 / middle, 1 / middle**2  # the means over k of 1 / (size - k), and of its square
        first, last = size[many] - ties[many] + 1, size[many] + 1
        inverses[many] = (digamma(last) - digamma(first)) / ties[many]
        squares[many] = (zeta(2, first) - zeta(2, last)) / ties[many]
        self.inverses, self.squares, self.totals = inverses, squares, is_used * event_weight
        scale = self.totals / tied
        self.hazards, self.spared = scale * ties * inverses, scale * (size * inverses - 1)
        self.rest_hazards, self.rest_spared = scale * ties * squares, scale * (size * squares - inverses)
        self.pulls, self.curvatures = weight * sets.events, np.zeros(len(weight))
        if baseline.grouped is not None:
            self._add_grouped(baseline.grouped, baseline.ties, scores)

    def _add_grouped(self, hazards: Floats, ties: Floats, scores: Floats) -> None:
        """A cell that stands for an interval is a complementary log-log regression on the rows at risk.

        Its own intercept makes the columns count from their mean under the curvatures, which takes the place of `own`.
        """
        sets, is_grouped = self.sets, hazards > 0
        spared = hazards * (1 - share_borne(np.maximum(ties, 1)))
        borne = (hazards[sets.exits] * np.exp(scores)).clip(1e-300, 700)  # next to 0 in the other cells
        self.pulls *= borne / np.expm1(borne)
        self.curvatures = self.pulls * (borne / -np.expm1(-borne) - 1)
        columns = np.column_stack([np.ones(len(scores)), self.matrix])
        sums = hazards[:, None] * sets.at_risk(columns, self.risks) + sets.of_events(columns, self.curvatures)
        sums -= spared[:, None] * sets.of_events(columns, self.risks)
        self.own[is_grouped] = sums[is_grouped, 1:] / np.maximum(sums[is_grouped, :1], 1e-300)
        self.hazards += hazards
        self.spared += spared
        self.totals += sums[:, 0]

    def _borne(self, hazards: Floats, spared: Floats) -> Floats:
        """By row: its risk times the hazards while it is at risk, less what a tied event is spared."""
        sets = self.sets
        borne = sets.over_intervals(hazards)
        borne -= spared.take(sets.exits * sets.events, axis=0)  # the first cell spares nothing
        np.multiply(borne.T, self.risks, out=borne.T)
        return borne

    def information(self, factor: Floats | float = 1.0) -> Floats:
        """No factor may be negative."""
        factors = np.broadcast_to(factor, self.hazards.shape)
        curvatures = self._borne(factors * self.hazards, factors * self.spared)
        curvatures += factors[self.sets.exits] * self.curvatures
        totals = factors * self.totals
        cross = self.own.T * (totals * self.inverses) @ self.rest
        means = self.own.T * totals @ self.own + self.rest.T * (totals * self.squares) @ self.rest
        roots = self.matrix * np.sqrt(curvatures.clip(0))[:, None]  # a matrix times itself takes half the time
        return np.asarray(roots.T @ roots - means - cross - cross.T)

    def residuals(self, factor: Floats | float = 1.0) -> Floats:
        """Each row's weighted part in the gradient of the log-likelihood: Lin and Wei's score residuals."""
        factors, exits = np.broadcast_to(factor, self.hazards.shape), self.sets.exits
        hazards, spared, own, rest = factors * self.hazards, factors * self.spared, self.own.T, self.rest.T
        found = self._borne(
            (hazards * own + factors * self.rest_hazards * rest).T, (spared * own + factors * self.rest_spared * rest).T
        )
        pulls = factors[exits] * self.pulls
        found += (pulls - self._borne(hazards, spared))[:, None] * self.matrix
        found -= pulls[:, None] * (own + self.inverses * rest).T[exits]
        return found
