"""The first step of a rule fit: profile the columns, choose their bins, and hold each row as bytes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Array
from icpath.binning.baselines import WithBaselines, fitting_loss
from icpath.binning.binned import ASKED_AGAIN, Task, bin_batch, bin_ranges
from icpath.binning.bins import choose_bins, fitting_codes
from icpath.binning.directions import direction_of
from icpath.binning.profiles import Extremes, LevelProfile, NumberProfile, Profile, profile_batch, profile_classes
from icpath.binning.rows.partitions import Partitions, Streamed
from icpath.binning.rows.time_grid import TimeGrid, TimeProfile
from icpath.binning.rows.weights import RowCounts
from icpath.binning.stored_types import StoredTypes
from icpath.binning.targets import class_weights_for, describe_target, ordered_target
from icpath.errors import InputError, listed, warn
from icpath.model.features import MOST_BINS, Feature
from icpath.model.records import Offset, Target
from icpath.selection import defaults, guards, sizes
from icpath.selection.candidates.time_units import in_seconds
from icpath.selection.request import Request
from icpath.solver.fences import Fences, widening_fences


class AllSetAsideError(InputError):
    """No column is of use for rules."""


@dataclass(frozen=True, kw_only=True)
class BinnedTable:
    """The training rows in bins, and what is known of them. A feature is known by its place in `features`.

    Attributes
    ----------
    tasks : list of Task
        One for each score.
    fences : list of Fences
        Ever wider ones for a robust loss's targets. The last leave every target as it is.
    ranges : Extremes
        The least and the greatest value in each bin.
    suspects : ndarray
        Whether each feature looks like an identifier.
    sloped, wide : list of int
        The features that may have ramps, and those whose many levels are to be grouped into bands.
    level_p_values : mapping
        For the features whose levels have been grouped, the test that they differed.
    is_cross_table : bool
        Whether cross-validation must deal out each row's copies.
    """

    request: Request
    parts: Partitions
    features: list[Feature]
    target: Target
    offsets: tuple[Offset, ...]
    grid: TimeGrid | None
    tasks: list[Task]
    fences: list[Fences]
    counts: RowCounts
    are_copies: bool
    checksum: float
    ranges: Extremes
    suspects: Array
    sloped: list[int]
    wide: list[int]
    level_p_values: Mapping[int, float] = field(default_factory=dict)
    is_cross_table: bool = False

    @cached_property
    def included(self) -> Array:
        """The features that must have a rule."""
        return np.flatnonzero([feature.name in self.request.include for feature in self.features])

    @cached_property
    def partners(self) -> dict[int, list[int]]:
        """For each feature of a named pair, those that a rule may join it with."""
        places, found = {feature.name: place for place, feature in enumerate(self.features)}, defaultdict(list)
        usable = (pair for pair in self.request.named_pairs if pair <= places.keys())
        for first, second in sorted(sorted(map(places.__getitem__, pair)) for pair in usable):
            found[first].append(second)
            found[second].append(first)
        return dict(found)

    @cached_property
    def groups(self) -> Array:
        """Each feature's group under `max_groups`. A feature is a group of its own unless the user says otherwise."""
        return self.request.limits.groups([feature.name for feature in self.features])

    @cached_property
    def max_groups(self) -> int | None:
        """How many groups of features may be used, if that is not all of them."""
        record = self.request.limits.record
        limit = record.max_features if record.max_groups is None else record.max_groups
        return None if limit is None or limit > self.groups.max() else limit


