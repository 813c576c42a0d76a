"""Where the data speaks against a declared shape.

A feature's rows are put in about ten ordered bands. The statistic is what a free curve over them
explains beyond the best curve of the declared shape. Against a chi-squared law with one degree of
freedom fewer than there are bands, the test errs on the side of silence.

A convex or concave shape speaks of the score's own scale, on which the rows' plain rates may bend
otherwise. So it is tested beside the other features, unless the loss has no curvature to do so with.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import chdtrc

from icpath.arrays import Array, Floats
from icpath.binning.directions import best_shape
from icpath.editing.labelled import LabelledRows
from icpath.editing.searched_columns import declared_directions, numeric_codes
from icpath.losses.base import Loss
from icpath.model.conditions import name_text
from icpath.model.lines.directions import BENDS, SHAPES
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.verdicts.calibration_checks import too_few
from icpath.review.verdicts.checks import FALSE_ALARMS, Case, Check, is_real
from icpath.selection.assembly import bands_of
from icpath.tables.columns import Numbers

_BANDS = 10
_LEVEL = 0.01


class ShapeTest(NamedTuple):
    """`evidence` says how the feature was looked at."""

    feature: str
    direction: str
    evidence: str
    p_value: float


def shape_tests(data: LabelledRows) -> Iterator[ShapeTest]:
    """One for each feature with a declared shape: the first that contradicts it, or else the nearest to doing so."""
    model, outcomes = data.model, outcomes_of(data)
    loss, plain = outcomes.loss, outcomes.without_rules()
    # With several classes, directions speak of pos_label if there is one, and else of every class.
    parts = model.parts if model.pos_label is None else [model.parts[model.target.leading]]
    for name, direction in declared_directions(model, data.batch.table).items():
        banded = _bands(data, name) if direction in SHAPES else None
        if banded is None:
            continue
        alone, beside = [], []
        for part in parts:
            if direction not in BENDS or loss.has_kink:
                alone.append(_p_value(direction, *banded, loss.of_means, plain, part.index, 0.0))
            if not loss.has_kink:
                own = part.by_feature(data.rows)[model.names.index(name)] if name in model.names else 0.0
                own = own + part.collar_change(data.rows) if part.collar else own
                beside.append(_p_value(direction, *banded, loss, outcomes, part.index, own))
        tests = [
            ShapeTest(name, direction, evidence, min(min(found) * len(parts), 1.0))
            for evidence, found in (("by itself", alone), ("beside the other features", beside))
            if found
        ]
        yield tests[0] if is_real(tests[0].p_value) else min(tests, key=lambda each: each.p_value)


def contradiction_table(tests: Sequence[ShapeTest]) -> pl.DataFrame:
    schema = {"feature": pl.String, "direction": pl.String, "evidence": pl.String, "p_value": pl.Float64}
    return pl.DataFrame([each for each in tests if each.p_value < _LEVEL], schema=schema, orient="row")


def direction_check(outcomes: Outcomes, tests: Sequence[ShapeTest]) -> Check:
    name = "declared directions"
    if not tests:
        return Check.skipped(name, "No direction was declared, or these rows vary too little to test one.")
    cases = [
        Case(
            subject=name_text(each.feature),
            measure="p-value",
            value=each.p_value,
            lower=_LEVEL,
            margin=_LEVEL - FALSE_ALARMS / len(tests),
            fault=f"{name_text(each.feature)} is declared {each.direction}, but {each.evidence} it is not",
            advice="Look at its curve, then change the direction or record why it stays.",
            topic=each.feature,
        )
        for each in tests
    ]
    return Check(name, cases, "feature").unless(too_few(outcomes))


def _bands(data: LabelledRows, name: str) -> tuple[Array, Floats] | None:
    """Each row's band, or -1 for a missing or special value, and its value. None if there is no order to test."""
    model, column, feature = data.model, data.batch.table[name], data.model.by_name.get(name)
    if feature and not feature.is_numeric:
        slots = feature.level_slots(column)
        values = np.where(slots < feature.n_main, slots, np.nan)
    elif isinstance(column, Numbers):
        values = column.floats()
        values = np.where(np.isin(values, np.array(numeric_codes(model, name), values.dtype)), np.nan, values)
    elif column.ordered:
        values = np.where(column.missing(), np.nan, column.codes)
    else:
        return None
    if feature and feature.direction in BENDS and feature.cuts:
        values = values.astype(float).clip(feature.cuts[0], feature.cuts[-1])  # it is flat beyond its outer knots
    known = ~np.isnan(values)
    finite = values[np.isfinite(values)]
    if not len(finite) or finite.min() == finite.max():
        return None
    values = np.where(known, values, 0.0).astype(float).clip(finite.min(), finite.max())
    return np.where(known, np.searchsorted(bands_of(values[known], None, _BANDS).cuts, values), -1), values


def _explained_by_bends(side: int, centres: Floats, totals: Floats, masses: Floats) -> float:
    """The sum of squares that the best convex (+1) or concave (-1) curve over the bands' centres explains."""
    from scipy.optimize import nnls

    centres, roots = (centres - centres[0]) / (centres[-1] - centres[0]), np.sqrt(masses)
    curves = np.column_stack([centres, -centres, side * np.maximum(centres[:, None] - centres[1:-1], 0)])
    curves -= masses @ curves / masses.sum()
    return float((totals**2 / masses).sum() - nnls(curves * roots[:, None], totals / roots, maxiter=1000)[1] ** 2)


def _p_value(
    direction: str, bands: Array, values: Floats, loss: Loss, outcomes: Outcomes, index: int, own: Floats | float
) -> float:
    """`own` is the feature's part in the scores, which is put back beside what they miss."""
    by_row, sums = outcomes.derivatives(loss, index, outcomes.weight)
    gradient, curvature = by_row.T
    by_band = np.array(
        [np.bincount(bands + 1, each)[1:] for each in (curvature * own - gradient, curvature, curvature * values)],
        dtype=float,
    )
    totals, masses, moments = by_band[:, by_band[1] > 0]
    if len(masses) < 2 or not sums.squared_gradient > 0:
        return 1.0
    totals -= masses * totals.sum() / masses.sum()
    if direction in BENDS:
        explained = _explained_by_bends(BENDS[direction], moments / masses, totals, masses)
    else:
        explained = best_shape(direction, totals, masses)[1]
    unexplained = float((totals**2 / masses).sum()) - explained
    dispersion = outcomes.dispersion(loss, index) * outcomes.mean_design_effect(index, bands)
    return float(chdtrc(len(masses) - 1, max(unexplained, 0.0) / dispersion))
