"""Where a table lies in its file: the separator, the header and the first row of data."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from icpath.errors import InputError, counted
from icpath.tables.files.options import MOST_COLUMNS, WHITESPACE, Findings, ReadOptions, folded
from icpath.tables.files.records import Record, records
from icpath.tables.files.values import MISSING_AMONG_VALUES, is_value

_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # a comma is the likeliest to be part of a value
_SAMPLED = 300


@dataclass(frozen=True)
class TextLayout:
    """`names` has one entry for each field of a row, and None for a field without a name."""

    names: tuple[str | None, ...]
    header: tuple[str, ...] | None
    first_line: int
    sample: tuple[Record, ...]
    typed: tuple[int, ...]  # the fields that hold numbers or dates
    dialect: tuple[str, str] = (",", '"')  # the separator and the quote mark


def choose_dialect(head: str, options: ReadOptions) -> tuple[str, str]:
    """The separator under which most lines have the same number of cells, and the quote mark."""
    single = len(re.findall(r"(?m)(?:^|[,;\t|]) ?'[^'\n]*'(?=[,;\t|]|\r?$)", head)) if "'" in head else 0
    quote = "'" if single > head.count('"') and single >= max(head.count("\n") / 2, head.count("'") / 3) else '"'
    if options.separator:
        return options.separator, quote
    if declared := re.match(r'"?sep=([^\r\n"])"?\r?\n', head):
        return declared[1], quote
    known = {folded(name) for name in options.expected or ()}
    best, best_share, last_row = ",", 0.0, list[str]()
    for separator in _SEPARATORS:
        if (best_share > 0.5 and best != "\t") if separator == WHITESPACE else (separator not in head):
            continue
        try:
            found = list(itertools.islice(records(head, separator, quote, complete=False), _SAMPLED))
        except InputError:  # under the wrong separator, a long line is a long cell
            continue
        if not (sample := [each for each in found if each.filled and not each.is_comment]):
            continue
        widths = Counter(len(each.cells) for each in sample)
        width, count = max(widths.items(), key=lambda item: (item[0] > 1, item[1], item[0]))
        share, rows = count / len(sample), [each.cells for each in sample if len(each.cells) == width]
        if len(sample[0].cells) == 1 and (
            folded(sample[0].cells[0]) in known
            or (width == 2 and separator == "," and all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in rows))
        ):
            best = ";" if separator == "," else best  # a lone column, whose commas are decimal marks
            continue
        if separator == WHITESPACE:
            if not any(map(is_value, rows[-1])):
                continue
            # Tabs may be only one of the gaps in a table that is aligned with spaces.
            spaced = (cell.split() for cell in last_row if "  " in cell.strip())
            if any(len(words) > 2 and all(map(is_value, words[:2])) for words in spaced):
                share += 1e-9  # which wins a tie
        if width > 1 and share > max(best_share, 0.2):
            best, best_share, last_row = separator, share, list(rows[-1])
    return best, quote


def find_layout(all_records: Iterable[Record], options: ReadOptions, findings: Findings) -> TextLayout:
    skipped = options.skip_rows or 0
    sample = list(itertools.islice((each for each in all_records if each.line > skipped and each.filled), _SAMPLED))
    if not sample:
        raise InputError("It holds no table.")
    if max(len(each.cells) for each in sample) > MOST_COLUMNS:
        raise InputError(f"It has more columns than the limit of {MOST_COLUMNS:,}.")
    full = [each for each in sample if not each.is_comment and len(each.filled) > 1]
    columns = _Columns(sample, Counter(len(each.cells) for each in full or sample).most_common(1)[0][0])
    width, (header, start) = columns.width, _find_header(sample, columns, options)
    titles = start if header is None else header
    if titles:
        findings.note(f"{counted(titles, 'title or comment row')} skipped")
    if header is None:
        findings.note("no header")
        findings.has_header = False
        first_line = sample[start].line if sample[start:] else sample[-1].last_line + 1
        return TextLayout((None,) * width, None, first_line, tuple(sample[start:]), columns.typed)
    for is_first in (True, False):
        if options.header or start + 1 >= len(sample) or not columns.is_units(sample[start], is_first, options):
            break
        if sample[start].filled != sample[header].filled:
            advice = "If it is the true header, use --skip-rows; if it is data, --header."
            findings.warn(f"Line {sample[start].line} was skipped as units or a second header. {advice}")
        start += 1
    cells, body = [cell.strip() for cell in sample[header].cells], tuple(sample[start:])
    cells[0] = cells[0].removeprefix("# ")
    rows = [each.cells for each in body if len(each.cells) == width]
    if len(cells) == width - 1 > 1 and len(rows) > max(1, len(body) / 2) and any(row[-1].strip() for row in rows):
        findings.note("the first column has no name")
        cells.insert(0, "")
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if not any(cell.strip() for row in rows for cell in row[len(cells) :]):
        cells += [""] * (width - len(cells))
    names = tuple(cell or None for cell in cells)
    return TextLayout(names, tuple(sample[header].filled), sample[start - 1].last_line + 1, body, columns.typed)


class _Columns:
    """What a sample shows of the columns: which are in use, and which are `typed`, holding numbers or dates."""

    def __init__(self, sample: Sequence[Record], width: int) -> None:
        whole = [each for each in sample if len(each.cells) == width]
        self.width, self.used = width, [at for at in range(width) if any(each.cells[at].strip() for each in whole)]
        later = (each for each in sample[len(sample) // 2 :] if len(each.filled) >= min(2, len(self.used)))
        self.later = [each.cells for each in later if len(each.cells) == width]
        found = {at: _words_and_values(row[at] for row in self.later[-40:]) for at in self.used[:200]}
        self.typed = tuple(at for at, (words, values) in found.items() if values and values >= 0.7 * (words + values))

    def count(self, record: Record) -> tuple[int, int]:
        """A row's words, and its values, in the typed columns."""
        return _words_and_values(record.cells[at] for at in self.typed if at < len(record.cells))

    def is_wide(self, record: Record) -> bool:
        used = len(self.used)
        return len(record.filled) > used / 2 or (used == 2 == len(record.cells) and not record.cells[0].strip())

    def is_data(self, record: Record) -> bool:
        (words, values), is_whole = self.count(record), len(record.cells) == self.width
        is_row = (is_whole or not record.is_comment) if self.is_wide(record) else is_whole and record.cells[-1].strip()
        return bool(is_row) and words < max(1, (words + values) / 3) and _counts_from(record) in (None, 1)

    def is_units(self, record: Record, is_first: bool, options: ReadOptions) -> bool:
        """Whether a row has words where values belong. One word may be a stray, which scoring must not skip."""
        cells = ["" if cell.strip() in options.missing else cell for cell in record.cells]
        words, values = self.count(replace(record, cells=cells))
        if self.width > 3 and not "".join(record.filled).strip("-"):  # dashes, for no units or as a rule
            return True
        if words > max(1, values):
            return self.is_wide(record) or len(record.cells) == self.width
        alone = len(record.filled) == 1 < len(record.cells) and not record.cells[0].strip()
        is_all_words = options.expected is None and self.is_wide(record) and not any(map(is_value, record.cells))
        return is_first and words > values and (alone or is_all_words)


