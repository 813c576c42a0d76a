"""Features that give a survival outcome away, as one does that was recorded at the end of the follow-up."""

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import counted
from icpath.model.conditions import name_text
from icpath.model.table import percent_text
from icpath.review.checks import Check
from icpath.review.estimates import worth
from icpath.review.outcomes import Outcomes
from icpath.review.survival import Times
from icpath.tables.frames import Table

_NAME = "no leak of the outcome"
_SUSPECT_C = 0.9  # a normal column reaches it only with a hazard ratio of about 100 for each standard deviation
_SUSPECT_ERRORS = 0.05  # of the rarer of events and censored rows
_FEWEST = 20  # events, or censored rows, among which neither happens by chance
_ADVICE = "That looks like a leak. If it was not known at the start of the follow-up, drop it and refit."


def leak_checks(outcomes: Outcomes, table: Table) -> list[Check]:
    if not isinstance(outcomes, Times):
        return []
    model, findings = outcomes.model, []
    if not model.features:
        return [Check.skipped(_NAME, "The model has no features.")]
    if (events := outcomes.events()[0]) < _FEWEST:
        return [Check.skipped(_NAME, f"{events:,.0f} events are too few to show one.")]
    rows = model.rows_of(table, "ignore")
    for feature, slots, added in zip(model.features, rows.slots, model.parts[0].by_feature(rows), strict=True):
        shares = [_ordered_share(outcomes, added, np.ones(len(added), dtype=bool))]
        if feature.is_numeric:
            shares.append(_ordered_share(outcomes, feature.numbers_in(table[feature.name]), slots < feature.n_main))
        name = name_text(feature.name)
        if max(shares) >= _SUSPECT_C:
            findings.append(f"By itself, {name} all but repeats the time (Harrell's C {max(shares):.3f}). {_ADVICE}")
        elif (share := _events_told(outcomes, slots)) is not None:
            findings.append(f"By itself, {name} tells how {percent_text(share)} of the rows ended. {_ADVICE}")
    return [Check(_NAME, f"{counted(len(model.features), 'feature')}, against the time and the event", findings)]


def _ordered_share(outcomes: Times, values: Floats, is_known: Array) -> float:
    """Harrell's C in whichever direction is the better, among the rows that have a value."""
    counts = is_known & outcomes.target
    if worth(outcomes.weight[counts], outcomes.copies[counts]) < _FEWEST:
        return 0.5
    found = outcomes.pairs.concordance(np.unique(values, return_inverse=True)[1], outcomes.weight * is_known)
    return 0.5 + float(np.nan_to_num(abs(found - 0.5)))


def _events_told(outcomes: Times, slots: Array) -> float | None:
    """The share of the rows whose line tells an event from censoring, if that is suspiciously near all."""
    sides = np.array([np.bincount(slots, outcomes.weight * own) for own in (outcomes.target, ~outcomes.target)])
    errors, is_enough = sides.min(axis=0).sum(), outcomes.counts(outcomes.target.astype(np.intp), 2).min() >= _FEWEST
    return 1 - errors / sides.sum() if is_enough and errors <= _SUSPECT_ERRORS * sides.sum(axis=1).min() else None
