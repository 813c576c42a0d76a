"""Refitting only the lines that edits have changed, while all others show the values that they had."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icpath.arrays import Floats
from icpath.editing.edits.anchors import reanchored
from icpath.editing.edits.groups import regrouped
from icpath.editing.edits.line_walls import line_walls
from icpath.editing.labelled import LabelledRows
from icpath.editing.values.constraints import Held, equalities, holds, spread_over
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.lines.consolidation import Line, slot_groups, slot_levels
from icpath.model.lines.places import Place, place_in, slot_at
from icpath.model.lines.shape import ROUNDING, Shape
from icpath.model.neutral import Frozen, forbids_thin_levels, neutral_slots_of, without_neutral
from icpath.model.records import Anchor, PinnedLine
from icpath.model.scores import Score
from icpath.model.terms import Neutral, Term, changed
from icpath.solver.constraints import Constraint, Interval

_LEAST_FROZEN_SHARE = 0.2


def broken_limits(before: AdditiveModel, edited: AdditiveModel) -> set[str]:
    """The features whose present values break a favoured range or a largest step of the edited model."""
    bounded = replace(
        before, terms=tuple(term for term in before.fitted_terms if term.is_bounded), limits=edited.limits
    )
    return {
        name
        for part in bounded.parts
        for name, wall in line_walls(bounded, part, np.sign(part.coef))
        if not holds(wall, part.coef)
    }


@dataclass(frozen=True, eq=False)
class _Lines:
    """One feature's lines in one score, as they were and as the edits leave them.

    `named` are the slots that the edits name, and `neutral` those of neutral lines that they leave alone.
    """

    old: Shape | None
    new: Shape
    named: set[int]
    neutral: set[int]

    @cached_property
    def is_untouched(self) -> bool:
        if self.old is None or self.named:
            return False
        return {term.text for term in self.old.own} == {term.text for term in self.new.own}

    @cached_property
    def free(self) -> list[Line]:
        """Those that are to be fitted. A slope must follow the end that moves."""
        named = self.named | self.new.sloped_slots if self.named else set()
        return [line for line in self._fitted if named.intersection(line.slots) or not self._was_there(line)]

    @cached_property
    def same(self) -> list[Line]:
        return [line for line in self._fitted if line not in self.free]

    @cached_property
    def _fitted(self) -> list[Line]:
        """A neutral line has a term of its own, so the fitted ones need neither hold it nor move it."""
        return [line for line in self.new.lines if not self.neutral.issuperset(line.slots)]

    def _was_there(self, line: Line) -> bool:
        """Whether it took the same values, with or without a slope as now. Levels need only have shared a line."""
        old, feature = self.old, self.new.feature
        if old is None:
            return False
        if feature.kind == "category":
            places = [*slot_levels(feature, line.slots), *(place_in(feature, slot) for slot in line.slots)]
            slots = {old.feature.missing_slot if at is None else old.feature.slot_of_level.get(at) for at in places}
            return any(slots.issubset(group) for group in slot_groups(old.feature, old.own))
        return self.new.key_of(line) in self._old_keys

    @cached_property
    def _old_keys(self) -> set[object]:
        return set(map(self.old.key_of, self.old.lines)) if self.old else set()

    @cached_property
    def tied(self) -> list[Line]:
        """Those of missing values and codes that are to stay, but have just the terms of a line with another value."""
        shape, count = self.new, self.new.feature.n_main
        moving = {shape.factors(at).tobytes() for line in self.free for at in shape.ends(line)}
        places = [at for line in self.same if line.slots[0] < count for at in shape.ends(line)]
        staying = {shape.factors(at).tobytes(): at for at in places}

        def is_tied(at: Place) -> bool:
            factors = shape.factors(at).tobytes()
            twin = staying.get(factors, at)
            return factors in moving or (self.old is not None and self.old.shown_at(twin) != self.old.shown_at(at))

        return [line for line in self.same if line.slots[0] >= count and is_tied(*shape.ends(line))]

    @cached_property
    def frozen(self) -> dict[Place, float]:
        """What the table is to go on showing, by place. What the user grouped with a line that moves, goes with it."""
        places = (at for line in self.same if line not in self.tied for at in self.new.ends(line))
        return {at: self.old.shown_at(at) for at in places} if self.old else {}

    @property
    def can_anchor(self) -> bool:
        """Whether an ordinary line stays. One of missing values is too slight to hold the level of all the others."""
        return any(slot_at(self.new.feature, at) < self.new.feature.n_main for at in self.frozen)

    def new_anchor(self) -> Anchor | None:
        """One on a line that stays, unless the table counts from such a line already."""
        shape = self.new
        if not self.can_anchor or (shape.anchor and shape.anchor.is_base):
            return None
        for at, value in self.frozen.items():
            factors, constant = shape.shown_factors(at)
            if not factors.any() and math.isclose(value, constant):
                return None
        at = min(self.frozen, key=lambda each: abs(self.frozen[each]))
        return Anchor(shape.name, at, self.frozen[at], shape.label)


@dataclass(frozen=True, eq=False)
class Freeze:
    """What is to stay of the model `lined`.

    Attributes
    ----------
    freed : mapping
        By feature, places whose lines the edits name.
    released : set of str
        Features that are refitted as a whole.
    shifts : list of float
        How far each score's level is off on the rows of this refit.
    """

    lined: AdditiveModel
    freed: Mapping[str, Collection[Place]]
    released: frozenset[str]
    shifts: Sequence[float]

    @cached_property
    def before(self) -> AdditiveModel:
        """Its fitted terms."""
        return without_neutral(self.lined)

    @classmethod
    def of(
        cls,
        before: AdditiveModel,
        edited: AdditiveModel,
        freed: Mapping[str, Collection[Place]],
        shifts: Sequence[float],
    ) -> "Freeze":
        """A feature is released if it is new, has a new direction, breaks a new limit, or is pinned on a slope."""
        directions = {feature.name: feature.direction for feature in before.features}
        released = {each.name for each in edited.features if directions.get(each.name) != each.direction}
        for part in edited.parts:
            released.update(name for name in freed if any(part.shapes[name].line_at(at) is None for at in freed[name]))
        return cls(before, freed, frozenset(released | broken_limits(before, edited)), shifts)

    def _lines(self, part: Score, name: str) -> _Lines:
        new = part.shapes[name]
        old = None if name in self.released else self.before.parts[part.index].shapes[name]
        named = {slot_at(new.feature, at) for at in self.freed.get(name, ())}
        return _Lines(old, new, named, {slot_at(new.feature, at) for at in self._neutral_places(part, name)})

    def _touched(self, part: Score) -> list[_Lines]:
        found = (self._lines(part, name) for name in part.features if part.merged_on(name))
        return [lines for lines in found if not lines.is_untouched]

    def prepared(self, model: AdditiveModel, rows: LabelledRows) -> AdditiveModel:
        """With terms that let the free lines move by themselves, and anchors on lines that stay."""
        for index in range(len(model.parts)):
            for name in [lines.new.name for lines in self._touched(model.parts[index])]:
                model = self._untied(model, index, name, rows)
                if anchor := self._lines(model.parts[index], name).new_anchor():
                    model = reanchored(model, anchor)
        return model

    def _untied(self, model: AdditiveModel, index: int, name: str, rows: LabelledRows) -> AdditiveModel:
        lines = self._lines(model.parts[index], name)
        is_category = lines.new.feature.kind == "category"
        if is_category and lines.free and _has_dependent_lines(lines.new):
            model = regrouped(model, name, [], rows.under(self.before))
            lines = self._lines(model.parts[index], name)
        if not lines.tied or (is_category and any(map(model.keeps, lines.new.own))):
            return model
        return model.with_shape(model.shape(name, lines.new.label).untied([line.slots[0] for line in lines.tied]))

    def frozen_features(self, model: AdditiveModel) -> set[str]:
        """Those with a line that stays."""
        return {name for part in model.parts for name in model.names if self._lines(part, name).same}

    def keeps_level(self, model: AdditiveModel, part: Score) -> bool:
        """The table's first line stays too, unless a feature or a term that stands by itself comes, goes or moves."""

        def wholes(each: Score) -> set[object]:
            return {term.features if term.merges else term.text for term in each.terms}

        return (
            wholes(self.before.parts[part.index]) == wholes(part)
            and not any(self.released.intersection(term.features) for term in part.terms)
            and all(lines.can_anchor for lines in self._touched(part))
        )

    def keeps_baseline(self, model: AdditiveModel) -> bool:
        """New lines are fitted against the frozen ones, which stand for the baseline only if they hold enough rows."""
        part, least = without_neutral(model).parts[0], _LEAST_FROZEN_SHARE * model.training.tally.weight
        frozen_weights = (sum(line.tally.weight for line in lines.same) for lines in self._touched(part))
        return self.keeps_level(model, part) and all(weight >= least for weight in frozen_weights)

    def held(self, model: AdditiveModel, part: Score, rows: LabelledRows) -> Held:
        old, touched = self.before.parts[part.index], self._touched(part)
        known = {term.text: term.coef for term in old.terms if not self.released.intersection(term.features)}
        values = np.array([known.get(term.text, np.nan) for term in part.terms])
        start, leeway, constraints = np.nan_to_num(values), np.diag(np.isnan(values) * 1.0), list[Constraint]()
        for lines in touched:
            shape, frozen = lines.new, ([*lines.frozen], [*lines.frozen.values()])
            if (solved := shape.solved(*frozen)) is None:
                raise ConstraintError(
                    f"The other lines of {shape.name!r} share terms with those that change, so they cannot be frozen."
                )
            own, (matrix, wanted) = part.places_of(shape), shape.equations(*frozen)
            start[own], leeway[np.ix_(own, own)] = solved
            is_decided = np.abs(solved.freedom).max(axis=1) < ROUNDING
            values[own] = np.where(is_decided, _snapped(model, solved.coef, wanted), np.nan)
            # Equations that repeat each other, or what is decided, may differ in the last digit and stop the solver.
            ties = np.unique(matrix * ~is_decided, axis=0)
            if len(ties := ties[ties.any(axis=1)]):
                constraints.append(equalities(spread_over(part, shape, ties), ties @ solved.coef, _name((shape.name,))))
        for features in dict.fromkeys(term.features for term in part.terms):
            (fixed,) = (np.array([term.features == features for term in part.terms]) & ~np.isnan(values)).nonzero()
            constraints.append(Interval(fixed, values[fixed], values[fixed], _name(features)))
        return Held(
            constraints=tuple(constraints),
            values=values,
            start=np.where(np.isnan(values), start, values),
            leeway=leeway,
            level=_level(part, old.base) if self.keeps_level(model, part) else None,
            shift=self.shifts[part.index],
            beside=self._beside(part, rows),
        )

    def neutral_lines(self, model: AdditiveModel) -> Frozen:
        """Those of an edited model that stay where they were."""
        found = []
        for part, old in zip(model.parts, self.lined.parts, strict=True):
            for name in model.names:
                anchor = part.anchors.get(name)
                for at in self._neutral_places(part, name):
                    if slot_at(part.features[name], at) < part.features[name].n_main and forbids_thin_levels(
                        model, name
                    ):
                        continue
                    shown = old.shapes[name].added_at(at) - self.before.parts[part.index].shifts[name]
                    against, origin = ((anchor.at,), anchor.score) if anchor else ((), 0.0)
                    found.append(PinnedLine(name, at, shown - origin, part.label, against))
        return Frozen(set(model.names) - self.released, found)

    def _neutral_places(self, part: Score, name: str) -> list[Place]:
        """One on each of a feature's neutral lines that the edits leave alone."""
        if name in self.released:
            return []
        old, feature = self.lined.parts[part.index], part.features[name]
        slots = sorted(neutral_slots_of(old, old.features[name]))
        named = {slot_at(feature, at) for at in self.freed.get(name, ())}
        places = (place_in(old.features[name], slot) for slot in slots)
        return [at for at in places if slot_at(feature, at) not in named]

    def _beside(self, part: Score, rows: LabelledRows) -> Floats | None:
        """What the neutral lines that stay added to each row's score."""
        old, added = self.lined.parts[part.index], None
        for rule in (rule for rule in old.rules if isinstance(rule, Neutral) and rule.features[0] in part.features):
            feature = old.features[rule.features[0]]
            slots = {slot_at(feature, at) for at in self._neutral_places(part, feature.name)}
            if any(rule.by_slot(feature)[slot][0] for slot in slots):
                own = rule.coef * old.term_values(rule, rows.batch.table)
                added = own if added is None else added + own
        return added


