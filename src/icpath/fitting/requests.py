"""From a fit's options to a checked request."""

import datetime as dt
import json
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import fields, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.bins import special_codes
from icpath.binning.directions import by_name, direction_word
from icpath.binning.rows.partitions import Batch
from icpath.binning.rows.weights import WEIGHT_KINDS
from icpath.errors import ConstraintError, InputError, check_choice, check_count, check_number, counted, listed
from icpath.losses.base import Loss
from icpath.losses.choice import check_linear
from icpath.model.additive import ON_UNSEEN
from icpath.model.lines.directions import BENDS
from icpath.model.records import Limits, Offset
from icpath.selection.limits import rule_limits
from icpath.selection.linear.fit import LinearRequest
from icpath.selection.request import Request
from icpath.solver.constraints import checked_constraints
from icpath.solver.declared import check_interval, linear_sign
from icpath.solver.region.joined import constraint_name
from icpath.solver.settings import ICP, changed_options, checked_solver
from icpath.tables.columns import Level, plain_level, to_seconds
from icpath.tables.frames import is_from

MOST_COLUMNS = 100_000
_ROLES = ("offset", "exposure", "entry", "strata", "groups")  # the options that name a column of X which is no feature


def offsets_of(options: Any, columns: Sequence[str], loss: Loss) -> tuple[Offset, ...]:
    found = []
    for option in ("exposure", "offset"):
        if (column := getattr(options, option, None)) is None:
            continue
        if option == "exposure" and not loss.link.multiplies:
            raise InputError(f"exposure needs a loss with a log link (poisson, gamma or tweedie), not {loss.name!r}.")
        if not isinstance(column, str | int | np.integer):
            raise InputError(f"{option} must be the name of a column of X, so that scoring finds it too.")
        found += [Offset(name, option == "exposure") for name in by_name(option, {column: None}, columns)]
    if len({each.column for each in found}) < len(found):
        raise InputError(f"{found[0].column!r} cannot be both the exposure and the offset.")
    return tuple(found)


def timing_columns(options: Any, columns: Sequence[str]) -> tuple[str | None, str | None]:
    """A survival fit's entry and strata."""

    def column(option: str) -> str | None:
        if (given := getattr(options, option, None)) is None:
            return None
        if not isinstance(given, str | int | np.integer):
            raise InputError(f"{option} must be the name of one column of X, not {given!r:.80}.")
        return next(iter(by_name(option, {given: None}, columns)))

    return column("entry"), column("strata")


def _class_order(options: Any, loss: Loss) -> tuple[Level, ...] | None:
    given, is_ordered = getattr(options, "class_order", None), loss.has_baseline and loss.classifies
    if is_ordered and options.pos_label is not None:
        raise InputError("Ordered classes have no pos_label: a higher score means a later class. See class_order.")
    if given is None:
        return None
    if not is_ordered:
        raise InputError(f"class_order applies only to the ordinal loss, not to {loss.name!r}.")
    order = () if isinstance(given, str | Set) or not isinstance(given, Iterable) else tuple(map(plain_level, given))
    if len(set(order)) < max(len(order), 2):
        raise InputError(f"class_order must list each class once, from lowest to highest, not {given!r:.200}.")
    return order


def make_request(
    options: Any,
    loss: Loss,
    columns: Sequence[str],
    named: bool,
    target_name: str,
    offsets: tuple[Offset, ...],
    groups: str | None,
    batch: Batch | None,
) -> Request:
    """`batch` is all the rows, if they are in memory."""
    taken = [*(each.column for each in offsets), *filter(None, timing_columns(options, columns))]
    if len(set(taken)) < len(taken):
        raise InputError(f"The offset, the entry and the strata must be different columns, not {listed(taken)}.")
    names = [name for name in columns if name not in taken and name != groups]
    if not names or len(names) > MOST_COLUMNS:
        raise InputError(
            f"A rule model needs 1 to {MOST_COLUMNS:,} columns beside the target and any offset or groups, "
            f"but there are {len(names):,}."
        )
    solver, max_rules = checked_solver(options.solver), options.max_rules
    check_choice("on_unseen", options.on_unseen, ON_UNSEEN)
    check_choice("closed", options.closed, ("right", "left"))
    check_choice("weight_kind", options.weight_kind, WEIGHT_KINDS)
    rate = (
        None if options.false_discovery is None else check_number("false_discovery", options.false_discovery, above=0)
    )
    if rate is not None and rate >= 1:
        raise InputError(f"false_discovery must lie between 0 and 1, not {rate:g}. None lifts the screen.")
    if isinstance(max_rules, str):
        check_choice("max_rules", max_rules, ["auto"])
    elif max_rules is not None:
        max_rules = check_count("max_rules", max_rules)
    if check_count("max_conditions", options.max_conditions, 1) > 2:
        raise InputError(f"max_conditions must be 1 or 2, not {options.max_conditions}.")
    _refuse_impossible(options, loss, solver, in_memory=batch is not None)

    limits = replace(_limits(options), max_rules=max_rules if isinstance(max_rules, int) else None)
    cuts, exact = _cuts(options, columns, names, batch)
    directions, categorical, special = _column_options(options, columns)
    return Request(
        names=tuple(names if exact else [name for name in names if name in cuts] or names[:1]),
        width=None if named else len(columns),
        target_name=target_name,
        loss=loss,
        pos_label=_pos_label(options),
        censored=_censored(options),
        class_order=_class_order(options, loss),
        class_weight=getattr(options, "class_weight", None),
        offsets=offsets,
        directions=directions,
        categorical=categorical,
        special=special,
        special_for_all=not isinstance(options.special_values, Mapping),
        cuts=cuts,
        cuts_are_exact=exact,
        closed=options.closed,
        false_discovery=rate,
        include=_included(options, names, limits, solver),
        weight_kind=options.weight_kind,
        boosting=isinstance(options.candidates, str) and options.candidates == "boosting",
        max_rules=max_rules if exact or cuts else 0,
        pairs=options.max_conditions == 2,
        slopes=_slopes(options, names, directions, solver),
        limits=rule_limits(limits, options.constraints, names),
        ridge=_optional(options, "ridge"),
        rule_cost=_optional(options, "rule_cost"),
        min_support=_optional(options, "min_support"),
        solver=solver,
        random_state=options.random_state,
        settings=_settings(options),
        groups=groups,
    )


