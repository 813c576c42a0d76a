"""The whole procedure put to the test: by the bootstrap, in later periods and at other sites."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.binning.rows.events import named_columns
from icpath.editing.labelled import LabelledRows, weights_or_default
from icpath.errors import DataWarning, InputError, check_count, listed
from icpath.fitting.groups import is_automatic
from icpath.fitting.inputs import Inputs, checked_target
from icpath.fitting.models import Sample
from icpath.fitting.options import Options
from icpath.model.additive import AdditiveModel, sparse_table
from icpath.model.features import Feature
from icpath.model.table.presenting import with_horizons
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import column_for, kept_places, labelled_rows, numbered, outcome_of, weights_for
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.training_rows import are_training_rows
from icpath.review.results import Section
from icpath.review.tables.calibration import key_of
from icpath.review.tables.effects import MOST_TERMS, sampled_rows
from icpath.review.validate import candidates, splits, variation
from icpath.review.validate.corrected import quality_checks, quality_section
from icpath.review.validate.optimism import quality_table
from icpath.review.validate.parallel import Workers, attempt_each
from icpath.review.validate.procedure import Procedure
from icpath.review.validate.resampling import Bootstrap, Refit
from icpath.review.verdicts.calibration_checks import events_check, unchecked
from icpath.review.verdicts.checks import Check, Verdict, verdict_of
from icpath.review.verdicts.counting import copies_check, counting_section, groups_checks
from icpath.review.verdicts.leaks import leak_check
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.settings import generator
from icpath.tables.columns import Column, Levels
from icpath.tables.frames import Table, as_table, is_from
from icpath.threads import limit_threads, serial_blas

_LARGE_FIT = 25_000_000  # cells; such a fit makes good use of threads, and its rows would be costly to copy
_LONG_FIT = 150_000  # rows; such a fit spends little of its time in Python, so threads can fit side by side


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Verdict):
    """What `validate` found. Print it for a summary. A table that was not asked for, or cannot be had, is None.

    Attributes
    ----------
    model : RuleModel
        The one that the figures are about.
    findings, checks, tested
        As in an `Audit`.
    apparent, corrected : dict
        Each metric on the model's own rows, and as it is to be expected on new ones. The keys are such as "auc",
        "brier_score", "r2", "gini", "calibration_level" and "calibration_slope". For survival they are such
        as "harrell_c", "uno_c_by_365" and "brier_score_by_365".
    quality : DataFrame
        Both of those for each ``metric``, and the 95% interval of the corrected figure.
    features : DataFrame
        For each column offered: its ``information_value``, or for regression the ``variance_explained``, or for
        survival its ``concordance``; its share of ``missing`` values; the screen's ``p_value``; the ``result``; and the
        share of resamples in which it was ``chosen``.
    effects : DataFrame or None
        Each line's ``effect``, as points, an odds ratio, a relativity or a score, with two 95% intervals. That
        from ``low_ignoring_selection`` would hold had the lines been fixed beforehand. That from
        ``low_with_selection`` is widened to hold the middle 95% of the resamples' effects.
    cuts : DataFrame or None
        The share of resamples in which each ``cut`` was ``chosen``, or one ``nearby``.
    predictions : DataFrame or None
        For each ``row``, or a sample of very many: its ``prediction``, the middle 95% of the resamples' predictions,
        and as ``mean_change`` their mean distance from it.
    by_time, by_site : DataFrame or None
        Discrimination and calibration in each period after a fit on the earlier ones, and at each site after a fit on
        the others.
    """

    model: RuleModel
    apparent: dict[str, float]
    corrected: dict[str, float]
    quality: pl.DataFrame
    features: pl.DataFrame
    effects: pl.DataFrame | None
    cuts: pl.DataFrame | None
    predictions: pl.DataFrame | None
    by_time: pl.DataFrame | None
    by_site: pl.DataFrame | None


def validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = 200,
    groups: Any = None,
    time: Any = None,
    every: str | None = None,
    site: Any = None,
    sample_weight: Any = None,
    horizons: Iterable[float] | float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Validation:
    """Repeat the whole search on bootstrap resamples, to find how good a model really is and how much it could differ.

    Parameters
    ----------
    estimator : estimator or RuleModel
        One of icpath's estimators, which is left as it is. Or a model, whose search is repeated from its settings,
        with any rounding to points.
    X, y, sample_weight
        The training rows, as for `fit`. With a model, the default for `y` is the column named like its target.
    n_resamples : int, default=200
        With 0 there is one fit, and the table of features.
    groups : column or array, optional
        Rows that belong together, such as one customer's, and are resampled together. By default they are the fit's
        own. An estimator whose `groups` is "auto" also fits with these.
    time : column or array, optional
        Dates or periods. Each period with at least a third of the rows before it is also tested after a fit on those.
    every : {"month", "day", "week", "quarter", "year"}, optional
        The length of a period, if `time` holds dates. The default is a month.
    site : column or array, optional
        Each site is also tested after a fit on all the others. An estimator does not get the columns named by
        `groups`, `time` and `site` as features.
    horizons : list of float, optional
        For a survival model, the times by which its risks are checked. The default is the model's own.
    random_state : int, Generator or None, default=0
    n_jobs : int, optional
        Processes. By default each core has a fit of its own, unless the work is brief, the table is huge, or the fit
        calls a callback or constraint of yours. The results are the same with any number.
    verbose : bool, default=False
        Show a progress bar on standard error.
    """
    n_resamples = check_count("n_resamples", n_resamples, most=10**6)
    if time is None and every is not None:
        raise InputError("every applies only with time, which names the dates.")
    table = sparse_table(X.tocsc()) if is_from(X, "scipy.sparse", "spmatrix", "sparray") else as_table(X)
    given = {name: each for name, each in (("groups", groups), ("time", time), ("site", site)) if each is not None}
    roles = {name: column_for(name, each, table) for name, each in given.items()}
    if isinstance(estimator, RuleModel):
        sample_weight = weights_or_default(unwrap(estimator), table, sample_weight)
    taken = {each for each in (y, *named_columns(y), sample_weight, *given.values()) if isinstance(each, str)}
    with limit_threads(n_jobs):
        start = _start(estimator, table, y, sample_weight, taken, _named_groups(groups, roles, table))

    with warnings.catch_warnings(), limit_threads(n_jobs), serial_blas:
        warnings.simplefilter("ignore", DataWarning)
        sample = start.sample
        data = LabelledRows.of(
            with_horizons(start.model, horizons), numbered(sample.table), sample.target, sample.weight
        )
        kept, outcomes = kept_places(data), outcomes_of(data)  # without the rows of no weight or exposure
        roles = {name: column.take(kept) for name, column in roles.items()}
        if "groups" not in roles and data.batch.groups is not None:
            roles["groups"] = data.batch.table[str(start.model.training.groups)]
        if "groups" in roles:
            outcomes = replace(outcomes, clusters=_clusters(roles["groups"]))
        held_out = [splits.by_time(roles["time"], every)] if "time" in roles else []
        held_out += [splits.by_site(roles["site"])] if "site" in roles else []
        bootstrap = _bootstrap(start, sample.take(kept), outcomes, n_resamples)

        workers = "processes" if n_jobs else _default_workers(bootstrap)

        def run(function: Callable[[Any], Any], items: Sequence[Any], label: str) -> list[Any]:
            return attempt_each(function, items, workers, label if verbose else None, always=bool(n_jobs))

        seeds = np.random.SeedSequence(generator(random_state).integers(2**63)).spawn(n_resamples)
        attempts = run(bootstrap.refit, seeds, "resamples")
        tested = {each: run(bootstrap.held_out, [*each.rows.values()], f"{each.unit}s") for each in held_out}
        found = _validation(start, data, bootstrap, kept, attempts, tested)
    if sample.table.named or len(sample.table.names) <= len(table.names):
        return found
    training = replace(start.model.training, width=len(table.names))  # without the groups that were given apart
    return replace(found, model=RuleModel(replace(start.model, training=training)))


@dataclass(frozen=True, eq=False)
class _Start:
    """The fit on all the rows. `searched` is what the procedure makes of them. `caveats` say if `model` differs."""

    procedure: Procedure
    sample: Sample
    model: AdditiveModel
    searched: AdditiveModel
    p_values: Mapping[str, float | None]
    caveats: Sequence[Check] = ()

    @classmethod
    def of(cls, procedure: Procedure, sample: Sample) -> "_Start":
        model, p_values = procedure.fit(sample)
        return cls(procedure, sample, model, model, p_values)


def _table_of(columns: dict[str, Column], rows: int, named: bool) -> Table:
    """It refers to these columns alone, and not to the user's frame, since it may go to other processes."""
    return Table(list(columns), rows, lambda _, name: columns[name], named=named)


