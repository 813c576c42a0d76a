"""Consolidation: a feature's overlapping rules as disjoint lines with the same scores."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from icpath.model.conditions import Rule, Tally, interval_text, levels_text, name_text
from icpath.model.features import Feature
from icpath.tables.columns import Level


@dataclass(frozen=True)
class Line:
    """One line of the table. A row is on one line of each feature, and on any of the pair lines.

    Attributes
    ----------
    features : tuple of str
        One, or two for a pair rule.
    text : str
    score : float
    tally : Tally
    slots : tuple of int
        The feature's slots that it covers; empty for a pair rule.
    takes_unseen : bool
        Whether values that training never met are scored here.
    label : class label or None
    rule : Rule or None
        The pair rule.
    """

    features: tuple[str, ...]
    text: str
    score: float
    tally: Tally
    slots: tuple[int, ...] = ()
    takes_unseen: bool = False
    label: Level | None = None
    rule: Rule | None = None


def rule_mask(feature: Feature, rule: Rule) -> int:
    """The slots of this feature that a rule needs."""
    bits = (1 << feature.missing_slot + 1) - 1
    for condition in rule.conditions:
        if condition.feature == feature.name:
            bits &= feature.mask(condition)
    return bits


def slot_scores(feature: Feature, rules: Sequence[Rule]) -> list[float]:
    """What the rules on this feature alone add in each of its slots."""
    own = [(rule_mask(feature, rule), rule.coef) for rule in rules if rule.features == (feature.name,)]
    return [sum((coef for bits, coef in own if bits >> slot & 1), 0.0) for slot in range(feature.missing_slot + 1)]


def slot_groups(feature: Feature, rules: Sequence[Rule]) -> list[tuple[int, ...]]:
    """The seen slots, joined where none of these rules tells them apart."""
    masks = [rule_mask(feature, rule) for rule in rules]

    def answers(slot: int) -> tuple[int, ...]:
        return tuple(bits >> slot & 1 for bits in masks)

    if feature.kind == "category":
        joined: dict[tuple[int, ...], list[int]] = {}
        for slot in range(feature.n_main):
            joined.setdefault(answers(slot), []).append(slot)
        groups = list(map(tuple, joined.values()))
    else:
        groups = [tuple(run) for _, run in itertools.groupby(range(feature.n_main), answers)]
    groups += [(slot,) for slot in range(feature.n_main, feature.missing_slot + 1)]
    return [slots for slots in groups if slots[0] not in feature.unseen]


def slots_text(feature: Feature, slots: Sequence[int]) -> str:
    first, last = slots[0], slots[-1]
    if first == feature.missing_slot:
        return f"{name_text(feature.name)} is missing"
    if first >= feature.n_main:
        return f"{levels_text(feature.name, [feature.special[first - feature.n_main]])} (special)"
    if feature.is_numeric:
        low, high = feature.cuts[first - 1] if first else None, feature.cuts[last] if last < len(feature.cuts) else None
        return interval_text(feature.name, low, high, feature.kind == "date")
    levels = [level for slot in slots if slot < len(feature.groups) for level in feature.groups[slot]]
    return levels_text(feature.name, levels, other=last == len(feature.groups))


def plain_text(rule: Rule, features: Sequence[Feature]) -> str:
    """A rule's conditions, silent on missing values where training met none."""
    complete = {feature.name for feature in features if feature.missing_slot in feature.unseen}
    return replace(
        rule,
        conditions=tuple(
            replace(each, missing=False) if each.feature in complete else each for each in rule.conditions
        ),
    ).text


def consolidate(features: Sequence[Feature], rules: Sequence[Rule]) -> list[Line]:
    """The lines of one score: each feature's, then those of the rules on two features."""
    lines = []
    for feature in features:
        own = [rule for rule in rules if rule.features == (feature.name,)]
        if not own:
            continue
        scores, groups = slot_scores(feature, own), slot_groups(feature, own)
        if feature.kind == "category":
            groups.sort(key=lambda slots: (max(slots[0], feature.n_main - 1), scores[slots[0]]))
        for slots in groups:
            tally = Tally.sum(feature.tallies[slot] for slot in slots)
            takes_unseen = feature.fallback in slots and bool(feature.unseen or not feature.is_numeric)
            lines.append(
                Line(
                    (feature.name,),
                    slots_text(feature, slots),
                    scores[slots[0]],
                    tally,
                    slots,
                    takes_unseen,
                    own[0].label,
                )
            )
    for rule in rules:
        if len(rule.features) == 2:
            assert rule._tally is not None
            lines.append(
                Line(rule.features, plain_text(rule, features), rule.coef, rule._tally, label=rule.label, rule=rule)
            )
    return lines
