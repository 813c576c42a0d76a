"""The commands that read a model and leave it as it is."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.flags import Column, Count
from icpath.cli.help_pages import headings
from icpath.cli.printing import check_output, print_json, print_model, print_result, say_saved
from icpath.errors import InputError
from icpath.tables.files.options import ReadOptions

if TYPE_CHECKING:
    from icpath.rule_model import RuleModel


def show(
    model_path: flags.Model,
    rules: Annotated[bool, Option("--rules", help="Print each fitted term, in place of the table.")] = False,
    as_json: flags.AsJson = False,
) -> None:
    """Print a model's table."""
    from icpath.model.table.figures import collar_text
    from icpath.rule_model import load, unwrap

    model = load(model_path)
    if as_json or not rules:
        print_model(model, as_json)
        return
    for part in unwrap(model).parts:
        print(f"score{'' if part.label is None else [part.label]} = {part.intercept:.4g}")
    for term in unwrap(model).terms:
        print(term)
    if unwrap(model).collar:
        print(f"A collar holds {collar_text(unwrap(model))}.")


def audit(
    *,
    model_path: flags.Model,
    data: flags.Data,
    by: flags.By = None,
    cutoff: flags.Cutoff = None,
    grades: flags.Grades = None,
    horizons: flags.Horizons = None,
    labels: flags.Labels,
    full: flags.Full = False,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Check a model's calibration, lines and constraints on labelled rows."""
    from icpath.cli.inputs import read_outcomes
    from icpath.review.audit import auditing
    from icpath.rule_model import load, unwrap

    model = load(model_path)
    named = [*flags.possible_names(by), *unwrap(model).searched_columns]
    frame, y, weight = read_outcomes([model], data, reading, labels, named).labelled()
    by = flags.column_list("--by", by, frame.columns)
    risks = flags.numbers("--grades", grades)
    found = auditing.audit(model, frame, y, sample_weight=weight, by=by, cutoff=cutoff, grades=risks, horizons=horizons)
    print_result(found, as_json, full)


@headings(time="Further chapters")
def report(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    samples: Annotated[
        list[str] | None,
        Option("--sample", metavar="NAME=DATA", help="More rows, such as test=FILE."),
    ] = None,
    about: Annotated[
        list[str] | None, Option(metavar="NAME=TEXT", help="For the first page, such as author=NAME or purpose=TEXT.")
    ] = None,
    kind: Annotated[
        str | None, Option(metavar="scorecard|tariff|clinical", help="Whose document; by default the model decides.")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    by: flags.By = None,
    cutoff: flags.Cutoff = None,
    grades: flags.Grades = None,
    horizons: flags.Horizons = None,
    labels: flags.Labels,
    time: Annotated[Column, "Also monitor by these dates or periods."] = None,
    every: flags.Every = None,
    against: Annotated[
        str | None, Option(metavar="MODEL|COLUMN", help="Also compare with this saved model, or column of predictions.")
    ] = None,
    validation: Annotated[
        str | None, Option(metavar="DATA", help="Also validate the model on these, its training rows.")
    ] = None,
    n_resamples: Annotated[Count, "With --validation, how many; 200 by default."] = None,
    groups: Annotated[Column, "With --validation, resample together the rows that share its value."] = None,
    site: Annotated[Column, "With --validation, also test each site after a fit on the others."] = None,
    alternatives: Annotated[
        str | None,
        Option(metavar="DATA", help="Also search these, its training rows, for alternatives, under the first --by."),
    ] = None,
    accept: Annotated[flags.Number, "With --alternatives, the share that is accepted, in place of --cutoff."] = None,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Write the document that a reviewer signs: a model, and how it does on labelled rows."""
    from icpath.cli.commands.alternatives import alternatives_of
    from icpath.cli.commands.validation import validate_saved
    from icpath.cli.inputs import read_outcomes
    from icpath.report.evidence import GivenRows, ReportOptions
    from icpath.report.page import report_of
    from icpath.rule_model import load, unwrap
    from icpath.tables.output import write_text

    paths = _by_name("--sample", samples, "NAME=DATA")
    check_output(output, model_path, data, against, validation, alternatives, *paths.values())
    if validation is None and (n_resamples, groups, site) != (None,) * 3:
        raise InputError("--n-resamples, --groups and --site apply only with --validation.")
    if alternatives is None and accept is not None:
        raise InputError("--accept applies only with --alternatives.")
    model, present = load(model_path), _model_or_column(against) if against else None
    models = [each for each in (model, present) if each and not isinstance(each, str)]
    named = [*flags.possible_names(by), time, against, *unwrap(model).searched_columns]
    frame, y, weight, _ = read_outcomes(models, data, reading, labels, named)
    others = {name: GivenRows(*read_outcomes(models, path, reading, labels, named)[:3]) for name, path in paths.items()}
    files = [Path(data).name, *(f"{Path(path).name} ({name})" for name, path in paths.items())]
    by = flags.column_list("--by", by, frame.columns)
    time = time and flags.column("--time", time, frame.columns)
    present = _present_in(frame.columns, present)
    validated = None
    if validation is not None:
        count, roles = 200 if n_resamples is None else n_resamples, {"groups": groups, "site": site}
        validated = validate_saved(model, validation, reading, labels, roles, n_resamples=count, horizons=horizons)
    found = None
    if alternatives is not None:
        decision = {"cutoff": cutoff} if accept is None else {"accept": accept}
        found = alternatives_of(model, alternatives, reading, labels, next(iter(by), None), **decision)
    options = ReportOptions(
        about={"data": "; ".join(files)} | _by_name("--about", about, "NAME=TEXT"),
        kind=kind,
        title=title,
        by=by,
        cutoff=cutoff,
        grades=flags.numbers("--grades", grades),
        time=time,
        every=every,
        against=present,
        validation=validated,
        alternatives=found,
    )
    contents = report_of(model, GivenRows(frame, y, weight), others, options, horizons)
    write_text(output, contents.as_html())
    if as_json:
        print_json(contents.as_record())
    say_saved(output)


def _by_name(flag: str, texts: list[str] | None, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        name, _, rest = text.partition("=")
        if not (name and rest) or name in found:
            raise InputError(f"{flag} takes {form}, and each name once, not {text!r}.")
        found[name] = rest
    return found


def _model_or_column(text: str) -> "RuleModel | str":
    from icpath.rule_model import load

    return load(text) if Path(text).exists() or text.lower().endswith(".json") else text


def _present_in(columns: list[str], given: Any) -> Any:
    """A model as it is, or the column that the user means."""
    if not isinstance(given, str):
        return given
    if not flags.names_one(given, columns):
        raise InputError(f"{given!r} is neither a saved model nor a column of the data.")
    return flags.column("the present predictions", given, columns)


def compare(
    *,
    first: Annotated[str, Argument(metavar="FIRST", help="A saved model, or a column of DATA with any score.")],
    second: Annotated[Path, Argument(metavar="SECOND", help="Another model, of the same target.")],
    data: Annotated[str | None, Argument(metavar="[DATA]", help="Rows on which to compare them too.")] = None,
    cutoff: flags.Cutoff = None,
    accept: Annotated[flags.Number, "Show who changes sides when each accepts this share, such as 0.7."] = None,
    horizons: flags.Horizons = None,
    labels: flags.Labels,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Set two models side by side, line by line and on data."""
    from icpath.cli.inputs import read_outcomes
    from icpath.review.compare import comparing
    from icpath.rule_model import load

    if data is not None and not second.exists() and second.suffix.lower() != ".json":
        raise InputError(f"There is no model file {str(second)!r}. If that is a column, name it before the model.")
    earlier = load(first) if data is None else _model_or_column(first)
    later, frame, y, weight = load(second), None, None, None
    if data is not None:
        models = [each for each in (earlier, later) if not isinstance(each, str)]
        frame, y, weight = read_outcomes(models, data, reading, labels, [first], needed=False).labelled()
        earlier = _present_in(frame.columns, earlier)
    elif any(labels) or horizons or (cutoff, accept) != (None, None) or reading != ReadOptions():
        raise InputError(
            "--cutoff, --accept, --horizon, and the options on columns and on reading, apply only with DATA."
        )
    found = comparing.compare(
        earlier, later, frame, y, sample_weight=weight, cutoff=cutoff, accept=accept, horizons=horizons
    )
    print_result(found, as_json)
