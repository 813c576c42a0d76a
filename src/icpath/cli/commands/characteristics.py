"""``icpath characteristics``."""

from typing import Annotated

from typer import Option

from icpath.cli import flags
from icpath.cli.fit.fit_flags import FitFlags
from icpath.cli.flags import Column, Columns, Count, Number
from icpath.cli.help_pages import headings
from icpath.cli.printing import print_result
from icpath.tables.files.options import ReadOptions


@headings(drop="As for fit")
def characteristics(
    *,
    data: flags.Data,
    target: Annotated[str, Option(metavar="COLUMN", help="The outcome, which has two classes.")],
    positive: Annotated[str | None, Option(metavar="CLASS", help="The class that is the event.")] = None,
    full: flags.Full = False,
    as_json: flags.AsJson = False,
    drop: flags.Drop = None,
    directions: Annotated[list[str] | None, "[COLUMN=]WORD", "How the risk must move. Repeatable."] = None,
    categorical_features: Annotated[Columns, "A column whose numbers are codes. Repeatable."] = None,
    order: flags.Order = None,
    special_values: Annotated[list[str] | None, "[COLUMN=]A,B", "Codes with lines of their own. Repeatable."] = None,
    candidates: Annotated[list[str] | None, "COLUMN=A,B", "The only cuts that a column may have. Repeatable."] = None,
    closed: Annotated[str | None, "SIDE", "right, the default, writes age > 64; left, age >= 65."] = None,
    max_rules: Annotated[str, "N", "The most rules for each column."] = "20",
    min_support: Annotated[Number, "The least weight on each side of a rule."] = None,
    groups: Annotated[str, "COLUMN", "Says which rows are of one customer; or auto, or none."] = "auto",
    sample_weight: Annotated[Column, "Each row's weight."] = None,
    weight_kind: Annotated[str | None, "WORD", "copies, sampling, or auto, the default."] = None,
    n_jobs: Annotated[Count, "Threads. The default is OMP_NUM_THREADS, or all cores."] = None,
    reading: ReadOptions,
) -> None:
    """Class every column before any fit, with weights of evidence, likely codes and near repeats."""
    of_fit = {name: value for name, value in locals().items() if name in FitFlags._fields}

    from icpath.cli.fit import tasks, training_rows
    from icpath.review.characteristics import analysis

    given = FitFlags(**of_fit, pos_label=positive, task="classification")
    file = tasks.training_file(given, reading)
    rows = training_rows.LoadedFile(file)
    task = tasks.choose_task(file, rows, given)
    (frame,) = rows.each([task.selection])
    options = {name: value for name, value in task.options.items() if name in analysis.OPTIONS}
    found = analysis.characteristics(frame, task.selection.target, sample_weight=task.weight, **options)
    print_result(found, as_json, full)
