"""Giving a refitted or rounded model its neutral lines, as a fit does."""

from collections.abc import Collection

from icpath.editing.labelled import LabelledRows
from icpath.model.additive import AdditiveModel
from icpath.model.fallbacks import without_fallbacks
from icpath.model.neutral import NOTHING_FROZEN, Frozen, with_neutral
from icpath.model.scores import Score
from icpath.selection.thin_evidence import ScoredRows, Settlement, settled, settlement, thin_below


def with_fallbacks_removed(model: AdditiveModel, rows: LabelledRows, names: Collection[str]) -> AdditiveModel:
    """With no fallback for these features, which an imported table or a model from an earlier release has."""
    return without_fallbacks(model, names, thin_below(model, rows.batch.table.rows, float(rows.weight.sum())))


def settlement_on(data: LabelledRows, model: AdditiveModel, frozen: Frozen = NOTHING_FROZEN) -> Settlement:
    """For a model of fitted terms that `data.tallied` gave. Under a freeze the level stays."""

    def rows_of(part: Score) -> ScoredRows:
        held = with_neutral(model, None, frozen).parts[part.index]  # with the lines that are pinned or frozen
        return ScoredRows.in_memory(data.binned, data.tasks[part.index], held, data.rows_in(model))

    found = settlement(model, rows_of, frozen)
    return found._replace(shifts=[0.0] * len(found.shifts)) if frozen.features else found


def settled_on(data: LabelledRows, model: AdditiveModel, frozen: Frozen = NOTHING_FROZEN) -> AdditiveModel:
    return settled(model, settlement_on(data, model, frozen), frozen)
