"""What a review says of how it counted the rows: by their groups, and by their weights."""

import math

import numpy as np
import polars as pl
from scipy.special import ndtr

from icpath.editing.searched_columns import searched_features
from icpath.errors import counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.table.notes import cap_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section
from icpath.review.verdicts.calibration_checks import too_few
from icpath.review.verdicts.checks import Case, Check
from icpath.tables.columns import Numbers
from icpath.tables.frames import Table

_LEAST_DISTINCT = 0.9


def _lack_of_groups(model: AdditiveModel, has_groups: bool) -> str:
    if model.training.groups is None or has_groups:
        return ""
    return (
        f"These rows lack {name_text(model.training.groups)}, which held the groups in training, so they count as "
        "independent. If a group has several rows here, the intervals are too narrow and the tests too eager."
    )


def groups_checks(model: AdditiveModel, has_groups: bool) -> list[Check]:
    """That which could not be made, if the rows lack the model's groups."""
    reason = _lack_of_groups(model, has_groups)
    return [Check.skipped("dependence within groups", reason)] if reason else []


def copies_check(outcomes: Outcomes, table: Table) -> Check:
    """Rows with the same columns and outcome may be so by chance. Then they stay so if like rows swap outcomes."""
    name, count = "rows are no copies", len(outcomes.target)
    if outcomes.clusters is not None:
        return Check.skipped(name, "Rows are taken to depend on each other within their groups.")
    columns = (table[each] for each in searched_features(outcomes.model) if each in table)
    frame = pl.DataFrame([each.values if isinstance(each, Numbers) else each.codes for each in columns], orient="col")
    if not frame.width:
        return Check.skipped(name, "The model has no columns by which to tell.")
    shuffled = np.random.default_rng(0).permutation(count)
    order = shuffled[np.argsort(outcomes.against_rest(outcomes.model.target.leading)[1][shuffled], kind="stable")]
    keys, outcome = frame.hash_rows()[order], pl.DataFrame(outcomes.facts, orient="col").hash_rows()[order]
    found, expected = (
        pl.DataFrame({"key": keys, "y": each}).n_unique() for each in (outcome, outcome.shift(count // 50 + 1))
    )
    case = Case(
        measure="ratio of distinct rows to those expected",
        value=found / expected,
        lower=_LEAST_DISTINCT,
        p_value=float(ndtr((found - expected) / math.sqrt(expected))),
        figures=f"{found:,} of {count:,} rows are distinct",
        fault="Many rows are copies of others, so the figures seem surer, and any correction smaller, than they are",
        advice="Drop the copies, or give the column that ties them together as groups.",
    )
    return Check(name, [case]).unless(too_few(outcomes))


def counting_section(outcomes: Outcomes | None) -> Section | None:
    """None if each row is an observation or a number of copies, and counts in full."""
    if outcomes is None:
        return None
    model, note = outcomes.model, _lack_of_groups(outcomes.model, False)
    if outcomes.clusters is not None:
        groups = counted(len(np.unique(outcomes.clusters)), "group")
        of = "" if model.training.groups is None else f" of {name_text(model.training.groups)}"
        note = f"Intervals and tests allow for dependence within the {groups}{of}."
    if not np.array_equal(outcomes.weight, outcomes.copies):
        note += " The weights count as sampling weights: each row is one observation."
    if model.cap:
        note += f" Losses count as {cap_text(model.cap)}, times the model's loading of {model.cap.loading:.3f}."
    return Section("How the rows were counted", note=note.strip()) if note else None
