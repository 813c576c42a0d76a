"""A model's own workbook, read back. Whatever its table now shows is made so, and recorded."""

import math
import warnings
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from icpath.editing.edits.kept import with_kept_lines
from icpath.editing.values.holding import with_budgets_raised
from icpath.errors import ConstraintError, DataWarning, listed, warn
from icpath.export.edits import WORKBOOK_EDIT
from icpath.export.workbook.table import value_heading
from icpath.importing.applying.constraints import constraint_fault, goes_against_base_rates, with_pins
from icpath.importing.applying.counting import RunningLoss, Sample, counted_on, uncounted
from icpath.importing.applying.differences import Block, Entry, blocks_of, edits_in
from icpath.importing.applying.pieces import joined, piece_keys, pieces_of
from icpath.importing.applying.plain import with_new_lines
from icpath.importing.applying.refining import edited_layout, refined
from icpath.importing.applying.rules import Wanted, base_of, part_of, unit_of, with_base, with_lines
from icpath.importing.applying.wordings import with_wordings
from icpath.importing.reading.cells import Cell
from icpath.importing.reading.features import Conventions, new_layout, unstated_notes
from icpath.importing.reading.sources import PointsTable
from icpath.importing.reading.values import check_is_one_step
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import NO_DATA
from icpath.model.records import Anchor, Change, PinnedLine
from icpath.model.summaries import Bands
from icpath.model.terms import changed
from icpath.tables.files.options import folded
from icpath.tables.frames import as_table


class _Step(NamedTuple):
    """One edit: the piece that it left, and the cell on which it is blamed."""

    key: str
    piece: AdditiveModel
    cell: Cell
    has_new_terms: bool


def edited_model(
    table: PointsTable, model: AdditiveModel, given: Conventions, sample: Sample | None, reason: str
) -> AdditiveModel:
    if folded(table.headings["value"].text) != value_heading(model):
        raise table.headings["value"].error(f"must be the heading {value_heading(model)!r}.")
    sample = sample and replace(sample, X=model.table_of(sample.X))
    saved, keys = model, piece_keys(model)
    pieces, losses = pieces_of(saved, keys), RunningLoss(saved, sample)
    steps, changes, last_grown = list[_Step](), list[Change](), -1
    for block in blocks_of(table, saved):
        if not (edits := list(edits_in(block))):
            continue
        name = block.exported[0].line.features[0] if block.exported and block.name else block.name
        key = keys.get(name, name)
        before = pieces.get(key, pieces[""])
        pieces[key], remarks = _edited_piece(before, block, given, sample)
        steps.append(
            _Step(key, pieces[key], edits[0][0] or table.headings["feature"], pieces[key].terms != before.terms)
        )
        if len(pieces[key].fitted_terms) > len(before.fitted_terms):
            last_grown = len(changes)
        whose = "" if block.label is None else f" for {level_text(block.label)}"
        text = f"{WORKBOOK_EDIT} {name_text(table.name)}{whose}: {'; '.join(text for _, text in edits)}."
        reasons = "; ".join(dict.fromkeys(filter(None, (each.row.text("reason") for each in block.entries))))
        changes.append(Change(" ".join([text, *remarks]), reasons or reason, *losses.across(before, pieces[key])))
    if steps:
        _check_constraints(saved, keys, steps, sample)
        model, raised = with_budgets_raised(_after(saved, keys, steps))
        if any("rows" in step.piece.lacks for step in steps):
            model = uncounted(model)
        if (model.terms, model.intercepts) != (saved.terms, saved.intercepts):
            model = replace(model, training=replace(model.training, bands=Bands()))
        grown = changes[last_grown]
        changes[last_grown] = replace(grown, description=" ".join([grown.description, *raised]))
        model = replace(model, changes=(*model.changes, *changes))
    has_new_scores = (model.terms, model.intercepts) != (saved.terms, saved.intercepts)
    if has_new_scores and (model.target.loss.has_baseline or model.collar):
        model = _with_baseline_noted(model)
    if sample and (model is not saved or "rows" in model.lacks):
        return counted_on(model, sample)
    if "rows" in model.lacks - saved.lacks:
        warn("The new lines have no counts, which reasons, audits and monitoring need. Import with the training rows.")
    return model


def _edited_piece(
    before: AdditiveModel, block: Block, given: Conventions, sample: Sample | None
) -> tuple[AdditiveModel, list[str]]:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # of the rows, which would be repeated
        piece, remarks = _applied(before, block, given, sample)
        piece, freed = _with_auto_overruled(before, counted_on(piece, sample) if sample and piece.terms else piece)
    if remarks and block.name in before.by_name:
        warn(f"In {block.name!r}: {' '.join(remarks)} Check that this is meant.")
    return piece, remarks + freed


