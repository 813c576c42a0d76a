"""What a model records beside its terms."""

import datetime as dt
import functools
import getpass
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.errors import InputError, RowError
from icpath.losses.base import Loss
from icpath.losses.links import Link
from icpath.model.summaries import Bands, Tally
from icpath.solver.targets import finite_vector
from icpath.tables.columns import Level, Levels, Numbers
from icpath.tables.frames import Table

LARGE_WEIGHT = 10  # fewer cases that are alike may well have the same outcome


@dataclass(frozen=True)
class Timing:
    """How a survival model's target was read. Its time is the target's own column.

    Attributes
    ----------
    event : str
        The column that says how each row left.
    events, censored : tuple
        That column's values that are the event, and those that only end follow-up.
    entry, strata : str or None
        Further columns.
    in_days : bool
        Whether the times were durations, which count in days.
    digits : int
        To how many significant digits times were rounded up; 0 if none was changed.
    competing : tuple
        The values of the event's column after which the event can no longer happen.
    from_dates : bool
        Whether the time and the entry are dates. Follow-up then lasts from one to the other, and no row enters late.
    """

    event: str
    events: tuple[Level, ...]
    censored: tuple[Level, ...]
    entry: str | None = None
    strata: str | None = None
    in_days: bool = False
    digits: int = 0
    competing: tuple[Level, ...] = ()
    from_dates: bool = False

    @property
    def has_late_entry(self) -> bool:
        return self.entry is not None and not self.from_dates


@dataclass(frozen=True)
class Baseline:
    """One stratum's cumulative hazard for the score 0, as it stands from each event time on.

    Attributes
    ----------
    last : float
        The end of its follow-up, after which nothing is known.
    variances, mean_scores : tuple of float
        For a bedside score's intervals: each cumulative hazard's variance if the scores were exact, and the mean
        score of those at risk, averaged over that hazard.
    """

    stratum: Level | None
    times: tuple[float, ...]
    hazards: tuple[float, ...]
    last: float
    variances: tuple[float, ...] = ()
    mean_scores: tuple[float, ...] = ()


