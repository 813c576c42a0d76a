"""Two models, line by line and on data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.errors import InputError, check_number, counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.survival import horizons_of
from icpath.model.table.presenting import with_horizons
from icpath.model.table.risks import check_cutoff
from icpath.review.compare import tariffs
from icpath.review.compare.answer import which_is_better
from icpath.review.compare.columns import RANK_METRICS, ColumnScore, column_score, rows_with_a_value
from icpath.review.compare.line_comparison import check_comparable, line_section
from icpath.review.compare.line_shares import WeightedRows
from icpath.review.compare.swap_sets import Ranking, cutoff_section, equal_acceptance, sides_between
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import has_outcomes, labelled_rows, outcome_of, weights_for
from icpath.review.outcomes.kinds import Rates, has_two_sides, kind_of, outcomes_of
from icpath.review.outcomes.lorenz import lorenz_table
from icpath.review.outcomes.metrics import interval, metrics_of, resampled
from icpath.review.outcomes.survival import at_horizons
from icpath.review.outcomes.training_rows import why_level_is_fitted
from icpath.review.results import Figure, Result, Section, figure_text, for_reading, result_of
from icpath.review.tables.calibration import unchecked_note
from icpath.review.tables.decisions import accepted, accepted_text
from icpath.review.verdicts.counting import counting_section
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.frames import Table

_OTHER_UNIT = 2  # prices that differ from the expected outcome by this factor in all may be in another unit
_NO_OUTCOMES = "Only rows with outcomes can show which model is better."


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare` found. Print it for a summary. A table that does not apply is None.

    Attributes
    ----------
    summary : str
        Which model is better, by how much, and whether that is clear. Without outcomes, how many lines differ.
    lines : DataFrame or None
        Lines fine enough for both models, with the ``first`` and the ``second`` one's score. With ramps,
        those are at a line's lower end, and where either slopes, ``first_end`` and ``second_end`` are at
        its upper end. A pair's ramp is given at its full value. Two points models also have ``first_points``
        and ``second_points``. With rows, a line of one feature has its ``share`` of them. It holds every line, also
        those that are not printed.
    shifts : DataFrame or None
        With rows: how far their scores or points move, and what share of them changes class or sides.
    quality : DataFrame or None
        With labelled rows: each metric of both models, and the 95% interval of its difference. A tariff's
        "ordered Gini" has the other's prices as its base.
    sides : DataFrame or None
        With `cutoff` or `accept`: the rows that both, one or neither accept, and any ``observed`` outcome among them.
    cutoffs : DataFrame or None
        Where each ``side`` has its own: the ``cutoff``, the ``share`` that it accepts, and their ``observed`` outcome.
    dislocation : DataFrame or None
        For tariffs: the share of the rows in each band of ``change`` in price.
    double_lift, lorenz : DataFrame or None
        For tariffs on labelled rows: both against the outcomes, in the order of the second's price over the first's.
    """

    lines: pl.DataFrame | None = None
    shifts: pl.DataFrame | None = None
    quality: pl.DataFrame | None = None
    sides: pl.DataFrame | None = None
    cutoffs: pl.DataFrame | None = None
    dislocation: pl.DataFrame | None = None
    double_lift: pl.DataFrame | None = None
    lorenz: pl.DataFrame | None = None
    summary: str = ""


