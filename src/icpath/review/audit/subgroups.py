"""Results by any column, whether or not the model uses it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from icpath.arrays import Floats
from icpath.binning.rows.dependence import group_sizes
from icpath.editing.searched_columns import numeric_codes
from icpath.model.conditions import name_text
from icpath.model.table.figures import percent_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.metrics import discrimination
from icpath.review.results import Section, frame_of
from icpath.review.statistics.estimates import p_higher
from icpath.review.statistics.grouping import Grouping, groups_in
from icpath.review.tables.calibration import (
    discrimination_columns,
    group_note,
    group_table,
    means_note,
    summary_rows,
    with_totals,
)
from icpath.review.tables.decisions import accepted, accepted_text
from icpath.review.verdicts.calibration_checks import group_check, group_text, ranking_check
from icpath.review.verdicts.checks import Case, Check
from icpath.tables.frames import Table

_EVENTS_A_BAND = 100
_FOUR_FIFTHS = 0.8  # the least acceptance ratio, by the US Uniform Guidelines on Employee Selection Procedures
_LEAST_TO_LEAD = 30  # observations, for a group to be the one that acceptance ratios are taken against


def grouping_by(outcomes: Outcomes, table: Table, name: str, bands: int | None = None) -> Grouping:
    """By default numbers go in four to ten bands, as the events allow."""
    bands = bands or int(np.clip(outcomes.events()[0] // _EVENTS_A_BAND, 4, 10))

    return groups_in(table[name], outcomes.weight * outcomes.volume, bands, numeric_codes(outcomes.model, name))


def subgroup_table(outcomes: Outcomes, name: str, groups: Grouping, cutoff: float | None) -> pl.DataFrame:
    table = group_table(outcomes, outcomes.model.target.leading, groups.codes)
    if outcomes.has_ratio:
        table = with_totals(outcomes, table).drop("exposure")
    table = pl.DataFrame({"column": name, "group": groups.names}).hstack(table)
    measured = (discrimination(outcomes.take(rows)) for rows in groups.members())
    table = table.hstack(frame_of([discrimination_columns(outcomes, each) for each in measured]))
    if cutoff is None:
        return table
    shares, _, leader = _acceptance(outcomes, groups, cutoff)
    return table.with_columns(accepted=shares, acceptance_ratio=shares / (shares[leader] or np.nan)).fill_nan(None)


def _acceptance(outcomes: Outcomes, groups: Grouping, cutoff: float) -> tuple[Floats, Floats, int]:
    """Each group's share accepted and its effective sample size, and the place of the most accepted group."""
    is_accepted = accepted(outcomes.model, outcomes.against_rest(outcomes.model.target.leading)[1], cutoff)
    shares = np.bincount(groups.codes, outcomes.weight * is_accepted) / np.bincount(groups.codes, outcomes.weight)
    counts = outcomes.counts(groups.codes, len(shares))
    if outcomes.clusters is not None:  # one person's rows may all be decided alike
        counts = counts / group_sizes(outcomes.weight, outcomes.copies, outcomes.clusters, groups.codes)
    may_lead = counts >= _LEAST_TO_LEAD
    return shares, counts, int(np.where(may_lead | ~may_lead.any(), shares, -1.0).argmax())


def group_checks(
    outcomes: Outcomes, groupings: Mapping[str, Grouping], cutoff: float | None, earlier: Sequence[Check]
) -> Iterator[Check]:
    """`earlier` are the checks of the level and the slope. Any `cutoff` is one by which people are accepted."""
    if not groupings:
        return
    if all(len(groups.names) < 2 for groups in groupings.values()):
        yield Check.skipped("differences between groups", "All the rows are in one group.")
        return
    yield group_check(outcomes, groupings, earlier)
    yield ranking_check(outcomes, groupings)
    if cutoff is not None:
        # Any group might have come out as the most accepted, so every pair is a look.
        looks = sum(len(groups.names) * (len(groups.names) - 1) for groups in groupings.values())
        cases = [case for each in groupings.items() for case in _acceptance_cases(outcomes, *each, cutoff, looks)]
        yield Check("acceptance by group", cases, "group", reason="" if cases else "No group is accepted.")


def _acceptance_cases(outcomes: Outcomes, column: str, groups: Grouping, cutoff: float, looks: int) -> Iterator[Case]:
    shares, counts, leader = _acceptance(outcomes, groups, cutoff)
    best = f"{percent_text(shares[leader])} for {group_text(column, groups.names[leader])}"
    for place, name in enumerate(groups.names):
        if place == leader or not shares[leader]:
            continue
        yield Case(
            subject=group_text(column, name),
            measure="acceptance ratio",
            value=shares[place] / shares[leader],
            lower=_FOUR_FIFTHS,
            p_value=p_higher(shares[leader], counts[leader], shares[place], counts[place]),
            looks=looks,
            is_weak=counts[place] < _LEAST_TO_LEAD,
            figures=f"{percent_text(shares[place])} accepted, against {best}",
            fault=f"Acceptance differs by {name_text(column)}, most for {name}",
            advice="Justify the difference, or look for a model that makes less of it.",
            topic=column,
        )


def subgroup_section(
    outcomes: Outcomes, name: str, table: pl.DataFrame, cutoff: float | None, is_clinical: bool
) -> Section:
    note = group_note(outcomes) + means_note(outcomes)
    if any(each.is_exposure for each in outcomes.model.offsets):
        note += " The share is that of the exposure."
    if cutoff is not None and is_clinical:
        note += f" A participant is flagged with {accepted_text(outcomes.model, cutoff, is_flagged=True)}."
        table = table.with_columns(flagged=1 - pl.col("accepted")).drop("accepted", "acceptance_ratio")
    elif cutoff is not None:
        note += (
            f" A row is accepted with {accepted_text(outcomes.model, cutoff)}. The acceptance ratio is against the "
            f"most accepted group of {_LEAST_TO_LEAD} rows or more. By the four-fifths rule, one under "
            f"{_FOUR_FIFTHS} needs explaining."
        )
    if outcomes.has_ratio:  # rates suit classes, and totals a tariff
        table = table.drop(["actual", "expected"] if outcomes.is_share else ["predicted", "observed", "low", "high"])
    return Section(f"By {name_text(name)}", summary_rows(outcomes, table.drop("column")), note)
