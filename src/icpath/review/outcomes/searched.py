"""The columns that a model's search was offered, and what was declared of them."""

from typing import Any

from icpath.binning.directions import direction_word
from icpath.model.additive import AdditiveModel
from icpath.model.records import SET_ASIDE
from icpath.tables.columns import Numbers
from icpath.tables.frames import Table


def searched_columns(model: AdditiveModel) -> list[str]:
    """Those that a model uses, and those that it records as left out."""
    return list(dict.fromkeys([*model.columns, *(name for each in model.left_out for name in each.features)]))


def searched_features(model: AdditiveModel) -> list[str]:
    """The same without offsets, and without those that were of no use as features."""
    left_out = (name for each in model.left_out if each.reason != SET_ASIDE for name in each.features)
    return list(dict.fromkeys([*model.names, *left_out]))


def declared_directions(model: AdditiveModel, table: Table) -> dict[str, str]:
    """Of the model's features, and of the table's columns that the search left out."""
    given = model.settings.get("directions")
    found = {}
    for name in searched_features(model):
        if name in table:
            is_ordered = isinstance(table[name], Numbers) or getattr(table[name], "ordered", False)
            found[name] = direction_word(given) if is_ordered and not isinstance(given, dict | list | None) else "auto"
    for key, word in given.items() if isinstance(given, dict) else ():
        name = key if table.named or key in table else f"x{key}"
        if name in table and name not in (*model.columns, model.training.groups):
            found[name] = direction_word(word)
    return found | {feature.name: feature.direction for feature in model.features}


def special_codes(model: AdditiveModel, name: str) -> list[Any]:
    """Those that were declared for a column, whether or not the model uses it."""
    if name in model.names:
        return list(model.feature(name).special)
    if former := next((each for each in model.limits.former if each.name == name), None):
        return list(former.special)
    given = model.settings.get("special_values") or {}
    codes = given.get(name, given.get(name.removeprefix("x"), [])) if isinstance(given, dict) else given
    return codes if isinstance(codes, list) else [codes]
