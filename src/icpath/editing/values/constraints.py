"""A fitted model's constraints, restated on its own terms, each under the name that its user knows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from icpath.arrays import Floats
from icpath.editing.edits.gaps import gap_inequalities
from icpath.editing.edits.line_walls import line_walls
from icpath.editing.edits.pins import pinned_place, pinned_text
from icpath.editing.labelled import LabelledRows, needs_base_rate
from icpath.editing.values.signs import direction_signs
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.directions import SHAPES
from icpath.model.lines.places import slot_at
from icpath.model.lines.shape import Shape
from icpath.model.neutral import pins_on_terms
from icpath.model.records import PinnedLine
from icpath.model.scores import Score
from icpath.model.terms import rule_mask
from icpath.selection.restrictions import restated
from icpath.solver.constraints import Constraint, Inequalities, Interval
from icpath.solver.region.joined import Region


@dataclass(frozen=True, eq=False)
class Held:
    """What frozen lines ask of one score in one refit.

    Attributes
    ----------
    values : ndarray
        Each coefficient that they decide, and NaN for the others. The base rates of new rows do not bind those.
    start, leeway : ndarray
        Coefficients that give the frozen lines, and the projection onto the ways in which they may still move.
    level : (ndarray, float) or None
        If the table's first line is frozen: the intercept is the number, less these factors times the coefficients.
    shift : float
        How far that level is off on these rows. The free lines are fitted beside it, or they would take it up.
    beside : ndarray or None
        By row, what the frozen neutral lines add to the terms.
    """

    constraints: tuple[Constraint, ...]
    values: Floats
    start: Floats
    leeway: Floats
    level: tuple[Floats, float] | None
    shift: float
    beside: Floats | None = None


def holds(constraint: Constraint, coef: Floats) -> bool:
    """Allowing for the grid on which coefficients are stored."""
    if isinstance(constraint, Inequalities):
        return bool((constraint.room(coef)[0] >= -1e-9 * np.abs(coef).sum()).all())
    return Region(len(coef), [constraint]).allows(coef, np.zeros(len(coef)))


def _non_negative(model: AdditiveModel, part: Score, names: Collection[str]) -> Iterator[Constraint]:
    """That layout shifts each feature's lines up as far as needed, but pinned or frozen ones cannot be shifted."""
    way = -1.0 if model.points and model.points.unit < 0 else 1.0
    for shape in (part.shapes[name] for name in model.names if name in names and part.merged_on(name)):
        fitted = [line for line in shape.lines if not shape.feature.neutral_slots.issuperset(line.slots)]
        shown = [shape.shown_factors(at) for line in fitted for at in shape.ends(line)]
        matrix = spread_over(part, shape, np.array([factors for factors, _ in shown]))
        limits = way * np.array([constant for _, constant in shown])
        yield Inequalities(sparse.csr_array(-way * matrix), limits, f"the layout 'non-negative' of {shape.name!r}")


def spread_over(part: Score, shape: Shape, matrix: Floats) -> Floats:
    """A matrix for a shape's own coefficients, as one for all of the score's."""
    found = np.zeros((len(matrix), len(part.terms)))
    found[:, part.places_of(shape)] = matrix
    return found


def equalities(matrix: Floats, values: Floats, name: str) -> Inequalities:
    return Inequalities(sparse.csr_array(np.vstack([matrix, -matrix])), np.r_[values, -values], name)


def slot_factors(part: Score, feature: Feature) -> tuple[Floats, float]:
    """What the table shows in each slot of a feature of rules: factors for the coefficients, and a constant."""
    masks = [rule_mask(feature, rule) if rule.features == (feature.name,) else 0 for rule in part.rules]
    rows = np.array([[bits >> slot & 1 for bits in masks] for slot in range(feature.missing_slot + 1)], dtype=float)
    anchor = part.anchors.get(feature.name)
    return (rows - rows[slot_at(feature, anchor.at)], anchor.score) if anchor else (rows, 0.0)


def lines_matrix(model: AdditiveModel, part: Score) -> tuple[Floats, Floats]:
    """The sums of rules that `max_points` limits, and a constant to add to each.

    Under a layout any line may become the one at 0, so the limit is on the difference of each two.
    """
    found = [np.c_[np.eye(len(part.rules)), np.zeros(len(part.rules))]]
    for feature in model.features:
        rows, constant = slot_factors(part, feature)
        if model.presentation.layout:
            rows = np.unique(rows, axis=0)
            rows, constant = (rows[:, None] - rows).reshape(len(rows) ** 2, -1), 0.0
        found.append(np.c_[rows, np.full(len(rows), constant)])
    distinct = np.unique(np.vstack(found), axis=0)
    return distinct[:, :-1], distinct[:, -1]


