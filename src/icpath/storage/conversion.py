"""Between a model and the records of the newest format. Fields of the same name carry over."""

import json
from dataclasses import fields
from typing import Any

import msgspec

from icpath.errors import InputError
from icpath.losses.choice import STORED_LOSSES
from icpath.model.additive import AdditiveModel
from icpath.model.ramps import Ramp
from icpath.model.records import Target, Timing
from icpath.model.terms import Linear, Neutral, Rule
from icpath.storage import format_3

_RECORD_OF: dict[type, type] = {
    Rule: format_3.Rule,
    Neutral: format_3.Neutral,
    Linear: format_3.Linear,
    Ramp: format_3.Ramp,
}
_TERM_OF = {record: term for term, record in _RECORD_OF.items()}


def _as(value: Any, kind: Any) -> Any:
    return msgspec.convert(value, kind, from_attributes=True)


def _by_field(value: Any) -> dict[str, Any]:
    return {each.name: getattr(value, each.name) for each in fields(value)}


def to_record(model: AdditiveModel) -> format_3.Model:
    target, loss = model.target, model.target.loss
    strangers: list[type] = [type(term) for term in model.terms if type(term) not in _RECORD_OF]
    if STORED_LOSSES.get(loss.name) is not type(loss):
        strangers.append(type(loss))
    if strangers:
        raise InputError(f"A model file cannot hold a {strangers[0].__name__}, which is not part of icpath.")
    content = _by_field(model) | {
        "terms": [_as(term, _RECORD_OF[type(term)]) for term in model.terms],
        "target": _by_field(target) | {"loss": loss.name, "parameter": loss.parameter},
        "settings": model.settings,
    }
    del content["settings_json"]
    return _as(content, format_3.Model)  # type: ignore[no-any-return]


def from_record(record: format_3.Model) -> AdditiveModel:
    target, loss = record.target, STORED_LOSSES.get(record.target.loss)
    if loss is None or (target.parameter is None) != (loss.option is None):
        raise InputError("the loss is unknown")
    own: dict[str, Any] = {
        "terms": tuple(_as(term, _TERM_OF[type(term)]) for term in record.terms),
        "target": Target(
            target.name, loss(target.parameter), target.classes, target.pos_label, _as(target.timing, Timing | None)
        ),
        "settings_json": json.dumps(record.settings, sort_keys=True),
    }
    rest = [each for each in fields(AdditiveModel) if each.name not in own]
    return AdditiveModel(**own, **{each.name: _as(getattr(record, each.name), each.type) for each in rest})
