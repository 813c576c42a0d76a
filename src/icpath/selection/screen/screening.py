"""Which features show an effect by themselves, and whether that effect is smooth or a few clear steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, xlog1py

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.evidence.by_bin import AKAIKE, Evidence, independent_cuts
from icpath.selection import defaults
from icpath.selection.binned_table import BinnedTable

_FEATURES_AT_ONCE = 128  # the tests take some 20 KB of scratch for each


@dataclass(frozen=True)
class Screen:
    """By feature. One that is not `admitted` can still get a rule, on much stronger evidence.

    Attributes
    ----------
    doubts : ndarray
        The chance that it has no effect, given all the p-values: its local false discovery rate.
    stepped : ndarray
        Whether its effect is a few clear steps.
    grids : ndarray
        Into how many bands, or levels, its cheap cuts part it.
    """

    p_values: Floats
    doubts: Floats
    admitted: Array
    stepped: Array
    grids: Array

    @property
    def is_strict(self) -> Array:
        """Whether each of its rules must be significant by itself."""
        return self.stepped | ~self.admitted


def screen(table: BinnedTable, evidence: Sequence[Evidence], least_share: float) -> Screen:
    """There is one `evidence` for each score. A feature that looks like an identifier is never admitted by its test.

    Bands of levels were chosen by the target, and so cannot test it. Their p-values are `known` from before.
    """
    rate, known = table.request.false_discovery, table.level_p_values
    included = np.zeros(len(table.features), dtype=bool)
    included[table.included] = True
    blocks = [slice(start, start + _FEATURES_AT_ONCE) for start in range(0, len(included), _FEATURES_AT_ONCE)]
    by_score = [[_Ordered(each, block, least_share) for block in blocks] for each in evidence]
    by_own_test = [np.concatenate([each.p_values() for each in own]) for own in by_score]
    p_values = np.minimum(np.min(by_own_test, axis=0) * len(by_score), 1)
    p_values[list(known)] = list(known.values())
    distinct = np.count_nonzero(evidence[0].shares, axis=1)
    tested = ~included & ~table.suspects & (distinct > 1)
    doubts, grids = np.zeros(len(p_values)), _grids(evidence, distinct)
    doubts[tested] = local_false_discovery(p_values[tested])
    if rate is None:
        everything = np.ones(len(p_values), dtype=bool)
        return Screen(p_values, doubts, everything, ~everything, grids)
    admitted = included.copy()
    # Bands that were formed by their own outcomes always seem to gain, so they get no benefit of the doubt.
    for_admission = doubts.copy()
    for_admission[list(known)] = 1
    admitted[tested] = discoveries(p_values[tested], for_admission[tested], rate)
    stepped = admitted.copy()
    for own in by_score:
        for block, each in zip(blocks, own, strict=True):
            stepped[block] &= each.are_stepped(admitted[block], rate)
    stepped[list(known)] = False
    return Screen(p_values, doubts, admitted, stepped, grids)


def _grids(evidence: Sequence[Evidence], distinct: Array) -> Array:
    strengths = np.max([each.strengths for each in evidence], axis=0)
    wanted = [defaults.grid_size(strength) for strength in strengths.tolist()]
    return np.maximum(np.where(evidence[0].marginals.has_order, np.minimum(distinct, wanted), distinct), 1)


def local_false_discovery(p_values: Floats) -> Floats:
    """Under Pounds and Morris's mixture: a null feature's p-value is uniform, and a real one's is Beta(shape, 1).

    A few features say little of the null share or the shape, so the result is averaged over their posterior.
    """
    tenths = (np.arange(10) + 0.5) / 10
    null_shares, shapes = tenths[:, None, None], tenths[:, None] / 2  # a greater shape is hardly told from a null
    densities = null_shares + (1 - null_shares) * shapes * np.maximum(p_values, 1e-300) ** (shapes - 1)
    likelihoods = np.log(densities).sum(axis=2, keepdims=True)
    posterior = np.exp(likelihoods - likelihoods.max())
    return np.asarray((posterior * null_shares / densities).sum(axis=(0, 1)) / posterior.sum())


def discoveries(p_values: Floats, doubts: Floats, rate: float) -> Array:
    """The least doubtful features, for as long as few are expected to be false, and all of Benjamini and Hochberg's.

    Nothing is admitted unless their procedure finds something, which is Simes' test that anything is real.
    """
    ranked = np.sort(p_values)
    passed = ranked[ranked <= rate * np.arange(1, len(ranked) + 1) / max(len(ranked), 1)]
    if not len(passed):
        return np.zeros(len(ranked), dtype=bool)
    rising = np.sort(doubts)
    most_false = rate * np.maximum(np.arange(1, len(rising) + 1), defaults.FEWEST_COUNTED)
    bearable = rising[(rising < defaults.MOST_DOUBT) & (rising.cumsum() <= most_false)]
    return np.asarray((p_values <= passed[-1]) | (doubts <= bearable.max(initial=-1)))


def _skew_corrected_squares(sums: Floats, variances: Floats, skews: Floats) -> Floats:
    """Squared z-scores. Far out on a skewed sum's long side they grow like a Poisson deviance, and not as a square."""
    z = sums / np.sqrt(np.maximum(variances, 1e-300))
    reach = np.maximum(z * skews, 1e-3)
    return np.asarray(z**2 * 2 * (xlog1py(1 + reach, reach) - reach) / reach**2)


