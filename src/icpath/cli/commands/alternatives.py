"""``icpath alternatives``."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from icpath.cli import flags
from icpath.cli.flags import Columns, Number
from icpath.cli.printing import check_output, print_result, say
from icpath.errors import InputError
from icpath.tables.files.options import ReadOptions

if TYPE_CHECKING:
    from icpath.review.alternatives.searching import Alternatives
    from icpath.rule_model import RuleModel


def alternatives_of(
    model: "RuleModel", data: str, reading: ReadOptions, labels: flags.Labels, by: str | None, **options: Any
) -> "Alternatives":
    from icpath.cli.inputs import read_outcomes
    from icpath.editing.edits.new_columns import with_formats
    from icpath.review.alternatives import searching
    from icpath.rule_model import RuleModel, unwrap

    rows = read_outcomes([model], data, reading, labels, [*unwrap(model).searched_columns, by])
    frame, y, weight = rows.labelled()
    by = by and flags.column("--by", by, frame.columns)
    found = searching.alternatives(model, frame, y, by=by, sample_weight=weight, verbose=sys.stderr.isatty(), **options)
    return replace(found, models=[RuleModel(with_formats(unwrap(each), rows.formats)) for each in found.models])


def alternatives(
    *,
    model_path: flags.Model,
    data: flags.Data,
    by: Annotated[Columns, "Seek models that treat its groups more alike, and not ones with other features."] = None,
    accept: flags.Accept = None,
    cutoff: Annotated[Number, "Or the score, or the points, at which rows are accepted."] = None,
    tolerance: Annotated[float, Option(metavar="X", help="The AUC, or its like, that may be given up.")] = 0.005,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Where to save one model.")] = None,
    adopt: Annotated[int | None, Option(metavar="N", help="Which model to save. The default is the first, 0.")] = None,
    labels: flags.Labels,
    random_state: Annotated[int, Option(metavar="N", help="For the rows that are held out.")] = 0,
    full: flags.Full = False,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Search the training rows for models as accurate, with other features or less disparity."""
    from icpath.rule_model import load

    check_output(output, model_path, data)
    if by and len(by) > 1:
        raise InputError("--by takes one column here. To cross two, make one of both.")
    if adopt is not None and output is None:
        raise InputError("--adopt says which model to save, so it needs -o FILE.")
    options = {"accept": accept, "cutoff": cutoff, "tolerance": tolerance, "random_state": random_state}
    found = alternatives_of(load(model_path), data, reading, labels, next(iter(by or ()), None), **options)
    print_result(found, as_json, full)
    if output is not None:
        number = adopt or 0
        if not 0 <= number < len(found.models):
            raise InputError(f"There is no model {number} among the {len(found.models)} found, so nothing was saved.")
        found.models[number].save(output)
        say(f"Saved model {number} as {output}.")
    elif found.models:
        say("To save one of them, add -o FILE and --adopt N.")
