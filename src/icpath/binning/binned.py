"""One part's rows as bytes, and every sum that the search asks of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.profiles import Extremes
from icpath.binning.rows.partitions import GROUP_CELLS, Batch
from icpath.binning.rows.time_grid import TimeGrid
from icpath.binning.rows.weights import dealt_copies
from icpath.errors import InputError
from icpath.losses.base import Loss, LossSums
from icpath.losses.compiled import CompiledLoss
from icpath.losses.cox import Cox
from icpath.losses.risk_sets import EVENT, endings_of
from icpath.model.features import COLUMNS_AT_ONCE, UNSEEN, Feature, find_slots
from icpath.model.packing import Fractions, PackedRules, PackedScore, SlotSet
from icpath.solver.fences import Fences
from icpath.tables.columns import Level, Levels
from icpath.tables.follow_up import FollowUp

ASKED_AGAIN = ("derivatives", "response", "scores", "risk_intervals")  # at every move; with pairs, "weighted" too


class Fold(NamedTuple):
    """One of some `folds` of the rows or, unless it `is_kept`, all the others."""

    seed: int
    folds: int
    place: int
    is_kept: bool
    splits_copies: bool


@dataclass(frozen=True)
class Task:
    """What is being fitted: the loss, the class that counts as the event, and which rows."""

    loss: Loss
    event: int | None = None
    fold: Fold | None = None
    fences: Fences = Fences()  # noqa: RUF009

    def under(self, loss: Loss) -> "Task":
        return replace(self, loss=loss)


@dataclass(eq=False)
class Binned:
    """`target` and `weight` are rates and their exposure, if there is one.

    Attributes
    ----------
    remembers : tuple of str
        The results by row of which the last is kept, at 8 or 16 bytes a row each.
    shown : ndarray or None
        The weight by which tables give shares of rows, which leaves the exposure out.
    copies : ndarray or None
        How many observations each row stands for.
    checksum : float
        The unweighted sum of the target as it was given.
    fractions : Fractions or None
        If there may be ramps.
    level_codes : dict
        For the features at some places, each row's level among all the pooled ones. Special codes and the missing
        values come after those.
    risk_intervals, at_risk : ndarray or None
        For times to an event: what the loss takes, and each row's time at risk. `target` then marks the events.
    groups : ndarray or None
        Each row's group, which is the same number in every part.
    group_cells : ndarray or None
        Which of the `GROUP_CELLS` hold a row in any part, so that folds can share them out evenly.
    """

    bins: Array
    target: Array
    weight: Floats | None
    offset: Floats | None
    ranges: Floats
    place: int
    remembers: tuple[str, ...]
    shown: Floats | None
    copies: Floats | None
    checksum: float
    fractions: Fractions | None = None
    level_codes: dict[int, Array] = field(default_factory=dict)
    risk_intervals: Array | None = None
    at_risk: Floats | None = None
    groups: Array | None = None
    group_cells: Array | None = None
    _memory: dict[str, tuple[Any, Any]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        batch: Batch,
        bins: Array,
        classes: Sequence[Level],
        are_copies: bool,
        ranges: Floats,
        place: int,
        remembers: tuple[str, ...],
        grid: TimeGrid | None = None,
    ) -> "Binned":
        rates, risk_intervals, at_risk = batch.as_rates(), None, None
        if grid and isinstance(batch.target, FollowUp):
            risk_intervals, at_risk = grid.risk_intervals(batch.target), batch.target.at_risk
            target = (endings_of(risk_intervals) == EVENT).astype(np.uint8)
            checksum = float(target.sum() + at_risk.sum())
        else:
            target, checksum = target_of(rates, classes), float(target_of(batch, classes).sum(dtype=float))
        copies = batch.sample_weight if are_copies else None
        known = bins, target, rates.weight, rates.offset, ranges, place, remembers, batch.weight, copies, checksum
        return cls(*known, risk_intervals=risk_intervals, at_risk=at_risk, groups=batch.groups)

    def __sizeof__(self) -> int:
        """For Dask, which balances and spills by it."""
        held = *vars(self).values(), *(self.fractions or ()), *self.level_codes.values()
        sizes = {id(each): each.nbytes for each in held if isinstance(each, np.ndarray)}
        return sum(sizes.values()) + 16 * min(len(self.remembers), 3) * len(self.target)

    def _remembered(self, name: str, key: tuple[Any, ...], work: Any) -> Any:
        known = self._memory.pop(name, None)
        if known is None or known[0] != key:
            del known  # before its successor takes up room
            known = key, work()
        if name in self.remembers:
            self._memory[name] = known
        return known[1]

    def forget(self, name: str) -> None:
        self._memory.pop(name, None)

    def response(self, task: Task) -> tuple[Floats, Floats | None]:
        """The target as the loss takes it, and the weight."""
        target, weight = self.outcomes(task)
        if not isinstance(loss := task.loss, Cox):
            return target, weight
        intervals: Any = self.risk_intervals
        if loss.is_rough:
            return self._remembered("risk_intervals", (), lambda: loss.own_intervals(intervals)), weight
        return intervals, weight

    def outcomes(self, task: Task) -> tuple[Floats, Floats | None]:
        """The target as one number for each row, and the weight."""

        def work() -> tuple[Floats, Floats | None]:
            target = np.asarray(self.target if task.event is None else self.target == task.event, dtype=float)
            target = task.fences.clip(target)
            if task.fold is None:
                return target, self.weight
            shares = self._shares_in(task.fold)
            return target, (shares if task.fold.is_kept else 1 - shares) * (1.0 if self.weight is None else self.weight)

        return self._remembered("response", (task.event, task.fold, task.fences), work)  # type: ignore[no-any-return]

    def _shares_in(self, fold: Fold) -> Floats:
        if fold.splits_copies and self.copies is not None:
            dealt = dealt_copies(self.copies, fold.folds, np.random.default_rng([fold.seed, self.place]))
            return np.asarray(dealt[:, fold.place] / dealt.sum(axis=1))
        return np.asarray(self._folds(fold.seed, fold.folds) == fold.place, dtype=float)

    def _folds(self, seed: int, folds: int) -> Array:
        """Each row's fold. The rows of a group share one, in whatever parts they are."""
        if self.groups is None or self.group_cells is None:
            return np.random.default_rng([seed, self.place]).permutation(len(self.target)) % folds
        by_cell = np.zeros(GROUP_CELLS, dtype=np.intp)
        by_cell[self.group_cells] = np.random.default_rng(seed).permutation(self.group_cells.sum()) % folds
        return by_cell.take(self.groups % GROUP_CELLS)

    def scores(self, score: PackedScore, offset: Floats | None) -> Floats:
        return score.rules.scores(self.bins, score.coef, score.intercept, offset, self.fractions)

    def sums(self, rules: PackedRules, pairs: Floats) -> Floats:
        """Both columns of `pairs`, summed where each rule holds."""
        return rules.sums(self.bins, pairs, None, self.fractions)

    def moments(self, rules: PackedRules, pairs: Floats) -> tuple[Floats, Floats]:
        """The same, and the second column's sum where each two rules hold."""
        products = np.empty((len(rules), len(rules)))
        return rules.sums(self.bins, pairs, products, self.fractions), products

    def remembered_scores(self, score: PackedScore) -> Floats:
        """With the offset, for a loss that needs them twice."""
        return self._remembered("scores", score.key, lambda: self.scores(score, self.offset))  # type: ignore[no-any-return]

    def derivatives(self, task: Task, score: PackedScore) -> tuple[Floats, LossSums]:
        def work() -> Any:
            if not isinstance(task.loss, CompiledLoss):
                return task.loss.derivatives(*self.response(task), self.remembered_scores(score))
            target, weight = self.response(task)
            by_row = np.empty((len(target), 2))  # in one pass, which never holds the scores
            rules = self.bins, score.rules.words, score.coef, score.intercept, self.offset, self.fractions
            return by_row, LossSums(*_kernels.rule_derivatives(task.loss.code, target, weight, *rules, by_row))

        return self._remembered("derivatives", (task, *score.key), work)  # type: ignore[no-any-return]

    def squared_gradients(self, task: Task, score: PackedScore) -> Floats:
        """Each row's part in the variance of a sum of gradients. A row of two copies is two observations."""
        squares = self.derivatives(task, score)[0][:, 0] ** 2
        return squares if self.copies is None else squares / self.copies

    def weighted(self, task: Task, kind: str, base: float) -> Floats:
        """Each row's weight and its weighted "target", "exposure", or "excess" over the base rate.

        For "shown" it is the weight that tables show, and the weighted target with no fence.

        `base` is the mean target or, with an offset, the intercept that goes with it.
        """

        def work() -> Floats:
            values, weight = self.outcomes(task)
            if kind == "excess" and task.loss.has_baseline:  # the log-rank score, or Wilcoxon's
                scores = np.zeros(len(values)) if self.offset is None else self.offset
                gradients = task.loss.derivatives(*self.response(task), scores)[0][:, 0]
                return np.stack([np.ones(len(values)) if weight is None else weight, -gradients], axis=1)
            if kind == "shown":
                totals = self.outcomes(replace(task, fences=Fences()))[0] * (1.0 if weight is None else weight)
                return np.stack([np.ones(len(totals)) if self.shown is None else self.shown, totals], axis=1)
            if kind == "exposure":
                values = np.exp(self.offset) if self.at_risk is None else self.at_risk  # type: ignore[arg-type]
            elif kind == "excess":
                values = values - (base if self.offset is None else task.loss.of_means.link.inverse(self.offset + base))
            pairs = np.empty((len(values), 2))
            pairs[:, 0], pairs[:, 1] = (1.0, values) if weight is None else (weight, weight * values)
            return pairs

        return self._remembered("weighted", (task, kind, base), work)  # type: ignore[no-any-return]


