"""The edit that limits every row's whole score."""

import math
from dataclasses import KW_ONLY, dataclass, replace

from icpath.editing.edits.base import Context, Edit, noted
from icpath.errors import ConstraintError, InputError, check_number
from icpath.model.additive import AdditiveModel
from icpath.model.records import CollarLimits
from icpath.model.table.figures import collar_text


@dataclass(frozen=True)
class Collar(Edit):
    """Hold every row's base and lines, taken together, from `low` to `high`. Any exposure or offset comes on top.

    With the present price as a tariff's exposure, ``Collar(0.85, 1.15)`` keeps each policy within 15% of it. The lines
    are fitted as without it. The base then moves, after every refit, until the predictions have the total that they
    would have without it. A new collar takes the place of an earlier one, and one with neither end lifts it.

    Parameters
    ----------
    low, high : float, optional
        As the table prints them: multipliers, scores, or a scorecard's total points.
    reason : str, optional
    """

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    reason: str = ""
    feature = None

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        if not self._depends_on_scale:
            if model.collar is None:
                raise InputError("The model has no collar to lift. Give an end, as in Collar(0.85, 1.15).")
            description = "Lifted the collar, and took what made up for it out of the base."
            return noted(replace(model, collar=None), description, self.reason)
        _check_kind(model)
        floor = 0.0 if model.is_tariff else -math.inf
        low = None if self.low is None else check_number("The collar's low end", self.low, above=floor)
        floor = floor if low is None else low
        high = None if self.high is None else check_number("The collar's high end", self.high, above=floor)
        if model.points and any(end and end % 1 for end in (low, high)):
            raise InputError("A scorecard has whole points, so the ends of its collar must be whole totals.")
        model = replace(model, collar=CollarLimits(low, high))
        return noted(model, f"Collared {collar_text(model)}.", self.reason)

    @property
    def _depends_on_scale(self) -> bool:
        return self.low is not None or self.high is not None

    def _in_points(self, unit: float) -> Edit:
        if self._depends_on_scale:
            raise InputError("The edits give a collar in scores, but this model has points. Give it in total points.")
        return self


def _check_kind(model: AdditiveModel) -> None:
    if len(model.parts) > 1 or model.target.loss.has_baseline or not model.target.loss.predicts_outcomes:
        raise InputError(
            "A collar keeps the total of one score's predictions, so it does not apply to three or more classes, "
            "ordered classes, survival or the hinge loss."
        )
    if model.points and model.points.max_points:
        raise InputError("A bedside score is the sum of its lines, so it takes no collar. A scorecard does.")
    if not model.limits.has_intercept:
        raise ConstraintError("A collar moves the level, which would break fit_intercept=False.")
