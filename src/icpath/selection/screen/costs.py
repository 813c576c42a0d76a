"""What each cut and each knot must gain, in log-likelihood, to earn its line."""

import math

import numpy as np
from scipy.special import chdtri, gammaln, ndtri

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.directions import CLOSED
from icpath.binning.evidence.by_bin import AKAIKE, Evidence, independent_cuts
from icpath.binning.profiles import Extremes
from icpath.binning.thresholds import roundness
from icpath.model.features import Feature
from icpath.model.options import FitOptions
from icpath.selection import defaults
from icpath.selection.binned_table import BinnedTable
from icpath.selection.candidates.cuts import Cuts
from icpath.selection.screen.screening import Screen

_LARGEST_KNOT = 1e100  # its square, times a weight, is still a number


def cut_costs(table: BinnedTable, evidence: Evidence, screen: Screen) -> Floats:
    """By feature, for a cut after each place in its order, and then for a rule on a special or missing bin."""
    rate, rule_cost = table.request.false_discovery, table.request.rule_cost
    features, weights = table.features, evidence.marginals.totals[..., 0]
    costs, has_ramps = np.empty(weights.shape), set(table.sloped)
    for place, (feature, own, is_admitted) in enumerate(zip(features, weights, screen.admitted.tolist(), strict=True)):
        if is_admitted and rule_cost is not None:
            costs[place] = rule_cost
        elif is_admitted and not screen.stepped[place]:
            doubt = 0.0 if rate is None else float(screen.doubts[place])
            costs[place] = _smooth(feature, own, int(screen.grids[place]), doubt)
            if place in has_ramps and len(feature.cuts) > defaults.CURVE_DEGREE:
                costs[place, : feature.n_main - 1] += AKAIKE  # where a ramp can follow, a small step is mostly noise
        else:
            # A further cut of a real feature is judged against that feature's cuts, and any other against all.
            assert rate is not None
            chance = rate * defaults.STRICT_SHARE / (1 if is_admitted else len(features))
            costs[place] = np.maximum(_strict(feature, own, chance), rule_cost or 0)
    if rule_cost is not None and rate is None:
        return costs
    costs *= evidence.excess_scatter
    costs *= evidence.variance_inflation[:, None]
    return costs


def pair_costs(table: BinnedTable, evidence: Evidence, screen: Screen, costs: Floats) -> tuple[Floats, float]:
    """What each cut costs as half of a pair rule, given its `costs` alone, and what the pair costs beside its cuts.

    Named pairs are judged against each other, by Bonferroni's bound over the four corners of each. A feature in one
    that the screen did not admit then pays for its choice of a cut, and no longer for being one of many features.
    """
    request, inflation = table.request, evidence.variance_inflation
    if not request.named_pairs:
        return costs, defaults.CLEAR_GAIN * inflation.max()
    rate = request.false_discovery or FitOptions.false_discovery
    assert rate is not None
    chance = rate * defaults.STRICT_SHARE / (4 * len(request.named_pairs))
    joining, costs = min(float(_by_chance(chance)), defaults.CLEAR_GAIN), costs.copy()
    for place in table.partners:
        if not screen.admitted[place]:
            choice = _strict(table.features[place], evidence.marginals.totals[place, :, 0], chance) - joining
            choice = np.maximum(choice, request.rule_cost or 0) * evidence.excess_scatter[place] * inflation[place]
            costs[place] = np.minimum(costs[place], choice)
    return costs, joining * inflation.max()


def _roundness(feature: Feature) -> Floats:
    if not feature.cuts:
        return np.zeros(feature.n_main - 1)
    return roundness(np.fromiter(feature.cuts, float), feature.kind == "date", feature.closed)


