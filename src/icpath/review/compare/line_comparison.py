"""Two models' tables, side by side."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from icpath.editing.edits.base import shows_multipliers
from icpath.errors import InputError, counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import interval_text, levels_text, name_text, number_text
from icpath.model.features import UNSEEN, Feature
from icpath.model.lines.consolidation import slot_scores
from icpath.model.lines.places import Place, place_in, slot_at
from icpath.model.lines.shape import Shape
from icpath.model.scores import Score
from icpath.model.table.figures import value_name
from icpath.review.compare.line_shares import Cell, WeightedRows, counted_shares, training_shares
from icpath.review.results import Figure, Section, figure_text
from icpath.tables.columns import Level

_MOST_SHOWN = 10  # lines, beside the figures of some rows
_ROUNDING = 1e-12  # of a score or a share


class _Line(NamedTuple):
    """The two models' `scores` on it, and if either slopes, the two at its upper end.

    Attributes
    ----------
    share : float or None
        Of the rows that were given.
    reach : float
        About how far a difference of 1 moves the average row. It is 0 if no row is on the line.
    """

    feature: str | None
    text: str
    scores: list[float]
    share: float | None = None
    reach: float = 1.0


def check_comparable(first: AdditiveModel, second: AdditiveModel) -> None:
    def meaning(model: AdditiveModel) -> tuple[object, ...]:
        return model.classes, model.target.events, model.target.link, model.target.loss.has_baseline

    if meaning(first) != meaning(second):
        raise InputError(
            "The models' scores mean different things: their kinds of target, classes, pos_label or link differ."
        )


def compare_lines(first: AdditiveModel, second: AdditiveModel, rows: WeightedRows | None = None) -> pl.DataFrame:
    """Lines fine enough for both models, with each one's score there, and the line's `share` and `reach`."""
    check_comparable(first, second)
    found = []
    for parts in zip(first.parts, second.parts, strict=True):
        label = {} if parts[0].label is None else {"class": parts[0].label}
        for feature, text, scores, share, reach in _lines(parts, rows):
            row = label | {"feature": feature, "line": text} | _columns("", *scores[:2])
            if first.has_ramps or second.has_ramps:
                row |= _columns("_end", *scores[2:] or (math.nan, math.nan))
            if first.points and second.points:
                points = round(scores[0] / first.points.unit), round(scores[1] / second.points.unit)
                row |= _columns("_points", *points if feature is not None else (first.base_points, second.base_points))
            found.append(row | {"share": share, "reach": reach})
    return pl.DataFrame(found, schema_overrides={"feature": pl.String, "share": pl.Float64}).fill_nan(None)


def line_section(first: AdditiveModel, second: AdditiveModel, rows: WeightedRows | None) -> tuple[Section, str]:
    """The lines that differ and can occur, and a sentence that counts them. With `rows`, only the foremost show."""
    table, is_base = compare_lines(first, second, rows), pl.col("feature").is_null()
    has_points = bool(first.points and second.points)
    size = pl.max_horizontal(pl.col("^difference_points$" if has_points else "^difference(_end)?$").abs())
    occurring = table.filter(is_base | (pl.col("reach") > _ROUNDING))
    differing = occurring.filter(size > _ROUNDING)
    ranked = differing.filter(~is_base).sort(size * pl.col("reach"), descending=True, maintain_order=True)
    shown = pl.concat([table.filter(is_base), ranked.head(_MOST_SHOWN) if rows else ranked])

    whose = "these rows" if rows else "the training rows"
    count = f"The models differ on {differing.height:,} of {counted(occurring.height, 'line')}"
    if empty := table.filter(size > _ROUNDING).height - differing.height:
        count += f", and on {empty:,} more with none of {whose}"
    if first.parts[0].collar != second.parts[0].collar:
        count += ", and in their collars"
    unit, readable = _in_own_units(shown, second, has_points)
    note = f"{count}." if rows else ""
    if rows and ranked.height > _MOST_SHOWN:
        note += " Shown are those that move these rows most."
    return Section(f"Lines, in {unit}", readable, note, table=table.drop("reach")), f"{count}."


def _in_own_units(lines: pl.DataFrame, model: AdditiveModel, has_points: bool) -> tuple[str, list[dict[str, Any]]]:
    """The unit of the models' tables, and the lines written in it."""
    unit, figures = "score", pl.col("^(first|second|difference)(_end)?$")
    if has_points:
        unit, figures = "points", pl.col("^.*_points$").name.map(lambda name: name.removesuffix("_points"))
    elif shows_multipliers(model):
        unit, figures = (
            f"{value_name(model)}s",
            figures.exp().name.map(lambda name: name.replace("difference", "ratio")),
        )
    shown = lines.select(pl.col("^(class|line)$"), figures, "share")
    if unit != "score":
        shown = shown.with_columns(pl.col("line").replace("intercept", "base"))
    found = shown.select(each.name for each in shown if each.null_count() < shown.height).to_dicts()
    for row in found:
        if "share" in row:
            row["share"] = Figure(figure_text(row["share"], is_share=True))
    return unit, found


def _columns(suffix: str, first: float, second: float) -> dict[str, float]:
    return {f"first{suffix}": first, f"second{suffix}": second, f"difference{suffix}": second - first}


