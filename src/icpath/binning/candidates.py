"""A table of candidate terms, with what each may be and what each costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icpath.arrays import Array, Floats
from icpath.model.packing import NO_RULES, PackedRules


@dataclass(eq=False, slots=True)
class Candidates:
    """`signs` are +1, -1, or 0 for either. `figures` holds the three columns below, as the scan writes them."""

    rules: PackedRules
    signs: Array
    figures: Floats

    @property
    def costs(self) -> Floats:
        """The log-likelihood that each must gain."""
        return self.figures[:, 0]

    @property
    def ridges(self) -> Floats:
        return self.figures[:, 1]

    @property
    def gains(self) -> Floats:
        """What each promised beyond its cost, when it was found."""
        return self.figures[:, 2]

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, chosen: Array | slice) -> "Candidates":
        return Candidates(self.rules[chosen], self.signs[chosen], self.figures[chosen])

    def take(self, places: Array) -> "Candidates":
        return Candidates(self.rules.take(places), self.signs.take(places), self.figures.take(places, 0))

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> "Candidates":
        signs, figures = (
            np.concatenate([each.signs for each in parts]),
            np.concatenate([each.figures for each in parts]),
        )
        return cls(PackedRules.joined([each.rules for each in parts]), signs, figures)


NO_CANDIDATES = Candidates(NO_RULES, np.zeros(0, dtype=np.int8), np.zeros((0, 3)))
