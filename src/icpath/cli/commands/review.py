"""The commands that read a model and leave it as it is."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.help_pages import headings
from icpath.cli.printing import check_output, print_json, print_result, say, summary
from icpath.errors import InputError

if TYPE_CHECKING:
    from icpath.rule_model import RuleModel


def show(
    model_path: flags.Model,
    rules: Annotated[bool, Option("--rules", help="Print each fitted term, in place of the table.")] = False,
    as_json: flags.AsJson = False,
) -> None:
    """Print a model's table."""
    from icpath.rule_model import load, unwrap

    model = load(model_path)
    if as_json:
        print_json(summary(unwrap(model)))
    elif rules:
        starts = [
            f"score{'' if part.label is None else [part.label]} = {part.intercept:.4g}" for part in unwrap(model).parts
        ]
        print(*starts, *unwrap(model).terms, sep="\n")
    else:
        print(model)


@flags.reads_table
def audit(
    *,
    model_path: flags.Model,
    data: flags.Data,
    by: flags.By = None,
    cutoff: flags.Cutoff = None,
    horizons: flags.Horizons = None,
    target: flags.Target = None,
    event: flags.Event = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Check a model's calibration, lines and constraints on labelled rows."""
    from icpath.cli.inputs import read_labelled
    from icpath.review.audit import auditing
    from icpath.rule_model import load, unwrap

    model = load(model_path)
    named = [*flags.possible_names(by), *unwrap(model).searched_columns]
    frame, y, weight = read_labelled([unwrap(model)], data, reading, target, sample_weight, named, event=event)
    by = flags.column_list("--by", by, frame.columns)
    found = auditing.audit(model, frame, y, sample_weight=weight, by=by, cutoff=cutoff, horizons=horizons or None)
    print_result(found, as_json)


@flags.reads_table
@headings(time="Further chapters")
def report(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    by: flags.By = None,
    cutoff: flags.Cutoff = None,
    horizons: flags.Horizons = None,
    target: flags.Target = None,
    event: flags.Event = None,
    sample_weight: flags.Weight = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Also monitor by these dates or periods.")] = None,
    every: flags.Every = None,
    against: Annotated[
        str | None, Option(metavar="MODEL|COLUMN", help="Also compare with this saved model, or column of predictions.")
    ] = None,
    validation: Annotated[
        str | None, Option(metavar="DATA", help="Also validate the model on these, its training rows.")
    ] = None,
    n_resamples: Annotated[int | None, Option(metavar="N", help="With --validation, how many; 200 by default.")] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="With --validation, resample together the rows that share its value.")
    ] = None,
    site: Annotated[
        str | None, Option(metavar="COLUMN", help="With --validation, also test each site after a fit on the others.")
    ] = None,
    reading: Any,
) -> None:
    """Write one HTML page for a reviewer, on a model and how it does on labelled rows."""
    from icpath.cli.commands.validation import validate_saved
    from icpath.cli.inputs import read_labelled
    from icpath.report.page import write_report
    from icpath.rule_model import load, unwrap

    check_output(output, [model_path, data, against, validation])
    if validation is None and (n_resamples, groups, site) != (None,) * 3:
        raise InputError("--n-resamples, --groups and --site apply only with --validation.")
    model, present = load(model_path), _model_or_column(against) if against else None
    models = [unwrap(each) for each in (model, present) if each and not isinstance(each, str)]
    named = [*flags.possible_names(by), *filter(None, [time, against]), *unwrap(model).searched_columns]
    frame, own_target, weight = read_labelled(
        models, data, reading, target, sample_weight, named, keeps_all=True, event=event
    )
    options: dict[str, Any] = {
        "by": flags.column_list("--by", by, frame.columns),
        "time": time and flags.column("--time", time, frame.columns),
        "against": _present_in(frame.columns, present) if isinstance(present, str) else present,
        "horizons": horizons or None,
    }
    if validation is not None:
        count, roles = 200 if n_resamples is None else n_resamples, {"groups": groups, "site": site}
        options["validation"] = validate_saved(
            model,
            validation,
            reading,
            target,
            event,
            sample_weight,
            roles,
            n_resamples=count,
            horizons=horizons or None,
        )
    write_report(
        model, frame, own_target, path=output, sample_weight=weight, title=title, cutoff=cutoff, every=every, **options
    )
    say(f"Saved as {output}.")


def _model_or_column(text: str) -> "RuleModel | str":
    from icpath.rule_model import load

    return load(text) if Path(text).exists() or text.lower().endswith(".json") else text


def _present_in(columns: list[str], name: str) -> str:
    from icpath.tables.files.options import near_matches

    if name not in columns and not near_matches([name], columns):
        raise InputError(f"{name!r} is neither a saved model nor a column of the data.")
    return flags.column("the present predictions", name, columns)


@flags.reads_table
def compare(
    *,
    first: Annotated[str, Argument(metavar="FIRST", help="A saved model, or a column of DATA with its predictions.")],
    second: Annotated[Path, Argument(metavar="SECOND", help="Another model, of the same target.")],
    data: Annotated[str | None, Argument(metavar="[DATA]", help="Rows on which to compare them too.")] = None,
    cutoff: flags.Cutoff = None,
    horizons: flags.Horizons = None,
    target: flags.Target = None,
    event: flags.Event = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Set two models side by side, line by line and on data."""
    from icpath.cli.inputs import read_labelled
    from icpath.review.compare import comparing
    from icpath.rule_model import load, unwrap

    earlier, later, frame, y = load(first) if data is None else _model_or_column(first), load(second), None, None
    if data is not None:
        models = [unwrap(each) for each in (earlier, later) if not isinstance(each, str)]
        frame, y, sample_weight = read_labelled(
            models, data, reading, target, sample_weight, [first], needed=False, event=event
        )
        earlier = _present_in(frame.columns, earlier) if isinstance(earlier, str) else earlier
    elif target or event or sample_weight or horizons or cutoff is not None or reading != type(reading)():
        raise InputError("--cutoff, --horizon, and the options on columns and on reading, apply only with DATA.")
    found = comparing.compare(
        earlier, later, frame, y, sample_weight=sample_weight, cutoff=cutoff, horizons=horizons or None
    )
    print_result(found, as_json)
