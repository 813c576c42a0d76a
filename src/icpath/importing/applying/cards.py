"""Points that add up to the odds of an event: on a scale that the user states, or that labelled rows show."""

import functools
import math

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows
from icpath.editing.level_and_slope import level_and_slope
from icpath.editing.points.scales import Scale
from icpath.errors import InputError, listed, unknown
from icpath.importing.applying.plain import plain_model, points_by_row
from icpath.importing.given import Given, Sample
from icpath.importing.reading.cells import PointsTable
from icpath.importing.reading.features import levels_in
from icpath.losses.compiled import LogLoss
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.records import Target
from icpath.tables.columns import Level


def card_model(table: PointsTable, given: Given, pos_label: Level | None, stated: Scale | None) -> AdditiveModel:
    target = Target("the event", LogLoss(), ("event", "no event"), "event")
    if given.sample:
        target = _target(given.sample, pos_label)
    return plain_model(table, given, points_by_row(table), target, stated, functools.partial(_scale_on, stated))


def _target(sample: Sample, pos_label: Level | None) -> Target:
    name, column = sample.outcome()
    classes = sorted(levels_in(column))
    if len(classes) != 2:
        raise InputError(
            f"Points stand for odds, so the target needs two classes. It holds {listed(classes, 4)}. "
            "If those are times, name the event too."
        )
    if pos_label is None and classes != [0, 1]:
        raise InputError(
            f"Say which of {listed(classes)} is the event that the table scores, with pos_label or --positive."
        )
    event = 1 if pos_label is None else pos_label
    if event not in classes:
        raise unknown("The class", event, classes)
    return Target(name, LogLoss(), tuple(classes), classes[classes.index(event)])


def _scale_on(stated: Scale | None, data: LabelledRows, totals: Floats) -> Scale:
    """The stated scale if the rows do not run against it, or else that of a logistic regression on the totals."""
    outcomes, weight, target = data.binned.response(data.tasks[0])[0], data.weight, data.model.target
    events, others = (totals[(outcomes == side) & (weight > 0)] for side in (1, 0))
    if not (len(events) and len(others)):
        raise InputError("One of the two classes has no row with any weight.")
    if stated:
        if np.cov(totals, outcomes, aweights=weight)[0, 1] * stated.unit < 0:
            event = f"{name_text(target.name)} = {level_text(target.classes[target.events[0] or 0])}"
            raise InputError(
                f"By the scale, more points mean {'less' if stated.pdo > 0 else 'more'} risk of {event}, but the rows "
                "say the opposite. Check which class is the event. If more points mean more risk, pdo is negative."
            )
        return stated
    if events.max() <= others.min() or others.max() <= events.min():
        raise InputError(
            "No scale can be fitted, since the totals do not vary or part the classes perfectly. State it."
        )
    centre, spread = round(float(np.average(totals, weights=weight))), float(totals.std())
    found = level_and_slope(data.loss, outcomes, weight, (totals - centre) / spread)
    if abs(found.slope) < 1e-6:
        raise InputError("No scale can be fitted, since the totals say nothing of the outcome. State it.")
    odds, pdo = math.exp(-found.level), -math.log(2) * spread / found.slope
    return Scale(float(centre), float(f"{odds:.4g}"), float(f"{pdo:.4g}"))