def _after(saved: AdditiveModel, keys: Mapping[str, str], steps: Sequence[_Step]) -> AdditiveModel:
    return joined(saved, keys, {step.key: step.piece for step in steps})


def _check_constraints(
    saved: AdditiveModel, keys: Mapping[str, str], steps: Sequence[_Step], sample: Sample | None
) -> None:
    """A later edit may mend what an earlier one broke. If not, the blame is on that which brought the last fault."""

    def fault_after(at: int) -> str:
        model, _ = with_budgets_raised(_after(saved, keys, steps[: at + 1]))
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return constraint_fault(counted_on(model, sample) if sample and model.limits.shares else model, sample)

    suspects = [at for at, step in enumerate(steps) if step.has_new_terms]
    if suspects and (fault := fault_after(suspects[-1])):
        culprit = suspects[bisect_left(suspects, True, key=lambda at: fault_after(at) == fault)]
        raise steps[culprit].cell.error(fault, ConstraintError)


def _with_baseline_noted(model: AdditiveModel) -> AdditiveModel:
    """The baseline stays, as an intercept does, so that the model gives what the workbook's calculator showed."""
    what = "baseline hazard was" if model.baselines else "thresholds were"
    if model.collar:
        what = "level within the collar was"
    text = f"The {what} fitted before these edits, and kept."
    warn(f"{text} Recalibrate on the training rows, so that the predictions suit the edited lines.")
    return replace(model, changes=(*model.changes, Change(text)))


def _applied(
    model: AdditiveModel, block: Block, given: Conventions, sample: Sample | None
) -> tuple[AdditiveModel, list[str]]:
    """The model with one block as the table has it, and any remarks for the record."""
    if not block.name:
        (entry,) = block.entries
        if model.points and model.points.max_points:
            raise entry.cell.error("must be 0, since a bedside score is the sum of its lines.", ConstraintError)
        if not model.limits.has_intercept:
            raise entry.cell.error("gives an intercept to a model that was fitted without one.", ConstraintError)
        return with_base(model, block.label, entry.start), []
    base, remarks = base_of(model, block.label), list[str]()
    model = _with_terms_apart(model, block)
    lines = [each for each in block.entries if not (each.exported and each.exported.line.term)]
    if all(each.exported and each.exported.line.evidence == NO_DATA and not each.has_new_value for each in lines):
        lines = [] if any(each.line.slots for each in block.removed) else lines  # they go with the feature's others
    if block.name not in model.by_name and lines:
        model, remarks = _with_new_feature(model, block, lines, given, sample)
    elif lines:
        model, remarks = _with_edited_lines(model, block, lines)
    elif block.name in model.by_name and any(each.line.slots for each in block.removed):
        model = _without_lines(model, block)
    used = {name for term in model.terms for name in term.features}
    model = replace(model, features=tuple(each for each in model.features if each.name in used))
    return with_base(model, block.label, base), remarks


def _with_terms_apart(model: AdditiveModel, block: Block) -> AdditiveModel:
    """Pairs and terms per unit, each of which is a line by itself."""
    terms = list(model.terms)
    edits = [
        (each.exported, each.start * unit_of(model)) for each in block.entries if each.has_new_value and each.exported
    ]
    for shown, coef in [*edits, *((each, 0.0) for each in block.removed)]:
        if (old := shown.line.term) is None:
            continue
        # An earlier edit may have restated its conditions, but has left the order of such terms.
        place = [term for term in shown.part.terms if term.features == old.features and not term.merges].index(old)
        own = [
            at
            for at, term in enumerate(terms)
            if (term.features, term.label, term.merges) == (old.features, old.label, False)
        ]
        terms[own[place]] = changed(terms[own[place]], coef=coef)
    return replace(model, terms=tuple(term for term in terms if term.coef or term.merges))


def _with_new_feature(
    model: AdditiveModel, block: Block, lines: Sequence[Entry], given: Conventions, sample: Sample | None
) -> tuple[AdditiveModel, list[str]]:
    data = as_table(sample.X) if sample else None
    for each in lines:
        check_is_one_step(each.row, block.name)
    if block.name in (*model.columns, *model.target.columns) or (data is not None and block.name not in data):
        raise lines[0].row.cells["feature"].error("must name a column of the rows, other than the target or an offset.")
    layout = new_layout(block.name, [each.row for each in lines], given, data)
    entries, riskier = {each.row: each for each in lines}, math.copysign(1, unit_of(model))
    wanted = {slot: Wanted(row, entries[row].start, entries[row].end) for slot, row in enumerate(layout.rows) if row}
    model = uncounted(replace(model, features=(*model.features, layout.feature)))
    model = with_wordings(
        with_new_lines(model, layout, block.label, wanted, riskier),
        block.name,
        block.label,
        dict(enumerate(layout.rows)),
    )
    model = with_pins(model, block.name, block.label, [[slot] for slot in wanted])
    return with_kept_lines(model, block.name), unstated_notes([layout])


