"""A fit of any kind, for those who need only its models."""

from typing import Any

from icpath.fitting.groups import given_groups, is_automatic
from icpath.fitting.inputs import checked_rows
from icpath.fitting.linear import LinearFit, fit_linear_model
from icpath.fitting.options import LinearOptions, Options, loss_of, options_class
from icpath.fitting.rules import fit_rule_model, lazy_identifier
from icpath.model.additive import AdditiveModel
from icpath.selection.fit import Fit
from icpath.tables.frames import as_table
from icpath.tables.lazy import is_lazy


def fit_model(options: Options, X: Any, y: Any, weight: Any) -> Fit | LinearFit:
    if isinstance(options, LinearOptions):
        return fit_linear_model(options, as_table(X), y, weight)[0]
    return fit_rule_model(options, X, y, weight)[0]


def groups_of(options: Options, X: Any, y: Any, weight: Any) -> str | None:
    """The column that a fit of these rows would take for its groups."""
    if is_lazy(X):
        return lazy_identifier(options, X, y, weight) if is_automatic(options) else given_groups(options, X.columns)
    return checked_rows(options, loss_of(options), as_table(X), y, weight)[0].groups


def options_class_of(model: AdditiveModel) -> type[Options]:
    """That of the fit which makes such a model."""
    return options_class(linear=model.is_linear, classifies=bool(model.classes), timed=bool(model.target.timing))


def target_options(model: AdditiveModel, loss: Any) -> dict[str, Any]:
    """Those by which a fit reads its target as the model did."""
    if timing := model.target.timing:
        pos_label = timing.events[0] if len(timing.events) == 1 else None
        return {
            "pos_label": pos_label,
            "censored": list(timing.censored) if timing.censored or timing.competing else None,
        }
    return {"loss": loss} | ({"class_order": list(model.classes)} if model.target.is_ordered else {})
