"""A model's feature with the further cuts, groups or codes that its edited lines need."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from icpath.editing.edits.kept import with_kept_lines
from icpath.importing.applying.counting import uncounted
from icpath.importing.applying.lines import Entry
from icpath.importing.reading.cells import Row
from icpath.importing.reading.layouts import Layout, level_layout, number_layout
from icpath.importing.reading.values import values_of
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import MOST_BINS, UNSEEN, Feature
from icpath.model.lines.consolidation import NO_DATA, slots_text
from icpath.model.lines.places import place_in, slot_at
from icpath.model.summaries import Tally
from icpath.tables.columns import Level


def edited_layout(feature: Feature, entries: Sequence[Entry]) -> Layout:
    """Each row is read from its text, whether that was edited or not."""
    lines = {}
    for row, _, _, shown, _ in entries:
        if shown:  # whose text may leave out some of many levels, and whose column of evidence may have been cleared
            evidence = NO_DATA if feature.has_other_slot and feature.other_slot in shown.line.slots else ""
            row.cells["levels"] = replace(row.line, text=", ".join(map(level_text, shown.line.levels)))
            row.cells["evidence"] = replace(row.line, text=evidence)
        lines[row] = values_of(row, feature.name, has_ranges=feature.is_numeric)
    for row, _, _, shown, _ in entries:  # a line with no data gives way to one that is typed for missing values
        if shown and shown.line.evidence == NO_DATA and sum(bool(values.missing) for values in lines.values()) > 1:
            lines[row] = replace(lines[row], missing="")
            if not (lines[row].other or lines[row].levels):
                del lines[row]
    if not feature.is_numeric:
        return level_layout(feature.name, lines, list(feature.slot_of_level))
    layout = number_layout(feature.name, lines, feature.closed, is_strict=True)
    if layout.feature.cuts and layout.feature.kind != feature.kind:
        raise layout.error(f"which holds {feature.kind}s.")
    return layout


def refined(model: AdditiveModel, layout: Layout, label: Level | None) -> tuple[AdditiveModel, dict[int, Row]]:
    """The same scores on finer slots, and the row of each slot. If a slot with rows is split, the counts are lost."""
    old, typed = model.feature(layout.feature.name), layout.feature
    special = tuple(dict.fromkeys([*old.special, *typed.special]))
    new = replace(old, cuts=tuple(sorted({*old.cuts, *typed.cuts})), special=special)
    if not old.is_numeric:
        new = _regrouped(new, layout)
    if new.missing_slot > MOST_BINS:
        raise layout.error(f"which has more than the limit of {MOST_BINS} cuts, groups and codes.")
    parents = [slot_at(old, place_in(new, slot)) for slot in range(new.missing_slot + 1)]
    rows = _rows_by_slot(layout, old, new)
    nothing = Tally(0.0, 0.0, (0.0,) * len(model.parts))
    ridges = (tuple(own[at] if at < len(own) else 0.0 for at in parents[: len(new.groups)]) for own in old.band_ridges)
    starred = [slot for slot, row in rows.items() if row is layout.starred] or list(rows)
    if new.rare and layout.starred and rows[len(new.groups)] is not layout.starred:
        raise layout.starred.error("has the * of unseen levels, which belongs on the line with (other).")
    if layout.starred and old.thin_below is not None and not new.rare:  # the lines with no data take its value
        unmet = [slot for slot in rows if parents[slot] in old.unmet or (new.has_other_slot and slot == new.fallback)]
        rows |= dict.fromkeys(unmet, layout.starred)
    new = replace(
        new,
        typical=min(starred, key=lambda slot: parents[slot] != old.typical),
        unseen=tuple(slot for slot in range(len(parents)) if slot not in rows),
        tallies=tuple(nothing if at == UNSEEN else old.tallies[at] for at in parents),
        band_ridges=tuple(ridges),
    )
    shape, heir = model.shape(old.name, label), parents[new.fallback]
    if (old.thin_below is None or old.rare) and heir != UNSEEN:
        shared = (term.by_slot(old) for term in shape.without(shape.own).terms)
        if any(own[old.fallback] != own[heir] for own in shared):
            raise rows[new.fallback].error(
                "would take unseen values, which would change them in pairs or other classes too. Keep the * on the "
                f"line that holds {slots_text(old, [old.fallback])}."
            )
    model = with_kept_lines(model.with_shape(shape.reslotted(new)), old.name)
    is_split = any(parents.count(slot) > 1 and tally.weight for slot, tally in enumerate(old.tallies))
    return uncounted(model) if is_split else model, rows


def _rows_by_slot(layout: Layout, old: Feature, new: Feature) -> dict[int, Row]:
    """Every value that had a line must still have one."""
    typed, rows = layout.feature, {}
    for slot in range(new.missing_slot + 1):
        at = place_in(new, slot)
        own = slot_at(typed, at)
        if own == UNSEEN and typed.rare:
            own = typed.fallback
        is_lost_code = at in old.special and at not in typed.special and old.is_numeric
        if own in layout.rows and not is_lost_code:
            rows[slot] = layout.rows[own]
        elif slot_at(old, at) not in old.unseen:
            raise layout.error(
                f"whose lines leave a gap: none takes {'missing values' if at is None else level_text(at)}."
            )
    return rows


def _regrouped(feature: Feature, layout: Layout) -> Feature:
    """Each old group is split by the lines that its levels are now on."""
    typed, groups = layout.feature, list[tuple[Level, ...]]()
    named = [level for group in typed.groups for level in group if level not in feature.special]
    for group in feature.groups:
        own = [level for level in group if level not in feature.special]
        lines = list(map(typed.slot_of_level.get, own))
        if feature.kind == "category":
            own.sort(key=lambda level: lines.index(typed.slot_of_level.get(level)))
        groups += [tuple(run) for _, run in itertools.groupby(own, typed.slot_of_level.get)]
    grouped = {level for group in groups for level in group}
    further = [level for level in named if level not in grouped]
    if further and feature.kind == "ordered":
        row = layout.rows[typed.slot_of_level[further[0]]]
        raise row.error(f"holds {level_text(further[0])}, which has no place in the order of {feature.name!r}.")
    groups += [tuple(run) for _, run in itertools.groupby(further, typed.slot_of_level.get)]
    rare = tuple(level for level in typed.rare if level not in grouped and level not in feature.special)
    if feature.rare and not rare:
        raise layout.error("whose lines leave a gap: none takes (other).")
    if rare and feature.kind == "ordered":
        raise layout.error("whose order has no place for (other).")
    return replace(feature, groups=tuple(groups), rare=rare)
