"""From a feature's declared direction to the sign that each of its steps may have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import InputError, check_choice
from icpath.model.features import DIRECTIONS, Feature
from icpath.model.lines.directions import BENDS, SHAPES
from icpath.solver.declared import column_index

FREE, BASE_RATE, CLOSED = 0, 2, 3  # beside the signs +1 and -1, as the scan kernel takes them


def by_name(option: str, mapping: Mapping[Any, Any], names: Sequence[str]) -> dict[str, Any]:
    """A user's mapping with column names for keys, whether they were names or places."""
    if not isinstance(mapping, Mapping):
        raise InputError(f"{option} must be a mapping from columns, not {mapping!r}.")
    return {
        str(key) if str(key) in names else names[column_index(key, names, option)]: value
        for key, value in mapping.items()
    }


def direction_word(word: Any) -> str:
    if isinstance(word, int | float | np.number) and word in (1, 0, -1):
        return ("free", "increasing", "decreasing")[int(word)]
    check_choice("The direction", word, DIRECTIONS)
    return str(word)


def direction_of(feature: Feature, directions: str | Mapping[str, str]) -> str:
    """One word for all features passes over those without an order; naming one is an error."""
    word = directions if isinstance(directions, str) else directions.get(feature.name, "auto")
    if (word in SHAPES and feature.kind == "category") or (word in BENDS and not feature.is_numeric):
        if isinstance(directions, str):
            return "auto"
        if word in BENDS:
            raise InputError(
                f"{feature.name!r} cannot be {word!r}: it holds levels, and only numbers or dates have a slope."
            )
        raise InputError(
            f"{feature.name!r} cannot be {word!r}: its levels have no order. "
            "Pass it as an ordered category (on the command line, with --order) or as numbers."
        )
    return word


def step_signs(feature: Feature, excess: Floats, weight: Floats) -> Array:
    """What a step up after each bin may be, given the bins' weights and excess over the base rate."""
    count = feature.n_main - 1
    if feature.direction in BENDS:  # only ramps can keep it
        return np.full(count, CLOSED)
    if feature.direction not in SHAPES:
        return np.full(feature.missing_slot, FREE if feature.direction == "free" else BASE_RATE)
    return best_shape(feature.direction, excess[: count + 1], weight[: count + 1])[0]


def best_shape(direction: str, excess: Floats, weight: Floats) -> tuple[Array, float]:
    """The signs of the steps of the best curve of that shape, and the sum of squares that it explains."""
    count = len(excess) - 1
    if direction not in ("peak", "valley"):
        rising = _rising_fits(excess, weight)[-1] if direction != "decreasing" else -np.inf
        falling = _rising_fits(-excess, weight)[-1] if direction != "increasing" else -np.inf
        return np.full(count, 1 if rising >= falling * (1 - 1e-9) else -1), max(rising, falling)
    # The best fit that rises over the first bins and falls over the rest; a valley is its mirror.
    side = 1 if direction == "peak" else -1
    fits = _rising_fits(side * excess, weight) + _rising_fits(side * excess[::-1], weight[::-1])[::-1]
    summit = np.argmax(fits >= fits.max() * (1 - 1e-9))  # a split just before it fits as well as one just after
    return np.where(np.arange(count) < summit, side, -side), fits.max()


def _rising_fits(excess: Floats, weight: Floats) -> Floats:
    """The sum of squares that a never-falling curve explains in the first 0, 1, 2... bins."""
    blocks: list[tuple[float, float]] = []
    explained, fits = 0.0, [0.0]
    for total, mass in zip(excess.tolist(), weight.tolist(), strict=True):
        if mass > 0:
            while blocks and blocks[-1][0] * mass >= total * blocks[-1][1]:
                earlier, earlier_mass = blocks.pop()
                explained -= earlier**2 / earlier_mass
                total, mass = total + earlier, mass + earlier_mass
            blocks.append((total, mass))
            explained += total**2 / mass
        fits.append(explained)
    return np.array(fits)
