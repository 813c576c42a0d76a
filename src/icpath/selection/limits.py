"""The constraints on a rule model, beside its directions, as a region for any set of rules."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.directions import by_name
from icpath.binning.marginals import Marginals
from icpath.errors import ConstraintError, InputError
from icpath.model.packing import PackedRules
from icpath.model.records import Limits
from icpath.solver.constraints import Constraint, Interval, checked_constraints
from icpath.solver.declared import (
    Bounds,
    LinearConstraint,
    OrderByStrength,
    Ordering,
    Signs,
    check_interval,
    strength_order,
)
from icpath.solver.limits import MaxColumns, MaxGroups, MaxL1, MaxL2, group_codes, norm_limits
from icpath.solver.region.joined import constraint_name

# A rule's bounds, by its sign: 0 for either, 1 or -1.
_LOWER, _UPPER = np.array([-np.inf, 0, -np.inf]), np.array([np.inf, np.inf, 0])


@dataclass(frozen=True)
class RuleLimits:
    record: Limits
    custom: tuple[Constraint, ...] = ()

    @cached_property
    def signs_only(self) -> bool:
        record = self.record
        return not self.custom and (record.max_l1, record.max_l2, record.order, *record.bounds) == (None,) * 5

    def constraints(
        self, marginals: Marginals, rules: PackedRules, signs: Array, kept: Array | None = None
    ) -> list[Constraint]:
        """Sizes are ordered only among the `kept` rules: one that is leaving has no place in the order."""
        own = Interval(np.arange(len(signs)), _LOWER.take(signs), _UPPER.take(signs), "the rules' signs")
        if self.signs_only:
            return [own]
        if not self.record.order or not len(rules):
            return [own, *self.beside_signs(signs)]
        spread, excess, _ = marginals.covariances(rules)
        correlations = excess / np.sqrt(np.maximum(spread, 1e-300))
        return [own, *self.beside_signs(signs, correlations, list(map(tuple, np.sort(rules.features).tolist())), kept)]

    def beside_signs(
        self,
        signs: Array,
        correlations: Floats | None = None,
        features: Sequence[Hashable] = (),
        kept: Array | None = None,
    ) -> list[Constraint]:
        """An order needs each rule's `features`, and its `correlations` with the target up to a common factor."""
        record, count = self.record, len(signs)
        found: list[Constraint] = []
        if record.bounds != (None, None):
            low, high = check_interval("Bounds", record.bounds)
            found.append(Interval(np.arange(count), np.full(count, low), np.full(count, high), "Bounds"))
        found += norm_limits(record.max_l1, record.max_l2)
        if record.order and count and correlations is not None:
            groups = group_codes("OrderByStrength", features, count) * (record.order == "feature")
            groups = groups if kept is None else np.where(kept, groups, -1 - np.arange(count))
            strengths = np.abs(correlations) / (np.abs(correlations).max() or 1)
            found += strength_order(np.where(signs == 0, correlations, signs), strengths, groups)
        return [*found, *self.custom]

    def groups(self, names: Sequence[str]) -> Array:
        """Each feature's group."""
        named = dict(self.record.groups)
        return group_codes("MaxGroups", [named.get(name, name) for name in names], len(names))


def finite_or_none(bound: float) -> float | None:
    return float(bound) if np.isfinite(bound) else None


def rule_limits(record: Limits, constraints: Iterable[Constraint] | None, names: Sequence[str]) -> RuleLimits:
    """Take in the constraint objects that make sense when the columns are not known beforehand."""

    def tighter(old: Any, new: Any) -> Any:
        return new if old is None else min(old, new)

    custom = []
    for each in checked_constraints(constraints):
        if isinstance(each, MaxL1 | MaxL2):
            option = "max_l1" if isinstance(each, MaxL1) else "max_l2"
            record = replace(record, **{option: tighter(getattr(record, option), float(each.limit))})
        elif isinstance(each, Bounds):
            if np.ndim(each.lower) or np.ndim(each.upper):  # type: ignore[arg-type]
                raise InputError("Bounds on a rule model are one lower and one upper number, for every rule.")
            low, high = check_interval("Bounds", (each.lower, each.upper))
            if not low <= 0 <= high:
                raise ConstraintError(
                    f"Bounds ({low:g}, {high:g}) and max_rules cannot hold together: an unused rule's coefficient is 0."
                )
            old_low, old_high = check_interval("Bounds", record.bounds)
            record = replace(record, bounds=(finite_or_none(max(low, old_low)), finite_or_none(min(high, old_high))))
        elif isinstance(each, OrderByStrength):
            if each.groups is not None and not (isinstance(each.groups, str) and each.groups == "feature"):
                raise InputError("On a rule model, OrderByStrength's groups must be None or 'feature'.")
            record = replace(record, order="overall" if each.groups is None or record.order == "overall" else "feature")
        elif isinstance(each, MaxGroups):
            if record.max_features is not None or record.max_groups is not None:
                raise InputError("A rule model takes one budget of features: max_features or one MaxGroups.")
            given: Any = each.groups
            if isinstance(given, Mapping):
                given = by_name("MaxGroups", given, names)
                given = [("group", given[name]) if name in given else name for name in names]
            codes = group_codes("MaxGroups", given, len(names)).tolist()
            record = replace(record, max_groups=int(each.limit), groups=tuple(zip(names, codes, strict=True)))
        elif isinstance(each, Signs | Ordering | LinearConstraint | MaxColumns):
            raise InputError(
                f"{each!r} speaks of fixed columns, which rules are not. Use directions, OrderByStrength or max_rules."
            )
        else:
            custom.append(each)
    return RuleLimits(replace(record, custom=tuple(map(constraint_name, custom))), tuple(custom))
