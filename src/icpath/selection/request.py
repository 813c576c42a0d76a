"""What a rule fit is asked for, after the options have been checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from icpath.arrays import Floats
from icpath.losses.base import Loss
from icpath.model.lines.directions import BENDS
from icpath.model.records import Offset
from icpath.selection.limits import RuleLimits
from icpath.solver.settings import ICP
from icpath.tables.columns import Level


@dataclass(frozen=True)
class Request:
    """None, for the ridge, the rule cost and the support, means a default that suits the data.

    Attributes
    ----------
    names : tuple of str
        The columns that rules may use.
    width : int or None
        The number of columns, if they have no names.
    censored : tuple or None
        The values of a survival event's column that only end follow-up. None leaves that to their meaning.
    special_for_all : bool
        Whether one list of codes was given for every column, so that some may not suit it.
    cuts : mapping
        The only cuts allowed on these features.
    cuts_are_exact : bool
        Whether thresholds are those very numbers, and not short ones that divide the rows alike.
    groups : str or None
        The column from which the batches have their groups.
    """

    names: tuple[str, ...]
    width: int | None
    target_name: str
    loss: Loss
    pos_label: Level | None
    censored: tuple[Level, ...] | None
    class_order: tuple[Level, ...] | None
    class_weight: str | Mapping[Level, float] | None
    offsets: tuple[Offset, ...]
    directions: str | Mapping[str, str]
    categorical: frozenset[str]
    special: Mapping[str, tuple[Level, ...]]
    special_for_all: bool
    cuts: Mapping[str, Floats]
    cuts_are_exact: bool
    closed: str
    false_discovery: float | None
    include: frozenset[str]
    weight_kind: str
    boosting: bool
    max_rules: int | str | None
    pairs: bool
    slopes: bool | frozenset[str]
    limits: RuleLimits
    ridge: float | None
    rule_cost: float | None
    min_support: float | None
    solver: ICP
    random_state: Any
    settings: str
    groups: str | None = None

    def may_slope(self, name: str) -> bool:
        """Whether a feature may have ramps, if it holds numbers or dates. A convex or concave one needs them."""
        direction = self.directions if isinstance(self.directions, str) else self.directions.get(name)
        return direction in BENDS or (self.slopes if isinstance(self.slopes, bool) else name in self.slopes)

    @property
    def may_band(self) -> bool:
        """Whether many levels may be grouped into bands. The article's recipe pools all but the most frequent."""
        return self.solver.order == "newton" and not self.boosting
