"""A frequency model times a severity model, as one tariff."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError, warn
from icpath.losses.compiled import Tweedie
from icpath.model.additive import AdditiveModel
from icpath.model.fallbacks import without_fallbacks
from icpath.model.features import MOST_BINS, Feature
from icpath.model.lines.directions import keeps_shape
from icpath.model.lines.places import place_in, slot_at
from icpath.model.records import Cap, Change, LeftOut, Limits, Presentation, Recalibration, Target
from icpath.model.summaries import Tally
from icpath.model.table.presenting import has_lines, with_default_bases
from icpath.model.terms import Term, changed
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.columns import Level

_FAR_OFF = math.log(1.25)  # premiums over costs
_SUMS_KEEP = ("increasing", "decreasing", "convex", "concave")  # two peaks may add up to any shape


def premium(frequency: RuleModel, severity: RuleModel, X: Any, y: Any, *, sample_weight: Any = None) -> RuleModel:
    """One tariff whose multipliers are the products of a frequency model's and a severity model's.

    Nothing is fitted. The result is a Tweedie model of the total cost, with the frequency model's exposure, and
    ``changes`` says how its total compares with the actual one.

    Parameters
    ----------
    frequency : RuleModel
        Of claim counts, under the Poisson loss.
    severity : RuleModel
        Of the cost of a claim, under a log link. If the count of claims is its exposure, that is taken as 1.
    X, y, sample_weight
        Policies, and each one's total cost or the name of that column. They give the table its shares and rates.
    """
    counts, costs = unwrap(frequency), unwrap(severity)
    _check(counts, costs, y if isinstance(y, str) else None)
    least = min((each.thin_below for each in (*counts.features, *costs.features) if each.thin_below), default=0.0)
    shared = set(counts.names) & set(costs.names)
    counts, costs = (without_fallbacks(each, shared, least) for each in (counts, costs))
    features = {name: _joined(name, counts, costs) for name in (*counts.names, *costs.names)}
    by_text: dict[str, Term] = {}
    for source in (counts, costs):
        for name in source.names:
            source = source.with_shape(source.shape(name).reslotted(features[name]))
        for term in source.terms:
            twin = by_text.get(term.text)
            by_text[term.text] = changed(term, coef=term.coef + twin.coef) if twin else term
    terms, loss = tuple(by_text.values()), Tweedie()
    for name, feature in features.items():
        features[name] = feature if keeps_shape(feature, terms, None) else replace(feature, direction="free")
    offsets = (*counts.offsets, *(each for each in costs.offsets if not each.is_exposure))
    model = AdditiveModel(
        terms,
        (counts.intercepts[0] + costs.intercepts[0],),
        tuple(features.values()),
        Target(y if isinstance(y, str) else "cost", loss),
        counts.training,
        offsets,
        source=counts.source,
        cap=_cap(counts, costs),
        left_out=tuple(
            LeftOut(each.reason, names)
            for each in counts.left_out
            if (names := tuple(name for name in each.features if name not in features))
        ),
        settings_json=json.dumps(
            {"loss": loss.name} | {"exposure" if each.is_exposure else "offset": each.column for each in offsets},
            sort_keys=True,
        ),
    )
    data = LabelledRows.of(model, X, y, sample_weight)
    cap = data.own_cap
    actual = cap.capped + cap.excess if cap else data.overall.totals[0]
    if not actual > 0:
        raise InputError(f"The rows have no cost: {model.target.name!r} is 0 throughout.")
    expected = float(data.weight @ model.predictions(model.scores(data.rows)))
    balance = f"On these rows the premiums come to {expected / actual:.1%} of the actual cost."
    if abs(math.log(expected / actual)) > _FAR_OFF:
        warn(f"{balance} Check that {model.target.name!r} is the total cost of the claims that the models describe.")
    model = _with_ridges(data.with_values([model.parts[0].coef], model.intercepts), counts, costs)
    changes = (*_history(counts, "frequency"), *_history(costs, "severity"))
    changes += (Change(f"Multiplied a frequency model by a severity model. {balance}"),)
    model = replace(model, changes=changes, presentation=_presentation(model, counts, costs))
    recalibrations = [each for each in (counts.recalibration, costs.recalibration) if each and not each.from_import]
    if recalibrations:
        model = replace(model, recalibration=Recalibration(sets_slope=any(each.sets_slope for each in recalibrations)))
    return RuleModel(with_default_bases(model))


def _cap(counts: AdditiveModel, costs: AdditiveModel) -> Cap | None:
    """The severity's, whose loading is in the prices. A policy may have several claims, though its rows had one."""
    return costs.cap and replace(costs.cap, claims=costs.cap.claims or counts.target.name)


def _history(source: AdditiveModel, role: str) -> Iterator[Change]:
    for change in source.changes:
        yield replace(change, description=f"In the {role} model: {change.description}", step="")
    limits = replace(source.limits, ridge=(), ridge_decay=(), max_rules=None, feature_ridges=(), kept=(), former=())
    if source.pins or limits != Limits():
        yield Change(f"The {role} model's pins and limits were its own. They do not bind the premium or its refits.")


