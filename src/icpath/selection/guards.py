"""Signs of trouble in the data. Each gives a warning that names the column."""

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from icpath.arrays import Floats
from icpath.binning.binned import Binned
from icpath.binning.profiles import MOST_LEVELS, Extremes, LevelProfile, NumberProfile, Profile
from icpath.binning.rows.partitions import Partitions
from icpath.binning.rows.weights import RowCounts
from icpath.binning.targets import RECODED, may_be_recoded
from icpath.errors import InputError, listed, warn
from icpath.losses.base import Loss
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.records import Target
from icpath.tables.columns import Level

_LEAST_ROWS = 30  # with fewer, any column may look like anything
_RUNAWAY_SCORE = 8  # a factor of 3,000
_CLEAR_TREND = 3.0  # standard errors
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key)$|^id[\W_]|^(index|row_?(number|id)|unnamed.*|\(unnamed\))$)|[a-z]I[Dd]$"
)
_NUMBER = re.compile(r"\s*[-+]?([1-9]\d*|0)?([.,]\d+)?([eE][-+]?\d+)?(?<=\d)\s*")
_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/ ][A-Za-z]{3,9}[-/ ]\d\d(\d\d)?|"
    r"\d\d?/\d\d?/\d\d)([T ].*)?"
)


def is_set_aside(profile: Profile, rows: int, asked_for: bool) -> bool:
    """Whether a column is no use for rules, with a warning if so. `asked_for`: an option names it."""
    name = profile.name
    if not isinstance(profile, LevelProfile):
        is_identifier = rows >= _LEAST_ROWS and profile.distinct_share and _IDENTIFIER_NAME.search(name)
        if not is_identifier or profile.is_date or asked_for:
            return False
        warn(f"Column {name!r} looks like an identifier, so it was set aside. To use it, give it a direction.")
        return True
    if profile.weights is None:
        warn(f"Column {name!r} has more than {MOST_LEVELS:,} levels, like an identifier, so it was set aside.")
        return True
    levels = [level for level in profile.weights if isinstance(level, str)]
    if len(levels) <= 10 or profile.ordered:
        return False
    sample = levels[:: len(levels) // 50 + 1]
    if not asked_for and sum(bool(_DATE.fullmatch(level)) for level in sample) >= 0.9 * len(sample):
        warn(f"Column {name!r} holds dates as text, so it was set aside. Convert it to dates to use it.")
        return True
    if not asked_for and sum(bool(_NUMBER.fullmatch(level)) for level in sample) >= 0.8 * len(sample):
        words = [level for level in levels if not _NUMBER.fullmatch(level)]
        but = f" but for {listed(sorted(words), 3)}" if words else ""
        warn(
            f"Column {name!r} is text that looks like numbers{but}, and is treated as categories. Convert it, "
            "or list it in categorical_features."
        )
    elif rows >= _LEAST_ROWS and len(levels) >= 0.9 * rows:
        warn(f"Column {name!r} has a different value in nearly every row, like an identifier, so it was set aside.")
        return True
    return False


def may_be_identifier(profile: Profile) -> bool:
    """Long whole numbers, all different, as phone and account numbers are. Only strong evidence gets them a rule."""
    return (
        isinstance(profile, NumberProfile)
        and not profile.is_date
        and profile.distinct_share > 0.95
        and profile.values[0] >= 1e6
    )


def check_folds(counts: RowCounts, folds: int) -> None:
    if counts.rows < 2 * folds:
        raise InputError(f"max_rules='auto' needs at least {2 * folds} rows, but there are {counts.rows}.")
    if 0 < counts.group_cells.sum() < folds:
        raise InputError(f"max_rules='auto' needs at least {folds} groups, but there are {counts.group_cells.sum()}.")


def check_held_out(losses: Floats | None) -> None:
    """`losses` are by fold and size."""
    if losses is not None and losses.mean(axis=0).argmin() == 0 and np.ptp(losses, axis=1).any():
        warn("On held-out rows no model did better than a constant, so max_rules='auto' keeps no rule.")


def check_weight(rows: int, total_weight: float) -> None:
    if rows >= _LEAST_ROWS and total_weight < rows / 5:
        warn(
            f"The weights of {rows:,} rows add up to {total_weight:.3g}. Weights count as copies, so this is fitted "
            "as very little data, with few rules or none. Declare them as sampling weights, or scale them."
        )


def check_infinities(features: Sequence[Feature], ranges: Extremes) -> None:
    infinite = (ranges.least == -np.inf).any(axis=1) | (ranges.greatest == np.inf).any(axis=1)
    names = [each.name for each in itertools.compress(features, infinite) if not np.isinf(each.special).any()]
    if names:
        warn(
            f"There are infinite values in {listed(names)}. "
            "They are treated as the largest or smallest; make them missing if they are errors."
        )


def check_separation(model: AdditiveModel) -> None:
    """Warn of levels whose rows have one outcome only, which without a ridge have no finite best coefficient."""
    link = model.target.link
    if any(model.limits.ridge) or not (link.multiplies or link.gives_probabilities):
        return
    pure_rates = (0, 1) if model.classes else (0,)
    lines = [
        (line, line.tally.rate(part.index))
        for part in model.parts
        for name, feature in part.features.items()
        if any(tally.rate(part.index) in pure_rates for tally in feature.tallies)
        and sum(abs(rule.coef) for rule in part.rules_on(name)) > _RUNAWAY_SCORE  # or no line is worth laying out
        for line in part.shapes[name].lines
    ]
    pure = [line.text for line, rate in lines if abs(line.score) > _RUNAWAY_SCORE and rate in pure_rates]
    if pure:
        warn(
            f"All rows of {listed(pure, 3)} have the same outcome, so the size of that line means little. Set a ridge."
        )


def check_reversal(target: Target, pos_label: Level | None, trends: Iterable[tuple[Feature, float]]) -> None:
    """Warn if most clear trends run against their directions, as when `pos_label` has come to mean another class.

    Each feature comes with the z-score of its trend, which is only worked out if it is needed.
    """
    if pos_label is None or not may_be_recoded(target.classes):
        return
    signs = {"increasing": 1, "decreasing": -1}
    agreement = {feature.name: signs[feature.direction] * z for feature, z in trends if feature.direction in signs}
    against = [name for name, z in agreement.items() if z < -_CLEAR_TREND]
    if len(against) > sum(z > _CLEAR_TREND for z in agreement.values()):
        warn(
            f"The data runs against the direction of {listed(against, 4)}. Is pos_label={pos_label!r} the class that "
            f"you mean? {RECODED}"
        )


def _spread_by_weight(part: Binned, mean: float) -> Floats:
    """Over positive targets, sums of products among 1, log weight, distance from the mean and log target."""
    positive = part.target > 0
    if part.copies is None or not positive.any():
        return np.zeros((4, 4))
    relative = (part.target[positive] - mean) / (part.target[positive] + mean)
    columns = np.stack(
        [np.ones(len(relative)), np.log(part.copies[positive]), np.abs(relative), np.log(part.target[positive] / mean)]
    )
    return np.asarray(columns @ columns.T)


def _weighted_totals(part: Binned) -> Floats:
    weight = np.ones(len(part.target)) if part.copies is None else part.copies
    return np.array([weight.sum(), (weight * part.target).sum()])


def are_averages(parts: Partitions, loss: Loss) -> bool:
    """Whether rows of greater weight scatter less, as averages over claims or days do. Copies would not."""
    if not loss.link.multiplies or loss.is_for_counts or loss.is_for_times:
        return False
    weight, total = parts.total(_weighted_totals)
    sums = parts.total(_spread_by_weight, total / weight)
    centred = sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:]) / sums[0, 0]
    variances = np.maximum(centred.diagonal(), 1e-9 * sums.diagonal()[1:] + 1e-300)
    return bool((centred[0, 1:] / np.sqrt(variances[0] * variances[1:] / sums[0, 0]) < -_CLEAR_TREND).any())