def _lines(parts: Sequence[Score], rows: WeightedRows | None) -> Iterator[_Line]:
    yield _Line(None, "intercept", [part.base for part in parts])
    features = parts[0].features | parts[1].features
    for name in dict.fromkeys(term.features[0] for part in parts for term in part.terms if term.merges):
        shapes = [part.shapes.get(name, Shape(features[name], ())) for part in parts]
        lines, both = list(_feature_lines(name, shapes)), [shape.feature for shape in shapes]
        share_in = counted_shares(both, rows) if rows else training_shares(both)
        for text, scores, cells in lines:
            share = sum(map(share_in, set(cells)))
            yield _Line(name, text, scores, share if rows else None, share)
    apart: dict[tuple[str, str], _Line] = {}  # pairs, and terms per unit
    for side, part in enumerate(parts):
        for line in part.lines:
            if line.term:
                name = " & ".join(line.features)
                text = f"{line.term.text}, per unit" if line.is_per_unit else line.text
                spread = line.term.summary.spread if line.term.summary else 0.0
                own = apart.setdefault((name, text), _Line(name, text, [0.0, 0.0], reach=spread or 1.0))
                own.scores[side] = line.score
    yield from apart.values()


def _reader(shape: Shape) -> Callable[[Place], float]:
    """What the table shows at a place. Levels are looked up, since asking the terms takes longer the more there are."""
    feature = shape.feature
    if feature.is_numeric:
        return shape.shown_at
    by_slot = dict(enumerate(slot_scores(feature, shape.own)))

    def shown_at(at: Place) -> float:
        return by_slot.get(_slot(feature, at), by_slot[feature.fallback]) - shape.shift

    return shown_at


def _slot(feature: Feature, at: Place) -> int:
    return feature.slot_of_level[at] if at in feature.slot_of_level else slot_at(feature, at)


def _feature_lines(name: str, shapes: Sequence[Shape]) -> Iterator[tuple[str, list[float], list[Cell]]]:
    """Each line's text, its scores and the cells that it covers."""
    features, readers = [shape.feature for shape in shapes], list(map(_reader, shapes))
    if len({(feature.is_numeric, feature.value_type) for feature in features}) > 1:
        raise InputError(f"The models treat {name!r} as different kinds of column.")

    def scores_at(at: Place) -> list[float]:
        return [read(at) for read in readers]

    def cell_at(at: Place) -> Cell:
        return tuple(_slot(feature, at) for feature in features)

    special = dict.fromkeys(code for feature in features for code in feature.special)
    if features[0].is_numeric:
        yield from _intervals(features, scores_at)
    else:
        groups: dict[tuple[float, ...], list[Level]] = {}
        for level in dict.fromkeys(level for feature in features for group in feature.groups for level in group):
            if level not in special:
                groups.setdefault(tuple(scores_at(level)), []).append(level)
        for scores, levels in groups.items():
            yield levels_text(name, levels), list(scores), list(map(cell_at, levels))
        if any(feature.other_slot is not None for feature in features):
            others = [read(place_in(each, each.fallback)) for read, each in zip(readers, features, strict=True)]
            yield levels_text(name, [], other=True), others, [(UNSEEN, UNSEEN)]
    for code in special:
        yield f"{levels_text(name, [code])} (special)", scores_at(code), [cell_at(code)]
    if any(feature.missing_has_slot for feature in features):
        yield f"{name_text(name)} is missing", scores_at(None), [cell_at(None)]


class _Cut(NamedTuple):
    value: float
    closed: str


def _intervals(
    features: Sequence[Feature], scores_at: Callable[[float], list[float]]
) -> Iterator[tuple[str, list[float], list[Cell]]]:
    """Between the cuts of both, and joined where both are flat."""
    # A cut is known by the greatest number below it, so that models closed on different sides line up too.
    cuts = {edge: _Cut(cut, each.closed) for each in features for edge, cut in zip(each.edges, each.cuts, strict=True)}
    ends = [_Cut(-math.inf, ""), *(cuts[edge] for edge in sorted(cuts)), _Cut(math.inf, "")]
    starts: list[_Cut] = []
    scores: list[list[float]] = []
    cells: list[list[Cell]] = []
    for (low, high), edge in zip(itertools.pairwise(ends), [*sorted(cuts), math.inf], strict=True):
        lower, upper = (scores_at(math.nextafter(at.value, to.value)) for at, to in [(low, high), (high, low)])
        if lower != upper or scores[-1:] != [lower]:
            starts.append(low)
            scores.append(lower if lower == upper else lower + upper)
            cells.append([])
        cells[-1].append(tuple(int(each.edges.searchsorted(edge)) for each in features))
    for low, high, own, covered in zip(starts, [*starts[1:], ends[-1]], scores, cells, strict=True):
        yield _interval_text(features[0], low, high), own, covered


def _interval_text(feature: Feature, low: _Cut, high: _Cut) -> str:
    name, is_date = feature.name, feature.kind == "date"
    if {low.closed, high.closed} == {"left", "right"}:
        start = number_text(low.value, is_date)
        if low.value == high.value:
            return f"{name_text(name)} = {start}"
        below = interval_text(name, None, high.value, is_date, high.closed)
        return f"{start} {'<=' if low.closed == 'left' else '<'} {below}"
    least, most = (each.value if each.closed else None for each in (low, high))
    return interval_text(name, least, most, is_date, low.closed or high.closed)