def bin_batch(
    batch: Batch,
    place: int,
    features: Sequence[Feature],
    classes: Sequence[Level],
    class_weights: Mapping[Level, float] | None,
    are_copies: bool,
    remembers: tuple[str, ...],
    sloped: Sequence[int],
    wide: Sequence[int],
    grid: TimeGrid | None,
    group_cells: Array,
) -> Binned:
    """`sloped` are the places of the features that may have ramps, and `wide` of those with all levels in one pool."""
    batch = batch.reweighted(class_weights)
    ranges = np.zeros((len(features), 256, 2))
    bins = find_slots(features, batch.table, ranges)
    for feature, own in zip(features, bins, strict=True):
        if not feature.is_numeric and own.max(initial=0) == UNSEEN:
            raise InputError(f"Column {feature.name!r} changed between two readings of the data.")
    part = Binned.of(batch, bins, classes, are_copies, ranges, place, remembers, grid)
    part.group_cells = group_cells
    for at in wide:
        column, levels = batch.table[features[at].name].as_levels(), (*features[at].rare, *features[at].special)
        codes = {level: code for code, level in enumerate(levels)}
        part.level_codes[at] = column.recoded([codes.get(level, 0) for level in column.levels], len(levels), np.int32)
    if sloped:
        part.fractions = Fractions(np.zeros(bins.shape, dtype=np.uint8), ranges)
        spread = [at for at in sloped if (ranges[at, :, 0] < ranges[at, :, 1]).any()]
        for places in (spread[start : start + COLUMNS_AT_ONCE] for start in range(0, len(spread), COLUMNS_AT_ONCE)):
            values = [features[at].numbers_in(batch.table[features[at].name]) for at in places]
            _kernels.find_fractions(values, places, bins, ranges, part.fractions.by_row)
    return part


