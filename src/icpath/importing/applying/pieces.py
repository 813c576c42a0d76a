"""A model in pieces that can be edited one at a time, so that an edit takes no longer in a larger model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.terms import Term


def piece_keys(model: AdditiveModel) -> dict[str, str]:
    """For each feature, the first name of all those that pairs join it with."""
    joined_with = {name: {name} for name in model.names}
    for term in model.terms:
        names = set().union(*(joined_with[name] for name in term.features))
        joined_with |= dict.fromkeys(names, names)
    return {name: min(names) for name, names in joined_with.items()}


def pieces_of(model: AdditiveModel) -> dict[str, AdditiveModel]:
    """By key. The piece "" has no feature."""
    keys = piece_keys(model)
    shares: dict[str, list[list[Any]]] = defaultdict(lambda: [[] for _ in _contents(model)])
    for kind, items in enumerate(_contents(model)):
        for item in items:
            shares[_key_of(item, keys)][kind].append(item)
    return {key: _with_contents(model, shares[key]) for key in ("", *shares)}


def joined(model: AdditiveModel, edited: Mapping[str, AdditiveModel]) -> AdditiveModel:
    """With these pieces for its own. What is new takes the places of what was there, so that the order stays.

    The table's first line is left for `with_base` to put back.
    """
    keys, contents = piece_keys(model), []
    for kind, items in enumerate(_contents(model)):
        new = {key: iter(_contents(piece)[kind]) for key, piece in edited.items()}
        owners = (new.get(_key_of(item, keys)) for item in items)
        placed = [item if own is None else next(own, None) for item, own in zip(items, owners, strict=True)]
        contents.append([item for own in (placed, *new.values()) for item in own if item is not None])
    return _with_contents(model, contents)


def _key_of(item: Any, keys: Mapping[str, str]) -> str:
    """Of a term, a feature, or a record of one, which may have left the model."""
    if isinstance(item, Term):
        return keys[item.features[0]]
    name: str = item.name if isinstance(item, Feature) else item.feature
    return keys.get(name, name)


def _contents(model: AdditiveModel) -> tuple[Sequence[Any], ...]:
    """All that an edit of a feature's lines may change."""
    shown = model.presentation
    return model.terms, model.features, model.pins, shown.anchors, shown.wordings, model.limits.kept


def _with_contents(model: AdditiveModel, contents: Iterable[Sequence[Any]]) -> AdditiveModel:
    terms, features, pins, anchors, wordings, kept = map(tuple, contents)
    presentation = replace(model.presentation, anchors=anchors, wordings=wordings)
    limits = replace(model.limits, kept=kept)
    return replace(model, terms=terms, features=features, pins=pins, presentation=presentation, limits=limits)
