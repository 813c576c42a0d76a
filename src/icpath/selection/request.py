"""What a fit is asked for: its checked options, and what its columns and its target are."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

from icpath.losses.base import Loss
from icpath.model.additive import AdditiveModel
from icpath.model.options import FitOptions, RecordedOptions
from icpath.model.records import Cap, Limits, Offset
from icpath.selection.limits import RuleLimits
from icpath.selection.restrictions import restated
from icpath.solver.declared import ByLabels
from icpath.solver.settings import ICP
from icpath.tables.columns import Level
from icpath.tables.frames import Table

_KEPT_LIMITS = ("max_l1", "max_l2", "bounds", "order", "max_groups", "groups", "has_intercept")


@dataclass(frozen=True, kw_only=True, eq=False)
class Request(FitOptions):
    """An estimator's comes from `fitting.requests.make_request`, and a model's from `to_repeat`.

    Attributes
    ----------
    names : tuple of str
        The columns that terms may use.
    width : int or None
        The number of columns, if they have no names.
    censored : tuple or None
        The values of a survival event's column that only end follow-up. None leaves that to their meaning.
    groups : str or None
        The column from which the batches have their groups.
    limits : RuleLimits
        A linear fit has all its constraint objects as `custom`.
    settings : str
        The JSON that the model is to store.
    ensemble
        A tree ensemble whose splits are to give the `cuts`.
    keeps_path, keeps_reasons : bool
        Whether anybody may ask for the smaller models, and why columns were left out.
    """

    names: tuple[str, ...]
    width: int | None
    target_name: str
    loss: Loss
    pos_label: Level | None
    censored: tuple[Level, ...] | None
    class_order: tuple[Level, ...] | None
    offsets: tuple[Offset, ...]
    groups: str | None
    limits: RuleLimits
    is_linear: bool
    settings: str
    ensemble: Any = None
    cap: Cap | None = None
    keeps_path: bool = True
    keeps_reasons: bool = True

    @classmethod
    def to_repeat(cls, model: AdditiveModel, options: RecordedOptions, table: Table) -> Self:
        """The fit that gave a model, on this table's columns."""
        target, limits = model.target, model.limits
        pos_label, censored = target.pos_label, None
        if timing := target.timing:
            pos_label = timing.events[0] if len(timing.events) == 1 else None
            censored = timing.censored if timing.censored or timing.competing else None
        # An estimator's own `bounds` are among the options.
        restrictions = [
            each
            for each in limits.restrictions
            if each.label == target.labels[0] and not each.name.startswith("bounds")
        ]
        is_restricted = model.is_linear and (options.has_constraints or restrictions)
        record = Limits(
            max_rules=options.max_rules if isinstance(options.max_rules, int) else None,
            max_features=options.max_features,
            **{name: getattr(limits, name) for name in _KEPT_LIMITS},
        )
        given = {each.name: getattr(options, each.name) for each in fields(FitOptions)}
        given["include"] = options.include.intersection(table.names)
        given["bounds"] = {name: ends for name, ends in options.bounds.items() if name in table}
        if options.named_pairs:
            given["pairs"] = frozenset(pair for pair in options.named_pairs if pair.issubset(table.names))
        return cls(
            **given,
            names=tuple(name for name in table.names if name not in model.roles),
            width=None if table.named else len(table.names),
            target_name=target.name,
            loss=type(target.loss)() if options.has_default_loss else target.loss,
            pos_label=pos_label,
            censored=censored,
            class_order=target.classes if target.is_ordered else None,
            offsets=model.offsets,
            cap=model.cap,
            groups=model.training.groups if model.training.groups in table else None,
            limits=RuleLimits(record, (ByLabels(partial(restated, restrictions)),) if is_restricted else ()),
            is_linear=model.is_linear,
            settings=model.settings_json,
            keeps_path=False,
        )

    @classmethod
    def beside(cls, model: AdditiveModel, options: RecordedOptions, table: Table) -> Self:
        """A search of another kind, by the default solver, that scores and counts rows just as the model does.

        Its rows are to come capped and loaded, if the model has a cap.
        """
        return replace(
            cls.to_repeat(model, options, table),
            loss=model.target.loss,
            weight_kind=model.training.weight_kind,
            boosting=False,
            cap=None,
            solver=ICP(),
        )

    @property
    def special(self) -> Mapping[str, tuple[Level, ...]]:
        codes = self.special_values
        return dict.fromkeys(self.names, codes) if isinstance(codes, tuple) else codes

    @property
    def cuts_are_exact(self) -> bool:
        """Whether thresholds are those very numbers, and not short ones that divide the rows alike."""
        return self.ensemble is None

    @property
    def needs_sizes(self) -> bool:
        """Whether the search must note a model of each smaller size."""
        return self.keeps_path or self.max_rules == "auto"

    @property
    def may_band(self) -> bool:
        """Whether many levels may be grouped into bands. The article's recipe pools all but the most frequent."""
        return self.solver.order == "newton" and not self.boosting
