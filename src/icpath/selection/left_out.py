"""Why a column, or a step of one, is not in the model: chance, a sign, the budget, or little to add.

Each reason is judged by what a further term would gain beside the chosen ones.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.candidates import NO_CANDIDATES, Candidates
from icpath.binning.directions import CLOSED, FREE
from icpath.binning.evidence.by_bin import AKAIKE
from icpath.binning.rule_rows import RulePosition
from icpath.model.records import (
    HELD_BACK,
    NOT_NEEDED,
    OVER_BUDGET,
    SCREENED_OUT,
    SET_ASIDE,
    TOO_RARE,
    WRONG_SIGN,
    Effect,
    LeftOut,
)
from icpath.selection import defaults
from icpath.selection.binned_table import BinnedTable
from icpath.selection.candidates.cuts import newton_reach
from icpath.selection.search.proposals import PoolModel
from icpath.selection.search.scores import FittedScore
from icpath.selection.search.settings import SearchSettings
from icpath.solver.descent import Problem, descend
from icpath.solver.orders.exchanges import BANNED, KEPT, OUT
from icpath.solver.orders.newton import Newton
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Region
from icpath.solver.settings import ICP
from icpath.tables.columns import Level

_PRECEDENCE = (WRONG_SIGN, OVER_BUDGET, HELD_BACK, NOT_NEEDED, SCREENED_OUT, TOO_RARE)  # among several scores
_MOST_EFFECTS = 3  # that a note spells out


@dataclass(frozen=True)
class _Findings:
    """For one score. `reasons` say, by feature, why it has no term or no further one.

    `more_rules` further rules would gain `gain`, where the chosen ones gain `explained`.
    """

    reasons: Array
    effects: Sequence[Effect] = ()
    more_rules: int = 0
    gain: float = 0.0
    explained: float = 0.0


def left_out(table: BinnedTable, scores: Sequence[FittedScore], used: Collection[str]) -> tuple[LeftOut, ...]:
    """A column in use is named only if a sign keeps out a step of it."""
    found = [_findings(score, label) for score, label in zip(scores, table.target.labels, strict=True)]
    by_feature = zip(table.features, *(each.reasons for each in found), strict=True)
    reasons = {feature.name: min(own, key=_PRECEDENCE.index) for feature, *own in by_feature}
    entries = {}
    for reason in (*_PRECEDENCE, SET_ASIDE):
        own = (name for name in table.request.names if reasons.get(name, SET_ASIDE) == reason)
        entries[reason] = LeftOut(reason, tuple(name for name in own if name not in used or reason == WRONG_SIGN))
    effects = [effect for each in found for effect in each.effects]
    entries[WRONG_SIGN] = replace(entries[WRONG_SIGN], effects=tuple(effects[:_MOST_EFFECTS]))
    gain, explained = sum(each.gain for each in found), sum(each.explained for each in found)
    if gain > (0 if entries[OVER_BUDGET].features else defaults.CLEAR_GAIN) and explained > 0:
        more_rules = max(each.more_rules for each in found)
        entries[OVER_BUDGET] = replace(entries[OVER_BUDGET], more_rules=more_rules, gain=float(gain / explained))
    return tuple(each for each in entries.values() if each.features or each.more_rules)


def _findings(score: FittedScore, label: Level | None) -> _Findings:
    settings, position, dispersion = score.settings, score.chosen, score.dispersion
    reasons = np.where(settings.screen.admitted, NOT_NEEDED, SCREENED_OUT).astype(object)
    beside_commonest = settings.marginals.total_weight - settings.marginals.totals[..., 0].max(axis=1)
    reasons[~settings.cuts.supports(beside_commonest)] = TOO_RARE
    if not dispersion:  # the fit is perfect
        return _Findings(reasons)

    is_full = bool({"max_rules", "max_features", "MaxGroups"}.intersection(score.solution.binding))
    wanted = defaults.SHORTLIST if is_full else 0
    allowed, gains = settings.scan(position, np.arange(len(reasons)), dispersion, wanted)
    if is_full:
        reasons[gains > 0] = OVER_BUDGET
    elif score.solution.binding or not score.solution.converged:
        reasons[gains > AKAIKE] = HELD_BACK
    forbidden, free_gains = _forbidden(settings, position, dispersion, gains)
    # Only the first few are weighed below, but the scan alone shows that the plainest are kept out by their signs.
    is_plain = (free_gains > defaults.CLEAR_GAIN * settings.evidence.variance_inflation) & (gains <= 0)
    is_plain[position.candidates.rules.features] = False
    reasons[is_plain] = WRONG_SIGN
    if not len(allowed) + len(forbidden):
        return _Findings(reasons)

    size, pool = len(position.coef), Candidates.joined([position.candidates, allowed, forbidden])
    model = PoolModel(position, pool, dispersion, settings.cuts)
    membership = np.repeat([KEPT, OUT, BANNED], [size, len(allowed), len(forbidden)]).astype(np.int8)
    coef, promised = model.best(membership, len(pool), defaults.NEGLIGIBLE_GAIN * dispersion)
    more_rules = int(np.count_nonzero(coef[size:]))
    gain = max(promised / dispersion - AKAIKE * more_rules, 0.0)
    explained = (settings.evidence.sums.loss - position.loss) / dispersion

    places, effects = forbidden.rules.features[:, 0], list[Effect]()
    if len(forbidden):
        scores, own_gains = (each[len(allowed) :] for each in model.unshrunk_effects())
        is_used = (places[:, None] == position.candidates.rules.features.ravel()).any(axis=1)
        # One more step of a feature in use is only worth a note if it is clear, and beats all that the budget kept out.
        kept_out = gains.max() if is_full else 0.0
        needed = np.where(is_used, max(defaults.CLEAR_GAIN, kept_out), defaults.PLACE_COST)
        needed = np.maximum(needed * settings.evidence.variance_inflation[places], forbidden.costs)
        for at in np.lexsort((-own_gains.round(6), is_used)).tolist():
            if own_gains[at] > needed[at] * dispersion:
                reasons[places[at]] = WRONG_SIGN
                if len(effects) < _MOST_EFFECTS:
                    effects.append(_effect(score, forbidden[at : at + 1], float(scores[at]), label))
    return _Findings(reasons, effects, more_rules, gain, explained)


def _effect(score: FittedScore, step: Candidates, first_estimate: float, label: Level | None) -> Effect:
    """`first_estimate` is from one Newton step, which overshoots a large effect on odds or rates. That is refitted."""
    position, size = score.chosen, first_estimate
    if 2 * abs(size) > newton_reach(position.rows.loss, position.loss / position.rows.total_weight):
        start = position.restated(Candidates.joined([position.candidates, step]), np.append(position.coef, 0))
        enough = defaults.NEGLIGIBLE_GAIN * score.dispersion  # which also ends a run away from rows of one outcome
        problem = Problem(start.rows, Region(len(start.coef), []), enough, 1e-9 * position.sums.curvature)
        size = float(descend(problem, start, Newton(problem), Progress(ICP(), start.rows.total_weight))[0].coef[-1])
    ((rule,),) = step.rules.conditions()
    feature = score.settings.marginals.features[rule.feature]
    return Effect(feature.name, str(feature.condition(rule.bits)), size, label)


def _forbidden(
    settings: SearchSettings, position: RulePosition, dispersion: float, gains: Floats
) -> tuple[Candidates, Floats]:
    """The most promising steps that are their feature's best but for a sign, and each feature's gain without signs.

    `gains` are the best under the signs.
    """
    cuts = settings.cuts
    lifted = replace(
        cuts,
        steps=np.where(cuts.steps == CLOSED, cuts.steps, FREE),
        outside_signs=np.where(cuts.outside_signs == CLOSED, CLOSED, FREE),
        knots=None,
    )
    free = replace(settings, cuts=lifted)
    free_gains = free.scan(position, np.arange(len(gains)), dispersion, 0)[1]
    (places,) = np.nonzero(free_gains > gains + defaults.NEGLIGIBLE_GAIN)
    if not len(places):
        return NO_CANDIDATES, free_gains
    most = min(len(places), defaults.SHORTLIST)
    found = free.scan(position, places, dispersion, most)[0][:most]
    # The scan understates a gain by as much as other features go along with the step, so even a modest one is weighed.
    return found[found.gains + found.costs > AKAIKE], free_gains
