"""Choosing the best set of features under a budget, for one score or for several at once."""

from collections.abc import Sequence

import numpy as np

from icpath.arrays import Array
from icpath.binning.rule_rows import RulePosition
from icpath.selection import defaults
from icpath.selection.search.search import RuleSearch
from icpath.selection.search.shortlist import scan_afresh
from icpath.selection.search.stepwise import grow


class _Chooser:
    """Works on groups of features; a feature is a group of its own unless the user says otherwise."""

    def __init__(self, searches: Sequence[RuleSearch], groups: Array) -> None:
        self._searches, self._groups = searches, groups

    def objective(self, positions: Sequence[RulePosition]) -> float:
        return sum(
            search.objective(position) / (search.dispersion or 1)
            for search, position in zip(self._searches, positions, strict=True)
        )

    def used(self, positions: Sequence[RulePosition]) -> set[int]:
        return {
            group
            for position in positions
            for group in self._groups[position.candidates.rules.features].ravel().tolist()
        }

    def features(self, groups: set[int]) -> Array:
        return np.flatnonzero(np.isin(self._groups, list(groups)))

    def without(self, positions: Sequence[RulePosition], group: int) -> list[RulePosition]:
        return [
            search.keeping(position, (self._groups[position.candidates.rules.features] != group).all(axis=1))
            for search, position in zip(self._searches, positions, strict=True)
        ]

    def regrown(self, positions: Sequence[RulePosition], groups: set[int]) -> list[RulePosition]:
        return [
            grow(
                RuleSearch(each.settings, each.budget, each.progress.aside(), each.dispersion),
                position,
                self.features(groups),
            )
            for each, position in zip(self._searches, positions, strict=True)
        ]

    def newcomers(self, positions: Sequence[RulePosition], excluded: set[int]) -> list[int]:
        """The unused groups whose best single rules promise most."""
        everything = np.arange(len(self._groups))
        gains = sum(
            scan_afresh(search.settings, search.settings.cuts, everything, position, search.dispersion, 0)[1].clip(0)
            for search, position in zip(self._searches, positions, strict=True)
        )
        ranked = np.argsort(-np.round(gains, 6), kind="stable")
        promising = dict.fromkeys(self._groups[ranked[np.asarray(gains)[ranked] > 0]].tolist())
        return [group for group in promising if group not in excluded][: defaults.TRIALS]


def choose_features(
    searches: Sequence[RuleSearch], positions: Sequence[RulePosition], groups: Array, limit: int
) -> tuple[Array, Sequence[RulePosition]]:
    """From fits that break the limit: drop the least missed feature until it holds, then exchange.

    Returns the features, and fits on them.
    """
    chooser = _Chooser(searches, groups)
    required = set(groups[searches[0].settings.included].tolist())
    chosen = chooser.used(positions) | required
    while len(chosen) > limit:
        trials = {group: chooser.without(positions, group) for group in sorted(chosen - required)}
        leaving = min(trials, key=lambda group: round(chooser.objective(trials[group]), 6))
        chosen.remove(leaving)
        positions = chooser.regrown(trials[leaving], chosen)
    tried = {frozenset(chosen)}
    before: set[int] | None = None
    while chosen != before:
        before = chosen
        for leaving in sorted(before - required):
            if searches[0].progress.interruption():
                break
            rest = chosen - {leaving}
            reduced = chooser.without(positions, leaving)
            for entering in chooser.newcomers(reduced, chosen):
                if (groups_tried := frozenset(rest | {entering})) not in tried:
                    tried.add(groups_tried)
                    trial = chooser.regrown(reduced, set(groups_tried))
                    if chooser.objective(trial) < chooser.objective(positions) - defaults.NEGLIGIBLE_GAIN:
                        chosen, positions = set(groups_tried), trial
    return chooser.features(chosen), positions
