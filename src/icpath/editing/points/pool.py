"""The rules among which a bedside score chooses: the model's own and, in a small model, those at other cuts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import Binned
from icpath.binning.thresholds import round_cuts
from icpath.editing.edits.base import noted
from icpath.editing.labelled import LabelledRows, needs_base_rate
from icpath.editing.values.constraints import slot_factors
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature, find_slots
from icpath.model.packing import PackedRules
from icpath.model.terms import Rule, changed
from icpath.selection.defaults import GRID_REACH
from icpath.selection.thin_evidence import thin_below

_MOST_RULES = 10  # in a larger model no one cut matters enough
_SLOTS = 256  # of a packed rule


class _Step(NamedTuple):
    """A rule, by its place, with a cut. It holds in some `slots`, and has the weight `below` its cut."""

    rule: int
    feature: str
    cut: float
    slots: Array
    below: float


@dataclass(frozen=True, eq=False)
class Pool:
    """The model's rules, and after them the `offers`: each is one of those rules with its cut in another place.

    Attributes
    ----------
    owners, signs : ndarray
        The place of the model's rule that each one is or comes from, and that rule's sign.
    slots : list of ndarray
        For each feature, which rules count on each of its slots, as the table shows them.
    clashes : ndarray
        Which two rules would cross, or leave too thin a line between them.
    """

    binned: Binned
    rules: PackedRules
    owners: Array
    signs: Floats
    slots: list[Floats]
    clashes: Floats
    offers: list[_Step]

    @classmethod
    def of(cls, data: LabelledRows, *, may_move: bool) -> Self:
        model, (part,), count = data.model, data.model.parts, len(data.model.rules)
        finer = [_with_round_deciles(each) for each in _movable(data)] if may_move else []
        bins = find_slots(finer, data.batch.table)
        slots = {each.name: slot_factors(part, each)[0] for each in model.features}
        least = thin_below(model, data.batch.table.rows, data.overall.weight)
        present, offers, places = list[_Step](), list[_Step](), list[int]()
        for place, (feature, own_bins) in enumerate(zip(finer, bins, strict=True), len(data.binned.bins)):
            slots[feature.name] = slots[feature.name][_origins(model.feature(feature.name), feature)]
            for step in _steps(data, feature, own_bins, slots[feature.name], least):
                if step.cut in model.feature(feature.name).cuts:
                    present.append(step)
                else:
                    offers.append(step)
                    places.append(place)

        size = count + len(offers)
        holds = np.reshape([each.slots for each in offers], (-1, _SLOTS)).astype(bool)
        names = np.array([each.feature for each in offers], dtype=object)
        wider = [np.c_[own, holds[:, : len(own)].T * (names == name)] for name, own in slots.items()]
        clashes, columns = np.zeros((size, size)), [*(each.rule for each in present), *range(count, size)]
        clashes[np.ix_(columns, columns)] = _clashes(model, [*present, *offers], least)
        clashes[:count, :count] = 0
        owners = np.array([*range(count), *(each.rule for each in offers)])
        return cls(
            replace(data.binned, bins=np.vstack([data.binned.bins, bins])),
            PackedRules.joined([part.packed, PackedRules.of_singles(np.array(places, dtype=int), holds)]),
            owners,
            np.sign(part.coef)[owners],
            wider,
            clashes,
            offers,
        )

    def model_with(self, model: AdditiveModel, points: Floats) -> AdditiveModel:
        """With these points, signed, for its coefficients. Where offers have any, the new cuts are noted."""
        coef, count = (points * self.signs + 0.0).tolist(), len(model.rules)
        taken = [(offer, own) for offer, own in zip(self.offers, coef[count:], strict=True) if own]
        moved, terms = dict.fromkeys(offer.feature for offer, _ in taken), list[Rule]()
        for place, rule in enumerate(model.rules):
            if coef[place] or rule.features[0] not in moved:
                terms.append(changed(rule, coef=coef[place]))
            terms += [_at_cut(rule, offer.cut, own) for offer, own in taken if offer.rule == place]
        found = replace(model, terms=tuple(terms))
        for name in moved:
            shape = found.shape(name).trimmed()
            old, new = (", ".join(map(each.cut_text, each.cuts)) for each in (model.shape(name), shape))
            found = noted(found.with_shape(shape), f"For whole points, {name} is cut at {new} in place of {old}.")
        return found


def _at_cut(rule: Rule, cut: float, coef: float) -> Rule:
    return replace(rule, conditions=(replace(rule.conditions[0], threshold=cut),), coef=coef)


def _movable(data: LabelledRows) -> Iterator[Feature]:
    """The numbers whose cuts the search placed freely, in a model that no one has worked on since."""
    model, shown = data.model, data.model.presentation
    is_worked_on = model.changes or model.points or not shown.layout or any(each.line for each in shown.wordings)
    if is_worked_on or model.is_linear or len(model.rules) > _MOST_RULES:
        return
    options = model.options_for(data.batch.table.names)
    if not options.was_searched or options.boosting or "candidates" in options.lost:
        return
    for feature in model.features:
        rules = [rule for rule in model.rules if feature.name in rule.features]
        are_steps = all(len(rule.conditions) == 1 for rule in rules)
        are_apart = sum(len(rule.cuts(feature.name)) for rule in rules) == len(feature.cuts) > 0
        if feature.kind == "number" and feature.name not in options.cuts and are_steps and are_apart:
            yield feature


def _with_round_deciles(feature: Feature) -> Feature:
    """With a further cut at the roundest number near each decile, as on the fit's own grid."""
    edges = np.array(feature.bands.cuts)
    edges = edges[np.isfinite(edges)]
    if len(edges) < 2:
        return feature
    deciles, gaps = np.nextafter(edges, np.inf) if feature.closed == "left" else edges, np.diff(edges)
    reach = GRID_REACH * np.minimum(np.r_[gaps, np.inf], np.r_[np.inf, gaps])
    below, above = np.nextafter(deciles - reach, -np.inf), np.nextafter(deciles + reach, np.inf)
    found = round_cuts(below, above, False, feature.closed)[0]
    return replace(feature, cuts=tuple(sorted({*feature.cuts, *found.tolist()})))


