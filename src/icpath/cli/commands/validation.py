"""``icpath validate`` and ``icpath monitor``."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from icpath.cli import flags
from icpath.cli.fit.fit_flags import FitFlags
from icpath.cli.flags import Column, Count, Name
from icpath.cli.help_pages import headings
from icpath.cli.printing import print_result, say
from icpath.errors import InputError
from icpath.tables.files.options import ReadOptions

if TYPE_CHECKING:
    from icpath.review.validate.validation import Validation
    from icpath.rule_model import RuleModel

FOUND_SOMETHING = 3  # the exit status of monitor
Roles = dict[str, str | None]  # the options that name columns, with the user's text for each


def validate_saved(
    model: "RuleModel", data: str, reading: ReadOptions, labels: flags.Labels, roles: Roles, **options: Any
) -> "Validation":
    from icpath.cli.inputs import read_outcomes
    from icpath.rule_model import unwrap

    reading = replace(reading, types_all=True)  # since the search may have tried any column
    rows = read_outcomes([model], data, reading, labels, [*unwrap(model).searched_columns, *roles.values()])
    return _validated(model, *rows.labelled(), roles, options)


def _validate_search(given: FitFlags, reading: ReadOptions, roles: Roles, **options: Any) -> "Validation":
    """Of the estimator that ``icpath fit`` would use with the same flags."""
    from icpath.cli.fit import tasks, training_rows
    from icpath.rule_model import unwrap

    file = tasks.training_file(given, reading)
    rows = training_rows.LoadedFile(file)
    task = tasks.choose_task(file, rows, given)
    (frame,) = rows.each([task.selection])
    estimator = task.kind(**task.options)
    found = _validated(estimator, frame, task.selection.target, task.weight, roles, options)
    say(tasks.describe_task(unwrap(found.model), ""))
    return found


def _validated(
    searched: Any, frame: Any, y: Any, weight: str | None, roles: Roles, options: dict[str, Any]
) -> "Validation":
    from icpath.review.validate import validation

    options |= {name: text and flags.column(f"--{name}", text, frame.columns) for name, text in roles.items()}
    return validation.validate(searched, frame, y, sample_weight=weight, verbose=sys.stderr.isatty(), **options)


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
    groups: Annotated[Column, "Resample together the rows that share its value."] = None,
    time: Annotated[Column, "Also test each period after a fit on the earlier ones."] = None,
    every: flags.Every = None,
    horizons: flags.Horizons = None,
    site: Annotated[Column, "Also test each site after a fit on the others."] = None,
    target: Annotated[Column, "What to predict. With a model, the default is its target."] = None,
    event: Annotated[Column, "For survival, how each row's follow-up ended, as for fit."] = None,
    sample_weight: flags.Weight = None,
    random_state: Annotated[int, Option(metavar="N", help="For the resamples.")] = 0,
    n_jobs: Annotated[Count, "Processes. The default is all cores, for long work."] = None,
    full: flags.Full = False,
    as_json: flags.AsJson = False,
    loss: Annotated[Name, "The loss, such as ordinal."] = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="The class that is the event.")] = None,
    drop: flags.Drop = None,
    order: flags.Order = None,
    censored: flags.Censored = None,
    entry: flags.Entry = None,
    strata: flags.Strata = None,
    reading: ReadOptions,
) -> None:
    """Repeat the whole search on resamples, to correct its quality for optimism and see how stable it is."""
    from icpath.rule_model import load

    roles = {"groups": groups, "time": time, "site": site}
    options: dict[str, Any] = {
        "n_resamples": n_resamples,
        "every": every,
        "horizons": horizons,
        "random_state": random_state,
        "n_jobs": n_jobs,
    }
    if len(files) == 2 and not any([loss, positive, drop, order, censored, entry, strata]):
        labels = flags.Labels(target, event, sample_weight)
        found = validate_saved(load(files[0]), files[1], reading, labels, roles, **options)
    elif len(files) == 1 and target is not None:
        given = FitFlags(
            files[0],
            target,
            event=event,
            sample_weight=sample_weight,
            loss=loss,
            pos_label=positive,
            drop=drop,
            order=order,
            censored=censored,
            entry=entry,
            strata=strata,
        )
        found = _validate_search(given, reading, roles, **options)
    else:
        raise InputError(
            "Give a MODEL and its DATA; or DATA alone with --target, and any --positive or --drop. "
            "--censored, --entry, --strata, --loss and --order also apply only without a model."
        )
    print_result(found, as_json, full)


def monitor(
    *,
    model_path: flags.Model,
    data: flags.Data,
    time: Annotated[Column, "Each row's date or period. Without it, all rows are one period."] = None,
    every: flags.Every = None,
    horizons: flags.Horizons = None,
    labels: flags.Labels,
    full: flags.Full = False,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Watch a model by period, with or without outcomes. The exit status is 3 if there are findings."""
    from icpath.cli.inputs import read_rows
    from icpath.review.monitor import monitoring
    from icpath.rule_model import load

    model = load(model_path)
    frame, y, weight, _ = read_rows([model], data, reading, labels, [time])
    time = time and flags.column("--time", time, frame.columns)
    found = monitoring.monitor(model, frame, y, time=time, every=every, sample_weight=weight, horizons=horizons)
    print_result(found, as_json, full)
    if found.findings:
        sys.stdout.flush()
        raise Exit(FOUND_SOMETHING)
