"""Bringing a column into a model, under the options with which the model was fitted."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from icpath.binning.bins import choose_bins, fitting_codes, special_codes
from icpath.binning.directions import direction_of, direction_word
from icpath.binning.linear_terms import LinearDesign
from icpath.binning.profiles import LevelProfile, NumberProfile, Profile, profile_batch
from icpath.binning.rows.events import row_endings
from icpath.binning.rows.partitions import Batch, InMemory
from icpath.binning.stored_types import StoredTypes
from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError, unknown
from icpath.losses.risk_sets import CENSORED, COMPETING, EVENT
from icpath.model.additive import AdditiveModel
from icpath.model.fallbacks import without_fallback
from icpath.model.features import MOST_BINS, Feature, find_slots
from icpath.model.lines.directions import BENDS
from icpath.model.lines.places import place_in
from icpath.model.neutral import without_neutral
from icpath.model.options import RecordedOptions
from icpath.model.records import FormerFeature, Limits, Offset
from icpath.model.summaries import Tally
from icpath.model.terms import Term, changed
from icpath.selection import sizes
from icpath.selection.coarsening import with_typical
from icpath.selection.fit import fit_rules
from icpath.selection.limits import RuleLimits
from icpath.selection.linear.fit import fit_linear
from icpath.selection.request import Request
from icpath.selection.thin_evidence import thin_below
from icpath.tables.columns import Column, Level, Levels, Numbers
from icpath.tables.follow_up import FollowUp
from icpath.tables.frames import Table
from icpath.threads import serial_blas


@dataclass(frozen=True, eq=False)
class NewColumn:
    """None, for an option, means what the model's options say of this column."""

    rows: LabelledRows
    name: str
    direction: Any = None
    special_values: Iterable[Level] | None = None
    is_categorical: bool | None = None

    def __post_init__(self) -> None:
        model = self.rows.model
        roles = dict.fromkeys([*model.target.columns, self.rows.batch.target.name], "target")
        roles |= {each.column: "exposure" if each.is_exposure else "offset" for each in model.offsets}
        if not isinstance(self.name, str):
            raise InputError(f"A feature is named by text, not by {self.name!r}.")
        if self.name in roles:
            raise InputError(f"{self.name!r} is the model's {roles[self.name]}, so it cannot be a feature.")
        if self.name not in self.rows.batch.table:
            raise unknown("The feature or column", self.name, [*model.names, *self.rows.batch.table.names])

    @cached_property
    def _former(self) -> FormerFeature | None:
        return next((each for each in self.rows.model.limits.former if each.name == self.name), None)

    @cached_property
    def options(self) -> RecordedOptions:
        """The fit's, with what the edit declares of this column, or else what was declared when it left the model."""
        options, name = self.rows.model.options_for(self.rows.batch.table.names), self.name
        direction, codes, is_categorical = self.direction, self.special_values, self.is_categorical
        if former := self._former:
            direction = former.direction if direction is None else direction
            codes = former.special if codes is None else codes
            is_categorical = former.is_categorical if is_categorical is None else is_categorical
        if direction is not None:
            options = replace(options, directions={name: direction_word(direction)})
        if codes is not None:
            options = replace(options, special_values={name: special_codes(name, codes)})
        if is_categorical is not None:
            options = replace(options, categorical=frozenset([name] if is_categorical else []))
        return options

    @cached_property
    def _batch(self) -> Batch:
        """With this column alone."""
        if self.name == self.rows.model.training.groups:
            raise InputError(f"{self.name!r} holds the model's groups, so it is no feature. Fit with groups=None.")
        column = in_former_order(self.rows.model, self.rows.batch.table[self.name])
        return replace(self.rows.batch, table=Table([self.name], self.rows.batch.table.rows, lambda *_: column))

    def _profile(self, special: tuple[Level, ...]) -> Profile:
        categorical = self.options.categorical
        return profile_batch(self._batch, [self.name], categorical, {self.name: special}, None, MOST_BINS, [])[3][0]

    @cached_property
    def special(self) -> tuple[Level, ...]:
        codes = self.options.codes(self.name)
        return fitting_codes(self._profile(()), codes) if codes and self.options.special_for_all else codes

    @cached_property
    def profile(self) -> Profile:
        found = self._profile(self.special)
        if isinstance(found, LevelProfile) and found.weights is None:
            raise InputError(f"{self.name!r} has so many levels that it looks like an identifier.")
        if found.is_empty and not self.special:
            raise InputError(f"{self.name!r} is missing in every row.")
        return found

    @cached_property
    def _thin_below(self) -> float:
        return thin_below(self.rows.model, self.rows.batch.table.rows, float(self.rows.weight.sum()))

    @property
    def _least_fit_weight(self) -> float:
        return self._thin_below * float(self.rows.fit_weight.sum() / self.rows.weight.sum())

    @cached_property
    def feature(self) -> Feature:
        """With no cuts yet. A number has its median, by which its typical slot is known once it has cuts."""
        model, profile, table = self.rows.model, self.profile, self.rows.batch.table
        cuts, closed = np.zeros(0) if isinstance(profile, NumberProfile) else None, closed_side(model)
        feature = choose_bins(profile, self.special, cuts, self._least_fit_weight, sizes.MOST_NAMED_LEVELS, closed)
        (feature,) = StoredTypes.of(table, [self.name]).features([feature])
        weights = np.bincount(find_slots([feature], table)[0], self.rows.weight, feature.missing_slot + 1)
        feature = replace(
            with_typical(feature, weights.astype(float)),
            direction=direction_of(feature, self.options.directions),
            median=self.median,
            tallies=(Tally(0.0, 0.0, (0.0,) * len(model.parts)),) * (feature.missing_slot + 1),
        )
        feature = without_fallback(feature, self._thin_below)
        # Until an edit gives them rules, the evidence decides all of the slots that lie outside its order.
        outside = range(len(feature.groups) if feature.rare else feature.n_main, feature.missing_slot + 1)
        return replace(feature, neutral=tuple(place_in(feature, slot) for slot in outside))

    @property
    def median(self) -> float | None:
        profile = self.profile
        if not isinstance(profile, NumberProfile) or profile.is_empty:
            return None
        return float(np.nan_to_num(profile.values[profile.weights.cumsum().searchsorted(profile.weights.sum() / 2)]))

    @property
    def outer_knots(self) -> tuple[float, ...]:
        """Round numbers at or just beyond its extreme values."""
        cuts = choose_bins(self.profile, self.special, None, np.inf, 0, has_ramps=True).cuts
        return cuts[:1] + cuts[-1:]

    def linear_terms(self) -> tuple[Feature, list[Term]]:
        """Those that a linear estimator would give it."""
        feature, rows = replace(self.feature, median=None), self.rows
        alone = rows.alone(feature)
        excess = None
        if len(alone.tasks) == 1:
            excess = (
                alone.binned.weighted(alone.tasks[0], "excess", alone.all_marginals[0].base)[:, 1] / rows.fit_weight
            )
        design = LinearDesign.of_table(
            rows.batch.table, [self.name], [feature], alone.rows.slots, rows.fit_weight, excess, self._least_fit_weight
        )
        return feature, [changed(term, label=label) for label in rows.model.target.labels for term in design.terms]

    def searched(self, most: int, slopes: bool | None, *, beside_others: bool) -> AdditiveModel:
        """A model of this column alone, of the target itself or of what the model's other features miss."""
        model, options = self.rows.model, self.options

        def adapted(request: Request) -> Request:
            return replace(
                request,
                include=frozenset([self.name]),
                directions={self.name: self.feature.direction},
                special_values={self.name: self.special},
                closed=self.feature.closed,
                pairs=False,
                slopes=not model.points and (options.may_slope(self.name) if slopes is None else bool(slopes)),
                max_rules=most,
                limits=RuleLimits(Limits(max_rules=most)),
                keeps_reasons=False,
            )

        columns = {self.name: self._batch.table[self.name]}
        return without_neutral(fitted_again(self.rows, options, columns, adapted, beside_others=beside_others))


