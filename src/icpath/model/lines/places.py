"""A place on a feature, as a pin or a base names it: a number, a date in seconds, a level, or None for missing."""

import datetime as dt
import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.errors import InputError, check_number
from icpath.model.conditions import number_text
from icpath.model.features import OTHER, UNSEEN, Feature
from icpath.model.ramps import factor_at
from icpath.model.terms import Term
from icpath.tables.columns import Level, is_missing, plain_level, to_seconds

Place = Level | None
_LEAST_FACTOR = 1e-9  # a place this little past a knot is at the knot


def position(feature: Feature, value: Any) -> float:
    """A user's number or date on the scale of the feature's cuts."""
    if not feature.is_numeric:
        raise InputError(f"{feature.name!r} holds levels, so it has no thresholds.")
    if feature.stored_as == "duration" and isinstance(value, dt.timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    if feature.kind == "number":
        return check_number(f"A value of {feature.name!r}", value, largest=sys.float_info.max)
    try:
        return to_seconds(value)
    except (ValueError, AttributeError):
        raise InputError(f"{feature.name!r} holds dates, such as 2020-12-31, not {value!r}.") from None


def position_text(feature: Feature, value: float) -> str:
    return number_text(value, feature.kind == "date")


def place_of(feature: Feature, value: Any) -> Place:
    at = None if is_missing(value) else position(feature, value) if feature.is_numeric else plain_level(value)
    if slot_at(feature, at) == UNSEEN:
        raise InputError(f"{feature.name!r} has no level {value!r}.")
    return at


def ordinary_slots(feature: Feature) -> list[int]:
    """Those whose scores the fitted terms alone decide, and from which the table may therefore count."""
    slots = range(feature.missing_slot + 1)
    return [slot for slot in slots if slot not in feature.unseen and slot not in feature.neutral_slots]


def slot_at(feature: Feature, at: Place) -> int:
    if at is None:
        return feature.missing_slot
    if not feature.is_numeric:
        if isinstance(at, str) and at in feature.slot_of_level:
            return feature.slot_of_level[at]
        if isinstance(at, str) and at.rstrip("'") == OTHER:
            return UNSEEN if feature.other_slot is None else feature.other_slot
    elif at in feature.special:
        return feature.slot_of_level[at]
    if feature.is_numeric and not isinstance(at, str):
        return int(feature.edges.searchsorted(float(at)))
    return feature.slot_of(at)


def place_in(feature: Feature, slot: int) -> Place:
    """Some place that lies in a slot."""
    if slot == feature.missing_slot:
        return None
    if feature.has_other_slot and slot == feature.other_slot:
        spelling = OTHER
        while spelling in feature.slot_of_level:
            spelling += "'"
        return spelling
    if slot >= feature.n_main:
        return feature.special[slot - feature.n_main]
    if not feature.is_numeric:
        return (*feature.groups, feature.rare)[slot][0]
    if not feature.cuts:
        return 0.5
    edges = feature.edges.tolist()
    at = edges[slot] if slot < len(edges) else math.nextafter(edges[-1], math.inf)
    while at in feature.special:
        at = math.nextafter(at, -math.inf if slot < len(edges) else math.inf)
    return float(at)


def factors_at(feature: Feature, terms: Sequence[Term], at: Place) -> Floats:
    """How much of each term's coefficient counts towards the feature's own lines at a place."""
    slot, value = slot_at(feature, at), float(at or 0) if feature.is_numeric else math.nan
    own = [term.merges and term.features[0] == feature.name for term in terms]
    factors = np.zeros(len(terms))
    factors[own] = [factor_at(term, feature, slot, value) for term in itertools.compress(terms, own)]
    return np.where(factors < _LEAST_FACTOR, 0.0, factors)
