"""Results by any column, whether or not the model uses it."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from icpath.model.conditions import name_text
from icpath.review.calibration import discrimination_columns, group_table, means_note, summary_rows
from icpath.review.constraint_cost import special_codes
from icpath.review.decisions import accepted, accepted_text
from icpath.review.grouping import Grouping, groups_in
from icpath.review.metrics import discrimination
from icpath.review.outcomes import Outcomes
from icpath.review.results import Section, frame_of
from icpath.tables.frames import Table

_EVENTS_A_BAND = 100
_LEAST_TO_LEAD = 30  # observations, for a group to be the one that acceptance ratios are taken against


def grouping_by(outcomes: Outcomes, table: Table, name: str, bands: int | None = None) -> Grouping:
    """By default numbers go in four to ten bands, as the events allow."""
    bands = bands or int(np.clip(outcomes.events()[0] // _EVENTS_A_BAND, 4, 10))
    codes = tuple(code for code in special_codes(outcomes.model, name) if not isinstance(code, str))
    return groups_in(table[name], outcomes.weight * outcomes.volume, bands, codes)


def subgroup_table(outcomes: Outcomes, groupings: Mapping[str, Grouping], cutoff: float | None) -> pl.DataFrame:
    return pl.concat(_table(outcomes, name, groups, cutoff) for name, groups in groupings.items())


def _table(outcomes: Outcomes, name: str, groups: Grouping, cutoff: float | None) -> pl.DataFrame:
    table = group_table(outcomes, outcomes.model.target.leading, groups.codes)
    table = pl.DataFrame({"column": name, "group": groups.names}).hstack(table)
    if outcomes.has_ratio:
        volume = table["share"] * float(outcomes.weight @ outcomes.volume)
        table = table.insert_column(4, (volume * table["observed"]).alias("actual"))
        table = table.insert_column(5, (volume * table["predicted"]).alias("expected"))
    measured = (discrimination(outcomes.take(rows)) for rows in groups.members())
    table = table.hstack(frame_of([discrimination_columns(outcomes, each) for each in measured]))
    if cutoff is None:
        return table
    passing = accepted(outcomes.model, outcomes.against_rest(outcomes.model.target.leading)[1], cutoff)
    shares = np.bincount(groups.codes, outcomes.weight * passing) / np.bincount(groups.codes, outcomes.weight)
    may_lead = outcomes.counts(groups.codes, len(shares)) >= _LEAST_TO_LEAD
    best = shares[may_lead].max() if may_lead.any() else shares.max()
    return table.with_columns(accepted=shares, acceptance_ratio=shares / (best or np.nan)).fill_nan(None)


def subgroup_sections(outcomes: Outcomes, table: pl.DataFrame, cutoff: float | None) -> Iterable[tuple[str, Section]]:
    note = "Brackets hold 95% intervals." + " The ratio is actual over expected." * outcomes.has_ratio
    note += means_note(outcomes, outcomes.model)
    note += " The share is that of the exposure." * any(each.is_exposure for each in outcomes.model.offsets)
    if cutoff is not None:
        note += (
            f" A row is accepted with {accepted_text(outcomes.model, cutoff)}. The acceptance ratio is against the "
            "most accepted group."
        )
        is_bedside = bool(outcomes.model.points and outcomes.model.points.max_points)
        note += " By the four-fifths rule, one under 0.8 needs explaining." * (not is_bedside)
    for (name,), own in table.partition_by("column", as_dict=True, include_key=False).items():
        if outcomes.has_ratio:  # rates suit classes, and totals a tariff
            own = own.drop(["actual", "expected"] if outcomes.is_share else ["predicted", "observed", "low", "high"])
        yield f"by {name}", Section(f"By {name_text(name)}", summary_rows(outcomes, own), note)
