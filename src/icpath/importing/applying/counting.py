"""What labelled rows add to an imported table: the counts of its lines, and the cost of its edits."""

from dataclasses import replace

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows
from icpath.importing.given import Sample
from icpath.model.additive import AdditiveModel
from icpath.model.summaries import Bands, Tally
from icpath.model.terms import changed


class RunningLoss:
    """The mean loss on the rows, while a model's pieces are changed one at a time."""

    def __init__(self, model: AdditiveModel, sample: Sample | None) -> None:
        self._rows = None
        if sample:
            nothing = replace(model, terms=(), features=(), intercepts=(0.0,) * len(model.parts), collar=None)
            self._rows, self._collared = sample.labelled(nothing), model.parts[0].collared
            self._scores = _scores(model, self._rows)

    def across(self, before: AdditiveModel, after: AdditiveModel) -> tuple[float | None, float | None]:
        """Before and after a change to a piece. Nothing without rows, or if no score has moved."""
        if self._rows is None or (before.terms, before.intercepts) == (after.terms, after.intercepts):
            return None, None
        old = self._scores
        self._scores = old + (_scores(after, self._rows) - _scores(before, self._rows))
        return self._rows.mean_loss([*self._collared(old)]), self._rows.mean_loss([*self._collared(self._scores)])


def _scores(model: AdditiveModel, data: LabelledRows) -> Floats:
    rows = model.rows_of(data.batch.table, "ignore")
    return np.array([part.sums(rows) for part in model.parts])


def counted_on(model: AdditiveModel, sample: Sample) -> AdditiveModel:
    """With these rows as those that reasons and monitoring compare with. No value changes."""
    data = sample.labelled(model)
    # With every coefficient 1, since a term at 0 would be dropped.
    tallied = data.tallied([np.ones(len(part.terms)) for part in data.model.parts], model.intercepts, snap=False)
    summaries = {(term.text, term.label): term.summary for term in tallied.terms}
    terms = tuple(changed(term, summary=summaries.get((term.text, term.label))) for term in model.terms)
    training = replace(tallied.training, checksum=model.training.checksum)
    model = replace(model, terms=terms, features=tallied.features, training=training)
    return replace(model, training=data.with_scores_recorded(model).training)  # any baseline stays as it was


def uncounted(model: AdditiveModel) -> AdditiveModel:
    nothing = Tally(0.0, 0.0, (0.0,) * len(model.parts))
    features = tuple(replace(each, tallies=(nothing,) * (each.missing_slot + 1)) for each in model.features)
    terms = tuple(
        changed(term, summary=replace(term.summary, tally=nothing)) if term.summary else term for term in model.terms
    )
    training = replace(model.training, rows=0, tally=nothing, bands=Bands())
    return replace(model, terms=terms, features=features, training=training)
