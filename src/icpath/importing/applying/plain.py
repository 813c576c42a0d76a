"""A plain table as a new model: the one way that cards, tariffs and survival scores all take."""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows
from icpath.editing.point_grid import on_grid
from icpath.editing.points.scales import Scale
from icpath.errors import InputError, counted, unknown
from icpath.importing.applying.counting import counted_on
from icpath.importing.applying.doubts import doubts
from icpath.importing.applying.lines import NO_ROW, Entry, with_base, with_new_lines
from icpath.importing.applying.pieces import joined, pieces_of
from icpath.importing.given import Given
from icpath.importing.reading.cells import PointsTable, Row
from icpath.importing.reading.features import new_layout
from icpath.importing.reading.layouts import NO_ROWS, Layout
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.fallbacks import without_fallback
from icpath.model.features import Feature
from icpath.model.lines.directions import SHAPES
from icpath.model.records import Change, KeptLines, Limits, Points, Recalibration, Target, Training
from icpath.selection.thin_evidence import thin_below
from icpath.tables.files.options import folded, near_matches

_MOST_POINTS = 2_000_000  # of all the lines together, so that every sum is exact
_OWN_WORKBOOK = "which a plain table cannot hold. Import the model's own workbook."
Values = Mapping[Row, float]  # what each line adds to the total


def points_by_row(table: PointsTable) -> Values:
    if table.offsets:
        raise table.rows[0]["offset"].error(f"names the model's offset, {_OWN_WORKBOOK}")
    if table.header.is_exported and len({row.label for row in table.rows}) > 1:
        raise table.header["class"].error(f"heads a score for each of several classes, {_OWN_WORKBOOK}")
    values = {row: row["value"].number for row in table.rows}
    if sum(map(abs, values.values())) > _MOST_POINTS:
        largest = max(values, key=lambda row: abs(values[row]))["value"]
        raise largest.error(f"takes the points of all the lines together past the limit of {_MOST_POINTS:,}.")
    return values


def proportional(unit: float) -> Scale:
    """The scale on which a total's score is so many times the total."""
    return Scale(0.0, 1.0, -math.log(2) / unit)


def plain_model(
    table: PointsTable,
    given: Given,
    values: Values,
    target: Target,
    stated: Scale | None,
    scale_on: Callable[[LabelledRows, Floats], Scale] | None = None,
) -> AdditiveModel:
    """`stated` is any scale that is known without rows. `scale_on` gives that of some rows with their totals."""
    sample, rows, scale, source = given.sample, _by_feature(table, given), stated, table.name or "a frame"
    base = sum(values[row] for row in (*rows.pop("", ()), *table.constants))
    _check_names(table, given, list(rows), has_risks=bool(sample or stated))
    layouts = [new_layout(name, own, given) for name, own in rows.items()]
    limits = Limits((0.0,), (0.0,), kept=tuple(map(KeptLines, rows)))
    features = tuple(layout.feature for layout in layouts)
    model = AdditiveModel((), (0.0,), features, target, Training(0, -1.0, NO_ROWS), table.offsets, limits)
    model = model.with_settings(imported=source, loss=target.loss.name)
    notes = []
    if sample:
        data = sample.labelled(model)
        totals = np.full(len(data.weight), float(base))
        for layout, slots in zip(layouts, data.rows.slots, strict=True):
            totals += np.array([values[row] for row in layout.rows.values()])[slots]
        scale = scale_on(data, totals) if scale_on else stated
        least = thin_below(model, len(totals), float(data.weight.sum()))
        tallied = (replace(each, tallies=data.slot_tallies(at)) for at, each in enumerate(features))
        layouts = [_with_neutral_slots(*pair, least) for pair in zip(layouts, tallied, strict=True)]
        if not stated:
            model = replace(model, recalibration=Recalibration(len(totals), data.binned.checksum, from_import=True))
            fitted = "A point's score and the baseline were" if target.timing else "No scale was stated, so one was"
            notes.append(f"{fitted} fitted to {counted(len(totals), 'row')}.")
    else:
        model = model.with_settings(lacks=["outcomes"] if stated else ["outcomes", "scale"])

    model = _with_values(model, layouts, values, base, scale, may_be_bedside=bool(target.timing) or not stated)
    if scale and not (model.points or model.is_tariff):
        total = f"{scale.base_score + math.log(scale.base_odds) / scale.unit!r} + {1 / scale.unit!r} * score"
        lines = "log hazard ratios" if target.timing else "log-odds"
        notes.append(f"The points are not whole, so the lines are {lines}. The total is {total.replace('+ -', '- ')}.")
    model = counted_on(model, sample) if sample else model
    notes += [*table.notes, *doubts(table, layouts, model, given)]
    imported = Change(f"Imported {counted(len(values), 'line')} from {name_text(source)}.", given.reason)
    return replace(model, changes=(imported, *map(Change, notes)))


