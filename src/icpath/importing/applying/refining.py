"""A model's feature with the further cuts, groups or codes that its edited lines need."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from icpath.importing.reading.cells import Row
from icpath.importing.reading.layouts import Layout, level_layout, number_layout
from icpath.importing.reading.ranges import End, Range
from icpath.importing.reading.values import Values, values_of
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import MOST_BINS, OTHER, UNSEEN, Feature
from icpath.model.lines.consolidation import NO_DATA, Line, slot_bounds, slot_levels, slots_text
from icpath.model.lines.places import place_in, slot_at
from icpath.model.summaries import Tally
from icpath.tables.columns import Level


def edited_layout(feature: Feature, rows: Sequence[tuple[Row, Line | None]]) -> Layout:
    """Each row comes with the model's own line, if its text was left alone."""
    lines = {
        row: replace(_values(feature, line), takes_unseen=row.line.text.endswith(" *"))
        if line
        else values_of(row, feature.name, has_ranges=feature.is_numeric)
        for row, line in rows
    }
    for row, line in rows:  # a line with no data gives way to one that is typed for missing values
        is_taken = sum(bool(values.missing) for values in lines.values()) > 1
        if line and line.evidence == NO_DATA and lines[row].missing and is_taken:
            lines[row] = replace(lines[row], missing="")
    lines = {
        row: values for row, values in lines.items() if values.range or values.levels or values.other or values.missing
    }
    if not feature.is_numeric:
        return level_layout(feature.name, lines, list(feature.slot_of_level))
    layout = number_layout(feature.name, lines, feature.closed, is_strict=True)
    if layout.feature.cuts and layout.feature.kind != feature.kind:
        raise rows[0][0].line.error(f"is a line of {feature.name!r}, which holds {feature.kind}s.")
    return layout


def _values(feature: Feature, line: Line) -> Values:
    first, (low, high) = line.slots[0], slot_bounds(feature, line.slots)
    if feature.is_numeric and first < feature.n_main:
        return Values(Range(_end(feature, low, "left"), _end(feature, high, "right")))
    return Values(
        levels=tuple(each if isinstance(each, str) else level_text(each) for each in slot_levels(feature, line.slots)),
        missing="missing" if feature.missing_slot in line.slots else "",
        other=OTHER if feature.other_slot in line.slots else "",
        is_special=feature.n_main <= first < feature.n_main + len(feature.special),
        evidence=NO_DATA if feature.has_other_slot and first == feature.other_slot else "",
        is_exact=True,
    )


def _end(feature: Feature, cut: float | None, side: str) -> End | None:
    if cut is None:
        return None
    value, closed = feature.written(cut)
    return End(value, closed == side, is_date=feature.kind == "date")


def refined(model: AdditiveModel, layout: Layout, label: Level | None) -> tuple[AdditiveModel, dict[int, Row], bool]:
    """The same scores on finer slots, the row of each slot, and whether the slots' counts are still known."""
    old, typed = model.feature(layout.feature.name), layout.feature
    first = next(row for row in layout.rows if row)
    special = tuple(dict.fromkeys([*old.special, *typed.special]))
    new = replace(old, cuts=tuple(sorted({*old.cuts, *typed.cuts})), special=special)
    if not old.is_numeric:
        new = _regrouped(new, layout, first)
    if new.missing_slot > MOST_BINS:
        raise first.line.error(f"begins a feature with more than the limit of {MOST_BINS} cuts, groups and codes.")
    places = [place_in(new, slot) for slot in range(new.missing_slot + 1)]
    parents, rows = [slot_at(old, at) for at in places], dict[int, Row]()
    for slot, at in enumerate(places):
        own = typed.fallback if (own := slot_at(typed, at)) == UNSEEN and typed.rare else own
        is_lost_code = at in old.special and at not in typed.special and old.is_numeric
        if own != UNSEEN and not is_lost_code and (row := layout.rows[own]):
            rows[slot] = row
        elif parents[slot] not in old.unseen:
            what = "missing values" if at is None else level_text(at)
            raise first.line.error(f"begins the lines of {old.name!r}, which leave a gap: none takes {what}.")
    nothing = Tally(0.0, 0.0, (0.0,) * len(model.parts))
    ridges = (tuple(own[at] if at < len(own) else 0.0 for at in parents[: len(new.groups)]) for own in old.band_ridges)
    starred = [slot for slot, row in rows.items() if row is layout.starred] or list(rows)
    if new.rare and layout.starred and rows[len(new.groups)] is not layout.starred:
        raise layout.starred.line.error("has the * of unseen levels, which belongs on the line with (other).")
    if layout.starred and old.thin_below is not None and not new.rare:  # the lines with no data take its value
        unmet = [slot for slot in rows if parents[slot] in old.unmet or (new.has_other_slot and slot == new.fallback)]
        rows |= dict.fromkeys(unmet, layout.starred)
    new = replace(
        new,
        typical=min(starred, key=lambda slot: parents[slot] != old.typical),
        unseen=tuple(slot for slot in range(len(places)) if slot not in rows),
        tallies=tuple(nothing if at == UNSEEN else old.tallies[at] for at in parents),
        band_ridges=tuple(ridges),
    )
    shared = (term for term in model.terms if old.name in term.features and (term.label != label or not term.merges))
    falls_back = old.thin_below is None or old.rare
    if (
        falls_back
        and parents[new.fallback] not in (old.fallback, UNSEEN)
        and any(own[old.fallback] != own[parents[new.fallback]] for own in (term.by_slot(old) for term in shared))
    ):
        raise rows[new.fallback].line.error(
            "would take unseen values, which would change them in pairs or other classes too. Keep the * on the line "
            f"that holds {slots_text(old, [old.fallback])}."
        )
    split = [at for at, own in itertools.groupby(sorted(parents)) if at != UNSEEN and len(list(own)) > 1]
    return model.with_shape(model.shape(old.name).reslotted(new)), rows, not any(old.tallies[at].weight for at in split)


def _regrouped(feature: Feature, layout: Layout, first: Row) -> Feature:
    """Each old group is split by the lines that its levels are now on."""
    typed, groups = layout.feature, list[tuple[Level, ...]]()
    named = [level for group in typed.groups for level in group if level not in feature.special]
    for group in feature.groups:
        own = [level for level in group if level not in feature.special]
        lines = list(map(typed.slot_of_level.get, own))
        if feature.kind == "category":
            own = [
                level for _, level in sorted(zip(map(lines.index, lines), own, strict=True), key=lambda pair: pair[0])
            ]
        groups += [tuple(run) for _, run in itertools.groupby(own, typed.slot_of_level.get)]
    grouped = {level for group in groups for level in group}
    further = [level for level in named if level not in grouped]
    if further and feature.kind == "ordered":
        row = layout.rows[typed.slot_of_level[further[0]]] or first
        raise row.line.error(f"holds {level_text(further[0])}, which has no place in the order of {feature.name!r}.")
    groups += [tuple(run) for _, run in itertools.groupby(further, typed.slot_of_level.get)]
    rare = tuple(level for level in typed.rare if level not in grouped and level not in feature.special)
    if feature.rare and not rare:
        raise first.line.error(f"begins the lines of {feature.name!r}, which leave a gap: none takes (other).")
    if rare and feature.kind == "ordered":
        raise first.line.error(f"begins the lines of {feature.name!r}, whose order has no place for (other).")
    return replace(feature, groups=tuple(groups), rare=rare)
