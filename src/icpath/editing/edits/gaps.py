"""A limit on how far apart some groups' mean scores may lie.

It is a share of the score's separation: how far the mean score of the events lies from that of the non-events. Both
are linear in the coefficients. A limit in the score's own units would be met by shrinking all the lines, which ranks
everybody as before and makes every risk wrong. This one leaves the scale free, so the risks stay calibrated.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import permutations

import numpy as np
from scipy import sparse

from icpath.arrays import Array, Floats
from icpath.editing.edits.base import Context, Edit, noted, with_limits
from icpath.editing.labelled import LabelledRows
from icpath.errors import ConstraintError, InputError, check_number, listed, unknown
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.records import GapLimit
from icpath.solver.constraints import Inequalities
from icpath.tables.columns import Column, Level

MOST_GROUPS = 20
_MOST_TIGHTENINGS = 8
LEAST_ROWS = 30  # for a group's mean to be worth limiting


@dataclass(frozen=True)
class MaxGap(Edit):
    """Limit the difference between the mean scores of any two groups of the rows. `alternatives` makes these.

    The column never becomes a feature. Scoring does not need it, but later refits do. The scores are those before any
    offset, and their means are weighted by any sample weight and exposure.

    Parameters
    ----------
    column : str
    value : float or None
        As a share of the difference between the mean scores of events and non-events, or of outcomes above and below
        their mean. None lifts the limit.
    groups : list, optional
        The column's values that are compared. By default, those with 30 rows or more.
    reason : str, optional
    """

    column: str
    value: float | None
    _: KW_ONLY
    groups: Iterable[Level] | None = None
    reason: str = ""
    feature = None

    def _apply(self, model: AdditiveModel, context: Context) -> AdditiveModel:
        others = tuple(each for each in model.limits.gaps if each.column != self.column)
        if self.value is None:
            if others == model.limits.gaps:
                raise InputError(f"No limit was set on the gap by {self.column!r}, so none can be lifted.")
            description = f"Lifted the limit on the gap by {name_text(self.column)}."
            return noted(with_limits(model, gaps=others), description, self.reason)
        if len(model.parts) > 1:
            raise InputError("With three or more classes there is no one score, so no gap can be limited.")
        if not isinstance(self.column, str):
            raise InputError(f"MaxGap names its column by text, not by {self.column!r}.")
        column = context.rows.batch.table[self.column]
        groups = tuple(dict.fromkeys(self.groups or large_groups(column, context.rows.binned.copies, LEAST_ROWS)))
        for stranger in set(groups).difference(column.as_levels().levels):
            raise unknown(f"In {self.column!r}, the group", stranger, column.as_levels().levels)
        limit = GapLimit(self.column, groups, check_number("The largest gap", self.value, least=0))
        return noted(with_limits(model, gaps=(*others, limit)), f"Required {gap_text(model, limit)}.", self.reason)

    @property
    def _columns(self) -> list[str]:
        return [self.column]


def gap_text(model: AdditiveModel, limit: GapLimit) -> str:
    sides = "events and non-events" if len(model.classes) == 2 or model.baselines else "high and low outcomes"
    return f"a gap in mean score by {name_text(limit.column)} of at most {limit.most:g} times that between {sides}"


def large_groups(column: Column, copies: Floats | None, least: int) -> tuple[Level, ...]:
    """The values that at least so many rows have, in their order. A missing value is no group."""
    levels = column.as_levels()
    counts = np.bincount(levels.codes + 1, copies, len(levels.levels) + 1)[1:]
    if np.count_nonzero(counts) > MOST_GROUPS:
        raise InputError(
            f"{column.name!r} has {np.count_nonzero(counts):,} values, but at most {MOST_GROUPS} groups are compared. "
            "Make a column of groups from it, such as whether an age is 62 or more."
        )
    found = sorted((level for level, count in zip(levels.levels, counts, strict=True) if count >= least), key=str)
    if len(found) < 2:
        raise InputError(f"A gap needs two groups with {least} rows or more. {column.name!r} has fewer such groups.")
    return tuple(found)


def group_codes(column: Column, groups: Sequence[Level]) -> Array:
    """Each row's place among the groups, or -1."""
    levels, places = column.as_levels(), {group: place for place, group in enumerate(groups)}
    return levels.recoded([places.get(level, -1) for level in levels.levels], -1, np.intp)


