"""Ramps as bands, since points need steps.

Steps are offered at round cuts along each slope. Of those and the model's own rules, the set that follows the model's
scores most closely within its budget is kept, and then refitted. The outcomes play no part in placing the cuts.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from icpath import _kernels
from icpath.arrays import Floats
from icpath.binning.thresholds import round_cuts
from icpath.editing.edits.kept import with_kept_lines, without_kept_lines
from icpath.editing.edits.thin_lines import without_thin_lines
from icpath.editing.kept_level import with_level_kept
from icpath.editing.labelled import LabelledRows, needs_base_rate
from icpath.editing.record import TOO_THIN, recorded
from icpath.editing.values.neutral_lines import settled_on, with_fallbacks_removed
from icpath.editing.values.optimum import best_values
from icpath.errors import ConstraintError, counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import Condition
from icpath.model.features import MOST_BINS, Feature
from icpath.model.lines.consolidation import slot_scores
from icpath.model.lines.directions import SHAPES, keeps_shape
from icpath.model.neutral import pins_on_terms, without_neutral
from icpath.model.ramps import Ramp, Span, spans_on
from icpath.model.records import Change
from icpath.model.terms import Rule, Term, changed
from icpath.selection.defaults import least_support
from icpath.solver.constraints import Constraint
from icpath.solver.matrices.rows import Curvature
from icpath.solver.orders.exchanges import KEPT, OUT

_STEPPED_SHAPES = {"convex": "valley", "concave": "peak"}
_MOST_CUTS, _MOST_CUTS_IN_A_PAIR = 12, 6  # that are offered between neighbouring knots, and along one side of a pair
_STEP_COST = 0.1  # in log-likelihood: how much nearer to the model a step must bring the scores
_PIN_WEIGHT = 1.0  # while steps are chosen, missing a pin counts as if all rows were that far off


def in_bands(data: LabelledRows, point: float, constraints: Sequence[Constraint] | None) -> LabelledRows:
    """The rows under a model of rules alone, which records the cost. `point` is about the score of one point."""
    model = data.model
    ramps = [term for term in model.terms if isinstance(term, Ramp)]
    if not ramps:
        return data
    model = without_neutral(with_fallbacks_removed(model, data, model.names))
    given, data = data, replace(data, model=model)
    scores, sloped = model.scores(data.rows), [feature for feature in model.features if feature.median is not None]
    notes = [
        Change(f"Bands cannot be {feature.direction}, so {feature.name} is now a {_STEPPED_SHAPES[feature.direction]}.")
        for feature in model.features
        if feature.direction in _STEPPED_SHAPES
    ]
    offered = {feature.name: sorted(set(_round_cuts(data, feature, point))) for feature in sloped}
    for feature in sloped:
        model = model.with_shape(model.shape(feature.name).with_cuts([*feature.cuts, *offered[feature.name]]))
        steps = {cut for rule in model.rules if model.keeps(rule) for cut in rule.cuts(feature.name)}
        model = with_kept_lines(without_kept_lines(model, feature.name), feature.name, steps)
    features = (replace(each, direction=_STEPPED_SHAPES.get(each.direction, each.direction)) for each in model.features)
    model = replace(model, features=tuple(features))

    offers = [step for name, cuts in offered.items() for step in _single_steps(model, model.feature(name), cuts)]
    offers += [step for ramp in ramps if not ramp.merges for step in _pair_steps(model, ramp, offered)]
    candidates = _allowed(_under(data, model, [*model.rules, *offers]), len(model.rules))
    wanted = [
        *sorted(model.options_for(data.batch.table.names).include),
        *(each.feature for each in data.model.limits.kept),
    ]
    chosen = _closest(_under(data, model, candidates), scores, wanted)
    model = replace(model, terms=tuple(chosen))
    for name in offered:
        model = model.with_shape(model.shape(name).trimmed())

    model = recorded(model, without_thin_lines(model, data), TOO_THIN)
    stepped = replace(data, model=model)
    try:
        coef, intercept = best_values(stepped, model.parts[0], constraints)
    except ConstraintError as error:
        hint = " That is with the ramps turned into bands. Raise max_rules, or make the points first and then pin them."
        raise ConstraintError(f"{error}{hint * bool(model.pins)}") from None
    model = with_level_kept(given, settled_on(stepped, stepped.tallied([coef], [intercept])))
    lined = given.model.scores(given.rows)
    before, after = (_log_loss(data, each) for each in (lined, model.scores(stepped.rows_in(model))))
    measure = "partial log loss" if model.baselines else "log loss"
    turned = f"Turned {counted(len(ramps), 'ramp')} into bands"
    cost = f"{turned}, which moved the {measure} from {before:.4f} to {after:.4f}."
    return replace(data, model=replace(model, changes=(*model.changes, Change(cost), *notes)))


def _under(data: LabelledRows, model: AdditiveModel, terms: Sequence[Term]) -> LabelledRows:
    return replace(data, model=replace(model, terms=tuple(terms)))


def _derivatives(data: LabelledRows, scores: Floats) -> tuple[Floats, float]:
    """Each row's curvature, and the summed loss."""
    by_row, sums = data.tasks[0].loss.derivatives(*data.binned.response(data.tasks[0]), scores)
    return by_row[:, 1].copy(), sums.loss


