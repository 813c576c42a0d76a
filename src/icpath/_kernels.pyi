from collections.abc import Sequence
from typing import Protocol

from icpath.arrays import Array

_Loss = tuple[int, float, float, float]
_Fractions = tuple[Array, Array] | None

class _SparseRows(Protocol):
    def times(self, vector: Array, out: Array) -> None: ...
    def transpose_times(self, vector: Array, squared: bool, out: Array) -> None: ...
    def gram(self, weight: Array, columns: Array, out: Array) -> None: ...

def thread_count() -> int: ...
def limit_threads(limit: int, /) -> int: ...
def census(text: Array, separator: int, quote: int) -> list[int]: ...
def derivatives(
    loss: _Loss, target: Array, weight: Array | None, scores: Array, out: Array
) -> tuple[float, float, float, float]: ...
def rule_derivatives(
    loss: _Loss,
    target: Array,
    weight: Array | None,
    bins: Array,
    rules: Array,
    coef: Array,
    intercept: float,
    offset: Array | None,
    fractions: _Fractions,
    out: Array,
) -> tuple[float, float, float, float]: ...
def ordinal_derivatives(
    places: Array, weight: Array | None, scores: Array, thresholds: Array, by_class: Array, out: Array | None
) -> tuple[float, float, float, float]: ...
def along(
    loss: _Loss, target: Array, weight: Array | None, scores: Array, change: Array, step: float
) -> tuple[float, float, float]: ...
def risk_sums(risk_intervals: Array, weight: Array | None, scores: Array, out: Array) -> None: ...
def competing_sums(risk_intervals: Array, weight: Array | None, scores: Array, out: Array) -> None: ...
def grouped_sums(risk_intervals: Array, weight: Array | None, scores: Array, grouped: Array, out: Array) -> None: ...
def running_sums(values: Array, starts: Array, backwards: bool, out: Array) -> None: ...
def hazards(sums: Array, starts: Array, weights_are_copies: bool, lingering: Array, out: Array) -> None: ...
def cox_derivatives(
    risk_intervals: Array,
    weight: Array | None,
    scores: Array,
    hazards: Array,
    later: Array | None,
    grouped: Array | None,
    out: Array,
) -> tuple[float, float, float, float]: ...
def concordant_pairs(
    risk_intervals: Array, weight: Array, event_weight: Array, ranks: Array, by_exit: Array, by_entry: Array
) -> tuple[float, float]: ...
def kink_search(
    loss: _Loss,
    target: Array,
    weight: Array | None,
    scores: Array,
    change: Array,
    limit: float,
    slope: float,
    curvature: float,
) -> float: ...
def roundest(below: Array, above: Array, closed_left: bool, out: Array) -> None: ...
def recode(codes: Array, values: Array, out: Array) -> None: ...
def code_weights(codes: Array, weight: Array | None, out: Array) -> None: ...
def level_sums(
    codes: Array,
    weight: Array | None,
    copies: Array | None,
    totals: Array,
    derivatives: Array,
    mean_slope: float,
    leaning: float,
    out: Array,
    adds_slopes: bool = False,
) -> None: ...
def take_rows(values: Sequence[Array], rows: Array, out: Array) -> None: ...
def profile_sorted(
    sorted: Array, weights: Array | None, special: Sequence[Sequence[float]], out: Array, profiles: Array
) -> None: ...
def equal_weight_ends(weights: Array, count: int, out: Array, narrows: bool = False) -> int: ...
def round_grid(weights: Array, roundness: Array, count: int, reach: float, out: Array) -> None: ...
def box_step(coef: Array, direction: Array, lower: Array, upper: Array) -> float: ...
def curve_gains(bins: Array, places: Array, out: Array) -> None: ...
def best_steps(bins: Array, costs: Array, least_mass: float, out: Array) -> None: ...
def best_bumps(
    slopes: Array, weights: Array, signs: Array, costs: Array, counts: Array, least_weight: float, out: Array
) -> None: ...
def find_twins(
    rules: Array, layout: Array, margins: Array, gram: Array, least_weight: float, least_curvature: float, out: Array
) -> None: ...
def bin_columns(
    values: Sequence[Array],
    edges: Sequence[Array],
    special: Sequence[Sequence[float]],
    places: Sequence[int],
    out: Array,
    ranges: Array | None,
) -> None: ...
def find_fractions(values: Sequence[Array], places: Sequence[int], bins: Array, ranges: Array, out: Array) -> None: ...
def rule_scores(
    bins: Array,
    rules: Array,
    coef: Array,
    intercept: float,
    offset: Array | None,
    out: Array,
    fractions: _Fractions = None,
) -> None: ...
def top_costs(
    bins: Array,
    columns: Sequence[Array],
    rules: Array,
    coef: Array,
    owner: Array,
    added: Array | None,
    baseline: Array,
    places: Array,
    out: Array,
) -> None: ...
def histograms(bins: Array, features: Array, values: Array, out: Array) -> None: ...
def given_histograms(
    bins: Array, features: Array, derivatives: Array, totals: Array, given: Array, out: Array, fractions: _Fractions
) -> None: ...
def rule_moments(
    bins: Array, rules: Array, values: Array, sums: Array, gram: Array | None, fractions: _Fractions = None
) -> None: ...
def scan(
    histograms: tuple[Array, Array, Array, Array],
    given: tuple[Array, int],
    cuts: tuple[Array, Array, Array, Array],
    least: tuple[float, float],
    active: tuple[Array, Array],
    overall: tuple[float, float, float, float],
    shrinkage: tuple[Array, Array],
    limit: int,
    out: tuple[Array, Array, Array, Array],
    knots: tuple[Array, Array, Array, Array, Array, Array, Array] | None = None,
) -> int: ...
def best_subset(
    gram: Array,
    slope: Array,
    coef: Array,
    sign: Array,
    cost: Array,
    groups: Array,
    membership: Array,
    ridge: Array,
    least_gain: float,
    max_size: int,
    max_groups: int,
    out: Array,
    twins: Array | None = None,
) -> float: ...
def dot_lines(matrix: Array, vector: Array, out: Array) -> None: ...
def add_lines(matrix: Array, factors: Array, out: Array) -> None: ...
def column_moments(matrix: Array, by_rows: bool, centres: Array, weight: Array, out: Array) -> None: ...
def add_by_codes(codes: Array, tables: Array, out: Array) -> None: ...
def sum_by_codes(codes: Array, vector: Array, out: Array) -> None: ...
def coded_gram(numbers: Array, centres: Array, codes: Array, positions: Array, weight: Array, out: Array) -> None: ...
def sparse_rows(values: Array, indices: Array, starts: Array, columns: int) -> _SparseRows: ...
