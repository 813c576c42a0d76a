"""Edits as JSON, so that they can be kept in a file and replayed."""

import dataclasses
import datetime as dt
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from icpath.editing.edits.base import Edit
from icpath.editing.edits.collar import Collar
from icpath.editing.edits.cuts import AddCut, MoveCut, RemoveCut, SetCuts
from icpath.editing.edits.features import AddFeature, DropFeature, SetDirection
from icpath.editing.edits.gaps import MaxGap
from icpath.editing.edits.groups import Regroup
from icpath.editing.edits.line_limits import Favour, MaxStep, MinShare
from icpath.editing.edits.pins import Pin
from icpath.editing.edits.reselection import Reselect
from icpath.errors import InputError, unknown
from icpath.tables.columns import is_missing, plain_level, to_datetime, to_seconds

_EDITS: list[Any] = [AddFeature, DropFeature, SetDirection, AddCut, MoveCut, RemoveCut, SetCuts, Regroup, Pin, Reselect]
KINDS: dict[str, Any] = {kind.__name__: kind for kind in [*_EDITS, Favour, MaxStep, MinShare, MaxGap, Collar]}
MOST_BYTES, MOST_EDITS = 10**7, 1000


@dataclass(frozen=True)
class RefitCall:
    """One call of `refit`. `scale` is what the edits' values are in, or None for whatever the model has."""

    changes: tuple[Edit, ...] = ()
    freeze: bool = False
    reason: str = ""
    max_rules: int | None = None
    scale: str | None = None


class _RefitRecord(msgspec.Struct, forbid_unknown_fields=True):
    edit: Literal["Refit"]
    changes: list[dict[str, Any]] = []
    freeze: bool = False
    reason: str = ""
    max_rules: int | None = None
    scale: str | None = None


def with_plain_values(edit: Edit) -> Edit:
    """With lists for all collections, since an iterator could be read only once, and JSON's values in them."""
    # A value of NaN is left to be refused, since None would lift a pin or a limit.
    figures = "value", "low", "high"
    given = {name: value for name, value in vars(edit).items() if not (name in figures and is_missing(value))}
    return replace(edit, **{name: _plain(value) for name, value in given.items()})  # type: ignore[type-var]


def _plain(value: Any) -> Any:
    if isinstance(value, str | dict):
        return value
    if isinstance(value, Iterable):
        return [_plain(each) for each in (sorted(value, key=str) if isinstance(value, set | frozenset) else value)]
    if isinstance(value, dt.date | np.datetime64) and not is_missing(value):
        return to_datetime(to_seconds(value)).isoformat().removesuffix("T00:00:00")
    if isinstance(value, dt.timedelta | np.timedelta64) and not is_missing(value):
        return plain_level(np.timedelta64(value) / np.timedelta64(1, "s"))  # as a model counts durations
    return None if is_missing(value) else plain_level(value)


def as_json(step: RefitCall) -> str:
    def fields(record: Any) -> dict[str, Any]:
        return {
            each.name: getattr(record, each.name)
            for each in dataclasses.fields(record)
            if not _is_default(record, each)
        }

    changes = [{"edit": type(edit).__name__} | fields(edit) for edit in step.changes]
    return json.dumps({"edit": "Refit"} | fields(step) | {"changes": changes}, ensure_ascii=False)


def _is_default(record: Any, field: "dataclasses.Field[Any]") -> bool:
    value = getattr(record, field.name)
    return type(value) is type(field.default) and value == field.default


def read_steps(path: Path, call: RefitCall) -> list[RefitCall]:
    """Edits that stand by themselves in a row make one step. `call` gives what the file leaves open."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"it is larger than {MOST_BYTES // 10**6} MB")
        steps = list(steps_in(msgspec.convert(json.loads(path.read_bytes()), list[dict[str, Any]]), call))
    except OSError as error:
        raise InputError(f"The edits in {str(path)!r} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{str(path)!r} is not a list of edits: {str(error).removesuffix('.')}.") from None
    if not 0 < (count := sum(len(step.changes) or 1 for step in steps)) <= MOST_EDITS:
        raise InputError(f"{str(path)!r} holds {count:,} edits, but a file may hold from 1 to {MOST_EDITS:,}.")
    return steps


def steps_in(items: Iterable[dict[str, Any]], call: RefitCall) -> Iterator[RefitCall]:
    loose: list[Edit] = []
    for number, item in enumerate(items, 1):
        try:
            if item.get("edit") != "Refit":
                loose.append(edit_from(item))
                continue
            own = msgspec.convert(item, _RefitRecord)
            changes = tuple(map(edit_from, own.changes))
        except (InputError, msgspec.ValidationError) as error:
            raise InputError(f"in item {number}, {error}") from None
        if loose:
            yield replace(call, changes=tuple(loose))
        budget, loose = own.max_rules if call.max_rules is None else call.max_rules, []
        yield RefitCall(
            changes, own.freeze or (call.freeze and bool(changes)), own.reason or call.reason, budget, own.scale
        )
    if loose:
        yield replace(call, changes=tuple(loose))


def edit_from(item: dict[str, Any]) -> Edit:
    name, given = item.get("edit"), {key: value for key, value in item.items() if key != "edit"}
    if not isinstance(name, str) or name not in KINDS:
        raise unknown("the edit", name, KINDS)
    fields = {each.name: each for each in dataclasses.fields(KINDS[name])}
    for key in given.keys() - fields.keys():
        raise unknown(f"{name}'s argument", key, fields)
    if lacking := [key for key, each in fields.items() if each.default is dataclasses.MISSING and key not in given]:
        raise InputError(f"{name} lacks {lacking[0]!r}")
    edit: Edit = KINDS[name](**given)
    return edit
