"""What the model would do: at a cut-off, and beside the starting model."""

from typing import Any

import numpy as np
import polars as pl

from icpath.model.table import percent_text
from icpath.review.comparing import compare, side_table
from icpath.review.decisions import accepted, accepted_text, cutoff_section, cutoff_table, middle_cutoff
from icpath.review.outcomes import Outcomes
from icpath.review.results import Section, for_reading, sections_of
from icpath.rule_model import RuleModel
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.overview import section_view

_CASES_SHOWN = 8
_SIDES = {"accepted by the second only": "accepted now, not at the start"}
_SIDES["accepted by the first only"] = "accepted at the start, not now"


def cutoff_view(bench: Workbench, now: Snapshot, cutoff: float | None) -> dict[str, Any] | None:
    """None for a model that accepts and declines nobody."""
    before, after = (bench.judged.outcomes(model) for model in (now.start, now.current))
    if "cutoffs" not in after.tables:
        return None
    model, cutoff = now.current, middle_cutoff(before) if cutoff is None else cutoff
    tables = [cutoff_table(each, cutoff) for each in (before, after)]
    start, chosen = (_row_at(each, table, cutoff) for each, table in zip((before, after), tables, strict=True))
    sides = side_table((now.start, model), (before.scores, after.scores), after.weight, cutoff, after)
    sides = sides.with_columns(pl.col("side").replace(_SIDES))
    rows = for_reading(sides, {"share", "observed"}, [("observed", "low", "high")])
    movers = np.flatnonzero(accepted(now.start, before.scores, cutoff) != accepted(model, after.scores, cutoff))
    names = {"accepted": "accepted", "event_rate": "event rate among them", "sensitivity": "events declined"}
    listing = cutoff_section(model, tables[1], cutoff)
    return {
        "cutoff": cutoff,
        "unit": "points" if model.points else "score",
        "rule": f"Of the {bench.judged.name}, those with {accepted_text(model, cutoff)} are accepted.",
        "figures": [
            {"name": text, "now": percent_text(chosen[name]), "start": percent_text(start[name])}
            for name, text in names.items()
        ],
        "chosen": [chosen["accepted"], chosen["event_rate"]],
        "curves": [table.select("accepted", "event_rate").drop_nulls().rows() for table in tables],
        "range": _range(after),
        "sides": section_view(Section("Who changes sides", rows)),
        "movers": (movers[:_CASES_SHOWN] + 1).tolist(),
        "table": section_view(listing) if listing else None,
    }


def _row_at(outcomes: Outcomes, table: pl.DataFrame, cutoff: float) -> dict[str, Any]:
    score_at = outcomes.model.score_at
    return next(row for row in table.to_dicts() if score_at(row["cutoff"]) == score_at(cutoff))


def _range(outcomes: Outcomes) -> list[float]:
    """From accepting all to accepting none."""
    model, ends = outcomes.model, np.array([outcomes.scores.min(), outcomes.scores.max()])
    if model.points:
        return [int(model.points_of(ends).min()), int(model.points_of(ends).max()) + 1]
    return [float(np.floor(ends[0] * 10 - 1e-9)) / 10, float(np.ceil(ends[1] * 10)) / 10]


def comparison_view(bench: Workbench, now: Snapshot) -> list[dict[str, Any]]:
    """The sections of `compare`, but for the lines."""
    if not now.position:
        return []
    rows = bench.judged
    found = compare(RuleModel(now.start), RuleModel(now.current), rows.given, rows.target, sample_weight=rows.weight)
    return [section_view(section) for name, section in sections_of(found).items() if name != "lines"]
