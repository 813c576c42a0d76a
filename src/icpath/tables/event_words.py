"""What the name of an outcome, such as "dead" or "good", says about whether it is an event."""

import re

from icpath.tables.columns import Level

NAMED_EVENT = re.compile(
    r"dead|died|death|deceased|expired|fail(ed|ure)?|default(ed)?|relapsed?|recurr(ed|ence)|progress(ed|ion)"
    r"|churn(ed)?|lapsed?"
)
ANY_EVENT = re.compile(NAMED_EVENT.pattern + r"|event|bad|yes|y|true|t")
STILL_FOLLOWED = re.compile(r"alive|living|surviv(ed|or)|censored|active|current|ongoing")
_GOOD = re.compile(STILL_FOLLOWED.pattern + r"|good")
_NO_EVENT = re.compile(_GOOD.pattern + r"|no|not|non|none|free|n|false|f")


def words_of(level: Level) -> list[str]:
    return re.findall(r"[a-z]+", str(level).casefold())


def has_word(level: Level, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words_of(level)))


def means_event(level: Level) -> bool | None:
    """None if that is not known."""
    if has_word(level, _NO_EVENT):
        return False
    return True if has_word(level, ANY_EVENT) else None


def sounds_more_like_an_event(level: Level, than: Level) -> bool:
    ranks = [False, None, True]
    return ranks.index(means_event(level)) > ranks.index(means_event(than))


def is_surely_worse(level: Level, than: Level) -> bool:
    """A negation alone does not say: "not fraud" is good, but "not approved" is bad."""
    return sounds_more_like_an_event(level, than) and (bool(means_event(level)) or has_word(than, _GOOD))
