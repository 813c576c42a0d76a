"""Levels of like effect, joined into a few bands."""

import itertools

import numpy as np

from icpath.arrays import Array, Floats
from icpath.selection import defaults

_MOST_ROUNDS = 20  # of moving levels to their nearest band


def clustered(effects: Floats, sharpness: Floats, weight: Floats, least_weight: float, most: int) -> Array:
    """Weighted k-means, by one split after another. Band 0 has its centre fixed at 0. Arrays are by level and score."""
    band_of, pulls = np.zeros(len(weight), dtype=np.intp), effects * sharpness
    # Levels with equal evidence must stay together, whatever their names and however sums were rounded.
    keys = np.round(effects / max(np.abs(effects).max(), 1e-300), 7)
    sorting_keys = [key for own in keys.T for key in (own, -own)]
    orders = [key.argsort(kind="stable") for key in sorting_keys]
    for count in range(1, most + 1):
        best, moved = 0.0, np.zeros(0, dtype=np.intp)
        for band, (order, key) in itertools.product(range(count), zip(orders, sorting_keys, strict=True)):
            members = order[band_of[order] == band]
            gains = _split_gains(pulls[members], sharpness[members], is_fixed=not band)
            reached = weight[members].cumsum()
            gains *= (np.minimum(reached, reached[-1] - reached)[:-1] >= least_weight) & (np.diff(key[members]) > 0)
            if gains.max(initial=0) > best * (1 + 1e-9):
                best, moved = float(gains.max()), members[: gains.argmax() + 1]
        if best <= (defaults.PLACE_COST if count > 1 else 0):
            break
        band_of[moved] = count
        band_of = _settled(band_of, effects, sharpness, weight, least_weight)
    return band_of


def _split_gains(pulls: Floats, sharpness: Floats, *, is_fixed: bool) -> Floats:
    """The log-likelihood gained if the first 1, 2, ... of a band's levels get a centre of their own."""

    def gain(pull: Floats, sharp: Floats) -> Floats:
        return np.asarray((pull**2 / np.maximum(sharp, 1e-9)).sum(axis=1) / 2)

    pull, sharp = pulls.cumsum(axis=0), sharpness.cumsum(axis=0)
    rest = 0.0 if is_fixed else gain(pull[-1] - pull, sharp[-1] - sharp) - gain(pull[-1:], sharp[-1:])
    return np.asarray(gain(pull, sharp) + rest)[:-1]


def _settled(band_of: Array, effects: Floats, sharpness: Floats, weight: Floats, least_weight: float) -> Array:
    """With levels moved to their nearest centres, for as long as every band keeps enough rows."""
    for _ in range(_MOST_ROUNDS):
        inside = band_of == np.arange(band_of.max() + 1)[:, None]
        centres = inside @ (effects * sharpness) / np.maximum(inside @ sharpness, 1e-300)
        centres[0] = 0
        nearest = (sharpness @ centres.T**2 - 2 * (effects * sharpness) @ centres.T).argmin(axis=1)
        if (nearest == band_of).all() or np.bincount(nearest, weight, len(centres)).min() < least_weight:
            break
        band_of = nearest
    return band_of
