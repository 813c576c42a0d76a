"""The same rows, scored on equal terms by two models, or by a column and a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import weights_or_default
from icpath.errors import InputError, counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.review.compare.columns import ColumnScore, column_score, rows_with_a_value
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import has_outcomes, labelled_rows, outcome_of, weights_for
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.training_rows import are_training_rows, why_level_is_fitted
from icpath.review.results import Section
from icpath.review.tables.calibration import unchecked_note
from icpath.review.verdicts.counting import counting_section
from icpath.tables.frames import Table

_OTHER_UNIT = 2  # prices that differ from the expected outcome by this factor in all may be in another unit


@dataclass(frozen=True, eq=False)
class ScoredTwice:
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
    def total_ratio(self) -> float:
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
        elif column and is_price and not 1 / _OTHER_UNIT < self.total_ratio < _OTHER_UNIT:
            note = (
                f"The column {name_text(column.name)} adds up to {1 / self.total_ratio:,.4g} times the model's "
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


def scored_twice(
    first: AdditiveModel, second: AdditiveModel, name: str | None, X: Any, y: Any, sample_weight: Any
) -> ScoredTwice:
    """Any column of that `name` stands in for the first model."""
    table = first.table_of(X)
    if not table.rows:
        raise InputError("X has no rows.")
    is_labelled = y is not None or has_outcomes(first, table)
    if not is_labelled and sample_weight is not None:
        raise InputError("sample_weight needs labelled rows.")
    for model in (first, second):
        sample_weight = weights_or_default(model, table, sample_weight)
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
        return ScoredTwice(first, second, table, before, after, np.ones(table.rows), column, lacking)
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
    # A level or a scale that was fitted to these rows leaves their order as it was.
    is_flattered = are_training_rows if column and not column.is_prediction else why_level_is_fitted
    fitted = tuple(side for side, own in by_model.items() if is_flattered(own))
    scores = earlier.scores, later.scores
    return ScoredTwice(first, second, rows, *scores, earlier.weight, column, lacking, (earlier, later), fitted)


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
