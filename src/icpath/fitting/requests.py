"""From an estimator's options to a checked request."""

import datetime as dt
import json
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import fields, replace
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.bins import special_codes
from icpath.binning.directions import by_name, direction_word
from icpath.binning.rows.weights import WEIGHT_KINDS
from icpath.errors import ConstraintError, InputError, check_choice, check_count, check_number, counted
from icpath.fitting.inputs import Inputs
from icpath.fitting.options import LinearOptions, RuleOptions
from icpath.losses.base import Loss
from icpath.losses.choice import check_linear
from icpath.model.additive import ON_UNSEEN
from icpath.model.lines.directions import BENDS
from icpath.model.options import cut_points
from icpath.model.records import Limits
from icpath.selection.limits import RuleLimits, rule_limits
from icpath.selection.request import Request
from icpath.solver.constraints import checked_constraints
from icpath.solver.declared import check_interval
from icpath.solver.region.joined import constraint_name
from icpath.solver.settings import ICP, changed_options, checked_solver
from icpath.tables.columns import Level, plain_level
from icpath.tables.frames import is_from

MOST_COLUMNS = 100_000


def make_request(inputs: Inputs, target_name: str) -> Request:
    options, columns = inputs.options, inputs.columns
    check_choice("on_unseen", options.on_unseen, ON_UNSEEN)
    check_choice("weight_kind", options.weight_kind, WEIGHT_KINDS)
    pos_label, censored = getattr(options, "pos_label", None), getattr(options, "censored", None)
    limits = Limits(
        max_features=None if options.max_features is None else check_count("max_features", options.max_features),
        max_l1=_optional(options, "max_l1"),
        max_l2=_optional(options, "max_l2"),
    )
    settings = {each.name: _described(getattr(options, each.name)) for each in fields(options) if each.name != "n_jobs"}
    request = Request(
        names=tuple(inputs.features),
        width=None if inputs.named else len(columns),
        target_name=target_name,
        loss=inputs.loss,
        pos_label=None if pos_label is None else plain_level(pos_label),
        censored=None if censored is None else tuple(map(plain_level, _one_or_many(censored))),
        class_order=_class_order(options, inputs.loss),
        class_weight=getattr(options, "class_weight", None),
        offsets=inputs.offsets,
        groups=inputs.groups,
        cap=inputs.cap,
        directions=_directions(options.directions, inputs),
        categorical=_names("categorical_features", options.categorical_features, columns),
        special_values=_special_values(options.special_values, columns),
        weight_kind=options.weight_kind,
        limits=RuleLimits(limits, tuple(checked_constraints(options.constraints))),
        ridge=_optional(options, "ridge"),
        min_support=_optional(options, "min_support"),
        solver=checked_solver(options.solver),
        random_state=options.random_state,
        is_linear=isinstance(options, LinearOptions),
        settings=json.dumps(settings, sort_keys=True),
    )
    if isinstance(options, LinearOptions):
        request = _with_linear_options(request, options, columns)
    else:
        request = _with_rule_options(request, options, columns)
        _refuse_impossible(request)
    if inputs.groups in request.named_features:
        raise InputError(f"{inputs.groups!r} holds the groups, so it is no feature and no option can name it as one.")
    return _with_names_recorded(request) if inputs.named else request


def _with_names_recorded(request: Request) -> Request:
    """A model does not keep the order of named columns, so its settings have their names in place of positions."""
    settings = json.loads(request.settings)
    by_column = {
        "directions": request.directions,
        "special_values": request.special_values,
        "categorical_features": request.categorical,
        "include": request.include,
        "slopes": request.slopes,
        "candidates": request.cuts,
        "bounds": request.bounds,
    }
    for option, named in by_column.items():
        if named and isinstance(named, Mapping | Set) and set(map(str, settings[option])) != set(named):
            settings[option] = _described(named)
    return replace(request, settings=json.dumps(settings, sort_keys=True))


