"""The unit in which a tree ensemble counted a column of dates or durations."""

import numpy as np

from icpath.arrays import Floats
from icpath.binning.profiles import NumberProfile
from icpath.errors import InputError

_MICROSECONDS = (86400e6, 1e6, 1e3, 1.0, 1e-3)  # in each unit that frames count time in


def in_seconds(cuts: Floats, profile: NumberProfile, *, is_duration: bool) -> Floats:
    """Trees' cuts, in seconds if the column holds dates or durations. A tree sees only counts, and names no unit.

    The units are at least a thousandfold apart, so it is the longest that puts the most cuts among the column's values.
    """
    if not (profile.is_date or is_duration) or profile.is_empty or not len(cuts):
        return cuts
    # Values are whole microseconds, so rounding a cut down to one moves no row across it.
    readings = [np.floor(cuts * unit if unit >= 1 else cuts / round(1 / unit)) / 1e6 for unit in _MICROSECONDS]
    least, greatest = profile.values[0], profile.values[-1]
    inside = [np.count_nonzero((least <= each) & (each <= greatest)) for each in readings]
    if not any(inside):
        raise InputError(
            f"The ensemble's cuts on {profile.name!r}, such as {cuts[0]:g}, are not among its values as days, seconds, "
            "milliseconds, microseconds or nanoseconds. Pass the ensemble unfitted, or X with the numbers that it saw."
        )
    return np.unique(readings[np.argmax(inside)])
