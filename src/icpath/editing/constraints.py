"""A fitted model's constraints, restated on its own terms, each under the name that its user knows."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from icpath.arrays import Floats
from icpath.editing.edits import UNFITTED
from icpath.editing.labelled import LabelledRows
from icpath.editing.pins import pinned_place, pinned_text
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.places import slot_at
from icpath.model.scores import Score
from icpath.model.shapes import BENDS, SHAPES, keeps_shape
from icpath.model.terms import Term, changed, rule_mask
from icpath.selection.restrictions import restated
from icpath.solver.constraints import Constraint, Inequalities, Interval


def needs_base_rate(model: AdditiveModel, term: Term) -> bool:
    """Whether a term must have the sign of its base rate: a shape speaks only for steps in its order."""
    return any(
        feature.direction == "auto" or (feature.direction in SHAPES and not term.steps(feature))
        for feature in map(model.feature, term.features)
    )


def _shape_sign(model: AdditiveModel, feature: Feature, term: Term) -> float | None:
    """The sign that a feature's shape asks of a term, or None if either will do."""
    if term.coef != UNFITTED and feature.direction not in BENDS:
        return float(np.sign(term.coef))
    fitting = [
        side for side in (1.0, -1.0) if keeps_shape(feature, [*model.terms, changed(term, coef=side)], model.pos_label)
    ]
    return sum(fitting) if len(fitting) < 2 else None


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
    data: LabelledRows, part: Score, custom: Sequence[Constraint] | None, *, refitting: bool
) -> list[Constraint]:
    """Unless `refitting`, each term keeps its present sign in place of the one that these rows imply."""
    model, found = data.model, list[Constraint]()
    spreads, differences = data.base_rates(part)
    signs = np.sign(part.coef)

    def sign(index: int, side: float, name: str) -> None:
        signs[index] = side
        found.append(Interval.on_one(index, 0.0 if side >= 0 else -np.inf, 0.0 if side <= 0 else np.inf, name))

    for index, term in enumerate(part.terms):
        if not refitting:
            sign(index, np.sign(term.coef), f"the sign of {term.text}")
            continue
        if needs_base_rate(model, term) and (spreads[index] or term.coef != UNFITTED):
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

    for pin in model.pins:
        if pin.label == part.label and part.terms:
            row = part.pin_factors(pin)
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
    return found
