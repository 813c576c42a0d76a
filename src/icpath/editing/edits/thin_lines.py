"""Lines that hold less than the least share of the rows or of the events."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from icpath.editing.edits.groups import regrouped
from icpath.editing.labelled import LabelledRows
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.features import OTHER, Feature
from icpath.model.lines.consolidation import slot_groups, slot_levels, slots_text
from icpath.model.records import ShareLimit
from icpath.model.scores import Score
from icpath.model.summaries import Tally
from icpath.model.terms import Rule, changed


@dataclass(frozen=True)
class ThinLine:
    """Some slots of a feature, or a pair rule. `fullness` is how much it has of what the limit asks."""

    limit: ShareLimit
    part: Score
    text: str
    fullness: float
    feature: Feature | None = None
    slots: tuple[int, ...] = ()
    pair: Rule | None = None


def share_text(limit: ShareLimit) -> str:
    shares = [
        f"{100 * share:g}% of the {noun}" for noun, share in (("rows", limit.rows), ("events", limit.events)) if share
    ]
    whose = "" if limit.feature is None else f" of {name_text(limit.feature)}"
    return f"at least {' and '.join(shares)} on each line{whose}"


def _bands(part: Score, feature: Feature) -> list[tuple[int, ...]]:
    """What the feature's steps tell apart. A slope's stretches are not estimated apart, so they do not count."""
    return [slots for slots in slot_groups(feature, part.rules_on(feature.name)) if slots[0] < feature.n_main]


def _tally(feature: Feature, slots: tuple[int, ...]) -> Tally:
    return Tally.sum(feature.tallies[slot] for slot in slots)


def _fullness(limit: ShareLimit, whole: Tally, index: int, tally: Tally) -> float:
    asked = (tally.weight, limit.rows * whole.weight), (tally.totals[index], limit.events * whole.totals[index])
    return min((found / least for found, least in asked if least), default=1.0) + 1e-9


def thin_lines(model: AdditiveModel) -> Iterator[ThinLine]:
    """On the rows that the model's tallies are of."""
    whole = model.training.tally
    for limit, part in itertools.product(model.limits.shares, model.parts):
        fullness = partial(_fullness, limit, whole, part.index)
        for feature in (each for each in model.features if limit.feature in (None, each.name)):
            bands = _bands(part, feature)
            for slots in bands if len(bands) > 1 else ():
                if (own := fullness(_tally(feature, slots))) < 1:
                    yield ThinLine(limit, part, slots_text(feature, slots), own, feature, slots)
        for rule in (each for each in part.rules if len(each.features) > 1 and limit.feature in (None, *each.features)):
            if rule.summary and (own := fullness(rule.summary.tally)) < 1:
                yield ThinLine(limit, part, rule.line_text(model.by_name), own, pair=rule)


def without_thin_lines(model: AdditiveModel, rows: LabelledRows) -> AdditiveModel:
    """The thinnest goes first, since that may fill its neighbour."""
    while model.limits.shares:
        model = _tallied(rows.under(model))
        if (line := min(thin_lines(model), key=lambda each: each.fullness, default=None)) is None:
            break
        model = _merged(model, line, rows)
    return model


def _tallied(data: LabelledRows) -> AdditiveModel:
    model = data.model
    summaries = {
        term: summary
        for part in model.parts
        for term, summary in zip(part.terms, data.summaries(part), strict=True)
        if len(term.features) > 1
    }
    return replace(
        model,
        terms=tuple(changed(term, summary=summaries[term]) if term in summaries else term for term in model.terms),
        features=tuple(replace(each, tallies=data.slot_tallies(at)) for at, each in enumerate(model.features)),
        training=replace(model.training, tally=data.overall),
    )


@dataclass(frozen=True)
class _Merging:
    """Looks ahead, since the partner with the nearest rate may leave another thin line to be merged at a high price."""

    fullness: Callable[[Tally], float]
    index: int
    has_order: bool

    def explained_after(self, tallies: list[Tally], first: int, second: int) -> float:
        """What the lines tell apart once these two are merged, and then each thin one as is cheapest."""
        tallies = _joined(tallies, first, second)
        while len(tallies) > 1 and min(filled := [*map(self.fullness, tallies)]) < 1:
            thin = filled.index(min(filled))
            partners = (at for at in range(len(tallies)) if at != thin and (abs(at - thin) == 1 or not self.has_order))
            tallies = max([_joined(tallies, thin, at) for at in partners], key=self._explained)
        return self._explained(tallies)

    def _explained(self, tallies: list[Tally]) -> float:
        return sum(each.exposure * (each.rate(self.index) or 0.0) ** 2 for each in tallies)


def _joined(tallies: list[Tally], first: int, second: int) -> list[Tally]:
    both = Tally.sum([tallies[first], tallies[second]])
    return [both if at == first else each for at, each in enumerate(tallies) if at != second]


def _merged(model: AdditiveModel, line: ThinLine, rows: LabelledRows) -> AdditiveModel:
    part, feature = line.part, line.feature
    conflict = ConstraintError(
        f"{line.text} breaks the rule of {share_text(line.limit)}, but an edit or an imported table laid out "
        "those lines. Merge it with another yourself, or lower the least share."
    )
    if feature is None:
        assert line.pair is not None
        if model.keeps(line.pair, even_if_thin=True):
            raise conflict
        return replace(model, terms=tuple(term for term in model.terms if term is not line.pair))

    bands, shape = _bands(part, feature), model.shape(feature.name)
    kept = [rule for rule in model.rules if model.keeps(rule, even_if_thin=True)]
    if feature.kind == "category":
        is_kept = any(rule.features == (feature.name,) for rule in kept)
        others = [slots for slots in bands if slots != line.slots and not is_kept]
    else:
        place, fixed = bands.index(line.slots), {cut for rule in kept for cut in shape.steps_of(rule)}
        beside = bands[max(place - 1, 0) : place] + bands[place + 1 : place + 2]
        others = [slots for slots in beside if _cut_between(feature, slots, line.slots) not in fixed]
    if not others:
        raise conflict
    fullness = partial(_fullness, line.limit, model.training.tally, part.index)
    merging = _Merging(fullness, part.index, feature.kind != "category")
    tallies, own = [_tally(feature, slots) for slots in bands], bands.index(line.slots)
    other = max(others, key=lambda slots: merging.explained_after(tallies, own, bands.index(slots)))
    if feature.kind != "category":
        merged = shape.merged([_cut_between(feature, other, line.slots)])
        return model.with_shape(merged.with_outside_lines_kept().trimmed())
    slots = line.slots + other
    group = [*slot_levels(feature, slots), *[OTHER] * (len(feature.groups) in slots)]
    return regrouped(model, feature.name, [group], rows.under(model))


def _cut_between(feature: Feature, first: tuple[int, ...], second: tuple[int, ...]) -> float:
    slot = min(first[-1], second[-1])
    return feature.cuts[slot] if feature.is_numeric else slot
