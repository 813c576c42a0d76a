"""How much each bin says against a model without terms, and how much of that chance would explain."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Task, loss_sums, scatter_histograms, scatter_sums
from icpath.binning.evidence.cross_tables import cell_dispersion
from icpath.binning.evidence.variance_inflation import variance_inflation
from icpath.binning.marginals import GradientHistograms, Marginals
from icpath.losses.base import LossSums
from icpath.model.features import Feature
from icpath.model.packing import PackedScore

AKAIKE = 1.0  # the log-likelihood by which one more coefficient flatters a fit
_PRIOR_ROWS = 3  # of no effect, which join each bin; so a lone outlier keeps three quarters of its scatter


def independent_cuts(count: Array | int, chance: float) -> Floats:
    """How many independent tests a feature's cuts are worth, since neighbouring ones nearly repeat each other.

    Miller and Siegmund (1982) give about z**2 * 5 for all cuts but the outer 1%, and z**2 is about -2 log(chance).
    """
    return np.asarray(1 / (1 / count + 1 / (-10 * math.log(chance))))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays are by feature and bin. Gradients are in units of the standard deviation of their total.

    Attributes
    ----------
    intercept, sums : float, LossSums
        Of the model without terms.
    gradients : ndarray
        Of the loss, about their mean.
    shares : ndarray
        Of the gradients' variance, if all rows scatter alike.
    scatter : ndarray or None
        The same as observed, where the target does not fix its own variance.
    skew : float
        Of the total gradient.
    design_effect : float
        The weight that is worth one observation: 1 if weights are copies.
    variance_inflation : ndarray
        By feature, the observations that are worth one independent one: 1 if rows come in no groups.
    known_dispersion : float or None
        For the cells of a cross-table of counts.
    """

    marginals: Marginals
    histograms: GradientHistograms
    intercept: float
    sums: LossSums
    gradients: Floats
    shares: Floats
    scatter: Floats | None
    skew: float
    design_effect: float
    variance_inflation: Floats
    known_dispersion: float | None

    @property
    def size(self) -> float:
        """The effective number of observations."""
        return self.marginals.total_weight / self.design_effect

    @classmethod
    def of(cls, marginals: Marginals, task: Task, null: PackedScore, counts_copies: bool) -> "Evidence":
        """`task` has a smooth loss. `counts_copies`: every row's weight in the loss is its number of copies."""
        parts, loss, everything = marginals.parts, task.loss, np.arange(len(marginals.features))
        histograms, sums = GradientHistograms(marginals, task), parts.total(loss_sums, task, null)
        gradients, curvatures = histograms.at(null, everything).transpose(2, 0, 1)
        # Beside an offset or a time, a count's or an event's variance differs from row to row, as the curvature does.
        differ = loss.is_for_times or (marginals.has_offset and loss.variance_follows_mean)
        shares = curvatures if differ else marginals.totals[..., 0]
        shares = shares / max(shares[0].sum(), 1e-300)

        variance, third = parts.total(scatter_sums, task, null)
        variance, scatter = max(variance, 1e-300), None
        known = cell_dispersion(parts.whole, task) if loss.is_for_counts and parts.whole is not None else None
        if known and variance > 1.5 * known * sums.curvature:  # the rest of the cells' scatter is real effects
            variance, skew = known * sums.curvature, -np.sqrt(known / sums.curvature)
        else:
            known, skew = None, float(third / variance / np.sqrt(variance))
            if not (loss.classifies and counts_copies):
                scatter = parts.total(scatter_histograms, task, null, everything, marginals.width) / variance
        is_weighted = known or (sums.squared_gradient and not counts_copies)
        return cls(
            marginals,
            histograms,
            null.intercept,
            sums,
            (gradients - shares * sums.gradient) / np.sqrt(variance),
            shares,
            scatter,
            skew,
            variance / sums.squared_gradient if is_weighted else 1.0,
            variance_inflation(marginals, task, null),
            known,
        )

    def independent(self, observations: float) -> float:
        """A cross-table's cell is as many observations as its counts, and a group's rows are fewer than they seem."""
        if self.known_dispersion:
            observations = max(observations, self.marginals.total_weight * self.marginals.mean / self.known_dispersion)
        return observations / float(self.variance_inflation.mean())

    @property
    def inflation_with_pairs(self) -> Floats:
        """With one more entry for the terms of two conditions, which may involve any feature."""
        return np.append(self.variance_inflation, self.variance_inflation.max())

    @cached_property
    def strengths(self) -> Floats:
        """About the z-score of each feature's best cut."""
        errors = self.shares.cumsum(axis=1)  # in place from here on, or this is a wide fit's peak of memory
        errors *= 1 - errors
        np.sqrt(np.abs(errors, out=errors) + 0.01, out=errors)
        ratios = np.divide(self.gradients.cumsum(axis=1), errors, out=errors)
        return np.asarray(np.abs(ratios).max(axis=1) / np.sqrt(self.variance_inflation))

    def trends(self) -> Iterator[tuple[Feature, float]]:
        """For each feature, the z-score of the target's rise with its rank."""
        for feature, gradients, shares in zip(self.marginals.features, self.gradients, self.shares, strict=True):
            own = shares[: feature.n_main]
            ranks = own.cumsum() - own / 2 - own.sum() / 2
            yield feature, float(-gradients[: feature.n_main] @ ranks / np.sqrt(own @ ranks**2 + 1e-300))

    @cached_property
    def _by_bin(self) -> Floats:
        """Scatter about each bin's own mean, share, and observed and expected totals."""
        assert self.scatter is not None
        # With few rows in a bin, one outlier makes its mean, so that is shrunk.
        within = np.maximum(self.scatter - self.gradients**2 / (self.shares * self.size + _PRIOR_ROWS), 0)
        within /= np.maximum(within.sum(axis=1, keepdims=True), 1e-300)
        observed = self.marginals.targets[..., 1]
        return np.stack([within, self.shares, observed, observed - self.marginals.totals[..., 1]])

    def _times_usual(self, sums: Floats) -> Floats:
        scatter, share, observed, expected = sums
        ratio = scatter / np.maximum(share, 1e-300)
        # A higher rate scatters more, which the loss itself allows for.
        if self.marginals.task.loss.variance_follows_mean:
            ratio = ratio / np.maximum(observed / np.maximum(expected, 1e-300), 1)
        return np.asarray(np.maximum(ratio, 1))

    @cached_property
    def excess_scatter(self) -> Floats:
        """How many times the usual variance the smaller side of each cut has, and at least 1.

        Costs are multiplied by it, so that an outlier or a noisy end of a range does not pass for an effect.
        A bin outside the order stands alone. A set of levels is taken to be the noisiest of its size.
        """
        if self.scatter is None:
            return np.ones_like(self.shares)
        below = self._by_bin.cumsum(axis=2)
        sides = np.where(below[1] <= 0.5, below, below[..., -1:] - below)
        is_cut = np.arange(self.marginals.width) < self.marginals.slot_counts[:, :1] - 1
        found = self._times_usual(np.where(is_cut, sides, self._by_bin))
        for place, feature in enumerate(self.marginals.features):
            if feature.kind == "category" and (count := feature.missing_slot):
                own = self._by_bin[:, place, : count + 1]
                by_size = self._times_usual(own[:, np.argsort(-self._times_usual(own))].cumsum(axis=1))[:count]
                found[place, :count] = np.maximum(by_size, by_size[::-1])
        return found

    def scatter_between(self, place: int, first: int, second: int) -> float:
        """The same, for the bins between two cuts."""
        if self.scatter is None:
            return 1.0
        return float(self._times_usual(self._by_bin[:, place, first + 1 : second + 1].sum(axis=1)))