def _with_edited_lines(model: AdditiveModel, block: Block, lines: Sequence[Entry]) -> tuple[AdditiveModel, list[str]]:
    name, entries, remarks = block.name, {each.row: each for each in lines}, list[str]()
    feature, shift = model.feature(name), part_of(model, block.label).shifts[name]
    exported = block.exported[0].part.features[name] if block.exported else feature
    if any(name in term.features for part in model.parts for term in part.slopes):
        if block.has_new_lines:
            cell = next((each.cell for each in lines if not each.exported), lines[0].row.line)
            raise cell.error(
                f"is among changed lines of {name!r}, which has a slope. Edit only its values, or use refit."
            )
        rows = {slot: each.row for each in lines if each.exported for slot in each.exported.line.slots}
    elif block.has_new_lines or _slots(exported) != _slots(feature):  # another class's lines may have been edited
        typed = [(each.row, each.exported.line if each.exported else None) for each in lines]
        layout = edited_layout(exported, typed)
        remarks = _level_remarks(exported, layout.feature)
        model, rows, is_counted = refined(model, layout, block.label)
        model = with_kept_lines(model if is_counted else uncounted(model), name)
    else:
        rows = {slot: each.row for each in lines if each.exported for slot in each.exported.line.slots}
    if block.has_new_lines or any(each.has_new_value for each in lines):
        feature = model.feature(name)
        wanted = {
            slot: Wanted(rows[slot], *_ends(feature, slot, entries[rows[slot]]))
            if slot in rows
            else Wanted(None, -shift, -shift)
            for slot in range(feature.missing_slot + 1)
            if slot not in feature.unseen
        }
        model = with_lines(model, name, block.label, wanted)
        edited = ([slot for slot, row in rows.items() if row is each.row] for each in lines if each.has_new_value)
        model = with_pins(model, name, block.label, list(filter(None, edited)))
    return with_wordings(model, name, block.label, rows), remarks


def _level_remarks(old: Feature, typed: Feature) -> list[str]:
    """On what a slip of the hand may have done."""
    remarks = []
    if lost := [level for level in typed.rare if level in old.slot_of_level and level not in old.rare]:
        remarks.append(f"No line names {listed(lost)} any more, so (other) takes that.")
    if strangers := [level for group in typed.groups for level in group if level not in old.slot_of_level]:
        remarks.append(f"Training never met {listed(strangers)}.")
    return remarks


def _slots(feature: Feature) -> tuple[object, ...]:
    return feature.cuts, feature.groups, feature.special, feature.unseen


def _ends(feature: Feature, slot: int, entry: Entry) -> tuple[float, float]:
    """A sloped line may hold several slots."""
    if entry.start == entry.end or entry.exported is None:
        return entry.start, entry.end
    low, high = (feature.cuts[at] for at in (entry.exported.line.slots[0] - 1, entry.exported.line.slots[-1]))
    start, end = (
        entry.start + (entry.end - entry.start) * (cut - low) / (high - low)
        for cut in feature.cuts[slot - 1 : slot + 1]
    )
    return start, end


def _without_lines(model: AdditiveModel, block: Block) -> AdditiveModel:
    def is_other(each: Anchor | PinnedLine) -> bool:
        return (each.feature, each.label) != (block.name, block.label)

    own = part_of(model, block.label).merged_on(block.name)
    presentation = replace(model.presentation, anchors=tuple(filter(is_other, model.presentation.anchors)))
    terms = tuple(term for term in model.terms if term not in own)
    return replace(model, terms=terms, pins=tuple(filter(is_other, model.pins)), presentation=presentation)


def _with_auto_overruled(before: AdditiveModel, model: AdditiveModel) -> tuple[AdditiveModel, list[str]]:
    """The direction "auto" was not declared, so an edit may overrule it."""
    names = [name for name in model.names if goes_against_base_rates(before, model, name)]
    features = tuple(replace(each, direction="free") if each.name in names else each for each in model.features)
    remarks = [
        f"That goes against the base rates of {name_text(name)}, so its direction is now 'free'." for name in names
    ]
    return replace(model, features=features), remarks
