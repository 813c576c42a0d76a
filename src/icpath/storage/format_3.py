"""Format 3, the one that is written, and the way to it from format 2. Records that did not change are format 2's."""

from typing import Any

from msgspec.structs import asdict

from icpath.storage import format_2
from icpath.storage.format_1 import Level, Record
from icpath.storage.format_2 import Linear as Linear, Neutral as Neutral, Ramp as Ramp, Rule as Rule


class Timing(format_2.Timing, frozen=True):
    competing: tuple[Level, ...]


class Target(format_2.Target, frozen=True):
    timing: Timing | None


class Training(format_2.Training, frozen=True):
    groups: str | None
    effective_groups: float | None


class Feature(format_2.Feature, frozen=True):
    thin_below: float | None
    neutral: tuple[Level | None, ...]


class Model(format_2.Model, frozen=True):
    features: tuple[Feature, ...]
    target: Target
    training: Training


def _extended(old: Record, kind: Any, **fields: Any) -> Any:
    """A record of a newer kind, with the fields that are new or have changed."""
    return kind(**asdict(old) | fields)


def from_format_2(old: format_2.Model) -> Model:
    timing = _extended(old.target.timing, Timing, competing=()) if old.target.timing else None
    model: Model = _extended(
        old,
        Model,
        features=tuple(_extended(each, Feature, thin_below=None, neutral=()) for each in old.features),
        target=_extended(old.target, Target, timing=timing),
        training=_extended(old.training, Training, groups=None, effective_groups=None),
    )
    return model
