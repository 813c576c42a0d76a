"""Adding and removing the knots of a feature's ramps."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icpath.editing.edits.base import UNFITTED
from icpath.editing.edits.rewriting import distinct, with_cuts, without_misshapen_pairs, without_pairs
from icpath.errors import ConstraintError, InputError
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.directions import BENDS, keeps_shape
from icpath.model.lines.places import position_text
from icpath.model.ramps import Ramp, Span, spans_on
from icpath.model.scores import Score
from icpath.model.terms import Term
from icpath.tables.columns import Level


def knots_of(model: AdditiveModel, name: str) -> list[float]:
    return sorted({knot for term in model.terms for span in spans_on(term, name) for knot in (span.start, span.end)})


def _ramp(feature: Feature, start: float, end: float, label: Level | None, coef: float = UNFITTED) -> Ramp:
    return Ramp((Span(feature.name, start, end, is_date=feature.kind == "date"),), (), coef, label)


def with_ramps(model: AdditiveModel, name: str, knots: Sequence[float]) -> AdditiveModel:
    """With the ramps that can follow any curve of the feature's shape through these knots. It must have a median."""
    feature = model.feature(name)
    model = with_cuts(model, feature, set(knots))
    ends = [(knot, knots[-1]) for knot in knots[:-1]] if feature.direction in BENDS else [*itertools.pairwise(knots)]
    ramps = (_ramp(feature, *each, label) for label in model.target.labels for each in ends)
    return without_misshapen_pairs(replace(model, terms=(*model.terms, *ramps)), name)


def with_knot(model: AdditiveModel, feature: Feature, part: Score, at: float) -> AdditiveModel:
    if any(
        at in (span.start, span.end) for term in part.merged_on(feature.name) for span in spans_on(term, feature.name)
    ):
        raise InputError(f"{feature.name!r} already has a knot at {position_text(feature, at)}.")
    return (_with_bend if feature.direction in BENDS else _with_ramp_split)(model, feature, part, at)


def _with_ramp_split(model: AdditiveModel, feature: Feature, part: Score, at: float) -> AdditiveModel:
    """One ramp that passes through the new knot becomes two."""
    own = [(term, span) for term in part.merged_on(feature.name) for span in spans_on(term, feature.name)]
    if not (found := [(term, span) for term, span in own if 0 < span.share(at) < 1]):
        raise InputError(
            f"{feature.name!r} has no slope at {position_text(feature, at)} to bend. "
            "Move a knot past it, or set the whole list of knots."
        )
    term, span = max(found, key=lambda each: abs(each[0].coef))
    halves = (
        Ramp((replace(span, end=at),), (), term.coef * span.share(at), part.label),
        Ramp((replace(span, start=at),), (), term.coef * (1 - span.share(at)), part.label),
    )
    model = replace(model, terms=(*(each for each in model.terms if each is not term), *halves))
    return with_cuts(distinct(model), feature, {*feature.cuts, at})


def _with_bend(model: AdditiveModel, feature: Feature, part: Score, at: float) -> AdditiveModel:
    """A convex or concave feature gets a ramp between the new knot and one of its outer knots."""
    shape = f"{feature.name!r} is {feature.direction}"
    if feature.median is None or len(feature.cuts) < 2:
        raise ConstraintError(f"{shape}, so it can have no step, and it has no ramp to bend. Set its list of knots.")
    first, last = feature.cuts[0], feature.cuts[-1]
    if not first < at < last:
        raise InputError(
            f"{shape} from {position_text(feature, first)} to {position_text(feature, last)}, so a new knot "
            "must lie between those. To widen that range, move an outer knot."
        )
    model = with_cuts(model, feature, {*feature.cuts, at})
    feature = model.feature(feature.name)
    # Of the two ramps that bend there, take the one that the shape lets go the way that the curve now goes.
    start, here, after, end = part.curve(feature, np.array([first, at, feature.cuts[feature.cuts.index(at) + 1], last]))
    fits_below = keeps_shape(
        feature,
        [_ramp(feature, first, at, part.label, math.copysign(1.0, after - here or end - start))],
        model.pos_label,
    )
    ramp = _ramp(feature, first, at, part.label) if fits_below else _ramp(feature, at, last, part.label)
    return replace(model, terms=(*model.terms, ramp))


def without_knot(model: AdditiveModel, name: str, at: float) -> AdditiveModel:
    """A ramp that ended there goes on to the next knot, or if there is none, stops at the one before."""
    feature = model.feature(name)
    outer = feature.cuts[:1] + feature.cuts[-1:] if feature.direction in BENDS else ()
    others = sorted({*knots_of(model, name), *outer} - {at})
    below, above = [knot for knot in others if knot < at][-1:], [knot for knot in others if knot > at][:1]

    def stretched(span: Span) -> Span:
        if span.feature != name or at not in (span.start, span.end):
            return span
        other = span.end if at == span.start else span.start
        new = [*(above + below if at > other else below + above), at][0]
        return replace(span, start=new) if at == span.start else replace(span, end=new)

    terms, pairs = list[Term](), list[Term]()
    for term in model.terms:
        if not isinstance(term, Ramp) or (spans := tuple(map(stretched, term.spans))) == term.spans:
            terms.append(term)
        elif all(span.start != span.end for span in spans):
            terms.append(replace(term, spans=spans, coef=UNFITTED if term.merges else term.coef))
        elif not term.merges:
            pairs.append(term)
    model = without_pairs(distinct(replace(model, terms=tuple(terms))), pairs, "used that knot")
    return with_cuts(model, feature, set(feature.cuts) - {at})
