"""One score of a model: its terms, on rows and as lines.

Rules are set apart here, because the kernels score them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import RowError, listed
from icpath.model.features import Feature, SlottedRows
from icpath.model.formulas import Formula, Lookup
from icpath.model.lines.consolidation import Line, sloped_slots, slot_groups, slot_scores, slots_text
from icpath.model.lines.places import factors_at
from icpath.model.lines.shape import ROUNDING, Shape
from icpath.model.packing import PackedRules
from icpath.model.records import Anchor, PinnedLine, Presentation, Wording
from icpath.model.summaries import Tally
from icpath.model.terms import Neutral, Rule, Term, pack_rules
from icpath.tables.columns import Level, Numbers
from icpath.tables.frames import Table


@dataclass(frozen=True, eq=False)
class Score:
    """All of a model, unless there are three or more classes. `features` are the whole model's, by name.

    `collar` holds the least and the greatest score, any offset aside. An open end is infinite.
    """

    index: int
    label: Level | None
    intercept: float
    terms: tuple[Term, ...]
    features: dict[str, Feature]
    tally: Tally
    presentation: Presentation
    collar: tuple[float, float] | None = None

    @cached_property
    def coef(self) -> Floats:
        return np.array([term.coef for term in self.terms], dtype=float)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(term for term in self.terms if isinstance(term, Rule))

    @cached_property
    def size(self) -> int:
        """How many of its terms a budget counts."""
        return sum(not isinstance(term, Neutral) for term in self.terms)

    @cached_property
    def slopes(self) -> tuple[Term, ...]:
        """The terms that are not rules."""
        return tuple(term for term in self.terms if not isinstance(term, Rule))

    @cached_property
    def packed(self) -> PackedRules:
        return pack_rules(list(self.features.values()), self.rules)

    @cached_property
    def _rule_coef(self) -> Floats:
        return np.array([rule.coef for rule in self.rules], dtype=float)

    @cached_property
    def anchors(self) -> dict[str, Anchor]:
        own = (each for each in self.presentation.anchors if each.label == self.label)
        return {each.feature: each for each in own if each.feature in self.features}

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Each feature's, to be read. Those of `AdditiveModel.shape` can be changed, as they know the other scores."""
        terms: dict[str, list[Term]] = {name: [] for name in self.features}
        for term in self.terms:
            for name in term.features:
                terms[name].append(term)
        return {
            name: Shape(feature, tuple(terms[name]), self.label, self.anchors.get(name))
            for name, feature in self.features.items()
        }

    def places_of(self, shape: Shape) -> list[int]:
        """Where a shape's own terms stand among this score's."""
        return [at for at, term in enumerate(self.terms) if term.merges and term.features == (shape.name,)]

    def pin_factors(self, pin: PinnedLine) -> Floats:
        """How much of each term's coefficient counts towards what a pin holds."""
        here, *there = (factors_at(self.features[pin.feature], self.terms, at) for at in (pin.at, *pin.against))
        factors = here - sum(there)
        return np.where(np.abs(factors) < ROUNDING, 0.0, factors)

    @cached_property
    def shifts(self) -> dict[str, float]:
        """For each feature, what the table takes from all its lines and adds to its first line."""
        return {name: self.shapes[name].shift if name in self.anchors else 0.0 for name in self.features}

    @cached_property
    def _wordings(self) -> dict[tuple[str, str], Wording]:
        return {(each.feature, each.line): each for each in self.presentation.wordings}

    def wording(self, name: str, text: str = "") -> Wording:
        """For a feature's line with this text. What the line lacks, it takes from the feature."""
        line, whole = (self._wordings.get((name, key), Wording(name)) for key in (text, ""))
        return Wording(name, text, line.label or whole.label, line.code or whole.code)

    def slot_wordings(self, feature: Feature) -> list[Wording]:
        """That of the line on which each slot is scored."""
        texts = {slot: line.text for line in self.lines if line.features == (feature.name,) for slot in line.slots}
        slots = (feature.fallback if slot in feature.unseen else slot for slot in range(feature.missing_slot + 1))
        return [self.wording(feature.name, texts.get(slot, "")) for slot in slots]

    @property
    def base(self) -> float:
        """The score of the table's first line."""
        return self.intercept + sum(self.shifts.values())

    def term_values(self, term: Term, table: Table) -> Floats:
        values = term.values(self.features, table)
        if not np.isfinite(values).all():
            cure = f"Make any infinity in {listed(term.features)} a missing value."
            raise RowError(f"The term {term.text} is not finite in", np.argmin(np.isfinite(values)), f". {cure}")
        return values

    def values(self, rows: SlottedRows, offset: Floats | None = None) -> Floats:
        return self.collared(self.sums(rows), offset) if self.collar else self.sums(rows, offset)

    def collared(self, sums: Floats, offset: Floats | None = None) -> Floats:
        """Scores from sums of the intercept and the terms."""
        scores = sums.clip(*self.collar) if self.collar else sums
        return scores if offset is None else scores + offset

    def collar_change(self, rows: SlottedRows) -> Floats:
        """What any collar adds to each row's score."""
        sums = self.sums(rows)
        return self.collared(sums) - sums

    def sums(self, rows: SlottedRows, offset: Floats | None = None) -> Floats:
        """The scores without any collar."""
        scores = self.packed.scores(rows.slots, self._rule_coef, self.intercept, offset)
        for term in self.slopes:
            scores += term.coef * self.term_values(term, rows.table)
        return scores

    @cached_property
    def rule_shares(self) -> tuple[PackedRules, Floats, Array]:
        """Each rule once for each of its features, that feature's share of its coefficient, and its place."""
        places = {name: place for place, name in enumerate(self.features)}
        found = [(at, places[name], len(rule.features)) for at, rule in enumerate(self.rules) for name in rule.features]
        chosen, owners, counts = np.array(found, dtype=np.int64).reshape(-1, 3).T
        return self.packed[chosen], self._rule_coef[chosen] / counts, owners.copy()

    def slope_shares(self, table: Table) -> Floats | None:
        """What the other terms add through each feature, by feature and row. None if there are none."""
        if not self.slopes:
            return None
        shares = np.zeros((len(self.features), table.rows))
        by_name = dict(zip(self.features, shares, strict=True))
        for term in self.slopes:
            added = term.coef / len(term.features) * self.term_values(term, table)
            for name in term.features:
                by_name[name] += added
        return shares

    def by_feature(self, rows: SlottedRows) -> list[Floats]:
        """What each feature adds to each row's score. A term on two features gives half to each."""
        (rules, coef, owners), others = self.rule_shares, self.slope_shares(rows.table)
        own = [rules[owners == place].scores(rows.slots, coef[owners == place]) for place in range(len(rows.slots))]
        return own if others is None else list(others + own)

    def shown_by_feature(self, rows: SlottedRows) -> list[Floats]:
        """The same as the table has it, to be added to `base`."""
        return [own - shift for own, shift in zip(self.by_feature(rows), self.shifts.values(), strict=True)]

    def rules_on(self, name: str) -> list[Rule]:
        """On that feature alone."""
        return [term for term in self.merged_on(name) if isinstance(term, Rule)]

    def merged_on(self, name: str) -> list[Term]:
        """The rules and ramps that make that feature's lines."""
        return self.shapes[name].own if name in self.features else []

    def bounded_on(self, name: str) -> list[Term]:
        """The rules and ramps that use that feature, alone or in a pair."""
        return [term for term in self.shapes[name].terms if term.is_bounded]

    def slopes_on(self, name: str) -> list[Term]:
        return [term for term in self.shapes[name].terms if len(term.features) == 1 and not isinstance(term, Rule)]

    def curve(self, feature: Feature, values: Floats) -> Floats:
        """What the terms on a number or a date alone add at these values of it."""
        table = Table([feature.name], len(values), lambda _, name: Numbers(name, values, feature.kind == "date"))
        own = [term for term in self.terms if term.features == (feature.name,)]
        return sum((term.coef * self.term_values(term, table) for term in own), np.zeros(len(values)))

    def _own_line(self, term: Term) -> Line:
        tally = term.summary.tally if term.summary else self.tally
        return Line(term.features, term.line_text(self.features), term.coef, tally, term=term)

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """Each feature's lines, then those of the terms on two features."""
        lines: list[Line] = []
        for name, feature in self.features.items():
            apart, steps = [term for term in self.slopes_on(name) if not term.merges], self.shapes[name].lines
            lines += map(self._own_line, apart)
            lines += [
                line for line in steps if not apart or line.score or len(line.slots) < feature.n_main or line.slots[0]
            ]
        return (*lines, *(self._own_line(term) for term in self.terms if len(term.features) > 1))

    def slot_texts(self, feature: Feature) -> dict[int, str]:
        """For each slot, the widest interval or set of levels in which all the feature's terms keep one form."""
        own = [term for term in self.terms if feature.name in term.features]
        groups, sloped = slot_groups(feature, own), sloped_slots(feature, own)
        texts = {slot: slots_text(feature, group, is_sloped=slot in sloped) for group in groups for slot in group}
        if (apart := [term for term in own if not term.is_bounded]) and len(groups[0]) == feature.n_main:
            line = apart[0].line_text(self.features)
            texts = {slot: line if slot < feature.n_main else f"{text}, with {line}" for slot, text in texts.items()}
        return texts

    def summands(self, unit: float | None = None) -> list[Formula]:
        """Formulas that add up to the score less its `base`, or with a `unit` to whole points."""

        def value(score: float) -> float:
            return score if unit is None else round(score / unit)

        merged = [
            Lookup(feature, tuple(value(score - self.shifts[name]) for score in slot_scores(feature, rules)))
            for name, feature in self.features.items()
            if (rules := self.rules_on(name)) or self.shifts[name]
        ]
        others = (term for term in self.terms if not (term.merges and isinstance(term, Rule)))
        return [*merged, *(value(term.coef) * term.formula(self.features) for term in others)]
