"""A model's own workbook, read back. Whatever its table now shows is made so, and recorded."""

import warnings
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icpath.editing.edits.base import noted
from icpath.editing.edits.kept import with_kept_lines
from icpath.editing.values.holding import with_budgets_raised
from icpath.errors import ConstraintError, DataWarning, listed, warn
from icpath.export.edits import WORKBOOK_EDIT
from icpath.export.workbook.table import value_heading
from icpath.importing.applying.constraints import constraint_fault, goes_against_base_rates, with_pins
from icpath.importing.applying.counting import RunningLoss, counted_on, uncounted
from icpath.importing.applying.differences import Block, blocks_of, edits_in
from icpath.importing.applying.lines import (
    NO_ROW,
    Entry,
    base_of,
    part_of,
    with_base,
    with_lines,
    with_new_lines,
    with_wordings,
)
from icpath.importing.applying.pieces import joined, piece_keys, pieces_of
from icpath.importing.applying.refining import edited_layout, refined
from icpath.importing.given import Given, Sample
from icpath.importing.reading.cells import Cell, PointsTable
from icpath.importing.reading.features import new_layout, unstated_notes
from icpath.importing.reading.values import check_is_one_step
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import NO_DATA
from icpath.model.records import Anchor, Change, PinnedLine
from icpath.model.summaries import Bands
from icpath.model.terms import changed
from icpath.tables.files.options import folded


class _Step(NamedTuple):
    """An edit of some terms: the piece that it left, and the cell on which it is blamed."""

    key: str
    piece: AdditiveModel
    cell: Cell


def edited_model(table: PointsTable, saved: AdditiveModel, given: Given) -> AdditiveModel:
    if folded(table.header["value"].text) != value_heading(saved):
        raise table.header["value"].error(f"must be the heading {value_heading(saved)!r}.")
    sample, keys, pieces = given.sample, piece_keys(saved), pieces_of(saved)
    bases = {label: base_of(saved, label) for label in saved.target.labels}
    losses, steps, changes = RunningLoss(saved, sample), list[_Step](), list[Change]()
    for block in blocks_of(table, saved):
        if not (edits := list(edits_in(block))):
            continue
        name = block.exported[0].line.features[0] if block.exported and block.name else block.name
        key = keys.get(name, name)
        before = pieces.get(key, pieces[""])
        if name:
            after = pieces[key] = _with_block(before, block, given)
        else:
            before = with_base(before, block.label, bases[block.label])
            bases[block.label] = _new_base(saved, block)
            after = with_base(before, block.label, bases[block.label])
        if after.terms != before.terms:
            steps.append(_Step(key, after, edits[0][0] or table.header["feature"]))
        whose = "" if block.label is None else f" for {level_text(block.label)}"
        text = f"{WORKBOOK_EDIT} {name_text(table.name)}{whose}: {'; '.join(text for _, text in edits)}."
        reasons = "; ".join(dict.fromkeys(filter(None, (each.row["reason"].text for each in block.entries))))
        changes.append(Change(" ".join([text, *block.remarks]), reasons or given.reason, *losses.across(before, after)))
    if not changes:
        return counted_on(saved, sample) if sample and "rows" in saved.lacks else saved

    _check_constraints(saved, steps, sample)
    model, raised = with_budgets_raised(joined(saved, pieces))
    for label, base in bases.items():
        model = with_base(model, label, base)
    model = replace(model, changes=(*model.changes, *changes, *map(Change, raised)))
    if (model.terms, model.intercepts) != (saved.terms, saved.intercepts):
        model = replace(model, training=replace(model.training, bands=Bands()))
        if model.target.loss.has_baseline or model.collar:
            model = _with_baseline_noted(model)
    if sample:
        return counted_on(model, sample)
    if "rows" in saved.lacks or all(piece.training.rows for piece in pieces.values()):
        return model
    warn("The new lines have no counts, which reasons, audits and monitoring need. Import with the training rows.")
    return uncounted(model)


def _check_constraints(saved: AdditiveModel, steps: Sequence[_Step], sample: Sample | None) -> None:
    """A later edit may mend what an earlier one broke. If not, the blame is on that which brought the last fault."""

    def fault_after(at: int) -> str:
        model, _ = with_budgets_raised(joined(saved, {step.key: step.piece for step in steps[: at + 1]}))
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return constraint_fault(counted_on(model, sample) if sample and model.limits.shares else model, sample)

    if steps and (fault := fault_after(len(steps))):
        culprit = bisect_left(range(len(steps)), True, key=lambda at: fault_after(at) == fault)
        raise steps[culprit].cell.error(fault, ConstraintError)


def _with_baseline_noted(model: AdditiveModel) -> AdditiveModel:
    """The baseline stays, as an intercept does, so that the model gives what the workbook's calculator showed."""
    what = "baseline hazard was" if model.baselines else "thresholds were"
    if model.collar:
        what = "level within the collar was"
    text = f"The {what} fitted before these edits, and kept."
    warn(f"{text} Recalibrate on the training rows, so that the predictions suit the edited lines.")
    return noted(model, text)


def _new_base(model: AdditiveModel, block: Block) -> float:
    (entry,) = block.entries
    if model.points and model.points.max_points:
        raise entry.row["value"].error("must be 0, since a bedside score is the sum of its lines.", ConstraintError)
    if not model.limits.has_intercept:
        raise entry.row["value"].error("gives an intercept to a model that was fitted without one.", ConstraintError)
    return entry.start


