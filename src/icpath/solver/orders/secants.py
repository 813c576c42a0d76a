"""Learning a loss's true curvature from the steps taken, where its own curvature is only an upper bound."""

from dataclasses import replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.solver.matrices.rows import Curvature

_REMEMBERED = 8  # steps; older ones were taken where the curvature was different


class Secants:
    """The update of Broyden, Fletcher, Goldfarb and Shanno, applied afresh to the curvature at each position."""

    def __init__(self) -> None:
        self._visited: list[tuple[Floats, Floats]] = []

    def corrected(self, curvature: Curvature, columns: Array, coef: Floats, gradient: Floats) -> Curvature:
        """`curvature` is among these columns, at a position with these coefficients and this gradient."""
        self._visited = [*self._visited[-_REMEMBERED:], (coef, gradient)]
        gram = curvature.gram
        if not isinstance(gram, np.ndarray):
            return curvature
        for step, change in np.diff(self._visited, axis=0):
            own, change = step[columns], change[columns]
            expected = gram @ own
            predicted, observed = own @ expected, own @ change  # the curvature along the step
            # A step that also moved other columns, or that only rounding tells from none, teaches nothing.
            if np.count_nonzero(own) == np.count_nonzero(step) and 0 < 1e-6 * predicted < observed:
                gram = gram - np.outer(expected, expected / predicted) + np.outer(change, change / observed)
        return replace(curvature, gram=gram)