def _digit_costs(own: Floats) -> Floats:
    """From the cuts' roundness: each digit is priced as one more parameter."""
    digits = np.sort(own)[len(own) // 2] + defaults.FREE_DIGITS - own
    return np.asarray(AKAIKE * digits.clip(0, defaults.MOST_DIGITS))


def _on_grid(weights: Floats, own: Floats, size: int) -> Array:
    """Which cuts are the roundest near each of so many quantiles. `own` is their roundness."""
    found = np.ones(len(own), dtype=bool)
    if len(own) >= size:
        _kernels.round_grid(weights[: len(own) + 1], own, size, defaults.GRID_REACH, found)
    return found


def _smooth(feature: Feature, weights: Floats, grid: int, doubt: float) -> Floats:
    """The more choices a feature offers, the better its best looks by chance.

    So a coarse grid of round quantiles is cheap, and a cut between those needs evidence that the exact place matters.
    """
    by_chance = _gain_by_choice(feature, grid)
    costs = np.full(len(weights), defaults.NEGLIGIBLE_GAIN * math.log(max(grid, 2)) + doubt * by_chance)
    if feature.kind != "category" and feature.n_main > grid:
        own = _roundness(feature)
        costs[: len(own)] += np.where(_on_grid(weights, own, grid), 0, defaults.PLACE_COST + _digit_costs(own))
    return costs


def _by_chance(chance: Floats | float) -> Floats:
    """The gain that one needless coefficient reaches with this chance: half a squared z-score."""
    return np.asarray(ndtri(chance / 2) ** 2 / 2)


def _gain_by_choice(feature: Feature, grid: int) -> float:
    """About what the best cut gains on a feature of noise that passed the screen. A flag offers no choice."""
    if grid <= 2:
        return 0.0
    # Parting normal effects at their mean keeps 2 / pi of their chi-squared, which is twice the gain.
    return AKAIKE + ((grid - 2) / math.pi if feature.kind == "category" else math.log(grid - 1))


def _strict(feature: Feature, weights: Floats, chance: float) -> Floats:
    """The gains that the feature's best cut would reach with this chance, if it had no effect."""
    used = int(np.count_nonzero(weights))
    if feature.kind == "category":
        # Against all sets of as many levels, or against the levels' whole chi-squared, whichever asks less.
        sizes = np.minimum(np.arange(1, len(weights) + 1), used - 1)
        sets = gammaln(used + 1) - gammaln(sizes + 1) - gammaln(used - sizes + 1)
        by_sets = _by_chance(chance / used * np.exp(-np.minimum(sets, 600)))
        whole = np.full(len(weights), chdtri(max(used - 1, 1), chance) / 2)
        return np.asarray(np.minimum(by_sets, whole) if used > 2 else whole)
    costs = np.full(len(weights), _by_chance(chance / (1 + (used > 2))))
    if (count := feature.n_main) > 1:
        costs[: count - 1] = _by_chance(chance / independent_cuts(count - 1, chance))
        if count > defaults.SCREEN_BANDS:
            costs[: count - 1] += _digit_costs(_roundness(feature))
    return costs


def knot_costs(table: BinnedTable, cuts: Cuts, evidence: Evidence, screen: Screen) -> dict[int, tuple[Array, Floats]]:
    """Each sloped feature's knots, by the bins below them, and what each adds to a ramp's cost."""
    found, rule_cost = {}, table.request.rule_cost
    for place in table.sloped:
        feature, weights = cuts.marginals.features[place], cuts.marginals.totals[place, :, 0]
        (allowed,) = _may_be_knot(cuts, table.ranges, place).nonzero()
        if len(allowed) < 2:
            continue
        own, steps = _roundness(feature), cuts.steps[place, : len(feature.cuts)]
        is_cheap = _on_grid(weights, own, screen.grids[place])
        is_cheap[allowed[[0, -1]]] = True
        is_cheap[1:] |= steps[1:] * steps[:-1] == -1  # a peak's summit
        after = allowed[(is_cheap | _on_grid(weights, own, defaults.KNOTS))[allowed]]
        if screen.admitted[place] and not screen.stepped[place] and rule_cost is None:
            # A knot that is a little off does half the harm of such a cut. The outer ones are no choice.
            costs = defaults.NEGLIGIBLE_GAIN * math.log(is_cheap.sum()) + defaults.PLACE_COST / 2 * ~is_cheap[after]
            costs[[0, -1]] = defaults.NEGLIGIBLE_GAIN
            costs *= evidence.excess_scatter[place, after] * evidence.variance_inflation[place]
        else:
            costs = (cuts.costs[place, after] + AKAIKE * (rule_cost is None)) / 2  # with the choice of a width
        found[place] = after, costs
    return found


def _may_be_knot(cuts: Cuts, ranges: Extremes, place: int) -> Array:
    """A knot needs the least support at or beyond it, or a ramp would carry its slope on to where nothing is known.

    A convex or concave feature is the exception: its shape must hold over all its values.
    """
    feature = cuts.marginals.features[place]
    count, is_small = len(feature.cuts), np.abs(feature.cuts) < _LARGEST_KNOT
    if cuts.bends[place]:
        return is_small
    weights = cuts.marginals.totals[place, : count + 1, 0]
    below = weights.cumsum()[:-1]
    above = weights.sum() - below
    below += weights[1:] * (ranges.greatest[place, 1 : count + 1] == feature.cuts)
    above += weights[:-1] * (ranges.least[place, :count] == feature.cuts)
    is_supported = cuts.supports(np.minimum(below, above))
    return np.asarray(is_small & is_supported & (cuts.steps[place, :count] != CLOSED))
