"""Labelled rows in a model's own slots: what refits, points and audits all start from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.binning.baselines import baseline_fields, fitting_loss
from icpath.binning.binned import ASKED_AGAIN, Binned, Task
from icpath.binning.marginals import Marginals, find_marginals
from icpath.binning.profiles import profile_classes
from icpath.binning.rows.dependence import design_effect
from icpath.binning.rows.events import recorded_follow_up
from icpath.binning.rows.large_losses import loaded, measured
from icpath.binning.rows.partitions import Batch, InMemory
from icpath.binning.rows.time_grid import TimeGrid
from icpath.binning.rows.weights import RowCounts
from icpath.binning.rule_rows import RuleMatrix
from icpath.binning.targets import class_weights_for, target_column
from icpath.editing.level_and_slope import best_level
from icpath.errors import ConstraintError, InputError, listed, warn
from icpath.losses.base import BaselineLoss, Loss
from icpath.losses.cox import Cox
from icpath.model.additive import AdditiveModel
from icpath.model.extents import extent_of
from icpath.model.features import Feature, SlottedRows
from icpath.model.lines.directions import SHAPES
from icpath.model.packing import PackedRules, SlotSet
from icpath.model.ramps import Ramp
from icpath.model.records import Cap
from icpath.model.scores import Score
from icpath.model.summaries import Tally, TermSummary
from icpath.model.terms import Neutral, Rule, Term, changed, rule_mask
from icpath.selection.assembly import SCORE_BANDS, bands_of, exactly_summable, sums_by_bin, sums_by_rule
from icpath.selection.candidates.cuts import term_ridges
from icpath.selection.coarsening import VALUE_BANDS, tallies
from icpath.selection.limits import RuleLimits
from icpath.selection.thin_evidence import thin_below
from icpath.solver.constraints import Constraint, checked_constraints
from icpath.solver.fences import Fences, widening_fences
from icpath.solver.matrices.matrix_rows import Matrix
from icpath.solver.matrices.storage import DenseMatrix
from icpath.tables.columns import Level, Levels, Numbers
from icpath.tables.follow_up import FollowUp, Outcome
from icpath.tables.frames import Table


def weights_or_default(model: AdditiveModel, table: Table, sample_weight: Any) -> Any:
    """The default is the name of the fit's column of weights, if the table has it."""
    if sample_weight is None and model.source and model.source.sample_weight in table:
        return model.source.sample_weight
    return sample_weight


def _batch(model: AdditiveModel, X: Any, y: Any, weight: Any) -> Batch:
    model.require("outcomes")
    table, loss = model.table_of(X), model.target.loss
    weight = weights_or_default(model, table, weight)
    target: Outcome
    if model.target.timing:
        target = recorded_follow_up(model.target, table, y)
    else:
        y = model.target.name if y is None else y
        target = target_column(table[y] if isinstance(y, str) else y)
    batch = Batch.checked(
        table, target, table[weight] if isinstance(weight, str) else weight, model.offsets, loss.classifies
    )
    RowCounts.of(batch).check(loss)
    if isinstance(batch.target, Levels):
        if strangers := [
            label
            for label, weight in (profile_classes(batch).weights or {"": 1}).items()
            if weight and label not in model.classes
        ]:
            raise InputError(
                f"The target holds {listed(strangers, 3)}, but the model's classes are {listed(model.classes)}."
            )
    elif isinstance(batch.target, Numbers):
        # Rows with no outcome at all can be reviewed, though nothing can be fitted to them.
        loss.check_range(batch.target.values.min(), batch.target.values.max() or 1.0)
    groups = model.training.groups
    return loaded(batch.grouped_by(groups if groups in table else None, model.columns), model.cap)


def _counting(model: AdditiveModel, batch: Batch) -> AdditiveModel:
    """The model, with what the weights of these rows mean. Those that cannot be copies are none, as in a fit."""
    if batch.sample_weight is None or not model.training.weights_are_copies:
        return model
    if RowCounts.of(batch).are_copies(model.options.weight_kind, model.target.loss):
        return model
    return replace(model, training=replace(model.training, weights_are_copies=False))


def needs_base_rate(model: AdditiveModel, term: Term) -> bool:
    """Whether a term must have the sign of its base rate: a shape speaks only for steps in its order."""
    return any(
        feature.direction == "auto" or (feature.direction in SHAPES and not term.steps(feature))
        for feature in map(model.feature, term.features)
    )


