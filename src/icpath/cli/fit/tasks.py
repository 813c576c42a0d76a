"""What is to be predicted, and by which kind of fit: from the target's values and the user's flags."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import polars as pl

from icpath.cli import flags
from icpath.cli.fit import fit_options
from icpath.cli.fit.training_rows import Rows, Selection
from icpath.cli.inputs import has_target, tell
from icpath.errors import InputError, check_choice, warn_of_missing_targets
from icpath.fitting.options import Options, SurvivalOptions, options_class
from icpath.losses.choice import LOSS_OF_OPTION, LOSSES
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.tables.columns import Level, plain_level
from icpath.tables.files.reader import TableFile

_MOST_GUESSED_CLASSES = 10
_MOST_VALUES = 101
_COLUMN_OPTIONS = ("offset", "exposure", "entry", "strata")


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


def _class_options(positive: str | None, class_weight: list[str] | None, labels: Any) -> dict[str, Any]:
    options: dict[str, Any] = {} if positive is None else {"pos_label": flags.level(positive, labels)}
    if class_weight == ["balanced"]:
        options["class_weight"] = "balanced"
    elif class_weight:
        pairs = (text.rpartition("=") for text in class_weight)
        options["class_weight"] = {
            flags.level(label, labels): flags.number("--class-weight", weight) for label, _, weight in pairs
        }
    return options


@dataclass(frozen=True)
class TaskFlags:
    """As the user gave them."""

    target: str
    event: str | None = None
    weight: str | None = None
    task: str | None = None
    loss: str | None = None
    order: list[str] | None = None
    drop: list[str] | None = None
    linear: bool = False


@dataclass(frozen=True)
class Task:
    """The kind of fit, its options so far, and what it is given.

    `labelled` counts the rows that it gets, and `reason` says why the task was chosen if that was a guess.
    """

    kind: type[Options]
    options: dict[str, Any]
    selection: Selection
    features: list[str]
    weight: str | None
    labelled: int
    reason: str


def choose_task(file: TableFile, rows: Rows, given: TaskFlags, options: dict[str, Any]) -> Task:
    """`options` are the fit's. Those that name a column or a class are still the user's text."""
    texts = {"--target": given.target, "--event": given.event, "--sample-weight": given.weight}
    texts |= {f"--{name}": options.get(name) for name in _COLUMN_OPTIONS}
    roles = {flag: flags.column(flag, text, rows.schema) for flag, text in texts.items() if text is not None}
    options = options | {name: roles[f"--{name}"] for name in _COLUMN_OPTIONS if name in options}
    columns, features = fit_options.columns_and_features(list(rows.schema), roles, given.drop)
    target, event = roles["--target"], roles.get("--event")
    options["groups"] = groups = _groups(options.get("groups", "auto"), list(rows.schema), roles)
    if groups not in (None, "auto"):  # it is no feature, so dropping it changes nothing
        columns = [name for name in rows.schema if name in columns or name == groups]
        features = [name for name in features if name != groups]
    found = TargetSummary.of(rows, event or target)
    tell(file, found.rows, len(rows.schema))
    if found.rows == found.missing:
        raise InputError(f"No row has a value for the {'event' if event else 'target'} {event or target!r}.")

    kind: type[Options] = SurvivalOptions
    reason, is_ordered, labelled = "", False, found.rows
    if event is None:
        warn_of_missing_targets(target, found.missing)
        options["loss"], reason = guess_loss(found, given.task, given.loss, options)
        loss, labelled = LOSSES[options["loss"]], found.rows - found.missing
        kind = options_class(linear=given.linear, classifies=loss.classifies, timed=False)
        is_ordered = loss.classifies and loss.has_baseline
        strata = [target] if loss.classifies else []
    else:
        strata = [event, *filter(None, [options.get("strata")])]
    _check_flags(given, options, kind, is_ordered)

    options |= _class_options(options.get("pos_label"), options.get("class_weight"), found.values)
    if "censored" in options:
        texts_given = flags.listed_names(options["censored"], list(map(str, found.values)))
        options["censored"] = [flags.level(text, found.values) for text in texts_given]
    orders = fit_options.lists("--order", given.order, [*features, target])
    if target in orders:
        if not is_ordered:
            raise InputError(f"--order for the target {target!r} applies only with --loss ordinal.")
        options["class_order"] = [flags.level(text, found.values) for text in orders.pop(target)]
    selection = Selection(columns, (target, event) if event else target, strata, orders)
    return Task(kind, options, selection, features, roles.get("--sample-weight"), labelled, reason)


def _groups(text: str, names: list[str], roles: dict[str, str]) -> str | None:
    if text == "auto" or (text.lower() == "none" and text not in names):
        return "auto" if text == "auto" else None
    name = flags.column("--groups", text, names)
    taken = {column: flag for flag, column in roles.items() if flag != "--strata"}
    if name in taken:
        raise InputError(f"{name!r} cannot be given to both {taken[name]} and --groups.")
    return name


def _check_flags(given: TaskFlags, options: dict[str, Any], kind: type[Options], is_ordered: bool) -> None:
    known = {each.name for each in fields(kind)}
    strangers = [name for name in options if name not in known]
    if given.event is not None:
        strangers = [name for name in ("task", "loss", "linear") if getattr(given, name)] + strangers
    elif is_ordered:
        strangers = ["linear"] * given.linear + ["pos_label"] * ("pos_label" in options) + strangers
    if strangers:
        flag = "positive" if strangers[0] == "pos_label" else strangers[0].replace("_", "-")
        if flag in ("censored", "entry", "strata"):
            raise InputError(f"--{flag} applies only with --event.")
        whose = f"the {options['loss']} loss" if given.event is None else "a survival model"
        raise InputError(f"--{flag} does not apply to {whose}.")


def describe_task(model: AdditiveModel, reason: str) -> str:
    name, loss = model.target.name, model.target.loss.name
    if timing := model.target.timing:
        events, competing, censored = (
            " or ".join(map(level_text, each)) for each in (timing.events, timing.competing, timing.censored)
        )
        others = f"and {censored} is censored" if censored else "and no row is censored"
        advice = "--positive chooses which is the event"
        if competing:
            others, advice = (
                f"while {competing} competes with it, {others}",
                f"{advice}, and --censored what is censored",
            )
        return f"Task: survival, with the time {name!r}. In {timing.event!r}, {events} is the event {others}. {advice}."
    if model.target.is_ordered:
        return f"Task: classification of {name!r} into ordered classes, {' < '.join(map(level_text, model.classes))}."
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