def target_of(batch: Batch, classes: Sequence[Level]) -> Array:
    """The target as numbers, or as places among the classes."""
    assert not isinstance(batch.target, FollowUp)
    if not isinstance(batch.target, Levels):
        return batch.target.values
    places = {label: place for place, label in enumerate(classes)}
    return batch.target.recoded(
        [places.get(level, 0) for level in batch.target.levels], 0, np.min_scalar_type(len(classes))
    )


def bin_ranges(part: Binned) -> tuple[Extremes, float]:
    """The least and greatest value in each bin, and the target's unweighted sum."""
    return Extremes(part.ranges[..., 0], part.ranges[..., 1]), part.checksum


def loss_sums(part: Binned, task: Task, score: PackedScore) -> LossSums:
    return part.derivatives(task, score)[1]


def _histograms(part: Binned, values: Floats, features: Array, width: int) -> Floats:
    out = np.empty((len(features), width, 2))
    _kernels.histograms(part.bins, features, values, out)
    return out


def gradient_histograms(part: Binned, task: Task, score: PackedScore, features: Array, width: int) -> Floats:
    """Gradient and curvature by feature and bin."""
    return _histograms(part, part.derivatives(task, score)[0], features, width)


def weight_histograms(part: Binned, task: Task, kind: str, base: float, features: Array, width: int) -> Floats:
    return _histograms(part, part.weighted(task, kind, base), features, width)


