"""Neutral lines: those of missing values, special codes and levels on which training gives little or no evidence.

A feature's neutral score is what its terms add on average over the training rows. A neutral line has that score, plus
the step that its own rows have earned, which `selection.thin_evidence` finds. The terms are fitted without these lines.
"""

import math
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icpath.arrays import Floats
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature, SlottedRows
from icpath.model.lines.consolidation import slot_scores
from icpath.model.lines.places import place_in, slot_at
from icpath.model.records import PinnedLine
from icpath.model.scores import Score
from icpath.model.terms import Neutral, Term, rule_mask
from icpath.tables.columns import Level


class SlotKey(NamedTuple):
    """One slot of a feature, in the score with this index."""

    score: int
    feature: str
    slot: int


class Frozen(NamedTuple):
    """The features whose lines a refit must leave where they are, and their neutral lines as pins."""

    features: Collection[str] = ()
    lines: Sequence[PinnedLine] = ()


NOTHING_FROZEN = Frozen()
Steps = Mapping[SlotKey, float]  # how far from neutral the lines of some slots lie


def without_neutral(model: AdditiveModel) -> AdditiveModel:
    """With the fitted terms alone. The features still say which lines were neutral."""
    return replace(model, terms=model.fitted_terms)


def is_on_neutral_line(part: Score, pin: PinnedLine) -> bool:
    """Such a pin is held by its line's own term, and asks nothing of the fitted ones."""
    feature = part.features[pin.feature]
    return slot_at(feature, pin.at) in feature.neutral_slots


def pins_on_terms(model: AdditiveModel, part: Score) -> list[PinnedLine]:
    """Those of one score that its fitted terms must keep."""
    return [pin for pin in model.pins if pin.label == part.label and not is_on_neutral_line(part, pin)]


def training_mean(part: Score, term: Term) -> float:
    """Of a term's values. For a rule, that is the share of the rows on which it held."""
    if term.summary:
        return term.summary.mean
    feature = part.features[term.features[0]]
    held = (tally.weight * ends[0] for tally, ends in zip(feature.tallies, term.by_slot(feature), strict=True))
    return sum(held) / part.tally.weight


def gaps_to_neutral(part: Score, feature: Feature) -> list[float]:
    """For each slot outside the feature's order, what must be added to make its rows score as the average row.

    A pair counts in full, since a row that lacks one of its features lacks all of it. A term per unit does not count,
    since it takes such a row at its own mean.
    """
    slots, terms = range(feature.missing_slot + 1), part.bounded_on(feature.name)
    shares, added = [tally.weight / part.tally.weight for tally in feature.tallies], [0.0] * len(slots)
    for rule in part.rules_on(feature.name):
        bits = rule_mask(feature, rule)
        for slot in slots:
            if bits >> slot & 1:
                added[slot] += rule.coef
    mean = sum(map(operator.mul, shares, added))
    for term in terms:
        if term.summary:  # which all but those rules have
            factors = [(low + high) / 2 for low, high in term.by_slot(feature)]
            own_mean = sum(map(operator.mul, shares, factors))
            # In a pair, the other feature's factor stands at its mean over the rows on which this one's counts.
            size = term.coef if term.merges or not own_mean else term.coef * term.summary.mean / own_mean
            added = [so_far + size * factor for so_far, factor in zip(added, factors, strict=True)]
            mean += term.coef * term.summary.mean
    # Adding to a slot moves the mean too, by the slot's share.
    return [(mean - own) / (1 - share) if share < 1 else 0.0 for own, share in zip(added, shares, strict=True)]


def _is_held_back(model: AdditiveModel, part: Score) -> bool:
    """Whether a limit on the size of the coefficients binds."""
    limits = model.limits
    if (limits.max_l1, limits.max_l2, *limits.bounds) == (None,) * 4:
        return False
    coef = np.array([term.coef for term in part.terms if not isinstance(term, Neutral)])
    sizes = np.abs(coef).sum(), math.sqrt(coef @ coef), coef.min(initial=0), coef.max(initial=0)
    reached = zip(sizes, (limits.max_l1, limits.max_l2, *limits.bounds), strict=True)
    return any(limit and math.isclose(size, limit, rel_tol=1e-6) for size, limit in reached)


def room_by_slot(model: AdditiveModel, part: Score, feature: Feature) -> list[tuple[float, float]]:
    """The least and the most that the model's limits let a further term add to each slot's line."""
    low, high = _room_for_lines(model, part, feature)
    if (low, high) == (-math.inf, math.inf):
        return [(low, high)] * (feature.missing_slot + 1)
    return [(low - line, high - line) for line in slot_scores(feature, part.merged_on(feature.name))]


