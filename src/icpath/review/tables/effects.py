"""Each line's effect with an interval: as an odds ratio, a relativity, points or a score."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import qr

from icpath.arrays import Array, Floats
from icpath.model.additive import AdditiveModel
from icpath.model.features import SlottedRows
from icpath.model.lines.consolidation import Line
from icpath.model.lines.places import factors_at
from icpath.model.scores import Score
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.statistics.estimates import Estimate
from icpath.review.statistics.response import FreeFit
from icpath.tables.frames import Table

MOST_TERMS = 500
END_TO_END = ", end against start"
_MOST_CELLS = 10**7  # of the matrix of terms; beyond that, a sample of the rows is used
_ROUNDING = 1e-12  # in a product of two columns of size 1


@dataclass(frozen=True, eq=False)
class LineEffect:
    """A line, and the weights by which the terms' coefficients add up to its `value` in the model."""

    part: Score
    line: Line
    contrast: Floats

    @property
    def value(self) -> float:
        return float(self.contrast @ self.part.coef)

    @property
    def text(self) -> str:
        return self.line.text + END_TO_END if self.line.rise else self.line.text


def effects_of(part: Score) -> Iterator[LineEffect]:
    """A step counts against its feature's base or line of no effect, which is left out. A slope counts end to end."""
    for line in (line for line in part.lines if not line.evidence):  # one with too few rows claims no effect
        contrast = np.array([term is line.term for term in part.terms], dtype=float)
        for place, term in enumerate(part.terms):
            if line.slots and term.merges and term.features == line.features:
                ends = term.by_slot(part.features[line.features[0]])
                start, end = ends[line.slots[0]][0], ends[line.slots[-1]][1]
                contrast[place] = end - start if line.rise else start
        anchor = part.anchors.get(line.features[0])
        if anchor and anchor.is_base and line.slots and not line.rise:
            contrast -= factors_at(part.features[anchor.feature], part.terms, anchor.at)
        if contrast.any():
            yield LineEffect(part, line, contrast)


def why_no_effects(model: AdditiveModel) -> str | None:
    """What keeps the lines from being refitted for their standard errors, if anything."""
    if not model.terms:
        return "The model has no lines."
    if model.target.loss.has_kink:
        return "The loss has a kink, and so gives no standard errors."
    if max(len(part.terms) for part in model.parts) > MOST_TERMS:
        return f"The model has more than {MOST_TERMS} terms."
    return None


def sampled_rows(rows: int, columns: int) -> Array:
    """All the rows, or as many as a matrix of this width has room for."""
    most = _MOST_CELLS // max(columns, 1)
    return np.arange(rows) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def term_columns(part: Score, table: Table) -> Floats:
    """A column of ones, then each term's values."""
    return np.array([np.ones(table.rows), *(part.term_values(term, table) for term in part.terms)]).T


def rows_on(part: Score, line: Line, rows: SlottedRows) -> Array:
    """Whether each row is on a line of a feature's slots."""
    return np.isin(rows.slots[list(part.features).index(line.features[0])], line.slots)


def line_matrix(
    model: AdditiveModel, part: Score, table: Table, apart: Sequence[Line]
) -> tuple[Array, SlottedRows, Floats]:
    """Some rows, their slots, and their `term_columns` followed by a column for each line that is fitted `apart`."""
    rows = sampled_rows(table.rows, len(part.terms) + len(apart))
    slotted = model.rows_of(table.take(rows), "ignore")
    matrix = np.vstack([term_columns(part, slotted.table).T, *(rows_on(part, line, slotted) for line in apart)]).T
    matrix[:, 1:] -= matrix[:, 1:].mean(axis=0)  # so that a column far from zero is told from the intercept
    return rows, slotted, matrix


def is_on_a_slope(part: Score, line: Line) -> bool:
    """Whether it holds ordinary values of a feature that slopes, so that it cannot move by itself."""
    return bool(part.slopes_on(line.features[0])) and is_ordinary(part, line)


def is_ordinary(part: Score, line: Line) -> bool:
    """Whether it holds more than missing values and codes."""
    return line.slots[0] < part.features[line.features[0]].n_main


def _can_stand_alone(effect: LineEffect, effects: Sequence[LineEffect]) -> bool:
    """Lines that share a term are refitted apart, if the feature has a line of no effect to measure them from."""
    line = effect.line
    if not line.slots or is_on_a_slope(effect.part, line):
        return False
    lines = sum(each.features == line.features and bool(each.slots) for each in effect.part.lines)
    return sum(each.line.features == line.features and bool(each.line.slots) for each in effects) < lines


@dataclass(frozen=True, eq=False)
class FittedLines:
    """One score's lines, fitted to some `rows` with no constraint or shrinkage.

    Each effect's contrast gives its change from the coefficients of the matrix's columns.
    `terms` holds every term's column, of which the matrix may lack some.
    """

    effects: list[LineEffect]
    contrasts: Floats
    estimates: list[tuple[LineEffect, Estimate]]
    rows: Array
    terms: Floats
    matrix: Floats
    fit: FreeFit