def compare(
    first: RuleModel | str,
    second: RuleModel,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    cutoff: float | None = None,
    accept: float | None = None,
    horizons: Iterable[float] | float | None = None,
) -> Comparison:
    """Set two models of the same target side by side. Differences are the second less the first.

    Parameters
    ----------
    first : RuleModel or column
        A column of `X` holds the present predictions (each row's price, or its probability of `pos_label`), or any
        other score, whichever way it runs. Rows in which it is missing are left out.
    second : RuleModel
    X, y, sample_weight : optional
        As for `fit`. The default for `y` is the column named like the first model's target, if
        there is one.
    cutoff : float, optional
        For two classes, shows who changes sides there. It is a score, or a number of points if either model has them.
        A column that holds no predictions is cut where it accepts as many.
    accept : float, optional
        In place of `cutoff`, the share of the rows that each side accepts, at a cut-off of its own.
    horizons : list of float, optional
        For survival models, the times by which their risks are checked. The default is the second's own.
    """
    later = unwrap(second)
    if accept is not None and (cutoff is not None or check_number("accept", accept, above=0) >= 1):
        raise InputError("accept must be a share between 0 and 1, such as 0.7, and takes the place of cutoff.")
    if isinstance(first, str):
        later.require("outcomes")
        column, earlier = first, replace(later, points=None)  # a column is judged as the second model would be
    else:
        column, earlier = None, unwrap(first)
        if ("outcomes" in earlier.lacks) != ("outcomes" in later.lacks):
            earlier.require("outcomes")
            later.require("outcomes")
        check_comparable(earlier, later)
    later = with_horizons(later, horizons)
    if later.baselines:
        earlier = at_horizons(earlier, horizons_of(later))
    check_cutoff(earlier if earlier.points else later, cutoff)
    if X is None:
        if any(each is not None for each in (y, sample_weight, cutoff, accept, horizons, column)):
            raise InputError("y, sample_weight, cutoff, accept, horizons and a column for a model all need the rows X.")
        every_line, count = line_section(earlier, later, None)
        summary = f"{count} {_NO_OUTCOMES}"
        return result_of(Comparison, {"answer": Section("", note=summary), "lines": every_line}, summary=summary)
    scored = _scored(earlier, later, column, X, y, sample_weight)
    both, is_tariff = scored.outcomes, kind_of(later) is Rates and not scored.is_order_alone
    swap_sets = scored.swap_sets(cutoff, accept)
    lines, count = None, ""
    if column is None:
        lines, count = line_section(earlier, later, WeightedRows(scored.table, scored.weight))
    quality, summary = None, f"{count} {_NO_OUTCOMES}".strip()
    if both:
        figures = _quality(both)
        if scored.is_order_alone:
            figures = figures.filter([metric.startswith(RANK_METRICS) for metric in figures["metric"]])
        quality, summary = _quality_section(figures, both[1]), which_is_better(figures, both[1].discrimination)
        if scored.fitted:
            summary += f" These rows flatter the {' and the '.join(scored.fitted)}, having been used in fitting."
    sections = {
        "answer": Section("", note=summary),
        **scored.caveats(),
        "quality": quality,
        **swap_sets,
        "shifts": None if scored.is_order_alone else scored.shifts(cutoff, bool(swap_sets)),
        "double_lift": tariffs.double_lift(*both) if is_tariff and both else None,
        "dislocation": tariffs.dislocation(scored.before, scored.after, scored.weight) if is_tariff else None,
        "lines": lines,
    }
    lorenz = lorenz_table(both[1], both[0].expected(0)) if is_tariff and both else None
    return result_of(Comparison, sections, lorenz=lorenz, summary=summary)