def _by_feature(table: PointsTable, given: Given) -> dict[str, list[Row]]:
    """Under the names of the data's columns, if there is data. The base is under ""."""
    found, spellings = dict[str, list[Row]](), dict[str, str]()
    columns = dict.fromkeys(given.sample.table.names if given.sample else ())
    near = near_matches({row.feature for row in table.rows} - {""}, columns)
    for row in (row for row in table.rows if row not in table.constants):
        name = near.get(row.feature, row.feature)
        if name and given.sample and name not in columns:
            raise row["feature"].error(f"names no column of the rows. {unknown('The column', name, columns)}")
        twin = name if columns or row.is_exported else spellings.setdefault(folded(name), name)
        if unicodedata.normalize("NFC", twin) != unicodedata.normalize("NFC", name):
            raise row["feature"].error(f"differs from {twin!r} only in its spelling. Write them alike.")
        if not name and name in found:
            raise row["value"].error(f"is a second base, after {found[name][0]['value']}.")
        found.setdefault(twin, []).append(row)
    return found


def _check_names(table: PointsTable, given: Given, names: list[str], *, has_risks: bool) -> None:
    if not names:
        raise InputError("The table has a base, but no line of a feature.")
    for offset in table.offsets:
        if offset.column in names:
            raise InputError(f"The exposure {offset.column!r} must be a column of its own, and no feature.")
    special = given.special_values if isinstance(given.special_values, dict) else ()
    for name in (*given.directions, *special, *given.categorical_features):
        if name not in names:
            raise unknown("In directions, special_values or categorical_features, the feature", name, names)
        if given.directions.get(name) in SHAPES and not has_risks:
            raise InputError(f"The direction of {name!r} speaks of the risk, so it needs a scale or labelled rows.")


def _with_neutral_slots(layout: Layout, tallied: Feature, least_weight: float) -> Layout:
    """Rows tell what is average. So values that have no line get a neutral one, unless the table says where they go."""
    feature = tallied if layout.starred or tallied.rare else without_fallback(tallied, least_weight)
    moved = {tallied.missing_slot: feature.missing_slot}
    return replace(layout, feature=feature, rows={moved.get(slot, slot): row for slot, row in layout.rows.items()})


def _with_values(
    model: AdditiveModel,
    layouts: Sequence[Layout],
    values: Values,
    base: float,
    scale: Scale | None,
    *,
    may_be_bedside: bool,
) -> AdditiveModel:
    """Whole points stay points. Others become scores on the scale, or without a scale are the scores themselves."""
    if model.is_tariff or not all(value.is_integer() for value in values.values()):
        unit = scale.unit if scale else 1.0
        base = scale.score(base, unit) if scale else base
    else:
        points = scale.points if scale else Points("scorecard", 1.0, 0, 0.0, 0.0)
        unit = points.unit
        if scale and may_be_bedside and unit > 0 and not base:
            span = max(np.ptp([0, *(values[row] for row in each.rows.values())]) for each in layouts)
            points = Points("bedside", unit, 0, 0.0, 0.0, max_points=max(1, int(span)))
        model = replace(model, points=points, intercepts=(on_grid(scale.score(0, unit), unit) if scale else 0.0,))
        base *= unit
    pieces = pieces_of(model)
    for layout in layouts:
        name, wanted = layout.feature.name, _wanted(layout, values, unit, is_whole=bool(model.points))
        pieces[name] = with_new_lines(pieces[name], layout, None, wanted, riskier=1 if scale else -1)
    return with_base(joined(model, pieces), None, base)


def _wanted(layout: Layout, values: Values, unit: float, *, is_whole: bool) -> dict[int, Entry]:
    """By slot. A neutral one that the table lacks has the mean of the others."""
    wanted = {slot: Entry.flat(row, values[row] * unit) for slot, row in layout.rows.items()}
    for slot in layout.feature.neutral_slots - wanted.keys():
        weights = [layout.feature.tallies[at].weight for at in layout.rows]
        mean = float(np.average([values[row] for row in layout.rows.values()], weights=weights))
        wanted[slot] = Entry.flat(NO_ROW, (round(mean) if is_whole else mean) * unit)
    return wanted