def _room_for_lines(model: AdditiveModel, part: Score, feature: Feature) -> tuple[float, float]:
    """The least and the greatest score that the model's limits leave to a further line of a feature."""
    name, layout = feature.name, model.presentation.layout
    most = abs(model.points.unit) * model.points.max_points if model.points and model.points.max_points else math.inf
    # A layout shifts a feature's lines until none is negative, unless a pin holds them.
    is_confined = _is_held_back(model, part) or bool(layout and any(pin.feature == name for pin in model.pins))
    if most == math.inf and not is_confined:
        return -math.inf, math.inf
    merged = part.merged_on(name)
    lines = slot_scores(feature, merged) + slot_scores(feature, merged, upper=True)
    low, high = part.shifts[name] - most, part.shifts[name] + most
    if layout:  # under which any line may become the one at 0
        low, high = max(lines) - most, min(lines) + most
    if is_confined:  # the line may not go where the others were not allowed to
        neutral = lines[-1] + gaps_to_neutral(part, feature)[-1]
        low, high = max(low, min(*lines, neutral)), min(high, max(*lines, neutral))
    return low, high


def forbids_thin_levels(model: AdditiveModel, name: str) -> bool:
    """Whether each line of a feature's levels must hold a least share of the rows."""
    return any(each.feature in (None, name) for each in model.limits.shares)


def _held_slots(model: AdditiveModel, part: Score, feature: Feature, frozen: Frozen) -> set[int]:
    held = [(pin.at, *pin.against) for pin in model.pins if (pin.feature, pin.label) == (feature.name, part.label)]
    held += [(pin.at,) for pin in frozen.lines if (pin.feature, pin.label) == (feature.name, part.label)]
    return {slot_at(feature, at) for places in held for at in places}


def open_slots(model: AdditiveModel, part: Score, feature: Feature, frozen: Frozen = NOTHING_FROZEN) -> list[int]:
    """Those whose lines the evidence decides: they lie outside any order, and no edit holds them."""
    if feature.thin_below is None:
        return []
    first = 0 if feature.kind == "category" and not feature.band_ridges else feature.n_main
    slots = list(range(first, feature.missing_slot + 1))
    if model.pins or frozen.lines:
        held = _held_slots(model, part, feature, frozen)
        slots = [slot for slot in slots if slot not in held]
    if feature.name in frozen.features:
        slots = [slot for slot in slots if slot in feature.neutral_slots]
    if feature.kind != "category":  # codes that share a rule were grouped by the user
        masks = (rule_mask(feature, rule) for rule in part.rules_on(feature.name) if not isinstance(rule, Neutral))
        grouped = sum(bits for bits in masks if bits.bit_count() > 1 and not bits & feature.main_mask)
        return [slot for slot in slots if not grouped >> slot & 1]
    if any(each.feature == feature.name and not each.may_merge for each in model.limits.kept):
        slots = [slot for slot in slots if slot in feature.neutral_slots]  # the user laid out the other lines
    if forbids_thin_levels(model, feature.name):
        return [slot for slot in slots if slot >= feature.n_main]
    # A fit pools thin levels, unless there is just one. Several, as on a refit's fewer rows, stay in their groups.
    thin = {slot for slot in range(len(feature.groups)) if feature.is_thin(slot)}
    lone = thin if len(thin) == 1 else thin & feature.neutral_slots
    return [slot for slot in slots if slot >= len(feature.groups) or slot in lone]


def with_neutral(model: AdditiveModel, steps: Steps | None = None, frozen: Frozen = NOTHING_FROZEN) -> AdditiveModel:
    """A model of fitted terms, tallied on its rows, with its neutral lines.

    Slots with `steps` get them that far from neutral, and other open ones without rows at it. Pinned or `frozen` ones
    get the value that is held.
    """
    added: list[Term] = []
    slots: dict[str, set[int]] = {name: set() for name in model.names}
    for part in model.parts:
        held = [pin for pin in model.pins if pin.label == part.label and is_on_neutral_line(part, pin)]
        held += [pin for pin in frozen.lines if pin.label == part.label and pin.feature in slots]
        grid = model.points.unit if model.points else binary_grid(part)
        for name, feature in part.features.items():
            own = [pin for pin in held if pin.feature == name]
            amounts = _amounts(model, part, feature, open_slots(model, part, feature, frozen), steps or {}, own, grid)
            slots[name].update(amounts)
            if part.bounded_on(name) or any(amounts.values()):
                added += neutral_terms(feature, amounts, part.label)
    features = (_with_neutral_slots(feature, slots[feature.name]) for feature in model.features)
    return replace(model, terms=(*model.terms, *added), features=tuple(features))


def binary_grid(part: Score) -> float:
    """That of the fitted coefficients and the intercept, on which every sum is exact."""
    return exact_grid(sum(abs(term.coef) for term in part.terms), part.intercept)


def exact_grid(spread: float, intercept: float) -> float:
    """A power of two whose multiples add without rounding, for coefficients whose sizes sum to `spread`."""
    return 2.0 ** max(math.frexp(spread)[1] - 40, math.frexp(spread + abs(intercept))[1] - 49, -1000)


