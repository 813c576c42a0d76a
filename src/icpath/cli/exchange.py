"""The commands that take a model to other programs, and bring one from them."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from icpath.cli import flags
from icpath.cli.printing import check_output, say
from icpath.errors import InputError


def export(
    model_path: flags.Model,
    to: Annotated[str, Option(metavar="FORMAT", help="sql, python, onnx, pmml, csv or markdown.")],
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
) -> None:
    """Write a model in a form that scores without icpath."""
    from icpath.export.formats import export_model
    from icpath.rule_model import load

    check_output(output, [model_path])
    if to == "onnx" and output is None and sys.stdout.isatty():
        raise InputError("ONNX is binary. Name a file with -o.")
    result = export_model(load(model_path), to, path=output, dialect=dialect, table=table, keep=keep or None)
    if output is None:
        sys.stdout.buffer.write(result.encode() if isinstance(result, str) else result)
    else:
        say(f"Saved as {output}.")
