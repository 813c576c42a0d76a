"""What the file reader is told, and what it tells."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from icpath.errors import InputError, check_count, unknown

MOST_COLUMNS = 20_000
MOST_CELL_CHARACTERS = 100_000
AS_WRITTEN = "\0"
WHITESPACE = "whitespace"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class Expected:
    """A column as a model knows it: "number", "date", "text" or "boolean", and how it was written."""

    kind: str
    levels: tuple[object, ...] = ()
    format: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """The user's overrides, as `read_table` describes them, and what a model expects.

    Attributes
    ----------
    expected : mapping or None
        If given, these columns are found and typed as it says, or for None as detected. All others
        are left as they are.
    headless : tuple of str
        The columns' names, should the file have no header.
    outcomes : tuple of str
        Columns such as the target, in which a declared missing code is simply missing.
    code_pages : tuple of str
        If given, the only encodings beside Unicode that may be detected. One row is too little to tell them apart.
    keep : set of str
        The `folded` names of columns that also come as they were written, with `AS_WRITTEN` before their names.
    types_all : bool
        Whether columns that are not `expected` are typed too, as detected.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    date_format: str | None = None
    sheet: str | None = None
    latest_year: int | None = None
    expected: Mapping[str, Expected | None] | None = None
    headless: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    code_pages: tuple[str, ...] = ()
    keep: frozenset[str] = frozenset()
    types_all: bool = False

    def is_typed(self, name: str) -> bool:
        return self.types_all or self.expected is None or name in self.expected

    def __post_init__(self) -> None:
        given = self.separator
        separator = WHITESPACE if given in ("space", " ") else _SEPARATOR_NAMES.get(given or "", given)
        is_character = isinstance(separator, str) and len(separator.encode()) == 1 and separator not in '"\r\n\0'
        if separator not in (None, WHITESPACE) and not is_character:
            raise InputError(f"The separator must be one ASCII character, 'tab' or 'whitespace', not {given!r}.")
        object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None:
            check_count("skip_rows", self.skip_rows, most=10**9)
        if self.latest_year is not None and check_count("latest_year", self.latest_year, 1100) > 9999:
            raise InputError(f"latest_year must have four digits, not {self.latest_year}.")


@dataclass
class Findings:
    """What the reader detected, what it warns of, and what a model should remember of the file."""

    detected: dict[str, None] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    formats: dict[str, str] = field(default_factory=dict)  # by column; under the empty name, the code page
    stray_words: dict[str, None] = field(default_factory=dict)
    special: dict[str, list[Any]] = field(default_factory=dict)  # the declared missing codes
    stores_fractions: dict[str, bool] = field(default_factory=dict)  # by a sheet's column: in cells that are numbers
    has_header: bool = True
    is_tidy: bool = True  # until a cell may be padded, or may spell a missing value

    def note(self, text: str) -> None:
        self.detected[text] = None

    def warn(self, text: str) -> None:
        self.warnings[text] = None


def cause_of(error: BaseException) -> str:
    """The start of another library's message."""
    return (str(error).splitlines() or ["damaged"])[0][:200]


def folded(text: str) -> str:
    """Without what a reader forgives: surrounding spaces, letter case and Unicode form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).strip()


def near_matches(found: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each found text that is not known, but folds like exactly one that is."""
    exact, by_fold = set(known), dict[str, list[str]]()
    for text in exact:
        by_fold.setdefault(folded(text), []).append(text)
    others = (text for text in found if text not in exact)
    matches = {text: [text.strip()] if text.strip() in exact else by_fold.get(folded(text), []) for text in others}
    return {text: options[0] for text, options in matches.items() if len(options) == 1}


def meant(name: str, names: Collection[str], what: str) -> str:
    """The one of the names that the user means. `what` starts the error if there is none."""
    found = near_matches([name], names).get(name, name)
    if found not in names:
        raise unknown(what, name, names)
    return found
