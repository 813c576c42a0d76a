"""From a survival model's score to the chance of the event by some time."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_DOWN, Context
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError, listed, warn
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text, number_text
from icpath.model.features import SlottedRows
from icpath.model.records import Baseline
from icpath.tables.frames import Table

MOST_HORIZONS = 12


def check_survival(model: AdditiveModel, what: str) -> None:
    if not model.baselines:
        raise InputError(f"Only a survival model has {what}. Fit one with ICPRuleSurvival, or with --event.")


def has_competing(model: AdditiveModel) -> bool:
    return bool(model.target.timing and model.target.timing.competing)


def has_uneven_risk_sets(model: AdditiveModel) -> bool:
    """With late entry or strata, those at risk at a time are no fair sample of the rows."""
    timing = model.target.timing
    return timing is not None and (timing.has_late_entry or timing.strata is not None)


def time_name(model: AdditiveModel) -> str:
    """What times and horizons count."""
    return "days" if model.target.timing and model.target.timing.in_days else name_text(model.target.name)


def hazard_name(model: AdditiveModel) -> str:
    return "subdistribution hazard" if has_competing(model) else "hazard"


def curve_authors(model: AdditiveModel, joined_by: str = " and ") -> str:
    """Those of the estimate that gives the observed risks."""
    return joined_by.join(("Aalen", "Johansen") if has_competing(model) else ("Kaplan", "Meier"))


def end_text(time: float) -> str:
    """The end of a follow-up in six digits, rounded down so that it is itself a valid horizon."""
    return number_text(float(Context(6, ROUND_DOWN).create_decimal(repr(float(time)))))


def checked_times(times: Any, name: str = "times") -> Floats:
    """Durations count in days."""
    found = np.atleast_1d(np.asarray(list(times) if isinstance(times, range) else times))
    if found.dtype.kind in "mO" and all(hasattr(each, "days") or found.dtype.kind == "m" for each in found.flat):
        found = found.astype("timedelta64[us]") / np.timedelta64(1, "D")
    if found.ndim != 1 or found.dtype.kind not in "iuf" or not len(found) or not (found >= 0).all():
        raise InputError(f"{name} must be one number or a list of them, none missing or below 0, not {times!r:.200}.")
    return found.astype(float)


def checked_horizons(model: AdditiveModel, horizons: Any) -> tuple[float, ...]:
    check_survival(model, "horizons")
    found, last = sorted(set(checked_times(horizons, "horizons").tolist())), max(each.last for each in model.baselines)
    if len(found) > MOST_HORIZONS:
        raise InputError(f"There may be at most {MOST_HORIZONS} horizons, not {len(found):,}.")
    _check_known(model, found)
    if found[-1] > last:
        raise InputError(f"The horizon {number_text(found[-1])} lies past the last follow-up, at {end_text(last)}.")
    return tuple(found)


def _check_known(model: AdditiveModel, times: Iterable[float]) -> None:
    """A table of risks has no curve between its horizons."""
    known = model.baselines[0].times if "outcomes" in model.lacks else None
    if known and not {0.0, *known}.issuperset(times):
        raise InputError(
            f"This score's table gave risks only by {', '.join(map(number_text, known))}. "
            "For other times, import it with labelled rows."
        )


def horizons_of(model: AdditiveModel) -> tuple[float, ...]:
    """The user's, or else one: the middle event time, rounded down to one digit. Other models have none."""
    if model.presentation.horizons or not model.baselines:
        return model.presentation.horizons
    times = np.concatenate([each.times for each in model.baselines])
    middle = float(np.median(times)) if len(times) else 0.0
    power = math.floor(math.log10(middle)) if middle else 0
    return (float(f"{math.floor(middle / 10.0**power * (1 + 1e-12))}e{power}"),)


def recorded_horizons(model: AdditiveModel) -> tuple[float, ...]:
    """For coarse times: the last event time before the round horizon, or nothing if that is an event time itself.

    The risk by a time inside an interval is not known. The baseline would give that at the interval's start.
    """
    (horizon,), times = horizons_of(model), np.concatenate([each.times for each in model.baselines])
    if horizon in times:
        return ()
    return (float(times[times < horizon].max(initial=times.min())),)


def risk_names(model: AdditiveModel) -> list[str]:
    """Of the outputs that hold the risk by each horizon."""
    return [f"risk_{number_text(each)}" for each in horizons_of(model)]


def at_times(baseline: Baseline, values: Sequence[float], times: Floats) -> Floats:
    """Of figures that stand from each of a baseline's times on. They are NaN past its last follow-up."""
    found = np.r_[0.0, values][np.searchsorted(baseline.times, times, side="right")]
    return np.where(times <= baseline.last, found, np.nan)


def cumulative_hazards(model: AdditiveModel, times: Floats) -> Floats:
    """For the score 0, by stratum and time."""
    _check_known(model, times)
    return np.array([at_times(each, each.hazards, times) for each in model.baselines])


def strata_of(model: AdditiveModel, table: Table) -> Array:
    """Each row's place among the baselines."""
    assert model.target.timing is not None
    if (name := model.target.timing.strata) is None:
        return np.zeros(table.rows, dtype=np.intp)
    if name not in table:
        raise InputError(f"Each stratum has its own baseline, so a risk needs the column {name!r}.")
    column, places = table[name].as_levels(), {each.stratum: place for place, each in enumerate(model.baselines)}
    found = column.recoded([places.get(level, -1) for level in column.levels], -1, np.intp)
    if (found < 0).any():
        strangers = ["missing" if code < 0 else column.levels[code] for code in np.unique(column.codes[found < 0])]
        raise InputError(
            f"{name!r} holds {listed(strangers, 3)}, but the model has baselines only for {listed(places)}."
        )
    return found


def survival_of(model: AdditiveModel, rows: SlottedRows, times: Floats) -> Floats:
    """By row and time. Nothing is known past a stratum's last follow-up, which gives NaN and a warning."""
    strata, hazards = strata_of(model, rows.table), cumulative_hazards(model, times)
    if ended := [model.baselines[each].last for each in np.unique(strata) if np.isnan(hazards[each]).any()]:
        whose = " in a stratum" if len(model.baselines) > 1 else ""
        warn(f"Follow-up ended at {end_text(min(ended))}{whose}, so survival at any later time is unknown, and NaN.")
    return np.asarray(np.exp(-hazards[strata] * np.exp(np.minimum(model.scores(rows), 700))[:, None]))