@dataclass(frozen=True, eq=False)
class _ScoredTwice:
    """The same rows with the first model's scores `before`, and the second's `after`. `outcomes` need labels.

    `lacking` rows were left out, as any `column` has no value for them. `fitted` names the models, "first" or
    "second", that were fitted or recalibrated on these rows.
    """

    first: AdditiveModel
    second: AdditiveModel
    table: Table
    before: Floats
    after: Floats
    weight: Floats
    column: ColumnScore | None
    lacking: int
    outcomes: tuple[Outcomes, Outcomes] | None = None
    fitted: tuple[str, ...] = ()

    @property
    def _total_ratio(self) -> float:
        """The second's prices over the first's."""
        return float(self.weight @ np.exp(self.after) / (self.weight @ np.exp(self.before)))

    @property
    def is_order_alone(self) -> bool:
        return self.column is not None and not self.column.is_prediction

    def caveats(self) -> dict[str, Section | None]:
        found: dict[str, Section | None] = {}
        column, is_price = self.column, self.second.target.link.multiplies
        if column and self.lacking:
            rows = counted(self.lacking, "row")
            note = f"The column {name_text(column.name)} is missing in {rows}, left out of both sides."
            found["lacking"] = Section("", note=note)
        if column and self.is_order_alone:
            found["unit"] = Section("", note=column.note)
        elif column and is_price and not 1 / _OTHER_UNIT < self._total_ratio < _OTHER_UNIT:
            note = (
                f"The column {name_text(column.name)} adds up to {1 / self._total_ratio:,.4g} times the model's "
                "predictions. If it is in another unit, read only the Gini indices, the double lift and the "
                "rebased dislocation."
            )
            found["unit"] = Section("Units", note=note)
        if self.outcomes:
            before, after = self.outcomes
            found["counting"] = counting_section(before if after.model.training.groups is None else after)
            if note := "".join(dict.fromkeys(map(unchecked_note, self.outcomes))).strip():
                found["unchecked"] = Section("Not checked", note=note)
        return found

    def _accepted(self, cutoff: float) -> tuple[Array, Array]:
        """By each model. One without points takes the score at the other's points."""
        first, second = self.first, self.second
        if first.points and second.points and first.points.unit * second.points.unit < 0:
            raise InputError("The two models' points run opposite ways, so they share no cut-off. Give accept instead.")
        before = accepted(first if first.points else second, self.before, cutoff)
        return before, accepted(second if second.points else first, self.after, cutoff)

    def _rankings(self) -> tuple[Ranking, Ranking]:
        def of_model(model: AdditiveModel, scores: Floats) -> Ranking:
            return (
                Ranking(scores, model.points_of(scores), "points") if model.points else Ranking(scores, scores, "score")
            )

        column, second = self.column, of_model(self.second, self.after)
        if column is None:
            return of_model(self.first, self.before), second
        return Ranking(self.before, column.values, name_text(column.name)), second

    def swap_sets(self, cutoff: float | None, accept: float | None) -> dict[str, Section]:
        """A score that gives no predictions shares no cut-off, so it accepts as many as the second does."""
        if cutoff is None and accept is None:
            return {}
        if not has_two_sides(self.second):
            raise InputError(f"{'accept' if cutoff is None else 'cutoff'} applies only to models of two classes.")
        outcomes, found, note = self.outcomes[1] if self.outcomes else None, {}, ""
        if cutoff is not None and not self.is_order_alone:
            sides = self._accepted(cutoff)
            note = f"A row is accepted with {accepted_text(self.first if self.first.points else self.second, cutoff)}."
        else:
            rankings = self._rankings()
            if cutoff is not None:
                after = accepted(self.second, self.after, cutoff)
                sides = rankings[0].accepting(float(np.average(after, weights=self.weight)), self.weight), after
            elif accept is not None:
                sides = equal_acceptance(*rankings, accept, self.weight)
            found["cutoffs"] = cutoff_section(rankings, sides, self.weight, outcomes)
        table = sides_between(*sides, self.weight, outcomes)
        return found | {
            "sides": Section("Who changes sides", for_reading(table, {"share", "observed"}), note, table=table)
        }

    def shifts(self, cutoff: float | None, is_decided: bool) -> Section:
        """The table has every shift. The text has only those in the units that the models' users speak of."""
        first, second, before, after = self.first, self.second, self.before, self.after
        has_points, is_tariff = bool(first.points and second.points), kind_of(first) is Rates
        found, rows, notes = [], [], []

        def add(name: str, value: float, *, is_share: bool = True, is_shown: bool = True) -> None:
            found.append({"shift": name, "value": float(value)})
            if is_shown:
                rows.append({"shift": name, "value": Figure(figure_text(value, is_share=is_share))})

        def add_sizes(unit: str, change: Floats, **how: bool) -> None:
            moved = np.abs(change).reshape(len(before), -1).max(axis=1)
            add(f"mean absolute change of {unit}", mean(moved), **how)
            add(f"greatest absolute change of {unit}", moved.max(), **how)

        def mean(values: Array) -> float:
            return float(np.average(values, weights=self.weight))

        if not is_decided and has_two_sides(first):
            if not has_points:
                notes.append("A row's class is the likelier one.")
            notes.append("Give a cut-off to see who changes sides there.")
        # With no exposure both scores are infinite.
        change = np.subtract(after, before, out=np.zeros_like(after), where=before != after)
        if first.target.loss.has_baseline:
            change -= mean(change)
            if not has_points:
                notes.append("A shift of all scores changes nothing, and is left out.")
        add_sizes("score", change, is_share=False, is_shown=not (has_points or is_tariff))
        if self.outcomes and first.baselines:
            for view in self.outcomes[0].views:
                change = self.outcomes[1].expected(view.at) - self.outcomes[0].expected(view.at)
                if not np.isnan(change).any():
                    add_sizes(f"risk{view.text}", change)
        if first.classes:
            changed = first.class_indices(before) != (second if second.thresholds else first).class_indices(after)
            add("share that changes class", mean(changed), is_shown=not (has_points or is_decided))
        if first.points and second.points:
            add_sizes("points", second.points_of(after) - first.points_of(before), is_share=False)
            if len({(each.base_score, each.base_odds, each.pdo) for each in (first.points, second.points)}) > 1:
                notes.append("The two cards have different scales, so equal points are not equal risks.")
        if cutoff is not None:
            add("share that changes sides", mean(np.not_equal(*self._accepted(cutoff))))
        if is_tariff:
            add("change of the total", self._total_ratio - 1)
        return Section("How far the rows move", rows, " ".join(notes), table=pl.DataFrame(found))


