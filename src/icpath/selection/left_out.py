"""Why a column, or a step of one, is not in the model: chance, a sign, the budget, or little to add.

Each reason is judged by what a further term would gain beside the chosen ones.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.design.candidates import NO_CANDIDATES, Candidates
from icpath.design.directions import CLOSED, FREE
from icpath.design.evidence import AKAIKE
from icpath.design.rule_rows import RulePosition
from icpath.model.records import (
    HELD_BACK,
    NOT_NEEDED,
    OVER_BUDGET,
    SCREENED_OUT,
    SET_ASIDE,
    WRONG_SIGN,
    Effect,
    LeftOut,
)
from icpath.selection import defaults
from icpath.selection.proposals import PoolModel
from icpath.selection.scores import FittedScore
from icpath.selection.settings import SearchSettings
from icpath.selection.shortlist import scan_afresh
from icpath.solver.exchanges import BANNED, KEPT, OUT
from icpath.tables.columns import Level

_PRECEDENCE = (WRONG_SIGN, OVER_BUDGET, HELD_BACK, NOT_NEEDED, SCREENED_OUT)  # where a model has several scores


@dataclass(frozen=True)
class _Findings:
    """For one score. `reasons` say, by feature, why it has no term or no further one.

    `more_rules` further rules would gain `gain`, where the chosen ones gain `explained`.
    """

    reasons: Array
    effects: list[Effect]
    more_rules: int
    gain: float
    explained: float


def left_out(
    names: Sequence[str], scores: Sequence[FittedScore], labels: Sequence[Level | None], used: Collection[str]
) -> tuple[LeftOut, ...]:
    """`names` are all the columns that were offered. One in use is named only if a sign keeps out a step of it."""
    found = [_findings(score, label) for score, label in zip(scores, labels, strict=True)]
    firsts = np.min([each.reasons for each in found], axis=0).tolist()
    features = scores[0].settings.marginals.features
    reasons = {feature.name: _PRECEDENCE[first] for feature, first in zip(features, firsts, strict=True)}
    entries = {}
    for reason in (*_PRECEDENCE, SET_ASIDE):
        own = (name for name in names if reasons.get(name, SET_ASIDE) == reason)
        entries[reason] = LeftOut(reason, tuple(name for name in own if name not in used or reason == WRONG_SIGN))
    effects = [effect for each in found for effect in each.effects]
    entries[WRONG_SIGN] = replace(entries[WRONG_SIGN], effects=tuple(effects[: defaults.TRIALS]))
    gain, explained = sum(each.gain for each in found), sum(each.explained for each in found)
    if gain > (0 if entries[OVER_BUDGET].features else defaults.CLEAR_GAIN) and explained > 0:
        more_rules = max(each.more_rules for each in found)
        entries[OVER_BUDGET] = replace(entries[OVER_BUDGET], more_rules=more_rules, gain=float(gain / explained))
    return tuple(each for each in entries.values() if each.features or each.more_rules)


def _findings(score: FittedScore, label: Level | None) -> _Findings:
    settings, position, dispersion = score.settings, score.chosen, score.dispersion
    reasons = np.where(settings.screen.admitted, _PRECEDENCE.index(NOT_NEEDED), _PRECEDENCE.index(SCREENED_OUT))
    if not dispersion:  # the fit is perfect
        return _Findings(reasons, [], 0, 0.0, 0.0)

    is_full = bool({"max_rules", "max_features", "MaxGroups"}.intersection(score.solution.binding))
    wanted = defaults.SHORTLIST if is_full else 0
    allowed, gains = scan_afresh(settings, settings.cuts, np.arange(len(reasons)), position, dispersion, wanted)
    if is_full:
        reasons[gains > 0] = _PRECEDENCE.index(OVER_BUDGET)
    elif score.solution.binding or not score.solution.converged:
        reasons[gains > AKAIKE] = _PRECEDENCE.index(HELD_BACK)
    forbidden = _forbidden(settings, position, dispersion, gains)
    if not len(allowed) + len(forbidden):
        return _Findings(reasons, [], 0, 0.0, 0.0)

    size, pool = len(position.coef), Candidates.joined([position.candidates, allowed, forbidden])
    model = PoolModel(position, pool, dispersion, settings.cuts)
    membership = np.repeat([KEPT, OUT, BANNED], [size, len(allowed), len(forbidden)]).astype(np.int8)
    coef, promised = model.best(membership, len(pool), defaults.NEGLIGIBLE_GAIN * dispersion)
    more_rules = int(np.count_nonzero(coef[size:]))
    gain = max(promised / dispersion - AKAIKE * more_rules, 0.0)
    explained = (settings.evidence.sums.loss - position.loss) / dispersion

    places, effects = forbidden.rules.features[:, 0], []
    if len(forbidden):
        scores, own_gains = (each[len(allowed) :] for each in model.unshrunk_effects())
        is_used = (places[:, None] == position.candidates.rules.features.ravel()).any(axis=1)
        # One more step of a feature in use is only worth a note if it is clear, and beats all that the budget kept out.
        kept_out = gains.max() if is_full else 0.0
        needed = np.where(is_used, max(defaults.CLEAR_GAIN, kept_out), defaults.PLACE_COST)
        needed = np.maximum(needed * settings.evidence.group_effects[places], forbidden.costs)
        for at in np.lexsort((-own_gains.round(6), is_used)).tolist():
            if own_gains[at] > needed[at] * dispersion:
                feature, ((rule,),) = settings.marginals.features[places[at]], forbidden.rules[at : at + 1].conditions()
                effects.append(Effect(feature.name, str(feature.condition(rule.bits)), float(scores[at]), label))
                reasons[places[at]] = _PRECEDENCE.index(WRONG_SIGN)
    return _Findings(reasons, effects, more_rules, gain, explained)


def _forbidden(settings: SearchSettings, position: RulePosition, dispersion: float, gains: Floats) -> Candidates:
    """The most promising steps that are their feature's best, but for a sign. `gains` are the best under the signs."""
    cuts = settings.cuts
    lifted = replace(
        cuts,
        steps=np.where(cuts.steps == CLOSED, cuts.steps, FREE),
        outside_signs=np.where(cuts.outside_signs == CLOSED, CLOSED, FREE),
        knots=None,
    )
    free_gains = scan_afresh(settings, lifted, np.arange(len(gains)), position, dispersion, 0)[1]
    (places,) = np.nonzero(free_gains > gains + defaults.NEGLIGIBLE_GAIN)
    if not len(places):
        return NO_CANDIDATES
    most = min(len(places), defaults.SHORTLIST)
    found = scan_afresh(settings, lifted, places, position, dispersion, most)[0][:most]
    # The scan understates a gain by as much as other features go along with the step, so even a modest one is weighed.
    return found[found.gains + found.costs > AKAIKE]
