"""What ``icpath fit`` does with its rows: pick the task, fit, and measure on held-out rows."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from icpath.cli.inputs import has_target
from icpath.cli.training_rows import Rows, Selection
from icpath.editing.labelled import LabelledRows
from icpath.errors import DataWarning, InputError, check_choice, counted
from icpath.losses.choice import LOSS_OF_OPTION, LOSSES
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.table import percent_text
from icpath.review.kinds import outcomes_of
from icpath.review.metrics import quality
from icpath.review.outcomes import Outcomes
from icpath.rule_model import unwrap
from icpath.tables.columns import Level, plain_level
from icpath.tables.text import aligned, cell_text

_MOST_GUESSED_CLASSES = 10
_MOST_VALUES = 101
_LEAST_HELD_OUT, _MOST_HELD_OUT = 10, 200_000
_WORTH_REFITTING = 0.05  # the share of held-out rows from which the saved model is fitted again on all


@dataclass(frozen=True)
class TargetSummary:
    rows: int
    missing: int
    values: tuple[Level, ...]  # all of them, if there are few

    @classmethod
    def of(cls, rows: Rows, target: str) -> "TargetSummary":
        heights, missing, values = zip(*rows.each(partial(_summarise, target)), strict=True)
        return cls(sum(heights), sum(missing), tuple({plain_level(value) for some in values for value in some}))


def _summarise(target: str, frame: pl.DataFrame, place: int) -> tuple[int, int, list[Any]]:
    known = frame[target].rename("target").filter(has_target(frame, target))
    return frame.height, frame.height - len(known), known.unique().head(_MOST_VALUES).to_list()


def guess_loss(target: TargetSummary, task: str | None, loss: str | None, options: dict[str, Any]) -> tuple[str, str]:
    """The loss, and why the task was chosen if that was a guess."""
    if task is not None:
        check_choice("The task", task, ("classification", "regression"))
    implied = {"exposure": "poisson", **LOSS_OF_OPTION}
    loss = loss or next((implied[name] for name in reversed(implied) if name in options), None)
    if loss is not None:
        check_choice("The loss", loss, LOSSES)
        if task is not None and (task == "classification") != LOSSES[loss].classifies:
            raise InputError(f"The {loss} loss is not for {task}.")
        return loss, ""
    if task is not None or "pos_label" in options or "class_weight" in options:
        return "squared_error" if task == "regression" else "log_loss", ""
    if len(target.values) <= 2 or any(isinstance(value, str) for value in target.values):
        return "log_loss", ""
    if len(target.values) <= _MOST_GUESSED_CLASSES and all(isinstance(value, int) for value in target.values):
        return (
            "log_loss",
            f"It holds only {len(target.values)} whole numbers; if they are amounts, use --task regression.",
        )
    return "squared_error", "If its numbers are classes, use --task classification." * all(
        isinstance(value, int) for value in target.values
    ) * (len(target.values) <= 30)


@dataclass(frozen=True)
class Trained:
    """`tested` is the estimator that the held-out rows measured, and `model` the one to keep."""

    model: AdditiveModel
    tested: Any
    held_out: Outcomes | None
    rows: int

    @property
    def task(self) -> str:
        return "classification" if self.model.classes else "regression"

    @cached_property
    def quality(self) -> list[dict[str, Any]]:
        return [] if self.held_out is None else quality(self.held_out)

    def base_rate(self) -> float | None:
        if self.held_out is None or len(self.model.classes) > 2:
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
            f"of a fit on the other {unwrap(self.tested.model_).training.rows:,}"
        )
        if (rate := self.base_rate()) is not None:
            text += f" (base rate {percent_text(rate)})" if self.model.classes else f" (mean {cell_text(rate)})"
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
                    if self.model is unwrap(self.tested.model_)
                    else ", the held-out ones too."
                ),
            ]
        )


def describe_task(model: AdditiveModel, reason: str) -> str:
    name, loss = model.target.name, model.target.loss.name
    if not model.classes:
        return f"Task: regression of {name!r}, with the {loss} loss. {reason}".strip()
    if len(model.classes) > 2:
        return f"Task: classification of {name!r} into {len(model.classes)} classes. {reason}".strip()
    other = next(label for label in model.classes if label != model.pos_label)
    assert model.pos_label is not None
    return (
        f"Task: classification of {name!r}, {level_text(model.pos_label)} against {level_text(other)}. "
        "--positive chooses which is the event."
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
    rows: Rows, selection: Selection, labelled: int, make: Any, weight: str | None, with_sizes: bool
) -> tuple[Trained, list[dict[str, Any]] | None]:
    """Fit without the held-out rows, measure on them, and fit again on all if they are many."""
    share = min(selection.share, _MOST_HELD_OUT / labelled)
    selection = replace(selection, share=share if share * labelled >= _LEAST_HELD_OUT else 0.0)
    refits = selection.share > _WORTH_REFITTING
    with warnings.catch_warnings():
        if refits:  # the fit that is kept will say it all again
            warnings.simplefilter("ignore", DataWarning)
        tested = make().fit(rows.selected(selection), selection.target, weight)
    held_out, sizes = None, None
    if selection.share:
        models = list(map(unwrap, tested.path_ if with_sizes else [tested.model_]))
        parts = filter(None, rows.each(partial(_score, models, replace(selection, held_out=True), weight)))
        if by_size := [Outcomes.joined(each) for each in zip(*parts, strict=True)]:
            held_out = by_size[-1]
            sizes = [{"max_rules": size, **each.metrics()} for size, each in enumerate(by_size)] if with_sizes else None
    if with_sizes and sizes is None:
        raise InputError(f"--sizes needs at least {_LEAST_HELD_OUT} held-out rows.")
    final = make().fit(rows.selected(replace(selection, share=0.0)), selection.target, weight) if refits else tested
    return Trained(unwrap(final.model_), tested, held_out, labelled), sizes
