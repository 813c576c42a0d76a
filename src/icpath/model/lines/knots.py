"""Adding and removing the knots of a shape's ramps."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from icpath.errors import ConstraintError, InputError
from icpath.model.lines.directions import BENDS, keeps_shape
from icpath.model.lines.shape import Shape
from icpath.model.ramps import Ramp, Span, spans_on
from icpath.model.terms import Term
from icpath.tables.columns import Level


def _ramp(shape: Shape, start: float, end: float, coef: float = 0.0) -> Ramp:
    return Ramp((Span(shape.name, start, end, is_date=shape.feature.kind == "date"),), (), coef, shape.label)


def with_ramps(shape: Shape, knots: Sequence[float]) -> Shape:
    """With the ramps that can follow any curve of the feature's direction through these knots."""
    is_bent = shape.feature.direction in BENDS
    ends = [(knot, knots[-1]) for knot in knots[:-1]] if is_bent else itertools.pairwise(knots)
    return shape.with_terms([*shape.terms, *(_ramp(shape, *each) for each in ends)])


def with_knot(shape: Shape, at: float, pos_label: Level | None) -> Shape:
    spans = [(term, span) for term in shape.own for span in spans_on(term, shape.name)]
    if any(at in (span.start, span.end) for _, span in spans):
        raise InputError(f"{shape.name!r} already has a knot at {shape.cut_text(at)}.")
    if shape.feature.direction in BENDS:
        return _with_bend(shape, at, pos_label)
    if not (passing := [(term, span) for term, span in spans if 0 < span.share(at) < 1]):
        raise InputError(
            f"{shape.name!r} has no slope at {shape.cut_text(at)} to bend. "
            "Move a knot past it, or set the whole list of knots."
        )
    term, span = max(passing, key=lambda each: abs(each[0].coef))
    halves = (
        Ramp((replace(span, end=at),), (), term.coef * span.share(at), shape.label),
        Ramp((replace(span, start=at),), (), term.coef * (1 - span.share(at)), shape.label),
    )
    return shape.with_terms([*shape.without([term]).terms, *halves]).with_cuts([*shape.feature.cuts, at])


def _with_bend(shape: Shape, at: float, pos_label: Level | None) -> Shape:
    """A convex or concave feature gets a ramp between the new knot and one of its outer knots."""
    words, cuts = f"{shape.name!r} is {shape.feature.direction}", shape.feature.cuts
    if shape.feature.median is None or len(cuts) < 2:
        raise ConstraintError(f"{words}, so it can have no step, and it has no ramp to bend. Set its list of knots.")
    first, last = cuts[0], cuts[-1]
    if not first < at < last:
        raise InputError(
            f"{words} from {shape.cut_text(first)} to {shape.cut_text(last)}, so a new knot must lie between those. "
            "To widen that range, move an outer knot."
        )
    # Of the two ramps that bend there, take the one that the direction lets go the way that the curve now goes.
    start, here, after, end = map(shape.added_at, (first, at, min(cut for cut in cuts if cut > at), last))
    shape = shape.with_cuts([*cuts, at])
    below = _ramp(shape, first, at, math.copysign(1.0, after - here or end - start))
    ends = (first, at) if keeps_shape(shape.feature, [below], pos_label) else (at, last)
    return shape.with_terms([*shape.terms, _ramp(shape, *ends)])


def without_knot(shape: Shape, at: float, outer: Sequence[float]) -> Shape:
    """A ramp that ended there goes on to the next knot, or else to the `outer` end of the values.

    With no room for that, it stops at the knot before, and goes if it began there.
    """
    others = sorted(set(shape.knots) - {at})
    below, above = [knot for knot in others if knot < at][-1:], [knot for knot in others if knot > at][:1]
    beyond_below, beyond_above = [end for end in outer[:1] if end < at], [end for end in outer[-1:] if end > at]

    def stretched(span: Span) -> Span:
        is_upper = at == max(span.start, span.end)
        choices = above + beyond_above + below if is_upper else below + beyond_below + above
        return span.moved(shape.name, at, next(iter(choices), at))

    terms = list[Term]()
    for term in shape.terms:
        if not isinstance(term, Ramp) or (spans := tuple(map(stretched, term.spans))) == term.spans:
            terms.append(term)
        elif all(span.start != span.end for span in spans):
            terms.append(replace(term, spans=spans, coef=0.0 if term.merges else term.coef))
    shape = shape.with_terms(terms)
    return shape.with_cuts({*shape.feature.cuts, *shape.cuts} - {at})
