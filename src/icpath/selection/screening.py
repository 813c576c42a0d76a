"""Which features show an effect by themselves, and whether that effect is smooth or a few clear steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, xlog1py

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.design.evidence import Evidence
from icpath.selection import defaults

_FEATURES_AT_ONCE = 128  # the tests take some 20 KB of scratch for each


@dataclass(frozen=True)
class Screen:
    """By feature. One that is not `admitted` can still get a rule, on much stronger evidence."""

    p_values: Floats
    admitted: Array
    stepped: Array


def screen(
    evidence: Sequence[Evidence],
    least_share: float,
    rate: float | None,
    included: Array,
    suspect: Array,
    known: Mapping[int, float],
) -> Screen:
    """There is one `evidence` for each score. `suspect` features are never admitted by their own test.

    `known` has the p-values of the features whose bins were chosen by the target, and so cannot test it.
    """
    blocks = [slice(start, start + _FEATURES_AT_ONCE) for start in range(0, len(included), _FEATURES_AT_ONCE)]
    by_score = [[_Ordered(each, block, least_share) for block in blocks] for each in evidence]
    by_own_test = [np.concatenate([each.p_values() for each in own]) for own in by_score]
    p_values = np.minimum(np.min(by_own_test, axis=0) * len(by_score), 1)
    p_values[list(known)] = list(known.values())
    if rate is None:
        return Screen(p_values, np.ones(len(p_values), dtype=bool), np.zeros(len(p_values), dtype=bool))
    varies = np.count_nonzero(evidence[0].shares, axis=1) > 1
    admitted, tested = included.copy(), ~included & ~suspect & varies
    admitted[tested] = discoveries(p_values[tested], rate)
    stepped = admitted.copy()
    for own in by_score:
        for block, each in zip(blocks, own, strict=True):
            stepped[block] &= each.are_stepped(admitted[block])
    stepped[list(known)] = False
    return Screen(p_values, admitted, stepped)


def discoveries(p_values: Floats, rate: float) -> Array:
    """Benjamini and Hochberg's procedure, with Storey's estimate of the share of null features.

    Nothing is admitted unless the plain procedure finds something, which is Simes' test that anything is real.
    """
    ranked, count = np.sort(p_values), len(p_values)
    limits = rate * np.arange(1, count + 1) / max(count, 1)
    if not (ranked <= limits).any():
        return np.zeros(count, dtype=bool)
    null_share = min(1.0, (1 + np.count_nonzero(p_values > 0.5)) / (count / 2))
    return np.asarray(p_values <= ranked[ranked <= np.minimum(limits / null_share, 0.5)].max(initial=ranked[0]))


def _skew_corrected_squares(sums: Floats, variances: Floats, skews: Floats) -> Floats:
    """Squared z-scores. Far out on a skewed sum's long side they grow like a Poisson deviance, and not as a square."""
    z = sums / np.sqrt(np.maximum(variances, 1e-300))
    reach = np.maximum(z * skews, 1e-3)
    return np.asarray(z**2 * 2 * (xlog1py(1 + reach, reach) - reach) / reach**2)


