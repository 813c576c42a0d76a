"""The slower answers, which the page asks for once it has been redrawn."""

import time
from typing import Any

from icpath.arrays import Array
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.table.figures import percent_text
from icpath.model.table.presenting import with_horizons
from icpath.review.audit.auditing import audit_rows
from icpath.review.explore.additions import Addition, Residuals, bands_of_column
from icpath.review.results import sections_of
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.views.overview import section_view

_SECONDS_AT_ONCE = 0.25  # after which the page hears how far the ranking has come


def findings_view(bench: Workbench, now: Snapshot) -> dict[str, Any]:
    data = bench.judged.labelled(with_horizons(now.current, bench.horizons_for(now.current)))
    sections = sections_of(audit_rows(data, None, (), None, priced=False, why_seen=bench.why_seen))
    return {name: section_view(sections[name]) for name in ("findings", "checks")}


class Ranking:
    """The unused columns by what they would add, worked out a few at a time, for one caller at a time."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._bands: dict[str, Array] = {}
        self._model: AdditiveModel | None = None
        self._found: dict[str, Addition | None] = {}

    def advance(self, now: Snapshot) -> dict[str, Any]:
        model, rows, deadline = now.current, self._bench.fitting, time.monotonic() + _SECONDS_AT_ONCE
        unused = self._bench.unused(model)
        if model is not self._model:
            self._residuals, self._found = Residuals.of(rows.outcomes(model)), {}
            self._model = model
        for name in unused[len(self._found) :]:
            try:
                if name not in self._bands:
                    self._bands[name] = bands_of_column(rows.outcomes(model), rows.table, name)
                self._found[name] = self._residuals.addition(self._bands[name])
            except (InputError, TypeError):  # such as a column of lists
                self._found[name] = None
            if time.monotonic() > deadline:
                break
        ranked = sorted(self._found.items(), key=lambda each: -each[1].gain if each[1] else 1)
        gains = [
            {"name": name, "gain": percent_text(own.gain) if own and own.is_clear(len(unused)) else ""}
            for name, own in ranked
        ]
        return {"total": len(unused), "gains": sorted(gains, key=lambda each: not each["gain"])}
