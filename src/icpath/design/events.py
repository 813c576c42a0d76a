"""Reading a survival target: its columns, and which value is the event."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.errors import InputError, listed, unknown
from icpath.model.records import Timing
from icpath.tables.columns import Column, Level, Levels
from icpath.tables.follow_up import FollowUp
from icpath.tables.frames import Table, as_column, as_table

_EVENT = re.compile(
    r"dead|died|death|deceased|expired|event|fail(ed|ure)?|default(ed)?|relapsed?|recurr(ed|ence)|progress(ed|ion)"
    r"|churn(ed)?|lapsed?|bad|yes|y|true|t"
)
_NO_EVENT = re.compile(
    r"alive|living|surviv(ed|or)|censored|active|current|ongoing|good|no|not|non|none|free|n|false|f"
)
_CODES = {"0": 0, "1": 1, "2": 2, "False": 0, "True": 1}
_FORMS = "the names of two columns, as in ('time', 'event'); a structured array; or two columns, the time first"


def named_columns(y: Any) -> tuple[str, ...]:
    """The time's and the event's, if that is how `y` is given."""
    is_names = isinstance(y, tuple | list) and len(y) == 2 and all(isinstance(each, str) for each in y)
    return tuple(y) if is_names else ()


def follow_up_of(table: Table, y: Any, entry: str | None, strata: str | None, first_row: int | None = 0) -> FollowUp:
    if isinstance(y, FollowUp):
        return y
    return FollowUp.checked(*time_and_event(table, y), *entry_and_strata(table, entry, strata), first_row)


def entry_and_strata(table: Table, entry: str | None, strata: str | None) -> tuple[Column | None, Column | None]:
    for role, name, cure in (("entry", entry, " For rows followed from the start, it is 0."), ("strata", strata, "")):
        if name is not None and name not in table:
            raise InputError(f"The model has {role}={name!r}, but these rows lack that column.{cure}")
    return None if entry is None else table[entry], None if strata is None else table[strata]


def time_and_event(table: Table, y: Any) -> tuple[Column, Column]:
    if names := named_columns(y):
        if names[0] == names[1]:
            raise InputError(f"The time and the event must be two columns, not both {names[0]!r}.")
        return table[names[0]], table[names[1]]
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        found = Table(fields, len(y), lambda _, name: as_column(name, y[name]))
    elif isinstance(y, tuple) and len(y) == 2 and all(np.ndim(each) == 1 for each in y):
        found = as_table({"time": y[0], "event": y[1]})
    elif isinstance(y, str) or y is None or len(getattr(y, "shape", None) or np.shape(y)) != 2:
        raise InputError(f"A survival model requires y to be passed as {_FORMS}.")
    else:
        found = as_table(y)
    if len(found.names) != 2:
        raise InputError(
            f"y has {len(found.names)} columns. It must be {_FORMS}. For late entry, name a column as entry."
        )
    found = found if found.named else found.renamed(["time", "event"])
    first, second = (found[name] for name in found.names)
    # scikit-survival puts the event first, as booleans.
    return (second, first) if isinstance(first, Levels) and first.levels == (False, True) else (first, second)


def _meaning(level: Level) -> bool | None:
    """Whether a word is an event, or None if that is not known."""
    words = re.findall(r"[a-z]+", str(level).casefold())
    if any(map(_NO_EVENT.fullmatch, words)):
        return False
    return True if any(map(_EVENT.fullmatch, words)) else None


def choose_events(name: str, levels: Sequence[Level], pos_label: Level | None) -> tuple[Level, ...]:
    """Which of the values that occur in the event's column are the event."""
    if pos_label is not None:
        if pos_label not in levels:
            raise unknown(f"There are no events: among the values of {name!r}, pos_label", pos_label, levels)
        return (levels[levels.index(pos_label)],)
    cure = "Say which is the event with pos_label (--positive)."
    if all(str(each) in _CODES for each in levels):
        if _meaning(name) is False or re.search(r"(?i)cens|cnsr", name):
            raise InputError(f"By its name, {name!r} may mark the rows without an event. {cure}")
        numbers = {each: _CODES[str(each)] for each in levels}
        if set(numbers.values()) in ({0}, {1}, {2}, {0, 1}, {1, 2}):
            return tuple(each for each in levels if numbers[each] == max(1, *numbers.values()))
    else:
        meanings = [_meaning(each) if isinstance(each, str) else None for each in levels]
        if None not in meanings or (len(levels) == 2 and meanings.count(None) == 1):
            return tuple(
                each for each, own in zip(levels, meanings, strict=True) if own or (own is None and False in meanings)
            )
    raise InputError(f"The event {name!r} holds {listed(levels)}. {cure} All others then count as censored.")


def _speaks_for_itself(column: Levels, timing: Timing) -> bool:
    """Booleans do in place of any other codes, and 0 and 1 in place of words. In Python those two pairs are equal."""
    if column.levels != (False, True) or isinstance(timing.events[0], bool):
        return False
    if not isinstance(column.levels[0], bool):
        return isinstance(timing.events[0], str)
    if 0 in timing.events:
        raise InputError(f"The event {column.name!r} holds booleans, but in training 0 was the event. Give it as then.")
    return True


def event_flags(column: Levels, timing: Timing) -> Array:
    """For each row. A value that training never met is refused, unless it speaks for itself."""
    events: Collection[Level] = timing.events
    if _speaks_for_itself(column, timing):
        events = (True,)
    elif strangers := [
        level
        for level, count in zip(column.levels, np.bincount(column.codes, minlength=len(column.levels)), strict=True)
        if count
        and level not in (*events, *timing.censored)
        and (timing.censored or not (level == 0 or _meaning(level) is False))
    ]:
        raise InputError(
            f"The event {column.name!r} holds {listed(strangers, 3)}, but in training it held "
            f"{listed([*timing.censored, *events])}."
        )
    return column.recoded([level in events for level in column.levels], False, bool)
