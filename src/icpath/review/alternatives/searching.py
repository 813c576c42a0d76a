"""`alternatives`, from its arguments to its result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.editing.edits.gaps import LEAST_ROWS, large_groups
from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError, check_number
from icpath.fitting.models import Sample
from icpath.model.additive import AdditiveModel
from icpath.model.table.risks import check_cutoff
from icpath.review.alternatives import figures
from icpath.review.alternatives.disparity import Disparity, Treatment
from icpath.review.alternatives.other_features import with_other_features
from icpath.review.alternatives.smaller_gaps import GapSearch
from icpath.review.alternatives.trials import HELD_OUT, Fold, Trials, accuracy_name, split
from icpath.review.alternatives.words import SearchSummary
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.cross_tables import is_cross_table
from icpath.review.outcomes.inputs import column_for, kept_places, labelled_rows, numbered
from icpath.review.results import Result, result_of, text_of
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.constraints import Constraint
from icpath.solver.progress import progress_bar
from icpath.solver.settings import generator
from icpath.tables.columns import Column
from icpath.tables.frames import Table
from icpath.threads import serial_blas


@dataclass(frozen=True, eq=False, repr=False)
class Alternatives(Result):
    """What `alternatives` found. Print it for a summary. A table that does not apply is None.

    Attributes
    ----------
    model : RuleModel
        The given one.
    models : list of RuleModel
        The fairest first, or without `by` the most accurate. Each is the given model after one `refit` on all the rows.
    tolerance : float
    measures : list of str
        The names of the measure of accuracy, and of any of disparity.
    table : DataFrame
        For each model: the features ``dropped`` and ``added``; held-out figures such as ``auc`` and
        ``acceptance_ratio``, each with its ``_change`` from the given model's and a 95% interval; and the
        ``mean_change`` in a row's prediction.
    predictions : DataFrame
        For each ``row``, the given model's ``prediction``, and the ``least`` and ``greatest`` of all the models'.
    tried : DataFrame
        The record of the search: every trial, with its figures on the search rows.
    features : DataFrame
        The best model without each ``feature``, and whether that one is ``needed`` to stay within the tolerance: null
        if the search rows and the held-out ones disagree. With `by`, each one's part in the gap between the groups.
    frontier : DataFrame or None
        Held-out figures of the given model or its stand-in, and then of ever fairer and less accurate trials.
    groups : DataFrame or None
        Each group's share accepted, or mean prediction, by the ``given`` model and the first ``alternative``, on all
        the rows.
    lines : DataFrame or None
        Each line's shares of the two groups that lie farthest apart, and its part in the ``gap`` between them.
    """

    model: RuleModel
    models: list[RuleModel]
    tolerance: float
    measures: list[str]
    table: pl.DataFrame
    predictions: pl.DataFrame
    tried: pl.DataFrame
    features: pl.DataFrame
    frontier: pl.DataFrame | None = None
    groups: pl.DataFrame | None = None
    lines: pl.DataFrame | None = None

    def __repr__(self) -> str:
        return text_of(section for name, section in self._sections.items() if name != "tried")


def alternatives(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    by: Any = None,
    accept: float | None = None,
    cutoff: float | None = None,
    tolerance: float = 0.005,
    sample_weight: Any = None,
    constraints: Sequence[Constraint] | None = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> Alternatives:
    """Search for models that are about as accurate, and have other features or treat some groups more alike.

    They keep the model's directions, budget, edits and points. A third of the rows is held out of the search, to
    judge them by.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        The training rows, with every column that the fit was offered. The default for `y` is the column named like
        the model's target.
    by : column or array, optional
        The groups, such as sex. It never enters a model. Groups of under 90 rows are not compared.
    accept, cutoff : float, optional
        The share of the rows that is accepted, or the score or points at which they are: always on the side where the
        event is less likely. Without either, the groups' mean predictions are compared.
    tolerance : float, default=0.005
        The accuracy that may be given up: AUC, R², a tariff's Gini, concordance, or the quantile loss explained.
    constraints : list of Constraint, optional
        Your own constraints from the fit, which a model cannot hold.
    random_state : int, Generator or None, default=0
        For the rows that are held out.
    verbose : bool, default=False
        Show a progress bar on standard error.
    """
    given, tolerance = unwrap(model), check_number("tolerance", tolerance, least=0)
    treatment = _treatment(given, by, accept, cutoff)
    table, name = _with_groups(given, given.table_of(X), by)
    data = labelled_rows(given, numbered(table), y, sample_weight)
    sample = Sample(data.batch.table, data.batch.target, data.batch.sample_weight)
    whole = Fold(given, sample, constraints, is_cross_table(data))
    # Whatever would trouble any refit on these rows is told here, and only once.
    LabelledRows.for_fitting(given, *whole.sample).limits(constraints)
    given.rows_of(whole.sample.table)
    if (groups := given.training.groups) is not None and groups not in table:
        raise InputError(f"The rows lack {groups!r}, which holds the groups, so these could not be held out whole.")
    if cutoff is not None and np.ptp(treatment.by_row(whole.outcomes)(whole.outcomes.weight)) == 0:
        raise InputError(f"At the cut-off {cutoff:g}, all the rows are on one side.")

    with serial_blas, _progress(verbose) as on_trial:
        trials = Trials(whole, *split(whole, generator(random_state)), tolerance, name, on_trial)
        if name is None:
            return _other_features(trials, treatment, data)
        least = round(LEAST_ROWS / HELD_OUT)  # so that enough of each group are held out
        compared = large_groups(data.batch.table[name], whole.outcomes.copies, least)
        return _smaller_gaps(GapSearch(trials, Disparity(name, compared, treatment, whole.outcomes)), data)


def _treatment(model: AdditiveModel, by: Any, accept: float | None, cutoff: float | None) -> Treatment:
    if len(model.parts) > 1 and any(each is not None for each in (by, accept, cutoff)):
        raise InputError("by, accept and cutoff need one score, but with three or more classes each has its own.")
    if accept is not None and cutoff is not None:
        raise InputError("Give the share to accept or the cut-off, but not both.")
    if accept is not None and not 0 < check_number("accept", accept) < 1:
        raise InputError(f"accept is a share between 0 and 1, such as 0.6, not {accept:g}.")
    if cutoff is not None and not (model.classes or model.baselines):
        raise InputError("A cut-off applies to the risk of an event. Without one, the mean predictions are compared.")
    if (accept, cutoff) != (None, None):
        model.require_bad_event()
    check_cutoff(model, cutoff)
    return Treatment(accept, cutoff)


def _with_groups(model: AdditiveModel, table: Table, by: Any) -> tuple[Table, str | None]:
    """With the column of the groups, and its name. Values given apart may be those of a feature, which must go."""
    if by is None:
        return table, None
    if isinstance(by, int) and 0 <= by < len(table.names):
        by = table.names[by]
    if np.ndim(by) == 0 and not isinstance(by, str):
        raise InputError(f"by is a column's name or position, or a value for each row, not {by!r}.")
    if isinstance(by, list | tuple) and len(by) != table.rows:
        raise InputError("by is one column, or a value for each row. To cross two columns, make one of both.")
    column = column_for("by", by, table)
    if not isinstance(by, str):
        by = next((name for name in table.names if _part_alike(column, table[name])), None)
    if by in model.roles:
        raise InputError(f"{by!r} has another role in the model, so its groups cannot be compared.")
    if by in model.target.columns:
        raise InputError(f"{by!r} is the model's outcome, so it cannot hold the groups.")
    if by is not None:
        return table, by
    name = "group"
    while name in table or name in model.target.columns:
        name += "_"
    column = replace(column, name=name)
    return Table([*table.names, name], table.rows, lambda _, each: column if each == name else table[each]), name


def _part_alike(first: Column, second: Column) -> bool:
    """Whether two columns put the rows in the same groups. Most that do not show it in their first rows."""
    for rows in (slice(1000), slice(None)):
        codes = pl.DataFrame([each.take(rows).as_levels().codes for each in (first, second)])
        if any(own.n_unique() != codes.n_unique() for own in codes):
            return False
    return True


@contextmanager
def _progress(verbose: bool) -> Iterator[Callable[[], object]]:
    if not verbose:
        yield lambda: None
        return
    with progress_bar("fit") as bar:
        task = bar.add_task("alternatives", total=None)
        yield lambda: bar.advance(task)


def _other_features(trials: Trials, treatment: Treatment, data: LabelledRows) -> Alternatives:
    finals = with_other_features(trials)
    singles = list({trial.without: trial for trial in reversed(trials.tried) if len(trial.without) == 1}.values())
    measured = figures.held_out_figures(trials, [*finals, *singles], None)
    tables = {"table": figures.model_table(trials, finals, measured, treatment)}
    tables["features"] = figures.feature_table(trials, singles, measured)
    return _result(SearchSummary(trials, treatment, None, tables), list(finals.values()), data)


def _smaller_gaps(search: GapSearch, data: LabelledRows) -> Alternatives:
    trials, disparity = search.trials, search.disparity
    search.run()
    finals, lines = search.fairer(), search.lines_of(trials.given)
    measured = figures.held_out_figures(trials, search.distinct_frontier(finals), disparity)
    new_lines = next((search.lines_of(each.model) for each in finals.values()), None)
    tables = {
        "table": figures.model_table(trials, finals, measured, disparity.treatment),
        "frontier": figures.frontier_table(trials, finals, measured),
        "groups": figures.group_table(trials, disparity, next(iter(finals.values()), None)),
        "lines": lines,
        "features": figures.gap_by_feature(lines, new_lines),
    }
    return _result(SearchSummary(trials, disparity.treatment, search, tables), list(finals.values()), data)


def _result(summary: SearchSummary, finals: list[Outcomes], data: LabelledRows) -> Alternatives:
    """With the tables that both searches have."""
    trials = summary.trials
    disparity = summary.gaps.disparity if summary.gaps else None
    predictions = figures.prediction_table(trials.whole.outcomes, finals, kept_places(data))
    tried = figures.trial_table(trials, disparity)
    sections = replace(summary, tables={**summary.tables, "predictions": predictions, "tried": tried}).sections()
    models = [RuleModel(each.model) for each in finals]
    return result_of(
        Alternatives,
        sections,
        model=RuleModel(trials.given),
        models=models,
        tolerance=trials.tolerance,
        measures=[accuracy_name(trials.whole.outcomes), *([disparity.name] if disparity else [])],
        predictions=predictions,
    )