def _needed_columns(matrix: Floats, contrasts: Floats) -> Array:
    """Most lines are sums of terms. A column can go if others add up to it, both in the rows and in every contrast."""
    with np.errstate(over="ignore", invalid="ignore"):
        products = matrix.T @ matrix
    if not np.isfinite(products).all():
        return np.arange(len(products))
    sizes = np.sqrt(products.diagonal())
    sizes[sizes == 0] = 1
    scaled = contrasts / sizes
    scaled /= np.abs(scaled).max(axis=1, keepdims=True)
    triangle, order = qr(products / np.outer(sizes, sizes) + scaled.T @ scaled, mode="r", pivoting=True)
    return np.sort(order[np.abs(triangle.diagonal()) > _ROUNDING])


def fitted_lines(outcomes: Outcomes, part: Score, table: Table) -> FittedLines:
    effects, found = list(effects_of(part)), []
    apart = [effect for effect in effects if _can_stand_alone(effect, effects)]
    rows, slotted, columns = line_matrix(outcomes.model, part, table, [each.line for each in apart])
    contrasts = np.array([np.r_[0.0, effect.contrast, [each is effect for each in apart]] for effect in effects])
    contrasts = contrasts.reshape(len(effects), columns.shape[1])
    needed = _needed_columns(columns, contrasts)
    matrix, contrasts = np.ascontiguousarray(columns[:, needed]), contrasts[:, needed]
    response = outcomes.response(part.index, outcomes.loss).take(rows)
    if part.collar:  # each change counts from the line's own value, which a collar would hide
        response = response.moved(-part.collar_change(slotted))
    fit = response.fit(matrix)
    for effect, contrast in zip(effects, contrasts, strict=True):
        own = fit.estimate(contrast, effect.value)
        if math.isnan(own.value) and effect in apart and (is_on := rows_on(part, effect.line, slotted)).any():
            # With one outcome alone on a line, its effect is infinite, but can still be tested against none.
            without = response.levelled().moved(-effect.value * is_on).level_among(is_on)
            own = without if math.isinf(without.value) else own
        found.append((effect, own))
    return FittedLines(effects, contrasts, found, rows, columns[:, 1 : 1 + len(part.terms)], matrix, fit)


def refitted_effects(outcomes: Outcomes, table: Table) -> list[tuple[LineEffect, Estimate]]:
    return [both for part in outcomes.model.parts for both in fitted_lines(outcomes, part, table).estimates]


def typical_change(effect: LineEffect) -> float:
    """What a line's value is multiplied by between two rows that plainly differ: 1, unless it is per unit."""
    summary = effect.line.term.summary if effect.line.term and effect.line.is_per_unit else None
    return 2 * summary.spread if summary and summary.spread else 1.0


def effect_name(outcomes: Outcomes) -> str:
    return "points" if outcomes.model.points else outcomes.effect_name


def scale_of(outcomes: Outcomes) -> Callable[[Floats], Floats]:
    """From differences of score to what the model's users speak of."""
    points = outcomes.model.points
    return partial(np.multiply, 1 / points.unit) if points else outcomes.as_effect


def on_scale(outcomes: Outcomes, scores: Any) -> Floats:
    return scale_of(outcomes)(np.asarray(scores, dtype=float))


def interval_on_scale(outcomes: Outcomes, name: str, found: Estimate) -> dict[str, float]:
    value, *ends = on_scale(outcomes, [found.value, found.low, found.high]).tolist()
    return {name: value, "low": min(ends), "high": max(ends)}


def effect_row(outcomes: Outcomes, effect: LineEffect) -> dict[str, Any]:
    value = float(on_scale(outcomes, effect.value))
    row: dict[str, Any] = {} if effect.part.label is None else {"class": effect.part.label}
    row |= {"feature": " & ".join(effect.line.features), "line": effect.text}
    return row | {"effect": round(value) if outcomes.model.points else value}


def effect_section(outcomes: Outcomes, refitted: list[tuple[LineEffect, Estimate]], is_training: bool) -> Section:
    rows = []
    for effect, found in refitted:
        finite = found if math.isfinite(found.value) else Estimate()
        rows.append(effect_row(outcomes, effect) | interval_on_scale(outcomes, "refitted", finite))
    table = frame_of(rows)
    note = (
        "Each is against its feature's line of no effect, and is refitted to these rows without constraints or "
        "shrinkage, with a 95% interval. A line has none if it has no rows or one outcome alone, or if its feature's "
        "line of no effect has too few rows to measure from. "
    )
    note += (
        "These rows chose the lines, and the intervals do not allow for that: those of a validation by resampling do."
        if is_training
        else "If these rows played no part in choosing the lines, the intervals need no allowance for that choice."
    )
    shown = table.drop("feature").rename({"effect": effect_name(outcomes)})
    return Section("Each line's effect", for_reading(shown), note, table=table)
