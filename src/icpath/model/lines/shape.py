"""A feature's shape: its lines, its terms, and the map between them.

A model stores terms, and its users think in lines. Whatever reads or changes a feature's lines does so here.
"""

import itertools
import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from icpath.arrays import Floats
from icpath.errors import InputError
from icpath.model.conditions import Condition, level_text, name_text
from icpath.model.features import MOST_BINS, OTHER, UNSEEN, Feature
from icpath.model.lines.consolidation import (
    Line,
    feature_lines,
    line_key,
    sloped_slots,
    slot_bounds,
    slot_groups,
    slots_text,
)
from icpath.model.lines.directions import BENDS, keeps_shape
from icpath.model.lines.places import Place, factors_at, ordinary_slots, place_in, position_text, slot_at
from icpath.model.ramps import Ramp, spans_on
from icpath.model.records import Anchor
from icpath.model.summaries import Tally
from icpath.model.terms import Rule, Term, changed, rule_mask
from icpath.tables.columns import Level

ROUNDING = 1e-8  # factors lie from 0 to 1, so a combination of them this small is none


class Solved(NamedTuple):
    """Coefficients that give some values, and the projection onto the ways in which they could still move."""

    coef: Floats
    freedom: Floats


@dataclass(frozen=True, eq=False)
class Shape:
    """A feature in one score.

    A *cut* is a threshold, or for an ordered category the slot after which it comes. It is a *step* where a rule
    jumps, and a *knot* where a ramp bends. A change fits nothing: a new term is at 0, and so has no sign yet.

    Attributes
    ----------
    terms : tuple of Term
        All that use the feature. Those of pairs and of other scores are here because they share its slots.
    label : class label or None
        The score whose lines are meant.
    anchor : Anchor or None
        Where the table shows a given value. Without one, a line shows the sum of its terms.
    """

    feature: Feature
    terms: tuple[Term, ...]
    label: Level | None = None
    anchor: Anchor | None = None

    # Reading

    @property
    def name(self) -> str:
        return self.feature.name

    @cached_property
    def own(self) -> list[Term]:
        """The rules and ramps that make the lines."""
        return [term for term in self.terms if term.merges and term.label == self.label]

    @property
    def pairs(self) -> list[Term]:
        return [term for term in self.terms if len(term.features) > 1]

    @property
    def is_per_unit(self) -> bool:
        return not all(term.is_bounded for term in self.terms)

    @cached_property
    def shift(self) -> float:
        """What the table takes from all these lines, and adds to its first."""
        return self.added_at(self.anchor.at) - self.anchor.score if self.anchor else 0.0

    @cached_property
    def lines(self) -> list[Line]:
        """With the scores that the table shows."""
        found = feature_lines(self.feature, self.own) if self.own else []
        return [replace(line, score=line.score - self.shift) for line in found]

    @cached_property
    def sloped_slots(self) -> set[int]:
        return sloped_slots(self.feature, self.own)

    @cached_property
    def _line_of_slot(self) -> dict[int, tuple[int, ...]]:
        return {slot: slots for slots in slot_groups(self.feature, self.own) for slot in slots}

    def factors(self, at: Place) -> Floats:
        """How much of each of the `own` coefficients counts at a place."""
        return factors_at(self.feature, self.own, at)

    def shown_factors(self, at: Place) -> tuple[Floats, float]:
        """The table shows these factors times the `own` coefficients, plus the number."""
        if self.anchor is None:
            return self.factors(at), 0.0
        factors = self.factors(at) - self.factors(self.anchor.at)
        return np.where(np.abs(factors) < ROUNDING, 0.0, factors), self.anchor.score

    def added_at(self, at: Place) -> float:
        """The terms are added in the order of the lines, so that the last bit agrees."""
        return sum((factor * term.coef for factor, term in zip(self.factors(at).tolist(), self.own, strict=True)), 0.0)

    def shown_at(self, at: Place) -> float:
        return self.added_at(at) - self.shift

    def line_at(self, at: Place) -> tuple[int, ...] | None:
        """The slots of the line that a place is on. None if it lies on a slope, where each value has its own score."""
        slot, neutral = slot_at(self.feature, at), self.feature.neutral_slots
        if slot in self.sloped_slots:
            return None
        if slot in neutral:
            return (slot,)
        return tuple(each for each in self._line_of_slot.get(slot, (slot,)) if each not in neutral)

    def line_holding(self, at: Place) -> Line | None:
        """Flat or sloped. None for a value that has no line."""
        slot = slot_at(self.feature, at)
        return next((line for line in self.lines if slot in line.slots), None)

    def has_no_data(self, at: Place) -> bool:
        return self.feature.has_no_data(slot_at(self.feature, at))

    def members(self, line: Line) -> list[Place]:
        """As `Regroup` names them: its levels or codes, "(other)", and None for missing values."""
        found: list[Place] = [*line.levels]
        if self.feature.other_slot in line.slots and OTHER not in self.feature.slot_of_level:
            found.append(OTHER)
        return [*found, None] if self.feature.missing_slot in line.slots else found

    @property
    def ordinary_places(self) -> list[Place]:
        """One in each slot from which the table may count."""
        return [place_in(self.feature, slot) for slot in ordinary_slots(self.feature) or [0]]

    @property
    def largest_place(self) -> Place:
        """On the line, in all scores together, with the most exposure or rows. For a number, the median or an end."""
        feature, merged = self.feature, [term for term in self.terms if term.merges]
        volumes = [tally.exposure for tally in feature.tallies]
        line = max(slot_groups(feature, merged), key=lambda slots: sum(volumes[slot] for slot in slots))
        plain = (at for at in (feature.median, *slot_bounds(feature, line), *feature.extent) if at is not None)
        in_largest_slot = place_in(feature, max(line, key=volumes.__getitem__))
        return next((at for at in plain if slot_at(feature, at) in line), in_largest_slot)

    def text_at(self, at: Place) -> str:
        if slots := self.line_at(at):
            return slots_text(self.feature, slots)
        return f"{name_text(self.name)} = {position_text(self.feature, float(at or 0))}"

    def key_of(self, line: Line) -> object:
        """The values that a line takes and whether it slopes, by which it is known again after an edit."""
        return line_key(self.feature, line), line.slots[0] in self.sloped_slots

    def ends(self, line: Line) -> list[Place]:
        """One place on a line, or if it lies between two cuts of a feature with ramps, one just inside each end."""
        low, high = line.bounds
        if self.feature.median is None or low is None or high is None:
            return [place_in(self.feature, line.slots[0])]
        return [math.nextafter(low, high), math.nextafter(high, low)]

    def steps_of(self, term: Term) -> set[float]:
        rule = Rule(term.conditions if isinstance(term, Rule | Ramp) else (), 0.0)
        if self.feature.is_numeric:
            return rule.cuts(self.name)
        return {slot - 1 for slot, _ in rule.steps(self.feature)} if self.feature.kind == "ordered" else set()

    @cached_property
    def steps(self) -> set[float]:
        """Those between the lines."""
        return {cut for term in self.own for cut in self.steps_of(term)}

    @cached_property
    def knots(self) -> list[float]:
        """In any term. A convex or concave feature's outer knots bound its shape, so they count without one."""
        outer = self.feature.cuts[:1] + self.feature.cuts[-1:] if self.feature.direction in BENDS else ()
        spans = (span for term in self.terms for span in spans_on(term, self.name))
        return sorted({*outer, *(knot for span in spans for knot in (span.start, span.end))})

    @cached_property
    def cuts(self) -> list[float]:
        """Steps and knots, in any term."""
        return sorted({*self.knots, *(cut for term in self.terms for cut in self.steps_of(term))})

    def cut_text(self, cut: float) -> str:
        feature = self.feature
        if feature.is_numeric:
            return position_text(feature, feature.written(cut).value)
        return level_text(feature.groups[int(cut)][-1])

    def tied_slots(self, terms: Iterable[Term]) -> list[int]:
        """Those of missing values and codes that share one of these terms with ordinary values."""
        outside = [slot for slot in ordinary_slots(self.feature) if slot >= self.feature.n_main]
        by_term = [term.by_slot(self.feature) for term in terms]
        shared = [values for values in by_term if any(map(any, values[: self.feature.n_main]))]
        return [slot for slot in outside if any(any(values[slot]) for values in shared)]

    def solved(self, places: Sequence[Place], values: Sequence[float]) -> Solved | None:
        """The least `own` coefficients with which the table shows these values. None if there are none."""
        matrix, wanted = self.equations(places, values)
        inverse = np.linalg.pinv(matrix, ROUNDING)
        coef = inverse @ wanted
        if np.abs(matrix @ coef - wanted).max(initial=0) > ROUNDING * np.abs(wanted).max(initial=0):
            return None
        return Solved(coef, np.eye(len(self.own)) - inverse @ matrix)

    def equations(self, places: Sequence[Place], values: Sequence[float]) -> tuple[Floats, Floats]:
        """A matrix for the `own` coefficients, and what it must give. Those that always hold are left out."""
        shown = [self.shown_factors(at) for at in places]
        matrix = np.reshape([factors for factors, _ in shown], (len(places), len(self.own)))
        wanted = np.subtract(values, [constant for _, constant in shown])
        counts = matrix.any(axis=1) | (np.abs(wanted) > ROUNDING)
        return matrix[counts], wanted[counts]

    # Changing the terms

    def of(self, label: Level | None) -> "Shape":
        """The same feature in another score, to be changed."""
        return Shape(self.feature, self.terms, label)

    def with_terms(self, terms: Iterable[Term]) -> "Shape":
        """Terms that are the same are joined, and lose their signs."""
        found: dict[tuple[str, Level | None], Term] = {}
        for term in terms:
            key = term.text, term.label
            found[key] = changed(term, coef=0.0) if key in found else term
        return replace(self, terms=tuple(found.values()))

    def without(self, gone: Collection[Term]) -> "Shape":
        return replace(self, terms=tuple(term for term in self.terms if term not in gone))

    def with_rule(self, slots: Iterable[int]) -> "Shape":
        condition = self.feature.condition(sum(1 << slot for slot in slots))
        return replace(self, terms=(*self.terms, Rule((condition,), 0.0, self.label)))

    def unsigned(self) -> "Shape":
        """With the terms on this feature alone free to take new signs."""
        return self.with_terms(term if len(term.features) > 1 else changed(term, coef=0.0) for term in self.terms)

    def without_misshapen_pairs(self, pos_label: Level | None) -> "Shape":
        """Without those that break the feature's direction, alone or beside earlier ones."""
        fitting, broken = list[Term](), list[Term]()
        for term in self.pairs:
            (fitting if keeps_shape(self.feature, [*fitting, term], pos_label) else broken).append(term)
        return self.without(broken)

    # Changing the slots

    def reslotted(self, feature: Feature) -> "Shape":
        """The same terms on other slots, each of which goes as its values did. Thresholds in use must stay."""
        origins = self.origins_of(feature)

        def restated(condition: Condition) -> Condition:
            if condition.feature != self.name:
                return condition
            if condition.threshold is not None:
                return feature.condition(feature.mask(condition))
            bits = self.feature.mask(condition)
            return feature.condition(sum((bits >> origin & 1) << slot for slot, origin in enumerate(origins)))

        terms = (
            replace(term, conditions=tuple(map(restated, term.conditions))) if isinstance(term, Rule | Ramp) else term
            for term in self.terms
        )
        return replace(self, feature=feature, terms=tuple(terms))

    def origins_of(self, feature: Feature) -> list[int]:
        """For each slot of a finer feature, that in which its values are scored now."""
        slots = (slot_at(self.feature, place_in(feature, slot)) for slot in range(feature.missing_slot + 1))
        return [self.feature.fallback if slot == UNSEEN or slot in self.feature.unseen else slot for slot in slots]

    def with_cuts(self, cuts: Iterable[float]) -> "Shape":
        """With a number's slots parted at these, and not yet counted."""
        old, new = self.feature, tuple(sorted(set(cuts)))
        if 0 in old.unseen or len(new) + len(old.special) >= MOST_BINS:
            raise InputError(f"{self.name!r} has no room for another cut.")
        feature = replace(old, cuts=new, unseen=tuple(slot + len(new) - len(old.cuts) for slot in old.unseen))
        nothing = Tally(0.0, 0.0, (0.0,) * len(old.tallies[0].totals))
        typical = int(feature.edges.searchsorted(self._typical_value))
        return self.reslotted(replace(feature, typical=typical, tallies=(nothing,) * (feature.missing_slot + 1)))

    @property
    def _typical_value(self) -> float:
        """The median if that is known, or else the middle of its interval."""
        feature = self.feature
        if feature.median is not None:
            return feature.median
        ends = feature.edges[max(0, feature.typical - 1) : feature.typical + 1].tolist() or [math.inf]
        return math.nextafter(ends[0], math.inf) if feature.typical == len(feature.cuts) else sum(ends) / len(ends)

    def trimmed(self) -> "Shape":
        """With only those slots of a number that its terms tell apart."""
        has_spare = self.feature.is_numeric and list(self.feature.cuts) != self.cuts
        return self.with_cuts(self.cuts) if has_spare else self

    # Splitting and merging lines

    def split(self, *cuts: float) -> "Shape":
        """With these steps. A rule takes the side away from the median, so that the reference line stays at 0."""
        shape = self.with_cuts([*self.feature.cuts, *cuts]) if self.feature.is_numeric else self
        feature = shape.feature
        for cut in cuts:
            above = 1 + (feature.cuts.index(cut) if feature.is_numeric else int(cut))
            shape = shape.with_rule(range(above, feature.n_main) if feature.typical < above else range(above))
        return shape

    def merged(self, cuts: Collection[float]) -> "Shape":
        """Without these steps, in any score. Pairs that had one go, and values that went with one are untied."""
        leaving = [term for term in self.terms if self.steps_of(term).intersection(cuts)]
        shape = self.without([term for term in leaving if len(term.features) > 1])
        for term in (term for term in leaving if term.merges):
            shape = shape.of(term.label).untied(self.tied_slots([term]))
        terms = list[Term]()
        for term in shape.terms:
            if not isinstance(term, Rule) or not shape.steps_of(term).intersection(cuts):
                terms.append(term)
                continue
            ends = (Rule((each,), 0.0, term.label) for each in term.conditions)  # an interval has two
            for end in (end for end in ends if not shape.steps_of(end).intersection(cuts)):
                main = shape.feature.condition(rule_mask(shape.feature, end) & shape.feature.main_mask)
                terms.append(replace(end, conditions=(main,)))
        return replace(self, feature=shape.feature).with_terms(terms)

    def with_outside_lines_kept(self) -> "Shape":
        """A feature without terms goes. So after its last merge, missing values and codes get rules, if they can."""
        feature = self.feature
        outside = range(feature.n_main, feature.missing_slot + 1)
        slots = [slot for slot in outside if feature.tallies[slot].weight > (feature.thin_below or 0)]
        return self if self.terms else self.untied(slots)

    def moved(self, old: float, new: float) -> "Shape":
        """With a number's step or knot at another value, in every term."""

        def moved_term(term: Term) -> Term:
            if not isinstance(term, Rule | Ramp):
                return term
            conditions = (
                replace(each, threshold=new) if (each.feature, each.threshold) == (self.name, old) else each
                for each in term.conditions
            )
            term = replace(term, conditions=tuple(conditions))
            if isinstance(term, Rule):
                return term
            return replace(term, spans=tuple(each.moved(self.name, old, new) for each in term.spans))

        return self.with_terms(map(moved_term, self.terms)).with_cuts({*self.cuts, new} - {old})

    def apart(self, slots: Collection[int]) -> "Shape":
        """With these slots of missing values, codes or levels in none of the `own` terms, and no longer neutral."""
        old, gone = self.feature, sum(1 << slot for slot in slots)
        feature = replace(old, neutral=tuple(at for at in old.neutral if slot_at(old, at) not in slots))
        terms = list[Term]()
        for term in self.terms:
            if term not in self.own:
                terms.append(term)
            elif isinstance(term, Ramp):
                (span,) = term.spans
                terms.append(
                    replace(term, spans=(replace(span, missing=span.missing and old.missing_slot not in slots),))
                )
            elif isinstance(term, Rule) and (rest := old.mask(term.conditions[0]) & ~gone):
                terms.append(replace(term, conditions=(feature.condition(rest), *term.conditions[1:])))
        return replace(self, feature=feature, terms=tuple(terms))

    def with_missing_in(self, term: Term) -> "Shape":
        """With one of the `own` terms holding in full for missing values."""
        if isinstance(term, Ramp):
            new: Term = replace(term, spans=(replace(term.spans[0], missing=True),))
        else:
            assert isinstance(term, Rule)
            bits = rule_mask(self.feature, term) | 1 << self.feature.missing_slot
            new = replace(term, conditions=(self.feature.condition(bits),))
        return replace(self, terms=tuple(new if each is term else each for each in self.terms))

    def untied(self, slots: Collection[int]) -> "Shape":
        """With a rule to itself for each of these slots."""
        shape = self.apart(slots)
        for slot in slots:
            shape = shape.with_rule([slot])
        return shape

    def with_plain_rules(self, line_of: Mapping[int, Hashable], reference: int) -> "Shape":
        """With further rules, by which each of these lines could have a value of its own. None holds at `reference`."""
        shape, count = self, self.feature.n_main
        main = [slot for slot in line_of if slot < count]
        if self.feature.kind == "category":
            for line in dict.fromkeys(line_of[slot] for slot in main if line_of[slot] != line_of[reference]):
                shape = shape.with_rule(slot for slot in main if line_of[slot] == line)
        else:
            for below, slot in itertools.pairwise(main):
                if line_of[below] != line_of[slot]:
                    shape = shape.with_rule(range(slot) if slot <= reference else range(slot, count))
        for slot in (slot for slot in line_of if slot >= count):
            shape = shape.with_rule([slot])
        return shape

    def with_values(self, values: Mapping[int, tuple[float, float]], grid: float) -> "Shape | None":
        """With the `own` terms giving these values at both ends of each slot, but for a constant. None if they cannot.

        Coefficients move by multiples of `grid`.
        """
        wanted = np.ravel(list(values.values()))
        columns = [np.ravel([term.by_slot(self.feature)[slot] for slot in values]) for term in self.own]
        matrix, coef = np.column_stack([*columns, np.ones(len(wanted))]), np.array([term.coef for term in self.own])
        lacking = wanted - matrix[:, :-1] @ coef
        moves = np.rint(np.linalg.lstsq(matrix, lacking)[0][:-1] / grid) * grid
        rounding = 0.1 * ROUNDING * np.abs([wanted, lacking]).max()
        if np.ptp(matrix[:, :-1] @ moves - lacking) > rounding:
            return None
        new = np.where(np.abs(coef + moves) > rounding, coef + moves, 0.0).tolist()
        by_term = {
            term: changed(term, coef=value) for term, value, move in zip(self.own, new, moves, strict=True) if move
        }
        return replace(self, terms=tuple(by_term.get(term, term) for term in self.terms))
