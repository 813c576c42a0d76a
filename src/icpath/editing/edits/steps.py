"""Adding and removing the steps of a feature that has an order.

A step is known by its cut. That is a threshold, or for an ordered category the slot after which it comes.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from icpath.editing.edits.base import UNFITTED
from icpath.editing.edits.rewriting import distinct, used_cuts, with_cuts, with_own_rule, without_pairs
from icpath.errors import InputError, listed
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import Feature
from icpath.model.lines.places import ordinary_slots, position, position_text
from icpath.model.ramps import Ramp
from icpath.model.terms import Rule, Term, rule_mask
from icpath.tables.columns import Level


def cut_at(feature: Feature, value: Any) -> float:
    """From a user's number, date or level."""
    if feature.kind == "category":
        raise InputError(f"{feature.name!r} holds levels in no order, so it has no thresholds. Regroup its levels.")
    if feature.kind != "ordered":
        return position(feature, value)
    if (slot := feature.slot_of(value)) >= feature.n_main - 1 or feature.groups[slot][-1] != value:
        raise InputError(
            f"{feature.name!r} cannot be cut after {value!r}. "
            f"Choose from {listed(group[-1] for group in feature.groups[:-1])}, or regroup its levels."
        )
    return slot


def cut_text(feature: Feature, cut: float) -> str:
    return position_text(feature, cut) if feature.is_numeric else level_text(feature.groups[int(cut)][-1])


def cut_words(feature: Feature, *cuts: float) -> str:
    return f"{'at' if feature.is_numeric else 'after'} {', '.join(cut_text(feature, cut) for cut in cuts)}"


def step_cuts(feature: Feature, term: Term) -> set[float]:
    """Where a term jumps, which leaves out its knots."""
    rule = Rule(term.conditions if isinstance(term, Rule | Ramp) else (), 0.0)
    return rule.cuts(feature.name) if feature.is_numeric else {slot - 1 for slot, _ in rule.steps(feature)}


def all_cuts(model: AdditiveModel, feature: Feature) -> list[float]:
    """Steps and knots, in any term."""
    if feature.is_numeric:
        return used_cuts(model, feature)
    return sorted({cut for term in model.terms for cut in step_cuts(feature, term)})


def own_steps(model: AdditiveModel, feature: Feature, label: Level | None) -> set[float]:
    return {cut for rule in model.part(label).rules_on(feature.name) for cut in step_cuts(feature, rule)}


def with_step(model: AdditiveModel, name: str, cut: float, label: Level | None) -> AdditiveModel:
    feature = model.feature(name)
    if feature.is_numeric:
        model = with_cuts(model, feature, {*feature.cuts, cut})
        feature = model.feature(name)
    below = (1 << (feature.cuts.index(cut) if feature.is_numeric else int(cut)) + 1) - 1
    # The rule takes the side away from the median, so that the reference line stays at 0.
    condition = feature.condition(feature.main_mask - below if below >> feature.typical & 1 else below)
    return replace(model, terms=(*model.terms, Rule((condition,), UNFITTED, label)))


def without_steps(model: AdditiveModel, name: str, gone: Collection[float]) -> AdditiveModel:
    """Missing values and special codes that went with such a step get a rule of their own. A pair is dropped."""
    feature = model.feature(name)

    def using(model: AdditiveModel) -> list[Term]:
        return [term for term in model.terms if step_cuts(feature, term).intersection(gone)]

    model = without_pairs(model, [term for term in using(model) if len(term.features) > 1], "used that cut")
    outside = [slot for slot in ordinary_slots(feature) if slot >= feature.n_main]
    riding = [(slot, term.label) for term in using(model) for slot in outside if any(term.by_slot(feature)[slot])]
    for slot, label in dict.fromkeys(riding):
        model = with_own_rule(model, feature, slot, label, needed=True)

    leaving, terms = using(model), list[Term]()
    for term in model.terms:
        if term not in leaving or not isinstance(term, Rule):
            terms.append(term)
            continue
        for end in (Rule((each,), UNFITTED, term.label) for each in term.conditions):  # an interval has two
            if not step_cuts(feature, end).intersection(gone):
                main = feature.condition(rule_mask(feature, end) & feature.main_mask)
                terms.append(replace(end, conditions=(main,)))
    return distinct(replace(model, terms=tuple(terms)))


def with_only_steps(model: AdditiveModel, name: str, cuts: Collection[float]) -> AdditiveModel:
    """With a step at each of these cuts in every score, and no other."""
    model = without_steps(model, name, set(all_cuts(model, model.feature(name))).difference(cuts))
    for label in model.target.labels:
        for cut in sorted(set(cuts) - own_steps(model, model.feature(name), label)):
            model = with_step(model, name, cut, label)
    return model


def without_spare_cuts(model: AdditiveModel, name: str) -> AdditiveModel:
    """With only those slots of a number that its terms tell apart."""
    feature = model.feature(name)
    spare = feature.is_numeric and set(feature.cuts) - set(cuts := used_cuts(model, feature))
    return with_cuts(model, feature, set(cuts)) if spare else model