def fitted_again(
    rows: LabelledRows,
    options: RecordedOptions,
    features: Mapping[str, Column],
    adapted: Callable[[Request], Request],
    *,
    beside_others: bool,
) -> AdditiveModel:
    """A new model of some columns: of the target itself, or of what the model of the `rows` misses.

    It counts the rows as that model does. `adapted` makes any other changes to the request.
    """
    model, batch = rows.model, rows.batch
    columns = {each.column: batch.table[each.column] for each in model.offsets} | dict(features)
    offsets, offset = model.offsets, batch.offset
    if beside_others:
        scores = Numbers(f"the score without {'+'.join(columns)}", model.parts[0].values(rows.rows))
        columns[scores.name], offsets = scores, (*offsets, Offset(scores.name))
        offset = scores.values if offset is None else offset + scores.values
    table = Table(list(columns), batch.table.rows, lambda _, name: columns[name])
    request = replace(
        Request.beside(model, options, table),
        names=tuple(features),
        offsets=offsets,
        false_discovery=options.false_discovery if options.had_screen else None,
        is_linear=model.is_linear and not model.points,
    )
    batch = replace(batch, table=table, weight=batch.sample_weight, offset=offset)
    if isinstance(batch.target, FollowUp) and model.target.timing:  # with the endings as the model reads them
        endings = row_endings(batch.target, model.target.timing).astype(np.intp)
        event = Levels("event", endings, (CENSORED, EVENT, COMPETING))
        batch = replace(batch, target=replace(batch.target, event=event))
        request = replace(request, pos_label=EVENT, censored=(CENSORED,))
    if request.is_linear:
        return fit_linear(batch, None, adapted(request)).model
    with serial_blas:
        return fit_rules(InMemory(batch), adapted(request)).model


