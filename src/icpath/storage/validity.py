"""Whether a model read from a file is one that icpath could have written."""

import itertools
import math
from collections.abc import Sequence

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.features import DIRECTIONS, OTHER, YEARS_1_TO_9999, Feature
from icpath.model.lines.places import Place
from icpath.model.summaries import Bands, Tally

MOST_TERMS = 100_000


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(fault)


def check_model(model: AdditiveModel) -> None:
    target, training = model.target, model.training
    classes, scores = target.classes, len(target.labels)
    _require(
        len(set(classes)) == len(classes) and (len(classes) >= 2 if target.loss.classifies else not classes),
        "the classes do not suit the loss",
    )
    _require(len({isinstance(label, str) for label in classes}) < 2, "the classes are of mixed types")
    if target.pos_label is None:
        _require(target.is_ordered or len(classes) != 2, "pos_label is not a class")
    else:
        _require(target.pos_label in classes and not target.is_ordered, "pos_label is not a class")
    _check_baselines(model)
    _require(len(model.intercepts) == scores, "the intercepts do not match the classes")
    _check_tally(training.tally, scores)
    _require(training.tally.weight > 0 or not training.rows, "the training rows have no weight")
    _require(training.effective_groups is None or training.effective_groups >= 1, "there is less than one group")
    _check_bands(training.bands)
    _require(len(set(model.columns)) == len(model.columns), "a column is named twice")
    _require(
        len(model.limits.ridge) == len(model.limits.ridge_decay) == scores and min(model.limits.ridge) >= 0,
        "the ridge is wrong",
    )
    _require(all(each.ridge >= 0 for each in model.limits.feature_ridges), "a feature's ridge is wrong")
    _require(len(model.terms) <= MOST_TERMS, f"it has more than {MOST_TERMS:,} terms")
    features = model.by_name
    for feature in model.features:
        _check_feature(feature, scores)
    for number, term in enumerate(model.terms, 1):
        _require(term.label in target.labels, f"term {number} has the wrong class")
        _require(
            set(term.features) <= features.keys() and term.fits(features), f"term {number} does not fit its feature"
        )
        if term.summary or len(term.features) == 2:
            _check_tally(term.summary.tally if term.summary else None, scores)
    _require(all(pin.feature in features and pin.label in target.labels for pin in model.pins), "a pin has no feature")
    places = [(pin.feature, at) for pin in model.pins for at in (pin.at, *pin.against)]
    places += [(each.feature, at) for each in model.limits.favoured for at in (each.lower, each.upper)]
    for name, at in places + [(each.feature, each.at) for each in model.presentation.anchors]:
        _require(name not in features or _has_place(features[name], at), f"{name[:50]!r} has no such value")
    if cap := model.cap:
        is_sound = cap.amount > 0 and cap.capped > 0 and min(cap.excess, cap.squared_excess) >= 0
        _require(is_sound and model.is_tariff, "the cap is wrong")
    if collar := model.collar:
        ends = [end for end in (collar.low, collar.high) if end is not None]
        is_sound = bool(ends) and _rises([0, *ends] if model.is_tariff else ends)
        is_whole = not (model.points and any(end % 1 for end in ends))
        _require(is_sound and is_whole and scores == 1 and not target.loss.has_baseline, "the collar is wrong")
    if points := model.points:
        _require(
            (target.loss.has_baseline or (len(classes) == 2 and target.link.gives_probabilities))
            and not (model.offsets or model.has_slopes)
            and abs(points.base) < 2**53,
            "only a two-class model has points",
        )
        scale = (points.base_score, points.base_odds, points.pdo)
        has_scale = {"scorecard": None not in scale or "scale" in model.lacks, "bedside": points.max_points}
        _require(has_scale.get(points.kind), "the points' scale is wrong")
        _require(_rises(points.groups), "the risk groups are out of order")
        _require(len(points.uncertainty) in (0, 3), "the points' uncertainty is wrong")
        values = [*(term.coef for term in model.terms), *(each.score for each in model.presentation.anchors)]
        whole = [value / points.unit if points.unit else math.inf for value in values]
        _require(
            points.unit and sum(map(abs, whole)) < 1e7 and all(abs(each - round(each)) < 1e-6 for each in whole),
            "the points are not whole",
        )


