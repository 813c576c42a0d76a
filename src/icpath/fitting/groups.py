"""The column of a fit's groups: the one that the user names, or an identifier that repeats."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from icpath.binning.directions import by_name
from icpath.binning.rows.repeats import Suspects
from icpath.errors import InputError
from icpath.fitting.options import LinearOptions, Options
from icpath.solver.declared import Bounds, LinearConstraint, OrderByStrength, Ordering, Signs
from icpath.solver.limits import MaxGroups
from icpath.tables.frames import Table, is_from

_OF_FEATURES = ("directions", "include", "slopes", "candidates", "bounds")
_OF_COLUMNS = (*_OF_FEATURES, "categorical_features", "special_values")


def is_automatic(options: Options) -> bool:
    return isinstance(options.groups, str) and options.groups == "auto"


def given_groups(options: Options, columns: Sequence[str]) -> str | None:
    """The column that the user named, if any."""
    if options.groups is None or is_automatic(options):
        return None
    if isinstance(options.groups, bool) or not isinstance(options.groups, str | int | np.integer):
        raise InputError(f"groups must be 'auto', None or the name of one column of X, not {options.groups!r:.80}.")
    (name,) = by_name("groups", {options.groups: None}, columns)
    for option in _OF_FEATURES:
        if name in _among(_keys(option, getattr(options, option, None)), columns):
            raise InputError(f"{name!r} holds the groups, so it is no feature and {option} cannot name it.")
    return name


def suspects(
    options: Options, table: Table, columns: Sequence[str], roles: Iterable[str | None], is_whole: bool
) -> Suspects:
    """From the first rows of `table`. A column that has a role, or that an option names, is no identifier."""
    taken = set(roles)
    features = [name for name in columns if name not in taken]
    if _counts_on_places(options):
        return Suspects((), ())
    keys = [key for option in _OF_COLUMNS for key in _keys(option, getattr(options, option, None))]
    named = _among(keys, columns) | _among(_constrained(options), features)
    return Suspects.of(table, [name for name in features if name not in named], features, is_whole)


def _keys(option: str, given: Any) -> list[Any]:
    """The columns that an option names. It is checked later, so whatever is amiss names none."""
    if isinstance(given, Mapping) or (option == "directions" and is_from(given, "pandas", "Series")):
        return list(given.keys())
    if option not in ("include", "slopes", "categorical_features"):
        return []
    return [given] if isinstance(given, str) else list(given) if hasattr(given, "__len__") else []


def _among(keys: Iterable[Any], columns: Sequence[str]) -> set[str]:
    places = {key for key in keys if isinstance(key, int | np.integer)}
    texts = set(map(str, keys))
    return {name for at, name in enumerate(columns) if name in texts or places & {at, at - len(columns)}}


def _constraints(options: Options) -> Sequence[Any]:
    return options.constraints if isinstance(options.constraints, Sequence) else [options.constraints]


def _arguments(constraint: Any) -> list[Any]:
    """Those of a constraint that speak of columns."""
    match constraint:
        case Bounds():
            return [constraint.lower, constraint.upper]
        case LinearConstraint():
            return [constraint.matrix]
        case Signs():
            return [constraint.directions]
        case Ordering():
            return [dict.fromkeys(constraint.columns)]
        case OrderByStrength() | MaxGroups():
            return [constraint.groups]
    return []


def _constrained(options: Options) -> list[Any]:
    given = (each for constraint in _constraints(options) for each in _arguments(constraint))
    return [key for each in given if isinstance(each, Mapping) for key in each]


def _counts_on_places(options: Options) -> bool:
    """Whether an option has an entry for every column, which names them all as features."""
    given = [options.directions, *(each for constraint in _constraints(options) for each in _arguments(constraint))]
    if isinstance(options, LinearOptions):
        given.append(getattr(options.solver, "start", None))
        if any(isinstance(key, int | np.integer) for key in _constrained(options)):
            return True
    elif not isinstance(options.candidates, str | Mapping):  # a tree ensemble
        return True
    lists = (each for each in given if not isinstance(each, str | Mapping) and not is_from(each, "pandas", "Series"))
    return any(isinstance(each, Sequence) or getattr(each, "ndim", 0) for each in lists)
