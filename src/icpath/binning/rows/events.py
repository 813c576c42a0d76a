"""Reading a survival target: its columns, and which values are the event, a competing one, or censoring."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.errors import InputError, listed, shell_word, unknown
from icpath.losses.risk_sets import CENSORED, COMPETING, EVENT
from icpath.model.records import Target, Timing
from icpath.tables.columns import Column, Level, Levels, Numbers
from icpath.tables.event_words import ANY_EVENT, NAMED_EVENT, STILL_FOLLOWED, has_word, means_event, words_of
from icpath.tables.follow_up import FollowUp
from icpath.tables.frames import Table, as_column, as_table

# Beside "alive" these may be more censoring, though a customer who is lost has had an event.
_MAY_BE_CENSORED = re.compile(
    r"lost|loss|ltfu|follow(up)?|withdr.w.*|drop.*|(emigrat|mov|transferr)ed|unknown|end|cens.*"
)
_CODES = {"0": 0, "1": 1, "2": 2, "False": 0, "True": 1}
_NAME_THE_EVENT = "Say which is the event with pos_label (--positive)."
_FORMS = "the names of two columns, as in ('time', 'event'); a structured array; or two columns, the time first"


def named_columns(y: Any) -> tuple[str, ...]:
    """The time's and the event's, if that is how `y` is given."""
    is_names = isinstance(y, tuple | list) and len(y) == 2 and all(isinstance(each, str) for each in y)
    return tuple(y) if is_names else ()


def is_follow_up(y: Any) -> bool:
    """Whether `y` has one of the forms of a time and an event."""
    is_pair = bool(named_columns(y)) or (isinstance(y, tuple) and len(y) == 2 and np.ndim(y[0]) == 1)
    return is_pair or bool(getattr(getattr(y, "dtype", None), "names", None)) or getattr(y, "shape", ())[1:] == (2,)


def follow_up_of(table: Table, y: Any, entry: str | None, strata: str | None, first_row: int | None = 0) -> FollowUp:
    if isinstance(y, FollowUp):
        return y
    return FollowUp.checked(*_time_and_event(table, y), *_entry_and_strata(table, entry, strata), first_row)


def recorded_follow_up(target: Target, table: Table, y: Any, *, may_wait: bool = False) -> FollowUp:
    """As a model's training rows gave it. One fitted on dates also takes days, from a column of another name."""
    if isinstance(y, FollowUp):
        return y
    timing = target.timing
    assert timing is not None
    time, event = _time_and_event(table, target.columns[:2] if y is None else y)
    is_dated = isinstance(time, Numbers) and time.is_date
    if not time.missing().all() and is_dated != timing.from_dates and (is_dated or time.name == target.name):
        # Numbers in place of dates may be a spreadsheet's serial numbers, and a model's unit need not be days.
        fitted = "dates" if timing.from_dates else "times since the start"
        raise InputError(f"The model was fitted on {fitted}, which {time.name!r} does not hold in these rows.")
    entry = None if timing.from_dates and not is_dated else timing.entry
    return FollowUp.checked(time, event, *_entry_and_strata(table, entry, timing.strata), may_wait=may_wait)


def _entry_and_strata(table: Table, entry: str | None, strata: str | None) -> tuple[Column | None, Column | None]:
    for role, name, cure in (("entry", entry, " It says when each row's follow-up starts."), ("strata", strata, "")):
        if name is not None and name not in table:
            raise InputError(f"The model has {role}={name!r}, but these rows lack that column.{cure}")
    return None if entry is None else table[entry], None if strata is None else table[strata]


def _time_and_event(table: Table, y: Any) -> tuple[Column, Column]:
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


def with_values_read(
    timing: Timing, levels: Sequence[Level], pos_label: Level | None, censored: Sequence[Level] | None
) -> Timing:
    """With each value that occurs in the event's column as the event, as censoring, or else as a competing event."""
    name = timing.event
    if pos_label is not None:
        if pos_label in (censored or ()):
            raise InputError(f"{pos_label!r} cannot be both the event (pos_label) and censored.")
        if pos_label not in levels:
            raise unknown(f"There are no events: among the values of {name!r}, pos_label", pos_label, levels)
        events = [levels[levels.index(pos_label)]]
    else:
        events = _plain_events(name, levels, censored)
    others = [each for each in levels if each not in events]
    if censored is None:
        censored = _choose_censored(name, others, events)
    return replace(
        timing,
        events=tuple(events),
        censored=tuple(each for each in others if each in censored),
        competing=tuple(each for each in others if each not in censored),
    )


