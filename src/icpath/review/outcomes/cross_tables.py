"""Whether rows are cells with counts, which must be split copy by copy."""

import math

from icpath.binning.rows.partitions import InMemory
from icpath.binning.rows.surveys import are_cells
from icpath.editing.labelled import LabelledRows
from icpath.editing.searched_columns import searched_features

_SPARSEST_CROSS = 10  # possible cells for each row


def is_cross_table(data: LabelledRows) -> bool:
    """Whether the rows have whole copies, and either have twins or fill much of the cross of their columns.

    A survey's weights may be whole numbers too, but its rows are people, who must not be on both sides of a split.
    """
    table, copies = data.batch.table, data.binned.copies
    if copies is None or data.batch.groups is not None or (copies % 1).any() or not 1 < copies.max() < 2**53:
        return False
    names = [name for name in searched_features(data.model) if name in table]
    possible_cells = math.prod(len(table[name].as_levels().levels) for name in names)
    return possible_cells <= _SPARSEST_CROSS * table.rows or are_cells(InMemory(data.batch), names)