class _Ordered:
    """One score's evidence on some features, with each bin's place in its feature's order, from 0 to 1."""

    def __init__(self, whole: Evidence, block: slice, least_share: float) -> None:
        scatter = None if whole.scatter is None else whole.scatter[block]
        evidence = replace(whole, slopes=whole.slopes[block], shares=whole.shares[block], scatter=scatter)
        self._evidence, self._least_share, features = evidence, least_share, whole.marginals.features[block]
        self._has_order = np.array([feature.kind != "category" for feature in features])
        ends = np.array([feature.n_main for feature in features]) * self._has_order
        self._in_order = np.arange(evidence.shares.shape[1]) < ends[:, None]
        self._shares = evidence.shares * self._in_order
        reached = self._shares.cumsum(axis=1)
        self._total = np.maximum(reached[:, -1:], 1e-300)
        self._ranks = (reached - self._shares / 2) / self._total
        self._distinct = np.count_nonzero(self._shares, axis=1)
        squares, shares = self._by_band()
        self._freedom = np.count_nonzero(shares, axis=1) - 1
        self._band_test = np.where(self._freedom > 0, chdtrc(np.maximum(self._freedom, 1), squares.sum(axis=1)), 1.0)

    def p_values(self) -> Floats:
        """The lesser of two tests' p-values, doubled. With fewer than three values there is only one test."""
        bands = self._band_test
        return np.where(self._distinct > 2, 2 * np.minimum(bands, self._trend_test()), bands)

    def _trend_test(self) -> Floats:
        evidence, centred = self._evidence, (self._ranks - 0.5) * self._in_order
        squared = centred * centred
        variance = np.einsum("ij,ij->i", self._shares, squared)
        skews = (
            evidence.skew
            * np.einsum("ij,ij,ij->i", self._shares, squared, centred)
            / np.maximum(variance, 1e-100) ** 1.5
        )
        if evidence.scatter is not None:
            variance = np.maximum(variance, np.einsum("ij,ij->i", evidence.scatter, squared))
        return np.asarray(
            chdtrc(1, _skew_corrected_squares(np.einsum("ij,ij->i", evidence.slopes, centred), variance, skews))
        )

    def _by_band(self) -> tuple[Floats, Floats]:
        """Each band's squared z-score, and its share. A level, a code and the missing values are bands too."""
        evidence, (count, width) = self._evidence, self._shares.shape
        # A feature with few values keeps them apart.
        quantiles = np.minimum(self._ranks * defaults.SCREEN_BANDS, defaults.SCREEN_BANDS - 1).astype(np.intp)
        is_merged = self._in_order & (self._distinct > defaults.SCREEN_BANDS)[:, None]
        bands = (np.where(is_merged, quantiles, np.arange(width)) + width * np.arange(count)[:, None]).ravel()

        def summed(values: Floats) -> Floats:
            return np.bincount(bands, values.ravel(), count * width).astype(float)

        shares = summed(evidence.shares)
        (kept,) = np.nonzero(shares >= self._least_share)
        variances = shares if evidence.scatter is None else np.maximum(shares, summed(evidence.scatter))
        squares = np.zeros(count * width)
        squares[kept] = _skew_corrected_squares(
            summed(evidence.slopes)[kept], variances[kept], evidence.skew / np.sqrt(shares[kept])
        )
        return squares.reshape(count, width), np.where(shares >= self._least_share, shares, 0).reshape(count, width)

    def are_stepped(self, admitted: Array) -> Array:
        """Whether a few cuts, each at a strict cost, explain a feature better than a smooth curve does.

        Levels are lined up by their rates, and their smooth alternative is that each has an effect of its own.
        """
        evidence, found = self._evidence, np.zeros(len(admitted), dtype=bool)
        (places,) = np.nonzero(admitted & np.where(self._has_order, self._distinct > 2, self._freedom > 1))
        has_order, slopes, shares = self._has_order[places], evidence.slopes[places], evidence.shares[places]
        counted = np.where(has_order[:, None], self._in_order[places], shares >= self._least_share)
        bins, ranks = np.stack([slopes * counted, shares * counted], axis=2), self._ranks[places]
        for own in np.flatnonzero(~has_order):
            bins[own] = bins[own, np.argsort(bins[own, :, 0] / np.maximum(shares[own], 1e-300))]
        freedom = np.where(has_order, self._distinct[places] - 1, self._freedom[places])
        by_steps = np.empty((len(places), 2))
        _kernels.best_steps(bins, defaults.step_evidence(freedom, has_order), self._least_share, by_steps)

        if not (hopeful := (by_steps[:, 0] > defaults.STEP_MARGIN) & (by_steps[:, 1] <= defaults.FEW_STEPS)).any():
            return found
        places, has_order, freedom = places[hopeful], has_order[hopeful], freedom[hopeful]
        bins, ranks, by_steps = bins[hopeful], ranks[hopeful], by_steps[hopeful]
        basis, gained, by_curve = list[Floats](), np.zeros(len(places)), np.zeros(len(places))
        for degree in range(
            defaults.CURVE_DEGREE + 1
        ):  # polynomials in the rank, each made orthogonal to the lower ones
            curve = (ranks - 0.5) * basis[-1] if basis else np.ones_like(ranks)
            for lower in basis[-2:]:
                curve -= np.einsum("ij,ij,ij->i", curve, lower, bins[..., 1])[:, None] * lower
            curve /= np.sqrt(np.maximum(np.einsum("ij,ij,ij->i", curve, curve, bins[..., 1]), 1e-24))[:, None]
            basis.append(curve)
            if degree:
                gained += np.einsum("ij,ij->i", curve, bins[..., 0]) ** 2 / 2 - defaults.DEGREE_EVIDENCE
                by_curve = np.where(degree < freedom, np.maximum(by_curve, gained), by_curve)
        statistic = np.maximum((bins[..., 0] ** 2 / np.maximum(bins[..., 1], 1e-300)).sum(axis=1), freedom)
        by_levels = (statistic - freedom - freedom * np.log(statistic / freedom)) / 2
        smooth = np.where(has_order, by_curve + defaults.STEP_MARGIN, by_levels + defaults.LEVEL_MARGIN)
        found[places] = by_steps[:, 0] > smooth
        return found
