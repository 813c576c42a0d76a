"""The search for models with other features, and for the features that none can do without."""

from functools import partial

import numpy as np

from icpath.review.alternatives.trials import Trial, Trials
from icpath.review.outcomes.base import Outcomes

MOST_MODELS = 10
# A search may make a trial for each column offered, within these ends, which keep it to the time of about 40 fits.
TRIAL_RANGE = 16, 36


def by_importance(trials: Trials) -> list[str]:
    """The given model's features that may be dropped, from that which moves the score most."""
    model, data = trials.given, trials.searched.labelled
    spreads = np.zeros(len(model.names))
    for part in model.parts:
        spreads += [np.cov(added, aweights=data.weight, ddof=0) for added in part.by_feature(data.rows)]
    ranked = (model.names[place] for place in np.argsort(-spreads, kind="stable"))
    return [name for name in ranked if name not in trials.fixed]


def with_other_features(trials: Trials) -> dict[Trial, Outcomes]:
    """Each trial that is good enough, with the outcomes of its final model: its features, fitted on all the rows.

    First each feature is denied in turn. Then a good trial is denied one more of its own, the most promising first.
    """
    found: dict[Trial, Outcomes] = {}
    most_trials = int(np.clip(len(trials.offered), *TRIAL_RANGE))
    known = {frozenset(trials.given.names)}
    costs: dict[str, float] = {}  # by feature, of the best model without it
    waiting: dict[frozenset[str], float] = {}  # sets of columns to deny, and the cost that each is expected to bring

    def offer(trial: Trial) -> None:
        final = trials.on_all_rows(partial(trials.selection, trial.model.names))
        is_new = final is not None and frozenset(final.model.names) not in known
        known.add(frozenset(trial.model.names))
        if final is None or not is_new:
            return
        known.add(frozenset(final.model.names))
        judged: Trial | None = trial
        if set(final.model.names) != set(trial.model.names):  # its figures must not owe anything to a feature it lacks
            judged = trials.attempt(trials.given, trials.selection(final.model.names), trial.without)
        if judged and trials.is_within(judged):
            found[judged] = final

    def consider(trial: Trial, denied: frozenset[str]) -> None:
        if trials.cost(trial) > trials.tolerance:
            return
        for name in sorted(set(trial.model.names) - trials.fixed):
            waiting.setdefault(denied | {name}, trials.cost(trial) + max(costs.get(name, 0.0), 0.0))
        if len(found) < MOST_MODELS and frozenset(trial.model.names) not in known and trials.is_within(trial):
            offer(trial)

    for name in by_importance(trials)[:most_trials]:
        if trial := trials.without(frozenset([name])):
            costs[name] = trials.cost(trial)
    for trial in list(trials.tried):
        consider(trial, trial.without)
    done = {trial.without for trial in trials.tried}
    while len(found) < MOST_MODELS and len(trials.tried) + len(trials.refusals) < most_trials:
        promising = [denied for denied in waiting if denied not in done and waiting[denied] <= 2 * trials.tolerance]
        if not promising:
            break
        denied = min(promising, key=waiting.__getitem__)
        done.add(denied)
        # The best model without some of these columns is also the best without all, if it does not use the rest.
        same = (each for each in trials.tried if each.without < denied and denied.isdisjoint(each.model.names))
        if trial := next(same, None) or trials.without(denied):
            consider(trial, denied)
    return dict(sorted(found.items(), key=lambda each: trials.held_out_cost(each[0])))