def _with_linear_options(request: Request, options: LinearOptions, columns: Sequence[str]) -> Request:
    check_linear(request.loss)
    if not isinstance(options.fit_intercept, bool | np.bool_):
        raise InputError(f"fit_intercept must be True or False, not {options.fit_intercept!r}.")
    bounds = by_name("bounds", options.bounds or {}, columns)
    named = {*bounds, *(request.directions if isinstance(options.directions, Mapping) else ())}
    if clashing := named.intersection(each.column for each in request.offsets):
        raise InputError(f"{min(clashing)!r} is the offset, so it takes no direction or bounds.")
    record = replace(request.limits.record, has_intercept=bool(options.fit_intercept))
    return replace(
        request,
        bounds={name: check_interval(f"The bounds on {name!r}", ends) for name, ends in bounds.items()},
        limits=replace(request.limits, record=record),
        ridge=check_number("ridge", options.ridge, least=0),
    )


def _with_rule_options(request: Request, options: RuleOptions, columns: Sequence[str]) -> Request:
    names, max_rules, candidates = request.names, options.max_rules, options.candidates
    if not 0 < len(names) <= MOST_COLUMNS:
        raise InputError(
            f"A rule model needs 1 to {MOST_COLUMNS:,} columns beside the target and any offset or groups, "
            f"but there are {len(names):,}."
        )
    check_choice("closed", options.closed, ("right", "left"))
    rate = options.false_discovery
    if rate is not None and check_number("false_discovery", rate, above=0) >= 1:
        raise InputError(f"false_discovery must lie between 0 and 1, not {rate:g}. None lifts the screen.")
    record = request.limits.record
    if isinstance(max_rules, str):
        check_choice("max_rules", max_rules, ["auto"])
    elif max_rules is not None:
        max_rules = check_count("max_rules", max_rules)
        record = replace(record, max_rules=max_rules)
    if check_count("max_conditions", options.max_conditions, 1) > 2:
        raise InputError(f"max_conditions must be 1 or 2, not {options.max_conditions}.")
    if isinstance(candidates, str):
        check_choice("candidates", candidates, ["bins", "boosting"])
        request = replace(request, boosting=candidates == "boosting")
    elif isinstance(candidates, Mapping):
        given = by_name("candidates", candidates, columns)
        request = replace(request, cuts={name: _cuts(name, points) for name, points in given.items()})
    elif candidates is None:
        raise InputError("candidates must be 'bins', 'boosting', a mapping of cut points or a tree ensemble, not None.")
    else:
        request = replace(request, ensemble=candidates)
    include, slopes = ([each] if isinstance(each, str) else each for each in (options.include, options.slopes))
    if isinstance(slopes, Mapping) or not isinstance(slopes, bool | np.bool_ | Iterable):
        raise InputError(f"slopes must be True, False or a list of columns, not {slopes!r}.")
    if options.pairs is None:
        request = replace(request, pairs=options.max_conditions == 2)
    else:
        pairs = _pairs(options.pairs, names)
        settings = json.loads(request.settings) | {"pairs": sorted(map(sorted, pairs))}
        request = replace(request, pairs=pairs, settings=json.dumps(settings, sort_keys=True))
    return replace(
        request,
        closed=options.closed,
        false_discovery=_optional(options, "false_discovery"),
        include=_names("include", include, names),
        max_rules=max_rules,
        slopes=_names("slopes", slopes, names) if isinstance(slopes, Iterable) else bool(slopes),
        limits=rule_limits(record, request.limits.custom, names),
        rule_cost=_optional(options, "rule_cost"),
    )


def _refuse_impossible(request: Request) -> None:
    solver, directions = request.solver, request.directions
    if np.ndim(solver.start):
        raise InputError("A rule model's columns are not known beforehand, so start cannot be a vector.")
    words = [directions] if isinstance(directions, str) else directions.values()
    for option, is_used in (
        ("pairs needs", request.named_pairs),
        ("max_conditions=2 and rule_cost need", request.pairs or request.rule_cost is not None),
        ("include needs", request.include),
        ("slopes, and convex or concave directions, need", request.slopes or BENDS.keys() & words),
    ):
        if is_used and solver.order != "newton":
            raise InputError(f"{option} the default order, not {solver.order!r}.")
    for option in ("max_rules", "max_features"):
        most, count = getattr(request.limits.record, option), len(request.include)
        if most is not None and most < count:
            raise ConstraintError(
                f"include, with {counted(count, 'feature')}, and {option}={most} cannot hold together."
            )