def _presentation(model: AdditiveModel, counts: AdditiveModel, costs: AdditiveModel) -> Presentation:
    """The chosen bases, labels and codes; the frequency model's where both have one. Lines are new, so have none."""
    both = (costs.presentation, counts.presentation)
    bases = {each.feature: each for own in both for each in own.anchors if each.is_base and not each.is_default}
    wordings = {each.feature: each for own in both for each in own.wordings if not each.line}
    return Presentation(
        tuple(each for name, each in bases.items() if has_lines(model, name)),
        wordings=tuple(each for name, each in wordings.items() if name in model.by_name),
    )


def _check(counts: AdditiveModel, costs: AdditiveModel, cost: str | None) -> None:
    if not counts.target.loss.is_for_counts:
        raise InputError(
            f"The first model must be of frequency, under the Poisson loss, but its loss is {counts.target.loss.name}."
        )
    if not costs.is_tariff:
        raise InputError(
            f"The severity model needs multipliers, as the gamma loss gives, but its loss is {costs.target.loss.name}."
        )
    if counts.is_linear or costs.is_linear:
        raise InputError("A premium needs two rule models. For linear ones, multiply their predictions.")
    for role, own, other in (("frequency", counts, costs), ("severity", costs, counts)):
        if own.collar:
            raise InputError(f"The {role} model has a collar, which a product cannot keep. Collar the premium instead.")
        if known_later := sorted({other.target.name, cost} & set(own.names), key=str):
            raise InputError(
                f"The {role} model uses {known_later[0]!r}, which is not known when a policy is priced. "
                "Fit it again without that column."
            )
    if shared := {each.column for each in counts.offsets} & {each.column for each in costs.offsets}:
        raise InputError(
            f"Both models are scaled by {shared.pop()!r}, which would count twice. "
            "A severity model's exposure is the number of claims."
        )


def _slot_in(feature: Feature, at: Level | None) -> int:
    """Where a feature's own model scores a place."""
    slot = slot_at(feature, at)
    return feature.fallback if slot > feature.missing_slot or slot in feature.unseen else slot


def _joined(name: str, counts: AdditiveModel, costs: AdditiveModel) -> Feature:
    """With slots fine enough for both models. What neither met is scored as the frequency model says."""
    first, *others = (model.feature(name) for model in (counts, costs) if name in model.by_name)
    if not others:  # the automatic sign was that of another target
        return replace(first, direction="free" if first.direction == "auto" else first.direction)
    (second,) = others
    for what, ours, theirs in (
        ("kind", (first.kind, first.value_type), (second.kind, second.value_type)),
        ("closed side", first.closed, second.closed),
        ("special codes", set(first.special), set(second.special)),
    ):
        if ours != theirs:
            raise InputError(f"The two models differ in the {what} of {name!r}. Fit both with the same options for it.")
    levels: dict[tuple[int, int], list[Level]] = {}
    for level in dict.fromkeys(level for each in (first, second) for level in each.slot_of_level):
        if level not in first.special:
            levels.setdefault((_slot_in(first, level), _slot_in(second, level)), []).append(level)
    rare = levels.pop((first.fallback, second.fallback), []) if first.rare or second.rare else []
    joined = replace(
        first,
        cuts=tuple(sorted({*first.cuts, *second.cuts})),
        groups=tuple(tuple(levels[key]) for key in sorted(levels)),
        rare=tuple(rare),
        direction=first.direction if first.direction == second.direction in _SUMS_KEEP else "free",
        median=second.median if first.median is None else first.median,
    )
    if joined.missing_slot > MOST_BINS:
        raise InputError(f"Together the models divide {name!r} into more than {MOST_BINS} parts.")
    places = (place_in(joined, slot) for slot in range(joined.missing_slot + 1))
    return replace(
        joined,
        neutral=tuple(at for at in places if any(_slot_in(each, at) in each.neutral_slots for each in (first, second))),
        typical=slot_at(joined, place_in(first, first.typical) if joined.median is None else joined.median),
        tallies=(Tally(0.0, 0.0, (0.0,)),) * (joined.missing_slot + 1),
    )


def _with_ridges(model: AdditiveModel, counts: AdditiveModel, costs: AdditiveModel) -> AdditiveModel:
    """The two models' shrinkage in the units of the Tweedie loss, for any later refit.

    The curvature of either's loss is about the number of claims. The premium's is exposure times the rate's root.
    """
    whole = model.training.tally
    scale = math.sqrt(whole.exposure * whole.totals[0]) / (counts.training.tally.totals[0] or 1.0)

    def ridge(name: str, group: tuple[Level, ...], source: AdditiveModel) -> float:
        own = source.by_name.get(name)
        if own is None or not own.band_ridges or (slot := _slot_in(own, group[0])) >= len(own.groups):
            return 0.0
        return scale * own.band_ridges[0][slot] * len(group) / len(own.groups[slot])

    features = []
    for feature in model.features:
        ridges = tuple(ridge(feature.name, each, counts) + ridge(feature.name, each, costs) for each in feature.groups)
        features.append(replace(feature, band_ridges=(ridges,) if any(ridges) else ()))
    limits = Limits(ridge=(scale * counts.limits.ridge[0],), ridge_decay=(0.0,))
    return replace(model, features=tuple(features), limits=limits)
