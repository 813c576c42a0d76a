"""A table's columns as the terms of a linear model, and those terms as a matrix."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError, listed
from icpath.model.features import Feature
from icpath.model.terms import SECONDS_A_DAY, Linear, Rule, Term, rule_mask
from icpath.solver.declared import ColumnMap
from icpath.solver.matrices.coded import CodedMatrix, sums_by_code
from icpath.tables.frames import Table


@dataclass(frozen=True, eq=False)
class LinearDesign:
    """`terms` have no coefficients yet. `slots` are by feature and row, or None if every value is a plain number."""

    features: Sequence[Feature]
    terms: Sequence[Term]
    layout: ColumnMap
    matrix: Any
    slots: Array | None = None
    unreferenced: Collection[str] = ()

    @classmethod
    def of_matrix(cls, matrix: Any, features: Sequence[Feature]) -> "LinearDesign":
        names = [feature.name for feature in features]
        return cls(features, [Linear(name, 0.0, 0.0) for name in names], ColumnMap.plain(names), matrix)

    @classmethod
    def of_table(
        cls,
        table: Table,
        names: Sequence[str],
        features: Sequence[Feature],
        slots: Array,
        weight: Floats,
        excess: Floats | None,
        least_weight: float,
        unreferenced: Collection[str] = (),
    ) -> "LinearDesign":
        """`names` may hold columns that were set aside. `excess` is the target less what the base rate expects.

        A level, code or missing value needs `least_weight` for a term. The `unreferenced` categories have one for
        each such level, and the others for each but one.
        """
        weights = sums_by_code(slots, weight)
        found = [
            (names.index(feature.name), *each)
            for feature, own, by_slot in zip(features, slots, weights, strict=True)
            for each in _terms(
                feature,
                table,
                own,
                by_slot,
                weight,
                excess,
                least_weight,
                has_reference=feature.name not in unreferenced,
            )
        ]
        pooled = [feature.name for feature in features if len(feature.rare) > 1]
        if not found and pooled:
            raise InputError(
                f"No level of {listed(pooled)} has the weight that min_support asks for a term of its own. "
                "Lower it, merge levels, or fit a rule model, which puts them in bands."
            )
        if not found:
            raise InputError("No column varies, so there is nothing to make a term of.")
        owners, terms, is_main = zip(*found, strict=True)
        by_name = {feature.name: (feature, own) for feature, own in zip(features, slots, strict=True)}
        if len(terms) > 4 * len(features):  # mostly levels, so mostly zeros
            matrix: Any = _coded_matrix(terms, by_name, table, weight)
        else:
            matrix = np.empty((table.rows, len(terms)), _least_type(features, slots, table), order="F")
            for place, term in enumerate(terms):
                matrix[:, place] = _column(term, *by_name[term.features[0]], table)
        layout = ColumnMap(names, [term.text for term in terms], np.array(owners), np.array(is_main))
        return cls(features, terms, layout, matrix, slots, unreferenced)


def _least_type(features: Sequence[Feature], slots: Array, table: Table) -> type:
    """Single precision if that holds every term exactly, as it may not the mean that fills a missing value."""
    numeric = ((each, own) for each, own in zip(features, slots, strict=True) if each.is_numeric)
    is_single = all(each.numbers_in(table[each.name]).dtype == np.float32 and not own.any() for each, own in numeric)
    return np.float32 if is_single else np.float64


def _column(term: Term, feature: Feature, slots: Array, table: Table) -> Array:
    if isinstance(term, Rule):
        return np.array([low > 0 for low, _ in term.by_slot(feature)]).take(slots)
    return term.values({feature.name: feature}, table)


def _coded_matrix(
    terms: Sequence[Term], by_name: Mapping[str, tuple[Feature, Array]], table: Table, weight: Floats
) -> CodedMatrix:
    """A rule on one slot is read from the slots. Any other term is stored as numbers."""
    coded, stored, places = dict[str, int](), [], []
    for term in terms:
        (name,) = term.features
        bits = rule_mask(by_name[name][0], term) if isinstance(term, Rule) else 0
        if bits.bit_count() == 1:
            places.append((coded.setdefault(name, len(coded)), bits.bit_length() - 1))
        else:
            stored.append(term)
            places.append((len(stored), -1))
    numbers = np.empty((1 + len(stored), table.rows))
    numbers[0] = 1
    for line, term in enumerate(stored, 1):
        numbers[line] = _column(term, *by_name[term.features[0]], table)
    codes = np.array([by_name[name][1] for name in coded], dtype=np.uint8).reshape(-1, table.rows)
    lines, levels = np.array(places).T
    return CodedMatrix(numbers, codes, lines, levels, weight)


def _terms(
    feature: Feature,
    table: Table,
    slots: Array,
    weights: Floats,
    weight: Floats,
    excess: Floats | None,
    least_weight: float,
    *,
    has_reference: bool,
) -> list[tuple[Term, bool]]:
    """Each with whether it is a main one, and not the mark of a missing value or code. `weights` are by slot."""
    main: list[Term] = []
    estimable = np.flatnonzero((weights > 0) & (weights >= least_weight * (1 - 1e-9))).tolist()
    if not feature.is_numeric and len(estimable) < 2:  # without a term, the feature would have no lines at all
        estimable = np.flatnonzero(weights).tolist()
    if feature.is_numeric and 0 not in feature.unseen:
        values, known = feature.numbers_in(table[feature.name]), slots == 0 if slots.any() else slice(None)
        if np.isinf(values).any():
            raise InputError(f"Column {feature.name!r} of X holds infinity, which a linear model cannot take.")
        values = values[known]
        mean = float(np.einsum("i,i", values, weight[known]) / weights[0])
        fill = round_fill(mean, float(np.abs(values - mean).mean()), feature.kind == "date")
        main = [Linear(feature.name, fill, 0.0)]
    elif feature.kind == "ordered":  # a step from each level to the next, so that one sign gives the shape
        main = [Rule((feature.condition(feature.main_mask >> slot << slot),), 0.0) for slot in range(1, feature.n_main)]
    elif feature.kind == "category" and feature.n_main:
        levels = [slot for slot in estimable if slot < feature.n_main]
        if levels and (has_reference or len(estimable) < 2):
            levels.remove(_reference(feature, levels, slots, weight, excess))
        main = [Rule((feature.condition(1 << slot),), 0.0) for slot in levels]
    outside = [slot for slot in estimable if slot >= feature.n_main]
    marks = [Rule((feature.condition(1 << slot),), 0.0) for slot in outside if slot != feature.typical]
    return [(term, True) for term in main] + [(term, False) for term in marks]


def _reference(feature: Feature, levels: list[int], slots: Array, weight: Floats, excess: Floats | None) -> int:
    """The level without a term. Of levels that tie but for rounding, which depends on the rows' order, the first."""
    weights = np.bincount(slots, weight, feature.n_main)[levels]
    if excess is None or feature.direction != "auto":
        return levels[int(np.argmax(weights >= weights.max() * (1 - 1e-9)))]
    # Each level has the sign of its rate against the whole, which is only fair against a level like the whole.
    distances = np.abs(np.bincount(slots, weight * excess, feature.n_main)[levels]) / weights
    return levels[int(np.argmax(distances <= distances.min() + 1e-9 * np.abs(excess).max()))]


def round_fill(mean: float, spread: float, is_date: bool) -> float:
    """The mean, to about a hundredth of the spread, so that the table can print it as it is applied."""
    if is_date:
        return round(mean / SECONDS_A_DAY) * SECONDS_A_DAY
    return round(mean, 1 - math.floor(math.log10(spread))) + 0.0 if spread > 0 else mean
