"""The few rules worth weighing at each move, found from histograms of every threshold."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import given_histograms, gradient_products
from icpath.binning.candidates import NO_CANDIDATES, Candidates
from icpath.binning.directions import BASE_RATE, FREE
from icpath.binning.rule_rows import RulePosition
from icpath.model.packing import PackedRules, SlotSet
from icpath.selection import defaults, sizes
from icpath.selection.candidates.cuts import Histograms, Shrinkage
from icpath.selection.search.settings import SearchSettings

_HISTOGRAMS_AT_ONCE = 600  # of a feature given a condition, at up to 12 KB each


class Shortlister:
    """Scans the features that were promising at the last full scan, until one left out may be better."""

    def __init__(self, settings: SearchSettings, features: Array) -> None:
        self._settings, self._marginals, self._everything = settings, settings.marginals, features
        self._watch(features, -np.inf)
        self.saw_everything = self._has_swept = False
        self._last_gains = np.zeros(len(features))  # at the last full scan
        self._waiting: list[SlotSet] = []  # conditions in use, the longest untried first
        self._banded = [
            at for at in features.tolist() if settings.screen.admitted[at] and settings.table.features[at].band_ridges
        ]
        partners = settings.table.partners
        paired = [place for place in partners if np.isin(partners[place], features).any()]
        self._named = features[np.isin(features, paired)]  # those that are here with a partner
        self._bands = [settings.cuts.bands(at, settings.shrinkage) for at in self._banded]

    def _watch(self, features: Array, best_left_out: float) -> None:
        self._features, self._best_left_out = features, best_left_out

    def singles(self, position: RulePosition, dispersion: float, *, thorough: bool) -> Candidates:
        """The best new rule on each of several features, better places for the rules in use, and unused bands."""
        if thorough and len(self._features) < len(self._everything):
            self._watch(self._everything, -np.inf)
        found = self._scan(position, dispersion)
        if not self._banded:
            return found
        in_use = set(position.candidates.rules.ids())
        bands = Candidates.joined(self._bands)
        return Candidates.joined([found, bands[np.flatnonzero([key not in in_use for key in bands.rules.ids()])]])

    def _scan(self, position: RulePosition, dispersion: float) -> Candidates:
        found, gains = self._settings.scan(position, self._features, dispersion, defaults.SHORTLIST)
        self.saw_everything = len(self._features) == len(self._everything)
        if not self.saw_everything:
            if gains.max() >= self._best_left_out:
                return found
            self._watch_rivals(gains.max())
            return self._scan(position, dispersion)
        if len(gains) > 2 * defaults.WATCHED_FEATURES + len(position.coef):
            is_used = np.zeros(len(self._marginals.features), dtype=bool)
            is_used[position.score.rules.features] = True
            gains[is_used[self._features]] = np.inf
            self._last_gains = np.round(gains, 6)
            count = defaults.WATCHED_FEATURES + int(np.count_nonzero(gains == np.inf))
            if count < len(gains):
                self._watch_best(count)
        return found

    def _watch_best(self, count: int) -> None:
        ranked = np.argsort(-self._last_gains, kind="stable")
        self._watch(self._everything[np.sort(ranked[:count])], self._last_gains[ranked[count]])

    def _watch_rivals(self, gain: float) -> None:
        """Add the features that promised more than this at the last full scan. If they are many, scan all afresh."""
        count = int(np.count_nonzero(self._last_gains > max(gain, 0)))
        if len(self._features) < count <= len(self._everything) // 4:
            self._watch_best(count)
        else:
            self._watch(self._everything, -np.inf)

    def bumps(self, position: RulePosition, dispersion: float) -> Iterator[Candidates]:
        """Call after a `singles` that `saw_everything`."""
        settings, gradients = self._settings, np.zeros(self._marginals.totals.shape)
        gradients[self._everything] = settings.evidence.histograms.at(position.score, self._everything)
        return settings.cuts.bumps(gradients, settings.evidence, settings.shrinkage, dispersion)

    def pairs(self, position: RulePosition, dispersion: float, *, thorough: bool) -> Candidates:
        """Rules that join a condition in use, or its opposite, to a new one. Call after `singles`."""
        # They take turns by their rules' sizes, and then by their own, so that the order of columns does not matter.
        rules, largest = position.score.rules.conditions(), np.argsort(-np.abs(position.score.coef), kind="stable")
        ranked = (sorted(rules[at], key=self._weight) if len(rules[at]) > 1 else rules[at] for at in largest)
        conditions = itertools.chain.from_iterable(ranked)
        in_use = dict.fromkeys(each for each in conditions if self._may_pair(each.feature))
        known = [condition for condition in self._waiting if condition in in_use]
        waiting = [condition for condition in in_use if condition not in known] + known
        # All conditions are tried only once, since that takes a pass for each.
        chosen = waiting if thorough and not self._has_swept else waiting[: defaults.TRIALS]
        self._waiting = waiting[len(chosen) :] + chosen
        if thorough:
            self._has_swept = True
            self._watch(self._everything, -np.inf)
            seek = self._in_named_pairs if self._settings.table.request.named_pairs else self._crossing
            chosen = list(dict.fromkeys(chosen + seek(position, dispersion)))
        return self._joined_to(chosen, position, dispersion)

    def _may_pair(self, feature: int) -> bool:
        is_allowed = feature in self._named or not self._settings.table.request.named_pairs
        return is_allowed and feature not in self._banded

    def _in_named_pairs(self, position: RulePosition, dispersion: float) -> list[SlotSet]:
        """The conditions of the best rules on named pairs, whose features may have no effect by themselves."""
        landmarks = [each for place in self._named.tolist() for each in self._settings.cuts.landmarks(place)]
        return list(itertools.chain.from_iterable(self._joined_to(landmarks, position, dispersion).rules.conditions()))

    def _joined_to(self, conditions: Sequence[SlotSet], position: RulePosition, dispersion: float) -> Candidates:
        """The best rules that join one of these conditions, or its opposite, to a condition on a feature that may."""
        if not conditions:
            return NO_CANDIDATES
        settings, partners, found = self._settings, self._settings.table.partners, []
        shrinkage = Shrinkage.uniform(len(settings.table.features), *settings.prior.at(-1))
        features = self._named if partners else self._features
        margins = self._marginals.totals[features]
        for given, gradients, totals in self._histograms_given(position, conditions, features, margins):
            sign, cost = self._sign_and_cost(given)
            own = np.isin(features, partners[given.feature]) if partners else slice(None)
            histograms = Histograms(features[own], gradients[own], totals[own], margins[own], given, sign)
            best, _ = settings.paired_cuts.scan(
                histograms, position.score, position.sums, shrinkage, dispersion, defaults.TRIALS
            )
            best.costs[:] += cost + settings.pair_cost
            best.gains[:] -= cost + settings.pair_cost
            found.append(best)
        everything = Candidates.joined(found)
        return everything.take(np.argsort(-everything.gains.round(6), kind="stable")[: defaults.SHORTLIST])

    def _histograms_given(
        self, position: RulePosition, conditions: Sequence[SlotSet], features: Array, margins: Floats
    ) -> Iterator[tuple[SlotSet, Floats, Floats]]:
        """Each condition and its opposite, with the gradients and totals where it holds. `margins` are of all rows.

        They are taken on the side with fewer rows, and the other's are what is left. Where a ramp holds to the share s,
        its opposite's curvature counts (1 - s)**2 = 1 - s**2 - 2s(1 - s) times.
        """
        marginals, histograms = self._marginals, self._settings.evidence.histograms
        whole, excess = histograms.at(position.score, features), (marginals.task, "excess", marginals.base)
        size = max(_HISTOGRAMS_AT_ONCE // len(features), 1)
        for start in range(0, len(conditions), size):
            sides = [[*filter(None, (each, self._opposite(each)))] for each in conditions[start : start + size]]
            smaller = [min(both, key=self._weight) for both in sides]
            found = marginals.parts.total(
                given_histograms, histograms.task, position.score, excess, features, marginals.width, smaller
            )
            for both, side, (gradients, totals, mixed) in zip(sides, smaller, found, strict=True):
                for given in both:
                    if given == side:
                        yield given, gradients, totals
                    else:
                        yield given, whole - gradients - 2 * mixed, margins - totals

    def _crossing(self, position: RulePosition, dispersion: float) -> list[SlotSet]:
        """The lower halves of the two features that interact most, which may have no effect by themselves."""
        marginals, places = self._marginals, self._everything[: sizes.PAIRED_FEATURES]
        halves = list(filter(None, map(self._settings.cuts.lowest, places.tolist())))
        if len(halves) < 2:
            return []
        products = marginals.parts.total(
            gradient_products, position.rows.task, position.score, PackedRules.of([[each] for each in halves])
        )
        shares = np.array([self._weight(each) for each in halves]) / marginals.total_weight
        crossed = np.outer(shares, products.diagonal())
        centred = np.triu(products - crossed - crossed.T + position.sums.gradient * np.outer(shares, shares), 1)
        variances = shares * (1 - shares)
        gains = centred**2 / np.outer(variances, variances) / (2 * dispersion * position.sums.curvature + 1e-300)
        if not gains.max() > 2 * np.log(len(halves)) + defaults.CLEAR_GAIN:
            return []
        return sorted((halves[at] for at in np.unravel_index(gains.argmax(), gains.shape)), key=self._weight)

    def _weight(self, condition: SlotSet) -> float:
        return float(condition.holds(self._marginals.width) @ self._marginals.totals[condition.feature, :, 0])

    def _opposite(self, condition: SlotSet) -> SlotSet | None:
        """The condition that holds where this one does not, if one can say that."""
        place, bits, start, end = condition
        feature = self._marginals.features[place]
        if feature.kind != "category" and (feature.special or not bits & feature.main_mask):
            return None
        has_missing = self._marginals.totals[place, feature.missing_slot, 0] > 0
        others = ~bits & (1 << feature.missing_slot + bool(has_missing)) - 1
        if condition.is_ramp:  # between the knots both hold in part
            low, high = sorted(feature.cuts.index(knot) + 1 for knot in (start, end))
            others |= (1 << high) - (1 << low)
        return SlotSet(place, others, end, start)

    def _sign_and_cost(self, condition: SlotSet) -> tuple[int, float]:
        """What a condition's own feature asks of a pair rule's coefficient, and what the condition costs."""
        cuts, place = self._settings.paired_cuts, condition.feature
        feature = self._marginals.features[place]
        if condition.is_ramp and cuts.knots:
            return cuts.knots.sign_and_cost(place, condition.start, condition.end)
        main = condition.bits & feature.main_mask
        if feature.kind == "category" or not main:
            return FREE if feature.direction == "free" else BASE_RATE, cuts.costs[place, feature.missing_slot]
        is_low = main & 1
        position = main.bit_count() - 1 if is_low else feature.n_main - main.bit_count() - 1
        step = int(cuts.steps[place, position])
        return -step if is_low and abs(step) == 1 else min(step, BASE_RATE), cuts.costs[place, position]
