"""Scoring one ordinary row without arrays, whose overhead is ten times the work.

Whatever needs a warning, an error or a conversion is declined, and left to the general way.
"""

import datetime as dt
import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from icpath.model.extents import far_limits
from icpath.model.features import Feature
from icpath.model.ramps import Ramp
from icpath.model.scores import Score
from icpath.model.terms import rule_mask
from icpath.tables.columns import Level, to_seconds
from icpath.tables.frames import positional_names

_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "boolean": (bool,),
    "number": (float, int),
    "date": (dt.date, dt.datetime),
}
_PLAIN = {type(None), *(each for own in _TYPES.values() for each in own)}
_EXACT = 2.0**53  # up to this, every whole number is a float


class _Reader(NamedTuple):
    """Of one feature. `added` is by slot, and `known` has the slots of levels or codes; None in either declines."""

    types: tuple[type, ...]
    known: dict[Level, int | None]
    edges: list[float] | None
    low: float
    high: float
    added: list[float | None]

    @classmethod
    def of(cls, feature: Feature, score: Score) -> "_Reader":
        own = [(rule_mask(feature, rule), rule.coef) for rule in score.rules if rule.features == (feature.name,)]
        added = [
            None if slot in feature.unmet else sum(coef for bits, coef in own if bits >> slot & 1)
            for slot in range(feature.missing_slot + 1)
        ]
        # A number that float32 cannot tell from a level or a code is matched by the column's type, which is gone here.
        if not feature.is_numeric:
            levels = feature.slot_of_level.items()
            plain = {each: slot for each, slot in levels if isinstance(each, str) or _is_small_and_whole(each)}
            return cls(_TYPES[feature.value_type], {**plain}, None, 0, 0, added)
        with np.errstate(over="ignore"):
            narrowed = zip(feature.special, np.array(feature.special, dtype=np.float32).tolist(), strict=True)
        low, high = far_limits(feature)
        known = {**feature.slot_of_level} | {twin: None for code, twin in narrowed if twin != code}
        return cls(_TYPES[feature.kind], known, feature.edges.tolist(), max(low, -_EXACT), min(high, _EXACT), added)


class RowScorer:
    """Gives the general way's score to the last bit, or None. `width` is that of any training array."""

    def __init__(self, score: Score, width: int | None) -> None:
        self._intercept, self._names, self._width = score.intercept, list(score.features), width
        self._collar = score.collar
        self._readers = [_Reader.of(feature, score) for feature in score.features.values()]
        places = {name: place for place, name in enumerate(score.features)}
        self._pairs = [
            (rule.coef, [(places[name], rule_mask(score.features[name], rule)) for name in rule.features])
            for rule in score.rules
            if len(rule.features) == 2
        ]
        self._ramps = [
            (term.coef, places[span.feature], span, span.at_missing(score.features[span.feature]))
            for term in score.slopes
            if isinstance(term, Ramp) and term.merges and not score.features[(span := term.spans[0]).feature].special
        ]
        self._is_able = len(self._ramps) == len(score.slopes) and _sums_exactly(
            [score.intercept, *(rule.coef for rule in score.rules)]
        )
        columns = {name: place for place, name in enumerate(positional_names(width or 0))}
        self._columns = np.array([columns[name] for name in places], int) if places.keys() <= columns.keys() else None

    def __call__(self, X: Any) -> float | None:
        if not self._is_able:
            return None
        if type(X) is np.ndarray and X.shape == (1, self._width) and X.dtype.char in "fd" and self._columns is not None:
            return self._score(X.take(self._columns).tolist())
        if type(X) is dict and set(map(type, X.values())) <= _PLAIN and set(map(type, X)) <= {str}:
            return self._score([X.get(name, ...) for name in self._names])
        return None

    def _score(self, values: Sequence[Any]) -> float | None:
        total, slots, numbers = self._intercept, [], []
        for value, (types, known, edges, low, high, added) in zip(values, self._readers, strict=True):
            slot: int | None
            if value is None or value != value:
                slot = len(added) - 1
            elif type(value) not in types:
                return None
            elif edges is None:
                slot = known.get(value)
            elif (value := to_seconds(value) if dt.date in types else value) in known:
                slot = known[value]
            else:
                slot = bisect_left(edges, value) if low <= value <= high else None
            if slot is None or (own := added[slot]) is None:
                return None
            total += own
            slots.append(slot)
            numbers.append(value)
        for coef, ((first, first_bits), (second, second_bits)) in self._pairs:
            total += coef * (first_bits >> slots[first] & second_bits >> slots[second] & 1)
        for coef, place, span, at_missing in self._ramps:
            value = numbers[place]
            total += coef * (at_missing if value is None or math.isnan(value) else span.share(value))
        return min(max(total, self._collar[0]), self._collar[1]) if self._collar else total


def _is_small_and_whole(number: float) -> bool:
    return abs(number) < 2**24 and number == int(number)


def _sums_exactly(numbers: Sequence[float]) -> bool:
    """Whether they add up to the same in any order, as a fit's do."""
    if not all(map(math.isfinite, numbers)):
        return False
    ratios = [float(each).as_integer_ratio() for each in numbers]
    finest = max(below for _, below in ratios)
    return sum(abs(above) * finest // below for above, below in ratios) < _EXACT
