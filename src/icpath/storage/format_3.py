"""Format 3, as release 1.2 writes it, and the way to it from format 2. Records that did not change are format 2's.

This schema is frozen: users keep such files.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import asdict

from icpath.storage import format_2
from icpath.storage.format_1 import Level, Record
from icpath.storage.format_2 import Linear as Linear, Neutral as Neutral, Ramp as Ramp, Rule as Rule


class Timing(format_2.Timing, frozen=True):
    competing: tuple[Level, ...]
    from_dates: bool


class Target(format_2.Target, frozen=True):
    timing: Timing | None


class Training(format_2.Training, frozen=True):
    groups: str | None
    effective_groups: float | None


class Feature(format_2.Feature, frozen=True):
    thin_below: float | None
    neutral: tuple[Level | None, ...]
    decimals: Annotated[int, Meta(ge=0, le=4)] | None


class Anchor(format_2.Anchor, frozen=True):
    is_default: bool


class Presentation(format_2.Presentation, frozen=True):
    anchors: tuple[Anchor, ...]


class Cap(Record, frozen=True):
    amount: float
    claims: str | None
    losses: int
    passed: int
    capped: float
    excess: float
    squared_excess: float


class CollarLimits(Record, frozen=True):
    low: float | None
    high: float | None
    shift: float
    rows: int
    at_low: int
    at_high: int


class FeatureRidge(Record, frozen=True):
    feature: str
    label: Level | None
    ridge: float
    decay: float


class GapLimit(Record, frozen=True):
    column: str
    groups: tuple[Level, ...]
    most: Annotated[float, Meta(ge=0)]


class Limits(Record, frozen=True):
    ridge: tuple[float, ...]
    ridge_decay: tuple[float, ...]
    feature_ridges: tuple[FeatureRidge, ...]
    max_rules: int | None
    max_features: int | None
    max_l1: float | None
    max_l2: float | None
    bounds: tuple[float | None, float | None]
    order: Literal["overall", "feature"] | None
    max_groups: int | None
    groups: tuple[tuple[str, int], ...]
    custom: tuple[str, ...]
    restrictions: tuple[format_2.Restriction, ...]
    has_intercept: bool
    kept: tuple[format_2.KeptLines, ...]
    favoured: tuple[format_2.Favoured, ...]
    steps: tuple[format_2.StepLimit, ...]
    shares: tuple[format_2.ShareLimit, ...]
    gaps: tuple[GapLimit, ...]
    former: tuple[format_2.FormerFeature, ...]


class Effect(Record, frozen=True):
    feature: str
    text: str
    score: float
    label: Level | None


class LeftOut(format_2.LeftOut, frozen=True):
    effects: tuple[Effect, ...]
    more_rules: int
    gain: float


class Change(format_2.Change, frozen=True):
    author: str | None
    date: Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\d$")] | None


class Recalibration(format_2.Recalibration, frozen=True):
    sets_slope: bool
    from_import: bool


class Model(format_2.Model, frozen=True):
    changes: tuple[Change, ...]
    features: tuple[Feature, ...]
    limits: Limits  # type: ignore[assignment]
    left_out: tuple[LeftOut, ...]
    target: Target
    training: Training
    presentation: Presentation
    recalibration: Recalibration | None
    cap: Cap | None
    collar: CollarLimits | None


def _extended(old: Record, kind: Any, **fields: Any) -> Any:
    """A record of a newer kind, with the fields that are new or have changed."""
    return kind(**asdict(old) | fields)


def _limits(old: format_2.Model) -> Limits:
    """Format 2 had one ridge for each score, and a faster decay for the features of clear steps."""
    fields, classes = asdict(old.limits), old.target.classes
    stepped, factor = fields.pop("stepped"), fields.pop("stepped_factor")
    labels = classes if len(old.intercepts) > 1 else (None,)
    ridges = tuple(
        FeatureRidge(name, label, ridge, decay * factor)
        for label, ridge, decay in zip(labels, old.limits.ridge, old.limits.ridge_decay, strict=False)
        for name in stepped
    )
    return Limits(**fields, feature_ridges=ridges, gaps=())


def _left_out(old: format_2.LeftOut) -> LeftOut:
    is_sign = old.reason.startswith("a clear step that direction 'auto' forbids")
    return LeftOut("as a sign forbids a clear effect" if is_sign else old.reason, old.features, (), 0, 0.0)


def _recalibration(old: format_2.Model) -> Recalibration | None:
    """Format 2 said only in words what kind it was."""
    if old.recalibration is None:
        return None
    records = [each.description for each in old.changes if each.description.startswith("Recalibrated")]
    sets_slope = any("was multiplied by" in each or "the odds from" in each for each in records)
    return Recalibration(**asdict(old.recalibration), sets_slope=sets_slope, from_import=not records)


def from_format_2(old: format_2.Model) -> Model:
    timing = _extended(old.target.timing, Timing, competing=(), from_dates=False) if old.target.timing else None
    anchors = tuple(_extended(each, Anchor, is_default=False) for each in old.presentation.anchors)
    model: Model = _extended(
        old,
        Model,
        changes=tuple(_extended(each, Change, author=None, date=None) for each in old.changes),
        features=tuple(_extended(each, Feature, thin_below=None, neutral=(), decimals=None) for each in old.features),
        limits=_limits(old),
        presentation=_extended(old.presentation, Presentation, anchors=anchors),
        recalibration=_recalibration(old),
        cap=None,
        collar=None,
        left_out=tuple(map(_left_out, old.left_out)),
        target=_extended(old.target, Target, timing=timing),
        training=_extended(old.training, Training, groups=None, effective_groups=None),
    )
    return model
