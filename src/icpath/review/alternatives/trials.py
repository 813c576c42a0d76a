"""The models that a search for alternatives tries, and the rows that it keeps from them.

Each is the given model after some edits, so it keeps that model's directions, limits, earlier edits and points.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.dependence import group_places
from icpath.editing.edits.base import Edit
from icpath.editing.edits.features import DropFeature
from icpath.editing.edits.files import RefitCall
from icpath.editing.edits.reselection import Reselect, edited_features, offered_columns
from icpath.editing.labelled import LabelledRows
from icpath.editing.refit.refitting import after_step
from icpath.errors import ConstraintError, DataWarning, InputError, listed
from icpath.fitting.models import Sample
from icpath.model.additive import AdditiveModel
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.training_rows import are_training_rows
from icpath.solver.constraints import Constraint

HELD_OUT = 1 / 3


@dataclass(frozen=True, eq=False)
class Fold:
    """Some of the rows, on which models are edited and scored. `constraints` are the user's own.

    Unless they are a `cross_table`, each row is judged as one observation, whatever its weight.
    """

    given: AdditiveModel
    sample: Sample
    constraints: Sequence[Constraint] | None
    cross_table: bool

    @cached_property
    def labelled(self) -> LabelledRows:
        return replace(LabelledRows.of(self.given, *self.sample), on_unseen="ignore")

    @cached_property
    def outcomes(self) -> Outcomes:
        found = outcomes_of(self.labelled)
        return found if self.cross_table else replace(found, copies=np.ones(len(found.copies)))

    @cached_property
    def fitting(self) -> LabelledRows:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # `alternatives` has said it of all rows
            return LabelledRows.for_fitting(replace(self.given, terms=(), features=(), collar=None), *self.sample)

    @property
    def row_count(self) -> float:
        """With each copy of a row counted."""
        return float(self.outcomes.copies.sum())

    def edited(self, model: AdditiveModel, edits: Sequence[Edit], reason: str = "") -> AdditiveModel:
        """As by `refit`. One without a `reason` is a trial, which the user never gets, and gives no warnings."""
        rows, step, is_trial = self.fitting, RefitCall(tuple(edits), reason=reason), not reason
        with warnings.catch_warnings(action="ignore" if is_trial else None, category=DataWarning):
            return after_step(rows.adopted(model), rows, step, self.constraints, is_trial=is_trial)

    def scored_by(self, model: AdditiveModel) -> Outcomes:
        return self.outcomes.rescored(model, model.scores(model.rows_of(self.sample.table, "ignore")))


def accuracy_name(outcomes: Outcomes) -> str:
    return outcomes.discrimination if outcomes.loss.quantile is None else "loss explained"


def accuracy_under(outcomes: Outcomes) -> Callable[[Floats], float]:
    """As a function of the rows' weights. R² would not say how well a quantile is predicted."""
    if outcomes.loss.quantile is None:
        return outcomes.separation
    constant = outcomes.without_rules()
    return lambda weight: 1 - outcomes.mean_loss(weight) / (constant.mean_loss(weight) or math.nan)


def accuracy_of(outcomes: Outcomes) -> float:
    return accuracy_under(outcomes)(outcomes.weight)


def split(whole: Fold, rng: np.random.Generator) -> tuple[Fold, Fold]:
    """The rows to search on, and those held out. A customer's rows stay together, and a cell's counts do not."""
    outcomes = whole.outcomes
    copies = outcomes.copies
    if whole.cross_table:
        held = rng.binomial(copies.astype(np.int64), HELD_OUT) / copies
    else:
        units = np.arange(len(copies)) if outcomes.clusters is None else group_places(outcomes.clusters)
        count = units.max() + 1
        held = (rng.permutation(count) < HELD_OUT * count)[units].astype(float)
    return replace(whole, sample=whole.sample.part(1 - held)), replace(whole, sample=whole.sample.part(held))


@dataclass(frozen=True, eq=False)
class Trial:
    """One model, fitted on the search rows. `outcomes` are those rows as it scores them.

    Attributes
    ----------
    without : frozenset of str
        The columns that its search was denied. With none, it has the given model's features.
    gap_share : float
        The share of its gap between groups that it was allowed to keep.
    """

    model: AdditiveModel
    outcomes: Outcomes
    without: frozenset[str] = frozenset()
    gap_share: float = 1.0

    @cached_property
    def accuracy(self) -> float:
        return accuracy_of(self.outcomes)


