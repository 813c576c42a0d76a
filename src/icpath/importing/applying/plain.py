"""A plain table of features, ranges or levels, and points, as a new model."""

import json
import math
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from icpath.editing.point_grid import on_grid, short_unit
from icpath.editing.points.scales import Scale
from icpath.errors import InputError, counted, unknown
from icpath.importing.applying.counting import Sample, counted_on
from icpath.importing.applying.doubts import doubts
from icpath.importing.applying.kinds import Card
from icpath.importing.applying.rules import Wanted, with_base, with_lines
from icpath.importing.applying.wordings import with_wordings
from icpath.importing.reading.cells import Row
from icpath.importing.reading.features import Conventions, new_layout
from icpath.importing.reading.layouts import NO_ROWS, Layout
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.fallbacks import without_fallback
from icpath.model.features import Feature
from icpath.model.lines.directions import SHAPES
from icpath.model.records import Change, KeptLines, Limits, Points, Presentation, Recalibration, Training
from icpath.selection.thin_evidence import thin_below
from icpath.tables.columns import Level
from icpath.tables.files.options import folded, near_matches


def _by_feature(rows: Sequence[Row], columns: Collection[str] | None) -> dict[str, list[Row]]:
    """Under the names of the data's columns, if there is data. The base is under ""."""
    found: dict[str, list[Row]] = {}
    spellings: dict[str, str] = {}
    near = near_matches({row.feature for row in rows} - {""}, columns or ())
    for row in rows:
        name = near.get(row.feature, row.feature)
        if name and columns is not None and name not in columns:
            raise row.cells["feature"].error(f"names no column of the rows. {unknown('The column', name, columns)}")
        twin = name if columns or row.is_exported else spellings.setdefault(folded(name), name)
        if unicodedata.normalize("NFC", twin) != unicodedata.normalize("NFC", name):
            raise row.cells["feature"].error(f"differs from {twin!r} only in its spelling. Write them alike.")
        found.setdefault(twin, []).append(row)
    if len(bases := found.get("", [])) > 1:
        raise bases[1].cells["value"].error(f"is a second base, after {bases[0].cells['value']}.")
    return found


def plain_model(kind: Card, given: Conventions, sample: Sample | None, reason: str) -> AdditiveModel:
    table, stated, data = kind.table, kind.scale, sample.table if sample else None
    values, lined = kind.values(), [row for row in table.rows if row not in table.constants]
    rows = _by_feature(lined, None if data is None else dict.fromkeys(data.names))
    base = sum(values[row] for row in (*rows.pop("", ()), *table.constants))
    _check_names(given, list(rows))
    if len({*rows, *(each.column for each in kind.offsets)}) < len(rows) + len(kind.offsets):
        raise InputError(f"The exposure {kind.offsets[0].column!r} must be a column of its own, and no feature.")
    if not (sample or stated) and (shaped := [name for name, word in given.directions.items() if word in SHAPES]):
        raise InputError(f"The direction of {shaped[0]!r} speaks of the risk, so it needs a scale or labelled rows.")
    layouts = [new_layout(name, own, given, data) for name, own in rows.items()]
    lacks = [] if sample else ["outcomes"] if stated else ["outcomes", "scale"]
    target = kind.target(sample)
    settings = {"imported": table.name or "a frame", "loss": target.loss.name} | ({"lacks": lacks} if lacks else {})
    model = AdditiveModel(
        terms=(),
        intercepts=(0.0,),
        features=tuple(layout.feature for layout in layouts),
        target=target,
        offsets=kind.offsets,
        training=Training(0, -1.0, NO_ROWS),
        limits=Limits((0.0,), (0.0,), kept=tuple(map(KeptLines, rows))),
        settings_json=json.dumps(settings, sort_keys=True),
    )
    notes, scale = [f"Imported {counted(len(values), 'line')} from {name_text(table.name or 'a frame')}."], stated
    if sample:
        labelled = sample.labelled(model)
        features = (replace(each, tallies=labelled.slot_tallies(at)) for at, each in enumerate(model.features))
        model, totals = replace(model, features=tuple(features)), np.full(labelled.batch.table.rows, float(base))
        for layout, slots in zip(layouts, labelled.rows.slots, strict=True):
            totals += np.array([values[row] if row else np.nan for row in layout.rows])[slots]
        scale = kind.scale_on(labelled, totals)
        least = thin_below(model, len(totals), float(labelled.weight.sum()))
        layouts = [_with_neutral_slots(each, model.feature(each.feature.name), least) for each in layouts]
        model = replace(model, features=tuple(layout.feature for layout in layouts))
        if not stated:
            model = replace(model, recalibration=Recalibration(len(totals), labelled.binned.checksum))
    model = _with_table(model, layouts, values, base, scale, may_be_bedside=scale is not stated or bool(target.timing))
    model = kind.finished(counted_on(model, sample) if sample else model, sample)
    notes += [*kind.notes(model, scale, sample), *table.notes]
    notes += doubts(table, layouts, model, given, sample)
    return replace(model, changes=(Change(notes[0], reason), *map(Change, notes[1:])))


