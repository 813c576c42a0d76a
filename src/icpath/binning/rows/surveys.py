"""Whether whole weights are a survey's, or the counts of a cross-table.

Many cases that are alike do not all have one outcome. So in a cross-table, a row of a rarer outcome has a twin of the
commonest. If no count is small, there are equally many of each in every cell, even once some columns are dropped.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from icpath.arrays import Floats
from icpath.binning.rows.partitions import Batch, Partitions
from icpath.model.records import LARGE_WEIGHT
from icpath.tables.follow_up import FollowUp
from icpath.tables.identifiers import mixed, value_hashes

_FEWEST_ROWS = 10
_MOST_COLUMNS = 30
_LEAST_MEAN_COUNT = 2  # a bootstrap's weights average 1.6, and the copies that they count must stay together
_MOST_CELLS = 20_000  # those with the least hashes are a random sample, and the same one in every batch


def _rows_by_cell_and_outcome(batch: Batch, names: Sequence[str]) -> Counter[tuple[int, int]]:
    target = batch.target
    if isinstance(target, FollowUp):
        outcomes = mixed(value_hashes(target.time)) ^ value_hashes(target.event)
    else:
        outcomes = value_hashes(target)
    cells = np.zeros(len(outcomes), dtype=np.uint64)
    for name in names:
        cells[:] = mixed(cells) ^ value_hashes(batch.table[name])
    is_sampled = cells <= np.unique(cells)[:_MOST_CELLS].max(initial=0)
    return Counter(zip(cells[is_sampled].tolist(), outcomes[is_sampled].tolist(), strict=True))


def _sizes(batch: Batch) -> Floats:
    """The rows, their weight, and how many have a small one."""
    weight = np.ones(batch.table.rows) if batch.sample_weight is None else batch.sample_weight
    return np.array([len(weight), weight.sum(), np.count_nonzero(weight < LARGE_WEIGHT)])


def is_survey(batches: Partitions, names: Sequence[str]) -> bool:
    """Whether the weights are large on average, and yet the rows have no twins."""
    count, weight, small = batches.total(_sizes)
    if count < _FEWEST_ROWS or weight < LARGE_WEIGHT * count:
        return False
    return not _have_twins(batches, names, small / count)


def are_cells(batches: Partitions, names: Sequence[str]) -> bool:
    """Whether rows whose weights are copies are those of a cross-table."""
    count, weight, small = batches.total(_sizes)
    return bool(weight > _LEAST_MEAN_COUNT * count) and _have_twins(batches, names, small / count)


def _have_twins(batches: Partitions, names: Sequence[str], small_share: float) -> bool:
    """Whether half or more of the rows of the rarer outcomes have one. `small_share` is that of small weights."""
    found = batches.total(_rows_by_cell_and_outcome, sorted(names)[:_MOST_COLUMNS])
    last_cell = sorted({cell for cell, _ in found})[:_MOST_CELLS][-1]
    sample = {(cell, outcome): rows for (cell, outcome), rows in found.items() if cell <= last_cell}
    by_outcome = Counter[int]()
    for (_, outcome), rows in sample.items():
        by_outcome[outcome] += rows
    commonest = max(sorted(by_outcome), key=by_outcome.__getitem__)
    rarer = [(rows, sample.get((cell, commonest), 0)) for (cell, each), rows in sample.items() if each != commonest]
    own, twins = np.reshape(rarer, (-1, 2)).T
    is_matched = twins > 0 if small_share > 1 / 20 else twins == own
    return bool(own[is_matched].sum() >= own.sum() / 2)
