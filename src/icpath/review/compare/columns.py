"""A column of the rows in the place of a model: its predictions, or any other score, whichever way that runs."""

from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.statistics.estimates import dense_ranks
from icpath.tables.columns import Numbers
from icpath.tables.frames import Table

RANK_METRICS = ("AUC", "KS", "Gini", "concordance", "Harrell's C", "Uno's C")  # which need only the rows' order


@dataclass(frozen=True, eq=False)
class ColumnScore:
    """`scores` are on the model's scale if the column holds predictions. Otherwise they have only its order."""

    name: str
    values: Floats
    scores: Floats
    is_prediction: bool
    is_reversed: bool = False

    @property
    def note(self) -> str:
        way = "lower" if self.is_reversed else "higher"
        return (
            f"The column {name_text(self.name)} is taken as a score on which more means a {way} risk. It gives no "
            "predictions, so only the order of the rows is compared."
        )


def rows_with_a_value(table: Table, name: str) -> Array:
    column = table[name]
    if not isinstance(column, Numbers) or column.is_date:
        raise InputError(f"The column {name!r} must hold the present scores or predictions, as numbers.")
    if column.missing().all():
        raise InputError(f"The column {name!r} is missing in every row.")
    return ~column.missing()


def column_score(model: AdditiveModel, table: Table, name: str, own: Floats, outcomes: Outcomes | None) -> ColumnScore:
    """Its way is that which suits the outcomes, or without any, the model's `own` scores."""
    if len(model.parts) > 1:
        raise InputError("A column cannot stand in for a model that has a score for each of several classes.")
    column = table[name]
    assert isinstance(column, Numbers)
    values = column.values.astype(float)
    predicted = _as_predictions(model, table, values)
    if not (model.classes or model.baselines or model.target.link.multiplies):  # an amount's metrics need predictions
        if predicted is None:
            raise InputError(f"The column {name!r} must hold the present predictions, as finite numbers.")
        return ColumnScore(name, values, predicted, is_prediction=True)

    offset = np.zeros(len(values)) if outcomes is None else outcomes.offset
    ranks = dense_ranks(values) / len(values)
    order = ranks + offset if predicted is None else predicted
    is_against_model = (
        np.cov(dense_ranks(order - offset), dense_ranks(own - offset))[0, 1] < 0 if len(own) > 1 else False
    )
    is_reversed = is_against_model
    if outcomes is not None:
        rising, falling = (
            replace(outcomes, scores=each).separation(outcomes.weight) for each in (order, 2 * offset - order)
        )
        # Weak predictions may point the wrong way by chance, so they are turned only if the model agrees.
        is_reversed = falling > rising and (predicted is None or is_against_model)
    if predicted is not None and not is_reversed:
        return ColumnScore(name, values, predicted, is_prediction=True)
    return ColumnScore(name, values, offset - ranks if is_reversed else offset + ranks, False, bool(is_reversed))


def _as_predictions(model: AdditiveModel, table: Table, values: Floats) -> Floats | None:
    """The scores at which the model would predict these values. None if it could not."""
    if model.target.loss.has_baseline or not model.target.loss.predicts_outcomes:
        return None
    distinct, places = np.unique(values, return_inverse=True)
    with np.errstate(all="ignore"):
        scores = np.array([model.target.link.of(value) for value in distinct])[places]
    is_unexposed = np.any([each.amounts(table) == 0 for each in model.offsets if each.is_exposure], axis=0)
    return scores if (np.isfinite(scores) | (np.isneginf(scores) & is_unexposed)).all() else None
