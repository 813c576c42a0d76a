"""One feature's lines as a `Feature`, with the row of the table that each of its slots is scored on."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from icpath.errors import InputError, listed
from icpath.importing.reading.bands import Unstated, cuts_of, sorted_out
from icpath.importing.reading.cells import Row
from icpath.importing.reading.ranges import End, single_number
from icpath.importing.reading.values import Values
from icpath.model.conditions import level_text
from icpath.model.features import MOST_BINS, Feature
from icpath.model.lines.consolidation import NO_DATA
from icpath.model.lines.places import place_in
from icpath.model.summaries import Tally
from icpath.tables.columns import Level, plain_number
from icpath.tables.files.options import near_matches

NO_ROWS = Tally(0.0, 0.0, (0.0,))
Lines = Mapping[Row, Values]


@dataclass(frozen=True)
class Layout:
    """`rows` has that of each slot with a line. `starred` takes what has none."""

    feature: Feature
    rows: dict[int, Row]
    starred: Row | None
    unstated: Sequence[Unstated]

    def error(self, problem: str) -> InputError:
        return self.rows[0].error(f"is a line of {self.feature.name!r}, {problem}")


def _only(lines: Lines, flag: str, what: str) -> Row | None:
    rows = [row for row, values in lines.items() if getattr(values, flag)]
    if len(rows) > 1:
        raise rows[1].error(f"overlaps {rows[0].line}: both take {what}.")
    return next(iter(rows), None)


def _layout(feature: Feature, rows: Sequence[Row], lines: Lines, unstated: Sequence[Unstated] = ()) -> Layout:
    missing, starred = _only(lines, "missing", "missing values"), _only(lines, "takes_unseen", "unseen values")
    if len(rows) > MOST_BINS:
        raise rows[MOST_BINS].error(f"is past the limit of {MOST_BINS} lines and codes for one feature.")
    slots = [*rows, missing] if missing else rows
    if len(set(slots)) < 2:
        raise rows[0].error(
            f"is the only line of {feature.name!r}. Add one for its other values. "
            "If these points are for every row, call the feature base."
        )
    if starred and lines[starred].evidence and not lines[starred].other:
        starred = None  # it only says that training met no missing value
    feature = replace(
        feature,
        typical=slots.index(starred) if starred and not feature.has_other_slot else 0,
        unseen=() if missing else (len(rows),),
        tallies=(NO_ROWS,) * (len(rows) + 1),
        neutral=tuple(place_in(feature, slot) for slot, row in enumerate(slots) if lines[row].evidence),
    )
    return Layout(feature, dict(enumerate(slots)), starred, unstated)


def _check_distinct(levels: Sequence[tuple[Level, Row]]) -> None:
    owners: dict[Level, Row] = {}
    for level, row in levels:
        if (owner := owners.setdefault(level, row)) is not row:
            raise row.error(f"overlaps {owner.line}: both take {level_text(level)}.")


def number_layout(name: str, lines: Lines, closed: str | None, *, is_strict: bool) -> Layout:
    """See `cuts_of` for the options."""
    bands = [(values.range, row) for row, values in lines.items() if values.range]
    singles, codes = list[tuple[End, Row]](), list[tuple[End, Row]]()
    for row, values in lines.items():
        for text in values.levels:
            (codes if values.is_special or is_strict else singles).append((_single(text, name, row), row))
    is_date = _are_dates([(end, row) for span, row in bands for end in span.ends] + singles + codes)
    for span, row in bands:
        is_narrow = span.low and span.high and span.low.value >= span.high.value
        if is_narrow and not span.holds(span.ends[0].value):
            raise row.error("is a range that holds no value.")
    if not bands:
        raise next(iter(lines)).error(f"is a line of {name!r}, which has none for its ordinary values.")
    _check_distinct([(end.value, row) for end, row in singles + codes])
    if len(bands) + len(singles) > 4 * MOST_BINS:
        raise bands[0][1].error(f"begins a feature with more than the limit of {MOST_BINS} lines and codes.")
    bands, further = sorted_out(bands, list(dict.fromkeys(singles)))
    special = {plain_number(end.value): row for end, row in codes + further}
    cuts = cuts_of(bands, list(special), closed, is_strict=is_strict)
    other = _only(lines, "other", "all other values")
    is_complete = not cuts.unstated and _only(lines, "missing", "missing values")
    if other and not (is_complete and lines[other].other.lower() == "_unknown_"):  # SAS writes it for numbers too
        raise other.error(f"takes all other values of {name!r}, which has ranges. Write which values those are.")
    feature = Feature(
        name, "date" if is_date else "number", tuple(cuts.values), special=tuple(special), closed=cuts.closed
    )
    return _layout(feature, [*cuts.rows, *special.values()], lines, cuts.unstated)


def _single(text: str, name: str, row: Row) -> End:
    if single := single_number(text, name, row.line):
        return single
    if re.match(r"\d{4}-\d\d-\d\d|\d+[-/.](\d+[-/.]\d+|[^\W\d]{3})|[^\W\d]{3}-\d+$", text):
        raise row.error("is a single date. A spreadsheet may have made it of a range such as 1-5.")
    raise row.error(
        f"is not a range, a number or missing, though other lines of {name!r} are ranges. Write it as in "
        "18-25, < 18 or 65+. If it is the name of some codes, give them under it in special_values. "
        "If the column holds such text, name it in categorical_features."
    )


def _are_dates(ends: Sequence[tuple[End, Row]]) -> bool:
    """Or else they must all be numbers, with at most one unit."""
    units, by_kind = set[str](), {end.is_date: row for end, row in ends}
    for end, row in ends:
        units |= end.units
        if len(units) > 1:
            raise row.error(f"has another unit: there are {listed(sorted(units))}. Write all in the column's own.")
    if len(by_kind) > 1:
        raise by_kind[False].error(f"holds a number, but {by_kind[True].line} a date.")
    return True in by_kind


def level_layout(name: str, lines: Lines, known: Collection[Level] | None, *, is_ordered: bool = False) -> Layout:
    """`known` are the levels that the column holds, which settle the spelling and the type of the table's."""
    spelled = None if known is None else {each if isinstance(each, str) else level_text(each): each for each in known}
    texts = {row: _whole_levels(row, values, spelled) for row, values in lines.items()}
    named = [text for own in texts.values() for text in own]
    for row, values in lines.items():  # a word such as NA may be one of the column's levels too
        if spelled and values.missing in spelled.keys() - {"", *named}:
            texts[row].append(values.missing)
            named.append(values.missing)
    typed = _typed(named, spelled, is_text=any(values.quoted for values in lines.values()))
    for row, own in texts.items():
        if strangers := [text for text in own if text not in typed]:
            raise row.error(
                f"holds {listed(strangers)}, but the column {name!r} holds such as {listed(known or (), 3)}."
            )
    levels = {row: tuple(dict.fromkeys(map(typed.__getitem__, own))) for row, own in texts.items()}
    _check_distinct([(level, row) for row, own in levels.items() for level in own])
    groups = {row: own for row, own in levels.items() if own and not lines[row].is_special}
    special = {level: row for row, own in levels.items() if lines[row].is_special for level in own}
    if not groups:
        raise next(iter(lines)).error(f"is a line of {name!r}, which has none that names a level or a range.")
    taken, rare = set(typed.values()), tuple[Level, ...]()
    other = _only(lines, "other", "all other levels")
    never_met = other if other and lines[other].evidence == NO_DATA and not levels[other] else None
    if never_met:  # its line lies outside any order
        other = None
    elif other:
        rare = tuple(level for level in known or () if level not in taken) or _stand_in(
            lines[other].other, taken, other
        )
    if all(isinstance(level, bool) for level in taken) and not rare:
        groups, is_ordered = dict(sorted(groups.items(), key=lambda item: item[1])), True
    if is_ordered and other:
        raise other.error(f"has no place in the order that the direction of {name!r} needs. Name its levels.")
    kind = "ordered" if is_ordered else "category"
    feature = Feature(name, kind, groups=tuple(groups.values()), rare=rare, special=tuple(special))
    feature = replace(feature, thin_below=0.0) if never_met else feature
    if never_met and not feature.has_other_slot:
        raise never_met.error("takes no value, since every level that the column can hold has a line.")
    rows = [*groups, other, *special.values(), never_met]
    return _layout(feature, [row for row in rows if row], lines)


