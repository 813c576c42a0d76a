"""Rewriting a model's terms and features, with no fitting."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from icpath.editing.edits.base import UNFITTED, noted, noun_for_terms, with_limits
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import Condition
from icpath.model.features import MOST_BINS, Feature
from icpath.model.lines.directions import BENDS, keeps_shape
from icpath.model.lines.places import slot_at
from icpath.model.ramps import Ramp, Span
from icpath.model.records import FormerFeature, KeptLines
from icpath.model.summaries import Tally
from icpath.model.terms import Rule, Term, changed
from icpath.tables.columns import Level


def used_cuts(model: AdditiveModel, feature: Feature) -> list[float]:
    """A convex or concave feature's outer knots bound its shape, so they count even if no term has them."""
    outer = feature.cuts[:1] + feature.cuts[-1:] if feature.direction in BENDS else ()
    return sorted({*outer, *(cut for term in model.terms for cut in term.cuts(feature.name))})


def with_feature(model: AdditiveModel, feature: Feature) -> AdditiveModel:
    """With a feature replaced, and its conditions' side for missing values made to agree with it."""

    def agreed(condition: Condition) -> Condition:
        return feature.condition(feature.mask(condition)) if condition.feature == feature.name else condition

    return replace(with_conditions(model, agreed), features=tuple((model.by_name | {feature.name: feature}).values()))


def with_conditions(model: AdditiveModel, change: Callable[[Condition], Condition]) -> AdditiveModel:
    terms = (
        replace(term, conditions=tuple(map(change, term.conditions))) if isinstance(term, Rule | Ramp) else term
        for term in model.terms
    )
    return replace(model, terms=tuple(terms))


def with_spans(model: AdditiveModel, change: Callable[[Span, Term], Span]) -> AdditiveModel:
    terms = (
        replace(term, spans=tuple(change(span, term) for span in term.spans)) if isinstance(term, Ramp) else term
        for term in model.terms
    )
    return replace(model, terms=tuple(terms))


def with_cuts(model: AdditiveModel, feature: Feature, cuts: set[float]) -> AdditiveModel:
    if 0 in feature.unseen or len(cuts) + len(feature.special) >= MOST_BINS:
        raise InputError(f"{feature.name!r} has no room for another cut.")
    new, added = tuple(sorted(cuts)), len(cuts) - len(feature.cuts)
    # The typical interval is the one that holds the middle of the old one.
    ends = feature.cuts[max(0, feature.typical - 1) : feature.typical + 1] or (math.inf,)
    middle = math.nextafter(ends[0], math.inf) if feature.typical == len(feature.cuts) else sum(ends) / len(ends)
    if feature.median is not None:  # or the one that holds the median, if that is known
        middle = math.nextafter(feature.median, math.inf) if feature.closed == "left" else feature.median
    empty = Tally(0.0, 0.0, (0.0,) * len(model.parts))
    unseen = tuple(slot + added for slot in feature.unseen)
    return with_feature(
        model,
        replace(
            feature,
            cuts=new,
            typical=sum(cut < middle for cut in new),
            unseen=unseen,
            tallies=(empty,) * (feature.missing_slot + added + 1),
        ),
    )


def with_own_rule(model: AdditiveModel, feature: Feature, slot: int, label: Any, *, needed: bool) -> AdditiveModel:
    """Take a special or missing slot out of the feature's other terms, and give it a rule to itself."""

    def decided(span: Span, term: Term) -> Span:
        # Missing values that have a line no longer count as the median, so a pair takes them at the nearer end.
        is_own = term.merges and term.label == label
        return (
            replace(span, missing=not is_own and span.at_missing(feature) >= 0.5)
            if span.feature == feature.name
            else span
        )

    model = with_spans(model, decided) if slot == feature.missing_slot else model
    masks = [
        feature.mask(rule.conditions[0]) if rule.features == (feature.name,) and rule.label == label else 0
        for rule in model.rules
    ]
    feature = replace(
        feature,
        unseen=tuple(each for each in feature.unseen if each != slot),
        neutral=tuple(at for at in feature.neutral if slot_at(feature, at) != slot),
    )
    rules = []
    for rule, bits in zip(model.rules, masks, strict=True):
        if not bits >> slot & 1:
            rules.append(rule)
        elif rest := bits & ~(1 << slot):
            rules.append(replace(rule, conditions=(feature.condition(rest), *rule.conditions[1:])))
    rules += [Rule((feature.condition(1 << slot),), UNFITTED, label)] * needed
    return with_feature(
        replace(model, terms=(*(term for part in model.parts for term in part.slopes), *rules)), feature
    )


def with_kept_lines(
    model: AdditiveModel,
    name: str,
    cuts: Iterable[float] | None = None,
    gone: Iterable[float] = (),
    *,
    may_merge: bool = False,
) -> AdditiveModel:
    """With these cuts of a feature, or for None all its lines, recorded to stay, and not those that are `gone`."""
    others = tuple(each for each in model.limits.kept if (each.feature, each.may_merge) != (name, may_merge))
    known = next((each for each in model.limits.kept if each not in others), None)
    if cuts is None or (known and not known.cuts):
        return with_limits(model, kept=(*others, KeptLines(name, (), may_merge)))
    own = tuple(sorted({*(known.cuts if known else ()), *cuts}.difference(gone)))
    return with_limits(model, kept=others + (KeptLines(name, own),) * bool(own))


def with_former(model: AdditiveModel, features: Iterable[Feature]) -> AdditiveModel:
    """With what was declared of those of these features that the model no longer has."""
    former = {each.name: each for each in model.limits.former}
    for each in features:
        order = tuple(level for group in each.groups for level in group) * (each.kind == "ordered")
        former[each.name] = FormerFeature(each.name, each.direction, each.special, not each.is_numeric, order)
    return with_limits(model, former=tuple(each for each in former.values() if each.name not in model.by_name))


def without_kept_lines(model: AdditiveModel, name: str) -> AdditiveModel:
    return with_limits(model, kept=tuple(each for each in model.limits.kept if each.feature != name))


def without_pairs(model: AdditiveModel, pairs: Collection[Term], why: str) -> AdditiveModel:
    for term in pairs:
        model = noted(model, f"Dropped the {noun_for_terms(model)} {term.line_text(model.by_name)}, which {why}.")
    return replace(model, terms=tuple(term for term in model.terms if term not in pairs))


def without_misshapen_pairs(model: AdditiveModel, name: str) -> AdditiveModel:
    """Without the pairs that break a feature's direction, alone or beside earlier ones."""
    feature, fitting, broken = model.feature(name), list[Term](), list[Term]()
    for term in (term for term in model.terms if len(term.features) > 1 and name in term.features):
        (fitting if keeps_shape(feature, [*fitting, term], model.pos_label) else broken).append(term)
    return without_pairs(model, broken, f"is not {feature.direction} in {name}")


def unfitted(model: AdditiveModel, name: str) -> AdditiveModel:
    """With the terms on a feature alone free to take new signs."""
    terms = (changed(term, coef=UNFITTED) if term.features == (name,) else term for term in model.terms)
    return replace(model, terms=tuple(terms))


def distinct(model: AdditiveModel) -> AdditiveModel:
    """With terms that have become the same joined."""
    found: dict[tuple[str, Level | None], Term] = {}
    for term in model.terms:
        key = term.text, term.label
        found[key] = changed(term, coef=UNFITTED) if key in found else term
    return replace(model, terms=tuple(found.values()))
