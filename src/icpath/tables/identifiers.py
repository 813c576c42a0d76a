"""Columns that say whose row it is: what their names tell, and their values as numbers that never change."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum

import numpy as np

from icpath.arrays import Array
from icpath.tables.columns import Column, Level, Levels
from icpath.tables.frames import Table

_UNITS = (
    "customer|cust|client|patient|pat|pt|policy|policyholder|account|acct|subject|subj|person|individual|"
    "participant|respondent|member|borrower|applicant|user|employee|student|household|hh|family"
)
_AMOUNTS = "loan|contract|insured"  # which are units only beside a word such as id
_FACTORS = (
    "postcode|postal|zip|zipcode|region|area|zone|district|territory|city|town|county|state|province|country|location|"
    "store|shop|branch|site|channel|product|brand|make|model|type|category|class|segment|status|occupation|industry|"
    "income|salary|amount|balance|price|limit|score|age|time|date|datetime|timestamp|day|days|week|month|year"
)
_MARKS = "id|uuid|guid|key"
_NUMBERED = f"{_MARKS}|no|nr|nbr|num|number|ref|code|identifier"


class NameKind(IntEnum):
    """What a name says of its column, from the least like an identifier to the most."""

    FACTOR = 0  # postcode, region_id, income
    SILENT = 1
    MARKED = 2  # visit_id, key
    UNIT = 3  # subject, which may also be a school's
    IDENTIFIER = 4  # id, customer_id, PolicyNo


_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_PATTERNS = {
    NameKind.IDENTIFIER: re.compile(
        rf"(.* )?({_UNITS}|{_AMOUNTS}) ?({_NUMBERED})|id ?({_UNITS}|pol)|([psu]|usubj)?id|id ?(no|num|number|code)|mrn"
    ),
    NameKind.UNIT: re.compile(_UNITS),
    NameKind.FACTOR: re.compile(rf"(.* )?({_FACTORS})( ?({_NUMBERED}|name))?|id ({_FACTORS})|post code"),
    NameKind.MARKED: re.compile(rf"(.* )?({_MARKS}|identifier)|nr|ref|id .*|(case|fam|record|sample)id"),
}


def name_kind(name: str) -> NameKind:
    spaced = _WORD_BREAK.sub(" ", name).strip().lower()
    for kind, pattern in _PATTERNS.items():
        if pattern.fullmatch(spaced):
            return kind
    return NameKind.SILENT


def mixed(bits: Array) -> Array:
    """SplitMix64's finalizer (Steele, Lea and Flood, 2014): each bit of a result depends on all that went in."""
    bits = bits.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def _number_bits(values: Array) -> Array:
    """A whole number has the same bits in any type, since a part with a missing value holds it as a float."""
    if values.dtype.kind != "f":
        return values.astype(np.int64).view(np.uint64)
    values = values.astype(float)
    is_whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    return np.where(is_whole, np.where(is_whole, values, 0).astype(np.int64), values.view(np.int64)).view(np.uint64)


def _level_bits(levels: Sequence[Level]) -> Array:
    if not (levels and isinstance(levels[0], str)):
        return _number_bits(np.array(levels))
    texts = (str(level).encode(errors="surrogatepass") for level in levels)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts), "<u8")


def value_hashes(column: Column) -> Array:
    """64 bits for each row that depend on its value alone, on any machine. A missing value has 0."""
    if isinstance(column, Levels):
        return np.append(mixed(_level_bits(column.levels)), np.uint64(0))[column.codes]
    return np.where(column.missing(), np.uint64(0), mixed(_number_bits(column.values)))


def row_groups(table: Table, name: str, others: Iterable[Column]) -> Array:
    """Each row's group, as a whole number from 0 to 2**63, which is the same in any order and any part of the rows.

    A row without an identifier is a group of its own. It is known by its values in the `others`, and by its turn among
    the rows that have the same ones.
    """
    hashes = value_hashes(table[name])
    alone = np.flatnonzero(table[name].missing())
    if len(alone):
        contents = np.zeros(len(alone), dtype=np.uint64)
        for column in others:
            contents += mixed(value_hashes(column.take(alone)) ^ _level_bits([column.name]))
        order = np.argsort(contents, kind="stable")
        turns = np.arange(len(alone)) - np.searchsorted(contents[order], contents[order])
        hashes[alone[order]] = mixed(contents[order] + turns.astype(np.uint64))
    return (hashes >> np.uint64(1)).astype(np.int64)
