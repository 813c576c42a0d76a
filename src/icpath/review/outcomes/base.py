"""Labelled rows as a model scores them, and all that a review may ask of them.

Each kind of outcome, in `kinds`, answers in its own way. The audit, validation, monitoring, comparisons and the
report only ask.
"""

import abc
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.binned import target_of
from icpath.binning.rows.dependence import design_effects, group_sizes
from icpath.editing.labelled import LabelledRows
from icpath.losses.base import Loss, LossSums
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.review.statistics.drifting_effects import Drifts
from icpath.review.statistics.estimates import Estimate, dense_ranks, effective_sample_size
from icpath.review.statistics.response import Response
from icpath.tables.columns import Level


def exp_of(scores: Floats) -> Floats:
    return np.exp(np.minimum(scores, 700))


class View(NamedTuple):
    """One of a model's predictions: of a class, of reaching a threshold, or of the event by a horizon.

    `outcomes` answers for it under the index `at`. `of` and `text` name it, in a table and in a sentence.
    """

    outcomes: "Outcomes"
    at: int
    of: dict[str, Level]
    text: str


class Groups(NamedTuple):
    """By group of rows: its volume, the mean prediction, and the mean outcome with its 95% interval."""

    volume: Floats
    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Outcomes(abc.ABC):
    """A class is its place among the model's classes. `index` always picks one of the model's scores.

    Attributes
    ----------
    offset : ndarray
        It includes the logarithm of `exposure`.
    copies : ndarray
        How many observations each row stands for.
    clusters : ndarray or None
        Each row's group under the fit's `groups`, within which outcomes are not independent.
    discrimination : str
        The metric that says how well rows are told apart, where higher is better.
    effect_name : str
        What a difference of scores is called, once `as_effect` has been applied.
    error_name : str
        And what the difference that would mend some rows' level is called.
    is_share : bool
        Whether mean outcomes are shares, to be shown as percentages.
    has_ratio : bool
        Whether observed over predicted means something.
    sign_basis : str
        What gives a term its automatic sign.
    proportional : str
        "hazards" or "odds", if one effect is taken to hold at all times or thresholds. `stages` and `drifts` test that.
    by_period : tuple of str
        The metrics that a table by period or by site has, beside the discrimination.
    """

    model: AdditiveModel
    target: Array
    weight: Floats
    scores: Floats
    offset: Floats
    exposure: Floats
    copies: Floats
    clusters: Array | None = field(default=None, kw_only=True)

    discrimination: ClassVar[str]
    effect_name: ClassVar[str] = "score"
    error_name: ClassVar[str] = "observed less predicted"
    is_share: ClassVar[bool] = False
    has_ratio: ClassVar[bool] = False
    sign_basis: ClassVar[str] = "base rate"
    proportional: ClassVar[str] = ""
    by_period: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def of(cls, data: LabelledRows) -> Self:
        model, batch = data.model, data.batch.as_loaded()
        ones = np.ones(batch.table.rows)
        copies = batch.sample_weight if model.training.weights_are_copies else None
        exposure, copies = (ones if each is None else each for each in (batch.exposure, copies))
        offset = np.log(exposure) + (0 if batch.offset is None else batch.offset)
        return cls(
            model, target_of(batch, model.classes), data.weight, model.scores(data.rows), offset, exposure, copies
        )

    @property
    def _columns(self) -> list[str]:
        """The fields that have a value for each row."""
        return [each.name for each in fields(self) if isinstance(getattr(self, each.name), np.ndarray)]

    @staticmethod
    def joined(parts: Sequence["Outcomes"]) -> "Outcomes":
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._columns
        }
        return replace(parts[0], **columns)

    def take(self, rows: Any) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._columns})

    def repeated(self, times: Floats) -> Self:
        """With each row counted so many times, which may be a fraction or 0."""
        return replace(self, weight=self.weight * times, copies=self.copies * times).take(times > 0)

    def rescored(self, model: AdditiveModel, scores: Floats) -> Self:
        """As another model of the same target scores these rows, under the loading that their outcomes have."""
        if model.cap and self.model.cap:
            scores = scores + math.log(self.model.cap.loading / model.cap.loading)
        return replace(self, scores=scores, model=replace(model, target=self.model.target, cap=self.model.cap))

    @property
    def facts(self) -> list[Array]:
        """Rows that agree in these, and in their scores, can be merged."""
        return [self.target, self.offset]

    @classmethod
    def mean_name(cls, model: AdditiveModel) -> str:
        """What `by_group` gives for the leading score, if the target's name does not say it."""
        return ""

    @property
    def loss(self) -> Loss:
        return self.model.target.loss

    @property
    def volume(self) -> Floats:
        """What each row's outcome is per, before its weight."""
        return np.ones(len(self.target))

    @property
    def tables(self) -> Collection[str]:
        """Those that suit it beside the general ones: "roc", "cutoffs", "grades", "lorenz" and "curves"."""
        return ()

    @property
    def observations(self) -> float:
        return effective_sample_size(self.weight, self.copies)

    @property
    def one_group(self) -> Array:
        """The grouping in which all the rows are together."""
        return np.zeros(len(self.target), dtype=np.intp)

    def counts(self, groups: Array, size: int) -> Floats:
        """How many observations of equal weight each group is worth, by Kish's formula."""
        totals, squares = (np.bincount(groups, each, size) for each in (self.weight, self.weight**2 / self.copies))
        return totals**2 / np.maximum(squares, 1e-300)

    def design_effects(self, index: int, bands: Array) -> Floats:
        """For each band, how many times the `clusters` multiply the variance of its outcome less a prediction."""
        if self.clusters is None:
            return np.ones(bands.max() + 1)
        response = self.calibration(index) or self.response(index, self.loss.of_means)
        gradients = response.gradients
        masses = response.curvatures if response.curvatures.any() else response.weight
        # A band's wrong level is no dependence. If all its rows err one way, nothing shows how they depend.
        levels = np.bincount(bands, gradients) / np.maximum(np.bincount(bands, masses), 1e-300)
        found = design_effects(gradients - masses * levels[bands], self.weight, self.copies, self.clusters, bands)
        is_mixed = (np.bincount(bands, gradients > 0) > 0) & (np.bincount(bands, gradients < 0) > 0)
        return np.where(is_mixed, found, group_sizes(self.weight, self.copies, self.clusters, bands))

    def mean_design_effect(self, index: int, bands: Array) -> float:
        """What a chi-squared statistic over the bands is to be divided by (Rao and Scott, 1981)."""
        if self.clusters is None:
            return 1.0
        return float(self.design_effects(index, dense_ranks(bands)).mean())

    @cached_property
    def design_effect(self) -> float:
        """That of all the rows."""
        return self.mean_design_effect(self.model.target.leading, self.one_group)

    def against_rest(self, index: int) -> tuple[Floats, Floats]:
        """What one score speaks of, 1 or 0 for a class, and the score."""
        event = self.model.target.events[index]
        scores = self.scores if self.scores.ndim == 1 else np.ascontiguousarray(self.scores[:, index])
        return np.asarray(self.target if event is None else self.target == event, dtype=float), scores

    def without_rules(self) -> Self:
        """Scored by the best constant for these rows, beside any offset."""
        sides = map(self.against_rest, range(len(self.model.parts)))
        constants = [self.loss.best_constant(target, self.weight, self.offset) for target, _ in sides]
        return replace(self, scores=(self.offset[:, None] + constants).reshape(self.scores.shape))

    def derivatives(self, loss: Loss, index: int, weight: Floats) -> tuple[Floats, LossSums]:
        """Of one score's loss as it was fitted: on rates, weighted by exposure."""
        target, scores = self.against_rest(index)
        return loss.derivatives(target / self.exposure, weight * self.exposure, scores - np.log(self.exposure))

    def dispersion(self, loss: Loss, index: int) -> float:
        """The amount of the loss that is worth one unit of log-likelihood, given what the weights mean."""
        by_row, sums = self.derivatives(loss, index, self.weight)
        return (
            loss.dispersion(sums) * float(by_row[:, 0] ** 2 @ (1 / self.copies)) / (sums.squared_gradient or math.nan)
        )

    def mean_loss(self, weight: Floats) -> float:
        """The loss that the model was fitted to; with several classes, summed over their scores."""
        total = sum(self.derivatives(self.loss, part.index, weight)[1].loss for part in self.model.parts)
        return total / float(weight.sum())

    def response(self, index: int, loss: Loss) -> Response:
        """One score as it stands, for regressions under a smooth loss."""
        (target, scores), logs = self.against_rest(index), np.log(self.exposure)
        weight = self.weight * self.exposure
        rates = target / self.exposure
        return Response(loss, rates, weight, scores - logs, self.offset - logs, self.copies, None, self.clusters)

    def calibration(self, index: int) -> Response | None:
        """The prediction, on the scale on which its level and slope are judged. None if it has no such meaning."""
        return self.response(index, self.loss)

    def for_slope(self, index: int) -> Response | None:
        return self.calibration(index)

    @property
    def views(self) -> list[View]:
        """The predictions whose calibration is judged. They cover the same rows."""
        labels = [part.label for part in self.model.parts if part.label is not None]
        by_class = [View(self, at, {"class": label}, f" for {level_text(label)}") for at, label in enumerate(labels)]
        return by_class or [View(self, 0, {}, "")]

    @property
    def slope_views(self) -> list[View]:
        """Those that have a calibration slope."""
        return self.views

    def why_unchecked(self, index: int) -> str:
        """Why a prediction cannot be checked on all of these rows, or on some of them. Otherwise ""."""
        return ""

    def at_earlier_horizon(self) -> "Outcomes | None":
        """If the follow-up reaches none of the horizons: the same rows at a time that it does reach."""
        return None

    def events_for(self, index: int) -> float:
        """Those of `events` that bear on one prediction."""
        return self.events()[0]

    def stages(self) -> dict[str, "Outcomes"]:
        """Named parts of the outcome, in each of which the lines can be refitted."""
        return {}

    def drifts(self, matrix: Floats, contrasts: Floats) -> Drifts:
        """How far each column of `contrasts` varies across the stages, if the scores are a free fit of the matrix."""
        return Drifts([Estimate()] * contrasts.shape[1])

    def risk_at(self, score: float) -> float:
        """The chance of the event at this score, if there is such a thing."""
        return math.nan

    @staticmethod
    def as_effect(scores: Floats) -> Floats:
        return scores

    @property
    def notable(self) -> float:
        """The least error in all the scores that is worth a finding."""
        return 0.2  # in log-odds, 24 events where 20 in 100 were predicted; in log hazard, 22% more

    @abc.abstractmethod
    def expected(self, index: int) -> Floats:
        """The prediction of what one score speaks of."""

    def shown(self) -> Floats:
        """One number a row: the prediction per unit of volume for the leading score, or else that score itself."""
        index = self.model.target.leading
        return self.expected(index) / self.volume if self.loss.predicts_outcomes else self.against_rest(index)[1]

    def metrics(self) -> dict[str, float]:
        """The first is the headline. One that these rows leave undefined is NaN."""
        return self.metrics_under(self.weight)

    @abc.abstractmethod
    def metrics_under(self, weight: Floats) -> dict[str, float]:
        """With other weights for the rows, such as a resample's."""

    @abc.abstractmethod
    def separation(self, weight: Floats) -> float:
        """The value of the metric that `discrimination` names."""

    @abc.abstractmethod
    def by_group(self, index: int, groups: Array) -> Groups:
        """As `means_by`, if the rows are independent."""

    def observed_by_side(self, index: int, is_flagged: Array) -> Floats:
        """The mean outcome of the rows that are not flagged, and of those that are. An empty side's means nothing."""
        return self.by_group(index, dense_ranks(is_flagged)).observed[[0, -1]]

    def means_by(self, index: int, groups: Array) -> Groups:
        """`groups` numbers each row's group from 0, and leaves none empty. Dependent rows count as fewer."""
        if self.clusters is None:
            return self.by_group(index, groups)
        copies = self.copies / self.design_effects(index, groups)[groups]
        return replace(self, copies=copies, clusters=None).by_group(index, groups)

    @abc.abstractmethod
    def events(self) -> tuple[float, str]:
        """How many observations there are of whatever is scarcest, and their name."""

    def association(self, groups: Array) -> dict[str, float]:
        """How much a grouping of the rows says about the outcome: the share of its variance between the groups."""
        rates, weight = self.target / self.volume, self.weight * self.volume
        centred = rates - np.average(rates, weights=weight)
        between = (np.bincount(groups, weight * centred) ** 2 / np.bincount(groups, weight)).sum()
        return {"variance_explained": float(between / (weight @ centred**2 or math.nan))}
