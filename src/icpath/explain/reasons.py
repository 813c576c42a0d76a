"""The features that cost each row the most."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.errors import InputError, check_choice, check_count
from icpath.explain.contributions import training_means
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import Feature, SlottedRows
from icpath.model.records import summed_offsets
from icpath.model.scores import Score
from icpath.tables.columns import Level
from icpath.tables.frames import Table
from icpath.threads import map_in_threads

if TYPE_CHECKING:  # the exports use this module, and need no frames
    import polars as pl

MOST_REASONS = 100
_NEAR_SHARE = 0.1
FINEST_POINT = 2.0**-30  # costs in points are multiples of this


def high_is_bad(model: AdditiveModel, adverse: str | None) -> bool:
    """Of the score, which a scorecard's points run against."""
    if adverse is None:
        if "scale" in model.lacks:
            raise InputError("The table was imported without a scale. Say with adverse which end is the bad one.")
        return not model.has_good_event
    check_choice("adverse", adverse, ("high", "low"))
    return (adverse == "high") != bool(model.points and model.points.unit < 0)


def baseline(model: AdditiveModel, part: Score, cutoff: float | None, reference: Any, adverse: str | None) -> Floats:
    """Each feature's mean contribution among the rows to compare with."""
    if reference is None:
        if cutoff is not None:
            raise InputError(
                "Reasons against a cut-off need reference rows, among which to find those who just pass it."
            )
        if "rows" in model.lacks:
            raise InputError("The table was imported without rows, so reasons need reference rows to compare with.")
        return np.array(list(training_means(part).values()))
    rows = model.rows_of(reference)
    if cutoff is not None:
        above = part.values(rows, summed_offsets(model.offsets, rows.table)) - model.score_at(cutoff)
        passing = above <= 0 if high_is_bad(model, adverse) else above > 0
        nearest = np.quantile(np.abs(above[passing]), _NEAR_SHARE, method="lower") if passing.any() else 0.0
        rows = rows.take(passing & (np.abs(above) <= nearest))
    if not rows.table.rows:
        raise InputError(
            "There are no reference rows." if cutoff is None else f"No reference row passes the cut-off of {cutoff:g}."
        )
    return np.array([column.mean() for column in part.by_feature(rows)])


def as_costs(model: AdditiveModel, adverse: str | None, scores: Floats) -> Floats:
    """Scores so that more is worse, and in points if the model has them."""
    costs = scores if high_is_bad(model, adverse) else -scores
    return np.rint(costs / abs(model.points.unit) / FINEST_POINT) * FINEST_POINT if model.points else costs


def baseline_costs(model: AdditiveModel, part: Score, means: Floats, adverse: str | None) -> Floats:
    """The means as costs, on a grid on which they add to rules exactly, so that a tie is one in any order of adding."""
    costs = as_costs(model, adverse, means)
    if model.points or part.slopes or not part.coef.any():
        return costs
    grid = math.ulp(4 * float(np.abs(part.coef).sum()))
    return np.rint(costs / grid) * grid


def check_reason_count(count: int) -> None:
    if check_count("The number of reasons", count, 1) > MOST_REASONS:
        raise InputError(f"The number of reasons may be at most {MOST_REASONS}.")


def _lookup(texts: Sequence[str | None], places: "pl.Series") -> "pl.Series":
    import polars as pl

    return pl.Series(texts, dtype=pl.Enum([text for text in dict.fromkeys(texts) if text is not None])).gather(places)


def _by_place(by_feature: Iterable[Mapping[int, str]]) -> list[str | None]:
    """A text for each place that the kernel names: 256 slots of each feature, and then "no reason"."""
    return [*(by_slot.get(slot) for by_slot in by_feature for slot in range(256)), None]


