"""The whole procedure, repeated on bootstrap resamples. Each has its own seed, so the order of work changes nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import group_places
from icpath.errors import InputError
from icpath.fitting.models import Sample
from icpath.model.additive import AdditiveModel
from icpath.model.terms import Rule
from icpath.review.outcomes.base import Outcomes
from icpath.review.tables.calibration import calibration_metrics
from icpath.review.validate.procedure import Procedure
from icpath.tables.columns import Level

_MOST_COPIES = 10**7  # are drawn one by one


class LevelSet(NamedTuple):
    levels: frozenset[Level]
    has_rare: bool


Cut = tuple[str, float | LevelSet]  # a feature, and a threshold, a knot or a set of its levels


def measures(outcomes: Outcomes) -> dict[str, float]:
    return outcomes.metrics() | calibration_metrics(outcomes)


def cuts_of(model: AdditiveModel) -> list[Cut]:
    found: list[Cut] = []
    for term in model.fitted_terms:
        if not isinstance(term, Rule):
            found += [(name, cut) for name in term.features for cut in term.cuts(name)]
            continue
        for each in term.conditions:
            if each.threshold is not None:
                found.append((each.feature, each.threshold))
            elif each.levels or each.other:
                found.append((each.feature, LevelSet(frozenset(each.levels), each.other)))
    return list(dict.fromkeys(found))


@dataclass(frozen=True, eq=False)
class Refit:
    """What is kept of one resample's model.

    Attributes
    ----------
    left_out : list of float
        Its `measures` on the rows that the resample did not draw.
    coefs : list of ndarray
        For each score, the coefficients with which the validated model's terms come nearest to this one.
    predictions : ndarray
        For the watched rows.
    """

    left_out: list[float]
    features: tuple[str, ...]
    cuts: list[Cut]
    coefs: list[Floats]
    predictions: Array


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """`outcomes` are those of the sample under the validated model. The rows of one of their groups are drawn together.

    Attributes
    ----------
    watched : ndarray
        The rows whose scores are compared across the resamples.
    projections : list of ndarray
        For each score, the matrix that turns the watched rows' scores into coefficients.
    """

    procedure: Procedure
    sample: Sample
    outcomes: Outcomes
    watched: Array | None = None
    projections: Sequence[Floats] = ()

    def _draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """How many times each row is drawn, and the share of it that is not. Each of a row's copies is drawn apart."""
        copies = self.outcomes.copies
        if self.outcomes.clusters is not None:  # a group that is drawn twice keeps its identifier, and so is still one
            places = group_places(self.outcomes.clusters)
            count = places.max() + 1
            times = np.bincount(rng.integers(0, count, count), minlength=count)[places]
            return times.astype(float), (times == 0).astype(float)
        are_whole = (copies % 1 == 0).all() and copies.sum() < 2**53
        whole = (copies if are_whole else np.ones(len(copies))).astype(np.int64)
        if (count := int(whole.sum())) > max(_MOST_COPIES, len(whole)):  # then the counts are all but Poisson's
            out = rng.binomial(whole, 1 / math.e)
            return (whole - out + rng.poisson((whole - out) / (math.e - 1))) / whole, out / whole
        times, starts = np.bincount(rng.integers(0, count, count), minlength=count), whole.cumsum() - whole
        return np.add.reduceat(times, starts) / whole, np.add.reduceat((times == 0).astype(int), starts) / whole

    def _resample(self, times: Floats) -> Sample:
        if not self.outcomes.model.training.weights_are_copies:
            return self.sample.take(np.repeat(np.arange(len(times)), times.astype(np.intp)))
        # As weights, a row's copies stay in one fold of any cross-validation within the fit.
        weight = times if self.sample.weight is None else (times * self.sample.weight).round(9)
        return self.sample._replace(weight=weight).take(np.flatnonzero(times))

    def _scored(self, sample: Sample) -> Outcomes:
        return self.scored_by(self.procedure.fit(sample)[0])

    def scored_by(self, model: AdditiveModel) -> Outcomes:
        """All the rows, as another model scores them."""
        if model.classes != self.outcomes.model.classes:
            raise InputError("A class was absent from the rows to fit on.")
        timings = model.target.timing, self.outcomes.model.target.timing
        if timings[0] and timings[1] and not set(timings[0].events) <= set(timings[1].events):
            raise InputError("There were no events in the rows to fit on.")
        return self.outcomes.rescored(model, model.scores(model.rows_of(self.sample.table, "ignore")))

    def refit(self, seed: np.random.SeedSequence) -> Refit:
        times, out = self._draw(np.random.default_rng(seed))
        if not out.any():
            raise InputError("Every row was drawn, so none was left to test on.")
        scored = self._scored(self._resample(times))
        watched = scored.take(self.watched)
        coefs = [each @ (watched.against_rest(at)[1] - watched.offset) for at, each in enumerate(self.projections)]
        left_out = list(measures(scored.repeated(out)).values())
        return Refit(left_out, scored.model.names, cuts_of(scored.model), coefs, watched.shown().astype(np.float32))

    def held_out(self, split: tuple[Array, Array]) -> Outcomes:
        """Some rows, as a model of some others scores them."""
        return self._scored(self.sample.take(split[0])).take(split[1])