def _origins(feature: Feature, finer: Feature) -> Array:
    """The slot that each finer one lies in."""
    return np.append(np.searchsorted(feature.cuts, finer.cuts), range(feature.n_main - 1, feature.missing_slot + 1))


def _steps(data: LabelledRows, finer: Feature, bins: Array, factors: Floats, least: float) -> Iterator[_Step]:
    """Each rule at its own cut, and at any between its neighbours' where it has enough rows and keeps its sign."""
    model, marginals, width = data.model, data.all_marginals[0], finer.missing_slot + 1
    excess = np.bincount(bins, data.binned.weighted(marginals.task, "excess", marginals.base)[:, 1], width)
    weights = np.bincount(bins, data.batch.weight, width)
    excess, below = excess - weights * (excess.sum() / weights.sum()), weights[: finer.n_main].cumsum().tolist()
    own = [finer.cuts.index(cut) for cut in model.feature(finer.name).cuts]
    ends = [-1, *own, len(finer.cuts)]
    for place, rule in enumerate(model.rules):
        for cut in rule.cuts(finer.name):
            rank, is_signed = own.index(finer.cuts.index(cut)), needs_base_rate(model, rule)
            for at in range(ends[rank] + 1, ends[rank + 2]):
                slots = np.zeros(_SLOTS)
                slots[:width] = factors[:, place]
                slots[: at + 1], slots[at + 1 : finer.n_main] = slots[0], 1 - slots[0]
                keeps_sign = not is_signed or np.sign(rule.coef) * (slots[:width] @ excess) > marginals.least_excess
                is_new = all(below[at] != below[other] for other in own)
                if at == own[rank] or (is_new and keeps_sign and min(below[at], below[-1] - below[at]) >= least):
                    yield _Step(place, finer.name, finer.cuts[at], slots, below[at])


def _clashes(model: AdditiveModel, steps: list[_Step], least: float) -> Array:
    features = np.array([model.places[each.feature] for each in steps])
    old_cuts = np.array([min(model.rules[each.rule].cuts(each.feature)) for each in steps])
    below, cuts = np.array([each.below for each in steps]), np.array([each.cut for each in steps])
    comes_first = (old_cuts[:, None] < old_cuts) | ((old_cuts[:, None] == old_cuts) & (cuts[:, None] < cuts))
    return np.asarray((features[:, None] == features) & comes_first & (below - below[:, None] < least))
