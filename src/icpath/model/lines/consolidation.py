"""Consolidation: a feature's overlapping rules and ramps as disjoint lines with the same scores."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from icpath.model.conditions import interval_text, levels_text, name_text
from icpath.model.features import OTHER, Feature
from icpath.model.ramps import span_text
from icpath.model.summaries import Tally
from icpath.model.terms import Rule, Term
from icpath.tables.columns import Level

MOST_LEVELS_SHOWN, _LEVELS_SHOWN_OF_MANY = 64, 5
NO_DATA, FEW_ROWS = "no data", "few rows"


@dataclass(frozen=True)
class Line:
    """One line of the table: some slots of one feature, or a term that stands by itself.

    Attributes
    ----------
    score : float
        On a sloped line, that at its lower end.
    slots : tuple of int
        A row is on one such line of each feature.
    takes_unseen : bool
        Whether values that training never met are scored here.
    term : Term or None
        Any term that does not merge.
    rise : float
        What the score gains from the line's lower end to its upper end.
    evidence : {"", "no data", "few rows"}
        Set on a neutral line whose training rows were too few to estimate it.
    bounds : tuple
        The cuts below and above it. Each is None where it is open, or is no interval.
    levels : tuple
        Those that it names, and any special codes.
    """

    features: tuple[str, ...]
    text: str
    score: float
    tally: Tally
    slots: tuple[int, ...] = ()
    takes_unseen: bool = False
    term: Term | None = None
    rise: float = 0.0
    evidence: str = ""
    bounds: tuple[float | None, float | None] = None, None
    levels: tuple[Level, ...] = ()

    @property
    def end_scores(self) -> tuple[float, float]:
        return self.score, self.score + self.rise

    @property
    def is_starred(self) -> bool:
        """Whether it takes unseen values beside those that its text names."""
        return self.takes_unseen and self.evidence != NO_DATA

    @property
    def is_step(self) -> bool:
        """Whether `score` is added as it is."""
        return not self.rise and (self.term is None or isinstance(self.term, Rule))

    @property
    def is_per_unit(self) -> bool:
        return self.term is not None and not self.term.is_bounded


def slot_scores(feature: Feature, terms: Sequence[Term], *, upper: bool = False) -> list[float]:
    """What the terms that merge into this feature's lines add at the lower, or upper, end of each slot."""
    own = [(term.by_slot(feature), term.coef) for term in terms if term.merges and term.features[0] == feature.name]
    slots = range(feature.missing_slot + 1)
    return [sum((coef * values[slot][upper] for values, coef in own), 0.0) for slot in slots]


def slot_groups(feature: Feature, terms: Sequence[Term]) -> list[tuple[int, ...]]:
    """The seen slots, joined where none of these terms tells them apart or bends between them."""
    by_term = [term.by_slot(feature) for term in terms]

    def answers(slot: int) -> tuple[float | None, ...]:
        return tuple(low if low == high else None for low, high in (values[slot] for values in by_term))

    if feature.kind == "category":
        joined: dict[tuple[float | None, ...], list[int]] = {}
        for slot in range(feature.n_main):
            joined.setdefault(answers(slot), []).append(slot)
        groups = list(map(tuple, joined.values()))
    else:
        groups = [tuple(run) for _, run in itertools.groupby(range(feature.n_main), answers)]
    groups += [(slot,) for slot in range(feature.n_main, feature.missing_slot + 1)]
    if feature.has_other_slot:  # new levels and missing values share a line if neither has rows
        last_two = feature.missing_slot - 1, feature.missing_slot
        is_alike = answers(last_two[0]) == answers(last_two[1])
        if is_alike and feature.neutral_slots.issuperset(last_two) and not feature.tallies[-1].weight:
            groups[-2:] = [last_two]
    return [slots for slots in groups if slots[0] not in feature.unseen]


def slot_bounds(feature: Feature, slots: Sequence[int]) -> tuple[float | None, float | None]:
    """The cuts below and above a run of intervals; None where it is open, or is no interval."""
    first, last = slots[0], slots[-1]
    if not feature.is_numeric or first >= feature.n_main:
        return None, None
    return feature.cuts[first - 1] if first else None, feature.cuts[last] if last < len(feature.cuts) else None


