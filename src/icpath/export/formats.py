"""The one way in to every export."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from icpath.errors import InputError, check_choice, warn
from icpath.export.edits import to_edits
from icpath.export.onnx import to_onnx
from icpath.export.pmml.document import is_scorecard, to_pmml
from icpath.export.pmml.scorecard import check_codes
from icpath.export.python import to_python
from icpath.export.rating import to_rating
from icpath.export.reasons import Ranking, ranking_of
from icpath.export.sql.query import to_sql
from icpath.export.tables import to_csv, to_markdown
from icpath.export.workbook.book import to_workbook
from icpath.model.additive import AdditiveModel
from icpath.model.table.presenting import with_horizons
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.columns import Level
from icpath.tables.output import replacing

_USUAL_REASONS = 4  # the most that an adverse-action notice customarily gives
_SUFFIXES = {
    "sql": [".sql"],
    "python": [".py"],
    "pmml": [".pmml", ".xml"],
    "onnx": [".onnx"],
    "csv": [".csv"],
    "rating": [".csv"],
    "markdown": [".md", ".markdown"],
    "edits": [".json"],
    "xlsx": [".xlsx"],
}
FORMATS = tuple(_SUFFIXES)
_WRITERS: dict[str, Callable[[AdditiveModel], str | bytes]] = {
    "onnx": to_onnx,
    "csv": to_csv,
    "rating": to_rating,
    "markdown": to_markdown,
    "edits": to_edits,
    "xlsx": to_workbook,
}
# A program would take a file with one of these for what it is not. Any other suffix, such as .txt, promises nothing.
_KNOWN_SUFFIXES = {suffix for own in _SUFFIXES.values() for suffix in own} | {
    *(".xlsm", ".xlsb", ".xls", ".ods", ".tsv", ".parquet", ".feather", ".arrow", ".sas7bdat", ".dta", ".sav"),
    *(".html", ".htm", ".pdf", ".docx", ".ipynb", ".pkl", ".pickle", ".db", ".sqlite", ".duckdb"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}


def suffix_of(to: str) -> str:
    """The usual one for a format's files."""
    check_choice("The format", to, FORMATS)
    return _SUFFIXES[to][0]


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
    horizons: Iterable[float] | float | None = None,
) -> str | bytes:
    """The model in a form that scores without icpath, and alike. An unseen value gets no warning there.

    Parameters
    ----------
    model : RuleModel
    to : {"sql", "python", "onnx", "pmml", "csv", "rating", "markdown", "xlsx", "edits"}
        "rating" is a tariff as a CSV file for a rating engine, with a multiplier for each level, band or whole value.
        "edits" is no model, but the list of its edits, for `refit` to replay.
        A workbook holds the table, the record of changes and a calculator. `import_table` reads it back.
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
        ``reason_k`` and ``reason_k_cost``, and any ``reason_k_label`` and ``reason_k_code``. A points model in
        PMML gives only the codes, and four of them unless this says otherwise.
    cutoff, reference, adverse, label : optional
        As for `RuleModel.reasons`. Of the reference rows, the export holds only each feature's mean.
    horizons : list of float, optional
        For a survival model, the times by which to give the risk, in place of its own. The risk is missing for an
        unknown stratum, and past a stratum's last follow-up.

    Returns
    -------
    str, or bytes for ONNX and a workbook
    """
    additive = with_horizons(unwrap(model), horizons)
    usual = suffix_of(to)
    if to == "edits" and horizons is not None:
        raise InputError("horizons do not apply to a list of edits.")
    suffix = "" if path is None else Path(path).suffix.lower()
    if suffix in _KNOWN_SUFFIXES and suffix not in _SUFFIXES[to]:
        raise InputError(f"The format is {to}, but the file's name ends in {suffix}. End it in {usual}.")
    if to != "sql" and (dialect, table, keep) != (None, None, None):
        raise InputError(f"dialect, table and keep apply only to SQL, not to {to}.")
    ranking = _ranking(additive, to, reasons, cutoff, reference, adverse, label)
    result: str | bytes
    if to == "sql":
        kept = [keep] if isinstance(keep, str) else keep
        result = to_sql(additive, dialect or "postgres", table or "data", kept, ranking)
    elif to in ("python", "pmml"):
        result = (to_python if to == "python" else to_pmml)(additive, ranking)
    else:
        result = _WRITERS[to](additive)
    if path is not None:
        with replacing(path) as stream:
            stream.write(result.encode() if isinstance(result, str) else result)
    return result


def _ranking(model: AdditiveModel, to: str, count: int | None, *options: Any) -> Ranking | None:
    is_card, has_options = to == "pmml" and is_scorecard(model), any(each is not None for each in options)
    if count and not is_card and to not in ("sql", "python"):
        raise InputError(f"Reasons can be exported to SQL, Python and a points model's PMML, but not to {to} here.")
    if count == 0 or (count is None and not is_card):
        if has_options:
            raise InputError("cutoff, reference, adverse and label apply only with reasons.")
        return None
    try:
        ranking = ranking_of(model, _USUAL_REASONS if count is None else count, *options)
        if is_card:
            check_codes(ranking)
    except InputError as error:
        if count is not None or has_options:
            raise
        warn(f"The scorecard is exported without reason codes. {error}")
        return None
    return ranking
