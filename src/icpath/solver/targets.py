"""Checks on the numbers that go with each row."""

from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError, RowError


def _refuse_rows(faulty: Array, fault: str) -> None:
    if faulty.any():
        raise RowError(f"{fault} in {faulty.sum():,} of its rows; the first is", faulty.argmax(), ".")


def finite_vector(name: str, values: Any, rows: int | None = None) -> Floats:
    try:
        array = np.asarray(values)
        vector = np.asarray(array.real, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} holds complex numbers.")
    if vector.ndim != 1 or (rows is not None and len(vector) != rows):
        wanted = "one number for each row" if rows is None else f"one number for each of the {rows} rows"
        raise InputError(f"{name} must hold {wanted}, but its shape is {vector.shape}.")
    _refuse_rows(~np.isfinite(vector), f"{name} is missing (NaN) or infinite")
    return vector


def checked_weights(values: Any, rows: int | None = None, name: str = "sample_weight") -> Floats | None:
    if values is None:
        return None
    weight = finite_vector(name, values, rows)
    _refuse_rows(weight < 0, f"{name} is negative")
    return weight


def check_some_weight(total: float) -> None:
    if not total > 0:
        raise InputError("Every row's weight is zero, so there is nothing to fit.")
