"""The text of ``icpath fit``'s flags, as a fit's options."""

from collections.abc import Mapping
from typing import Any

from icpath.cli import flags
from icpath.errors import InputError


def size(text: str) -> int | str | None:
    if text.lower() in ("auto", "none"):
        return None if text.lower() == "none" else "auto"
    if not text.isdecimal():
        raise InputError(f"--max-rules takes a whole number, auto or none, not {text!r}.")
    return int(text)


def columns_and_features(
    names: list[str], roles: Mapping[str, str | None], drop: list[str] | None
) -> tuple[list[str], list[str]]:
    """The columns that the fit gets, and those of them that are features."""
    taken = dict.fromkeys(flags.column_list("--drop", drop, names), "--drop")
    for flag, name in roles.items():
        if name is not None and taken.setdefault(flags.column(flag, name, names), flag) != flag:
            raise InputError(f"{name!r} cannot be given to both {taken[name]} and {flag}.")
    return [name for name in names if taken.get(name) != "--drop"], [name for name in names if name not in taken]


def lists(flag: str, given: list[str] | None, columns: Any) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, items in (flags.named(flag, text, columns, "=", "COLUMN=A,B") for text in given or ()):
        found[name] = list(dict.fromkeys([*found.get(name, []), *map(str.strip, items.split(","))]))
    return found


def feature_options(
    schema: Mapping[str, Any],
    directions: list[str] | None,
    categorical: list[str] | None,
    special: list[str] | None,
    candidates: list[str] | None,
) -> dict[str, Any]:
    def typed(flag: str, given: list[str] | None) -> dict[str, list[Any]]:
        return {
            name: [flags.number(flag, item) if schema[name].is_numeric() else item for item in items]
            for name, items in lists(flag, given, schema).items()
        }

    codes = typed("--special-values", [text for text in special or () if "=" in text])
    for_all = [item.strip() for text in special or () if "=" not in text for item in text.split(",")]
    numbers = [flags.number("--special-values", item) for item in for_all]
    for name in schema if for_all else ():
        if schema[name].is_numeric():
            codes[name] = [*codes.get(name, []), *numbers]
    return {
        "directions": _directions(directions or [], schema),
        "categorical_features": flags.column_list("--categorical-features", categorical, schema) or None,
        "special_values": codes or None,
        "candidates": candidates[0]
        if candidates in (["bins"], ["boosting"])
        else typed("--candidates", candidates) or "bins",
    }


def linear_options(features: list[str], bounds: list[str] | None, totals: list[str] | None) -> dict[str, Any]:
    from icpath.solver.declared import LinearConstraint

    def ends(flag: str, text: str) -> list[float | None]:
        found = [flags.number(flag, each) if each.strip() else None for each in text.split(",")]
        if len(found) > 2 or found == [None]:
            raise InputError(f"{flag} takes one number or LOW,HIGH after the equals sign, not {text!r}.")
        return [found[0], found[-1]]

    named = (flags.named("--bounds", text, features, "=", "COLUMN=LOW,HIGH") for text in bounds or ())
    constraints = []
    for names, _, value in (text.rpartition("=") for text in totals or ()):
        if not names:
            raise InputError(f"--sum takes A,B=X, not {value!r}.")
        chosen = flags.column_list("--sum", [names], features)
        constraints.append(LinearConstraint(dict.fromkeys(chosen, 1), *ends("--sum", value)))
    return {
        "bounds": {name: ends("--bounds", text) for name, text in named} or None,
        "constraints": constraints or None,
    }


def _directions(given: list[str], columns: Any) -> Any:
    def word(text: str) -> Any:
        return {"+1": 1, "1": 1, "0": 0, "-1": -1}.get(text.strip(), text.strip())

    if len(given) == 1 and "=" not in given[0]:
        return word(given[0])
    found: dict[str, Any] = {}
    while given:
        name, rest = flags.named(
            "--directions", given[0].lstrip(), columns, "=", "one word for all columns, or COLUMN=WORD"
        )
        first, _, more = rest.partition(",")
        if found.setdefault(name, word(first)) != word(first):
            raise InputError(f"--directions gives {name!r} two directions.")
        given = [more] * bool(more) + given[1:]
    return found or "auto"
