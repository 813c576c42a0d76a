"""Choosing the best set of features under a budget, for one score or for several at once.

It works on groups of features; a feature is a group of its own unless the user says otherwise.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from icpath.arrays import Array
from icpath.binning.rule_rows import RulePosition
from icpath.selection import defaults
from icpath.selection.binned_table import BinnedTable
from icpath.selection.search.search import RuleSearch
from icpath.selection.search.stepwise import grow

Fits = list[tuple[RuleSearch, RulePosition]]  # for each score, a position and the search whose objective judges it


def groups_in(table: BinnedTable, positions: Iterable[RulePosition]) -> set[int]:
    return {group for each in positions for group in table.groups[each.candidates.rules.features].ravel().tolist()}


def choose_features(searches: Sequence[RuleSearch], limit: int) -> tuple[Array, list[RulePosition]]:
    """From fits that break the limit: drop the least missed feature until it holds, then exchange.

    Returns the features, and fits on them.
    """
    table = searches[0].settings.table
    groups = table.groups

    def features(chosen: set[int]) -> Array:
        return np.flatnonzero(np.isin(groups, list(chosen)))

    def without(fits: Fits, group: int) -> Fits:
        return [
            (search, search.keeping(position, (groups[position.candidates.rules.features] != group).all(axis=1)))
            for search, position in fits
        ]

    def regrown(fits: Fits, chosen: set[int]) -> Fits:
        return [(search, grow(search.trial(position), features(chosen))) for search, position in fits]

    fits, required = [(search, search.position) for search in searches], set(groups[table.included].tolist())
    chosen = groups_in(table, (search.position for search in searches)) | required
    while len(chosen) > limit:
        by_group = {group: without(fits, group) for group in sorted(chosen - required)}
        leaving = min(by_group, key=lambda group: round(_objective(by_group[group]), 6))
        chosen.remove(leaving)
        fits = regrown(by_group[leaving], chosen)
    tried, before = [chosen], set[int]()
    while chosen != before:
        before = chosen
        for leaving in sorted(before - required):
            if searches[0].progress.interruption():
                break
            rest, reduced = chosen - {leaving}, without(fits, leaving)
            for entering in _newcomers(reduced, groups, chosen):
                exchanged = rest | {entering}
                if exchanged not in tried:
                    tried.append(exchanged)
                    trial = regrown(reduced, exchanged)
                    if _objective(trial) < _objective(fits) - defaults.NEGLIGIBLE_GAIN:
                        chosen, fits = exchanged, trial
    return features(chosen), [position for _, position in fits]


def _objective(fits: Fits) -> float:
    """In log-likelihood, so that the scores' can be added."""
    return sum(search.objective(position) / (search.dispersion or 1) for search, position in fits)


def _newcomers(fits: Fits, groups: Array, excluded: set[int]) -> list[int]:
    """The unused groups whose best single rules promise most."""
    everything, gains = np.arange(len(groups)), np.zeros(len(groups))
    for search, position in fits:
        gains += search.settings.scan(position, everything, search.dispersion, 0)[1].clip(0)
    ranked = np.argsort(-gains.round(6), kind="stable")
    promising = dict.fromkeys(groups[ranked[gains[ranked] > 0]].tolist())
    return [group for group in promising if group not in excluded][: defaults.TRIALS]
