"""What ``icpath fit`` does with its rows: fit, measure on held-out rows, and tell."""

import sys
import warnings
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from icpath.cli.fit.fit_flags import FitFlags
from icpath.cli.fit.tasks import FitTask, choose_task, describe_task, training_file
from icpath.cli.fit.training_rows import LoadedFile, Rows, Selection, open_rows
from icpath.cli.inputs import has_target
from icpath.cli.printing import check_output, print_json, say, say_saved, summary
from icpath.editing.held_out import check_share, draws
from icpath.editing.labelled import LabelledRows
from icpath.errors import DataWarning, InputError, RowError, check_count, counted, rows_taken_from, warn
from icpath.fitting.models import fit_model, groups_of
from icpath.fitting.options import Options
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.records import Source
from icpath.model.survival import horizons_of
from icpath.model.table.figures import percent_text
from icpath.model.table.notes import cap_text
from icpath.model.table.presenting import with_horizons
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.metrics import no_better_than_constant, quality
from icpath.review.outcomes.survival import at_horizons
from icpath.rule_model import RuleModel
from icpath.selection.fit import Fit
from icpath.solver.settings import ICP
from icpath.tables.files.options import ReadOptions
from icpath.tables.frames import as_table
from icpath.tables.text import aligned, cell_text

_LEAST_HELD_OUT, _MOST_HELD_OUT = 10, 200_000
_WORTH_REFITTING = 0.05  # the share of held-out rows from which the saved model is fitted again on all


def fit_file(given: FitFlags, reading: ReadOptions) -> None:
    check_output(given.output, given.data)
    check_share(given.holdout)
    check_count("--random-state", given.random_state)
    file = training_file(given, reading)
    with open_rows(file, False if given.linear else given.stream, given.scheduler) as rows:
        task = choose_task(file, rows, given)
        shows_progress = sys.stderr.isatty() and not isinstance(rows, LoadedFile)
        options = task.kind(**task.options, solver=ICP(verbose=True) if shows_progress else None)
        model, by_size = _Training(rows, task, options, given).run()
    if given.sizes and not by_size:
        raise InputError(f"--sizes needs at least {_LEAST_HELD_OUT} held-out rows.")

    findings, needed = file.findings, (*model.columns, *model.target.columns, task.weight, "")
    formats = tuple((name, form) for name, form in findings.formats.items() if name in needed)
    headless = () if findings.has_header else tuple(rows.schema)
    source = Source(headless, formats, (*reading.missing, *findings.stray_words), task.weight)
    saved = RuleModel(replace(model, source=source))
    if given.output is not None:
        saved.save(given.output)

    say(describe_task(model, task.reason))
    held_out = _figures(by_size, given.sizes) if by_size else {}
    if given.as_json:
        name = "classification" if model.classes else "regression"
        name = "survival" if model.baselines else name
        print_json({"task": name, **summary(saved), "fitted_rows": model.training.rows, "held_out": held_out or None})
    else:
        account = _account(model, sum(task.heights), by_size[-1].model if by_size else None, held_out)
        answer = (held_out["verdict"] or _headline(held_out["quality"][0])) if held_out else ""
        print(*filter(None, [answer, saved, *account]), sep="\n\n")
    say_saved(given.output)