def linear_request(
    options: Any, loss: Loss, columns: Sequence[str], named: bool, offsets: tuple[Offset, ...], groups: str | None
) -> LinearRequest:
    check_choice("weight_kind", options.weight_kind, WEIGHT_KINDS)
    check_choice("on_unseen", options.on_unseen, ON_UNSEEN)
    check_linear(loss)
    if not isinstance(options.fit_intercept, bool | np.bool_):
        raise InputError(f"fit_intercept must be True or False, not {options.fit_intercept!r}.")
    given, categorical, special = _column_options(options, columns)
    bounds, fixed = by_name("bounds", options.bounds or {}, columns), {each.column for each in offsets}
    if clashing := fixed & {*bounds, *(given if isinstance(options.directions, Mapping) else ())}:
        raise InputError(f"{min(clashing)!r} is the offset, so it takes no direction or bounds.")
    names = [name for name in columns if name not in fixed and name != groups]
    words = dict.fromkeys(names, given) if isinstance(given, str) else {name: given.get(name, "auto") for name in names}
    for word in set(words.values()):
        linear_sign(word, 0.0)
    return LinearRequest(
        names=names,
        width=None if named else len(columns),
        loss=loss,
        pos_label=_pos_label(options),
        class_weight=getattr(options, "class_weight", None),
        offsets=offsets,
        directions={name: "auto" if word == "monotone" else word for name, word in words.items()},
        names_directions=not isinstance(given, str),
        bounds={name: check_interval(f"The bounds on {name!r}", ends) for name, ends in bounds.items()},
        categorical=categorical,
        special=special,
        special_for_all=not isinstance(options.special_values, Mapping),
        constraints=checked_constraints(options.constraints),
        limits=replace(_limits(options), has_intercept=bool(options.fit_intercept)),
        min_support=_optional(options, "min_support"),
        ridge=check_number("ridge", options.ridge, least=0),
        solver=options.solver,
        random_state=options.random_state,
        settings=_settings(options),
        weight_kind=options.weight_kind,
        groups=groups,
    )


def _included(options: Any, names: Sequence[str], limits: Limits, solver: ICP) -> frozenset[str]:
    given = (
        [options.include] if isinstance(options.include, str) else () if options.include is None else options.include
    )
    included = frozenset(by_name("include", dict.fromkeys(given), names))
    if included and solver.order != "newton":
        raise InputError(f"include needs the default order, not {solver.order!r}.")
    for option, most in (("max_rules", limits.max_rules), ("max_features", limits.max_features)):
        if most is not None and most < len(included):
            raise ConstraintError(
                f"include, with {counted(len(included), 'feature')}, and {option}={most} cannot hold together."
            )
    return included


def _slopes(
    options: Any, names: Sequence[str], directions: str | Mapping[str, str], solver: ICP
) -> bool | frozenset[str]:
    given = [options.slopes] if isinstance(options.slopes, str) else options.slopes
    if not isinstance(given, bool | np.bool_ | Iterable) or isinstance(given, Mapping):
        raise InputError(f"slopes must be True, False or a list of columns, not {given!r}.")
    slopes = frozenset(by_name("slopes", dict.fromkeys(given), names)) if isinstance(given, Iterable) else bool(given)
    words = [directions] if isinstance(directions, str) else directions.values()
    if (slopes or BENDS.keys() & words) and solver.order != "newton":
        raise InputError(f"slopes, and convex or concave directions, need the default order, not {solver.order!r}.")
    return slopes


