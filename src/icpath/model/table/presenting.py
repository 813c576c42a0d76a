"""Choosing how the table shares a score between its first line and the others, and what it calls them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from icpath.errors import ConstraintError, InputError, check_choice
from icpath.model.additive import AdditiveModel
from icpath.model.lines.consolidation import Line
from icpath.model.lines.places import Place, place_of
from icpath.model.lines.shape import Shape
from icpath.model.records import Anchor, Change, Wording
from icpath.model.scores import Score
from icpath.model.survival import checked_horizons

LAYOUTS = ("plain", "non-negative", "spread")
MOST_LABEL_LENGTH = 200
_ROUNDING = 1e-9


def presented(model: AdditiveModel, base: Any, layout: str | None, labels: Any, codes: Any) -> AdditiveModel:
    if base is not None and layout not in (None, "plain"):
        raise InputError(f"A base gives its line 0, and the layout {layout!r} chooses its own. Give one or the other.")
    if layout is not None:
        check_choice("layout", layout, LAYOUTS)
        if layout == "spread" and model.points and model.points.max_points:
            raise InputError("A bedside score has no base to spread. Choose the layout 'non-negative'.")
        model = _with(model, anchors=(), layout="" if layout == "plain" else layout)
    if base is not None:
        model = _with_bases(model, base)
    for kind, given in (("label", labels), ("code", codes)):
        if not isinstance(given, Mapping | None):
            raise InputError(f"{kind}s must map features, or pairs of a feature and a value, to text, not {given!r}.")
        for key, text in (given or {}).items():
            model = _with_wording(model, key, kind, text)
    return model if base is None and layout is None else laid_out(model)


def _with(model: AdditiveModel, **changes: Any) -> AdditiveModel:
    return replace(model, presentation=replace(model.presentation, **changes))


def with_horizons(model: AdditiveModel, horizons: Any) -> AdditiveModel:
    return model if horizons is None else _with(model, horizons=checked_horizons(model, horizons))


def with_anchor(model: AdditiveModel, anchor: Anchor) -> AdditiveModel:
    others = (
        each for each in model.presentation.anchors if (each.feature, each.label) != (anchor.feature, anchor.label)
    )
    return _with(model, anchors=(*others, anchor))


def has_lines(model: AdditiveModel, name: str) -> bool:
    """Whether each row is on one line of a feature, so that a constant can be moved into them."""
    own = [term for term in model.terms if term.features == (name,)]
    return bool(own) and all(term.merges for term in own)


def _with_bases(model: AdditiveModel, base: Any) -> AdditiveModel:
    if isinstance(base, Mapping):
        chosen = {name: _line_place(model, name, value, "be the base") for name, value in base.items()}
        for name, at in chosen.items():
            if model.shape(name).has_no_data(at):
                raise InputError(f"Training met no such value of {name!r}, so its line cannot be the base.")
    elif isinstance(base, str) and base == "largest":
        model.require("rows")
        chosen = {name: model.shape(name).largest_place for name in model.names if has_lines(model, name)}
    else:
        raise InputError(f"base must be 'largest', or map features to values, not {base!r}.")
    if model.presentation.layout:
        model = _with(model, anchors=(), layout="")
    for name, at in chosen.items():
        for label in model.target.labels:
            model = with_anchor(model, Anchor(name, at, 0.0, label, is_base=True))
    return model


def with_default_bases(model: AdditiveModel, names: Collection[str] | None = None) -> AdditiveModel:
    """A tariff with these features, or all, counted from their lines of most exposure, unless a base was chosen."""
    if not model.is_tariff:
        return model
    anchors = dict(model.parts[0].anchors)
    for name, shape in model.parts[0].shapes.items():
        is_open = (names is None or name in names) and (shape.anchor is None or shape.anchor.is_default)
        if is_open and shape.own and not shape.is_per_unit:
            anchors[name] = Anchor(name, shape.largest_place, is_base=True, is_default=True)
    return _with(model, anchors=tuple(anchors.values()))


def _line_place(model: AdditiveModel, name: str, value: Any, purpose: str) -> Place:
    feature = model.feature(name)
    if not has_lines(model, name):
        raise InputError(f"{name!r} counts only in pairs or per unit, so it has no line to {purpose}.")
    at = place_of(feature, value)
    if not _lines_at(model, name, at):
        raise InputError(f"Training met no such value of {name!r}, so it has no line to {purpose}.")
    return at


def _lines_at(model: AdditiveModel, name: str, at: Place) -> list[Line]:
    """One for each score that has lines on the feature."""
    return list(filter(None, (part.shapes[name].line_holding(at) for part in model.parts)))


def _with_wording(model: AdditiveModel, key: Any, kind: str, text: Any) -> AdditiveModel:
    """None or "" takes a label or a code away."""
    if text is None or type(text) is int:
        text = "" if text is None else str(text)
    if not isinstance(text, str) or len(text) > MOST_LABEL_LENGTH or not text.isprintable():
        raise InputError(f"A {kind} must be one line of at most {MOST_LABEL_LENGTH} characters, not {text!r:.300}.")
    if isinstance(key, tuple) and len(key) == 2:
        name, at = key[0], _line_place(model, *key, f"have a {kind}")
        lines = [line.text for line in _lines_at(model, name, at)]
    else:
        name, lines = model.feature(key).name, [""]
    known = {(each.feature, each.line): each for each in model.presentation.wordings}
    for line in lines:
        known[name, line] = replace(known.get((name, line), Wording(name, line)), **{kind: text})
    return _with(model, wordings=tuple(each for each in known.values() if each.label or each.code))


def with_wordings_of(before: AdditiveModel, after: AdditiveModel) -> AdditiveModel:
    """A line keeps its label and code for as long as it takes the same values. The loss of one is recorded."""

    def texts(model: AdditiveModel) -> dict[tuple[object, ...], str]:
        shapes = (shape for part in model.parts for shape in part.shapes.values())
        return {
            (each.name, line.bounds, frozenset(each.members(line))): line.text for each in shapes for line in each.lines
        }

    if not any(each.line for each in before.presentation.wordings):
        return after
    new, wordings, lost = texts(after), [], []
    renamed = {(key[0], text): new[key] for key, text in texts(before).items() if key in new}
    for each in before.presentation.wordings:
        if not each.line or (each.feature, each.line) in renamed:
            wordings.append(replace(each, line=renamed.get((each.feature, each.line), "")))
        elif each.feature in after.by_name:
            words = " and ".join(f"{kind} {getattr(each, kind)!r}" for kind in ("label", "code") if getattr(each, kind))
            lost.append(Change(f"The line {each.line} is gone, and with it its {words}."))
    return replace(_with(after, wordings=tuple(wordings)), changes=(*after.changes, *lost))


def laid_out(model: AdditiveModel, held: Collection[str] = ()) -> AdditiveModel:
    """With the anchors that the model's layout asks for. The `held` features keep what their lines show."""
    model = _with(model, anchors=tuple(each for part in model.parts for each in part.anchors.values()))
    for part in model.parts if model.presentation.layout else ():
        model = _with_layout(model, part, held)
    scale = model.points
    if scale and scale.max_points:
        for line in model.parts[0].lines:
            points = round(line.score / scale.unit)
            if abs(points) > scale.max_points:
                raise ConstraintError(
                    f"{line.text} would have {points} points, which breaks max_points={scale.max_points}. "
                    "Present the model first, and then make the bedside score."
                )
        model = replace(model, points=replace(scale, base=scale.base - model.base_points))  # a total is its lines alone
    return model


