"""A feature's fine bins, and the few slots of it that a model keeps."""

import itertools
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.thresholds import equal_weight_ends, round_cuts
from icpath.model.extents import extent_of
from icpath.model.fallbacks import without_fallback
from icpath.model.features import Feature
from icpath.model.ramps import Span
from icpath.model.summaries import Bands, Tally, TermSummary

VALUE_BANDS = 10  # in which a number's training values are remembered


@dataclass(frozen=True, eq=False)
class BinnedFeature:
    """A feature's fine bins, with `sums` by bin: weight, exposure and each score's total.

    Attributes
    ----------
    least, greatest : ndarray
        Each bin's extreme values.
    is_exact : bool
        Whether the cuts stand as they are.
    means : ndarray or None
        Each bin's mean value, if the feature has ramps.
    """

    feature: Feature
    sums: Floats
    least: Floats
    greatest: Floats
    is_exact: bool
    means: Floats | None = None

    @cached_property
    def typical(self) -> int:
        return _typical_slot(self.feature, self.sums[:, 0])

    @cached_property
    def empty_slots(self) -> int:
        """As bits, those of codes and missing values that no row has."""
        outside = range(self.feature.n_main, self.feature.missing_slot + 1)
        return sum(1 << slot for slot in outside if not self.sums[slot, 0])

    def threshold(self, cut: float) -> float:
        """The roundest number that divides the rows as this cut does."""
        feature = self.feature
        if self.is_exact:
            return cut
        after = feature.cuts.index(cut) + 1
        if self.means is not None and not self.sums[after - 1 : after + 1, 0].all():
            return cut  # or it might move past a knot
        if not (np.count_nonzero(self.sums[:after, 0]) and np.count_nonzero(self.sums[after : feature.n_main, 0])):
            return cut  # only missing values lie on one side
        below, above = self.greatest[:after].max(keepdims=True), self.least[after : feature.n_main].min(keepdims=True)
        return float(round_cuts(below, above, feature.kind == "date", feature.closed)[0, 0])

    def summary(self, span: Span) -> TermSummary:
        """Of a ramp on this feature alone, which rises."""
        assert self.means is not None
        feature, weights = self.feature, self.sums[:, 0]
        values = np.zeros(len(weights))
        values[: feature.n_main] = np.interp(self.means[: feature.n_main], [span.start, span.end], [0, 1])
        is_reached = np.zeros(len(weights), dtype=bool)
        is_reached[feature.cuts.index(span.start) + 1 : feature.n_main] = True
        values[-1] = is_reached[-1] = span.missing
        mean = float(weights @ values / weights.sum())
        (tally,) = tallies(self.sums[is_reached].sum(axis=0, keepdims=True))
        return TermSummary(tally, mean, float(weights @ np.abs(values - mean) / weights.sum()))

    @cached_property
    def _bands(self) -> Bands:
        weights = self.sums[: self.feature.n_main, 0]
        return bands_ending(weights, self.feature.edges, equal_weight_ends(weights, VALUE_BANDS))

    def with_median(self, coarse: Feature) -> Feature:
        """For a feature that has ramps."""
        least, greatest = self.least[self.typical, None], self.greatest[self.typical, None]
        is_wide = bool(np.isfinite(greatest - least) and least < greatest)
        is_date = self.feature.kind == "date"
        median = round_cuts(least, greatest, is_date, "right")[0] if is_wide else np.nan_to_num(least)
        ends = np.r_[self.least[: self.feature.n_main], self.greatest[: self.feature.n_main]]  # of every fine bin
        return replace(coarse, median=float(median[0]), decimals=coarse.decimals_in(ends))

    def coarse(self, thresholds: Mapping[float, float], thin_below: float) -> Feature:
        """With only the given cuts, each at its threshold."""
        feature, sums = self.feature, self.sums
        if not feature.is_numeric:
            return without_fallback(replace(feature, typical=self.typical, tallies=tallies(sums)), thin_below)
        kept = dict(sorted((threshold, feature.cuts.index(cut) + 1) for cut, threshold in thresholds.items()))
        starts = [0, *kept.values(), *range(feature.n_main, feature.missing_slot + 1)]
        typical, *unseen = (bisect_right(starts, slot) - 1 for slot in (self.typical, *feature.unseen))
        return replace(
            feature,
            cuts=tuple(kept),
            typical=typical,
            thin_below=thin_below,
            neutral=() if sums[-1, 0] else (None,),
            unseen=tuple(unseen),
            tallies=tallies(np.add.reduceat(sums, starts)),
            bands=self._bands,
            extent=extent_of(self.least[: feature.n_main].min(), self.greatest[: feature.n_main].max()),
        )


def bands_ending(weights: Floats, edges: Floats, ends: Array) -> Bands:
    """Bands of bins that end at these places, unless that leaves one empty. `edges` lie between the bins."""
    reached = weights.cumsum()
    if not reached[-1]:
        return Bands((), (1.0,))
    shares = reached[ends] / reached[-1]
    is_inner = (shares > 0) & (shares < 1 - 1e-9)
    bounds = itertools.pairwise([0.0, *shares[is_inner].tolist(), 1.0])
    return Bands(tuple(edges[ends[is_inner]].tolist()), tuple(upper - lower for lower, upper in bounds))


def tallies(sums: Floats) -> tuple[Tally, ...]:
    return tuple(Tally(weight, exposure, tuple(totals)) for weight, exposure, *totals in sums.tolist())


def _typical_slot(feature: Feature, weights: Floats) -> int:
    """That of the median, or of the most frequent level."""
    main = weights[: feature.n_main]
    if not np.count_nonzero(main):
        return int(weights.argmax())
    if feature.kind == "category":
        return int((main >= main.max() * (1 - 1e-9)).argmax())
    reached = main.cumsum()
    return int(reached.searchsorted(reached[-1] * (0.5 - 1e-9)))


def with_typical(feature: Feature, weights: Floats) -> Feature:
    return replace(with_unseen(feature, weights), typical=_typical_slot(feature, weights))


def with_unseen(feature: Feature, weights: Floats) -> Feature:
    """Note if a number had no ordinary value."""
    is_empty = feature.is_numeric and not np.count_nonzero(weights[: feature.n_main])
    return replace(feature, unseen=(0,)) if is_empty else feature
