"""What is to be predicted, and by which kind of fit: from the target's values and the user's flags."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import repeat
from typing import Any

import polars as pl

from icpath.cli import flags
from icpath.cli.fit import fit_options
from icpath.cli.fit.fit_flags import FitFlags
from icpath.cli.fit.training_rows import Rows, Selection
from icpath.cli.inputs import has_target, tell
from icpath.errors import InputError, check_choice, warn_of_missing_targets
from icpath.fitting.options import Options, SurvivalOptions, options_class
from icpath.losses.choice import LOSS_OF_OPTION, LOSSES
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.tables.columns import Level, plain_level
from icpath.tables.files.options import ReadOptions
from icpath.tables.files.reader import TableFile

_MOST_GUESSED_CLASSES = 10
_MOST_POSSIBLE_CLASSES = 30
_MOST_VALUES = 101
_ROLES = (
    "target",
    "event",
    "sample_weight",
    "offset",
    "exposure",
    "entry",
    "strata",
)  # of columns that are no features
_OF_LOSSES = ("class_weight", "exposure", "cap", *LOSS_OF_OPTION)
_OF_RULES = ("max_rules", "max_conditions", "pairs", "candidates", "sizes", "closed", "slopes", "slope", "rule_cost")


@dataclass(frozen=True)
class FitTask:
    """The kind of fit, its options, and what it is given.

    `heights` counts the rows that it gets from each part. `reason` says why the task was chosen, if by a guess.
    """

    kind: type[Options]
    options: dict[str, Any]
    selection: Selection
    weight: str | None
    heights: Sequence[int]
    reason: str


def training_file(given: FitFlags, reading: ReadOptions) -> TableFile:
    """The flags are checked first, as far as they can be without the rows."""
    if given.slopes and given.slope:
        raise InputError("Give --slopes for every column, or --slope for some, but not both.")
    if given.linear:
        given.refuse([*_OF_RULES, "false_discovery", "include", "scheduler"], "does not apply with --linear")
        if given.stream:
            raise InputError("--stream does not apply with --linear.")
    else:
        given.refuse(["bounds", "total", "fit_intercept"], "applies only with --linear")
    if given.event is None:
        given.refuse(["horizons", "censored", "entry", "strata"], "applies only with --event")
    else:
        given.refuse(["task", "loss", "linear", *_OF_LOSSES], "does not apply to a survival model")
    outcomes = tuple(filter(None, (getattr(given, role) for role in _ROLES)))
    return TableFile(given.data, replace(reading, outcomes=outcomes))


def choose_task(file: TableFile, rows: Rows, given: FitFlags) -> FitTask:
    named, taken = _named_columns(given, list(rows.schema))
    target, event = named["target"], named.get("event")
    heights, labelled, some_values = zip(*rows.each(repeat(partial(_summarise, event or target))), strict=True)
    labels = list({plain_level(value) for some in some_values for value in some})
    tell(file, sum(heights), len(rows.schema))
    if not labels:
        raise InputError(f"No row has a value for the {'event' if event else 'target'} {event or target!r}.")

    features = {name: kind for name, kind in rows.schema.items() if name not in taken}
    options = {name: value for name, value in given._asdict().items() if value is not None} | named
    kind: type[Options] = SurvivalOptions
    reason, is_ordered = "", False
    if event is None:
        warn_of_missing_targets(target, sum(heights) - sum(labelled))
        options["loss"], reason = _guess_loss(given, labels)
        loss, heights = LOSSES[options["loss"]], labelled
        kind = options_class(linear=given.linear, classifies=loss.classifies, timed=False)
        is_ordered = loss.classifies and loss.has_baseline
        misplaced = [name for name in ("pos_label", *_OF_LOSSES) if not hasattr(kind, name)]
        if is_ordered:
            misplaced += ["linear", "pos_label"]
        given.refuse(misplaced, f"does not apply to the {loss.name} loss")

    orders = fit_options.lists("--order", given.order, [*features, target])
    if target in orders:
        if not is_ordered:
            raise InputError(f"--order for the target {target!r} applies only with --loss ordinal.")
        options["class_order"] = [flags.level(text, labels) for text in orders.pop(target)]
    options |= fit_options.parsed_options(given, features, file.findings.special, labels)
    options = {each.name: options[each.name] for each in fields(kind) if each.name in options}
    columns = [name for name in rows.schema if taken.get(name) != "--drop"]
    selection = Selection(columns, (target, event) if event else target, orders)
    return FitTask(kind, options, selection, named.get("sample_weight"), heights, reason)


def _named_columns(given: FitFlags, names: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The column that has each role, and the flag that has taken each column which is no feature."""
    named: dict[str, Any] = {}
    texts = {role: getattr(given, role) for role in _ROLES}
    if given.groups.lower() == "none" and given.groups not in names:
        named["groups"] = None
    elif given.groups != "auto":
        texts["groups"] = given.groups
    taken = dict.fromkeys(flags.column_list("--drop", given.drop, names), "--drop")
    for role, text in texts.items():
        if text is not None:
            flag = flags.spelling(role)
            name = named[role] = flags.column(flag, text, names)
            # The groups are no feature, so dropping them changes nothing.
            if name in taken and not (role == "groups" and taken[name] in ("--drop", "--strata")):
                raise InputError(f"{name!r} cannot be given to both {taken[name]} and {flag}.")
            taken[name] = flag
    return named, taken


