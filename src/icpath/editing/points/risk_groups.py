"""Parting a bedside score's totals into groups of risk."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from icpath.binning.thresholds import equal_weight_ends
from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError, check_count, listed
from icpath.model.additive import AdditiveModel
from icpath.model.table.risks import totals_of

_SURVIVAL_GROUPS, _MOST_GROUPS = 3, 10


def with_risk_groups(data: LabelledRows, given: Any) -> AdditiveModel:
    """`given` is a number of groups of about equal weight, or the least total of each but the lowest.

    The model keeps the scores halfway between totals, which a change of layout does not move.
    """
    model = data.model
    assert model.points is not None
    if given is None and not model.baselines:
        return model
    if isinstance(given, Iterable):
        totals = totals_of(model)[0]
        starts = [check_count("A risk group's least total", each, totals[0] + 1) for each in given]
        if sorted(set(starts)) != starts or max(starts, default=totals[0]) > totals[-1] or len(starts) >= _MOST_GROUPS:
            raise InputError(
                f"The risk groups must be at most {_MOST_GROUPS}, and begin at rising totals up to {totals[-1]}, "
                f"not at {listed(starts)}."
            )
    else:
        count = check_count("risk_groups", _SURVIVAL_GROUPS if given is None else given, 1)
        if count > _MOST_GROUPS:
            raise InputError(f"There may be at most {_MOST_GROUPS} risk groups, not {count:,}.")
        met, places = np.unique(model.points_of(model.scores(data.rows)), return_inverse=True)
        starts = met[equal_weight_ends(np.bincount(places, data.weight).astype(float), count)[:-1] + 1].tolist()
    return replace(model, points=replace(model.points, groups=tuple(map(model.score_at, starts))))
