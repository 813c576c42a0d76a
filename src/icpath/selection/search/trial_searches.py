"""Searching under a step limit, limits on the coefficients, or a budget of features.

A limit that does not bind must change nothing, and one short step cannot repay a rule's cost. So under any of these
the rules are chosen by trial searches: first without the limits, and again only under those that the result breaks.
The search that the user hears of then retraces the trial's way.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icpath.arrays import Array
from icpath.binning.rule_rows import RulePosition
from icpath.model.records import Limits
from icpath.selection.limits import RuleLimits
from icpath.selection.search.feature_budget import choose_features, groups_in
from icpath.selection.search.search import RuleSearch
from icpath.selection.search.settings import SearchSettings
from icpath.selection.search.shrinkage import with_final_ridges
from icpath.selection.search.stepwise import search_rules
from icpath.solver.progress import Progress


def trial_searches(
    by_score: Sequence[SearchSettings], progress: Progress, rng: np.random.Generator
) -> list[RuleSearch]:
    """For each score, a search that ends within all limits but that on steps. Its trail has only allowed features."""
    table = by_score[0].table

    def searched(settings: SearchSettings, features: Array) -> RuleSearch:
        quiet = progress.for_trial(progress.solver.max_iter)
        return search_rules(RuleSearch(settings, quiet, settings.null), features, rng)

    def within_limits(settings: SearchSettings, features: Array) -> RuleSearch:
        settings = replace(settings, max_step=None)
        trial = searched(replace(settings, limits=RuleLimits(Limits())), features)
        if settings.limits.signs_only:
            return trial
        position, shrinkage = with_final_ridges(trial)
        _, end, _ = trial.last_descent(position, progress.for_trial())
        position, trial.settings = position.rows.place(end.coef, end.intercept), settings
        if trial.allows(position):
            trial.settled = position, shrinkage
        return trial if trial.settled or progress.interruption() else searched(settings, features)

    trials = [within_limits(each, np.arange(len(table.features))) for each in by_score]
    if table.max_groups is None:
        return trials
    if len(groups_in(table, (trial.position for trial in trials))) > table.max_groups:
        features, ends = choose_features(trials, table.max_groups)
        trials = [within_limits(each, features) for each in by_score]
        for trial, end in zip(trials, ends, strict=True):
            trial.follow([end])  # the fit that chose the features may be the better one, above all if time ran out
    met = (each for trial in trials for each in (*trial.trail, *trial.by_size.values()))
    if len(groups_in(table, met)) > table.max_groups:  # the smaller models must keep the budget too
        used = groups_in(table, (trial.position for trial in trials))
        for trial in trials:
            trial.trail = [each for each in trial.trail if groups_in(table, [each]) <= used]
            trial.by_size = {size: each for size, each in trial.by_size.items() if groups_in(table, [each]) <= used}
    return trials


def retrace(search: RuleSearch, trial: RuleSearch) -> None:
    """Take those of a trial's steps that are allowed. Under a step limit, head straight for its end."""
    end: RulePosition | None = trial.position
    if not search.allows(trial.position):
        end = search.refit(trial.position, search.settings.least_gain)
    waypoints = filter(search.allows, trial.trail) if search.settings.max_step is None else ()
    if not search.follow([*waypoints, end or search.position]):
        return
    if end and search.settings.max_step is None:  # a rule that `include` forced in may gain too little for a step
        search.arrive(end)
        search.settled = trial.settled
    search.trail += trial.trail  # so that its smaller models are levelled as they would be without the limits
    search.by_size |= {size: each for size, each in trial.by_size.items() if search.allows(each)}
