"""Characteristic analysis: what each column says of two outcomes by itself."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array, Floats
from icpath.binning.rows.partitions import Batch, InMemory
from icpath.editing.labelled import LabelledRows
from icpath.errors import DataWarning, InputError, check_choice, listed
from icpath.fitting.models import checked_rows
from icpath.fitting.options import RuleClassifierOptions
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.features import SlottedRows
from icpath.review.characteristics.codes import likely_codes
from icpath.review.characteristics.near_repeats import NEARLY, repeat_table
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.results import Result, Section, for_reading, frame_of, result_of, sections_of, text_of
from icpath.review.statistics.grouping import Grouping, ranges_in, without_empty
from icpath.review.tables.classing import FINE_CLASSES, PURE_CLASSES, class_table, fine_classes, line_classes
from icpath.review.tables.effects import sampled_rows
from icpath.review.verdicts.counting import counting_section
from icpath.selection.binned_table import AllSetAsideError
from icpath.selection.fit import fit_rules
from icpath.selection.request import Request
from icpath.tables.columns import Column, Numbers
from icpath.tables.frames import Table, as_table
from icpath.tables.identifiers import NameKind, name_kind
from icpath.threads import limit_threads, serial_blas

OPTIONS = (
    *("pos_label", "directions", "special_values", "categorical_features", "closed", "groups", "weight_kind"),
    *("candidates", "max_rules", "min_support", "false_discovery", "rule_cost", "ridge", "random_state", "n_jobs"),
)
_WEAK = 0.02  # the information value below which, by custom, a column says nothing
_MANY_LEVELS = 10
_CODES = {"feature": pl.String} | dict.fromkeys(["code", "share", "event_rate"], pl.Float64)


@dataclass(frozen=True, eq=False, repr=False)
class Characteristics(Result):
    """What `characteristics` found. Print it for all but the fine classes.

    Attributes
    ----------
    features : DataFrame
        The strongest ``feature`` first: the ``information_value`` of its ``lines``; the ``fine_information_value``, and
        how much of that a column of noise would get ``by_chance``; its ``missing`` share; and any ``note`` of caution.
    lines : DataFrame
        The coarse classes, which are the lines of a fit of that column alone. Each row is on one ``line`` of each
        ``feature``. A line has its ``rows``, ``share``, ``non_events`` (goods), ``events`` (bads), ``event_rate``,
        ``woe``, which is log(share of the non-events / share of the events), and part of the ``information_value``.
        The counts are sums of any weights.
    fine : DataFrame
        The same for the fine classes, which take no notice of the outcome.
    codes : DataFrame
        Each undeclared number that seems a special ``code``, with its ``share`` and ``event_rate``.
    repeats : DataFrame
        Each ``feature`` and ``other`` that nearly repeat each other, with the ``value`` of the ``measure``.
    """

    features: pl.DataFrame
    lines: pl.DataFrame
    fine: pl.DataFrame
    codes: pl.DataFrame
    repeats: pl.DataFrame

    def __repr__(self) -> str:
        shown = [section for name, section in sections_of(self).items() if name != "fine"]
        return text_of([*shown, Section("", note="Further table: fine. On the command line, --full prints it.")])


def characteristics(X: Any, y: Any, *, sample_weight: Any = None, **options: Any) -> Characteristics:
    """Class every column against two outcomes, before any fit, with weights of evidence and information values.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`.
    **options
        Those of `ICPRuleClassifier` that bear on one column: pos_label, directions, special_values,
        categorical_features, closed, groups, weight_kind, candidates, max_rules, min_support, false_discovery,
        rule_cost, ridge, random_state and n_jobs.
    """
    for name in options:
        check_choice("For a column by itself, the option", name, OPTIONS)
    inputs, request, batch = checked_rows(RuleClassifierOptions(**options), as_table(X), y, sample_weight)
    if request.ensemble is not None:
        raise InputError("For a column by itself, candidates must be 'bins', 'boosting' or a mapping of cut points.")
    with limit_threads(options.get("n_jobs")), serial_blas:
        outcomes = _outcomes(request, batch)
        sample = sampled_rows(batch.table.rows, 500)
        found = [_summary(_Characteristic(name, request, batch, outcomes), sample) for name in inputs.columns]
        numbers = {each.name: each.amounts for each in found if each.amounts is not None}
        repeats = repeat_table(numbers, {each.name: each.classes for each in found})
    found.sort(key=lambda each: (-each.figures["information_value"], -each.figures["fine_information_value"]))
    features = frame_of([each.figures for each in found])
    codes = frame_of([row for each in found for row in each.codes], _CODES)
    cautions = features["note"].filter(features["note"] != "").to_list()
    repeat_note = f"Pairs that reach {NEARLY}, on {len(sample):,} rows. Numbers are compared without their codes."
    sections = {
        "features": _feature_section(outcomes.model, features),
        "cautions": Section("Cautions", items=cautions) if cautions else None,
        "codes": _code_section(codes),
        "repeats": Section("Columns that nearly repeat each other", for_reading(repeats), repeat_note, table=repeats),
        "lines": _class_section("Coarse classes", pl.concat(each.lines for each in found)),
        "fine": _class_section("Fine classes", pl.concat(each.fine for each in found)),
        "counting": counting_section(outcomes),
    }
    return result_of(Characteristics, sections)


def _outcomes(request: Request, batch: Batch) -> Outcomes:
    """Under the fit of a constant, which checks the target and the weights, and settles which class is the event."""
    table = Table([""], batch.table.rows, lambda _, name: Numbers(name, np.zeros(batch.table.rows)))
    batch = replace(batch, table=table)
    model = fit_rules(InMemory(batch), replace(request, names=("",), width=None, max_rules=0)).model
    if len(model.classes) != 2:
        raise InputError(f"Weights of evidence need two classes, but the target holds {listed(model.classes)}.")
    return outcomes_of(LabelledRows(model, batch))


@dataclass(frozen=True, eq=False)
class _Characteristic:
    name: str
    request: Request
    batch: Batch
    outcomes: Outcomes

    @cached_property
    def column(self) -> Column:
        column = self.batch.table[self.name]
        return column.as_levels() if self.name in self.request.categorical else column

    @property
    def declared(self) -> tuple[float, ...]:
        """Its special values, if it holds numbers."""
        if not isinstance(self.column, Numbers) or self.column.is_date:
            return ()
        return tuple(code for code in self.request.codes(self.name) if not isinstance(code, str))

    def fitted_alone(self) -> tuple[AdditiveModel | None, list[str]]:
        """The model, unless a fit would set the column aside, and the fit's warnings about the column."""
        if self.name == self.request.groups:
            return None, [f"Column {self.name!r} holds the groups, like an identifier, so it is no feature."]
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            try:
                model = fit_rules(InMemory(self.batch), replace(self.request, names=(self.name,))).model
            except AllSetAsideError:
                model = None
        start = repr(self.name)[:50]  # a message may cut a long name short
        return model, [str(each.message) for each in caught or () if start in str(each.message)]

    def coarse_classes(self, model: AdditiveModel | None) -> Grouping:
        """A column that earns no line still has its missing values and codes apart."""
        if model and model.features:
            return line_classes(model, self.name, SlottedRows.of(model.features, self.batch.table)[0])
        if isinstance(self.column, Numbers):
            found = ranges_in(self.column, self.outcomes.weight, 1, self.declared)
        else:
            found = without_empty(np.minimum(self.column.codes, 0), [f"{name_text(self.name)} has a value"])
        missing = f"{name_text(self.name)} is missing"
        return replace(found, names=[missing if text == "missing" else text for text in found.names])

    def table_of(self, classes: Grouping) -> pl.DataFrame:
        return class_table(self.outcomes, classes).select(pl.lit(self.name).alias("feature"), pl.all())

    def by_chance(self, classes: int) -> float:
        """For noise, the information value over (1 / events + 1 / non-events) is about chi-squared."""
        counts = self.outcomes.counts(self.outcomes.target, 2) / self.outcomes.design_effect
        return (classes - 1) * float((1 / counts).sum())

    def cautions(self) -> list[str]:
        """Of a column that a fit would use, though it may be an identifier or has many levels."""
        if isinstance(self.column, Numbers):
            if not _may_number_rows(self.column):
                return []
            return [f"Column {self.name!r} looks like an identifier, whose information value would not carry over."]
        levels = int(np.count_nonzero(np.bincount(self.column.codes + 1)[1:]))
        if levels <= _MANY_LEVELS or self.by_chance(levels) < _WEAK:
            return []
        return [
            f"Column {self.name!r} has {levels:,} levels, which flatters its information value: with each level "
            f"apart, noise would get about {self.by_chance(levels):.2g}. Judge it on other rows."
        ]

    def amounts_and_codes(self) -> tuple[Floats | None, list[dict[str, Any]]]:
        """Its numbers with NaN for any code, and a row for each code that was not declared."""
        if not isinstance(self.column, Numbers):
            return None, []
        values, weight, rows = self.column.floats(), self.outcomes.weight, []
        values = np.where(np.isin(values, np.array(self.declared, dtype=values.dtype)), np.nan, values)
        for code in () if self.column.is_date else likely_codes(values[np.isfinite(values)]):
            is_code = values == code
            rate = np.average(self.outcomes.against_rest(0)[0][is_code], weights=weight[is_code])
            share = weight[is_code].sum() / weight.sum()
            rows.append({"feature": self.name, "code": float(str(code)), "share": share, "event_rate": rate})
            values[is_code] = np.nan
        return values, rows


def _may_number_rows(column: Numbers) -> bool:
    """Whole numbers that seldom repeat, and that follow each other closely, are long, or are named as a key."""
    values = column.values[np.isfinite(column.values)]
    if column.is_date or len(values) <= _MANY_LEVELS or (values != values.round()).any():
        return False
    kind = name_kind(column.name)
    is_serial = np.ptp(values.astype(float)) < 5 * len(values) or values.min() >= 1e6
    is_suspect = kind >= NameKind.MARKED or (kind == NameKind.SILENT and is_serial)
    return bool(is_suspect and len(np.unique(values)) > 0.95 * len(values))


@dataclass(frozen=True, eq=False)
class _ColumnSummary:
    """One column's part of each table, and its `amounts` and fine `classes` on the sample that finds repeats."""

    name: str
    figures: dict[str, Any]
    lines: pl.DataFrame
    fine: pl.DataFrame
    codes: list[dict[str, Any]]
    amounts: Floats | None
    classes: Array


def _summary(own: _Characteristic, sample: Array) -> _ColumnSummary:
    model, cautions = own.fitted_alone()
    classes = fine_classes(own.outcomes, own.column, own.declared, own.request.closed)
    lines, fine = own.table_of(own.coarse_classes(model)), own.table_of(classes)
    amounts, codes = own.amounts_and_codes()
    figures = {
        "feature": own.name,
        "information_value": lines["information_value"].sum(),
        "lines": lines.height,
        "fine_information_value": fine["information_value"].sum(),
        "by_chance": own.by_chance(fine.height),
        "missing": float(np.average(own.column.missing(), weights=own.outcomes.weight)),
        "note": " ".join(cautions + own.cautions() if model else cautions),
    }
    sampled = None if amounts is None else amounts[sample].astype(float)
    return _ColumnSummary(own.name, figures, lines, fine, codes, sampled, classes.codes[sample])


def _feature_section(model: AdditiveModel, table: pl.DataFrame) -> Section:
    assert model.pos_label is not None
    note = (
        f"The event is {name_text(model.target.name)} = {level_text(model.pos_label)}. The information value (IV) is "
        f"over the lines of a fit of that column alone. The fine IV is over {FINE_CLASSES}, of which noise would get "
        f"the amount by chance. By custom, under {_WEAK} is useless, and over 0.3 strong."
    )
    shown = table.with_columns(note=pl.when(pl.col("note") != "").then(pl.lit("see the cautions")))
    return Section("Each column by itself", for_reading(shown, {"missing"}), note, table=table)


def _code_section(table: pl.DataFrame) -> Section:
    shown = table.with_columns(pl.col("code").cast(pl.String).str.strip_suffix(".0"))
    note = "They lie apart from the other values, or are spikes. If they are codes, declare them as special values."
    return Section("Likely special codes", for_reading(shown, {"share", "event_rate"}), note, table=table)


def _class_section(title: str, table: pl.DataFrame) -> Section:
    shown = table.with_columns(feature=pl.when(pl.col("feature").is_first_distinct()).then("feature"))
    note = f"The weight of evidence (WoE) is log(share of the non-events / share of the events). {PURE_CLASSES}"
    return Section(title, for_reading(shown, {"share", "event_rate"}), note, table=table)
