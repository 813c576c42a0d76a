"""Format 2, as release 1.1 wrote it, and the way to it from format 1. Records that did not change are format 1's.

This schema is frozen: users keep such files.
"""

from typing import Any, Literal

from msgspec.structs import asdict

from icpath.storage import format_1
from icpath.storage.format_1 import Level, Record, Source, Tally


class Bands(Record, frozen=True):
    cuts: tuple[float, ...]
    shares: tuple[float, ...]


class TermSummary(Record, frozen=True):
    tally: Tally
    mean: float
    spread: float


class Condition(format_1.Condition, frozen=True):
    operator: Literal["<=", ">", "<", ">=", "in", "is missing"]  # type: ignore[assignment]


class Rule(Record, frozen=True, tag_field="kind", tag="rule"):
    conditions: tuple[Condition, ...]
    coef: float
    label: Level | None
    summary: TermSummary | None


class Neutral(Rule, frozen=True, tag="neutral"):
    pass


class Linear(Record, frozen=True, tag_field="kind", tag="linear"):
    feature: str
    fill: float
    coef: float
    label: Level | None
    summary: TermSummary


class Span(Record, frozen=True):
    feature: str
    start: float
    end: float
    missing: bool
    is_date: bool


class Ramp(Record, frozen=True, tag_field="kind", tag="ramp"):
    spans: tuple[Span, ...]
    conditions: tuple[Condition, ...]
    coef: float
    label: Level | None
    summary: TermSummary


class Feature(format_1.Feature, frozen=True):
    bands: Bands
    closed: Literal["right", "left"]
    stored_as: Literal["", "float32", "duration"]
    median: float | None
    band_ridges: tuple[tuple[float, ...], ...]
    extent: tuple[float, ...]


class Offset(format_1.Offset, frozen=True):
    is_duration: bool


class Training(Record, frozen=True):
    rows: int
    checksum: float
    tally: Tally
    width: int | None
    bands: Bands
    weights_are_copies: bool


class Restriction(Record, frozen=True):
    name: str
    weights: tuple[tuple[str, float], ...]
    lower: float | None
    upper: float | None
    label: Level | None


class KeptLines(Record, frozen=True):
    feature: str
    cuts: tuple[float, ...]
    may_merge: bool


class FormerFeature(Record, frozen=True):
    name: str
    direction: str
    special: tuple[Level, ...]
    is_categorical: bool
    order: tuple[Level, ...]


class Favoured(Record, frozen=True):
    feature: str
    lower: Level | None
    upper: Level | None
    gap: float
    high_is_bad: bool


class StepLimit(Record, frozen=True):
    feature: str | None
    score: float


class ShareLimit(Record, frozen=True):
    feature: str | None
    rows: float
    events: float


class Limits(Record, frozen=True):
    ridge: tuple[float, ...]
    ridge_decay: tuple[float, ...]
    max_rules: int | None
    max_features: int | None
    max_l1: float | None
    max_l2: float | None
    bounds: tuple[float | None, float | None]
    order: Literal["overall", "feature"] | None
    max_groups: int | None
    groups: tuple[tuple[str, int], ...]
    custom: tuple[str, ...]
    restrictions: tuple[Restriction, ...]
    has_intercept: bool
    stepped: tuple[str, ...]
    stepped_factor: float
    kept: tuple[KeptLines, ...]
    favoured: tuple[Favoured, ...]
    steps: tuple[StepLimit, ...]
    shares: tuple[ShareLimit, ...]
    former: tuple[FormerFeature, ...]


class LeftOut(Record, frozen=True):
    reason: str
    features: tuple[str, ...]


class Points(format_1.Points, frozen=True):
    uncertainty: tuple[float, ...]
    groups: tuple[float, ...]


class Change(format_1.Change, frozen=True):
    loss_before: float | None
    loss_after: float | None
    step: str


class Pin(format_1.Pin, frozen=True):
    against: tuple[Level | None, ...]


class Anchor(Record, frozen=True):
    feature: str
    at: Level | None
    score: float
    label: Level | None
    is_base: bool


class Wording(Record, frozen=True):
    feature: str
    line: str
    label: str
    code: str


class Presentation(Record, frozen=True):
    anchors: tuple[Anchor, ...]
    layout: Literal["", "non-negative", "spread"]
    wordings: tuple[Wording, ...]
    horizons: tuple[float, ...]


class Recalibration(Record, frozen=True):
    rows: int
    checksum: float


class Timing(Record, frozen=True):
    event: str
    events: tuple[Level, ...]
    censored: tuple[Level, ...]
    entry: str | None
    strata: str | None
    in_days: bool
    digits: int


class Target(format_1.Target, frozen=True):
    timing: Timing | None


class Baseline(Record, frozen=True):
    stratum: Level | None
    times: tuple[float, ...]
    hazards: tuple[float, ...]
    last: float
    variances: tuple[float, ...]
    mean_scores: tuple[float, ...]


class Model(Record, frozen=True):
    terms: tuple[Rule | Neutral | Linear | Ramp, ...]
    intercepts: tuple[float, ...]
    features: tuple[Feature, ...]
    target: Target
    training: Training
    offsets: tuple[Offset, ...]
    limits: Limits
    points: Points | None
    changes: tuple[Change, ...]
    pins: tuple[Pin, ...]
    presentation: Presentation
    recalibration: Recalibration | None
    source: Source | None
    left_out: tuple[LeftOut, ...]
    baselines: tuple[Baseline, ...]
    thresholds: tuple[float, ...]
    is_linear: bool
    settings: dict[str, Any]
    version: str


def from_format_1(old: format_1.Model) -> Model:
    def summary(tally: Tally) -> TermSummary:
        share = tally.weight / (old.training.tally.weight or 1.0)
        return TermSummary(tally, share, 2 * share * (1 - share))

    training, limits = old.training, asdict(old.limits)
    return Model(
        terms=tuple(
            Rule(
                tuple(Condition(**asdict(own)) for own in each.conditions),
                each.coef,
                each.label,
                summary(each.tally) if each.tally else None,
            )
            for each in old.rules
        ),
        intercepts=old.intercept if isinstance(old.intercept, tuple) else (old.intercept,),
        features=tuple(
            Feature(
                **asdict(each),
                bands=Bands((), ()),
                closed="right",
                stored_as="",
                median=None,
                band_ridges=(),
                extent=(),
            )
            for each in old.features
        ),
        target=Target(**asdict(old.target), timing=None),
        training=Training(
            training.rows,
            training.checksum,
            training.tally,
            training.width,
            Bands(training.score_cuts, training.score_shares),
            weights_are_copies=True,
        ),
        offsets=(Offset(**asdict(old.offset), is_duration=False),) if old.offset else (),
        limits=Limits(
            ridge_decay=limits.pop("leniency"),
            **limits,
            restrictions=(),
            has_intercept=True,
            stepped=(),
            stepped_factor=1.0,
            kept=(),
            favoured=(),
            steps=(),
            shares=(),
            former=(),
        ),
        points=Points(**asdict(old.points), uncertainty=(), groups=()) if old.points else None,
        changes=tuple(Change(**asdict(each), loss_before=None, loss_after=None, step="") for each in old.changes),
        pins=tuple(Pin(**asdict(each), against=()) for each in old.pins),
        recalibration=None,
        presentation=Presentation((), "", (), ()),
        baselines=(),
        thresholds=(),
        source=old.source,
        left_out=(),
        is_linear=False,
        settings=old.settings,
        version=old.version,
    )