@dataclass(frozen=True)
class _Training:
    rows: Rows
    task: FitTask
    options: Options
    given: FitFlags

    def run(self) -> tuple[AdditiveModel, list[Outcomes]]:
        """The model to keep, and the held-out rows as a first fit scores them: with --sizes, at each size."""
        labelled = sum(self.task.heights)
        share = min(self.given.holdout, _MOST_HELD_OUT / labelled)
        if share * labelled < _LEAST_HELD_OUT:
            return self._fit_on_all(), []
        try:
            return self._with_hold_out(share)
        except InputError as error:
            model = self._fit_on_all()  # which fails too, unless the split was at fault
            warn(f"No rows are held out, since that failed: {error}")
            return model, []

    def _fit_on_all(self) -> AdditiveModel:
        selection = self.task.selection
        whole = self.rows.selected(repeat(selection), selection.columns)
        try:
            fit = fit_model(self.options, whole, selection.target, self.task.weight)
        except RowError:  # it names a row by its place among the labelled ones, and the user needs that in the file
            is_labelled = self.rows.each(repeat(partial(has_target, target=selection.target)))
            with rows_taken_from(np.flatnonzero(np.concatenate(is_labelled))):
                raise
        return with_horizons(fit.model, self.given.horizons)

    def _with_hold_out(self, share: float) -> tuple[AdditiveModel, list[Outcomes]]:
        """Fit without the held-out rows, measure on them, and fit again on all if they are many."""
        rows, selection, weight = self.rows, self.task.selection, self.task.weight
        # Both fits must take the groups of all the rows.
        groups = groups_of(self.options, rows.selected(repeat(selection), selection.columns), selection.target, weight)
        options = replace(self.options, groups=groups)

        def each(step: Any) -> list[Any]:
            return rows.each(repeat(lambda part: step(selection(part))))

        drawn = draws(self.task.heights, each, share, groups, self.given.random_state)
        kept = [replace(selection, draw=draw) for draw in drawn]
        refits = share > _WORTH_REFITTING
        with warnings.catch_warnings():
            if refits:  # the fit that is kept will say it all again
                warnings.simplefilter("ignore", DataWarning)
            tested = fit_model(options, rows.selected(kept, selection.columns), selection.target, weight)
        if refits:
            model = replace(self, options=options)._fit_on_all()
        else:
            model = with_horizons(tested.model, self.given.horizons)
        if model.is_of_cross_table and groups is None:
            warn("No rows are held out, since each is a cell with a count. icpath validate measures the quality.")
            return model.with_settings(groups=self.options.groups) if refits else self._fit_on_all(), []
        model = model.with_settings(groups=self.options.groups)

        models = [*(tested.smaller_models() if self.given.sizes and isinstance(tested, Fit) else ()), tested.model]
        if model.baselines:
            models = [at_horizons(own, horizons_of(model)) for own in models]
        parts = rows.each([partial(_score, models, replace(side, held_out=True), weight) for side in kept])
        return model, [Outcomes.joined(own) for own in zip(*filter(None, parts), strict=True)]


def _score(models: list[AdditiveModel], selection: Selection, weight: str | None, part: pl.DataFrame) -> list[Outcomes]:
    frame = selection(part)
    if classes := models[0].classes:  # a rare class may be wholly held out, and the models cannot score it
        labels = as_table(frame)[models[0].target.name].as_levels()
        frame = frame.filter(labels.recoded([label in classes for label in labels.levels], False, bool))
    if not frame.height or (weight and not frame[weight].sum()):
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return [outcomes_of(LabelledRows.of(model, frame, selection.target, weight)) for model in models]


def _figures(by_size: list[Outcomes], with_sizes: bool) -> dict[str, Any]:
    outcomes, base_rate = by_size[-1], None
    if len(outcomes.model.classes) <= 2 and not outcomes.model.target.loss.has_baseline:
        base_rate = float(np.average(outcomes.against_rest(0)[0], weights=outcomes.weight))
    found = quality(outcomes)
    return {
        "rows": len(outcomes.target),
        "base_rate": base_rate,
        "quality": found,
        "verdict": no_better_than_constant(outcomes, found),
        "sizes": [{"max_rules": size, **each.metrics()} for size, each in enumerate(by_size)] if with_sizes else None,
    }


def _headline(row: dict[str, Any]) -> str:
    """Of the first metric, if the held-out rows define it."""
    value, low, high, baseline = (cell_text(row[name]) for name in ("value", "low", "high", "baseline"))
    interval = f" (95% interval {low} to {high})" if low else ""
    return (
        f"On held-out rows, {row['metric']} is {value}{interval}, against {baseline} for a constant." if value else ""
    )


def _account(model: AdditiveModel, rows: int, tested: AdditiveModel | None, figures: dict[str, Any]) -> list[str]:
    """Paragraphs on the held-out quality of the `tested` model, and on which of the rows the `model` was fitted."""
    used = model.training.rows
    fitted = f"The model above was fitted on {'all ' if used == rows else ''}{counted(used, 'row')}"
    if tested is None:
        return [f"{fitted}. None was held out, so its quality is not measured."]
    text = f"Quality on {counted(figures['rows'], 'held-out row')}, of a fit on the other {tested.training.rows:,}"
    if (rate := figures["base_rate"]) is not None:
        text += f" (base rate {percent_text(rate)})" if model.classes else f" (mean {cell_text(rate)})"
    if tested.cap:
        text += f", with losses {cap_text(tested.cap)} and loaded"
    if model.training.groups is not None:
        text += f", with each {name_text(model.training.groups)} wholly on one side"
    return [
        f"{text}.\nLow and high bound a 95% interval. The baseline is the best constant for those rows.",
        *map(aligned, filter(None, [figures["quality"], figures["sizes"]])),
        f"{fitted}, without the held-out ones."
        if used == tested.training.rows
        else f"{fitted}, the held-out ones too.",
    ]