def _named_groups(given: Any, roles: Mapping[str, Column], table: Table) -> Column | None:
    """Values that were given apart get a name that no column has."""
    if given is None or isinstance(given, str):
        return roles.get("groups")
    name = roles["groups"].name
    while name in table:
        name += "_"
    return replace(roles["groups"], name=name)


def _clusters(column: Column) -> Array:
    """Numbered in the order of their values. Each row without one is a group of its own."""
    is_known = ~column.missing()
    known = splits.levels_of(column.take(is_known), "group")
    found = len(known.names) + np.arange(len(is_known))
    found[is_known] = known.codes
    return found


def _start(given: Any, table: Table, y: Any, sample_weight: Any, taken: set[str], groups: Column | None) -> _Start:
    if isinstance(given, RuleModel):
        model = unwrap(given)
        start = _start_from_model(model, table, y, sample_weight, taken)
        lacking = groups_checks(model, groups is not None or model.training.groups in table)
        return replace(start, caveats=[*start.caveats, *lacking])
    if not isinstance(given, Options):
        raise InputError(f"validate needs one of icpath's estimators or a RuleModel, not {type(given).__name__}.")
    if y is None:
        raise InputError("The outcomes are absent. Give y: the target, or the name of its column.")
    inputs = Inputs.of(given, table.names, table.named, y, sample_weight)
    kept = inputs.entry, inputs.strata, inputs.groups
    columns = {name: table[name] for name in table.names if name not in taken or name in kept}
    fit_groups = given.groups
    if groups is not None and is_automatic(given):
        columns[groups.name], fit_groups = groups, groups.name
    target = checked_target(inputs, table, y)
    if len(target.missing()) != table.rows:
        raise InputError(f"y has {len(target.missing()):,} values, but X has {table.rows:,} rows.")
    sample = Sample(
        _table_of(columns, table.rows, table.named),
        target,
        None if sample_weight is None else weights_for(sample_weight, table),
    )
    return _Start.of(Procedure.of_estimator(given, sample, fit_groups), sample)