@dataclass(frozen=True)
class Target:
    """What is predicted. `classes` is empty for regression and for survival, which has a `timing`."""

    name: str
    loss: Loss
    classes: tuple[Level, ...] = ()
    pos_label: Level | None = None
    timing: Timing | None = None

    @property
    def is_ordered(self) -> bool:
        """Whether the classes are in an order, and share one score."""
        return self.loss.has_baseline and self.loss.classifies

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that hold the outcome."""
        further = (self.timing.event, self.timing.entry, self.timing.strata) if self.timing else ()
        return self.name, *(name for name in further if name is not None)

    @property
    def link(self) -> Link:
        return self.loss.link

    @property
    def labels(self) -> tuple[Level | None, ...]:
        """One for each score: the classes if there are three or more in no order, and otherwise None."""
        return self.classes if len(self.classes) > 2 and not self.is_ordered else (None,)

    @property
    def events(self) -> list[int | None]:
        """For each score, the place of the class that it speaks for; None for regression."""
        if self.is_ordered:
            return [None]
        if len(self.classes) == 2:
            return [self.classes.index(self.pos_label)]
        return [*range(len(self.classes))] or [None]

    @property
    def leading(self) -> int:
        """The place of the score that stands for the model: that of `pos_label`, or else the first."""
        return self.labels.index(self.pos_label) if self.pos_label in self.labels else 0


@dataclass(frozen=True)
class Offset:
    """A column that is added to the score: as it is, or for an exposure its logarithm."""

    column: str
    is_exposure: bool = False
    is_duration: bool = False

    def values(self, table: Table) -> Floats:
        with np.errstate(divide="ignore"):  # no exposure predicts nothing
            return np.log(self.amounts(table)) if self.is_exposure else self.amounts(table)

    def amounts(self, table: Table) -> Floats:
        column = table[self.column]
        name = f"The {'exposure' if self.is_exposure else 'offset'} column {self.column!r}"
        if isinstance(column, Levels) and column.levels == (False, True):
            column = Numbers(self.column, column.recoded([0, 1], np.nan, float))
        if isinstance(column, Levels) and table.rows:
            raise InputError(f"{name} must hold numbers.")
        values = finite_vector(name, getattr(column, "values", []))
        if self.is_exposure and (values < 0).any():
            first = np.argmax(values < 0)
            raise RowError(f"{name} must be positive or 0, but", first, f" holds {values[first]:g}.")
        return values


@dataclass(frozen=True)
class Cap:
    """The most of a loss that the lines are fitted to, and what passed it in the rows that set the loading.

    Attributes
    ----------
    claims : str or None
        The column with each row's number of claims, by which the `amount` is multiplied. None if it is on each row.
    losses, passed : int
        The rows with a loss, and those that passed the cap.
    capped, excess, squared_excess : float
        Sums of each row's weighted loss up to the cap, of the rest, and of the square of that.
    """

    amount: float
    claims: str | None = None
    losses: int = 0
    passed: int = 0
    capped: float = 0.0
    excess: float = 0.0
    squared_excess: float = 0.0

    @property
    def loading(self) -> float:
        """The uncapped total over the capped one."""
        return 1 + self.excess / self.capped if self.passed else 1.0


@dataclass(frozen=True)
class CollarLimits:
    """The least and the greatest that a row's base and lines may come to, any offset aside.

    Attributes
    ----------
    low, high : float or None
        As the table prints them: multipliers, scores, or a card's total points. None leaves an end open.
    shift : float
        The part of the intercept that makes up for the collar, so that the predictions keep their total.
    rows, at_low, at_high : int
        The rows on which that was found, and how many of them each end held.
    """

    low: float | None
    high: float | None
    shift: float = 0.0
    rows: int = 0
    at_low: int = 0
    at_high: int = 0


def summed_offsets(offsets: Sequence[Offset], table: Table) -> Floats | None:
    return functools.reduce(np.add, (each.values(table) for each in offsets)) if offsets else None


@dataclass(frozen=True)
class Training:
    """The rows that the model was fitted on.

    Attributes
    ----------
    rows : int
    checksum : float
        The unweighted sum of the target, which helps to know those rows again. It is -1 for the rows that
        came with an imported table, which was not fitted on them.
    tally : Tally
    width : int or None
        The number of columns, if they had no names.
    weights_are_copies : bool
        Or else each row is one observation, whatever its weight.
    bands : Bands
        The score without any offset or collar, in about ten bands; the leading one if there are several.
        Empty for the smaller models of a path.
    groups : str or None
        The column that says which rows are of one customer or patient, and so are not independent.
    effective_groups : float or None
        About how many groups of equal weight the rows are worth. Under sampling weights each row may be a group.
    """

    rows: int
    checksum: float
    tally: Tally
    width: int | None = None
    bands: Bands = field(default_factory=Bands)
    weights_are_copies: bool = True
    groups: str | None = None
    effective_groups: float | None = None

    @property
    def weight_kind(self) -> str:
        """The option that makes another fit count weights as this one did."""
        return "copies" if self.weights_are_copies else "sampling"

    @property
    def observations(self) -> float:
        """How many independent ones of equal weight the rows were worth."""
        if self.effective_groups is not None:
            return self.effective_groups
        return self.tally.weight if self.weights_are_copies else self.rows


# Model files hold these words, so other words need a migration.
SCREENED_OUT = "with no more effect than chance explains"
TOO_RARE = "with too few rows apart from the rest for a line (min_support)"
NOT_NEEDED = "with too little to add to the lines above"
WRONG_SIGN = "as a sign forbids a clear effect"
OVER_BUDGET = "as the budget ran out"
HELD_BACK = "as a constraint, or a limit on the search, is in the way"
HELD_AT_ZERO = "with a coefficient of zero"
NOT_OFFERED = "as the last search passed over them"
SET_ASIDE = "as unusable"


@dataclass(frozen=True)
class Effect:
    """About what a rule that the model lacks would add to the score beside the model's own. `text` is its condition."""

    feature: str
    text: str
    score: float
    label: Level | None = None


@dataclass(frozen=True)
class LeftOut:
    """Columns that got no term for one reason. Under `WRONG_SIGN` are also those that only lack one step.

    Attributes
    ----------
    effects : tuple of Effect
        The clearest of those that a sign forbids.
    more_rules, gain : int, float
        So many rules past the budget would add about this share to the log-likelihood that the model explains.
    """

    reason: str
    features: tuple[str, ...]
    effects: tuple[Effect, ...] = ()
    more_rules: int = 0
    gain: float = 0.0


@dataclass(frozen=True)
class FeatureRidge:
    """The shrinkage of one score's terms on one feature alone, as `Limits` describes it."""

    feature: str
    label: Level | None
    ridge: float
    decay: float


@dataclass(frozen=True)
class Restriction:
    """``lower <= sum(weight * coef) <= upper`` over one score's terms, which are named by their text.

    A term that the model lacks has the coefficient 0. None means no bound.
    """

    name: str
    weights: tuple[tuple[str, float], ...]
    lower: float | None
    upper: float | None
    label: Level | None = None


