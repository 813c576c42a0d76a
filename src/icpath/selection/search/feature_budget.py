"""Choosing the best set of features under a budget, for one score or for several at once.

It works on groups of features; a feature is a group of its own unless the user says otherwise.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from icpath.arrays import Array
from icpath.binning.rule_rows import RulePosition
from icpath.selection import defaults
from icpath.selection.binned_table import BinnedTable
from icpath.selection.search.proposals import PoolModel
from icpath.selection.search.search import RuleSearch
from icpath.selection.search.stepwise import grow
from icpath.solver.orders.exchanges import BANNED, IN

Fits = list[tuple[RuleSearch, RulePosition]]  # for each score, a position and the search whose objective judges it


def groups_in(table: BinnedTable, positions: Iterable[RulePosition]) -> set[int]:
    return {group for each in positions for group in table.groups[each.candidates.rules.features].ravel().tolist()}


def choose_features(searches: Sequence[RuleSearch], limit: int) -> tuple[Array, list[RulePosition]]:
    """From fits that break the limit: drop the least missed features until it holds, then exchange.

    Returns the features, and fits on them.
    """
    table = searches[0].settings.table
    groups = table.groups

    def features(chosen: set[int]) -> Array:
        return np.flatnonzero(np.isin(groups, list(chosen)))

    def within(fits: Fits, chosen: set[int]) -> Fits:
        return [(search, search.keeping(position, _are_within(position, groups, chosen))) for search, position in fits]

    def regrown(fits: Fits, chosen: set[int]) -> Fits:
        return [(search, grow(search.trial(position), features(chosen))) for search, position in fits]

    fits, required = [(search, search.position) for search in searches], set(groups[table.included].tolist())
    chosen = groups_in(table, (search.position for search in searches)) | required
    while len(chosen) > limit:
        # Half of the excess goes at a time, and the others then take up the rules that it leaves.
        chosen = _most_missed(fits, groups, chosen, required, (len(chosen) + limit) // 2)
        fits = regrown(within(fits, chosen), chosen)
    tried, before = [chosen], set[int]()
    while chosen != before and not searches[0].settings.is_pilot:
        before = chosen
        for leaving in sorted(before - required):
            if searches[0].progress.interruption():
                break
            rest = chosen - {leaving}
            reduced = within(fits, rest)
            for entering in _newcomers(reduced, groups, chosen, _objective(reduced) - _objective(fits)):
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


def _are_within(position: RulePosition, groups: Array, chosen: set[int]) -> Array:
    return np.array([chosen.issuperset(own) for own in groups[position.candidates.rules.features].tolist()], dtype=bool)


def _most_missed(fits: Fits, groups: Array, chosen: set[int], required: set[int], count: int) -> set[int]:
    """The `count` groups that are left when the least missed go one by one, under quadratic models of the losses."""
    models = [
        (search, PoolModel(position, position.candidates, search.dispersion, search.settings.cuts))
        for search, position in fits
    ]

    def gain_on(rest: set[int]) -> float:
        total = 0.0
        for search, model in models:
            membership = np.where(_are_within(model.position, groups, rest), IN, BANNED).astype(np.int8)
            total += model.best(membership, len(membership), search.least_move(model.position))[1] / (
                search.dispersion or 1
            )
        return round(total, 6)

    while len(chosen) > count:
        chosen = max((chosen - {group} for group in sorted(chosen - required)), key=gain_on)
    return chosen


def _newcomers(fits: Fits, groups: Array, excluded: set[int], missed: float) -> list[int]:
    """The unused groups whose best single rules promise most, if all their rules may make up what is `missed`."""
    everything, gains = np.arange(len(groups)), np.zeros(len(groups))
    for search, position in fits:
        gains += search.settings.scan(position, everything, search.dispersion, 0)[1].clip(0)
    ranked = np.argsort(-gains.round(6), kind="stable")
    least = max(defaults.FIRST_RULE_SHARE * (missed - defaults.CLEAR_GAIN), 0.0)
    promising = dict.fromkeys(groups[ranked[gains[ranked] > least]].tolist())
    return [group for group in promising if group not in excluded][: defaults.TRIALS]
