"""Two models, line by line and on data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.errors import InputError, counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.survival import horizons_of
from icpath.model.table.presenting import with_horizons
from icpath.model.table.risks import check_cutoff
from icpath.review.compare import tariffs
from icpath.review.compare.line_comparison import compare_lines
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import has_outcomes, labelled_rows
from icpath.review.outcomes.kinds import Rates, has_two_sides, kind_of, outcomes_of
from icpath.review.outcomes.lorenz import lorenz_table
from icpath.review.outcomes.metrics import interval, resampled
from icpath.review.outcomes.survival import at_horizons
from icpath.review.results import Result, Section, for_reading, frame_of, present
from icpath.review.tables.calibration import unchecked_note
from icpath.review.tables.decisions import accepted, accepted_text
from icpath.review.verdicts.counting import counting_section
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.columns import Numbers
from icpath.tables.frames import Table

_OTHER_UNIT = 2  # prices that differ from the expected outcome by this factor in all may be in another unit
_SIDES = ("declined by both", "accepted by the second only", "accepted by the first only", "accepted by both")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare` found. Print it for a summary. A table that does not apply is None.

    Attributes
    ----------
    lines : DataFrame or None
        Lines fine enough for both models, with the ``first`` and the ``second`` one's score. With ramps,
        those are at a line's lower end, and where either slopes, ``first_end`` and ``second_end`` are at
        its upper end. A pair's ramp is given at its full value. Two points models also have ``first_points``
        and ``second_points``.
    shifts : DataFrame or None
        With rows: how far their scores or points move, and what share of them changes class or sides.
    quality : DataFrame or None
        With labelled rows: each metric of both models, and the 95% interval of its difference. A tariff's
        "ordered Gini" has the other's prices as its base.
    sides : DataFrame or None
        With a `cutoff`: the rows that both, one or neither accept, and any ``observed`` outcome among them.
    dislocation : DataFrame or None
        For tariffs: the share of the rows in each band of ``change`` in price.
    double_lift, lorenz : DataFrame or None
        For tariffs on labelled rows: both against the outcomes, in the order of the second's price over the first's.
    """

    lines: pl.DataFrame | None
    shifts: pl.DataFrame | None = None
    quality: pl.DataFrame | None = None
    sides: pl.DataFrame | None = None
    dislocation: pl.DataFrame | None = None
    double_lift: pl.DataFrame | None = None
    lorenz: pl.DataFrame | None = None


def compare(
    first: RuleModel | str,
    second: RuleModel,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    cutoff: float | None = None,
    horizons: Iterable[float] | float | None = None,
) -> Comparison:
    """Set two models of the same target side by side. Differences are the second less the first.

    Parameters
    ----------
    first : RuleModel or column
        A column of `X` holds the present predictions: each row's price, or its probability of `pos_label`.
    second : RuleModel
    X, y, sample_weight : optional
        As for `fit`. The default for `y` is the column named like the first model's target, if
        there is one.
    cutoff : float, optional
        For two classes, shows who changes sides there. It is a score, or a number of points if either model has them.
    horizons : list of float, optional
        For survival models, the times by which their risks are checked. The default is the second's own.
    """
    earlier, later = first if isinstance(first, str) else unwrap(first), unwrap(second)
    for one, other in [(later, earlier), (earlier, later)]:
        if not isinstance(one, str) and (isinstance(other, str) or "outcomes" not in other.lacks):
            one.require("outcomes")
    lines = None if isinstance(earlier, str) else compare_lines(earlier, later)
    later = with_horizons(later, horizons)
    if later.baselines and not isinstance(earlier, str):
        earlier = at_horizons(earlier, horizons_of(later))
    # A column is judged as the second model would be, but has no points.
    models = replace(later, points=None) if isinstance(earlier, str) else earlier, later
    check_cutoff(models[0] if models[0].points else later, cutoff)
    if X is not None:
        found = _on_rows(Comparison(lines), models, earlier, X, y, sample_weight, cutoff)
    elif all(each is None for each in (y, sample_weight, cutoff, horizons)) and lines is not None:
        found = Comparison(lines)
    else:
        raise InputError("y, sample_weight, cutoff, horizons and a column in place of a model all need the rows X.")
    return replace(found, _sections={**found._sections, **_sections(found, models, cutoff)})