@dataclass(eq=False)
class Trials:
    """One search. `barred` is the column of the groups, if any, and `on_trial` is called after each fit."""

    whole: Fold
    searched: Fold
    held_out: Fold
    tolerance: float
    barred: str | None
    on_trial: Callable[[], object]
    tried: list[Trial] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    _scored: dict[Trial, Outcomes] = field(default_factory=dict)

    @property
    def given(self) -> AdditiveModel:
        return self.whole.given

    @cached_property
    def is_refitted(self) -> bool:
        """Whether the given model has seen the held-out rows, so that it must be fitted again without them."""
        return are_training_rows(self.whole.labelled)

    @cached_property
    def reference(self) -> Trial:
        """What stands for the given model."""
        model = self.given
        if self.is_refitted:
            model = self.searched.edited(model, [Reselect(model.names)] if model.names else [])
        found = Trial(model, self.searched.scored_by(model))
        if math.isnan(found.accuracy + accuracy_of(self.tested(found))):
            raise InputError("These rows have too few outcomes to hold a third of them out, and judge models by it.")
        return found

    @cached_property
    def fixed(self) -> set[str]:
        """The features that every alternative has, since an edit or `include` asks for them."""
        return {*edited_features(self.given), *self.given.options.include} - {self.barred}

    @cached_property
    def offered(self) -> list[str]:
        names = [name for name in offered_columns(self.given) if name != self.barred]
        if lacking := [name for name in names if name not in self.whole.sample.table]:
            raise InputError(f"The model's search also tried columns that the data lacks: {listed(lacking)}.")
        return names

    def selection(self, names: Sequence[str]) -> list[Edit]:
        """The edits that give the model the best lines on these columns."""
        if not names:
            return [DropFeature(name) for name in self.given.names if name not in self.fixed]
        drops = [DropFeature(self.barred)] if self.barred in self.given.by_name else []
        return [*drops, Reselect(list(names))]

    def attempt(
        self, start: AdditiveModel, edits: Sequence[Edit], without: frozenset[str], gap_share: float = 1.0
    ) -> Trial | None:
        """None if the edits cannot hold beside the model's own constraints."""
        try:
            model = self.searched.edited(start, edits)
        except ConstraintError as error:
            self.refusals.append(str(error))
            return None
        finally:
            self.on_trial()
        self.tried.append(Trial(model, self.searched.scored_by(model), without, gap_share))
        return self.tried[-1]

    def without(self, denied: frozenset[str]) -> Trial | None:
        """The best model that lacks some columns. Any other that was offered may take their place."""
        return self.attempt(self.given, self.selection([name for name in self.offered if name not in denied]), denied)

    def tested(self, trial: Trial) -> Outcomes:
        """The held-out rows as it scores them."""
        if trial not in self._scored:
            self._scored[trial] = self.held_out.scored_by(trial.model)
        return self._scored[trial]

    def cost(self, trial: Trial) -> float:
        """The accuracy that it gives up, on the search rows."""
        return self.reference.accuracy - trial.accuracy

    def held_out_cost(self, trial: Trial) -> float:
        return accuracy_of(self.tested(self.reference)) - accuracy_of(self.tested(trial))

    def is_within(self, trial: Trial) -> bool:
        """Of the tolerance, on both sets of rows."""
        return self.cost(trial) <= self.tolerance and self.held_out_cost(trial) <= self.tolerance

    def on_all_rows(self, edits: Callable[[], Sequence[Edit]]) -> Outcomes | None:
        """All the rows as the given model scores them after these edits. None if that is beyond the tolerance."""
        reason = f"An alternative within {self.tolerance:g} of {accuracy_name(self.whole.outcomes)}"
        try:
            model = self.whole.edited(self.given, edits(), reason)
        except ConstraintError:
            return None
        finally:
            self.on_trial()
        found = self.whole.scored_by(model)
        is_within = accuracy_of(self.whole.outcomes) - accuracy_of(found) <= self.tolerance
        return replace(found, model=model) if is_within else None