def reasons(
    model: AdditiveModel, rows: SlottedRows, count: int, part: Score, means: Floats, adverse: str | None
) -> "pl.DataFrame":
    import polars as pl

    check_reason_count(count)
    table = rows.table
    features, nothing = model.features, np.broadcast_to(np.nan, table.rows)
    numbers = [each.numbers_in(table[each.name]) if each.kind == "number" else nothing for each in features]
    (rules, coef, owners), added = part.rule_shares, part.slope_shares(table)
    places, found = np.empty((count, table.rows), dtype=np.uint32), np.empty((2, count, table.rows))
    _kernels.top_costs(
        rows.slots,
        numbers,
        rules.words,
        as_costs(model, adverse, coef),
        owners,
        None if added is None else as_costs(model, adverse, added),
        baseline_costs(model, part, means, adverse),
        places,
        found,
    )

    lines = _by_place(map(part.slot_texts, features))
    sole = _by_place(_sole_levels(feature, table) for feature in features)
    words = {
        kind: _by_place(dict(enumerate(slot_words(part, kind, feature))) for feature in features)
        for kind in ("feature", *model.presentation.kinds_of_wording)
    }

    def columns(rank: int) -> dict[str, pl.Series]:
        where = pl.Series(places[rank])
        costs, values = (pl.Series(each, nan_to_null=True) for each in found[:, rank])
        own = {"feature": _lookup(words["feature"], where), "line": _lookup(lines, where), "value": values}
        if any(feature.kind != "number" for feature in features):
            own["level"] = _levels(features, table, sole, places[rank])
        own |= {"cost": costs} | {kind: _lookup(words[kind], where) for kind in model.presentation.kinds_of_wording}
        return {f"reason_{rank + 1}_{kind}".removesuffix("_feature"): column for kind, column in own.items()}

    by_rank = map_in_threads(columns, range(count)) if table.rows > 100_000 else map(columns, range(count))
    frame = pl.DataFrame({name: column for own in by_rank for name, column in own.items()})
    if part.collar:
        return frame.with_columns(collar_cost=as_costs(model, adverse, part.collar_change(rows)) + 0.0)
    return frame


def slot_words(part: Score, kind: str, feature: Feature) -> tuple[Any, ...]:
    """For each slot, the "feature", "label" or "code" of its reason. What has no label or code goes by its name."""
    if kind not in part.presentation.kinds_of_wording:
        return (feature.name,) * (feature.missing_slot + 1)
    return tuple(getattr(each, kind) or feature.name for each in part.slot_wordings(feature))


def _sole_levels(feature: Feature, table: Table) -> dict[int, str]:
    """The slots in which every row of this table has the same level."""
    if feature.is_numeric:
        return {}
    column, by_slot = table[feature.name].as_levels(), dict[int, list[Level | None]]()
    for level in (*column.levels, None) if column.codes.min(initial=0) < 0 else column.levels:
        slot = feature.missing_slot if level is None else feature.slot_of_level.get(level, feature.fallback)
        by_slot.setdefault(feature.fallback if slot in feature.unseen else slot, []).append(level)
    return {slot: _text(level) for slot, (level, *others) in by_slot.items() if level is not None and not others}


def _text(level: Level) -> str:
    return level if isinstance(level, str) else level_text(level)


def _levels(features: Sequence[Feature], table: Table, sole: list[str | None], places: Array) -> "pl.Series":
    """Each row's own level or date. Only where its place does not tell is the row itself looked up."""
    import polars as pl

    has_levels = np.repeat([feature.kind != "number" for feature in features], 256)
    looked_up = np.flatnonzero(np.append(has_levels & [text is None for text in sole[:-1]], False).take(places))
    owners, codes, texts, dates = places[looked_up] >> 8, places.copy(), list(sole), []
    for place in np.flatnonzero(np.bincount(owners)).tolist():
        feature, rows = features[place], looked_up[owners == place]
        column = table[feature.name].take(rows)
        if feature.kind == "date":
            dates.append((rows, feature.numbers_in(column)))
        else:
            own = column.as_levels()
            codes[rows] = own.recoded(range(len(texts), len(texts) + len(own.levels)), len(sole) - 1, np.uint32)
            texts += map(_text, own.levels)
    levels = _lookup(texts, pl.Series(codes))
    if any(feature.kind == "date" for feature in features):
        levels = levels.cast(pl.String)
    for rows, seconds in dates:
        moments = (pl.Series(seconds, nan_to_null=True) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        levels = levels.scatter(rows, moments.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00"))
    return levels