def _start_from_model(model: AdditiveModel, table: Table, y: Any, sample_weight: Any, taken: set[str]) -> _Start:
    is_training = are_training_rows(labelled_rows(model, table, y, sample_weight))
    target = outcome_of(model, table, y)
    weight = None if sample_weight is None else weights_for(sample_weight, table)
    recorded = [*model.searched_columns, *model.target.columns[2:]]
    if lacking := [name for name in recorded if name not in table]:
        raise InputError(f"The search also tried columns that the data lacks: {listed(lacking)}.")
    if model.training.groups is not None and model.training.groups in table:
        recorded.append(model.training.groups)
    everything = [
        name for name in table.names if name in recorded or name not in {*taken, target.name, *model.target.columns[1:]}
    ]

    def attempt(names: Sequence[str]) -> _Start:
        columns = {name: _as_in_training(model.by_name.get(name), table[name]) for name in table.names if name in names}
        sample = Sample(_table_of(columns, table.rows, table.named or len(columns) < len(table.names)), target, weight)
        return _Start.of(Procedure.of_model(model, model.options_for(everything), sample), sample)

    def is_same(start: _Start) -> bool:
        return {term.text for term in start.model.fitted_terms} == {term.text for term in model.fitted_terms}

    start = attempt(recorded)
    # Rounding to points may lose a feature without a record of it, and release 1.0 kept none of those left out.
    has_steps = any(change.step for change in model.changes)
    if is_training and not (has_steps or is_same(start)) and len(everything) > len(recorded):
        wider = attempt(everything)
        start = wider if is_same(wider) or not model.left_out else start
    if not is_training:
        reason = "These are not its training rows, so the figures are of a new fit with its settings. Audit it instead."
        return replace(start, caveats=[Check.skipped("the given model itself", reason)])
    caveats = []
    is_edited = (model.terms, model.intercepts) != (start.model.terms, start.model.intercepts)
    if model.collar or (model.changes and is_edited):
        reason = "The resamples cannot repeat an edit. The search's optimism is taken from the edited model's figures."
        caveats = [Check.skipped("overrides", reason)]
    elif not (model.changes or is_same(start)):
        caveats = [Check.skipped("the very same search", "On these rows, the model's settings now give other lines.")]
    return replace(start, model=model, caveats=caveats)