def started(model: AdditiveModel, held: Collection[Held]) -> AdditiveModel:
    """With each coefficient that the frozen lines decide at its value."""

    def terms() -> Iterator[Term]:
        for part, own in zip(model.parts, held, strict=True):
            for term, value in zip(part.terms, own.values.tolist(), strict=True):
                yield term if math.isnan(value) else changed(term, coef=value)

    return replace(model, terms=tuple(terms()))


def _name(features: Sequence[str]) -> str:
    return f"the frozen lines of {' and '.join(map(repr, features))}"


def _level(part: Score, base: float) -> tuple[Floats, float]:
    """As `Held` takes it, for a table whose first line is to show `base`."""
    factors = np.zeros(len(part.terms))
    for name, anchor in part.anchors.items():
        factors[part.places_of(part.shapes[name])] = part.shapes[name].factors(anchor.at)
    return factors, base + sum(anchor.score for anchor in part.anchors.values())


def _snapped(model: AdditiveModel, values: Floats, wanted: Floats) -> Floats:
    if model.points:
        return np.asarray(np.rint(values / model.points.unit) * model.points.unit + 0.0)
    return np.where(np.abs(values) < 1e-11 * np.abs(wanted).max(initial=0), 0.0, values)


def _has_dependent_lines(shape: Shape) -> bool:
    """Whether overlapping sets of levels make more lines than their rules can move apart."""
    places = (place_in(shape.feature, slot) for slot in range(shape.feature.n_main))
    rows = np.unique([[1.0, *shape.factors(at)] for at in places], axis=0)
    return bool(np.linalg.matrix_rank(rows) < len(rows))
