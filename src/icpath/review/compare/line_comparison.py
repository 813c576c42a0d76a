"""Two models' tables, side by side."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import interval_text, levels_text, name_text
from icpath.model.features import UNSEEN, Feature
from icpath.model.ramps import factor_at
from icpath.model.scores import Score
from icpath.tables.columns import Level

_ENDS = ("first_end", "second_end", "difference_end")


def _meaning(model: AdditiveModel) -> tuple[object, ...]:
    return model.classes, model.target.events, model.target.link, model.target.loss.has_baseline


def compare_lines(first: AdditiveModel, second: AdditiveModel) -> pl.DataFrame:
    """Lines fine enough for both models, with each one's score there."""
    if _meaning(first) != _meaning(second):
        raise InputError(
            "The models' scores mean different things: their kinds of target, classes, pos_label or link differ."
        )
    rows, has_ramps = [], first.has_ramps or second.has_ramps
    for parts in zip(first.parts, second.parts, strict=True):
        lines: list[tuple[str | None, str, list[float]]] = [(None, "intercept", [part.base for part in parts])]
        for name in dict.fromkeys(term.features[0] for part in parts for term in part.terms if term.merges):
            features = [model.feature(name) if name in model.names else None for model in (first, second)]
            lines += [(name, text, scores) for text, scores in _feature_lines(name, features, parts)]
        pairs = [
            {
                (
                    " & ".join(line.features),
                    f"{line.term.text}, per unit" if line.is_per_unit else line.text,
                ): line.score
                for line in part.lines
                if line.term
            }
            for part in parts
        ]
        lines += [(*key, [own.get(key, 0.0) for own in pairs]) for key in pairs[0] | pairs[1]]
        label = {} if parts[0].label is None else {"class": parts[0].label}
        for owner, text, (a, b, *ends) in lines:
            row = label | {"feature": owner, "line": text, "first": a, "second": b, "difference": b - a}
            at_end = [*ends, ends[1] - ends[0]] if ends else [None] * len(_ENDS)
            rows.append(row | dict(zip(_ENDS, at_end, strict=True)) if has_ramps else row)
    kinds: dict[str, Any] = {"feature": pl.String} | dict.fromkeys(_ENDS if has_ramps else (), pl.Float64)
    if first.points and second.points:
        rows = [row | _in_points(row, first, second) for row in rows]
    return pl.DataFrame(rows, schema_overrides=kinds)


def _in_points(row: dict[str, Any], first: AdditiveModel, second: AdditiveModel) -> dict[str, int]:
    before, after = (
        model.base_points if row["feature"] is None else round(row[name] / model.points.unit)
        for name, model in (("first", first), ("second", second))
        if model.points
    )
    return {"first_points": before, "second_points": after, "difference_points": after - before}


def _slot_of(feature: Feature, value: Level | None) -> int:
    """`Feature.slot_of` builds a table for each value, which is slow over many levels."""
    if value is None:
        return feature.missing_slot
    return feature.slot_of_level[value] if value in feature.slot_of_level else feature.slot_of(value)


def _feature_lines(
    name: str, features: list[Feature | None], parts: tuple[Score, Score]
) -> Iterator[tuple[str, list[float]]]:
    """Each line's text and the two scores there. If either slopes, the two at the line's upper end follow."""
    known = [feature for feature in features if feature is not None]
    if len({(feature.is_numeric, feature.value_type) for feature in known}) > 1:
        raise InputError(f"The models treat {name!r} as different kinds of column.")

    def scores_in(slot_in: Callable[[Feature], int], value: float = math.nan) -> list[float]:
        def score(feature: Feature, part: Score) -> float:
            slot = feature.fallback if (slot := slot_in(feature)) == UNSEEN else slot
            own = (term.coef * factor_at(term, feature, slot, value) for term in part.merged_on(name))
            return sum(own, 0.0) - part.shifts[name]

        return [score(feature, part) if feature else 0.0 for feature, part in zip(features, parts, strict=True)]

    def scores(value: Level | None) -> list[float]:
        number = float(value) if known[0].is_numeric and value is not None else math.nan
        return scores_in(lambda feature: _slot_of(feature, value), number)

    def scores_between(least: float, low: float, high: float) -> list[float]:
        lower, upper = (scores_in(lambda feature: int(feature.edges.searchsorted(least)), end) for end in (low, high))
        return lower if lower == upper else lower + upper

    special = dict.fromkeys(code for feature in known for code in feature.special)
    if known[0].is_numeric:
        # Each interval is named by its least number, so that models closed on different sides line up too.
        starts = {
            math.nextafter(edge, math.inf): (cut, each.closed)
            for each in known
            for edge, cut in zip(each.edges.tolist(), each.cuts, strict=True)
        }
        cuts = [-math.inf, *(starts[least][0] for least in sorted(starts)), math.inf]
        runs: list[tuple[list[float], float]] = []
        for least, ends in zip([-math.inf, *sorted(starts)], itertools.pairwise(cuts), strict=True):
            own = scores_between(least, *ends)
            if not runs or own != runs[-1][0] or len(own) > 2:
                runs.append((own, least))
        for (own, start), (_, end) in itertools.pairwise([*runs, ([], math.inf)]):
            (low, low_side), (high, high_side) = (starts.get(each, (None, None)) for each in (start, end))
            is_date = known[0].kind == "date"
            texts = [interval_text(name, low, high, is_date, low_side or high_side or "right")]
            if low_side and high_side and low_side != high_side:
                texts = [
                    interval_text(name, low, None, is_date, low_side),
                    interval_text(name, None, high, is_date, high_side),
                ]
            yield " and ".join(texts), own
    else:
        groups: dict[tuple[float, ...], list[Any]] = {}
        for level in dict.fromkeys(
            level for feature in known for group in feature.groups for level in group if level not in special
        ):
            groups.setdefault(tuple(scores(level)), []).append(level)
        yield from ((levels_text(name, levels), list(own)) for own, levels in groups.items())
        if any(feature.other_slot is not None for feature in known):
            yield levels_text(name, [], other=True), scores_in(lambda feature: feature.fallback)
    yield from ((f"{levels_text(name, [code])} (special)", scores(code)) for code in special)
    if any(feature.missing_has_slot for feature in known):
        yield f"{name_text(name)} is missing", scores(None)
