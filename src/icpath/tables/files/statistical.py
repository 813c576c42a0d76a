"""SAS, Stata and SPSS files, with their value labels and declared missing codes."""

import re
from collections.abc import Callable
from typing import IO, Any

import polars as pl

from icpath.errors import InputError, import_extra
from icpath.tables.columns import plain_level
from icpath.tables.files.bands import ordered_bands
from icpath.tables.files.options import Findings, ReadOptions, cause_of, folded
from icpath.tables.files.stored_times import as_times

_MOST_CODES = 30  # as many as a feature can have
_ORDERED_MEASURE = "ordinal"  # one of SPSS's levels of measurement
_READERS = {  # by a file's first bytes
    rb"\$FL[23]@": "read_sav",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": "read_dta",
    rb"\x00{12}\xc2\xea\x81\x60": "read_sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "read_xport",
}
# Stata's and SAS's missing values .a to .z have no number of their own, and a special code needs one:
# .a is -999001, .b is -999002, and so on.
_TAGS = {tag: -999_000 - place for place, tag in enumerate("_abcdefghijklmnopqrstuvwxyz")}


def statistical_reader(start: bytes) -> str | None:
    return next((reader for pattern, reader in _READERS.items() if re.match(pattern, start)), None)


def statistical_frame(
    stream: IO[bytes], reader: str, rename: Callable[[list[str]], list[str]], options: ReadOptions, findings: Findings
) -> tuple[pl.DataFrame, list[str]]:
    """The table, and the names of its columns of free text, whose types are yet to be found."""
    read = getattr(import_extra("pyreadstat", "stat"), reader)
    extra = {} if reader == "read_xport" else {"user_missing": True}
    try:
        data, about = read(
            stream, encoding=options.encoding, output_format="dict", disable_datetime_conversion=True, **extra
        )
    except Exception as error:
        raise InputError(f"It is not a SAS, Stata or SPSS file that can be read ({cause_of(error)}).") from None
    if about.file_encoding:
        findings.note(f"encoding {about.file_encoding.lower()}")
    names = dict(zip(data, rename([own or "(unnamed)" for own in data]), strict=True))
    declared = about.variable_value_labels | about.missing_ranges
    columns = {names[own]: _column(names[own], own, data[own], reader, about, options, findings) for own in data}
    frame = pl.DataFrame(columns)
    return frame, [names[own] for own in data if own not in declared and frame.schema[names[own]] == pl.String]


def _column(
    name: str, own: str, cells: list[Any], reader: str, about: Any, options: ReadOptions, findings: Findings
) -> pl.Series:
    """`own` is its name in the file."""
    expected, storage = (options.expected or {}).get(name), about.readstat_variable_types[own]
    labels, ranges = about.variable_value_labels.get(own, {}), about.missing_ranges.get(own, [])
    given = [*about.missing_user_values.get(own, []), *labels] if storage != "string" else []
    tags = {tag: _TAGS[tag.lower()] for tag in given if isinstance(tag, str)}
    cells = [None if each == "" else tags.get(each, each) for each in cells]
    present = set(cells) - {None}
    codes = {each for each in present if any(span["lo"] <= each <= span["hi"] for span in ranges)}
    codes |= {*tags.values(), *(span["lo"] for span in ranges if span["lo"] == span["hi"])}

    if storage != "string":
        numbers = pl.Series([None if each in codes else each for each in cells], dtype=pl.Float64, strict=False)
        times = as_times(numbers, about.original_variable_types[own] or "", reader)
        if times is not None and expected and expected.kind == "number" and times.dtype != pl.Duration:
            findings.warn(
                f"Column {name!r} holds dates, but the model takes numbers, so it gets those that are stored."
            )
        elif times is not None:
            if codes & present:
                findings.note(f"declared codes in {name!r} read as missing")
            return times

    texts = {code: f".{tag}" for tag, code in tags.items()} | {tags.get(code, code): labels[code] for code in labels}
    read_as, kind = {code: plain_level(code) for code in codes}, None
    is_labelled = len(texts.keys() - codes) > 1 and present <= {*texts, *codes}
    if labels and (expected.kind == "text" if expected else is_labelled):
        order = sorted({*present, *texts, *codes}, key=lambda code: (code in codes, code))
        read_as = {code: texts.get(code) or str(plain_level(code)) for code in order}
        ordinary = [str(read_as[code]) for code in order if code not in codes]
        if about.variable_measure[own] == _ORDERED_MEASURE or ordered_bands(ordinary) == ordinary:
            kind = pl.Enum(list(dict.fromkeys(map(str, read_as.values()))))
        findings.note(f"value labels in {name!r}")

    # A code stays only where it can have a line of its own. Elsewhere it is simply missing.
    has_lines = len(codes) <= _MOST_CODES and folded(name) not in map(folded, options.outcomes)
    special = [code for code in sorted(codes) if (read_as[code] in expected.levels if expected else has_lines)]
    if special and not expected:
        findings.special[name] = [read_as[code] for code in special]
    if gone := (codes & present).difference(special):
        findings.note(f"declared codes in {name!r} read as missing")
    column = pl.Series([None if each in gone else read_as.get(each, each) for each in cells], dtype=kind, strict=False)
    if storage == "float" and column.dtype.is_float():  # through text, so that float32's 1.1 is 1.1
        column = column.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    is_whole = column.dtype.is_float() and column.cast(pl.Int64, strict=False).eq_missing(column).all()
    return column.cast(pl.Int64) if is_whole else column