@dataclass(frozen=True)
class KeptLines:
    """Lines that the user laid out, which stay even if a refit gives neighbours the same value.

    They are those on each side of `cuts`, or without any, all the feature's. If a search found them, for a feature
    that the user added, a thin one `may_merge` with another.
    """

    feature: str
    cuts: tuple[float, ...] = ()
    may_merge: bool = False


@dataclass(frozen=True)
class FormerFeature:
    """What was declared of a feature that has left the model, for when it comes back.

    `order` holds an ordered category's levels.
    """

    name: str
    direction: str
    special: tuple[Level, ...]
    is_categorical: bool
    order: tuple[Level, ...]


@dataclass(frozen=True)
class Favoured:
    """No value of a feature from `lower` to `upper` scores worse than one outside. None leaves an end open.

    Attributes
    ----------
    gap : float
        1 if the feature holds whole numbers, so that the values outside begin that far from the ends. Otherwise 0.
    high_is_bad : bool
        Of the score, which a scorecard's points run against.
    """

    feature: str
    lower: Level | None
    upper: Level | None
    gap: float
    high_is_bad: bool


@dataclass(frozen=True)
class StepLimit:
    """The most that the score may jump between neighbouring lines of a feature, or for None of any."""

    feature: str | None
    score: float


@dataclass(frozen=True)
class ShareLimit:
    """The least shares of the rows and of the events on each ordinary line of a feature, or for None of any."""

    feature: str | None
    rows: float
    events: float


@dataclass(frozen=True)
class GapLimit:
    """The `most` that the mean scores of these `groups` of a column may differ, as `MaxGap` measures it."""

    column: str
    groups: tuple[Level, ...]
    most: float


@dataclass(frozen=True)
class Limits:
    """The constraints beside the directions, and the ridge, so that a refit can keep to them.

    Attributes
    ----------
    ridge, ridge_decay : tuple of float
        One for each score. A rule's ridge is ``ridge / (1 + (ridge_decay * d)**2)``, where d is its
        base-rate difference. `selection.candidates.cuts.term_ridges` has a ramp's.
    feature_ridges : tuple of FeatureRidge
        What takes their place for some features.
    bounds : tuple
        The least and greatest coefficient of any rule; None where there is no bound.
    order : {"overall", "feature"} or None
        Among which rules sizes follow univariate strength.
    groups : tuple of (str, int)
        Each feature's group, under `max_groups`.
    restrictions : tuple of Restriction
        A linear model's bounds, orders and linear constraints.
    kept, favoured, steps, shares, gaps, former : tuple
        What edits have asked of the lines.
    custom : tuple of str
        The names of the user's own constraints, which a file cannot hold.
    """

    ridge: tuple[float, ...] = ()
    ridge_decay: tuple[float, ...] = ()
    max_rules: int | None = None
    max_features: int | None = None
    max_l1: float | None = None
    max_l2: float | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    order: str | None = None
    max_groups: int | None = None
    groups: tuple[tuple[str, int], ...] = ()
    custom: tuple[str, ...] = ()
    restrictions: tuple[Restriction, ...] = ()
    has_intercept: bool = True
    feature_ridges: tuple[FeatureRidge, ...] = ()
    kept: tuple[KeptLines, ...] = ()
    favoured: tuple[Favoured, ...] = ()
    steps: tuple[StepLimit, ...] = ()
    shares: tuple[ShareLimit, ...] = ()
    gaps: tuple[GapLimit, ...] = ()
    former: tuple[FormerFeature, ...] = ()

    @property
    def bind_values(self) -> bool:
        """Whether any limit is on the coefficients or the lines' shares, and not only on how many there are."""
        norms = self.max_l1, self.max_l2, self.order, *self.bounds
        others = self.custom, self.restrictions, self.favoured, self.steps, self.shares, self.gaps
        return norms != (None,) * 5 or any(others)