def _with_layout(model: AdditiveModel, part: Score, held: Collection[str]) -> AdditiveModel:
    """Each feature's least line is moved to 0. Under "spread", they then share out the table's first line."""
    shapes = [shape for name, shape in part.shapes.items() if name not in held and has_lines(model, name) and shape.own]
    unit = model.points.unit if model.points else 1.0
    for shape in shapes:
        least, at = min(_least_shown(model, line) for line in shape.lines), _steady_place(model, shape)
        model = with_anchor(model, Anchor(shape.name, at, shape.shown_at(at) - least * unit, part.label))
    part = model.parts[part.index]
    if model.presentation.layout == "non-negative":
        for line in part.lines:
            if line.is_per_unit or _least_shown(model, line) < -_ROUNDING:
                raise ConstraintError(f"The layout 'non-negative' cannot hold: {line.text} can go below 0.")
        return model
    base = model.base_points if model.points else part.base
    for place, shape in enumerate(shapes):
        # Where points do not divide evenly, the first features get one more.
        share = math.ceil((base - place) / len(shapes)) * unit if model.points else base / len(shapes)
        anchor = part.anchors[shape.name]
        model = with_anchor(model, replace(anchor, score=anchor.score + share))
    return model


def _least_shown(model: AdditiveModel, line: Line) -> float:
    """In points, if the model has them."""
    return round(line.score / model.points.unit) if model.points else min(line.end_scores)


def _steady_place(model: AdditiveModel, shape: Shape) -> Place:
    """The place that any pin is held against, so that refits leave what the table shows for the pin."""
    for pin in model.pins:
        if (pin.feature, pin.label) == (shape.name, shape.label) and pin.against:
            return pin.against[0]
    return min(shape.ordinary_places, key=lambda at: abs(shape.added_at(at)))
