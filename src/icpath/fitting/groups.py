"""The search for a fit's groups, where the user names none: an identifier that repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.binning.rows.repeats import Suspects
from icpath.fitting.options import Options
from icpath.selection.request import Request
from icpath.solver.declared import Bounds, LinearConstraint, OrderByStrength, Ordering, Signs
from icpath.solver.limits import MaxGroups
from icpath.tables.frames import Table, is_from


def is_automatic(options: Options) -> bool:
    return isinstance(options.groups, str) and options.groups == "auto"


def suspects(request: Request, options: Options, table: Table, *, is_whole: bool) -> Suspects:
    """The features that may hold the groups, by the first rows of `table`. One that an option names does not."""
    arguments = _arguments(options)
    keys = {key for each in arguments if isinstance(each, Mapping) for key in each}
    positions = {key for key in keys if isinstance(key, int | np.integer)}
    # An option with an entry for every column names them all. So does one that counts a linear model's.
    has_list = any(map(_is_by_position, [*arguments, request.solver.start]))
    if has_list or request.ensemble is not None or (request.is_linear and positions):
        return Suspects((), ())
    named = request.named_columns.union(map(str, keys))
    allowed = [name for place, name in enumerate(request.names) if name not in named and place not in positions]
    return Suspects.of(table, allowed, request.names, is_whole)


def with_groups(request: Request, name: str | None) -> Request:
    return replace(request, groups=name, names=tuple(each for each in request.names if each != name))


def _arguments(options: Options) -> list[Any]:
    """Those of the constraints that speak of columns."""
    found: list[Any] = []
    for constraint in options.constraints if isinstance(options.constraints, Sequence) else ():
        match constraint:
            case Bounds():
                found += [constraint.lower, constraint.upper]
            case LinearConstraint(given) | Signs(given) | OrderByStrength(given) | MaxGroups(_, given):
                found.append(given)
            case Ordering():
                found.append(dict.fromkeys(constraint.columns))
    return found


def _is_by_position(given: Any) -> bool:
    if isinstance(given, str) or is_from(given, "pandas", "Series"):
        return False
    return isinstance(given, Sequence) or getattr(given, "ndim", 0) > 0