def model_constraints(
    data: LabelledRows,
    part: Score,
    custom: Sequence[Constraint] | None,
    *,
    refitting: bool,
    held: Held | None = None,
    unshifted: Collection[str] = (),
) -> list[Constraint]:
    """Unless `refitting`, each term keeps its present sign in place of the one that these rows imply.

    `unshifted` are the features whose lines the model's layout must leave where they are.
    """
    model, (spreads, differences) = data.model, data.base_rates(part)
    asked = list(_asked_signs(data, part, held) if refitting else _present_signs(part))
    signs, found = np.sign(part.coef), list[Constraint]()
    for index, sign, name in asked:
        signs[index] = sign
        found.append(Interval.on_one(index, 0.0 if sign >= 0 else -np.inf, 0.0 if sign <= 0 else np.inf, name))
    correlations = differences * np.sqrt(np.abs(spreads))
    found += data.limits(custom).beside_signs(signs, correlations, [frozenset(term.features) for term in part.terms])
    restrictions = [each for each in model.limits.restrictions if each.label == part.label]
    found += restated(restrictions, [term.text for term in part.terms])
    found += _pins(model, part, refitting=refitting) if part.terms else ()
    if model.points and model.points.max_points and part.rules:
        (lines, constants), most = lines_matrix(model, part), model.points.max_points
        limits = most * abs(model.points.unit) + np.r_[-constants, constants]
        found.append(Inequalities(sparse.csr_array(np.vstack([lines, -lines])), limits, f"max_points={most}"))
    found += [wall for _, wall in line_walls(model, part, signs)]
    found += [gap_inequalities(data, each) for each in model.limits.gaps if part.terms]
    if model.presentation.layout == "non-negative":
        found += _non_negative(model, part, unshifted)
    return found if held is None else [_beside(held, each) for each in found] + list(held.constraints)


def _present_signs(part: Score) -> Iterator[tuple[int, float, str]]:
    return ((index, np.sign(term.coef), f"the sign of {term.text}") for index, term in enumerate(part.terms))


def _asked_signs(data: LabelledRows, part: Score, held: Held | None) -> Iterator[tuple[int, float, str]]:
    """The place of a term, a sign that it must have on these rows, and why."""
    model, (spreads, differences) = data.model, data.base_rates(part)
    pinned = {pin.feature for pin in pins_on_terms(model, part)}
    by_direction = {each.name: direction_signs(data, each) for each in model.features if each.direction in SHAPES}
    for index, term in enumerate(part.terms):
        is_free = held is None or np.isnan(held.values[index])
        # A term that holds for no row has no base rate, and so goes, unless it is new or helps to hold a pin.
        has_rate = spreads[index] or (term.coef and not (term.merges and term.features[0] in pinned))
        if is_free and has_rate and needs_base_rate(model, term):
            yield index, np.sign(differences[index]), f"the base rate of {term.text} (direction 'auto')"
        for name in (name for name in term.features if term in by_direction.get(name, ())):
            yield index, by_direction[name][term], f"the direction {model.feature(name).direction!r} of {name!r}"


def pin_name(model: AdditiveModel, pin: PinnedLine) -> str:
    return f"the pin of {pinned_place(model.part(pin.label), pin)} at {pinned_text(model, pin)}"


def _pins(model: AdditiveModel, part: Score, *, refitting: bool) -> Iterator[Constraint]:
    for pin in pins_on_terms(model, part):
        factors = part.pin_factors(pin)
        if not factors.any() and abs(pin.score) <= 1e-9:
            continue
        if refitting and not factors.any():
            others = [each for each in model.pins if each.feature == pin.feature and each is not pin]
            beside = f", beside {' and '.join(pin_name(model, each) for each in others)}" if others else ""
            raise ConstraintError(
                f"The pin of {pin.feature!r} at {pinned_text(model, pin)} cannot hold{beside}, since its place would "
                "be on the line that the others are measured from. Take the pin away first."
            )
        yield equalities(factors[None], np.array([pin.score]), pin_name(model, pin))


def _beside(held: Held, constraint: Constraint) -> Constraint:
    """Without the inequalities that frozen lines decide and keep, which rounding might otherwise seem to break."""
    if not isinstance(constraint, Inequalities):
        return constraint
    is_decided = np.abs(constraint.matrix @ held.leeway).max(axis=1, initial=0) < 1e-8
    matters = ~is_decided | (constraint.room(held.start)[0] < -1e-9 * np.abs(held.start).sum())
    return Inequalities(constraint.matrix[matters], constraint.limits[matters], constraint.name)
