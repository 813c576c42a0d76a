"""Which of a model's predictions the page shows: that of a class, of reaching a class, or by a horizon."""

import math
from typing import Any

import numpy as np

from icpath.arrays import Array
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.scores import Score
from icpath.model.survival import curve_authors
from icpath.model.table.figures import percent_text, rate_heading
from icpath.review.explore.axes import outcomes_by
from icpath.review.outcomes.base import Groups, Outcomes, View
from icpath.review.results import figure_text, typical_size
from icpath.tables.columns import plain_level

_NAMES = {"class": "share of", "at_least": "share at least", "horizon": "risk by"}


def predictions_of(outcomes: Outcomes) -> list[View]:
    """Those that a review judges. If they are of derived outcomes, the table's own mean leads them."""
    views = outcomes.views
    return views if views[0].outcomes is outcomes else [View(outcomes, 0, {}, ""), *views]


def prediction_at(outcomes: Outcomes, place: int) -> View:
    views = predictions_of(outcomes)
    if place >= len(views):
        raise InputError(f"The model has no prediction {place}.")
    return views[place]


def score_behind(model: AdditiveModel, view: View) -> Score:
    return model.part(view.of.get("class"))


def rate_name(view: View) -> str:
    """Such as "event rate" or "risk by 60"."""
    names = [f"{_NAMES[key]} {level_text(plain_level(value))}" for key, value in view.of.items()]
    return ", ".join(names) or rate_heading(view.outcomes.model)


def rate_note(view: View) -> str:
    """How the observed figures were found, if they are no plain means."""
    if "horizon" not in view.of:
        return ""
    return f"Observed risks are {curve_authors(view.outcomes.model, '-')}'s, and blank where follow-up falls short."


def rows_name(model: AdditiveModel) -> str:
    return "exposure" if any(each.is_exposure for each in model.offsets) else "rows"


def is_tariff(outcomes: Outcomes) -> bool:
    return outcomes.has_ratio and not outcomes.is_share


def figures_by(view: View, codes: Array, count: int) -> list[dict[str, Any]]:
    """For each group of rows, the fields of `Groups` and their `texts`. A tariff's ratio is actual over expected."""
    groups, found = outcomes_by(view, codes, count), []
    scale = typical_size(groups.observed.tolist())
    for values in np.array(groups).T.tolist():
        own = Groups(*values)._asdict()
        texts = {name: figure_text(value, scale, is_share=view.outcomes.is_share) for name, value in own.items()}
        texts["volume"] = percent_text(own["volume"] / groups.volume.sum())
        texts["interval"] = texts["low"] and f"{texts['low']} to {texts['high']}"
        texts |= {"ratio": "", "ratioInterval": ""}
        if is_tariff(view.outcomes) and own["predicted"] > 0:
            ratio, low, high = (own[name] / own["predicted"] for name in ("observed", "low", "high"))
            texts["ratio"] = f"{ratio:.2f}"
            texts["ratioInterval"] = f"{low:.2f} to {high:.2f}" if math.isfinite(high) else ""
        found.append(own | {"texts": texts})
    return found