def _summarise(target: str, frame: pl.DataFrame) -> tuple[int, int, list[Any]]:
    """A part's rows, those of them with a target, and its values: all of them, if there are few."""
    known = frame[target].rename("target").filter(has_target(frame, target))
    return frame.height, len(known), known.unique().head(_MOST_VALUES).to_list()


def _guess_loss(given: FitFlags, labels: list[Level]) -> tuple[str, str]:
    """The loss, and why the task was chosen if that was a guess."""
    task = given.task
    if task is not None:
        check_choice("The task", task, ("classification", "regression"))
    implied = {"exposure": "poisson", **LOSS_OF_OPTION}
    loss = given.loss or next((implied[name] for name in reversed(implied) if getattr(given, name) is not None), None)
    if loss is not None:
        check_choice("The loss", loss, LOSSES)
        if task is not None and (task == "classification") != LOSSES[loss].classifies:
            raise InputError(f"The {loss} loss is not for {task}.")
        return loss, ""
    if task == "regression":
        return "squared_error", ""
    count, kinds = len(labels), set(map(type, labels))
    if task or given.pos_label is not None or given.class_weight or count <= 2 or str in kinds:
        return "log_loss", ""
    if float in kinds or count > _MOST_POSSIBLE_CLASSES:
        return "squared_error", ""
    if count > _MOST_GUESSED_CLASSES:
        return "squared_error", "If its numbers are classes, use --task classification."
    return "log_loss", f"It holds only {count} whole numbers; if they are amounts, use --task regression."


def describe_task(model: AdditiveModel, reason: str) -> str:
    name, loss = model.target.name, model.target.loss.name
    if timing := model.target.timing:
        events, competing, censored = (
            " or ".join(map(level_text, each)) for each in (timing.events, timing.competing, timing.censored)
        )
        others = f"and {censored} is censored" if censored else "and no row is censored"
        advice = "--positive chooses which is the event"
        if competing:
            others = f"while {competing} competes with it, {others}"
            advice += ", and --censored what is censored"
        return f"Task: survival, with the time {name!r}. In {timing.event!r}, {events} is the event {others}. {advice}."
    if model.target.is_ordered:
        return f"Task: classification of {name!r} into ordered classes, {' < '.join(map(level_text, model.classes))}."
    if not model.classes:
        return f"Task: regression of {name!r}, with the {loss} loss. {reason}".strip()
    if len(model.classes) > 2:
        return f"Task: classification of {name!r} into {len(model.classes)} classes. {reason}".strip()
    positive, other = sorted(model.classes, key=lambda label: label != model.pos_label)
    return (
        f"Task: classification of {name!r}, {level_text(positive)} against {level_text(other)}. "
        "--positive chooses which is the event."
    )
