"""Two models' tables, side by side."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import interval_text, levels_text, name_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import slot_scores
from icpath.model.lines.places import Place, place_in, slot_at
from icpath.model.lines.shape import Shape
from icpath.model.scores import Score
from icpath.review.results import Section
from icpath.tables.columns import Level


def _meaning(model: AdditiveModel) -> tuple[object, ...]:
    return model.classes, model.target.events, model.target.link, model.target.loss.has_baseline


def compare_lines(first: AdditiveModel, second: AdditiveModel) -> pl.DataFrame:
    """Lines fine enough for both models, with each one's score there."""
    if _meaning(first) != _meaning(second):
        raise InputError(
            "The models' scores mean different things: their kinds of target, classes, pos_label or link differ."
        )
    rows = []
    for parts in zip(first.parts, second.parts, strict=True):
        label = {} if parts[0].label is None else {"class": parts[0].label}
        for feature, text, scores in _lines(parts):
            row = label | {"feature": feature, "line": text} | _columns("", *scores[:2])
            if first.has_ramps or second.has_ramps:
                row |= _columns("_end", *scores[2:] or (math.nan, math.nan))
            if first.points and second.points:
                points = round(scores[0] / first.points.unit), round(scores[1] / second.points.unit)
                row |= _columns("_points", *points if feature is not None else (first.base_points, second.base_points))
            rows.append(row)
    return pl.DataFrame(rows, schema_overrides={"feature": pl.String}).fill_nan(None)


def line_section(first: AdditiveModel, second: AdditiveModel) -> Section:
    table = compare_lines(first, second)
    if not (first.points and second.points):
        return Section("Lines, in score", table.drop("feature").to_dicts(), table=table)
    points = pl.col("^.*_points$").name.map(lambda name: name.removesuffix("_points"))
    shown = table.select(pl.col("line").replace("intercept", "base"), points)
    return Section("Lines, in points", shown.to_dicts(), table=table)


def _columns(suffix: str, first: float, second: float) -> dict[str, float]:
    return {f"first{suffix}": first, f"second{suffix}": second, f"difference{suffix}": second - first}


def _lines(parts: Sequence[Score]) -> Iterator[tuple[str | None, str, list[float]]]:
    """Each line's feature and text, and the two scores there. If either slopes, the two at its upper end follow."""
    yield None, "intercept", [part.base for part in parts]
    features = parts[0].features | parts[1].features
    for name in dict.fromkeys(term.features[0] for part in parts for term in part.terms if term.merges):
        shapes = [part.shapes.get(name, Shape(features[name], ())) for part in parts]
        for text, scores in _feature_lines(name, shapes):
            yield name, text, scores
    apart: dict[tuple[str, str], list[float]] = {}  # pairs, and terms per unit
    for side, part in enumerate(parts):
        for line in part.lines:
            if line.term:
                text = f"{line.term.text}, per unit" if line.is_per_unit else line.text
                apart.setdefault((" & ".join(line.features), text), [0.0, 0.0])[side] = line.score
    for (feature, text), scores in apart.items():
        yield feature, text, scores


def _reader(shape: Shape) -> Callable[[Place], float]:
    """What the table shows at a place. Levels are looked up, since asking the terms takes longer the more there are."""
    feature = shape.feature
    if feature.is_numeric:
        return shape.shown_at
    by_slot = dict(enumerate(slot_scores(feature, shape.own)))

    def shown_at(at: Place) -> float:
        slot = feature.slot_of_level[at] if at in feature.slot_of_level else slot_at(feature, at)
        return by_slot.get(slot, by_slot[feature.fallback]) - shape.shift

    return shown_at


def _feature_lines(name: str, shapes: Sequence[Shape]) -> Iterator[tuple[str, list[float]]]:
    features, readers = [shape.feature for shape in shapes], list(map(_reader, shapes))
    if len({(feature.is_numeric, feature.value_type) for feature in features}) > 1:
        raise InputError(f"The models treat {name!r} as different kinds of column.")

    def scores_at(at: Place) -> list[float]:
        return [read(at) for read in readers]

    special = dict.fromkeys(code for feature in features for code in feature.special)
    if features[0].is_numeric:
        yield from _intervals(features, scores_at)
    else:
        groups: dict[tuple[float, ...], list[Level]] = {}
        for level in dict.fromkeys(level for feature in features for group in feature.groups for level in group):
            if level not in special:
                groups.setdefault(tuple(scores_at(level)), []).append(level)
        for scores, levels in groups.items():
            yield levels_text(name, levels), list(scores)
        if any(feature.other_slot is not None for feature in features):
            others = [read(place_in(each, each.fallback)) for read, each in zip(readers, features, strict=True)]
            yield levels_text(name, [], other=True), others
    for code in special:
        yield f"{levels_text(name, [code])} (special)", scores_at(code)
    if any(feature.missing_has_slot for feature in features):
        yield f"{name_text(name)} is missing", scores_at(None)


class _Cut(NamedTuple):
    value: float
    closed: str


def _intervals(
    features: Sequence[Feature], scores_at: Callable[[float], list[float]]
) -> Iterator[tuple[str, list[float]]]:
    """Between the cuts of both, and joined where both are flat."""
    # A cut is known by the greatest number below it, so that models closed on different sides line up too.
    cuts = {edge: _Cut(cut, each.closed) for each in features for edge, cut in zip(each.edges, each.cuts, strict=True)}
    ends = [_Cut(-math.inf, ""), *(cuts[edge] for edge in sorted(cuts)), _Cut(math.inf, "")]
    starts: list[_Cut] = []
    scores: list[list[float]] = []
    for low, high in itertools.pairwise(ends):
        lower, upper = (scores_at(math.nextafter(at.value, to.value)) for at, to in [(low, high), (high, low)])
        if lower != upper or scores[-1:] != [lower]:
            starts.append(low)
            scores.append(lower if lower == upper else lower + upper)
    for low, high, own in zip(starts, [*starts[1:], ends[-1]], scores, strict=True):
        yield _interval_text(features[0], low, high), own


def _interval_text(feature: Feature, low: _Cut, high: _Cut) -> str:
    name, is_date = feature.name, feature.kind == "date"
    if {low.closed, high.closed} == {"left", "right"}:
        above = interval_text(name, low.value, None, is_date, low.closed)
        return f"{above} and {interval_text(name, None, high.value, is_date, high.closed)}"
    least, most = (each.value if each.closed else None for each in (low, high))
    return interval_text(name, least, most, is_date, low.closed or high.closed)