@dataclass(frozen=True)
class Points:
    """A whole-number scale: ``score = intercept + unit * (points - base)``.

    Attributes
    ----------
    kind : {"scorecard", "bedside"}
    unit : float
        The score of one point. It is negative where more points mean less risk, as on most scorecards.
    base : int
        The points of a row for which no rule holds.
    loss_before, loss_after : float
        The mean log loss on the rows given, before and after rounding.
    base_score, base_odds, pdo : float or None
        A scorecard's scale. An imported table may have none, and its score is then its points.
    max_points : int or None
        A bedside score's limit on each rule.
    uncertainty : tuple of float
        For a bedside score: of the log-odds that go with a score s, the variance is ``a + 2 * b * s + c * s**2``.
        These are a, b and c, or nothing if they are not known. A survival score's baselines hold the rest but c.
    groups : tuple of float
        The scores that part the risk groups.
    """

    kind: str
    unit: float
    base: int
    loss_before: float
    loss_after: float
    base_score: float | None = None
    base_odds: float | None = None
    pdo: float | None = None
    max_points: int | None = None
    uncertainty: tuple[float, ...] = ()
    groups: tuple[float, ...] = ()


def current_author() -> str | None:
    """The environment variable ICPATH_AUTHOR, or else the login name. None if that is empty or unknown."""
    try:
        name = os.environ["ICPATH_AUTHOR"] if "ICPATH_AUTHOR" in os.environ else getpass.getuser()
    except (ImportError, KeyError, OSError):  # which one depends on the system and on Python's version
        return None
    return name.encode(errors="replace").decode().strip() or None  # the environment may hold bytes that are no text


@dataclass(frozen=True)
class Change:
    """One thing that was done to a model after its fit.

    Attributes
    ----------
    description, reason : str
    loss_before, loss_after : float or None
        For an edit, the mean loss on the rows given, without it and with it. None if that could not be measured.
    step : str
        For the first change of a refit, what was asked for, as JSON that can be replayed.
    author, date : str or None
        Who made it, and on which day, such as "2025-03-31". None if that was not recorded. Equality ignores them.
    """

    description: str
    reason: str = ""
    loss_before: float | None = None
    loss_after: float | None = None
    step: str = field(default="", repr=False)
    author: str | None = field(default_factory=current_author, compare=False, repr=False)
    date: str | None = field(default_factory=lambda: dt.date.today().isoformat(), compare=False, repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"author": None, "date": None} | state)  # which the pickles of release 1.1 lack


@dataclass(frozen=True)
class Recalibration:
    """The rows whose outcomes last set a model's level, known as in `Training`. There are none for a stated rate.

    `sets_slope` says that this recalibration, or an earlier one, also set the slope. If it is `from_import`, the rows
    only gave an imported table its scale.
    """

    rows: int = 0
    checksum: float = 0.0
    sets_slope: bool = False
    from_import: bool = False


@dataclass(frozen=True)
class PinnedLine:
    """The feature's lines add `score` at `at` (None for missing), whatever is refitted.

    If `against` holds a place, it is the difference from there that is held.
    """

    feature: str
    at: Level | None
    score: float
    label: Level | None = None
    against: tuple[Level | None, ...] = ()


@dataclass(frozen=True)
class Anchor:
    """The table shows `score` at one place of a feature, and the feature's other lines in step with that.

    `is_base` says that it is the base: the user's choice, unless it `is_default`. Any other may be moved by an edit.
    """

    feature: str
    at: Level | None
    score: float = 0.0
    label: Level | None = None
    is_base: bool = False
    is_default: bool = False


@dataclass(frozen=True)
class Wording:
    """The user's own label and reason code for a feature, or for its line with the text `line`. "" is none."""

    feature: str
    line: str = ""
    label: str = ""
    code: str = ""


@dataclass(frozen=True)
class Presentation:
    """How the table shares a score between its first line and the others, and what it calls them.

    `layout` is "non-negative" or "spread" if the anchors are to be set afresh after each edit, and otherwise "".
    `horizons` are the times by which a survival model's tables and exports give the risk, if the user chose any.
    """

    anchors: tuple[Anchor, ...] = ()
    layout: str = ""
    wordings: tuple[Wording, ...] = ()
    horizons: tuple[float, ...] = ()

    @property
    def kinds_of_wording(self) -> tuple[str, ...]:
        """Those of "label" and "code" that some feature or line has."""
        return tuple(kind for kind in ("label", "code") if any(getattr(each, kind) for each in self.wordings))


@dataclass(frozen=True)
class Source:
    """How the training file was written, for reading files that do not show it themselves.

    Attributes
    ----------
    columns : tuple of str
        All its columns if it had no header, and otherwise empty.
    formats : tuple of (str, str)
        A column's decimal mark, or its date format.
    missing : tuple of str
        Further spellings of a missing value.
    sample_weight : str or None
        The column of weights.
    """

    columns: tuple[str, ...] = ()
    formats: tuple[tuple[str, str], ...] = ()
    missing: tuple[str, ...] = ()
    sample_weight: str | None = None
