"""The tables of a search for alternatives. Trials are judged on the held-out rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.review.alternatives.disparity import Disparity, Treatment
from icpath.review.alternatives.trials import Trial, Trials, accuracy_name, accuracy_under
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.metrics import RESAMPLES_FOR_ERROR, resampled
from icpath.review.results import frame_of
from icpath.review.statistics.estimates import Estimate
from icpath.review.tables.calibration import key_of

Row = dict[str, Any]


def held_out_figures(trials: Trials, chosen: Sequence[Trial], disparity: Disparity | None) -> dict[Trial, Row]:
    """For the reference and these: each measure, and its change from the reference's with a paired 95% interval."""
    chosen = list(dict.fromkeys([trials.reference, *chosen]))
    scored, keys = list(map(trials.tested, chosen)), [key_of(accuracy_name(trials.whole.outcomes))]
    if disparity:
        keys.append(key_of(disparity.name))
        # The groups travel as one more model's scores, so that rows of two groups are never merged.
        scored.append(replace(scored[0], scores=disparity.codes(trials.held_out)))

    def figures_of(scored: Sequence[Outcomes]) -> Callable[[Floats], list[list[float]]]:
        measures = [list(map(accuracy_under, scored[: len(chosen)]))]
        if disparity:
            measures.append([disparity.under(each, scored[-1].scores) for each in scored[:-1]])
        return lambda weight: [[measure(weight) for measure in own] for own in measures]

    values, draws = resampled(scored, figures_of, RESAMPLES_FOR_ERROR)
    errors = np.ma.masked_invalid(draws - draws[..., :1]).std(axis=0).filled(np.nan)
    found: dict[Trial, Row] = {trial: {} for trial in chosen}
    for key, own_values, own_errors in zip(keys, values.tolist(), errors.tolist(), strict=True):
        for trial, value, error in zip(chosen, own_values, own_errors, strict=True):
            change = Estimate() if trial is trials.reference else Estimate(value - own_values[0], error)
            name = f"{key}_change"
            found[trial] |= {key: value, name: change.value, f"{name}_low": change.low, f"{name}_high": change.high}
    return found


def _exchanges(given: AdditiveModel, model: AdditiveModel) -> Row:
    return {
        "dropped": [name for name in given.names if name not in model.by_name],
        "added": [name for name in model.names if name not in given.by_name],
    }


def _frame(rows: Sequence[Row], like: Row) -> pl.DataFrame:
    """With the columns of the row `like`, even if there are no rows."""
    lists = {name: pl.List(pl.String) for name, value in like.items() if isinstance(value, list)}
    return frame_of([like, *rows]).cast(lists).slice(1)  # type: ignore[arg-type]


def model_table(
    trials: Trials, finals: Mapping[Trial, Outcomes], figures: Mapping[Trial, Row], treatment: Treatment
) -> pl.DataFrame:
    """How far a model's predictions and decisions lie from the given one's needs no outcomes, so it is of all rows."""
    before = trials.whole.outcomes

    def row(place: int, trial: Trial, after: Outcomes) -> Row:
        found = {"model": place, **_exchanges(trials.given, after.model)}
        if trials.barred:
            found["gap_share"] = trial.gap_share
        found |= figures[trial]
        found["mean_change"] = float(np.average(np.abs(after.shown() - before.shown()), weights=before.weight))
        if treatment.decides:
            old, new = (treatment.by_row(each)(before.weight) for each in (before, after))
            found["decisions_changed"] = float(np.average(np.abs(new - old), weights=before.weight))
        return found

    return _frame([row(place, *each) for place, each in enumerate(finals.items())], row(0, trials.reference, before))


def _recipe(trials: Trials, trial: Trial) -> Row:
    return {"without": sorted(trial.without)} | ({"gap_share": trial.gap_share} if trials.barred else {})


def frontier_table(trials: Trials, finals: Mapping[Trial, Outcomes], figures: Mapping[Trial, Row]) -> pl.DataFrame:
    places = {trial: place for place, trial in enumerate(finals)}
    rows = [{"model": places.get(trial), **_recipe(trials, trial), **own} for trial, own in figures.items()]
    return _frame(rows, rows[0] | {"model": 0})


def feature_table(trials: Trials, singles: Sequence[Trial], figures: Mapping[Trial, Row]) -> pl.DataFrame:
    """For each feature that was denied by itself. Whether it is `needed` is null where the two sets of rows differ."""

    def row(trial: Trial) -> Row:
        verdicts = {cost > trials.tolerance for cost in (trials.cost(trial), trials.held_out_cost(trial))}
        is_needed = verdicts.pop() if len(verdicts) == 1 else None
        added = _exchanges(trials.given, trial.model)["added"]
        return {"feature": min(trial.without, default=""), "added": added, **figures[trial], "needed": is_needed}

    singles = sorted(singles, key=trials.held_out_cost, reverse=True)
    return _frame(list(map(row, singles)), row(trials.reference))


def group_table(trials: Trials, disparity: Disparity, best: Outcomes | None) -> pl.DataFrame:
    """Of the models that the user holds, on all the rows. A trial may treat the groups otherwise than its model."""
    columns = {"group": list(map(level_text, disparity.groups))}
    for name, fold in {"rows": trials.whole, "held_out": trials.held_out}.items():
        columns[name] = disparity.totals(fold.outcomes.copies, disparity.codes(fold)).round().astype(int).tolist()
    codes = disparity.codes(trials.whole)
    for name, outcomes in {"given": trials.whole.outcomes, "alternative": best}.items():
        if outcomes is not None:
            columns[name] = disparity.means(outcomes, codes)(outcomes.weight).tolist()
            if disparity.is_per_unit:
                columns[f"{name}_per_row"] = disparity.averages(outcomes.expected(0), outcomes.weight, codes).tolist()
    return pl.DataFrame(columns).fill_nan(None)


def gap_by_feature(given: pl.DataFrame, alternative: pl.DataFrame | None) -> pl.DataFrame:
    """From the two models' tables of lines."""
    sides = {"given": given} if alternative is None else {"given": given, "alternative": alternative}
    lines = pl.concat(
        [each.select("feature", pl.col("gap").alias(name)) for name, each in sides.items()], how="diagonal"
    )
    totals = lines.group_by("feature", maintain_order=True).sum()
    return totals.sort(pl.col("given").abs(), descending=True, maintain_order=True)


def prediction_table(before: Outcomes, finals: Sequence[Outcomes], places: Array) -> pl.DataFrame:
    """Each row's prediction, and the least and the greatest by any of the models, the given one included."""
    predictions = np.array([each.shown() for each in (before, *finals)])
    ends = {"least": predictions.min(axis=0), "greatest": predictions.max(axis=0)}
    return pl.DataFrame({"row": places, "prediction": predictions[0], **ends})


def trial_table(trials: Trials, disparity: Disparity | None) -> pl.DataFrame:
    """Every trial in turn, with its figures on the search rows."""
    key = key_of(accuracy_name(trials.whole.outcomes))

    def row(trial: Trial) -> Row:
        found = _recipe(trials, trial) | {"added": _exchanges(trials.given, trial.model)["added"]}
        found[f"{key}_change"] = -trials.cost(trial)
        if disparity:
            codes = disparity.codes(trials.searched)
            found[key_of(disparity.name)] = disparity.under(trial.outcomes, codes)(trial.outcomes.weight)
        return found

    return _frame(list(map(row, trials.tried)), row(trials.reference))
