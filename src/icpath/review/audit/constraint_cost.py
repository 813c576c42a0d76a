"""What a model's constraints cost: fits with and without them, compared on held-out rows."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.rows.dependence import group_places
from icpath.binning.rows.weights import dealt_copies
from icpath.editing.labelled import LabelledRows
from icpath.editing.searched_columns import declared_directions, searched_features, special_codes
from icpath.errors import DataWarning, InputError, listed
from icpath.fitting.models import Sample, fit_request
from icpath.model.additive import AdditiveModel
from icpath.model.features import UNSEEN, Feature
from icpath.model.options import RecordedOptions
from icpath.model.records import Limits
from icpath.model.table.figures import percent_text
from icpath.review.outcomes.cross_tables import is_cross_table
from icpath.review.outcomes.kinds import outcomes_of
from icpath.selection.limits import RuleLimits, rule_limits
from icpath.selection.request import Request
from icpath.solver.constraints import Constraint
from icpath.solver.declared import Bounds
from icpath.tables.columns import Column, Levels, Numbers
from icpath.tables.frames import Table
from icpath.tables.text import cell_text

_MOST_ROWS, _MOST_CELLS = 200_000, 20_000_000
_LEAST_ROWS = 50
_FOLDS, _BLOCKS = 3, 4  # each fold is scored in blocks, whose scatter gives the standard error
_ENOUGH_HELD_OUT = 20_000  # rows, after which no further fold is fitted
_GROUPS = "\0groups"  # a name that no column of a user's has


@dataclass(frozen=True)
class Price:
    """Held-out mean losses, and the standard error of their difference across blocks of rows.

    Attributes
    ----------
    kept_out : tuple of str
        The columns that most free fits use, and most constrained ones do not.
    lacking : tuple of str
        Those that the model's search was offered, but that the rows lack.
    """

    constrained: float
    free: float
    standard_error: float
    kept_out: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()

    def __str__(self) -> str:
        difference = self.constrained - self.free
        verdict = "The constraints make no measurable difference to the held-out loss"
        if abs(difference) > 2 * self.standard_error:
            size = percent_text(abs(difference) / self.free)
            verdict = f"The constraints {'raise' if difference > 0 else 'lower'} the held-out loss by {size}"
        elif self.kept_out or self.lacking:
            verdict = "These rows cannot tell what the constraints cost in held-out loss"
        sentences = [
            f"{verdict}: {cell_text(self.constrained)} with them and {cell_text(self.free)} without.",
            f"The standard error of that difference is {cell_text(self.standard_error)}.",
        ]
        if self.kept_out:
            sentences.append(f"They keep out {listed(self.kept_out)}, which a free fit uses.")
        if self.lacking:
            sentences.append(f"The rows lack {listed(self.lacking)}, so neither fit could try that.")
        return " ".join(sentences)


def _as_the_model_sees(feature: Feature, column: Column) -> Column:
    """Levels become their slots, so that a refit orders and pools them as the model does."""
    if feature.is_numeric:
        return Numbers(feature.name, feature.numbers_in(column), feature.kind == "date")
    slots = feature.level_slots(column).astype(np.int64)
    slots[slots == UNSEEN] = feature.fallback
    slots[slots == feature.missing_slot] = -1
    return Levels(feature.name, slots, tuple(range(feature.missing_slot)), feature.kind == "ordered")


def _requests(
    model: AdditiveModel, options: RecordedOptions, table: Table, directions: dict[str, str], custom: list[Constraint]
) -> tuple[Request, Request]:
    """The fit under the model's constraints as they are now, and the free one. They have the same budget."""
    limits, request = model.limits, Request.beside(model, options, table)
    numbers = [name for name in directions if isinstance(table[name], Numbers)]
    special = {
        name: tuple(special_codes(model, name)) for name in numbers if not getattr(table[name], "is_date", False)
    }
    special |= {
        each.name: tuple(range(each.n_main, each.missing_slot)) for each in model.features if not each.is_numeric
    }
    sloped = {each.name for each in model.features if each.median is not None}
    sloped.update(() if model.points else filter(options.may_slope, numbers))
    sizes = [len(rule.conditions) for rule in model.rules] + [len(term.features) for term in model.fitted_terms]
    budget = limits.max_rules or max(1, *(2 * part.size for part in model.parts))
    free_limits = Limits(max_rules=budget, max_features=limits.max_features, has_intercept=limits.has_intercept)
    free = replace(
        request,
        names=tuple(directions),
        groups=_GROUPS if _GROUPS in table else None,
        directions="free",
        bounds={},
        special_values=special,
        categorical=frozenset(),
        include=frozenset(),
        cuts={},
        closed="right",
        slopes=frozenset(sloped.intersection(numbers)),
        pairs=request.named_pairs or 2 in sizes,
        max_rules=budget,
        limits=RuleLimits(free_limits),
        keeps_reasons=False,
    )
    record = replace(request.limits.record, max_rules=budget, max_features=limits.max_features, max_groups=None)
    if model.is_linear:
        own = RuleLimits(record, (Bounds(*limits.bounds), *custom, *request.limits.custom))
    else:
        own = rule_limits(record, custom, free.names)
    return replace(free, directions=directions, bounds=request.bounds, limits=own), free


