"""Every cut that a rule may make, and the scan that picks the best of them from histograms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.candidates import Candidates
from icpath.binning.directions import BASE_RATE, CLOSED, FREE, step_signs
from icpath.binning.evidence.by_bin import Evidence
from icpath.binning.marginals import Marginals
from icpath.losses.base import Loss, LossSums
from icpath.model.lines.directions import BENDS
from icpath.model.packing import ALWAYS, PackedRules, PackedScore, SlotSet
from icpath.selection import defaults
from icpath.selection.candidates.knots import Knots

UNORDERED_BY_RATE, UNORDERED_BY_SLOPE = 1, 2  # how the scan lines up a category's levels before it cuts them


class Shrinkage(NamedTuple):
    """By feature. A rule whose base rates differ by d has the ridge ``ridge / (1 + (decay * d)**2)``.

    A whole model's has one more entry, the last, for the terms of two conditions.
    """

    ridges: Floats
    decays: Floats

    @classmethod
    def uniform(cls, count: int, ridge: float, decay: float = 0.0) -> "Shrinkage":
        return cls(np.full(count, ridge), np.full(count, decay))

    def at(self, place: int) -> tuple[float, float]:
        return float(self.ridges[place]), float(self.decays[place])


def term_ridges(ridges: Floats, decays: Floats, spreads: Floats, as_rules: Floats, differences: Floats) -> Floats:
    """The ridges of `Shrinkage`, for rules and ramps alike. `differences` are the target's, by each term alone.

    `spreads` are the terms' sums of squares about their means, and `as_rules` those of rules with the same means.
    A ramp varies less than such a rule, so needs a larger coefficient for the same effect, and its ridge allows that.
    A ridge without decay is the user's own, and stays as it is.
    """
    excess = np.divide(as_rules, spreads, out=np.ones(len(spreads)), where=(decays > 0) & (spreads > 0))
    return ridges / (excess + (decays * differences) ** 2)


def newton_reach(loss: Loss, mean_loss: float) -> float:
    """The change of score over which the loss's quadratic model holds."""
    return np.inf if loss.has_constant_curvature else loss.typical_change(mean_loss) or np.inf


class Histograms(NamedTuple):
    """For some features, by bin: the loss's gradient and curvature, and weight and excess over the base rate.

    Both are of the rows where `given` holds. `margins` is `totals` over all rows.
    """

    features: Array
    gradients: Floats
    totals: Floats
    margins: Floats
    given: SlotSet = ALWAYS
    given_sign: int = FREE


