"""One column: its outcomes and the model's effect along it, its lines, and what can be done to them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.editing.edits import figure_of
from icpath.editing.knots import knots_of
from icpath.editing.line_walls import favoured_text, step_text
from icpath.editing.pins import pinned_place, pinned_text
from icpath.editing.steps import all_cuts, cut_text
from icpath.editing.thin_lines import share_text
from icpath.errors import unknown
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.features import DIRECTIONS, OTHER, Feature
from icpath.model.lines import Line, slot_bounds, slot_levels
from icpath.model.places import Place, place_in, slot_at
from icpath.model.shapes import BENDS, SHAPES
from icpath.model.table import percent_text
from icpath.model.table_layout import sections
from icpath.model.table_notes import meaning
from icpath.model.terms import SECONDS_A_DAY
from icpath.review.axes import Axis, axis_of, effect_along, outcomes_by
from icpath.review.outcomes import Groups, View
from icpath.review.results import figure_text, typical_size
from icpath.tables.columns import Numbers
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.predictions import prediction_at, rate_name, rate_note, score_behind


def feature_view(bench: Workbench, now: Snapshot, name: str, prediction: int) -> dict[str, Any]:
    model, table = now.current, bench.fitting.table
    if name not in bench.columns:
        raise unknown("The column", name, bench.columns)
    outcomes, feature = bench.fitting.outcomes(model), model.by_name.get(name)
    view = prediction_at(outcomes, prediction)
    index = (part := score_behind(model, view)).index
    axis, column, section = axis_of(outcomes, table, name, index), table[name], sections(model)[index]
    is_date = isinstance(column, Numbers) and column.is_date
    kind = feature.kind if feature else "date" if is_date else "number" if axis.ranges else "category"
    kind = "ordered" if not feature and getattr(column, "ordered", False) else kind
    barred = {"category": {*SHAPES, *BENDS}, "ordered": set(BENDS)}.get(kind, set(BENDS) if model.points else set())
    bins = _figures(view, axis.codes, len(axis.labels))
    return {
        "name": name,
        "text": name_text(name),
        "kind": kind,
        "isUsed": feature is not None,
        "meaning": meaning(model, part),
        "label": part.label,
        "direction": feature.direction if feature else "",
        "directions": [word for word in DIRECTIONS if word not in barred],
        "isSearched": not model.is_linear or bool(model.points),
        "canSlope": bool(axis.ranges) and not model.points,
        "valueName": section.headings[1],
        "rateName": rate_name(view),
        "rateNote": rate_note(view),
        "rowsName": "exposure" if any(each.is_exposure for each in model.offsets) else "rows",
        "isShare": view.outcomes.is_share,
        "neutral": figure_of(model, 0.0),
        "edges": axis.edges.tolist(),
        "unit": axis.unit,
        "values": axis.values,
        "bins": [{"label": label} | own for label, own in zip(axis.labels, bins, strict=True)],
        "effect": _effect(model, index, axis, feature),
        "before": _effect(now.previous, index, axis, feature) if now.previous and axis.ranges else [],
        "cuts": _cuts(model, feature, axis) if feature and kind != "category" else [],
        "stops": [_level(group[-1]) for group in feature.groups] if feature and kind == "ordered" else [],
        "levels": _levels(feature) if feature and not feature.is_numeric else [],
        "lines": list(_lines(bench, now, view, feature)) if feature else [],
        "limits": limits_of(model, name),
    }


def _figures(view: View, codes: Array, count: int) -> list[dict[str, Any]]:
    groups = outcomes_by(view, codes, count)
    scale, found = typical_size(groups.observed.tolist()), []
    for values in np.array(groups).T.tolist():
        own = dict(zip(Groups._fields, values, strict=True))
        texts = {name: figure_text(value, scale, is_share=view.outcomes.is_share) for name, value in own.items()}
        texts["volume"] = percent_text(own["volume"] / groups.volume.sum())
        found.append(own | {"texts": texts})
    return found


def _effect(model: AdditiveModel, index: int, axis: Axis, feature: Feature | None) -> list[list[float]]:
    if feature is None or feature.name not in model.by_name or model.by_name[feature.name].kind != feature.kind:
        return []
    pieces = effect_along(model.parts[index], axis, feature)
    return [[start, end, figure_of(model, first), figure_of(model, last)] for start, end, first, last in pieces]


def _level(level: Place) -> dict[str, Any]:
    return {"value": level, "text": "missing" if level is None else level_text(level)}


def _pool(feature: Feature) -> list[dict[str, Any]]:
    return [{"value": OTHER, "text": OTHER}] * (feature.other_slot is not None and OTHER not in feature.slot_of_level)


def _levels(feature: Feature) -> list[dict[str, Any]]:
    named = [level for group in feature.groups for level in group]
    named = sorted(named, key=str) if feature.kind == "category" else named
    return [*map(_level, [*named, *feature.special, None]), *_pool(feature), *map(_level, feature.rare)]


def _as_given(feature: Feature, at: Place) -> Place:
    """A place as an edit takes it."""
    return number_text(float(at), True) if feature.kind == "date" and at is not None else at


def _cut_as_given(feature: Feature, cut: float) -> Place:
    return _as_given(feature, cut) if feature.is_numeric else feature.groups[int(cut)][-1]


def _cuts(model: AdditiveModel, feature: Feature, axis: Axis) -> list[dict[str, Any]]:
    knots = knots_of(model, feature.name)
    return [
        {
            "value": _cut_as_given(feature, cut),
            "text": cut_text(feature, cut),
            "position": float(axis.position(np.array(cut))) if feature.is_numeric else cut + 1,
            "isKnot": cut in knots,
        }
        for cut in all_cuts(model, feature)
    ]


def _place_on(feature: Feature, line: Line) -> Place:
    """A value on a line, and a round one where that can be had."""
    if feature.is_numeric and line.slots[0] < feature.n_main:
        low, high = slot_bounds(feature, line.slots)
        step = SECONDS_A_DAY if feature.kind == "date" else 1.0
        near = [end + shift for end in (high, low) if end is not None for shift in (0, -step, step)]
        near += [(low + high) / 2] if low is not None and high is not None else []
        if on_line := [at for at in near if slot_at(feature, at) in line.slots]:
            return on_line[0]
    return None if feature.missing_slot in line.slots else place_in(feature, line.slots[0])


def _members(feature: Feature, line: Line) -> list[Place]:
    pool = [each["value"] for each in _pool(feature) if feature.other_slot in line.slots]
    return [*slot_levels(feature, line.slots), *pool, *[None] * (feature.missing_slot in line.slots)]


def _merge(feature: Feature, line: Line, following: Line | None) -> dict[str, Any] | None:
    """The edit that joins a line with the next."""
    if following is None or not line.slots or not following.slots or following.slots[0] >= feature.n_main:
        return None
    if feature.kind == "category":
        groups = [_members(feature, line) + _members(feature, following)]
        return {"edit": "Regroup", "feature": feature.name, "groups": groups}
    if not feature.is_numeric and line.slots[-1] >= len(feature.groups):
        return None
    cut = feature.cuts[line.slots[-1]] if feature.is_numeric else line.slots[-1]
    return {"edit": "RemoveCut", "feature": feature.name, "at": _cut_as_given(feature, cut)}


def _lines(bench: Workbench, now: Snapshot, view: View, feature: Feature) -> Iterator[dict[str, Any]]:
    model, name, part = now.current, feature.name, score_behind(now.current, view)
    data, earlier = bench.fitting.scored(model)[0], sections(now.previous or model)[part.index]
    was = {line.text: cells[1] for line, cells in earlier.rows}
    rows = [(line, cells) for line, cells in sections(model)[part.index].rows if name in line.features]
    own = [line for line, _ in rows if line.slots]
    line_of_slot = np.full(feature.missing_slot + 1, len(own))
    for place, line in enumerate(own):
        line_of_slot[list(line.slots)] = place
    codes = line_of_slot[data.rows.slots[model.names.index(name)]]
    by_line = iter(_figures(view, codes, len(own) + 1))
    pins = [pin for pin in model.pins if (pin.feature, pin.label) == (name, part.label)]
    for (line, cells), following in zip(rows, [*(line for line, _ in rows[1:]), None], strict=False):
        if line.term:
            values = part.term_values(line.term, data.batch.table)
            holds = values != 0 if line.term.is_bounded else np.ones(len(values))
            figures = _figures(view, holds.astype(np.intp), 2)[1]
        else:
            figures = next(by_line)
        can_pin = bool(line.slots) and line.is_step
        yield {
            "text": cells[0],
            "words": " · ".join(filter(None, cells[4:])),
            "value": cells[1],
            "was": "" if was.get(line.text) == cells[1] else was.get(line.text, "new"),
            "texts": figures["texts"],
            "isPair": len(line.features) > 1,
            "canPin": can_pin,
            "at": _as_given(feature, _place_on(feature, line)) if can_pin else None,
            "isPinned": can_pin and any(slot_at(feature, pin.at) in line.slots for pin in pins),
            "members": _members(feature, line) if line.slots and not feature.is_numeric else [],
            "merge": _merge(feature, line, following),
        }


def limits_of(model: AdditiveModel, name: str | None) -> list[dict[str, Any]]:
    """The pins and limits on one feature, or for None those on all, each with the edit that lifts it."""
    found: list[tuple[str, dict[str, Any]]] = []
    if feature := model.by_name.get(name or ""):
        for pin in (pin for pin in model.pins if pin.feature == name):
            text = f"{pinned_place(model.part(pin.label), pin)} is pinned at {pinned_text(model, pin)}"
            text += "" if pin.label is None else f" for {level_text(pin.label)}"
            found.append((text, {"edit": "Pin", "at": _as_given(feature, pin.at), "value": None, "label": pin.label}))
        favoured = [favoured_text(feature, each) for each in model.limits.favoured if each.feature == name]
        found += [("; ".join(favoured), {"edit": "Favour"})] * bool(favoured)
    limits = model.limits
    found += [
        (step_text(model, each), {"edit": "MaxStep", "value": None}) for each in limits.steps if each.feature == name
    ]
    found += [(share_text(each), {"edit": "MinShare"}) for each in limits.shares if each.feature == name]
    return [{"text": text, "lift": edit | {"feature": name}} for text, edit in found]
