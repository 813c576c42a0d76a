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

    A `factor` for each cell multiplies the columns at that time.

    Efron's k-th tied event, from 0, faces a risk set of ``size - k`` equal shares. The columns' mean in that set is
    ``own + rest / (size - k)``, where `own` is their mean among the tied events. So each sum over k has a closed form,
    and a weight of a million costs no more than a weight of one.
    """

    def __init__(self, loss: Cox, risk_intervals: Array, weight: Floats, scores: Floats, matrix: Floats) -> None:
        self.sets = sets = RiskSets(risk_intervals, loss.starts, weight)
        self.matrix, self.weight = matrix - matrix.mean(axis=0), weight
        scores = np.maximum(scores - scores.max(), -200)
        self.risks = risks = weight * np.exp(scores)
        self.event_weight = sets.of_events(weight)
        hazards = loss.hazards_on(risk_intervals, weight, scores)
        self._grouped, is_used = None, self.event_weight > 0
        if hazards.grouped is not None:
            self._grouped = _GroupedMoments(sets, hazards.grouped, hazards.ties, scores, self.matrix)
            is_used &= hazards.grouped == 0
        self._is_used = is_used
        tied = np.where(is_used, sets.of_events(risks), 1.0)
        whole = np.where(is_used, np.maximum(sets.at_risk(risks), tied), 1.0)
        self.ties = ties = np.where(is_used, hazards.ties, 1.0)
        self.size = size = whole / tied * ties
        self.scale = is_used * self.event_weight / tied

        weighted = self.matrix * risks[:, None]
        self.own = sets.of_events(weighted) / tied[:, None]
        self.rest = (sets.at_risk(weighted) - whole[:, None] * self.own) * (is_used * ties / tied)[:, None]
        middle, many = size - (ties - 1) / 2, (ties != 1) & (ties > _FEW_TIES * size)
        self.inverses, self.squares = ties / middle, ties / middle**2  # the sums of 1 / (size - k), and of its square
        first, last = size[many] - ties[many] + 1, size[many] + 1
        self.inverses[many], self.squares[many] = digamma(last) - digamma(first), zeta(2, first) - zeta(2, last)

    def _expected(self, factor: Floats | float) -> Floats:
        scale = factor * self.scale
        return _borne(self.sets, self.risks, scale * self.inverses, scale * (self.size * self.inverses / self.ties - 1))

    def information(self, factor: Floats | float = 1.0) -> Floats:
        each = factor * self._is_used * self.event_weight / self.ties
        cross = self.own.T * (each * self.inverses) @ self.rest
        means = self.own.T * (each * self.ties) @ self.own + self.rest.T * (each * self.squares) @ self.rest
        found = np.asarray(self.matrix.T * self._expected(factor) @ self.matrix - means - cross - cross.T)
        return found + self._grouped.information(factor) if self._grouped else found

    def residuals(self, factor: Floats | float = 1.0) -> Floats:
        """Each row's weighted part in the slope of the log-likelihood: Lin and Wei's score residuals."""
        sets, scale = self.sets, (factor * self.scale)[:, None]
        inverses, squares, size, ties = (each[:, None] for each in (self.inverses, self.squares, self.size, self.ties))
        spared = (size * inverses - ties) * self.own + (size * squares - inverses) * self.rest
        found = _borne(
            self.sets, self.risks, scale * (inverses * self.own + squares * self.rest), scale / ties * spared
        )
        observed = self.weight * sets.events * (factor * self._is_used)[sets.exits]
        found += (observed - self._expected(factor))[:, None] * self.matrix
        found -= observed[:, None] * (self.own + inverses / ties * self.rest)[sets.exits]
        return found + self._grouped.residuals(factor) if self._grouped else found


class _GroupedMoments:
    """The part of the cells that stand for intervals. It is that of a complementary log-log regression on the rows at
    risk, less what each cell's own intercept takes up: the columns count from their mean under the curvatures.
    """

    def __init__(self, sets: RiskSets, hazards: Floats, ties: Floats, scores: Floats, matrix: Floats) -> None:
        self.sets, self.hazards, self.matrix = sets, hazards, matrix
        self.risks = sets.weight * np.exp(scores)
        self.spared = hazards * (1 - share_borne(np.maximum(ties, 1)))
        own = (hazards[sets.exits] * np.exp(scores)).clip(1e-300, 700)
        # An event's slope by its score, and its curvature.
        self.pulls = sets.weight * sets.events * (hazards[sets.exits] > 0) * own / np.expm1(own)
        self.curvatures = self.pulls * (own / -np.expm1(-own) - 1)

        columns = np.column_stack([np.ones(len(scores)), matrix])
        weighted = columns * self.risks[:, None]
        sums = hazards[:, None] * sets.at_risk(weighted) - self.spared[:, None] * sets.of_events(weighted)
        sums += sets.of_events(columns * self.curvatures[:, None])
        self.totals, self.means = sums[:, 0], sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)

    def _expected(self, factors: Floats) -> Floats:
        return _borne(self.sets, self.risks, factors * self.hazards, factors * self.spared)

    def information(self, factor: Floats | float) -> Floats:
        factors = np.broadcast_to(factor, self.hazards.shape)
        curvatures = self._expected(factors) + factors[self.sets.exits] * self.curvatures
        return np.asarray(
            self.matrix.T * curvatures @ self.matrix - self.means.T * (factors * self.totals) @ self.means
        )

    def residuals(self, factor: Floats | float) -> Floats:
        factors, exits = np.broadcast_to(factor, self.hazards.shape), self.sets.exits
        hazards, spared = ((factors * each)[:, None] * self.means for each in (self.hazards, self.spared))
        found = _borne(self.sets, self.risks, hazards, spared) - self._expected(factors)[:, None] * self.matrix
        return np.asarray(found + (factors[exits] * self.pulls)[:, None] * (self.matrix - self.means[exits]))


def _borne(sets: RiskSets, risks: Floats, hazards: Floats, spared: Floats) -> Floats:
    """By row: its risk times the hazards over its stay, less what a tied event is spared of its own cell's."""
    return ((sets.over_intervals(hazards).T - spared[sets.exits].T * sets.events) * risks).T
