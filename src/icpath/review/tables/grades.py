"""Risk grades: the user's own master scale, or grades whose event rates rise on these rows."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import betainc

from icpath.arrays import Array
from icpath.errors import InputError, check_number
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import interval_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section
from icpath.review.statistics.estimates import p_higher
from icpath.review.statistics.grouping import Grouping, without_empty
from icpath.review.tables.calibration import BANDS, group_rows, group_table
from icpath.review.tables.decisions import round_cutoffs

_GRADE_LEVEL = 0.05  # at which each grade's event rate must exceed that of the one before
_JEFFREYS = "Jeffreys' test: a small p says that a grade has more events than predicted."


def checked_grades(outcomes: Outcomes, given: Any) -> list[float]:
    """The upper risks of all grades but the last, which ends at 1."""
    if "grades" not in outcomes.tables or not outcomes.loss.predicts_outcomes:
        raise InputError("grades apply only to a model of two classes that gives risks.")
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    risks = [check_number("Each of the grades", each) for each in given] if is_list else []
    if not risks:
        raise InputError(f"grades must list each grade's upper risk, such as [0.01, 0.05, 0.2], not {given!r:.80}.")
    if strays := [risk for risk in risks if not 0 < risk <= 1]:
        raise InputError(f"A grade's upper risk must be above 0 and at most 1, not {strays[0]:g}. Write 5% as 0.05.")
    for earlier, later in itertools.pairwise(risks):
        if later <= earlier:
            raise InputError(f"The upper risks of the grades must rise, but {later:g} follows {earlier:g}.")
    return [risk for risk in risks if risk < 1]


def _cutoffs_at(model: AdditiveModel, risks: Sequence[float]) -> list[float]:
    """Those that accept just the rows with at most each risk."""
    scores, points = model.target.link.of_each(np.array(risks, dtype=float)), model.points
    if points is None:
        return list(map(float, scores))
    totals = (points.base + (scores - model.parts[0].intercept) / points.unit).round(9)
    return [math.ceil(total) if points.unit < 0 else math.floor(total) + 1 for total in totals]


def bands_at(outcomes: Outcomes, cutoffs: Sequence[float]) -> Array:
    """Each row's band, from the safest."""
    return np.searchsorted([outcomes.model.score_at(each) for each in cutoffs], outcomes.scores)


def own_grades(outcomes: Outcomes, risks: Sequence[float]) -> Grouping:
    """Those that hold any rows, named by their numbers."""
    bands = bands_at(outcomes, _cutoffs_at(outcomes.model, risks))
    return without_empty(bands, [str(grade) for grade in range(1, len(risks) + 2)])


def _sizes_and_steps(outcomes: Outcomes, grades: Array) -> tuple[Array, list[float]]:
    """Each grade's effective sample size, and the test of each step up."""
    rates = np.bincount(grades, outcomes.weight * outcomes.against_rest(0)[0]) / np.bincount(grades, outcomes.weight)
    counts = outcomes.counts(grades, len(rates)) / outcomes.design_effects(0, grades)
    pairs = itertools.pairwise(zip(rates.tolist(), counts.tolist(), strict=True))
    return counts, [p_higher(*later, *earlier) for earlier, later in pairs]


def _grade_table(outcomes: Outcomes, grades: Array) -> pl.DataFrame:
    table, (counts, steps) = group_table(outcomes, 0, grades).drop("^ratio.*$"), _sizes_and_steps(outcomes, grades)
    events = table["observed"].to_numpy() * counts
    return table.with_columns(
        p_above_previous=np.r_[np.nan, steps],
        p_underestimated=betainc(events + 0.5, counts - events + 0.5, table["predicted"].to_numpy()),  # Jeffreys
    ).fill_nan(None)


def _named(model: AdditiveModel, cutoffs: Sequence[float]) -> pl.DataFrame:
    return pl.DataFrame({"grade": range(1, len(cutoffs) + 2), "range": range_texts(model, cutoffs)})


def grade_section(outcomes: Outcomes, risks: Sequence[float] | None) -> Section:
    """Without upper `risks`: tenths of the rows, joined until each has clearly more events than the one before."""
    if risks is not None:
        return _master_scale(outcomes, risks)
    cutoffs = round_cutoffs(outcomes, BANDS)
    while max(steps := _sizes_and_steps(outcomes, bands_at(outcomes, cutoffs))[1], default=0.0) > _GRADE_LEVEL:
        del cutoffs[int(np.argmax(steps))]
    table = _named(outcomes.model, cutoffs).hstack(_grade_table(outcomes, bands_at(outcomes, cutoffs)))
    note = (
        "Bands of the score, joined until each has clearly more events than the one before. They were chosen on these "
        "rows, which flatters that first test."
    )
    if outcomes.loss.predicts_outcomes:
        note += f" The second is {_JEFFREYS}"
    return Section("Risk grades", group_rows(outcomes, table), note, table=table)


def _master_scale(outcomes: Outcomes, risks: Sequence[float]) -> Section:
    model, grades = outcomes.model, own_grades(outcomes, risks)
    scale = _named(model, _cutoffs_at(model, risks)).with_columns(upper_risk=pl.Series([*risks, 1.0]))
    if model.points is None:
        ranges = [interval_text("risk", *ends, False) for ends in itertools.pairwise([None, *risks, None])]
        scale = scale.with_columns(range=pl.Series(ranges))
    filled = _grade_table(outcomes, grades.codes).with_columns(grade=pl.Series(grades.names).cast(pl.Int64))
    table = scale.join(filled, on="grade", how="left", maintain_order="left")
    table = table.with_columns(pl.col("rows", "share").fill_null(0))
    note = f"The first test is that a grade has more events than the last one with rows. The second is {_JEFFREYS}"
    return Section("Master scale", group_rows(outcomes, table), note, table=table)


def range_texts(model: AdditiveModel, cutoffs: Sequence[float]) -> list[str]:
    return [_range_text(model, *ends) for ends in itertools.pairwise([None, *cutoffs, None])]


def _range_text(model: AdditiveModel, safer: float | None, riskier: float | None) -> str:
    if safer == riskier:
        return "all" if safer is None else "no total"
    if model.points is None:
        return interval_text("score", safer, riskier, False)
    low, high = (riskier, safer) if model.points.unit < 0 else (safer, riskier)
    if low is None or high is None:
        return f"points >= {low}" if high is None else f"points <= {high - 1}"
    return f"points = {low}" if low == high - 1 else f"{low} <= points <= {high - 1}"