def _log_loss(data: LabelledRows, scores: Floats) -> float:
    return _derivatives(data, scores)[1] / data.all_marginals[0].total_weight


def _round_cuts(data: LabelledRows, feature: Feature, point: float) -> Iterator[float]:
    """At least one between each two knots or pins, and otherwise no more than one for each point of the rise."""
    model, (values, weights) = data.model, data.numbers(feature)
    spans = [(span, term.coef) for term in model.terms for span in spans_on(term, feature.name)]
    pinned = [pin.at for pin in model.pins if pin.feature == feature.name and isinstance(pin.at, float)]
    ends = sorted({*feature.cuts, *pinned})
    room = (MOST_BINS - 1 - len(feature.cuts) - len(feature.special)) // len(ends)
    for low, high in itertools.pairwise(ends):
        rise = sum(abs(coef * (span.share(high) - span.share(low))) for span, coef in spans)
        if not (count := min(max(int(rise / point), rise > 0), _MOST_CUTS, room)):
            continue
        inside = (low < values) & (values < high) & (weights > 0)
        distinct, places = np.unique(values[inside], return_inverse=True)
        distinct, reached = np.r_[low, distinct, high], np.bincount(places, weights[inside]).cumsum()
        # Half by rows and half by distance, so that neither a crowd nor a long tail goes without cuts.
        progress = (np.r_[0, reached / reached[-1:], 1] + (distinct - low) / (high - low)) / 2
        first, last = (progress.searchsorted((np.arange(count) + side) / count) for side in (0.1, 0.9))
        for below, above in zip(distinct[first - 1, None], distinct[last, None], strict=True):
            yield float(round_cuts(below, above, feature.kind == "date", feature.closed)[0, 0])


def _side(feature: Feature, cut: float, *, above: bool, missing: bool) -> Condition:
    below = (1 << feature.cuts.index(cut) + 1) - 1
    return feature.condition((feature.main_mask - below if above else below) | missing << feature.missing_slot)


def _single_steps(model: AdditiveModel, feature: Feature, cuts: list[float]) -> Iterator[Rule]:
    """Each goes the way of the feature's curve there, which overlapping ramps make together."""
    own = model.parts[0].merged_on(feature.name)
    rises = np.subtract(slot_scores(feature, own, upper=True), slot_scores(feature, own))
    # A rule takes the side away from the median, unless a pin or a special code depends on which line is 0.
    may_turn = not feature.special and all(pin.feature != feature.name for pin in model.pins)
    for cut, missing in itertools.product(cuts, (False, True)):
        below = feature.cuts.index(cut)
        above = not may_turn or feature.typical <= below
        # A cut at a knot divides the values of the interval that it is closed towards.
        if rise := rises[below + (feature.closed == "right")]:
            yield Rule((_side(feature, cut, above=above, missing=missing),), math.copysign(1, rise if above else -rise))


