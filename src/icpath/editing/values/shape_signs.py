"""Signs for new terms under a shape that does not fix them."""

from dataclasses import replace

from icpath.binning.directions import best_shape
from icpath.editing.edits.base import UNFITTED
from icpath.editing.labelled import LabelledRows
from icpath.model.lines.directions import keeps_shape
from icpath.model.terms import changed

_SIGN_ONLY = 1e-9  # the size of a coefficient that only says which way a term is to go


def with_shape_signs(data: LabelledRows) -> LabelledRows:
    """Several new terms of one peak, valley or monotone feature cannot each be left free to rise or fall.

    They take the signs of the best curve of that shape through the feature's own rates, as in a fit.
    """
    model, terms = data.model, list(data.model.terms)
    for place, feature in enumerate(model.features):
        new = [at for at, term in enumerate(terms) if term.coef == UNFITTED and term.steps(feature)]
        if feature.direction not in ("monotone", "peak", "valley") or len(new) < 2:
            continue
        for at in sorted(new, key=lambda at: terms[at].label != model.pos_label):
            term = terms[at]
            marginals, main = data.all_marginals[model.part(term.label).index], slice(feature.n_main)
            steps = best_shape(feature.direction, marginals.totals[place, main, 1], marginals.exposures[place, main])[0]
            slot, rises = min(term.steps(feature))
            best = float(steps[min(max(slot, 1), len(steps)) - 1] if len(steps) else 1) * (1 if rises else -1)
            sides = (
                side * _SIGN_ONLY
                for side in (best, -best)
                if keeps_shape(feature, [*terms, changed(term, coef=side)], model.pos_label)
            )
            terms[at] = changed(term, coef=next(sides, UNFITTED))
    return data if terms == list(model.terms) else replace(data, model=replace(model, terms=tuple(terms)))