def given_histograms(
    part: Binned,
    task: Task,
    score: PackedScore,
    excess: tuple[Task, str, float],
    features: Array,
    width: int,
    givens: Sequence[SlotSet],
) -> Floats:
    """By condition, three histograms of the rows where it holds, each to the share s.

    They are of the derivatives, of what `Binned.weighted` makes of `excess`, and of 0 and s(1 - s) times the curvature.
    """
    by_row = part.derivatives(task, score)[0], part.weighted(*excess)
    out = np.empty((len(givens), 3, len(features), width, 2))
    for given, own in zip(givens, out, strict=True):
        _kernels.given_histograms(part.bins, features, *by_row, PackedRules.of([[given]]).words, own, part.fractions)
    return out


def scatter_sums(part: Binned, task: Task, score: PackedScore) -> Floats:
    """The variance of the sum of the gradients, and its third moment."""
    gradients = part.derivatives(task, score)[0][:, 0]
    each = gradients if part.copies is None else gradients / part.copies
    return np.array([np.einsum("i,i", gradients, each), np.einsum("i,i,i", gradients, each, each)])


def scatter_histograms(part: Binned, task: Task, score: PackedScore, features: Array, width: int) -> Floats:
    squares = part.squared_gradients(task, score)
    return _histograms(part, np.column_stack([squares, squares]), features, width)[..., 0]


def gradient_products(part: Binned, task: Task, score: PackedScore, rules: PackedRules) -> Floats:
    """The loss's gradient where each two rules hold."""
    return part.moments(rules, part.derivatives(task, score)[0][:, ::-1].copy())[1]


def score_range(part: Binned, score: PackedScore) -> Extremes:
    scores = part.scores(score, part.offset)
    return Extremes(scores.min(initial=np.inf), scores.max(initial=-np.inf))


def gradient_moments(
    part: Binned, task: Task, score: PackedScore, rules: PackedRules
) -> tuple[LossSums, Floats, Floats]:
    """The loss's sums, each rule's gradient and curvature, and the curvature between rules."""
    by_row, totals = part.derivatives(task, score)
    return totals, *part.moments(rules, by_row)


def weight_moments(part: Binned, task: Task, kind: str, base: float, rules: PackedRules) -> Floats:
    return part.sums(rules, part.weighted(task, kind, base))


def excess_moments(part: Binned, task: Task, base: float, rules: PackedRules) -> Floats:
    """By rule: its weight, its excess over the base rate, and the weighted sum of its squares."""
    sums, products = part.moments(rules, part.weighted(task, "excess", base)[:, ::-1].copy())
    return np.stack([sums[:, 1], sums[:, 0], products.diagonal()])


def score_bands(part: Binned, score: PackedScore, low: float, width: float, count: int) -> Floats:
    """The weight in each band of score, offset aside."""
    part.forget("derivatives")  # or this would be the fit's peak of memory
    scores = part.scores(score._replace(intercept=score.intercept - low), None)
    bands = np.multiply(scores, 1 / width, out=scores).astype(np.int32)
    _kernels.code_weights(np.minimum(bands, count - 1, out=bands), part.shown, weights := np.empty(count))
    return weights


def value_sums(part: Binned, place: int) -> Floats:
    """The sum of a sloped feature's values in each bin, weighted as tables show rows."""
    assert part.fractions is not None
    bins, fractions, (least, greatest) = part.bins[place], part.fractions.by_row[place], part.ranges[place].T
    weights = np.bincount(bins, part.shown, 256)
    through = np.bincount(bins, fractions if part.shown is None else fractions * part.shown, 256) / 255
    with np.errstate(invalid="ignore", over="ignore"):  # an empty bin has no range, and an outer one may have no end
        return np.where(weights > 0, weights * least, 0) + np.where(through > 0, through * (greatest - least), 0)


def deviation_sums(part: Binned, rules: PackedRules, means: Floats) -> Floats:
    """Each term's absolute deviations from its mean, weighted likewise."""
    scores = (part.scores(PackedScore(rules[at : at + 1], np.ones(1), -mean), None) for at, mean in enumerate(means))
    return np.array([np.abs(each).sum() if part.shown is None else np.abs(each) @ part.shown for each in scores])
