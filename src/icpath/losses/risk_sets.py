"""Who is at risk in each cell of a grid of times, with Fine and Gray's weights for those who had a competing event.

Each stratum has a cell before its first time, and then one for each. `starts` holds each stratum's first cell, and then
the number of cells. A row's risk interval is two whole numbers: four times its cell of exit plus its ending, and the
cell after which it is at risk.
"""

from dataclasses import dataclass

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats

CENSORED, EVENT, COMPETING = 0, 1, 2  # how a risk interval can end
ALL_BUT_ROUNDING = 1 - 1e-9  # a share of a risk set


def risk_intervals_of(exits: Array, endings: Array, entries: Array) -> Array:
    risk_intervals = np.empty((len(exits), 2), dtype=np.int32)
    risk_intervals[:, 0], risk_intervals[:, 1] = 4 * exits + endings, entries
    return risk_intervals


def exits_of(risk_intervals: Array) -> Array:
    return risk_intervals[:, 0] >> 2


def endings_of(risk_intervals: Array) -> Array:
    return risk_intervals[:, 0] & 3


def sums_before(by_cell: Floats, starts: Array) -> Floats:
    """For each cell, the sum over the earlier cells of its stratum. There may be several columns."""
    return _running_sums(by_cell, starts, backwards=False)


def sums_after(by_cell: Floats, starts: Array) -> Floats:
    return _running_sums(by_cell, starts, backwards=True)


def _running_sums(by_cell: Floats, starts: Array, *, backwards: bool) -> Floats:
    columns = np.ascontiguousarray(by_cell, dtype=float).reshape(len(by_cell), -1)
    sums = np.empty(columns.shape)
    _kernels.running_sums(columns, starts, backwards, sums)
    return sums.reshape(by_cell.shape)


def sums_at_risk(leaving: Floats, starts: Array) -> Floats:
    """For each cell, the sum over the rows under observation. `leaving` is what exits less what enters, by cell."""
    return np.asarray(leaving + sums_after(leaving, starts))


@dataclass(frozen=True, eq=False)
class Lingering:
    """A row with a competing event at T stays in the risk set of a later time t, with the weight K(t) / K(T).

    K is the chance of being under observation: of having entered, and not yet having been censored. Up to a factor it
    is the weight at risk over Kaplan and Meier's survival from all events just before. These are the weights of Geskus
    (Biometrics 67, 2011), under which the product-limit estimate is Aalen and Johansen's.

    Attributes
    ----------
    observed : ndarray
        K, by cell.
    inverses : ndarray
        1 / K, or 0 where no row stays behind to stand for those that leave.
    """

    starts: Array
    observed: Floats
    inverses: Floats

    @classmethod
    def of(cls, at_risk: Floats, ended: Floats, starts: Array) -> "Lingering":
        """From each cell's weight under observation, and that which ends there in an event of any kind."""
        at_risk = np.maximum(at_risk, ended)
        # Where a risk set ends as a whole, nothing relates it to later entrants, and survival would be 0 for good.
        goes_on = (ended > 0) & (ended < ALL_BUT_ROUNDING * at_risk)
        shares = np.divide(ended, at_risk, out=np.zeros(len(ended)), where=goes_on)
        observed = at_risk * np.exp(-sums_before(np.log1p(-shares), starts))
        return cls(starts, observed, np.divide(1, observed, out=np.zeros(len(ended)), where=goes_on))

    @classmethod
    def among(cls, risk_intervals: Array, weight: Floats, starts: Array) -> "Lingering":
        """Of rows that are all at hand."""
        exits, cells = exits_of(risk_intervals), starts[-1]
        leaving = np.bincount(exits, weight, cells) - np.bincount(risk_intervals[:, 1], weight, cells)
        ended = np.bincount(exits, weight * (endings_of(risk_intervals) != CENSORED), cells).astype(float)
        return cls.of(sums_at_risk(leaving.astype(float), starts), ended, starts)

    def at_risk(self, competing: Floats) -> Floats:
        """For each cell, the weighted sum over the rows that linger. `competing` sums their values by cell of exit."""
        return np.asarray((sums_before((competing.T * self.inverses).T, self.starts).T * self.observed).T)

    def borne(self, by_cell: Floats) -> Floats:
        """For a row that has its competing event in each cell, the weighted sum of some values over the later cells."""
        return np.asarray((sums_after((by_cell.T * self.observed).T, self.starts).T * self.inverses).T)
