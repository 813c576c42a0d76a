"""How much a model owes to its sample: its lines' effects, its cuts and its predictions, across the resamples."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.model.conditions import levels_text, name_text, number_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Figure, Section, figure_text, for_reading, frame_of, typical_size
from icpath.review.statistics.grouping import in_order
from icpath.review.tables import effects
from icpath.review.validate.resampling import Cut, LevelSet, Refit, cuts_of
from icpath.tables.columns import Numbers
from icpath.tables.frames import Table

_NEARBY = 0.05  # the share of the rows that may lie between two cuts that count as near
_WORTH_LISTING = 0.1  # the share of resamples that must choose a cut which the model lacks
_CUTS = {"feature": pl.String, "cut": pl.String, "in_model": pl.Boolean, "chosen": pl.Float64, "nearby": pl.Float64}


def projections(outcomes: Outcomes, table: Table) -> list[Floats]:
    """For each score, weighted least squares from any scores of these rows to coefficients of the model's terms.

    That reads a line's effect off a model with other cuts, or without the feature.
    """
    found = []
    for part in outcomes.model.parts:
        matrix = effects.term_columns(part, table)[:, 1:]
        weight = outcomes.derivatives(outcomes.loss.of_means, part.index, outcomes.weight)[0][:, 1]
        matrix -= weight @ matrix / weight.sum()
        matrix *= np.sqrt(weight)[:, None]
        products = matrix.T @ matrix
        sizes = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), np.inf))
        scales = np.outer(sizes, sizes)
        inverse = np.linalg.pinv(products / scales, 1e-12, hermitian=True) / scales
        matrix *= np.sqrt(weight)[:, None]
        found.append(inverse @ matrix.T)
    return found


def effect_table(outcomes: Outcomes, table: Table, refits: Sequence[Refit]) -> pl.DataFrame:
    fixed = [] if effects.why_no_effects(outcomes.model) else effects.refitted_effects(outcomes, table)
    rows, lines = [], [effect for part in outcomes.model.parts for effect in effects.effects_of(part)]
    for place, effect in enumerate(lines):
        draws = [effect.contrast @ each.coefs[effect.part.index] for each in refits]
        plain = [fixed[place][1].low, fixed[place][1].high] if fixed else [np.nan] * 2
        # The resamples' own range is too near zero, since the search shrinks each effect.
        low, high = np.quantile(draws, [0.025, 0.975]) if draws else (np.nan, np.nan)
        widened = [np.fmin(low, plain[0]), np.fmax(high, plain[1])] if draws else [low, high]
        ends = {"with_selection": widened, "ignoring_selection": plain}
        row = effects.effect_row(outcomes, effect)
        for name, both in ends.items():
            row |= zip((f"low_{name}", f"high_{name}"), sorted(effects.on_scale(outcomes, both).tolist()), strict=True)
        rows.append(row)
    return frame_of(rows)


def effect_section(outcomes: Outcomes, table: pl.DataFrame) -> Section:
    shown = table.select(pl.exclude("feature", "^(low|high)_.*$")).rename({"effect": effects.effect_name(outcomes)})
    rows, scale = for_reading(shown), typical_size(table["effect"].cast(pl.Float64))
    for name in ("with_selection", "ignoring_selection"):
        ends = table.select(f"low_{name}", f"high_{name}")
        for row, both in zip(rows, ends.rows(), strict=True) if ends.drop_nulls().height else ():
            row[name] = Figure(" to ".join(figure_text(end, scale) for end in both if end is not None))
    note = (
        "Ignoring selection: the 95% interval of a free refit, as if the lines had been fixed beforehand. It is too "
        "sure of weak lines. With selection: that interval, widened to hold the middle 95% of what the whole search "
        "gives the same rows in the resamples, with other cuts or without the feature."
    )
    return Section("Each line's effect", rows, note)


def cut_table(outcomes: Outcomes, table: Table, refits: Sequence[Refit]) -> pl.DataFrame:
    """The model's cuts, and any others that are often chosen."""
    own, counts = cuts_of(outcomes.model), Counter(cut for each in refits for cut in each.cuts)
    often = [cut for cut, count in counts.most_common() if count >= _WORTH_LISTING * len(refits)]
    by_feature: dict[str, list[Cut]] = {}
    for cut in dict.fromkeys([*own, *often]):
        by_feature.setdefault(cut[0], []).append(cut)
    rows = []
    for name, cuts in by_feature.items():
        column, numbers = table[name], sorted(at for _, at in cuts if not isinstance(at, LevelSet))
        found: list[tuple[float | LevelSet, str, float | None]] = []
        if isinstance(column, Numbers) and numbers:
            texts = (f"{name_text(name)} at {number_text(at, column.is_date)}" for at in numbers)
            found += zip(numbers, texts, _chosen_nearby(column, outcomes.weight, numbers, refits), strict=True)
        for at in (at for _, at in cuts if isinstance(at, LevelSet)):
            found.append((at, levels_text(name, sorted(at.levels), at.has_rare), None))
        rows += [(name, text, (name, at) in own, counts[name, at] / len(refits), near) for at, text, near in found]
    return pl.DataFrame(rows, schema=_CUTS, orient="row")


def _chosen_nearby(column: Numbers, weight: Floats, cuts: list[float], refits: Sequence[Refit]) -> list[float]:
    values, weight = in_order(column.values, weight)
    reached = np.r_[0.0, weight.cumsum() / weight.sum()]
    found = [
        (place, at)
        for place, each in enumerate(refits)
        for name, at in each.cuts
        if name == column.name and not isinstance(at, LevelSet)
    ]
    places, others = np.array(found).reshape(-1, 2).T
    ranks, wanted = (reached[values.searchsorted(each, "right")] for each in (others, cuts))
    return [len(set(places[np.abs(ranks - rank) <= _NEARBY].tolist())) / len(refits) for rank in wanted]


def cut_section(table: pl.DataFrame) -> Section | None:
    note = (
        "The share of the resamples that chose this very cut, and that chose one nearby: with at most "
        f"{_NEARBY:.0%} of the rows in between."
    )
    rows = for_reading(table.filter("in_model").drop("feature", "in_model"), {"chosen", "nearby"})
    return Section("How often each cut is chosen", rows, note) if rows else None


def prediction_table(watched: Outcomes, places: Array, refits: Sequence[Refit]) -> pl.DataFrame:
    own, draws = watched.shown(), np.array([each.predictions for each in refits])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a model's follow-up may end before the horizon
        quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
        low, high = quantile(draws, [0.025, 0.975], axis=0).astype(float)
        change = np.nanmean(np.abs(draws - own), axis=0)
    return pl.DataFrame(
        {"row": places, "prediction": own, "low": low, "high": high, "mean_change": change}, nan_to_null=True
    )


def prediction_section(watched: Outcomes, table: pl.DataFrame) -> Section | None:
    is_share, is_known = watched.is_share and watched.loss.predicts_outcomes, table["mean_change"].is_not_null()
    if not is_known.any():
        return None
    table, weight = table.filter(is_known), watched.weight[is_known.to_numpy()]
    mean = float(np.average(table["mean_change"], weights=weight))
    width = float(np.average(table["high"] - table["low"], weights=weight))
    change, spread = (
        f"{100 * each:.1f} percentage points" if is_share else figure_text(each) for each in (mean, width)
    )
    note = (
        f"Had the model been fitted on a resample, a row's prediction would have differed by {change} on average. "
        f"The middle 95% of one row's predictions span {spread} on average."
    )
    if name := watched.mean_name(watched.model):
        note += f" The prediction is the {name}."
    return Section("How much one row's prediction varies", note=note)
