"""The text of ``icpath fit``'s flags, as a fit's options."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from icpath.cli import flags
from icpath.cli.fit.fit_flags import FitFlags
from icpath.cli.printing import say
from icpath.errors import InputError, first_few, listed
from icpath.solver.declared import LinearConstraint


def parsed_options(
    given: FitFlags, schema: Mapping[str, Any], declared: Mapping[str, list[Any]], labels: Sequence[Any]
) -> dict[str, Any]:
    """The options that are more than their flag's own value, of every kind of fit.

    `schema` has the features' types, `declared` the missing codes that the file declares, and `labels` the values of
    the target, or of the event.
    """
    censored = flags.listed_names(given.censored, list(map(str, labels)))
    bounds = (flags.named("--bounds", text, schema, "=", "COLUMN=LOW,HIGH") for text in given.bounds or ())
    options = {
        "pos_label": flags.level(given.pos_label, labels),
        "class_weight": _class_weight(given.class_weight, labels),
        "censored": [flags.level(text, labels) for text in censored] or None,
        "max_rules": _size(given.max_rules),
        "directions": _directions(given.directions or [], schema),
        "categorical_features": flags.column_list("--categorical-features", given.categorical_features, schema) or None,
        "special_values": _special_values(given.special_values or [], schema, declared) or None,
        "slopes": flags.column_list("--slope", given.slope, schema) or given.slopes,
        "include": flags.column_list("--include", given.include, schema) or None,
        "pairs": [_pair(text, schema) for text in given.pairs or ()] or None,
        "bounds": {name: _ends("--bounds", text) for name, text in bounds} or None,
        "constraints": [_sum(text, schema) for text in given.total or ()] or None,
    }
    if given.candidates:
        is_word = given.candidates in (["bins"], ["boosting"])
        options["candidates"] = given.candidates[0] if is_word else _typed("--candidates", given.candidates, schema)
    if given.false_discovery is not None:
        options["false_discovery"] = flags.number_or_none("--false-discovery", given.false_discovery)
    return options


def _size(text: str) -> int | str | None:
    words = {"auto": "auto", "none": None}
    if text.lower() in words:
        return words[text.lower()]
    if not text.isdecimal():
        raise InputError(f"--max-rules takes a whole number, auto or none, not {text!r}.")
    return int(text)


def _pair(text: str, columns: Collection[str]) -> tuple[str, str]:
    first, second = flags.named("--pairs", text, columns, ",", "two columns, as A,B")
    if "," in second and not flags.names_one(second.strip(), columns):
        raise InputError(f"--pairs takes two columns, not {text!r}. Repeat it for each pair.")
    return first, flags.column("--pairs", second.strip(), columns)


def _class_weight(given: list[str] | None, labels: Sequence[Any]) -> Any:
    if given == ["balanced"]:
        return "balanced"
    pairs = (text.rpartition("=") for text in given or ())
    return {flags.level(label, labels): flags.number("--class-weight", weight) for label, _, weight in pairs} or None


def lists(flag: str, given: list[str] | None, columns: Collection[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, items in (flags.named(flag, text, columns, "=", "COLUMN=A,B") for text in given or ()):
        found[name] = list(dict.fromkeys([*found.get(name, []), *map(str.strip, items.split(","))]))
    return found


def _typed(flag: str, given: list[str], schema: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {
        name: [flags.number(flag, item) if schema[name].is_numeric() else item for item in items]
        for name, items in lists(flag, given, schema).items()
    }


def _special_values(
    given: list[str], schema: Mapping[str, Any], declared: Mapping[str, list[Any]]
) -> dict[str, list[Any]]:
    """The codes that are given for one column, those for all columns of numbers, and those that the file declares."""
    codes = _typed("--special-values", [text for text in given if "=" in text], schema)
    for item in (item.strip() for text in given if "=" not in text for item in text.split(",")):
        code = flags.number("--special-values", item)
        for name in schema:
            if schema[name].is_numeric():
                codes.setdefault(name, []).append(code)
    shown = []
    for name in declared:
        if name in schema:
            codes.setdefault(name, []).extend(declared[name])
            shown.append(f"{name!r} ({listed(declared[name], 4)})")
    if shown:
        say(f"Declared missing codes are special codes in {first_few(shown, 5)}.")
    return codes


def _ends(flag: str, text: str) -> list[float | None]:
    found = [flags.number(flag, each) if each.strip() else None for each in text.split(",")]
    if len(found) > 2 or found == [None]:
        raise InputError(f"{flag} takes one number or LOW,HIGH after the equals sign, not {text!r}.")
    return [found[0], found[-1]]


def _sum(text: str, features: Collection[str]) -> LinearConstraint:
    names, _, value = text.rpartition("=")
    if not names:
        raise InputError(f"--sum takes A,B=X, not {text!r}.")
    return LinearConstraint(dict.fromkeys(flags.column_list("--sum", [names], features), 1), *_ends("--sum", value))


def _directions(given: list[str], columns: Collection[str]) -> Any:
    def word(text: str) -> Any:
        return {"+1": 1, "1": 1, "0": 0, "-1": -1}.get(text.strip(), text.strip())

    if len(given) == 1 and "=" not in given[0]:
        return word(given[0])
    found: dict[str, Any] = {}
    for text in given:
        while text:  # which may hold several, with commas between them
            form = "one word for all columns, or COLUMN=WORD"
            name, rest = flags.named("--directions", text.lstrip(), columns, "=", form)
            first, _, text = rest.partition(",")
            if found.setdefault(name, word(first)) != word(first):
                raise InputError(f"--directions gives {name!r} two directions.")
    return found or "auto"
