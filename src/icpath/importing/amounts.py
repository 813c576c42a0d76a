"""The numbers in a table's cells."""

import functools
import math
import re
from collections.abc import Iterable
from decimal import Decimal

import polars as pl

from icpath.importing.cells import Cell
from icpath.tables.values import bare_numbers, plain_numbers

NUMBER = r"[-+]?[$£€¥]?-?(?:\d+(?:[.,' ]\d+)*\.?|\.\d+)(?:e[-+]?\d+)?k?(?: ?[$£€¥])?"


@functools.lru_cache(4096)
def _readings(text: str) -> dict[str, Decimal]:
    """Under each decimal mark that makes it a number."""
    bare = bare_numbers(pl.Series([text.removesuffix("k")]))
    found = {mark: plain_numbers(bare, mark)[0] for mark in ".,"}
    return {
        mark: Decimal(plain).scaleb(3 * text.endswith("k"))
        for mark, plain in found.items()
        if plain and math.isfinite(1000 * float(plain)) and not re.search(r"e[-+]?\d{4}", plain)
    }


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The one that some of these cells' numbers need, unless others need the other."""
    numbers = (each for text in texts if len(text) < 200 for each in re.findall(r"\d+(?:[.,]\d+)+", text))
    marks = {next(iter(own)) for own in map(_readings, numbers) if len(own) == 1}
    return marks.pop() if len(marks) == 1 else None


def amount(text: str, cell: Cell, decimal: str | None) -> Decimal | None:
    """A number with as many places as it was written with, or None if the text is not one."""
    found = _readings(text) if re.fullmatch(NUMBER, text) else {}
    if decimal or len(set(found.values())) < 2:
        return found.get(decimal) if decimal else next(iter(found.values()), None)
    raise cell.error(f"holds {text}, which may be {found['.']} or {found[',']}. Give the decimal mark with --decimal.")


def value_in(cell: Cell, decimal: str | None) -> float:
    """A line's points, score or multiplier."""
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", plain_text(cell.text[:100]))
    if (found := amount(text, cell, decimal)) is None:
        raise cell.error("must hold a number." if cell.text else "is empty, but must hold a number.")
    return float(found)


def plain_text(text: str) -> str:
    """In small letters, with one spelling of each sign."""
    text = re.sub(r"[\u2010-\u2014\u2212]", "-", " ".join(text.lower().split())).replace("\u2019", "'")
    return re.sub("≥|=>", ">=", re.sub("≤|=<", "<=", text))
