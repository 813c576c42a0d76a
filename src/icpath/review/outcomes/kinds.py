"""The kinds of outcome, and which one a model has. A new kind is a class here, and a line in `kind_of`."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaincinv

from icpath.arrays import Array, Floats
from icpath.binning.rows.time_grid import Pairs
from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError
from icpath.losses.base import Loss, LossSums
from icpath.losses.compiled import LogLoss
from icpath.losses.ordinal import Ordinal
from icpath.losses.risk_sets import EVENT, risk_intervals_of
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.records import Target
from icpath.review.outcomes.base import Groups, Outcomes, View, exp_of
from icpath.review.outcomes.lorenz import gini, lorenz_curve
from icpath.review.outcomes.survival import Times
from icpath.review.statistics.drifting_effects import Drifts, drifts_across_thresholds
from icpath.review.statistics.estimates import Z_95, dense_ranks, ratio, wilson
from icpath.review.statistics.information import weights_of_evidence
from icpath.review.statistics.profiled import OrdinalResponse
from icpath.review.statistics.response import QuantileResponse, Response

_MOST_STAGES = 6  # thresholds, at which the lines are refitted


def kind_of(model: AdditiveModel) -> type[Outcomes]:
    loss = model.target.loss
    if loss.has_baseline:
        if not (model.baselines or model.thresholds):
            raise InputError(f"No review is known for the {loss.name} loss, whose baseline the model does not keep.")
        return Times if model.baselines else Grades
    if loss.classifies:
        return Probabilities if loss.link.gives_probabilities else Classes
    if loss.link.multiplies:
        return Rates
    return Amounts if loss.quantile is None else Quantiles


def has_two_sides(model: AdditiveModel) -> bool:
    """Whether a cut-off of its score parts two classes."""
    return issubclass(kind_of(model), Classes) and len(model.classes) == 2


def outcomes_of(data: LabelledRows) -> Outcomes:
    return replace(kind_of(data.model).of(data), clusters=data.batch.groups)


class Classes(Outcomes):
    """Classes, scored by a margin that is no probability."""

    discrimination, is_share = "AUC", True

    @property
    def tables(self) -> Collection[str]:
        return {"roc", "cutoffs", "grades"} if len(self.model.parts) == 1 else {"roc"}

    def expected(self, index: int) -> Floats:
        return np.full(len(self.target), np.nan)

    @cached_property
    def _ranks(self) -> list[tuple[Floats, Array]]:
        sides = map(self.against_rest, range(len(self.model.parts)))
        return [(target, dense_ranks(-scores)) for target, scores in sides]

    def roc(self, index: int, weight: Floats) -> tuple[Floats, Floats]:
        """The shares of non-events and of events at or above each score. NaN if a side is empty."""
        target, ranks = self._ranks[index]
        return lorenz_curve(ranks, weight * (1 - target), weight * target)

    def separation(self, weight: Floats) -> float:
        areas = [np.trapezoid(*self.roc(part.index, weight)[::-1]) for part in self.model.parts]
        return float(sum(areas)) / len(areas)

    @cached_property
    def _by_row(self) -> dict[str, Floats]:
        """The metrics that are means over rows."""
        return {"accuracy": (self.model.class_indices(self.scores) == self.target).astype(float)}

    def metrics_under(self, weight: Floats) -> dict[str, float]:
        found, total = {"AUC": self.separation(weight)}, float(weight.sum())
        if len(self.model.parts) == 1:
            found["KS"] = float(np.abs(np.subtract(*self.roc(0, weight))).max())
        return found | {name: float(weight @ values) / total for name, values in self._by_row.items()}

    def response(self, index: int, loss: Loss) -> Response:
        return replace(super().response(index, loss), dispersion=self.weight / self.copies)

    def calibration(self, index: int) -> Response | None:
        return None

    def by_group(self, index: int, groups: Array) -> Groups:
        volume = np.bincount(groups, self.weight).astype(float)
        predicted, observed = (
            np.bincount(groups, self.weight * each) / volume
            for each in (self.expected(index), self.against_rest(index)[0])
        )
        return Groups(volume, predicted, observed, *wilson(observed, self.counts(groups, len(volume))))

    def events(self) -> tuple[float, str]:
        counts = self.counts(self.target, len(self.model.classes))
        label = level_text(self.model.classes[counts.argmin()])
        return float(counts.min()), f"rows with {name_text(self.model.target.name)} = {label}"

    def association(self, groups: Array) -> dict[str, float]:
        """With three or more classes, the greatest of each against the rest."""

        def information(index: int) -> float:
            target, counts = self.against_rest(index)[0], self.counts(groups, groups.max() + 1)
            non_events, events = (np.bincount(groups, self.weight * side) for side in (1 - target, target))
            return float(weights_of_evidence(non_events, events, counts)[1].sum())

        return {"information_value": max(information(part.index) for part in self.model.parts)}


class Probabilities(Classes):
    """Classes, each with a probability."""

    effect_name, error_name, has_ratio = "odds ratio", "odds ratio", True
    as_effect = staticmethod(exp_of)

    def risk_at(self, score: float) -> float:
        return float(self.loss.link.inverse(np.array([score]))[0])

    def expected(self, index: int) -> Floats:
        return self.model.probabilities(self.scores)[:, self.model.target.events[index]]

    @cached_property
    def _by_row(self) -> dict[str, Floats]:
        chances = self.model.probabilities(self.scores)
        own = chances[np.arange(len(chances)), self.target]
        brier = (chances**2).sum(axis=1) - 2 * own + 1
        halved = 2 if len(self.model.classes) == 2 else 1  # as scikit-learn has it
        return {"log loss": -np.log(np.maximum(own, 1e-300)), "Brier score": brier / halved, **super()._by_row}

    def calibration(self, index: int) -> Response | None:
        response = self.response(index, self.loss)
        if len(self.model.parts) == 1:
            return response
        chances = self.expected(index).clip(1e-15, 1 - 1e-15)  # scaled to sum to one, unlike the scores' own
        return replace(response, scores=np.log(chances / (1 - chances)))


class Amounts(Outcomes):
    """Amounts whose mean, or robust mean, is the score itself."""

    discrimination = "R²"

    @cached_property
    def notable(self) -> float:
        """As hard to see as 0.2 in log-odds. The tails are clipped, or a wild outcome would widen its own threshold."""
        low, high = np.quantile(self.target, [0.025, 0.975], weights=self.weight, method="inverted_cdf")
        clipped = replace(self, target=self.target.clip(low, high)) if low < high else self
        return 0.1 * math.sqrt(clipped._variance(self.weight))

    def _variance(self, weight: Floats) -> float:
        return float(weight @ (self.target - weight @ self.target / weight.sum()) ** 2 / weight.sum())

    def expected(self, index: int) -> Floats:
        return self.model.predictions(self.scores)

    @cached_property
    def _errors(self) -> Floats:
        return np.abs(self.target - self.expected(0))

    def metrics_under(self, weight: Floats) -> dict[str, float]:
        absolute, squared = (float(weight @ self._errors**power / weight.sum()) for power in (1, 2))
        found = {"R²": self.separation(weight), "RMSE": math.sqrt(squared), "MAE": absolute}
        return self.loss.metrics(self.mean_loss(weight)) | found

    def separation(self, weight: Floats) -> float:
        return 1 - float(weight @ self._errors**2 / weight.sum()) / (self._variance(weight) or math.nan)

    def _means(self, groups: Array) -> tuple[Floats, Floats, Floats]:
        volume = np.bincount(groups, self.weight * self.volume).astype(float)
        predicted, observed = (np.bincount(groups, self.weight * each) for each in (self.expected(0), self.target))
        return volume, predicted / volume, observed / volume

    def by_group(self, index: int, groups: Array) -> Groups:
        volume, predicted, observed = self._means(groups)
        errors = self.target - self.expected(0) - (observed - predicted)[groups]
        counts = self.counts(groups, len(volume))
        squares = np.bincount(groups, (self.weight * errors) ** 2 / self.copies) * ratio(counts, (counts - 1).clip(0))
        reach = Z_95 * np.sqrt(squares) / volume
        return Groups(volume, predicted, observed, observed - reach, observed + reach)

    def events(self) -> tuple[float, str]:
        return self.observations, "rows"


class Grades(Amounts):
    """Ordered classes. As an amount, a row's outcome is the rank of its class, from 1."""

    discrimination, effect_name, sign_basis, proportional = "concordance", "odds ratio", "rank-sum score", "odds"
    tables, notable = ("roc",), 0.2
    as_effect = staticmethod(exp_of)

    @classmethod
    def of(cls, data: LabelledRows) -> Self:
        found = super().of(data)
        return replace(found, target=found.target + 1.0)

    @classmethod
    def mean_name(cls, model: AdditiveModel) -> str:
        return "mean rank"

    @property
    def _places(self) -> Array:
        """Of each row's class, from 0."""
        return self.target.astype(np.intp) - 1

    @cached_property
    def _chances(self) -> Floats:
        return self.model.probabilities(self.scores)

    def expected(self, index: int) -> Floats:
        return self._chances @ np.arange(1.0, len(self.model.classes) + 1)

    @cached_property
    def views(self) -> list[View]:
        """Each threshold, as two classes."""
        found = []
        for rank, (label, threshold) in enumerate(zip(self.model.classes[1:], self.model.thresholds, strict=True), 2):
            sides = f"below {level_text(label)}", f"at least {level_text(label)}"
            model = replace(
                self.model, target=Target(self.model.target.name, LogLoss(), sides, sides[1]), thresholds=()
            )
            reached, scores = (self.target >= rank).astype(np.uint8), self.scores - threshold
            own = Probabilities(
                model, reached, self.weight, scores, self.offset, self.exposure, self.copies, clusters=self.clusters
            )
            found.append(View(own, 0, {"at_least": label}, f" for {sides[1]}"))
        return found

    def _settled(self) -> Self:
        """With the thresholds that are best for these rows."""
        places = self.target - 1
        found = Ordinal(n_classes=len(self.model.classes)).settled_on(places, self.weight, self.scores).thresholds
        assert found is not None
        return replace(self, model=replace(self.model, thresholds=tuple(found.tolist())))

    def without_rules(self) -> Self:
        return replace(self, scores=self.offset)._settled()

    def derivatives(self, loss: Loss, index: int, weight: Floats) -> tuple[Floats, LossSums]:
        response = self.calibration(index)
        return response.loss.derivatives(response.target, weight, self.scores)

    def calibration(self, index: int) -> Response:
        """Under the model's own thresholds."""
        loss = Ordinal(n_classes=len(self.model.classes), thresholds=np.array(self.model.thresholds))
        places, dispersion = self.target - 1, self.weight / self.copies
        return Response(loss, places, self.weight, self.scores, self.offset, self.copies, dispersion, self.clusters)

    def response(self, index: int, loss: Loss) -> Response:
        """With free thresholds, between the classes that occur."""
        present, places = np.unique(self.target, return_inverse=True)
        loss = Ordinal(n_classes=max(len(present), 2))
        return OrdinalResponse(
            loss, places.astype(float), self.weight, self.scores, self.offset, self.copies, None, self.clusters
        )

    def for_slope(self, index: int) -> Response | None:
        return self.response(index, self.loss) if self.events()[0] else None

    @cached_property
    def _pairs(self) -> tuple[Pairs, Array]:
        """As if every row had an event, and the highest class had it first."""
        risk_intervals = risk_intervals_of(len(self.model.classes) + 1 - self.target, np.array(EVENT), np.array(0))
        return Pairs.of(risk_intervals), dense_ranks(self.scores)

    def separation(self, weight: Floats) -> float:
        """Of the pairs of rows in different classes, the share that the scores put in order. Ties count half."""
        return self._pairs[0].concordance(self._pairs[1], weight)

    def metrics_under(self, weight: Floats) -> dict[str, float]:
        places = self._places
        losses = -np.log(np.maximum(self._chances[np.arange(len(places)), places], 1e-300))
        means = {"log loss": losses, "accuracy": self._chances.argmax(axis=1) == places}
        found = {name: float(np.average(values, weights=weight)) for name, values in means.items()}
        return {self.discrimination: self.separation(weight)} | found

    def by_group(self, index: int, groups: Array) -> Groups:
        """A few rows may share a class by luck, so the variance counts as no less than the model expects."""
        volume, predicted, observed, _, high = super().by_group(index, groups)
        variances = (self._chances @ np.arange(1.0, len(self.model.classes) + 1) ** 2 - self.expected(0) ** 2).clip(0)
        reach = np.fmax(
            high - observed, Z_95 * np.sqrt(np.bincount(groups, self.weight**2 / self.copies * variances)) / volume
        )
        return Groups(
            volume, predicted, observed, *np.clip([observed - reach, observed + reach], 1, len(self.model.classes))
        )

    def events(self) -> tuple[float, str]:
        counts = self.counts(self._places, 1)
        return float(counts.sum() - counts.max()), "rows outside the commonest class"

    def stages(self) -> dict[str, Outcomes]:
        """At a few thresholds that part these rows differently, with the values that are best for them."""
        weights = np.bincount(self._places, self.weight)
        places, shares = np.flatnonzero(weights)[1:] - 1, weights.cumsum() / weights.sum()
        if len(places) > _MOST_STAGES:
            wanted = np.arange(1, _MOST_STAGES + 1) / (_MOST_STAGES + 1)
            places = np.unique(places[np.abs(shares[places, None] - wanted).argmin(axis=0)])
        views = self._settled().views
        return {views[place].text.strip(): views[place].outcomes for place in places}

    def drifts(self, matrix: Floats, contrasts: Floats) -> Drifts:
        sides = self.stages().values()
        reached, chances = np.array([(each.target, each.expected(0)) for each in sides]).swapaxes(0, 1)
        return drifts_across_thresholds(matrix, reached, chances, self.weight, self.copies, contrasts)


