"""The numbers in a table's cells, and their decimal mark."""

import functools
import math
import re
from collections.abc import Iterable
from decimal import Decimal

import polars as pl

from icpath.tables.files.values import bare_numbers, plain_numbers

NUMBER = r"[-+]?[$£€¥]?-?(?:\d+(?:[.,' ]\d+)*\.?|\.\d+)(?:e[-+]?\d+)?k?(?: ?[$£€¥])?"
LONGEST_TEXT = 120  # of a number or a range. The patterns are slow on longer texts.
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # the wide forms of ASCII
# Cells whose commas may only part two numbers, as in [1,5) and 1,2,3.
_COMMAS_MAY_PART = re.compile(r"[\[\]({][^;~]*|-?\d+(?:, ?-?\d+)+")


@functools.lru_cache(4096)
def readings(text: str) -> dict[str, Decimal]:
    """Under each decimal mark that makes it a number, with as many places as it was written with."""
    if len(text) > LONGEST_TEXT or not re.fullmatch(NUMBER, text) or re.search(r"e[-+]?\d{4}", text):
        return {}
    bare = bare_numbers(pl.Series([text.removesuffix("k")]))
    found = {mark: plain_numbers(bare, mark)[0] for mark in ".,"}
    return {
        mark: Decimal(plain).scaleb(3 if text.endswith("k") else 0)
        for mark, plain in found.items()
        if plain and math.isfinite(1000 * float(plain))
    }


def decimal_mark(ranges: Iterable[str], amounts: Iterable[str], *, is_point_likely: bool) -> str | None:
    """The mark that some of these cells' numbers need, unless others need the other.

    Failing that, a likely point makes 20,000 twenty thousand. It does not make fifteen of 15.000 in a range.
    """
    cuts = _numbers(text.replace(",", " ") if _COMMAS_MAY_PART.fullmatch(text) else text for text in ranges)
    needed = {mark for number in cuts + _numbers(amounts) for mark in readings(number) if len(readings(number)) == 1}
    if len(needed) == 1:
        return needed.pop()
    may_group_by_points = any("." in number and "," in readings(number) for number in cuts)
    return "." if is_point_likely and not may_group_by_points else None


def _numbers(texts: Iterable[str]) -> list[str]:
    return [number for text in texts for number in re.findall(r"\d+(?:[.,]\d+)+", text[:LONGEST_TEXT])]


def plain_text(text: str) -> str:
    """In small letters, with one spelling of each sign."""
    text = re.sub(r"[\u2010-\u2014\u2212]", "-", " ".join(text.translate(_FULL_WIDTH).lower().split()))
    return re.sub("≥|=>", ">=", re.sub("≤|=<", "<=", text)).replace("\u2019", "'")
