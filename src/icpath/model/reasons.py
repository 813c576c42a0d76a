"""The features that cost each row the most."""

from typing import Any

import numpy as np
import polars as pl

from icpath import _kernels
from icpath.arrays import Floats
from icpath.errors import InputError, check_choice, check_count
from icpath.model.conditions import level_text
from icpath.model.contributions import Shares, training_means
from icpath.model.features import Feature
from icpath.model.lines import slot_groups, slots_text
from icpath.model.rule_model import Part, RuleModel

MOST_REASONS = 100
_NEAR_SHARE = 0.1


def baseline(model: RuleModel, part: Part, cutoff: float | None, reference: Any, adverse: str) -> Floats:
    """Each feature's mean contribution among the rows to compare with."""
    check_choice("adverse", adverse, ("high", "low"))
    if reference is None:
        if cutoff is not None:
            raise InputError(
                "Reasons against a cut-off need reference rows, among which to find those who just pass it."
            )
        return training_means(model, part)
    table = model._table_of(reference)
    slots = model._slots(table, "warn")
    if cutoff is not None:
        above = model._scores(table, slots).reshape(table.rows, len(model._parts))[:, part.index] - model._score_at(
            cutoff
        )
        passing = above <= 0 if adverse == "high" else above > 0
        distances = np.sort(np.abs(above[passing]))
        slots = (
            slots[:, passing & (np.abs(above) <= distances[int(_NEAR_SHARE * (len(distances) - 1))])]
            if len(distances)
            else slots[:, :0]
        )
    if not slots.shape[1]:
        raise InputError(
            "There are no reference rows." if cutoff is None else f"No reference row passes the cut-off of {cutoff:g}."
        )
    return np.array([column.mean() for column in Shares.of(model, part).by_feature(np.ascontiguousarray(slots))])


def line_texts(feature: Feature, part: Part) -> dict[int, str]:
    """For each slot, the widest interval or set of levels in which all the feature's rules agree."""
    groups = slot_groups(feature, [rule for rule in part.rules if feature.name in rule.features])
    return {slot: slots_text(feature, group) for group in groups for slot in group}


def _lookup(texts: list[str | None], places: pl.Series) -> pl.Series:
    return pl.Series(texts, dtype=pl.Enum([text for text in dict.fromkeys(texts) if text is not None])).gather(places)


def reasons(
    model: RuleModel, X: Any, count: int, part: Part, means: Floats, adverse: str, on_unseen: str
) -> pl.DataFrame:
    if check_count("The number of reasons", count, 1) > MOST_REASONS:
        raise InputError(f"The number of reasons may be at most {MOST_REASONS}.")
    table, features = model._table_of(X), model._features
    slots = model._slots(table, on_unseen)
    # A level travels through the kernel as its place in a list of all features' levels.
    levels: list[str | None] = []
    columns = []
    for feature in features:
        if feature.is_numeric:
            columns.append(feature.numbers_in(table[feature.name]))
        else:
            own = table[feature.name].as_levels()
            columns.append(
                own.recoded(
                    range(len(levels), len(levels) + len(own.levels)),
                    np.nan,
                    np.float32 if len(levels) + len(own.levels) < 2**24 else float,
                )
            )
            levels += [level if isinstance(level, str) else level_text(level) for level in own.levels]

    shares, side = Shares.of(model, part), 1.0 if adverse == "high" else -1.0
    places, found = np.empty((count, table.rows), dtype=np.uint32), np.empty((2, count, table.rows))
    _kernels.top_costs(slots, columns, shares.rules, side * shares.coef, shares.owners, side * means, places, found)
    if model._points:
        found[0] /= abs(model._points.unit)

    names: list[str | None] = [*(feature.name for feature in features for _ in range(256)), None]
    texts: list[str | None] = [
        *(own.get(slot) for own in (line_texts(feature, part) for feature in features) for slot in range(256)),
        None,
    ]
    kinds = pl.Series(
        [*(feature.kind if feature.is_numeric else "level" for feature in features for _ in range(256)), None],
        dtype=pl.String,
    )
    out: dict[str, pl.Series] = {}
    for rank, (where, cost, value) in enumerate(zip(map(pl.Series, places), found[0], found[1], strict=True), 1):
        prefix, number = f"reason_{rank}", pl.Series(value, nan_to_null=True)
        out |= {prefix: _lookup(names, where), f"{prefix}_line": _lookup(texts, where), f"{prefix}_value": number}
        if any(feature.kind != "number" for feature in features):
            of_kind = {
                kind: pl.select(pl.when((kinds == kind).gather(where)).then(number)).to_series()
                for kind in {"number", "level", *kinds.drop_nulls()}
            }
            level = (
                _lookup(levels, of_kind["level"].cast(pl.UInt32))
                if levels
                else pl.repeat(None, table.rows, dtype=pl.String, eager=True)
            )
            if "date" in of_kind:
                moments = (of_kind["date"] * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
                level = level.cast(pl.String).fill_null(
                    moments.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
                )
            out |= {f"{prefix}_value": of_kind["number"], f"{prefix}_level": level}
        out[f"{prefix}_cost"] = pl.Series(cost, nan_to_null=True)
    return pl.DataFrame(out)