def _rises(values: Sequence[float]) -> bool:
    return all(low < high for low, high in itertools.pairwise(values))


def _check_baselines(model: AdditiveModel) -> None:
    target, strata = model.target, [each.stratum for each in model.baselines]
    count = len(target.classes) - 1 if target.is_ordered else 0
    _require(len(model.thresholds) == count and _rises(model.thresholds), "the thresholds do not suit the classes")
    _require(target.loss.is_for_times == bool(target.timing) == bool(strata), "the baselines do not suit the loss")
    _require(
        _rises((-1, *model.presentation.horizons)) and (strata or not model.presentation.horizons), "a horizon is wrong"
    )
    if target.timing:
        is_stratified = target.timing.strata is not None
        _require(None not in strata if is_stratified else strata == [None], "the baselines do not suit the strata")
        _require(len(set(strata)) == len(strata) and target.timing.events, "the strata or the events are wrong")
    for each in model.baselines:
        _require(
            len(each.times) == len(each.hazards)
            and len(each.variances) == len(each.mean_scores) in (0, len(each.times))
            and _rises((-1, *each.times))
            and [0, *each.hazards] == sorted([0, *each.hazards])
            and max(each.times, default=0) <= each.last,
            "a baseline is wrong",
        )


def _has_place(feature: Feature, at: Place) -> bool:
    if at is None or feature.is_numeric:
        return not isinstance(at, str)
    is_other = isinstance(at, str) and at.rstrip("'") == OTHER and feature.other_slot is not None
    return is_other or at in feature.slot_of_level


def _check_tally(tally: Tally | None, scores: int) -> None:
    _require(tally is not None and tally.weight >= 0 and len(tally.totals) == scores, "a tally is wrong")


def _check_bands(bands: Bands) -> None:
    _require(len(bands.shares) in (0, len(bands.cuts) + 1), "some bands do not match their shares")


def _check_feature(feature: Feature, scores: int) -> None:
    fault = f"feature {feature.name[:50]!r} has wrong"
    _require(feature.direction in DIRECTIONS, f"{fault} direction")
    _check_bands(feature.bands)
    levels = [*itertools.chain(*feature.groups), *feature.rare, *feature.special]
    if feature.is_numeric:
        _require(
            not feature.groups and not feature.rare and not any(isinstance(code, str) for code in levels),
            f"{fault} levels",
        )
        _require(_rises(feature.cuts), f"{fault} cuts")
        _require(
            feature.kind != "date" or all(YEARS_1_TO_9999[0] <= cut <= YEARS_1_TO_9999[1] for cut in feature.cuts),
            f"{fault} dates",
        )
    else:
        _require(
            not feature.cuts and all(feature.groups) and len({isinstance(level, str) for level in levels}) == 1,
            f"{fault} levels",
        )
    _require(len(set(levels)) == len(levels) and feature.missing_slot < 255, f"{fault} levels")
    _require(
        len(feature.band_ridges) in (0, scores)
        and all(len(own) == len(feature.groups) and min(own, default=0) >= 0 for own in feature.band_ridges),
        f"{fault} ridges",
    )
    if feature.extent:
        _require(feature.is_numeric and len(feature.extent) == 2 and _rises(feature.extent), f"{fault} extent")
    outside = range(0 if feature.is_numeric and not feature.cuts else feature.n_main, feature.missing_slot + 1)
    _require(0 <= feature.typical <= feature.missing_slot and feature.typical not in feature.unseen, f"{fault} slots")
    _require(all(slot in outside for slot in feature.unseen) and len(feature.unseen) <= len(outside), f"{fault} slots")
    _require(all(_has_place(feature, at) for at in feature.neutral), f"{fault} neutral lines")
    _require(len(feature.tallies) == feature.missing_slot + 1, f"{fault} tallies")
    for tally in feature.tallies:
        _check_tally(tally, scores)
