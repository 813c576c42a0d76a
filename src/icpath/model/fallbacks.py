"""From a feature whose unseen values fall back on its typical one, to one that can give them neutral lines."""

from collections.abc import Collection
from dataclasses import replace

from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.places import place_in
from icpath.model.ramps import Ramp
from icpath.model.summaries import Tally
from icpath.model.terms import Rule, Term


def without_fallback(feature: Feature, thin_below: float) -> Feature:
    """With a slot of its own for whatever was scored as the typical value. No condition may hold in those."""
    if feature.thin_below is not None:
        return feature
    # The only interval of a column that held no ordinary number has no condition that could name it.
    new = replace(
        feature, thin_below=thin_below, unseen=tuple(slot for slot in feature.unseen if slot < feature.n_main)
    )
    tallies, freed = feature.tallies, [place_in(feature, slot) for slot in feature.unseen if slot >= feature.n_main]
    if new.has_other_slot:
        tallies = (*tallies[:-1], Tally(0.0, 0.0, (0.0,) * len(tallies[0].totals)), tallies[-1])
        freed.append(place_in(new, new.fallback))
    typical = new.missing_slot if feature.typical == feature.missing_slot else feature.typical
    return replace(new, tallies=tallies, typical=typical, neutral=tuple(dict.fromkeys([*feature.neutral, *freed])))


def without_fallbacks(model: AdditiveModel, names: Collection[str], thin_below: float) -> AdditiveModel:
    """For these features of an imported table, or of a model from an earlier release, before they are settled."""
    if all(model.feature(name).thin_below is not None for name in names):
        return model
    silent = {name for name in names if not model.feature(name).missing_has_slot}

    def restated(term: Term) -> Term:
        if not isinstance(term, Rule | Ramp):
            return term
        conditions = (replace(each, missing=False) if each.feature in silent else each for each in term.conditions)
        return replace(term, conditions=tuple(conditions))

    terms = tuple(map(restated, model.terms))
    texts = {old.text: new.text for old, new in zip(model.terms, terms, strict=True)}
    restrictions = (
        replace(each, weights=tuple((texts.get(text, text), weight) for text, weight in each.weights))
        for each in model.limits.restrictions
    )
    return replace(
        model,
        terms=terms,
        features=tuple(without_fallback(each, thin_below) if each.name in names else each for each in model.features),
        limits=replace(model.limits, restrictions=tuple(restrictions)),
    )
