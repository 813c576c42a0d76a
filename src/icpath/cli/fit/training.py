"""What ``icpath fit`` does with its rows: fit, and measure on held-out rows."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from icpath.cli.fit.training_rows import Rows, Selection
from icpath.editing.labelled import LabelledRows
from icpath.errors import DataWarning, InputError, RowError, counted, rows_taken_from
from icpath.fitting.models import fit_model, groups_of
from icpath.fitting.options import Options
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.survival import horizons_of
from icpath.model.table.figures import percent_text
from icpath.model.table.presenting import with_horizons
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.metrics import quality
from icpath.review.outcomes.survival import at_horizons
from icpath.selection.fit import Fit
from icpath.tables.text import aligned, cell_text

_LEAST_HELD_OUT, _MOST_HELD_OUT = 10, 200_000
_WORTH_REFITTING = 0.05  # the share of held-out rows from which the saved model is fitted again on all


@dataclass(frozen=True)
class Trained:
    """`tested` is the model that the held-out rows measured, and `model` the one to keep."""

    model: AdditiveModel
    tested: AdditiveModel
    held_out: Outcomes | None
    rows: int

    @property
    def task(self) -> str:
        return "survival" if self.model.baselines else "classification" if self.model.classes else "regression"

    @cached_property
    def quality(self) -> list[dict[str, Any]]:
        return [] if self.held_out is None else quality(self.held_out)

    def base_rate(self) -> float | None:
        if self.held_out is None or len(self.model.classes) > 2 or self.model.target.loss.has_baseline:
            return None
        return float(self.held_out.against_rest(0)[0] @ self.held_out.weight / self.held_out.weight.sum())

    def account(self, sizes: list[dict[str, Any]] | None) -> str:
        """The held-out quality, and which rows the model was fitted on."""
        used = self.model.training.rows
        fitted = f"The model above was fitted on {'all ' * (used == self.rows)}{counted(used, 'row')}"
        if self.held_out is None:
            return f"{fitted}. None was held out, so its quality is not measured."
        text = (
            f"Quality on {counted(len(self.held_out.target), 'held-out row')}, "
            f"of a fit on the other {self.tested.training.rows:,}"
        )
        if (rate := self.base_rate()) is not None:
            text += f" (base rate {percent_text(rate)})" if self.model.classes else f" (mean {cell_text(rate)})"
        if self.model.training.groups is not None:
            text += f", with each {name_text(self.model.training.groups)} wholly on one side"
        blocks = [
            f"{text}.\nLow and high bound a 95% interval. The baseline is the best constant for those rows.",
            aligned(self.quality),
            *([aligned(sizes)] if sizes else []),
        ]
        return "\n\n".join(
            [
                *blocks,
                fitted
                + (
                    ", without the held-out ones."
                    if self.model.training is self.tested.training
                    else ", the held-out ones too."
                ),
            ]
        )


def _score(
    models: list[AdditiveModel], selection: Selection, weight: str | None, frame: pl.DataFrame, place: int
) -> list[Outcomes]:
    frame = selection(frame, place)
    if not frame.height or (weight and not frame[weight].sum()):
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return [outcomes_of(LabelledRows.of(model, frame, selection.target, weight)) for model in models]


def train(
    rows: Rows,
    selection: Selection,
    labelled: int,
    options: Options,
    weight: str | None,
    with_sizes: bool,
    horizons: Any,
) -> tuple[Trained, list[dict[str, Any]] | None]:
    """Fit without the held-out rows, measure on them, and fit again on all if they are many."""
    try:
        return _train(rows, selection, labelled, options, weight, with_sizes, horizons)
    except InputError as error:
        # A faulty row was named by its place among those of one side. A fit on all names its place in the file.
        whole = replace(selection, share=0.0)
        if isinstance(error, RowError) or (selection.share and not isinstance(selection.target, str)):
            with rows_taken_from(np.flatnonzero(np.concatenate(rows.each(whole.is_labelled)))):
                fit_model(options, rows.selected(whole), selection.target, weight)
        raise


def _train(
    rows: Rows,
    selection: Selection,
    labelled: int,
    options: Options,
    weight: str | None,
    with_sizes: bool,
    horizons: Any,
) -> tuple[Trained, list[dict[str, Any]] | None]:
    share = min(selection.share, _MOST_HELD_OUT / labelled)
    selection = replace(selection, share=share if share * labelled >= _LEAST_HELD_OUT else 0.0)
    refits, whole = selection.share > _WORTH_REFITTING, replace(selection, share=0.0)
    asked = options.groups
    if selection.share:  # both fits must take the groups of all the rows
        groups = groups_of(options, rows.selected(whole), selection.target, weight)
        options = replace(options, groups=groups)
        selection = selection if groups is None else selection.keeping_together(groups, rows)
    with warnings.catch_warnings():
        if refits:  # the fit that is kept will say it all again
            warnings.simplefilter("ignore", DataWarning)
        tested = fit_model(options, rows.selected(selection), selection.target, weight)
    final = fit_model(options, rows.selected(whole), selection.target, weight) if refits else tested
    kept, held_out, sizes = with_horizons(final.model, horizons), None, None
    if asked != options.groups:
        kept = kept.with_settings(groups=asked)
    if selection.share:
        models = [*(tested.smaller_models() if with_sizes and isinstance(tested, Fit) else ()), tested.model]
        if kept.baselines:
            models = [at_horizons(each, horizons_of(kept)) for each in models]
        parts = filter(None, rows.each(partial(_score, models, replace(selection, held_out=True), weight)))
        if by_size := [Outcomes.joined(each) for each in zip(*parts, strict=True)]:
            held_out = by_size[-1]
            sizes = [{"max_rules": size, **each.metrics()} for size, each in enumerate(by_size)] if with_sizes else None
    if with_sizes and sizes is None:
        raise InputError(f"--sizes needs at least {_LEAST_HELD_OUT} held-out rows.")
    return Trained(kept, tested.model, held_out, labelled), sizes