def _with_neutral_slots(layout: Layout, tallied: Feature, least_weight: float) -> Layout:
    """Rows tell what is average. So values that have no line get a neutral one, unless the table says where they go."""
    if layout.starred or tallied.rare:
        return replace(layout, feature=tallied)
    feature = without_fallback(tallied, least_weight)
    added = [None] * (feature.missing_slot - tallied.missing_slot)
    return replace(layout, feature=feature, rows=[*layout.rows[:-1], *added, layout.rows[-1]])


def _check_names(given: Conventions, names: list[str]) -> None:
    if not names:
        raise InputError("The table has a base, but no line of a feature.")
    special = given.special_values if isinstance(given.special_values, dict) else ()
    options = {
        "directions": given.directions,
        "special_values": special,
        "categorical_features": given.categorical_features,
    }
    for option, own in options.items():
        if strangers := [name for name in own if name not in names]:
            raise unknown(f"In {option}, the feature", strangers[0], names)


def _with_table(
    model: AdditiveModel,
    layouts: Sequence[Layout],
    values: dict[Row, float],
    base: float,
    scale: Scale | None,
    may_be_bedside: bool,
) -> AdditiveModel:
    """Whole points stay points. Others become scores on the scale, or without a scale are the scores themselves."""
    factor, unit = 1.0, short_unit(scale.unit) if scale else 1.0
    if not model.is_tariff and all(value.is_integer() for value in values.values()):
        points = Points("scorecard", unit, 0, 0.0, 0.0, **(vars(scale) if scale else {}))
        if may_be_bedside and unit > 0 and not base:
            span = max(
                max(own) - min(own) for own in ([0.0, *(values[row] for row in each.rows if row)] for each in layouts)
            )
            points = Points("bedside", unit, 0, 0.0, 0.0, max_points=max(1, int(span)))
        model = replace(model, points=points, intercepts=(on_grid(scale.score(0, unit), unit) if scale else 0.0,))
    elif scale:
        factor, base = scale.unit, scale.score(base, scale.unit)
    # Each feature is made in a model of its own, so that the time grows in proportion to their number.
    riskier = math.copysign(1, unit * factor) if scale else -1
    singles = []
    for layout in layouts:
        single = replace(model, features=(layout.feature,))
        single = with_new_lines(single, layout, None, _shown(layout, values, factor, bool(model.points)), riskier)
        singles.append(with_wordings(single, layout.feature.name, None, dict(enumerate(layout.rows))))
    presentation = Presentation(
        tuple(anchor for each in singles for anchor in each.presentation.anchors),
        wordings=tuple(wording for each in singles for wording in each.presentation.wordings),
    )
    terms = tuple(term for each in singles for term in each.terms)
    model = replace(model, terms=terms, features=tuple(each.features[0] for each in singles), presentation=presentation)
    return with_base(model, None, base)


def _shown(layout: Layout, values: dict[Row, float], factor: float, is_whole: bool) -> dict[int, Wanted]:
    """By slot. A neutral one that the table lacks has the mean of the others."""
    lined = {slot: values[row] * factor for slot, row in enumerate(layout.rows) if row}
    shown = {slot: Wanted(layout.rows[slot], value, value) for slot, value in lined.items()}
    for slot in layout.feature.neutral_slots - lined.keys():
        mean = float(np.average(list(lined.values()), weights=[layout.feature.tallies[at].weight for at in lined]))
        mean = round(mean) if is_whole else mean
        shown[slot] = Wanted(None, mean, mean)
    return shown


def with_new_lines(
    model: AdditiveModel, layout: Layout, label: Level | None, shown: dict[int, Wanted], riskier: float
) -> AdditiveModel:
    """Unless the table marks a line for them, values that have none go to the line that is furthest to `riskier`."""
    feature = model.feature(layout.feature.name)
    if not layout.starred:
        worst = replace(feature, typical=max(range(feature.n_main), key=lambda slot: riskier * shown[slot].start))
        model = replace(model, features=tuple(worst if each is feature else each for each in model.features))
    return with_lines(model, feature.name, label, shown)
