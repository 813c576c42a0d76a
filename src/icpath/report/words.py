"""Terms as sentences."""

import math

from icpath.errors import counted
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.survival import hazard_name
from icpath.model.terms import Term
from icpath.tables.text import cell_text


def in_words(model: AdditiveModel, term: Term) -> str:
    """Such as "Where age is at most 28, the score falls by 1.2 (odds x 0.3)."."""
    clause, digits = term.clause(model.by_name), 3 + max(0, -math.floor(math.log10(abs(term.coef) or 1)) - 1)
    factor = f"{math.exp(min(term.coef, 700)):.{min(digits, 17)}g}"
    if model.points:
        points = round(term.coef / model.points.unit)
        return f"{clause}, {'add' if points > 0 else 'take off'} {counted(abs(points), 'point')}."
    if model.target.link.multiplies:
        return f"{clause}, the {hazard_name(model) if model.baselines else 'prediction'} is multiplied by {factor}."
    what = "score" if model.classes else "prediction"
    what += "" if term.label is None else f" of {level_text(term.label)}"
    odds = f" (odds \N{MULTIPLICATION SIGN} {factor})" if model.target.link.gives_probabilities else ""
    return f"{clause}, the {what} {'rises' if term.coef > 0 else 'falls'} by {cell_text(abs(term.coef))}{odds}."
