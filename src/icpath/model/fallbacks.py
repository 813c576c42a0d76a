"""From a feature whose unseen values fall back on its typical one, to one that can give them neutral lines."""

from collections.abc import Collection
from dataclasses import replace

from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.consolidation import slot_scores
from icpath.model.lines.places import place_in, slot_at
from icpath.model.neutral import neutral_terms
from icpath.model.ramps import Ramp
from icpath.model.summaries import Tally
from icpath.model.terms import Term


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
    """For these features of an imported table, or of a model from an earlier release. The scores stay as they are."""
    for name in (name for name in names if model.feature(name).thin_below is None):
        old = model.shape(name)
        shape = old.reslotted(without_fallback(old.feature, thin_below))
        freed = [slot_at(shape.feature, at) for at in shape.feature.neutral if at not in old.feature.neutral]
        origins, neutral, missing = old.origins_of(shape.feature), shape.feature.neutral, shape.feature.missing_slot
        if missing in freed:  # a pair cannot take it part of the way along a slope
            shape = shape.with_terms(_with_missing_at_an_end(term, old.feature) for term in shape.terms)
        for part in model.parts:
            scores = slot_scores(old.feature, part.merged_on(name))
            amounts = {slot: scores[old.feature.missing_slot if slot == missing else origins[slot]] for slot in freed}
            shape = shape.of(part.label).apart(freed)
            shape = shape.with_terms([*shape.terms, *neutral_terms(shape.feature, amounts, part.label)])
        texts = {term.text: new.text for term, new in zip(old.terms, shape.terms, strict=False)}
        model = _with_texts(model.with_shape(replace(shape, feature=replace(shape.feature, neutral=neutral))), texts)
    return model


def _with_texts(model: AdditiveModel, texts: dict[str, str]) -> AdditiveModel:
    """A linear model's restrictions name their terms by text."""
    restrictions = (
        replace(each, weights=tuple((texts.get(text, text), weight) for text, weight in each.weights))
        for each in model.limits.restrictions
    )
    return replace(model, limits=replace(model.limits, restrictions=tuple(restrictions)))


def _with_missing_at_an_end(term: Term, feature: Feature) -> Term:
    if not isinstance(term, Ramp):
        return term
    spans = (
        replace(span, missing=span.at_missing(feature) >= 0.5) if span.feature == feature.name else span
        for span in term.spans
    )
    return replace(term, spans=tuple(spans))
