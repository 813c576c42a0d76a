"""What all edits of a fitted model share."""

from dataclasses import replace

from icpath.errors import check_count
from icpath.model.additive import AdditiveModel
from icpath.model.records import Change

# A term that an override adds has this coefficient until the refit gives it a sign and a value.
UNFITTED = 0.0


def noted(model: AdditiveModel, description: str, reason: str) -> AdditiveModel:
    return replace(model, changes=(*model.changes, Change(description, str(reason))))


def with_budget(model: AdditiveModel, max_rules: int | None, reason: str = "") -> AdditiveModel:
    if max_rules is None or max_rules == model.limits.max_rules:
        return model
    model = noted(model, f"Set max_rules to {check_count('max_rules', max_rules)}.", reason)
    return replace(model, limits=replace(model.limits, max_rules=int(max_rules)))