def _on_rows(
    found: Comparison,
    models: tuple[AdditiveModel, AdditiveModel],
    first: AdditiveModel | str,
    X: Any,
    y: Any,
    sample_weight: Any,
    cutoff: float | None,
) -> Comparison:
    table, both = models[0].table_of(X), None
    if not table.rows:
        raise InputError("X has no rows.")
    if y is None and not has_outcomes(models[0], table):
        if sample_weight is not None:
            raise InputError("sample_weight needs labelled rows.")
        after, weight = models[1].scores(models[1].rows_of(X)), np.ones(table.rows)
        before = _column_scores(models[1], table, first) if isinstance(first, str) else first.scores(first.rows_of(X))
    else:
        named = models[0].target.columns[:2] if models[0].baselines else models[0].target.name
        both = _both(models, first, X, named if y is None else y, sample_weight)
        before, after, weight = both[0].scores, both[1].scores, both[0].weight
    if isinstance(first, str) and models[1].target.link.multiplies:
        factor = float(weight @ np.exp(before) / (weight @ np.exp(after)))
        if not 1 / _OTHER_UNIT < factor < _OTHER_UNIT:
            note = (
                f"The column {name_text(first)} adds up to {factor:,.4g} times the model's predictions. If it is in "
                "another unit, read only the Gini indices, the double lift and the rebased dislocation."
            )
            found = replace(found, _sections={"unit": Section("Units", note=note)})
    if both:
        found = replace(found, quality=_quality(both))
        if counting := counting_section(max(both[::-1], key=lambda each: each.model.training.groups is not None)):
            found = replace(found, _sections={**found._sections, "counting": counting})
        if note := "".join(dict.fromkeys(map(unchecked_note, both))).strip():
            found = replace(found, _sections={**found._sections, "unchecked": Section("Not checked", note=note)})
    if cutoff is not None:
        found = replace(found, sides=side_table(models, (before, after), weight, cutoff, both[0] if both else None))
    if kind_of(models[1]) is Rates:
        found = replace(found, dislocation=tariffs.dislocation(np.exp(before), np.exp(after), weight))
        if both:
            lorenz = lorenz_table(both[1], both[0].expected(0))
            found = replace(found, double_lift=tariffs.double_lift(*both), lorenz=lorenz)
    return replace(found, shifts=_shifts(models, before, after, weight, found.sides, both))


def _column_scores(model: AdditiveModel, table: Table, name: str) -> Floats:
    """The scores at which the model would predict what the column holds."""
    column, link = table[name], model.target.link
    if len(model.parts) > 1 or model.target.loss.has_baseline or not model.target.loss.predicts_outcomes:
        raise InputError("A column can stand in only for a model that predicts one amount or one probability.")
    if not isinstance(column, Numbers) or column.is_date:
        raise InputError(f"The column {name!r} must hold the present predictions, as numbers.")
    distinct, places = np.unique(column.values.astype(float), return_inverse=True)
    with np.errstate(all="ignore"):
        scores = np.array([link.of(value) for value in distinct])[places]
    if (odd := ~np.isfinite(scores) & ~(np.isneginf(scores) & _unexposed(model, table))).any():
        wanted = (
            "probabilities between 0 and 1" if model.classes else "positive prices" if link.multiplies else "numbers"
        )
        raise InputError(f"The column {name!r} must hold {wanted}, but does not in {counted(odd.sum(), 'row')}.")
    return scores


def _unexposed(model: AdditiveModel, table: Table) -> Any:
    return np.any([each.amounts(table) == 0 for each in model.offsets if each.is_exposure], axis=0)


