"""``icpath validate`` and ``icpath monitor``."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from icpath.cli import flags
from icpath.cli.help_pages import headings
from icpath.cli.printing import print_result, say
from icpath.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from icpath.cli.fit.tasks import TaskFlags
    from icpath.cli.inputs import TargetNames
    from icpath.review.validate.validation import Validation
    from icpath.rule_model import RuleModel

FOUND_SOMETHING = 3  # the exit status of monitor


def validate_saved(
    model: "RuleModel",
    data: str,
    reading: Any,
    target: str | None,
    event: str | None,
    weight: str | None,
    roles: dict[str, str | None],
    **options: Any,
) -> "Validation":
    from icpath.cli.inputs import read_labelled, training_file
    from icpath.rule_model import unwrap

    # Every column is typed, since the search may have tried any. Standard input cannot be looked at beforehand.
    names = [*unwrap(model).searched_columns, *filter(None, roles.values())]
    names += [] if data == "-" else next(training_file(data, reading).batches()).columns
    return _validated(
        model, *read_labelled([unwrap(model)], data, reading, target, weight, names, event=event), roles, options
    )


def _validated(
    searched: Any,
    frame: "pl.DataFrame",
    target: "TargetNames | None",
    weight: str | None,
    roles: dict[str, str | None],
    options: dict[str, Any],
) -> "Validation":
    """`roles` are the flags that name columns."""
    from icpath.review.validate import validation

    options = options | {name: text and flags.column(f"--{name}", text, frame.columns) for name, text in roles.items()}
    return validation.validate(searched, frame, target, sample_weight=weight, verbose=sys.stderr.isatty(), **options)


def _default_search(
    data: str, reading: Any, given: "TaskFlags", options: dict[str, Any]
) -> tuple[Any, "pl.DataFrame", "TargetNames", str | None]:
    """The estimator that ``icpath fit`` would use with the same flags, and its rows."""
    from icpath.cli import inputs
    from icpath.cli.fit import tasks, training_rows
    from icpath.estimators.choice import estimator_for

    outcomes = given.target, given.event, given.weight, options.get("entry"), options.get("strata")
    file = inputs.training_file(data, reading, *outcomes)
    rows = training_rows.InMemory(file)
    task = tasks.choose_task(file, rows, given, options)
    codes = inputs.with_declared_codes(file, task.features, None)
    estimator = estimator_for(task.kind)(**task.options, special_values=codes)
    return estimator, rows.selected(task.selection), task.selection.target, task.weight


@flags.reads_table
@headings(loss="Without a model, as for fit")
def validate(
    *,
    files: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] DATA",
            help="A saved model, whose search is repeated, and its training rows. Or just rows, for a default search.",
        ),
    ],
    n_resamples: Annotated[
        int, Option(metavar="N", help="How many resamples. With 0, just one fit and the table of features.")
    ] = 200,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Resample together the rows that share its value.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Also test each period after a fit on the earlier ones.")
    ] = None,
    every: flags.Every = None,
    horizons: flags.Horizons = None,
    site: Annotated[str | None, Option(metavar="COLUMN", help="Also test each site after a fit on the others.")] = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="What to predict. With a model, the default is its target.")
    ] = None,
    event: Annotated[
        str | None, Option(metavar="COLUMN", help="For survival, how each row's follow-up ended, as for fit.")
    ] = None,
    sample_weight: flags.Weight = None,
    random_state: Annotated[int, Option(metavar="N", help="For the resamples.")] = 0,
    n_jobs: Annotated[
        int | None, Option(metavar="N", help="Processes. The default is all cores, for long work.")
    ] = None,
    as_json: flags.AsJson = False,
    loss: Annotated[str | None, Option(metavar="NAME", help="The loss, such as ordinal.")] = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="The class that is the event.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out. Repeatable.")] = None,
    order: flags.Order = None,
    censored: flags.Censored = None,
    entry: flags.Entry = None,
    strata: flags.Strata = None,
    reading: Any,
) -> None:
    """Repeat the whole search on resamples, to correct its quality for optimism and see how stable it is."""
    from icpath.cli.fit.tasks import TaskFlags, describe_task
    from icpath.rule_model import load, unwrap

    roles = {"groups": groups, "time": time, "site": site}
    options: dict[str, Any] = {
        "n_resamples": n_resamples,
        "every": every,
        "random_state": random_state,
        "n_jobs": n_jobs,
    }
    options["horizons"] = horizons or None
    search = {
        name: text
        for name, text in {
            "pos_label": positive,
            "censored": censored or None,
            "entry": entry,
            "strata": strata,
        }.items()
        if text is not None
    }
    if len(files) == 2 and not (search or drop or loss or order):
        found = validate_saved(load(files[0]), files[1], reading, target, event, sample_weight, roles, **options)
    elif len(files) == 1 and target is not None:
        given = TaskFlags(target, event, sample_weight, loss=loss, order=order, drop=drop)
        found = _validated(*_default_search(files[0], reading, given, search), roles, options)
        say(describe_task(unwrap(found.model), ""))
    else:
        raise InputError(
            "Give a MODEL and its DATA; or DATA alone with --target, and any --positive or --drop. "
            "--censored, --entry, --strata, --loss and --order also apply only without a model."
        )
    print_result(found, as_json)


@flags.reads_table
def monitor(
    *,
    model_path: flags.Model,
    data: flags.Data,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's date or period. Without it, all rows are one period.")
    ] = None,
    every: flags.Every = None,
    horizons: flags.Horizons = None,
    target: flags.Target = None,
    event: flags.Event = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Watch a model by period, with or without outcomes. The exit status is 3 if there are findings."""
    from icpath.cli.inputs import read_rows
    from icpath.review.monitor import monitoring
    from icpath.rule_model import load, unwrap

    model = load(model_path)
    frame, y, weight = read_rows([unwrap(model)], data, reading, target, sample_weight, [by] if by else [], event=event)
    by = by and flags.column("--by", by, frame.columns)
    found = monitoring.monitor(model, frame, y, by=by, every=every, sample_weight=weight, horizons=horizons or None)
    print_result(found, as_json)
    if found.findings:
        sys.stdout.flush()
        raise Exit(FOUND_SOMETHING)
