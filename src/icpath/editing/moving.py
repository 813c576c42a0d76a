"""Moving or stretching all of a model's scores at once."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icpath.editing.point_grid import on_grid, short_unit, with_pins_in_points, with_whole_base
from icpath.model.additive import AdditiveModel
from icpath.model.terms import Term, changed
from icpath.selection.assembly import exactly_summable


def moved(model: AdditiveModel, shifts: Sequence[float], slopes: Sequence[float]) -> AdditiveModel:
    """Each score becomes ``shift + slope * score``, as nearly as whole points and exact sums allow."""
    if model.points:
        after = _moved_points(model, shifts[0], slopes[0])
    else:
        terms, intercepts = dict[Term, Term](), []
        for part, shift, slope in zip(model.parts, shifts, slopes, strict=True):
            coef, intercept = part.coef * slope, shift + slope * part.intercept
            if not part.slopes:
                snapped, intercept = exactly_summable(coef, intercept)
                coef = coef if slope == 1 else snapped
            terms |= {term: changed(term, coef=value) for term, value in zip(part.terms, coef.tolist(), strict=True)}
            intercepts.append(float(intercept))
        after = replace(model, terms=tuple(map(terms.__getitem__, model.terms)), intercepts=tuple(intercepts))
    # The training scores' bands move with the scores, so that monitoring sees no shift in them.
    index, bands = model.target.leading, model.training.bands
    factor = slope_factors(model, after)[index]
    cuts = tuple(after.intercepts[index] + factor * (cut - model.intercepts[index]) for cut in bands.cuts)
    return replace(after, training=replace(model.training, bands=replace(bands, cuts=cuts)))


def slope_factors(before: AdditiveModel, after: AdditiveModel) -> list[float]:
    sizes = (
        (np.abs(old.coef).sum(), np.abs(new.coef).sum()) for old, new in zip(before.parts, after.parts, strict=True)
    )
    return [float(new / old) if old else 1.0 for old, new in sizes]


def _moved_points(model: AdditiveModel, shift: float, slope: float) -> AdditiveModel:
    old = points = model.points
    assert old is not None and points is not None
    intercept = shift + slope * model.intercepts[0]
    if slope != 1:
        pdo = old.pdo and float(f"{old.pdo / slope:.4g}")
        points = replace(old, pdo=pdo, unit=short_unit(-math.log(2) / pdo if pdo else old.unit * slope))
    points, intercept = with_whole_base(points, intercept)
    groups = (intercept + (each - model.intercepts[0]) * points.unit / old.unit for each in old.groups)
    steps = (replace(each, score=each.score * (points.unit / old.unit)) for each in model.limits.steps)
    return replace(
        with_pins_in_points(model, old.unit, points.unit),
        terms=tuple(changed(term, coef=round(term.coef / old.unit) * points.unit) for term in model.terms),
        intercepts=(on_grid(intercept, points.unit),),
        points=replace(points, groups=tuple(groups), uncertainty=_moved_uncertainty(old.uncertainty, shift, slope)),
        limits=replace(model.limits, steps=tuple(steps)),
    )


def _moved_uncertainty(uncertainty: tuple[float, ...], shift: float, slope: float) -> tuple[float, ...]:
    """So that each total's log-odds keep their standard error, times the slope."""
    if not uncertainty:
        return ()
    constant, mixed, squared = uncertainty
    at_zero = slope**2 * constant - 2 * slope * shift * mixed + shift**2 * squared
    return at_zero, slope * mixed - shift * squared, squared