def _curve_gains(bins: Floats, places: Floats, freedom: Array) -> Floats:
    """What the best polynomial in the bins' `places` gains, less Akaike's price. `bins`: gradients, variances."""
    by_degree = np.empty((len(bins), defaults.CURVE_DEGREE))
    _kernels.curve_gains(bins, places, by_degree)
    is_allowed = np.arange(1, defaults.CURVE_DEGREE + 1) < freedom[:, None]
    return np.asarray((by_degree - AKAIKE).cumsum(axis=1).max(axis=1, where=is_allowed, initial=0))


class _Ordered:
    """One score's evidence on some features, with each bin's place in its feature's order, from 0 to 1."""

    def __init__(self, whole: Evidence, block: slice, least_share: float) -> None:
        scatter = None if whole.scatter is None else whole.scatter[block]
        gradients = whole.gradients[block] / np.sqrt(whole.variance_inflation[block, None])
        evidence = replace(whole, gradients=gradients, shares=whole.shares[block], scatter=scatter)
        self._evidence, self._least_share, self._has_order = evidence, least_share, whole.marginals.has_order[block]
        ends = whole.marginals.slot_counts[block, 0] * self._has_order
        self._in_order = np.arange(evidence.shares.shape[1]) < ends[:, None]
        self._shares = evidence.shares * self._in_order
        reached = self._shares.cumsum(axis=1)
        self._total = np.maximum(reached[:, -1:], 1e-300)
        self._ranks = (reached - self._shares / 2) / self._total
        self._distinct = np.count_nonzero(self._shares, axis=1)
        statistics, bands = self._by_band()
        self._freedom = bands - 1
        self._band_test = np.where(self._freedom > 0, chdtrc(np.maximum(self._freedom, 1), statistics), 1.0)

    def p_values(self) -> Floats:
        """The lesser of two tests' p-values, doubled. With fewer than three values there is only one test."""
        bands = self._band_test
        return np.where(self._distinct > 2, 2 * np.minimum(bands, self._trend_test()), bands)

    def _trend_test(self) -> Floats:
        evidence, centred = self._evidence, (self._ranks - 0.5) * self._in_order
        squared = centred * centred
        variance = np.vecdot(self._shares, squared)
        skews = evidence.skew * np.vecdot(self._shares, squared * centred) / np.maximum(variance, 1e-100) ** 1.5
        if evidence.scatter is not None:
            variance = np.maximum(variance, np.vecdot(evidence.scatter, squared))
        return chdtrc(1, _skew_corrected_squares(np.vecdot(evidence.gradients, centred), variance, skews))

    def _by_band(self) -> tuple[Floats, Array]:
        """The sum of the bands' squared z-scores, and their number. Levels, codes and missing values are bands too."""
        evidence, (count, width) = self._evidence, self._shares.shape
        # A feature with few values keeps them apart.
        quantiles = np.minimum(self._ranks * defaults.SCREEN_BANDS, defaults.SCREEN_BANDS - 1).astype(np.intp)
        is_merged = self._in_order & (self._distinct > defaults.SCREEN_BANDS)[:, None]
        bands = (np.where(is_merged, quantiles, np.arange(width)) + width * np.arange(count)[:, None]).ravel()

        def summed(values: Floats) -> Floats:
            return np.bincount(bands, values.ravel(), count * width).astype(float, copy=False)

        shares = summed(evidence.shares)
        (kept,) = np.nonzero(shares >= self._least_share)
        shares = shares[kept]
        variances = shares if evidence.scatter is None else np.maximum(shares, summed(evidence.scatter)[kept])
        squares = _skew_corrected_squares(summed(evidence.gradients)[kept], variances, evidence.skew / np.sqrt(shares))
        return np.bincount(kept // width, squares, count).astype(float), np.bincount(kept // width, minlength=count)

    def are_stepped(self, admitted: Array, rate: float) -> Array:
        """Whether a few cuts, each at a strict cost, explain a feature better than a smooth curve does.

        Levels are lined up by their rates, and their smooth alternative is that each has an effect of its own.
        """
        evidence, found = self._evidence, np.zeros(len(admitted), dtype=bool)
        (places,) = np.nonzero(admitted & np.where(self._has_order, self._distinct > 2, self._freedom > 1))
        has_order, gradients, shares = self._has_order[places], evidence.gradients[places], evidence.shares[places]
        counted = np.where(has_order[:, None], self._in_order[places], shares >= self._least_share)
        bins, ranks = np.stack([gradients * counted, shares * counted], axis=2), self._ranks[places]
        for own in np.flatnonzero(~has_order):
            bins[own] = bins[own, np.argsort(bins[own, :, 0] / np.maximum(shares[own], 1e-300))]
        freedom = np.where(has_order, self._distinct[places] - 1, self._freedom[places])
        found_steps = np.empty((len(places), 2))
        naming = np.where(has_order, np.log(independent_cuts(freedom, rate)), np.log(2) * freedom)
        _kernels.best_steps(bins, AKAIKE + naming, self._least_share, found_steps)

        # The more steps there are, the likelier it is that they only follow a curve with a bend in it.
        by_steps = found_steps[:, 0] - defaults.PLACE_COST * np.maximum(found_steps[:, 1], 1)
        hopeful = by_steps > 0
        if not hopeful.any():
            return found
        places, has_order, freedom = places[hopeful], has_order[hopeful], freedom[hopeful]
        bins, ranks, by_steps = bins[hopeful], ranks[hopeful], by_steps[hopeful]
        statistic = np.maximum((bins[..., 0] ** 2 / np.maximum(bins[..., 1], 1e-300)).sum(axis=1), freedom)
        by_levels = (statistic - freedom - freedom * np.log(statistic / freedom)) / 2
        found[places] = by_steps > np.where(has_order, _curve_gains(bins, ranks - 0.5, freedom), by_levels)
        return found