@dataclass(frozen=True, eq=False)
class Cuts:
    """Arrays are by feature, and `order`, `steps` and `costs` then by bin.

    Attributes
    ----------
    level_order : ndarray
        0 for a feature whose bins have an order, or else how its levels get one.
    outside_signs : ndarray
        What the coefficient of a rule on a special or missing bin may be.
    bends : ndarray
        +1 for a feature whose slope may only rise, and -1 for one whose slope may only fall.
    order : ndarray
        The bins, lowest first; levels by their base rate.
    steps, costs : ndarray
        What a step up after each place in that order may be, and the log-likelihood that it must gain.
    """

    marginals: Marginals
    least_support: float
    level_order: Array
    outside_signs: Array
    bends: Array
    order: Array
    steps: Array
    costs: Floats
    knots: Knots | None = None

    @classmethod
    def of(cls, marginals: Marginals, least_support: float) -> "Cuts":
        """At no cost yet."""
        features, shape = marginals.features, marginals.exposures.shape
        order = np.tile(np.arange(shape[1], dtype=np.uint8), (shape[0], 1))
        steps, costs = np.full(shape, BASE_RATE, dtype=np.int8), np.zeros(shape)
        masses = marginals.exposures * (marginals.total_weight / marginals.exposures[0].sum())
        for place, feature in enumerate(features):
            excess = marginals.totals[place, :, 1]
            if feature.kind == "category":
                rates = (excess / (masses[place] + least_support))[: feature.missing_slot + 1]
                order[place, : len(rates)] = (rates / (np.abs(rates).max() or 1)).round(9).argsort(kind="stable")
            if feature.direction != "auto":
                signs = step_signs(feature, excess, masses[place])
                steps[place, : len(signs)] = signs
            if feature.band_ridges:  # each band is a candidate by itself, which `bands` gives
                steps[place] = CLOSED
        level_order = np.where(marginals.has_order, 0, UNORDERED_BY_SLOPE)
        outside = np.array([FREE if feature.direction == "free" else BASE_RATE for feature in features])
        bends = np.array([BENDS.get(feature.direction, 0) for feature in features], dtype=np.int8)
        return cls(marginals, least_support, level_order, outside, bends, order, steps, costs)

    def mirrored_from(self, other: "Cuts") -> "Cuts":
        """With the opposite of another class's shapes, so that its probability keeps them."""
        steps = np.where(np.abs(other.steps) == 1, -other.steps, self.steps).astype(np.int8)
        return replace(self, steps=steps, bends=-other.bends)

    def supports(self, weights: Floats) -> Array:
        """Whether each weight is enough for a line, but for rounding."""
        return weights >= self.least_support * (1 - 1e-9)

    def ordered_bins(self, place: int) -> Array:
        """A feature's bins that cuts can part, in their order. Those of a category include its missing values."""
        feature = self.marginals.features[place]
        return self.order[place, : feature.missing_slot + 1 if feature.kind == "category" else feature.n_main]

    @cached_property
    def _layout(self) -> Array:
        mains, ends = self.marginals.slot_counts.T
        ordered = np.maximum(mains, 1)
        return np.array([ordered, np.maximum(ends - ordered, 0), self.level_order, self.outside_signs]).T.copy()

    def scan(
        self, found: Histograms, score: PackedScore, sums: LossSums, shrinkage: Shrinkage, dispersion: float, most: int
    ) -> tuple[Candidates, Floats]:
        """The `most` promising of the features' best new steps and ramps, and better ones for the terms in `score`.

        Also returns the best gain of each feature scanned, which is all that it finds if `most` is 0.
        """
        room, gains = most + 2 * len(score.coef), np.empty(len(found.features))
        out = Candidates(PackedRules.blank(room), np.empty(room, dtype=np.int8), np.empty((room, 3)))
        long_step = newton_reach(self.marginals.task.loss, sums.loss / self.marginals.total_weight)
        count = _kernels.scan(
            histograms=(found.features, found.gradients, found.totals, found.margins),
            given=(found.given.words, found.given_sign),
            cuts=(self._layout, self.order, self.steps, self.costs),
            least=(self.least_support, self.marginals.least_excess),
            active=(score.rules.words, score.coef),
            overall=(sums.gradient, max(sums.curvature, 1e-300), max(dispersion, 1e-300), long_step),
            shrinkage=shrinkage,
            limit=most,
            out=(out.rules.words, out.signs, out.figures, gains),
            knots=self.knots,
        )
        return out[:count], gains

    def _rules(self, place: int, sets: Sequence[int], costs: Floats, shrinkage: Shrinkage) -> Candidates:
        """On sets of one feature's bins, given as bits. Each has its ridge, and the sign of its base rate."""
        marginals, conditions = self.marginals, [SlotSet(place, bits) for bits in sets]
        holds = np.reshape([each.holds(marginals.width) for each in conditions], (-1, marginals.width))
        weight, excess = (holds @ marginals.totals[place]).T
        spread = np.maximum(weight * (1 - weight / marginals.total_weight), 1e-300)
        ridges = term_ridges(shrinkage.ridges[place], shrinkage.decays[place], spread, spread, excess / spread)
        signs = (np.sign(excess) * (np.abs(excess) > marginals.least_excess)).astype(np.int8)
        figures = np.column_stack([costs, ridges, np.zeros(len(sets))])
        return Candidates(PackedRules.of([[each] for each in conditions]), signs, figures)

    def bands(self, place: int, shrinkage: Shrinkage) -> Candidates:
        """A rule for each band of a feature's levels. Joined or overlapping ones would escape their ridges."""
        feature = self.marginals.features[place]
        extra = feature.band_ridges[self.marginals.task.event or 0 if len(feature.band_ridges) > 1 else 0]
        found = self._rules(
            place, [1 << slot for slot in range(len(extra))], self.costs[place, : len(extra)], shrinkage
        )
        found.ridges[:] += extra
        return replace(found, signs=0 * found.signs) if feature.direction == "free" else found[found.signs != 0]

    def twins(self, rules: PackedRules, gram: Floats, curvature: float) -> Array:
        """Which two rules differ on too few rows to be two lines. `gram` is their centred curvature."""
        found, least = np.empty(gram.shape, dtype=bool), self.least_support
        share = least / self.marginals.total_weight
        _kernels.find_twins(rules.words, self._layout, self.marginals.totals, gram, least, share * curvature, found)
        return found

    @cached_property
    def step_signs(self) -> Array:
        """`steps`, with the base rates' own signs filled in."""
        below, least = self.marginals.totals[..., 1].cumsum(axis=1), self.marginals.least_excess
        by_rate = np.full(below.shape, CLOSED, dtype=np.int8)
        by_rate[below > least], by_rate[below < -least] = -1, 1
        return np.where(self.steps == BASE_RATE, by_rate, self.steps).astype(np.int8)

    def bumps(
        self, gradients: Floats, evidence: Evidence, shrinkage: Shrinkage, dispersion: float
    ) -> Iterator[Candidates]:
        """Pairs of cuts that pay only together, as around a narrow spike: the best of each feature, best first."""
        found, marginals = np.empty((len(gradients), 3)), self.marginals
        counts = np.where(self.level_order, 0, self._layout[:, 0])
        weights = np.ascontiguousarray(marginals.totals[..., 0])
        _kernels.best_bumps(
            gradients, weights, self.step_signs, dispersion * self.costs, counts, self.least_support, found
        )
        (clear,) = np.nonzero(found[:, 2] > dispersion * defaults.CLEAR_GAIN)
        for place in sorted(clear.tolist(), key=lambda place: -found[place, 2]):
            cuts = found[place, :2].astype(int).tolist()
            surcharge = self.costs[place, cuts].sum() * (evidence.scatter_between(place, *cuts) - 1)
            if found[place, 2] > dispersion * surcharge:
                yield Candidates.joined([self._step(place, cut, shrinkage) for cut in cuts])

    def lowest(self, place: int, share: float = 0.5) -> SlotSet | None:
        """The first bins in a feature's order that come nearest to a share of its weight, if they can be cut off."""
        bins = self.ordered_bins(place)
        reached = self.marginals.totals[place, bins, 0].cumsum()
        if len(bins) < 2:
            return None
        cut = int(np.abs(reached[:-1] - reached[-1] * share).argmin())
        if min(reached[cut], reached[-1] - reached[cut]) < self.least_support or self.steps[place, cut] == CLOSED:
            return None
        return SlotSet(place, sum(1 << each for each in bins[: cut + 1].tolist()))

    def landmarks(self, place: int) -> list[SlotSet]:
        """Conditions from which to seek a feature's interactions: its quartiles, or else each of its levels."""
        if self.marginals.has_order[place]:
            return list(filter(None, (self.lowest(place, share) for share in (0.25, 0.5, 0.75))))
        if self.marginals.features[place].band_ridges:
            return []
        (levels,) = self.supports(self.marginals.totals[place, :, 0]).nonzero()
        return [SlotSet(place, 1 << level) for level in levels.tolist()]

    def _step(self, place: int, cut: int, shrinkage: Shrinkage) -> Candidates:
        """The rule for the smaller side of the cut after a bin."""
        feature, low = self.marginals.features[place], (1 << cut + 1) - 1
        weights = self.marginals.totals[place, : feature.n_main, 0]
        is_low = weights[: cut + 1].sum() <= weights[cut + 1 :].sum()
        found = self._rules(place, [low if is_low else feature.main_mask - low], self.costs[place, [cut]], shrinkage)
        if (step := self.steps[place, cut]) != BASE_RATE:
            found.signs[0] = -step if is_low else step
        return found
