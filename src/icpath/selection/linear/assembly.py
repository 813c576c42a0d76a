"""From a linear fit's coefficients to a model that keeps only the terms in use."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats, even_draws
from icpath.binning.binned import ASKED_AGAIN, Binned, Task
from icpath.binning.linear_terms import LinearDesign, round_fill
from icpath.binning.rows.partitions import Batch
from icpath.model.additive import AdditiveModel
from icpath.model.extents import extent_of
from icpath.model.fallbacks import without_fallback
from icpath.model.features import Feature, SlottedRows
from icpath.model.records import HELD_AT_ZERO, SET_ASIDE, LeftOut
from icpath.model.scores import Score
from icpath.model.summaries import Bands, Tally, TermSummary
from icpath.model.terms import SECONDS_A_DAY, Linear, Neutral, Term, changed
from icpath.selection.assembly import SCORE_BANDS, bands_of
from icpath.selection.coarsening import VALUE_BANDS, tallies
from icpath.selection.limits import finite_or_none
from icpath.selection.restrictions import recorded
from icpath.selection.thin_evidence import ScoredRows, settled, settlement, thin_below
from icpath.solver.declared import Direction
from icpath.solver.matrices.coded import CodedMatrix, sums_by_code
from icpath.solver.region.joined import Region, constraint_name
from icpath.solver.solution import Solution

# Spreads and bands come from a sample of about this many cells, so that they cost less than the fit.
_SAMPLE_CELLS, _LEAST_SAMPLE, _MOST_SAMPLE = 2**20, 500, 10_000


def linear_model(
    empty: AdditiveModel,
    design: LinearDesign,
    means: Floats,
    by_row: Sequence[Floats],
    solved: Sequence[tuple[Solution, Region]],
    batch: Batch,
) -> AdditiveModel:
    """`means` are the columns'. `by_row` holds what a tally adds up: weight, exposure and each score's target."""
    coefs, layout, whole = np.array([solution.coef for solution, _ in solved]), design.layout, empty.training.tally
    used = np.flatnonzero(coefs.any(axis=0))
    rows = _sample(by_row[0], int(np.clip(_SAMPLE_CELLS // max(len(used), 1), _LEAST_SAMPLE, _MOST_SAMPLE)))
    block = _block(design.matrix, rows, used)
    spreads = np.abs(block - means[used]).mean(axis=0)
    leading, (least, greatest) = empty.target.leading, column_extents(design.matrix)
    least_weight = thin_below(empty, empty.training.rows, whole.weight)

    restrictions = [[each for each in region.constraints if not isinstance(each, Direction)] for _, region in solved]
    box = Region(len(means), restrictions[0])
    signed_by_bounds = set(layout.owners[((box.lower >= 0) | (box.upper <= 0)) & layout.is_main].tolist())
    places = {feature.name: place for place, feature in enumerate(design.features)}
    features, terms = dict[str, Feature](), dict[int, Term]()
    for column, mean, spread, values in zip(
        used.tolist(), means[used].tolist(), spreads.tolist(), block.T, strict=True
    ):
        term = design.terms[column]
        (name,) = term.features
        if name not in features:
            feature = _tallied(design, places[name], by_row, whole, least_weight)
            is_freed = feature.direction == "auto" and layout.owners[column] in signed_by_bounds
            features[name] = replace(feature, direction="free") if is_freed else feature
        if isinstance(term, Linear):
            values = values if design.slots is None else values[design.slots[places[name], rows] == 0]
            unit = SECONDS_A_DAY if features[name].kind == "date" else 1.0
            extent = extent_of(float(least[column]) * unit, float(greatest[column]) * unit)
            features[name] = replace(features[name], bands=_bands(values * unit), extent=extent)
            fill = round_fill(mean, spread, False) if design.slots is None else term.fill
            term = Linear(name, fill, 0.0, None, TermSummary(whole, mean, spread))
        terms[column] = term

    labels, texts = empty.target.labels, [term.text for term in design.terms]
    region, limits = solved[0][1], empty.limits
    offered = [str(name) for name in layout.names if name not in features]
    left_out = [
        LeftOut(HELD_AT_ZERO, tuple(name for name in offered if name in places)),
        LeftOut(SET_ASIDE, tuple(name for name in offered if name not in places)),
    ]
    model = replace(
        empty,
        terms=tuple(
            changed(terms[column], coef=float(coef[column]), label=label)
            for label, coef in zip(labels, coefs, strict=True)
            for column in np.flatnonzero(coef).tolist()
        ),
        intercepts=tuple(solution.intercept for solution, _ in solved),
        features=tuple(features.values()),
        left_out=tuple(each for each in left_out if each.features),
        limits=replace(
            limits,
            max_features=limits.max_features if len(labels) == 1 else None,  # it holds for each class by itself
            max_l1=finite_or_none(region.max_l1),
            max_l2=finite_or_none(region.max_l2),
            custom=tuple(map(constraint_name, region.custom)),
            restrictions=tuple(
                each for label, own in zip(labels, restrictions, strict=True) for each in recorded(own, texts, label)
            ),
        ),
    )
    scores = block @ coefs[leading, used] + model.intercepts[leading]
    if design.slots is not None:
        model = _settled(model, batch)
        part = model.parts[leading]
        if any(isinstance(term, Neutral) for term in part.terms):
            scores = part.values(SlottedRows.of(model.features, batch.table.take(rows))[0])
    return replace(model, training=replace(model.training, bands=bands_of(scores, None, SCORE_BANDS)))


def _settled(model: AdditiveModel, batch: Batch) -> AdditiveModel:
    @functools.cache
    def binned_rows() -> tuple[Binned, SlottedRows]:
        rows, are_copies = SlottedRows.of(model.features, batch.table)[0], model.training.weights_are_copies
        return Binned.of(batch, rows.slots, model.classes, are_copies, np.zeros(0), 0, ASKED_AGAIN), rows

    def rows_of(part: Score) -> ScoredRows:
        binned, rows = binned_rows()
        return ScoredRows.in_memory(binned, Task(model.target.loss, model.target.events[part.index]), part, rows)

    return settled(model, settlement(model, rows_of))


def column_extents(matrix: Any) -> tuple[Array, Array]:
    """Each column's least and greatest value."""
    if isinstance(matrix, CodedMatrix):
        return matrix.extents[0], matrix.extents[1]
    ends = matrix.min(axis=0), matrix.max(axis=0)
    least, greatest = (np.ravel(each.toarray() if hasattr(each, "toarray") else each) for each in ends)
    return least, greatest


