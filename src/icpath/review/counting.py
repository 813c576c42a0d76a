"""What a review says of how it counted the rows: by their groups, and by their weights."""

import numpy as np

from icpath.errors import counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.review.checks import Check
from icpath.review.outcomes import Outcomes
from icpath.review.results import Section


def _lack_of_groups(model: AdditiveModel, has_groups: bool) -> str:
    if model.training.groups is None or has_groups:
        return ""
    return (
        f"These rows lack {name_text(model.training.groups)}, which held the groups in training, so they count as "
        "independent. If a group has several rows here, the intervals are too narrow and the tests too eager."
    )


def groups_checks(model: AdditiveModel, has_groups: bool) -> list[Check]:
    """That which could not be made, if the rows lack the model's groups."""
    reason = _lack_of_groups(model, has_groups)
    return [Check.skipped("dependence within groups", reason)] if reason else []


def _notes(outcomes: Outcomes) -> list[str]:
    """Nothing, if each row is an observation or a number of copies."""
    model, found = outcomes.model, []
    if outcomes.clusters is not None:
        groups = counted(len(np.unique(outcomes.clusters)), "group")
        of = "" if model.training.groups is None else f" of {name_text(model.training.groups)}"
        found.append(f"Intervals and tests allow for dependence within the {groups}{of}.")
    elif reason := _lack_of_groups(model, False):
        found.append(reason)
    if not np.array_equal(outcomes.weight, outcomes.copies):
        found.append("The weights count as sampling weights: each row is one observation.")
    return found


def counting_section(outcomes: Outcomes | None) -> Section | None:
    notes = [] if outcomes is None else _notes(outcomes)
    return Section("How the rows were counted", note=" ".join(notes)) if notes else None
