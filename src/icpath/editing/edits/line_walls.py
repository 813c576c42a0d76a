"""Favoured ranges and largest steps, as inequalities on a score's coefficients."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from icpath.arrays import Floats
from icpath.editing.edits.base import figure_text
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.features import Feature
from icpath.model.lines.places import position_text, slot_at
from icpath.model.ramps import factor_at, spans_on
from icpath.model.records import Favoured, StepLimit
from icpath.model.scores import Score
from icpath.model.terms import Rule
from icpath.solver.constraints import Constraint, Inequalities, Interval


def favoured_text(feature: Feature, limit: Favoured) -> str:
    lower, upper = (
        None if at is None else position_text(feature, float(at)) if feature.is_numeric else level_text(at)
        for at in (limit.lower, limit.upper)
    )
    values = f"up to {upper}" if lower is None else f"from {lower} {'up' if upper is None else f'to {upper}'}"
    return f"{name_text(feature.name)} {values} never scores worse than any other"


def step_text(model: AdditiveModel, limit: StepLimit) -> str:
    size = limit.score
    if model.points:
        size = math.floor(size / abs(model.points.unit) + 1e-7) * model.points.unit
    whose = "any feature" if limit.feature is None else name_text(limit.feature)
    return f"a step of at most {figure_text(model, size)} between the bands of {whose}"


def line_walls(model: AdditiveModel, part: Score, signs: Floats) -> Iterator[tuple[str, Constraint]]:
    """Each with the feature that it is on. `signs` are those that the coefficients are to have."""
    for favoured in model.limits.favoured:
        if favoured.feature in model.by_name:
            yield from ((favoured.feature, each) for each in _favouring(part, favoured, signs))
    for limit, feature in itertools.product(model.limits.steps, model.features):
        if limit.feature in (None, feature.name) and feature.kind != "category" and len(jumps := _jumps(part, feature)):
            name = step_text(model, StepLimit(feature.name, limit.score))
            walls = sparse.csr_array(np.vstack([jumps, -jumps]))
            yield feature.name, Inequalities(walls, np.full(2 * len(jumps), limit.score), name)


def _jumps(part: Score, feature: Feature) -> Floats:
    """For each of a feature's steps, how much each coefficient adds to it."""
    values = np.zeros((feature.n_main, len(part.terms)))
    for at, term in enumerate(part.terms):
        if isinstance(term, Rule) and term.features == (feature.name,):
            values[:, at] = [low for low, _ in term.by_slot(feature)[: feature.n_main]]
    jumps = np.diff(values, axis=0)
    return np.asarray(jumps[jumps.any(axis=1)])


def _favouring(part: Score, limit: Favoured, signs: Floats) -> Iterator[Constraint]:
    """A pair counts in full where it works against the range, and not at all where it helps, as either may happen."""
    feature = part.features[limit.feature]
    name = f"the rule that {favoured_text(feature, limit)}"
    own = [at for at, term in enumerate(part.terms) if feature.name in term.features]
    if not all(part.terms[at].is_bounded for at in own):
        raise ConstraintError(
            f"The score changes with each unit of {feature.name!r}, which breaks {name}. Cut it first."
        )

    def factors(places: list[tuple[int, float]]) -> Floats:
        found = np.zeros((len(places), len(part.terms)))
        for at in own:
            if spans_on(term := part.terms[at], feature.name):
                found[:, at] = [factor_at(term, feature, *place) for place in places]
            else:
                found[:, at] = np.array(term.by_slot(feature))[[slot for slot, _ in places], 0]
        return np.asarray(np.unique(found.round(9), axis=0))

    inside, outside = map(factors, _places(feature, limit))
    worse = (inside[:, None] - outside).reshape(len(inside) * len(outside), len(part.terms))
    worse *= 1 if limit.high_is_bad else -1
    pairs = np.array([at for at in own if len(part.terms[at].features) > 1], dtype=int)
    worse[:, pairs] *= worse[:, pairs] * signs[pairs] > 0
    if len(pairs):
        held = Interval.of_signs(signs[pairs], name)
        yield Interval(pairs, held.lower, held.upper, name)
    if len(worse := np.unique(worse[worse.any(axis=1)], axis=0)):
        yield Inequalities(sparse.csr_array(worse), np.zeros(len(worse)), name)


def _places(feature: Feature, limit: Favoured) -> tuple[list[tuple[int, float]], list[tuple[int, float]]]:
    """Slots and values at which the score is least and greatest, within the range and outside it."""
    if not feature.is_numeric:
        first = 0 if limit.lower is None else slot_at(feature, limit.lower)
        last = feature.n_main - 1 if limit.upper is None else slot_at(feature, limit.upper)
        # A slot that also holds levels beyond the range counts as both.
        before = first + (limit.lower not in (None, feature.groups[first][0]))
        after = last + (limit.upper in (None, feature.groups[last][-1]))
        others = [*range(before), *range(after, feature.n_main)]
        return [(slot, 0.0) for slot in range(first, last + 1)], [(slot, 0.0) for slot in others]
    lower, upper = (
        (-math.inf if limit.lower is None else float(limit.lower)),
        (math.inf if limit.upper is None else float(limit.upper)),
    )
    below = lower - limit.gap if limit.gap else math.nextafter(lower, -math.inf)
    above = upper + limit.gap if limit.gap else math.nextafter(upper, math.inf)
    near_cuts = (math.nextafter(cut, way) for cut in feature.cuts for way in (-math.inf, cut, math.inf))
    values = [each for each in (*near_cuts, lower, upper, below, above) if abs(each) < 1e308]
    places = list(zip(feature.edges.searchsorted(values).tolist(), values, strict=True))
    inside = [place for place in places if lower <= place[1] <= upper]
    favoured = {slot for slot, _ in inside}
    return inside, [(slot, value) for slot, value in places if not below < value < above or slot not in favoured]