def _as_in_training(feature: Feature | None, column: Column) -> Column:
    """A file does not keep the order of a column's levels, but the model does."""
    if feature is None or feature.kind != "ordered" or not isinstance(column, Levels) or column.ordered:
        return column
    return column.in_order(list(feature.slot_of_level))


def _bootstrap(start: _Start, sample: Sample, outcomes: Outcomes, count: int) -> Bootstrap:
    model = outcomes.model
    has_effects = 0 < max(len(part.terms) for part in model.parts) <= MOST_TERMS
    watched = sampled_rows(len(outcomes.target), max(count, len(model.terms) if has_effects else 0))
    projections = variation.projections(outcomes.take(watched), sample.table.take(watched)) if has_effects else ()
    # A resample's repeats must not change what the weights are taken to mean.
    procedure = start.procedure.with_weight_kind(model.training.weight_kind)
    return Bootstrap(procedure, sample, outcomes, watched, projections)


def _default_workers(bootstrap: Bootstrap) -> Workers | None:
    """The user's own code may keep a state, or may not pickle."""
    table, request = bootstrap.sample.table, bootstrap.procedure.request
    if table.rows * len(table.names) >= _LARGE_FIT or request.solver.callback or request.limits.custom:
        return None
    return "threads" if table.rows >= _LONG_FIT else "processes"


def _validation(
    start: _Start,
    data: LabelledRows,
    bootstrap: Bootstrap,
    kept: Array,
    attempts: Sequence[Refit | str],
    tested: Mapping[splits.Splits, Sequence[Outcomes | str]],
) -> Validation:
    outcomes, table = bootstrap.outcomes, bootstrap.sample.table
    searched = outcomes if start.searched is start.model else bootstrap.scored_by(start.searched)
    watched = searched.take(bootstrap.watched)
    refits, model = [each for each in attempts if isinstance(each, Refit)], outcomes.model
    quality = quality_table(outcomes, searched, refits)
    names = [name for name in table.names if name not in model.roles]
    features = candidates.candidate_table(outcomes, table, names, start.p_values)
    if refits:
        chosen = Counter(name for each in refits for name in each.features)
        features = features.with_columns(chosen=pl.Series([chosen[name] / len(refits) for name in features["feature"]]))
    effects = variation.effect_table(outcomes, table, refits) if bootstrap.projections else None
    cuts = variation.cut_table(outcomes, table, refits) if refits else None
    predictions = variation.prediction_table(watched, kept[bootstrap.watched], refits) if refits else None
    tables = {each: splits.split_table(each, found) for each, found in tested.items()}

    checks = [
        events_check(outcomes),
        copies_check(outcomes, table),
        *quality_checks(outcomes, quality, attempts),
        *start.caveats,
    ]
    checks += [*unchecked(outcomes), leak_check(data, outcomes)]
    checks += [check for each, found in tested.items() for check in splits.split_checks(each, found)]
    sections: dict[str, Section | None] = {"quality": quality_section(bootstrap, quality, len(refits), len(names))}
    sections |= {
        each.unit: splits.split_section(each, outcomes, own) for each, own in tables.items() if own is not None
    }
    sections["counting"] = counting_section(outcomes)
    sections["features"] = candidates.candidate_section(features)
    sections["effects"] = None if effects is None else variation.effect_section(outcomes, effects)
    sections["cuts"] = None if cuts is None else variation.cut_section(cuts)
    sections["predictions"] = None if predictions is None else variation.prediction_section(watched, predictions)
    apparent, corrected = (
        dict(zip(map(key_of, quality["metric"]), quality[name].fill_null(math.nan), strict=True))
        for name in ("apparent", "corrected")
    )
    by_unit = {each.unit: own for each, own in tables.items()}
    return verdict_of(
        Validation,
        checks,
        sections,
        model=RuleModel(start.model),
        _look_up=("effects", "cuts"),
        apparent=apparent,
        corrected=corrected,
        quality=quality,
        features=features,
        effects=effects,
        cuts=cuts,
        predictions=predictions,
        by_time=by_unit.get("period"),
        by_site=by_unit.get("site"),
    )
