"""A linear fit's bounds and inequalities as records that a model keeps, and back."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from icpath.model.records import Restriction
from icpath.selection.limits import finite_or_none
from icpath.solver.constraints import Constraint, Inequalities, Interval, between
from icpath.tables.columns import Level


def recorded(constraints: Iterable[Constraint], texts: Sequence[str], label: Level | None) -> Iterator[Restriction]:
    for each in constraints:
        if isinstance(each, Interval):
            for column, *ends in zip(each.columns, each.lower, each.upper, strict=True):
                if np.isfinite(ends).any():
                    lower, upper = map(finite_or_none, ends)
                    yield Restriction(each.name, ((texts[column], 1.0),), lower, upper, label)
        elif isinstance(each, Inequalities):
            for (start, end), limit in zip(itertools.pairwise(each.matrix.indptr), each.limits.tolist(), strict=True):
                named = map(texts.__getitem__, each.matrix.indices[start:end])
                weights = tuple(zip(named, each.matrix.data[start:end].tolist(), strict=True))
                yield Restriction(each.name, weights, None, limit, label)


def restated(restrictions: Iterable[Restriction], texts: Sequence[str]) -> list[Constraint]:
    """On the terms with these texts."""
    places, found = {text: place for place, text in enumerate(texts)}, list[Constraint]()
    for name, run in itertools.groupby(restrictions, lambda each: each.name):
        group = list(run)
        matrix = sparse.lil_array((len(group), len(texts)))
        for row, each in enumerate(group):
            for text, weight in each.weights:
                if text in places:
                    matrix[row, places[text]] = weight
        lower = np.array([-np.inf if each.lower is None else each.lower for each in group])
        upper = np.array([np.inf if each.upper is None else each.upper for each in group])
        found += between(matrix.tocsr(), lower, upper, name)
    return found
