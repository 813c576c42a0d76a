"""The slower answers, which the page asks for once it has been redrawn."""

import math
import time
from contextlib import suppress
from typing import Any

from icpath.arrays import Array
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.table.figures import percent_text
from icpath.model.table.presenting import with_horizons
from icpath.review.audit.auditing import audit_rows
from icpath.review.explore.additions import Residuals, bands_of_column
from icpath.review.outcomes.inputs import labelled_rows
from icpath.review.results import sections_of
from icpath.workbench.bench import Workbench
from icpath.workbench.views.overview import section_view

_SECONDS_AT_ONCE = 0.25  # after which the page hears how far the ranking has come


def findings_view(bench: Workbench, model: AdditiveModel) -> dict[str, Any]:
    """The rows are read afresh, so that they warn of values that the model never met."""
    rows = bench.judged
    data = labelled_rows(with_horizons(model, bench.horizons_for(model)), rows.given, rows.target, rows.weight)
    sections = sections_of(audit_rows(data, None, (), None, priced=False, why_seen=bench.why_seen))
    return {name: section_view(sections[name]) for name in ("findings", "checks")}


class ColumnRanking:
    """The unused columns by what they would add, worked out a few at a time, for one caller at a time."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._bands: dict[str, Array] = {}
        self._model: AdditiveModel | None = None
        self._gains: dict[str, tuple[float, str]] = {}  # each with its text, if it is clear of chance

    def advance(self, model: AdditiveModel) -> dict[str, Any]:
        rows, unused, deadline = self._bench.fitting, self._bench.unused(model), time.monotonic() + _SECONDS_AT_ONCE
        if model is not self._model:
            self._residuals, self._gains = Residuals(rows.outcomes(model)), {}
            self._model = model
        for name in unused[len(self._gains) :]:
            self._gains[name] = -math.inf, ""
            with suppress(InputError, TypeError):  # such as a column of lists
                if name not in self._bands:
                    self._bands[name] = bands_of_column(rows.outcomes(model), rows.table, name)
                found = self._residuals.addition(self._bands[name])
                self._gains[name] = found.gain, percent_text(found.gain) if found.is_clear(len(unused)) else ""
            if time.monotonic() > deadline:
                break
        ranked = sorted(self._gains.items(), key=lambda each: (not each[1][1], -each[1][0]))
        return {"total": len(unused), "gains": [{"name": name, "gain": text} for name, (_, text) in ranked]}
