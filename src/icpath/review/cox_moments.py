"""Cox's information matrix and score residuals, under Efron's ties."""

import numpy as np
from scipy.special import digamma, zeta

from icpath.arrays import Array, Floats
from icpath.losses.cox import Cox
from icpath.review.risk_sets import RiskSets

_FEW_TIES = 1e-4  # of a risk set, below which a sum over the ties is its middle term times their number, to 1e-9


class CoxMoments:
    """The derivatives of the partial likelihood by the coefficients of a matrix's columns, at some scores.

    A `factor` for each cell multiplies the columns at that time.

    Efron's k-th tied event, from 0, faces a risk set of ``size - k`` equal shares. The columns' mean in that set is
    ``own + rest / (size - k)``, where `own` is their mean among the tied events. So each sum over k has a closed form,
    and a weight of a million costs no more than a weight of one.
    """

    def __init__(self, loss: Cox, stays: Array, weight: Floats, scores: Floats, matrix: Floats) -> None:
        self.sets = sets = RiskSets(stays, loss.starts)
        self.matrix, self.weight = matrix - matrix.mean(axis=0), weight
        self.risks = risks = weight * np.exp(np.maximum(scores - scores.max(), -200))
        self.event_weight = sets.of_events(weight)
        is_used = self.event_weight > 0
        tied = np.where(is_used, sets.of_events(risks), 1.0)
        whole = np.where(is_used, np.maximum(sets.at_risk(risks), tied), 1.0)
        counts = self.event_weight if loss.weights_are_copies else sets.of_events(np.sign(weight))
        self.ties = ties = np.where(is_used, counts, 1.0)
        self.size = size = whole / tied * ties
        self.scale = self.event_weight / tied

        weighted = self.matrix * risks[:, None]
        self.own = sets.of_events(weighted) / tied[:, None]
        self.rest = (sets.at_risk(weighted) - whole[:, None] * self.own) * (is_used * ties / tied)[:, None]
        middle, many = size - (ties - 1) / 2, (ties != 1) & (ties > _FEW_TIES * size)
        self.inverses, self.squares = ties / middle, ties / middle**2  # the sums of 1 / (size - k), and of its square
        first, last = size[many] - ties[many] + 1, size[many] + 1
        self.inverses[many], self.squares[many] = digamma(last) - digamma(first), zeta(2, first) - zeta(2, last)

    def _borne(self, hazards: Floats, spared: Floats) -> Floats:
        """By row: its risk times the hazards over its stay, less what a tied event is spared of its own cell's."""
        sets = self.sets
        return np.asarray(((sets.over_stays(hazards).T - spared[sets.exits].T * sets.events) * self.risks).T)

    def _expected(self, factor: Floats | float) -> Floats:
        scale = factor * self.scale
        return self._borne(scale * self.inverses, scale * (self.size * self.inverses / self.ties - 1))

    def information(self, factor: Floats | float = 1.0) -> Floats:
        each = factor * self.event_weight / self.ties
        cross = self.own.T * (each * self.inverses) @ self.rest
        means = self.own.T * (each * self.ties) @ self.own + self.rest.T * (each * self.squares) @ self.rest
        return np.asarray(self.matrix.T * self._expected(factor) @ self.matrix - means - cross - cross.T)

    def residuals(self, factor: Floats | float = 1.0) -> Floats:
        """Each row's weighted part in the slope of the log-likelihood: Lin and Wei's score residuals."""
        sets, scale = self.sets, (factor * self.scale)[:, None]
        inverses, squares, size, ties = (each[:, None] for each in (self.inverses, self.squares, self.size, self.ties))
        spared = (size * inverses - ties) * self.own + (size * squares - inverses) * self.rest
        found = self._borne(scale * (inverses * self.own + squares * self.rest), scale / ties * spared)
        observed = self.weight * sets.events * np.broadcast_to(factor, self.scale.shape)[sets.exits]
        found += (observed - self._expected(factor))[:, None] * self.matrix
        return np.asarray(found - observed[:, None] * (self.own + inverses / ties * self.rest)[sets.exits])