def _block(matrix: Any, rows: Array, columns: Array) -> Floats:
    if isinstance(matrix, CodedMatrix):
        return matrix.block(rows, columns)
    block = matrix.tocsr()[rows][:, columns].toarray() if hasattr(matrix, "tocsr") else matrix[rows][:, columns]
    return np.asarray(block, dtype=float)


def _sample(weight: Floats, count: int) -> Array:
    """Rows drawn evenly through the weight; all of them if they are few and alike."""
    if len(weight) <= count and weight.min() == weight.max():
        return np.arange(len(weight))
    return even_draws(weight.cumsum(), count)


def _bands(values: Floats) -> Bands:
    """By ranks alone. `bands_of` also weighs ties, which would add half to the time of a fit of many columns."""
    if not len(values):
        return Bands()
    ranked = np.sort(values)
    cuts = sorted(set(ranked[np.arange(1, VALUE_BANDS) * len(ranked) // VALUE_BANDS].tolist()))
    reached = [0, *ranked.searchsorted(cuts, side="right").tolist(), len(ranked)]
    return Bands(tuple(cuts), tuple((high - low) / len(ranked) for low, high in itertools.pairwise(reached)))


def _tallied(design: LinearDesign, place: int, by_row: Sequence[Floats], whole: Tally, least_weight: float) -> Feature:
    feature = design.features[place]
    if design.slots is None:  # no value is missing, and the term takes such a one at the mean, which is neutral
        nothing = Tally(0.0, 0.0, (0.0,) * len(whole.totals))
        return replace(feature, tallies=(whole, nothing), thin_below=least_weight, neutral=(None,))
    sums = np.array([sums_by_code(design.slots[place, None], each)[0, : feature.missing_slot + 1] for each in by_row])
    return without_fallback(replace(feature, tallies=tallies(sums.T)), least_weight)
