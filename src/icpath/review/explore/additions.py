"""What a column would add to a model that does not use it, judged without a fit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from icpath.arrays import Array
from icpath.review.audit.subgroups import grouping_by
from icpath.review.outcomes.base import Outcomes
from icpath.tables.frames import Table

_BANDS = 10
_FALSE_ALARMS = 0.1  # the chance that any of many useless columns looks useful


@dataclass(frozen=True)
class Addition:
    """`gain` is the share of the loss that would go, less what chance gives. `p_value` is against no gain."""

    gain: float
    p_value: float

    def is_clear(self, columns: int) -> bool:
        """By Bonferroni's rule, for one of so many columns."""
        return self.p_value * columns < _FALSE_ALARMS


def bands_of_column(outcomes: Outcomes, table: Table, name: str) -> Array:
    """Each row's tenth of a number, or its level, in a byte. They do not depend on the model's scores."""
    return grouping_by(outcomes, table, name, _BANDS).codes.astype(np.uint8)


class Residuals:
    """For each score, the rows' gradients and curvatures of the loss, and its dispersion."""

    def __init__(self, outcomes: Outcomes) -> None:
        loss = outcomes.loss.of_means if outcomes.loss.has_kink else outcomes.loss
        self.outcomes, self.by_score, self.loss = outcomes, [], 0.0
        for part in outcomes.model.parts:
            by_row, sums = outcomes.derivatives(loss, part.index, outcomes.weight)
            gradients, curvatures = by_row.T.copy()
            gradients -= curvatures * sums.gradient / sums.curvature  # a wrong level is no column's credit
            self.by_score.append((gradients, curvatures, float(gradients**2 @ (1 / outcomes.copies)) / sums.curvature))
            self.loss += sums.loss

    def addition(self, bands: Array) -> Addition:
        """One Newton step for a free value in each band, with all other lines held, and the score test of it."""
        gain, p_value, bands = 0.0, 1.0, bands.astype(np.intp)
        for index, (gradients, curvatures, dispersion) in enumerate(self.by_score):
            sums, sizes = np.bincount(bands, gradients), np.bincount(bands, curvatures)
            freedom = np.count_nonzero(sizes > 0) - 1
            if freedom < 1 or not dispersion > 0:
                continue
            dispersion *= self.outcomes.mean_design_effect(index, bands)
            statistic = float((sums[sizes > 0] ** 2 / sizes[sizes > 0]).sum()) / dispersion
            gain += dispersion * (statistic - freedom) / 2
            p_value = min(p_value, len(self.by_score) * float(chdtrc(freedom, statistic)))
        return Addition(min(max(gain, 0.0) / self.loss, 1.0) if self.loss > 0 else 0.0, p_value)
