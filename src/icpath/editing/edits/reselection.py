"""Searching again for the lines that no edit has laid out."""

import json
from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass, replace

from icpath.editing.edits.base import Context, Edit, noted, with_limits
from icpath.editing.edits.features import without_features
from icpath.editing.edits.new_columns import fitted_again, in_former_order
from icpath.editing.labelled import LabelledRows
from icpath.editing.searched_columns import declared_directions, searched_features
from icpath.errors import InputError, counted, listed
from icpath.model.additive import AdditiveModel
from icpath.model.lines.directions import BENDS
from icpath.model.neutral import without_neutral
from icpath.model.records import NOT_OFFERED, LeftOut
from icpath.selection.request import Request

_AS_STEPS = {"convex": "valley", "concave": "peak"}  # what is left of a bend in whole points


@dataclass(frozen=True)
class Reselect(Edit):
    """Search again for the best lines, within the model's budget and directions. `alternatives` makes these.

    A feature that an edit has laid out, pinned or brought in keeps its lines, and so does one of an imported table.

    Parameters
    ----------
    features : list of str, optional
        The columns to search. Any other leaves the model, unless an edit holds it. The default is those that the first
        search was offered, less any that an edit dropped.
    reason : str, optional
    """

    features: Iterable[str] | None = None
    _: KW_ONLY
    reason: str = ""
    feature = None

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        if context.freeze:
            raise InputError("Reselect may change any line, so the others cannot be frozen.")
        names = offered_columns(model, context.earlier) if self.features is None else self._columns
        if self.features is not None and not (names and all(isinstance(name, str) for name in names)):
            raise InputError(f"Reselect takes a list of the names of columns, not {self.features!r}.")
        if taken := [name for name in names if name in {*model.roles, *model.target.columns}]:
            raise InputError(f"{listed(taken)} has another role in the model, so it cannot be a feature.")
        held = edited_features(model, context.earlier)
        if not model.options.was_searched:
            held |= set(names).intersection(model.names)
        kept = without_features(model, [name for name in model.names if name not in held])
        searched = [name for name in names if name not in held]
        found = _searched(context.rows.under(replace(kept, collar=None)), searched, is_trial=context.is_trial)
        description = f"Searched again, among {counted(len(searched), 'column')}."
        if new := [name for name in found.names if name not in model.by_name]:
            description += f" Brought in {listed(new, len(new))}."
        return noted(_joined(model, kept, found, context.earlier), description, self.reason)

    @property
    def _columns(self) -> list[str]:
        if isinstance(self.features, str):
            return [self.features]
        return list(dict.fromkeys(self.features or ()))


def _last_edits(model: AdditiveModel, earlier: Iterable[Edit]) -> dict[str | None, str]:
    """By feature, the kind of the last edit of it, apart from its direction. `earlier` are not recorded yet."""
    steps = (json.loads(change.step) for change in model.changes if change.step)
    edits = [(edit.get("feature"), edit["edit"]) for step in steps for edit in step["changes"]]
    edits += [(edit.feature, type(edit).__name__) for edit in earlier]
    return {feature: kind for feature, kind in edits if kind != "SetDirection"}


def _dropped_columns(model: AdditiveModel, earlier: Iterable[Edit] = ()) -> set[str]:
    """Those that an edit took out, and none brought back."""
    return {str(name) for name, kind in _last_edits(model, earlier).items() if kind == "DropFeature"}


def edited_features(model: AdditiveModel, earlier: Iterable[Edit] = ()) -> set[str]:
    """Those of its features whose lines an edit has laid out, pinned, limited or brought in."""
    named = {*_last_edits(model, earlier), *(pin.feature for pin in model.pins)}
    named.update(each.feature for each in model.limits.kept)
    return {name for name in model.names if name in named}


def offered_columns(model: AdditiveModel, earlier: Collection[Edit] = ()) -> list[str]:
    """Those that a new search may use. `earlier` are any edits that the model does not record yet."""
    barred = _dropped_columns(model, earlier).union(each.column for each in model.limits.gaps)
    return [name for name in searched_features(model) if name not in barred]


def _searched(rows: LabelledRows, names: list[str], *, is_trial: bool) -> AdditiveModel:
    """A model of these columns, for what the model of the `rows` misses and with what is left of its budgets."""
    model, table, limits = rows.model, rows.batch.table, rows.model.limits
    options = model.options_for(table.names)
    groups_used = {dict(limits.groups).get(name, name) for name in model.names}
    rules_used = max(part.size for part in model.parts)
    used = {"max_rules": rules_used, "max_features": len(model.names), "max_groups": len(groups_used)}
    left = {name: getattr(limits, name) - count for name, count in used.items() if getattr(limits, name) is not None}
    if not names or min(left.values(), default=1) < 1:
        return AdditiveModel((), (), (), model.target, model.training)
    declared = declared_directions(model, table) | {each.name: each.direction for each in limits.former}
    directions = {name: declared.get(name, "auto") for name in names}
    if model.points:
        directions |= {name: _AS_STEPS[word] for name, word in directions.items() if word in BENDS}

    def adapted(request: Request) -> Request:
        record = replace(request.limits.record, **left)
        return replace(
            request,
            directions=directions,
            slopes=not model.points and options.slopes,
            max_rules=left.get("max_rules", options.max_rules),
            limits=replace(request.limits, record=record),
            keeps_reasons=not is_trial,
        )

    columns = {name: in_former_order(model, table[name]) for name in names}
    is_beside = bool(model.terms) and len(model.parts) == 1
    return without_neutral(fitted_again(rows, options, columns, adapted, beside_others=is_beside))


def _joined(old: AdditiveModel, kept: AdditiveModel, found: AdditiveModel, earlier: Collection[Edit]) -> AdditiveModel:
    """The `kept` features with the `found` ones, and the reasons why the other columns of the `old` model have none."""
    names = {*kept.names, *found.names}
    told = names.union(*(each.features for each in found.left_out))
    left_out = found.left_out
    if passed := tuple(name for name in offered_columns(old, earlier) if name not in told):
        left_out += (LeftOut(NOT_OFFERED, passed),)
    chosen = [each for each in old.presentation.anchors if each.is_base and not each.is_default]
    anchors = (*found.presentation.anchors, *kept.presentation.anchors, *chosen)  # the last of a feature's counts
    by_feature = {(each.feature, each.label): each for each in anchors if each.feature in names}
    ridges = (each for each in kept.limits.feature_ridges if each.feature in kept.names)
    model = replace(
        kept,
        terms=(*kept.terms, *found.terms),
        features=(*kept.features, *found.features),
        left_out=left_out,
        presentation=replace(kept.presentation, anchors=tuple(by_feature.values())),
    )
    former = tuple(each for each in kept.limits.former if each.name not in names)
    return with_limits(model, feature_ridges=(*ridges, *found.limits.feature_ridges), former=former)
