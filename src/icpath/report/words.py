"""Terms and limits in a reader's words."""

import math

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.terms import Term
from icpath.tables.text import cell_text

_LIMITS = {
    "max_rules": "no more rules than",
    "max_features": "no more predictors than",
    "max_points": "no rule with more points than",
    "max_l1": "a sum of absolute coefficients of at most",
    "max_l2": "a root sum of squared coefficients of at most",
}


def constraint_in_words(name: str) -> str:
    """A limit is named by its option, as in "max_rules=6"."""
    option, _, amount = name.partition("=")
    return f"{_LIMITS[option]} {amount}" if option in _LIMITS else name


def in_words(model: AdditiveModel, term: Term) -> str:
    """Such as "Where age is at most 28, the score falls by 1.2 (odds x 0.3)."."""
    clause, digits = term.clause(model.by_name), 3 + max(0, -math.floor(math.log10(abs(term.coef) or 1)) - 1)
    factor = f"{math.exp(min(term.coef, 700)):.{min(digits, 17)}g}"
    what = "score" if model.classes else "prediction"
    what += "" if term.label is None else f" of {level_text(term.label)}"
    odds = f" (odds \N{MULTIPLICATION SIGN} {factor})" if model.target.link.gives_probabilities else ""
    return f"{clause}, the {what} {'rises' if term.coef > 0 else 'falls'} by {cell_text(abs(term.coef))}{odds}."