def _amounts(
    model: AdditiveModel,
    part: Score,
    feature: Feature,
    slots: Sequence[int],
    steps: Steps,
    held: Sequence[PinnedLine],
    grid: float,
) -> dict[int, float]:
    """What each of a feature's neutral lines adds to the fitted terms."""
    amounts = {slot_at(feature, pin.at): pin.score - float(part.pin_factors(pin) @ part.coef) for pin in held}
    own = {key.slot: step for key, step in steps.items() if key.feature == feature.name and key.score == part.index}
    stepped = {slot: own[slot] for slot in sorted(own) if slot not in amounts}
    empty = [slot for slot in slots if not feature.tallies[slot].weight and slot not in stepped]
    if not (amounts or stepped or empty):
        return {}
    gaps, room = gaps_to_neutral(part, feature), room_by_slot(model, part, feature)

    def within_room(slot: int, amount: float) -> float:
        least, most = room[slot]
        return min(max(amount, least), most)

    amounts |= {slot: within_room(slot, gaps[slot] + step) for slot, step in stepped.items()}
    amounts = {slot: round(amount / grid) * grid + 0.0 for slot, amount in amounts.items()}
    moved = sum(amount * feature.tallies[slot].weight for slot, amount in amounts.items()) / part.tally.weight
    return amounts | {slot: round(within_room(slot, gaps[slot] + moved) / grid) * grid + 0.0 for slot in empty}


def neutral_terms(feature: Feature, amounts: Mapping[int, float], label: Level | None) -> list[Neutral]:
    """Those that add these amounts by slot. A level keeps its term even at 0, which parts its line from the others."""
    masks: dict[tuple[float, int | None], int] = {}
    for slot, amount in sorted(amounts.items()):
        if amount or slot < feature.n_main:
            key = amount, slot if feature.tallies[slot].weight else None  # slots without rows share a term
            masks[key] = masks.get(key, 0) | 1 << slot
    return [Neutral((feature.condition(bits),), amount, label) for (amount, _), bits in masks.items()]


def _with_neutral_slots(feature: Feature, slots: Collection[int]) -> Feature:
    if feature.thin_below is None and not feature.neutral:
        return feature
    places = tuple(place_in(feature, slot) for slot in sorted(slots))
    return feature if places == feature.neutral else replace(feature, neutral=places)


def neutral_slots_of(part: Score, feature: Feature) -> set[int]:
    """In one score. A model from release 1.1 has terms for them, but its features do not list them."""
    masks = [rule_mask(feature, rule) for rule in part.rules_on(feature.name) if isinstance(rule, Neutral)]
    slots = range(feature.missing_slot + 1)
    return {slot for slot in slots if slot in feature.neutral_slots or any(bits >> slot & 1 for bits in masks)}


def steps_of(model: AdditiveModel) -> dict[SlotKey, float]:
    """Those that the model's neutral lines have."""
    steps: dict[SlotKey, float] = {}
    for part, fitted in zip(model.parts, without_neutral(model).parts, strict=True):
        for name, feature in part.features.items():
            amounts = slot_scores(feature, [rule for rule in part.rules_on(name) if isinstance(rule, Neutral)])
            gaps = gaps_to_neutral(fitted, feature)
            for slot in neutral_slots_of(part, feature):
                steps[SlotKey(part.index, name, slot)] = amounts[slot] - gaps[slot]
    return steps


def fitted_term_values(model: AdditiveModel, rows: SlottedRows) -> Floats:
    """By row and fitted term, such that the coefficients add them up to the score on neutral lines too.

    On such a line each of the feature's terms counts by its training mean, plus the least change that gives the line.
    Pairs take part only if it has no other term.
    """
    terms = model.fitted_terms
    values = np.empty((len(terms), rows.table.rows))
    for term, own in zip(terms, values, strict=True):
        own[:] = model.parts[0].term_values(term, rows.table)
    for line in (term for term in model.terms if isinstance(term, Neutral) and term.coef):
        part = model.parts[model.target.labels.index(line.label)]
        on_line = np.flatnonzero(part.term_values(line, rows.table))
        places = [at for at, term in enumerate(terms) if term.label == line.label and line.features[0] in term.features]
        places = [at for at in places if len(terms[at].features) == 1 and terms[at].coef] or places
        coef, cells = np.array([terms[at].coef for at in places]), np.ix_(np.array(places, dtype=np.intp), on_line)
        if len(on_line) and coef.any():
            means = np.array([training_mean(part, terms[at]) if part.tally.weight else 0.0 for at in places])
            lacking = line.coef + coef @ values[cells] - coef @ means
            values[cells] = means[:, None] + np.outer(coef / (coef @ coef), lacking)
    return values.T
