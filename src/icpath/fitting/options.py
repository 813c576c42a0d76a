"""The options of each kind of fit, and their defaults. The estimators inherit them, and say what each means."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from icpath.losses.base import Loss
from icpath.losses.choice import LOSS_OF_OPTION, choose_loss
from icpath.losses.cox import Cox
from icpath.solver.constraints import Constraint
from icpath.solver.settings import ICP


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierOptions:
    loss: str = "log_loss"
    margin: float | None = None
    pos_label: Any = None
    class_weight: str | Mapping[Any, float] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class RegressorOptions:
    loss: str = "squared_error"
    quantile: float | None = None
    delta: float | None = None
    power: float | None = None
    exposure: str | int | None = None
    cap: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class CommonOptions:
    directions: Any = "auto"
    max_features: int | None = None
    categorical_features: Iterable[str | int] | None = None
    special_values: Mapping[Any, Iterable[Any]] | Iterable[Any] | None = None
    offset: str | int | None = None
    groups: str | int | None = "auto"
    weight_kind: str = "auto"
    min_support: float | None = None
    max_l1: float | None = None
    max_l2: float | None = None
    constraints: Iterable[Constraint] | None = None
    on_unseen: str = "warn"
    solver: ICP | None = None
    random_state: Any = 0
    n_jobs: int | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class RuleOptions(CommonOptions):
    max_rules: int | str | None = 20
    max_conditions: int = 1
    pairs: Collection[Collection[str | int]] | None = None
    slopes: bool | Iterable[str | int] = False
    false_discovery: float | None = 0.1
    include: Iterable[str | int] | None = None
    candidates: Any = "bins"
    closed: str = "right"
    ridge: float | None = None
    rule_cost: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class LinearOptions(CommonOptions):
    bounds: Mapping[Any, tuple[float | None, float | None]] | None = None
    ridge: float = 0.0
    fit_intercept: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class RuleClassifierOptions(RuleOptions, ClassifierOptions):
    class_order: Iterable[Any] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class RuleRegressorOptions(RuleOptions, RegressorOptions):
    pass


@dataclass(kw_only=True, eq=False, repr=False)
class SurvivalOptions(RuleOptions):
    pos_label: Any = None
    censored: Any = None
    entry: str | int | None = None
    strata: str | int | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class LinearClassifierOptions(LinearOptions, ClassifierOptions):
    pass


@dataclass(kw_only=True, eq=False, repr=False)
class LinearRegressorOptions(LinearOptions, RegressorOptions):
    pass


Options = RuleOptions | LinearOptions


def options_class(*, linear: bool, classifies: bool, timed: bool) -> type[Options]:
    if timed:
        return SurvivalOptions
    if linear:
        return LinearClassifierOptions if classifies else LinearRegressorOptions
    return RuleClassifierOptions if classifies else RuleRegressorOptions


def loss_of(options: Options) -> Loss:
    if not isinstance(options, ClassifierOptions | RegressorOptions):
        return Cox()
    own = {option: getattr(options, option, None) for option in LOSS_OF_OPTION}
    return choose_loss(options.loss, isinstance(options, ClassifierOptions), **own)