def _both(
    models: tuple[AdditiveModel, AdditiveModel], first: AdditiveModel | str, X: Any, y: Any, sample_weight: Any
) -> tuple[Outcomes, Outcomes]:
    data = labelled_rows(models[1], X, y, sample_weight)
    after = outcomes_of(data)
    if isinstance(first, str):
        return replace(after, scores=_column_scores(models[1], data.batch.table, first)), after
    before = outcomes_of(labelled_rows(first, X, y, sample_weight))
    if len(before.target) != len(after.target):
        raise InputError("Only one of the models has an exposure, and it is 0 in some rows. Drop those.")
    if first.baselines and (
        first.target.columns[2:] != after.model.target.columns[2:] or (before.target != after.target).any()
    ):
        raise InputError(
            "The models differ in their event, entry or strata, so no figure is the same measure of both. "
            "Compare their lines without rows, or audit each."
        )
    # The rows are the same evidence for both.
    clusters = before.clusters if after.clusters is None else after.clusters
    copies = np.ones(len(after.copies)) if (before.copies != after.copies).any() else after.copies
    before, after = (replace(each, clusters=clusters, copies=copies) for each in (before, after))
    return before, after if first.target.loss == after.loss else replace(before, scores=after.scores)  # one yardstick


def _quality(both: tuple[Outcomes, Outcomes]) -> pl.DataFrame:
    def row(name: str, before: float, after: float, draws: Floats) -> dict[str, Any]:
        low, high = interval(draws[:, 1] - draws[:, 0])
        return {
            "metric": name,
            "first": before,
            "second": after,
            "difference": after - before,
            "low": low,
            "high": high,
        }

    draws, first, second = resampled(both), both[0].metrics(), both[1].metrics()
    rows = [row(name, first[name], second[name], draws[:, :, place]) for place, name in enumerate(first)]
    if "lorenz" in both[1].tables:
        (before, after), draws = tariffs.ordered_ginis(both)
        rows.append(row("ordered Gini", before, after, draws))
    return pl.DataFrame(rows)


def _judges(models: tuple[AdditiveModel, AdditiveModel]) -> tuple[AdditiveModel, AdditiveModel]:
    """In whose units each model's cut-off is. One without points takes the score at the other's points."""
    first, second = models
    if first.points and second.points and first.points.kind != second.points.kind:
        raise InputError("A scorecard's points and a bedside score's run opposite ways, so they share no cut-off.")
    return first if first.points else second, second if second.points else first


def side_table(
    models: tuple[AdditiveModel, AdditiveModel],
    scores: tuple[Floats, Floats],
    weight: Floats,
    cutoff: float,
    outcomes: Outcomes | None,
) -> pl.DataFrame:
    if not has_two_sides(models[0]):
        raise InputError("cutoff applies only to models of two classes.")
    before, after = (accepted(judge, own, cutoff) for judge, own in zip(_judges(models), scores, strict=True))
    return sides_between(before, after, weight, outcomes)


def sides_between(
    before: Array, after: Array, weight: Floats, outcomes: Outcomes | None, index: int = 0
) -> pl.DataFrame:
    """`before` and `after` mark the rows that each model accepts."""
    sides, rows = 2 * before + after, []
    for side in reversed(range(len(_SIDES))):
        own = sides == side
        row = {"side": _SIDES[side], "rows": int(own.sum()), "share": float(weight[own].sum() / weight.sum())}
        if outcomes and own.any():
            found = outcomes.take(own).means_by(index, np.zeros(own.sum(), dtype=np.intp))
            row |= {name: float(getattr(found, name)[0]) for name in ("observed", "low", "high")}
        rows.append(row)
    return frame_of(rows)