def _words_and_values(cells: Iterable[str]) -> tuple[int, int]:
    found = Counter(is_value(cell) for cell in cells if cell.strip().casefold() not in MISSING_AMONG_VALUES)
    return found[False], found[True]


def _find_header(sample: Sequence[Record], columns: _Columns, options: ReadOptions) -> tuple[int | None, int]:
    """The header's place in the sample, if there is one, and that of the row after it or else of the first data."""
    if known := {folded(name) for name in options.expected or ()}:
        hits = [len(known.intersection(map(folded, each.cells))) for each in sample[:50]]
        if max(hits) and options.header is not False and options.skip_rows is None:
            return hits.index(max(hits)), hits.index(max(hits)) + 1
    width, used, later = columns.width, columns.used, columns.later
    if options.skip_rows is not None:
        first, start = 0, int(not columns.is_data(sample[0]))
    else:
        first, start = _likeliest_header(sample, columns)
    if not columns.typed:  # names do not come again as values, but levels do
        own = sample[first].cells
        again = sum(any(row[at] == cell for row in later if row is not own) for at, cell in enumerate(own[:width]))
        repeated = any(each.cells == own for each in sample[first + 1 :]) and sum(r[0] == own[0] for r in later) <= 1
        start = first + (again < len(used) / 2 or (repeated and again == len(used) == len(set(sample[first].filled))))
    if options.header is not None:
        first = min(first, start)
        return (first, first + 1) if options.header else (None, first)
    return (None, start) if first >= start else (first, first + 1)


def _likeliest_header(sample: Sequence[Record], columns: _Columns) -> tuple[int, int]:
    """Its place, and that of the first row of data. They are the same if the data comes first."""
    width, typed = columns.width, columns.typed
    start = next((at for at, each in enumerate(sample) if typed and columns.is_data(each)), len(sample))
    wide = [at for at, each in enumerate(sample[: start + 1]) if columns.is_wide(each)]
    plain = [at for at in wide if at < start and not sample[at].is_comment] or wide or [0]
    fitting = [at for at in plain if abs(len(sample[at].cells) - width) <= (width > 2)] or plain[-1:]
    merits = {at: (len(set(sample[at].filled)), sample[at].line > sample[at - 1].last_line + 1) for at in fitting}
    first = max(fitting, key=merits.__getitem__) if typed else fitting[0]
    if first < start < len(sample) and sample[first].is_comment and len(sample[first].cells) != width:
        return start, start
    for below in sample[first + 1 : first + 2]:  # column numbers, or other figures, may stand above the names
        is_names = len(set(below.filled)) >= len(columns.used) - 1 > 0 and not any(map(is_value, below.cells))
        is_figures = all(map(is_value, sample[first].filled)) and (_counts_from(sample[first]) or 0) <= 1
        if is_figures and is_names and columns.count(below)[0] == len(typed) and not below.is_comment:
            return first + 1, first + 2
    return first, start


def _counts_from(record: Record) -> int | None:
    """The first of a row's numbers, if they are column numbers or years."""
    numbers = [int(cell) for cell in record.filled if re.fullmatch(r"[0-9]{1,4}", cell)]
    if len(numbers) < max(3, sum(map(is_value, record.cells))) or not (numbers[0] <= 1 or 1900 <= numbers[0] <= 2100):
        return None
    return numbers[0] if numbers == list(range(numbers[0], numbers[0] + len(numbers))) else None