def _optional(options: Any, name: str) -> float | None:
    value = getattr(options, name)
    return None if value is None else check_number(name, value, least=0)


def _limits(options: Any) -> Limits:
    most = None if options.max_features is None else check_count("max_features", options.max_features)
    return Limits(max_features=most, max_l1=_optional(options, "max_l1"), max_l2=_optional(options, "max_l2"))


def _pos_label(options: Any) -> Level | None:
    return None if getattr(options, "pos_label", None) is None else plain_level(options.pos_label)


def _censored(options: Any) -> tuple[Level, ...] | None:
    given = getattr(options, "censored", None)
    if given is None:
        return None
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(map(plain_level, values))


def _settings(options: Any) -> str:
    given = {each.name: getattr(options, each.name) for each in fields(options)}
    return json.dumps({name: _described(value) for name, value in given.items() if name != "n_jobs"}, sort_keys=True)


def _column_options(
    options: Any, columns: Sequence[str]
) -> tuple[str | dict[str, str], frozenset[str], dict[str, tuple[Level, ...]]]:
    """Directions, categorical columns and special codes, by name."""
    given, categorical = options.directions, options.categorical_features
    given = given.to_dict() if is_from(given, "pandas", "Series") else given
    if not isinstance(given, Mapping) and np.ndim(given):
        if len(given) == len(
            features := [name for name in columns if name not in (getattr(options, each, None) for each in _ROLES)]
        ):
            given = dict(zip(features, given, strict=True))
        elif len(given) != len(columns):
            raise InputError(
                f"A list of directions needs one for each of the {len(columns)} columns, not {len(given)}."
            )
        else:
            given = dict(zip(columns, given, strict=True))
    directions = (
        {name: direction_word(word) for name, word in by_name("directions", given, columns).items()}
        if isinstance(given, Mapping)
        else direction_word(given)
    )
    if isinstance(categorical, str) or not isinstance(categorical, Iterable | None):
        raise InputError(f"categorical_features must be a list of columns, not {categorical!r}.")
    coded = by_name("categorical_features", dict.fromkeys(() if categorical is None else categorical), columns)
    codes = {} if options.special_values is None else options.special_values
    special = by_name("special_values", codes, columns) if isinstance(codes, Mapping) else dict.fromkeys(columns, codes)
    return directions, frozenset(coded), {name: special_codes(name, codes) for name, codes in special.items()}


def _refuse_impossible(options: Any, loss: Loss, solver: ICP, *, in_memory: bool) -> None:
    if np.ndim(solver.start):
        raise InputError("A rule model's columns are not known beforehand, so start cannot be a vector.")
    if solver.order != "newton":
        if options.max_conditions == 2 or options.rule_cost is not None:
            raise InputError(f"max_conditions=2 and rule_cost need the default order, not {solver.order!r}.")
        if not in_memory:
            raise InputError(
                f"order={solver.order!r} takes thousands of passes, so it needs the rows in memory. "
                "Use the default order."
            )
    if loss.has_kink and not in_memory:
        raise InputError(
            f"The {loss.name} loss needs the rows in memory, because its line search is not a sum. Use a smooth loss, "
            "such as log_loss or huber."
        )


def _cuts(
    options: Any, columns: Sequence[str], names: Sequence[str], batch: Batch | None
) -> tuple[dict[str, Floats], bool]:
    """Cuts by feature, and whether they are the user's own numbers."""
    candidates = options.candidates
    if isinstance(candidates, str):
        check_choice("candidates", candidates, ["bins", "boosting"])
        return {}, True
    if not isinstance(candidates, Mapping):
        from icpath.selection.candidates.ensembles import cuts_from  # which imports scikit-learn

        return cuts_from(candidates, names, batch, options.random_state), False
    cuts = {}
    for name, points in by_name("candidates", candidates, columns).items():
        try:
            cuts[name] = np.unique(
                [float(point) if isinstance(point, int | float | np.number) else to_seconds(point) for point in points]
            ).astype(float)
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                f"The cut points of {name!r} must be a list of numbers or dates, not {points!r}."
            ) from None
        if not np.isfinite(cuts[name]).all():
            raise InputError(f"The cut points of {name!r} must be finite, not {points!r}.")
    return cuts, True


def _described(value: Any) -> Any:
    """An option as JSON, for the record."""
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, float | np.number | np.bool_):
        return plain_level(value) if np.isfinite(value) else str(value)
    if isinstance(value, dt.date | np.datetime64):
        return str(value)
    if isinstance(value, ICP):
        return _described(
            {name: each for name, each in changed_options(value).items() if name not in ("callback", "verbose")}
        )
    if isinstance(value, Mapping):
        return {str(key): _described(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray | range):
        return [_described(each) for each in value]
    return (
        type(value).__name__
        if isinstance(value, np.random.Generator | np.random.RandomState)
        else constraint_name(value)[:500]
    )
