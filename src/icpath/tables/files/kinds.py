"""What each column of text holds, decided from all its cells, and its conversion."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from icpath.errors import InputError, counted, listed
from icpath.tables.files import values
from icpath.tables.files.bands import MOST_BANDS, band_ends, ordered_bands
from icpath.tables.files.options import Expected, Findings, ReadOptions, folded, near_matches
from icpath.tables.files.values import DATE_ORDERS, MISSING_AMONG_TEXT, MISSING_AMONG_VALUES
from icpath.threads import map_in_threads

_TRUTH = {"true": True, "false": False}
_HAS_YEAR = re.compile(r"\b(1[89]|20)[0-9]{2}\b")
_SHOWN = ("doubtful", "limits", "dates", "turned", "future", "commas", "respelt")  # messages give examples of these
_UP_TO = " up to "  # joins a date format and its latest year, where a model remembers them
_KEPT = 12  # examples of each thing


class CellEvidence:
    """Counts of a column's cells by what they could be. Batches add to it."""

    def __init__(self, name: str, options: ReadOptions, findings: Findings) -> None:
        self.name, self.options, self.findings, self.counts = name, options, findings, Counter[str]()
        self.expected = (options.expected or {}).get(name)
        self.format, _, year = ((self.expected and self.expected.format) or "").partition(_UP_TO)  # in training
        self.latest_year = options.latest_year or (int(year) if year.isdecimal() else None)
        self.numbers, self.words, self.units = dict[str, None](), dict[str, None](), set[str]()
        self.levels: set[str] = set()  # all of them, if they are few enough to be bands
        self.examples: dict[str, tuple[str, int]] = {}  # the first cell to pass a test, and its row

    def add(self, column: pl.Series) -> None:
        counts, options, column = self.counts, self.options, column.rename("cell")
        first_row, form = counts["rows"] + 1, options.date_format
        counts["rows"] += len(column)
        if column.dtype != pl.String:  # polars has parsed them, as plain dates or numbers
            passed = ["numbers", ".", "fractions" if column.dtype.is_float() else ","]
            passed = ["dates", "ymd"] if column.dtype == pl.Date else passed
            counts.update(dict.fromkeys(["cells", "parsed", *passed], column.count()))
            self.numbers.update(dict.fromkeys(map(str, column.head(1000).unique().head(_KEPT))))
            return
        sample = Counter(cell.strip() for cell in column.gather_every(len(column) // 100 + 1).drop_nulls())
        present = {cell for cell in sample if cell.casefold() not in MISSING_AMONG_VALUES} - set(options.missing)
        figures = [cell for cell in present if values.is_value(cell) or _HAS_YEAR.search(cell) or band_ends(cell)]
        if not form and sum(sample[cell] for cell in present) > max(20, 5 * sum(sample[cell] for cell in figures)):
            counts.update(cells=column.count(), plainly_text=1)
            return
        tally = column.value_counts()
        written, times, cells = tally.with_columns(text=_blanked(tally["cell"], options)).drop_nulls()
        if len(self.levels) <= MOST_BANDS:
            levels = tally["cell"].drop_nulls().head(10 * MOST_BANDS).str.strip_chars()
            self.levels |= set(levels) - {*MISSING_AMONG_TEXT, *options.missing}
        bare = values.bare_numbers(cells)
        by_point, by_comma = values.plain_numbers(bare, "."), values.plain_numbers(bare, ",")
        is_number = by_point.is_not_null() | by_comma.is_not_null()
        tests = {
            "cells": cells.is_not_null(),
            "numbers": is_number,
            ".": by_point.is_not_null(),
            ",": by_comma.is_not_null(),
            "doubtful": (by_point != by_comma).fill_null(False),  # a different number under each decimal mark
            "limits": is_number & cells.str.contains(values.LIMIT),
            "codes": cells.str.contains(r"^0[0-9]+(\.[0-9]+)?$|^[0-9]{19,}$"),
            "fractions": is_number & ~bare.str.contains(r"^[-+]?[0-9]{1,18}$"),
            "booleans": cells.str.to_lowercase().is_in(list(_TRUTH)),
            "times": cells.str.contains(":", literal=True),
            "dates": values.look_like_dates(cells) & ~is_number,
        }
        if self.name in self.findings.stores_fractions:
            has_comma = is_number & cells.str.contains(",", literal=True)
            tests["commas"] = has_comma & by_comma.is_not_null()  # which may be decimal ones
            tests["thousands"] = has_comma & by_comma.is_null()
            as_typed = cells.cast(pl.Float64, strict=False)
            is_respelt = cells.is_first_distinct() & ~as_typed.is_first_distinct()  # as 250.10 is, beside 250.1
            tests["respelt"] = is_respelt & as_typed.is_not_null()
        if form:
            tests |= _date_tests(cells, [form])
        elif "%" in self.format:
            tests |= _date_tests(cells, [*DATE_ORDERS, self.format])
        elif tests["dates"].any():
            tests |= _date_tests(cells, DATE_ORDERS)
        counts.update({name: int(times.filter(holds).sum()) for name, holds in tests.items()})
        self.numbers.update(dict.fromkeys(cells.filter(is_number).head(_KEPT)))
        self.words.update(dict.fromkeys(cells.filter(~is_number).bottom_k(_KEPT).sort()))
        amounts = cells.filter(is_number & cells.str.contains("[1-9]"))
        self.units.update(amounts.str.extract(f"({values.UNIT})").fill_null("").unique())
        for name in (name for name in tests if name.endswith(_SHOWN) and counts[name] and name not in self.examples):
            row = column.is_in(written.filter(tests[name]).implode()).arg_true()[0]
            self.examples[name] = column[row].strip(), first_row + row

    def example(self, test: str) -> str:
        return "row {1:,}'s {0!r}".format(*self.examples[test])

    def warn(self, text: str) -> None:
        self.findings.warn(f"Column {self.name!r} {text}")

    def error(self, text: str) -> InputError:
        return InputError(f"Column {self.name!r} {text}")

    @property
    def stores_fractions(self) -> bool:
        return self.findings.stores_fractions.get(self.name, False)

    @property
    def decimal(self) -> str | None:
        """The decimal mark that its own cells show, if they do."""
        if self.stores_fractions:  # only its typed cells, such as 2,500.25, can show it
            return "." if self.counts["thousands"] else None
        point, comma = self.counts["."], self.counts[","]
        if point == comma or self.counts["numbers"] < self.counts["cells"] / 2:
            return None
        return "." if point > comma else ","


@dataclass(frozen=True)
class Kind:
    """One of "number", "whole", "date", "moment", "boolean", "text", or "raw" to leave the cells as they are."""

    name: str
    format: str | None = None
    expected: Expected | None = None
    latest_year: int | None = None
    bands: Sequence[str] = ()  # the levels of text that has an order


def _date_tests(cells: pl.Series, orders: Sequence[str]) -> dict[str, pl.Series]:
    """Which cells each order reads, which of them two orders read differently, and which may lack their century."""
    found = pl.DataFrame({str(place): values.dates(cells, order) for place, order in enumerate(orders)})
    years = cells.str.extract_groups("^[0-9]{2}([0-9]{2})[-/]([0-9]{2})$").struct.unnest().cast(pl.Int32)
    tests = {"turned": found.min_horizontal() != found.max_horizontal(), "seasons": years[:, 0] + 1 == years[:, 1]}
    for order, each in zip(orders, found, strict=True):
        is_short = ~cells.str.contains("[0-9]{4}") & (order in DATE_ORDERS) | ("%y" in order)
        tests |= {order: each.is_not_null(), f"{order} future": is_short & (each.dt.year() > dt.date.today().year)}
    return tests


def _blanked(column: pl.Series, options: ReadOptions) -> pl.Series:
    cells = column.str.strip_chars()
    absent = cells.str.to_lowercase().is_in(list(MISSING_AMONG_VALUES)) | cells.is_in(list(options.missing))
    return pl.select(pl.when(~absent).then(cells)).to_series()


def decide(own: CellEvidence, marks: set[str], separator: str | None) -> Kind:
    """`marks` are the decimal marks that the file's columns show."""
    name, options, expected, counts = own.name, own.options, own.expected, own.counts
    if not options.is_typed(name):
        return Kind("raw")
    if name in options.text and not expected:
        return Kind("text")
    kind = expected.kind if expected else _kind_of(own)
    if kind == "number":
        mark = options.decimal or own.decimal or _inferred_decimal(own, marks, separator)
        _check_numbers(own, mark)
        if own.decimal or counts["doubtful"]:
            own.findings.formats[name] = mark
        return Kind("whole" if counts["cells"] and not counts["fractions"] else "number", mark, expected)
    if kind == "bands":
        own.findings.note(f"ordered bands in {name!r}")
        return Kind("text", bands=ordered_bands(own.levels))
    return _date_kind(own) if kind == "date" else Kind(kind, None, expected)


def _kind_of(own: CellEvidence) -> str:
    counts, cells, form = own.counts, own.counts["cells"], own.options.date_format
    if cells and counts["booleans"] == cells:
        return "boolean"
    if cells and max(counts["dates"], counts[form or "dates"]) >= 0.95 * cells:
        return "text" if counts["seasons"] == cells and not form else "date"  # seasons are 2009-10, 2010-11
    if counts["respelt"] and not own.stores_fractions:  # a sheet's text cells, which would merge as numbers
        return "text"
    strays, varied, words = cells - counts["numbers"], len(own.numbers) > 10, listed(own.words, 3)
    is_text = counts["codes"] or strays >= max(1, cells / 2) or (counts["limits"] and not varied and _are_grades(own))
    may_be_bands = (is_text or strays) and len(own.levels) <= MOST_BANDS and not counts["plainly_text"]
    bands = ordered_bands(own.levels) if may_be_bands else []
    if len(bands) == len(own.levels) > 1:
        return "bands"
    if is_text:
        others = sorted(own.levels.difference(bands))
        if len(bands) > 2 >= len(others):
            own.warn(f"is bands but for {listed(others)}, so it has no order. Use --missing for that, or --order.")
        return "text"
    if strays and not (strays <= min(2, cells / 8) or (varied and (strays <= cells / 20 or len(own.words) <= 3))):
        if varied or strays <= cells / 10:
            own.warn(f"is mostly numbers, but is read as text because of {words}. If they mean missing, use --missing.")
        return "text"
    if strays:
        own.warn(f"is numbers but for {words} in {counted(strays, 'row')}, read as missing. To keep them, use --text.")
        own.findings.stray_words.update(own.words)
    if counts["respelt"]:
        own.warn(f"is read as numbers, so {own.example('respelt')} equals another cell. If they are codes, use --text.")
    return "number"


def _are_grades(own: CellEvidence) -> bool:
    """Whether a few values such as 3+, or <50 and >=50, name groups, and are not measurements past a limit."""
    if own.counts["limits"] < own.counts["numbers"]:
        return any(cell.endswith("+") for cell in own.numbers)
    limits = {re.sub(r"\D", "", cell) for cell in own.numbers if not cell.endswith("+")}
    return bool(own.words) or not len(limits) == len(own.numbers) <= 2


def _inferred_decimal(own: CellEvidence, marks: set[str], separator: str | None) -> str:
    """For a column whose own cells do not show it."""
    if own.stores_fractions and own.counts["commas"]:
        raise own.error(f"holds numbers, but {own.example('commas')} is text. Say what its comma is with --decimal.")
    if own.stores_fractions or not own.counts["doubtful"]:
        return "."
    if own.format in (marks or (".", ",")):
        return own.format
    example = own.example("doubtful")
    shown, currencies = "," if "," in own.examples["doubtful"][0] else ".", own.units - {"", "%"}
    # A currency has no three decimals, though a price of fuel in dollars or pounds may.
    is_money = bool(currencies) and (shown == "," or separator == ";" or not currencies <= {"$", "£"})
    if len(marks) == 1:
        (mark,) = marks
    elif is_money:
        mark = "." if shown == "," else ","
    elif not marks and (separator == "," or (separator != ";" and shown == ".")):
        mark = "."
    else:
        raise own.error(f"is unclear: {example} may have a decimal mark or a thousands mark. Set --decimal.")
    if mark != shown:
        own.findings.note("thousands marks")
    if mark == shown and currencies:
        own.warn(f"holds money, but {example} is read with three decimals. If they are thousands, set --decimal.")
    elif mark != shown and mark == "," == separator:
        own.warn(f"is read with thousands marks, as in {example}, since others have decimal commas. Check --decimal.")
    return mark


def _check_numbers(own: CellEvidence, mark: str) -> None:
    counts = own.counts
    if counts["."] < counts["numbers"] > counts[","]:
        raise own.error("has both decimal points and decimal commas. Mend it, or read it as text with --text.")
    if counts[mark] < counts["numbers"] and counts["doubtful"]:
        raise own.error(f"holds numbers whose decimal mark is not {mark!r}. Check --decimal.")
    if counts["limits"]:
        found = f"{counted(counts['limits'], 'value')} past a limit, such as {own.example('limits')}"
        own.warn(f"has {found}. Each is read as its limit; to keep the column as text, use --text.")
    if mark == "," and counts["fractions"]:
        own.findings.note("decimal comma")
    if units := own.units - {""}:
        own.findings.note("currency and percent signs dropped")
        if len(units) > 1 or own.units == {"", "%"}:
            own.warn(f"mixes units ({listed(sorted(own.units))}). Its numbers are read as they stand.")


def _date_kind(own: CellEvidence) -> Kind:
    """Dates that are in doubt stay text, which is an error where a model expects dates."""
    counts, form, latest, doubt = own.counts, own.options.date_format, own.latest_year, ""
    best = max(counts[order] for order in DATE_ORDERS)
    orders = [order for order in DATE_ORDERS if counts[order] == best]
    if form or (own.format and counts[own.format] >= best):
        orders = [form or own.format]
    order = orders[0]
    lost = 0 if own.expected else counts["cells"] - counts[order]
    is_unclear = lost > 0.05 * counts["cells"]
    if is_unclear:
        doubt = f"{own.example('dates')}, whose form is unclear. Give it with --date-format, such as %b-%y."
    elif len(orders) > 1 and counts["turned"]:
        parts = "the year, the day or the month" if "ymd" in orders else "the day or the month"
        doubt = f"{own.example('turned')}, that may have {parts} first. Say which with --date-format, such as %d/%m/%Y."
    elif counts[f"{order} future"] and not latest:
        doubt = f"{own.example(f'{order} future')}, whose century is open. Settle it with --latest-year."
    if doubt and order not in DATE_ORDERS and not is_unclear:
        own.warn(f"has dates like {doubt} Until then its years are read as 1970 to 2069.")
    elif doubt and own.expected:
        raise own.error(f"has dates like {doubt}")
    elif doubt:
        own.warn(f"has dates like {doubt} Until then it is read as text.")
        return Kind("text")
    if lost:
        own.warn(f"is dates but for {counted(lost, 'cell')}, read as missing.")
    own.findings.note(f"dates in {own.name!r}" + {"dmy": ", day first", "mdy": ", month first"}.get(order, ""))
    own.findings.formats[own.name] = f"{order}{_UP_TO}{latest}" if latest else order
    return Kind("moment" if counts["times"] or "%H" in order else "date", order, own.expected, latest)


def convert(
    columns: list[pl.Series], kinds: Mapping[str, Kind], options: ReadOptions, findings: Findings, first_row: int
) -> pl.DataFrame:
    """Columns without a kind stay as they are."""

    def typed(named: pl.Series) -> pl.Series:
        name, column = named.name, named.rename("cell")  # polars takes a name such as ^a$ for a pattern
        kind = kinds.get(name, Kind("raw"))
        if kind.name == "text":
            text = _text(name, column.cast(pl.String), kind, options, findings)
            return text.cast(pl.Enum(kind.bands)) if kind.bands else text
        if kind.name == "number" and column.dtype != pl.String:
            return column.cast(pl.Float64).fill_nan(None)
        if kind.name == "raw" or column.dtype != pl.String:
            return column.cast(pl.Datetime) if kind.name == "moment" else column
        if len(column) < 20_000 or column.head(5000).n_unique() > 4000:
            return _values(name, column, kind, options, first_row)
        distinct = column.unique().drop_nulls()
        try:
            converted = _values(name, distinct, kind, options, first_row)
        except InputError:
            return _values(name, column, kind, options, first_row)  # for the row's number
        return column.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)

    is_large = any(len(column) > 100_000 for column in columns)
    converted = map_in_threads(typed, columns) if is_large else map(typed, columns)
    return pl.DataFrame({given.name: each for given, each in zip(columns, converted, strict=True)})


def _values(name: str, column: pl.Series, kind: Kind, options: ReadOptions, first_row: int) -> pl.Series:
    cells = _blanked(column, options)
    if kind.name == "boolean":
        truth = _TRUTH | {"1": True, "0": False}
        typed = cells.str.to_lowercase().replace_strict(truth, default=None, return_dtype=pl.Boolean)
    elif kind.name in ("date", "moment"):
        typed = values.dates(cells, kind.format or "ymd", kind.latest_year)
        typed = typed.dt.date() if kind.name == "date" else typed
    else:
        bare = values.bare_numbers(cells)
        # A stated decimal mark settles doubt, but a column that can only be read the other way still is.
        first, second = ",." if kind.format == "," else ".,"
        plain = values.plain_numbers(bare, first).fill_null(values.plain_numbers(bare, second))
        typed = plain.cast(pl.Float64 if kind.name == "number" else pl.Int64, strict=False)
    if kind.expected and typed.null_count() > cells.null_count():
        row = (typed.is_null() & cells.is_not_null()).arg_true()[0]
        found = f"row {first_row + row:,} has {cells[row][:40]!r}. If that means missing, use --missing."
        raise InputError(f"Column {name!r} must hold {kind.expected.kind}s, but {found}")
    return typed


def _text(name: str, column: pl.Series, kind: Kind, options: ReadOptions, findings: Findings) -> pl.Series:
    absent, expected = {*MISSING_AMONG_TEXT, *options.missing}, kind.expected
    is_tidy = findings.is_tidy and not (expected or options.missing)  # then no cell changes, and a sample will do
    if expected is None and column.head(2000).n_unique() > 1000:  # too varied to go by its distinct values
        return column if is_tidy else column.str.strip_chars().replace(list(absent), None)
    found = (column.head(30_000) if is_tidy else column).unique().drop_nulls().to_list()
    known = {level for level in expected.levels if isinstance(level, str)} if expected else set()
    present = (text for text in found if text.strip() not in absent - known)
    changes = dict[str, str | None](near_matches(present, known))
    if changes:
        findings.note(f"levels of {name!r} matched despite spaces, case or Unicode form")
    others = {text.strip() for text in found} - absent
    are_codes = len(others) > 2 and all(len(text) == 2 and text.isupper() for text in others)
    if are_codes and not expected and "NA" not in options.missing:
        absent.remove("NA")  # Namibia, or North America
    for text in found:
        if text not in known and text not in changes and (text.strip() in absent or text != text.strip()):
            changes[text] = None if text.strip() in absent else text.strip()
    if not expected and len(others) <= 1000:
        first_of = {folded(text): text for text in sorted(others, reverse=True)}
        if twins := sorted((first_of[folded(text)], text) for text in others if first_of[folded(text)] != text):
            findings.warn(
                f"Column {name!r} has levels that differ only in case or Unicode form, "
                f"such as {twins[0][0]!r} and {twins[0][1]!r}. They are kept apart."
            )
    return column.replace(changes) if changes else column
