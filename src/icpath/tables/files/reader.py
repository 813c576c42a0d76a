"""Reading a user's file, whole or in batches."""

import copy
import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import IO

import polars as pl

from icpath.errors import InputError, listed, warn
from icpath.tables.files import encoding
from icpath.tables.files.body import clean_frame, plain_types, tidy_frame
from icpath.tables.files.excel import StoredFraction, sheet_records
from icpath.tables.files.folders import files_in, partition_values
from icpath.tables.files.kinds import CellEvidence, Kind, convert, decide
from icpath.tables.files.layout import TextLayout, choose_dialect, find_layout
from icpath.tables.files.options import (
    AS_WRITTEN,
    MOST_COLUMNS,
    Findings,
    ReadOptions,
    cause_of,
    folded,
    meant,
    near_matches,
)
from icpath.tables.files.records import records
from icpath.tables.files.statistical import statistical_frame, statistical_reader
from icpath.tables.lazy import batch_rows, check_not_forked

BATCH_BYTES = 2**24
_FIRST_BYTES = 2**20  # read to find the layout, before the rest of a file is touched
_HEAD_LINES = 400  # of those, more than the layout samples
_Part = tuple[pl.DataFrame, Sequence[str]]  # rows, and those of their columns whose types must be found


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    missing: Iterable[str] = (),
    text: Iterable[str] = (),
    date_format: str | None = None,
    sheet: str | None = None,
    latest_year: int | None = None,
) -> pl.DataFrame:
    """Read a table as it was saved: delimited text (also gzipped), Parquet, Excel, SAS, Stata or SPSS.

    Everything is detected, and each option overrides one guess. Messages name the options as the
    command line does: ``--skip-rows`` is `skip_rows`. What deserves a look raises a `DataWarning`.

    Parameters
    ----------
    path : path
        A file, a folder of files with the same columns, or "-" for standard input.
    separator : str, optional
        One character, "tab", or "whitespace" for any run of it.
    decimal : {".", ","}, optional
    encoding : str, optional
    header : bool, optional
        Without one, the columns are col1, col2 and so on.
    skip_rows : int, optional
        The lines before the header, or before the data if there is none.
    missing : list of str, optional
        Further spellings of a missing value.
    text : list of str, optional
        Columns to leave as text.
    date_format : str, optional
        Such as "%d/%m/%y".
    sheet : str, optional
        The default is the one with the most cells.
    latest_year : int, optional
        The last year that a two-digit year can mean.

    Raises
    ------
    InputError
        If the file is ragged, ambiguous, damaged or past a limit. The message says where and why.
    """
    missing, text = ((given,) if isinstance(given, str) else tuple(map(str, given)) for given in (missing, text))
    options = (separator, decimal, encoding, header, skip_rows, missing, text, date_format, sheet, latest_year)
    source = TableFile(path, ReadOptions(*options))
    frame = source.read()
    for message in source.findings.warnings:
        warn(message)
    if special := source.findings.special:
        warn(f"The file declares missing codes, which are kept. To give them lines, fit with special_values={special}.")
    return frame


