"""The first page: where a model came from, and its samples side by side."""

import datetime as dt
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.records import current_author
from icpath.model.terms import SECONDS_A_DAY
from icpath.report.cells import rows_from
from icpath.report.evidence import ReportEvidence, ReviewedSample
from icpath.review.results import Section
from icpath.tables.columns import Numbers
from icpath.version import __version__

_MOST_WINDOWS = 2  # columns of dates whose ranges are given


def outcome_text(model: AdditiveModel) -> str:
    """Such as "status = bad"."""
    target, name = model.target, name_text(model.target.name)
    if target.timing:
        return f"{name_text(target.timing.event)} = {' or '.join(map(level_text, target.timing.events))}"
    if len(model.classes) == 2 and target.pos_label is not None:
        return f"{name} = {level_text(target.pos_label)}"
    return name


def provenance(evidence: ReportEvidence, checksum: str, asked: Iterable[str]) -> dict[str, str]:
    """What the user has said `about` the model takes the place of any entry of the same name.

    `asked` are those that its reader expects, and that only the user can give.
    """
    model = evidence.model
    origin = "fitted" if model.options.was_searched else "multiplied from a frequency and a severity model,"
    if model.options.was_imported:
        origin = "imported"
    found = {
        "author": current_author() or "not stated",
        "date": dt.date.today().isoformat(),
        "data": "not stated",
        "outcome": outcome_text(model),
        **dict.fromkeys(asked, "not stated"),
        "model": f"{origin} with {model.training.rows:,} rows by icpath {model.version}",
        "report": f"icpath {__version__}",
        "checksum recorded in its file": checksum,
    }
    return found | {name: text for name, text in evidence.options.about.items() if name != "purpose"}


def windows(sample: ReviewedSample, time: str | None) -> dict[str, str]:
    """The first and the last of the periods, or else of any dates."""
    if time is not None and sample.monitoring:
        periods = sample.monitoring.periods["period"]
        return {"window": f"{periods[0]} to {periods[-1]}"}
    table, found = sample.table, dict[str, str]()
    for column in map(table.__getitem__, table.names):
        if isinstance(column, Numbers) and column.is_date and np.isfinite(column.values).any():
            days = column.values[np.isfinite(column.values)] // SECONDS_A_DAY * SECONDS_A_DAY
            first, last = (number_text(float(each), is_date=True) for each in (days.min(), days.max()))
            found[f"range of {name_text(column.name)}"] = f"{first} to {last}"
    return dict(list(found.items())[:_MOST_WINDOWS])


def side_by_side(
    evidence: ReportEvidence, figures_of: Callable[[ReviewedSample], Mapping[str, Any]], note: str
) -> Section:
    """A row for each figure, and a column for each sample."""
    columns = {each.name: {**windows(each, evidence.options.time), **figures_of(each)} for each in evidence.samples}
    names = dict.fromkeys(name for own in columns.values() for name in own)
    return Section("The samples", rows_from("", names, columns), note)


def settings_of(model: AdditiveModel) -> dict[str, str]:
    """The options of the fit, with what refits and edits have made of them."""
    if not model.options.was_searched:  # it was imported, or is a product of two models
        return {}
    found = dict(model.settings)
    if model.changes:
        found["directions"] = {each.name: each.direction for each in model.features}
    for name in ("max_rules", "max_features", "max_l1", "max_l2"):
        found[name] = getattr(model.limits, name) or found.get(name)
    return {name: json.dumps(value, ensure_ascii=False) for name, value in found.items() if value is not None}
