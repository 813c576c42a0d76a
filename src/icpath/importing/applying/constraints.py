"""A model's constraints after an edit in its workbook. Each is checked, or restated so that refits keep the edit."""

from dataclasses import replace

import numpy as np

from icpath.editing.values.holding import broken_constraint, kept_directions
from icpath.importing.applying.lines import Wanted, part_of
from icpath.importing.given import Sample
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.places import place_in, slot_at
from icpath.model.neutral import without_neutral
from icpath.model.records import PinnedLine
from icpath.model.summaries import Tally
from icpath.model.terms import Neutral, Rule, Term, rule_mask
from icpath.tables.columns import Level


def constraint_fault(model: AdditiveModel, sample: Sample | None) -> str:
    """What to say of the edit that is blamed, if any constraint is broken or cannot be checked."""
    lined, model, limits = model, without_neutral(model), model.limits
    for name, is_kept in kept_directions(model):
        if not is_kept:
            return f"breaks the {name}."
    if (scale := model.points) and scale.max_points:
        sizes = [*(line.score for line in lined.parts[0].lines), *(term.coef for term in model.terms)]
        if max((abs(round(size / scale.unit)) for size in sizes), default=0) > scale.max_points:
            return f"breaks max_points={scale.max_points}, in a line or in the step between two."
    if limits.custom:
        return f"cannot be checked against {limits.custom[0]}, which a model cannot hold. Use refit."
    if not limits.bind_values:
        return ""
    if sample is None:
        return "can be checked against the model's constraints only on rows. Give the training rows."
    constraint = broken_constraint(sample.labelled(model))
    return f"breaks {constraint}." if constraint else ""


def with_pins(model: AdditiveModel, name: str, label: Level | None, wanted: Wanted) -> AdditiveModel:
    """The lines with new values are pinned at what they now show, and so are those that were pinned before."""
    feature, part = model.feature(name), part_of(model, label)
    own = [pin for pin in model.pins if (pin.feature, pin.label) == (name, label)]
    others, pinned = [pin for pin in model.pins if pin not in own], {slot_at(feature, pin.at) for pin in own}
    for line in part.shapes[name].lines:
        for slot in line.slots:
            # Each neutral slot has a term of its own, and so needs its own pin.
            alike = {slot} if slot in feature.neutral_slots else set(line.slots) - feature.neutral_slots
            if wanted[slot].has_new_value and pinned.isdisjoint(alike):
                own.append(PinnedLine(name, place_in(feature, slot), 0.0, label))
                pinned.add(slot)
    against = (part.anchors[name].at,) if name in part.anchors else ()
    own = [replace(pin, against=pin.against or against) for pin in own]
    pins = [replace(pin, score=float(part.pin_factors(pin) @ part.coef)) for pin in own]
    return replace(model, pins=(*others, *pins))


def goes_against_base_rates(before: AdditiveModel, after: AdditiveModel, name: str) -> bool:
    """Whether a feature now has a term against the sign that refits will take from its base rate."""
    feature, signs = after.feature(name), {(term.text, term.label): np.sign(term.coef) for term in before.terms}
    return feature.direction != "free" and any(
        term.coef * signs.get((term.text, term.label), _base_rate_sign(feature, term, part.index)) < 0
        for part in after.parts
        for term in part.terms
        if name in term.features
        and not isinstance(term, Neutral)
        and (feature.direction == "auto" or not term.steps(feature))
    )


def _base_rate_sign(feature: Feature, term: Term, index: int) -> float:
    """0 if it is not known."""
    if not (isinstance(term, Rule) and term.merges):
        return 0.0
    bits = rule_mask(feature, term)
    sides = ([each for slot, each in enumerate(feature.tallies) if bits >> slot & 1 == side] for side in (1, 0))
    inside, outside = (Tally.sum(own).rate(index) for own in sides)
    return 0.0 if inside is None or outside is None else float(np.sign(inside - outside))
