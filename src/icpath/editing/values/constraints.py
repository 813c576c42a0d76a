"""A fitted model's constraints, restated on its own terms, each under the name that its user knows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from icpath.arrays import Floats
from icpath.editing.edits.base import UNFITTED
from icpath.editing.edits.line_walls import line_walls
from icpath.editing.edits.pins import pinned_place, pinned_text
from icpath.editing.labelled import LabelledRows, needs_base_rate
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.directions import BENDS, SHAPES, keeps_shape
from icpath.model.lines.places import factors_at, line_ends, slot_at
from icpath.model.neutral import pins_on_terms
from icpath.model.scores import Score
from icpath.model.terms import Term, changed, rule_mask
from icpath.selection.linear.restrictions import restated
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
        Coefficients that give the frozen lines, and as columns the ways in which they may still move.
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


def _shape_sign(model: AdditiveModel, feature: Feature, term: Term) -> float | None:
    """The sign that a feature's shape asks of a term, or None if either will do."""
    if term.coef != UNFITTED and feature.direction not in BENDS:
        return float(np.sign(term.coef))
    fitting = [
        side for side in (1.0, -1.0) if keeps_shape(feature, [*model.terms, changed(term, coef=side)], model.pos_label)
    ]
    return sum(fitting) if len(fitting) < 2 else None


def non_negative(model: AdditiveModel, part: Score, names: Collection[str]) -> Iterator[Constraint]:
    """That layout shifts each feature's lines up as far as needed, but pinned or frozen ones cannot be shifted."""
    way = -1.0 if model.points and model.points.unit < 0 else 1.0
    for name in (name for name in model.names if name in names and model.presentation.layout == "non-negative"):
        feature, anchor = model.feature(name), part.anchors.get(name)
        lines = (line for line in part.lines if line.features == (name,) and line.slots)
        if rows := [factors_at(feature, part.terms, at) for line in lines for at in line_ends(feature, line)]:
            origin, shown = (factors_at(feature, part.terms, anchor.at), anchor.score) if anchor else (0.0, 0.0)
            walls = sparse.csr_array(-way * (np.array(rows) - origin))
            yield Inequalities(walls, np.full(len(rows), way * shown), f"the layout 'non-negative' of {name!r}")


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
    model, found = data.model, list[Constraint]()
    spreads, differences = data.base_rates(part)
    signs, pins = np.sign(part.coef), pins_on_terms(model, part)
    is_pinned = np.any([np.zeros(len(signs)), *map(part.pin_factors, pins)], axis=0)

    def sign(index: int, side: float, name: str) -> None:
        signs[index] = side
        found.append(Interval.on_one(index, 0.0 if side >= 0 else -np.inf, 0.0 if side <= 0 else np.inf, name))

    for index, term in enumerate(part.terms):
        if not refitting:
            sign(index, np.sign(term.coef), f"the sign of {term.text}")
            continue
        is_free = held is None or np.isnan(held.values[index])
        has_rate = spreads[index] or not (term.coef == UNFITTED or is_pinned[index])  # without rows, a term goes
        if is_free and has_rate and needs_base_rate(model, term):
            sign(index, np.sign(differences[index]), f"the base rate of {term.text} (direction 'auto')")
        for feature in map(model.feature, term.features):
            if (
                feature.direction in SHAPES
                and term.steps(feature)
                and (side := _shape_sign(model, feature, term)) is not None
            ):
                sign(index, side, f"the direction {feature.direction!r} of {feature.name!r}")
    correlations = differences * np.sqrt(np.abs(spreads))
    found += data.limits(custom).beside_signs(signs, correlations, [frozenset(term.features) for term in part.terms])
    found += restated(
        [each for each in model.limits.restrictions if each.label == part.label], [term.text for term in part.terms]
    )

    for pin in pins if part.terms else ():
        if (row := part.pin_factors(pin)).any() or abs(pin.score) > 1e-9:
            if refitting and not row.any():
                raise ConstraintError(
                    f"The pin of {pin.feature!r} at {pinned_text(model, pin)} cannot hold, since its place would be on "
                    "the line that the others are measured from. Take the pin away first."
                )
            found.append(
                Inequalities(
                    sparse.csr_array([row, -row]),
                    np.array([pin.score, -pin.score]),
                    f"the pin of {pinned_place(part, pin)} at {pinned_text(model, pin)}",
                )
            )
    if model.points and model.points.max_points and part.rules:
        (lines, constants), most = lines_matrix(model, part), model.points.max_points
        found.append(
            Inequalities(
                sparse.csr_array(np.vstack([lines, -lines])),
                most * abs(model.points.unit) + np.r_[-constants, constants],
                f"max_points={most}",
            )
        )
    found += [wall for _, wall in line_walls(model, part, signs)]
    found += non_negative(model, part, unshifted)
    return found if held is None else [_beside(held, each) for each in found] + list(held.constraints)


def _beside(held: Held, constraint: Constraint) -> Constraint:
    """Without the inequalities that frozen lines decide and keep, which rounding might otherwise seem to break."""
    if not isinstance(constraint, Inequalities):
        return constraint
    is_decided = np.abs(constraint.matrix @ held.leeway).max(axis=1, initial=0) < 1e-8
    matters = ~is_decided | (constraint.room(held.start)[0] < -1e-9 * np.abs(held.start).sum())
    return Inequalities(constraint.matrix[matters], constraint.limits[matters], constraint.name)