def in_former_order(model: AdditiveModel, column: Column) -> Column:
    """A file does not keep the order that the levels had when the column was a feature."""
    order = next((each.order for each in model.limits.former if each.name == column.name), ())
    return column.in_order(order) if order and isinstance(column, Levels) else column


def closed_side(model: AdditiveModel) -> str:
    """That of a new column's bands."""
    return next((each.closed for each in model.features if each.is_numeric), model.options.closed)


def with_column(model: AdditiveModel, feature: Feature) -> AdditiveModel:
    """With a feature that has no terms yet, and is no longer listed as left out."""
    check_direction(model, feature)
    left_out = (
        replace(each, features=tuple(name for name in each.features if name != feature.name)) for each in model.left_out
    )
    return replace(
        model, features=(*model.features, feature), left_out=tuple(each for each in left_out if each.features)
    )


def with_formats(model: AdditiveModel, formats: Mapping[str, str]) -> AdditiveModel:
    """With the decimal marks and date formats of its new columns, for files too short to show them."""
    if not (source := model.source):
        return model
    new = set(model.names).difference(dict(source.formats))
    found = tuple((name, form) for name, form in formats.items() if name in new)
    return replace(model, source=replace(source, formats=source.formats + found))


def check_direction(model: AdditiveModel, feature: Feature) -> None:
    name, direction = feature.name, feature.direction
    if direction in BENDS and model.points:
        raise InputError(f"Points need steps, so {name!r} cannot be {direction}. Make it a valley or a peak.")
    if len(model.parts) > 1 and model.pos_label is None and direction in ("increasing", "decreasing", *BENDS):
        raise InputError(
            f"With {len(model.classes)} classes, the direction of {name!r} needs a model that was fitted with "
            "pos_label: the class whose probability it speaks of."
        )