def _plain_events(name: str, levels: Sequence[Level], censored: Sequence[Level] | None) -> list[Level]:
    """The values that are plainly the event: all that are not censored, the higher code, or the words for one."""
    if censored is not None:
        others = [each for each in levels if each not in censored]
        if len(others) < 2 or all(map(means_event, others)):
            return others
    elif all(str(each) in _CODES for each in levels):
        if means_event(name) is False or re.search(r"(?i)cens|cnsr", name):
            raise InputError(f"By its name, {name!r} may mark the rows without an event. {_NAME_THE_EVENT}")
        codes = {_CODES[str(each)] for each in levels}
        if not codes >= {0, 2}:
            return [each for each in levels if _CODES[str(each)] == max(1, *codes)]
    else:
        meanings = list(map(means_event, levels))
        if None not in meanings or meanings in ([None, True], [True, None]):
            return list(compress(levels, meanings))
        if meanings in ([None, False], [False, None]):
            return [levels[meanings.index(None)]]
    raise InputError(f"The event {name!r} holds {listed(levels)}. {_NAME_THE_EVENT}")


def _choose_censored(name: str, others: Sequence[Level], events: Sequence[Level]) -> Sequence[Level]:
    """Which of the values that are not the event only end the follow-up."""
    if len(others) < 2:  # censoring, unless it is plainly another event, as death is beside relapse
        is_named = False not in map(means_event, events)
        return [each for each in others if not (is_named and means_event(each) and has_word(each, NAMED_EVENT))]
    found = [each for each in others if each in (0, "0") or means_event(each) is False]
    # Words such as "no" are not enough: "no relapse" is censored, but "death, no relapse" is not.
    is_plain = all(_is_plainly_censored(each, is_alone=len(found) == 1) for each in found)
    if found and is_plain and not any(has_word(each, _MAY_BE_CENSORED) for each in others if each not in found):
        return found
    example = (found or others)[0]
    raise InputError(
        f"Beside the event, {name!r} holds {listed(others)}. Say which of these only end the follow-up, as in "
        f"censored=[{example!r}] (--censored {shell_word(str(example))}, which can be repeated). The others are then "
        "competing events, after which the event can no longer happen."
    )


def _is_plainly_censored(level: Level, *, is_alone: bool) -> bool:
    if level in (0, "0") or (has_word(level, STILL_FOLLOWED) and not has_word(level, ANY_EVENT)):
        return True
    return is_alone and len(words_of(level)) <= 2 and "non" not in words_of(level)


def _speaks_for_itself(column: Levels, timing: Timing) -> bool:
    """Booleans do in place of any other codes, and 0 and 1 in place of words. In Python those two pairs are equal."""
    if column.levels != (False, True) or isinstance(timing.events[0], bool):
        return False
    if timing.competing:  # two values cannot tell three endings apart
        if isinstance(column.levels[0], bool):
            raise InputError(
                f"The event {column.name!r} holds booleans, which cannot show the competing {listed(timing.competing)}."
            )
        return False
    if not isinstance(column.levels[0], bool):
        return isinstance(timing.events[0], str)
    if 0 in timing.events:
        raise InputError(f"The event {column.name!r} holds booleans, but in training 0 was the event. Give it as then.")
    return True


def endings_of_levels(column: Levels, timing: Timing) -> list[int]:
    """How each value ends a risk interval. One that training never met is refused, unless it speaks for itself."""
    events: Collection[Level] = timing.events
    if _speaks_for_itself(column, timing):
        events = (True,)
    else:
        known = [*timing.censored, *events, *timing.competing]
        held = compress(column.levels, np.bincount(column.codes))
        strangers = [each for each in held if each not in known]
        if not timing.censored:  # then training could not show how censoring is written
            strangers = [each for each in strangers if each != 0 and means_event(each) is not False]
        if strangers:
            raise InputError(
                f"The event {column.name!r} holds {listed(strangers, 3)}, but in training it held {listed(known)}."
            )
    endings = dict.fromkeys(timing.competing, COMPETING) | dict.fromkeys(events, EVENT)
    return [endings.get(level, CENSORED) for level in column.levels]


def row_endings(outcome: FollowUp, timing: Timing) -> Array:
    """A competing event at the very entry counts as censoring, since the row is never at risk."""
    endings = outcome.event.recoded(endings_of_levels(outcome.event, timing), CENSORED, np.int8)
    if timing.competing and outcome.entry:
        endings[(endings == COMPETING) & (outcome.at_risk == 0)] = CENSORED
    return endings
