"""The rows that the workbench fits on, and those that it judges by."""

import threading
from typing import Any

import polars as pl

from icpath.editing.labelled import LabelledRows
from icpath.model.additive import AdditiveModel
from icpath.review.inputs import labelled_rows
from icpath.review.kinds import outcomes_of
from icpath.review.outcomes import Outcomes
from icpath.tables.frames import as_table

_MODELS_KEPT = 2  # beside the starting one: the current one and the one before


class Rows:
    """`target` and `weight` are as `refit` takes them. `name` is what the page calls these rows.

    Every later model is judged as the starting `model` is, such as by the same horizons.
    """

    def __init__(self, name: str, model: AdditiveModel, frame: pl.DataFrame, target: Any, weight: str | None) -> None:
        self.name, self.given, self.target, self.weight = name, as_table(frame), target, weight
        self._labelled = self.labelled(model)
        self.table = self._labelled.batch.table  # without the rows that have no weight or no exposure
        self._start = outcomes_of(self._labelled)
        self._scored: list[tuple[LabelledRows, Outcomes]] = []
        self._lock = threading.Lock()

    def labelled(self, model: AdditiveModel) -> LabelledRows:
        """Afresh, so that they warn of values that the model never met."""
        return labelled_rows(model, self.given, self.target, self.weight)

    def scored(self, model: AdditiveModel) -> tuple[LabelledRows, Outcomes]:
        if model is self._labelled.model:
            return self._labelled, self._start
        with self._lock:
            found = next((each for each in self._scored if each[0].model is model), None)
            if found is None:
                data = self._labelled.under(model)
                found = data, self._start.rescored(model, model.scores(data.rows))
            self._scored = [found, *(each for each in self._scored if each is not found)][:_MODELS_KEPT]
            return found

    def outcomes(self, model: AdditiveModel) -> Outcomes:
        return self.scored(model)[1]