class Quantiles(Amounts):
    """Amounts of which the score is a quantile."""

    def calibration(self, index: int) -> Response:
        return QuantileResponse(**vars(self.response(index, self.loss)))

    def by_group(self, index: int, groups: Array) -> Groups:
        """The outcome is the mean prediction, moved by as much as would make it the group's quantile."""
        (volume, predicted, _), response = self._means(groups), self.calibration(index)
        levels = [response.take(groups == group).level() for group in range(len(volume))]
        return Groups(
            volume, predicted, *predicted + np.array([(each.value, each.low, each.high) for each in levels]).T
        )


class Rates(Amounts):
    """Counts or amounts under a log link, per unit of any exposure: a tariff."""

    discrimination, effect_name, has_ratio = "Gini", "relativity", True
    error_name, tables = "actual over expected", ("lorenz",)
    by_period = "deviance", "actual over expected"
    notable = 0.1  # about 10% more claims than were priced for
    as_effect = staticmethod(exp_of)

    @cached_property
    def volume(self) -> Floats:
        return np.exp(self.offset)

    @cached_property
    def _rates(self) -> tuple[Floats, Floats, Floats]:
        """Per unit of exposure: the outcome, the score, and the offset."""
        logs = np.log(self.exposure)
        return self.target / self.exposure, self.scores - logs, self.offset - logs

    @cached_property
    def _predictions(self) -> Floats:
        return self.model.predictions(self.scores)

    def metrics_under(self, weight: Floats) -> dict[str, float]:
        """The deviance is a mean over rows. The share explained is against one rate for all: scikit-learn's D²."""
        (rates, scores, offset), actual, exposure = self._rates, float(weight @ self.target), weight * self.exposure
        loss, explained = self.loss.derivatives(rates, exposure, scores)[1].loss, math.nan
        if actual:
            flat = self.loss.derivatives(rates, exposure, offset + math.log(actual / (weight @ self.volume)))[1].loss
            explained = round(1 - loss / (flat or math.nan), 12)
        return self.loss.metrics(loss / float(weight.sum())) | {
            "deviance explained": explained,
            self.discrimination: self.separation(weight),
            self.error_name: actual / float(weight @ self._predictions),
        }

    def association(self, groups: Array) -> dict[str, float]:
        rates = np.bincount(groups, self.weight * self.target) / np.bincount(groups, self.weight * self.volume)
        by_group = replace(self, scores=self.offset + np.log(rates.clip(1e-100))[groups])
        return {"deviance_explained": by_group.metrics()["deviance explained"]}

    @cached_property
    def _ranks(self) -> Array:
        return dense_ranks((self.scores - self.offset).round(9))  # equal rates tie

    def separation(self, weight: Floats) -> float:
        return gini(*lorenz_curve(self._ranks, weight * self.volume, weight * self.target))

    def response(self, index: int, loss: Loss) -> Response:
        """The variance is that which the model's own loss implies, times a dispersion.

        That is the sum of the squared errors over the sum of their variances. Pearson's mean of those ratios would
        be at the mercy of one claim on a day's exposure.
        """
        plain = super().response(index, loss)
        level = float(self.weight @ self.target / (self.weight @ self.expected(0)))
        scores = plain.scores + math.log(level or 1)  # a wrong level is no dispersion
        gradients = replace(plain, loss=self.loss, scores=scores).gradients
        own, asked = (each.derivatives(np.exp(scores), plain.weight, scores)[0][:, 1] for each in (self.loss, loss))
        dispersion = float(gradients**2 @ (1 / self.copies) / own.sum())
        if not level:  # with no outcome to measure it by, only counts have one
            dispersion = 1.0 if self.loss.is_for_counts else math.nan
        return replace(plain, dispersion=dispersion * asked / np.maximum(own, 1e-300))

    @cached_property
    def _calibration(self) -> Response:
        """Under the loss by which the best level is the logarithm of actual over expected."""
        return self.response(0, self.loss.of_means)

    def calibration(self, index: int) -> Response:
        return self._calibration

    def by_group(self, index: int, groups: Array) -> Groups:
        return self.means_by(index, groups)

    def means_by(self, index: int, groups: Array) -> Groups:
        """Garwood's interval for a count, in units of the amount by which the total varies as a count would."""
        volume, predicted, observed = self._means(groups)
        expected, dispersion = self.weight * self.expected(0), self.calibration(index).dispersion
        assert dispersion is not None
        variances = np.bincount(groups, expected * dispersion) * self.design_effects(index, groups)
        unit = np.maximum(ratio(variances, predicted * volume), 1e-12 * predicted)
        count = observed * volume / unit
        low, high = np.where(count > 0, gammaincinv(count, 0.025), 0.0), gammaincinv(count + 1, 0.975)
        return Groups(volume, predicted, observed, low * unit / volume, high * unit / volume)

    def events(self) -> tuple[float, str]:
        return float(self.counts((self.target > 0).astype(np.intp), 2)[1]), "rows with an outcome above zero"
