"""The sign that a feature's declared direction asks of each term."""

import numpy as np

from icpath.binning.directions import best_shape
from icpath.editing.labelled import LabelledRows
from icpath.model.features import Feature
from icpath.model.lines.directions import BENDS, keeps_shape
from icpath.model.terms import Term, changed

_TURNING = ("monotone", "peak", "valley")  # under which one step's sign depends on the others'


def direction_signs(data: LabelledRows, feature: Feature) -> dict[Term, float]:
    """For the terms that step along the feature. One that may go either way is left out.

    A term keeps the sign that it has. One at 0 takes that which the direction allows beside the others.
    """
    pos_label = data.model.pos_label
    terms = [term for term in data.model.shape(feature.name).terms if term.steps(feature)]
    signs = {term: float(np.sign(term.coef)) for term in terms if term.coef and feature.direction not in BENDS}
    open_terms = sorted((term for term in terms if term not in signs), key=lambda term: term.label != pos_label)
    is_turning = feature.direction in _TURNING
    for term in open_terms:
        # Only under a direction that turns do the other terms matter.
        others = [changed(each, coef=sign) for each, sign in signs.items()] if is_turning else []
        allowed = [sign for sign in (1.0, -1.0) if keeps_shape(feature, [*others, changed(term, coef=sign)], pos_label)]
        if len(allowed) < 2:
            signs[term] = sum(allowed, 0.0)
        elif is_turning and len(open_terms) > 1:  # they cannot each be left free to rise or fall
            signs[term] = _sign_of_best_curve(data, feature, term)
    return signs


def _sign_of_best_curve(data: LabelledRows, feature: Feature, term: Term) -> float:
    """That of the best curve of the feature's direction through its own rates, as in a fit."""
    marginals, main = data.all_marginals[data.model.part(term.label).index], slice(feature.n_main)
    place = data.model.names.index(feature.name)
    steps = best_shape(feature.direction, marginals.totals[place, main, 1], marginals.exposures[place, main])[0]
    slot, rises = min(term.steps(feature))
    step = float(steps[min(max(slot, 1), len(steps)) - 1]) if len(steps) else 1.0
    return step if rises else -step
