"""The columns that a model's search was offered, and what was declared of them."""

from typing import Any

from icpath.model.additive import AdditiveModel
from icpath.model.records import SET_ASIDE
from icpath.tables.frames import Table


def searched_features(model: AdditiveModel) -> list[str]:
    """Those that a model uses or left out, without those that were of no use as features."""
    left_out = (name for each in model.left_out if each.reason != SET_ASIDE for name in each.features)
    return list(dict.fromkeys([*model.names, *left_out]))


def declared_directions(model: AdditiveModel, table: Table) -> dict[str, str]:
    """Of the model's features, and of the table's columns that the search left out."""
    given = model.options_for(table.names).directions
    found = {name: "auto" for name in searched_features(model) if name in table}
    if isinstance(given, str):  # which passes over the columns that have no order
        found |= {name: given for name in found if getattr(table[name], "ordered", True)}
    else:
        found |= {name: word for name, word in given.items() if name in table and name not in model.roles}
    return found | {feature.name: feature.direction for feature in model.features}


def special_codes(model: AdditiveModel, name: str) -> list[Any]:
    """Those that were declared for a column, whether or not the model uses it."""
    if name in model.by_name:
        return list(model.feature(name).special)
    former = {each.name: each.special for each in model.limits.former}
    return list(former.get(name, model.options.codes(name)))


def numeric_codes(model: AdditiveModel, name: str) -> tuple[float, ...]:
    return tuple(code for code in special_codes(model, name) if not isinstance(code, str))