def _stand_in(word: str, taken: Collection[Level], row: Row) -> tuple[Level]:
    """Some level that has no line, for the pool to hold."""
    example = next(iter(taken))
    if isinstance(example, bool) and len(taken) > 1:
        raise row.error("takes no value, since true and false both have lines.")
    options = (word + "'" * count if isinstance(example, str) else count for count in itertools.count())
    return (not example,) if isinstance(example, bool) else (next(each for each in options if each not in taken),)


def _whole_levels(row: Row, values: Values, known: Mapping[str, Level] | None) -> list[str]:
    """Words such as "own or rent" may be one level or two, which only the column can tell."""
    if known is not None and values.levels and row.line.text in known and (row.tool or not values.is_exact):
        return [row.line.text]
    found: list[str] = []
    for text in values.levels:
        parts = re.split(", ?| or | and | ?/ ?| & ", text)
        if values.is_exact or text in values.quoted:
            found.append(text)
        elif known is not None:
            is_several = not _matches([text], known) and len(_matches(parts, known)) == len(parts)
            found += parts if is_several else [text]
        elif re.search(r", | or | and | / | & |(?i:\bmissing\b)", text):
            raise row.error("may be one level or several. Put commas between levels, or double quotes round one.")
        else:
            found.append(text)
    return found


def _matches(texts: Sequence[str], known: Collection[str]) -> dict[str, str]:
    return {text: text for text in texts if text in known} | near_matches(texts, known)


def _typed(texts: Sequence[str], known: Mapping[str, Level] | None, *, is_text: bool) -> dict[str, Level]:
    """Each text's level. A text that is not of the column's type is left out."""
    truths: dict[str, Level] = {text: text.lower() == "true" for text in texts if text.lower() in ("true", "false")}
    numbers: dict[str, Level] = {
        text: plain_number(int(text) if text.lstrip("-").isdigit() else float(text))
        for text in texts
        if re.fullmatch(r"-?(0|[1-9]\d{0,18})(\.\d+)?(e[-+]\d\d\d?)?", text)
    }
    words: dict[str, Level] = {text: text for text in texts}
    if not known:
        return words if is_text else next(each for each in (truths, numbers, words) if len(each) == len(words))
    example = next(iter(known.values()))
    if isinstance(example, bool):
        answers = {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
        return truths | {text: answers[text.lower()] for text in texts if text.lower() in answers}
    # A level that differs only in case from one of the column's is that one, unless the table names both.
    near = {text: own for text, own in near_matches(texts, known).items() if own not in words}
    return words | near if isinstance(example, str) else numbers