def _with_block(before: AdditiveModel, block: Block, given: Given) -> AdditiveModel:
    """A piece with one feature's or pair's lines as the table has them."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # of the rows, which would be repeated
        model = _with_rows(_with_terms_apart(before, block), block, given)
        used = {name for term in model.terms for name in term.features}
        model = replace(model, features=tuple(each for each in model.features if each.name in used))
        model = with_base(model, block.label, base_of(before, block.label))
        model = counted_on(model, given.sample) if given.sample and used else model
    # The direction "auto" was not declared, so an edit may overrule it. A declared one stays.
    against = [name for name in model.names if goes_against_base_rates(before, model, name)]
    freed = [name for name in against if model.feature(name).direction == "auto"]
    if against != freed:
        block.remarks.append(
            "A line outside the declared direction now goes against its base rate. "
            "A refit can keep that only if the direction is made 'free'."
        )
    if block.remarks and block.name in before.by_name:
        warn(f"In {block.name!r}: {' '.join(block.remarks)} Check that this is meant.")
    for name in freed:
        block.remarks.append(f"That goes against the base rates of {name_text(name)}, so its direction is now 'free'.")
    features = (replace(each, direction="free") if each.name in freed else each for each in model.features)
    return replace(model, features=tuple(features))


def _with_rows(model: AdditiveModel, block: Block, given: Given) -> AdditiveModel:
    lines = [each for each in block.entries if not (each.exported and each.exported.line.term)]
    # Lines with no data go when the feature's others do.
    are_idle = all(
        each.exported and each.exported.line.evidence == NO_DATA and not each.has_new_value for each in lines
    )
    if are_idle and any(each.line.slots for each in block.removed):
        return _without_lines(model, block)
    if not lines:
        return model
    if block.name in model.by_name:
        return _with_edited_lines(model, block, lines)
    return _with_new_feature(model, block, lines, given)


def _with_terms_apart(model: AdditiveModel, block: Block) -> AdditiveModel:
    """Pairs and terms per unit, each of which is a line by itself."""
    terms = list(model.terms)
    edits = [(each.exported, each.start) for each in block.entries if each.has_new_value and each.exported]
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


def _with_new_feature(model: AdditiveModel, block: Block, lines: Sequence[Entry], given: Given) -> AdditiveModel:
    name, entries = block.name, {each.row: each for each in lines}
    for row in entries:
        check_is_one_step(row, name)
    if name in (*model.columns, *model.target.columns) or (given.sample and name not in given.sample.table):
        raise lines[0].row["feature"].error("must name a column of the rows, other than the target or an offset.")
    layout = new_layout(name, list(entries), given)
    block.remarks.extend(unstated_notes([layout]))
    wanted = {slot: entries[row] for slot, row in layout.rows.items()}
    model = with_pins(with_new_lines(model, layout, block.label, wanted), name, block.label, wanted)
    return with_kept_lines(uncounted(model), name)


def _with_edited_lines(model: AdditiveModel, block: Block, lines: Sequence[Entry]) -> AdditiveModel:
    name, entries = block.name, {each.row: each for each in lines}
    feature, absent = model.feature(name), Entry.flat(NO_ROW, -part_of(model, block.label).shifts[name])
    exported = block.exported[0].part.features[name] if block.exported else feature
    rows = {slot: each.row for each in lines if each.exported for slot in each.exported.line.slots}
    if any(name in term.features for part in model.parts for term in part.slopes):
        if block.has_new_lines:
            row = next((each.row for each in lines if not each.exported), lines[0].row)
            raise row.error(
                f"is among changed lines of {name!r}, which has a slope. Edit only its values, or use refit."
            )
    elif block.has_new_lines or _slots(exported) != _slots(feature):  # another class's lines may have been edited
        layout = edited_layout(exported, lines)
        block.remarks.extend(_level_remarks(exported, layout.feature))
        model, rows = refined(model, layout, block.label)
        feature = model.feature(name)
    slots = (slot for slot in range(feature.missing_slot + 1) if slot not in feature.unseen)
    wanted = {slot: _within(feature, slot, entries[rows[slot]]) if slot in rows else absent for slot in slots}
    if block.has_new_lines or any(each.has_new_value for each in lines):
        model = with_pins(with_lines(model, name, block.label, wanted), name, block.label, wanted)
    return with_wordings(model, name, block.label, wanted)


def _level_remarks(old: Feature, typed: Feature) -> Iterator[str]:
    """On what a slip of the hand may have done."""
    if lost := [level for level in typed.rare if level in old.slot_of_level and level not in old.rare]:
        yield f"No line names {listed(lost)} any more, so (other) takes that."
    if strangers := [level for group in typed.groups for level in group if level not in old.slot_of_level]:
        yield f"Training never met {listed(strangers)}."


def _slots(feature: Feature) -> tuple[object, ...]:
    return feature.cuts, feature.groups, feature.special, feature.unseen


def _within(feature: Feature, slot: int, entry: Entry) -> Entry:
    """A sloped line may hold several slots."""
    if entry.start == entry.end or entry.exported is None:
        return entry
    bounds = np.array(entry.exported.line.bounds)
    start, end = np.interp(feature.cuts[slot - 1 : slot + 1], bounds, [entry.start, entry.end]).tolist()
    return entry._replace(start=start, end=end)


def _without_lines(model: AdditiveModel, block: Block) -> AdditiveModel:
    def is_other(each: Anchor | PinnedLine) -> bool:
        return (each.feature, each.label) != (block.name, block.label)

    own = part_of(model, block.label).merged_on(block.name)
    presentation = replace(model.presentation, anchors=tuple(filter(is_other, model.presentation.anchors)))
    terms = tuple(term for term in model.terms if term not in own)
    return replace(model, terms=terms, pins=tuple(filter(is_other, model.pins)), presentation=presentation)
