"""One column: its outcomes and the model's effect along it, its lines, and what can be done to them."""

import itertools
from collections.abc import Iterator
from typing import Any

from icpath.errors import unknown
from icpath.model.conditions import level_text, name_text
from icpath.model.features import OTHER, Feature
from icpath.model.lines.consolidation import Line
from icpath.model.lines.places import Place
from icpath.model.lines.shape import Shape
from icpath.model.scores import Score
from icpath.model.table.layout import sections
from icpath.model.table.notes import meaning
from icpath.model.terms import SECONDS_A_DAY
from icpath.review.explore.axes import Axis, axis_of
from icpath.tables.columns import Column, Numbers
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.views.charts import chart_view, stop_at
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
        "cuts": _cuts(model.shape(name), axis) if feature else [],
        "levels": _levels(feature) if feature else [],
        "lines": list(_lines(now, part, name, rows)),
        "outcomes": outcome_columns(bench, model, prediction, [line for line, _ in rows]),
        "limits": list(limits_of(model, name)),
    }


def _kind_of(column: Column, axis: Axis) -> str:
    """That which an unused column would have as a feature."""
    if axis.scale and isinstance(column, Numbers):
        return "date" if column.is_date else "number"
    return "ordered" if getattr(column, "ordered", False) else "category"


def _levels(feature: Feature) -> list[dict[str, Any]]:
    """Those that can be moved to another line. Of a number, they are its special codes and missing values."""
    if feature.kind == "ordered" or (feature.is_numeric and not feature.special):
        return []
    named = [*sorted(itertools.chain(*feature.groups), key=str), *feature.special]
    texts: dict[Place, str] = {level: level_text(level) for level in named} | {None: "missing"}
    if feature.other_slot is not None:
        texts.setdefault(OTHER, OTHER)
    texts |= {level: level_text(level) for level in feature.rare}
    return [{"value": level, "text": text} for level, text in texts.items()]


def _cuts(shape: Shape, axis: Axis) -> list[dict[str, Any]]:
    return [stop_at(shape, axis, cut) | {"isKnot": cut in shape.knots} for cut in shape.cuts]


def _place_on(shape: Shape, line: Line) -> Place:
    """A value on a line, and a round one where that can be had."""
    ends = [end for end in reversed(line.bounds) if end is not None]
    step = SECONDS_A_DAY if shape.feature.kind == "date" else 1.0
    for at in [end + shift for end in ends for shift in (0, -step, step)] + [sum(ends) / 2]:
        if ends and shape.line_holding(at) is line:
            return at
    return None if shape.line_holding(None) is line else shape.ends(line)[0]


def _merge(shape: Shape, line: Line, following: Line | None) -> dict[str, Any] | None:
    """The edit that joins a line with the next, if both are of ordinary values."""
    feature = shape.feature
    if following is None or not line.slots or not following.slots or following.slots[0] >= feature.n_main:
        return None
    if feature.kind == "category":
        return {"edit": "Regroup", "feature": shape.name, "groups": [shape.members(line) + shape.members(following)]}
    cut = line.bounds[1] if feature.is_numeric else line.levels[-1]
    return {"edit": "RemoveCut", "feature": shape.name, "at": as_given(feature, cut)}


def _lines(now: Snapshot, part: Score, name: str, rows: list[tuple[Line, tuple[str, ...]]]) -> Iterator[dict[str, Any]]:
    was = {line.text: cells[1] for line, cells in sections(now.previous or now.current)[part.index].rows}
    pins = [pin for pin in now.current.pins if (pin.feature, pin.label) == (name, part.label)]
    for (line, (text, value, _, _, *words)), following in itertools.zip_longest(rows, [line for line, _ in rows[1:]]):
        shape, can_pin = part.shapes[name], bool(line.slots) and line.is_step
        yield {
            "text": text,
            "words": " · ".join(filter(None, words)),
            "value": value,
            "was": "" if was.get(line.text) == value else was.get(line.text, "new"),
            "isPair": len(line.features) > 1,
            "canPin": can_pin,
            "at": as_given(shape.feature, _place_on(shape, line)) if can_pin else None,
            "isPinned": can_pin and any(shape.line_holding(pin.at) is line for pin in pins),
            "members": shape.members(line),
            "merge": _merge(shape, line, following),
        }
