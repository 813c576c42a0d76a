"""One model being edited. Every change is a call of `refit`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from icpath.editing.edits.files import MOST_EDITS, RefitCall, steps_in
from icpath.editing.edits.new_columns import with_formats
from icpath.editing.refit.refitting import refit
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.survival import checked_horizons, horizons_of
from icpath.rule_model import RuleModel, unwrap
from icpath.workbench.history import History
from icpath.workbench.rows import FileRows


@dataclass(frozen=True, eq=False)
class Workbench:
    """Its changes must be made one at a time.

    Attributes
    ----------
    judged_file : str
        The name of the file that holds the rows to judge by.
    columns : tuple of str
        Those that could be features.
    formats : mapping
        How the file wrote its numbers and dates.
    replay : str
        The command that makes the saved model from the file of edits.
    why_seen : str
        Why the held-out rows cannot clear the model, or "" if they can.
    """

    history: History
    fitting: FileRows
    held_out: FileRows | None
    judged_file: str
    columns: tuple[str, ...]
    formats: Mapping[str, str]
    replay: str
    why_seen: str

    @property
    def judged(self) -> FileRows:
        return self.held_out or self.fitting

    @cached_property
    def excluded(self) -> set[str]:
        """The columns that the starting model's fit was not given. Imports and release 1.0 do not record that."""
        start = self.history.snapshot.start
        was_searched = start.options.was_searched or start.left_out
        if not was_searched or start.version.startswith("1.0"):
            return set()
        return set(self.columns) - {*start.searched_columns, *(each.name for each in start.limits.former)}

    def unused(self, model: AdditiveModel) -> list[str]:
        """The columns that it lacks, though they were not excluded."""
        return [name for name in self.columns if name not in model.by_name and name not in self.excluded]

    @property
    def horizons(self) -> tuple[float, ...]:
        """Those by which every model is judged."""
        return horizons_of(self.fitting.outcomes(self.history.snapshot.start).model)

    def horizons_for(self, model: AdditiveModel) -> list[float] | None:
        """For a review: those that a model's follow-up reaches."""
        return [time for time in self.horizons if any(time <= each.last for each in model.baselines)] or None

    def with_horizon(self, time: float | None) -> "Workbench":
        """The same work, judged by one more horizon."""
        if time is None:
            return self
        horizons = checked_horizons(self.history.snapshot.start, [*self.horizons, time])
        held_out = self.held_out and self.held_out.by_horizons(horizons)
        return replace(self, fitting=self.fitting.by_horizons(horizons), held_out=held_out)

    @cached_property
    def starting_metrics(self) -> dict[FileRows, dict[str, float]]:
        start = self.history.snapshot.start
        return {rows: rows.outcomes(start).metrics() for rows in (self.fitting, self.held_out) if rows}

    def finished(self, model: AdditiveModel) -> AdditiveModel:
        """As it is saved and exported."""
        return model if model is self.history.snapshot.start else with_formats(model, self.formats)

    def _refitted(self, model: AdditiveModel, step: RefitCall) -> AdditiveModel:
        options: dict[str, Any] = {"freeze": step.freeze, "reason": step.reason, "max_rules": step.max_rules}
        rows = self.fitting
        return unwrap(
            refit(RuleModel(model), rows.given, rows.target, changes=step.changes, sample_weight=rows.weight, **options)
        )

    def change(self, step: RefitCall) -> None:
        """Steps that had been undone are set aside."""
        now = self.history.snapshot
        made = sum(len(json.loads(each[0].step)["changes"]) or 1 for each in now.steps[: now.position])
        if made + (len(step.changes) or 1) > MOST_EDITS:
            raise InputError(
                f"A file of edits holds at most {MOST_EDITS:,}. Save this model, and edit it with another output."
            )
        self.history.branch(now.position, [self._refitted(now.current, step)], now.position + 1)

    def give_reason(self, number: int, reason: str) -> None:
        """To an earlier step, counted from 1. Each later model records it, so those are made again.

        They are still the changes of those who first made them, and keep their authors and dates.
        """
        now = self.history.snapshot
        if not 1 <= number <= len(now.steps):
            raise InputError(f"There is no step {number}.")
        first, *later = steps_in((json.loads(step[0].step) for step in now.steps[number - 1 :]), RefitCall())
        models = [self.history.model_at(number - 1)]
        for step, (old, *_) in zip((replace(first, reason=reason), *later), now.steps[number - 1 :], strict=True):
            model, earlier = self._refitted(models[-1], step), models[-1].changes
            own = (replace(each, author=old.author, date=old.date) for each in model.changes[len(earlier) :])
            models.append(replace(model, changes=(*earlier, *own)))
        self.history.branch(number - 1, models[1:], now.position, supersedes=not first.reason)
