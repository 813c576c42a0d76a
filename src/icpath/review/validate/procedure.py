"""The whole way from rows to a model, so that it can be repeated: an estimator's, or that which a model records."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from icpath.editing.points.rounding import bedside_score, scorecard
from icpath.errors import InputError, listed
from icpath.fitting.models import Sample, checked_rows, fit_request
from icpath.fitting.options import Options
from icpath.model.additive import AdditiveModel
from icpath.model.options import RecordedOptions
from icpath.rule_model import RuleModel, unwrap
from icpath.selection.request import Request


@dataclass(frozen=True, eq=False)
class Procedure:
    """A fit, and then any rounding to points."""

    request: Request
    to_points: Callable[..., RuleModel] | None = None

    @classmethod
    def of_estimator(cls, estimator: Options, sample: Sample, groups: Any) -> Self:
        from sklearn.base import clone  # which the processes that fit resamples need not import

        own = copy.copy(estimator)
        own.groups, own.constraints = groups, copy.deepcopy(own.constraints)
        if isinstance(own.random_state, np.random.Generator | np.random.RandomState | None):
            own.random_state = 0  # or each fit would depend on those before it
        request = checked_rows(own, *sample)[1]
        # A fitted ensemble has seen every row, so it too is fitted afresh each time.
        return cls(
            replace(
                request,
                ensemble=clone(request.ensemble, safe=False),
                solver=replace(request.solver, verbose=False),
                keeps_path=False,
            )
        )

    @classmethod
    def of_model(cls, model: AdditiveModel, options: RecordedOptions, sample: Sample) -> Self:
        if not options.was_searched:
            raise InputError(
                "This model did not come from one search, so there is none to repeat. Audit it on new rows."
            )
        if model.limits.custom:
            raise InputError(
                f"A model cannot hold the constraint {listed(model.limits.custom)}. Validate the estimator instead."
            )
        if options.lost:
            raise InputError(
                f"The option {listed(sorted(options.lost))} cannot be repeated from the model: it cannot hold an "
                "ensemble, and positions need the training columns in their order. Validate the estimator instead."
            )
        request, points = Request.to_repeat(model, options, sample.table), model.points
        if points is None:
            return cls(request)
        rounding = partial(scorecard, base_score=points.base_score, base_odds=points.base_odds, pdo=points.pdo)
        if points.max_points:
            rounding = partial(bedside_score, max_points=points.max_points)
        return cls(request, partial(rounding, max_rules=model.limits.max_rules if options.slopes else None))

    def with_weight_kind(self, kind: str) -> Self:
        return replace(self, request=replace(self.request, weight_kind=kind))

    def fit(self, sample: Sample) -> tuple[AdditiveModel, Mapping[str, float]]:
        """The model, and the p-values of the screen, which a linear fit lacks."""
        fit = fit_request(self.request, sample)
        model = fit.model.with_settings(weight_kind=self.request.weight_kind)
        if self.to_points:
            model = model.with_settings(pos_label=model.pos_label)  # the event of the given model is not in doubt
            model = unwrap(self.to_points(RuleModel(model), sample.table, sample.target, sample_weight=sample.weight))
        return model, getattr(fit, "p_values", {})