def slot_levels(feature: Feature, slots: Sequence[int]) -> list[Level]:
    """The named levels or special codes of some slots."""
    codes = [code for slot, code in enumerate(feature.special, feature.n_main) if slot in slots]
    return [level for slot in slots if slot < len(feature.groups) for level in feature.groups[slot]] + codes


def _evidence(feature: Feature, slots: Sequence[int]) -> str:
    """What a neutral line says of its training rows, if they were too few to estimate it."""
    if all(map(feature.has_no_data, slots)):
        return NO_DATA
    is_thin = all(slot in feature.neutral_slots and feature.is_thin(slot) for slot in slots)
    return FEW_ROWS if is_thin and any(feature.tallies[slot].weight for slot in slots) else ""


def slots_text(feature: Feature, slots: Sequence[int], *, is_sloped: bool = False) -> str:
    first, last = slots[0], slots[-1]
    if first == feature.missing_slot:
        return f"{name_text(feature.name)} is missing"
    if feature.has_other_slot and first == feature.other_slot:
        return f"{name_text(feature.name)} in {{{OTHER}{', missing' if last == feature.missing_slot else ''}}}"
    levels, is_date = slot_levels(feature, slots), feature.kind == "date"
    if first >= feature.n_main:
        kind = f"special, {NO_DATA}" if feature.has_no_data(first) else "special"
        return f"{levels_text(feature.name, levels)} ({kind})"
    if feature.is_numeric:
        low, high = slot_bounds(feature, slots)
        if is_sloped and low is not None and high is not None:
            return span_text(feature.name, low, high, is_date)
        return interval_text(feature.name, low, high, is_date, feature.closed)
    shown = levels if len(levels) <= MOST_LEVELS_SHOWN else levels[:_LEVELS_SHOWN_OF_MANY]
    more = f" and {len(levels) - len(shown):,} more" if len(shown) < len(levels) else ""
    return levels_text(feature.name, shown, other=last == len(feature.groups)) + more


def line_key(feature: Feature, line: Line) -> tuple[object, ...]:
    """The values that a feature's line takes, by which it is known again after an edit."""
    slots = line.slots
    kinds = feature.missing_slot in slots, feature.other_slot in slots
    return slot_bounds(feature, slots), frozenset(slot_levels(feature, slots)), *kinds


def sloped_slots(feature: Feature, terms: Sequence[Term]) -> set[int]:
    """Those within which some of these terms change."""
    return {slot for term in terms for slot, (low, high) in enumerate(term.by_slot(feature)) if low != high}


def _slot_of_unseen(feature: Feature) -> int | None:
    """Where levels that training never met are scored; if there can be none, such missing values."""
    if feature.unseen or feature.other_slot is not None or (feature.thin_below is None and not feature.is_numeric):
        return feature.fallback
    return None if feature.met_missing else feature.missing_slot


def feature_lines(feature: Feature, terms: Sequence[Term]) -> list[Line]:
    """The lines of one score's terms that merge on this feature."""
    scores, ends = slot_scores(feature, terms), slot_scores(feature, terms, upper=True)
    groups = slot_groups(feature, terms)
    if feature.kind == "category":
        groups.sort(key=lambda slots: (max(slots[0], feature.n_main - 1), scores[slots[0]]))
    return [
        Line(
            (feature.name,),
            slots_text(feature, slots, is_sloped=ends[slots[-1]] != scores[slots[0]]),
            scores[slots[0]],
            Tally.sum(feature.tallies[slot] for slot in slots),
            slots,
            takes_unseen=_slot_of_unseen(feature) in slots,
            evidence=_evidence(feature, slots),
            rise=ends[slots[-1]] - scores[slots[0]],
            bounds=slot_bounds(feature, slots),
            levels=tuple(slot_levels(feature, slots)),
        )
        for slots in groups
    ]