def _contrasts(data: LabelledRows, name: str, groups: Sequence[Level]) -> tuple[list[Floats], Floats]:
    """Weights for the rows: those that give the mean score of each group that has any, and the score's separation."""
    table, lift = data.batch.table, f"or lift the limit on its gap with MaxGap({name!r}, None)"
    if name in data.model.by_name:
        raise InputError(f"{name!r} holds the groups whose gap is limited, so it is no feature. Leave it out, {lift}.")
    if name not in table:
        raise InputError(f"The rows lack {name!r}, by which the model's gap is limited. Give that column, {lift}.")
    codes = group_codes(table[name], groups)
    # Class weights are left out, since under them a group's mean would depend on its outcomes.
    volume = math.prod(each for each in (data.batch.sample_weight, data.batch.exposure) if each is not None)
    weights = [volume * (codes == place) for place in range(len(groups)) if place in codes]
    if len(weights) < 2:
        raise InputError(f"These rows do not have two of the groups {listed(groups)} of {name!r}. Give others, {lift}.")
    excess = data.excess(data.model.parts[0])  # over the sum of its positive part: the events' mean less the others'
    return [weight / weight.sum() for weight in weights], excess / max(excess.clip(0).sum(), 1e-300)


def gap_inequalities(data: LabelledRows, limit: GapLimit) -> Inequalities:
    by_group, separating = _contrasts(data, limit.column, limit.groups)
    *means, separation = map(data.matrices[0].transpose_times, [*by_group, separating])
    matrix = np.array([first - second - limit.most * separation for first, second in permutations(means, 2)])
    return Inequalities(sparse.csr_array(matrix), np.zeros(len(matrix)), gap_text(data.model, limit))


def present_gap(data: LabelledRows, name: str, groups: Sequence[Level]) -> float:
    """The least value of a `MaxGap` that the model's scores keep on these rows."""
    scores = data.model.parts[0].values(data.rows)
    by_group, separating = _contrasts(data, name, groups)
    if not np.ptp(scores):
        return 0.0
    return float(np.ptp([weight @ scores for weight in by_group])) / max(float(separating @ scores), 1e-300)


def excess_gap(data: LabelledRows, limit: GapLimit) -> float:
    """How far the limit is passed, or 0 if it holds but for rounding."""
    excess = present_gap(data, limit.column, limit.groups) - limit.most
    return excess if excess > 1e-9 else 0.0


def within_gaps(
    model: AdditiveModel, finish: Callable[[AdditiveModel], AdditiveModel], rows: LabelledRows
) -> AdditiveModel:
    """`finish(model)`, with its limits on gaps kept by its very scores.

    The solver limits the fitted terms. Neutral lines and a collar come after those, and may widen a gap again. The
    terms are then held to a tighter limit.
    """
    limits = aims = model.limits.gaps
    for _ in range(_MOST_TIGHTENINGS):
        found = finish(with_limits(model, gaps=aims))
        excesses = [excess_gap(rows.under(found), each) for each in limits]
        if not any(excesses):
            return with_limits(found, gaps=limits)
        if any(own and not aim.most for aim, own in zip(aims, excesses, strict=True)):
            break
        # A collar takes up part of each tightening, so aim a little further.
        aims = tuple(replace(aim, most=max(aim.most - 1.5 * own, 0.0)) for aim, own in zip(aims, excesses, strict=True))
    cause = "whole points" if found.points else "the lines for missing and rare values"
    if found.collar:
        cause = "the collar"
    broken = gap_text(model, limits[int(np.argmax(excesses))])
    raise ConstraintError(f"These constraints cannot hold together: {broken}, and {cause}.")