def _scored(
    first: AdditiveModel, second: AdditiveModel, name: str | None, X: Any, y: Any, sample_weight: Any
) -> _ScoredTwice:
    """Any column of that `name` stands in for the first model."""
    table = first.table_of(X)
    if not table.rows:
        raise InputError("X has no rows.")
    is_labelled = y is not None or has_outcomes(first, table)
    if not is_labelled and sample_weight is not None:
        raise InputError("sample_weight needs labelled rows.")
    if y is None and is_labelled:
        y = first.target.columns[:2] if first.baselines else first.target.name
    lacking = 0
    if name is not None and not (has_value := rows_with_a_value(table, name)).all():
        if is_labelled:
            y = outcome_of(second, table, y).take(has_value)
            sample_weight = None if sample_weight is None else weights_for(sample_weight, table)[has_value]
        table, lacking = table.take(has_value), int((~has_value).sum())
    if not is_labelled:
        after = second.scores(second.rows_of(table))
        column = None if name is None else column_score(second, table, name, after, None)
        before = column.scores if column else first.scores(first.rows_of(table))
        return _ScoredTwice(first, second, table, before, after, np.ones(table.rows), column, lacking)
    # The outcomes must be the same for both, so they are capped only if both have that cap.
    cap = second.cap if first.cap and second.cap and first.cap.amount == second.cap.amount else None
    first, second = replace(first, cap=cap), replace(second, cap=cap)
    data = labelled_rows(second, table, y, sample_weight)
    later, by_model, rows, column = outcomes_of(data), {"second": data}, data.batch.table, None
    if name is None:
        by_model = {"first": labelled_rows(first, table, y, sample_weight)} | by_model
        earlier, later = _on_equal_terms(outcomes_of(by_model["first"]), later)
    else:
        column = column_score(second, rows, name, later.scores, later)
        earlier = replace(later, scores=column.scores)
    fitted = tuple(side for side, own in by_model.items() if why_level_is_fitted(own))
    scores = earlier.scores, later.scores
    return _ScoredTwice(first, second, rows, *scores, earlier.weight, column, lacking, (earlier, later), fitted)


def _on_equal_terms(before: Outcomes, after: Outcomes) -> tuple[Outcomes, Outcomes]:
    first = before.model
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
    return before, after if before.loss == after.loss else replace(before, scores=after.scores)  # one yardstick


def _quality(both: tuple[Outcomes, Outcomes]) -> pl.DataFrame:
    def row(name: str, values: Floats, draws: Floats) -> dict[str, Any]:
        figures = {"metric": name, "first": values[0], "second": values[1], "difference": values[1] - values[0]}
        return figures | interval(draws[:, 1] - draws[:, 0])

    values, draws = resampled(both, metrics_of)
    rows = [row(name, values[:, place], draws[:, :, place]) for place, name in enumerate(both[0].metrics())]
    if "lorenz" in both[1].tables:
        rows.append(row("ordered Gini", *resampled(both, tariffs.ordered_ginis)))
    return pl.DataFrame(rows)


def _quality_section(table: pl.DataFrame, outcomes: Outcomes) -> Section:
    note = "Brackets hold 95% bootstrap intervals."
    if "lorenz" in outcomes.tables:
        note += " A tariff's ordered Gini is what it gains on the other's prices."
    return Section("Quality of both", for_reading(table), note, table=table)
