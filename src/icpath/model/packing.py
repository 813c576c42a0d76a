"""Rules as the kernels take them. No other module knows this layout.

A rule is two conditions of seven 64-bit words each: a feature's place, one bit for each of its 256 slots, and two
knots. A rule of one condition repeats the feature with every bit set. To the kernels a ramp is a rule too, with a
condition whose knots differ, and which holds only in part between them.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats

_EVERY_SLOT = (1 << 256) - 1
_CONDITION, _WORDS = struct.Struct("<Q32sdd"), 7
_WHOLE_RULE = np.dtype(f"V{2 * _CONDITION.size}")


class Fractions(NamedTuple):
    """What ramps need beside the slots: how far each value lies through its slot's `ranges`, in a byte."""

    by_row: Array
    ranges: Floats


class SlotSet(NamedTuple):
    """A condition: the place of a feature, and a bit for each of its slots in which it holds.

    If `start` and `end` differ it is a ramp, and in those slots passes from 0 at the one to 1 at the other.
    """

    feature: int
    bits: int
    start: float = 0.0
    end: float = 0.0

    @property
    def is_ramp(self) -> bool:
        return self.start != self.end

    def holds(self, count: int) -> Array:
        """Whether it holds in each of the first `count` slots."""
        raw = np.frombuffer(self.bits.to_bytes(32, "little"), dtype=np.uint8)
        return np.unpackbits(raw, count=count, bitorder="little").view(bool)

    @property
    def words(self) -> Array:
        raw = _CONDITION.pack(self.feature, self.bits.to_bytes(32, "little"), self.start, self.end)
        return np.frombuffer(raw, dtype="<u8").astype(np.uint64)


@dataclass(eq=False, slots=True)
class PackedRules:
    words: Array

    @classmethod
    def of(cls, rules: Sequence[Sequence[SlotSet]]) -> "PackedRules":
        raw = b"".join(
            _CONDITION.pack(feature, bits.to_bytes(32, "little"), start, end)
            for conditions in rules
            for feature, bits, start, end in (*conditions, (conditions[0].feature, _EVERY_SLOT, 0.0, 0.0))[:2]
        )
        return cls(np.frombuffer(raw, dtype="<u8").astype(np.uint64).reshape(-1, 2, _WORDS))

    @classmethod
    def of_singles(cls, features: Array, holds: Array) -> "PackedRules":
        """One condition each, given as a row of 256 booleans."""
        words = np.tile(_ALWAYS_WORDS, (len(features), 2, 1))
        words[:, :, 0] = features[:, None]
        words[:, 0, 1:5] = np.packbits(holds, axis=1, bitorder="little").view("<u8")
        return cls(words)

    @classmethod
    def blank(cls, count: int) -> "PackedRules":
        """Room for a kernel to write in."""
        return cls(np.empty((count, 2, _WORDS), dtype=np.uint64))

    @classmethod
    def joined(cls, parts: Sequence["PackedRules"]) -> "PackedRules":
        return cls(np.concatenate([part.words for part in parts]))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, chosen: Array | slice) -> "PackedRules":
        return PackedRules(self.words[chosen])

    def take(self, places: Array) -> "PackedRules":
        """As indexing by whole numbers, in a third of the time."""
        return PackedRules(self.words.take(places, 0))

    def conditions(self) -> list[list[SlotSet]]:
        packed = _CONDITION.iter_unpack(self.words.astype("<u8", copy=False).tobytes())
        found = [SlotSet(place, int.from_bytes(bits, "little"), start, end) for place, bits, start, end in packed]
        return [
            [first] if second.bits == _EVERY_SLOT else [first, second]
            for first, second in zip(found[::2], found[1::2], strict=True)
        ]

    def ids(self) -> list[bytes]:
        """What tells each rule from any other."""
        return list(np.frombuffer(self.words.tobytes(), _WHOLE_RULE).tolist())

    @property
    def features(self) -> Array:
        """Each rule's two features, which may be the same one."""
        return self.words[:, :, 0].astype(np.int64)

    @property
    def is_pair(self) -> Array:
        return np.asarray((~self.words[:, 1, 1:5]).any(axis=1))

    @property
    def is_ramp(self) -> Array:
        return np.asarray((self.words[:, :, 5] != self.words[:, :, 6]).any(axis=1))

    @property
    def first_slots(self) -> Array:
        """By rule and slot, whether its first condition holds."""
        return np.unpackbits(self.words[:, 0, 1:5].astype("<u8").view(np.uint8), axis=1, bitorder="little")

    def reaches(self) -> "PackedRules":
        """The rules that hold wherever these hold at all."""
        words = self.words.copy()
        words[:, :, 5:] = 0
        return PackedRules(words)

    def scores(
        self,
        slots: Array,
        coef: Floats,
        intercept: float = 0.0,
        offset: Floats | None = None,
        fractions: Fractions | None = None,
    ) -> Floats:
        scores = np.empty(slots.shape[1])
        _kernels.rule_scores(slots, self.words, coef, intercept, offset, scores, fractions)
        return scores

    def sums(
        self, slots: Array, pairs: Floats, products: Floats | None = None, fractions: Fractions | None = None
    ) -> Floats:
        """Both columns of `pairs`, summed where each rule holds. `products` gets the second's where each two do."""
        sums = np.empty((len(self.words), 2))
        _kernels.rule_moments(slots, self.words, pairs, sums, products, fractions)
        return sums


class PackedScore(NamedTuple):
    rules: PackedRules
    coef: Floats
    intercept: float

    @property
    def key(self) -> tuple[bytes, bytes, float]:
        """By which the same score is known again."""
        return self.rules.words.tobytes(), self.coef.tobytes(), self.intercept

    @classmethod
    def constant(cls, intercept: float) -> "PackedScore":
        return cls(NO_RULES, np.zeros(0), intercept)


NO_RULES = PackedRules.blank(0)
ALWAYS = SlotSet(0, _EVERY_SLOT)
_ALWAYS_WORDS = np.array([0, *[2**64 - 1] * 4, 0, 0], dtype=np.uint64)
