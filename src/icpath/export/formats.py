"""The one way in to every export."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from icpath.errors import InputError, check_choice
from icpath.export.edits import to_edits
from icpath.export.onnx import to_onnx
from icpath.export.pmml import to_pmml
from icpath.export.python import to_python
from icpath.export.reasons import ranking_of
from icpath.export.sql import to_sql
from icpath.export.tables import to_csv, to_markdown
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.columns import Level
from icpath.tables.output import replacing

_WRITERS = {
    "python": to_python,
    "onnx": to_onnx,
    "pmml": to_pmml,
    "csv": to_csv,
    "markdown": to_markdown,
    "edits": to_edits,
}
FORMATS = ("sql", *_WRITERS)
_SUFFIXES = {
    "sql": [".sql"],
    "python": [".py"],
    "onnx": [".onnx"],
    "pmml": [".pmml", ".xml"],
    "csv": [".csv"],
    "markdown": [".md", ".markdown"],
    "edits": [".json"],
}
# A program would take a file with one of these for what it is not. Any other suffix, such as .txt, promises nothing.
_KNOWN_SUFFIXES = {suffix for own in _SUFFIXES.values() for suffix in own} | {
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".tsv", ".parquet", ".feather", ".arrow", ".sas7bdat", ".dta", ".sav"),
    *(".json", ".html", ".htm", ".pdf", ".docx", ".ipynb", ".pkl", ".pickle", ".db", ".sqlite", ".duckdb"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}


def export_model(
    model: RuleModel,
    to: str,
    *,
    path: str | os.PathLike[str] | None = None,
    dialect: str | None = None,
    table: str | None = None,
    keep: Sequence[str] | None = None,
    reasons: int | None = None,
    cutoff: float | None = None,
    reference: Any = None,
    adverse: str | None = None,
    label: Level | None = None,
) -> str | bytes:
    """The model in a form that scores without icpath, and alike. An unseen value gets no warning there.

    Parameters
    ----------
    model : RuleModel
    to : {"sql", "python", "onnx", "pmml", "csv", "markdown", "edits"}
        "edits" is no model, but the list of its edits, for `refit` to replay.
    path : path, optional
        Also write it to this file. A suffix that belongs to another format is refused.
    dialect : str, default="postgres"
        For SQL: "sqlite", "duckdb", "postgres", "spark", "databricks", "snowflake" or "redshift".
    table : str, default="data"
        For SQL, the table to score. Dots separate a schema's name from it. For Snowflake,
        plain names are written in capitals, unless the table's name is given in double quotes.
    keep : list of str, optional
        For SQL, the columns to select beside the outputs. The default is all, unless one of the
        model's own is named like an output.
    reasons : int, optional
        For SQL and Python, also give so many ranked reasons, under the names that `RuleModel.reasons` uses:
        ``reason_k`` and ``reason_k_cost``, and any ``reason_k_label`` and ``reason_k_code``.
    cutoff, reference, adverse, label : optional
        As for `RuleModel.reasons`. Of the reference rows, the export holds only each feature's mean.

    Returns
    -------
    str, or bytes for ONNX
    """
    additive = unwrap(model)
    check_choice("The format", to, FORMATS)
    suffix = "" if path is None else Path(path).suffix.lower()
    if suffix in _KNOWN_SUFFIXES and suffix not in _SUFFIXES[to]:
        raise InputError(f"The format is {to}, but the file's name ends in {suffix}. End it in {_SUFFIXES[to][0]}.")
    if to != "sql" and (dialect, table, keep) != (None, None, None):
        raise InputError(f"dialect, table and keep apply only to SQL, not to {to}.")
    if reasons and to not in ("sql", "python"):
        raise InputError(f"Reasons can be exported to SQL and Python, but not to {to}.")
    ranking = None if reasons in (None, 0) else ranking_of(additive, reasons, cutoff, reference, adverse, label)
    if not ranking and any(each is not None for each in (cutoff, reference, adverse, label)):
        raise InputError("cutoff, reference, adverse and label apply only with reasons.")
    result: str | bytes
    if to == "sql":
        kept = [keep] if isinstance(keep, str) else keep
        result = to_sql(additive, dialect or "postgres", table or "data", kept, ranking)
    elif to == "python":
        result = to_python(additive, ranking)
    else:
        result = _WRITERS[to](additive)  # type: ignore[assignment]
    if path is not None:
        with replacing(path) as stream:
            stream.write(result.encode() if isinstance(result, str) else result)
    return result
