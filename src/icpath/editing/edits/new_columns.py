"""Bringing a column into a model, under the options with which the model was fitted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Floats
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
from icpath.model.lines.places import place_in, position
from icpath.model.neutral import without_neutral
from icpath.model.records import FormerFeature, Limits, Offset
from icpath.model.summaries import Tally
from icpath.model.terms import Term, changed
from icpath.selection import defaults, sizes
from icpath.selection.coarsening import with_typical
from icpath.selection.fit import fit_rules
from icpath.selection.limits import RuleLimits
from icpath.selection.request import Request
from icpath.selection.thin_evidence import thin_below
from icpath.solver.settings import ICP
from icpath.tables.columns import Level, Levels, Numbers
from icpath.tables.follow_up import FollowUp
from icpath.tables.frames import Table


@dataclass(frozen=True, eq=False)
class NewColumn:
    """None, for an option, means what the model's settings say of this column."""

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

    def _is_named_in(self, option: str) -> bool:
        """Whether an option was given for this column by name, so that it must suit the column."""
        return self._former is not None or isinstance(self.rows.model.settings.get(option), dict)

    @cached_property
    def _batch(self) -> Batch:
        """With this column alone. A file does not keep the order that its levels had."""
        if self.name == self.rows.model.training.groups:
            raise InputError(f"{self.name!r} holds the model's groups, so it is no feature. Fit with groups=None.")
        column = self.rows.batch.table[self.name]
        if self._former and self._former.order and isinstance(column, Levels):
            column = column.in_order(self._former.order)
        return replace(self.rows.batch, table=Table([self.name], self.rows.batch.table.rows, lambda *_: column))

    def _setting(self, option: str) -> Any:
        """An option's value for this column, whether it was given for all, as a list of columns or as a mapping."""
        model = self.rows.model
        if (former := self._former) and option in ("directions", "special_values", "categorical_features"):
            declared = {"directions": former.direction, "special_values": former.special}
            return declared.get(option, former.is_categorical)
        given, keys = model.settings.get(option), [self.name, *[self.name[1:]] * (model.training.width is not None)]
        if isinstance(given, dict):
            return next((given[key] for key in keys if key in given), None)
        if isinstance(given, list) and option == "directions":
            names = self.rows.batch.table.names
            return given[int(self.name[1:])] if model.training.width == len(given) == len(names) else None
        if isinstance(given, list) and option != "special_values":
            return any(str(each) in keys for each in given)
        return given == self.name if option == "slopes" and isinstance(given, str) else given

    @cached_property
    def _categorical(self) -> frozenset[str]:
        chosen = self._setting("categorical_features") if self.is_categorical is None else self.is_categorical
        return frozenset([self.name] if chosen else [])

    def _profile(self, special: tuple[Level, ...]) -> Profile:
        found = profile_batch(self._batch, [self.name], self._categorical, {self.name: special}, None, MOST_BINS, [])
        return found[3][0]

    @cached_property
    def special(self) -> tuple[Level, ...]:
        if self.special_values is not None:
            return special_codes(self.name, self.special_values)
        codes = special_codes(self.name, self._setting("special_values"))
        return codes if self._is_named_in("special_values") or not codes else fitting_codes(self._profile(()), codes)

    @cached_property
    def profile(self) -> Profile:
        found = self._profile(self.special)
        if isinstance(found, LevelProfile) and found.weights is None:
            raise InputError(f"{self.name!r} has so many levels that it looks like an identifier.")
        if found.is_empty and not self.special:
            raise InputError(f"{self.name!r} is missing in every row.")
        return found

    @cached_property
    def feature(self) -> Feature:
        """With no cuts yet. A number has its median, by which its typical slot is known once it has cuts."""
        model, profile, batch = self.rows.model, self.profile, self.rows.batch
        is_numeric, total = isinstance(profile, NumberProfile), float(self.rows.fit_weight.sum())
        count = float(self.rows.weight.sum()) if model.training.weights_are_copies else batch.table.rows
        least = defaults.least_support(count) if (given := model.settings.get("min_support")) is None else given
        cuts, closed = np.zeros(0) if is_numeric else None, closed_side(model)
        feature = choose_bins(profile, self.special, cuts, least / count * total, sizes.MOST_NAMED_LEVELS, closed)
        (feature,) = StoredTypes.of(batch.table, [self.name]).features([feature])
        weights = np.bincount(find_slots([feature], batch.table)[0], self.rows.weight, feature.missing_slot + 1)
        word = direction_word((self._setting("directions") or "auto") if self.direction is None else self.direction)
        is_named = self.direction is not None or self._is_named_in("directions")
        direction = direction_of(feature, {self.name: word} if is_named else word)
        feature = replace(
            with_typical(feature, weights.astype(float)),
            direction=direction,
            median=self.median,
            tallies=(Tally(0.0, 0.0, (0.0,) * len(model.parts)),) * (feature.missing_slot + 1),
        )
        feature = without_fallback(feature, thin_below(model, batch.table.rows, float(self.rows.weight.sum())))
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
        least = (feature.thin_below or 0.0) * float(rows.fit_weight.sum() / rows.weight.sum())
        design = LinearDesign.of_table(
            rows.batch.table, [self.name], [feature], alone.rows.slots, rows.fit_weight, excess, least
        )
        return feature, [changed(term, label=label) for label in rows.model.target.labels for term in design.terms]

    def _candidates(self) -> dict[str, Floats]:
        """The user's own cut points for it, if the fit had any."""
        given = self._setting("candidates") if isinstance(self.rows.model.settings.get("candidates"), dict) else None
        return {} if given is None else {self.name: np.unique([position(self.feature, each) for each in given])}

    def searched(self, most: int, slopes: bool | None, *, beside_others: bool) -> AdditiveModel:
        """A model of this column alone, of the target itself or of what the model's other features miss."""
        model, batch, settings = self.rows.model, self.rows.batch, self.rows.model.settings
        columns = {each.column: batch.table[each.column] for each in model.offsets}
        columns[self.name] = self._batch.table[self.name]
        offsets, offset = model.offsets, batch.offset
        if beside_others:
            scores = Numbers(f"the score without {'+'.join(columns)}", model.parts[0].values(self.rows.rows))
            columns[scores.name], offsets = scores, (*offsets, Offset(scores.name))
            offset = scores.values if offset is None else offset + scores.values
        table = Table(list(columns), batch.table.rows, lambda _, name: columns[name])
        request = Request(
            names=(self.name,),
            width=None,
            target_name=model.target.name,
            loss=model.target.loss,
            pos_label=model.pos_label,
            censored=None,
            class_order=model.classes or None,
            class_weight=model.options.class_weight,
            offsets=offsets,
            directions={self.name: self.feature.direction},
            categorical=self._categorical,
            special={self.name: self.special},
            special_for_all=False,
            cuts=self._candidates(),
            cuts_are_exact=True,
            closed=self.feature.closed,
            false_discovery=settings.get("false_discovery"),
            include=frozenset([self.name]),
            weight_kind="copies" if model.training.weights_are_copies else "sampling",
            boosting=False,
            max_rules=most,
            pairs=False,
            slopes=not model.points and bool(self._setting("slopes") if slopes is None else slopes),
            limits=RuleLimits(Limits(max_rules=most)),
            ridge=settings.get("ridge"),
            rule_cost=settings.get("rule_cost"),
            min_support=settings.get("min_support"),
            solver=ICP(),
            random_state=0,
            settings="{}",
            groups=model.training.groups,
        )
        batch = replace(batch, table=table, weight=batch.sample_weight, offset=offset)
        if isinstance(batch.target, FollowUp) and model.target.timing:  # with the endings as the model reads them
            endings = row_endings(batch.target, model.target.timing).astype(np.intp)
            event = Levels("event", endings, (CENSORED, EVENT, COMPETING))
            batch = replace(batch, target=replace(batch.target, event=event))
            request = replace(request, pos_label=EVENT, censored=(CENSORED,))
        return without_neutral(fit_rules(InMemory(batch), request).model)


def closed_side(model: AdditiveModel) -> str:
    """That of a new column's bands."""
    return str(next((each.closed for each in model.features if each.is_numeric), model.settings.get("closed", "right")))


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