def _pair_steps(model: AdditiveModel, ramp: Ramp, offered: dict[str, list[float]]) -> Iterator[Rule]:
    def sides(span: Span) -> list[Condition]:
        feature, (low, high) = model.feature(span.feature), sorted([span.start, span.end])
        cuts = [cut for cut in offered[span.feature] if low <= cut <= high]
        stride = math.ceil(len(cuts) / _MOST_CUTS_IN_A_PAIR) or 1
        return [
            _side(feature, cut, above=span.start == low, missing=span.missing) for cut in cuts[stride // 2 :: stride]
        ]

    for found in itertools.product(*map(sides, ramp.spans)):
        conditions = sorted([*found, *ramp.conditions], key=lambda each: model.names.index(each.feature))
        yield Rule(tuple(conditions), math.copysign(1, ramp.coef))


def _is_needed(model: AdditiveModel, term: Term) -> bool:
    """Whether an edit laid out a rule, or pinned a line of its feature, which has no slope to turn into bands."""
    is_pinned = any(term.features == (pin.feature,) for pin in pins_on_terms(model, model.parts[0]))
    return model.keeps(term) or (is_pinned and model.feature(term.features[0]).median is None)


def _allowed(data: LabelledRows, old: int) -> list[Term]:
    """Those of the model's terms that may stand together. The first `old` have had enough rows before."""
    model, (part,), total = data.model, data.model.parts, data.overall.weight
    count = total if model.training.weights_are_copies else data.batch.table.rows
    given = model.options.min_support
    least = (least_support(count) if given is None else given) / count * total
    weights, differences = data.matrices[0].transpose_times(data.weight), data.base_rates(part)[1]
    kept: dict[str, Term] = {}
    on_feature: dict[str, list[Term]] = {name: [] for name in model.names}
    for place, term in enumerate(part.terms):
        shaped = [feature for feature in map(model.feature, term.features) if feature.direction in SHAPES]
        if (
            term.text not in kept
            and (place < old or min(weights[place], total - weights[place]) >= max(least, 1e-9 * total))
            and (differences[place] * term.coef > 0 or not needs_base_rate(model, term) or _is_needed(model, term))
            and all(keeps_shape(feature, [*on_feature[feature.name], term], None) for feature in shaped)
        ):
            kept[term.text] = term
            for feature in shaped:
                on_feature[feature.name].append(term)
    return list(kept.values())


def _closest(data: LabelledRows, scores: Floats, wanted: Sequence[str]) -> list[Term]:
    """The terms, within the budget and with their signs, that come nearest to these scores in log-likelihood.

    The `wanted` features get at least one each.
    """
    model, (part,) = data.model, data.model.parts
    if not (count := len(part.terms)):
        return []
    curvatures = _derivatives(data, scores)[0]
    centred = scores - np.average(scores, weights=curvatures)
    sums, products = data.binned.moments(part.packed, np.column_stack([-curvatures * centred, curvatures]))
    gram, slope = Curvature.from_products(curvatures.sum(), sums[:, 1], products).gram, sums[:, 0].copy()

    standing, promise = (
        np.full(count, OUT, dtype=np.int8),
        -slope * np.sign(part.coef) / np.sqrt(gram.diagonal() + 1e-300),
    )
    standing[[_is_needed(model, term) for term in part.terms]] = KEPT
    needs = [np.array([name in term.features for term in part.terms]) for name in wanted]
    for pin in pins_on_terms(model, part):
        row, weight = part.pin_factors(pin), _PIN_WEIGHT * curvatures.sum()
        gram, slope = gram + weight * np.outer(row, row), slope - weight * pin.score * row
        needs.append(row * part.coef * pin.score > 0)
    budget = count if model.limits.max_rules is None else model.limits.max_rules
    for serves in needs:
        if serves.any() and not (standing[serves] == KEPT).any() and (standing == KEPT).sum() < budget:
            standing[np.argmax(np.where(serves, promise, -np.inf))] = KEPT

    coef, signs, one_group = np.empty(count), np.sign(part.coef).astype(np.int8), np.zeros((count, 2), dtype=np.int64)
    _kernels.best_subset(
        gram, slope, np.zeros(count), signs, np.full(count, _STEP_COST), one_group, standing,
        np.full(count, 1e-6 * curvatures.sum()), 1e-6, budget, 1, coef,
    )  # fmt: skip
    found = zip(part.terms, coef.tolist(), standing, strict=True)
    chosen = [changed(term, coef=value or 1e-6 * term.coef) for term, value, own in found if value or own == KEPT]
    return sorted(
        chosen,
        key=lambda term: (len(term.features), model.names.index(term.features[0]), sorted(term.cuts(term.features[0]))),
    )
