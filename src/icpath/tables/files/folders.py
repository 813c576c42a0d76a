"""A folder of files as one table, whose subfolders may each name a value of a column."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from icpath.errors import InputError
from icpath.tables.files.kinds import CellEvidence, convert, decide
from icpath.tables.files.options import Findings, ReadOptions

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_in(folder: Path) -> list[Path]:
    """In natural order, without hidden files and markers such as _SUCCESS."""
    inside = (each for each in folder.rglob("*") if each.is_file() and each.suffix.lower() in _SUFFIXES)
    shown = [each for each in inside if not any(part[0] in "._" for part in each.relative_to(folder).parts)]
    if not shown:
        raise InputError(f"The folder {folder} holds no CSV or Parquet file.")
    return sorted(shown, key=_natural_order)


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", path.as_posix())]


def partition_values(files: Sequence[Path], options: ReadOptions, findings: Findings) -> dict[Path, pl.DataFrame]:
    """A row for each file, from the folders on its relative path, such as region=New%20York/year=2020.

    polars' own reading of these drops the zero of zip=01234, and lets a folder above the table replace a column.
    """
    rows = []
    for file in files:
        pairs = (folder.split("=", 1) for folder in file.parts[:-1] if "=" in folder)
        rows.append({unquote(key): None if value == _NULL else unquote(value) for key, value in pairs})
    keys = dict.fromkeys(key for row in rows for key in row)
    columns, kinds = [pl.Series(key, [row.get(key) for row in rows], pl.String) for key in keys], {}
    for column in columns:
        evidence = CellEvidence(column.name, options, findings)
        evidence.add(column)
        kind = decide(evidence, {"."}, None)
        if kind.name != "text":  # text stays exactly as it is, since a missing value has a name of its own
            kinds[column.name] = kind
    typed = convert(columns, kinds, options, findings, 1)
    return {file: typed.slice(place, 1) for place, file in enumerate(files)}
