"""Times that stand for whole intervals, as years do, and the likelihood of Prentice and Gloeckler for them.

Efron's approximation takes the tied events to leave the risk set evenly, though the riskiest leave first. Where a large
share ties, that shrinks a log hazard ratio by a tenth or more, and no baseline can then put the risks right. So such a
cell has a hazard h of its own, and a row of risk r has its event there with the chance 1 - exp(-h r). The best h is
Kalbfleisch and Prentice's product-limit estimate.
"""

from collections.abc import Callable

import numpy as np

from icpath.arrays import Array, Floats

# With fewer ties, a hazard for each cell would bias the coefficients, as in matched pairs. With a smaller share of the
# stratum's events, Efron's approximation is as good, and it needs no iteration.
FEWEST_TIES, _LEAST_SHARE = 10, 0.05
_MOST_STEPS, _LONGEST_STEP, _LAST_STEP = 40, 3.0, 1e-5  # in log(h). Newton's method squares the last step's error.


def grouped_cells(ties: Floats, event_weight: Floats, starts: Array) -> Array:
    """Those that stand for an interval. They do not depend on the scores."""
    cells = np.flatnonzero(ties >= FEWEST_TIES)
    if not len(cells):
        return cells
    totals = np.add.reduceat(event_weight, starts[:-1])[starts.searchsorted(cells, side="right") - 1]
    return np.asarray(cells[event_weight[cells] >= _LEAST_SHARE * totals])


def share_borne(ties: Floats) -> Floats:
    """That of a cell's hazard which its events bear as if they had survived it.

    Efron's risk sets have the same half of one event to spare. It keeps the hazard finite where all have the event.
    """
    return 0.5 / ties


def best_hazards(start: Floats, surviving: Floats, event_sums: Callable[[Floats], Floats]) -> Floats:
    """For each cell, the h at which the events' sum of x / (exp(x) - 1), with x = h r, is h times the surviving risk.

    `event_sums` gives, for some hazards, that sum and how fast it falls with log(h).
    """
    hazards = start
    for _ in range(_MOST_STEPS):
        pulls, curvatures = np.maximum(event_sums(hazards), 1e-300).T
        steps = (np.log(pulls) - np.log(hazards * surviving)) / (1 + curvatures / pulls)
        hazards = hazards * np.exp(steps.clip(-_LONGEST_STEP, _LONGEST_STEP))
        if np.abs(steps).max() < _LAST_STEP:
            break
    return hazards