@dataclass(frozen=True, eq=False)
class LabelledRows:
    model: AdditiveModel
    batch: Batch
    on_unseen: str = "warn"

    @classmethod
    def of(cls, model: AdditiveModel, X: Any, y: Any, sample_weight: Any) -> "LabelledRows":
        """`y` and `sample_weight` are arrays or names of columns. None means the model's own column."""
        batch = _batch(model, X, y, sample_weight)
        return cls(_counting(model, batch), batch)

    @classmethod
    def for_fitting(cls, model: AdditiveModel, X: Any, y: Any, sample_weight: Any) -> "LabelledRows":
        """With every class present, and weighted as it was when the model was fitted."""
        batch = _batch(model, X, y, sample_weight)
        data = cls(_counting(model, batch), batch)
        training, class_weight = model.training, model.options.class_weight
        if batch.sample_weight is None and class_weight is None and training.tally.weight != training.rows:
            warn("The model was fitted with weights, but these rows have none. Give sample_weight if they should.")
        if data.grid:
            data.grid.check_events()
        if isinstance(target := data.batch.target, Numbers):
            model.target.loss.check_range(target.values.min(), target.values.max())
        if lacking := [label for label in model.classes if label not in data._class_totals]:
            raise InputError(f"The target lacks the class {listed(lacking)}.")
        data = data.reweighted()
        return data if data.model is model else replace(data, model=data.adopted(model))

    def adopted(self, model: AdditiveModel) -> AdditiveModel:
        """A model that is about to be refitted to these rows, with what their weights mean.

        A default ridge was set for rows that weigh 1 an observation. It is scaled to what one of these weighs.
        """
        training, given = model.training, self.batch.sample_weight
        if given is None or training.weights_are_copies == self.model.training.weights_are_copies:
            return model
        model = replace(model, training=replace(training, weights_are_copies=False))
        is_as_fitted = len(given) == training.rows and np.isclose(self.weight.sum(), training.tally.weight)
        if model.options.ridge is not None or is_as_fitted:
            return model
        task, scores = self.tasks[0], self.model.parts[0].values(self.rows, self.batch.offset)
        squares = task.loss.derivatives(*self.binned.response(task), scores)[0][:, 0] ** 2
        unit = float(squares.sum() / (squares / given).sum()) if squares.any() else 1.0
        features = (
            replace(each, band_ridges=tuple(tuple(unit * ridge for ridge in own) for own in each.band_ridges))
            for each in model.features
        )
        limits = replace(
            model.limits,
            ridge=tuple(unit * ridge for ridge in model.limits.ridge),
            feature_ridges=tuple(replace(each, ridge=unit * each.ridge) for each in model.limits.feature_ridges),
        )
        return replace(model, features=tuple(features), limits=limits)

    def loaded_by(self, cap: Cap | None) -> "LabelledRows":
        return self if cap is None else replace(self, model=replace(self.model, cap=cap), batch=loaded(self.batch, cap))

    @property
    def own_cap(self) -> Cap | None:
        """The model's, with the large losses of these rows."""
        return self.model.cap and measured(InMemory(self.batch), self.model.cap)

    def under(self, model: AdditiveModel) -> "LabelledRows":
        """The same rows for a model on the way to the last one, which gives no warnings."""
        return LabelledRows(model, self.batch, "ignore")

    def alone(self, feature: Feature) -> "LabelledRows":
        """The same rows in the slots of one feature."""
        return self.under(replace(self.model, terms=(), features=(feature,)))

    @cached_property
    def _class_totals(self) -> dict[Level, float]:
        return profile_classes(self.batch).held

    def reweighted(self) -> "LabelledRows":
        """Under the class weights with which the model was fitted."""
        if (class_weight := self.model.options.class_weight) is None:
            return self
        return replace(self, batch=self.batch.reweighted(class_weights_for(class_weight, self._class_totals)))

    @cached_property
    def rows(self) -> SlottedRows:
        return self.model.rows_of(self.batch.table, self.on_unseen)

    @cached_property
    def weight(self) -> Floats:
        return np.ones(self.batch.table.rows) if self.batch.weight is None else self.batch.weight

    @cached_property
    def binned(self) -> Binned:
        # A constant last feature gives a model without terms something to sum over.
        bins = np.vstack([self.rows.slots, np.zeros((1, self.batch.table.rows), dtype=np.uint8)])
        are_copies = self.model.training.weights_are_copies
        return Binned.of(self.batch, bins, self.model.classes, are_copies, np.zeros(0), 0, ASKED_AGAIN, self.grid)

    @cached_property
    def grid(self) -> TimeGrid | None:
        """A survival model's event times on these rows."""
        outcome, timing = self.batch.target, self.model.target.timing
        return TimeGrid.of(outcome, self.batch.weight, timing) if isinstance(outcome, FollowUp) and timing else None

    @cached_property
    def weights_are_copies(self) -> bool:
        """As in training, but fractions only where the user said so."""
        is_declared = self.model.options.weight_kind == "copies"
        return self.model.training.weights_are_copies and (is_declared or not (self.weight % 1).any())

    @cached_property
    def loss(self) -> Loss:
        """The model's, as it applies to these rows."""
        return fitting_loss(self.model.target, self.grid, self.weights_are_copies)

    def with_baseline(self, model: AdditiveModel, scores: Floats) -> AdditiveModel:
        """A model with the baseline hazards or thresholds, if it has any, that suit these scores on these rows."""
        if not isinstance(loss := self.loss, BaselineLoss):
            return model
        target, weight = self.binned.response(self.tasks[0])
        scores = scores if self.batch.offset is None else scores + self.batch.offset
        if self.grid is None:
            return replace(
                model, **baseline_fields(loss, lambda each: each.baseline_sums(target, weight, scores), None)
            )
        assert isinstance(loss, Cox)
        mean_scores = loss.mean_scores(target, weight, scores) if model.points and model.points.uncertainty else None
        baselines = self.grid.baselines(loss.hazards_on(target, weight, scores), mean_scores)
        if mean_scores is not None and self.batch.groups is not None:
            effect = self.design_effect(scores, np.ones(len(scores)))
            baselines = tuple(
                replace(each, variances=tuple(effect * variance for variance in each.variances)) for each in baselines
            )
        return replace(model, target=replace(model.target, timing=self.grid.timing), baselines=baselines)

    def design_effect(self, scores: Floats, column: Floats) -> float:
        """How many times the groups multiply the variance of the loss's slope by a column, at these scores."""
        slopes = self.loss.derivatives(*self.binned.response(self.tasks[0]), scores)[0][:, 0]
        copies = np.ones(len(scores)) if self.binned.copies is None else self.binned.copies
        return design_effect(slopes * column, self.weight, copies, self.batch.groups)

    @cached_property
    def fit_weight(self) -> Floats:
        """The weight in the loss, which includes any exposure."""
        return self.weight if self.binned.weight is None else self.binned.weight

    @cached_property
    def tasks(self) -> list[Task]:
        target, values = self.model.target, self.binned.target
        every = widening_fences(target.loss, values, self.binned.weight, values.min(), values.max())
        fences = next(
            each for each in every if each == Fences() or each.hold(*np.quantile(self.model.scores(self.rows), [0, 1]))
        )
        return [Task(self.loss, event, fences=fences) for event in target.events]

    @cached_property
    def all_marginals(self) -> list[Marginals]:
        features = [*self.model.features, Feature("", "number")]
        return [find_marginals(InMemory(self.binned), task, features, self.model.offsets) for task in self.tasks]

    @cached_property
    def overall(self) -> Tally:
        return self.slot_tallies(len(self.model.features))[0]

    def slot_tallies(self, place: int) -> tuple[Tally, ...]:
        return tallies(sums_by_bin(self.all_marginals, place))

    @cached_property
    def matrices(self) -> list[Matrix]:
        """Each score's terms on these rows."""
        return [
            DenseMatrix(np.array([part.term_values(term, self.rows.table) for term in part.terms]).T, None)
            if part.slopes
            else RuleMatrix(self.binned, part.packed)
            for part in self.model.parts
        ]

    def mean_loss(self, shifts: Sequence[float] | None = None) -> float:
        """Added up over the scores, if there are several. `shifts` are added to them."""
        total = 0.0
        for part, task in zip(self.model.parts, self.tasks, strict=True):
            scores = part.values(self.rows, self.batch.offset) + (shifts[part.index] if shifts else 0.0)
            total += task.loss.derivatives(*self.binned.response(task), scores)[1].loss
        return total / float(self.fit_weight.sum())

    def best_shifts(self) -> list[float]:
        """For each score, how far its level is off on these rows."""
        found = []
        for part, task in zip(self.model.parts, self.tasks, strict=True):
            found.append(best_level(task.loss, *self.binned.response(task), part.values(self.rows, self.batch.offset)))
        return found

    def summaries(self, part: Score) -> list[TermSummary]:
        reaches = PackedRules.of([self._reach(term) for term in part.terms if term.is_bounded])
        reached, found = iter(tallies(sums_by_rule(self.all_marginals, reaches))), []
        for term in part.terms:
            tally = next(reached) if term.is_bounded else self.overall
            if isinstance(term, Rule):
                found.append(TermSummary.of_rule(tally, self.overall.weight))
                continue
            values = part.term_values(term, self.rows.table)
            mean = float(np.average(values, weights=self.weight))
            found.append(TermSummary(tally, mean, float(np.average(np.abs(values - mean), weights=self.weight))))
        return found

    def _reach(self, term: Term) -> list[SlotSet]:
        """The slots in which a bounded term is not 0 throughout."""
        return [
            SlotSet(
                self.model.places[name],
                sum(any(ends) << slot for slot, ends in enumerate(term.by_slot(self.model.feature(name)))),
            )
            for name in term.features
        ]

    def excess(self, part: Score) -> Floats:
        """Each row's weighted outcome, less what a model without terms expects. They add up to zero."""
        marginals = self.all_marginals[part.index]
        by_row = self.binned.weighted(marginals.task, "excess", marginals.base)[:, 1]
        return by_row - self.fit_weight * float(by_row.sum() / marginals.total_weight)

    def base_rates(self, part: Score) -> tuple[Floats, Floats]:
        """Each term's sum of squares about its mean, and the target's slope on it alone.

        For a rule, that slope is the difference in base rates between where it holds and where not.
        """
        marginals, matrix = self.all_marginals[part.index], self.matrices[part.index]
        excess = matrix.transpose_times(self.excess(part))
        spread = matrix.variances(self.fit_weight)
        # Rounding is judged against how far a term varies, which for a column says nothing of its distance from 0.
        sizes = np.where(
            [term.is_bounded for term in part.terms], 1.0, np.sqrt(np.abs(spread) / marginals.total_weight)
        )
        known = np.abs(excess) > marginals.least_excess * sizes
        known &= spread > 1e-14 * marginals.total_weight * sizes**2
        return spread, np.divide(excess, spread, out=np.zeros(len(spread)), where=known)

    def ridges(self, part: Score) -> Floats:
        limits = self.model.limits
        usual = limits.ridge[part.index], limits.ridge_decay[part.index]
        own = {each.feature: (each.ridge, each.decay) for each in limits.feature_ridges if each.label == part.label}
        by_term = [
            own.get(term.features[0], usual) if term.merges and len(getattr(term, "conditions", ())) < 2 else usual
            for term in part.terms
        ]
        ridges, decays = np.reshape(by_term, (-1, 2)).T
        (spreads, slopes), weight = self.base_rates(part), self.fit_weight
        sums = self.matrices[part.index].transpose_times(weight)
        is_ramp = np.array([isinstance(term, Ramp) for term in part.terms], dtype=bool)
        as_rules = np.where(is_ramp, sums * (1 - sums / weight.sum()), spreads)
        found = term_ridges(ridges, decays, spreads, as_rules, slopes)
        for feature in (each for each in self.model.features if each.band_ridges):
            for at, term in enumerate(part.terms):
                if isinstance(term, Rule) and term.features == (feature.name,):
                    bits = rule_mask(feature, term)
                    found[at] += sum(
                        each for slot, each in enumerate(feature.band_ridges[part.index]) if bits >> slot & 1
                    )
        return found

    def limits(self, constraints: Sequence[Constraint] | None) -> RuleLimits:
        custom, record = checked_constraints(constraints), self.model.limits
        if len(custom) < len(record.custom):
            raise ConstraintError(
                f"The model was fitted under {listed(record.custom)}, which a model cannot hold. "
                "Pass it again in constraints."
            )
        return RuleLimits(record, tuple(custom))

    def with_values(self, coefs: Sequence[Floats], intercepts: Sequence[float], *, snap: bool = True) -> AdditiveModel:
        """The model with new coefficients for each score, and all that it records of these rows."""
        return self.with_scores_recorded(self.tallied(coefs, intercepts, snap=snap))

    def tallied(self, coefs: Sequence[Floats], intercepts: Sequence[float], *, snap: bool = True) -> AdditiveModel:
        """The same without what depends on the scores. A term at zero goes, unless an edit holds it."""
        model, terms, starts = self.model, list[Term](), []
        pinned = {pin.feature for pin in model.pins}
        for part, coef, intercept in zip(model.parts, coefs, intercepts, strict=True):
            coef, intercept = exactly_summable(coef, intercept) if snap and not part.slopes else (coef, intercept)
            starts.append(float(intercept))
            for term, value, summary in zip(part.terms, coef.tolist(), self.summaries(part), strict=True):
                is_merged = isinstance(term, Rule) and len(term.features) == 1
                is_pinned = term.merges and term.features[0] in pinned
                if value or model.keeps(term) or is_pinned or isinstance(term, Neutral):
                    terms.append(changed(term, coef=value + 0.0, summary=None if is_merged else summary))
        used = {name for term in terms for name in term.features}
        places = [place for place, name in enumerate(model.names) if name in used]
        sloped = {span.feature for term in terms if isinstance(term, Ramp) for span in term.spans}
        rows, checksum = self.batch.table.rows, self.binned.checksum
        return replace(
            model,
            training=replace(model.training, rows=rows, checksum=checksum, tally=self.overall),
            cap=self.batch.cap,
            terms=tuple(terms),
            intercepts=tuple(starts),
            features=tuple(self._retallied(place, model.names[place] in sloped) for place in places),
            pins=tuple(pin for pin in model.pins if pin.feature in used),
        )

    def rows_in(self, model: AdditiveModel) -> SlottedRows:
        """For a model that has some of these features."""
        return SlottedRows(self.rows.table, self.rows.slots[[self.model.places[name] for name in model.names]])

    def with_scores_recorded(self, model: AdditiveModel) -> AdditiveModel:
        """A `tallied` model with the baseline and the bands of its scores."""
        scores = model.parts[model.target.leading].sums(self.rows_in(model))
        model = self.with_baseline(model, scores)
        bands = bands_of(scores, self.batch.weight, SCORE_BANDS)
        groups = RowCounts.of(self.batch).effective_groups(model.training.weights_are_copies)
        return replace(model, training=replace(model.training, bands=bands, effective_groups=groups))

    def numbers(self, feature: Feature) -> tuple[Floats, Floats]:
        """A feature's values that are neither missing nor special, and their weights."""
        values = feature.numbers_in(self.batch.table[feature.name])
        known = (self.rows.slots[self.model.places[feature.name]] < feature.n_main) & ~np.isnan(values)
        return values[known].astype(float), self.weight[known]

    def _retallied(self, place: int, has_ramps: bool) -> Feature:
        feature = replace(self.model.features[place], tallies=self.slot_tallies(place))
        if feature.thin_below is not None:
            feature = replace(feature, thin_below=thin_below(self.model, self.batch.table.rows, self.overall.weight))
        if not feature.is_numeric:
            return feature
        values, weights = self.numbers(feature)
        feature = replace(feature, extent=extent_of(values.min(initial=np.inf), values.max(initial=-np.inf)))
        feature = replace(feature, decimals=feature.decimals_in(values) if has_ramps else None)
        if not has_ramps:
            feature = replace(feature, median=None)
        is_finite = np.isfinite(values)
        if not weights[is_finite].any() or (feature.bands.cuts and self.are_recorded):
            return feature
        values = values.clip(values[is_finite].min(), values[is_finite].max())
        return replace(feature, bands=bands_of(values, weights, VALUE_BANDS))

    @cached_property
    def are_recorded(self) -> bool:
        """Whether the model's records are of these very rows."""
        training = self.model.training
        return (training.rows, training.checksum, training.tally.weight) == (
            self.batch.table.rows,
            self.binned.checksum,
            self.overall.weight,
        )
