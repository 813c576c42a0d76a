"""The rows that the workbench fits on, and those that it judges by."""

import copy
import functools
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.editing.labelled import LabelledRows
from icpath.model.additive import AdditiveModel
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import kept_places, labelled_rows, numbered
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.survival import at_horizons
from icpath.review.outcomes.training_rows import are_training_rows
from icpath.tables.frames import as_table

_FITTED = "The starting model was fitted on these rows too."
_MOST_SHARED = 0.05  # of the held-out rows: more twins among the fitting rows than chance explains


class FileRows:
    """Those at some `places` of a `file`. `target` and `weight` are as `refit` takes them, and `name` is for the page.

    Every later model is judged as the starting `model` is, such as by the same horizons.
    """

    def __init__(
        self, name: str, model: AdditiveModel, file: pl.DataFrame, places: Array, target: Any, weight: Any
    ) -> None:
        self.name, self.file, self.target, self.weight = name, file, target, weight
        self.frame = file if len(places) == file.height else file[places]
        self.given = as_table(self.frame)
        self._labelled = labelled_rows(model, numbered(self.given), target, weight)
        self.table = self._labelled.batch.table  # without the rows that have no weight or no exposure
        self.numbers = places[kept_places(self._labelled)] + 1  # of those rows, in the file
        self._start = outcomes_of(self._labelled)

    def by_horizons(self, horizons: tuple[float, ...]) -> "FileRows":
        rows = copy.copy(self)
        rows._start = replace(self._start, model=at_horizons(self._start.model, horizons))
        return rows

    def scored(self, model: AdditiveModel) -> tuple[LabelledRows, Outcomes]:
        return (self._labelled, self._start) if model is self._labelled.model else self._rescored(model)

    @functools.lru_cache(maxsize=4)  # noqa: B019 (the last two models, on the fitting rows and the held-out ones)
    def _rescored(self, model: AdditiveModel) -> tuple[LabelledRows, Outcomes]:
        data = self._labelled.under(model)
        return data, self._start.rescored(model, model.scores(data.rows))

    def outcomes(self, model: AdditiveModel) -> Outcomes:
        return self.scored(model)[1]


def why_seen(model: AdditiveModel, fitting: FileRows, held_out: FileRows) -> str:
    """Why the held-out rows cannot clear the starting model or those made from it, or "" if they can."""
    if held_out.file is not fitting.file:
        if _share_rows(fitting.frame, held_out.frame):
            return "Some or all of these rows are also among the fitting rows."
        return _FITTED if are_training_rows(held_out.scored(model)[0]) else ""
    whole = pl.concat([fitting.frame, held_out.frame])
    if are_training_rows(labelled_rows(model, whole, fitting.target, fitting.weight)):
        return _FITTED
    # A model records only the rows of its last refit, though it keeps the cuts of its first fit.
    if any(change.step for change in model.changes) and are_training_rows(fitting.scored(model)[0]):
        return "The starting model was refitted on the rest of this file, so its cuts may come from these rows too."
    return ""


def _share_rows(fitting: pl.DataFrame, held_out: pl.DataFrame) -> bool:
    """Where rows have twins by chance, they have them within each file too, and nothing can be told."""
    common = [name for name, kind in fitting.schema.items() if held_out.schema.get(name) == kind]
    if not common:
        return False
    first, second = (frame[common].hash_rows() for frame in (fitting, held_out))
    by_chance = first.is_duplicated().to_numpy().mean()
    return bool(np.isin(second, first).mean() > 2 * by_chance + _MOST_SHARED)