def _dealt(data: LabelledRows, rows: Array, counts: Floats | None) -> Array:
    """How many of each row fall in each block of each fold. Without a cross-table's `counts`, a row is one."""
    if counts is not None:
        dealt = dealt_copies(counts[rows], _BLOCKS * _FOLDS, np.random.default_rng(0))
    else:
        units = np.arange(len(rows)) if data.batch.groups is None else group_places(data.batch.groups[rows])
        dealt = np.eye(_BLOCKS * _FOLDS, dtype=bool)[units % (_BLOCKS * _FOLDS)]
    return dealt.reshape(-1, _BLOCKS, _FOLDS)


def _split(sample: Sample, dealt: Array, fold: int) -> tuple[Sample, Sample, Floats]:
    """The rows to fit on, those that are held out, and each block's shares of the latter."""
    by_block = dealt[..., fold].T
    in_fold = by_block.sum(axis=0)
    held = in_fold / dealt.sum(axis=(1, 2))
    return sample.part(1 - held), sample.part(held), by_block[:, held > 0] / in_fold[held > 0]


def price_of_constraints(data: LabelledRows, custom: list[Constraint]) -> Price | None:
    """By cross-validation, with the model's budget and the columns that it was offered. None with too few rows."""
    model, batch = data.model, data.batch
    directions = declared_directions(model, batch.table)
    names = [*directions, *(each.column for each in model.offsets)]
    counts = data.binned.copies if is_cross_table(data) else None
    if (batch.table.rows if counts is None else counts.sum()) < _LEAST_ROWS or not directions:
        return None

    named = {
        text for each in model.limits.restrictions if not each.name.startswith("bounds") for text, _ in each.weights
    }
    if any(rule.text in named for rule in model.rules):  # a fresh fit may code the levels otherwise
        return None

    def column(_: int, name: str) -> Column:
        if name == _GROUPS and batch.groups is not None:
            return Numbers(name, batch.groups)
        return _as_the_model_sees(model.feature(name), batch.table[name]) if name in model.names else batch.table[name]

    table = Table(names if batch.groups is None else [*names, _GROUPS], batch.table.rows, column)
    rows = np.random.default_rng(0).permutation(table.rows)[: min(_MOST_ROWS, _MOST_CELLS // len(names))]
    rows = rows[np.argsort(data.binned.target[rows], kind="stable")]  # so that each fold has each class
    dealt = _dealt(data, rows, counts)
    fitted_folds = min(_FOLDS, math.ceil(_ENOUGH_HELD_OUT * _FOLDS / len(rows)))

    sample = Sample(table, batch.as_loaded().target, batch.weight).take(rows)
    splits = [_split(sample, dealt, fold) for fold in range(fitted_folds)]

    def cross_validated(request: Request) -> tuple[Floats, set[str]]:
        """Each block's held-out loss, and the columns that most of the fits use."""
        losses, used = [], Counter[str]()
        for kept, held_out, blocks in splits:
            fitted = fit_request(request, kept).model
            outcomes = outcomes_of(LabelledRows.of(fitted, *held_out))
            losses += [outcomes.mean_loss(weight) for weight in outcomes.weight * blocks if weight.any()]
            used.update(fitted.names)
        return np.array(losses), {name for name, count in used.items() if count > fitted_folds / 2}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            requests = _requests(model, model.options_for(batch.table.names), table, directions, custom)
            (constrained, used), (free, used_freely) = map(cross_validated, requests)
        except InputError:  # such as a class too rare to be in every fold
            return None
    return Price(
        constrained=float(constrained.mean()),
        free=float(free.mean()),
        standard_error=float(np.std(constrained - free, ddof=1) / np.sqrt(len(free))),
        kept_out=tuple(name for name in names if name in used_freely - used - set(model.names)),
        lacking=tuple(name for name in searched_features(model) if name not in batch.table),
    )
