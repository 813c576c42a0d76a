"""From a column's profile to its bins. A binned column is a `Feature` with many slots."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.profiles import LevelProfile, NumberProfile, Profile
from icpath.binning.thresholds import equal_weight_ends, quantile_ends, round_cuts
from icpath.errors import InputError
from icpath.model.features import MOST_BINS, YEARS_1_TO_9999, Feature
from icpath.model.terms import SECONDS_A_DAY
from icpath.tables.columns import Level, is_missing, plain_level

MOST_SPECIAL = 30
_OUTER_MARGIN = 0.1  # of the way from the median to an extreme value: how far beyond it a knot may lie
_MOST_POOLED_SHARE = 0.1  # of the rows: a pool this small hides little, and the other levels may keep their names


def choose_bins(
    profile: Profile,
    special: Sequence[Level],
    cuts: Floats | None,
    least_weight: float,
    most_levels: int,
    closed: str = "right",
    has_ramps: bool = False,
    has_bands: bool = False,
) -> Feature:
    """`cuts`, if given, are used as they are. Levels below `least_weight` or past `most_levels` are pooled.

    With `has_bands`, a column that would lose much by that gets all its levels pooled, for banding later.
    """
    if isinstance(profile, LevelProfile):
        if cuts is not None:
            raise InputError(f"Cut points were given for {profile.name!r}, which holds levels, not numbers.")
        return _level_bins(profile, special, least_weight, most_levels, has_bands)
    if profile.is_date and special:
        raise InputError(f"Special values were given for {profile.name!r}, which holds dates.")
    if profile.is_date and not (
        YEARS_1_TO_9999[0] <= profile.values.min(initial=0) <= profile.values.max(initial=0) <= YEARS_1_TO_9999[1]
    ):
        raise InputError(f"Column {profile.name!r} holds dates outside the years 1 to 9999. Make those missing.")
    if any(isinstance(code, str) for code in special):
        if not profile.is_empty:
            raise InputError(
                f"Column {profile.name!r} holds numbers, so its special values must be numbers, not {list(special)}."
            )
        special = ()
    room = MOST_BINS - len(special)
    if cuts is None:
        cuts = _round_quantiles(profile, room - 2 if has_ramps else room, closed)
        cuts = _with_outer_cuts(cuts, profile, least_weight) if has_ramps and len(cuts) else cuts
    elif len(cuts) >= room:
        raise InputError(f"{len(cuts)} cut points were given for {profile.name!r}, but the limit is {room - 1}.")
    kind = "date" if profile.is_date else "number"
    return Feature(
        profile.name, kind, cuts=() if profile.is_empty else tuple(cuts.tolist()), special=tuple(special), closed=closed
    )


def special_codes(name: str, codes: Any) -> tuple[Level, ...]:
    codes = [codes] if isinstance(codes, str) or not isinstance(codes, Iterable) else codes
    plain = tuple(
        dict.fromkeys(
            plain_level(float(str(code)) if isinstance(code, np.floating) else code)
            for code in codes
            if not is_missing(code)
        )
    )
    if len(plain) > MOST_SPECIAL or any(code in (np.inf, -np.inf) for code in plain):
        raise InputError(f"The special values of {name!r} must be finite, and at most {MOST_SPECIAL}.")
    return plain


def fitting_codes(profile: Profile, codes: Sequence[Level]) -> tuple[Level, ...]:
    """Of codes that were given for all columns, those that suit this one.

    A column of numbers takes every number. Levels take those that they hold, as numbers or as text.
    """
    if isinstance(profile, NumberProfile):
        return () if profile.is_date else tuple(code for code in codes if not isinstance(code, str))
    spellings = set(map(str, codes))
    return tuple(level for level in sorted(profile.weights or ()) if str(level) in spellings)


def _round_quantiles(profile: NumberProfile, count: int, closed: str) -> Floats:
    """One cut from each quantile to the next, so that every round number worth trying is among them."""
    ends = profile.values[quantile_ends(profile.weights, count)]
    return np.asarray(round_cuts(ends[:-1], ends[1:], profile.is_date, closed)[0])


def _with_outer_cuts(cuts: Floats, profile: NumberProfile, least_weight: float) -> Floats:
    """With cuts from which a ramp can take in all values: at an extreme one that is common, or else just beyond it."""
    least, greatest = profile.least, float(profile.values[-1])
    middle = float(profile.values[profile.weights.cumsum().searchsorted(profile.weights.sum() / 2)])

    def beyond(extreme: float, side: int) -> list[float]:
        if np.isfinite(extreme) and profile.weights[profile.values == extreme].sum() >= least_weight * (1 - 1e-9):
            return [extreme]
        margin = _OUTER_MARGIN * (abs(extreme - middle) or greatest - least)
        if profile.is_date:  # whole days stay whole
            margin = min(
                math.ceil(margin / SECONDS_A_DAY) * SECONDS_A_DAY,
                extreme - YEARS_1_TO_9999[0],
                YEARS_1_TO_9999[1] - extreme,
            )
        below, above = sorted([extreme, extreme + side * margin])
        if not -np.inf < below < above < np.inf:
            return []
        return [
            round_cuts(np.array([below]), np.array([above]), profile.is_date, "left" if side < 0 else "right")[0, 0]
        ]

    return np.array(
        [*(beyond(least, -1) if least < cuts[0] else []), *cuts, *(beyond(greatest, 1) if greatest > cuts[-1] else [])]
    )


def _level_bins(
    profile: LevelProfile, special: Sequence[Level], least_weight: float, most_levels: int, has_bands: bool
) -> Feature:
    assert profile.weights is not None
    if len({isinstance(level, str) for level in [*profile.weights, *special]}) > 1:
        raise InputError(f"The special values of {profile.name!r}, {list(special)}, are not of the type of its levels.")
    weights = {level: weight for level, weight in profile.weights.items() if level not in special}
    if not weights:
        return Feature(profile.name, "category", special=tuple(special))
    if profile.ordered:  # neighbours are joined, never pooled, so that the order stands
        levels = list(weights)
        ends = equal_weight_ends(np.array(list(weights.values())) + 1e-9, MOST_BINS - len(special)) + 1
        groups = tuple(tuple(levels[start:end]) for start, end in zip([0, *ends[:-1]], ends, strict=True))
        return Feature(profile.name, "ordered", groups=groups, special=tuple(special))
    by_weight = sorted(weights, key=lambda level: (-round(weights[level], 6), level))
    named = [level for level in by_weight[:most_levels] if weights[level] >= least_weight * (1 - 1e-9)]
    if len(named) == len(by_weight) - 1:  # a pool of one would only hide its name
        named = by_weight
    elif has_bands and len(by_weight) > most_levels:
        pooled = [weights[level] for level in by_weight[len(named) :]]
        if pooled[0] >= least_weight * (1 - 1e-9) or sum(pooled) > _MOST_POOLED_SHARE * sum(weights.values()):
            named = []
    groups, rare = tuple((level,) for level in sorted(named)), tuple(sorted(by_weight[len(named) :]))
    return Feature(profile.name, "category", groups=groups, rare=rare, special=tuple(special))
