"""Other models that are as good as the current one, each with the edits that adopt it."""

import json
from typing import Any

from icpath.model.additive import AdditiveModel
from icpath.review.alternatives.searching import alternatives
from icpath.review.results import sections_of
from icpath.rule_model import RuleModel
from icpath.workbench.bench import Workbench
from icpath.workbench.views.overview import section_view


def alternatives_view(bench: Workbench, model: AdditiveModel, by: str | None, **options: Any) -> dict[str, Any]:
    """The search is on the fitting rows alone, so that the held-out ones can still judge what is adopted."""
    rows = bench.fitting
    found = alternatives(RuleModel(model), rows.given, rows.target, by=by, sample_weight=rows.weight, **options)
    steps = (json.loads(each.changes[len(model.changes)].step) for each in found.models)
    return {
        "sections": {name: section_view(section) for name, section in sections_of(found).items()},
        "edits": [step["changes"] for step in steps],
    }
