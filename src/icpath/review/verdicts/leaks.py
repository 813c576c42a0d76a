"""Columns that give the outcome away, as one does that was recorded after it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from icpath.arrays import Array, Floats
from icpath.editing.labelled import LabelledRows
from icpath.editing.leaks import strengths_of
from icpath.editing.searched_columns import searched_features, special_codes
from icpath.model.conditions import name_text
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.survival import Times
from icpath.review.statistics.estimates import dense_ranks, effective_sample_size
from icpath.review.verdicts.checks import Case, Check, Status
from icpath.selection.leaks import ADVICE, R_SQUARED, ZEROS
from icpath.tables.columns import Numbers

_NAME = "no leak of the outcome"
_MEASURES = {R_SQUARED: "share of the outcome's variance explained", ZEROS: "share of the zero outcomes identified"}
_SUSPECT_C = 0.9  # a normal column reaches it only with a hazard ratio of about 100 for each standard deviation
_FEWEST = 20  # events, among which that does not happen by chance


def leak_check(data: LabelledRows, outcomes: Outcomes) -> Check:
    """If a feature is a leak, so may be a column that the search left out, and that would take its place."""
    model = data.model
    if not model.features:
        return Check.skipped(_NAME, "The model has no features.")
    events, what = outcomes.events()
    cases = list(_cases(data, outcomes, model.names)) if events >= _FEWEST else []
    if not cases:
        return Check.skipped(_NAME, f"{events:,.0f} {what} are too few to show one.")
    if any(case.status == Status.FINDING for case in cases):
        others = [name for name in searched_features(model) if name in data.batch.table and name not in model.by_name]
        cases += _cases(data, outcomes, others)
    return Check(_NAME, cases, "column")


def _cases(data: LabelledRows, outcomes: Outcomes, names: Iterable[str]) -> Iterator[Case]:
    added: dict[str, Floats] = {}
    if isinstance(outcomes, Times):
        added = dict(zip(data.model.names, data.model.parts[0].by_feature(data.rows), strict=True))
    for own in strengths_of(data, names):
        name = name_text(own.column)
        case = Case(
            subject=name,
            measure=_MEASURES.get(own.measure, own.measure),
            value=own.value,
            upper=own.threshold,
            fault=f"By itself, {name} all but gives the outcome away",
            advice=ADVICE,
            topic=name,
        )
        if isinstance(outcomes, Times):
            value = _concordance(data, outcomes, own.column, added.get(own.column))
            fault = f"By itself, {name} all but repeats the time"
            timed = replace(case, measure="Harrell's C", value=value, upper=_SUSPECT_C, fault=fault)
            case = max(case, timed, key=lambda each: each.excess)
        yield case


def _concordance(data: LabelledRows, outcomes: Times, name: str, added: Floats | None) -> float:
    """The greater of that of a column's values, and that of what it has `added` to the score, if it is a feature."""
    model, column, shares = data.model, data.batch.table[name], [0.5]
    if isinstance(column, Numbers):
        is_known = ~column.missing() & ~np.isin(column.values, special_codes(model, name))
        shares.append(_ordered_share(outcomes, column.floats(), is_known))
    if added is not None:
        shares.append(_ordered_share(outcomes, added, np.ones(len(added), dtype=bool)))
    return max(shares)


def _ordered_share(outcomes: Times, values: Floats, is_known: Array) -> float:
    """Harrell's C in whichever direction is the better, among the rows that have a value."""
    counts = np.flatnonzero(is_known & outcomes.target)
    if effective_sample_size(outcomes.weight[counts], outcomes.copies[counts]) < _FEWEST:
        return 0.5
    found = outcomes.concordance(dense_ranks(values), outcomes.weight * is_known)
    return 0.5 + float(np.nan_to_num(abs(found - 0.5)))