class TableFile:
    """A file or a folder of them, and what reading it has shown."""

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions) -> None:
        check_not_forked()
        self.path, self.options, self.findings = os.fspath(path), options, Findings()
        self.files = [Path(self.path)]
        self._piped: bytes | None = None
        if self.path == "-":
            self._piped = sys.stdin.buffer.read()
        elif Path(path).is_dir():
            self.files = files_in(Path(path))
        elif not Path(path).is_file():  # a pipe can only be read once
            self._piped = Path(path).read_bytes()
        self._separator: str | None = None
        self._kinds: dict[str, Kind] | None = None
        self._unused: set[str] = set()
        self._parquet_rows: dict[Path, int] = {}

    @property
    def size(self) -> int:
        return sum(each.stat().st_size for each in self.files) if self._piped is None else len(self._piped)

    def read(self) -> pl.DataFrame:
        """The whole table."""
        with self._named_errors():
            parts = lru_cache(1)(lambda plain: list(self._raw(streaming=False, plain=plain)))
            self._decide(parts)
            return pl.concat(self._typed(parts(self._plain)), how="vertical_relaxed")

    def batches(self) -> Iterator[pl.DataFrame]:
        """The table, a part at a time. Text is read once more at first, to settle its types."""
        with self._named_errors():
            self._settle()
            yield from self._typed(self._raw(streaming=True, plain=self._plain))

    def pieces(self) -> list[Callable[[], pl.DataFrame]]:
        """The table as functions that each read a part, for any process that sees the same files."""
        if self._piped is not None:
            raise InputError("A cluster's workers read the files themselves, so the data cannot be piped.")
        with self._named_errors():
            self._settle()
        found: list[Callable[[], pl.DataFrame]] = []
        for file in self.files:
            own, folder = copy.copy(self), Path(self.path).resolve()
            own.path, own.files = str(folder), [folder / file.relative_to(self.path)]
            rows = self._parquet_rows.get(file)
            spans = [None] if rows is None else _spans(rows, len(pl.read_parquet_schema(file)))
            found += [partial(own._piece, span) for span in spans]
        return found

    def _piece(self, span: tuple[int, int] | None) -> pl.DataFrame:
        with self._named_errors():
            if span is None:
                return pl.concat(self._typed(self._raw(streaming=False, plain=self._plain)))
            return next(self._typed([(self._parquet().slice(*span).collect(), ())]))

    def _settle(self) -> None:
        if self._kinds is None:
            self._decide(lambda plain: self._raw(streaming=True, plain=plain, text_only=True))

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        self._current = self.files[0]
        try:
            yield
        except (InputError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error) if isinstance(error, InputError) else f"It cannot be read ({cause_of(error)})."
            raise InputError(f"{'Standard input' if self.path == '-' else self._current}: {cause}") from None

    def _decide(self, load: Callable[[bool], Iterable[_Part]]) -> None:
        """Settle each text column's kind. polars may parse plain numbers unless later cells show that they are not."""
        options = self.options
        for self._plain in (options.decimal != "," and not options.missing, False):
            evidence: dict[str, CellEvidence] = {}
            for column in (frame[name] for frame, untyped in load(self._plain) for name in untyped):
                own = evidence.setdefault(column.name, CellEvidence(column.name, self.options, self.findings))
                is_wanted = options.is_typed(column.name)
                own.add(column if is_wanted else column.head(300))  # the others may show the file's decimal mark
            parsed = [each for each in evidence.values() if each.counts["parsed"]]
            marks = {each.decimal for each in evidence.values() if each.decimal}
            if not any(own.words or own.counts["limits"] or ("," in marks and own.decimal) for own in parsed):
                break
        blank = {name for name, own in evidence.items() if not own.counts["cells"]}
        self._unused = (blank & self._nameless).difference(options.expected or ())
        if self._unused:
            self.findings.note("blank columns skipped")
        self._kinds = {name: decide(own, marks, self._separator) for name, own in evidence.items()}

    def _typed(self, raw: Iterable[_Part]) -> Iterator[pl.DataFrame]:
        assert self._kinds is not None
        names, row = None, 1
        for frame, untyped in raw:
            names = names or frame.columns
            if odd := set(frame.columns) ^ set(names):
                raise InputError(f"Its columns differ from the first file's: {listed(sorted(odd))}.")
            kinds = self._asked_kinds(frame) | {name: self._kinds[name] for name in untyped}
            columns = [frame.get_column(name) for name in names if name not in self._unused]
            columns += [frame[name].alias(AS_WRITTEN + name) for name in names if folded(name) in self.options.keep]
            yield convert(columns, kinds, self.options, self.findings, row)
            row += frame.height

    def _asked_kinds(self, frame: pl.DataFrame) -> dict[str, Kind]:
        """A file's own types stand, except where the user or a model asks for others."""
        kinds, schema = dict.fromkeys(self.options.text, Kind("text")), frame.schema
        for name, expected in (self.options.expected or {}).items():
            own = schema.get(name)
            if expected and own and (own == pl.String or (expected.kind == "text" and not own.is_float())):
                kinds[name] = Kind("moment" if expected.kind == "date" else expected.kind, expected.format, expected)
        return kinds

    def _raw(self, *, streaming: bool, plain: bool, text_only: bool = False) -> Iterator[_Part]:
        """Frames under their final names."""
        self._nameless: set[str] = set()
        for self._current in self.files:  # noqa: B020
            with self._current.open("rb") if self._piped is None else io.BytesIO(self._piped) as stream:
                magic = stream.read(32)
                stream.seek(0)
                is_workbook = magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
                if self.options.sheet is not None and not is_workbook:
                    raise InputError("It is not a workbook, so --sheet does not apply.")
                if magic.startswith(b"PAR1") and not magic[4:8].isalnum() and magic[4:5] not in b",;\t":
                    lazy = self._parquet()
                    height = self._parquet_rows[self._current] = lazy.select(pl.len()).collect().item()
                    spans = _spans(height, len(lazy.collect_schema())) if streaming else [(0, height)]
                    for span in [] if text_only else spans:  # slices, because polars' own streaming reads far ahead
                        yield lazy.slice(*span).collect(), ()
                elif is_workbook:
                    yield self._sheet(stream.read())
                elif reader := statistical_reader(magic):
                    self._start_binary("from SAS, Stata or SPSS")
                    yield statistical_frame(stream, reader, self._matched, self.options, self.findings)
                else:
                    yield from ((frame, frame.columns) for frame in self._text(stream, streaming, plain))

    def _sheet(self, workbook: bytes) -> _Part:
        options, findings = self.options, self.findings
        rows = sheet_records(workbook, options.sheet, findings, options.decimal or ".")
        layout = find_layout(rows, options, findings)
        names, body = self._names(layout), rows[layout.first_line - 1 :]
        findings.stores_fractions = {
            name: any(isinstance(row.cells[place], StoredFraction) for row in body) for place, name in enumerate(names)
        }
        return _named(tidy_frame(body, layout, options, findings, is_last=True), names), names

    def _start_binary(self, kind: str, *others: str) -> None:
        self.findings.is_tidy = False
        if any(getattr(self.options, option) is not None for option in ("separator", "header", "skip_rows", *others)):
            raise InputError(f"It is {kind}, which has its own types, so the options for text do not apply.")

    @cached_property
    def _partitions(self) -> dict[Path, pl.DataFrame]:
        return partition_values([file.relative_to(self.path) for file in self.files], self.options, self.findings)

    def _parquet(self) -> pl.LazyFrame:
        self._start_binary("Parquet", "encoding", "decimal", "date_format", "latest_year")
        lazy = pl.scan_parquet(self._current.resolve() if self._piped is None else self._piped, glob=False)
        names = lazy.collect_schema().names()
        for column in self._partitions[self._current.relative_to(self.path)]:
            if column.name not in names:
                lazy = lazy.with_columns(pl.lit(column.item(), dtype=column.dtype).alias(column.name))
                names.append(column.name)
        return lazy.rename(dict(zip(names, self._matched(names), strict=True)))

    def _text(self, stream: IO[bytes], streaming: bool, plain: bool) -> Iterator[pl.DataFrame]:
        options, findings = self.options, self.findings
        parts = encoding.chunks(stream, options, findings, BATCH_BYTES if streaming else _FIRST_BYTES)
        first, skipped = b"", options.skip_rows or 0
        for part in parts:
            first += part
            if not _line_start(first, skipped + 5) == len(first) < encoding.MOST_LINE_BYTES:
                break
        end = start = _line_start(first, skipped)  # the head holds some whole lines, however long they are
        for _ in range(4):
            end = first.find(b"\n", end + encoding.HEAD_BYTES // 4) + 1 or len(first)
        if end - start > encoding.MOST_LINE_BYTES:
            raise InputError(f"Its first lines are longer than the limit of {encoding.MOST_LINE_BYTES // 2**20} MiB.")
        head = first[start : min(end, _line_start(first, skipped + _HEAD_LINES))].decode().rstrip("\x1a")
        dialect = choose_dialect(head, options)
        self._separator = separator = dialect[0]
        if separator != ",":
            findings.note("separated by " + {"\t": "tabs", ";": "semicolons", "|": "pipes"}.get(separator, separator))
        sample = records(head, *dialect, skipped + 1, complete=False)
        layout = replace(find_layout(sample, options, findings), dialect=dialect)
        encoding.warn_of_guess(layout.header or (), layout.sample, options, findings)
        names, line, start = self._names(layout), layout.first_line, _line_start(first, layout.first_line - 1)
        types = plain_types(layout, names, self.options, plain and separator != ";")
        clean = partial(clean_frame, layout=layout, types=types, findings=findings)
        if not streaming:
            stream.seek(0)
            # polars maps a file that needs no recoding, which is much quicker than reading it.
            as_it_is = stream.read(len(first) + 3).removeprefix(b"\xef\xbb\xbf").startswith(first)
            is_mapped = as_it_is and self._piped is None and options.encoding is None
            if is_mapped and (frame := clean(self._current.resolve(), start, is_last=True)) is not None:
                yield _named(frame, names)
                return
            stream.seek(0)
            parts = encoding.chunks(stream, options, findings, None)
            first = next(parts)
            start = _line_start(first, line - 1)
        for raw, following in itertools.pairwise(itertools.chain([first], parts, [b""])):
            if (frame := clean(raw, start, is_last=not following)) is None:
                rows = records(raw[start:].decode().rstrip("\x1a"), *dialect, line)
                frame = tidy_frame(rows, layout, options, findings, is_last=not following)
            yield _named(frame, names)
            line, start = line + (raw.count(b"\n", start) if following else 0), 0

    def _names(self, layout: TextLayout) -> list[str]:
        given, trained = layout.names, self.options.headless
        if layout.header is None and trained:
            message = f"The file has no header and {len(given)} columns, but the training file had {len(trained)}."
            if len(given) not in (len(trained), len(trained) - 1):
                raise InputError(f"{message} Add a header.")
            if len(given) < len(trained):
                self.findings.warn(f"{message} It is taken to lack the last.")
            given = trained[: len(given)]
        names, taken = dict[str, None](), set(given)
        for place, name in enumerate(given, 1):
            stem = name or (f"col{place}" if layout.header is None or place > 1 else "(unnamed)")
            choices = itertools.chain([stem], (f"{stem}_{count}" for count in itertools.count(2)))
            unique = next(each for each in choices if each not in names and (each == name or each not in taken))
            if name and unique != name:
                self.findings.warn(f"More than one column is called {name!r}; a later one is read as {unique!r}.")
            if not layout.names[place - 1]:
                self._nameless.add(unique)
            names[unique] = None
        return self._matched(list(names))

    def _matched(self, names: Sequence[str]) -> list[str]:
        if len(names) > MOST_COLUMNS:
            raise InputError(f"It has more columns than the limit of {MOST_COLUMNS:,}.")
        text = tuple(meant(name, names, "In --text, the column") for name in self.options.text)
        self.options = replace(self.options, text=text)
        lacking = [name for name in self.options.expected or () if name not in names]
        matches = near_matches([name for name in names if name not in (self.options.expected or ())], lacking)
        matches = {name: known for name, known in matches.items() if list(matches.values()).count(known) == 1}
        for name, known in matches.items():
            self.findings.note(f"{name!r} read as {known!r}")
        return [matches.get(name, name) for name in names]


def _named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, frame, strict=True)))


def _spans(rows: int, columns: int) -> list[tuple[int, int]]:
    return [(start, batch_rows(columns)) for start in range(0, max(1, rows), batch_rows(columns))]


def _line_start(raw: bytes, lines: int) -> int:
    """Where the text is after so many lines."""
    ends = itertools.islice(re.finditer(rb"\r\n|\r|\n|\Z", raw), lines)
    return max((end.end() for end in ends), default=0)
