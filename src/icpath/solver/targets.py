"""Checks on the numbers that go with each row, and the base rates that they imply."""

from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.errors import InputError, RowError


def finite_vector(name: str, values: Any, rows: int | None = None) -> Floats:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise InputError(f"Complex data not supported: {name} holds complex numbers.")
        vector = np.asarray(array, dtype=float, order="C")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if vector.ndim != 1 or (rows is not None and len(vector) != rows):
        wanted = "one number for each row" if rows is None else f"one number for each of the {rows} rows"
        raise InputError(f"{name} must hold {wanted}, but its shape is {vector.shape}.")
    if not (finite := np.isfinite(vector)).all():
        fault = f"{name} is missing (NaN) or infinite in {np.sum(~finite):,} of its rows"
        raise RowError(f"{fault}; the first is", np.argmin(finite), ".")
    return vector


def checked_weights(values: Any, rows: int | None = None, name: str = "sample_weight") -> Floats | None:
    if values is None:
        return None
    weight = finite_vector(name, values, rows)
    if (weight < 0).any():
        fault = f"{name} is negative in {np.sum(weight < 0):,} of its rows"
        raise RowError(f"{fault}; the first is", np.argmax(weight < 0), ".")
    return weight


def check_some_weight(total: float) -> None:
    if not total > 0:
        raise InputError("Every row's weight is zero, so there is nothing to fit.")