def _optional(options: Any, name: str) -> float | None:
    value = getattr(options, name)
    return None if value is None else check_number(name, value, least=0)


def _one_or_many(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _names(option: str, given: Any, columns: Sequence[str]) -> frozenset[str]:
    if given is None:
        return frozenset()
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{option} must be a list of columns, not {given!r}.")
    return frozenset(by_name(option, dict.fromkeys(given), columns))


def _pairs(given: Any, columns: Sequence[str]) -> frozenset[frozenset[str]]:
    def is_list(value: Any) -> bool:  # an iterator is none, since a second fit would find it empty
        return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)

    def is_pair(value: Any) -> bool:
        return is_list(value) and len(value) == 2 and all(map(np.isscalar, value))

    if not is_list(given) or not all(map(is_pair, given)):
        raise InputError(f"pairs must be a list of pairs of columns, such as [('age', 'use')], not {given!r:.200}.")
    pairs = [_names("pairs", pair, columns) for pair in given]
    for pair in pairs:
        if len(pair) == 1:
            raise InputError(f"pairs joins {min(pair)!r} with itself, but a pair needs two different columns.")
    return frozenset(pairs)


def _class_order(options: Any, loss: Loss) -> tuple[Level, ...] | None:
    given, is_ordered = getattr(options, "class_order", None), loss.has_baseline and loss.classifies
    if is_ordered and options.pos_label is not None:
        raise InputError("Ordered classes have no pos_label: a higher score means a later class. See class_order.")
    if given is None:
        return None
    if not is_ordered:
        raise InputError(f"class_order applies only to the ordinal loss, not to {loss.name!r}.")
    order = tuple(map(plain_level, _one_or_many(given)))
    if isinstance(given, Set) or len(set(order)) < max(len(order), 2):
        raise InputError(f"class_order must list each class once, from lowest to highest, not {given!r:.200}.")
    return order


def _directions(given: Any, inputs: Inputs) -> str | dict[str, str]:
    if is_from(given, "pandas", "Series"):
        given = given.to_dict()
    elif not isinstance(given, Mapping):
        if not np.ndim(given):
            return direction_word(given)
        names = inputs.features if len(given) == len(inputs.features) else inputs.columns
        if len(given) != len(names):
            raise InputError(f"A list of directions needs one for each of the {len(names)} columns, not {len(given)}.")
        given = {name: word for name, word in zip(names, given, strict=True) if name != inputs.groups}
    return {name: direction_word(word) for name, word in by_name("directions", given, inputs.columns).items()}


def _special_values(given: Any, columns: Sequence[str]) -> tuple[Level, ...] | dict[str, tuple[Level, ...]]:
    if isinstance(given, Mapping):
        return {name: special_codes(name, codes) for name, codes in by_name("special_values", given, columns).items()}
    return special_codes("every column", given)


def _cuts(name: str, given: Any) -> Floats:
    try:
        cuts = cut_points(given)
    except (TypeError, ValueError, AttributeError):
        raise InputError(f"The cut points of {name!r} must be a list of numbers or dates, not {given!r}.") from None
    if not np.isfinite(cuts).all():
        raise InputError(f"The cut points of {name!r} must be finite, not {given!r}.")
    return cuts


def _described(value: Any) -> Any:
    """An option as JSON, for the record. `StoredSettings` reads it back."""
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, float | np.number | np.bool_):
        return plain_level(value) if np.isfinite(value) else str(value)
    if isinstance(value, dt.date | np.datetime64):
        return str(value)
    if isinstance(value, ICP):
        value = {name: each for name, each in changed_options(value).items() if name not in ("callback", "verbose")}
    if isinstance(value, Mapping):
        return {str(key): _described(each) for key, each in value.items()}
    if isinstance(value, Set):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | np.ndarray | range) or hasattr(value, "to_list"):  # such as a Series
        return [_described(each) for each in value]
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return type(value).__name__
    return constraint_name(value)[:500]
