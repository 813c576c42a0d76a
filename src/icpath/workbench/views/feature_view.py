"""One column: its outcomes and the model's effect along it, its lines, and what can be done to them."""

from collections.abc import Iterator
from typing import Any

from icpath.errors import unknown
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.features import OTHER, Feature
from icpath.model.lines.consolidation import Line, slot_bounds, slot_levels
from icpath.model.lines.places import Place, place_in, slot_at
from icpath.model.scores import Score
from icpath.model.table.layout import sections
from icpath.model.table.notes import meaning
from icpath.model.terms import SECONDS_A_DAY
from icpath.review.explore.axes import Axis, axis_of
from icpath.tables.columns import Column, Numbers
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.views.charts import chart_view, cut_as_given, stop_at
from icpath.workbench.views.directions import direction_choices, direction_note
from icpath.workbench.views.lines import as_given, limits_of, outcome_columns
from icpath.workbench.views.predictions import prediction_at, rows_name, score_behind


def feature_view(bench: Workbench, now: Snapshot, name: str, prediction: int) -> dict[str, Any]:
    model, table = now.current, bench.fitting.table
    if name not in bench.columns:
        raise unknown("The column", name, bench.columns)
    outcomes, feature = bench.fitting.outcomes(model), model.by_name.get(name)
    view = prediction_at(outcomes, prediction)
    part = score_behind(model, view)
    axis, section = axis_of(outcomes, table, name, part.index), sections(model)[part.index]
    kind = feature.kind if feature else _kind_of(table[name], axis)
    rows = [(line, cells) for line, cells in section.rows if name in line.features]
    return chart_view(now, view, axis, name, kind) | {
        "name": name,
        "text": name_text(name),
        "kind": kind,
        "isUsed": feature is not None,
        "meaning": meaning(model, part),
        "label": part.label,
        "direction": feature.direction if feature else "",
        "directions": direction_choices(model, kind),
        "directionNote": direction_note(model, feature, axis),
        "isSearched": not model.is_linear or bool(model.points),
        "canSlope": bool(axis.scale) and not model.points,
        "valueName": section.headings[1],
        "rowsName": rows_name(model),
        "cuts": _cuts(model, feature, axis) if feature and kind != "category" else [],
        "levels": _levels(feature) if feature else [],
        "lines": list(_lines(now, part, feature, rows)) if feature else [],
        "outcomes": outcome_columns(bench, model, prediction, [line for line, _ in rows]),
        "limits": limits_of(model, name),
    }


def _kind_of(column: Column, axis: Axis) -> str:
    """That which an unused column would have as a feature."""
    if axis.scale and isinstance(column, Numbers):
        return "date" if column.is_date else "number"
    return "ordered" if getattr(column, "ordered", False) else "category"


def _level(level: Place) -> dict[str, Any]:
    return {"value": level, "text": "missing" if level is None else level_text(level)}


def _pool(feature: Feature) -> list[dict[str, Any]]:
    return [{"value": OTHER, "text": OTHER}] * (feature.other_slot is not None and OTHER not in feature.slot_of_level)


def _levels(feature: Feature) -> list[dict[str, Any]]:
    """Those that can be moved to another line. Of a number, they are its special codes and missing values."""
    if feature.kind == "ordered" or (feature.is_numeric and not feature.special):
        return []
    named = sorted((level for group in feature.groups for level in group), key=str)
    return [*map(_level, [*named, *feature.special, None]), *_pool(feature), *map(_level, feature.rare)]


def _cuts(model: AdditiveModel, feature: Feature, axis: Axis) -> list[dict[str, Any]]:
    shape = model.shape(feature.name)
    return [stop_at(feature, axis, cut) | {"isKnot": cut in shape.knots} for cut in shape.cuts]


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
    return {"edit": "RemoveCut", "feature": feature.name, "at": cut_as_given(feature, cut)}


def _lines(
    now: Snapshot, part: Score, feature: Feature, rows: list[tuple[Line, tuple[str, ...]]]
) -> Iterator[dict[str, Any]]:
    was = {line.text: cells[1] for line, cells in sections(now.previous or now.current)[part.index].rows}
    pins = [pin for pin in now.current.pins if (pin.feature, pin.label) == (feature.name, part.label)]
    for (line, cells), following in zip(rows, [*(line for line, _ in rows[1:]), None], strict=False):
        can_pin = bool(line.slots) and line.is_step
        yield {
            "text": cells[0],
            "words": " · ".join(filter(None, cells[4:])),
            "value": cells[1],
            "was": "" if was.get(line.text) == cells[1] else was.get(line.text, "new"),
            "isPair": len(line.features) > 1,
            "canPin": can_pin,
            "at": as_given(feature, _place_on(feature, line)) if can_pin else None,
            "isPinned": can_pin and any(slot_at(feature, pin.at) in line.slots for pin in pins),
            "members": _members(feature, line) if line.slots else [],
            "merge": _merge(feature, line, following),
        }
