"""The options of a fit as one typed value, and the way to it from the JSON that a model stores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Floats
from icpath.model.features import DIRECTIONS
from icpath.model.lines.directions import BENDS
from icpath.model.records import Target
from icpath.solver.settings import ICP
from icpath.tables.columns import Level, to_seconds

_SIGN_WORDS = {1: "increasing", -1: "decreasing", 0: "free"}
# The options that are stored as they are used.
_PLAIN_OPTIONS = (
    "weight_kind",
    "closed",
    "false_discovery",
    "max_rules",
    "max_features",
    "ridge",
    "rule_cost",
    "min_support",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class FitOptions:
    """An estimator's options, checked, with every column under its name.

    None, for the ridge, the rule cost and the support, means a default that suits the data.

    Attributes
    ----------
    directions, special_values, slopes
        One value for all columns, which passes over those that it does not suit, or else by column.
    cuts : mapping
        The only cuts allowed on these features.
    pairs : bool or set
        Whether a rule may join any two conditions, or else the only pairs of features that it may join.
    """

    directions: str | Mapping[str, str] = "auto"
    special_values: tuple[Level, ...] | Mapping[str, tuple[Level, ...]] = ()
    slopes: bool | frozenset[str] = False
    categorical: frozenset[str] = frozenset()
    include: frozenset[str] = frozenset()
    cuts: Mapping[str, Floats] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    class_weight: str | Mapping[Level, float] | None = None
    weight_kind: str = "auto"
    closed: str = "right"
    false_discovery: float | None = 0.1
    boosting: bool = False
    pairs: bool | frozenset[frozenset[str]] = False
    max_rules: int | str | None = 20
    ridge: float | None = None
    rule_cost: float | None = None
    min_support: float | None = None
    solver: ICP = field(default_factory=ICP)
    random_state: Any = 0

    def direction(self, name: str) -> str:
        return self.directions if isinstance(self.directions, str) else self.directions.get(name, "auto")

    def codes(self, name: str) -> tuple[Level, ...]:
        return self.special_values if isinstance(self.special_values, tuple) else self.special_values.get(name, ())

    @property
    def special_for_all(self) -> bool:
        return isinstance(self.special_values, tuple)

    @property
    def named_pairs(self) -> frozenset[frozenset[str]]:
        return frozenset() if isinstance(self.pairs, bool) else self.pairs

    @property
    def named_features(self) -> set[str]:
        """The columns named by an option that only a feature can have."""
        given = self.directions, self.slopes, self.include, self.cuts, self.bounds, *self.named_pairs
        return {name for each in given if not isinstance(each, str | bool) for name in each}

    @property
    def named_columns(self) -> set[str]:
        """Those that any option names."""
        coded = self.special_values if isinstance(self.special_values, Mapping) else ()
        return self.named_features.union(self.categorical, coded)

    def may_slope(self, name: str) -> bool:
        """Whether a feature may have ramps, if it holds numbers or dates. A convex or concave one needs them."""
        return self.direction(name) in BENDS or (self.slopes if isinstance(self.slopes, bool) else name in self.slopes)


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedOptions(FitOptions):
    """Those with which a model was fitted. One that was imported, or is a product of two, has the defaults.

    Attributes
    ----------
    lacks : sequence of str
        Those of "scale" and "outcomes" that an imported table came without.
    had_screen : bool
        False for a linear model, an import, and a model of release 1.0.
    has_default_loss : bool
        Whether the loss has a parameter that was not given, and which each fit may therefore estimate.
    lost : set of str
        The options that cannot be had in full, such as a tree ensemble.
    """

    max_features: int | None = None
    was_searched: bool
    was_imported: bool
    lacks: Sequence[str]
    seeks_groups: bool
    had_screen: bool
    has_constraints: bool
    has_default_loss: bool
    names_event: bool
    lost: set[str]


def cut_points(given: Any) -> Floats:
    """Numbers or dates, as rising numbers."""
    return np.unique([float(each) if isinstance(each, int | float | np.number) else to_seconds(each) for each in given])


def _as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return given if isinstance(given, list) else [given]


@dataclass(frozen=True)
class StoredSettings:
    """A model's JSON, which has each option as the user gave it, in every release.

    Keys have become text there, and any object that JSON lacks has become its repr. A column may be a position if the
    columns had no names, or in a model of release 1.0 or 1.1.

    Attributes
    ----------
    known : set of str
        The columns of the fit's X. Those that have `roles` were no features.
    order : sequence of str
        Those of them whose order is known, in that order.
    fitted_directions : mapping
        Those that the fit is known to have given its features.
    """

    stored: Mapping[str, Any]
    target: Target
    known: set[str]
    roles: set[str]
    order: Sequence[str]
    fitted_directions: Mapping[str, str]
    lost: set[str] = field(default_factory=set)

    def options(self) -> RecordedOptions:
        stored, loss, pairs = self.stored, self.target.loss, self.stored.get("pairs")
        slopes, codes, candidates, seed = map(stored.get, ("slopes", "special_values", "candidates", "random_state"))
        if isinstance(candidates, str) and candidates not in ("bins", "boosting"):
            self.lost.add("candidates")
        return RecordedOptions(
            **{name: stored[name] for name in _PLAIN_OPTIONS if name in stored},
            directions=self._directions(),
            special_values=self._by_name("special_values", _codes) if isinstance(codes, dict) else _codes(codes),
            slopes=slopes if isinstance(slopes, bool) else self._names("slopes"),
            categorical=self._names("categorical_features"),
            include=self._names("include"),
            cuts=self._by_name("candidates", cut_points),
            bounds=self._by_name("bounds", _interval),
            class_weight=self._class_weight(),
            boosting=candidates == "boosting",
            pairs=stored.get("max_conditions") == 2 if pairs is None else frozenset(map(frozenset, pairs)),
            solver=ICP(**stored.get("solver") or {}),
            random_state=seed if isinstance(seed, int) else 0,
            was_searched="directions" in stored,
            was_imported="imported" in stored,
            lacks=_as_list(stored.get("lacks")),
            seeks_groups=stored.get("groups") == "auto",
            had_screen="false_discovery" in stored,
            has_constraints=bool(stored.get("constraints")),
            names_event=stored.get("pos_label") is not None,
            has_default_loss=stored.get("loss") == loss.name and stored.get(loss.option or "", 0) is None,
            lost=self.lost,
        )

    @cached_property
    def _features(self) -> list[str]:
        return [name for name in self.order if name not in self.roles]

    def _name(self, option: str, key: Any) -> str:
        name = str(key)
        if name in self.known or not name.isdecimal():
            return name
        order = self._features if option in ("include", "slopes") else self.order
        if len(self.order) >= len(self.known) and int(name) < len(order):
            return order[int(name)]
        self.lost.add(option)
        return name

    def _names(self, option: str) -> frozenset[str]:
        given = self.stored.get(option)
        if isinstance(given, str) and given not in self.known:
            self.lost.add(option)
        return frozenset(self._name(option, key) for key in _as_list(given))

    def _by_name(self, option: str, read: Any) -> dict[str, Any]:
        given, found = self.stored.get(option), {}
        for key, value in given.items() if isinstance(given, dict) else ():
            try:
                found[self._name(option, key)] = read(value)
            except (TypeError, ValueError):
                self.lost.add(option)
        return found

    def _directions(self) -> str | dict[str, str]:
        given = self.stored.get("directions", "auto")
        if isinstance(given, dict):
            return self._by_name("directions", _word)
        if isinstance(given, list):
            names = self.order if len(self.order) == len(given) else self._features
            found = dict(zip(names, map(_word, given), strict=False))
            # A feature with another sign than the list's shows that the columns are not in the training rows' order.
            signed = (name for name, word in found.items() if word in _SIGN_WORDS.values())
            agrees = all(self.fitted_directions.get(name, found[name]) == found[name] for name in signed)
            if agrees and len(names) == len(given):
                return found
        elif _word(given) in DIRECTIONS:
            return _word(given)
        self.lost.add("directions")
        return "auto"

    def _class_weight(self) -> str | dict[Level, Any] | None:
        given = self.stored.get("class_weight")
        if not isinstance(given, dict):
            return given
        return {label: given.get(str(label), given.get(f"{label}.0", 1.0)) for label in self.target.classes}


def _codes(given: Any) -> tuple[Level, ...]:
    return tuple(dict.fromkeys(code for code in _as_list(given) if code is not None))


def _word(given: Any) -> str:
    return str(_SIGN_WORDS.get(given, given))


def _interval(ends: Any) -> tuple[float, float]:
    low, high = ends  # an infinite one is text
    return -np.inf if low is None else float(low), np.inf if high is None else float(high)
