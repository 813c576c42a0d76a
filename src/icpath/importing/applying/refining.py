"""A model's feature with the further cuts, groups or codes that its edited lines need."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from icpath.editing.edits.kept import with_kept_lines
from icpath.importing.applying.counting import uncounted
from icpath.importing.applying.lines import Entry
from icpath.importing.reading.cells import Row
from icpath.importing.reading.layouts import Layout, level_layout, number_layout
from icpath.importing.reading.ranges import End, Range
from icpath.importing.reading.values import Values, values_of
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.features import MOST_BINS, OTHER, UNSEEN, Feature
from icpath.model.lines.consolidation import NO_DATA, Line, slots_text
from icpath.model.lines.places import place_in, slot_at
from icpath.model.summaries import Tally
from icpath.tables.columns import Level


def edited_layout(feature: Feature, entries: Sequence[Entry]) -> Layout:
    """A row whose text was left alone takes what the model's own line did."""
    lines = {
        row: _values(feature, shown.line, row) if shown else values_of(row, feature.name, has_ranges=feature.is_numeric)
        for row, _, _, shown, _ in entries
    }
    for row, _, _, shown, _ in entries:  # a line with no data gives way to one that is typed for missing values
        if shown and shown.line.evidence == NO_DATA and sum(bool(values.missing) for values in lines.values()) > 1:
            lines[row] = replace(lines[row], missing="")
    lines = {
        row: values for row, values in lines.items() if values.range or values.levels or values.other or values.missing
    }
    if not feature.is_numeric:
        return level_layout(feature.name, lines, list(feature.slot_of_level))
    layout = number_layout(feature.name, lines, feature.closed, is_strict=True)
    if layout.feature.cuts and layout.feature.kind != feature.kind:
        raise layout.error(f"which holds {feature.kind}s.")
    return layout


def _values(feature: Feature, line: Line, row: Row) -> Values:
    first, (low, high), takes_unseen = line.slots[0], line.bounds, row.line.text.endswith(" *")
    if feature.is_numeric and first < feature.n_main:
        return Values(Range(_end(feature, low, "left"), _end(feature, high, "right")), takes_unseen=takes_unseen)
    return Values(
        levels=tuple(each if isinstance(each, str) else level_text(each) for each in line.levels),
        takes_unseen=takes_unseen,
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


def refined(model: AdditiveModel, layout: Layout, label: Level | None) -> tuple[AdditiveModel, dict[int, Row]]:
    """The same scores on finer slots, and the row of each slot. If a slot with rows is split, the counts are lost."""
    old, typed = model.feature(layout.feature.name), layout.feature
    special = tuple(dict.fromkeys([*old.special, *typed.special]))
    new = replace(old, cuts=tuple(sorted({*old.cuts, *typed.cuts})), special=special)
    if not old.is_numeric:
        new = _regrouped(new, layout)
    if new.missing_slot > MOST_BINS:
        raise layout.error(f"which has more than the limit of {MOST_BINS} cuts, groups and codes.")
    places = [place_in(new, slot) for slot in range(new.missing_slot + 1)]
    parents, rows = [slot_at(old, at) for at in places], dict[int, Row]()
    for slot, at in enumerate(places):
        own = typed.fallback if (own := slot_at(typed, at)) == UNSEEN and typed.rare else own
        is_lost_code = at in old.special and at not in typed.special and old.is_numeric
        if own in layout.rows and not is_lost_code:
            rows[slot] = layout.rows[own]
        elif parents[slot] not in old.unseen:
            what = "missing values" if at is None else level_text(at)
            raise layout.error(f"whose lines leave a gap: none takes {what}.")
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
        raise rows[new.fallback].error(
            "would take unseen values, which would change them in pairs or other classes too. Keep the * on the line "
            f"that holds {slots_text(old, [old.fallback])}."
        )
    model = with_kept_lines(model.with_shape(model.shape(old.name).reslotted(new)), old.name)
    is_split = any(parents.count(slot) > 1 and tally.weight for slot, tally in enumerate(old.tallies))
    return uncounted(model) if is_split else model, rows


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