def _shifts(
    models: tuple[AdditiveModel, AdditiveModel],
    before: Floats,
    after: Floats,
    weight: Floats,
    sides: pl.DataFrame | None,
    both: tuple[Outcomes, Outcomes] | None,
) -> pl.DataFrame:
    first, second = models
    differs = np.asarray(before != after)  # with no exposure both are infinite
    found: dict[str, Any] = {}

    def add(unit: str, change: Floats) -> None:
        moved = np.abs(change).reshape(len(before), -1).max(axis=1)
        found[f"mean absolute change of {unit}"] = np.average(moved, weights=weight)
        found[f"greatest absolute change of {unit}"] = moved.max()

    change = np.subtract(after, before, out=np.zeros_like(after), where=differs)
    add("score", change - np.average(change, weights=weight) if first.target.loss.has_baseline else change)
    for view in both[0].views if both and first.baselines else ():
        assert both is not None
        if not np.isnan(change := both[1].expected(view.at) - both[0].expected(view.at)).any():
            add(f"risk{view.text}", change)
    if first.classes:
        changed = first.class_indices(before) != (second if second.thresholds else first).class_indices(after)
        found["share that changes class"] = np.average(changed, weights=weight)
    if first.points and second.points:
        add("points", second.points_of(after) - first.points_of(before))
    if sides is not None:
        found["share that changes sides"] = sides["share"][1:3].sum()
    if kind_of(first) is Rates:
        found["change of the total"] = (weight @ np.exp(after)) / (weight @ np.exp(before)) - 1
    return pl.DataFrame({"shift": list(found), "value": list(map(float, found.values()))})


def _sections(
    found: Comparison, models: tuple[AdditiveModel, AdditiveModel], cutoff: float | None
) -> dict[str, Section]:
    sections: dict[str, Section | None] = {}
    has_points, has_classes = all(each.points for each in models), bool(models[0].classes)
    if found.lines is not None:
        lines = found.lines.drop("feature")
        if has_points:
            lines = lines.select("line", pl.col("^.*_points$").name.map(lambda name: name.removesuffix("_points")))
            lines = lines.with_columns(pl.col("line").replace("intercept", "base"))
        sections["lines"] = Section(f"Lines, in {'points' if has_points else 'score'}", lines.to_dicts())
    if found.shifts is not None:
        hidden = ["of score"] * (has_points or found.dislocation is not None) + ["changes class"] * (
            has_points or cutoff is not None
        )
        rows = [
            for_reading(
                row,
                {"value"} if row["shift"][0].startswith(("share", "change")) or "of risk" in row["shift"][0] else (),
            )[0]
            for row in found.shifts.iter_slices(1)
            if not row["shift"][0].endswith(tuple(hidden))
        ]
        is_hinted = cutoff is None and has_two_sides(models[0])
        note = (
            "A row's class is the likelier one. " * (not has_points) + "Give a cut-off to see who changes sides there."
        )
        note = note if is_hinted else ""
        if models[0].target.loss.has_baseline and not has_points:
            note += " A shift of all scores changes nothing, and is left out."
        scales = {(each.points.base_score, each.points.base_odds, each.points.pdo) for each in models if each.points}
        note += " The two cards have different scales, so equal points are not equal risks." * (len(scales) > 1)
        sections["shifts"] = Section("How far the rows move", rows, note.strip()) if rows else None
    if found.sides is not None:
        rows = for_reading(found.sides, {"share", *["observed"] * has_classes}, [("observed", "low", "high")])
        note = f"A row is accepted with {accepted_text(_judges(models)[0], cutoff)}."
        sections["sides"] = Section("Who changes sides", rows, note)
    if found.quality is not None:
        rows = for_reading(found.quality, (), [("difference", "low", "high")])
        note = "Brackets hold 95% bootstrap intervals."
        note += " A tariff's ordered Gini is what it gains on the other's prices." * (found.lorenz is not None)
        sections["quality"] = Section("Quality of both", rows, note)
    sections["double_lift"] = None if found.double_lift is None else tariffs.double_lift_section(found.double_lift)
    sections["dislocation"] = None if found.dislocation is None else tariffs.dislocation_section(found.dislocation)
    return present(sections)