def bin_table(batches: Partitions, request: Request) -> BinnedTable:
    """Read the rows twice: once to choose the bins, and once to put the rows in them."""
    class_weights = None
    if request.class_weight is not None:
        by_class = batches.total(profile_classes).held
        class_weights = class_weights_for(request.class_weight, by_class)
    counts, target_profile, extremes, profiles, types = batches.total(
        profile_batch,
        request.names,
        request.categorical,
        request.special,
        class_weights,
        None if batches.whole is None else MOST_BINS,
        [offset.column for offset in request.offsets],
    )
    counts.check(request.loss)
    counts.check_groups()
    are_copies = counts.are_copies(request.weight_kind, request.loss)
    observations = counts.sample_weight if are_copies else counts.rows
    guards.check_weight(counts.rows, observations)
    target, grid = _target(target_profile, request, extremes)
    loss, fences = fitting_loss(target, grid, are_copies), [Fences()]
    if isinstance(target_profile, NumberProfile):
        fences = list(widening_fences(target.loss, target_profile.values, target_profile.weights, *extremes.ends))

    least = defaults.least_weight(request.min_support, counts.weight, observations)
    features = _features(request, profiles, counts.rows, least, types)
    suspects = {each.name for each in profiles if guards.may_be_identifier(each)}
    del profiles  # 6 KB a column
    sloped = [place for place, each in enumerate(features) if each.is_numeric and request.may_slope(each.name)]
    wide = [
        place
        for place, each in enumerate(features)
        if request.may_band and not each.groups and len(each.rare) > sizes.MOST_NAMED_LEVELS
    ]
    if unpaired := sorted({features[place].name for place in wide} & set().union(*request.named_pairs)):
        warn(
            f"pairs names {listed(unpaired)}, but a column of over {sizes.MOST_NAMED_LEVELS} levels joins no pair. "
            "Group its levels first."
        )
    remembers = _remembered(batches, request)
    parts = batches.mapped(
        bin_batch,
        features,
        target.classes,
        class_weights,
        are_copies,
        remembers,
        sloped,
        wide,
        grid,
        counts.group_cells,
    )
    parts = WithBaselines(parts) if loss.has_baseline else parts
    ranges, checksum = parts.total(bin_ranges)
    guards.check_infinities(features, ranges)
    return BinnedTable(
        request=request,
        parts=parts,
        features=features,
        target=target,
        offsets=types.offsets(request.offsets),
        grid=grid,
        tasks=[Task(loss, event) for event in target.events],
        fences=fences,
        counts=counts,
        are_copies=are_copies,
        checksum=checksum,
        ranges=ranges,
        suspects=np.array([feature.name in suspects for feature in features]),
        sloped=sloped,
        wide=wide,
    )


def _remembered(batches: Partitions, request: Request) -> tuple[str, ...]:
    """The results by row that each part keeps from one request to the next."""
    if isinstance(batches, Streamed):  # which is there to save memory
        return ()
    if batches.whole is None:  # a cluster has more, and each move asks thrice for the same derivatives
        return "derivatives", "risk_intervals"
    return (*ASKED_AGAIN, "weighted") if request.pairs else ASKED_AGAIN


def _target(profile: Profile | TimeProfile, request: Request, extremes: Extremes) -> tuple[Target, TimeGrid | None]:
    if isinstance(profile, TimeProfile):
        timing = profile.read(request.pos_label, request.censored)
        grid = profile.grid(timing, timing.events)
        grid.check_events()
        return Target(request.target_name, request.loss, timing=timing), grid
    profile = replace(profile, name=request.target_name)
    if request.loss.has_baseline:
        return ordered_target(profile, request.loss, request.class_order, sizes.MOST_CLASSES), None
    return describe_target(profile, request.loss, request.pos_label, *extremes.ends, sizes.MOST_CLASSES), None


def _features(
    request: Request, profiles: Sequence[Profile], rows: int, least: float, types: StoredTypes
) -> list[Feature]:
    """The columns that are of use, each with its bins and its direction. `least` is the weight that a line needs."""
    named_slopes = () if isinstance(request.slopes, bool) else request.slopes
    named = (request if request.cuts_are_exact else replace(request, cuts={})).named_columns  # by the user
    features = []
    for profile in profiles:
        name = profile.name
        if guards.is_set_aside(profile, rows, name in named):
            continue
        if isinstance(profile, LevelProfile) and profile.is_empty:
            profile = NumberProfile(name, np.zeros(0), np.zeros(0))
        special, cuts = request.codes(name), request.cuts.get(name)
        if request.special_for_all:
            special = fitting_codes(profile, special)
        if cuts is not None and not request.cuts_are_exact:  # they are an ensemble's, which only numbers can use
            is_duration = types.by_name.get(name) == "duration"
            cuts = in_seconds(cuts, profile, is_duration=is_duration) if isinstance(profile, NumberProfile) else None
        feature = choose_bins(
            profile,
            special,
            cuts,
            least,
            sizes.MOST_NAMED_LEVELS,
            request.closed,
            request.may_slope(name),
            request.may_band,
        )
        if name in named_slopes and not feature.is_numeric:
            raise InputError(f"slopes names {name!r}, which holds levels. Only numbers and dates can have a slope.")
        direction = direction_of(feature, request.directions)
        features.append(feature if direction == "auto" else replace(feature, direction=direction))
    if not features:
        raise AllSetAsideError(f"No column is left to make rules from: {listed(request.names)} were all set aside.")
    if request.pairs is True and len(features) > sizes.PAIRED_FEATURES:
        warn(f"Pairs without main effects are only sought among the first {sizes.PAIRED_FEATURES} features by name.")
    if request.width is None:  # the search settles ties by this order, which must not be that of the columns
        features.sort(key=lambda feature: feature.name)
    return types.features(features)
