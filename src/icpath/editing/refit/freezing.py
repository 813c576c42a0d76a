"""Refitting only the lines that edits have changed, while all others show the values that they had."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from icpath.arrays import Floats
from icpath.editing.edits.anchors import reanchored
from icpath.editing.edits.groups import regrouped
from icpath.editing.edits.line_walls import line_walls
from icpath.editing.edits.rewriting import with_own_rule
from icpath.editing.labelled import LabelledRows
from icpath.editing.values.constraints import Held, holds
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.lines.consolidation import Line, line_key, sloped_slots, slot_groups, slot_levels
from icpath.model.lines.places import Place, factors_at, line_at, line_ends, place_in, slot_at
from icpath.model.neutral import Frozen, forbids_thin_levels, neutral_slots_of, without_neutral
from icpath.model.records import Anchor, PinnedLine
from icpath.model.scores import Score
from icpath.model.terms import Neutral, Term, changed
from icpath.solver.constraints import Constraint, Inequalities, Interval

_LEAST_FROZEN_SHARE = 0.2
_ROUNDING = 1e-8  # factors lie from 0 to 1, so a combination of them this small is none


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
        bounded = replace(before, terms=tuple(term for term in before.terms if term.is_bounded), limits=edited.limits)
        for part in bounded.parts:
            walls = line_walls(bounded, part, np.sign(part.coef))
            released.update(name for name, wall in walls if not holds(wall, part.coef))
        for part in edited.parts:
            for name, places in freed.items():
                if any(line_at(part.features[name], part.merged_on(name), at) is None for at in places):
                    released.add(name)
        return cls(before, freed, frozenset(released), shifts)

    def _lines(self, part: Score, name: str) -> tuple[list[Line], list[Line]]:
        """A feature's lines that stay as they were, and those that are to be fitted."""
        feature, merged = part.features[name], part.merged_on(name)
        own = [line for line in part.lines if line.features == (name,) and line.slots]
        if name in self.released:
            return [], own
        # A neutral line has a term of its own, so the fitted ones need neither hold it nor move it.
        idle = {slot_at(feature, at) for at in self._neutral_places(part, name)}
        named = {slot_at(feature, at) for at in self.freed.get(name, ())}
        named |= sloped_slots(feature, merged) if named else set()  # a slope must follow the end that moves
        own = [line for line in own if not idle.issuperset(line.slots)]
        free = [line for line in own if named.intersection(line.slots) or not self._was_there(part, line)]
        return [line for line in own if line not in free], free

    def _was_there(self, part: Score, line: Line) -> bool:
        """Whether it took the same values, with or without a slope as now. Levels need only have shared a line."""
        (name,), before = line.features, self.before.parts[part.index]
        feature, old, merged = part.features[name], before.features[name], before.merged_on(name)
        if feature.kind == "category":
            places = [*slot_levels(feature, line.slots), *(place_in(feature, slot) for slot in line.slots)]
            slots = {old.missing_slot if at is None else old.slot_of_level.get(at) for at in places}
            return any(slots.issubset(group) for group in slot_groups(old, merged))
        is_sloped, were_sloped = line.slots[0] in sloped_slots(feature, part.merged_on(name)), sloped_slots(old, merged)
        return any(
            line_key(old, each) == line_key(feature, line) and (each.slots[0] in were_sloped) == is_sloped
            for each in before.lines
            if each.features == (name,) and each.slots
        )

    def _is_untouched(self, part: Score, name: str) -> bool:
        def texts(each: Score) -> set[str]:
            return {term.text for term in each.terms if term.features == (name,)}

        if name in self.released or self.freed.get(name):
            return False
        return texts(part) == texts(self.before.parts[part.index])

    def _shown(self, part: Score, name: str, at: Place) -> float:
        """What the table showed at a place."""
        old = self.before.parts[part.index]
        return old.added_at(name, at) - old.shifts[name]

    def prepared(self, model: AdditiveModel, rows: LabelledRows) -> AdditiveModel:
        """With terms that let the free lines move by themselves, and anchors on lines that stay."""
        for index in range(len(model.parts)):
            for name in [name for name in model.names if not self._is_untouched(model.parts[index], name)]:
                model = self._anchored(self._untied(model, index, name, rows), index, name)
        return model

    def _untied(self, model: AdditiveModel, index: int, name: str, rows: LabelledRows) -> AdditiveModel:
        part, feature = model.parts[index], model.feature(name)
        if feature.kind == "category" and self._lines(part, name)[1] and _has_dependent_lines(part, feature):
            model = regrouped(model, name, [], rows.under(self.before))
            part, feature = model.parts[index], model.feature(name)
        for line in self._tied(part, name):
            if not any(map(model.keeps, part.merged_on(name))) or feature.kind != "category":
                model = with_own_rule(model, model.feature(name), line.slots[0], part.label, needed=True)
        return model

    def _tied(self, part: Score, name: str) -> list[Line]:
        """The lines of missing values and codes that are to stay, but have just the terms of a line that is not."""
        feature, (same, free) = part.features[name], self._lines(part, name)
        moving = {factors_at(feature, part.terms, at).tobytes() for line in free for at in line_ends(feature, line)}
        outside = (line for line in same if line.slots[0] >= feature.n_main)
        return [
            line for line in outside if factors_at(feature, part.terms, *line_ends(feature, line)).tobytes() in moving
        ]

    def _places(self, part: Score, name: str) -> list[Place]:
        """Where the table is to show what it did. What the user grouped with a line that moves, goes with it."""
        tied = self._tied(part, name)
        same = (line for line in self._lines(part, name)[0] if line not in tied)
        return [at for line in same for at in line_ends(part.features[name], line)]

    def _can_anchor(self, part: Score, name: str) -> bool:
        """Whether an ordinary line stays. One of missing values is too slight to hold the level of all the others."""
        feature = part.features[name]
        return any(slot_at(feature, at) < feature.n_main for at in self._places(part, name))

    def _anchored(self, model: AdditiveModel, index: int, name: str) -> AdditiveModel:
        part, feature = model.parts[index], model.feature(name)
        anchor, places = part.anchors.get(name), self._places(part, name)
        if not self._can_anchor(part, name) or (anchor and anchor.is_base):
            return model
        origin, shown = _origin(part, name)
        for at in places:
            if (factors_at(feature, part.terms, at) == origin).all() and math.isclose(
                self._shown(part, name, at), shown
            ):
                return model
        at = min(places, key=lambda each: abs(self._shown(part, name, each)))
        return reanchored(model, Anchor(name, at, self._shown(part, name, at), part.label))

    def frozen_features(self, model: AdditiveModel) -> set[str]:
        """Those with a line that stays."""
        return {name for part in model.parts for name in model.names if self._places(part, name)}

    def keeps_level(self, model: AdditiveModel, part: Score) -> bool:
        """The table's first line stays too, unless a feature or a term that stands by itself comes, goes or moves."""
        old = self.before.parts[part.index]

        def wholes(each: Score) -> set[object]:
            return {term.features if term.merges else term.text for term in each.terms}

        lined = (name for name in model.names if part.merged_on(name))
        return (
            wholes(old) == wholes(part)
            and not any(self.released.intersection(term.features) for term in part.terms)
            and all(self._is_untouched(part, name) or self._can_anchor(part, name) for name in lined)
        )

    def keeps_baseline(self, model: AdditiveModel) -> bool:
        """New lines are fitted against the frozen ones, which stand for the baseline only if they hold enough rows."""
        part, least = model.parts[0], _LEAST_FROZEN_SHARE * model.training.tally.weight
        touched = (name for name in model.names if part.merged_on(name) and not self._is_untouched(part, name))
        return self.keeps_level(model, part) and all(
            sum(line.tally.weight for line in self._lines(part, name)[0]) >= least for name in touched
        )

    def held(self, model: AdditiveModel, part: Score, rows: LabelledRows) -> Held:
        count, old = len(part.terms), self.before.parts[part.index]
        values, leeway, constraints = np.full(count, np.nan), [np.zeros((count, 0))], list[Constraint]()
        known, start = {term.text: term.coef for term in old.terms}, np.zeros(count)
        for at, term in enumerate(part.terms):
            if term.merges and self._is_untouched(part, term.features[0]):
                values[at] = known.get(term.text, term.coef)
            elif not term.merges and term.text in known and not self.released.intersection(term.features):
                values[at] = known[term.text]
            elif not term.merges:
                leeway.append(np.eye(count)[:, [at]])
        for name in (name for name in model.names if part.merged_on(name) and not self._is_untouched(part, name)):
            own = [at for at, term in enumerate(part.terms) if term.merges and term.features == (name,)]
            matrix, wanted = self._equations(part, name)
            free = linalg.null_space(matrix[:, own], _ROUNDING) if len(wanted) else np.eye(len(own))
            leeway.append(np.eye(count)[:, own] @ free)
            if len(wanted):
                start[own] = np.linalg.lstsq(matrix[:, own], wanted, _ROUNDING)[0]
                if np.abs(matrix @ start - wanted).max() > _ROUNDING * np.abs(wanted).max():
                    raise ConstraintError(
                        f"The other lines of {name!r} share terms with those that change, so they cannot be frozen."
                    )
                solved = _snapped(model, start[own], wanted)
                values[own] = np.where(np.abs(free).max(axis=1, initial=0) < _ROUNDING, solved, np.nan)
                walls = sparse.csr_array(np.vstack([matrix, -matrix]))
                constraints.append(Inequalities(walls, np.r_[wanted, -wanted], f"the frozen lines of {name!r}"))
        for features in dict.fromkeys(term.features for term in part.terms):
            (fixed,) = (np.array([term.features == features for term in part.terms]) & ~np.isnan(values)).nonzero()
            name = f"the frozen lines of {' and '.join(map(repr, features))}"
            constraints.append(Interval(fixed, values[fixed], values[fixed], name))
        level = None
        if self.keeps_level(model, part):
            origins = [_origin(part, name) for name in part.anchors]
            level = sum((each for each, _ in origins), np.zeros(count)), old.base + sum(each for _, each in origins)
        start = np.where(np.isnan(values), start, values)
        return Held(
            tuple(constraints),
            values,
            start,
            np.hstack(leeway),
            level,
            self.shifts[part.index],
            self._beside(part, rows),
        )

    def _equations(self, part: Score, name: str) -> tuple[Floats, Floats]:
        (origin, shown), places = _origin(part, name), self._places(part, name)
        matrix = np.array([factors_at(part.features[name], part.terms, at) - origin for at in places])
        wanted = np.array([self._shown(part, name, at) - shown for at in places])
        matrix = matrix.reshape(len(places), len(part.terms))
        matrix[np.abs(matrix) < 1e-12] = 0
        counts = matrix.any(axis=1) | (np.abs(wanted) > _ROUNDING)
        return matrix[counts], wanted[counts]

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
                    shown = old.added_at(name, at) - self.before.parts[part.index].shifts[name]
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


def _origin(part: Score, name: str) -> tuple[Floats, float]:
    """The factors at the place from which the table counts a feature's lines, and what it shows there."""
    if anchor := part.anchors.get(name):
        return factors_at(part.features[name], part.terms, anchor.at), anchor.score
    return np.zeros(len(part.terms)), 0.0


def _snapped(model: AdditiveModel, values: Floats, wanted: Floats) -> Floats:
    if model.points:
        return np.asarray(np.rint(values / model.points.unit) * model.points.unit + 0.0)
    return np.where(np.abs(values) < 1e-11 * np.abs(wanted).max(), 0.0, values)


def _has_dependent_lines(part: Score, feature: Feature) -> bool:
    """Whether overlapping sets of levels make more lines than their rules can move apart."""
    own = [rule.by_slot(feature)[: feature.n_main] for rule in part.rules_on(feature.name)]
    rows = np.unique(np.c_[np.ones(feature.n_main), np.reshape(own, (len(own), feature.n_main, 2))[..., 0].T], axis=0)
    return bool(np.linalg.matrix_rank(rows) < len(rows))
