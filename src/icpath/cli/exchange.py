"""The commands that take a model to other programs, and bring one from them."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from icpath.cli import flags
from icpath.cli.printing import check_output, say
from icpath.cli.score import Adverse, Reference
from icpath.errors import InputError


@flags.reads_table
def export(
    *,
    model_path: flags.Model,
    to: Annotated[str, Option(metavar="FORMAT", help="sql, python, onnx, pmml, csv, markdown or xlsx.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The default is standard output.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="postgres, the default, sqlite, duckdb, snowflake, databricks, spark or redshift."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the SQL scores. The default is data.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column for the SQL to select, in place of all. Repeatable.")
    ] = None,
    reasons: Annotated[
        int | None, Option(metavar="N", help="Also give each row's N worst features, in SQL, Python or a card's PMML.")
    ] = None,
    cutoff: Annotated[
        float | None,
        Option(
            metavar="X", help="Give reasons against the --reference rows that just pass this score, or these points."
        ),
    ] = None,
    reference: Reference = None,
    adverse: Adverse = None,
    label: flags.Label = None,
    reading: Any,
) -> None:
    """Write a model in a form that scores without icpath."""
    from icpath.cli import inputs
    from icpath.export.formats import export_model
    from icpath.rule_model import load, unwrap

    check_output(output, [model_path, reference])
    if to in ("onnx", "xlsx") and output is None and sys.stdout.isatty():
        raise InputError(f"The format {to} is binary. Name a file with -o.")
    model = load(model_path)
    result = export_model(
        model,
        to,
        path=output,
        dialect=dialect,
        table=table,
        keep=keep or None,
        reasons=reasons,
        cutoff=cutoff,
        reference=reference and inputs.read_whole(inputs.file_for([unwrap(model)], reference, reading)),
        adverse=adverse,
        label=label and flags.level(label, model.classes),
    )
    if output is None:
        sys.stdout.buffer.write(result.encode() if isinstance(result, str) else result)
    else:
        say(f"Saved as {output}.")
