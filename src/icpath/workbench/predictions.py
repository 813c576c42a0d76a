"""Which of a model's predictions the page shows: that of a class, of reaching a class, or by a horizon."""

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.scores import Score
from icpath.model.survival import curve_authors
from icpath.model.table import rate_heading
from icpath.review.outcomes import Outcomes, View
from icpath.tables.columns import plain_level

_NAMES = {"class": "share of", "at_least": "share at least", "horizon": "risk by"}


def predictions_of(outcomes: Outcomes) -> list[View]:
    """Those that a review judges. If they are of derived outcomes, the table's own mean leads them."""
    views = outcomes.views
    return views if views[0].outcomes is outcomes else [View(outcomes, 0, {}, ""), *views]


def prediction_at(outcomes: Outcomes, place: int) -> View:
    if place >= len(views := predictions_of(outcomes)):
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
