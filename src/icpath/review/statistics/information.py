"""Weight of evidence and information value (Siddiqi, Credit Risk Scorecards, 2006)."""

import numpy as np

from icpath.arrays import Array, Floats


def weights_of_evidence(non_events: Array, events: Array, observations: Floats) -> tuple[Floats, Floats]:
    """Each class's log(share of the non-events / share of the events), and its part of the information value.

    A class with one outcome alone gets half of one of its observations on each side, or both would be infinite.
    """
    sides = np.array([non_events, events], dtype=float)
    totals = sides.sum(axis=1, keepdims=True)
    if not totals.all():
        return np.full(len(events), np.nan), np.full(len(events), np.nan)
    halves = np.where(sides.all(axis=0), 0.0, sides.sum(axis=0) / observations / 2)
    non_event_shares, event_shares = (sides + halves) / totals
    woe = np.log(non_event_shares / event_shares)
    return woe, (non_event_shares - event_shares) * woe
