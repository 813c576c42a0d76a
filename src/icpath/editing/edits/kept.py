"""What a model remembers for later refits: lines that the user laid out, and features that have left."""

from collections.abc import Iterable

from icpath.editing.edits.base import with_limits
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.records import FormerFeature, KeptLines


def with_kept_lines(
    model: AdditiveModel,
    name: str,
    cuts: Iterable[float] | None = None,
    gone: Iterable[float] = (),
    *,
    may_merge: bool = False,
) -> AdditiveModel:
    """With these cuts of a feature, or for None all its lines, recorded to stay, and not those that are `gone`."""
    others = tuple(each for each in model.limits.kept if (each.feature, each.may_merge) != (name, may_merge))
    known = next((each for each in model.limits.kept if each not in others), None)
    if cuts is None or (known and not known.cuts):
        return with_limits(model, kept=(*others, KeptLines(name, (), may_merge)))
    own = tuple(sorted({*(known.cuts if known else ()), *cuts}.difference(gone)))
    return with_limits(model, kept=(*others, KeptLines(name, own)) if own else others)


def without_kept_lines(model: AdditiveModel, name: str) -> AdditiveModel:
    return with_limits(model, kept=tuple(each for each in model.limits.kept if each.feature != name))


def with_former(model: AdditiveModel, features: Iterable[Feature]) -> AdditiveModel:
    """With what was declared of those of these features that the model no longer has."""
    former = {each.name: each for each in model.limits.former}
    for each in features:
        order = tuple(level for group in each.groups for level in group) * (each.kind == "ordered")
        former[each.name] = FormerFeature(each.name, each.direction, each.special, not each.is_numeric, order)
    return with_limits(model, former=tuple(each for each in former.values() if each.name not in model.by_name))
